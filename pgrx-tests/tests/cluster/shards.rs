//! `snowflake_shard` and `snowflake_next_in_shard` on one server.

use std::thread;

use cluster_tests::cluster::Cluster;
use cluster_tests::{duplicates, rising};

#[test]
fn hash_is_where_postgresql_routes_any_key() {
    let cluster = Cluster::ready("");
    let (mut db, mut rng) = (cluster.session(), fastrand::Rng::with_seed(1));
    let mut keys = vec![0, 1, -1, i64::MIN, i64::MAX, 1 << 31, -1 << 31, 1 << 32, -1 << 32];
    keys.extend((0..5000).map(|_| rng.i64(..) >> rng.u32(..64)));
    db.run("CREATE TABLE keys (key bigint)");
    db.client.execute("INSERT INTO keys SELECT unnest($1::bigint[])", &[&keys]).unwrap();

    for shards in [1, 2, 3, 16, 37] {
        db.run(&format!("CREATE TABLE t{shards} (key bigint) PARTITION BY HASH (key)"));
        for n in 0..shards {
            db.run(&format!("CREATE TABLE t{shards}_{n} PARTITION OF t{shards} FOR VALUES WITH (MODULUS {shards}, REMAINDER {n})"));
        }
        db.expect(
            &format!(
                "INSERT INTO t{shards} TABLE keys;
                 SELECT count(*) FROM t{shards} WHERE tableoid::regclass::text = 't{shards}_' || snowflake_shard(key, {shards})"
            ),
            "5009",
        );
    }
    for shards in (0..20).map(|_| rng.i32(1..) >> rng.u32(..20)).chain([i32::MAX]) {
        db.expect(
            &format!(
                "SELECT bool_and(satisfies_hash_partition('t1'::regclass, {shards}, snowflake_shard(key, {shards}, ' Hash '), key)),
                        bool_and(snowflake_shard(key, {shards}, 'MODULO') = (key % {shards} + {shards}) % {shards})
                 FROM keys"
            ),
            "t|t",
        );
    }
}

#[test]
fn ids_land_in_their_shard_and_rise_among_plain_ones() {
    let cluster = Cluster::shared();
    let call = [(16, "hash"), (3, "hash"), (1024, "hash"), (16, "modulo"), (1000, "modulo")].map(|(shards, method)| {
        let mut db = cluster.session();
        thread::spawn(move || {
            db.run(&format!(
                "CREATE TEMP TABLE t AS SELECT n, snowflake_next_in_shard(n % {shards}, {shards}, '{method}') AS id,
                     snowflake_next() AS plain, clock_timestamp() AS at FROM generate_series(1, 2000) n"
            ));
            db.expect(
                &format!("SELECT bool_and(snowflake_shard(id, {shards}, '{method}') = n % {shards} AND snowflake_worker_id(id) = 1 AND snowflake_time(id) <= at) FROM t"),
                "t",
            );
            db.numbers("SELECT unnest(ARRAY[id, plain]) FROM (TABLE t ORDER BY n) t")
        })
    });
    let ids = call.map(|it| it.join().unwrap());
    assert!(ids.iter().all(|ids| rising(ids)));
    assert_eq!(duplicates(ids.concat()), 0);

    let mut db = cluster.session();
    let id = db.number("SELECT snowflake_next_in_shard(0, 2)");
    assert_eq!(db.number("SELECT snowflake_last()"), id);
    db.fails("BEGIN READ ONLY; SELECT snowflake_next_in_shard(0, 2)", "25006", "read-only");
}

#[test]
fn a_request_that_cannot_be_met_is_refused_with_its_reason() {
    let cluster = Cluster::ready("snowflake_id.layout = sonyflake\nsnowflake_id.worker_id = 5");
    let mut db = cluster.session();
    // Once with no permit, and once with one.
    for _ in 0..2 {
        for (call, cause) in [
            ("shard(1, 0)", "at least 1"),
            ("shard(1, 2, 'range')", "unknown method \"range\""),
            ("shard(1, 2, rpad('hash', 257))", "257 bytes"),
            ("next_in_shard(0, -1)", "at least 1"),
            ("next_in_shard(2, 2)", "between 0 and 1"),
            ("next_in_shard(-1, 2)", "shard -1"),
            ("next_in_shard(0, 65)", "The limit is 64"),
            ("next_in_shard(0, 2147483647)", "The limit is 64"),
            ("next_in_shard(4, 16, 'modulo')", "worker ID in the lowest bits"),
            ("next_in_shard(2, 6, 'modulo')", "worker ID 5 has no ID in shard 2 of 6"),
        ] {
            db.fails(&format!("SELECT snowflake_{call}"), "22023", cause);
        }
        db.expect(
            "SELECT snowflake_next_in_shard(5, 16, 'modulo') % 16, snowflake_next_in_shard(3, 6, 'modulo') % 6,
                    snowflake_next_in_shard(4, 7, 'modulo') % 7, snowflake_shard(snowflake_next_in_shard(63, 64), 64),
                    snowflake_next_in_shard(NULL, 2)",
            "5|3|4|63|",
        );
    }
}

#[test]
fn a_long_search_for_a_shard_can_be_cancelled_and_otherwise_ends() {
    let cluster = Cluster::ready(
        "snowflake_id.layout = 'twitter unit=1s time=32 worker=0 sequence=31'\nsnowflake_id.worker_id = 0",
    );
    let mut db = cluster.session();
    // First without a permit, and then with one. A search that hides the cancel until it has found
    // an ID leaves that ID in snowflake_last().
    for has_last_id in [false, true] {
        let last_id = has_last_id.then(|| db.next_id().to_string());
        db.fails(
            "SET statement_timeout = 100; SELECT snowflake_next_in_shard(536870911, 536870912, 'modulo')",
            "57014",
            "timeout",
        );
        assert_eq!(db.try_run("SELECT snowflake_last()").ok(), last_id);
    }
    db.expect(
        "SELECT snowflake_shard(snowflake_next_in_shard(7, 1000003), 1000003),
                snowflake_next_in_shard(999999, 1048576, 'modulo') % 1048576",
        "7|999999",
    );
}
