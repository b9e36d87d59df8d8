//! Other migrations that run in the middle of an attempt.

use std::thread;

use cluster_tests::session::Session;

use super::{
    CATALOG, SCRIPT, UNDO, assert_catalog, finish, position, run_all, steps, twin, with_payments,
};
use crate::adopt::connections::wait_for_waiters;
use crate::adopt::database::as_owner;

const SCHEMA: &str = "
    CREATE TABLE orders (id serial PRIMARY KEY);
    CREATE TABLE payments (order_id int NOT NULL REFERENCES orders CONSTRAINT positive CHECK (order_id > 0), amount int);
    CREATE INDEX by_order ON payments (order_id, amount);
    INSERT INTO orders SELECT FROM generate_series(1, 5); INSERT INTO payments SELECT id, -id FROM orders";

const WRITE: &str = "
    INSERT INTO orders DEFAULT VALUES; INSERT INTO payments (order_id, amount) VALUES (2, -2);
    UPDATE payments SET order_id = 3, amount = -3 WHERE order_id = 1";

/// A migration, and what it changes in the application's statements.
const MIGRATIONS: &[(&str, &[(&str, &str)])] = &[
    ("ALTER TABLE payments RENAME order_id TO o", &[("order_id", "o")]),
    ("ALTER TABLE orders RENAME id TO n", &[]),
    ("ALTER TABLE payments RENAME TO paid", &[("payments", "paid")]),
    ("ALTER TABLE orders RENAME TO bought", &[("orders", "bought")]),
    (
        "ALTER TABLE payments RENAME order_id TO o; ALTER TABLE payments ADD order_id text",
        &[("order_id", "o")],
    ),
    (
        "CREATE SCHEMA a; ALTER TABLE payments SET SCHEMA a; ALTER SCHEMA a RENAME TO b",
        &[("payments", "b.payments")],
    ),
    ("ALTER TABLE payments ALTER amount TYPE numeric", &[]),
    (
        "ALTER TABLE payments DROP order_id CASCADE; ALTER TABLE payments ADD o int",
        &[("order_id", "o")],
    ),
    (
        "ALTER TABLE payments DROP amount CASCADE; ALTER TABLE payments ADD a int",
        &[("amount", "a")],
    ),
    ("DROP TABLE payments; CREATE TABLE payments (order_id int, amount int)", &[]),
    ("ALTER TABLE payments DROP CONSTRAINT payments_order_id_fkey", &[("(2, -2)", "(99, -99)")]),
    (
        "ALTER TABLE payments ALTER order_id DROP NOT NULL",
        &[("(2, -2)", "(NULL, NULL)")],
    ),
    (
        "ALTER TABLE payments DROP CONSTRAINT positive; INSERT INTO orders VALUES (0)",
        &[("(2, -2)", "(0, 0)")],
    ),
    (
        "ALTER TABLE payments DISABLE TRIGGER USER; INSERT INTO payments (order_id, amount) VALUES (4, -4);
         ALTER TABLE payments ENABLE TRIGGER USER",
        &[],
    ),
    ("CREATE TABLE copy (LIKE payments INCLUDING ALL)", &[("INTO payments", "INTO copy")]),
];

fn renamed(text: &str, renames: &[(&str, &str)]) -> String {
    renames.iter().fold(text.into(), |text, (old, new)| text.replace(old, new))
}

fn assert_nothing_is_left(db: &mut Session, context: &str) {
    db.run("DROP TABLE IF EXISTS copy");
    let left = db.run(
        "SELECT attname FROM pg_attribute WHERE attname ^@ 'zz_snowflake_'
         UNION SELECT relname FROM pg_class WHERE relname ^@ 'zz_snowflake_'
         UNION SELECT proname FROM pg_proc WHERE proname ^@ 'zz_snowflake_'",
    );
    assert_eq!(left, "", "{context}");
}

#[test]
fn after_any_migration_writes_work_and_the_attempt_can_be_finished_or_undone() {
    let (_database, mut db) = as_owner();
    for (migration, renames) in MIGRATIONS {
        for (next, ending) in [("fill_twins", SCRIPT), ("'swap'", SCRIPT), ("'swap'", UNDO)] {
            db.run(SCHEMA);
            let all = steps(&mut db, SCRIPT);
            let (done, rest) = all.split_at(position(&all, next));
            run_all(&mut db, done);
            db.run(migration);
            let write = renamed(WRITE, renames);
            db.run(&write);
            if ending == SCRIPT {
                // The old steps may refuse, and psql goes on with them.
                rest.iter().for_each(|step| _ = db.try_run(step));
            }
            let call = renamed(ending, renames);
            for step in steps(&mut db, &call) {
                db.run(&step);
                db.run(&write);
            }
            db.expect(&call, "");
            let rows = "SELECT count(*) FROM payments WHERE order_id <> -amount OR order_id IS NULL AND amount = -4";
            if !migration.contains("DROP order_id") {
                db.expect(&renamed(rows, renames), "0");
            }
            let key = renamed(
                "SELECT atttypid::regtype FROM pg_attribute WHERE attrelid = 'orders'::regclass AND attnum > 0 AND NOT attisdropped",
                renames,
            );
            db.expect(&key, if ending == SCRIPT { "bigint" } else { "integer" });
            assert_nothing_is_left(&mut db, migration);
            db.run("DROP TABLE IF EXISTS orders, bought, payments, paid CASCADE; DROP SCHEMA IF EXISTS b CASCADE");
        }
    }
}

#[test]
fn postgresql_refuses_to_retype_or_drop_a_column_that_has_a_twin() {
    let (_database, mut db) = with_payments("");
    let all = steps(&mut db, SCRIPT);
    db.run(&all[0]);
    db.fails("ALTER TABLE payments ALTER order_id TYPE text", "0A000", "used in a trigger");
    db.fails("ALTER TABLE payments DROP order_id", "2BP01", "~snowflake_1");
    run_all(&mut db, &all[1..]);
}

#[test]
fn an_attempt_that_lost_its_key_or_a_twin_can_be_undone() {
    for (migration, table) in [
        ("DROP TABLE orders CASCADE", "payments"),
        ("ALTER TABLE orders DROP id CASCADE", "orders"),
        ("ALTER TABLE orders DROP CONSTRAINT orders_pkey CASCADE", "orders"),
        ("ALTER TABLE payments DROP TWIN CASCADE", "orders"),
        ("ALTER TABLE payments RENAME TWIN TO other", "orders"),
        ("CREATE TABLE child () INHERITS (payments); INSERT INTO child VALUES (1)", "orders"),
    ] {
        let (_database, mut db) = with_payments("CREATE INDEX ON payments (order_id)");
        let all = steps(&mut db, SCRIPT);
        let swap = position(&all, "'swap'");
        run_all(&mut db, &all[..swap]);
        let migration = migration.replace("TWIN", &twin(&mut db, "payments"));
        db.run(&migration);
        db.run("INSERT INTO payments (order_id) VALUES (1); UPDATE payments SET order_id = 2");
        db.try_run(&all[swap]).unwrap_err();
        let undo = steps(&mut db, &UNDO.replace("orders", table));
        run_all(&mut db, &undo);
        db.expect("SELECT * FROM payments LIMIT 1", "2|-1");
        assert_nothing_is_left(&mut db, &migration);
    }
}

#[test]
fn a_rename_while_the_swap_waits_for_its_lock_breaks_no_write() {
    let (database, mut db) = with_payments("ALTER TABLE orders ALTER id TYPE bigint");
    let (all, mut other) = (steps(&mut db, SCRIPT), database.session());
    let swap = position(&all, "'swap'");
    run_all(&mut db, &all[..swap]);
    other.run("BEGIN; TABLE payments");
    thread::scope(|scope| {
        scope.spawn(|| db.fails(&all[swap], "55000", "has changed"));
        wait_for_waiters(&mut other, 1);
        other.run("ALTER TABLE payments RENAME order_id TO o; ALTER TABLE payments ADD order_id int; COMMIT");
    });
    db.run("INSERT INTO payments (o, order_id) VALUES (1, 2)");
    finish(&mut db);
}

#[test]
fn a_migration_that_the_copying_waits_for_is_not_aborted() {
    let (database, mut db) = with_payments(
        "CREATE TRIGGER t BEFORE UPDATE ON payments FOR EACH ROW EXECUTE FUNCTION suppress_redundant_updates_trigger()",
    );
    let (all, mut other) = (steps(&mut db, SCRIPT), database.session());
    db.run(&all[0]);
    other.run("BEGIN; INSERT INTO payments (order_id, amount) VALUES (1, -1)");
    thread::scope(|scope| {
        scope.spawn(|| db.run(&all[1]));
        wait_for_waiters(&mut other, 1);
        other.run("ALTER TABLE payments RENAME order_id TO o; ALTER TABLE payments RENAME TO paid; COMMIT");
    });
    finish(&mut db);
    db.expect("SELECT count(*) FROM paid WHERE o = -amount", "101");
}

#[test]
fn of_two_scripts_for_one_referencing_table_the_second_changes_nothing() {
    let (_database, mut db) = with_payments(
        "CREATE TABLE goods (id serial PRIMARY KEY); INSERT INTO goods DEFAULT VALUES;
         ALTER TABLE payments ADD good int DEFAULT 1 REFERENCES goods",
    );
    let for_goods = SCRIPT.replace("orders", "goods");
    let (first, second) = (steps(&mut db, SCRIPT), steps(&mut db, &for_goods));
    db.run(&first[0]);
    let begun = db.run(CATALOG);
    db.fails(&second[0], "55000", "finish or undo the adoption of public.orders first");
    second.iter().for_each(|step| _ = db.try_run(step));
    assert_catalog(&mut db, &begun);
    db.run("INSERT INTO payments (order_id, amount) VALUES (1, -1)");

    run_all(&mut db, &first[1..]);
    let second = steps(&mut db, &for_goods);
    run_all(&mut db, &second);
    db.expect("SELECT count(*) FROM payments WHERE order_id = -amount AND good = 1::bigint", "101");
}

#[test]
fn a_restored_attempt_keeps_writes_working_and_says_to_undo_it() {
    let (database, mut db) = with_payments("");
    let (before, all) = (db.run(CATALOG), steps(&mut db, SCRIPT));
    run_all(&mut db, &all[..2]);
    let restored = crate::adopt::restored(&database);
    let mut db = restored.session_with("user=owner");
    db.run("INSERT INTO payments (order_id) VALUES (1)");
    db.fails(SCRIPT, "55000", "snowflake_adoption_script('public.orders', undo => true)");
    let undo = steps(&mut db, UNDO);
    run_all(&mut db, &undo);
    assert_catalog(&mut db, &before);
    finish(&mut db);
}

#[test]
fn a_users_column_with_a_name_like_a_twins_is_left_alone() {
    let (_database, mut db) =
        with_payments("ALTER TABLE payments ADD zz_snowflake_note bigint DEFAULT 7");
    db.expect(UNDO, "");
    finish(&mut db);
    db.expect("SELECT sum(zz_snowflake_note) FROM payments", "700");
}
