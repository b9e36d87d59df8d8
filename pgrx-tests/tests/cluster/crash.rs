//! One data directory through restarts and crashes, with the clock put back afterwards.

use cluster_tests::cluster::Cluster;
use cluster_tests::process::Signal;
use cluster_tests::{sleep, time_of};

use crate::{ORDERS, assert_guarded, fill_orders};

const SERVER: &str = "this server's horizon";

/// Generates IDs that no committed row has, ends the server, and checks the next ID.
fn survives(generate: &str, end: impl FnOnce(&mut Cluster, i64)) {
    // Without the WAL writer, an open transaction's change to the database's horizon is lost.
    let mut cluster = Cluster::faked("wal_writer_delay = 10s");
    let mut db = cluster.session();
    db.run(ORDERS);
    db.run(generate);
    let highest = db.number("SELECT snowflake_last()");
    end(&mut cluster, db.number("SELECT pg_backend_pid()"));
    assert_guarded(&cluster, &mut cluster.session(), highest, SERVER);
}

const UNCOMMITTED: &str = "BEGIN; INSERT INTO orders SELECT FROM generate_series(1, 100)";

#[test]
fn a_clean_restart() {
    survives(UNCOMMITTED, |cluster, _| cluster.restart(Signal::SIGINT));
}

#[test]
fn an_immediate_stop() {
    survives(UNCOMMITTED, |cluster, _| cluster.restart(Signal::SIGQUIT));
}

#[test]
fn a_killed_postmaster() {
    survives(UNCOMMITTED, |cluster, _| cluster.restart(Signal::SIGKILL));
}

#[test]
fn a_killed_backend() {
    survives(UNCOMMITTED, |cluster, backend| cluster.crash_process(backend));
}

#[test]
fn a_savepoint_that_was_rolled_back() {
    let generate = "BEGIN; SAVEPOINT s; SELECT snowflake_batch(1000); ROLLBACK TO s";
    survives(generate, |cluster, _| cluster.restart(Signal::SIGQUIT));
}

#[test]
fn the_first_call_comes_from_another_database() {
    let mut cluster = Cluster::faked("");
    cluster.create_database("other");
    let highest = fill_orders(&mut cluster.session());
    cluster.restart(Signal::SIGKILL);
    assert_guarded(&cluster, &mut cluster.session_with("dbname=other"), highest, SERVER);
}

#[test]
fn the_horizon_keeps_up_with_a_long_session() {
    let mut cluster = Cluster::faked("");
    let mut db = cluster.session();
    let first = db.next_id();
    sleep(1100);
    db.next_id();
    cluster.set_clock(time_of(first) + 600_000);
    let highest = db.next_id();
    cluster.restart(Signal::SIGQUIT);
    assert_guarded(&cluster, &mut cluster.session(), highest, SERVER);
}
