//! What the application reads, and what its triggers and subscribers see, during an attempt.

use std::thread;

use cluster_tests::wait_for;

use super::waits::assert_waits_for;
use super::{
    PAYMENTS, SCRIPT, assert_ends_as_adopt, finish, position, run_all, steps, twin, with_payments,
};
use crate::adopt::database::{as_owner, as_owner_alone, as_owner_alone_with};

#[test]
fn the_copying_fires_no_trigger() {
    let (_database, mut db) = with_payments(
        "ALTER TABLE payments ADD twice int GENERATED ALWAYS AS (2 * amount) STORED;
         CREATE SEQUENCE fired;
         CREATE FUNCTION fire() RETURNS trigger LANGUAGE plpgsql AS $$BEGIN PERFORM nextval('public.fired'); RETURN NEW; END$$",
    );
    for (n, event) in [
        "AFTER UPDATE OF twice ON payments FOR EACH ROW",
        "BEFORE UPDATE OF twice ON payments FOR EACH ROW",
        "AFTER UPDATE OF twice ON payments FOR EACH STATEMENT",
        "AFTER UPDATE OF amount ON payments FOR EACH ROW",
        "BEFORE UPDATE ON orders FOR EACH STATEMENT",
    ]
    .iter()
    .enumerate()
    {
        db.run(&format!("CREATE TRIGGER t{n} {event} EXECUTE FUNCTION fire()"));
    }
    assert_ends_as_adopt(&mut db);
    db.expect("SELECT is_called FROM fired", "f");
}

#[test]
fn a_natural_join_keeps_its_rows() {
    let (_database, mut db) = with_payments(
        "CREATE TABLE refunds (order_id int REFERENCES orders); INSERT INTO refunds VALUES (7)",
    );
    for step in steps(&mut db, SCRIPT) {
        db.run(&step);
        db.expect("SELECT amount FROM payments NATURAL JOIN refunds", "-7");
    }
}

/// Only an unindexed table is widened, so no CREATE INDEX CONCURRENTLY waits for the snapshot.
#[test]
fn the_swap_waits_for_a_snapshot_from_before_the_copying_and_writers_go_on() {
    let (database, mut db) = with_payments("ALTER TABLE orders ALTER id TYPE bigint");
    let (all, mut reader) = (steps(&mut db, SCRIPT), database.session());
    let swap = position(&all, "'swap'");
    let pid = reader.run("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT pg_backend_pid()");
    run_all(&mut db, &all[..swap]);
    assert_waits_for(&mut db, &all[swap], "the end of an old snapshot", &pid);
    thread::scope(|scope| {
        scope.spawn(|| db.run(&all[swap]));
        database.session().run("INSERT INTO payments (order_id) VALUES (1)");
        reader.expect("SELECT count(order_id) FROM payments; COMMIT", "100");
    });
    finish(&mut db);
}

#[test]
fn the_swap_waits_for_an_old_snapshot_on_a_standby_that_gives_feedback() {
    let (primary, mut db) = as_owner_alone();
    db.run(&format!("{PAYMENTS}; ALTER TABLE orders ALTER id TYPE bigint"));
    let mut standby = primary.server().backup(&["--write-recovery-conf"]);
    standby.configure("hot_standby_feedback = on\nwal_receiver_status_interval = 1");
    standby.start();
    let (mut reader, mut admin) = (standby.session(), primary.session());
    reader.run("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT");
    let sender = "SELECT pid FROM pg_stat_replication WHERE backend_xmin IS NOT NULL";
    wait_for("feedback", || !admin.run(sender).is_empty());

    let all = steps(&mut db, SCRIPT);
    let swap = position(&all, "'swap'");
    run_all(&mut db, &all[..swap]);
    assert_waits_for(&mut db, &all[swap], "the end of an old snapshot", &admin.run(sender));
    reader.expect("SELECT count(order_id) FROM payments; COMMIT", "100");
    finish(&mut db);
}

#[test]
fn a_subscribers_table_needs_a_key_and_then_misses_no_change() {
    let (publisher, mut source) = as_owner_alone_with("wal_level = logical");
    source.run(
        "CREATE TABLE payments (order_id int, amount int); ALTER TABLE payments REPLICA IDENTITY FULL;
         INSERT INTO payments SELECT n, -n FROM generate_series(1, 100) n; CREATE PUBLICATION p FOR TABLE payments",
    );
    let (subscriber, mut db) = as_owner_alone();
    db.run(&format!("{PAYMENTS}; TRUNCATE payments"));
    subscriber.session().run(&format!(
        "CREATE SUBSCRIPTION s CONNECTION 'host=127.0.0.1 port={} user=postgres' PUBLICATION p",
        publisher.server().port
    ));
    db.fails(SCRIPT, "55000", "is in a subscription and has no key");

    db.run("ALTER TABLE payments ADD PRIMARY KEY (order_id)");
    let rows = "SELECT order_id, amount FROM payments ORDER BY 1";
    for (n, step) in steps(&mut db, SCRIPT).iter().enumerate() {
        db.run(step);
        source.run(&format!(
            "DELETE FROM payments WHERE order_id = {n} + 1; UPDATE payments SET order_id = {n} + 1 WHERE order_id = {n} + 50"
        ));
        wait_for("the changes", || db.run(rows) == source.run(rows));
    }
}

#[test]
fn a_row_that_was_written_past_the_trigger_is_copied_before_the_swap() {
    let (_database, mut db) = with_payments("");
    let all = steps(&mut db, SCRIPT);
    let swap = position(&all, "'swap'");
    run_all(&mut db, &all[..swap]);
    db.run(
        r#"ALTER TABLE payments DISABLE TRIGGER "~snowflake_1";
           UPDATE payments SET order_id = 2, amount = -2 WHERE order_id = 1;
           ALTER TABLE payments ENABLE ALWAYS TRIGGER "~snowflake_1""#,
    );
    run_all(&mut db, &all[swap..]);
    db.expect("SELECT count(*) FROM payments WHERE order_id = -amount", "100");
}

#[test]
fn a_role_with_grants_on_columns_goes_on_working_and_learns_no_key() {
    let (database, mut db) = with_payments(
        "GRANT SELECT (order_id, amount), INSERT (order_id, amount) ON payments TO reader;
         ALTER TABLE orders ADD note text; GRANT UPDATE (note) ON orders TO reader;
         ALTER DEFAULT PRIVILEGES REVOKE EXECUTE ON FUNCTIONS FROM PUBLIC",
    );
    let (all, mut app) = (steps(&mut db, SCRIPT), database.session());
    app.run("SET ROLE reader");
    db.run(&all[0]);
    app.expect("INSERT INTO payments (order_id, amount) VALUES (1, 2) RETURNING *", "1|2|1");
    app.expect("UPDATE orders SET note = ''; SELECT current_setting('snowflake_twin.value')", "");
    let hidden = twin(&mut db, "orders");
    app.fails(&format!("SELECT {hidden} FROM orders"), "42501", "permission denied");

    db.run("REVOKE SELECT (order_id) ON payments FROM reader");
    finish(&mut db);
    app.fails("SELECT order_id FROM payments", "42501", "permission denied");
}

#[test]
fn the_users_search_path_cannot_change_what_the_steps_call() {
    let (_database, mut db) = as_owner();
    db.run(PAYMENTS);
    db.run("CREATE SCHEMA decoy; CREATE FUNCTION decoy.trap() RETURNS int LANGUAGE plpgsql AS $$BEGIN RAISE 'trapped'; END$$");
    for (left, operator, right) in [
        ("tid", "=", "tid"),
        ("int8", "=", "int4"),
        ("text", "<>", "text"),
        ("timestamptz", "<", "timestamptz"),
        ("timestamptz", "+", "interval"),
    ] {
        db.run(&format!(
            "CREATE OR REPLACE FUNCTION decoy.op({left}, {right}) RETURNS bool RETURN decoy.trap() = 0;
             CREATE OPERATOR decoy.{operator} (LEFTARG = {left}, RIGHTARG = {right}, FUNCTION = decoy.op)"
        ));
    }
    for function in [
        "clock_timestamp()",
        "current_setting(text)",
        "set_config(text, text, bool)",
        "pg_sleep_for(interval)",
        "begin_wait(regclass[])",
        "fingerprint(text)",
    ] {
        db.run(&format!("CREATE FUNCTION decoy.{function} RETURNS int RETURN decoy.trap()"));
    }
    db.run(
        "CREATE TYPE decoy.text AS (); CREATE TYPE decoy.int8 AS (); CREATE TYPE decoy.wait AS ()",
    );
    db.run("SET search_path = decoy, public, pg_catalog");
    for step in steps(&mut db, SCRIPT) {
        db.run(&step);
        db.run("INSERT INTO payments (order_id, amount) VALUES (1, -1)");
    }
    db.expect("RESET search_path; SELECT bool_and(order_id = -amount) FROM payments", "t");
}
