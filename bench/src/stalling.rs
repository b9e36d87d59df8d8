//! Where flushing the state file could hold inserts up: many clients, a slow disk, a quiet server.

use std::thread;

use cluster_tests::cluster::Cluster;
use cluster_tests::disk::EVERY_FILE;
use cluster_tests::sleep;

use crate::Bench;
use crate::inserting::{INSERT, fresh_table, single_rows_with};
use crate::measure::{Samples, interleave, seconds, table};
use crate::pgbench::Latencies;

pub fn crowd(bench: &mut Bench) {
    single_rows_with(bench, 2, 300, 40);

    let Bench { cluster, db, contenders } = bench;
    table("500 clients with `lock_timeout = 100ms`", "key | failed of 30,000 inserts");
    for contender in &contenders[..2] {
        fresh_table(db, contender);
        let clients: Vec<_> =
            (0..500).map(|_| cluster.session_with("options='-c lock_timeout=100'")).collect();
        let insert = |mut db: cluster_tests::session::Session| {
            thread::spawn(move || (0..60).filter(|_| db.try_run(INSERT).is_err()).count())
        };
        let running: Vec<_> = clients.into_iter().map(insert).collect();
        let failed: usize = running.into_iter().map(|it| it.join().unwrap()).sum();
        println!("| {} | {failed} |", contender.name);
    }
}

/// Prints a row for a table with [`COLUMNS`].
pub fn row(title: &str, decimals: usize, ours: &Samples, serial: &Samples) {
    println!(
        "| {title} | {} | {} | {} |",
        ours.show(decimals),
        serial.show(decimals),
        ours.over(serial)
    );
}

pub const COLUMNS: &str = "measure | snowflake_next() | bigserial | ratio";

pub fn slow_disk(Bench { contenders, .. }: &mut Bench) {
    const SECONDS: u32 = 8;
    let cluster = Cluster::blank().with_faulty_disk().set_up("fsync = on\nautovacuum = off");
    let mut db = cluster.session();
    let results = interleave("slow disk", 1, &contenders[..2], |contender| {
        cluster.delay_flushes(EVERY_FILE, 0);
        fresh_table(&mut db, contender);
        db.run("ALTER DATABASE postgres SET synchronous_commit = off");
        cluster.delay_flushes(EVERY_FILE, 200);
        db.run(INSERT);
        let all = Latencies::of(&cluster, &format!("-c 8 -R 2000 -T {SECONDS}"), INSERT).ms;
        let slow = all.iter().filter(|&&ms| ms > 100.0).count();

        cluster.delay_flushes(EVERY_FILE, 1100);
        sleep(3000);
        let short = seconds(
            &mut db,
            "INSERT INTO t (n) SELECT n FROM generate_series(1, 15) n, pg_sleep(0.03 + 0 * n)",
        );
        let long = seconds(
            &mut db,
            "INSERT INTO t (n) SELECT n FROM generate_series(1, 12000) n, pg_sleep(0.001 + 0 * n)",
        );
        [all.len() as f64, slow as f64, short, 12_000.0 / long]
    });
    cluster.delay_flushes(EVERY_FILE, 0);

    table("A slow disk, one round", "flush | measure | snowflake_next() | bigserial");
    let pair = |n: usize, decimals| {
        format!("{:.decimals$} | {:.decimals$}", results[0][n].median(), results[1][n].median())
    };
    println!(
        "| 200 ms | inserts by 8 clients in {SECONDS} s, `synchronous_commit = off` | {} |",
        pair(0, 0)
    );
    println!("| 200 ms | those that took over 100 ms | {} |", pair(1, 0));
    println!("| 1.1 s | seconds for one statement of 15 rows | {} |", pair(2, 2));
    println!("| 1.1 s | rows a second in one long statement | {} |", pair(3, 0));
}

pub fn cold(Bench { db, contenders, .. }: &mut Bench) {
    for (n, contender) in contenders[..2].iter().enumerate() {
        db.run(&format!("CREATE TABLE cold_{n} (id {} PRIMARY KEY)", contender.column));
    }
    let insert = |n: &usize| format!("INSERT INTO cold_{n} DEFAULT VALUES");
    let quiet = interleave("quiet server", 9, &[0, 1], |n| {
        sleep(1500);
        [seconds(db, &insert(n)) * 1000.0]
    });
    table("One insert on a quiet server, in milliseconds", COLUMNS);
    row("after 1.5 s without one", 2, &quiet[0][0], &quiet[1][0]);
}
