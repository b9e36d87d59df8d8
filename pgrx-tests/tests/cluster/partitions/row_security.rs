//! A partition shows the rows that its table shows, and hides none from PostgreSQL's own checks.

use cluster_tests::cluster::Cluster;
use cluster_tests::process::run;
use cluster_tests::product::on_stand_in;
use cluster_tests::session::Session;
use cluster_tests::wait_for;

use super::{NAMES, TABLE, by_hand, call, in_march, set_time};
use crate::upgrade::create_released;

/// Gives `t` to `owner`, and lets `app` see its even keys. New tables are open to `app` and `other`.
const SECURE: &str = "
    CREATE ROLE owner LOGIN; CREATE ROLE app LOGIN REPLICATION; CREATE ROLE other LOGIN;
    GRANT CREATE ON SCHEMA public TO owner;
    ALTER DEFAULT PRIVILEGES FOR ROLE owner GRANT ALL ON TABLES TO app, other;
    ALTER TABLE t OWNER TO owner, ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY;
    GRANT SELECT, INSERT, UPDATE, DELETE ON t TO app;
    CREATE POLICY even ON t USING (id % 2 = 0)";

const FILL: &str = "INSERT INTO t SELECT snowflake_min(now()) + generate_series(1, 6)";

/// A cluster in which `t` is secured and has six rows in its one partition, with the owner's session.
fn secured(settings: &str) -> (Cluster, Session) {
    let (cluster, mut db) = in_march(settings);
    db.run(SECURE);
    let mut owner = cluster.session_with("user=owner");
    owner.run(&call("'day', 0"));
    db.run(FILL);
    assert_eq!(owner.notices(), "");
    (cluster, owner)
}

fn count(cluster: &Cluster, login: &str, table: &str) -> i64 {
    cluster.session_with(login).number(&format!("SELECT count(*) FROM {table}"))
}

#[test]
fn a_partition_follows_the_tables_policies_and_takes_no_direct_write() {
    let (cluster, mut owner) = secured("");
    for (policy, visible) in [("id % 2 = 0", 3), ("id % 8 < 3", 2), ("false", 0), ("true", 6)] {
        owner.run(&format!("ALTER POLICY even ON t USING ({policy})"));
        assert_eq!(count(&cluster, "user=app", "t"), visible);
        assert_eq!(count(&cluster, "user=app", "t_2024_03_15"), visible);
        assert_eq!(count(&cluster, "user=owner", "t_2024_03_15"), 6);
    }
    let mut app = cluster.session_with("user=app");
    app.expect(
        "DELETE FROM t_2024_03_15 RETURNING id; UPDATE t_2024_03_15 SET id = id RETURNING id",
        "",
    );
    app.fails(
        "INSERT INTO t_2024_03_15 VALUES (snowflake_max(now()))",
        "42501",
        "row-level security",
    );
    app.fails("TRUNCATE t_2024_03_15", "42501", "denied");
    app.run("INSERT INTO t DEFAULT VALUES");
    cluster.session_with("user=other").fails("TABLE t_2024_03_15", "42501", "denied");
    owner.run("DROP TABLE t");
}

#[test]
fn rows_with_one_key_are_told_apart_and_no_look_up_reads_another_partition() {
    let (cluster, mut db) = in_march("");
    db.run("DROP TABLE t; CREATE TABLE t (id bigint, is_shown boolean) PARTITION BY RANGE (id)");
    db.run(&format!("{SECURE}; ALTER POLICY even ON t USING (is_shown)"));
    let mut owner = cluster.session_with("user=owner");
    owner.run("CREATE TABLE parent PARTITION OF t DEFAULT");
    owner.run(&call("'day', 3"));
    db.run(
        "INSERT INTO t SELECT id, n % 2 = 0
         FROM unnest(ARRAY[NULL, 5, snowflake_min(now()), snowflake_min(now() + '1 day')]) id, generate_series(1, 2000) n;
         ANALYZE t",
    );
    assert_eq!(count(&cluster, "user=app", "parent"), 2000);
    assert_eq!(count(&cluster, "user=app", "t_2024_03_15"), 1000);

    let mut app = cluster.session_with("user=app");
    let plan = app.run("EXPLAIN (ANALYZE) SELECT * FROM t_2024_03_15 LIMIT 1");
    let mut others = plan.lines().filter(|line| line.contains("t_2024_03_16"));
    assert!(others.all(|line| line.contains("never executed")), "{plan}");
}

#[test]
fn a_dump_with_row_security_and_a_subscription_get_the_rows_that_the_table_shows() {
    let (cluster, _owner) = secured("wal_level = logical");
    let options = "--username app --enable-row-security --data-only --inserts --table t*";
    let dump = run(cluster.tool("pg_dump").args(options.split(' ')));
    assert_eq!(dump.matches("INSERT INTO public.t_2024_03_15").count(), 3, "{dump}");

    cluster.session().run("CREATE PUBLICATION p FOR TABLE t");
    let subscriber = Cluster::blank().started("");
    let mut db = subscriber.session();
    db.run("CREATE TABLE t_2024_03_15 (id bigint PRIMARY KEY)");
    db.run(&format!(
        "CREATE SUBSCRIPTION s CONNECTION 'host=127.0.0.1 port={} user=app dbname=postgres' PUBLICATION p",
        cluster.port
    ));
    let state = "SELECT srsubstate IN ('s', 'r') FROM pg_subscription_rel";
    wait_for("the first copy", || db.run(state) == "t");
    db.expect("SELECT count(*) FROM t_2024_03_15", "3");
}

#[test]
fn a_restored_dump_keeps_it_all_and_leaves_the_next_call_nothing_to_do() {
    let (source, _owner) = secured("");
    let target = Cluster::blank().with_fake_clock().started("");
    let mut db = target.session();
    set_time(&target, &mut db, "2024-03-15 13:30");
    db.run("CREATE ROLE owner LOGIN; CREATE ROLE app LOGIN; CREATE ROLE other");
    if on_stand_in() {
        db.run("CREATE ROLE installer");
    }
    target.psql(&[], &source.dump(&[]));
    assert_eq!(count(&target, "user=app", "t_2024_03_15"), 3);
    let mut owner = target.session_with("user=owner");
    owner.expect(&call("'day', 0"), "");
    owner.run("DROP TABLE t");
}

#[test]
fn a_partition_that_is_detached_is_closed_to_others_until_it_is_opened_or_attached_again() {
    let (cluster, mut owner) = secured("");
    owner.run("ALTER TABLE t DETACH PARTITION t_2024_03_15");
    assert_eq!(count(&cluster, "user=owner", "t_2024_03_15"), 6);
    assert_eq!(count(&cluster, "user=app", "t_2024_03_15"), 0);

    owner.run(
        "CREATE TABLE archive (id bigint PRIMARY KEY) PARTITION BY RANGE (id);
         ALTER TABLE archive ATTACH PARTITION t_2024_03_15 FOR VALUES FROM (MINVALUE) TO (MAXVALUE);
         SELECT snowflake_maintain_partitions('archive', 'day', 0); DROP TABLE t",
    );
    assert_eq!(count(&cluster, "user=app", "t_2024_03_15"), 6);

    // As docs/partitions.md says.
    owner.run(
        "ALTER TABLE archive DETACH PARTITION t_2024_03_15;
         ALTER TABLE t_2024_03_15 DISABLE ROW LEVEL SECURITY;
         DROP POLICY snowflake_id_same_rows_as_table ON t_2024_03_15; DROP TABLE archive",
    );
    assert_eq!(count(&cluster, "user=app", "t_2024_03_15"), 6);
}

#[test]
fn a_partition_stays_unless_the_check_could_see_every_row_that_refers_to_it() {
    let expire = call("'day', 0, keep => '1 day'");
    for shape in ["", "PARTITION BY RANGE (id)"] {
        let (cluster, mut owner) = secured("");
        let mut db = cluster.session();
        owner.run(&format!(
            "CREATE TABLE refs (id bigint DEFAULT snowflake_next(), doc bigint REFERENCES t) {shape};
             ALTER TABLE refs ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY;
             CREATE POLICY nothing ON refs USING (false)"
        ));
        if !shape.is_empty() {
            owner.run("SELECT snowflake_maintain_partitions('refs', 'day')");
        }
        owner.run(&call("'day', 0, since => '2024-03-11'"));
        db.run(
            "INSERT INTO t VALUES (snowflake_min('2024-03-11 12:00') + 1);
             INSERT INTO refs (doc) VALUES (snowflake_min('2024-03-11 12:00') + 1);
             CREATE ROLE keeper LOGIN BYPASSRLS IN ROLE owner",
        );

        let planned = owner.run(&call("'day', 0, keep => '1 day', dry_run => true"));
        let by_hand = cluster.try_psql(&["--username", "owner"], &planned);
        assert!(by_hand.unwrap_err().contains("row-level security"));
        owner.expect(&format!("{expire}; SHOW row_security"), "on");
        let warning = owner.notices();
        assert!(warning.contains("could not drop the expired partition public.t_2024_03_11"));
        assert!(
            warning.contains("rows of public.refs") && warning.contains("BYPASSRLS"),
            "{warning}"
        );
        db.expect(NAMES, "t_2024_03_11 t_2024_03_12 t_2024_03_13 t_2024_03_14 t_2024_03_15");

        // Each remedy drops the partitions to which no row refers, and only those.
        let setting = owner.run(&format!(
            "BEGIN; ALTER TABLE refs NO FORCE ROW LEVEL SECURITY; {};
             ALTER TABLE refs FORCE ROW LEVEL SECURITY; SHOW row_security; COMMIT",
            call("'day', 0, keep => '2 days'")
        ));
        assert!(setting.ends_with("\non") && owner.notices().contains("is still referenced"));
        db.expect(NAMES, "t_2024_03_11 t_2024_03_13 t_2024_03_14 t_2024_03_15");
        cluster.session_with("user=keeper").run(&expire);
        db.expect(NAMES, "t_2024_03_11 t_2024_03_14 t_2024_03_15");
    }
}

#[test]
fn a_new_foreign_key_is_checked_against_every_row_of_a_partition() {
    let (_cluster, mut owner) = secured("");
    owner.run("CREATE TABLE known (id bigint PRIMARY KEY); INSERT INTO known TABLE t");
    owner.fails("ALTER TABLE t ADD FOREIGN KEY (id) REFERENCES known", "23503", "not present");
}

#[test]
fn the_next_call_secures_older_partitions_but_for_those_that_opt_out() {
    let (cluster, mut db) = in_march("");
    db.run(&format!("{SECURE}; ALTER TABLE t DISABLE ROW LEVEL SECURITY, DROP CONSTRAINT t_pkey"));
    let mut owner = cluster.session_with("user=owner");
    owner.run(&call("'day', 1"));
    owner.run(&format!(
        "{} PARTITION BY HASH (id); CREATE TABLE leaf PARTITION OF split FOR VALUES WITH (MODULUS 1, REMAINDER 0);
         CREATE POLICY mine ON t_2024_03_16 USING (true)",
        by_hand("split", "2024-03-01", "2024-03-02")
    ));
    db.run(&format!(
        "CREATE FOREIGN DATA WRAPPER nothing; CREATE SERVER nowhere FOREIGN DATA WRAPPER nothing;
         {} SERVER nowhere; {}; {FILL}; INSERT INTO t SELECT snowflake_min('2024-03-01') + generate_series(1, 6)",
        by_hand("remote", "2020-01-01", "2021-01-01").replace("TABLE", "FOREIGN TABLE"),
        by_hand("not_the_owners", "2021-01-01", "2022-01-01"),
    ));
    owner.expect(&call("'day', 1"), "");

    owner.run("ALTER TABLE t ENABLE ROW LEVEL SECURITY");
    assert!(owner.run(&call("'day', 1, dry_run => true")).contains("ON public.leaf"));
    assert_eq!(count(&cluster, "user=app", "t_2024_03_15"), 6);
    assert_eq!(owner.notices(), "");

    owner.run(&call("'day', 2"));
    let notices = owner.notices();
    assert_eq!(notices.matches("NOTICE").count(), 3, "{notices}");
    assert!(
        notices.contains("could not set the row-level security of partition public.not_the_owners")
    );
    db.expect(
        "SELECT string_agg(relname, ' ' ORDER BY relname) FROM pg_class WHERE relrowsecurity",
        "leaf split t t_2024_03_15 t_2024_03_17",
    );
    db.run("DROP FOREIGN TABLE remote; DROP TABLE not_the_owners");
    for partition in ["t_2024_03_15", "split", "leaf"] {
        assert_eq!(count(&cluster, "user=app", partition), 3);
    }

    // A call with nothing to do blocks no writer, and waits for none.
    db.run("BEGIN; INSERT INTO t DEFAULT VALUES");
    owner.expect(&format!("SET lock_timeout = '5s'; BEGIN; {}", call("'day', 2")), "");
    db.run("SET lock_timeout = '5s'; INSERT INTO t DEFAULT VALUES; TABLE leaf; COMMIT");
}

#[test]
fn the_next_call_repairs_the_partitions_of_the_previous_release_extension_only() {
    let cluster = Cluster::blank().started("");
    let mut db = cluster.session();
    create_released(&mut db, "0.4.0");
    db.run(&format!("{TABLE}; {SECURE}"));
    let mut owner = cluster.session_with("user=owner");
    owner.run(&call("'year', 1"));
    db.run(FILL);
    let partition = db.run("SELECT DISTINCT tableoid::regclass FROM t");
    assert_eq!(count(&cluster, "user=owner", &partition), 0);

    db.run("ALTER EXTENSION snowflake_id UPDATE");
    owner.run(&call("'year', 1"));
    assert!(
        owner.notices().contains(&format!("partition public.{partition} now shows the same rows"))
    );
    assert_eq!(count(&cluster, "user=owner", &partition), 6);
    assert_eq!(count(&cluster, "user=app", &partition), 3);
    owner.expect(&call("'year', 1"), "");
}
