//! Filling tables whose key is left to its default.

use std::fs;

use cluster_tests::process::write_for_server;
use cluster_tests::repository;
use cluster_tests::session::Session;

use crate::contenders::Contender;
use crate::measure::{Samples, interleave, seconds, table};
use crate::pgbench::rate_and_p99;
use crate::{Bench, chart};

pub const INSERT: &str = "INSERT INTO t (n) VALUES (1)";

const ROWS: u32 = 100_000;
const MB: f64 = 1_000_000.0;

pub fn fresh_table(db: &mut Session, contender: &Contender) {
    db.run(&format!(
        "DROP TABLE IF EXISTS t; CREATE TABLE t (id {} PRIMARY KEY, n int)",
        contender.column
    ));
    db.run("CHECKPOINT");
}

/// Times each contender's statement, which loads [`ROWS`] rows, and returns their speeds.
fn bulk(db: &mut Session, title: &str, contenders: &[(Contender, String)]) -> Vec<Samples> {
    let results = interleave(title, 41, contenders, |(contender, sql)| {
        fresh_table(db, contender);
        let start = db.run("SELECT pg_current_wal_insert_lsn()");
        let time = seconds(db, sql);
        let wal = db.number(&format!("SELECT pg_current_wal_insert_lsn() - '{start}'"));
        let index = db.number("SELECT pg_relation_size('t_pkey')");
        [f64::from(ROWS) / time / 1000.0, wal as f64 / MB, index as f64 / MB]
    });
    table(
        &format!("{title}, {ROWS} rows"),
        "key | thousand rows a second | relative to `bigserial` | WAL, MB | index, MB",
    );
    for ((contender, _), [speed, wal, index]) in contenders.iter().zip(&results) {
        let (name, relative) = (contender.name, speed.over(&results[1][0]));
        println!(
            "| {name} | {} | {relative} | {:.1} | {:.1} |",
            speed.show(0),
            wal.median(),
            index.median()
        );
    }
    results.into_iter().map(|[speed, ..]| speed).collect()
}

pub fn insert_select(Bench { db, contenders, .. }: &mut Bench) {
    let rows = format!("FROM (SELECT generate_series(1, {ROWS})::bigint, 1) rows(key, n)");
    let insert = format!("INSERT INTO t (n) SELECT n {rows}");
    let mut all: Vec<_> = contenders.iter().map(|it| (it.clone(), insert.clone())).collect();
    // No generator can beat a key that is there already.
    let limit = Contender { name: "a key that costs nothing", call: "", column: "bigint".into() };
    all.push((limit, format!("INSERT INTO t SELECT key, n {rows}")));
    let speeds = bulk(db, "INSERT … SELECT", &all);
    println!(
        "\nsnowflake_next() reaches {} of that limit.",
        speeds[0].over(&speeds[all.len() - 1])
    );

    let bars: Vec<_> =
        all.iter().zip(speeds).map(|((it, _), speed)| (it.name, speed.median())).collect();
    let path = repository("dist/inserts.svg");
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, chart::bars("INSERT … SELECT, thousand rows a second", &bars)).unwrap();
    eprintln!("wrote dist/inserts.svg");
}

pub fn copy(Bench { cluster, db, contenders }: &mut Bench) {
    let file = cluster.home().join("rows");
    write_for_server(&file, (0..ROWS).map(|n| format!("{n}\n")).collect::<String>());
    let copy = format!("COPY t (n) FROM '{}'", file.display());
    bulk(db, "COPY", &Vec::from_iter(contenders.iter().map(|it| (it.clone(), copy.clone()))));
}

pub fn single_rows(bench: &mut Bench) {
    single_rows_with(bench, bench.contenders.len(), 8, 1000);
}

/// Compares the first few contenders.
pub fn single_rows_with(
    Bench { cluster, db, contenders }: &mut Bench,
    few: usize,
    clients: u32,
    each: u32,
) {
    let results = interleave("pgbench", 11, &contenders[..few], |contender| {
        fresh_table(db, contender);
        rate_and_p99(cluster, clients, each, INSERT)
    });
    table(
        &format!("Single-row inserts, {clients} clients"),
        "key | a second | relative to `bigserial` | p99, ms | p99 relative",
    );
    let [base_rate, base_p99] = &results[1];
    for (contender, [rate, p99]) in contenders.iter().zip(&results) {
        let figures = [rate.show(0), rate.over(base_rate), p99.show(2), p99.over(base_p99)];
        println!("| {} | {} |", contender.name, figures.join(" | "));
    }
}

pub fn timeline(Bench { cluster, db, contenders }: &mut Bench) {
    cluster.example("timeline.sql", &[]);
    db.run(
        "INSERT INTO users (id, handle) SELECT n, 'user' || n FROM generate_series(0, 9999) n;
         SELECT count(follow((n + k * 37) % 10000, n)) FROM generate_series(0, 9999) n, generate_series(1, 10) k;
         ANALYZE users, follows",
    );
    let results = interleave("timeline", 7, &contenders[..2], |contender| {
        db.run(&format!(
            "TRUNCATE tweets, inbox; ALTER TABLE tweets ALTER id SET DEFAULT {}",
            contender.call
        ));
        db.run("CHECKPOINT");
        rate_and_p99(cluster, 8, 250, "\\set author random(0, 9999)\nSELECT post(:author, 'hello')")
    });
    table(
        "The timeline example, fan-out of 10, 8 clients",
        "key | tweets a second | relative to `bigserial` | servers for 6,000 a second",
    );
    for (contender, [rate, _]) in contenders.iter().zip(&results) {
        let servers = (6000.0 / rate.median()).ceil();
        println!(
            "| {} | {} | {} | {servers} |",
            contender.name,
            rate.show(0),
            rate.over(&results[1][0])
        );
    }
}
