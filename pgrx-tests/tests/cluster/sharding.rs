//! The files in `examples/sharding/`, on several servers.

use std::thread;

use cluster_tests::cluster::Cluster;
use cluster_tests::session::Session;
use cluster_tests::{duplicates, read, wait_for};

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
fn two_writers_replicate_every_change_from_16_on_and_are_refused_before() {
    let writers = [(); 2].map(|()| Cluster::ready("wal_level = logical"));
    let [mut a, mut b] = writers.each_ref().map(Cluster::session);
    let run = |writer: &Cluster, file, options: &[&str]| {
        writer.try_psql(options, &read(&format!("examples/sharding/writer_{file}.sql")))
    };
    if a.number("SHOW server_version_num") < 160_000 {
        assert!(run(&writers[0], "publish", &[]).unwrap_err().contains("16 or newer"));
        return a.expect("SELECT to_regclass('orders')", "");
    }
    let subscribe = |n: usize| {
        let peer = format!("-vpeer=host=127.0.0.1 port={} user=postgres", writers[1 - n].port);
        run(&writers[n], "subscribe", &[&peer])
    };
    writers.iter().for_each(|writer| _ = run(writer, "publish", &[]).unwrap());
    assert!(subscribe(0).unwrap_err().contains("a worker ID of its own"));
    b.configure("worker_id", "2");

    const ROWS: &str = "SELECT count(*), md5(string_agg(o::text, '' ORDER BY id)) FROM orders o";
    let write_on_both = |statement: &str, rows: usize| {
        thread::scope(|scope| {
            for mut db in writers.each_ref().map(Cluster::session) {
                scope.spawn(move || db.run(statement));
            }
        });
        move |a: &mut Session, b: &mut Session| {
            wait_for("replication", || {
                a.run(ROWS).starts_with(&format!("{rows}|")) && a.run(ROWS) == b.run(ROWS)
            });
        }
    };
    // Rows from before the subscriptions arrive too.
    let insert = "INSERT INTO orders (note) SELECT n FROM generate_series(1, 500) n";
    let wait_until_equal = write_on_both(insert, 1000);
    (0..2).for_each(|n| _ = subscribe(n).unwrap());
    wait_until_equal(&mut a, &mut b);

    // The servers swap their worker IDs, and each is still the home of its old rows.
    for (db, worker) in [(0, "3"), (1, "1"), (0, "2")] {
        writers[db].session().configure("worker_id", worker);
    }
    write_on_both(insert, 2000)(&mut a, &mut b);
    write_on_both("UPDATE orders SET note = note || '!' WHERE home = this_server()", 2000)(
        &mut a, &mut b,
    );
    write_on_both("DELETE FROM orders WHERE home = this_server() AND note = '7!'", 1996)(
        &mut a, &mut b,
    );
    for change in [
        "UPDATE orders SET note = 'x' WHERE home <> this_server()",
        "UPDATE orders SET home = this_server()",
        "UPDATE orders SET home = gen_random_uuid() WHERE home = this_server()",
        "INSERT INTO orders (home) VALUES (gen_random_uuid())",
        "DELETE FROM orders",
        "TRUNCATE orders",
    ] {
        a.fails(change, "P0001", "only a row's home server");
    }

    let manual = read("docs/sharding.md");
    let feed = manual.lines().find(|line| line.contains("home = this_server()")).unwrap();
    let feed = feed.replace(":last", "0").replace("LIMIT 100", "");
    assert_eq!([&mut a, &mut b].map(|db| db.run(&feed).lines().count()), [998, 998]);
    assert!(writers.iter().all(|writer| !writer.log().contains("duplicate key")));
}
