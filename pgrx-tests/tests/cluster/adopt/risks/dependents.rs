//! What depends on a key without being a function, trigger, view or index, and what names its sequence in a string.

use super::assert_risks;

#[test]
fn a_sequence_that_is_named_in_a_string() {
    let default = |value| format!("ALTER TABLE audit ALTER big SET DEFAULT {value}");
    let named = "names sequence public.customers_id_seq in a string";
    assert_risks(&[
        (default("nextval('customers_id_seq'::text)"), "default value for column big of table public.audit names"),
        (default(r#"nextval('Public."customers_id_seq"'::varchar)"#), named),
        (default("currval(pg_get_serial_sequence('customers', 'id'))"), named),
        (
            format!(
                "CREATE FUNCTION draw(seq name) RETURNS bigint RETURN nextval(seq::text); {}",
                default("draw('customers_id_seq')")
            ),
            named,
        ),
        (
            format!(r#"ALTER SEQUENCE customers_id_seq RENAME TO "Номер 1"; {}"#, default(r#"nextval('"Номер 1"'::text)"#)),
            "in a string",
        ),
        ("CREATE DOMAIN d AS bigint DEFAULT nextval('customers_id_seq'::text)".into(), named),
        ("CREATE VIEW v AS SELECT currval('customers_id_seq'::text)".into(), named),
        ("CREATE FUNCTION f() RETURNS bigint RETURN nextval('customers_id_seq'::text)".into(), named),
        ("CREATE POLICY p ON audit USING (big = currval('customers_id_seq'::text))".into(), named),
        (
            "CREATE SEQUENCE shared; ALTER TABLE customers ALTER id SET DEFAULT nextval('shared'::text);
             CREATE VIEW v AS SELECT currval('shared')"
                .into(),
            "view public.v",
        ),
        ("ALTER TABLE customers ALTER id SET DEFAULT nextval('customers_id_seq'::text)".into(), ""),
        (default("nextval('orders_id_seq'::text) + length('customers')"), ""),
        (format!("CREATE SCHEMA s; {}", default("nextval('s.customers_id_seq'::text)")), ""),
    ]);
}

#[test]
fn any_other_kind_of_object_that_computes_or_that_is_unknown() {
    assert_risks(&[
        ("CREATE STATISTICS s ON (id::int) FROM customers", "statistics object public.s"),
        (
            "CREATE TABLE t (c bigint REFERENCES customers) PARTITION BY HASH ((c::int))",
            "table public.t",
        ),
        (
            "ALTER TABLE customers ADD CONSTRAINT c CHECK ((to_jsonb(customers) ->> 'id')::int > 0)",
            "constraint c",
        ),
        ("CREATE TABLE archive (gone customers[])", "table public.archive"),
        ("CREATE CAST (customers AS text) WITH INOUT", "cast from public.customers to text"),
        ("CREATE DOMAIN d AS regclass DEFAULT 'customers'", "type public.d"),
        (
            "CREATE FUNCTION g() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NULL; END';
             CREATE TRIGGER g AFTER INSERT ON audit EXECUTE FUNCTION g('customers')",
            "function public.g()",
        ),
        (
            "CREATE STATISTICS s ON id, age FROM customers; ALTER TABLE customers ADD CHECK (id > 0)",
            "",
        ),
    ]);
}

#[test]
fn the_row_filter_of_a_publication() {
    let (_cluster, mut db) = crate::adopt::as_owner();
    db.run("CREATE TABLE t (id bigserial PRIMARY KEY)");
    // PostgreSQL 14 has no row filters.
    let has_filters = db.number("SHOW server_version_num") >= 150_000;
    let filter = if has_filters { "WHERE (id::int > 0)" } else { "" };
    db.run(&format!("CREATE PUBLICATION p FOR TABLE t {filter}"));
    let risks = db.run("SELECT risks FROM snowflake_survey('public')");
    assert_eq!(risks.contains("in publication p"), has_filters, "{risks}");
}
