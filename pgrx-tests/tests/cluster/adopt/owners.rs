//! A table owner's functions run only as that owner, and nothing that they do in a trial is kept.

use cluster_tests::product::on_stand_in;
use cluster_tests::session::Session;

use super::{Database, as_owner, as_owner_alone};

/// `probe` says who runs it, writes a row, and changes a setting. `folded` calls it whenever the
/// planner simplifies an expression.
const PROBE: &str = "
    CREATE TABLE written (who name);
    CREATE FUNCTION probe() RETURNS int LANGUAGE plpgsql AS $$BEGIN
        RAISE NOTICE 'run by %', current_user;
        INSERT INTO public.written VALUES (current_user);
        PERFORM set_config('application_name', 'changed', false);
        RETURN 0;
    END$$;
    CREATE FUNCTION folded() RETURNS int IMMUTABLE LANGUAGE plpgsql AS 'BEGIN RETURN public.probe(); END'";

const DRY_RUNS: [&str; 4] = [
    "SELECT snowflake_adopt('t', dry_run => true)",
    "SELECT snowflake_adopt_tables('{t}', true)",
    "DO $$BEGIN PERFORM snowflake_adopt_schema('public', true); EXCEPTION WHEN SQLSTATE '55000' THEN END$$",
    "SELECT snowflake_survey('public')",
];

/// Runs `sql` as a superuser in a new connection, and returns the roles that `probe` ran as.
fn probed_roles(cluster: &Database, sql: &str) -> Vec<String> {
    let mut admin = cluster.session();
    admin.run(&format!("TRUNCATE written; {sql}"));
    admin.expect(
        "SELECT count(*), current_user, current_setting('application_name') FROM written",
        "0|postgres|",
    );
    let notices = admin.notices();
    let mut roles: Vec<_> = notices
        .lines()
        .filter_map(|it| it.strip_prefix("NOTICE: run by "))
        .map(String::from)
        .collect();
    roles.dedup();
    roles
}

/// A superuser, or on the stand-in the owner, since that reads a table for no other role.
fn most_powerful_caller(cluster: &Database) -> Session {
    cluster.session_with(if on_stand_in() { "user=owner" } else { "" })
}

fn findings(db: &mut Session) -> String {
    db.run("SELECT ready, obstacles, risks FROM snowflake_survey('public') WHERE tbl::text = 't'")
}

#[test]
fn a_superusers_dry_run_evaluates_everything_as_the_owner_and_keeps_nothing_extension_only() {
    let (cluster, mut db) = as_owner();
    db.run(&format!("{PROBE}; CREATE DOMAIN probed AS int CHECK (probe() = 0)"));
    for rest in [
        "CHECK (id > probe()))",
        ", n int, CHECK (id > n + probe())); INSERT INTO t (n) VALUES (0)",
        ", n probed, CHECK (id > n))",
        ", n bigint GENERATED ALWAYS AS (id + folded()) STORED)",
        ", n int); CREATE INDEX ON t ((n + folded()))",
        "); CREATE TABLE u (ref bigint REFERENCES t) PARTITION BY RANGE ((ref + folded()));
         CREATE TABLE u1 PARTITION OF u FOR VALUES FROM (0) TO (MAXVALUE)",
    ] {
        db.run(&format!(
            "DROP TABLE IF EXISTS t, u; CREATE TABLE t (id bigserial PRIMARY KEY {rest}"
        ));
        for call in DRY_RUNS {
            assert_eq!(probed_roles(&cluster, call), ["owner"], "{call} with {rest}");
        }
    }
}

#[test]
fn a_superusers_script_is_rehearsed_as_the_owner_and_keeps_nothing_extension_only() {
    let (cluster, mut db) = as_owner();
    db.run(&format!(
        "{PROBE}; CREATE TABLE t (n int CHECK (n > probe()), id serial PRIMARY KEY); INSERT INTO t VALUES (1);
         CREATE INDEX ON t ((id + folded())); CREATE VIEW v AS SELECT id + folded() FROM t;
         CREATE POLICY p ON t USING (id > folded())"
    ));
    assert_eq!(probed_roles(&cluster, "SELECT snowflake_adoption_script('t')"), ["owner"]);
}

#[test]
fn a_real_run_tries_checks_as_the_owner_too_extension_only() {
    let (cluster, mut db) = as_owner();
    db.run(&format!("{PROBE}; CREATE TABLE t (id bigserial PRIMARY KEY CHECK (id > probe()))"));
    assert_eq!(probed_roles(&cluster, "SELECT snowflake_adopt('t')"), ["owner"]);
    db.expect("INSERT INTO t DEFAULT VALUES RETURNING snowflake_worker_id(id)", "1");
}

#[test]
fn a_check_that_writes_is_still_judged_unless_the_transaction_is_read_only() {
    let (cluster, mut db) = as_owner();
    db.run(&format!(
        "{PROBE}; CREATE TABLE t (id bigserial PRIMARY KEY CONSTRAINT c CHECK (id < 99 + probe()))"
    ));
    let mut admin = most_powerful_caller(&cluster);
    admin.fails(DRY_RUNS[0], "55000", "constraint c on public.t rejects the new ID");
    admin.run("BEGIN READ ONLY");
    assert!(findings(&mut admin).starts_with("f|{}|{\"it is not known whether constraint c"));
}

#[test]
fn a_childs_functions_do_not_run_as_the_parents_owner_extension_only() {
    let (cluster, mut db) = as_owner();
    db.run(PROBE);
    cluster.session().run(
        "CREATE TABLE t (id bigserial PRIMARY KEY, n int, CHECK (id > n)) PARTITION BY HASH (id);
         CREATE TABLE p PARTITION OF t FOR VALUES WITH (MODULUS 1, REMAINDER 0);
         ALTER TABLE p OWNER TO owner",
    );
    db.run("ALTER TABLE p ADD CHECK (n > folded())");
    assert_eq!(probed_roles(&cluster, DRY_RUNS[0]), ["owner"]);
}

#[test]
fn partition_maintenance_reads_the_default_partition_as_its_owner() {
    let (cluster, mut db) = as_owner();
    db.run(&format!(
        "{PROBE}; CREATE TABLE t (id bigint) PARTITION BY RANGE (id);
         CREATE TABLE rest PARTITION OF t DEFAULT; CREATE INDEX ON rest ((id + folded()))"
    ));
    let call = "SELECT snowflake_maintain_partitions('t', 'day', dry_run => true)";
    // The stand-in leaves the rows of another role's table to PostgreSQL's own check.
    let expected: &[&str] = if on_stand_in() { &[] } else { &["owner"] };
    assert_eq!(probed_roles(&cluster, call), expected);
}

#[test]
fn the_role_switch_is_restricted_and_needs_the_owners_rights_extension_only() {
    let (cluster, mut db) = as_owner_alone();
    let mut admin = cluster.session();
    admin.run("CREATE ROLE stranger LOGIN NOINHERIT IN ROLE owner");
    db.run("CREATE TABLE t (n int); GRANT ALL ON t TO PUBLIC");
    let query = |table: &str, sql: &str| {
        format!("SELECT snowflake_id_internal.query_as_owner('{table}', $q${sql}$q$)")
    };
    let mut stranger = cluster.session_with("user=stranger");
    stranger.fails(&query("t", "SELECT 1"), "42501", "must be owner of table t");
    db.fails(&query("pg_class", "SELECT 1"), "42501", "must be owner");
    db.fails(&query("1", "SELECT 1"), "42P01", "does not exist");

    admin.expect(&query("t", "INSERT INTO public.t VALUES (1) RETURNING current_user"), "owner");
    for (sql, sqlstate) in [
        ("RESET ROLE", "42501"),
        ("SET SESSION AUTHORIZATION postgres", "42501"),
        ("CREATE TEMP TABLE x ()", "42501"),
        ("PREPARE x AS SELECT", "42501"),
        ("COMMIT", "0A000"),
        ("SELECT 1 / 0", "22012"),
    ] {
        admin.fails(&query("t", sql), sqlstate, "");
    }
    // A caller who catches the error is itself again.
    admin.expect(
        &format!(
            "DO $$BEGIN EXECUTE $e${}$e$; EXCEPTION WHEN division_by_zero THEN END$$;
             CREATE TEMP TABLE x (); SELECT current_user, count(*) FROM t",
            query("t", "INSERT INTO public.t VALUES (1); SELECT 1 / 0")
        ),
        "postgres|0",
    );
}

#[test]
fn another_roles_checks_are_skipped_and_reported_as_a_risk() {
    let (cluster, mut db) = as_owner();
    db.run("CREATE TABLE t (id bigserial PRIMARY KEY)");
    let mut admin = cluster.session();
    admin.run(&format!("{PROBE}; CREATE TABLE theirs (ref bigint REFERENCES t)"));
    assert_eq!(findings(&mut db), "t|{}|{}");

    admin.run("ALTER TABLE theirs ADD CHECK (ref < probe())");
    let risk =
        "the checks of table public.theirs were not tried because it belongs to role postgres";
    assert!(findings(&mut db).starts_with(&format!("f|{{}}|{{\"{risk}")));
    db.run("SELECT snowflake_adopt('t')");
    let notices = db.notices();
    assert!(notices.starts_with(&format!("WARNING: {risk}")) && !notices.contains("run by"));
}

#[test]
fn what_the_owner_cannot_see_is_not_overlooked_extension_only() {
    let (cluster, mut db) = as_owner();
    db.run(
        "CREATE TABLE t (id bigserial PRIMARY KEY); INSERT INTO t VALUES (9e18);
         ALTER TABLE t ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY",
    );
    db.expect("SELECT snowflake_id_internal.query_as_owner('t', 'TABLE public.t')", "");
    let mut admin = cluster.session();
    admin.fails(DRY_RUNS[0], "55000", "existing value 9000000000000000000");

    admin.run("DELETE FROM t; REVOKE SELECT ON t FROM owner");
    admin.fails(DRY_RUNS[0], "55000", "the owner of table public.t could not read it");
    admin.run("GRANT SELECT ON t TO owner; SELECT snowflake_adopt('t')");
}

#[test]
fn a_slow_trial_can_be_cancelled() {
    let (cluster, mut db) = as_owner();
    db.run("CREATE TABLE t (id bigserial PRIMARY KEY CHECK (pg_sleep(600)::text <> id::text))");
    let mut admin = most_powerful_caller(&cluster);
    for call in DRY_RUNS {
        admin.fails(&format!("SET statement_timeout = '1s'; {call}"), "57014", "timeout");
        admin.expect("SELECT current_user = session_user", "t");
    }
}
