//! Adopting keys whose default calls another ID generator.

use cluster_tests::product::on_stand_in;

use super::{as_owner, as_owner_alone};

/// A generator with pgEdge's layout and signature.
const PGEDGE: &str = "
    CREATE SCHEMA pgedge;
    CREATE FUNCTION pgedge.nextval(seq regclass) RETURNS bigint
        RETURN ((extract(epoch FROM now()) * 1000)::bigint - 1672531200001 << 22) + nextval(seq);
    CREATE TABLE t (id bigserial PRIMARY KEY);
    ALTER TABLE t ALTER id SET DEFAULT pgedge.nextval('t_id_seq');
    INSERT INTO t DEFAULT VALUES";

#[test]
fn the_default_is_replaced_only_under_its_own_layout() {
    let (cluster, _) = as_owner_alone();
    let mut db = cluster.session();
    db.run(PGEDGE);
    for layout in ["twitter", "js53"] {
        db.configure("layout", layout);
        let fitting = if on_stand_in() {
            "configure(layout => 'pgedge'), which fits"
        } else {
            "set snowflake_id.layout to 'pgedge', which fits"
        };
        db.fails("SELECT snowflake_adopt('t', dry_run => true)", "55000", fitting);
    }
    db.configure("layout", "pgedge");
    db.run("SELECT snowflake_adopt('t'); INSERT INTO t DEFAULT VALUES");
    db.expect("SELECT snowflake_worker_id(max(id)), to_regclass('t_id_seq') FROM t", "1|");
}

#[test]
fn a_generator_of_no_known_layout_or_one_that_fails_is_an_obstacle() {
    let (cluster, _) = as_owner();
    let mut db = cluster.session();
    for (default, text) in
        [("abs(1e13::int8)", "that generator"), ("abs(0) / abs(0)", "division by zero")]
    {
        let create = format!("CREATE TABLE t (id bigint PRIMARY KEY DEFAULT {default})");
        db.fails(&format!("{create}; SELECT snowflake_adopt('t')"), "55000", text);
    }
}

#[test]
fn a_sequence_that_only_the_generators_body_names_is_kept() {
    let (cluster, _) = as_owner();
    let mut db = cluster.session();
    db.run(
        "CREATE TABLE t (id serial PRIMARY KEY);
         CREATE FUNCTION next_id() RETURNS int LANGUAGE plpgsql AS $$BEGIN RETURN nextval('t_id_seq'); END$$;
         ALTER TABLE t ALTER id SET DEFAULT next_id(); SELECT snowflake_adopt('t')",
    );
    db.expect("INSERT INTO t DEFAULT VALUES RETURNING snowflake_worker_id(id), next_id()", "1|2");
}

#[test]
fn a_constant_or_a_generated_column_is_no_generator() {
    let (cluster, _) = as_owner();
    let mut db = cluster.session();
    db.run("CREATE TABLE t (a bigint DEFAULT 0, b bigint GENERATED ALWAYS AS (abs(a)) STORED)");
    db.fails("SELECT snowflake_adopt('t', 'a')", "22023", "neither serial nor identity");
    db.fails("SELECT snowflake_adopt('t', 'b')", "22023", "neither serial nor identity");
}

#[test]
fn a_shards_key_counts_as_adopted_extension_only() {
    let (cluster, _) = as_owner();
    let mut db = cluster.session();
    for shard in 0..2 {
        db.run(&format!(
            "CREATE TABLE t{shard} (id bigint PRIMARY KEY DEFAULT snowflake_next_in_shard({shard}, 2)
                                    CHECK (snowflake_shard(id, 2) = {shard}))"
        ));
    }
    db.expect("SELECT count(*) FROM snowflake_adopt('t0')", "0");
    db.run("CREATE TABLE c (a int REFERENCES t0, b int REFERENCES t1)");
    db.expect(
        "SELECT snowflake_adopt_tables('{t0, t1}')",
        "ALTER TABLE public.c ALTER COLUMN a TYPE bigint, ALTER COLUMN b TYPE bigint;",
    );
}
