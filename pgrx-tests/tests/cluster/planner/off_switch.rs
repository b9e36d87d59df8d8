//! `snowflake_id.enable_rewrites`.

use super::{USE_WORKERS, plan, with_history};

const OFF: &str = "SET snowflake_id.enable_rewrites = off";

const QUERIES: [&str; 6] = [
    "SELECT count(*) FROM plain_v WHERE at > '2024-04-09'",
    "SELECT count(*) FROM union_v WHERE at > '2024-04-09'",
    "SELECT count(*) FROM plain WHERE snowflake_within(id, '[2024-04-09,)')",
    "SELECT id FROM plain_v ORDER BY at LIMIT 1",
    "SELECT id FROM parted_v ORDER BY at LIMIT 1",
    "SELECT max(at) FROM plain_v",
];

fn uses_the_key(plan: &str) -> bool {
    plan.contains("id_before")
        || plan.contains("Index Cond")
        || plan.contains("Limit") && !plan.contains("Sort")
}

#[test]
fn when_it_is_off_no_query_is_changed_and_no_path_is_added() {
    let cluster = with_history();
    for query in QUERIES {
        assert!(uses_the_key(&plan(&cluster, "", query)), "{query}");
        let result = cluster.session().run(query);
        for first in [OFF.into(), format!("{query}; {OFF}"), format!("{OFF}; {USE_WORKERS}")] {
            let plan = plan(&cluster, &first, query);
            let plan = &plan[plan.find("(cost").unwrap()..];
            assert!(!uses_the_key(plan), "{plan}");
            assert!(cluster.session().run(&format!("{first}; {query}")).ends_with(&result));
        }
    }
}

#[test]
fn a_prepared_statement_follows_it() {
    let cluster = with_history();
    let mut db = cluster.session();
    db.run(&format!("PREPARE q AS {}", QUERIES[0]));
    for (value, expected) in [("on", true), ("off", false), ("on", true)] {
        db.run(&format!("SET snowflake_id.enable_rewrites = {value}"));
        assert_eq!(uses_the_key(&db.run("EXPLAIN EXECUTE q")), expected);
    }
}

#[test]
fn an_ordinary_role_sets_it_for_itself_or_its_database_and_still_generates() {
    let cluster = with_history();
    cluster.session().run(
        "CREATE ROLE app LOGIN; GRANT SELECT ON plain_v TO app; ALTER DATABASE postgres OWNER TO app",
    );
    for target in ["ROLE app", "DATABASE postgres"] {
        let mut app = cluster.session_with("user=app");
        app.run(&format!("SELECT snowflake_time(0); ALTER {target} {OFF}"));
        let mut app = cluster.session_with("user=app");
        assert!(!uses_the_key(&app.run(&format!("EXPLAIN {}", QUERIES[0]))));
        app.next_id();
        app.run(&format!("ALTER {target} RESET snowflake_id.enable_rewrites"));
    }
}
