//! IDs under concurrent sessions, long transactions, cancels, crashes and a bad clock.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::thread;

use cluster_tests::cluster::Cluster;
use cluster_tests::process::Signal;
use cluster_tests::{duplicates, rising, sleep, time_of, wait_for};

use super::{APP, OWNER, configure, with_stand_in};
use crate::{YEAR, fill_orders};

const NEXT: &str = "SELECT snowflake_next()";
/// Leaves out the shared locks for feeds, which block nobody.
const ADVISORY_LOCKS: &str =
    "SELECT count(*) FROM pg_locks WHERE locktype = 'advisory' AND mode = 'ExclusiveLock'";

#[test]
fn concurrent_sessions_get_unique_rising_ids() {
    let (cluster, mut db) = with_stand_in(Cluster::blank());
    // The ticks of sonyflake fill up, so its sessions also wait for the next one.
    for layout in ["twitter", "sonyflake"] {
        db.run(&configure(&format!("'{layout}', 5, reset => true")));
        let first = db.next_id();
        let batches: Vec<_> = thread::scope(|scope| {
            let batch = || cluster.session_with(APP).numbers("SELECT snowflake_batch(5000)");
            let threads: Vec<_> = (0..6).map(|_| scope.spawn(batch)).collect();
            threads.into_iter().map(|thread| thread.join().unwrap()).collect()
        });
        let last = db.next_id();
        for ids in &batches {
            assert!(ids.len() == 5000 && rising(ids) && first < ids[0] && ids[4999] < last);
        }
        assert_eq!(duplicates(batches.concat()), 0);
    }
}

#[test]
fn a_full_tick_gives_way_to_the_next() {
    let (cluster, mut db) = with_stand_in(Cluster::blank().with_fake_clock());
    db.run(&configure("'js53', 3"));
    let first = db.next_id();
    let time =
        db.number(&format!("SELECT (extract(epoch FROM snowflake_time({first})) * 1000)::int8"));
    db.run(&format!("SELECT setval('snowflake_id_internal.last_generated', {})", time << 16 | 254));
    let mut other = cluster.session_with(APP);
    cluster.set_clock(time - 1900);
    let waiting = thread::spawn(move || other.next_id());
    let mut ids = [db.next_id(), waiting.join().unwrap()];
    ids.sort();
    assert_eq!(ids, [first | 255, (first & !255) + (1 << 12)]);
}

#[test]
fn a_long_transaction_blocks_nobody() {
    let (cluster, mut db) = with_stand_in(Cluster::blank());
    let mut app = cluster.session_with(APP);
    app.run("SET lock_timeout = '5s'; BEGIN ISOLATION LEVEL REPEATABLE READ");
    let mut ids = vec![app.next_id()];
    db.run("SET lock_timeout = '5s'; BEGIN");
    db.run(&configure("NULL, 1"));
    ids.extend([db.next_id(), app.next_id(), db.next_id()]);
    db.expect(ADVISORY_LOCKS, "0");
    db.run("ROLLBACK");
    ids.push(app.next_id());
    assert!(rising(&ids));
}

#[test]
fn an_applications_lock_timeout_aborts_no_call_and_stays_as_it_was() {
    let (cluster, mut db) = with_stand_in(Cluster::blank());
    db.run("SELECT pg_advisory_lock(21318, 21318)");
    let ids: Vec<_> = thread::scope(|scope| {
        let client = || {
            let mut app = cluster.session_with(APP);
            app.run("SET lock_timeout = '10ms'; BEGIN");
            let ids = app.numbers("SELECT snowflake_batch(100)");
            app.expect("SHOW lock_timeout", "10ms");
            ids
        };
        let clients: Vec<_> = (0..64).map(|_| scope.spawn(client)).collect();
        wait_for("all to wait", || db.number(&format!("{ADVISORY_LOCKS} AND NOT granted")) == 64);
        db.run("SELECT pg_sleep(0.05), pg_advisory_unlock_all()");
        clients.into_iter().flat_map(|client| client.join().unwrap()).collect()
    });
    assert_eq!((ids.len(), duplicates(ids)), (6400, 0));
}

#[test]
fn ids_rise_through_cancels_kills_clock_steps_and_changes_of_the_worker_id() {
    let (cluster, mut db) = with_stand_in(Cluster::blank().with_fake_clock());
    let (mut admin, stop) = (cluster.session(), AtomicBool::new(false));
    let generate = || {
        let mut ids = Vec::new();
        while !stop.load(Relaxed) {
            let mut app = cluster.session_with(APP);
            while let Ok(batch) = app.try_run("SELECT snowflake_batch(5)")
                && !stop.load(Relaxed)
            {
                ids.extend(batch.lines().map(|id| id.parse::<i64>().unwrap()));
            }
        }
        ids
    };
    let batches = thread::scope(|scope| {
        let clients = [(); 4].map(|()| scope.spawn(generate));
        for round in 0..40 {
            sleep(50);
            let signal = ["pg_cancel_backend", "pg_terminate_backend"][round % 2];
            admin.run(&format!(
                "SELECT {signal}(pid) FROM pg_stat_activity WHERE usename = 'app' LIMIT 1"
            ));
            db.run(&configure(&format!("worker_id => {}", 1000 - 20 * round)));
            cluster.shift_clock(-40 * (round as i64 % 4));
        }
        stop.store(true, Relaxed);
        clients.map(|client| client.join().unwrap())
    });
    assert!(batches.iter().all(|ids| ids.len() > 10 && rising(ids)));
    assert_eq!(duplicates(batches.concat()), 0);
}

#[test]
fn a_cancel_leaves_no_lock_even_if_the_caller_catches_it() {
    let (cluster, mut db) = with_stand_in(Cluster::blank());
    let mut app = cluster.session_with(APP);
    let mut ids = Vec::new();
    db.run("SET lock_timeout = '5s'");
    app.run("BEGIN");
    for _ in 0..20 {
        app.run("SET statement_timeout = 30");
        let _ = app.try_run(
            "DO $$ BEGIN PERFORM snowflake_batch(1000000000);
             EXCEPTION WHEN query_canceled THEN END $$",
        );
        db.expect(ADVISORY_LOCKS, "0");
        ids.push(db.next_id());
        // On a busy machine, the timeout can come before the block has begun.
        let _ = app.try_run("ROLLBACK AND CHAIN");
    }
    assert!(rising(&ids));
}

#[test]
fn a_clock_that_is_behind_is_waited_for_or_refused() {
    let (cluster, mut db) = with_stand_in(Cluster::blank().with_fake_clock());
    let before = db.next_id();
    cluster.set_clock(time_of(before) - 60_000);
    db.fails(NEXT, "55000", "behind the last ID");

    cluster.set_clock(time_of(before) - 1900);
    let after = db.next_id();
    assert!(after > before);
    db.expect(&format!("SELECT snowflake_time({after}) <= now()"), "t");

    // A session that waits holds no lock, and can be cancelled.
    let (mut admin, pid) = (cluster.session(), db.number("SELECT pg_backend_pid()"));
    cluster.set_clock(time_of(after) - 1990);
    let waiting = thread::spawn(move || db.fails(NEXT, "57014", "cancel"));
    let sleeping = "SELECT count(*) FROM pg_stat_activity WHERE wait_event = 'PgSleep'";
    wait_for("the wait", || admin.number(sleeping) == 1);
    admin.expect(&format!("{ADVISORY_LOCKS}; SELECT pg_cancel_backend({pid})"), "0\nt");
    waiting.join().unwrap();

    let mut db = cluster.session_with(OWNER);
    cluster.set_clock(111 * YEAR);
    db.fails(NEXT, "2200H", "past the end");
    db.run(&configure("NULL, NULL, reset => true"));
    cluster.set_clock(40 * YEAR);
    db.fails(NEXT, "2200H", "before the epoch");
}

#[test]
fn after_a_crash_ids_are_above_the_committed_ones() {
    let (mut cluster, mut db) = with_stand_in(Cluster::blank().with_fake_clock());
    db.next_id();
    cluster.session().run("CHECKPOINT");
    let highest = fill_orders(&mut db);
    db.run("BEGIN; INSERT INTO orders SELECT FROM generate_series(1, 100)");
    cluster.restart(Signal::SIGKILL);

    let mut db = cluster.session_with(OWNER);
    cluster.set_clock(time_of(highest) - 60_000);
    db.fails(NEXT, "55000", "behind the last ID");
    cluster.set_clock(time_of(highest) - 500);
    assert!(db.next_id() > highest);
}

#[test]
fn it_reads_on_a_standby_and_in_parallel_but_generates_only_on_a_primary() {
    let (cluster, mut db) = with_stand_in(Cluster::blank());
    db.run(&configure("'discord', 2"));
    fill_orders(&mut db);
    db.fails(&format!("BEGIN READ ONLY; {NEXT}"), "25006", "read-only");

    let mut standby = cluster.backup(&["--write-recovery-conf"]);
    standby.start();
    let mut reader = standby.session_with(OWNER);
    reader.fails(NEXT, "25006", "cannot execute");
    reader.run(
        "SET parallel_setup_cost = 0; SET min_parallel_table_scan_size = 0;
         SET parallel_tuple_cost = 0; SET parallel_leader_participation = off",
    );
    let recent = "SELECT count(*) FROM orders WHERE snowflake_time(id) > now() - interval '1 hour'";
    assert!(reader.run(&format!("EXPLAIN {recent}")).contains("Parallel Seq Scan"));
    reader.expect(recent, "5000");
}

#[test]
fn a_batch_streams_and_lastval_is_left_alone() {
    let (_cluster, mut db) = with_stand_in(Cluster::blank());
    db.run("CREATE SEQUENCE other START 42; SELECT nextval('other')");
    assert_eq!(db.numbers("SELECT snowflake_batch(1000000000000) LIMIT 3").len(), 3);
    db.expect("SELECT lastval()", "42");
}
