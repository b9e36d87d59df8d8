//! What a step says while it waits, what it holds up, and what it does after an earlier step failed.

use std::thread;

use cluster_tests::session::Session;
use cluster_tests::wait_for;

use super::{
    SCRIPT, assert_catalog, catalog_when_adopted, finish, position, run_all, steps, twin,
    with_payments,
};
use crate::adopt::connections::wait_for_waiters;

/// Runs a step that cannot end, until it has given a notice that names `subject` and the process.
#[track_caller]
pub(super) fn assert_waits_for(db: &mut Session, step: &str, subject: &str, pid: &str) {
    let waiting = format!("waiting for {subject}, held by process {pid}");
    db.notices();
    db.run("SET lock_timeout = '5s'");
    db.fails(step, "55P03", &waiting);
    db.run("RESET lock_timeout");
    let notices = db.notices();
    assert_eq!(notices.matches(&format!("NOTICE: {waiting}")).count(), 1, "{notices}");
}

#[test]
fn each_step_says_which_process_it_waits_for() {
    let waits = [
        ("ADD COLUMN", "BEGIN; TABLE payments", "a lock on public.payments"),
        ("fill_twins", "BEGIN; LOCK orders IN SHARE MODE", "a lock on public.orders"),
        (
            "fill_twins",
            "BEGIN; TABLE orders LIMIT 1 FOR UPDATE",
            "a lock on a row of public.orders",
        ),
        (
            "before_index",
            "BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT",
            "the end of an old snapshot",
        ),
        ("before_index", "BEGIN; INSERT INTO orders DEFAULT VALUES", "a lock on public.orders"),
        ("'swap'", "BEGIN; TABLE v", "a lock on public.orders"),
        (".validate(", "BEGIN; LOCK payments IN SHARE MODE", "a lock on public.payments"),
        (
            ".validate(",
            "BEGIN; LOCK orders IN EXCLUSIVE MODE",
            "a lock on a related table or object",
        ),
    ];
    thread::scope(|scope| {
        for (step, hold, subject) in waits {
            scope.spawn(move || {
                let (database, mut db) = with_payments("CREATE VIEW v AS TABLE orders");
                let (all, mut holder) = (steps(&mut db, SCRIPT), database.session());
                let waiting = position(&all, step);
                run_all(&mut db, &all[..waiting]);
                let pid = holder.run("SELECT pg_backend_pid()");
                holder.run(hold);
                assert_waits_for(&mut db, &all[waiting], subject, &pid);
                holder.run("COMMIT");
                finish(&mut db);
            });
        }
    });
}

#[test]
fn after_the_copying_has_failed_psql_builds_no_index() {
    let (database, mut db) = with_payments(
        "CREATE INDEX ON payments (order_id);
         CREATE FUNCTION is_fine() RETURNS bool RETURN current_query() NOT LIKE 'CALL%';
         ALTER TABLE payments ADD CONSTRAINT c CHECK (is_fine())",
    );
    let printed = database.psql_despite_errors("owner", &format!("{SCRIPT} \\gexec"));
    assert!(printed.contains("violates check constraint \"c\""), "{printed}");
    assert!(printed.contains("an earlier step of the script has not finished"), "{printed}");
    db.expect("SELECT count(*) FROM pg_indexes WHERE indexname ^@ 'zz_snowflake_'", "0");
    db.run("ALTER TABLE payments DROP CONSTRAINT c");
    finish(&mut db);
    db.expect("SELECT count(*) FROM pg_class WHERE relname ^@ 'zz_snowflake_'", "0");
}

#[test]
fn one_script_that_runs_twice_at_once_ends() {
    let (database, mut db) = with_payments(
        "CREATE INDEX ON payments (order_id);
         INSERT INTO payments SELECT 1 + n % 100, -1 - n % 100 FROM generate_series(1, 20000) n;
         CREATE TRIGGER t BEFORE UPDATE ON payments FOR EACH ROW EXECUTE FUNCTION suppress_redundant_updates_trigger()",
    );
    let (adopted, all) = (catalog_when_adopted(&mut db), steps(&mut db, SCRIPT));
    thread::scope(|scope| {
        for _ in 0..2 {
            scope.spawn(|| {
                let mut db = database.session_with("user=owner");
                all.iter().for_each(|step| _ = db.try_run(step));
            });
        }
    });
    finish(&mut db);
    assert_catalog(&mut db, &adopted);
    db.expect("SELECT count(*) FROM payments WHERE order_id = -amount", "20100");
}

#[test]
fn a_step_lets_another_sessions_index_build_finish() {
    let (database, mut db) = with_payments("");
    let all = steps(&mut db, SCRIPT);
    let (mut writer, mut builder) = (database.session(), database.session());
    writer.run("BEGIN; INSERT INTO payments DEFAULT VALUES");
    thread::scope(|scope| {
        scope.spawn(|| builder.run("CREATE INDEX CONCURRENTLY ON payments (amount)"));
        wait_for_waiters(&mut writer, 1);
        scope.spawn(|| run_all(&mut db, &all));
        wait_for_waiters(&mut writer, 2);
        writer.run("COMMIT");
    });
}

/// The check's function reports if it runs while its session has an exclusive lock.
#[test]
fn no_row_is_read_under_an_exclusive_lock() {
    let (_database, mut db) = with_payments(
        "CREATE FUNCTION watch(bigint) RETURNS bool LANGUAGE plpgsql AS $$BEGIN
             IF EXISTS (SELECT FROM pg_locks WHERE pid = pg_backend_pid() AND mode = 'AccessExclusiveLock') THEN
                 RAISE NOTICE 'under the lock';
             END IF;
             RETURN true;
         END$$;
         ALTER TABLE payments ADD CHECK (watch(order_id) OR amount > 0)",
    );
    db.notices();
    let all = steps(&mut db, SCRIPT);
    run_all(&mut db, &all);
    assert!(!db.notices().contains("under the lock"));
}

/// At the end of the swap's own DDL, this session has scanned no table since it got its locks.
#[test]
fn the_swaps_statements_scan_no_table() {
    let (_database, mut db) = super::with_shop();
    let all = steps(&mut db, SCRIPT);
    let swap = position(&all, "'swap'");
    run_all(&mut db, &all[..swap]);
    let report = "$ddl$DO $$BEGIN RAISE NOTICE 'scans: %', (SELECT sum(seq_scan)
                  FROM pg_stat_xact_user_tables); END$$$ddl$";
    let reporting = all[swap].replacen("ARRAY[", &format!("ARRAY[{report},"), 1);
    db.notices();
    db.run(&format!("{}, {report}]);", reporting.strip_suffix("]);").unwrap()));
    let notices = db.notices();
    let scans = Vec::from_iter(notices.lines().filter(|it| it.contains("scans: ")));
    assert!(scans.len() == 2 && scans[0] == scans[1], "{notices}");
}

/// A row takes at least 20 ms, so at most three start within a batch's 50 ms. The last rows are the
/// costly ones, so that a batch's size cannot be learnt from the first.
#[test]
fn a_batch_of_costly_rows_has_few_of_them() {
    let (_database, mut db) = with_payments(
        "INSERT INTO payments SELECT 1, 0 FROM generate_series(1, 5000);
         INSERT INTO payments SELECT 1, 1 FROM generate_series(1, 30);
         CREATE FUNCTION costly() RETURNS bool RETURN CASE WHEN current_query() LIKE 'CALL%' THEN pg_sleep(0.02) IS NOT NULL END;
         ALTER TABLE payments ADD CHECK (CASE amount WHEN 1 THEN costly() END)",
    );
    finish(&mut db);
    let largest = "SELECT max(n) FROM (SELECT count(*) FROM payments WHERE amount = 1 GROUP BY xmin::text) batches(n)";
    assert!(db.number(largest) <= 3);
}

#[test]
fn the_copying_starts_over_if_the_table_is_rewritten() {
    let (database, mut db) = with_payments(
        "INSERT INTO payments SELECT 1, -1 FROM generate_series(1, 20000); INSERT INTO payments VALUES (2, 0)",
    );
    let (all, mut holder) = (steps(&mut db, SCRIPT), database.session());
    db.run(&all[0]);
    let unfilled =
        format!("SELECT count(*) FROM payments WHERE {} IS NULL", twin(&mut db, "payments"));
    holder.run("BEGIN; SELECT FROM payments WHERE amount = 0 FOR UPDATE");
    thread::scope(|scope| {
        scope.spawn(|| db.run(&all[1]));
        wait_for("the other rows", || holder.number(&unfilled) == 1);
        holder.run(
            "CREATE INDEX first ON payments (amount DESC); CLUSTER payments USING first; COMMIT",
        );
    });
    db.expect(&unfilled, "0");
}
