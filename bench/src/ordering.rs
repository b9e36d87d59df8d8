//! Orders by time on the key beside a stored and indexed `created_at`, and what that column costs.

use crate::Bench;
use crate::measure::{interleave, seconds, table};

/// Queries on the view or table `T`. `PAGE` is the time and ID of a row in the middle.
const QUERIES: [&str; 5] = [
    "SELECT * FROM T ORDER BY created_at DESC, id DESC LIMIT 100",
    "SELECT * FROM T WHERE (created_at, id) < (PAGE) ORDER BY created_at DESC, id DESC LIMIT 100",
    "SELECT min(created_at), max(created_at) FROM T",
    "SELECT created_at FROM (SELECT * FROM T ORDER BY created_at DESC) x LIMIT 10",
    "DECLARE c CURSOR FOR SELECT * FROM T ORDER BY created_at; FETCH 100 FROM c",
];

/// How often a query runs in one round.
const RUNS: u32 = 300;

const ROWS: u32 = 1_000_000;

/// The table with our key alone, and the usual table that it replaces.
const TABLES: [(&str, &str); 2] = [
    (
        "`snowflake_next()` alone",
        "CREATE TABLE t (id bigint PRIMARY KEY DEFAULT snowflake_next(), n int)",
    ),
    (
        "`bigserial` and an indexed `created_at`",
        "CREATE TABLE t (id bigserial PRIMARY KEY, n int, created_at timestamptz NOT NULL DEFAULT clock_timestamp());
         CREATE INDEX ON t (created_at)",
    ),
];

pub fn order(bench: &mut Bench) {
    queries(bench);
    inserts_and_size(bench);
}

/// Times each query, planning included.
fn queries(Bench { db, .. }: &mut Bench) {
    db.run(&format!(
        "CREATE TABLE keyed (id bigint PRIMARY KEY, note text);
         INSERT INTO keyed SELECT snowflake_min(now() - n / 10 * interval '1 s') + n % 10, 'a note'
         FROM generate_series({ROWS}, 1, -1) n ORDER BY 1;
         CREATE VIEW derived AS SELECT *, snowflake_time(id) AS created_at FROM keyed;
         CREATE TABLE stored AS TABLE derived;
         ALTER TABLE stored ADD PRIMARY KEY (id); CREATE INDEX ON stored (created_at, id)"
    ));
    db.run("VACUUM ANALYZE stored, keyed");
    let page = db.run(&format!(
        "SELECT format('%L, %s', created_at, id) FROM stored ORDER BY id OFFSET {} LIMIT 1",
        ROWS / 2
    ));

    table(
        "Orders by time, 1 million rows",
        "query | on the key, ms | relative to a column with an index on `(created_at, id)`",
    );
    for query in QUERIES {
        let results = interleave("order", 15, &["derived", "stored"], |name| {
            let sql = query.replace(" T", &format!(" {name}")).replace("PAGE", &page);
            [(0..RUNS).map(|_| seconds(db, &sql)).sum::<f64>() * 1000.0 / f64::from(RUNS)]
        });
        let ([ours], [theirs]) = (&results[0], &results[1]);
        println!("| `{}` | {} | {} |", query.replace("PAGE", "…"), ours.show(2), ours.over(theirs));
    }
    db.run("DROP TABLE stored, keyed CASCADE");
}

/// Fills each table with one statement. `clock_timestamp()` gives each row its own time, as separate
/// transactions would.
fn inserts_and_size(Bench { db, .. }: &mut Bench) {
    const ROWS: u32 = 100_000;
    let results = interleave("created_at", 41, &TABLES, |(_, create)| {
        db.run(&format!("DROP TABLE IF EXISTS t; {create}"));
        db.run("CHECKPOINT");
        let time = seconds(db, &format!("INSERT INTO t (n) SELECT generate_series(1, {ROWS})"));
        let bytes = db.number("SELECT pg_total_relation_size('t')");
        [f64::from(ROWS) / time / 1000.0, bytes as f64 / 1_000_000.0]
    });
    table(
        "Without `created_at`, 100,000 rows by INSERT … SELECT",
        "table | thousand rows a second | relative rate | table and indexes, MB | relative size",
    );
    let [usual_rate, usual_size] = &results[1];
    for ((name, _), [rate, size]) in TABLES.iter().zip(&results) {
        println!(
            "| {name} | {} | {} | {:.1} | {:.2} |",
            rate.show(0),
            rate.over(usual_rate),
            size.median(),
            size.median() / usual_size.median()
        );
    }
    db.run("DROP TABLE t");
}
