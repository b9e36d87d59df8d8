//! COPY batches rows under our default, and nothing else takes the default for a constant.

use cluster_tests::cluster::Cluster;
use cluster_tests::rising;
use cluster_tests::session::Session;

use crate::ORDERS;

fn copy(target: &str, rows: usize) -> String {
    format!("COPY {target} FROM PROGRAM 'seq {rows}'")
}

fn wal_of(db: &mut Session, sql: &str) -> i64 {
    let before = db.run("SELECT pg_current_wal_insert_lsn()");
    db.run(sql);
    db.number(&format!("SELECT pg_current_wal_insert_lsn() - '{before}'"))
}

#[test]
fn copy_writes_batches_like_bigserial_with_an_id_for_each_row() {
    let cluster = Cluster::ready("autovacuum = off");
    let mut db = cluster.session();
    db.run(&format!("{ORDERS}; CREATE TABLE serial (id bigserial PRIMARY KEY, note text)"));
    let ours = wal_of(&mut db, &copy("orders (note)", 50_000));
    let theirs = wal_of(&mut db, &copy("serial (note)", 50_000));
    assert!(ours <= theirs, "{ours} bytes of WAL against {theirs}");
    let ids = db.numbers("SELECT id FROM orders ORDER BY note::int");
    assert!(ids.len() == 50_000 && rising(&ids));

    db.run("CREATE TABLE shard (id bigint PRIMARY KEY DEFAULT snowflake_next_in_shard(3, 4), note text)");
    let sharded = wal_of(&mut db, &copy("shard (note)", 50_000));
    assert!(sharded <= theirs, "{sharded} bytes of WAL against {theirs}");
    db.expect("SELECT snowflake_shard(id, 4), count(*) FROM shard GROUP BY 1", "3|50000");
}

#[test]
fn add_column_from_inside_a_copy_gives_each_row_its_own_id() {
    let cluster = Cluster::ready("");
    let mut db = cluster.session();
    db.run(
        "CREATE TABLE old AS SELECT generate_series(1, 100) AS n;
         CREATE FUNCTION add_column() RETURNS int LANGUAGE plpgsql AS $$ BEGIN
             ALTER TABLE old ADD COLUMN id bigint DEFAULT snowflake_next();
             INSERT INTO seen SELECT count(DISTINCT id) FROM old;
             ALTER TABLE old DROP COLUMN id;
             RETURN 1;
         END $$;
         CREATE TABLE seen (distinct_ids int);
         CREATE FUNCTION fire() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN PERFORM add_column(); RETURN NEW; END';
         -- Falsely immutable, so that it runs while COPY is planning its defaults.
         CREATE FUNCTION folded() RETURNS int IMMUTABLE LANGUAGE plpgsql AS 'BEGIN RETURN add_column(); END';
         CREATE TABLE t (n int, id bigint DEFAULT snowflake_next(), a int DEFAULT add_column(), b int DEFAULT folded());
         CREATE TRIGGER a BEFORE INSERT ON t EXECUTE FUNCTION fire();
         CREATE TRIGGER b BEFORE INSERT ON t FOR EACH ROW EXECUTE FUNCTION fire();
         CREATE TRIGGER c AFTER INSERT ON t FOR EACH ROW EXECUTE FUNCTION fire();
         CREATE TRIGGER d AFTER INSERT ON t EXECUTE FUNCTION fire();
         TRUNCATE seen",
    );
    db.run(&copy("t (n)", 1));
    db.expect("SELECT count(*), min(distinct_ids) FROM seen", "6|100");
}

#[test]
fn queries_domains_partitions_and_wrappers_behave_as_before() {
    let cluster = Cluster::ready("");
    let mut db = cluster.session();
    db.run(&format!(
        "{ORDERS};
         CREATE DOMAIN key AS bigint DEFAULT snowflake_next() CHECK (VALUE < snowflake_next());
         CREATE TABLE typed (id key, n int);
         CREATE TABLE parted (id bigint DEFAULT snowflake_next(), n int) PARTITION BY HASH (id);
         CREATE TABLE part_0 PARTITION OF parted FOR VALUES WITH (MODULUS 2, REMAINDER 0);
         CREATE TABLE part_1 PARTITION OF parted FOR VALUES WITH (MODULUS 2, REMAINDER 1);
         CREATE FUNCTION twice(id bigint) RETURNS bigint IMMUTABLE RETURN id - id;
         CREATE TABLE wrapped (zero bigint DEFAULT twice(snowflake_next()), n int)"
    ));
    for table in ["typed", "parted", "wrapped"] {
        db.run(&copy(&format!("{table} (n)"), 3000));
    }
    db.expect("SELECT count(DISTINCT id) FROM typed", "3000");
    db.expect("SELECT count(DISTINCT id), count(DISTINCT tableoid) FROM parted", "3000|2");
    db.expect("SELECT DISTINCT zero FROM wrapped", "0");

    for query in [
        "SELECT snowflake_next() FROM typed",
        "SELECT id FROM (SELECT snowflake_next() AS id FROM typed) t WHERE id = id + 0",
        "SELECT n FROM typed WHERE snowflake_next() % 1 = 0",
        "INSERT INTO orders (note) SELECT n FROM typed RETURNING id",
    ] {
        let issued = "SELECT ids_issued FROM snowflake_status";
        let before = db.number(issued);
        assert_eq!(cluster.psql(&[], &format!("COPY ({query}) TO STDOUT")).lines().count(), 3000);
        assert_eq!(db.number(issued) - before, 3000, "{query}");
    }
}

#[test]
fn the_twin_gives_no_way_around_a_revoke() {
    let cluster = Cluster::ready("");
    cluster.session().run(&format!(
        "{ORDERS}; CREATE ROLE app LOGIN IN ROLE pg_execute_server_program; GRANT INSERT ON orders TO app"
    ));
    let mut app = cluster.session_with("user=app");
    app.run(&copy("orders (note)", 1));
    cluster.session().run("REVOKE ALL ON FUNCTION snowflake_next FROM PUBLIC");
    app.fails(&copy("orders (note)", 1), "42501", "snowflake_next");
    // Some releases refuse the call, and others give NULL for it. Neither may generate an ID.
    match app.try_run("SELECT snowflake_id_internal.next_for_copy(NULL) IS NULL") {
        Ok(is_null) => assert_eq!(is_null, "t"),
        Err(error) => assert!(error.as_db_error().unwrap().message().contains("internal")),
    }
    app.expect("SELECT ids_issued FROM snowflake_status", "1");
}
