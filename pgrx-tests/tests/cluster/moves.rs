//! A database that lands on a server whose state file knows nothing of its newest IDs.

use std::path::PathBuf;

use cluster_tests::cluster::Cluster;
use cluster_tests::process::{self, Signal, run, write_for_server};
use cluster_tests::{RELEASES, time_of, wait_for};

use crate::upgrade::create_released;
use crate::{YEAR, assert_guarded, fill_orders};

const DATABASE: &str = "this database's horizon";

/// Inserts a row ten minutes after `id`, which no earlier copy of the state file covers.
fn insert_later(cluster: &Cluster, id: i64) -> i64 {
    cluster.set_clock(time_of(id) + 600_000);
    cluster.session().number("INSERT INTO orders DEFAULT VALUES RETURNING id")
}

fn restored(dump: &str, settings: &str) -> Cluster {
    let cluster = Cluster::blank().with_fake_clock().started(settings);
    cluster.psql(&[], dump);
    cluster
}

#[test]
fn a_standby_reads_only_and_is_safe_once_promoted() {
    let mut primary = Cluster::faked("");
    let first = fill_orders(&mut primary.session());
    let mut standby = primary.backup(&["--write-recovery-conf"]).with_fake_clock();
    standby.start();

    let mut db = standby.session();
    db.refuses("25006", "standby");
    db.fails("SELECT snowflake_reset()", "25006", "standby");
    db.expect("SELECT worker_id, layout, ids_issued FROM snowflake_status", "1|twitter|0");
    db.expect(
        "SELECT DISTINCT snowflake_worker_id(id) FROM orders WHERE snowflake_within(id, '(,)')",
        "1",
    );

    let highest = insert_later(&primary, first);
    wait_for("replication", || db.number("SELECT max(id) FROM orders") == highest);
    primary.stop(Signal::SIGINT);
    db.expect("SELECT pg_promote()", "t");
    assert_guarded(&standby, &mut db, highest, DATABASE);
}

#[test]
fn point_in_time_recovery() {
    let archive = process::scratch();
    let archive = archive.path().display();
    let primary =
        Cluster::faked(&format!("archive_mode = on\narchive_command = 'cp %p {archive}/%f'"));
    let mut db = primary.session();
    let first = fill_orders(&mut db);
    let mut recovered = primary.backup(&[]).with_fake_clock();

    let highest = insert_later(&primary, first);
    db.run("SELECT pg_create_restore_point('here')");
    insert_later(&primary, highest);
    let segment = db.run("SELECT pg_walfile_name(pg_switch_wal())");
    wait_for("the archive", || db.run("SELECT last_archived_wal FROM pg_stat_archiver") == segment);

    recovered.configure(&format!(
        "archive_mode = off\nrestore_command = 'cp {archive}/%f %p'\n\
         recovery_target_name = here\nrecovery_target_action = promote"
    ));
    write_for_server(&recovered.data().join("recovery.signal"), "");
    recovered.start();
    let mut db = recovered.session();
    wait_for("recovery", || db.run("SELECT pg_is_in_recovery()") == "f");
    assert_eq!(db.number("SELECT max(id) FROM orders"), highest);
    db.run("SELECT snowflake_keep_worker_id()");
    assert_guarded(&recovered, &mut db, highest, DATABASE);
}

#[test]
fn a_dump_by_a_superuser_or_an_ordinary_role() {
    let source = Cluster::ready("");
    let mut db = source.session();
    let highest = fill_orders(&mut db);
    db.run("CREATE ROLE backup LOGIN; GRANT SELECT ON orders TO backup");
    for user in ["postgres", "backup"] {
        let target = restored(&format!("CREATE ROLE backup;\n{}", source.dump(&["-U", user])), "");
        assert_guarded(&target, &mut target.session(), highest, DATABASE);
    }
}

#[test]
fn a_restore_by_an_ordinary_role_needs_the_documented_grant() {
    let source = Cluster::ready("");
    let highest = fill_orders(&mut source.session());
    let dump = source.dump(&["--no-owner", "--no-comments"]);

    let target = Cluster::faked("");
    let mut db = target.session();
    db.run("CREATE ROLE restorer LOGIN; GRANT CREATE ON SCHEMA public TO restorer");
    let as_restorer = ["-U", "restorer", "--single-transaction", "-f", "-"];
    assert!(
        target
            .try_psql(&as_restorer, &dump)
            .unwrap_err()
            .contains("permission denied for sequence")
    );
    db.run("GRANT UPDATE ON ALL SEQUENCES IN SCHEMA snowflake_id_internal TO restorer");
    target.psql(&as_restorer, &dump);
    assert_guarded(&target, &mut db, highest, DATABASE);
}

#[test]
fn a_restore_under_another_layout_is_refused() {
    let source = Cluster::ready("");
    fill_orders(&mut source.session());
    restored(&source.dump(&[]), "snowflake_id.layout = js53")
        .session()
        .refuses("55000", "layout is \"js53\", but this database has issued IDs under \"twitter\"");
}

#[test]
fn a_far_future_horizon_blocks_only_its_own_database() {
    let source = Cluster::faked("");
    source.shift_clock(YEAR);
    fill_orders(&mut source.session());

    let target = restored(&source.dump(&[]), "");
    let (mut db, mut other) = (target.session(), target.create_database("other"));
    let before = other.next_id();
    db.refuses("55000", DATABASE);
    assert!(time_of(other.next_id()) < time_of(before) + 60_000);
    db.run("SELECT snowflake_reset()");
    assert!(db.next_id() > before);
}

/// `OLD_BIN` names an older version's programs. Without it, the upgrade is to the same version.
#[test]
fn pg_upgrade_of_databases_whether_or_not_their_extension_was_updated() {
    let old_bin =
        std::env::var_os("OLD_BIN").map_or_else(|| process::sandbox("SANDBOX_BIN"), PathBuf::from);
    let mut old = Cluster::blank_of(old_bin.clone()).set_up("");
    let in_release = |release| format!("dbname=of_{release}");
    for release in RELEASES {
        old.session().run(&format!("CREATE DATABASE \"of_{release}\""));
        let mut db = old.session_with(&in_release(release));
        create_released(&mut db, release);
        fill_orders(&mut db);
    }
    let highest = fill_orders(&mut old.session());
    old.stop(Signal::SIGINT);

    let new = Cluster::blank().with_fake_clock();
    let mut upgrade = new.tool("pg_upgrade");
    upgrade
        .env_remove("PGHOST")
        .env("PGPORTOLD", old.port.to_string())
        .env("PGPORTNEW", new.port.to_string());
    run(upgrade.arg("-b").arg(old_bin).arg("-d").arg(old.data()).arg("-D").arg(new.data()));
    let new = new.started("");
    assert_guarded(&new, &mut new.session(), highest, DATABASE);
    for release in RELEASES {
        let mut db = new.session_with(&in_release(release));
        let insert = "INSERT INTO orders DEFAULT VALUES RETURNING snowflake_worker_id(id)";
        db.expect("SELECT extversion FROM pg_extension WHERE extname = 'snowflake_id'", release);
        db.expect(insert, "1");
        db.expect(&format!("ALTER EXTENSION snowflake_id UPDATE; {insert}"), "1");
    }
}

#[test]
fn the_horizon_follows_drop_and_create_extension_in_open_sessions() {
    const HORIZON: &str = "SELECT last_value FROM snowflake_id_internal.horizon";
    const AGAIN: &str = "DROP EXTENSION snowflake_id CASCADE; CREATE EXTENSION snowflake_id";
    // Each of these IDs uses up a quarter of a tick, so together they move the horizon.
    const USE_A_RESERVE: &str =
        "SELECT snowflake_next_in_shard(0, 1024) FROM generate_series(1, 6000)";
    // Under a lead, IDs stay in one tick, so only invalidation sends a session to the new sequences.
    let cluster = Cluster::faked("snowflake_id.max_lead = '1h'");
    let (mut open, mut admin) = (cluster.session(), cluster.session());
    let mut highest = fill_orders(&mut open);
    cluster.set_clock(time_of(highest) - 600_000);

    for script in [AGAIN.to_string(), format!("BEGIN; {AGAIN}; {USE_A_RESERVE}; ROLLBACK")] {
        admin.run(&script);
        assert!(admin.number(HORIZON) > time_of(highest), "rows from before are not covered");
        for session in [&mut admin, &mut open] {
            let id = session.number("SELECT max(id) FROM snowflake_batch(20000) id");
            assert!(id > highest && session.number(HORIZON) > time_of(id));
            highest = id;
        }
    }

    admin.run(AGAIN);
    let id = open.number("SELECT max(id) FROM snowflake_batch(20000) id");
    assert!(open.number(HORIZON) > time_of(id));
}
