//! Kills a loaded server again and again while its clock jumps, then checks every ID that a client
//! received, committed or not.
//!
//! Usage: `soak KILLS [SEED]`

use std::fs::{self, File};
use std::process::Stdio;
use std::time::{Duration, Instant};

use cluster_tests::cluster::Cluster;
use cluster_tests::process::{Signal, write_for_server};
use cluster_tests::{duplicates, rising, sleep, wait_for};

/// pgbench does not print results, but its debug output has each statement that it is about to send,
/// and so the IDs that it received. A unique index would hide a duplicate from the client.
const SCRIPT: &str = r"
BEGIN;
WITH new AS (INSERT INTO soak SELECT FROM generate_series(1, 100) RETURNING id)
SELECT string_agg(id::text, ',') AS ids FROM new \gset
SELECT 'received :client_id :ids';
\if random(1, 4) = 1
ROLLBACK;
\else
COMMIT;
\endif
";

const RECEIPT: &str = "sending SELECT 'received ";
const CLIENTS: usize = 4;
const LIMIT_PER_KILL: Duration = Duration::from_secs(15);

/// Runs pgbench until the server is killed. Returns each client's IDs.
fn round(cluster: &mut Cluster, rng: &mut fastrand::Rng, offset: &mut i64) -> Vec<Vec<i64>> {
    let output = cluster.home().join("received");
    let mut pgbench = cluster.tool("pgbench");
    pgbench.args(["--debug", "-n", "-f", "script", "-T", "30", "-c", &CLIENTS.to_string()]);
    let sink = File::create(&output).unwrap();
    let mut pgbench = pgbench.stdout(Stdio::null()).stderr(sink).spawn().unwrap();
    let mut victim = cluster.session();

    wait_for("the first ID", || fs::read_to_string(&output).unwrap().contains(RECEIPT));
    for _ in 0..rng.usize(1..4) {
        sleep(rng.u64(50..500));
        *offset += if rng.usize(..20) == 0 { -rng.i64(3000..5000) } else { rng.i64(-400..1500) };
        cluster.shift_clock(*offset);
    }
    sleep(rng.u64(0..300));

    let killed = Instant::now();
    match rng.usize(..3) {
        0 => cluster.crash_process(victim.number("SELECT pg_backend_pid()")),
        1 => cluster.restart(Signal::SIGQUIT),
        _ => cluster.restart(Signal::SIGKILL),
    }
    pgbench.wait().unwrap();
    // Back to before the kill, into time that was used.
    *offset -= killed.elapsed().as_millis() as i64 + rng.i64(100..1200);
    cluster.shift_clock(*offset);

    let mut received = vec![Vec::new(); CLIENTS];
    for line in fs::read_to_string(output).unwrap().lines() {
        if let Some((_, receipt)) = line.split_once(RECEIPT) {
            let (client, ids) = receipt.trim_end_matches("';").split_once(' ').unwrap();
            let ids = ids.split(',').map(|id| id.parse::<i64>().unwrap());
            received[client.parse::<usize>().unwrap()].extend(ids);
        }
    }
    assert!(received.iter().any(|ids| !ids.is_empty()), "pgbench received nothing");
    received
}

fn main() {
    let mut arguments = std::env::args().skip(1).map(|it| it.parse::<u64>().expect("a number"));
    let kills = arguments.next().expect("usage: soak KILLS [SEED]");
    let seed = arguments.next().unwrap_or_else(|| fastrand::u64(..1_000_000));
    println!("{kills} kills with seed {seed}");

    let mut cluster = Cluster::faked("fsync = on\nsnowflake_id.max_wait = '8s'");
    cluster.session().run("CREATE TABLE soak (id bigint DEFAULT snowflake_next())");
    write_for_server(&cluster.home().join("script"), SCRIPT);

    let (mut rng, mut offset, mut all) = (fastrand::Rng::with_seed(seed), 0, Vec::new());
    let (started, mut out_of_order, mut highest) = (Instant::now(), 0, 0);
    for kill in 1..=kills {
        let before = highest;
        for ids in round(&mut cluster, &mut rng, &mut offset) {
            out_of_order +=
                usize::from(!rising(&ids) || ids.first().is_some_and(|&id| id <= before));
            highest = ids.iter().copied().fold(highest, i64::max);
            all.extend(ids);
        }
        println!("kill {kill}: {} IDs received so far", all.len());
        assert!(started.elapsed() < LIMIT_PER_KILL * (kills as u32 + 4), "out of time");
    }

    let (count, repeated) = (all.len(), duplicates(all));
    println!("{kills} kills, {count} IDs, {repeated} repeated, {out_of_order} runs out of order");
    assert!(repeated == 0 && out_of_order == 0, "failed with seed {seed}");
}
