//! Wide columns that seem to hold a key without a foreign key, and what computes with them.

use super::assert_risks;
use crate::adopt::as_owner;

const SEEMS: &str = "a column that seems to hold the key of public.customers";

fn ledger(more: &str) -> String {
    format!(r#"CREATE TABLE "Ledger" (customer_id bigint, n int); {more}"#)
}

#[test]
fn a_rule_that_fails_on_new_ids() {
    let table = |columns| format!("CREATE TABLE t ({columns})");
    let check = "constraint c on public.t rejects the new ID";
    assert_risks(&[
        (table("customer_id bigint CONSTRAINT c CHECK (customer_id::int > 0)"), check),
        (table("customer_id numeric CONSTRAINT c CHECK (customer_id < 1e12)"), check),
        (
            table("customer_ids bigint[] CONSTRAINT c CHECK (customer_ids[1]::int > 0)"),
            "constraint c",
        ),
        (
            "CREATE DOMAIN d AS bigint CHECK (VALUE < 99); CREATE TABLE t (customer_id d)".into(),
            "column customer_id of public.t fails on the new ID",
        ),
        (
            "CREATE TABLE t (customer_id bigint) PARTITION BY RANGE (customer_id);
             CREATE TABLE p PARTITION OF t FOR VALUES FROM (0) TO (99)"
                .into(),
            "no partition of public.t accepts",
        ),
        (
            table("item_type text, item_id bigint CHECK (item_id::int > 0)"),
            "in a column of public.t that can hold the key of any table, constraint",
        ),
    ]);
}

#[test]
fn code_that_computes_or_a_narrow_column_that_refers_to_it() {
    assert_risks(&[
        (ledger(r#"CREATE VIEW v AS SELECT customer_id::int FROM "Ledger""#), SEEMS),
        (ledger(r#"CREATE INDEX ON "Ledger" ((customer_id % 10))"#), SEEMS),
        (
            ledger(r#"CREATE FUNCTION f() RETURNS void LANGUAGE sql AS 'DELETE FROM "Ledger"'"#),
            SEEMS,
        ),
        (
            ledger(
                r#"CREATE TABLE old () INHERITS ("Ledger"); CREATE INDEX ON old ((-customer_id))"#,
            ),
            SEEMS,
        ),
        (
            "CREATE TABLE a (customer_id bigint PRIMARY KEY); CREATE TABLE b (x int REFERENCES a)"
                .into(),
            "column public.b.x refers to a column that seems to hold",
        ),
    ]);
}

#[test]
fn harmless_uses_are_no_risk_extension_only() {
    assert_risks(&[
        (ledger(r#"ALTER TABLE "Ledger" ADD CHECK (customer_id >= 0)"#), ""),
        (
            ledger(
                r#"CREATE VIEW v AS SELECT n + 1 FROM "Ledger" JOIN customers ON id = customer_id"#,
            ),
            "",
        ),
        ("CREATE TABLE t (order_id bigint CHECK (order_id::int > 0))".into(), ""),
        ("CREATE TABLE t (item_type text, item_id bigint CHECK (item_id >= 0))".into(), ""),
    ]);
}

#[test]
fn a_guess_is_never_an_obstacle() {
    let (_cluster, mut db) = as_owner();
    db.run(
        "CREATE TABLE orders (id bigserial PRIMARY KEY);
         CREATE TABLE t (order_id bigint CHECK (order_id::int > 0));
         SELECT snowflake_adopt('orders')",
    );
    assert!(db.notices().contains("constraint t_order_id_check on public.t rejects the new ID"));
    db.fails("INSERT INTO t VALUES (snowflake_next())", "22003", "out of range");
}
