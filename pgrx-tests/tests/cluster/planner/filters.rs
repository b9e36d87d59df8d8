//! Which plans a filter by time gets. Each query is the first of its connection.

use cluster_tests::cluster::Cluster;

use super::{plan, with_history};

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
fn prepared_statements_joins_groups_and_deletes_use_an_index_range() {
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
fn a_union_whose_member_has_a_where_uses_the_key_of_every_member() {
    let cluster = with_history();
    let all = "SELECT *, snowflake_time(id) AS at FROM plain";
    let some = "SELECT *, snowflake_time(id) AS at FROM parted WHERE note = 'x'";
    for (first, second) in [(all, some), (some, all), (some, some)] {
        for time in ["at", "snowflake_time(id)"] {
            let query = format!(
                "SELECT * FROM ({first} UNION ALL {second}) v WHERE {time} >= '2024-04-09 23:00'"
            );
            assert_narrow(&plan(&cluster, "", &query));
        }
    }
}

#[test]
fn a_barrier_view_lets_its_own_time_column_and_within_use_the_key() {
    let cluster = with_history();
    for condition in ["at >= '2024-04-09 23:00'", "snowflake_within(id, '[2024-04-09 23:00,)')"] {
        assert_narrow(&plan(&cluster, "", &format!("SELECT * FROM barrier_v WHERE {condition}")));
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
fn another_extensions_hooks_still_run() {
    let cluster = Cluster::ready("shared_preload_libraries = 'pg_stat_statements'");
    let mut db = cluster.session();
    db.next_id();
    db.run("CREATE EXTENSION pg_stat_statements; CREATE TABLE t (id bigint)");
    db.expect("SELECT calls FROM pg_stat_statements WHERE query LIKE 'CREATE TABLE t %'", "1");
}

#[test]
fn a_cached_plan_follows_a_change_of_layout() {
    let cluster = Cluster::ready("plan_cache_mode = force_generic_plan");
    let mut db = cluster.session();
    // The last ID is too wide for js53.
    db.run(
        "CREATE TABLE t (id bigint PRIMARY KEY); INSERT INTO t VALUES (1::bigint << 40), (9007199254740992);
         PREPARE later AS SELECT count(*) FROM t WHERE snowflake_time(id) > '2000-01-01';
         PREPARE page AS SELECT count(*) FROM t WHERE (snowflake_time(id), id) < ('2010-11-05', 0);
         PREPARE oldest AS SELECT min(snowflake_time(id)) - snowflake_time(0) FROM t;
         PREPARE first AS SELECT snowflake_time(id) - snowflake_time(0) FROM t ORDER BY snowflake_time(id) LIMIT 1",
    );
    let all = "EXECUTE later; EXECUTE page; EXECUTE oldest; EXECUTE first";
    db.expect(all, "2\n1\n00:04:22.144\n00:04:22.144");
    db.configure("layout", "js53");
    db.expect(all, "1\n0\n3 days 02:33:55.456\n3 days 02:33:55.456");
}

#[test]
fn a_rewritten_query_still_refuses_a_database_of_another_layout() {
    let cluster = with_history();
    let mut db = cluster.session();
    db.next_id();
    let queries = [
        "SELECT note FROM plain_v WHERE at < '2024-01-02'",
        "SELECT note FROM plain_v WHERE (at, id) < ('2024-01-02', 0)",
        "SELECT note FROM plain_v ORDER BY at DESC, id DESC LIMIT 1",
        "SELECT note FROM parted_v ORDER BY at LIMIT 1",
        "SELECT max(at) FROM plain_v",
    ];
    for (n, query) in queries.iter().enumerate() {
        db.run(&format!("PREPARE q{n} AS {query}; EXECUTE q{n}"));
    }
    db.configure("layout", "discord");
    for (n, query) in queries.iter().enumerate() {
        db.fails(&format!("EXECUTE q{n}"), "55000", "has issued IDs under");
        cluster.session().fails(query, "55000", "has issued IDs under");
    }
}

#[test]
fn a_generic_plan_does_not_take_one_bound_for_a_narrow_range() {
    for layout in ["twitter", "js53"] {
        let cluster = Cluster::ready(&format!(
            "snowflake_id.layout = {layout}\nplan_cache_mode = force_generic_plan"
        ));
        cluster.session().run(
            "CREATE TABLE t AS SELECT n + (1::bigint << 40) AS id FROM generate_series(1, 3000) n; ANALYZE t",
        );
        for condition in [
            "snowflake_time(id) < $1",
            "snowflake_time(id) > $1",
            "(snowflake_time(id), id) < ($1, 0)",
        ] {
            let prepare = format!("PREPARE q(timestamptz) AS SELECT * FROM t WHERE {condition}");
            // As for a stored column, PostgreSQL guesses a third of the rows.
            let plan = plan(&cluster, &prepare, "EXECUTE q(now())");
            assert!(plan.contains(" rows=1000 width"), "{plan}");
        }
    }
}
