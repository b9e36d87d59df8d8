//! Adopting keys whose default calls another ID generator.

use cluster_tests::cluster::Cluster;

/// A generator with pgEdge's layout and signature, whose clock stands at 2024-06-01.
const PGEDGE: &str = "
    CREATE SCHEMA pgedge;
    CREATE FUNCTION pgedge.nextval(seq regclass) RETURNS bigint
        RETURN (1717200000000 - 1672531200000 << 22) + nextval(seq);
    CREATE TABLE t (id bigserial PRIMARY KEY);
    ALTER TABLE t ALTER id SET DEFAULT pgedge.nextval('t_id_seq');
    INSERT INTO t DEFAULT VALUES";

#[test]
fn the_default_is_replaced_and_the_notice_shows_a_wrong_layout() {
    for (layout, time) in [("twitter", "2012-04-04 01:42:54.657"), ("pgedge", "2024-06-01 00:00")] {
        let cluster = Cluster::ready(&format!("snowflake_id.layout = {layout}"));
        let mut db = cluster.session();
        db.run(PGEDGE);
        for dry_run in [true, false] {
            db.run(&format!("SELECT snowflake_adopt('t', dry_run => {dry_run})"));
            let notice = db.notices();
            assert!(notice.contains(&format!("decodes to {time}")), "{notice}");
            assert!(notice.contains(&format!("layout \"{layout}\"")), "{notice}");
        }
        db.run("INSERT INTO t DEFAULT VALUES");
        db.expect("SELECT max(id) = snowflake_last(), to_regclass('t_id_seq') FROM t", "t|");
    }
}

#[test]
fn old_ids_must_lie_below_new_ones() {
    let cluster = Cluster::ready("snowflake_id.layout = js53");
    let mut db = cluster.session();
    db.run(PGEDGE);
    db.fails("SELECT snowflake_adopt('t')", "55000", "could run into the existing value");
    assert!(db.notices().contains("is no ID of this layout"));
}

#[test]
fn a_sequence_that_only_the_generators_body_names_is_kept() {
    let cluster = Cluster::ready("");
    let mut db = cluster.session();
    db.run(
        "CREATE TABLE t (id serial PRIMARY KEY);
         CREATE FUNCTION next_id() RETURNS int LANGUAGE plpgsql AS $$BEGIN RETURN nextval('t_id_seq'); END$$;
         ALTER TABLE t ALTER id SET DEFAULT next_id(); SELECT snowflake_adopt('t')",
    );
    assert!(db.notices().contains("public.next_id() of public.t.id; there are no old keys"));
    db.expect("INSERT INTO t DEFAULT VALUES RETURNING snowflake_worker_id(id), next_id()", "1|1");
}

#[test]
fn a_constant_or_a_generated_column_is_no_generator() {
    let cluster = Cluster::ready("");
    let mut db = cluster.session();
    db.run("CREATE TABLE t (a bigint DEFAULT 0, b bigint GENERATED ALWAYS AS (abs(a)) STORED)");
    db.fails("SELECT snowflake_adopt('t', 'a')", "22023", "neither serial nor identity");
    db.fails("SELECT snowflake_adopt('t', 'b')", "22023", "neither serial nor identity");
}

#[test]
fn a_shards_key_counts_as_adopted() {
    let cluster = Cluster::ready("");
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
        "SELECT snowflake_adopt_schema('public')",
        "ALTER TABLE public.c ALTER COLUMN a TYPE bigint, ALTER COLUMN b TYPE bigint;",
    );
}
