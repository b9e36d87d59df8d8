//! `snowflake_advance()` and `snowflake_reset()`.

use cluster_tests::cluster::Cluster;
use cluster_tests::process::Signal;
use cluster_tests::time_of;

use crate::{YEAR, assert_guarded};

#[test]
fn a_reset_after_a_year_ahead_frees_open_sessions_durably() {
    let mut cluster = Cluster::faked("wal_writer_delay = 10s");
    let (mut open, mut admin) = (cluster.session(), cluster.session());
    let mut other = cluster.create_database("other");
    cluster.shift_clock(YEAR);
    let future = open.next_id();
    cluster.shift_clock(0);
    open.refuses("55000", "snowflake_reset()");
    open.refuses("55000", "a value that no server has used");
    other.refuses("55000", "behind the last ID");

    admin.run("BEGIN; SELECT snowflake_reset()");
    let warning = admin.notices();
    assert!(
        warning.contains("could now repeat") && warning.contains("fresh snowflake_id.worker_id")
    );
    assert!(other.next_id() < future);
    assert!(open.next_id() < future);

    cluster.restart(Signal::SIGKILL);
    assert!(cluster.session().next_id() < future);
}

#[test]
fn a_reset_outlives_a_crash_before_its_commit() {
    let mut cluster = Cluster::faked("wal_writer_delay = 10s");
    let mut db = cluster.session();
    cluster.shift_clock(YEAR);
    let future = db.next_id();
    cluster.shift_clock(0);
    db.run("BEGIN; SELECT snowflake_reset()");
    cluster.restart(Signal::SIGQUIT);
    assert!(cluster.session().next_id() < future);
}

#[test]
fn an_advance_reaches_open_sessions_and_is_refused_too_far_ahead() {
    let cluster = Cluster::ready("snowflake_id.max_lead = '1h'");
    let (mut open, mut admin) = (cluster.session(), cluster.session());
    open.next_id();
    admin.fails(
        "SELECT snowflake_advance(snowflake_max(now() + '61 min'))",
        "55000",
        "ahead of the clock",
    );

    let loaded = admin.number("SELECT snowflake_make(now() + '30 min', 1023, 5)");
    admin.run(&format!("BEGIN; SELECT snowflake_advance({loaded}); ROLLBACK"));
    admin.run("SELECT snowflake_advance(1), snowflake_advance(NULL)");
    assert!(open.next_id() > loaded);
}

#[test]
fn an_advance_is_kept_by_the_server_and_by_the_database() {
    let mut cluster = Cluster::faked("");
    cluster.create_database("other");
    let mut db = cluster.session();
    let loaded = db.number("SELECT snowflake_max(now() + '1 s')");
    db.run(&format!("SELECT snowflake_advance({loaded})"));
    assert!(db.number("SELECT last_value FROM snowflake_id_internal.horizon") > time_of(loaded));

    cluster.restart(Signal::SIGKILL);
    assert_guarded(
        &cluster,
        &mut cluster.session_with("dbname=other"),
        loaded,
        "this server's horizon",
    );
}
