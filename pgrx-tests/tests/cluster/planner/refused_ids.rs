//! An ID that has no time matches no filter by time, and no negation of one.

use cluster_tests::cluster::Cluster;

/// Each is true for an ID of 2024, in a row whose `o` is 1. `@` is the time.
const TRUE_FOR_2024: &[&str] = &[
    "@ > '-infinity'",
    "@ < 'infinity'",
    "NOT @ >= '2025-01-01'",
    "@ <> '2025-01-01'",
    "@ <> clock_timestamp()",
    "@ IS NOT NULL",
    "@ IS DISTINCT FROM '2025-01-01'",
    "@ <@ tstzrange('2000-01-01', NULL)",
    "NOT @ <@ tstzrange('2025-01-01', NULL)",
    "NOT tstzrange('2025-01-01', NULL) @> @",
    "@ NOT IN ('2025-01-01', '2026-01-01')",
    "@ NOT BETWEEN '2025-01-01' AND '2026-01-01'",
    "@ < ALL (ARRAY[now(), '2025-01-01'])",
    "(@, id) < (now(), 5)",
    "(@, o) < (now(), 5)",
    "(@, o) > ('-infinity', 5)",
    "NOT (@, id) > (now(), 5)",
    "(o, @, id) < (1, now(), 5)",
    "(o, @, id) > (1, '-infinity', 5)",
    "(o, @) < (2, now())",
    "(1, now(), 5) > (o, @, o)",
    "NOT (o, @, id) < (0, now(), 5)",
    "@ < now() + o * interval '1 day'",
];

fn conditions_on(time: &str) -> impl Iterator<Item = String> {
    TRUE_FOR_2024.iter().map(move |condition| {
        let marked = condition.replace("@>", "#").replace("<@", "%");
        marked.replace('@', time).replace('#', "@>").replace('%', "<@")
    })
}

#[test]
fn an_id_that_does_not_fit_matches_no_comparison_and_no_negation() {
    let cluster = Cluster::ready("snowflake_id.layout = js53");
    let mut db = cluster.session();
    db.run(
        "CREATE TABLE t AS SELECT 1 AS o, unnest(ARRAY[-5, snowflake_min('2024-01-01'), 1::bigint << 53]) AS id",
    );
    let fitting = db.run("SELECT snowflake_min('2024-01-01')");
    for time in ["snowflake_time(id)", "snowflake_time(id, 'js53')"] {
        for condition in conditions_on(time) {
            db.expect(&format!("SELECT id FROM t WHERE {condition}"), &fitting);
            db.expect(&format!("SELECT id FROM t WHERE NOT ({condition})"), "");
        }
    }
    db.fails("SELECT snowflake_time(id) FROM t", "22023", "out of range");
}

#[test]
fn a_small_key_matches_no_filter_on_the_short_forms() {
    for (layout, last_small) in
        [("twitter", "(1::bigint << 40) - 1"), ("js53", "(3600000::bigint << 12) - 1")]
    {
        let cluster = Cluster::ready(&format!("snowflake_id.layout = {layout}"));
        let mut db = cluster.session();
        db.run(&format!(
            "CREATE TABLE t AS SELECT 1 AS o, unnest(ARRAY[-5, 0, 1, 1000, {last_small}, {last_small} + 1]) AS id;
             CREATE INDEX ON t (id)"
        ));
        let large = db.run("SELECT max(id) FROM t");
        let within = ["snowflake_within(id, '(,)')", "NOT snowflake_within(id, '[2025-01-01,)')"];
        let conditions = conditions_on("snowflake_time(id)").chain(within.map(String::from));
        for condition in conditions {
            for rest in ["", "GROUP BY id"] {
                db.expect(&format!("SELECT id FROM t WHERE {condition} {rest}"), &large);
                db.expect(&format!("SELECT id FROM t WHERE NOT ({condition}) {rest}"), "");
            }
        }
        for rewrites in ["on", "off"] {
            db.run(&format!("SET snowflake_id.enable_rewrites = {rewrites}"));
            db.expect(
                "SELECT array_agg(snowflake_within(id, '(,)') ORDER BY id) FROM t",
                "{NULL,NULL,NULL,NULL,NULL,t}",
            );
            for key in ["0", "1", last_small] {
                db.fails(
                    &format!("SELECT snowflake_time(id) FROM t WHERE id = {key}"),
                    "22023",
                    "before a migration",
                );
            }
        }
        db.expect(
            &format!("SELECT snowflake_time(0), snowflake_time(1, '{layout}'), (snowflake_parse(1)).generated_at"),
            "2010-11-04 01:42:54.657+00|2010-11-04 01:42:54.657+00|",
        );
    }
}

/// A table that was adopted: keys from 0 to 999, a NULL, and ten IDs.
const ADOPTED: &str = "
    CREATE TEMP TABLE t AS SELECT 1 AS o, generate_series(0, 999)::bigint AS id;
    INSERT INTO t SELECT 1, snowflake_min('2024-01-01'::timestamptz + n * interval '1 day') FROM generate_series(1, 10) n;
    INSERT INTO t VALUES (1, NULL); CREATE INDEX ON t (id); CREATE INDEX ON t (o, id); ANALYZE t";

#[test]
fn no_way_to_delete_by_time_takes_a_small_key() {
    let mut db = Cluster::shared().session();
    db.run(ADOPTED);
    for checks_bodies in ["on", "off"] {
        db.run(&format!("SET check_function_bodies = {checks_bodies}"));
        for condition in [
            "(snowflake_parse(id)).generated_at < now()",
            "(SELECT generated_at FROM snowflake_parse(id)) < now()",
            "snowflake_time(id) < now()",
            "snowflake_within(id, tstzrange(NULL, now()))",
            "NOT snowflake_within(id, tstzrange(now(), NULL))",
        ] {
            let delete = format!("BEGIN; DELETE FROM t WHERE {condition} RETURNING id; ROLLBACK");
            assert_eq!(db.numbers(&delete).len(), 10, "{condition}");
        }
        db.expect(
            "SELECT (snowflake_parse(4097)).*, snowflake_parse(1, 'twitter') IS NOT NULL,
                    (snowflake_parse(0)).generated_at, snowflake_time(0)",
            "|1|1|t|2010-11-04 01:42:54.657+00|2010-11-04 01:42:54.657+00",
        );
    }
}

#[test]
fn where_a_small_key_has_a_null_time_no_result_depends_on_the_plan() {
    let mut db = Cluster::shared().session();
    db.run(&format!("{ADOPTED}; SET enable_seqscan = off; SET enable_sort = off"));
    let mut queries: Vec<_> = conditions_on("snowflake_time(id)")
        .chain(["snowflake_time(id) IS NULL".into(), "snowflake_within(id, '(,)') IS NULL".into()])
        .flat_map(|condition| [format!("NOT ({condition})"), condition])
        .map(|condition| format!("SELECT count(*) FROM t WHERE {condition}"))
        .collect();
    queries.push("SELECT min(snowflake_time(id)), max(snowflake_time(id)) FROM t".into());
    for order in ["", "DESC", "NULLS FIRST", "DESC NULLS LAST"] {
        queries.push(format!("SELECT snowflake_time(id) FROM t ORDER BY 1 {order} LIMIT 3"));
    }

    db.expect(
        "SET check_function_bodies = off; SELECT count(*) FROM t WHERE snowflake_time(id) IS NULL",
        "1001",
    );
    for query in queries {
        let expected = db
            .run(&format!("BEGIN; SET LOCAL snowflake_id.enable_rewrites = off; {query}; COMMIT"));
        db.expect(&query, &expected);
        // A plan from before the setting changed must not be used.
        db.run(&format!("RESET check_function_bodies; PREPARE q AS {query}; EXPLAIN EXECUTE q"));
        db.run("SELECT set_config('check_function_bodies', 'off', false)");
        db.expect("EXECUTE q; DEALLOCATE q", &expected);
    }
}

#[test]
fn only_a_constraint_on_rows_that_a_restore_loads_gets_a_time_for_a_small_key() {
    let mut db = Cluster::shared().session();
    db.run(
        "CREATE TEMP TABLE checked (id bigint CHECK (snowflake_time(id) IS NOT NULL));
         CREATE TEMP TABLE stamped (id bigint, at timestamptz);
         CREATE FUNCTION pg_temp.stamp() RETURNS trigger LANGUAGE plpgsql
             AS 'BEGIN NEW.at := snowflake_time(NEW.id); RETURN NEW; END';
         CREATE TRIGGER stamp BEFORE INSERT ON stamped FOR EACH ROW EXECUTE FUNCTION pg_temp.stamp()",
    );
    db.fails("COPY checked FROM PROGRAM 'seq 3'", "22023", "before a migration");
    db.run("SET check_function_bodies = off");
    db.expect("COPY checked FROM PROGRAM 'seq 3'; SELECT count(*) FROM checked", "3");
    db.expect(
        "COPY stamped (id) FROM PROGRAM 'seq 3';
         COPY stamped (id) FROM PROGRAM 'seq 3' WHERE snowflake_time(id) < now();
         SELECT count(*), count(at) FROM stamped",
        "3|0",
    );
}

#[test]
fn the_time_of_the_newest_rows_is_given_under_any_plan() {
    let mut db = Cluster::shared().session();
    db.run(&format!(
        "{ADOPTED}; DELETE FROM t WHERE id IS NULL; CREATE TEMP VIEW v AS SELECT *, snowflake_time(id) AS at FROM t;
         PREPARE newest AS SELECT snowflake_time(id) FROM t ORDER BY id DESC LIMIT $1;
         SET plan_cache_mode = force_generic_plan"
    ));
    for setting in
        ["enable_sort = off", "enable_indexscan = off", "snowflake_id.enable_rewrites = off"]
    {
        db.run(&format!("RESET enable_sort; SET {setting}; DISCARD PLANS"));
        for query in [
            "SELECT snowflake_time(id) FROM t ORDER BY id DESC LIMIT 2",
            "SELECT at FROM v ORDER BY id DESC FETCH FIRST 2 ROWS WITH TIES",
            "SELECT * FROM (SELECT snowflake_time(id) FROM t ORDER BY id DESC) s LIMIT 2",
            "EXECUTE newest(2)",
        ] {
            db.expect(query, "2024-01-11 00:00:00+00\n2024-01-10 00:00:00+00");
        }
    }
}

#[test]
fn an_id_that_does_not_fit_fails_a_sort_by_time_even_if_it_is_not_returned() {
    let cluster = Cluster::ready("");
    let mut db = cluster.session();
    db.run("CREATE TABLE t AS SELECT unnest('{-1, 5000000000000, 6000000000000}'::bigint[]) AS id");
    let newest = "SELECT id FROM t ORDER BY snowflake_time(id) DESC, id DESC LIMIT 1";
    db.fails(newest, "22023", "out of range");
    db.expect(&format!("CREATE INDEX ON t (id); SET enable_sort = off; {newest}"), "6000000000000");
}
