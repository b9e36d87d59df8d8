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
];

#[test]
fn an_id_that_does_not_fit_matches_no_comparison_and_no_negation() {
    let cluster = Cluster::ready("snowflake_id.layout = js53");
    let mut db = cluster.session();
    db.run(
        "CREATE TABLE t AS SELECT 1 AS o, unnest(ARRAY[-5, snowflake_min('2024-01-01'), 1::bigint << 53]) AS id",
    );
    let fitting = db.run("SELECT snowflake_min('2024-01-01')");
    for time in ["snowflake_time(id)", "snowflake_time(id, 'js53')"] {
        for condition in TRUE_FOR_2024.iter().map(|it| it.replace("@>", "#").replace("<@", "%")) {
            let condition = condition.replace('@', time).replace('#', "@>").replace('%', "<@");
            db.expect(&format!("SELECT id FROM t WHERE {condition}"), &fitting);
            db.expect(&format!("SELECT id FROM t WHERE NOT ({condition})"), "");
        }
    }
    db.fails("SELECT snowflake_time(id) FROM t", "22023", "out of range");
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
