//! Running the file over the stand-in of an earlier release, while that is in use.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::thread;

use cluster_tests::cluster::Cluster;
use cluster_tests::product::stand_in_tools;
use cluster_tests::session::Session;
use cluster_tests::{duplicates, read, rising, sleep, wait_for};

use super::{APP, OWNER, configure, script, with_shop};

/// The files of 0.3.0 and 0.4.0.
const RELEASED: [&str; 2] =
    ["pgrx-tests/golden/stand_in-1.sql", "pgrx-tests/golden/stand_in-2.sql"];

const INSERT: &str = "INSERT INTO orders DEFAULT VALUES RETURNING id";
const SETTLED: &str = "SELECT snowflake_settled()";

fn with_released(path: &str) -> (Cluster, Session) {
    let cluster = with_shop(Cluster::blank());
    let mut db = cluster.session_with(OWNER);
    db.run(&read(path));
    db.run(&configure("'discord', 9"));
    db.run(
        "CREATE TABLE orders (id bigint PRIMARY KEY DEFAULT snowflake_next()
                                  CHECK (snowflake_within(id, '[2020-01-01,)')));
         CREATE INDEX ON orders (snowflake_time(id, 'discord'));
         CREATE VIEW times AS SELECT (snowflake_parse(id)).* FROM orders;
         GRANT ALL ON orders TO app",
    );
    (cluster, db)
}

#[test]
fn inserts_go_on_and_no_id_repeats() {
    for path in RELEASED {
        let (cluster, mut db) = with_released(path);
        let stop = AtomicBool::new(false);
        let insert_until_stopped = |sql: &str| {
            let (mut app, mut ids) = (cluster.session_with(APP), Vec::new());
            while !stop.load(Relaxed) {
                ids.extend(app.numbers(sql));
            }
            ids
        };
        // The long statements are in the middle of an old function when it is replaced.
        let many = "INSERT INTO orders SELECT FROM generate_series(1, 300) RETURNING id";
        let batches = thread::scope(|scope| {
            let writers =
                [INSERT, INSERT, many, many].map(|sql| scope.spawn(|| insert_until_stopped(sql)));
            let upgrade = scope.spawn(|| {
                for file in ["", &script(), stand_in_tools(), &script()] {
                    db.run(file);
                    let before = db.number("SELECT count(*) FROM orders");
                    wait_for("more rows", || {
                        db.number("SELECT count(*) FROM orders") > before + 1000
                    });
                }
            });
            let outcome = upgrade.join();
            stop.store(true, Relaxed);
            outcome.unwrap();
            writers.map(|writer| writer.join().unwrap())
        });
        assert!(batches.iter().all(|ids| rising(ids)));
        assert_eq!(duplicates(batches.concat()), 0);
        db.expect("SELECT DISTINCT worker_id FROM times", "9");
        db.expect("SELECT healthy, layout FROM snowflake_status", "t|discord");
    }
}

#[test]
fn a_transaction_from_before_holds_a_feed_back() {
    for path in RELEASED {
        let (cluster, mut db) = with_released(path);
        let [mut old, mut mixed, mut reader] = [(); 3].map(|()| cluster.session_with(APP));
        let mixed_id = mixed.number(&format!("BEGIN; {INSERT}"));
        db.run(&format!("BEGIN; {}", script()));
        let old_id = old.number(&format!("BEGIN; {INSERT}"));
        db.run("COMMIT");
        assert!(db.number(SETTLED) < mixed_id);

        // This transaction goes on with the new functions, whose lock must cover its first ID too.
        sleep(5);
        mixed.run(&format!("SELECT FROM pg_am; {INSERT}"));
        assert_eq!(db.number("SELECT count(*) FROM pg_locks WHERE locktype = 'advisory'"), 2);
        reader.run("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1");
        old.run("COMMIT");
        assert!(db.number(SETTLED) < mixed_id);
        mixed.run("ROLLBACK");
        assert!(reader.number(SETTLED) < old_id);
        assert!(db.number(SETTLED) >= old_id);
    }
}

#[test]
fn a_function_that_is_new_replaces_none_of_the_users() {
    let (_cluster, mut db) = with_released(RELEASED[1]);
    db.run("CREATE FUNCTION snowflake_settled() RETURNS bigint RETURN 7");
    db.fails(&script(), "42723", "snowflake_settled()");
    db.fails(stand_in_tools(), "55000", "Run stand_in.sql of this release first");
    db.expect(SETTLED, "7");
}
