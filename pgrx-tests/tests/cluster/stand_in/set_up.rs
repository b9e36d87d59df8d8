//! Running the file, changing its settings, and who may do what.

use std::process::Command;

use cluster_tests::cluster::Cluster;
use cluster_tests::process::run;
use cluster_tests::product::stand_in_tools;
use cluster_tests::{ORDERS, read, repository, rising};

use super::{APP, OWNER, configure, from_manual, script, with_shop, with_stand_in};
use crate::fill_orders;

const NEXT_WORKER: &str = "SELECT snowflake_worker_id(snowflake_next())";

#[test]
fn the_file_is_current() {
    let joined = run(Command::new("scripts/stand-in").arg("generator").current_dir(repository("")));
    assert!(joined.trim_end() == script().trim_end(), "run `make stand-in`, and commit the result");
}

#[test]
fn a_migration_tool_can_run_it_and_a_second_run_keeps_its_state() {
    let cluster = with_shop(Cluster::blank());
    let mut db = cluster.session_with(OWNER);
    // Drivers and migration tools take these for placeholders.
    assert!(!script().contains(['%', '?']) && !script().contains("${"));
    db.run("BEGIN; SET LOCAL search_path = public, elsewhere");
    db.client.execute(&script(), &[]).unwrap();
    db.expect("SHOW search_path; COMMIT", "public, elsewhere");
    db.expect("SELECT count(*) FROM pg_extension WHERE extname <> 'plpgsql'", "0");
    db.expect("SELECT snowflake_time(0)", "2010-11-04 01:42:54.657+00");

    db.run(&from_manual("Set the layout and the worker ID"));
    db.run(&configure("layout => 'discord'"));
    fill_orders(&mut db);
    let dump = || {
        let dump = cluster.dump(&["--dbname", "shop"]);
        // Newer versions of pg_dump write a random key into a psql command.
        dump.lines().filter(|line| !line.starts_with('\\')).collect::<Vec<_>>().join("\n")
    };
    let before = dump();
    db.run(&script());
    assert_eq!(db.notices(), "");
    assert!(dump() == before);
    let mut app = cluster.session_with(APP);
    app.expect("SELECT snowflake_time(0)", "2015-01-01 00:00:00+00");
    app.expect(NEXT_WORKER, "7");
}

#[test]
fn one_migration_serves_servers_with_and_without_the_extension() {
    let migration = from_manual("Write one migration for every server") + &script();
    let cluster = with_shop(Cluster::blank());
    let mut db = cluster.session_with(OWNER);
    db.run(&migration);
    db.expect("SELECT count(*) FROM pg_extension WHERE extname = 'snowflake_id'", "1");
    db.run("BEGIN");
    db.run(&migration);
    db.expect("SELECT pg_current_xact_id_if_assigned() IS NULL; COMMIT", "t");

    let mut other = cluster.session();
    // This view hides the catalog's, as if the server lacked the extension's files.
    other.run("CREATE TEMP VIEW pg_available_extensions AS SELECT 'plpgsql' AS name");
    other.run(&migration);
    other.run(&configure("worker_id => 0"));
    other.run("DROP VIEW pg_temp.pg_available_extensions");
    other.run(&migration);
    other.expect(NEXT_WORKER, "0");
    other.fails("CREATE EXTENSION snowflake_id", "42P06", "snowflake_id_internal");
}

#[test]
fn it_goes_into_the_first_schema_and_replaces_no_function_of_the_users() {
    let cluster = with_shop(Cluster::blank());
    let mut db = cluster.session_with(OWNER);
    db.run("CREATE FUNCTION snowflake_next() RETURNS bigint RETURN 1");
    db.fails(&script(), "42723", "snowflake_next");
    db.run("SET search_path = ''");
    db.fails(&script(), "3F000", "search_path");

    db.run("CREATE SCHEMA \"Our IDs\"; SET search_path = \"Our IDs\"");
    db.run(&script());
    db.run(&configure("worker_id => 0"));
    db.run("RESET search_path");
    db.fails(&script(), "42723", "snowflake_next");
    db.expect("SELECT snowflake_next(), \"Our IDs\".snowflake_next() > 1", "1|t");
}

#[test]
fn any_role_generates_and_only_the_owner_can_lower_ids() {
    let cluster = with_shop(Cluster::blank());
    let mut db = cluster.session_with(OWNER);
    db.run(
        "ALTER DEFAULT PRIVILEGES REVOKE EXECUTE ON FUNCTIONS FROM PUBLIC;
         ALTER DEFAULT PRIVILEGES GRANT ALL ON SEQUENCES TO app, PUBLIC",
    );
    db.run(&script());
    db.run(&configure("worker_id => 0"));
    db.run(&format!("{ORDERS}; GRANT INSERT ON orders TO app; CREATE SCHEMA own"));
    db.run("GRANT ALL ON SCHEMA own TO app");

    let mut app = cluster.session_with(APP);
    app.run("INSERT INTO orders DEFAULT VALUES");
    app.fails(&configure("'twitter', 0, reset => true"), "42501", "permission denied");
    app.fails(&configure("NULL, 1"), "42501", "permission denied");
    for name in db.run("SELECT sequencename FROM pg_sequences").lines() {
        for call in ["setval('NAME', 0)", "nextval('NAME')"] {
            let call = call.replace("NAME", &format!("snowflake_id_internal.{name}"));
            app.fails(&format!("SELECT {call}"), "42501", "permission denied");
        }
    }

    for helper in
        ["advance(false)", "start_again(42316, 0)", "forget_samples()", "raise_writers_xmax()"]
    {
        app.fails(&format!("SELECT snowflake_id_internal.{helper}"), "42501", "permission denied");
    }

    let mut app = cluster.session_with(APP);
    app.run(
        "CREATE FUNCTION own.clock_timestamp() RETURNS timestamptz RETURN timestamptz '2079-01-01';
         CREATE FUNCTION own.to_timestamp(float8) RETURNS timestamptz RETURN timestamptz '1999-01-01';
         SET search_path = own, pg_catalog, public",
    );
    app.expect("SELECT snowflake_time(snowflake_next()) - now() BETWEEN '-1 min' AND '1 min'", "t");
}

#[test]
fn settings_are_checked_and_the_layout_changes_only_on_purpose() {
    let (_cluster, mut db) = with_stand_in(Cluster::blank());
    db.fails(&configure("'twitter epoch=2020-01-01', 0"), "22023", "only presets");
    db.fails(&configure("'js53', 16"), "22023", "between 0 and 15");
    db.fails(&configure("NULL, -1"), "22023", "worker ID -1");
    db.expect(NEXT_WORKER, "0");

    db.fails(&configure("'discord', 1"), "55000", "reset => true");
    db.run(&configure("' Twitter ', 1023"));
    db.expect(NEXT_WORKER, "1023");
    db.fails(&configure("'js53', NULL, true"), "22023", "worker ID 1023");
    db.run(&configure("'sonyflake', NULL, reset => true"));
    db.expect("SELECT snowflake_worker_id(snowflake_next(), 'sonyflake')", "1023");

    // Some of these changes fall within one tick.
    let lowering = format!("{}; SELECT snowflake_next();", configure("NULL, 9"))
        + &format!("{}; SELECT snowflake_next();", configure("NULL, 0"));
    db.run(&configure("'instagram', 0, true"));
    let ids: Vec<i64> = db.run(&lowering.repeat(200)).lines().flat_map(str::parse).collect();
    assert!(ids.len() == 400 && rising(&ids));

    db.run("SELECT setval('snowflake_id_internal.worker_id', 8192)");
    db.fails("SELECT snowflake_next()", "55000", "worker ID 8192");
    db.run("SELECT setval('snowflake_id_internal.layout', 1)");
    db.fails("SELECT snowflake_time(1)", "55000", "unreadable");
    db.refuses("55000", "unreadable");
    db.run(&configure("'instagram', 0"));
    assert!(db.next_id() > ids[399]);
}

#[test]
fn only_a_test_database_gets_a_worker_id_from_the_migration() {
    let (cluster, _) = with_stand_in(Cluster::blank());
    for (name, healthy) in [("test_shop", "t"), ("Shop_Test-2", "t"), ("shop_testimonials", "f")] {
        cluster.session().run(&format!("CREATE DATABASE \"{name}\" TEMPLATE template0"));
        let mut db = cluster.session_with(&format!("dbname={name}"));
        db.run(&read("sql/stand_in.sql"));
        db.run(&from_manual("Test databases"));
        db.expect("SELECT healthy FROM snowflake_status", healthy);
        db.run(&format!("{}; {}", configure("worker_id => 7"), from_manual("Test databases")));
        db.expect("SELECT worker_id FROM snowflake_status", "7");
    }
}

#[test]
fn the_manuals_sql_runs() {
    let (_cluster, mut db) = with_stand_in(Cluster::blank());
    db.run(stand_in_tools());
    let page = read("docs/stand-in.md");
    for block in page.split("```sql\n").skip(1) {
        db.run(block.split("```").next().unwrap());
    }
    db.expect("SELECT count(*), to_regproc('snowflake_survey') FROM orders", "1|");
}
