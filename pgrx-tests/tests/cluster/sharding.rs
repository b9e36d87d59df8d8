//! The files in `examples/sharding/`, on several servers.

use std::thread;

use cluster_tests::cluster::Cluster;
use cluster_tests::{duplicates, wait_for};

/// Runs a coordinator's file, with the addresses of its shards.
fn coordinate(file: &str, shards: &[Cluster]) -> Cluster {
    let mut options = vec!["-vdbname=postgres".to_string()];
    for (n, shard) in shards.iter().enumerate() {
        options.extend([format!("-vhost{n}=127.0.0.1"), format!("-vport{n}={}", shard.port)]);
    }
    let coordinator = Cluster::ready("");
    coordinator.example(file, &options.iter().map(String::as_str).collect::<Vec<_>>());
    coordinator
}

#[test]
fn each_shard_takes_its_own_writes_and_children_stay_with_their_parents() {
    let shards = [0, 1].map(|n| {
        let shard = Cluster::ready(&format!("snowflake_id.worker_id = {n}"));
        shard.example("sharding/direct_shard.sql", &[&format!("-vshard={n}")]);
        shard.session().run(
            "COPY customers (name) FROM PROGRAM 'seq 200';
             INSERT INTO orders (customer_id) SELECT id FROM customers, generate_series(1, 2)",
        );
        shard
    });
    let coordinator = coordinate("sharding/direct_coordinator.sql", &shards);
    let mut db = coordinator.session();
    for (n, shard) in shards.iter().enumerate() {
        for (table, rows) in [("customers", 200), ("orders", 400)] {
            let ids = shard.session().numbers(&format!("SELECT id FROM {table}"));
            assert_eq!(ids.len(), rows);
            for id in &ids {
                db.expect(&format!("SELECT id FROM {table} WHERE id = {id}"), &id.to_string());
            }
            let plan = db.run(&format!("EXPLAIN SELECT * FROM {table} WHERE id = {}", ids[0]));
            assert!(plan.starts_with(&format!("Foreign Scan on {table}_{n}")), "{plan}");
        }
    }

    // Half of shard 0 moves to a new server, and the foreign key holds on both.
    let (old, new) = (&shards[0], Cluster::ready("snowflake_id.worker_id = 2"));
    new.example("sharding/direct_shard.sql", &["-vshard=0"]);
    for table in ["customers", "orders"] {
        let rows = old.psql(
            &[],
            &format!("COPY (SELECT * FROM {table} WHERE snowflake_shard(id, 4) = 2) TO STDOUT"),
        );
        new.psql(&["-c", &format!("COPY {table} FROM STDIN")], &rows);
    }
    old.session().run(
        "DELETE FROM orders WHERE snowflake_shard(id, 4) = 2; DELETE FROM customers WHERE snowflake_shard(id, 4) = 2",
    );
    let [kept, moved] = [old, &new].map(|it| it.session().number("SELECT count(*) FROM orders"));
    assert!(kept + moved == 400 && kept.min(moved) > 100);
}

#[test]
fn hash_partitions_over_postgres_fdw() {
    let shards = [(); 3].map(|()| Cluster::blank().started(""));
    for shard in &shards {
        shard.example("sharding/fdw_shard.sql", &[]);
    }
    let coordinator = coordinate("sharding/fdw_coordinator.sql", &shards);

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
