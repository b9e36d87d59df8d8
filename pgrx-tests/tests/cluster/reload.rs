//! A new worker ID, while statements from before the reload still run.

use std::thread::{self, JoinHandle};

use cluster_tests::cluster::Cluster;
use cluster_tests::session::Session;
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
fn of_two_statements_that_both_missed_a_reload_the_older_does_not_bring_its_id_back() {
    let cluster = Cluster::ready("");
    let mut admin = cluster.session();
    admin.run("SELECT pg_advisory_lock(1), pg_advisory_lock(2)");
    let older = paused(&cluster, "LOAD 'snowflake_id'", 1);
    admin.configure("worker_id", "2");
    let newer = paused(&cluster, "NULL", 2);
    admin.reload();

    for (gate, statement) in [(2, newer), (1, older)] {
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

/// Creates a function that reads the status in a parallel worker, and returns the `SET` that makes
/// sure of that. The view is parallel unsafe, so the function's label is wrong.
fn create_status_in_worker(db: &mut Session) -> String {
    db.run(
        "CREATE FUNCTION status_in_worker(leader int) RETURNS int PARALLEL SAFE LANGUAGE plpgsql AS
         $$ BEGIN ASSERT pg_backend_pid() <> leader; RETURN worker_id FROM snowflake_status; END $$",
    );
    db.run(
        "SELECT format('SET %s = on', name) FROM pg_settings
         WHERE name IN ('force_parallel_mode', 'debug_parallel_query')",
    )
}

#[test]
fn a_parallel_worker_does_not_bring_the_old_id_back() {
    for preload in ["", "shared_preload_libraries = 'snowflake_id'"] {
        let cluster = Cluster::ready(preload);
        let mut admin = cluster.session();
        let use_workers = create_status_in_worker(&mut admin);
        // No process has published its settings yet, so the worker goes by its own.
        cluster.session().expect(&format!("{use_workers}; SELECT status_in_worker(0)"), "1");

        admin.run("SELECT pg_advisory_lock(1)");
        let after_the_reload = format!(
            "{use_workers}; PERFORM pg_advisory_lock(1);
             EXECUTE format('SELECT status_in_worker(%s)', pg_backend_pid())"
        );
        let statement = paused(&cluster, &after_the_reload, 1);
        admin.configure("worker_id", "2");
        admin.expect("SELECT snowflake_worker_id(snowflake_next())", "2");
        admin.run("SELECT pg_advisory_unlock(1)");
        assert_eq!(statement.join().unwrap(), "NOTICE: 2");
        cluster.session().expect("SELECT snowflake_worker_id(snowflake_next())", "2");
    }
}
