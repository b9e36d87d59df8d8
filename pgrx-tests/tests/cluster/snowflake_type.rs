//! The type `snowflake` is a string in JSON, and a `bigint` everywhere else.

use std::path::PathBuf;

use cluster_tests::cluster::Cluster;
use cluster_tests::process::{self, Signal, run};
use cluster_tests::rising;
use cluster_tests::session::Session;

/// Two IDs that JavaScript rounds to the same number.
const LOW: i64 = 653_247_040_368_672_768;
const HIGH: i64 = LOW + 1;

const ORDERS: &str =
    "CREATE TABLE orders (id snowflake PRIMARY KEY DEFAULT snowflake_next(), note text)";

/// The same keys in a plain table and under each kind of partitioning: 1 to 1000, and one for each
/// ten minutes of January 2025.
const SAMPLE_TABLES: &str = "
    CREATE TABLE plain (id snowflake PRIMARY KEY, note text);
    INSERT INTO plain SELECT generate_series(1, 1000);
    INSERT INTO plain SELECT snowflake_min(at)
        FROM generate_series(timestamptz '2025-01-01', '2025-01-31', '10 min') at;
    CREATE TABLE ranged (LIKE plain INCLUDING ALL) PARTITION BY RANGE (id);
    CREATE TABLE ranged_0 PARTITION OF ranged FOR VALUES FROM (0) TO (snowflake_min('2025-01-01'));
    CREATE TABLE ranged_1 PARTITION OF ranged
        FOR VALUES FROM (snowflake_min('2025-01-01')) TO (snowflake_min('2025-01-15'));
    CREATE TABLE ranged_2 PARTITION OF ranged FOR VALUES FROM (snowflake_min('2025-01-15')) TO (MAXVALUE);
    CREATE TABLE hashed (LIKE plain INCLUDING ALL) PARTITION BY HASH (id);
    CREATE TABLE hashed_0 PARTITION OF hashed FOR VALUES WITH (MODULUS 2, REMAINDER 0);
    CREATE TABLE hashed_1 PARTITION OF hashed FOR VALUES WITH (MODULUS 2, REMAINDER 1);
    INSERT INTO ranged TABLE plain;
    INSERT INTO hashed TABLE plain;
    ANALYZE";

fn with_sample_tables() -> Cluster {
    let cluster = Cluster::ready("plan_cache_mode = force_generic_plan");
    cluster.session().run(SAMPLE_TABLES);
    cluster
}

/// Checks that a query reads one index of one table or partition, and returns this many rows.
#[track_caller]
fn assert_uses_one_index(db: &mut Session, query: &str, rows: usize) {
    let plan = db.run(&format!("EXPLAIN (ANALYZE, COSTS OFF, TIMING OFF) {query}"));
    let scans = plan.lines().filter(|it| it.contains("_pkey") && !it.contains("never executed"));
    assert!(
        scans.count() == 1 && !plan.contains("Seq Scan") && !plan.contains("Rows Removed"),
        "{query}\n{plan}"
    );
    assert_eq!(db.numbers(query).len(), rows, "{query}");
}

#[test]
fn values_are_strings_in_json() {
    let cluster = Cluster::ready("");
    let mut db = cluster.session();
    db.run(&format!("{ORDERS}; INSERT INTO orders VALUES ({LOW}), ({HIGH})"));
    for json in [
        "row_to_json(orders) -> 'id'",
        "to_json(id)",
        "to_jsonb(orders) -> 'id'",
        "json_build_object('id', id) -> 'id'",
        "jsonb_build_array(id) -> 0",
        "array_to_json(ARRAY[id, 1]) -> 0",
        "json_agg(orders) -> 0 -> 'id'",
        "jsonb_object_agg('id', id) -> 'id'",
        "to_json(array_agg(id)) -> 0",
        "to_json(min(id))",
        "to_json(max(id))",
        "to_json(max(id) OVER ())",
        "to_json(coalesce(max(id), 0))",
        "to_json(greatest(id, 5000000000))",
        "to_json(CASE WHEN id < 0 THEN 0 ELSE id END)",
        "to_json(jsonb_populate_record(orders, to_jsonb(orders))) -> 'id'",
    ] {
        db.expect(&format!("SELECT {json} FROM orders WHERE id = {HIGH}"), &format!("\"{HIGH}\""));
    }
    db.expect("SELECT to_json(max(id::bigint)) FROM orders", &HIGH.to_string());

    db.run(
        "SET parallel_setup_cost = 0; SET parallel_tuple_cost = 0; SET min_parallel_table_scan_size = 0",
    );
    let ends = "SELECT json_build_array(min(id), max(id)) FROM orders";
    assert!(db.run(&format!("EXPLAIN {ends}")).contains("Partial Aggregate"));
    db.expect(ends, &format!("[\"{LOW}\", \"{HIGH}\"]"));
}

#[test]
fn text_binary_and_errors_are_those_of_bigint() {
    let cluster = Cluster::ready("");
    let mut db = cluster.session();
    let file = cluster.home().join("binary");
    let values = format!("{}\n-1\n0\n{HIGH}\n{}", i64::MIN, i64::MAX);
    db.run(
        &format!(
            "CREATE TABLE snowflakes (id snowflake); CREATE TABLE bigints (id bigint);
         INSERT INTO snowflakes SELECT string_to_table('{values}', E'\\n')::snowflake;
         COPY snowflakes TO {file:?} BINARY; COPY bigints FROM {file:?} BINARY;
         TRUNCATE snowflakes; COPY snowflakes FROM {file:?} BINARY"
        )
        .replace('"', "'"),
    );
    db.expect("SELECT id FROM snowflakes ORDER BY id", &values);
    db.expect("SELECT id FROM bigints ORDER BY id", &values);
    db.expect("SELECT DISTINCT pg_column_size(id) FROM snowflakes", "8");
    db.expect("SELECT 7::smallint::snowflake, 7.0::snowflake, 7::snowflake::numeric", "7|7|7");
    db.fails("SELECT 'abc'::snowflake", "22P02", "abc");
    db.fails("SELECT '9223372036854775808'::snowflake", "22003", "out of range");
    db.fails("INSERT INTO snowflakes VALUES (9223372036854775808)", "22003", "out of range");
}

#[test]
fn literals_and_parameters_use_the_index_and_prune() {
    let cluster = with_sample_tables();
    let mut db = cluster.session();
    let id = db.number("SELECT snowflake_min('2025-01-10')");
    for table in ["plain", "ranged", "hashed"] {
        let select = format!("SELECT id FROM {table} WHERE");
        for test in [
            "id = 7".into(),
            "id = 7::smallint".into(),
            format!("id = {id}"),
            format!("{id} = id"),
            format!("id = '{id}'"),
            format!("id = {id}::snowflake"),
            format!("id = (SELECT {id}::snowflake)"),
            format!("id IN ({id}, {id})"),
            format!("id = ANY (ARRAY[{id}])"),
            format!("id = ANY ('{{{id}}}'::snowflake[])"),
        ] {
            assert_uses_one_index(&mut db, &format!("{select} {test}"), 1);
        }
        for (kind, value) in [("integer", 7), ("bigint", id), ("snowflake", id), ("unknown", id)] {
            db.run(&format!("DEALLOCATE ALL; PREPARE q({kind}) AS {select} id = $1"));
            assert_uses_one_index(&mut db, &format!("EXECUTE q({value})"), 1);
        }
    }
    assert_uses_one_index(&mut db, "SELECT id FROM ranged WHERE id BETWEEN 3 AND 8", 6);
    assert_uses_one_index(
        &mut db,
        &format!("SELECT id FROM ranged WHERE id > 998 AND id < {LOW}"),
        2,
    );
    // The manual recommends these two queries in place of max(id).
    assert_uses_one_index(&mut db, "SELECT id FROM plain ORDER BY id DESC LIMIT 1", 1);
    assert_uses_one_index(&mut db, "SELECT max(id::bigint)::snowflake FROM plain", 1);
}

#[test]
fn a_time_range_uses_the_index_and_prunes() {
    let cluster = with_sample_tables();
    let hour = "'[2025-01-10 00:00,2025-01-10 01:00)'";
    for table in ["plain", "ranged"] {
        let select = format!("SELECT id FROM {table} WHERE");
        for test in [
            format!("snowflake_within(id, {hour})"),
            format!("snowflake_within(id, {hour}, 'twitter')"),
            "id BETWEEN snowflake_min('2025-01-10') AND snowflake_max('2025-01-10 00:59')".into(),
        ] {
            assert_uses_one_index(&mut cluster.session(), &format!("{select} {test}"), 6);
        }
        let mut db = cluster.session();
        db.run(&format!("PREPARE q(tstzrange) AS {select} snowflake_within(id, $1)"));
        assert_uses_one_index(&mut db, &format!("EXECUTE q({hour})"), 6);
    }
}

#[test]
fn functions_accept_the_type_as_they_accept_bigint() {
    let cluster = Cluster::ready("");
    let mut db = cluster.session();
    let calls = "snowflake_parse(id), snowflake_parse(id, 'discord'), snowflake_time(id),
        snowflake_worker_id(id), snowflake_sequence(id), snowflake_to_text(id), snowflake_advance(id),
        snowflake_shard(id, 16),
        snowflake_mask(id, '0123456789abcdef0123456789abcdef'), id % 16, id >> 22, id + 1, id::text";
    let [as_snowflake, as_bigint] = ["snowflake", "bigint"]
        .map(|kind| db.run(&format!("SELECT {calls} FROM CAST({HIGH} AS {kind}) id")));
    assert_eq!(as_snowflake, as_bigint);
    db.run("CREATE FUNCTION same(id snowflake) RETURNS snowflake RETURN id");
    db.expect(&format!("SELECT same(7), same({HIGH})"), &format!("7|{HIGH}"));
}

#[test]
fn every_join_method_and_hash_and_brin_indexes_work() {
    let cluster = with_sample_tables();
    let mut db = cluster.session();
    db.run("CREATE TABLE numbers AS SELECT n::bigint AS big, n FROM generate_series(991, 1010) n");
    for (method, node) in
        [("hashjoin", "Hash Join"), ("mergejoin", "Merge Join"), ("nestloop", "Index Cond")]
    {
        db.run("SET enable_hashjoin = off; SET enable_mergejoin = off; SET enable_nestloop = off");
        db.run(&format!("SET enable_{method} = on"));
        for other in ["numbers ON p.id = big", "numbers ON n = p.id"] {
            let query = format!("SELECT count(*) FROM plain p JOIN {other}");
            assert!(db.run(&format!("EXPLAIN {query}")).contains(node), "{method}: {query}");
            db.expect(&query, "10");
        }
    }
    db.run("RESET ALL; SET enable_seqscan = off");
    db.expect("SELECT count(*) FROM plain JOIN hashed USING (id) WHERE id <= 10", "10");
    db.expect(
        "SELECT count(*) FROM (SELECT id FROM plain INTERSECT SELECT big FROM numbers) t",
        "10",
    );
    for method in ["hash", "brin"] {
        db.run(&format!("CREATE TABLE {method} AS TABLE plain"));
        db.run(&format!("CREATE INDEX ON {method} USING {method} (id)"));
        let query = format!("SELECT id FROM {method} WHERE id = 7");
        assert!(db.run(&format!("EXPLAIN {query}")).contains("Index Cond"), "{method}");
        db.expect(&query, "7");
    }
}

#[test]
fn foreign_keys_work_to_and_from_bigint() {
    let cluster = Cluster::ready("");
    let mut db = cluster.session();
    for (parent, child) in
        [("snowflake", "bigint"), ("bigint", "snowflake"), ("snowflake", "snowflake")]
    {
        db.run(&format!(
            "CREATE TABLE parent (id {parent} PRIMARY KEY); CREATE TABLE child (id {child});
             INSERT INTO parent VALUES ({LOW}); INSERT INTO child VALUES ({LOW});
             ALTER TABLE child ADD FOREIGN KEY (id) REFERENCES parent ON UPDATE CASCADE"
        ));
        db.fails(&format!("INSERT INTO child VALUES ({HIGH})"), "23503", "not present");
        db.fails("DELETE FROM parent", "23503", "still referenced");
        db.expect(&format!("UPDATE parent SET id = {HIGH}; TABLE child"), &HIGH.to_string());
        db.run("DROP TABLE parent, child");
    }
}

#[test]
fn changing_a_columns_type_rewrites_nothing() {
    const FILES: &str = "SELECT relname, relfilenode FROM pg_class
        WHERE relname IN ('orders', 'orders_pkey', 'by_note', 'lines', 'by_order') ORDER BY 1";
    let cluster = with_sample_tables();
    let mut db = cluster.session();
    crate::fill_orders(&mut db);
    db.run(
        "CREATE INDEX by_note ON orders (note, id DESC);
         CREATE TABLE lines AS SELECT id FROM orders;
         ALTER TABLE lines ADD FOREIGN KEY (id) REFERENCES orders;
         CREATE INDEX by_order ON lines USING hash (id)",
    );
    let files = db.run(FILES);
    assert_eq!(files.lines().count(), 5);
    for (kind, json) in [("snowflake", "string"), ("bigint", "number")] {
        db.run(&format!(
            "ALTER TABLE orders ALTER id TYPE {kind}; ALTER TABLE lines ALTER id TYPE {kind}"
        ));
        db.expect(FILES, &files);
        db.expect("INSERT INTO orders DEFAULT VALUES RETURNING json_typeof(to_json(id))", json);
    }

    db.fails("ALTER TABLE ranged ALTER id TYPE bigint", "42P16", "partition key");
    db.run("CREATE VIEW seen AS TABLE orders");
    db.fails("ALTER TABLE orders ALTER id TYPE snowflake", "0A000", "used by a view");
}

#[test]
fn a_trigger_that_ran_before_a_change_of_type_needs_a_new_connection() {
    const INSERT: &str = "INSERT INTO orders DEFAULT VALUES RETURNING note = id::text";
    let cluster = Cluster::ready("");
    let mut db = cluster.session();
    db.run(cluster_tests::ORDERS);
    db.run(
        "CREATE FUNCTION copy_id() RETURNS trigger LANGUAGE plpgsql
             AS 'BEGIN NEW.note := NEW.id; RETURN NEW; END';
         CREATE TRIGGER copy_id BEFORE INSERT ON orders FOR EACH ROW EXECUTE FUNCTION copy_id()",
    );
    db.expect(INSERT, "t");
    db.run("ALTER TABLE orders ALTER id TYPE snowflake");
    db.fails(INSERT, "42804", "does not match that when preparing the plan");
    cluster.session().expect(INSERT, "t");
}

#[test]
fn return_query_needs_a_cast_to_bigint() {
    let cluster = Cluster::ready("");
    let mut db = cluster.session();
    db.run(&format!("{ORDERS}; INSERT INTO orders VALUES ({HIGH})"));
    for result in ["SETOF bigint", "TABLE (key bigint)"] {
        let create_and_call = |column: &str| {
            format!(
                "DROP FUNCTION IF EXISTS keys;
                 CREATE FUNCTION keys() RETURNS {result} LANGUAGE plpgsql
                     AS 'BEGIN RETURN QUERY SELECT {column} FROM orders; END';
                 SELECT * FROM keys()"
            )
        };
        db.fails(&create_and_call("id"), "42804", "structure of query does not match");
        db.expect(&create_and_call("id::bigint"), &HIGH.to_string());
    }

    // A plain RETURN and an SQL function convert the value themselves.
    db.run(
        "CREATE FUNCTION one_key() RETURNS bigint LANGUAGE plpgsql
             AS 'BEGIN RETURN (SELECT id FROM orders); END';
         CREATE FUNCTION sql_keys() RETURNS SETOF bigint LANGUAGE sql AS 'SELECT id FROM orders'",
    );
    db.expect("SELECT one_key(), sql_keys()", &format!("{HIGH}|{HIGH}"));
}

#[test]
fn postgres_fdw_sends_conditions_only_with_the_option_extensions() {
    let cluster = Cluster::ready("");
    let mut shard = cluster.create_database("shard");
    shard.run(&format!("{ORDERS}; INSERT INTO orders SELECT {LOW} + generate_series(1, 100)"));
    let mut db = cluster.session();
    db.run(&format!(
        "CREATE EXTENSION postgres_fdw;
         CREATE SERVER shard FOREIGN DATA WRAPPER postgres_fdw
             OPTIONS (host '127.0.0.1', port '{}', dbname 'shard');
         CREATE USER MAPPING FOR postgres SERVER shard OPTIONS (user 'postgres');
         CREATE FOREIGN TABLE orders (id snowflake, note text) SERVER shard",
        cluster.port
    ));
    let look_up = format!("SELECT id FROM orders WHERE id = {HIGH}");
    let explain = format!("EXPLAIN (ANALYZE, VERBOSE) {look_up}");

    let plan = db.run(&explain);
    assert!(plan.contains("Rows Removed by Filter: 99") && !plan.contains("WHERE"), "{plan}");

    db.run("ALTER SERVER shard OPTIONS (ADD extensions 'snowflake_id')");
    let plan = db.run(&explain);
    assert!(plan.contains("FROM public.orders WHERE") && !plan.contains("Filter"), "{plan}");
    db.expect(&look_up, &HIGH.to_string());
}

#[test]
fn copy_inserts_rows_in_batches() {
    let cluster = Cluster::ready("autovacuum = off");
    let mut db = cluster.session();
    db.run(&format!("{ORDERS}; CREATE TABLE serial (id bigserial PRIMARY KEY, note text)"));
    // A batch of rows shares one WAL record, so the amount of WAL shows whether COPY batched.
    let [snowflake_wal, serial_wal] = ["orders", "serial"].map(|table| {
        let before = db.run("SELECT pg_current_wal_insert_lsn()");
        db.run(&format!("COPY {table} (note) FROM PROGRAM 'seq 50000'"));
        db.number(&format!("SELECT pg_current_wal_insert_lsn() - '{before}'"))
    });
    assert!(snowflake_wal <= serial_wal, "{snowflake_wal} bytes of WAL against {serial_wal}");
    let ids = db.numbers("SELECT id FROM orders ORDER BY note::int");
    assert!(ids.len() == 50_000 && rising(&ids));
}

#[test]
fn dumps_and_pg_upgrade_keep_the_type() {
    let old_bin =
        std::env::var_os("OLD_BIN").map_or_else(|| process::sandbox("SANDBOX_BIN"), PathBuf::from);
    let mut old = Cluster::blank_of(old_bin.clone()).set_up("");
    old.session().run(&format!(
        "{SAMPLE_TABLES}; {ORDERS}; ALTER TABLE plain ADD big bigint REFERENCES orders;
         CREATE VIEW ends AS SELECT json_build_array(min(id), coalesce(max(id), 0), count(*)) FROM hashed"
    ));
    let ends = old.session().run("TABLE ends");

    let restored = Cluster::blank().started("");
    restored.psql(&[], &old.dump(&[]));

    old.stop(Signal::SIGINT);
    let upgraded = Cluster::blank();
    let mut upgrade = upgraded.tool("pg_upgrade");
    upgrade.env_remove("PGHOST").env("PGPORTOLD", old.port.to_string());
    upgrade.env("PGPORTNEW", upgraded.port.to_string()).arg("-b").arg(old_bin);
    run(upgrade.arg("-d").arg(old.data()).arg("-D").arg(upgraded.data()));

    for cluster in [restored, upgraded.started("")] {
        let mut db = cluster.session();
        db.expect("ANALYZE; TABLE ends", &ends);
        db.expect("INSERT INTO orders DEFAULT VALUES RETURNING pg_typeof(id)", "snowflake");
        assert_uses_one_index(&mut db, "SELECT id FROM hashed WHERE id = 7", 1);
    }
}

#[test]
fn a_name_clash_says_what_to_rename() {
    let cluster = Cluster::blank().started("");
    let mut db = cluster.session();
    db.run(r#"CREATE SCHEMA "100% Odd""#);
    for (kind, definition) in [
        ("table", "(id bigint)"),
        ("domain", "AS bigint"),
        ("view", "AS SELECT 1"),
        ("materialized view", "AS SELECT 1"),
        ("type", "AS (id bigint)"),
        ("type", "AS ENUM ('a')"),
    ] {
        let create = r#"CREATE EXTENSION snowflake_id SCHEMA "100% Odd""#;
        db.run(&format!(r#"CREATE {kind} "100% Odd".snowflake {definition}"#));
        let error = db.fails(create, "42710", &format!(r#"{kind} "100% Odd".snowflake has that"#));
        db.run(error.hint().unwrap().split_once(": ").unwrap().1.trim_end_matches('.'));
        db.run(create);
        db.run(&format!(r#"DROP EXTENSION snowflake_id; DROP {kind} "100% Odd".old_snowflake"#));
    }
}

#[test]
fn the_type_needs_no_grant_and_no_search_path() {
    let cluster = Cluster::blank().started("");
    cluster.session().run(
        r#"ALTER DEFAULT PRIVILEGES REVOKE EXECUTE ON FUNCTIONS FROM PUBLIC;
           ALTER DEFAULT PRIVILEGES REVOKE USAGE ON TYPES FROM PUBLIC;
           CREATE SCHEMA "Odd One"; CREATE EXTENSION snowflake_id SCHEMA "Odd One";
           CREATE ROLE app LOGIN; GRANT USAGE ON SCHEMA "Odd One" TO app"#,
    );
    let mut app = cluster.session_with("user=app");
    app.run(&format!(
        r#"SET search_path = '';
           CREATE TEMP TABLE t (id "Odd One".snowflake PRIMARY KEY);
           INSERT INTO t VALUES (1), (2::smallint), (3.0), ({HIGH})"#
    ));
    app.expect("SELECT to_json(id), id::numeric FROM t WHERE id IN (2, 4)", r#""2"|2"#);
    app.expect(
        r#"SELECT to_json("Odd One".min(id)), to_json("Odd One".max(id)), to_json(max(id)) FROM t"#,
        &format!(r#""1"|"{HIGH}"|{HIGH}"#),
    );
}
