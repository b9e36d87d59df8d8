//! The script beside writers, a long reader, autovacuum and a crash.

use std::collections::BTreeMap;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::thread;

use cluster_tests::process::Signal;
use cluster_tests::session::Session;
use cluster_tests::{sleep, wait_for};
use fastrand::Rng;

use super::{
    ROWS, SCRIPT, assert_catalog, catalog_when_adopted, position, run_all, steps, twin, with_shop,
    with_shop_alone,
};

/// A writer's record of its own orders: for each key, its number of lines and of updates.
type Record = BTreeMap<i64, (i64, i64)>;

/// Inserts, updates, renumbers and deletes orders of its own, among them old ones, until `done`.
fn write(mut db: Session, writer: i64, done: &AtomicBool) -> Record {
    const LINES: &str = r#""Order ""Lines""""#;
    let old = format!("SELECT id FROM orders WHERE id BETWEEN 1001 AND 2000 AND id % 3 = {writer}");
    let mut record: Record =
        db.numbers(&old).into_iter().map(|id| (id, ((id % 3 == 1).into(), 0))).collect();
    let (mut rng, mut free_key) = (Rng::with_seed(writer as u64), (writer + 1) * 100_000_000);
    while !done.load(Relaxed) {
        let id = *record.keys().nth(rng.usize(..record.len())).unwrap();
        let (lines, changes) = record.remove(&id).unwrap();
        match rng.u8(..5) {
            0 => {
                db.run(&format!("INSERT INTO {LINES} (\"Order\") VALUES ({id})"));
                record.insert(id, (lines + 1, changes));
            }
            1 => {
                db.run(&format!("UPDATE orders SET note = 'updated' WHERE id = {id}"));
                record.insert(id, (lines, changes + 1));
            }
            2 => {
                free_key += 1;
                db.run(&format!("UPDATE orders SET id = {free_key} WHERE id = {id}"));
                record.insert(free_key, (lines, changes + 1));
            }
            _ => {
                db.run(&format!("DELETE FROM orders WHERE id = {id}"));
                record.insert(
                    db.number("INSERT INTO orders (parent) VALUES (1) RETURNING id"),
                    (0, 0),
                );
            }
        }
        sleep(2);
    }
    record
}

#[test]
fn every_write_of_the_application_ends_up_right() {
    let (cluster, mut db) = with_shop();
    let (adopted, done) = (catalog_when_adopted(&mut db), AtomicBool::new(false));
    let mut record: Record = thread::scope(|scope| {
        let writers = [0, 1, 2].map(|n| {
            let (app, done) = (cluster.session(), &done);
            scope.spawn(move || write(app, n, done))
        });
        let results: Vec<_> =
            steps(&mut db, SCRIPT).iter().map(|step| (sleep(30), db.try_run(step)).1).collect();
        sleep(30);
        done.store(true, Relaxed);
        results.into_iter().for_each(|result| _ = result.unwrap());
        writers.into_iter().flat_map(|writer| writer.join().unwrap()).collect()
    });
    assert!(
        record.keys().any(|&id| id > 1 << 60)
            && record.keys().any(|&id| (2001..1 << 30).contains(&id))
    );
    record.extend((1..=1000).map(|id| (id, ((id % 3 == 1).into(), 0))));
    let expected: Vec<_> =
        record.iter().map(|(id, (lines, changes))| format!("{id}|{lines}|{changes}")).collect();
    db.expect(
        r#"SELECT id, count(n), changes FROM orders LEFT JOIN "Order ""Lines""" ON "Order" = id GROUP BY id ORDER BY id"#,
        &expected.join("\n"),
    );
    assert_catalog(&mut db, &adopted);
}

#[test]
fn a_long_reader_or_a_locked_row_delays_the_script_and_not_the_application() {
    let (cluster, mut db) = with_shop();
    let all = steps(&mut db, SCRIPT);
    let (mut holder, mut app) = (cluster.session(), cluster.session());
    let fill = position(&all, "fill_twins");
    let swap = position(&all, "'swap'");
    for (n, step) in all.iter().enumerate() {
        if ![fill - 1, fill, swap].contains(&n) {
            db.run(step);
            continue;
        }
        holder.run("BEGIN; SELECT FROM orders WHERE id = 7 FOR UPDATE");
        thread::scope(|scope| {
            let script = scope.spawn(|| db.run(step));
            for _ in 0..12 {
                app.run("UPDATE orders SET note = 'x' WHERE id = 8");
                sleep(50);
            }
            assert!(!script.is_finished());
            holder.run("COMMIT");
        });
    }
    assert!(db.notices().contains("copying public.orders: 0 of"));
}

#[test]
fn autovacuum_does_not_hold_it_up() {
    let (cluster, mut db) = with_shop_alone();
    let mut admin = cluster.session();
    admin.run("ALTER SYSTEM SET autovacuum_naptime = 1");
    admin.reload();
    // This vacuum would take many minutes.
    db.run(
        "ALTER TABLE orders SET (autovacuum_vacuum_cost_delay = 100, autovacuum_vacuum_cost_limit = 1);
         INSERT INTO orders (note) SELECT repeat('x', 1000) FROM generate_series(1, 5000)",
    );
    cluster.session_with("user=owner").run("UPDATE orders SET note = 'y' WHERE id > 2000");
    let vacuuming = "SELECT count(*) FROM pg_stat_progress_vacuum WHERE relid = 'orders'::regclass";
    wait_for("autovacuum", || admin.number(vacuuming) == 1);
    db.run("SET lock_timeout = '50s'");
    let all = steps(&mut db, SCRIPT);
    run_all(&mut db, &all);
    assert!(cluster.server().log().contains("canceling autovacuum task"));
}

#[test]
fn it_goes_on_after_a_crash_in_the_middle_of_the_copying() {
    let (mut cluster, mut db) = with_shop_alone();
    let (rows, adopted, all) =
        (db.run(ROWS), catalog_when_adopted(&mut db), steps(&mut db, SCRIPT));
    let fill = position(&all, "fill_twins");
    run_all(&mut db, &all[..fill]);
    let mut holder = cluster.session();
    holder.run("BEGIN; SELECT FROM orders WHERE id = 1500 FOR UPDATE");
    let step = all[fill].clone();
    let script = thread::spawn(move || db.try_run(&step).unwrap_err());
    let filled = format!("SELECT count({}) FROM orders", twin(&mut holder, "orders"));
    wait_for("some batches", || holder.number(&filled) > 1000);
    cluster.own_server().restart(Signal::SIGKILL);
    script.join().unwrap();

    let mut db = cluster.session_with("user=owner");
    assert_eq!(steps(&mut db, SCRIPT), all[fill..]);
    run_all(&mut db, &all[fill..]);
    assert_catalog(&mut db, &adopted);
    db.expect(ROWS, &rows);
}
