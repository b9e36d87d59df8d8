//! The files in `examples/sharding/`, on several servers.

use std::thread;

use cluster_tests::cluster::Cluster;
use cluster_tests::{duplicates, wait_for};

#[test]
fn hash_partitions_over_postgres_fdw() {
    let shards = [(); 3].map(|()| Cluster::blank().started(""));
    let mut options = vec!["-vdbname=postgres".to_string()];
    for (n, shard) in shards.iter().enumerate() {
        shard.example("sharding/fdw_shard.sql", &[]);
        options.extend([format!("-vhost{n}=127.0.0.1"), format!("-vport{n}={}", shard.port)]);
    }
    let coordinator = Cluster::ready("");
    coordinator.example(
        "sharding/fdw_coordinator.sql",
        &options.iter().map(String::as_str).collect::<Vec<_>>(),
    );

    let ids = shards.each_ref().map(|shard| shard.session().numbers("SELECT id FROM orders"));
    assert!(ids.iter().all(|ids| (800..1200).contains(&ids.len())));
    assert_eq!((ids.concat().len(), duplicates(ids.concat())), (3000, 0));
    let mut db = coordinator.session();
    let plan = db.run(&format!("EXPLAIN SELECT * FROM orders WHERE id = {}", ids[2][0]));
    assert!(plan.starts_with("Foreign Scan on orders_2"), "{plan}");

    // The shard's own default never runs.
    shards[0].session().run(
        "CREATE EXTENSION snowflake_id; ALTER TABLE orders ALTER id SET DEFAULT snowflake_next()",
    );
    db.run("CREATE FOREIGN TABLE bare (id bigint, note text) SERVER shard0 OPTIONS (table_name 'orders')");
    db.fails("INSERT INTO bare (note) VALUES ('x')", "23502", "null value");
}

#[test]
fn two_writers_joined_by_logical_replication() {
    let writers = [1, 2]
        .map(|n| Cluster::ready(&format!("wal_level = logical\nsnowflake_id.worker_id = {n}")));
    for writer in &writers {
        writer.example("sharding/writer_publish.sql", &[]);
    }
    for (writer, peer) in writers.iter().zip(writers.iter().rev()) {
        let peer =
            format!("-vpeer=host=127.0.0.1 port={} user=postgres dbname=postgres", peer.port);
        writer.example("sharding/writer_subscribe.sql", &[&peer]);
    }

    // The second round arrives only if no echo of the first has stopped replication.
    for round in 1..=2 {
        thread::scope(|scope| {
            for mut db in writers.each_ref().map(Cluster::session) {
                scope.spawn(move || {
                    (0..100).for_each(|_| {
                        _ = db.run("INSERT INTO orders SELECT FROM generate_series(1, 50)")
                    })
                });
            }
        });
        let expected = format!("1|{0}\n2|{0}", round * 5000);
        for mut db in writers.each_ref().map(Cluster::session) {
            let counts =
                "SELECT snowflake_worker_id(id), count(*) FROM orders GROUP BY 1 ORDER BY 1";
            wait_for("replication", || db.run(counts) == expected);
        }
    }
    assert!(writers.iter().all(|writer| !writer.log().contains("ERROR")));
}
