//! A call waits for a lease that is on its way, and for no other.

use std::thread;

use cluster_tests::cluster::Cluster;
use cluster_tests::disk::{FOREVER, STATE_FILE};
use cluster_tests::process::Signal;
use cluster_tests::{rising, wait_for};

use super::{Registry, first_id, leasing, wait_for_lease, wait_for_problem};

/// A call that waits when it should not ends in another error.
const PATIENT: &str = "snowflake_id.max_wait = 1h\nstatement_timeout = 30s";

#[test]
fn the_first_call_after_a_promotion_gets_an_id() {
    let registry = Registry::postgres();
    let settings = format!("{PATIENT}\nsnowflake_id.worker_id = -1\nsnowflake_id.lease_ttl = 60s");
    let primary = registry.server(&settings);
    primary.session().next_id();
    let mut standby = primary.backup(&["--write-recovery-conf"]);
    standby.start();
    registry.delay_logins(1);

    let mut db = standby.session();
    db.expect("SELECT problem_if_promoted IS NULL FROM snowflake_status", "t");
    db.run("SELECT pg_promote()");
    db.next_id();
    db.expect("SELECT errors, worker_id FROM snowflake_status", "0|1");
}

#[test]
fn a_bulk_insert_that_outruns_its_lease_goes_on() {
    let registry = Registry::postgres();
    let settings = "snowflake_id.layout = sonyflake\nsnowflake_id.max_lead = 10min";
    // On the real clock: a faked one slows calls so much that renewals keep up.
    let server = Cluster::ready(&format!("{}\n{PATIENT}\n{settings}", leasing(&registry.url())));
    let mut db = server.session();
    wait_for_lease(&mut db);
    // Twenty seconds' worth, on leases of three.
    let ids = db.numbers("SELECT snowflake_batch(512000)");
    assert!(ids.len() == 512_000 && rising(&ids));
    db.expect("SELECT errors FROM snowflake_status", "0");
}

#[test]
fn a_registry_that_is_unreachable_or_has_refused_is_not_waited_for() {
    let mut registry = Registry::postgres();
    let holder = registry.server(PATIENT);
    first_id(&mut holder.session());
    let rival = registry.server(PATIENT);
    rival.session().refuses("55000", "is held by");

    registry.stop();
    wait_for_problem(&mut holder.session(), "ended at");
    holder.session().refuses("55000", "could not use the registry");
}

#[test]
fn the_wait_ends_at_max_wait() {
    let registry = Registry::postgres();
    registry.signal(Signal::SIGSTOP);
    let url = format!("{}?connect_timeout=0", registry.url());
    let settings = "snowflake_id.max_wait = 100ms\nstatement_timeout = 30s";
    let server = Cluster::ready(&format!("{}\n{settings}", leasing(&url)));
    server.session().refuses("55000", "waiting for the registry");
}

#[test]
fn a_hanging_flush_does_not_stop_renewals() {
    let registry = Registry::postgres();
    let server = Cluster::blank().with_faulty_disk().set_up(&leasing(&registry.url()));
    let (mut db, mut stuck) = (server.session(), server.session());
    wait_for_lease(&mut db);
    server.delay_flushes(STATE_FILE, FOREVER);
    let call = thread::spawn(move || stuck.next_id());
    wait_for("the flush", || server.state_file().with_extension("state.new").exists());

    // Read at the registry, which no lock in the server can hold up.
    let mut pool = registry.cluster().session_with("dbname=leases");
    let mut version = || pool.number("SELECT version FROM snowflake_id_leases");
    let before = version();
    wait_for("three renewals", || version() >= before + 3);
    assert!(!call.is_finished());
    server.delay_flushes(STATE_FILE, 0);
    call.join().unwrap();
}
