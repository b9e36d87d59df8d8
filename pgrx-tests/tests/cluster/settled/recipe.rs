//! The manual's polls, where what a statement reads is not tied to its snapshot.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::thread;

use cluster_tests::cluster::Cluster;
use cluster_tests::session::Session;
use cluster_tests::{read, wait_for};

use super::{INSERT, poll};

/// Creates `pause()`, which returns 0. The planner calls it for each partition's estimate. If
/// `condition` is true, the call waits while the test holds advisory lock 1.
fn create_pause(db: &mut Session, condition: &str) {
    db.run(&format!(
        "CREATE FUNCTION pause() RETURNS bigint STABLE LANGUAGE plpgsql
             AS 'BEGIN PERFORM pg_advisory_xact_lock_shared(1) WHERE {condition}; RETURN 0; END'"
    ));
}

/// The two statements of the recipe, as the manual has them.
fn recipe() -> [String; 2] {
    let page = read("docs/feeds.md");
    let block = page.split("```sql").find(|block| block.contains(":bound")).unwrap();
    let mut statements = block.lines().filter(|line| line.starts_with("SELECT"));
    [(); 2].map(|()| statements.next().unwrap().replace("\\gset", "").replace('*', "id"))
}

/// Reads the page after `last` as the manual says to.
fn poll_in_two_steps(db: &mut Session, last: &str) -> Vec<i64> {
    let [get_bound, get_page] = recipe();
    let bound = db.run(&get_bound);
    db.numbers(&get_page.replace(":bound", &bound).replace(":last", last))
}

fn poll_in_one_statement(db: &mut Session, last: &str) -> Vec<i64> {
    let [_, get_page] = recipe();
    // The subquery is evaluated only when the plan runs, as a generic plan's call would be.
    db.numbers(&get_page.replace(":bound", "(SELECT snowflake_settled())").replace(":last", last))
}

type Poll = fn(&mut Session, &str) -> Vec<i64>;

/// Commits `slow` while a poll is being planned. Returns the IDs of that page and of the next.
fn poll_across_commit(cluster: &Cluster, mut slow: Session, poll: Poll) -> Vec<i64> {
    let (mut db, mut poller) = (cluster.session(), cluster.session());
    db.run("SELECT pg_advisory_lock(1)");
    let mut seen = thread::scope(|scope| {
        let page = scope.spawn(|| poll(&mut poller, "pause()"));
        wait_for("the poll to pause", || {
            db.number("SELECT count(*) FROM pg_locks WHERE NOT granted") == 1
        });
        slow.run("COMMIT");
        db.run("SELECT pg_advisory_unlock(1)");
        page.join().unwrap()
    });
    let last = seen.last().unwrap_or(&0).to_string();
    seen.extend(poll(&mut poller, &last));
    seen
}

/// `begin_slow_write` leaves a transaction open that has stored a row, and returns the row's ID.
fn assert_every_row_is_seen(
    polls: &[Poll],
    set_up: impl Fn() -> Cluster,
    begin_slow_write: impl Fn(&mut Session) -> i64,
) {
    for &poll in polls {
        let cluster = set_up();
        let mut slow = cluster.session();
        let lower = begin_slow_write(&mut slow);
        let higher = cluster.session().number(INSERT);
        assert_eq!(poll_across_commit(&cluster, slow, poll), [lower, higher]);
    }
}

#[test]
fn both_polls_see_the_rows_of_a_partition_that_is_being_attached() {
    let set_up = || {
        let cluster = Cluster::ready("");
        cluster.session().run(
            "CREATE TABLE orders (id bigint DEFAULT snowflake_next(), source text DEFAULT 'web') PARTITION BY LIST (source);
             CREATE TABLE web PARTITION OF orders FOR VALUES IN ('web')",
        );
        create_pause(&mut cluster.session(), "true");
        cluster
    };
    assert_every_row_is_seen(&[poll_in_two_steps, poll_in_one_statement], set_up, |slow| {
        slow.number(
            "BEGIN; CREATE TABLE imported (LIKE orders INCLUDING ALL);
             INSERT INTO imported (source) VALUES ('import') RETURNING id;
             ALTER TABLE orders ATTACH PARTITION imported FOR VALUES IN ('import')",
        )
    });
}

#[test]
fn two_steps_see_the_rows_of_a_foreign_table_and_one_statement_is_refused() {
    let mut shard = Cluster::blank();
    shard.start();
    let set_up = || {
        shard.session().run("DROP TABLE IF EXISTS even, odd; CREATE TABLE even (id bigint); CREATE TABLE odd (id bigint)");
        let cluster = Cluster::ready("");
        cluster.session().run(&format!(
            "CREATE EXTENSION postgres_fdw;
             CREATE SERVER shard FOREIGN DATA WRAPPER postgres_fdw
                 OPTIONS (host '127.0.0.1', port '{}', dbname 'postgres', use_remote_estimate 'on');
             CREATE USER MAPPING FOR postgres SERVER shard OPTIONS (user 'postgres');
             CREATE TABLE orders (id bigint DEFAULT snowflake_next()) PARTITION BY HASH (id);
             CREATE FOREIGN TABLE even PARTITION OF orders FOR VALUES WITH (MODULUS 2, REMAINDER 0) SERVER shard;
             CREATE FOREIGN TABLE odd PARTITION OF orders FOR VALUES WITH (MODULUS 2, REMAINDER 1) SERVER shard",
            shard.port
        ));
        // The poll pauses once the first partition's estimate has taken a snapshot on the shard.
        create_pause(&mut cluster.session(), "EXISTS (SELECT FROM postgres_fdw_get_connections())");
        cluster
    };
    assert_every_row_is_seen(&[poll_in_two_steps], set_up, |slow| {
        slow.number(&format!("BEGIN; {INSERT}"))
    });

    let cluster = set_up();
    let mut db = cluster.session();
    for poll in [
        "SELECT * FROM orders WHERE id <= snowflake_settled()",
        "SELECT * FROM even WHERE id <= (SELECT snowflake_settled())",
        "TABLE even; SELECT snowflake_settled()",
    ] {
        db.fails(poll, "55000", "Use two steps");
    }
    // A foreign table that is only written to is no reason to refuse.
    db.run("CREATE TABLE here AS SELECT snowflake_next() AS id");
    db.run("INSERT INTO even SELECT id FROM here WHERE id <= snowflake_settled()");
}

#[test]
fn a_poller_sees_every_row_while_partitions_are_attached_and_maintained() {
    // `poll` ends at an empty page, which a commit by autovacuum can cause on the stand-in.
    let cluster = Cluster::ready("autovacuum = off");
    let mut db = cluster.session();
    db.run(
        "CREATE TABLE orders (id bigint DEFAULT snowflake_next(), n int) PARTITION BY LIST (n);
         CREATE TABLE main PARTITION OF orders FOR VALUES IN (0) PARTITION BY RANGE (id);
         SELECT snowflake_maintain_partitions('main', 'hour');
         CREATE FUNCTION slowly(id bigint) RETURNS bigint STABLE LANGUAGE plpgsql
             AS 'BEGIN PERFORM pg_sleep(0.0001); RETURN id; END'",
    );
    let done = AtomicBool::new(false);
    let seen = thread::scope(|scope| {
        let query = "SELECT id FROM orders WHERE id > (SELECT :last) AND slowly(0) = 0 AND id <= (SELECT snowflake_settled()) ORDER BY id";
        let poller = scope.spawn(|| poll(cluster.session(), query, &done));
        for n in 1..40 {
            db.run(&format!(
                "CREATE TABLE part_{n} (LIKE orders INCLUDING ALL); INSERT INTO part_{n} (n) VALUES ({n});
                 ALTER TABLE orders ATTACH PARTITION part_{n} FOR VALUES IN ({n}); INSERT INTO orders (n) VALUES (0)"
            ));
            db.run(&format!("SELECT snowflake_maintain_partitions('main', 'hour', {})", n / 8 + 3));
        }
        done.store(true, Relaxed);
        poller.join().unwrap()
    });
    assert_eq!(seen, db.numbers("SELECT id FROM orders ORDER BY id"));
}
