//! The samples in `golden/` are what released versions stored. They must always open.
//!
//! Each holds the time 2030-01-01 00:00 UTC and, where it has one, the layout `sonyflake`.

use std::fs;

use cluster_tests::cluster::Cluster;
use cluster_tests::process::write_for_server;
use cluster_tests::{read, repository, wait_for};

use crate::registry::{PASSWORD, Registry, wait_for_problem};

/// Checks that the server knows the sample's layout and time, and only starts above that time.
fn assert_opens(cluster: &Cluster, guard: &str) {
    let mut db = cluster.session();
    db.refuses("55000", "has issued IDs under \"sonyflake\"");
    db.configure("layout", "sonyflake");
    cluster.set_clock(1_893_455_000_000);
    assert!(db.refuses("55000", guard).to_string().contains("used up to 2029-12-31T23:59:59Z"));
    db.configure("max_lead", "1h");
    db.expect("SELECT snowflake_time(snowflake_next())", "2030-01-01 00:00:00+00");
}

#[test]
fn state_file_1() {
    let cluster = Cluster::blank().with_fake_clock();
    write_for_server(
        &cluster.state_file(),
        fs::read(repository("pgrx-tests/golden/state-1.bin")).unwrap(),
    );
    let cluster = cluster.set_up("");
    assert_opens(&cluster, "this server's horizon");
}

/// The sample's owner had worker ID 7, and this file was not born with it.
#[test]
fn state_file_2() {
    let cluster = Cluster::blank().with_fake_clock();
    let sample = fs::read(repository("pgrx-tests/golden/state-2.bin")).unwrap();
    write_for_server(&cluster.state_file(), sample);
    let cluster = cluster.set_up("snowflake_id.worker_id = 7\nsnowflake_id.max_lead = '1h'");
    let mut db = cluster.session();
    db.configure("layout", "sonyflake");
    cluster.set_clock(1_893_455_000_000);
    db.refuses("55000", "a copy of one with worker ID 7");
    db.run("SELECT snowflake_keep_worker_id()");
    db.expect("SELECT snowflake_time(snowflake_next())", "2030-01-01 00:00:00+00");
}

#[test]
fn dumped_horizon_1() {
    let cluster = Cluster::faked("");
    cluster.psql(&[], &read("pgrx-tests/golden/horizon-1.sql"));
    assert_opens(&cluster, "this database's horizon");
}

fn assert_record_opens(registry: &Registry) {
    let server = registry.server("snowflake_id.worker_id = 8");
    let mut db = server.session();
    wait_for_problem(&mut db, "worker ID 8 is held by \"an application\"");
    server.set_clock(1_893_455_000_000);
    db.configure("worker_id", "7");
    wait_for("the lease", || db.run("SELECT worker_id FROM snowflake_status") == "7");
    db.refuses("55000", "used up to 2029-12-31T23:59:59Z");
}

#[test]
fn postgres_registry_1() {
    let registry = Registry::postgres();
    let Registry::Postgres(cluster) = &registry else { unreachable!() };
    cluster.psql(
        &["-d", "leases"],
        &format!("SET ROLE leases;\n{}", read("pgrx-tests/golden/registry-1.sql")),
    );
    assert_record_opens(&registry);
}

#[test]
fn redis_registry_1() {
    let registry = Registry::redis();
    let Registry::Redis(redis) = &registry else { unreachable!() };
    for line in read("pgrx-tests/golden/registry-1.redis").lines() {
        let (field, value) = line.split_once('\t').unwrap();
        redis.command(PASSWORD, &["HSET", "snowflake_id:leases", field, value]);
    }
    assert_record_opens(&registry);
}
