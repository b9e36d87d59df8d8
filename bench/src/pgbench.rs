//! Runs pgbench, and reads its log of transactions.

use std::fs;

use cluster_tests::cluster::Cluster;
use cluster_tests::process::{run, write_for_server};

/// The milliseconds that each transaction of a run took, from least to most.
pub struct Latencies(pub Vec<f64>);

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
        let column =
            |line: &str, n| line.split(' ').nth(n).map_or(0.0, |it| it.parse::<f64>().unwrap());
        let ms = |line: &str| (column(line, 2) - column(line, 6)) / 1000.0;
        let mut all: Vec<_> = fs::read_to_string(&log).unwrap().lines().map(ms).collect();
        fs::remove_file(log).unwrap();
        all.sort_by(f64::total_cmp);
        Self(all)
    }

    pub fn p99(&self) -> f64 {
        self.0[self.0.len() * 99 / 100]
    }
}

/// Runs a script for some seconds. Returns transactions a second and the p99 in milliseconds.
pub fn rate_and_p99(cluster: &Cluster, clients: u32, seconds: u32, script: &str) -> [f64; 2] {
    let latencies = Latencies::of(cluster, &format!("-c {clients} -T {seconds}"), script);
    [latencies.0.len() as f64 / f64::from(seconds), latencies.p99()]
}
