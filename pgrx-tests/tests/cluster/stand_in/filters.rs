//! Filters and order by time, on tables that also have keys from before a migration.

use cluster_tests::cluster::Cluster;

use super::with_stand_in;

/// 1,000 old keys, and an ID for each of the last 3,000 days.
const ADOPTED: &str = "
    CREATE TABLE t (id bigint PRIMARY KEY);
    INSERT INTO t SELECT generate_series(1, 1000);
    INSERT INTO t SELECT snowflake_min(now() - n * interval '1 day') FROM generate_series(0, 2999) n;
    ANALYZE t";

const LAST_DAYS: &str = "tstzrange(now() - interval '60 hours', NULL)";

#[test]
fn within_uses_the_index_and_prunes_partitions() {
    let (_cluster, mut db) = with_stand_in(Cluster::blank());
    db.run(ADOPTED);
    db.run(
        "CREATE TABLE parts (id bigint) PARTITION BY RANGE (id);
         CREATE TABLE past PARTITION OF parts FOR VALUES FROM (MINVALUE) TO (snowflake_min('2020-01-01'));
         CREATE TABLE present PARTITION OF parts FOR VALUES FROM (snowflake_min('2020-01-01')) TO (MAXVALUE);
         SET plan_cache_mode = force_generic_plan",
    );
    for layout in ["", ", 'twitter'"] {
        db.run(&format!(
            "DEALLOCATE ALL;
             PREPARE keyed (tstzrange) AS SELECT count(*) FROM t WHERE snowflake_within(id, $1{layout});
             PREPARE parted (tstzrange) AS SELECT FROM parts WHERE snowflake_within(id, $1{layout})"
        ));
        let literal =
            format!("SELECT count(*) FROM t WHERE snowflake_within(id, {LAST_DAYS}{layout})");
        for query in [literal, format!("EXECUTE keyed({LAST_DAYS})")] {
            let plan = db.run(&format!("EXPLAIN {query}"));
            assert!(plan.contains("Index Cond: ((id >= ") && !plan.contains("Filter"), "{plan}");
            db.expect(&query, "3");
        }
        let plan = db.run(&format!("EXPLAIN EXECUTE parted({LAST_DAYS})"));
        assert!(plan.contains(" on present") && !plan.contains(" on past"), "{plan}");
    }
}

#[test]
fn no_delete_by_time_takes_an_old_key() {
    let (_cluster, mut db) = with_stand_in(Cluster::blank());
    db.run(ADOPTED);
    let delete = |condition: &str| {
        format!(
            "BEGIN; DELETE FROM t WHERE {condition}; SELECT count(*), count(*) FILTER (WHERE id <= 1000) FROM t; ROLLBACK"
        )
    };
    let by_time = "snowflake_time(id) < now() - interval '60 hours'";
    db.fails(&format!("DELETE FROM t WHERE {by_time}"), "22023", "before a migration");
    for checks in ["on", "off"] {
        db.run(&format!("SET check_function_bodies = {checks}"));
        for condition in [
            "(snowflake_parse(id)).generated_at < now() - interval '60 hours'",
            "snowflake_within(id, tstzrange(NULL, now() - interval '60 hours'))",
            &format!("NOT snowflake_within(id, {LAST_DAYS})"),
        ] {
            db.expect(&delete(condition), "1003|1000");
        }
    }
    db.expect(&delete(by_time), "1003|1000");
    db.expect(
        "SELECT snowflake_parse(4097), snowflake_time(0), snowflake_time(1, 'twitter')",
        "(,1,1)|2010-11-04 01:42:54.657+00|2010-11-04 01:42:54.657+00",
    );
}

#[test]
fn the_time_of_the_newest_rows_works_with_a_sort() {
    let (_cluster, mut db) = with_stand_in(Cluster::blank());
    db.run(ADOPTED);
    let newest = "SELECT snowflake_time(id) FROM t ORDER BY id DESC LIMIT 5";
    let by_index = db.run(newest);
    db.run("SET enable_indexscan = off");
    assert!(db.run(&format!("EXPLAIN {newest}")).contains("Sort"));
    db.expect(newest, &by_index);
}

#[test]
fn a_dump_with_old_keys_under_a_check_of_their_time_loads() {
    let (cluster, mut db) = with_stand_in(Cluster::blank());
    db.run(ADOPTED);
    db.run("SET check_function_bodies = off; ALTER TABLE t ADD CHECK (snowflake_time(id) < '2100-01-01')");
    cluster.session().run("CREATE DATABASE copy");
    let restore = cluster.dump(&["--dbname", "shop"]) + "SELECT count(*) FROM public.t";
    assert!(cluster.psql(&["--dbname", "copy"], &restore).trim_end().ends_with("\n4000"));
}
