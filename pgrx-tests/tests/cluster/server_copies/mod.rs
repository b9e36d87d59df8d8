//! A copy of a server does not inherit the right to its source's worker ID.

mod promotions;

use std::fs;

use cluster_tests::cluster::Cluster;
use cluster_tests::process::{self, Signal, run, server_command, write_for_server};
use cluster_tests::session::Session;
use cluster_tests::wait_for;

use crate::upgrade::create_released;

const COPY: &str = "this server is a copy of one with worker ID 1";
const KEEP: &str = "SELECT snowflake_keep_worker_id()";

fn in_use(settings: &str) -> Cluster {
    let cluster = Cluster::ready(settings);
    cluster.session().next_id();
    cluster
}

/// Gives the state file the format 1, which has no owner.
fn rewrite_in_format_1(cluster: &Cluster) {
    let mut bytes = fs::read(cluster.state_file()).unwrap()[..28].to_vec();
    bytes[8] = 1;
    bytes.extend(crc32fast::hash(&bytes).to_le_bytes());
    write_for_server(&cluster.state_file(), bytes);
}

/// Checks that the refusal outlasts restarts and the other repairs, and returns a session.
#[track_caller]
fn assert_stays_refused(cluster: &mut Cluster, text: &str) -> Session {
    for how in [Signal::SIGINT, Signal::SIGQUIT] {
        let mut db = cluster.session();
        let error = db.refuses("55000", text);
        let hint = error.hint().unwrap();
        assert!(hint.contains("Set snowflake_id.worker_id") && hint.contains(KEEP), "{hint}");
        assert!(!hint.contains("UPDATE"), "{hint}");
        db.run("SELECT snowflake_advance(1); SELECT snowflake_reset()");
        db.refuses("55000", text);
        cluster.restart(how);
    }
    let mut db = cluster.session();
    db.refuses("55000", text);
    db
}

#[test]
fn a_restored_backup_refuses_until_it_has_another_worker_id_or_is_told_to_keep_it() {
    let source = in_use("");
    let [mut renumbered, mut kept] = [(); 2].map(|()| source.backup(&[]));
    renumbered.start();
    let mut db = assert_stays_refused(&mut renumbered, COPY);
    db.configure("worker_id", "2");
    db.expect("SELECT snowflake_worker_id(snowflake_next())", "2");

    kept.start();
    kept.session().run("CREATE ROLE app LOGIN; GRANT ALL ON ALL FUNCTIONS IN SCHEMA public TO app");
    kept.session_with("user=app").fails(KEEP, "42501", "must be superuser");
    kept.session().run(&format!("BEGIN; {KEEP}; ROLLBACK"));
    kept.restart(Signal::SIGQUIT);
    kept.session().expect("SELECT snowflake_worker_id(snowflake_next())", "1");

    // Each is now a source in its own right.
    let mut second_hand = renumbered.backup(&[]);
    second_hand.start();
    second_hand.session().refuses("55000", "a copy of one with worker ID 2");
}

#[test]
fn a_renamed_data_directory_generates_and_a_copied_one_refuses() {
    let mut cluster = in_use("");
    let shell =
        |cluster: &Cluster, script| run(server_command("sh", cluster.home()).args(["-c", script]));
    cluster.stop(Signal::SIGINT);
    shell(&cluster, "mv data moved && ln -s moved data");
    cluster.start();
    cluster.session().next_id();
    cluster.stop(Signal::SIGINT);
    shell(&cluster, "rm data && cp -a moved data");
    cluster.start();
    cluster.session().refuses("55000", COPY);
}

#[test]
fn a_copy_that_is_taken_right_after_a_change_of_worker_id_refuses() {
    let source = in_use("");
    let mut db = source.session();
    db.configure("worker_id", "2");
    db.next_id();
    let mut copy = source.backup(&[]);
    copy.start();
    copy.session().refuses("55000", "a copy of one with worker ID 2");
}

#[test]
fn a_recovery_from_the_archive_refuses_with_or_without_a_target() {
    let archive = process::scratch();
    let archive = archive.path().display();
    let source = in_use(&format!("archive_mode = on\narchive_command = 'cp %p {archive}/%f'"));
    let targets = ["", "recovery_target_name = here", "recovery_target = immediate"];
    let copies = targets.map(|_| source.backup(&[]));
    let mut db = source.session();
    db.run("SELECT pg_create_restore_point('here')");
    let segment = db.run("SELECT pg_walfile_name(pg_switch_wal())");
    wait_for("the archive", || db.run("SELECT last_archived_wal FROM pg_stat_archiver") == segment);

    for (mut copy, target) in copies.into_iter().zip(targets) {
        copy.configure(&format!(
            "archive_mode = off\nrestore_command = 'cp {archive}/%f %p'\n{target}\nrecovery_target_action = promote"
        ));
        write_for_server(&copy.data().join("recovery.signal"), "");
        copy.start();
        wait_for("recovery", || copy.session().run("SELECT pg_is_in_recovery()") == "f");
        if !target.is_empty() {
            // The timeline's history has the target, even if nothing has asked before a restart.
            copy.restart(Signal::SIGINT);
        }
        assert_stays_refused(&mut copy, COPY).run(&format!("{KEEP}; SELECT snowflake_next()"));
    }
}

#[test]
fn a_file_of_format_1_belongs_to_the_directory_that_it_is_found_in() {
    let mut upgraded = in_use("").backup(&[]);
    rewrite_in_format_1(&upgraded);
    upgraded.start();
    upgraded.session().next_id();
    upgraded.restart(Signal::SIGQUIT);
    upgraded.session().next_id();

    let mut copy = upgraded.backup(&[]);
    copy.start();
    copy.session().refuses("55000", COPY);
}

#[test]
fn the_hint_says_when_the_extension_must_be_updated_first() {
    let source = Cluster::blank().started("");
    create_released(&mut source.session(), "0.3.0");
    source.session().next_id();
    let mut copy = source.backup(&[]);
    copy.start();
    let mut db = copy.session();
    db.refuses("55000", "needs ALTER EXTENSION snowflake_id UPDATE first");
    db.run(&format!("ALTER EXTENSION snowflake_id UPDATE; {KEEP}; SELECT snowflake_next()"));
}

#[test]
fn keeping_the_worker_id_changes_nothing_on_a_server_that_is_no_copy() {
    let cluster = Cluster::ready("snowflake_id.worker_id = -1");
    let mut db = cluster.session();
    db.run(KEEP);
    db.configure("worker_id", "1");
    db.configure("layout", "js53");
    let before = db.next_id();
    db.run(KEEP);
    assert!(db.next_id() > before);
}
