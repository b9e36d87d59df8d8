//! A database of each earlier release, before and after `ALTER EXTENSION ... UPDATE`.

use std::path::Path;

use cluster_tests::cluster::Cluster;
use cluster_tests::process::write_for_server;
use cluster_tests::session::Session;
use cluster_tests::{RELEASES, read, upgrade_script};

use crate::fill_orders;
use crate::interface::{MEMBERS, listing};

/// Creates the extension as an earlier release did, from the first script and the upgrades since.
pub fn create_released(db: &mut Session, release: &str) {
    const FIRST: &str = "snowflake_id--0.1.0.sql";
    let share = db.run("SELECT setting FROM pg_config WHERE name = 'SHAREDIR'");
    let script = read(&format!("pgrx-tests/golden/{FIRST}"));
    write_for_server(&Path::new(&share).join("extension").join(FIRST), script);
    db.run(&format!("CREATE EXTENSION snowflake_id VERSION '{release}'"));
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
                (SELECT pg_get_functiondef(oid) FROM pg_proc
                 WHERE (tableoid, oid) = (classid, objid) AND prokind IN ('f', 'p')),
                (SELECT pg_get_viewdef(oid) FROM pg_class WHERE (tableoid, oid) = (classid, objid)),
                (SELECT (seqstart, seqmin, seqmax) FROM pg_sequence WHERE seqrelid = objid),
                ARRAY(SELECT a::text FROM pg_init_privs, unnest(initprivs) a
                      WHERE (classoid, objoid) = (classid, objid) ORDER BY 1)
         FROM ({MEMBERS}) members ORDER BY 1;
         SELECT t.oid::regtype::text, typtype, typacl, obj_description(t.oid, 'pg_type'),
                ARRAY(SELECT enumlabel FROM pg_enum WHERE enumtypid = t.oid ORDER BY enumsortorder),
                ARRAY(SELECT (attname, atttypid::regtype) FROM pg_attribute
                      WHERE attrelid = typrelid AND attnum > 0 AND NOT attisdropped ORDER BY attnum)
         FROM pg_type t JOIN pg_depend ON (classid, objid, deptype) = (t.tableoid, t.oid, 'e')
         WHERE typcategory <> 'A' ORDER BY 1;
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

    cluster.session().run("CREATE DATABASE restored");
    cluster.psql(&["-d", "restored"], &cluster.dump(&[]));
    cluster.session_with("dbname=restored").expect(USE_ALL, "\nt");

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

/// The block of SQL in the changelog that has `text` in it.
pub fn from_changelog(text: &str) -> String {
    let changelog = read("CHANGELOG.md");
    let mut blocks =
        changelog.split("```sql").skip(1).map(|rest| rest.split("```").next().unwrap());
    blocks.find(|block| block.contains(text)).expect(text).into()
}

#[test]
fn old_keys_under_the_short_forms_are_listed_and_still_restore() {
    let cluster = cluster_with("0.3.0");
    let mut db = cluster.session();
    db.run(
        "SET check_function_bodies = off; -- The constraints then accept small keys as in 0.3.0.
         CREATE DOMAIN past AS bigint CONSTRAINT in_domain CHECK (snowflake_time(VALUE) < '2100-01-01');
         CREATE TABLE t (id past CONSTRAINT in_table CHECK (snowflake_within(id, '(,)') IS TRUE));
         COPY t FROM PROGRAM 'seq 0 500 1000'; INSERT INTO t VALUES (snowflake_next());
         CREATE MATERIALIZED VIEW m AS SELECT snowflake_time(id) FROM t WHERE snowflake_time(id) < '2020-01-01';
         CREATE POLICY p ON t USING (snowflake_time(id) IS NOT NULL);
         CREATE INDEX ON t (snowflake_time(id, 'twitter'))",
    );
    let listed = db.run(&from_changelog("pg_depend"));
    assert_eq!(listed.lines().count(), 4, "{listed}");
    for object in ["in_domain", "in_table", "materialized view m", "policy p"] {
        assert!(listed.contains(object), "{listed}");
    }
    db.run("CREATE DATABASE restored");
    cluster.psql(&["-d", "restored"], &cluster.dump(&[]));
    cluster
        .session_with("dbname=restored")
        .expect("SELECT count(*) FROM t; SELECT count(*) FROM m", "4\n0");
}

#[test]
fn the_upgrade_script_is_current() {
    let stored = read(&upgrade_script::path());
    assert!(stored == upgrade_script::generate(), "please run `make upgrade-script`");
}

/// Checks what the generator adds to the hand-written part, with one statement to a line.
#[track_caller]
fn assert_generates(released: &[&str], by_hand: &str, install: &[&str], expected: &[&str]) {
    let generated = upgrade_script::changes(&released.join("\n"), by_hand, &install.join("\n"));
    assert_eq!(generated, expected);
}

#[test]
fn a_routine_that_returns_to_an_older_definition_is_replaced() {
    let first = ["CREATE PROCEDURE p(a int) AS $$ 1 $$;", "COMMENT ON PROCEDURE p(int) IS '1';"];
    let second =
        ["CREATE OR REPLACE PROCEDURE p(a int) AS $$ 2 $$;", "COMMENT ON PROCEDURE p(int) IS '2';"];
    let expected = ["CREATE OR REPLACE PROCEDURE p(a int) AS $$ 1 $$;", first[1]];
    assert_generates(&[first, second].concat(), "", &first, &expected);
    assert_generates(&[second, first].concat(), "", &first, &[]);
    // A comment need not give the parameters.
    let unchanged = [first[0], "COMMENT ON PROCEDURE p IS '1';"];
    assert_generates(&unchanged, "DROP PROCEDURE p(int);", &unchanged, &unchanged);
    // An earlier release dropped it.
    assert_generates(&[first[0], first[1], "DROP PROCEDURE p;"], "", &first, &first);
}

#[test]
fn the_generator_tells_overloads_apart() {
    let one = "CREATE FUNCTION f(a text DEFAULT 'x, (y', OUT b int) AS $$ 1 $$;";
    let two = "CREATE FUNCTION f(a text, VARIADIC b s.t[]) RETURNS int AS $$ 2 $$;";
    let grant = "GRANT EXECUTE ON FUNCTION f(text), f(text, s.t[]) TO PUBLIC;";
    assert_generates(&[one], "", &[one, two], &[two]);
    let both = [one, two, grant];
    assert_generates(&both, "", &both, &[]);
    assert_generates(&both, "DROP FUNCTION f(text);", &both, &[one, grant]);
    assert_generates(&both, "DROP FUNCTION IF EXISTS g, f(text, s.t[]);", &both, &[two, grant]);
}

#[test]
fn an_enum_is_altered_or_dropped_by_hand() {
    let (old, new) = ("CREATE TYPE e AS ENUM ('a');", "CREATE TYPE e AS ENUM ('a', 'b');");
    let grant = "GRANT USAGE ON TYPE e TO PUBLIC;";
    assert_generates(&[], "", &[new, grant], &[new, grant]);
    assert_generates(&[old, grant], "ALTER TYPE e ADD VALUE 'b';", &[new, grant], &[]);
    assert_generates(&[old, grant], "DROP TYPE e;", &[new, grant], &[new, grant]);
}

#[test]
fn only_a_new_sequence_gets_its_grant_and_first_value() {
    let grant = "GRANT SELECT ON ALL SEQUENCES IN SCHEMA s TO PUBLIC;";
    let old = ["CREATE SEQUENCE s.a;", grant, "SELECT setval('s.a', 1);"];
    let new = ["CREATE SEQUENCE s.b;", grant, "SELECT setval('s.b', 1);"];
    assert_generates(&old, "", &[old[0], grant, "SELECT setval('s.a', 2);"], &[]);
    assert_generates(&old, "", &[old[0], new[0], grant, old[2], new[2]], &new);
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
