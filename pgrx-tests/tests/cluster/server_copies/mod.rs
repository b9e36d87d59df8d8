//! A copy of a server does not inherit the right to its source's worker ID.

mod busy_sources;
mod promotions;
mod recoveries;
mod restart_takeovers;
mod without_state_file;

use std::fs;
use std::time::{Duration, Instant};

use cluster_tests::cluster::Cluster;
use cluster_tests::process::{Signal, run, server_command, write_for_server};
use cluster_tests::session::Session;
use cluster_tests::{sleep, wait_for};

use crate::upgrade::create_released;

const COPY: &str = "this server is a copy of one with worker ID 1";
const RIVAL: &str = "the old primary still runs with worker ID 1";
const KEEP: &str = "SELECT snowflake_keep_worker_id()";

fn in_use(settings: &str) -> Cluster {
    let cluster = Cluster::ready(settings);
    cluster.session().next_id();
    cluster
}

/// Like [`in_use`], with the catalog of a release whose databases record no owner.
fn in_use_as_released(release: &str) -> Cluster {
    let cluster = Cluster::blank().started("");
    create_released(&mut cluster.session(), release);
    cluster.session().next_id();
    cluster
}

fn standby_of(primary: &Cluster) -> Cluster {
    primary.backup(&["--write-recovery-conf"])
}

fn set_primary_conninfo(cluster: &Cluster, conninfo: &str) {
    let line = format!("primary_conninfo = 'user=postgres {conninfo}'\n");
    write_for_server(&cluster.data().join("postgresql.auto.conf"), line);
}

fn wait_for_an_id(cluster: &Cluster) {
    let mut db = cluster.session();
    wait_for("an ID", || db.try_run("SELECT snowflake_next()").is_ok());
}

/// Waits until the standby has all that the primary has written, sequences included.
fn catch_up(primary: &Cluster, standby: &Cluster) {
    let mut db = primary.session();
    let lsn = db.run("SELECT pg_logical_emit_message(true, 'test', '')");
    let has_replayed = format!("SELECT pg_last_wal_replay_lsn() >= '{lsn}'");
    wait_for("the standby", || standby.session().run(&has_replayed) == "t");
}

/// Generates IDs for longer than the tolerance for two clocks, and returns the last.
fn generate_for_a_while(db: &mut Session) -> i64 {
    let start = Instant::now();
    while start.elapsed() < Duration::from_secs(8) {
        db.next_id();
        sleep(100);
    }
    db.next_id()
}

/// Runs a script as the server's user, in the folder around its data directory.
fn shell(cluster: &Cluster, script: &str) {
    run(server_command("sh", cluster.home()).args(["-c", script]));
}

/// Copies a stopped server's files over the data directory of another, which keeps its port.
fn copy_files_over(source: &Cluster, target: &Cluster) {
    shell(target, &format!("cp -a {}/. data", source.data().display()));
    target.configure(&format!("port = {}", target.port));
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
fn a_file_of_format_1_belongs_to_the_directory_that_it_is_found_in() {
    let mut upgraded = in_use_as_released("0.3.0").backup(&[]);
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
