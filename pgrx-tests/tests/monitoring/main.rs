//! `examples/monitoring` in the real programs. Run with `make test-monitoring`.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::process::Command;

use cluster_tests::cluster::Cluster;
use cluster_tests::process::{Daemon, free_port, run, server_command, try_run, write_for_server};
use cluster_tests::{eventually, read, repository, wait_for};

const BY_ID: &str = "(id bigint DEFAULT snowflake_next()) PARTITION BY RANGE (id)";

/// A program that serves HTTP on loopback.
struct Service {
    _daemon: Daemon,
    port: u16,
}

impl Service {
    fn start(command: &mut Command, beside: &Cluster) -> Self {
        let port = free_port();
        command.arg(format!("--web.listen-address=127.0.0.1:{port}"));
        Self { _daemon: Daemon::start(command, &beside.home().join("log")), port }
    }

    /// The body of an answer, or nothing.
    fn get(&self, path: &str) -> String {
        let mut answer = String::new();
        let _ = TcpStream::connect(("127.0.0.1", self.port)).and_then(|mut stream| {
            write!(stream, "GET {path} HTTP/1.0\r\n\r\n")?;
            stream.read_to_string(&mut answer)
        });
        answer.split_once("\r\n\r\n").unwrap_or_default().1.into()
    }

    /// Waits for a metric, under either exporter's name for it.
    fn metric(&self, name: &str) -> f64 {
        let name = format!("snowflake_id_{name}{{");
        eventually(&name, || {
            let metrics = self.get("/metrics");
            let line =
                metrics.lines().find(|it| it.trim_start_matches("sql_").starts_with(&name))?;
            line.rsplit(' ').next()?.parse().ok()
        })
    }
}

/// Copies an example to where the servers' user can read it.
fn place(cluster: &Cluster, name: &str) {
    let text = read(&format!("examples/monitoring/{name}"));
    write_for_server(
        &cluster.home().join(name),
        text.replace(":5432/", &format!(":{}/", cluster.port)),
    );
}

fn postgres_exporter(cluster: &Cluster) -> Service {
    place(cluster, "postgres_exporter.yml");
    let url = format!("postgres://exporter@127.0.0.1:{}/postgres?sslmode=disable", cluster.port);
    let mut exporter = server_command("prometheus-postgres-exporter", cluster.home());
    exporter.env("DATA_SOURCE_NAME", url).arg("--extend.query-path=postgres_exporter.yml");
    Service::start(&mut exporter, cluster)
}

fn sql_exporter(cluster: &Cluster) -> Service {
    place(cluster, "sql_exporter.yml");
    let mut exporter = server_command("prometheus-sql-exporter", cluster.home());
    Service::start(exporter.arg("-config.file=sql_exporter.yml"), cluster)
}

/// Checks each metric of a good primary, and has Prometheus alert on a standby with no worker ID.
/// Returns the primary's metrics.
fn watch(exporter: fn(&Cluster) -> Service) -> String {
    let primary = Cluster::ready("");
    primary.session().run(&format!(
        "CREATE ROLE exporter LOGIN; SELECT snowflake_batch(3);
         CREATE TABLE events {BY_ID}; SELECT snowflake_maintain_partitions('events', 'year')"
    ));
    let mut standby = primary.backup(&["--write-recovery-conf"]);
    standby.configure("snowflake_id.worker_id = -1");
    standby.start();

    let [good, bad] = [&primary, &standby].map(exporter);
    for (name, range) in [
        ("healthy", 1.0..=1.0),
        ("promotable", 1.0..=1.0),
        ("issued_total", 3.0..=3.0),
        ("errors_total", 0.0..=0.0),
        ("clock_waits_total", 0.0..=0.0),
        ("sequence_waits_total", 0.0..=0.0),
        ("clock_lead_seconds", 0.0..=1.0),
        ("layout_left_seconds", 1e8..=2e9),
        ("lease_left_seconds", f64::INFINITY..=f64::INFINITY),
        ("feed_held_seconds", 0.0..=0.0),
        ("partitions_left", 4.0..=4.0),
    ] {
        assert!(range.contains(&good.metric(name)), "{name} is {}", good.metric(name));
    }
    assert_eq!([bad.metric("healthy"), bad.metric("promotable")], [1.0, 0.0]);

    place(&primary, "alerts.yml");
    let settings = format!(
        "global: {{ scrape_interval: 2s, evaluation_interval: 1s }}\nrule_files: [alerts.yml]\n\
         scrape_configs:\n- job_name: servers\n  \
         static_configs: [targets: ['127.0.0.1:{}', '127.0.0.1:{}']]\n",
        good.port, bad.port
    );
    write_for_server(&primary.home().join("prometheus.yml"), settings);
    let mut prometheus = server_command("prometheus", primary.home());
    prometheus.args(["--config.file=prometheus.yml", "--storage.tsdb.path=metrics"]);
    let prometheus = Service::start(&mut prometheus, &primary);
    wait_for("an alert", || prometheus.get("/api/v1/alerts").contains("\"firing\""));
    let alerts = prometheus.get("/api/v1/alerts");
    assert_eq!(alerts.matches("alertname").count(), 1, "{alerts}");
    assert!(alerts.contains("SnowflakeStandbyNotPromotable"), "{alerts}");
    assert!(alerts.contains(&format!("127.0.0.1:{}", bad.port)), "{alerts}");
    good.get("/metrics")
}

#[test]
fn with_postgres_exporter() {
    let metrics = watch(postgres_exporter);
    let ours = metrics
        .lines()
        .filter(|line| line.split(' ').take(3).any(|word| word.starts_with("snowflake_id_")));
    let ours: String = ours.map(|line| format!("{line}\n")).collect();
    assert_eq!(ours.matches("# TYPE").count(), 11);
    try_run(Command::new("promtool").args(["check", "metrics"]), &ours).unwrap();
}

#[test]
fn with_sql_exporter() {
    watch(sql_exporter);
}

#[test]
fn both_exporters_see_missing_partitions_and_a_held_feed() {
    let cluster = Cluster::ready("");
    let mut db = cluster.session();
    db.run(&format!(
        "CREATE ROLE exporter LOGIN; CREATE SCHEMA private;
         CREATE TABLE private.bare {BY_ID}; CREATE TABLE gap {BY_ID}; CREATE TABLE endless {BY_ID};
         CREATE TABLE rest PARTITION OF gap DEFAULT;
         SELECT snowflake_maintain_partitions('gap', 'year', since => now() - interval '2 years');
         CREATE TABLE everything PARTITION OF endless FOR VALUES FROM (MINVALUE) TO (MAXVALUE);
         CREATE TABLE counted (id serial) PARTITION BY RANGE (id);
         CREATE TABLE daily (day date DEFAULT now()) PARTITION BY RANGE (day);
         CREATE TABLE one_day PARTITION OF daily FOR VALUES FROM ('2026-01-01') TO ('2026-01-02')"
    ));
    let next_year = db.number("SELECT extract(year FROM now() AT TIME ZONE 'UTC')::int + 1");
    db.run(&format!("DROP TABLE gap_{next_year}; SELECT snowflake_next()"));
    db.run("BEGIN; SELECT snowflake_next(), pg_sleep(2)");
    for exporter in [postgres_exporter, sql_exporter].map(|start| start(&cluster)) {
        assert!((2.0..600.0).contains(&exporter.metric("feed_held_seconds")));
        exporter.metric("partitions_left");
        let metrics = exporter.get("/metrics");
        let left = metrics.lines().filter(|line| line.contains("partitions_left{"));
        let left: Vec<_> = left
            .map(|line| (line.split("table=\"").nth(1).unwrap(), line.rsplit(' ').next().unwrap()))
            .map(|(rest, value)| (rest.split('"').next().unwrap(), value))
            .collect();
        assert_eq!(left, [("endless", "+Inf"), ("gap", "1"), ("private.bare", "0")]);
    }
}

#[test]
fn each_alert_fires_when_it_should() {
    let (rules, tests) =
        ("examples/monitoring/alerts.yml", "pgrx-tests/tests/monitoring/alerts_test.yml");
    run(Command::new("promtool").args(["check", "rules"]).arg(repository(rules)));
    run(Command::new("promtool").args(["test", "rules"]).arg(repository(tests)));
    assert_eq!(read(rules).matches("- alert:").count(), read(tests).matches("exp_alerts").count());
}
