//! Servers that have no state file, where only the databases know who generated their IDs.

use std::fs;

use cluster_tests::cluster::Cluster;
use cluster_tests::process::{Signal, run};

use super::recoveries::{Archive, TARGETS};
use super::{COPY, KEEP, assert_stays_refused, catch_up, copy_files_over, in_use, standby_of};

/// Makes a standby of a server that has generated no ID, and then generates some in `postgres`.
/// The database `unused` has none.
fn standby_from_before_the_first_id(primary: &Cluster) -> Cluster {
    primary.create_database("unused");
    let mut standby = standby_of(primary);
    standby.start();
    primary.session().next_id();
    catch_up(primary, &standby);
    assert!(!standby.state_file().exists());
    standby
}

/// Makes a stopped copy of a standby start as a server of its own, which cannot ask its source.
fn detached(copy: Cluster) -> Cluster {
    for file in ["standby.signal", "postgresql.auto.conf"] {
        fs::remove_file(copy.data().join(file)).unwrap();
    }
    copy.configure("archive_mode = off");
    copy
}

#[test]
fn a_copy_of_such_a_standby_refuses_after_every_kind_of_restore() {
    let archive = Archive::new();
    let primary = archive.source();
    let mut standby = standby_from_before_the_first_id(&primary);
    let mut backup = detached(standby.backup(&[]));
    let from_archive = TARGETS.map(|_| detached(standby.backup(&[])));
    archive.fill_from(&primary);

    backup.start();
    assert_stays_refused(&mut backup, COPY).run(&format!("{KEEP}; SELECT snowflake_next()"));
    for (mut copy, target) in from_archive.into_iter().zip(TARGETS) {
        archive.recover(&mut copy, target);
        assert_stays_refused(&mut copy, COPY);
    }

    standby.stop(Signal::SIGINT);
    let copy = Cluster::blank();
    fs::remove_dir_all(copy.data()).unwrap();
    copy_files_over(&standby, &copy);
    let mut copy = detached(copy);
    copy.start();
    let mut db = assert_stays_refused(&mut copy, COPY);
    db.configure("worker_id", "2");
    db.next_id();
    copy.session_with("dbname=unused").next_id();
}

#[test]
fn a_database_without_ids_does_not_clear_the_others() {
    let archive = Archive::new();
    let primary = archive.source();
    let standby = standby_from_before_the_first_id(&primary);
    let copies = [(); 3].map(|()| detached(standby.backup(&[])));
    archive.fill_from(&primary);

    for (mut copy, how) in copies.into_iter().zip(["same run", "restart", "recovery"]) {
        if how == "recovery" {
            archive.recover(&mut copy, "");
        } else {
            copy.start();
        }
        let mut unused = copy.session_with("dbname=unused");
        unused.next_id();
        if how != "same run" {
            copy.restart(Signal::SIGINT);
            unused = copy.session_with("dbname=unused");
        }
        copy.session().refuses("55000", COPY);
        unused.refuses("55000", COPY);

        // One call serves all databases.
        unused.run(KEEP);
        copy.restart(Signal::SIGQUIT);
        copy.session().next_id();
    }
}

#[test]
fn such_a_standby_generates_in_every_database_once_it_is_promoted() {
    let mut primary = Cluster::ready("");
    let mut standby = standby_from_before_the_first_id(&primary);
    primary.stop(Signal::SIGINT);
    standby.session().run("SELECT pg_promote()");
    standby.session_with("dbname=unused").next_id();
    standby.restart(Signal::SIGINT);
    standby.session().next_id();
}

#[test]
fn a_copy_of_such_a_standby_knows_of_a_change_of_worker_id_at_once() {
    let primary = Cluster::ready("");
    let standby = standby_from_before_the_first_id(&primary);
    let mut db = primary.session();
    db.next_id();
    db.configure("worker_id", "2");
    db.next_id();
    catch_up(&primary, &standby);
    let mut copy = detached(standby.backup(&[]));
    copy.configure("snowflake_id.worker_id = 2");
    copy.start();
    copy.session().refuses("55000", "a copy of one with worker ID 2");
}

#[test]
fn a_server_whose_state_file_was_deleted_generates() {
    let source = in_use("");
    source.create_database("idle").next_id();
    let mut kept = source.backup(&[]);
    kept.start();
    kept.session().run(KEEP);

    for mut server in [source, kept] {
        server.stop(Signal::SIGINT);
        fs::remove_file(server.state_file()).unwrap();
        server.start();
        server.session().next_id();
        server.session_with("dbname=idle").next_id();
    }
}

#[test]
fn a_server_generates_after_tools_have_rewritten_its_control_file() {
    let mut server = in_use("");
    for (tool, option) in [("pg_resetwal", "--force"), ("pg_checksums", "--disable")] {
        server.stop(Signal::SIGINT);
        run(server.tool(tool).args([option, "data"]));
        server.start();
        server.session().next_id();
    }
}

#[test]
fn a_server_that_is_made_from_a_dump_or_by_pg_upgrade_generates() {
    let mut source = in_use("");
    let restored = Cluster::blank().started("");
    restored.psql(&[], &source.dump(&[]));
    restored.session().next_id();

    source.stop(Signal::SIGINT);
    let bin = cluster_tests::process::sandbox("SANDBOX_BIN");
    let mut upgraded = Cluster::blank_of(bin.clone());
    let mut pg_upgrade = upgraded.tool("pg_upgrade");
    pg_upgrade.arg("--old-bindir").arg(&bin).arg("--new-bindir").arg(&bin);
    pg_upgrade.arg("--old-datadir").arg(source.data()).args(["--new-datadir", "data"]);
    run(pg_upgrade.env_remove("PGHOST").env_remove("PGPORT"));
    upgraded = upgraded.started("");
    upgraded.session().expect("SELECT is_called FROM snowflake_id_internal.owner_cluster", "t");
    upgraded.session().next_id();
}
