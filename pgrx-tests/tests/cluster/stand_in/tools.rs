//! `stand_in_tools.sql`: running it, removing it, and where it differs from the extension.
//!
//! `make test-stand-in` runs the extension's own tests of partitions and adoption on it.

use cluster_tests::cluster::Cluster;
use cluster_tests::product::stand_in_tools;
use cluster_tests::session::Session;

use super::{APP, OWNER, configure, from_manual, script, with_shop, with_stand_in};

const REMOVE: &str = "Remove the tools";

fn with_tools() -> (Cluster, Session) {
    let (cluster, mut db) = with_stand_in(Cluster::blank());
    db.run(stand_in_tools());
    (cluster, db)
}

fn schema(cluster: &Cluster) -> String {
    let dump = cluster.dump(&["--dbname", "shop", "--schema-only"]);
    // Newer versions of pg_dump write a random key into a psql command.
    dump.lines().filter(|line| !line.starts_with('\\')).collect::<Vec<_>>().join("\n")
}

#[test]
fn it_can_be_run_again_and_removed() {
    let (cluster, mut db) = with_stand_in(Cluster::blank());
    let without = schema(&cluster);
    assert!(!stand_in_tools().contains("${") && !stand_in_tools().contains("\n\\"));
    db.run("BEGIN; SET LOCAL search_path = elsewhere, pg_catalog");
    db.client.execute(stand_in_tools(), &[]).unwrap();
    db.expect("SHOW search_path; SHOW check_function_bodies; COMMIT", "elsewhere, pg_catalog\non");
    db.expect(
        "SELECT string_agg(proname, ' ' ORDER BY proname) FROM pg_proc
         WHERE pronamespace = 'public'::regnamespace AND prosqlbody IS NULL",
        "snowflake_adopt snowflake_adopt_schema snowflake_adopt_tables snowflake_adoption_script \
         snowflake_maintain_partitions snowflake_survey",
    );

    db.run("CREATE VIEW surveyed AS SELECT * FROM snowflake_survey('public')");
    let with = schema(&cluster);
    for file in [stand_in_tools(), &script(), stand_in_tools()] {
        db.run(file);
    }
    assert_eq!(db.notices(), "");
    assert!(schema(&cluster) == with);

    db.fails(&from_manual(REMOVE), "2BP01", "view public.surveyed");
    db.run("DROP VIEW surveyed");
    db.run(&from_manual(REMOVE));
    assert!(schema(&cluster) == without);
}

#[test]
fn a_newer_release_drops_the_helpers_that_it_no_longer_has() {
    let (cluster, mut db) = with_tools();
    let current = schema(&cluster);
    let older = stand_in_tools().replacen(
        "$source$",
        "$source$ CREATE TYPE snowflake_id_internal.gone AS (n int);
         CREATE FUNCTION snowflake_id_internal.went(snowflake_id_internal.gone) RETURNS int RETURN 1;",
        1,
    );
    db.run(&older);
    assert!(schema(&cluster).contains("snowflake_id_internal.went"));
    db.run(stand_in_tools());
    assert!(schema(&cluster) == current);
}

#[test]
fn the_users_tables_work_after_a_restore_and_the_removal() {
    let (cluster, mut db) = with_tools();
    db.run(
        "CREATE TABLE adopted (id serial PRIMARY KEY); SELECT snowflake_adopt('adopted');
         CREATE TABLE events (id bigint DEFAULT snowflake_next()) PARTITION BY RANGE (id);
         ALTER TABLE events ENABLE ROW LEVEL SECURITY;
         SELECT snowflake_maintain_partitions('events', 'day')",
    );
    cluster.session().run("CREATE DATABASE copy OWNER owner");
    let dump = cluster.dump(&["--dbname", "shop", "--no-comments", "--no-acl"]);
    cluster.psql(&["--username", "owner", "--dbname", "copy"], &dump);
    let mut copy = cluster.session_with("user=owner dbname=copy");
    copy.run(&from_manual(REMOVE));
    copy.fails("SELECT snowflake_survey('public')", "42883", "does not exist");
    for table in ["adopted", "events"] {
        copy.expect(&format!("INSERT INTO {table} DEFAULT VALUES RETURNING id > 1e18"), "t");
    }
}

#[test]
fn it_keeps_the_rules_of_the_stand_in() {
    let cluster = with_shop(Cluster::blank());
    let mut db = cluster.session_with(OWNER);
    db.fails(stand_in_tools(), "55000", "Run stand_in.sql");
    db.run(
        r#"ALTER DEFAULT PRIVILEGES REVOKE EXECUTE ON FUNCTIONS FROM PUBLIC;
           ALTER DEFAULT PRIVILEGES REVOKE USAGE ON TYPES FROM PUBLIC;
           CREATE SCHEMA "Our IDs"; GRANT ALL ON SCHEMA "Our IDs" TO app; SET search_path = "Our IDs""#,
    );
    db.run(&format!("{}; {}; RESET search_path", script(), configure("worker_id => 1")));
    cluster.session_with("dbname=shop").fails(stand_in_tools(), "42501", "another role: owner");
    db.run(r#"CREATE FUNCTION "Our IDs".snowflake_survey(regnamespace) RETURNS int RETURN 1"#);
    db.fails(stand_in_tools(), "42723", "snowflake_survey");
    db.run(r#"DROP FUNCTION "Our IDs".snowflake_survey"#);
    db.run(stand_in_tools());
    cluster.session_with(APP).expect(
        r#"SET search_path = "Our IDs"; CREATE TABLE t (id serial PRIMARY KEY);
           SELECT count(*) > 0 FROM snowflake_adopt('t'); INSERT INTO t DEFAULT VALUES RETURNING id > 1e18"#,
        "t\nt",
    );

    let mut with_extension = cluster.session();
    with_extension.run("CREATE EXTENSION snowflake_id");
    with_extension.run(&format!("BEGIN; {}", stand_in_tools()));
    with_extension.expect("SELECT pg_current_xact_id_if_assigned() IS NULL; COMMIT", "t");
}

#[test]
fn only_a_tables_owner_runs_its_functions() {
    let (cluster, mut db) = with_tools();
    // A sequence keeps count through the rollback of a trial.
    db.run(
        "CREATE SEQUENCE lent MINVALUE 0; GRANT ALL ON lent TO PUBLIC;
         CREATE FUNCTION watched(id bigint) RETURNS bigint IMMUTABLE LANGUAGE plpgsql AS $$
             BEGIN PERFORM nextval('public.lent') WHERE current_user <> 'owner'; RETURN id; END $$;
         CREATE TABLE t (id bigserial PRIMARY KEY CHECK (watched(id) > 0));
         CREATE TABLE generated (id bigint PRIMARY KEY DEFAULT watched(1));
         CREATE INDEX ON t ((id + watched(0)));
         INSERT INTO t DEFAULT VALUES",
    );
    cluster.session().run("GRANT owner TO app");
    for role in [APP, "dbname=shop"] {
        let mut other = cluster.session_with(role);
        for call in [
            "snowflake_adopt('t')",
            "snowflake_adopt('t', dry_run => true)",
            "snowflake_adopt('generated')",
            "snowflake_adopt_tables('{t}')",
            "snowflake_adopt_schema('public')",
            "snowflake_adoption_script('t')",
        ] {
            other.fails(&format!("SELECT {call}"), "55000", "connect as role owner");
        }
        other.expect(
            "SELECT ready, obstacles, risks::text ~ 'connect as role owner'
             FROM snowflake_survey('public') WHERE tbl = 't'::regclass",
            "f|{}|t",
        );
        other.fails(
            "SELECT snowflake_id_internal.query_as_owner('t', 'SELECT 1')",
            "42501",
            "role owner",
        );
    }
    db.expect("SELECT is_called FROM lent", "f");
    db.run("SELECT snowflake_adopt('t')");
}

#[test]
fn the_survey_has_all_of_the_extensions_risks_and_none_of_our_functions() {
    // Our functions' bodies have all of these tables' names as words.
    const SCHEMA: &str = "
        CREATE TABLE layout (id bigserial PRIMARY KEY, at timestamptz DEFAULT now(), note text);
        CREATE INDEX ON layout (lower(note));
        CREATE TABLE keys (id bigserial PRIMARY KEY);
        CREATE TABLE period (id bigserial PRIMARY KEY);
        CREATE TABLE c (id bigserial PRIMARY KEY);
        CREATE TABLE indexed (id bigserial PRIMARY KEY); CREATE INDEX ON indexed ((id % 16));
        CREATE TABLE stored (id bigserial PRIMARY KEY, n bigint GENERATED ALWAYS AS (id * 2) STORED);
        CREATE TABLE guarded (id bigserial PRIMARY KEY); CREATE POLICY p ON guarded USING (guarded::text > '');
        CREATE TABLE viewed (id bigserial PRIMARY KEY); CREATE VIEW inner_view AS SELECT 1 AS n, id FROM viewed;
        CREATE VIEW outer_view AS SELECT id + 1 FROM inner_view;
        CREATE TABLE parent (id bigserial PRIMARY KEY);
        CREATE TABLE child (n int, parent_id bigint REFERENCES parent); CREATE INDEX ON child (n) WHERE parent_id % 2 = 0;
        CREATE TABLE named (id bigserial PRIMARY KEY);
        CREATE FUNCTION snowflake_of_mine() RETURNS bigint LANGUAGE sql AS 'SELECT max(id) + 1 FROM named'";
    const SURVEY: &str = "SELECT tbl, ready, risks FROM snowflake_survey('public') WHERE col IS NOT NULL ORDER BY tbl::text";
    let (_cluster, mut db) = with_tools();
    let extension = Cluster::ready("");
    let [expected, found] = [&mut extension.session(), &mut db].map(|db| {
        db.run(SCHEMA);
        db.run(SURVEY)
    });
    assert_eq!(expected.matches("|f|").count(), 6, "{expected}");
    // This view only passes the key on, which the stand-in cannot tell.
    assert!(found.contains("inner_view") && !expected.contains("inner_view"));
    let others = |survey: &str| -> Vec<String> {
        survey.lines().filter(|line| !line.starts_with("viewed")).map(String::from).collect()
    };
    assert_eq!(others(&found), others(&expected));
    assert!(found.contains("outer_view"));
}
