//! A distributed table on a coordinator and two workers. Run with `make test-citus`.

use cluster_tests::cluster::Cluster;

/// The coordinator, with worker ID 1, and then the workers with 2 and 3.
fn nodes() -> [Cluster; 3] {
    let installed = "SELECT count(*) FROM pg_available_extensions WHERE name = 'citus'";
    assert!(
        Cluster::blank().started("").session().number(installed) == 1,
        "Citus is not installed in this PostgreSQL; set PG_CONFIG to one that has it"
    );
    let nodes = [1, 2, 3].map(|worker| {
        let node = Cluster::blank().started(&format!(
            "shared_preload_libraries = citus\ncitus.enable_statistics_collection = off\n\
             citus.local_hostname = '127.0.0.1'\ncitus.shard_count = 4\nsnowflake_id.worker_id = {worker}"
        ));
        node.session().run("CREATE EXTENSION citus");
        node
    });
    let mut db = nodes[0].session();
    db.run(&format!("SELECT citus_set_coordinator_host('127.0.0.1', {})", nodes[0].port));
    for worker in &nodes[1..] {
        db.run(&format!("SELECT citus_add_node('127.0.0.1', {})", worker.port));
    }
    nodes[0].example("sharding/citus.sql", &[]);
    nodes
}

#[test]
fn every_way_to_insert_gives_each_row_a_key_that_finds_it() {
    let nodes = nodes();
    for node in &nodes {
        for insert in [
            "INSERT INTO orders DEFAULT VALUES",
            "INSERT INTO orders (note) VALUES ('a'), ('b'), ('c')",
            "COPY orders (note) FROM PROGRAM 'seq 100'",
            "INSERT INTO orders (note) SELECT generate_series(1, 100)",
            "INSERT INTO orders (note) SELECT note FROM orders LIMIT 50",
            "PREPARE q AS INSERT INTO orders DEFAULT VALUES; EXECUTE q; EXECUTE q; EXECUTE q; \
             EXECUTE q; EXECUTE q; EXECUTE q; EXECUTE q",
        ] {
            node.session().run(insert);
        }
    }
    let mut db = nodes[0].session();
    // Citus may hand a whole INSERT ... SELECT to another node.
    db.expect(
        "SELECT snowflake_worker_id(id), count(*) > 200 FROM orders GROUP BY 1 ORDER BY 1",
        "1|t\n2|t\n3|t",
    );
    db.run("INSERT INTO orders (note) SELECT note FROM orders");
    let ids = db.numbers("SELECT DISTINCT id FROM orders");
    assert_eq!(ids.len(), 6 * 261);
    for id in ids {
        db.expect(&format!("SELECT count(*) FROM orders WHERE id = {id}"), "1");
    }
}

#[test]
fn queries_by_time_give_the_right_rows_from_each_shards_index() {
    let nodes = nodes();
    nodes[0].session().run(
        "INSERT INTO orders SELECT snowflake_min('2024-01-01'::timestamptz + n * interval '10 min')
         FROM generate_series(0, 14399) n;
         CREATE VIEW orders_v AS SELECT *, snowflake_time(id) AS created_at FROM orders; ANALYZE orders",
    );
    for (query, rows) in [
        ("SELECT count(*) FROM orders_v WHERE created_at >= '2024-04-09'", "144"),
        ("SELECT count(*) FROM orders_v WHERE created_at < date '2024-01-02'", "144"),
        (
            "SELECT count(*) FROM orders WHERE snowflake_time(id, 'twitter') >= now() - (now() - '2024-04-09')",
            "144",
        ),
        (
            "SELECT count(*) FROM orders WHERE snowflake_within(id, '[2024-02-01, 2024-02-02)')",
            "144",
        ),
        (
            "SELECT created_at FROM orders_v ORDER BY 1 DESC LIMIT 2",
            "2024-04-09 23:50:00+00\n2024-04-09 23:40:00+00",
        ),
        (
            "SELECT created_at FROM orders_v WHERE created_at < '2024-02-01' ORDER BY 1 DESC, id DESC LIMIT 2",
            "2024-01-31 23:50:00+00\n2024-01-31 23:40:00+00",
        ),
        ("SELECT max(created_at) FROM orders_v", "2024-04-09 23:50:00+00"),
    ] {
        for node in &nodes[..2] {
            // In a connection's first statement, and in a later one.
            let mut db = node.session();
            db.expect(query, rows);
            db.expect(query, rows);
            let plan = db.run(&format!("EXPLAIN {query}"));
            assert!(plan.contains("orders_pkey_") && !plan.contains("Filter"), "{plan}");
        }
    }
}

#[test]
fn an_update_or_delete_by_time_must_name_the_layout() {
    let nodes = nodes();
    let mut db = nodes[0].session();
    for change in ["UPDATE orders SET note = 'changed'", "DELETE FROM orders"] {
        let refusal =
            "STABLE functions used in UPDATE queries cannot be called with column references";
        db.fails(&format!("{change} WHERE snowflake_time(id) < '2025-01-01'"), "0A000", refusal);

        for condition in
            ["snowflake_time(id, 'twitter') < '2025-01-01'", "id < snowflake_min('2025-01-01')"]
        {
            db.run("TRUNCATE orders; INSERT INTO orders VALUES (snowflake_min('2024-01-01'), 'old'), (snowflake_min('2025-06-01'), 'new')");
            db.expect(
                &format!("{change} WHERE {condition} RETURNING snowflake_worker_id(id, 'twitter')"),
                "0",
            );
            db.expect("SELECT note FROM orders WHERE note <> 'changed'", "new");
        }
    }
}
