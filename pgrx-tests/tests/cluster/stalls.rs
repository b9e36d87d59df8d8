//! A slow or hung flush holds up only the calls that need it.

use std::thread::{self, JoinHandle};

use cluster_tests::cluster::Cluster;
use cluster_tests::disk::{FOREVER, STATE_FILE};
use cluster_tests::process::Signal;
use cluster_tests::session::Session;
use cluster_tests::{duplicates, rising, sleep, time_of, wait_for};

/// A server whose IDs take a millisecond each and are far ahead of the clock, so that only calls
/// bring the horizon nearer. It covers about a thousand more, and its next flush hangs.
fn about_to_hang() -> Cluster {
    let cluster = Cluster::blank().with_faulty_disk().set_up(
        "snowflake_id.layout = 'twitter sequence=0'\nsnowflake_id.max_lead = '1h'\nlock_timeout = 1\nautovacuum = off",
    );
    let mut db = cluster.session();
    db.run("SELECT snowflake_advance(snowflake_max(now() + '30 min'))");
    // A busy machine can make any flush slow, and the reserve long.
    wait_for("a short reserve", || {
        db.run("SELECT snowflake_advance(snowflake_max(snowflake_time(snowflake_next()) + '10 s')); SELECT snowflake_next()");
        db.run(
            "SELECT last_value - extract(epoch FROM snowflake_time(snowflake_last())) * 1000 <= 1000
             FROM snowflake_id_internal.horizon",
        ) == "t"
    });
    cluster.delay_flushes(STATE_FILE, FOREVER);
    cluster
}

type RunningCall = JoinHandle<Result<String, postgres::Error>>;

/// Starts a call for IDs, and returns its backend's process ID once that backend waits.
fn start_waiting_call(cluster: &Cluster, count: u32) -> (i64, RunningCall) {
    let (mut db, mut watcher) = (cluster.session(), cluster.session());
    let pid = db.number("SELECT pg_backend_pid()");
    let call = thread::spawn(move || db.try_run(&format!("SELECT snowflake_batch({count})")));
    let event =
        format!("SELECT wait_event_type, wait_event FROM pg_stat_activity WHERE pid = {pid}");
    wait_for("the wait", || watcher.run(&event) == "Extension|Extension");
    (pid, call)
}

fn ids_of(call: RunningCall) -> Vec<i64> {
    call.join().unwrap().unwrap().lines().map(|it| it.parse().unwrap()).collect()
}

#[test]
fn covered_calls_go_on_and_the_others_wait_where_they_can_be_cancelled() {
    let cluster = about_to_hang();
    let (_, flusher) = start_waiting_call(&cluster, 2000);

    let (mut fresh, mut other) = (cluster.session(), cluster.create_database("other"));
    let mut ids = fresh.numbers("SELECT snowflake_batch(100)");
    ids.extend(other.numbers("SELECT snowflake_batch(100)"));
    fresh.expect("SELECT healthy FROM snowflake_status", "t");

    let [(pid, cancelled), (_, patient)] = [(); 2].map(|()| start_waiting_call(&cluster, 100));
    fresh.run(&format!("SELECT pg_cancel_backend({pid})"));
    assert_eq!(cancelled.join().unwrap().unwrap_err().code().unwrap().code(), "57014");
    assert!(!patient.is_finished() && !flusher.is_finished());

    cluster.delay_flushes(STATE_FILE, 0);
    for generated in [flusher, patient].map(ids_of) {
        assert!(rising(&generated));
        ids.extend(generated);
    }
    assert_eq!((ids.len(), duplicates(ids)), (2300, 0));
}

#[test]
fn a_connection_that_ends_in_mid_renewal_holds_up_nobody() {
    for end in ["pg_cancel_backend", "pg_terminate_backend"] {
        let cluster = about_to_hang();
        let (pid, flusher) = start_waiting_call(&cluster, 2000);
        let (_, waiter) = start_waiting_call(&cluster, 2000);
        cluster.session().run(&format!("SELECT {end}({pid})"));
        cluster.delay_flushes(STATE_FILE, 0);
        assert!(flusher.join().unwrap().is_err());
        assert_eq!(ids_of(waiter).len(), 2000);
    }
}

#[test]
fn an_early_flush_that_fails_costs_no_call_until_the_horizon_is_reached() {
    let cluster = about_to_hang();
    cluster.fail_flushes(STATE_FILE);
    let mut db = cluster.session();
    db.run("SELECT snowflake_batch(900)");
    assert!(db.run("SELECT problem FROM snowflake_status").contains("could not write"));
    db.fails("SELECT snowflake_batch(200)", "58030", "could not write");
}

#[test]
fn lock_timeout_fires_for_ddl_and_never_for_a_flush() {
    let cluster = Cluster::blank().with_faulty_disk().set_up("");
    cluster.delay_flushes(STATE_FILE, 100);
    let impatient = || cluster.session_with("options='-c lock_timeout=20'");
    let generate = |mut db: Session| {
        thread::spawn(move || {
            (0..100)
                .map(|_| {
                    sleep(15);
                    db.next_id()
                })
                .collect::<Vec<_>>()
        })
    };
    let ids = [(); 30].map(|()| impatient()).map(generate).map(|it| it.join().unwrap());
    assert_eq!(duplicates(ids.concat()), 0);

    let mut admin = cluster.session();
    admin.run("BEGIN; ALTER SEQUENCE snowflake_id_internal.horizon CACHE 1");
    impatient().fails("SELECT snowflake_next()", "55P03", "lock timeout");
}

#[test]
fn a_long_reserve_is_waited_out_after_a_restart_and_a_promotion() {
    let mut primary = Cluster::blank().with_faulty_disk().set_up("snowflake_id.max_wait = 0");
    let mut standby = primary.backup(&["--write-recovery-conf"]);
    standby.configure("snowflake_id.worker_id = 2");
    standby.start();
    primary.delay_flushes(STATE_FILE, 1100);
    let mut db = primary.session();
    let before = db.next_id();
    let horizon = "SELECT last_value FROM snowflake_id_internal.horizon";
    let reserved = db.number(horizon);
    assert!(reserved > time_of(before) + 4000);

    let mut promoted = standby.session();
    wait_for("replication", || promoted.number(horizon) == reserved);
    promoted.run("SELECT pg_promote()");
    let first = thread::spawn(move || promoted.next_id());
    primary.delay_flushes(STATE_FILE, 0);
    primary.restart(Signal::SIGQUIT);
    for id in [primary.session().next_id(), first.join().unwrap()] {
        assert!(time_of(id) >= reserved);
    }
}
