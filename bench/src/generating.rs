//! Drawing IDs, with no table involved.

use std::thread;
use std::time::Instant;

use crate::Bench;
use crate::measure::{interleave, seconds, table};

/// A query that evaluates `call` a number of times, and stores nothing.
fn repeated(call: &str, times: u32) -> String {
    format!("SELECT count({call}) FROM (SELECT generate_series(1, {times})) rows")
}

pub fn call(Bench { db, contenders, .. }: &mut Bench) {
    const CALLS: u32 = 500_000;
    db.configure("max_lead", "1h");
    let calls: Vec<_> = contenders.iter().map(|it| it.call).chain(["1"]).collect();
    let results = interleave("call", 31, &calls, |call| {
        [seconds(db, &repeated(call, CALLS)) * 1e9 / f64::from(CALLS)]
    });
    db.run("SELECT snowflake_reset()");
    db.configure("max_lead", "0");

    table("One call, net of an empty query", "generator | ns | relative to `nextval`");
    let net =
        |n: usize| results[n][0].with(&results[contenders.len()][0], |call, empty| call - empty);
    for (n, contender) in contenders.iter().enumerate() {
        println!("| {} | {} | {} |", contender.name, net(n).show(0), net(n).over(&net(1)));
    }
}

pub fn sustained(Bench { cluster, .. }: &mut Bench) {
    const IDS: u32 = 16_384_000;
    let counts = [1, 2, 16];
    let results = interleave("sustained", 5, &counts, |&count| {
        let mut sessions: Vec<_> = (0..count).map(|_| cluster.session()).collect();
        sessions.iter_mut().for_each(|db| _ = db.draw());
        let start = Instant::now();
        thread::scope(|scope| {
            for db in &mut sessions {
                scope.spawn(move || db.run(&repeated("snowflake_next()", IDS / count)));
            }
        });
        [f64::from(IDS) / start.elapsed().as_secs_f64() / 4_096_000.0 * 100.0]
    });
    table("Sustained rate, default settings", "sessions | % of 4,096,000 a second");
    for (count, [percent]) in counts.iter().zip(results) {
        println!("| {count} | {} |", percent.show(1));
    }
}

pub fn batch(Bench { cluster, .. }: &mut Bench) {
    let forms = ["(SELECT snowflake_batch(N)) ids", "snowflake_batch(N)"];
    let cases: Vec<_> = forms.iter().flat_map(|form| [1, 10].map(|n| (form, n))).collect();
    let results = interleave("batch", 3, &cases, |(form, millions)| {
        let mut db = cluster.session();
        db.draw();
        let source = form.replace('N', &format!("{millions}000000"));
        let time = seconds(&mut db, &format!("SELECT count(*) FROM {source}"));
        let status = db.run("SELECT pg_read_file('/proc/self/status')");
        let peak = status.split("VmHWM:").nth(1).and_then(|it| it.split_whitespace().next());
        [time, peak.unwrap().parse::<f64>().unwrap() / 1024.0]
    });
    table("snowflake_batch", "`SELECT count(*) FROM` | N | seconds | backend's peak memory, MB");
    for ((form, millions), [time, memory]) in cases.iter().zip(results) {
        println!("| `{form}` | {millions} million | {} | {} |", time.show(2), memory.show(1));
    }
}
