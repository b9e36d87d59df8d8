//! A server that does not preload the library, and whose lock table takes all spare shared memory.

use cluster_tests::cluster::Cluster;
use cluster_tests::process::Signal;
use cluster_tests::session::Session;

/// The lock table keeps the memory that it has taken, even after these locks are released.
fn fill_lock_table(db: &mut Session) {
    let locks = "SELECT count(pg_advisory_xact_lock(g)) FROM generate_series(1, 1000000) g";
    db.fails(locks, "53200", "out of shared memory");
}

fn restarted(settings: &str) -> Cluster {
    let mut cluster = Cluster::ready(settings);
    cluster.restart(Signal::SIGINT);
    cluster
}

#[test]
fn any_first_use_takes_all_the_memory_that_later_calls_need() {
    for first_use in ["TABLE snowflake_status", "SELECT snowflake_settled()"] {
        let cluster = restarted("");
        cluster.session().run(first_use);
        fill_lock_table(&mut cluster.session());
        let mut db = cluster.session();
        assert_eq!(db.next_id(), db.number("SELECT snowflake_settled()"));
        db.expect("SELECT healthy FROM snowflake_status", "t");
    }
}

#[test]
fn with_no_room_the_hint_says_what_to_do_and_the_status_is_unhealthy() {
    let mut cluster = restarted("max_connections = 1000");
    let mut db = cluster.session();
    fill_lock_table(&mut db);
    for _ in 0..2 {
        let error = db.refuses("53200", "shared memory");
        assert!(error.hint().unwrap().contains("shared_preload_libraries"));
    }
    db.fails("SELECT snowflake_settled()", "53200", "shared_preload_libraries");
    db.expect("SELECT snowflake_worker_id(4096)", "1");
    // The failed allocation has not left this backend deaf to interrupts.
    db.fails("SET statement_timeout = 50; SELECT pg_sleep(20)", "57014", "timeout");

    cluster.configure("shared_preload_libraries = 'snowflake_id'");
    cluster.restart(Signal::SIGINT);
    fill_lock_table(&mut cluster.session());
    cluster.session().next_id();
}
