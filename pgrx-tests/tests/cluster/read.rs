//! Decoding and encoding, against published values.

use cluster_tests::cluster::Cluster;
use cluster_tests::read;

/// A server with no worker ID, which none of these functions need.
fn reader() -> Cluster {
    Cluster::ready("snowflake_id.worker_id = -1")
}

/// The first `N` columns of a file in `data/`.
fn rows<const N: usize>(name: &str) -> Vec<[String; N]> {
    let text = read(&format!("pgrx-tests/data/{name}"));
    let columns = |line: &str| line.split(',').take(N).map(String::from).collect::<Vec<_>>();
    let rows: Vec<_> = text.lines().skip(1).map(|line| columns(line).try_into().unwrap()).collect();
    assert!(!rows.is_empty());
    rows
}

#[test]
fn published_ids_parse_and_make_back() {
    let cluster = reader();
    let mut db = cluster.session();
    for [id, layout, time, worker, sequence] in rows("vectors.csv") {
        db.configure("layout", &layout);
        for layout in [format!(", '{layout}'"), String::new()] {
            let fields = format!("{time}|{worker}|{sequence}");
            db.expect(&format!("SELECT * FROM snowflake_parse({id}{layout})"), &fields);
            let each =
                ["time", "worker_id", "sequence"].map(|it| format!("snowflake_{it}({id}{layout})"));
            db.expect(&format!("SELECT {}", each.join(", ")), &fields);
            db.expect(
                &format!("SELECT snowflake_make('{time}', {worker}, {sequence}{layout})"),
                &id,
            );
        }
    }
}

#[test]
fn known_codes_are_written_and_read() {
    let cluster = Cluster::shared();
    let mut db = cluster.session();
    let key = r"'\x2b7e151628aed2a6abf7158809cf4f3c'";
    for [n, base62, base32, masked] in rows("codes.csv") {
        db.expect(
            &format!("SELECT snowflake_to_text({n}), snowflake_to_text({n}, ' Base32 '), snowflake_mask({n}, {key})"),
            &format!("{base62}|{base32}|{masked}"),
        );
        db.expect(
            &format!(
                "SELECT snowflake_from_text('{base62}'), snowflake_from_text(lower('{base32}'), 'base32'),
                        snowflake_unmask('{masked}', {key})"
            ),
            &format!("{n}|{n}|{n}"),
        );
    }
}

#[test]
fn a_layout_may_change_from_row_to_row() {
    let cluster = Cluster::shared();
    cluster.session().expect(
        "SELECT snowflake_time(0, layout)::date
         FROM unnest('{twitter,discord,discord,pgedge,NULL,twitter}'::text[]) layout",
        "2010-11-04\n2015-01-01\n2015-01-01\n2023-01-01\n\n2010-11-04",
    );
}

#[test]
fn the_layout_overloads_serve_in_indexes_and_generated_columns() {
    let cluster = reader();
    let mut db = cluster.session();
    db.run(
        "CREATE TABLE t (id bigint, at timestamptz GENERATED ALWAYS AS (snowflake_time(id, 'twitter')) STORED);
         CREATE INDEX ON t (snowflake_worker_id(id, 'twitter'))",
    );
    db.expect(
        "INSERT INTO t VALUES (1541815603606036480) RETURNING at",
        "2022-06-28 16:07:40.105+00",
    );
    db.fails("CREATE INDEX ON t (snowflake_worker_id(id))", "42P17", "IMMUTABLE");
}

#[test]
fn parallel_workers_decode_by_the_configured_layout() {
    let cluster = Cluster::ready("snowflake_id.layout = discord");
    let mut db = cluster.session();
    db.run(
        "CREATE TABLE t AS SELECT n + (1::bigint << 40) AS id FROM generate_series(1, 10000) n;
         SET parallel_setup_cost = 0; SET parallel_tuple_cost = 0; SET min_parallel_table_scan_size = 0;
         SET parallel_leader_participation = off",
    );
    let query = "SELECT max(snowflake_time(id)) FROM t";
    assert!(db.run(&format!("EXPLAIN {query}")).contains("Gather"));
    db.expect(query, "2015-01-01 00:04:22.144+00");
}
