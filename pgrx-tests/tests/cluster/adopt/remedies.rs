//! Following the remedy of each obstacle that the catalog shows.

use super::as_owner;

/// A schema that is in the way of adopting `t`, the remedy in the message, and that remedy as SQL.
const OBSTACLES: &[(&str, &str, &str)] = &[
    (
        "CREATE MATERIALIZED VIEW m AS SELECT id FROM t",
        "drop it before adopting",
        "DROP MATERIALIZED VIEW m",
    ),
    (
        "RESET ROLE; CREATE TABLE u (); CREATE POLICY p ON u USING (EXISTS (SELECT id FROM t))",
        "adopt as a role that has the rights of that table's owner",
        "RESET ROLE; ALTER TABLE u OWNER TO \"View Owner\"",
    ),
    (
        "RESET ROLE; CREATE TABLE c (ref int REFERENCES t)",
        "adopt as a role that has its rights",
        "RESET ROLE; ALTER TABLE c OWNER TO \"View Owner\"",
    ),
    (
        "CREATE TABLE c (old t)",
        "change that column to another type first",
        "ALTER TABLE c ALTER old TYPE jsonb USING to_jsonb(old)",
    ),
    (
        "CREATE DOMAIN d AS int; CREATE TABLE c (ref d REFERENCES t)",
        "or to a domain over bigint",
        "CREATE DOMAIN wide AS bigint; ALTER TABLE c ALTER ref TYPE wide",
    ),
    (
        "CREATE TABLE c (ref int REFERENCES t) PARTITION BY HASH (ref)",
        "move the data to a table in which it is a bigint",
        "DROP TABLE c; CREATE TABLE c (ref bigint REFERENCES t) PARTITION BY HASH (ref)",
    ),
    (
        "CREATE TABLE c (ref int REFERENCES t);
         RESET ROLE; CREATE FOREIGN DATA WRAPPER w; CREATE SERVER s FOREIGN DATA WRAPPER w;
         CREATE FOREIGN TABLE f () INHERITS (c) SERVER s; ALTER TABLE f OWNER TO owner",
        "and then here, in its topmost table",
        "ALTER TABLE c ALTER ref TYPE bigint",
    ),
    (
        "ALTER TABLE t ALTER id DROP DEFAULT; DROP SEQUENCE t_id_seq;
         ALTER TABLE t ALTER id ADD GENERATED ALWAYS AS IDENTITY; CREATE TABLE c (n int DEFAULT nextval('t_id_seq'))",
        "remove that use first",
        "ALTER TABLE c ALTER n DROP DEFAULT",
    ),
    (
        "ALTER TABLE t ADD code text, ADD UNIQUE (code) INCLUDE (id); CREATE TABLE c (code text REFERENCES t (code))",
        "needs index public.t_code_id_key, which includes column id, so drop it before adopting",
        "ALTER TABLE c DROP CONSTRAINT c_code_fkey",
    ),
    (
        "CREATE TABLE c (ref int REFERENCES t, n int, UNIQUE (ref, n)) PARTITION BY LIST (n);
         CREATE TABLE c1 PARTITION OF c DEFAULT;
         CREATE TABLE d (ref int, n int, CONSTRAINT f FOREIGN KEY (ref, n) REFERENCES c1 (ref, n))",
        "straight to partition public.c1, so drop it before adopting",
        "ALTER TABLE d DROP CONSTRAINT f",
    ),
    (
        "RESET ROLE; CREATE FUNCTION f() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NEW; END';
         CREATE TRIGGER g BEFORE INSERT ON t FOR EACH ROW EXECUTE FUNCTION f(); REVOKE ALL ON FUNCTION f FROM PUBLIC",
        "grant the caller EXECUTE on public.f()",
        "RESET ROLE; GRANT EXECUTE ON FUNCTION f TO owner",
    ),
];

#[test]
fn adoption_works_after_each_remedy() {
    let (database, _) = as_owner();
    let mut db = database.session();
    for (obstacle, text, remedy) in OBSTACLES {
        db.run(&format!(
            "BEGIN; SET ROLE owner; CREATE TABLE t (id serial PRIMARY KEY); {obstacle}; SET ROLE owner; SAVEPOINT s"
        ));
        db.fails("SELECT snowflake_adopt('t')", "55000", text);
        db.run(&format!("ROLLBACK TO s; {remedy}; SET ROLE owner; SELECT snowflake_adopt('t')"));
        db.expect("INSERT INTO t DEFAULT VALUES RETURNING snowflake_worker_id(id); ROLLBACK", "1");
    }
}

#[test]
fn a_key_that_refers_to_another_follows_that() {
    let (_database, mut db) = as_owner();
    db.run("CREATE TABLE p (id serial PRIMARY KEY); CREATE TABLE t (id serial PRIMARY KEY REFERENCES p)");
    db.fails(
        "SELECT snowflake_adopt('t')",
        "55000",
        "drop the column's default, and adopt the referenced",
    );
    db.run("ALTER TABLE t ALTER id DROP DEFAULT; SELECT snowflake_adopt('p')");
    db.run("WITH new AS (INSERT INTO p DEFAULT VALUES RETURNING id) INSERT INTO t TABLE new");
}
