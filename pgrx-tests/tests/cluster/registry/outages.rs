//! A registry that is down, hung or forgetful.

use cluster_tests::process::{Signal, signal};
use cluster_tests::{duplicates, sleep, wait_for};

use super::{LEASE_WORKER, PASSWORD, Registry, first_id, on_both, wait_for_problem};

on_both!(down_at_start, goes_down, hangs);

const WARNING: &str = "could not lease a worker ID: could not use the registry";

fn down_at_start(mut registry: Registry) {
    registry.stop();
    let server = registry.server("");
    let mut db = server.session();
    wait_for_problem(&mut db, "refused");
    sleep(2500);
    db.refuses("55000", "no worker ID is leased");
    assert_eq!(server.log().matches(WARNING).count(), 1);

    registry.start();
    first_id(&mut db);
    db.expect("SELECT healthy, worker_id FROM snowflake_status", "t|1");
}

/// Trouble shows early and is logged once, IDs come until the lease ends, and later come again.
fn outage(registry: &mut Registry, begin: fn(&mut Registry), end: fn(&mut Registry)) {
    let server = registry.server("snowflake_id.lease_ttl = 6s");
    let mut db = server.session();
    first_id(&mut db);
    let logged = server.log().matches(WARNING).count();
    begin(registry);
    wait_for_problem(&mut db, "could not use the registry");
    let during = db.next_id();
    db.configure("max_lead", "1");

    wait_for_problem(&mut db, "ended at");
    db.refuses("55000", "resumes by itself");
    assert_eq!(server.log().matches(WARNING).count(), logged + 1);
    end(registry);
    assert!(first_id(&mut db) > during);
}

fn goes_down(mut registry: Registry) {
    outage(&mut registry, Registry::stop, Registry::start);
}

fn hangs(mut registry: Registry) {
    outage(&mut registry, |it| it.signal(Signal::SIGSTOP), |it| it.signal(Signal::SIGCONT));

    // A shutdown ends while the registry still hangs, both before and after the worker has noticed.
    for noticed in [false, true] {
        let mut server = registry.server("snowflake_id.worker_id = -1");
        let mut db = server.session();
        first_id(&mut db);
        registry.signal(Signal::SIGSTOP);
        if noticed {
            wait_for_problem(&mut db, "could not use the registry");
        }
        server.stop(Signal::SIGINT);
        assert!(server.log().ends_with("database system is shut down\n"));
        registry.signal(Signal::SIGCONT);
    }
}

#[test]
fn redis_restarts_empty_or_from_an_old_snapshot() {
    for snapshot in [false, true] {
        let mut registry = Registry::redis();
        let holder = registry.server("snowflake_id.lease_ttl = 6s");
        let mut held = holder.session();
        let mut ids = vec![first_id(&mut held)];
        if let (true, Registry::Redis(redis)) = (snapshot, &registry) {
            redis.command(PASSWORD, &["SAVE"]);
            sleep(6500);
        }
        // The rival starts with a worker ID that is too wide, so it neither has a lease nor watches
        // the holder renew. That would give it a second reason to wait.
        let rival = registry.server("snowflake_id.lease_ttl = 6s\nsnowflake_id.worker_id = 1024");
        let (mut waiting, name) = (rival.session(), registry.holder(1));

        // The rival gets to the restarted registry first.
        let worker = held.number(LEASE_WORKER);
        signal(worker, Signal::SIGSTOP);
        registry.stop();
        registry.start();
        waiting.configure("worker_id", "1");
        wait_for_problem(&mut waiting, "has restarted");
        signal(worker, Signal::SIGCONT);

        wait_for("the holder to reassert its lease", || {
            ids.extend(held.numbers("SELECT snowflake_batch(100)"));
            waiting.refuses("55000", "no worker ID is leased").message().contains(&name)
        });
        assert_eq!(duplicates(ids), 0);
    }
}
