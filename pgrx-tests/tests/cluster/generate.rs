//! Generating IDs on a healthy server.

use std::thread;

use cluster_tests::cluster::Cluster;
use cluster_tests::{duplicates, rising, sleep};

use crate::ORDERS;

#[test]
fn the_hint_for_a_missing_worker_id_works_without_a_restart() {
    let mut cluster = Cluster::blank();
    cluster.start();
    let mut db = cluster.session();
    db.run(&format!("CREATE EXTENSION snowflake_id; {ORDERS}"));

    let error = db.refuses("55000", "worker_id is not set");
    let (_, statements) = error.hint().unwrap().split_once(": ").unwrap();
    cluster.psql(&[], statements);
    db.reload();
    db.expect(
        "INSERT INTO orders (note) VALUES ('first') RETURNING (snowflake_parse(id)).worker_id",
        "1",
    );
    db.expect("SHOW shared_preload_libraries", "");
}

#[test]
fn preloading_and_an_odd_schema_work_too() {
    let cluster = Cluster::blank().started("shared_preload_libraries = 'snowflake_id'");
    let mut db = cluster.session();
    db.run(r#"CREATE SCHEMA "My Ids"; CREATE EXTENSION snowflake_id SCHEMA "My Ids""#);
    db.run(r#"CREATE TABLE t (id serial PRIMARY KEY); SELECT "My Ids".snowflake_adopt('t')"#);
    db.expect(r#"INSERT INTO t DEFAULT VALUES RETURNING "My Ids".snowflake_worker_id(id)"#, "1");
    db.expect("SELECT count(*) FROM pg_stat_activity WHERE backend_type LIKE 'snowflake%'", "0");
}

#[test]
fn ten_million_ids_from_eight_sessions_are_unique_rising_and_on_time() {
    const GENERATE: &str = "
        SELECT array_agg(id), count(*) FILTER (
            WHERE snowflake_time(id) NOT BETWEEN date_trunc('milliseconds', before) AND after)
        FROM (SELECT clock_timestamp(), snowflake_next(), clock_timestamp()
              FROM generate_series(1, 125000) OFFSET 0) calls(before, id, after)";
    let cluster = Cluster::ready("");
    cluster.create_database("other");
    let sessions = ["postgres", "other"].repeat(4).into_iter().map(|name| {
        let mut db = cluster.session_with(&format!("dbname={name}"));
        thread::spawn(move || {
            let rows = (0..10).map(|_| db.client.query_one(GENERATE, &[]).unwrap());
            let rows = rows.inspect(|row| assert_eq!(row.get::<_, i64>(1), 0, "IDs off the clock"));
            rows.flat_map(|row| row.get::<_, Vec<i64>>(0)).collect::<Vec<_>>()
        })
    });
    let generated: Vec<_> =
        sessions.collect::<Vec<_>>().into_iter().map(|it| it.join().unwrap()).collect();

    assert!(generated.iter().all(|ids| ids.len() == 1_250_000 && rising(ids)));
    assert_eq!(duplicates(generated.concat()), 0);
    cluster.session().expect("SELECT ids_issued, errors FROM snowflake_status", "10000000|0");
}

#[test]
fn a_quiet_server_spreads_ids_over_shards() {
    let cluster = Cluster::ready("");
    let mut db = cluster.session();
    let mut shards = [0; 16];
    for _ in 0..640 {
        sleep(2);
        shards[db.next_id() as usize % 16] += 1;
    }
    assert_eq!(shards, [40; 16]);
}

#[test]
fn every_table_and_row_gets_its_own_id() {
    let cluster = Cluster::ready("");
    let mut db = cluster.session();
    db.run(
        "CREATE TABLE a (id bigint DEFAULT snowflake_next()); CREATE TABLE b (LIKE a INCLUDING ALL);
         DO $$ BEGIN FOR n IN 1..1000 LOOP
             INSERT INTO a DEFAULT VALUES; INSERT INTO b DEFAULT VALUES;
         END LOOP; END $$;
         ALTER TABLE a ADD COLUMN added bigint DEFAULT snowflake_next()",
    );
    db.expect(
        "SELECT count(*) > 0, count(*) FILTER (WHERE a.id = b.id)
         FROM a JOIN b ON snowflake_time(a.id) = snowflake_time(b.id)",
        "t|0",
    );
    db.expect("SELECT count(DISTINCT added) FROM a", "1000");
}

#[test]
fn every_preset_generates_under_its_highest_worker_id() {
    let cluster = Cluster::ready("");
    let mut db = cluster.session();
    for (layout, worker) in [
        ("twitter", 1023),
        ("discord", 1023),
        ("pgedge", 1023),
        ("instagram", 8191),
        ("sonyflake", 65535),
        ("mastodon", 0),
        ("js53", 15),
    ] {
        db.configure("layout", layout);
        db.configure("worker_id", &(worker + 1).to_string());
        db.run("SELECT snowflake_reset()");
        db.refuses(
            "55000",
            &format!("worker ID {} is too wide for layout \"{layout}\"", worker + 1),
        );

        db.configure("worker_id", &worker.to_string());
        let ids = db.numbers("SELECT snowflake_batch(5000)");
        assert!(ids.len() == 5000 && rising(&ids));
        db.expect(
            &format!(
                "SELECT worker_id, generated_at BETWEEN now() - interval '1 minute' AND now()
                 FROM snowflake_parse({}, '{layout}')",
                ids[4999]
            ),
            &format!("{worker}|t"),
        );
    }
    db.expect(
        "SELECT snowflake_next() < 2::numeric ^ 53, sequence_waits > 0 FROM snowflake_status",
        "t|t",
    );
}

#[test]
fn a_batch_streams_and_can_be_rescanned() {
    let cluster = Cluster::ready("");
    let mut db = cluster.session();
    db.expect(
        "SELECT count(*) FROM (SELECT snowflake_batch(0) UNION SELECT snowflake_batch(NULL)) t",
        "0",
    );
    assert_eq!(db.numbers("SELECT snowflake_batch(9223372036854775807) LIMIT 3").len(), 3);
    db.expect("SELECT ids_issued FROM snowflake_status", "3");
    db.expect(
        "SELECT count(DISTINCT id) FROM generate_series(0, 4) n, snowflake_batch(n) id",
        "10",
    );
    db.expect(
        "SELECT count(DISTINCT id) FROM generate_series(1, 4) n, LATERAL (SELECT snowflake_batch(n) LIMIT 2) b(id)",
        "7",
    );
}

#[test]
fn last_is_the_sessions_own_and_leaves_lastval_alone() {
    let cluster = Cluster::ready("");
    let mut db = cluster.session();
    db.fails("SELECT snowflake_last()", "55000", "not generated");
    db.run(&format!(
        "CREATE SEQUENCE s START 7; SELECT nextval('s'); {ORDERS};
         CREATE TABLE audit (id bigint DEFAULT snowflake_next());
         CREATE FUNCTION audit() RETURNS trigger LANGUAGE plpgsql
             AS 'BEGIN INSERT INTO audit DEFAULT VALUES; RETURN NULL; END';
         CREATE TRIGGER audit AFTER INSERT ON orders EXECUTE FUNCTION audit();
         INSERT INTO orders DEFAULT VALUES"
    ));
    cluster.session().next_id();

    db.run("SET default_transaction_read_only = on");
    db.expect("SELECT snowflake_last() = id, lastval() FROM audit", "t|7");
    db.fails("SELECT snowflake_next()", "25006", "read-only");
    db.fails("SELECT snowflake_batch(1)", "25006", "read-only");
    db.expect("SELECT healthy, errors FROM snowflake_status", "t|2");
}

#[test]
fn discard_forgets_the_last_id_when_it_forgets_lastval() {
    let cluster = Cluster::ready("");
    let mut db = cluster.session();
    for what in ["ALL", "SEQUENCES"] {
        let id = db.next_id();
        db.run("DISCARD PLANS; DISCARD TEMP; RESET ALL; BEGIN");
        db.fails("DISCARD ALL", "25001", "transaction block");
        db.expect("ROLLBACK; SELECT snowflake_last()", &id.to_string());
        db.run(&format!("DISCARD {what}"));
        db.fails("SELECT snowflake_last()", "55000", "not generated");
    }
}

#[test]
fn an_idle_server_writes_nothing() {
    let cluster = Cluster::ready("autovacuum = off");
    let mut db = cluster.session();
    db.next_id();
    let mut written = || {
        let modified = cluster.state_file().metadata().unwrap().modified().unwrap();
        (
            modified,
            db.run(
                "SELECT last_value, healthy FROM snowflake_id_internal.horizon, snowflake_status",
            ),
        )
    };
    let before = written();
    sleep(2200);
    assert_eq!(written(), before);
}
