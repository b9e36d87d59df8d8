//! The cost of `sql/stand_in.sql`, beside the extension and the stand-in of 0.4.0 in other databases.

use cluster_tests::cluster::Cluster;
use cluster_tests::session::Session;
use cluster_tests::{ORDERS, read};

use crate::Bench;
use crate::measure::{interleave, seconds, table};
use crate::pgbench::Latencies;

const ROWS: u32 = 20_000;

/// A name, and a statement in which `ROWS` stands for a set of that many rows.
const CASES: [(&str, &str); 4] = [
    ("`snowflake_next()`", "SELECT count(snowflake_next()) FROM ROWS"),
    ("`INSERT … SELECT`", "INSERT INTO orders SELECT FROM ROWS"),
    ("`snowflake_time(id)`", "SELECT count(snowflake_time(n)) FROM ROWS"),
    ("`snowflake_time(id, 'twitter')`", "SELECT count(snowflake_time(n, 'twitter')) FROM ROWS"),
];

/// The databases and their files.
const STAND_INS: [(&str, &str); 2] =
    [("with_stand_in", "sql/stand_in.sql"), ("with_older", "pgrx-tests/golden/stand_in-2.sql")];

pub fn cost(Bench { cluster, db, .. }: &mut Bench) {
    let [current, older] = STAND_INS.map(|(name, file)| {
        db.run(&format!("CREATE DATABASE {name}"));
        db.run(&format!("ALTER DATABASE {name} SET synchronous_commit = off"));
        let mut session = cluster.session_with(&format!("dbname={name}"));
        session.run(&read(file));
        session.run("SELECT snowflake_id_internal.configure(worker_id => 2)");
        session
    });
    let mut sessions = [cluster.create_database("with_extension"), current, older];
    for session in &mut sessions {
        session.run(&format!("{ORDERS}; SELECT snowflake_next()"));
        session.run("CREATE TABLE serial_orders (id bigserial PRIMARY KEY, note text)");
    }
    each_row(&mut sessions);
    filter(&mut sessions);
    single_rows(cluster, &mut sessions);
}

fn each_row(sessions: &mut [Session; 3]) {
    let results = interleave("stand-in", 5, &CASES, |(_, sql)| {
        let sql = sql.replace(
            "ROWS",
            &format!("generate_series(1::bigint << 60, (1::bigint << 60) + {ROWS} - 1) n"),
        );
        sessions.each_mut().map(|session| seconds(session, &sql) * 1e6 / f64::from(ROWS))
    });
    table(
        "The SQL stand-in",
        "for each row | extension, µs | stand-in, µs | relative to the extension | relative to 0.4.0",
    );
    for ((name, _), [extension, current, older]) in CASES.iter().zip(results) {
        let relative = format!("{} | {}", current.over(&extension), current.over(&older));
        println!("| {name} | {} | {} | {relative} |", extension.show(2), current.show(1));
    }
}

fn filter(sessions: &mut [Session; 3]) {
    const FILTER: &str = "
        SELECT count(*) FROM events WHERE snowflake_within(id, '[2024-01-01 01:00, 2024-01-01 01:01)')";
    for session in sessions.iter_mut() {
        session.run(&format!(
            "CREATE TABLE events (id bigint PRIMARY KEY);
             INSERT INTO events SELECT snowflake_min('2024-01-01') + (n * 1000::bigint << 22)
             FROM generate_series(1, {ROWS}) n;
             ANALYZE events"
        ));
    }
    let results = interleave("stand-in filter", 5, &[FILTER], |sql| {
        sessions.each_mut().map(|session| seconds(session, sql) * 1e3)
    });
    table(
        &format!("`snowflake_within`, for 60 of {ROWS} rows"),
        "extension, ms | stand-in, ms | stand-in of 0.4.0, ms",
    );
    println!("| {} |", results[0].each_ref().map(|figure| figure.show(2)).join(" | "));
}

fn single_rows(cluster: &Cluster, sessions: &mut [Session; 3]) {
    const CLIENTS: [u32; 3] = [1, 8, 64];
    let rate = |clients: u32, database: &str, table: &str| {
        let options = format!("-c {clients} -T 2 {database}");
        Latencies::of(cluster, &options, &format!("INSERT INTO {table} DEFAULT VALUES")).rate()
    };
    let [(current, _), (older, _)] = STAND_INS;
    let results = interleave("stand-in inserts", 5, &CLIENTS, |&clients| {
        for session in sessions.iter_mut() {
            session.run("TRUNCATE orders, serial_orders");
        }
        [(current, "orders"), (current, "serial_orders"), (older, "orders")]
            .map(|(database, table)| rate(clients, database, table))
    });
    table(
        "Single-row inserts on the stand-in, with `synchronous_commit` off",
        "clients | `bigserial`, rows/s | stand-in, as a share of that | stand-in of 0.4.0",
    );
    for (clients, [current, serial, older]) in CLIENTS.iter().zip(results) {
        let shares = format!("{} | {}", current.over(&serial), older.over(&serial));
        println!("| {clients} | {} | {shares} |", serial.show(0));
    }
}
