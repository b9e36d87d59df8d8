//! Inserts and polls beside a session that holds very many locks, as `pg_dump` can.

use cluster_tests::cluster::Cluster;
use cluster_tests::{ORDERS, sleep};

use crate::Bench;
use crate::measure::{Samples, interleave, seconds, table};

const LOCKS: usize = 100_000;

const INSERT: &str = "INSERT INTO orders DEFAULT VALUES";
const POLL: &str =
    "SELECT * FROM orders WHERE id > 0 AND id <= snowflake_settled() ORDER BY id LIMIT 10";

/// One insert in each half second also computes the settled ID. A pause this long before each
/// insert makes every insert that one.
const PAUSE_MS: u64 = 510;

pub fn beside_many_locks(_: &mut Bench) {
    // Commits do not wait for the disk here, which would hide the cost that is measured.
    let cluster = Cluster::ready("max_locks_per_transaction = 2000\nautovacuum = off");
    let (mut db, mut locker) = (cluster.session(), cluster.session());
    db.run(&format!("{ORDERS}; INSERT INTO orders SELECT FROM generate_series(1, 1000); ANALYZE"));
    let results = interleave("settled", 9, &[0, LOCKS], |locks| {
        locker.run(&format!(
            "BEGIN; SELECT count(pg_advisory_xact_lock(g)) FROM generate_series(1, {locks}) g"
        ));
        let inserts = (0..4).map(|_| {
            sleep(PAUSE_MS);
            seconds(&mut db, INSERT) * 1e6
        });
        // The quickest of these is one that did not also have to flush the state file.
        let insert = inserts.fold(f64::INFINITY, f64::min);
        let poll = Samples((0..300).map(|_| seconds(&mut db, POLL) * 1e6).collect()).median();
        locker.run("COMMIT");
        [insert, poll]
    });

    table(
        &format!("Beside a session with {LOCKS} locks"),
        "statement | µs alone | µs beside it | ratio",
    );
    for (n, name) in ["an insert that computes the settled ID", "a poll"].into_iter().enumerate() {
        let (alone, beside) = (&results[0][n], &results[1][n]);
        println!("| {name} | {} | {} | {} |", alone.show(0), beside.show(0), beside.over(alone));
    }
}
