//! A connection's first call, inside another function, where the library is loaded after planning.

use std::thread;

use cluster_tests::cluster::Cluster;
use cluster_tests::{sleep, wait_for};

/// `pause()` holds up the planner once it has listed the partitions, and `bound()` is not inlined.
const SET_UP: &str = "
    CREATE TABLE orders (id bigint DEFAULT snowflake_next(), source text DEFAULT 'web') PARTITION BY LIST (source);
    CREATE TABLE web PARTITION OF orders FOR VALUES IN ('web');
    CREATE FUNCTION pause() RETURNS bigint STABLE LANGUAGE plpgsql
        AS 'BEGIN PERFORM pg_advisory_xact_lock_shared(1); RETURN 0; END';
    CREATE FUNCTION bound() RETURNS bigint STABLE LANGUAGE plpgsql AS 'BEGIN RETURN snowflake_settled(); END'";

const POLL: &str =
    "SELECT id FROM orders WHERE id > pause() AND id <= (SELECT bound()) ORDER BY id";
const INSERT: &str = "INSERT INTO orders DEFAULT VALUES RETURNING id";

#[test]
fn it_skips_no_row_of_a_partition_that_was_attached_meanwhile() {
    let cluster = Cluster::ready("");
    let (mut db, mut slow, mut poller) = (cluster.session(), cluster.session(), cluster.session());
    db.run(SET_UP);
    let lower = slow.number(
        "BEGIN; CREATE TABLE imported (LIKE orders INCLUDING ALL);
         INSERT INTO imported (source) VALUES ('import') RETURNING id;
         ALTER TABLE orders ATTACH PARTITION imported FOR VALUES IN ('import')",
    );
    let higher = db.number(INSERT);

    db.run("SELECT pg_advisory_lock(1)");
    let page = thread::scope(|scope| {
        let page = scope.spawn(|| poller.numbers(POLL));
        wait_for("the poll to pause", || {
            db.number("SELECT count(*) FROM pg_locks WHERE NOT granted") == 1
        });
        slow.run("COMMIT");
        // Writers go on saving bounds, which are past the attached row.
        for _ in 0..3 {
            sleep(500);
            db.next_id();
        }
        db.run("SELECT pg_advisory_unlock(1)");
        page.join().unwrap()
    });
    assert!(page.is_empty() || page == [lower, higher], "{page:?}");
    assert_eq!(poller.numbers(POLL), [lower, higher]);
}

#[test]
fn a_client_that_connects_for_each_poll_gets_the_last_row_although_the_catalog_keeps_changing() {
    let cluster = Cluster::ready("");
    let mut db = cluster.session();
    db.run(SET_UP);
    let id = db.number(INSERT);
    wait_for("the row", || {
        let mut poller = cluster.session();
        db.run("CREATE TABLE passing (); DROP TABLE passing");
        poller.numbers(POLL) == [id]
    });
}
