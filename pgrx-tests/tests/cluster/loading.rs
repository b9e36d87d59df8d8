//! The library's first load in a connection, wherever PostgreSQL does it.

use cluster_tests::cluster::Cluster;
use cluster_tests::process::run;

const PARALLEL: &str = "
    snowflake_id.layout = discord
    snowflake_id.max_lead = '1s'
    parallel_setup_cost = 0
    min_parallel_table_scan_size = 0";

/// A table, and a function that hides ours from the leader's planner and executor.
fn with_rows() -> Cluster {
    let cluster = Cluster::ready(PARALLEL);
    cluster.session().run(
        "CREATE TABLE t AS SELECT snowflake_batch(300000) AS id; ANALYZE t;
         CREATE FUNCTION hidden(id bigint) RETURNS timestamptz STABLE PARALLEL SAFE
             LANGUAGE plpgsql AS 'BEGIN RETURN snowflake_time(id); END'",
    );
    cluster
}

const RECENT: &str = "SELECT count(*) FROM t WHERE hidden(id) > now() - interval '1 hour'";

#[test]
fn in_the_leader_or_a_worker_of_a_parallel_operation() {
    let cluster = with_rows();
    for (sql, rows) in [
        ("CREATE INDEX ON t (snowflake_time(id, 'twitter'))".into(), ""),
        // Nothing loads the library for this one before the build begins.
        ("DROP INDEX t_snowflake_time_idx; CREATE INDEX ON t (snowflake_to_text(id))".into(), ""),
        (RECENT.into(), "300000"),
        (format!("SET parallel_leader_participation = off; {RECENT}"), "300000"),
    ] {
        let mut db = cluster.session();
        db.expect(&sql, rows);
        db.expect("SELECT snowflake_worker_id(snowflake_next())", "1");
        db.expect(
            "SELECT layout, current_setting('snowflake_id.max_lead') FROM snowflake_status",
            "discord|1s",
        );
        assert_eq!(db.notices(), "");
    }
}

#[test]
fn in_a_parallel_restore() {
    let source = with_rows();
    source.session().run("CREATE INDEX by_id ON t (snowflake_sequence(id, 'twitter'))");
    let dump = source.home().join("dump");
    run(source.tool("pg_dump").args(["-Fc", "-f"]).arg(&dump));

    let target = Cluster::blank().started(PARALLEL);
    run(target.tool("pg_restore").args(["-j2", "--exit-on-error", "-d", "postgres"]).arg(dump));
    target
        .session()
        .expect("SELECT indisvalid FROM pg_index WHERE indexrelid = 'by_id'::regclass", "t");
}

#[test]
fn a_worker_does_not_take_the_default_for_a_layout_that_set_has_hidden() {
    let cluster = with_rows();
    let mut db = cluster.session();
    db.run("SET snowflake_id.layout = pgedge; SET parallel_leader_participation = off");
    db.fails(RECENT, "55000", "snowflake_id.layout cannot be set");
}

#[test]
fn a_load_that_fails_can_be_tried_again() {
    // The warning about this value cannot be sent in the client's encoding, which is an error.
    let cluster = Cluster::ready("snowflake_id.max_lead = '\u{20ac}'");
    let mut db = cluster.session();
    db.run("SET client_encoding = LATIN1");
    db.fails("SELECT snowflake_next()", "22P05", "LATIN1");
    db.expect("SELECT snowflake_worker_id(4096)", "1");
    db.refuses("55000", "snowflake_id.max_lead has an invalid value");
    db.run("RESET client_encoding");
    db.configure("max_lead", "0");
    db.next_id();
}
