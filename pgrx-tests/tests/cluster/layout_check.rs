//! A database whose IDs have another layout than the server's setting.

use cluster_tests::cluster::Cluster;
use cluster_tests::session::Session;

use crate::fill_orders;

const BOTH: &str = "layout is \"twitter\", but this database has issued IDs under \"discord\"";

fn assert_short_forms_refuse(db: &mut Session) {
    for call in [
        "parse(id LAYOUT)",
        "time(id LAYOUT)",
        "worker_id(id LAYOUT)",
        "sequence(id LAYOUT)",
        "make(now(), 1, 1 LAYOUT)",
        "min(now() LAYOUT)",
        "max(now() LAYOUT)",
        "within(id, '(,)' LAYOUT)",
        "within(id + random()::int, '(,)' LAYOUT)",
    ] {
        let query = format!("SELECT count(snowflake_{call}) FROM orders");
        db.fails(&query.replace("LAYOUT", ""), "55000", BOTH);
        db.expect(&query.replace("LAYOUT", ", 'discord'"), "5000");
    }
    db.fails("SELECT * FROM orders WHERE snowflake_time(id) < now()", "55000", BOTH);
}

#[test]
fn no_form_decodes_by_the_wrong_layout_on_a_primary_a_standby_or_in_parallel() {
    let source = Cluster::ready("snowflake_id.layout = discord");
    fill_orders(&mut source.session());
    let target = Cluster::blank().started("");
    target.psql(&[], &source.dump(&[]));
    let mut standby = target.backup(&["--write-recovery-conf"]);
    standby.start();

    let mut db = target.session();
    db.fails(
        "DELETE FROM orders WHERE id < snowflake_min(now() - interval '1 year')",
        "55000",
        BOTH,
    );
    assert_short_forms_refuse(&mut db);
    assert_short_forms_refuse(&mut standby.session());

    let mut db = target.session();
    db.run("SET parallel_setup_cost = 0; SET min_parallel_table_scan_size = 0; SET parallel_leader_participation = off");
    let error = db.fails("SELECT count(snowflake_time(id)) FROM orders", "55000", BOTH);
    assert_eq!(error.where_(), Some("parallel worker"));
    db.configure("layout", "discord");
    db.expect("SELECT bool_and(snowflake_time(id) > now() - interval '1 hour') FROM orders", "t");
}

#[test]
fn a_cached_call_notices_a_new_setting() {
    let cluster = Cluster::ready("snowflake_id.layout = discord");
    let mut db = cluster.session();
    db.next_id();
    db.run("CREATE FUNCTION f() RETURNS bigint LANGUAGE plpgsql AS 'BEGIN RETURN snowflake_min(now()); END'");
    db.run("BEGIN; SELECT f()");
    cluster.session().configure("layout", "twitter");
    cluster_tests::wait_for("the reload", || db.run("SHOW snowflake_id.layout") == "twitter");
    db.fails("SELECT f()", "55000", BOTH);
}
