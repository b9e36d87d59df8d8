//! A database of each earlier release, before and after `ALTER EXTENSION ... UPDATE`.

use std::fs;
use std::path::Path;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::thread;

use cluster_tests::cluster::Cluster;
use cluster_tests::process::{self, Signal, write_for_server};
use cluster_tests::session::Session;
use cluster_tests::{ORDERS, duplicates, read, rising, sleep};

use crate::interface::{MEMBERS, listing};
use crate::{assert_guarded, fill_orders};

/// The earlier releases. Each has its install script and its listing in `pgrx-tests/golden`.
const RELEASES: [&str; 2] = ["0.1.0", "0.2.0"];

/// Replaces a file of the server's installation in one step, as a package manager does.
fn install(db: &mut Session, folder: &str, name: &str, contents: &[u8]) {
    let folder = db.run(&format!("SELECT setting FROM pg_config WHERE name = '{folder}'"));
    write_for_server(&Path::new(&folder).join(name), contents);
}

/// Creates the extension from the install script of an earlier release.
fn create_released(db: &mut Session, release: &str) {
    let name = format!("snowflake_id--{release}.sql");
    let script = read(&format!("pgrx-tests/golden/{name}"));
    install(db, "SHAREDIR", &format!("extension/{name}"), script.as_bytes());
    db.run(&format!("CREATE EXTENSION snowflake_id VERSION '{release}'"));
}

/// Installs the library that `make test-live-upgrade` has built, and returns the current one.
fn install_old_library(db: &mut Session) -> Vec<u8> {
    let folder = db.run("SELECT setting FROM pg_config WHERE name = 'PKGLIBDIR'");
    let current = fs::read(Path::new(&folder).join("snowflake_id.so")).unwrap();
    let old = fs::read(process::sandbox("OLD_LIBRARY")).unwrap();
    install(db, "PKGLIBDIR", "snowflake_id.so", &old);
    current
}

fn cluster_with(release: &str) -> Cluster {
    let cluster = Cluster::blank().started("");
    create_released(&mut cluster.session(), release);
    cluster
}

/// All that the catalog says of the extension's objects, beyond the listing.
fn definitions(db: &mut Session) -> Vec<String> {
    let rows = db.run(&format!(
        "SELECT pg_describe_object(classid, objid, 0), obj_description(objid, classid::regclass::name),
                (SELECT pg_get_functiondef(oid) FROM pg_proc WHERE (tableoid, oid) = (classid, objid) AND prokind = 'f'),
                (SELECT pg_get_viewdef(oid) FROM pg_class WHERE (tableoid, oid) = (classid, objid)),
                (SELECT (seqstart, seqmin, seqmax) FROM pg_sequence WHERE seqrelid = objid),
                ARRAY(SELECT a::text FROM pg_init_privs, unnest(initprivs) a
                      WHERE (classoid, objoid) = (classid, objid) ORDER BY 1)
         FROM ({MEMBERS}) members ORDER BY 1;
         SELECT extversion, extconfig::regclass[] FROM pg_extension WHERE extname = 'snowflake_id'"
    ));
    rows.lines().chain(listing(db).lines()).map(String::from).collect()
}

#[test]
fn an_old_database_works_before_the_update_and_equals_a_new_one_after() {
    RELEASES.into_iter().for_each(assert_updates_from);
}

fn assert_updates_from(release: &str) {
    const USE_ALL: &str = "
        COPY orders (note) FROM PROGRAM 'seq 3';
        SELECT snowflake_advance(snowflake_batch(1));
        SELECT bool_and(
            snowflake_within(id, tstzrange(NULL, now() + '1 s')) AND snowflake_within(id, '(,)', 'twitter')
            AND snowflake_parse(id) = snowflake_parse(id, 'twitter')
            AND id = snowflake_make(snowflake_time(id), snowflake_worker_id(id), snowflake_sequence(id))
            AND id BETWEEN snowflake_min(snowflake_time(id)) AND snowflake_max(snowflake_time(id), 'twitter')
            AND id = snowflake_from_text(snowflake_to_text(id))
            AND id = snowflake_unmask(snowflake_mask(id, 'sixteen byte key'), 'sixteen byte key')
            AND id < snowflake_last() AND healthy)
        FROM orders, snowflake_status WHERE snowflake_time(id) > '2020-01-01'";
    let cluster = cluster_with(release);
    let mut db = cluster.session();
    fill_orders(&mut db);
    db.expect(USE_ALL, "\nt");
    db.run(
        "CREATE TABLE a (id serial PRIMARY KEY); SELECT snowflake_adopt('a');
         CREATE INDEX ON orders (snowflake_time(id, 'twitter'));
         CREATE VIEW mine AS TABLE snowflake_status",
    );
    let highest = db.next_id();

    cluster.session().run("ALTER EXTENSION snowflake_id UPDATE");
    db.expect(USE_ALL, "\nt");
    db.run("CREATE TABLE b (id serial PRIMARY KEY); SELECT snowflake_adopt('b'); TABLE mine");
    assert!(cluster.session().next_id() > highest);

    let (updated, new) = (definitions(&mut db), definitions(&mut cluster.create_database("new")));
    for (updated, new) in updated.iter().zip(&new) {
        assert_eq!(updated, new);
    }
    assert_eq!(updated.len(), new.len());
}

#[test]
fn the_public_interface_has_only_gained() {
    let now = read("pgrx-tests/golden/interface.txt");
    for release in RELEASES {
        let before = read(&format!("pgrx-tests/golden/interface-{release}.txt"));
        let lines: Vec<_> = before.lines().collect();
        for [name, facts] in lines.as_chunks().0 {
            let kept = now.contains(&format!("{name}\n{facts}\n"))
                // A view may gain columns at its end.
                || name.starts_with("view ") && now.contains(name.trim_end_matches(')'));
            assert!(kept || name.contains("snowflake_id_internal"), "{name} has changed");
        }
    }
}

#[test]
fn a_name_that_is_taken_stops_the_update_and_says_what_to_rename() {
    let cluster = cluster_with("0.1.0");
    let mut db = cluster.session();
    db.run("CREATE TABLE snowflake (id bigint DEFAULT snowflake_next())");
    let error = db.try_run("ALTER EXTENSION snowflake_id UPDATE").unwrap_err();
    assert!(
        error.as_db_error().unwrap().to_string().to_lowercase().contains("rename"),
        "{error:?}"
    );
    db.run("ALTER TABLE snowflake RENAME TO flakes; ALTER EXTENSION snowflake_id UPDATE");
    db.run("INSERT INTO flakes DEFAULT VALUES");
}

#[test]
#[ignore = "replaces the library for all tests; run by make test-live-upgrade"]
fn the_library_is_replaced_under_load() {
    let release = std::env::var("OLD_RELEASE").unwrap();
    let mut cluster = Cluster::blank().with_fake_clock().started("fsync = on");
    let mut admin = cluster.session();
    let new = install_old_library(&mut admin);
    create_released(&mut admin, &release);
    admin.run(ORDERS);

    let stop = AtomicBool::new(false);
    let ids = thread::scope(|scope| {
        let write = |reconnects: bool| {
            let (mut db, mut ids, cluster, stop) = (cluster.session(), vec![], &cluster, &stop);
            scope.spawn(move || {
                while !stop.load(Relaxed) {
                    ids.extend(db.numbers(
                        "INSERT INTO orders SELECT FROM generate_series(1, 20) RETURNING id",
                    ));
                    if reconnects {
                        db = cluster.session();
                    }
                }
                ids
            })
        };
        let mut writers = Vec::from([false, false, true].map(write));
        sleep(1500);
        install(&mut admin, "PKGLIBDIR", "snowflake_id.so", &new);
        writers.extend([false, false].map(write));
        sleep(3000);
        let updated = cluster.session().try_run("ALTER EXTENSION snowflake_id UPDATE");
        sleep(3000);
        stop.store(true, Relaxed);
        updated.unwrap();
        writers.into_iter().map(|it| it.join().unwrap()).collect::<Vec<_>>()
    });
    assert!(ids.iter().all(|ids| ids.len() > 100 && rising(ids)));
    assert_eq!(duplicates(ids.concat()), 0);
    if release == "0.1.0" {
        cluster.session().fails("SELECT snowflake_settled()", "55000", "Restart the server");
    }

    let highest = admin.number("SELECT max(id) FROM orders");
    cluster.restart(Signal::SIGKILL);
    let mut db = cluster.session();
    let next = assert_guarded(&cluster, &mut db, highest, "this server's horizon");
    assert_eq!(db.number("SELECT snowflake_settled()"), next);
}

#[test]
#[ignore = "replaces the library for all tests; run by make test-live-upgrade"]
fn the_settled_id_is_right_beside_backends_of_0_2_0() {
    const INSERT: &str = "INSERT INTO orders DEFAULT VALUES RETURNING id";
    const SETTLED: &str = "SELECT snowflake_settled()";
    for old_backend_starts in [true, false] {
        let mut cluster = cluster_with("0.2.0");
        cluster.session().run(ORDERS);
        cluster.restart(Signal::SIGINT);
        let [mut old, mut new, mut other] = [(); 3].map(|()| cluster.session());
        let current = install_old_library(&mut old);
        old.run("LOAD 'snowflake_id'");
        install(&mut old, "PKGLIBDIR", "snowflake_id.so", &current);

        // Whichever backend generates first creates the shared memory.
        let (first, second) = match old_backend_starts {
            true => (&mut old, &mut new),
            false => (&mut new, &mut old),
        };
        let mut check = |writer: &mut Session, reader: &mut Session| {
            let before = writer.number(INSERT);
            let uncommitted = writer.number(&format!("BEGIN; {INSERT}"));
            let after = other.number(INSERT);
            assert_eq!(reader.number(SETTLED), before);
            reader.run("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1");
            writer.run("COMMIT");
            assert!(reader.number(&format!("{SETTLED}; COMMIT")) < uncommitted);
            assert_eq!(reader.number(SETTLED), after);
        };
        check(first, second);
        check(second, first);
    }
}
