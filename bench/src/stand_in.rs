//! The cost of `sql/stand_in.sql`, beside the extension in another database of the same server.

use cluster_tests::{ORDERS, read};

use crate::Bench;
use crate::measure::{interleave, seconds, table};

const ROWS: u32 = 20_000;

/// A name, and a statement in which `ROWS` stands for a set of that many rows.
const CASES: [(&str, &str); 4] = [
    ("`snowflake_next()`", "SELECT count(snowflake_next()) FROM ROWS"),
    ("`INSERT … SELECT`", "INSERT INTO orders SELECT FROM ROWS"),
    ("`snowflake_time(id)`", "SELECT count(snowflake_time(n)) FROM ROWS"),
    ("`snowflake_time(id, 'twitter')`", "SELECT count(snowflake_time(n, 'twitter')) FROM ROWS"),
];

pub fn cost(Bench { cluster, db, .. }: &mut Bench) {
    db.run("CREATE DATABASE with_stand_in");
    let mut sessions =
        [cluster.create_database("with_extension"), cluster.session_with("dbname=with_stand_in")];
    sessions[1].run(&read("sql/stand_in.sql"));
    sessions[1].run("SELECT snowflake_id_internal.configure(worker_id => 2)");
    for session in &mut sessions {
        session.run(&format!("{ORDERS}; SELECT snowflake_next()"));
    }

    let results = interleave("stand-in", 9, &CASES, |(_, sql)| {
        let sql = sql.replace(
            "ROWS",
            &format!("generate_series(1::bigint << 60, (1::bigint << 60) + {ROWS} - 1) n"),
        );
        sessions.each_mut().map(|session| seconds(session, &sql) * 1e6 / f64::from(ROWS))
    });
    table("The SQL stand-in", "for each row | extension, µs | stand-in, µs | relative");
    for ((name, _), [extension, stand_in]) in CASES.iter().zip(results) {
        let relative = stand_in.over(&extension);
        println!("| {name} | {} | {} | {relative} |", extension.show(2), stand_in.show(1));
    }
}
