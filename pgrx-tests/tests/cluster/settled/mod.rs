//! `snowflake_settled()`: a cursor that skips no row.

mod faults;
mod late_load_extension_only;
mod recipe;

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::thread;

use cluster_tests::cluster::Cluster;
use cluster_tests::process::Signal;
use cluster_tests::product::on_stand_in;
use cluster_tests::session::Session;
use cluster_tests::{ORDERS, read, sleep, wait_for};

const INSERT: &str = "INSERT INTO orders DEFAULT VALUES RETURNING id";
const SETTLED: &str = "SELECT snowflake_settled()";

fn with_orders(settings: &str) -> Cluster {
    let cluster =
        Cluster::ready(&format!("max_prepared_transactions = 10\nautovacuum = off\n{settings}"));
    cluster.session().run(ORDERS);
    cluster
}

/// The SQLSTATE with which a standby refuses.
fn on_standby() -> &'static str {
    if on_stand_in() { "55000" } else { "25006" }
}

/// Reads on until the writers are done and nothing more comes. Returns the IDs that it saw.
fn poll(mut db: Session, query: &str, done: &AtomicBool) -> Vec<i64> {
    let mut seen = vec![];
    loop {
        let last_round = done.load(Relaxed);
        let page = db.numbers(&query.replace(":last", &seen.last().unwrap_or(&0).to_string()));
        if page.is_empty() && last_round {
            return seen;
        }
        seen.extend(page);
    }
}

#[test]
fn pollers_of_every_kind_see_every_row_of_six_writers() {
    let cluster = with_orders("");
    let mut db = cluster.session();
    db.run(
        "CREATE TABLE events (id bigint PRIMARY KEY DEFAULT snowflake_next(), n int) PARTITION BY HASH (id);
         CREATE TABLE events_0 PARTITION OF events FOR VALUES WITH (MODULUS 2, REMAINDER 0);
         CREATE TABLE events_1 PARTITION OF events FOR VALUES WITH (MODULUS 2, REMAINDER 1)",
    );
    let page = "SELECT id FROM events WHERE id > :last AND id <= snowflake_settled() ORDER BY id LIMIT 500";
    let pollers = [
        page.into(),
        // The snapshot is well before the call, as it can be on a busy server.
        page.replace("snowflake_settled()", "(SELECT snowflake_settled() FROM pg_sleep(0.005))"),
        format!("SET enable_indexscan = off; SET enable_bitmapscan = off; {page}"),
        format!(
            "BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT FROM pg_sleep(0.005) OFFSET 1; {page}; COMMIT"
        ),
        format!("BEGIN ISOLATION LEVEL SERIALIZABLE; {page}; COMMIT"),
    ];
    // The stand-in has no shards, and does not cover an ID that outlives its savepoint.
    let [in_shard, after_savepoint] = if on_stand_in() {
        ["snowflake_next()"; 2]
    } else {
        ["snowflake_next_in_shard(1, 2)", "snowflake_last()"]
    };
    let writers = [
        "INSERT INTO events DEFAULT VALUES",
        "INSERT INTO events DEFAULT VALUES; SELECT pg_sleep(random() / 100)",
        "INSERT INTO events SELECT snowflake_batch(3); SELECT pg_sleep(random() / 500)",
        &format!("INSERT INTO events SELECT {in_shard}; SELECT pg_sleep(random() / 500)"),
        &format!(
            "BEGIN; SAVEPOINT s; SELECT snowflake_next(); ROLLBACK TO s; SELECT pg_sleep(random() / 500);
             INSERT INTO events SELECT {after_savepoint}; SELECT pg_sleep(random() / 500); COMMIT"
        ),
        "BEGIN; INSERT INTO events DEFAULT VALUES; PREPARE TRANSACTION 'p' | COMMIT PREPARED 'p'",
    ];
    let (stop, done) = (AtomicBool::new(false), AtomicBool::new(false));
    let seen = thread::scope(|scope| {
        let pollers =
            pollers.each_ref().map(|query| scope.spawn(|| poll(cluster.session(), query, &done)));
        let writers = writers.map(|script| {
            let (mut db, stop) = (cluster.session(), &stop);
            scope.spawn(move || {
                while !stop.load(Relaxed) {
                    script.split('|').for_each(|sql| _ = db.run(sql));
                }
            })
        });
        sleep(4000);
        stop.store(true, Relaxed);
        let written = writers.map(|it| it.join().is_ok());
        done.store(true, Relaxed);
        assert_eq!(written, [true; 6]);
        pollers.map(|it| it.join().unwrap())
    });
    let all = db.numbers("SELECT id FROM events ORDER BY id");
    assert!(all.len() > 100);
    for (n, seen) in seen.iter().enumerate() {
        assert!(*seen == all, "poller {n} saw {} of {} rows", seen.len(), all.len());
    }
}

#[test]
fn only_a_transaction_of_this_database_that_generated_an_id_holds_the_bound_back() {
    let cluster = with_orders("");
    let (mut db, mut idle, mut elsewhere) =
        (cluster.session(), cluster.session(), cluster.create_database("other"));
    idle.run("BEGIN; INSERT INTO orders VALUES (1)");
    elsewhere.run("BEGIN; SELECT snowflake_next()");
    let mut ways = vec![
        INSERT,
        "SELECT snowflake_batch(1)",
        "COPY orders (note) FROM PROGRAM 'seq 2'",
        "SAVEPOINT s; SELECT snowflake_next(); RELEASE s; SELECT pg_advisory_unlock_all()",
    ];
    if !on_stand_in() {
        ways.push("SELECT snowflake_next_in_shard(0, 2)");
        ways.push(
            "SAVEPOINT s; SELECT snowflake_next(); ROLLBACK TO s; SELECT pg_advisory_unlock_all()",
        );
    }
    let page = read("docs/feeds.md");
    let culprits = page.rsplit_once("```sql\n").unwrap().1.split(";\n").next().unwrap();
    for generate in ways {
        let (before, mut long) = (db.number(INSERT), cluster.session());
        let pid = long.number("BEGIN; SELECT pg_backend_pid()");
        long.run(generate);
        let after = db.number(INSERT);
        assert_eq!([db.number(SETTLED), long.number(SETTLED)], [before; 2], "{generate}");
        db.expect(&format!("SELECT pid FROM ({culprits}) c"), &pid.to_string());
        long.run("ROLLBACK");
        assert_eq!(db.number(SETTLED), after);
    }
}

#[test]
fn an_old_snapshot_covers_what_it_sees_and_no_more() {
    let cluster = with_orders("");
    let [mut db, mut reader, mut unrelated, mut slow] = [(); 4].map(|()| cluster.session());
    let begin = "BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1";

    unrelated.run("BEGIN; INSERT INTO orders VALUES (1)");
    let last = (0..300).map(|_| db.number(INSERT)).last().unwrap();
    reader.run(begin);
    unrelated.run("COMMIT; INSERT INTO orders VALUES (2)");
    let settled = reader.number(&format!("{SETTLED}; COMMIT"));
    // The stand-in cannot tell which of the recent transactions have generated an ID.
    assert!(settled == last || on_stand_in() && settled < last);

    // One was running at the snapshot, and one began after it.
    for running in [true, false] {
        sleep(600);
        let early = running.then(|| slow.number(&format!("BEGIN; {INSERT}")));
        db.run(INSERT);
        // On the stand-in, a sample counts as earlier only once a later transaction has ended.
        db.run("SELECT pg_current_xact_id()");
        reader.run(begin);
        let unseen = early.unwrap_or_else(|| slow.number(&format!("BEGIN; {INSERT}")));
        slow.run("COMMIT");
        sleep(600);
        db.run(INSERT);
        assert!((last..unseen).contains(&reader.number(&format!("{SETTLED}; COMMIT"))));
    }
}

#[test]
fn a_first_caller_under_steady_writes_gets_a_recent_bound() {
    let cluster = with_orders("");
    let (mut db, mut reader) = (cluster.session(), cluster.session());
    cluster.create_database("other").run("BEGIN; SELECT snowflake_next(); PREPARE TRANSACTION 'p'");
    let ids: Vec<_> = (0..20)
        .map(|_| {
            sleep(100);
            db.number(INSERT)
        })
        .collect();
    reader.run("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1");
    db.run(INSERT);
    assert!((ids[10]..=ids[19]).contains(&reader.number(SETTLED)));
}

#[test]
fn a_prepared_transaction_holds_the_bound_back_through_a_crash() {
    let mut cluster = with_orders("");
    let mut db = cluster.session();
    let before = db.number(INSERT);
    let prepared = db.number(&format!("BEGIN; {INSERT}; PREPARE TRANSACTION 'p'"));
    let after = db.number(INSERT);
    assert_eq!(db.number(SETTLED), before);

    cluster.restart(Signal::SIGQUIT);
    let (mut db, mut reader) = (cluster.session(), cluster.session());
    reader.run("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1");
    assert_eq!(db.number(SETTLED), before);
    cluster.session().run("COMMIT PREPARED 'p'");
    assert!(reader.number(SETTLED) < prepared);
    assert!(db.number(SETTLED) >= after);
}

#[test]
fn after_a_restart_or_a_restore_the_bound_lies_between_the_old_ids_and_the_new() {
    let mut cluster = with_orders("");
    let old = cluster.session().number(INSERT);
    let restored = Cluster::blank().started("");
    restored.psql(&[], &cluster.dump(&["--no-owner", "--no-acl"]));
    cluster.restart(Signal::SIGINT);
    for mut db in [cluster.session(), restored.session()] {
        let settled = db.number(SETTLED);
        assert!((old..db.next_id()).contains(&settled));
    }
}

#[test]
fn one_statement_gets_one_value_and_an_index_range() {
    let cluster = with_orders(
        "parallel_setup_cost = 0\nparallel_tuple_cost = 0\nmin_parallel_table_scan_size = 0",
    );
    let (mut db, mut generator) = (cluster.session(), cluster.session());
    db.run(
        "INSERT INTO orders SELECT FROM generate_series(1, 20000); ANALYZE orders;
         CREATE FUNCTION wrapped() RETURNS bigint STABLE LANGUAGE plpgsql AS 'BEGIN RETURN (SELECT snowflake_settled()); END'",
    );
    let last = db.number("SELECT max(id) - 100 FROM orders");
    let plan = db.run(&format!("EXPLAIN SELECT * FROM orders WHERE id > {last} AND id <= snowflake_settled() ORDER BY id LIMIT 100"));
    assert!(plan.contains("Index Cond") && !plan.contains("Filter"), "{plan}");

    // These calls write nothing, so every snapshot stays current while the last ID rises.
    let stop = AtomicBool::new(false);
    thread::scope(|scope| {
        scope.spawn(|| {
            while !stop.load(Relaxed) {
                generator.next_id();
            }
        });
        let counts = ["snowflake_settled()", "wrapped()"].map(|call| {
            db.try_run(&format!("SELECT count(DISTINCT s) FROM (SELECT {call} AS s FROM orders UNION ALL SELECT {call} FROM orders) t"))
        });
        let cursor = db
            .try_run("BEGIN; DECLARE c CURSOR FOR SELECT snowflake_settled() FROM orders; FETCH c");
        wait_for("a later statement to see more", || {
            db.try_run(SETTLED).ok().as_ref() != cursor.as_ref().ok()
        });
        stop.store(true, Relaxed);
        assert_eq!(counts.map(Result::unwrap), ["1", "1"]);
        db.expect("FETCH c", &cursor.unwrap());
    });
}

#[test]
fn a_standby_refuses_and_a_read_only_transaction_does_not() {
    let primary = with_orders("");
    let id = primary.session().number(INSERT);
    let mut standby = primary.backup(&["--write-recovery-conf"]);
    standby.start();
    standby.session().fails(SETTLED, on_standby(), "standby");
    assert_eq!(primary.session().number(&format!("BEGIN READ ONLY; {SETTLED}")), id);
}
