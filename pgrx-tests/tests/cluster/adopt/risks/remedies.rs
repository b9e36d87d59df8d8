//! Following the remedy that a risk names makes the table ready, and lets the new IDs in.

use cluster_tests::session::Session;
use cluster_tests::wait_for;

use crate::adopt::as_owner;
use crate::adopt::database::as_owner_alone_with;

const FINDINGS: &str = "SELECT array_to_string(obstacles || risks, '; ')
    FROM snowflake_survey('public') WHERE tbl::text = 'orders'";

#[track_caller]
fn assert_finds(db: &mut Session, text: &str) {
    let findings = db.run(FINDINGS);
    assert!(findings.contains(text), "{findings}");
}

#[test]
fn each_remedy_works() {
    let (_cluster, mut db) = as_owner();
    db.run("CREATE TABLE orders (id bigserial PRIMARY KEY)");
    let copy = "INSERT INTO t SELECT max(id) FROM orders";
    for (set_up, remedy, following_it, new_row) in [
        (
            "(order_id numeric(20, 2))",
            "widen it to bigint first",
            "ALTER TABLE t ALTER order_id TYPE bigint",
            copy,
        ),
        (
            "(order_id varchar(10))",
            "widen it to varchar(19)",
            "ALTER TABLE t ALTER order_id TYPE varchar(19)",
            copy,
        ),
        (
            "(order_ids int[])",
            "widen it to bigint[]",
            "ALTER TABLE t ALTER order_ids TYPE bigint[]",
            "INSERT INTO t SELECT array_agg(id) FROM orders",
        ),
        (
            "(item_id int, item_type text)",
            "widen it to bigint first",
            "ALTER TABLE t ALTER item_id TYPE bigint",
            copy,
        ),
        (
            "(order_id int) PARTITION BY LIST (order_id)",
            "move the data to a table in which it is a bigint",
            "CREATE TABLE wide AS SELECT order_id::bigint FROM t; DROP TABLE t; ALTER TABLE wide RENAME TO t",
            copy,
        ),
        (
            "(order_id bigint) PARTITION BY RANGE (order_id); CREATE TABLE p PARTITION OF t FOR VALUES FROM (0) TO (9)",
            "create a partition for new IDs",
            "CREATE TABLE q PARTITION OF t FOR VALUES FROM (9) TO (MAXVALUE)",
            copy,
        ),
        (
            "(order_id bigint CONSTRAINT c CHECK (order_id::int > 0))",
            "change it first",
            "ALTER TABLE t DROP CONSTRAINT c, ADD CHECK (order_id > 0)",
            copy,
        ),
        (
            "(n bigint DEFAULT nextval('orders_id_seq'::text))",
            "write 'public.orders_id_seq'::regclass there",
            "ALTER TABLE t ALTER n SET DEFAULT nextval('public.orders_id_seq'::regclass)",
            "INSERT INTO t DEFAULT VALUES",
        ),
        (
            "(n bigint); INSERT INTO orders VALUES (9e18)",
            "renumber that row",
            "UPDATE orders SET id = 5",
            copy,
        ),
    ] {
        db.run(&format!("BEGIN; CREATE TABLE t {set_up}"));
        assert_finds(&mut db, remedy);
        db.run(following_it);
        db.expect(FINDINGS, "");
        db.run(&format!("SELECT snowflake_adopt('orders'); INSERT INTO orders DEFAULT VALUES; {new_row}; ROLLBACK"));
    }
}

#[test]
fn a_role_with_the_owners_rights_gets_the_checks_tried_extension_only() {
    let (cluster, mut db) = as_owner();
    db.run("CREATE TABLE orders (id bigserial PRIMARY KEY)");
    let mut admin = cluster.session();
    admin.run("CREATE TABLE theirs (order_id bigint CHECK (order_id > 0))");
    assert_finds(&mut db, "run the survey as a role that has its rights");
    admin.expect(FINDINGS, "");
}

#[test]
fn a_subscriber_that_was_widened_first_gets_the_new_ids() {
    let (publisher, mut db) = as_owner_alone_with("wal_level = logical");
    db.run("CREATE TABLE orders (id serial PRIMARY KEY); CREATE PUBLICATION p FOR TABLE orders");
    let (subscriber, mut copy) = as_owner_alone_with("");
    copy.run("CREATE TABLE orders (id int PRIMARY KEY)");
    subscriber.session().run(&format!(
        "CREATE SUBSCRIPTION s CONNECTION 'host=127.0.0.1 port={} user=postgres' PUBLICATION p",
        publisher.server().port
    ));
    assert_finds(&mut db, "widen the subscriber's column to bigint first");
    copy.run("ALTER TABLE orders ALTER id TYPE bigint");
    db.run("SELECT snowflake_adopt('orders')");
    let id = db.run("INSERT INTO orders DEFAULT VALUES RETURNING id");
    wait_for("the row", || copy.run("TABLE orders") == id);
}

#[test]
fn a_check_that_cannot_run_under_our_search_path_is_only_a_risk() {
    let (_cluster, mut db) = as_owner();
    db.run(
        "CREATE TABLE limits AS SELECT 0 AS lowest;
         CREATE FUNCTION fits(bigint) RETURNS boolean LANGUAGE plpgsql
             AS 'BEGIN RETURN $1 > (SELECT lowest FROM limits); END';
         CREATE TABLE orders (id bigserial PRIMARY KEY CHECK (fits(id)))",
    );
    assert_finds(&mut db, "it is not known whether constraint orders_id_check");
    db.run("SELECT snowflake_adopt('orders'); INSERT INTO orders DEFAULT VALUES");
}
