//! What is special about the settled ID on the stand-in. `make test-stand-in` also runs the tests in `settled`.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::thread;

use cluster_tests::cluster::Cluster;
use cluster_tests::session::Session;
use cluster_tests::{ORDERS, sleep, time_of, wait_for};

use super::{APP, OWNER, configure, with_stand_in};

const INSERT: &str = "INSERT INTO orders DEFAULT VALUES RETURNING id";
const SETTLED: &str = "SELECT snowflake_settled()";

/// `pause()` waits while the test holds advisory lock 1.
const FUNCTIONS: &str = "
    GRANT ALL ON orders TO app;
    CREATE FUNCTION pause() RETURNS bigint STABLE LANGUAGE plpgsql
        AS 'BEGIN PERFORM pg_advisory_xact_lock_shared(1); RETURN 0; END';
    CREATE FUNCTION page(last bigint, bound bigint) RETURNS SETOF bigint STABLE LANGUAGE plpgsql
        AS 'BEGIN RETURN QUERY SELECT id FROM orders WHERE id > last AND id <= bound ORDER BY id; END';
    CREATE FUNCTION stable_bound() RETURNS bigint STABLE LANGUAGE plpgsql AS 'BEGIN RETURN snowflake_settled(); END';
    CREATE FUNCTION volatile_bound() RETURNS bigint LANGUAGE plpgsql AS 'BEGIN RETURN snowflake_settled(); END'";

fn with_orders(cluster: Cluster) -> (Cluster, Session) {
    let (cluster, mut db) = with_stand_in(cluster);
    db.run(&format!("{ORDERS}; {FUNCTIONS}"));
    (cluster, db)
}

#[test]
fn a_commit_between_the_snapshot_and_the_call_is_not_skipped_however_it_is_called() {
    let (cluster, mut db) = with_orders(Cluster::blank());
    let [mut slow, mut poller] = [(); 2].map(|()| cluster.session_with(APP));
    for isolation in ["read uncommitted", "read committed", "repeatable read", "serializable"] {
        poller.run(&format!("SET default_transaction_isolation = '{isolation}'"));
        for bound in ["snowflake_settled()", "stable_bound()", "volatile_bound()"] {
            let last = db.number(INSERT);
            let lower = slow.number(&format!("BEGIN; {INSERT}"));
            let higher = db.number(INSERT);
            let poll = format!(
                "SELECT page({last}, (SELECT {bound} FROM (SELECT pause() OFFSET 0) p (n) WHERE n = 0))"
            );

            db.run("SELECT pg_advisory_lock(1)");
            let page = thread::scope(|scope| {
                let page = scope.spawn(|| poller.numbers(&poll));
                wait_for("the poll to pause", || {
                    db.number("SELECT count(*) FROM pg_locks WHERE NOT granted") == 1
                });
                slow.run("COMMIT");
                // A sample from after the snapshot must not be used either.
                db.run("SELECT setval('snowflake_id_internal.sampled_at', 0), pg_sleep(0.002)");
                db.run("BEGIN; SELECT snowflake_next(); ROLLBACK; SELECT pg_advisory_unlock(1)");
                page.join().unwrap()
            });
            assert_eq!(page, [], "{isolation}, {bound}");
            assert_eq!(poller.numbers(&poll), [lower, higher], "{isolation}, {bound}");
        }
    }
}

#[test]
fn read_only_pollers_that_connect_anew_advance_under_load() {
    let (cluster, mut db) = with_orders(Cluster::blank());
    // This transaction generates no ID, but every snapshot has it as its xmin.
    let mut unrelated = cluster.session();
    unrelated.run("BEGIN; SELECT pg_current_xact_id()");
    let stop = AtomicBool::new(false);
    let poll_for_a_while = |bound: &str| {
        let (mut seen, mut pages) = (vec![0], 0);
        wait_for("five pages", || {
            let page = cluster.session_with(APP).numbers(&format!(
                "BEGIN READ ONLY; SELECT page({}, (SELECT {bound} FROM pg_sleep(0.05))); COMMIT",
                seen.last().unwrap()
            ));
            pages += usize::from(!page.is_empty());
            seen.extend(page);
            pages == 5
        });
        seen.split_off(1)
    };
    let seen = thread::scope(|scope| {
        for _ in 0..3 {
            scope.spawn(|| {
                let mut writer = cluster.session_with(APP);
                while !stop.load(Relaxed) {
                    writer.run(&format!("{INSERT}; SELECT pg_sleep(random() / 100)"));
                }
            });
        }
        let pollers = ["snowflake_settled()", "volatile_bound()"]
            .map(|bound| scope.spawn(move || poll_for_a_while(bound)));
        let seen = pollers.map(|poller| poller.join());
        stop.store(true, Relaxed);
        seen.map(Result::unwrap)
    });
    let all = db.numbers("SELECT id FROM orders ORDER BY id");
    assert!(seen.iter().all(|seen| all.starts_with(seen)));
}

#[test]
fn the_last_row_arrives_while_only_other_tables_are_written() {
    let (cluster, mut db) = with_orders(Cluster::blank());
    // A dump from a busier server can bring such a value.
    db.run("SELECT setval('snowflake_id_internal.writers_xmax', 5000000000)");
    let id = db.number(INSERT);
    db.run(
        "DO $$ BEGIN FOR n IN 1..1100 LOOP PERFORM pg_current_xact_id(); COMMIT; END LOOP; END $$",
    );
    let mut poller = cluster.session_with(APP);
    poller.run("BEGIN READ ONLY ISOLATION LEVEL REPEATABLE READ; SELECT 1");
    db.run("SELECT pg_current_xact_id()");
    assert_eq!(poller.number(SETTLED), id);
}

#[test]
fn a_savepoint_that_rolls_back_takes_its_lock_along_and_the_next_id_takes_another() {
    let (cluster, mut db) = with_orders(Cluster::blank());
    let mut app = cluster.session_with(APP);
    app.run(&format!("BEGIN; SAVEPOINT s; {INSERT}; ROLLBACK TO s"));
    let after = db.number(INSERT);
    assert_eq!(db.number(SETTLED), after);

    let kept = app.number(&format!("{INSERT}; RELEASE s"));
    app.run(&format!("SAVEPOINT t; {INSERT}; ROLLBACK TO t; RESET ALL; {INSERT}"));
    let last = db.number(INSERT);
    assert!(db.number(SETTLED) < kept);
    app.run("COMMIT");
    assert_eq!(db.number(SETTLED), last);
}

#[test]
fn a_higher_worker_id_does_not_lift_the_bound_over_an_open_transaction() {
    let (cluster, mut db) = with_orders(Cluster::blank());
    // With ticks of a second, two IDs soon share one.
    let packed = (1_577_836_800_000_i64 << 19) + (3 << 17) + (33 << 10) + (10 << 5) + 12;
    db.run(&configure(&format!("'{packed}', 0")));
    let (mut app, mut open) = (cluster.session_with(APP), 0);
    wait_for("two IDs of one tick", || {
        app.run("ROLLBACK");
        let before = db.number(INSERT);
        open = app.number(&format!("BEGIN; {INSERT}"));
        open == before + 1
    });
    db.run(&configure("worker_id => 9"));
    assert!(db.number(SETTLED) < open);
    app.run("COMMIT");
    let settled = db.number(SETTLED);
    assert!((open..db.next_id()).contains(&settled));
}

#[test]
fn a_clock_that_steps_back_does_not_make_a_later_sample_look_earlier() {
    let (cluster, mut db) = with_orders(Cluster::blank().with_fake_clock());
    let [mut slow, mut poller] = [(); 2].map(|()| cluster.session_with(OWNER));
    let lower = slow.number(&format!("BEGIN; {INSERT}"));
    db.run(INSERT);
    cluster.set_clock(time_of(lower) + 60_000);
    poller.run("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1");
    cluster.shift_clock(0);
    slow.run("COMMIT");
    sleep(600);
    db.run(INSERT);
    assert!(db.number("SELECT last_value FROM snowflake_id_internal.newer_sample") > lower);
    assert!(poller.number(SETTLED) < lower);
}

#[test]
fn an_applications_own_locks_neither_block_a_writer_nor_hold_a_feed_back() {
    let (cluster, mut db) = with_orders(Cluster::blank());
    let id = db.number(INSERT);
    let mut app = cluster.session_with(APP);
    app.run(&format!(
        "SELECT pg_advisory_lock({id}), pg_advisory_lock_shared(n), pg_advisory_lock_shared(n, n),
                pg_advisory_lock_shared(hashtextextended(n::text, 0))
         FROM generate_series(-500, 500) n"
    ));
    let next = db.number(&format!("SET statement_timeout = '20s'; {INSERT}"));
    assert_eq!(db.number(SETTLED), next);
}
