//! Which plans come out. Each query is the first of its connection.

use cluster_tests::cluster::Cluster;

/// A row each 10 minutes of the first 100 days of 2024, in plain tables and in ten partitions.
fn with_history() -> Cluster {
    let cluster = Cluster::ready("");
    cluster.session().run(
        "CREATE TABLE plain (id bigint PRIMARY KEY, note text);
         INSERT INTO plain SELECT snowflake_min('2024-01-01'::timestamptz + n * interval '10 min'), 'x' FROM generate_series(0, 14399) n;
         CREATE TABLE typed (id snowflake PRIMARY KEY, note text);
         CREATE TABLE parted (LIKE plain INCLUDING ALL) PARTITION BY RANGE (id);
         DO $$ BEGIN FOR n IN 0..9 LOOP
             EXECUTE format('CREATE TABLE part_%s PARTITION OF parted FOR VALUES FROM (%s) TO (%s)', n,
                 snowflake_min(date '2024-01-01' + n * 10), snowflake_min(date '2024-01-11' + n * 10));
         END LOOP; END $$;
         INSERT INTO parted TABLE plain; INSERT INTO typed TABLE plain;
         CREATE VIEW plain_v AS SELECT *, snowflake_time(id) AS at FROM plain;
         CREATE VIEW given_v AS SELECT *, snowflake_time(id, 'twitter') AS at FROM plain;
         CREATE VIEW typed_v AS SELECT *, snowflake_time(id) AS at FROM typed;
         CREATE VIEW parted_v AS SELECT *, snowflake_time(id) AS at FROM parted;
         CREATE VIEW barrier_v WITH (security_barrier) AS TABLE plain_v;
         CREATE TABLE empty (LIKE plain INCLUDING ALL);
         CREATE VIEW union_v AS SELECT *, snowflake_time(id) AS at FROM empty UNION ALL TABLE parted_v;
         ANALYZE",
    );
    cluster
}

fn plan(cluster: &Cluster, first: &str, query: &str) -> String {
    cluster.session().run(&format!("{first}; EXPLAIN (ANALYZE, VERBOSE, TIMING OFF) {query}"))
}

#[track_caller]
fn assert_narrow(plan: &str) {
    let mut partitions: Vec<_> = plan
        .lines()
        .filter(|it| it.contains("Scan") && !it.contains("never executed"))
        .filter_map(|it| it.split(" on public.part_").nth(1)?.get(..1))
        .collect();
    partitions.dedup();
    assert!(
        plan.contains("Index Cond") && !plan.contains("Rows Removed") && partitions.len() <= 1,
        "{plan}"
    );
}

#[test]
fn every_ordinary_comparison_is_an_index_range_on_one_partition() {
    let cluster = with_history();
    for view in ["plain_v", "given_v", "typed_v", "parted_v", "barrier_v", "union_v"] {
        for (condition, rows) in [
            ("at >= '2024-04-09 23:00'", 6),
            ("'2024-04-09 23:00' < at", 5),
            ("at < timestamp '2024-01-01 01:00'", 6),
            ("NOT at > date '2024-01-01'", 1),
            ("at = '2024-02-01'", 1),
            ("at BETWEEN date '2024-02-01' AND '2024-02-01 01:00'", 7),
            ("at >= now() - (now() - '2024-04-09 23:00')", 6),
            ("at >= (SELECT timestamptz '2024-04-09 23:00')", 6),
            ("at IN ('2024-02-01', '2024-02-02')", 2),
            ("(at = '2024-02-01' OR at = '2024-02-02') AND note = 'x'", 2),
        ] {
            let plan = plan(&cluster, "", &format!("SELECT * FROM {view} WHERE {condition}"));
            // PostgreSQL keeps what could leak outside a barrier, for a stored column too.
            if view != "barrier_v" || !plan.contains("Subquery Scan") {
                assert_narrow(&plan);
            }
            let actual = plan.split("(actual rows=").nth(1).unwrap().split([' ', '.']).next();
            assert_eq!(actual, Some(rows.to_string().as_str()), "{plan}");
        }
    }
}

#[test]
fn so_are_prepared_statements_joins_groups_and_changes() {
    let cluster = with_history();
    let hour = "at >= '2024-02-01' AND at < '2024-02-01 01:00'";
    for view in ["plain_v", "parted_v"] {
        let prepare = format!(
            "SET plan_cache_mode = force_generic_plan;
             PREPARE q(timestamptz, date) AS SELECT * FROM {view} WHERE at >= $1 AND at < $2"
        );
        assert_narrow(&plan(&cluster, &prepare, "EXECUTE q('2024-02-01 23:00', '2024-02-02')"));
        for query in [
            "SELECT * FROM VIEW WHERE at <@ tstzrange('2024-02-01', '2024-02-02')",
            "SELECT * FROM VIEW WHERE tstzrange('2024-02-01', '2024-02-02') @> at",
            "SELECT note, count(*) FROM VIEW WHERE HOUR GROUP BY ROLLUP (note)",
            "SELECT note, count(*) FROM VIEW WHERE snowflake_within(id, '[2024-02-01, 2024-02-02)') GROUP BY ROLLUP (note)",
            "SELECT * FROM (SELECT 1 OFFSET 0) t LEFT JOIN VIEW ON HOUR",
            "SELECT * FROM (SELECT date '2024-02-01' AS day OFFSET 0) t JOIN VIEW ON at >= day AND at < day + 1",
            "WITH c AS MATERIALIZED (SELECT * FROM VIEW WHERE HOUR) TABLE c",
            "DELETE FROM VIEW WHERE HOUR",
        ] {
            assert_narrow(&plan(&cluster, "", &query.replace("VIEW", view).replace("HOUR", hour)));
        }
        let page = plan(
            &cluster,
            "",
            &format!("SELECT * FROM {view} WHERE (at, id) > ('2024-04-09 23:00', 0)"),
        );
        assert!(page.contains("Index Cond"), "{page}");
    }
}

#[test]
fn the_keys_statistics_give_the_estimate() {
    let cluster = with_history();
    for (condition, rows) in
        [("at >= '2024-03-31'", 1440.0), ("at BETWEEN '2024-02-01' AND '2024-02-03'", 289.0)]
    {
        let plan = plan(&cluster, "", &format!("SELECT * FROM plain_v WHERE {condition}"));
        let estimate: f64 =
            plan.split("rows=").nth(1).unwrap().split(' ').next().unwrap().parse().unwrap();
        assert!((estimate / rows - 1.0).abs() < 0.1, "{plan}");
    }
}

#[test]
fn the_newest_or_oldest_rows_come_from_the_index_unsorted() {
    let cluster = with_history();
    for view in ["plain_v", "given_v", "typed_v", "parted_v"] {
        for query in [
            "SELECT * FROM VIEW ORDER BY at DESC LIMIT 10",
            "SELECT note FROM VIEW WHERE at > '2024-02-01' ORDER BY at LIMIT 10 OFFSET 5",
            "SELECT count(*) FROM (SELECT at FROM VIEW ORDER BY 1 DESC LIMIT 10 FOR UPDATE) t",
        ] {
            let plan = plan(&cluster, "", &query.replace("VIEW", view));
            assert!(!plan.contains("Sort  (") && !plan.contains("Seq Scan"), "{plan}");
        }
    }
}

#[test]
fn a_users_own_index_is_still_used() {
    let cluster = with_history();
    let day = "at >= '2024-02-01' AND at < '2024-02-02'";
    for (index, query) in [
        ("plain (snowflake_time(id, 'twitter'))", format!("SELECT * FROM given_v WHERE {day}")),
        (
            "plain (snowflake_time(id, 'twitter'))",
            "SELECT * FROM given_v ORDER BY at LIMIT 1".into(),
        ),
        (
            "plain (note, snowflake_time(id, 'twitter'))",
            format!("SELECT * FROM given_v WHERE note = 'y' AND {day}"),
        ),
        (
            "plain (note) WHERE snowflake_time(id, 'twitter') > '2024-04-01 00:00+00'",
            "SELECT * FROM given_v WHERE note = 'y' AND at > '2024-04-02'".into(),
        ),
        (
            "part_3 (snowflake_time(id, 'twitter')); ALTER TABLE parted DROP CONSTRAINT parted_pkey",
            "SELECT * FROM parted WHERE snowflake_time(id, 'twitter') = '2024-02-01'".into(),
        ),
    ] {
        let plan =
            plan(&cluster, &format!("BEGIN; CREATE INDEX own ON {index}; ANALYZE plain"), &query);
        assert!(plan.contains(" own ") && !plan.contains("part_2"), "{plan}");
    }
}

#[test]
fn constant_bounds_reach_a_foreign_shard() {
    let cluster = with_history();
    cluster.session().run(&format!(
        "CREATE EXTENSION postgres_fdw;
         CREATE SERVER s FOREIGN DATA WRAPPER postgres_fdw OPTIONS (host '127.0.0.1', port '{}', dbname 'postgres');
         CREATE USER MAPPING FOR postgres SERVER s OPTIONS (user 'postgres');
         CREATE TABLE sharded (id bigint, note text) PARTITION BY HASH (id);
         CREATE FOREIGN TABLE remote PARTITION OF sharded FOR VALUES WITH (MODULUS 1, REMAINDER 0)
             SERVER s OPTIONS (table_name 'plain')",
        cluster.port
    ));
    for table in ["remote", "sharded"] {
        // A table that is ruled out never gets as far as its wrapper's estimate.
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
fn another_extensions_hooks_still_run() {
    let cluster = Cluster::ready("shared_preload_libraries = 'pg_stat_statements'");
    let mut db = cluster.session();
    db.next_id();
    db.run("CREATE EXTENSION pg_stat_statements; CREATE TABLE t (id bigint)");
    db.expect("SELECT calls FROM pg_stat_statements WHERE query LIKE 'CREATE TABLE t %'", "1");
}
