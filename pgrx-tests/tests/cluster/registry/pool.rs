//! Servers that share a working registry.

use std::thread;

use cluster_tests::cluster::Cluster;
use cluster_tests::process::Signal;
use cluster_tests::{sleep, time_of, wait_for};

use super::{LEASE_WORKER, Registry, first_id, on_both, restart_lease_worker, wait_for_problem};

on_both!(
    servers_that_start_together_share_out_the_pool,
    a_clone_is_refused_until_the_original_dies,
    a_clean_restart_releases_the_lease,
    a_standby_claims_nothing_until_promoted,
    a_paused_holder_loses_its_id,
    the_lease_worker_is_killed,
    a_reload_moves_the_lease_and_a_clock_jump_renews_it,
);

fn servers_that_start_together_share_out_the_pool(registry: Registry) {
    let settings = "snowflake_id.worker_id = -1\nsnowflake_id.layout = 'twitter worker=2'";
    let mut servers = thread::scope(|scope| {
        [(); 4].map(|()| scope.spawn(|| registry.server(settings))).map(|it| it.join().unwrap())
    });
    let worker = |server: &Cluster| first_id(&mut server.session()) >> 12 & 3;
    let mut workers = servers.each_ref().map(worker);
    let freed = workers[0];
    workers.sort();
    assert_eq!(workers, [0, 1, 2, 3]);

    let fifth = registry.server(settings);
    wait_for_problem(&mut fifth.session(), "all 4 worker IDs");
    fifth.session().refuses("55000", "all 4 worker IDs");
    servers[0].stop(Signal::SIGINT);
    assert_eq!(worker(&fifth), freed);
}

fn a_clone_is_refused_until_the_original_dies(registry: Registry) {
    let mut original = registry.server("");
    restart_lease_worker(&mut original.session());
    let first = first_id(&mut original.session());
    let mut clone = original.backup(&[]).with_fake_clock();
    clone.start();
    let mut db = clone.session();
    restart_lease_worker(&mut db);
    let holder = registry.holder(1);
    assert!(holder.contains(&format!(":{}/", original.port)));
    wait_for_problem(&mut db, "is held by");
    sleep(3500);
    db.refuses("55000", &format!("worker ID 1 is held by \"{holder}\""));

    // Far beyond all that the clone's own copy of the horizons covers.
    original.set_clock(time_of(first) + 600_000);
    let highest = first_id(&mut original.session());
    original.stop(Signal::SIGKILL);
    wait_for_problem(&mut db, "previous holder");
    db.refuses("55000", "previous holder");
    clone.set_clock(time_of(highest) - 1000);
    assert!(first_id(&mut db) > highest);
}

fn a_clean_restart_releases_the_lease(registry: Registry) {
    let mut server = registry.server("");
    let highest = first_id(&mut server.session());
    server.stop(Signal::SIGINT);
    assert_eq!(registry.holder(1), "");

    server.start();
    let mut db = server.session();
    wait_for("the lease", || db.run("SELECT lease_ends_at > now() FROM snowflake_status") == "t");
    // No more than the reserved second stands between the last ID and the next.
    db.configure("max_wait", "0");
    server.set_clock(time_of(highest));
    assert!(db.next_id() > highest);
    assert!(!server.log().contains("is held by"));
}

fn a_standby_claims_nothing_until_promoted(registry: Registry) {
    let primary = registry.server("snowflake_id.worker_id = -1");
    first_id(&mut primary.session());
    let mut standby = primary.backup(&["--write-recovery-conf"]);
    standby.start();
    sleep(1500);
    assert_eq!(registry.holder(1), "");

    let mut db = standby.session();
    db.expect("SELECT worker_id, lease_ends_at FROM snowflake_status", "|");
    db.run("SELECT pg_promote()");
    assert_eq!(first_id(&mut db) >> 12 & 1023, 1);
}

fn a_paused_holder_loses_its_id(registry: Registry) {
    let holder = registry.server("");
    let mut paused = holder.session();
    first_id(&mut paused);
    // The rival's lease must outlast the pause of the registry below.
    let rival = registry.server("snowflake_id.lease_ttl = 10s");
    let before = first_id(&mut paused);
    holder.signal_all(Signal::SIGSTOP);
    let taken_over = first_id(&mut rival.session());
    assert!(taken_over > before);

    // The backend wakes long before the lease worker can learn anything.
    registry.signal(Signal::SIGSTOP);
    holder.signal_all(Signal::SIGCONT);
    paused.refuses("55000", "the lease on worker ID 1 ended");
    registry.signal(Signal::SIGCONT);
    wait_for_problem(&mut paused, "is held by");
    paused.refuses("55000", "no worker ID is leased");
}

fn the_lease_worker_is_killed(registry: Registry) {
    let server = registry.server("");
    let mut db = server.session();
    let first = first_id(&mut db);
    let holder = registry.holder(1);
    restart_lease_worker(&mut db);
    let second = first_id(&mut db);

    server.crash_process(db.number(LEASE_WORKER));
    server.set_clock(time_of(second) - 500);
    assert!(first < second && second < first_id(&mut server.session()));
    assert_eq!(registry.holder(1), holder);
}

fn a_reload_moves_the_lease_and_a_clock_jump_renews_it(registry: Registry) {
    let server = registry.server("");
    let mut db = server.session();
    restart_lease_worker(&mut db);
    let first = first_id(&mut db);
    db.configure("worker_id", "0");
    wait_for("the release", || registry.holder(1).is_empty());
    let second = first_id(&mut db);
    assert!(second > first && second >> 12 & 1023 == 0);

    server.set_clock(time_of(second) + 3_600_000);
    assert!(time_of(first_id(&mut db)) >= time_of(second) + 3_600_000);
}
