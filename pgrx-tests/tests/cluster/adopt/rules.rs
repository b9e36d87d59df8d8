//! Checks, bounds, indexes and generated columns: refused if inserts would fail, and only then.

use super::as_owner;

/// Each rule is tried with rows in the table, and with none.
const FILLS: [&str; 2] = ["INSERT INTO t SELECT FROM generate_series(1, 3)", ""];

#[test]
fn a_rule_that_would_fail_every_insert_is_refused_by_name() {
    let (_cluster, mut db) = as_owner();
    let table = |more| format!("CREATE TABLE t (id bigserial, k int NOT NULL DEFAULT 5 {more}");
    for (rule, name) in [
        (", CONSTRAINT c CHECK (id + k < 1000000))", "constraint c on public.t"),
        (", cap int DEFAULT 900, CONSTRAINT c CHECK (id < cap))", "constraint c"),
        (", s text DEFAULT 'a', CONSTRAINT c CHECK (id < 99 AND s IN ('a', 'b')))", "constraint c"),
        (", CONSTRAINT c CHECK (length(id::text) < 9))", "constraint c"),
        (", g int GENERATED ALWAYS AS (id) STORED)", "generated column g of public.t"),
        (", g varchar(12) GENERATED ALWAYS AS ('no' || id::text) STORED)", "generated column g"),
        (
            ", g bigint GENERATED ALWAYS AS (id + k) STORED CONSTRAINT c CHECK (g < 999))",
            "constraint c",
        ),
        (
            ", d date DEFAULT '2020-01-01', length int GENERATED ALWAYS AS (k) STORED,
               text int GENERATED ALWAYS AS (k) STORED, year int GENERATED ALWAYS AS (k) STORED,
               CONSTRAINT c CHECK (length(id::text) < 9 AND extract(year FROM d) > 0))",
            "constraint c",
        ),
        ("); CREATE INDEX i ON t ((id::int))", "index public.i on public.t"),
        ("); CREATE INDEX i ON t (k) WHERE id::int > k", "index public.i"),
        ("); CREATE INDEX i ON t ((id * 1000)) WHERE k = 5", "index public.i"),
        (
            ", CONSTRAINT x EXCLUDE USING gist (int4range(id::int, id::int + 1) WITH &&))",
            "index public.x",
        ),
        (
            ") PARTITION BY RANGE (id, k);
             CREATE TABLE p PARTITION OF t FOR VALUES FROM (0, 0) TO (1000000, 0)",
            "no partition of public.t",
        ),
        (
            ") PARTITION BY RANGE (id); CREATE TABLE rest PARTITION OF t DEFAULT;
             CREATE TABLE p PARTITION OF t FOR VALUES FROM (0) TO (1000000)",
            "no partition of public.t but the default one accepts",
        ),
        (
            ") PARTITION BY RANGE (k, id);
             CREATE TABLE p PARTITION OF t FOR VALUES FROM (5, 0) TO (5, 1000000)",
            "no partition of public.t",
        ),
        (
            ") PARTITION BY LIST (k);
             CREATE TABLE p PARTITION OF t FOR VALUES IN (5) PARTITION BY RANGE (id);
             CREATE TABLE q PARTITION OF p FOR VALUES FROM (0) TO (1000000)",
            "no partition of public.p",
        ),
        (
            ") PARTITION BY RANGE (k);
             CREATE TABLE p PARTITION OF t (CONSTRAINT c CHECK (id < 99)) FOR VALUES FROM (5) TO (9)",
            "constraint c on public.p",
        ),
        (
            ", UNIQUE (id)); CREATE DOMAIN d AS bigint CHECK (VALUE < 999);
             CREATE TABLE c (ref d REFERENCES t (id))",
            "column ref of public.c",
        ),
    ] {
        for fill in FILLS {
            let set_up = format!("BEGIN; {}; {fill}", table(rule));
            for dry_run in [true, false] {
                db.run(&set_up);
                let call = format!("SELECT snowflake_adopt('t', 'id', {dry_run}) -- {set_up}");
                db.fails(&call.replace('\n', " "), "55000", name);
                db.run("ROLLBACK");
            }
        }
    }
}

#[test]
fn a_rule_that_new_ids_can_meet_is_no_obstacle() {
    let (_cluster, mut db) = as_owner();
    db.run(
        "CREATE FUNCTION slug() RETURNS trigger LANGUAGE plpgsql AS
             $$BEGIN NEW.slug := 'p' || NEW.id; RETURN NEW; END$$",
    );
    for rule in [
        "serial PRIMARY KEY, parent_id int REFERENCES t, CHECK (parent_id <> id))",
        "serial PRIMARY KEY, parent_id int DEFAULT 1 REFERENCES t, CHECK (parent_id <= id));
         INSERT INTO t DEFAULT VALUES",
        "serial PRIMARY KEY); CREATE TABLE pairs (a int REFERENCES t, b int REFERENCES t, CHECK (a > b))",
        "serial PRIMARY KEY);
         CREATE TABLE arcs (a int REFERENCES t, b int REFERENCES t, CHECK (num_nonnulls(a, b) = 1))",
        "serial, slug text, CHECK (slug = 'p' || id));
         CREATE TRIGGER slug BEFORE INSERT ON t FOR EACH ROW EXECUTE FUNCTION slug()",
        "serial, mail text DEFAULT 'a', CHECK (id < 99 OR mail IS NOT NULL))",
        "bigserial, bucket int GENERATED ALWAYS AS (id % 16) STORED)",
        "bigserial); CREATE INDEX ON t ((id::int)) WHERE id < 1000000",
        "serial); CREATE INDEX ON t ((id % 10), (id::text))",
        "bigserial); CREATE TABLE old (CHECK (id < 99)) INHERITS (t)",
        "bigserial) PARTITION BY HASH (id);
         CREATE TABLE p PARTITION OF t FOR VALUES WITH (MODULUS 2, REMAINDER 0) PARTITION BY RANGE (id);
         CREATE TABLE p_all PARTITION OF p FOR VALUES FROM (0) TO (MAXVALUE);
         CREATE TABLE q PARTITION OF t FOR VALUES WITH (MODULUS 2, REMAINDER 1)",
        "bigserial, k int DEFAULT 5) PARTITION BY RANGE (id, k);
         CREATE TABLE p PARTITION OF t (CHECK (id < 99)) FOR VALUES FROM (0, 0) TO (99, 0);
         CREATE TABLE q PARTITION OF t FOR VALUES FROM (99, 0) TO (MAXVALUE, MAXVALUE)",
        "bigserial, year int DEFAULT 2) PARTITION BY RANGE (year);
         CREATE TABLE p PARTITION OF t (CHECK (id < 99)) FOR VALUES FROM (1) TO (2);
         CREATE TABLE q PARTITION OF t FOR VALUES FROM (2) TO (3);
         INSERT INTO t (year) VALUES (1), (2)",
    ] {
        for fill in FILLS {
            db.run(&format!(
                "BEGIN; CREATE TABLE t (id {rule}; {fill}; SELECT snowflake_adopt('t', 'id')"
            ));
            db.expect("INSERT INTO t DEFAULT VALUES RETURNING snowflake_worker_id(id)", "1");
            db.run("ROLLBACK");
        }
    }
}

#[test]
fn the_newest_rows_decide_and_a_mixed_result_is_a_warning() {
    let (_cluster, mut db) = as_owner();
    db.run(
        "CREATE TABLE t (id serial PRIMARY KEY, mail text, CONSTRAINT c CHECK (id < 999 OR mail IS NOT NULL));
         INSERT INTO t SELECT FROM generate_series(1, 500)",
    );
    db.fails("SELECT snowflake_adopt('t')", "55000", "constraint c");
    db.run("INSERT INTO t (mail) VALUES ('a'); SELECT snowflake_adopt('t')");
    assert!(db.notices().contains("WARNING: constraint c on public.t rejects a new ID in some"));
}

/// A view with the name and the columns of TimescaleDB's stands in for that extension.
#[test]
fn a_hypertable_needs_chunks_that_suit_new_ids() {
    let (cluster, mut db) = as_owner();
    db.run("CREATE TABLE t (id serial PRIMARY KEY)");
    let set_interval = |interval| {
        cluster.session().run(&format!(
            "CREATE SCHEMA IF NOT EXISTS timescaledb_information;
             CREATE OR REPLACE VIEW timescaledb_information.dimensions AS SELECT 'public'::name AS hypertable_schema,
                 't'::name AS hypertable_name, 'id'::name AS column_name, ({interval})::bigint AS integer_interval;
             GRANT USAGE ON SCHEMA timescaledb_information TO PUBLIC; GRANT SELECT ON timescaledb_information.dimensions TO PUBLIC"
        ))
    };
    set_interval("100000");
    db.fails("SELECT snowflake_adopt('t')", "55000", "first change column id to bigint and run");
    db.run("ALTER TABLE t ALTER id TYPE bigint");
    db.fails(
        "SELECT snowflake_adopt('t')",
        "55000",
        "first run SELECT set_chunk_time_interval('public.t', 362387865600000::bigint)",
    );
    set_interval("86400000::bigint << 22");
    db.run("SELECT snowflake_adopt('t')");
}
