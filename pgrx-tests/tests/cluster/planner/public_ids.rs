//! Look-ups through a view of public IDs use the key's index, and prune partitions.

use cluster_tests::cluster::Cluster;
use cluster_tests::session::Session;

use super::{loopback_server, plan};

/// The IDs 1 to 10,000 in several kinds of table, each with a view that ends in `_v`.
fn with_views() -> Cluster {
    let cluster = Cluster::ready("");
    cluster.session().run(
        "SELECT snowflake_create_public_id_key();
         CREATE TABLE plain (id bigint PRIMARY KEY, n int); INSERT INTO plain SELECT g, g FROM generate_series(1, 10000) g;
         CREATE TABLE typed (id snowflake PRIMARY KEY, n int); CREATE TABLE narrow (id int PRIMARY KEY, n int);
         CREATE TABLE secured (LIKE plain INCLUDING ALL); CREATE TABLE unindexed (LIKE plain);
         ALTER TABLE secured ENABLE ROW LEVEL SECURITY; CREATE POLICY p ON secured USING (n > 0);
         CREATE TABLE ranged (LIKE plain INCLUDING ALL) PARTITION BY RANGE (id);
         CREATE TABLE hashed (LIKE typed INCLUDING ALL) PARTITION BY HASH (id);
         CREATE ROLE app LOGIN;
         DO $$ DECLARE name text; BEGIN
             FOR n IN 0..9 LOOP
                 EXECUTE format('CREATE TABLE ranged_%s PARTITION OF ranged FOR VALUES FROM (%s) TO (%s)', n, n * 1000 + 1, n * 1000 + 1001);
                 EXECUTE format('CREATE TABLE hashed_%s PARTITION OF hashed FOR VALUES WITH (MODULUS 10, REMAINDER %1$s)', n);
             END LOOP;
             FOREACH name IN ARRAY '{plain, typed, narrow, secured, unindexed, ranged, hashed}'::text[] LOOP
                 EXECUTE format('INSERT INTO %s TABLE plain ON CONFLICT DO NOTHING', name);
                 EXECUTE format('CREATE VIEW %s_v AS SELECT snowflake_public_id(id, ''inv'') AS id, n FROM %1$s', name);
             END LOOP;
         END $$;
         ALTER VIEW secured_v OWNER TO app;
         CREATE VIEW barrier_v WITH (security_barrier) AS SELECT * FROM plain_v WHERE n > 0;
         CREATE VIEW varchar_v AS SELECT id::varchar COLLATE \"POSIX\", n FROM plain_v;
         CREATE VIEW union_v AS TABLE plain_v
             UNION ALL SELECT snowflake_public_id(id, 'cus'), n FROM typed
             UNION ALL SELECT snowflake_public_id(id, 'old'), n FROM narrow WHERE n > 0;
         GRANT ALL ON ALL TABLES IN SCHEMA public TO app; ANALYZE",
    );
    cluster
}

/// The public IDs of the numbers from 7 on.
fn texts(db: &mut Session, count: usize) -> Vec<String> {
    let rows = db.run(&format!(
        "SELECT snowflake_public_id(6 + g, 'inv') FROM generate_series(1, {count}) g"
    ));
    rows.lines().map(String::from).collect()
}

/// The executed plan of each kind of look-up, as a connection's first query, and the rows that it finds.
fn lookups(cluster: &Cluster, view: &str) -> Vec<(String, usize)> {
    let many = texts(&mut cluster.session(), 150);
    let [a, b, ..] = &many[..] else { unreachable!() };
    let (one, two) = (format!("('{a}')"), format!("('{a}', '{b}')"));
    let [short, long] = [&many[..2], &many].map(|it| format!("('{{{}}}')", it.join(",")));
    let cases = [
        ("(text)", "id = $1", &one, 1),
        ("(varchar)", "$1 = id", &one, 1),
        ("(text)", "id = (SELECT $1)", &one, 1),
        ("(text, text)", "id IN ($1, $2, 'junk', NULL)", &two, 2),
        ("(text, text)", "id = $1 OR id = $2", &two, 2),
        ("(text[])", "id = ANY ($1)", &short, 2),
        ("(varchar[])", "id = ANY ($1)", &long, 150),
    ];
    let mut plans = Vec::new();
    for (types, condition, arguments, rows) in cases {
        for mode in ["custom", "generic"] {
            let first = format!(
                "SET ROLE app; SET plan_cache_mode = force_{mode}_plan; SET random_page_cost = 1;
                 PREPARE q {types} AS SELECT * FROM {view} WHERE {condition}"
            );
            let plan = plan(cluster, &first, &format!("EXECUTE q {arguments}"));
            let top = plan.lines().next().unwrap();
            assert!(
                [" ", "."].iter().any(|end| top.contains(&format!("actual rows={rows}{end}"))),
                "{plan}"
            );
            plans.push((format!("{mode}: {condition}\n{plan}"), rows));
        }
    }
    plans
}

fn partitions_read(plan: &str) -> usize {
    let is_scan = |line: &&str| line.contains(" on public.") && !line.contains("never executed");
    plan.lines().filter(is_scan).count()
}

#[test]
fn equality_and_lists_use_the_index_also_with_parameters() {
    let cluster = with_views();
    for view in ["plain_v", "typed_v", "narrow_v", "secured_v", "barrier_v", "varchar_v", "union_v"]
    {
        for (plan, _) in lookups(&cluster, view) {
            assert!(plan.contains("Index Cond") && !plan.contains("Seq Scan"), "{view} {plan}");
        }
    }
}

#[test]
fn equality_and_lists_prune_partitions_also_with_parameters() {
    let cluster = with_views();
    for (plan, _) in lookups(&cluster, "ranged_v") {
        assert_eq!(partitions_read(&plan), 1, "{plan}");
    }
    // As for a plain bigint, only a list whose elements the planner sees can prune by hash.
    for (plan, rows) in lookups(&cluster, "hashed_v") {
        assert!(partitions_read(&plan) <= rows || plan.starts_with("generic: id = ANY"), "{plan}");
    }
}

#[test]
fn joins_subqueries_writes_and_policies_use_the_index() {
    let cluster = with_views();
    let mut db = cluster.session();
    let text = texts(&mut db, 1).remove(0);
    db.run(&format!(
        "CREATE TABLE events AS SELECT n AS number, id AS target, id AS copy FROM plain_v;
         CREATE INDEX ON events (number); CREATE INDEX ON events (target); CREATE INDEX ON events (lower(copy));
         CREATE INDEX ON plain (n); ANALYZE events; GRANT SELECT ON events TO app;
         ALTER POLICY p ON secured USING (snowflake_public_id(id, 'inv') = '{text}')"
    ));
    let queries = [
        format!("SELECT * FROM plain_v JOIN typed_v USING (id) WHERE id = '{text}'"),
        format!("SELECT * FROM plain_v WHERE id IN (SELECT unnest('{{{text}}}'::text[]))"),
        format!("SELECT id, count(*) FROM plain_v WHERE id = '{text}' GROUP BY ROLLUP (id)"),
        format!("UPDATE plain_v SET n = n WHERE id = '{text}'"),
        "SELECT * FROM plain_v p LEFT JOIN narrow_v USING (id) WHERE p.n = 7".into(),
        "SELECT * FROM events JOIN plain_v ON id = copy WHERE number = 7".into(),
        "SELECT * FROM events JOIN plain_v ON id = target WHERE number = 7".into(),
        "SELECT (SELECT n FROM plain_v WHERE id = copy) FROM events WHERE number = 7".into(),
        // The other table's indexes stay in use.
        "SELECT * FROM events JOIN plain_v ON id = target WHERE n = 7".into(),
        "SELECT * FROM events JOIN plain_v ON id = lower(copy) WHERE n = 7".into(),
        "TABLE secured".into(),
    ];
    for query in queries {
        let plan = plan(&cluster, "SET ROLE app", &query);
        assert!(plan.contains("Index Cond") && !plan.contains("Seq Scan"), "{query}\n{plan}");
    }
}

#[test]
fn the_default_partition_is_not_pruned_beside_a_test_for_null() {
    let cluster = Cluster::ready("");
    let mut db = cluster.session();
    db.run("SELECT snowflake_create_public_id_key()");
    let [a, b] = texts(&mut db, 2).try_into().unwrap();
    for kind in ["bigint", "snowflake", "integer"] {
        db.run(&format!(
            "BEGIN; CREATE TABLE t (id {kind}) PARTITION BY RANGE (id);
             CREATE TABLE t0 PARTITION OF t FOR VALUES FROM (100) TO (200);
             CREATE TABLE t1 PARTITION OF t DEFAULT; INSERT INTO t VALUES (7), (8), (150)"
        ));
        let lookup = format!("snowflake_public_id(id, 'inv') IN ('{a}', '{b}')");
        for test in ["id IS NOT NULL", "(id IS NOT NULL OR id = 150)"] {
            db.expect(&format!("SELECT count(*) FROM t WHERE {test} AND {lookup}"), "2");
        }
        db.run("ROLLBACK");
    }
}

#[test]
fn a_foreign_server_gets_the_id() {
    let cluster = with_views();
    let mut db = cluster.session();
    db.run(&format!(
        "{}; CREATE FOREIGN TABLE far (id bigint) SERVER loopback OPTIONS (table_name 'plain')",
        loopback_server(&cluster)
    ));
    let text = texts(&mut db, 1).remove(0);
    let plan = plan(
        &cluster,
        "",
        &format!("SELECT * FROM far WHERE snowflake_public_id(id, 'inv') = '{text}'"),
    );
    assert!(plan.contains("WHERE ((id = $1::bigint))"), "{plan}");
}

#[test]
fn a_long_list_that_no_index_can_take_stays_as_it_is() {
    let cluster = with_views();
    let list = format!("id = ANY ('{{{}}}')", texts(&mut cluster.session(), 11).join(","));
    for query in [format!("unindexed_v WHERE {list}"), format!("plain_v WHERE {list} OR n = 0")] {
        let plan = plan(&cluster, "", &format!("SELECT * FROM {query}"));
        assert!(!plan.contains("decode"), "{plan}");
    }
}

#[test]
fn only_the_exact_text_matches_unless_the_collation_says_otherwise() {
    let cluster = with_views();
    let mut db = cluster.session();
    let text = texts(&mut db, 1).remove(0);
    let count = "SELECT count(*) FROM plain_v WHERE id";
    db.expect(&format!("{count} IN (upper('{text}'), ' {text}')"), "0");
    // Only ICU has collations under which different texts are equal.
    if db.has_icu() {
        db.run("CREATE COLLATION any_case (provider = icu, locale = '@colStrength=secondary', deterministic = false)");
        db.expect(&format!("{count} = upper('{text}') COLLATE any_case"), "1");
        db.expect(&format!("{count} COLLATE any_case IN (upper('{text}'), '')"), "1");
    }
}

#[test]
fn a_cached_plan_follows_the_key_and_the_off_switch() {
    let cluster = with_views();
    let mut db = cluster.session();
    let many = texts(&mut db, 150);
    db.run(&format!(
        "PREPARE one AS SELECT count(*) FROM union_v WHERE id = '{}';
         PREPARE many AS SELECT count(*) FROM ranged_v WHERE id = ANY ('{{{}}}')",
        many[0],
        many.join(",")
    ));
    let both = "EXECUTE one; EXECUTE many";
    for (value, is_rewritten) in [("on", true), ("off", false), ("on", true)] {
        db.run(&format!("SET snowflake_id.enable_rewrites = {value}"));
        for name in ["one", "many"] {
            assert_eq!(db.run(&format!("EXPLAIN EXECUTE {name}")).contains("decode"), is_rewritten);
        }
        db.expect(both, "1\n150");
    }
    cluster.session().run("UPDATE snowflake_id_keys.public_id SET key = 'sixteen byte key'");
    db.expect(both, "0\n0");
    cluster.session().run("DELETE FROM snowflake_id_keys.public_id");
    db.fails("EXECUTE one", "55000", "no key");
}

#[test]
fn a_role_that_may_not_call_the_function_is_still_refused() {
    let cluster = with_views();
    cluster.session().run("REVOKE EXECUTE ON FUNCTION snowflake_public_id FROM PUBLIC");
    let lookup = "SELECT n FROM plain_v WHERE id = 'junk'";
    cluster.session_with("user=app").fails(lookup, "42501", "snowflake_public_id");
}
