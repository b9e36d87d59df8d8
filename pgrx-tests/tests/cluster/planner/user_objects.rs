//! Rewrites beside a user's own indexes, constraints, policies and privileges.

use super::{plan, with_history};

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
fn an_index_that_cannot_serve_the_filter_leaves_the_rewrite_on() {
    let cluster = with_history();
    for index in [
        "(lower(note), snowflake_time(id, 'twitter'))",
        "(snowflake_time(id, 'discord'))",
        "(snowflake_time(id / 2, 'twitter'))",
        "((snowflake_time(id, 'twitter') AT TIME ZONE 'UTC'))",
        "USING hash (snowflake_time(id, 'twitter'))",
    ] {
        for query in [
            "SELECT * FROM given_v WHERE at >= '2024-04-09'",
            "SELECT * FROM given_v ORDER BY at DESC LIMIT 144",
        ] {
            let plan = plan(&cluster, &format!("BEGIN; CREATE INDEX ON plain {index}"), query);
            assert!(
                plan.contains("plain_pkey") && !plan.contains("Rows Removed"),
                "{index}\n{plan}"
            );
        }
    }
}

#[test]
fn a_child_table_is_excluded_by_its_check_on_the_time() {
    let cluster = with_history();
    let check = "CHECK (snowflake_time(id, 'twitter') < '2020-01-01')";
    for (set_up, table) in [
        (format!("CREATE TABLE old ({check}) INHERITS (plain)"), "plain"),
        // A grandchild, through its second parent.
        (
            format!(
                "CREATE TABLE child () INHERITS (plain); CREATE TABLE old ({check}) INHERITS (empty, child)"
            ),
            "plain",
        ),
        (format!("CREATE TABLE old PARTITION OF parted ({check}) DEFAULT"), "parted"),
        (
            format!("CREATE TABLE old (LIKE plain, {check})"),
            "(TABLE plain UNION ALL TABLE old) both_tables",
        ),
    ] {
        let query =
            format!("SELECT * FROM {table} WHERE snowflake_time(id, 'twitter') >= '2024-04-09'");
        let plan = plan(&cluster, &format!("BEGIN; {set_up}"), &query);
        assert!(plan.contains("Index Cond") && !plan.contains("public.old"), "{plan}");
    }
}

#[test]
fn a_policy_still_hides_rows_from_an_order_by_time() {
    let cluster = with_history();
    cluster.session().run(
        "CREATE ROLE app LOGIN; GRANT SELECT ON plain, parted TO app;
         ALTER TABLE plain ENABLE ROW LEVEL SECURITY; ALTER TABLE parted ENABLE ROW LEVEL SECURITY;
         CREATE POLICY january ON plain USING (id < snowflake_min('2024-02-01'));
         CREATE POLICY january ON parted USING (id < snowflake_min('2024-02-01'))",
    );
    for query in [
        "SELECT snowflake_time(id) FROM TABLE ORDER BY 1 DESC, id DESC LIMIT 1",
        "SELECT snowflake_time(id) FROM TABLE WHERE (snowflake_time(id), id) < ('infinity', 0) ORDER BY 1 DESC LIMIT 1",
        "SELECT max(snowflake_time(id)) FROM TABLE",
    ] {
        for table in ["plain", "parted"] {
            let (mut app, query) =
                (cluster.session_with("user=app"), query.replace("TABLE", table));
            app.expect(&query, "2024-01-31 23:50:00+00");
            let plan = app.run(&format!("EXPLAIN {query}"));
            assert!(!plan.contains("Sort") && !plan.contains("Seq Scan"), "{plan}");
        }
    }
}

#[test]
fn a_policy_that_accepts_every_row_is_no_obstacle() {
    with_history().session().expect(
        "CREATE ROLE app; GRANT SELECT ON parted TO app; ALTER TABLE parted ENABLE ROW LEVEL SECURITY;
         CREATE POLICY everything ON parted USING (true); SET ROLE app;
         SELECT max(snowflake_time(id)) FROM parted",
        "2024-04-09 23:50:00+00",
    );
}

#[test]
fn no_rewrite_gets_around_a_revoked_execute_privilege() {
    let cluster = with_history();
    cluster.session().run(
        "CREATE ROLE app LOGIN; GRANT SELECT ON plain TO app;
         REVOKE ALL ON FUNCTION snowflake_time(bigint) FROM PUBLIC",
    );
    for query in [
        "SELECT id FROM plain WHERE snowflake_time(id) > '2024-04-09'",
        "SELECT id FROM plain WHERE snowflake_time(id) IS NULL",
        "SELECT id FROM plain WHERE (snowflake_time(id), id) > ('2024-04-09', 0)",
        "SELECT id FROM plain ORDER BY snowflake_time(id) LIMIT 1",
        "SELECT max(snowflake_time(id)) FROM plain",
    ] {
        cluster.session_with("user=app").fails(query, "42501", "snowflake_time");
    }
}
