//! The set-up of docs/high-availability.md under load. Run with `make test-failover`.

mod load;
mod node;
mod pgbackrest;

use std::path::Path;

use cluster_tests::cluster::Cluster;
use cluster_tests::process::{self, Daemon, Signal, free_port, server_command};
use cluster_tests::{ORDERS, duplicates, wait_for};

use self::load::Load;
use self::node::Node;

fn etcd(folder: &Path, port: u16) -> Daemon {
    let [clients, peers] = [port, free_port()].map(|port| format!("http://127.0.0.1:{port}"));
    let mut etcd = server_command("etcd", folder);
    etcd.args(["--listen-client-urls", &clients, "--advertise-client-urls", &clients]);
    etcd.args(["--listen-peer-urls", &peers, "--initial-advertise-peer-urls", &peers]);
    etcd.args(["--initial-cluster", &format!("default={peers}")]);
    Daemon::start(&mut etcd, &folder.join("log"))
}

#[test]
fn with_a_registry() {
    let mut registry = Cluster::blank();
    registry.start();
    registry.psql(&[], "CREATE ROLE leases LOGIN; CREATE DATABASE leases OWNER leases;");
    let url = format!("postgresql://leases@127.0.0.1:{}/leases?connect_timeout=2", registry.port);
    switch_over_kill_the_leader_and_return(Some(&url), |load| {
        load.through("registry restart", || registry.restart(Signal::SIGQUIT));
    });
}

#[test]
fn with_one_worker_id_for_all_nodes() {
    switch_over_kill_the_leader_and_return(None, |_| {});
}

fn switch_over_kill_the_leader_and_return(registry: Option<&str>, then: impl FnOnce(&Load)) {
    let (folder, etcd_port) = (process::scratch(), free_port());
    let _etcd = etcd(folder.path(), etcd_port);

    let first = Node::new("node1", etcd_port, registry);
    first.wait_until_leading();
    first.ask(&format!("CREATE EXTENSION snowflake_id; {ORDERS}")).unwrap();
    let mut second = Node::new("node2", etcd_port, registry);
    second.wait_until_following();
    let ready = second.ask("SELECT problem_if_promoted IS NULL FROM snowflake_status");
    assert_eq!(ready.unwrap(), "t");
    let load = Load::start([&first, &second]);
    load.wait_for_more();

    load.through("switchover", || first.switch_over_to(&second));
    first.wait_until_following();

    // The leader dies with rows that its standby never got, so it cannot simply follow later.
    let sender = second.ask("SELECT pid FROM pg_stat_replication").unwrap();
    process::signal(sender.parse().unwrap(), Signal::SIGSTOP);
    load.wait_for_more();
    load.through("dead leader", || {
        second.kill();
        first.wait_until_leading();
    });
    second.start();
    second.wait_until_following();
    assert!(second.log().contains("pg_rewind exit code=0"));

    load.through("switchover to the rewound node", || first.switch_over_to(&second));
    then(&load);
    let healthy = || second.ask("SELECT healthy FROM snowflake_status").unwrap() == "t";
    wait_for("a healthy leader", healthy);

    let ids = load.ids();
    let stored = second.ask("SELECT id FROM orders ORDER BY id").unwrap();
    let stored: Vec<i64> = stored.lines().map(|id| id.parse().unwrap()).collect();
    let lost = ids.iter().filter(|id| stored.binary_search(id).is_err()).count();
    println!("{} IDs, of which {lost} were lost with the leader", ids.len());
    assert!(lost > 0);
    assert_eq!(duplicates(ids), 0);
    assert_eq!(load.errors(), [""; 0]);
}
