//! Queries by time on foreign tables.

use cluster_tests::cluster::Cluster;

use super::{loopback_server, plan, with_history};

/// Adds the foreign table `remote`, which is the only partition of `sharded`.
fn with_shard() -> Cluster {
    let cluster = with_history();
    cluster.session().run(&format!(
        "{};
         CREATE TABLE sharded (id bigint, note text) PARTITION BY HASH (id);
         CREATE FOREIGN TABLE remote PARTITION OF sharded FOR VALUES WITH (MODULUS 1, REMAINDER 0)
             SERVER loopback OPTIONS (table_name 'plain')",
        loopback_server(&cluster)
    ));
    cluster
}

#[test]
fn constant_bounds_reach_a_foreign_shard() {
    let cluster = with_shard();
    for table in ["remote", "sharded"] {
        // The FDW is never asked about a table that is ruled out.
        cluster.session().expect(
            &format!("SELECT max(snowflake_time(id)), count(*) FROM {table} WHERE false"),
            "|0",
        );
        for condition in [
            "snowflake_within(id, '[2024-04-09,)')",
            "snowflake_within(id, '[2024-04-09,)', 'twitter')",
            "snowflake_time(id) >= '2024-04-09'",
            "snowflake_time(id, 'twitter') >= date '2024-04-09'",
            "snowflake_time(id) >= now() - (now() - '2024-04-09')",
            "snowflake_time(id) >= $1",
            "snowflake_time(id) BETWEEN $1 AND $1 + interval '1 day'",
            "(snowflake_time(id), id) > ($1, 0)",
            "snowflake_time(id) >= coalesce($1, '-infinity')",
            "snowflake_time(id) >= CASE WHEN $1 IS NULL THEN now() ELSE $1 END",
            "snowflake_time(id) >= (SELECT $1)",
        ] {
            let prepare = format!(
                "SET plan_cache_mode = force_generic_plan; PREPARE q(timestamptz) AS SELECT * FROM {table} WHERE {condition}"
            );
            let plan = plan(&cluster, &prepare, "EXECUTE q('2024-04-09')");
            assert!(
                plan.contains("WHERE ((id >")
                    && !plan.contains("Filter")
                    && plan.contains("actual rows=144"),
                "{plan}"
            );
        }
    }
}

#[test]
fn min_and_max_work_under_a_filter_by_time() {
    let cluster = with_shard();
    let expected = "2024-04-09 00:00:00+00|2024-04-09 23:50:00+00";
    for table in ["remote", "sharded"] {
        for condition in [
            "snowflake_time(id) >= now() - (now() - '2024-04-09')",
            "snowflake_within(id, '[2024-04-09,)')",
        ] {
            let newest = format!("SELECT snowflake_time(max(id)) FROM {table} WHERE {condition}");
            cluster.session().expect(&newest, "2024-04-09 23:50:00+00");
            for outputs in [
                "snowflake_time(min(id)), snowflake_time(max(id))",
                "min(snowflake_time(id)), max(snowflake_time(id))",
                "min(snowflake_time(id, 'twitter')), max(snowflake_time(id, 'twitter'))",
            ] {
                let query = format!("SELECT {outputs} FROM {table} WHERE {condition}");
                cluster.session().expect(&query, expected);
                cluster
                    .session()
                    .expect(&format!("WITH c AS MATERIALIZED ({query}) TABLE c"), expected);
                cluster.session().expect(
                    &format!("SELECT DISTINCT q.* FROM generate_series(1, 2) n, LATERAL ({query} AND id > n) q"),
                    expected,
                );
            }
        }
    }
}

#[test]
fn an_order_by_time_with_a_limit_reaches_a_shard_as_an_order_by_id() {
    let cluster = with_shard();
    for (table, sent) in
        [("remote", "ORDER BY id DESC NULLS FIRST LIMIT 3"), ("sharded", "ORDER BY id DESC")]
    {
        for layout in ["", ", 'twitter'"] {
            let query = format!(
                "SELECT note FROM {table} ORDER BY snowflake_time(id{layout}) DESC LIMIT 3"
            );
            let plan = plan(&cluster, "", &query);
            assert!(plan.contains(sent) && !plan.contains("Sort"), "{plan}");
        }
    }
}

#[test]
fn an_fdws_static_routines_are_not_written_to() {
    let cluster = Cluster::ready("");
    cluster.session().run(&format!(
        "CREATE FUNCTION static_handler() RETURNS fdw_handler LANGUAGE c AS '{}';
         CREATE FOREIGN DATA WRAPPER static_fdw HANDLER static_handler;
         CREATE SERVER nowhere FOREIGN DATA WRAPPER static_fdw;
         CREATE FOREIGN TABLE nothing (id bigint) SERVER nowhere",
        cluster.compile("pgrx-tests/tests/cluster/planner/static_fdw.c")
    ));
    let mut db = cluster.session();
    // The first query gets the handler's own struct, and the second a copy from the relation cache.
    for _ in 0..2 {
        db.expect("SELECT count(*) FROM nothing WHERE snowflake_time(id) > now()", "0");
    }
}
