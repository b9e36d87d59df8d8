//! What the script refuses before it changes anything.

use super::{
    CATALOG, PAYMENTS, SCRIPT, UNDO, as_owner, as_owner_alone, assert_catalog,
    assert_ends_as_adopt, catalog_when_adopted, finish, run_all, steps,
};

const ORDERS: &str =
    "CREATE TABLE orders (id serial PRIMARY KEY, note text); CREATE TABLE history (LIKE orders)";

fn function(body: &str) -> String {
    format!(
        "CREATE FUNCTION f() RETURNS trigger LANGUAGE plpgsql AS $$DECLARE a int; b text; BEGIN {body}; RETURN NEW; END$$"
    )
}

fn trigger(body: &str) -> String {
    function(body) + "; CREATE TRIGGER g BEFORE UPDATE ON orders FOR EACH ROW EXECUTE FUNCTION f()"
}

#[test]
fn code_that_goes_by_position_and_bad_arguments_are_refused() {
    let (cluster, _) = as_owner_alone();
    let mut db = cluster.session();
    let positional = "public.f() may use the rows of public.orders by position";
    for (obstacle, text) in [
        (trigger("INSERT INTO history SELECT NEW.*"), positional),
        (trigger("EXECUTE 'INSERT INTO history SELECT ($1).note' USING OLD"), positional),
        (function("INSERT INTO history SELECT * FROM orders"), positional),
        (function("DELETE FROM orders RETURNING * INTO a, b"), positional),
        (function("INSERT INTO Public.\"orders\" VALUES (1, 'x')"), positional),
        (function("INSERT INTO history TABLE orders"), positional),
        (
            "CREATE FUNCTION f() RETURNS orders LANGUAGE sql AS 'SELECT 1, note FROM history'"
                .into(),
            positional,
        ),
    ] {
        db.run(&format!("BEGIN; SET ROLE owner; {ORDERS}; {obstacle}; SET ROLE owner"));
        db.fails(SCRIPT, "55000", text);
        db.run("ROLLBACK");
    }
    db.run(ORDERS);
    db.fails("SELECT snowflake_adoption_script('orders', NULL)", "22023", "NULL");
    db.fails(
        "SELECT snowflake_adoption_script('history')",
        "22023",
        "no single-column primary key",
    );
    db.configure("worker_id", "-1");
    db.fails(SCRIPT, "55000", "is not set");
}

#[test]
fn code_that_goes_by_names_is_only_a_risk() {
    let (_cluster, mut db) = as_owner();
    for code in [
        trigger("IF ROW(NEW.*) IS DISTINCT FROM ROW(OLD.*) THEN NEW.note := now(); END IF"),
        trigger("INSERT INTO history VALUES (NEW.id * 2, to_jsonb(NEW))"),
        function(
            "SELECT count(*) INTO a FROM orders; INSERT INTO orders (note) VALUES ('x'); LOCK TABLE orders",
        ),
    ] {
        db.run(&format!("BEGIN; {ORDERS}; {code}; {SCRIPT}; ROLLBACK"));
        assert!(db.notices().contains("may compute with the key"));
    }
}

#[test]
fn two_scripts_do_not_share_a_table_and_no_view_may_use_a_twin() {
    let (_cluster, mut db) = as_owner();
    db.run(&format!(
        "{ORDERS}; CREATE TABLE goods (id serial PRIMARY KEY); CREATE TABLE lines (o int REFERENCES orders, g int REFERENCES goods)"
    ));
    let all = steps(&mut db, SCRIPT);
    run_all(&mut db, &all[..1]);
    db.fails(&SCRIPT.replace("orders", "goods"), "55000", "belongs to the script for another key");
    db.run("CREATE VIEW v AS TABLE lines");
    db.fails(SCRIPT, "55000", "view public.v uses the temporary column");
    db.run("DROP VIEW v");
    let undo = steps(&mut db, UNDO);
    run_all(&mut db, &undo);
    db.run(&SCRIPT.replace("orders", "goods"));
}

#[test]
fn an_unfinished_attempt_stops_ordinary_adoption_and_a_finished_one_cannot_be_undone() {
    let (_cluster, mut db) = as_owner();
    db.run(ORDERS);
    let all = steps(&mut db, SCRIPT);
    run_all(&mut db, &all[..1]);
    let unfinished = "an online adoption of public.orders is unfinished";
    db.fails("SELECT snowflake_adopt('orders')", "55000", unfinished);
    assert!(db.run("SELECT obstacles FROM snowflake_survey('public')").contains(unfinished));
    run_all(&mut db, &all[1..]);
    db.expect(UNDO, "");
    assert!(db.notices().contains("is already adopted, so it is too late to undo"));
}

/// A schema that is in the way, part of the message, and the remedy that the message names.
/// `RESET ROLE` makes the rest a superuser's.
const OBSTACLES: &[(&str, &str, &str)] = &[
    (
        "CREATE TRIGGER é BEFORE UPDATE ON orders FOR EACH ROW EXECUTE FUNCTION suppress_redundant_updates_trigger()",
        "would fire after",
        "ALTER TRIGGER é ON orders RENAME TO e",
    ),
    (
        "ALTER TABLE payments ADD twice int GENERATED ALWAYS AS (2 * amount) STORED;
         CREATE FUNCTION f() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NULL; END';
         CREATE TRIGGER t AFTER UPDATE OF twice ON payments FOR EACH ROW EXECUTE FUNCTION f()",
        "would fire for updates that leave its generated column twice alone",
        "CREATE OR REPLACE TRIGGER t AFTER UPDATE OF amount ON payments FOR EACH ROW EXECUTE FUNCTION f()",
    ),
    ("CREATE TABLE c () INHERITS (payments)", "detach it", "ALTER TABLE c NO INHERIT payments"),
    (
        "CREATE TABLE c (o int REFERENCES orders, n int) PARTITION BY HASH (n)",
        "move its rows to an ordinary table",
        "DROP TABLE c; CREATE TABLE c (o int REFERENCES orders, n int)",
    ),
    (
        "CREATE TABLE c (o bigint REFERENCES orders) PARTITION BY HASH (o)",
        "has a partitioned table",
        "ALTER TABLE c DROP CONSTRAINT c_o_fkey",
    ),
    (
        "RESET ROLE; CREATE TABLE c (o bigint REFERENCES orders)",
        "another role's",
        "RESET ROLE; ALTER TABLE c OWNER TO \"View Owner\"",
    ),
    (
        "RESET ROLE; CREATE TABLE c (n int PRIMARY KEY); INSERT INTO c TABLE orders;
         ALTER TABLE payments ADD FOREIGN KEY (order_id) REFERENCES c",
        "grant the caller REFERENCES on public.c",
        "RESET ROLE; GRANT REFERENCES, SELECT ON c TO owner",
    ),
    (
        "RESET ROLE; CREATE PUBLICATION p FOR ALL TABLES",
        "publication p",
        "RESET ROLE; DROP PUBLICATION p; CREATE PUBLICATION p",
    ),
    (
        "RESET ROLE; REVOKE CREATE ON SCHEMA public FROM owner, \"View Owner\", PUBLIC",
        "cannot create an index",
        "RESET ROLE; GRANT CREATE ON SCHEMA public TO owner",
    ),
    (
        "REVOKE UPDATE ON payments FROM owner",
        "grant the owner SELECT, UPDATE and TRIGGER",
        "GRANT UPDATE ON payments TO owner",
    ),
    ("CREATE RULE r AS ON UPDATE TO orders DO INSTEAD NOTHING", "rule r", "DROP RULE r ON orders"),
    (
        "ALTER TABLE payments ADD CONSTRAINT c CHECK (amount < 0) NOT VALID",
        "is not validated",
        "ALTER TABLE payments VALIDATE CONSTRAINT c",
    ),
    (
        "ALTER TABLE payments ADD CONSTRAINT c UNIQUE (amount, order_id) DEFERRABLE",
        "cannot be built concurrently",
        "ALTER TABLE payments DROP CONSTRAINT c",
    ),
    (
        "CREATE TABLE c (o int GENERATED ALWAYS AS IDENTITY REFERENCES orders)",
        "generates its column o",
        "ALTER TABLE c ALTER o DROP IDENTITY",
    ),
    (
        "GRANT SELECT (order_id) ON payments TO reader WITH GRANT OPTION;
         SET ROLE reader; GRANT SELECT (order_id) ON payments TO PUBLIC",
        "grant on column order_id that its owner did not make",
        "SET ROLE reader; REVOKE SELECT (order_id) ON payments FROM PUBLIC",
    ),
    (
        "RESET ROLE; CREATE STATISTICS s ON order_id, amount FROM payments",
        "statistics object public.s could not be created again",
        "RESET ROLE; ALTER STATISTICS s OWNER TO \"View Owner\"",
    ),
    (
        "CREATE VIEW v AS SELECT id FROM orders;
         RESET ROLE; DO $$BEGIN EXECUTE format('REVOKE TEMP ON DATABASE %I FROM PUBLIC', current_database()); END$$",
        "grant the caller TEMP",
        "RESET ROLE; DO $$BEGIN EXECUTE format('GRANT TEMP ON DATABASE %I TO owner', current_database()); END$$",
    ),
    (
        "CREATE VIEW v AS SELECT id FROM orders; CREATE VIEW w AS SELECT repeat('x', id + 1) FROM v",
        "view public.w does not work with bigint (function repeat(text, bigint) does not exist)",
        "CREATE OR REPLACE VIEW w AS SELECT repeat('x', (id::bigint + 1)::int) FROM v",
    ),
    (
        "CREATE POLICY p ON payments USING (EXISTS (SELECT FROM orders WHERE chr(id) = 'a'))",
        "policy p on table public.payments does not work with bigint",
        "ALTER POLICY p ON payments USING (EXISTS (SELECT FROM orders WHERE id = 97))",
    ),
    (
        "CREATE STATISTICS s ON chr(order_id), amount FROM payments",
        "statistics object public.s does not work with bigint",
        "DROP STATISTICS s",
    ),
    (
        "ALTER TABLE payments ADD due date DEFAULT current_date + 2 CONSTRAINT c CHECK (due > current_date)",
        "constraint c on public.payments rejects an old row now or within a week",
        "UPDATE payments SET due = due + 100",
    ),
    (
        "ALTER TABLE payments ADD made timestamptz DEFAULT clock_timestamp() CONSTRAINT c CHECK (made >= now())",
        "constraint c on public.payments rejects an old row",
        "ALTER TABLE payments DROP CONSTRAINT c",
    ),
    (
        "CREATE SCHEMA app; CREATE TABLE app.limits AS SELECT 5 AS n; SET LOCAL search_path = public, app;
         CREATE FUNCTION fits(int) RETURNS bool LANGUAGE plpgsql AS 'BEGIN RETURN $1 < n FROM limits; END';
         ALTER TABLE payments ADD CONSTRAINT c CHECK (fits(amount))",
        "constraint c on public.payments fails on an old row (relation \"limits\" does not exist)",
        "ALTER FUNCTION fits SET search_path = app",
    ),
];

#[test]
fn each_obstacle_is_named_before_any_change_and_its_remedy_works() {
    for (obstacle, text, remedy) in OBSTACLES {
        let (database, _) = as_owner();
        let mut db = database.session();
        db.run(&format!("SET ROLE owner; {PAYMENTS}; {obstacle}; SET ROLE owner"));
        let before = db.run(CATALOG);
        let error = db.fails(SCRIPT, "55000", text);
        assert_catalog(&mut db, &before);
        if error.detail().unwrap().lines().all(|it| it.contains("or use snowflake_adopt")) {
            catalog_when_adopted(&mut db);
        }
        db.run(&format!("{remedy}; SET ROLE owner"));
        assert_ends_as_adopt(&mut db);
    }
}

#[test]
fn forced_row_level_security_needs_a_role_that_bypasses_it() {
    let (database, mut db) = as_owner_alone();
    db.run(&format!(
        "{PAYMENTS}; CREATE POLICY p ON orders USING (id = 1); CREATE POLICY p ON payments USING (order_id = 1);
         ALTER TABLE orders ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY;
         ALTER TABLE payments ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY"
    ));
    let error = db.fails(SCRIPT, "55000", "a role that has BYPASSRLS and the owner's rights");
    assert!(!error.to_string().contains("snowflake_adopt"), "{error}");
    database.session().run("ALTER ROLE owner BYPASSRLS");
    assert_ends_as_adopt(&mut db);
    db.expect("SELECT count(*) FROM payments WHERE order_id = -amount", "100");
}

#[test]
fn an_index_whose_build_failed_is_refused() {
    let (_database, mut db) = super::with_payments("");
    let build = "CREATE UNIQUE INDEX CONCURRENTLY broken ON payments (sign(order_id::numeric))";
    db.fails(build, "23505", "broken");
    db.fails(SCRIPT, "55000", "index public.broken is not valid");
    db.run("DROP INDEX broken");
    finish(&mut db);
}

#[test]
fn a_statement_timeout_is_refused_with_the_set_in_the_hint() {
    let (_database, mut db) = super::with_payments("");
    let all = steps(&mut db, SCRIPT);
    db.run("SET statement_timeout = '1h'");
    db.fails(&all[0], "55000", "statement_timeout would cancel");
    let error = db.fails(SCRIPT, "55000", "statement_timeout would cancel");
    assert!(error.hint().unwrap().contains("Run SET statement_timeout = 0 in"));
    db.expect(UNDO, "");
    db.run("SET statement_timeout = 0");
    assert_ends_as_adopt(&mut db);
}

#[test]
fn a_read_only_transaction_is_told_why_it_cannot_write_the_script() {
    let (_database, mut db) = super::with_payments("");
    db.fails(&format!("SET TRANSACTION READ ONLY; {SCRIPT}"), "25006", "rolls that back");
}
