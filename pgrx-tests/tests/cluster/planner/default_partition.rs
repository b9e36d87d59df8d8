//! A query by time finds the rows of a default partition, wherever an `IS NOT NULL` comes from.

use super::with_history;

#[test]
fn the_newest_row_is_found_in_a_default_partition() {
    let cluster = with_history();
    cluster.session().run(
        "CREATE TABLE rest PARTITION OF parted DEFAULT; INSERT INTO parted VALUES (snowflake_min('2025-01-01'))",
    );
    for condition in [
        "at IN ('2024-01-01', '2025-01-01')",
        "(at < '2024-01-02' OR at > '2024-12-31')",
        "id IN (snowflake_min('2024-01-01', 'twitter'), snowflake_min('2025-01-01', 'twitter'))",
    ] {
        for query in [
            "SELECT max(at) FROM given_parted_v WHERE CONDITION",
            "SELECT max(at) FROM (SELECT *, snowflake_time(id) AS at FROM parted) v WHERE CONDITION",
            "SELECT snowflake_time(max(id)) FROM given_parted_v WHERE CONDITION",
            "SELECT at FROM given_parted_v WHERE id IS NOT NULL AND CONDITION ORDER BY at DESC LIMIT 1",
            "SELECT max(at) FROM (TABLE given_parted_v UNION ALL TABLE given_v) v WHERE id IS NOT NULL AND CONDITION",
        ] {
            let view = "CREATE TEMP VIEW given_parted_v AS SELECT *, snowflake_time(id, 'twitter') AS at FROM parted";
            let query = query.replace("CONDITION", condition);
            let set_up = format!("{view}; SET enable_seqscan = off; SET enable_bitmapscan = off");
            cluster.session().expect(&format!("{set_up}; {query}"), "2025-01-01 00:00:00+00");
        }
    }
}

#[test]
fn no_policy_or_other_condition_hides_a_default_partition() {
    let cluster = with_history();
    let mut db = cluster.session();
    db.run(
        "CREATE TABLE rest PARTITION OF parted DEFAULT;
         INSERT INTO parted VALUES (snowflake_min('2023-01-01'), 'x'), (snowflake_min('2025-01-01'), 'x');
         CREATE ROLE app; GRANT SELECT ON ALL TABLES IN SCHEMA public TO app;
         ALTER TABLE parted ENABLE ROW LEVEL SECURITY; CREATE POLICY p ON parted USING (true)",
    );
    let sources = [
        "parted",
        "(TABLE parted UNION ALL TABLE empty)",
        "(SELECT * FROM parted WHERE note = 'x' UNION ALL TABLE empty)",
    ];
    let others = ["id IS NOT NULL", "id = id", "(id IS NOT NULL AND note = 'x' OR id = 5)"];
    let filters = [
        ("(snowflake_time(id #) < '2023-06-01' OR snowflake_time(id #) > '2024-06-01')", "2"),
        ("snowflake_time(id #) IN ('2023-01-01', '2025-01-01')", "2"),
        ("(snowflake_time(id #) > '2024-06-01' OR id IN (1, 2))", "1"),
        ("snowflake_time(id #) > '2024-06-01'", "1"),
        ("NOT snowflake_within(id, '[2023-06-01, 2024-06-01)' #)", "2"),
        (
            "(snowflake_within(id, '(,2023-06-01)' #) OR snowflake_within(id, '(2024-06-01,)' #))",
            "2",
        ),
    ];
    for other in others {
        for (policy, condition) in [(other, "true"), ("true", other)] {
            db.run(&format!("RESET ROLE; ALTER POLICY p ON parted USING ({policy}); SET ROLE app"));
            for (source, (filter, rows)) in sources.iter().flat_map(|it| filters.map(|f| (it, f))) {
                for layout in ["", ", 'twitter'"] {
                    let filter = filter.replace('#', layout);
                    let query =
                        format!("SELECT count(*) FROM {source} t WHERE {condition} AND {filter}");
                    assert_eq!(db.run(&query), rows, "under the policy {policy}: {query}");
                }
            }
        }
    }
}

#[test]
fn a_query_without_our_functions_is_left_alone() {
    let cluster = with_history();
    let mut db = cluster.session();
    let query = "EXPLAIN SELECT * FROM parted WHERE id IS NOT NULL AND (id < 5 OR id > 150)";
    let before_loading = db.run(query);
    db.run("SELECT max(at) FROM parted_v");
    db.expect(query, &before_loading);
}
