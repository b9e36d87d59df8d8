//! A running server whose clock misbehaves.

use std::thread;

use cluster_tests::cluster::Cluster;
use cluster_tests::process::Signal;
use cluster_tests::{rising, time_of, wait_for};

use crate::{YEAR, assert_guarded};

#[test]
fn a_second_back_is_waited_out_and_a_minute_back_is_refused() {
    let cluster = Cluster::faked("");
    let mut db = cluster.session();
    let before = db.next_id();
    cluster.set_clock(time_of(before) - 1000);
    let after = db.next_id();
    assert!(after > before);
    db.expect(
        "SELECT snowflake_time(snowflake_last()) <= now(), clock_waits FROM snowflake_status",
        "t|1",
    );

    assert_guarded(&cluster, &mut db, after, "the last ID");
    db.expect("SELECT healthy, errors FROM snowflake_status", "t|1");
}

#[test]
fn a_waiting_call_can_be_cancelled_and_holds_up_no_one() {
    let cluster = Cluster::faked("snowflake_id.max_wait = '1h'");
    let (mut db, mut admin) = (cluster.session(), cluster.session());
    let before = db.next_id();
    cluster.set_clock(time_of(before) - 1_800_000);

    let pid = db.number("SELECT pg_backend_pid()");
    let waiting = thread::spawn(move || {
        db.fails("SELECT snowflake_next()", "57014", "cancel");
        db
    });
    wait_for("the wait", || admin.number("SELECT clock_waits FROM snowflake_status") == 1);
    admin.run(&format!("SELECT pg_cancel_backend({pid})"));
    let mut db = waiting.join().unwrap();
    cluster.shift_clock(0);
    assert!(db.next_id() > before);
}

#[test]
fn a_clock_outside_the_layout_is_refused() {
    let cluster = Cluster::faked("snowflake_id.layout = 'twitter epoch=2020-01-01 time=39'");
    let mut db = cluster.session();
    cluster.set_clock(49 * YEAR);
    db.refuses("2200H", "before the epoch");
    cluster.set_clock(68 * YEAR);
    db.refuses("2200H", "past the end");
    db.expect("SELECT layout_ends_at FROM snowflake_status", "2037-06-02 21:56:53.888+00");
}

#[test]
fn max_lead_serves_through_an_hour_back_and_a_crash() {
    let mut cluster = Cluster::faked("snowflake_id.max_lead = '2h'\nsnowflake_id.max_wait = 0");
    let mut db = cluster.session();
    let mut ids = vec![db.next_id()];
    cluster.set_clock(time_of(ids[0]) - 3_600_000);
    ids.extend(db.numbers("SELECT snowflake_batch(50000)"));

    cluster.restart(Signal::SIGKILL);
    let mut db = cluster.session();
    ids.extend(db.numbers("SELECT snowflake_batch(50000)"));
    assert!(rising(&ids));
    db.expect("SELECT healthy, clock_waits, clock_lead BETWEEN '58 min' AND '61 min' FROM snowflake_status", "t|0|t");
}

#[test]
fn a_recent_epoch_is_refused_until_its_small_keys_are_past() {
    let cluster = Cluster::blank()
        .with_fake_clock()
        .set_up("snowflake_id.layout = 'twitter epoch=1700000000000'");
    let mut db = cluster.session();
    cluster.set_clock(1_700_000_010_000);
    db.refuses("2200H", "Wait 4m 1");
    cluster.set_clock(1_700_000_000_000 + (1 << 18));
    assert!(db.next_id() >= 1 << 40);
}
