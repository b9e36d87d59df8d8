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
            &["2010-11-04 01:42:54.657+00"; 3].join("|"),
        );
    }
}

#[test]
fn a_plan_from_a_restore_skips_small_keys_afterwards() {
    let mut db = Cluster::shared().session();
    db.run(
        "CREATE TEMP TABLE t AS SELECT 5::bigint AS id; SET check_function_bodies = off;
         PREPARE q AS SELECT id FROM t WHERE snowflake_time(id) < now()",
    );
    db.expect("EXECUTE q", "5");
    db.expect("RESET check_function_bodies; EXECUTE q", "");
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
