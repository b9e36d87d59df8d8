//! Runs pgbench, and reads its log of transactions.

use std::collections::HashSet;
use std::fs;

use cluster_tests::cluster::Cluster;
use cluster_tests::process::{run, write_for_server};

/// How long the transactions of a run took, from least to most.
pub struct Latencies {
    /// Those that began once every client had finished its first.
    pub ms: Vec<f64>,
    seconds: f64,
}

impl Latencies {
    /// Under a fixed rate, the time that a transaction waited for its client is left out.
    pub fn of(cluster: &Cluster, options: &str, script: &str) -> Self {
        write_for_server(&cluster.home().join("script"), script);
        let options = format!("-n -M prepared -f script --log --log-prefix latency {options}");
        run(cluster.tool("pgbench").args(options.split(' ')));

        let mut files = fs::read_dir(cluster.home()).unwrap().flatten();
        let log = files
            .find(|it| it.file_name().to_string_lossy().starts_with("latency"))
            .unwrap()
            .path();
        let (mut clients, mut warm, mut all) = (HashSet::new(), 0.0, Vec::new());
        for line in fs::read_to_string(&log).unwrap().lines() {
            let column = |n| line.split(' ').nth(n).map_or(0.0, |it| it.parse::<f64>().unwrap());
            let (ms, end) = ((column(2) - column(6)) / 1000.0, column(4) + column(5) / 1e6);
            if clients.insert(column(0) as u32) {
                warm = end;
            }
            all.push((ms, end));
        }
        fs::remove_file(log).unwrap();

        let seconds = all.last().unwrap().1 - warm;
        let mut ms: Vec<_> =
            all.into_iter().filter(|(ms, end)| end - ms / 1000.0 > warm).map(|it| it.0).collect();
        ms.sort_by(f64::total_cmp);
        Self { ms, seconds }
    }

    /// Transactions a second.
    pub fn rate(&self) -> f64 {
        self.ms.len() as f64 / self.seconds
    }
}

/// Runs a script `each` times on each client. Returns transactions a second and the p99 in milliseconds.
pub fn rate_and_p99(cluster: &Cluster, clients: u32, each: u32, script: &str) -> [f64; 2] {
    let latencies = Latencies::of(cluster, &format!("-c {clients} -t {each}"), script);
    [latencies.rate(), latencies.ms[latencies.ms.len() * 99 / 100]]
}

/// The milliseconds that a script takes with a new connection each time, connecting included.
pub fn with_new_connections(cluster: &Cluster, script: &str) -> f64 {
    write_for_server(&cluster.home().join("script"), script);
    let printed = run(cluster.tool("pgbench").args("-n -C -t 30 -f script".split(' ')));
    let rate = printed.split("tps = ").nth(1).and_then(|it| it.split(' ').next());
    1000.0 / rate.unwrap().parse::<f64>().unwrap()
}
