//! A worker ID that changes hands, or must not, around a restart.

use cluster_tests::cluster::Cluster;
use cluster_tests::process::Signal;
use cluster_tests::wait_for;

use super::{Registry, first_id, leasing, on_both, wait_for_problem, wait_for_renewal};

on_both!(a_refused_clone_leaves_the_id_to_a_restarting_server);

#[test]
fn an_empty_redis_grants_no_time_that_max_lead_has_used() {
    let mut registry = Registry::redis();
    let settings = "snowflake_id.layout = sonyflake\nsnowflake_id.max_lead = 20s";
    let settings = format!("{}\n{settings}", leasing(&registry.url()));
    let mut first = Cluster::ready(&settings);
    let mut db = first.session();
    first_id(&mut db);
    wait_for("IDs well ahead of the clock", || {
        db.run("SELECT count(*) FROM snowflake_batch(100000)");
        db.run("SELECT clock_lead > '15 s' FROM snowflake_status") == "t"
    });
    let highest = db.next_id();
    first.stop(Signal::SIGINT);
    registry.stop();
    registry.start();

    let second = Cluster::ready(&settings);
    let mut db = second.session();
    assert!(first_id(&mut db) > highest);
    db.expect("SELECT worker_id FROM snowflake_status", "1");
}

fn a_refused_clone_leaves_the_id_to_a_restarting_server(registry: Registry) {
    let mut original = registry.server("snowflake_id.lease_ttl = 6s");
    first_id(&mut original.session());
    let mut clone = original.backup(&[]);
    clone.start();
    let mut db = clone.session();
    wait_for_problem(&mut db, "is held by");
    wait_for_renewal(&mut original.session());

    original.stop(Signal::SIGINT);
    wait_for_problem(&mut db, "may be restarting");
    original.start();
    first_id(&mut original.session());
    wait_for_problem(&mut db, "is held by");
    db.refuses("55000", &format!(":{}/", original.port));
}
