//! What the script refuses before it changes anything.

use super::{SCRIPT, UNDO, as_owner, as_owner_alone, run_all, steps};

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
fn each_obstacle_is_named() {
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
        (trigger("NULL").replace("TRIGGER g", "TRIGGER \"é\""), "would fire after"),
        ("CREATE TABLE child () INHERITS (orders)".into(), "partitioning or inheritance"),
        (
            "CREATE TABLE c (o bigint REFERENCES orders) PARTITION BY HASH (o)".into(),
            "has a partitioned table",
        ),
        ("RESET ROLE; CREATE TABLE c (o bigint REFERENCES orders)".into(), "another role's"),
        ("RESET ROLE; CREATE PUBLICATION p FOR TABLE orders".into(), "publication p"),
        (
            "RESET ROLE; REVOKE CREATE ON SCHEMA public FROM owner, \"View Owner\", PUBLIC".into(),
            "cannot create an index",
        ),
        ("CREATE RULE r AS ON UPDATE TO orders DO INSTEAD NOTHING".into(), "rule r"),
        (
            "ALTER TABLE orders ADD CONSTRAINT c CHECK (note > '') NOT VALID".into(),
            "is not validated",
        ),
        (
            "ALTER TABLE orders ADD UNIQUE (note, id) DEFERRABLE".into(),
            "cannot be built concurrently",
        ),
        (
            "CREATE TABLE c (o int GENERATED ALWAYS AS IDENTITY REFERENCES orders)".into(),
            "generates its column o",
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
    db.fails(SCRIPT, "55000", "worker_id is not set");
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
    assert!(db.notices().contains("too late to undo"));
}
