//! What the stand-in refuses, and the status view that shows why.

use cluster_tests::cluster::Cluster;
use cluster_tests::{read, sleep, time_of};

use super::{APP, OWNER, configure, from_manual, script, with_shop, with_stand_in};

const NEXT_WORKER: &str = "SELECT snowflake_worker_id(snowflake_next())";

#[test]
fn no_object_runs_with_more_rights_than_a_role_that_can_change_what_it_calls() {
    let cluster = with_shop(Cluster::blank());
    let (mut owner, mut admin) = (cluster.session_with(OWNER), cluster.session_with("dbname=shop"));
    owner.run(&script());
    owner.run("DROP FUNCTION snowflake_id_internal.next_id CASCADE");
    admin.fails(&script(), "42501", "belongs to another role: owner");

    admin.run("DROP SCHEMA snowflake_id_internal CASCADE; ALTER DEFAULT PRIVILEGES GRANT CREATE ON SCHEMAS TO app");
    admin.run(&script());
    let overload = "CREATE FUNCTION snowflake_id_internal.unpack(numeric) RETURNS int RETURN 1";
    cluster.session_with(APP).fails(overload, "42501", "permission denied");
    admin.run("ALTER FUNCTION snowflake_id_internal.named_layout OWNER TO app");
    admin.fails(&script(), "42501", "belongs to another role: app");
}

#[test]
fn there_is_no_id_until_a_worker_id_is_chosen() {
    let cluster = with_shop(Cluster::blank());
    let mut db = cluster.session_with(OWNER);
    for statement in
        [script(), configure("layout => 'js53'"), script(), from_manual("Test databases")]
    {
        db.run(&statement);
        db.refuses("55000", "worker ID of this database is not set");
    }
    let error = db.refuses("55000", "not set");
    db.run(error.hint().unwrap().rsplit_once(": ").unwrap().1);
    db.expect(NEXT_WORKER, "1");

    cluster.session().run("CREATE DATABASE test_shop");
    let migration = script() + &from_manual("Test databases") + NEXT_WORKER;
    cluster.session_with("dbname=test_shop").expect(&migration, "1");
}

#[test]
fn a_database_of_the_last_release_goes_on_with_its_worker_id_if_it_has_generated() {
    let cluster = with_shop(Cluster::blank());
    let old_script = read("pgrx-tests/golden/stand_in-1.sql");
    let (mut used, mut unused) = (cluster.session_with(OWNER), cluster.session());
    used.run(&old_script);
    used.run("CREATE TABLE t AS SELECT snowflake_next() AS id; CREATE INDEX ON t (snowflake_time(id, 'twitter'))");
    used.run(&script());
    used.expect("INSERT INTO t SELECT snowflake_next() RETURNING snowflake_worker_id(id), id > (SELECT id FROM t)", "0|t");

    unused.run(&(old_script + &script()));
    unused.refuses("55000", "not set");
}

#[test]
fn the_ids_of_a_quiet_database_differ_in_their_low_bits() {
    let (_cluster, mut db) = with_stand_in(Cluster::blank());
    let mut shards = [(); 16].map(|()| {
        sleep(2);
        db.next_id() % 16
    });
    shards.sort();
    assert_eq!(shards.to_vec(), Vec::from_iter(0..16));
}

#[test]
fn the_hint_undoes_a_tool_that_moves_every_sequence() {
    let (cluster, mut db) = with_stand_in(Cluster::blank().with_fake_clock());
    for (layout, worker, added) in
        [("twitter", 0, 1000), ("js53", 3, 1000), ("js53", 3, 1_000_000_000)]
    {
        cluster.shift_clock(0);
        db.run(&configure(&format!("'{layout}', {worker}, reset => true")));
        let before = db.next_id();
        let time = db
            .number(&format!("SELECT (extract(epoch FROM snowflake_time({before})) * 1000)::int8"));
        db.run(&format!(
            "SELECT setval(format('%I.%I', schemaname, sequencename), coalesce(last_value, 0) + {added}) FROM pg_sequences"
        ));
        db.fails(&format!("SELECT snowflake_time({before})"), "55000", "has moved the sequences");
        let error = db.refuses("55000", "has moved the sequences");

        cluster.set_clock(time - 60_000);
        db.run(error.hint().unwrap().rsplit_once(": ").unwrap().1);
        db.refuses("55000", "behind the last ID");
        cluster.shift_clock(0);
        assert!(db.next_id() > before);
        db.expect(
            "SELECT healthy, layout, worker_id FROM snowflake_status",
            &format!("t|{layout}|{worker}"),
        );
    }
}

#[test]
fn the_status_has_the_extensions_columns_and_values() {
    const STATUS: &str = "
        SELECT attname, atttypid::regtype FROM pg_attribute WHERE attrelid = 'snowflake_status'::regclass ORDER BY attnum;
        SELECT healthy, problem, worker_id, layout, clock_lead, layout_ends_at, lease_ends_at, problem_if_promoted FROM snowflake_status";
    let (cluster, mut db) = with_stand_in(Cluster::blank().with_fake_clock());
    db.run(&configure("worker_id => 1"));
    cluster.session_with(APP).expect(STATUS, &Cluster::ready("").session().run(STATUS));
    cluster.set_clock(time_of(db.next_id()) - 2600);
    db.expect("SELECT healthy, clock_lead > '1 s' FROM snowflake_status", "f|t");
}
