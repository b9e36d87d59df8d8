//! A new worker ID, while statements from before the reload still run.

use std::thread::{self, JoinHandle};

use cluster_tests::cluster::Cluster;
use cluster_tests::wait_for;

/// Starts a statement that does `first`, waits for advisory lock `gate`, and reports its worker ID.
fn paused(cluster: &Cluster, first: &str, gate: u32) -> JoinHandle<String> {
    let (mut db, mut watcher) = (cluster.session(), cluster.session());
    let statement = format!(
        "DO $$ BEGIN {first}; PERFORM pg_advisory_lock({gate});
             RAISE NOTICE '%', snowflake_worker_id(snowflake_next()); END $$"
    );
    let running = thread::spawn(move || {
        db.run(&statement);
        db.notices()
    });
    let waiting = format!("SELECT count(*) FROM pg_locks WHERE objid = {gate} AND NOT granted");
    wait_for("the statement", || watcher.number(&waiting) == 1);
    running
}

#[test]
fn a_statement_that_loads_the_library_late_does_not_bring_the_old_id_back() {
    let cluster = Cluster::ready("");
    let mut admin = cluster.session();
    admin.run("SELECT pg_advisory_lock(1), pg_advisory_lock(2)");
    let (late, early) =
        (paused(&cluster, "NULL", 1), paused(&cluster, "PERFORM snowflake_next()", 2));
    admin.configure("worker_id", "2");
    admin.expect("SELECT snowflake_worker_id(snowflake_next())", "2");

    for (gate, statement) in [(1, late), (2, early)] {
        admin.run(&format!("SELECT pg_advisory_unlock({gate})"));
        assert_eq!(statement.join().unwrap(), "NOTICE: 2");
    }
}

#[test]
fn a_lone_statement_has_left_the_old_id_once_the_status_shows_the_new() {
    let cluster = Cluster::ready("");
    let mut admin = cluster.session();
    admin.run("SELECT pg_advisory_lock(1)");
    let lone = paused(&cluster, "PERFORM snowflake_next()", 1);
    admin.configure("worker_id", "2");
    cluster.session().expect("SELECT worker_id FROM snowflake_status", "2");
    admin.run("SELECT pg_advisory_unlock(1)");
    assert_eq!(lone.join().unwrap(), "NOTICE: 2");
}
