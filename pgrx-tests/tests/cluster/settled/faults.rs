//! The settled ID while backends are killed, the server crashes, or a standby takes over.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU16};
use std::thread;

use cluster_tests::cluster::Cluster;
use cluster_tests::process::Signal;
use cluster_tests::product::on_stand_in;
use cluster_tests::session::Session;
use cluster_tests::{ORDERS, sleep, wait_for};

use super::{INSERT, SETTLED, on_standby, with_orders};
use crate::YEAR;

/// A writer's transactions. `|` separates statements that must be sent one by one.
const WRITERS: [&str; 3] = [
    "INSERT INTO orders DEFAULT VALUES",
    "INSERT INTO orders DEFAULT VALUES; SELECT pg_sleep(random() / 100)",
    "BEGIN; INSERT INTO orders DEFAULT VALUES; PREPARE TRANSACTION 'p' | SELECT pg_sleep(random() / 50) | COMMIT PREPARED 'p'",
];

const PAGE: &str =
    "SELECT id FROM orders WHERE id > :last AND id <= snowflake_settled() ORDER BY id";

/// Calls `step` on a connection to `port` until `stop` is set, and reconnects after each error.
fn keep_running(
    port: &AtomicU16,
    stop: &AtomicBool,
    mut step: impl FnMut(&mut Session) -> Result<(), postgres::Error>,
) {
    while !stop.load(Relaxed) {
        if let Ok(mut db) = Session::open(port.load(Relaxed), "application_name=load") {
            // The transaction of a writer that was killed between its two phases.
            let _ = db.try_run("COMMIT PREPARED 'p'");
            while !stop.load(Relaxed) && step(&mut db).is_ok() {}
        }
        sleep(10);
    }
}

fn read_page(db: &mut Session, seen: &mut Vec<i64>) -> Result<(), postgres::Error> {
    let page = db.try_run(&PAGE.replace(":last", &seen.last().unwrap_or(&0).to_string()))?;
    seen.extend(page.lines().map(|id| id.parse::<i64>().unwrap()));
    Ok(())
}

/// Runs `fault` several times beside writers and a poller, which must see every row that remains.
fn assert_no_row_is_skipped(
    mut cluster: Cluster,
    times: usize,
    mut fault: impl FnMut(&mut Cluster) + Send,
) {
    let (port, stop) = (AtomicU16::new(cluster.port), AtomicBool::new(false));
    let mut seen = vec![];
    let wait_for_rows = |cluster: &Cluster| {
        let rows = || cluster.session().number("SELECT count(*) FROM orders");
        let before = rows();
        wait_for("new rows", || rows() > before + 200);
    };
    thread::scope(|scope| {
        for script in WRITERS {
            let write =
                |db: &mut Session| script.split('|').try_for_each(|sql| db.try_run(sql).map(drop));
            let (port, stop) = (&port, &stop);
            scope.spawn(move || keep_running(port, stop, write));
        }
        scope.spawn(|| keep_running(&port, &stop, |db| read_page(db, &mut seen)));
        let faults = scope.spawn(|| {
            for _ in 0..times {
                wait_for_rows(&cluster);
                fault(&mut cluster);
                port.store(cluster.port, Relaxed);
            }
            wait_for_rows(&cluster);
        });
        let outcome = faults.join();
        stop.store(true, Relaxed);
        outcome.unwrap();
    });

    let mut db = cluster.session();
    let _ = db.try_run("COMMIT PREPARED 'p'");
    read_page(&mut db, &mut seen).unwrap();
    let mut skipped = db.numbers("SELECT id FROM orders");
    skipped.retain(|id| seen.binary_search(id).is_err());
    assert_eq!(skipped, [] as [i64; 0]);
}

const CLIENTS: &str = "SELECT pid FROM pg_stat_activity WHERE application_name = 'load'";

#[test]
fn a_poller_sees_every_row_while_backends_are_terminated() {
    assert_no_row_is_skipped(with_orders(""), 8, |cluster| {
        cluster.session().run(&format!("SELECT pg_terminate_backend(pid) FROM ({CLIENTS}) c"));
    });
}

#[test]
fn a_poller_sees_every_row_through_crashes() {
    let mut whole_server = false;
    assert_no_row_is_skipped(with_orders(""), 4, |cluster| {
        whole_server = !whole_server;
        if whole_server {
            cluster.restart(Signal::SIGQUIT);
        } else {
            cluster.crash_process(cluster.session().numbers(CLIENTS)[0]);
        }
    });
}

#[test]
fn a_poller_sees_every_row_through_promotions() {
    assert_no_row_is_skipped(with_orders(""), 2, |primary| {
        let mut standby = primary.backup(&["--write-recovery-conf"]);
        standby.start();
        primary.stop(Signal::SIGQUIT);
        standby.session().expect("SELECT pg_promote()", "t");
        *primary = standby;
    });
}

#[test]
fn a_terminated_backend_holds_nothing_back() {
    let cluster = with_orders("");
    let (mut db, mut killed) = (cluster.session(), cluster.session());
    let pid = killed.number("SELECT pg_backend_pid()");
    killed.run(&format!("BEGIN; {INSERT}"));
    let after = db.number(INSERT);
    assert!(db.number(SETTLED) < after);
    db.expect(&format!("SELECT pg_terminate_backend({pid}, 60000)"), "t");
    assert_eq!(db.number(SETTLED), after);
}

#[test]
fn prepared_transactions_hold_the_bound_back_after_their_session_has_moved_on() {
    let cluster = with_orders("");
    let mut db = cluster.session();
    let bounds = ["a", "b", "c"].map(|name| {
        let before = db.number(INSERT);
        db.run(&format!("BEGIN; {INSERT}; PREPARE TRANSACTION '{name}'"));
        before
    });
    let last = db.number(INSERT);
    for (name, bound) in ["a", "b", "c"].into_iter().zip(bounds) {
        assert_eq!(db.number(SETTLED), bound);
        // This session has not loaded the library.
        cluster.session().run(&format!("COMMIT PREPARED '{name}'"));
    }
    assert_eq!(db.number(SETTLED), last);
}

#[test]
fn a_transaction_that_the_old_primary_prepared_holds_the_bound_back_after_a_promotion() {
    let primary = with_orders("");
    let mut standby = primary.backup(&["--write-recovery-conf"]);
    standby.start();
    let (mut db, mut reader) = (standby.session(), standby.session());
    // A refused call must not make the standby assume that it knows all later transactions.
    db.fails(SETTLED, on_standby(), "standby");
    let prepared = primary.session().number(&format!("BEGIN; {INSERT}; PREPARE TRANSACTION 'p'"));
    primary.session().run(INSERT);
    wait_for("the standby", || db.number("SELECT count(*) FROM orders") == 1);
    db.expect("SELECT pg_promote()", "t");

    reader.run("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1");
    assert!(db.number(SETTLED) < prepared);
    db.run("COMMIT PREPARED 'p'");
    assert!(reader.number(SETTLED) < prepared);
    assert!(db.number(SETTLED) > prepared);
}

#[test]
fn a_feed_goes_on_after_the_manuals_recovery_from_a_clock_that_ran_ahead() {
    for restarts in [false, true] {
        let mut cluster = Cluster::faked("");
        let mut db = cluster.session();
        db.run(ORDERS);
        cluster.shift_clock(YEAR);
        let future = db.number(INSERT);
        assert!(db.number(SETTLED) >= future);
        cluster.shift_clock(0);
        if restarts {
            cluster.restart(Signal::SIGINT);
        }

        // While inserts are refused, the poller can still read the rows with future IDs.
        let (mut poller, mut slow, mut quick) =
            (cluster.session(), cluster.session(), cluster.session());
        let mut seen = Vec::new();
        read_page(&mut poller, &mut seen).unwrap();
        assert_eq!(seen, [future]);

        seen = vec![poller.number("SELECT snowflake_min(now()) - 1")];
        quick.configure("worker_id", "17");
        quick.run(if on_stand_in() {
            "SELECT snowflake_id_internal.configure(reset => true)"
        } else {
            "SELECT snowflake_reset()"
        });

        slow.run("BEGIN");
        let ids = [slow.number(INSERT), quick.number(INSERT)];
        read_page(&mut poller, &mut seen).unwrap();
        assert_eq!(seen[1..], []);
        slow.run("COMMIT");
        read_page(&mut poller, &mut seen).unwrap();
        assert_eq!(seen[1..], ids);
    }
}
