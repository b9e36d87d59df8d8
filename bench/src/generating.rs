//! Generating IDs, with no table involved.

use std::thread;
use std::time::Instant;

use crate::Bench;
use crate::measure::{interleave, peak_memory, seconds, table};

const IN_SHARD: &str = "snowflake_next_in_shard(5, 16)";

/// A query that evaluates `call` a number of times, and stores nothing.
fn repeated(call: &str, times: u32) -> String {
    format!("SELECT count({call}) FROM (SELECT generate_series(1, {times})) rows")
}

pub fn call(Bench { db, contenders, .. }: &mut Bench) {
    const CALLS: u32 = 100_000;
    db.configure("max_lead", "1h");
    let calls: Vec<_> = contenders.iter().map(|it| it.call).chain([IN_SHARD, "1"]).collect();
    let results = interleave("call", 61, &calls, |call| {
        [seconds(db, &repeated(call, CALLS)) * 1e9 / f64::from(CALLS)]
    });
    db.run("SELECT snowflake_reset()");
    db.configure("max_lead", "0");

    table("One call, net of an empty query", "generator | ns | relative to `nextval`");
    let net =
        |n: usize| results[n][0].with(&results[calls.len() - 1][0], |call, empty| call - empty);
    for (n, name) in contenders.iter().map(|it| it.name).chain([IN_SHARD]).enumerate() {
        println!("| {name} | {} | {} |", net(n).show(0), net(n).over(&net(1)));
    }
}

pub fn sustained(Bench { cluster, .. }: &mut Bench) {
    const SECONDS: u32 = 1;
    const PLAIN: &str = "snowflake_next()";
    let cases = [
        (PLAIN, 1, 4_096_000),
        (PLAIN, 2, 4_096_000),
        (PLAIN, 16, 4_096_000),
        (IN_SHARD, 1, 256_000),
    ];
    let results = interleave("sustained", 5, &cases, |&(call, count, ceiling)| {
        let mut sessions: Vec<_> = (0..count).map(|_| cluster.session()).collect();
        sessions.iter_mut().for_each(|db| _ = db.next_id());
        let start = Instant::now();
        thread::scope(|scope| {
            for db in &mut sessions {
                scope.spawn(move || db.run(&repeated(call, ceiling * SECONDS / count)));
            }
        });
        [f64::from(SECONDS) / start.elapsed().as_secs_f64() * 100.0]
    });
    table(
        "Sustained rate, default settings",
        "call | sessions | ceiling, IDs a second | % of that",
    );
    for ((call, count, ceiling), [percent]) in cases.iter().zip(results) {
        println!("| {call} | {count} | {ceiling} | {} |", percent.show(1));
    }
}

pub fn batch(Bench { cluster, .. }: &mut Bench) {
    let forms = ["(SELECT snowflake_batch(N)) ids", "snowflake_batch(N)"];
    let cases: Vec<_> = forms.iter().flat_map(|form| [1, 10].map(|n| (form, n))).collect();
    let results = interleave("batch", 3, &cases, |(form, millions)| {
        let mut db = cluster.session();
        db.next_id();
        let source = form.replace('N', &format!("{millions}000000"));
        let time = seconds(&mut db, &format!("SELECT count(*) FROM {source}"));
        [time, peak_memory(&mut db)]
    });
    table("snowflake_batch", "`SELECT count(*) FROM` | N | seconds | backend's peak memory, MB");
    for ((form, millions), [time, memory]) in cases.iter().zip(results) {
        println!("| `{form}` | {millions} million | {} | {} |", time.show(2), memory.show(1));
    }
}
