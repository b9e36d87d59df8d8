//! A table is ready only if no code in the database can compute with its key.

use super::as_owner;
use super::risks::assert_risks;

const FUNCTIONS: &str =
    "these functions may compute with the key of public.customers: function public.f(";
const TRIGGERS: &str = "these triggers may compute with the key of public.customers: trigger g on";
const VIEWS: &str =
    "these views or rules may compute with the key of public.customers: view public.v,";
const DEFAULTS: &str = "these defaults or generated columns";

fn function(body: &str) -> String {
    format!(
        "CREATE FUNCTION f() RETURNS void LANGUAGE plpgsql AS $f$DECLARE v varchar(10); BEGIN {body}; END$f$"
    )
}

fn trigger(table: &str, body: &str) -> String {
    format!(
        "CREATE FUNCTION g() RETURNS trigger LANGUAGE plpgsql AS $g$BEGIN {body}; RETURN NEW; END$g$;
         CREATE TRIGGER g BEFORE INSERT ON {table} FOR EACH ROW EXECUTE FUNCTION g('updated_at')"
    )
}

#[test]
fn a_function_that_names_the_table_its_sequence_a_view_or_a_referring_table() {
    let after = |first: &str, body| format!("{first}; {}", function(body));
    assert_risks(&[
        (function("SELECT max(id) INTO v FROM customers"), FUNCTIONS),
        (function(r#"INSERT INTO audit SELECT * FROM Public."customers""#), FUNCTIONS),
        (function("EXECUTE $$DELETE FROM $$ || 'customers'"), FUNCTIONS),
        (function("PERFORM currval('customers_id_seq')"), FUNCTIONS),
        (function("DELETE FROM orders"), FUNCTIONS),
        (
            after("CREATE VIEW a AS TABLE customers; CREATE VIEW b AS TABLE a", "PERFORM FROM b"),
            FUNCTIONS,
        ),
        (
            after(
                r#"CREATE VIEW "Все ""клиенты""" AS TABLE customers"#,
                r#"PERFORM FROM "Все ""клиенты""""#,
            ),
            FUNCTIONS,
        ),
        (
            "CREATE FUNCTION f() RETURNS text RETURN (SELECT max(name) FROM customers)".into(),
            FUNCTIONS,
        ),
        (
            "CREATE FUNCTION f(c customers) RETURNS int LANGUAGE sql AS 'SELECT c.id::int'".into(),
            FUNCTIONS,
        ),
        (function("DELETE FROM audit; PERFORM old_customers"), ""),
        (after("CREATE SCHEMA s CREATE TABLE customers ()", "DELETE FROM s.customers"), ""),
    ]);
}

#[test]
fn a_trigger_that_names_the_keys_column_or_uses_the_whole_row() {
    assert_risks(&[
        (trigger("customers", "NEW.name := 'INV-' || NEW.id"), TRIGGERS),
        (trigger("orders", r#"NEW.qty := NEW."buyer""#), TRIGGERS),
        (trigger("customers", "INSERT INTO audit SELECT NEW.*"), TRIGGERS),
        (trigger("customers", "PERFORM '--', to_jsonb(new)"), TRIGGERS),
        (trigger("customers", "NEW.age := lastval()"), TRIGGERS),
        (trigger("customers", "NULL").replace("updated_at", "id"), TRIGGERS),
        (
            trigger("customers", "NULL")
                .replace("BEFORE", "AFTER")
                .replace("FOR EACH ROW", "REFERENCING NEW TABLE t"),
            TRIGGERS,
        ),
        (
            trigger("customers", "NULL").replace("EXECUTE", "WHEN (NEW.id::int > 5) EXECUTE"),
            TRIGGERS,
        ),
        (
            trigger(
                "customers",
                "-- Give the new row with this id a time.\n NEW.updated_at := now()",
            ),
            "",
        ),
        (trigger("customers", "IF TG_OP = 'DELETE' THEN RETURN coalesce(NEW, OLD); END IF"), ""),
        (trigger("orders", "NEW.qty := NEW.id"), ""),
    ]);
}

#[test]
fn a_view_that_does_more_than_pass_on_count_or_compare() {
    let cases = [
        ("SELECT coalesce(max(id), 0)::int FROM customers", VIEWS),
        ("SELECT id * 1000 FROM customers", VIEWS),
        ("SELECT sum(buyer) FROM orders", VIEWS),
        ("SELECT to_json(c) FROM customers c", VIEWS),
        ("SELECT k + 1 FROM (SELECT qty, buyer AS k FROM orders) o", VIEWS),
        ("SELECT k + 1 FROM inner_view", VIEWS),
        ("WITH c(k) AS (SELECT id FROM customers) SELECT (SELECT k::int) FROM c", VIEWS),
        (
            "WITH RECURSIVE r(a, b) AS (SELECT id, 0::int8 FROM customers UNION SELECT b, a FROM r) SELECT -b FROM r",
            VIEWS,
        ),
        ("SELECT -big FROM (SELECT big FROM audit UNION SELECT id FROM customers) u", VIEWS),
        ("SELECT -k FROM inner_view FULL JOIN (SELECT big AS k FROM audit) a USING (k)", VIEWS),
        ("SELECT -k FROM customers, LATERAL (VALUES (0), (id)) x(k)", VIEWS),
        ("SELECT -(SELECT max(id) FROM customers)", VIEWS),
        ("SELECT -id FROM customers GROUP BY id", VIEWS),
        ("SELECT name FROM customers JOIN audit ON small = id", VIEWS),
        ("SELECT name FROM customers JOIN audit ON small::bigint = id", VIEWS),
        ("SELECT n FROM audit WHERE small IN (SELECT id FROM customers)", VIEWS),
        ("SELECT n FROM customers, generate_series(1, id) n", VIEWS),
        ("SELECT currval('customers_id_seq')", VIEWS),
        (
            "SELECT c.id, o.id * 2, age + 1 AS older FROM customers c LEFT JOIN orders o ON buyer = c.id",
            "",
        ),
        (
            "SELECT buyer, count(DISTINCT buyer) + 1, sum(qty), string_agg('', '' ORDER BY buyer) FROM orders GROUP BY 1",
            "",
        ),
        (
            "SELECT k, twice * 2, rank() OVER (PARTITION BY k) FROM inner_view WHERE k IS NOT NULL ORDER BY k",
            "",
        ),
        (
            "SELECT id::snowflake FROM customers WHERE id IN (SELECT big FROM audit) OR id = ANY ('{1}'::int8[])",
            "",
        ),
    ];
    assert_risks(&cases.map(|(query, expected)| {
        let inner = "CREATE VIEW inner_view AS SELECT age * 2 AS twice, id AS k FROM customers";
        (format!("{inner}; CREATE VIEW v AS {query}"), expected)
    }));
}

#[test]
fn a_rule_policy_default_index_or_generated_column_that_does_more() {
    let with_function =
        |result, rest| format!("CREATE FUNCTION me() RETURNS {result} RETURN 1; {rest}");
    assert_risks(&[
        ("ALTER TABLE customers ADD no text UNIQUE GENERATED ALWAYS AS ('INV-' || lpad(id::text, 8, '0')) STORED".into(), DEFAULTS),
        (with_function("int", "ALTER TABLE orders ALTER buyer SET DEFAULT me()"), DEFAULTS),
        ("ALTER TABLE audit ALTER small SET DEFAULT currval('customers_id_seq')".into(), DEFAULTS),
        (with_function("int", "CREATE POLICY p ON orders USING (buyer = me())"), "policies"),
        (with_function("int", "CREATE POLICY p ON audit WITH CHECK (me() IN (SELECT id FROM customers))"), "policies"),
        ("CREATE INDEX ON orders ((buyer % 10))".into(), "indexes"),
        ("CREATE MATERIALIZED VIEW m AS SELECT id::int FROM customers".into(), "materialized view"),
        ("CREATE RULE r AS ON INSERT TO customers DO INSERT INTO audit (small) VALUES (NEW.id)".into(), "rule r"),
        ("CREATE RULE r AS ON INSERT TO customers DO INSERT INTO audit (big) VALUES (NEW.id)".into(), ""),
        (with_function("bigint", "CREATE POLICY p ON orders USING (buyer = me() AND qty > 0)"), ""),
        ("CREATE INDEX ON orders (buyer, (qty + 1)) WHERE buyer IS NOT NULL".into(), ""),
        ("ALTER TABLE audit ALTER big SET DEFAULT nextval('customers_id_seq')".into(), ""),
    ]);
}

#[test]
fn one_risk_lists_twenty_objects_and_counts_the_rest() {
    let (_cluster, mut db) = as_owner();
    db.run("CREATE TABLE t (id bigserial PRIMARY KEY)");
    for n in 1..=25 {
        db.run(&format!("CREATE FUNCTION f{n}() RETURNS void LANGUAGE sql AS 'DELETE FROM t'"));
    }
    let risks = db.run("SELECT unnest(risks) FROM snowflake_survey('public')");
    assert!(risks.lines().count() == 1 && risks.contains("public.f20() and 5 more, so"), "{risks}");
}
