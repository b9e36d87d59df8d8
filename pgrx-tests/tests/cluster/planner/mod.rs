//! Filters and orders on `snowflake_time`, as the planner sees them.

mod default_partition;
mod filters;
mod foreign;
mod off_switch;
mod orders;
mod paths;
mod public_id_results;
mod public_ids;
mod refused_ids;
mod results;
mod user_objects;

use cluster_tests::cluster::Cluster;

/// Makes the planner use parallel workers for a small table, and leaves all rows to them.
const USE_WORKERS: &str = "
    SET parallel_setup_cost = 0; SET parallel_tuple_cost = 0; SET parallel_leader_participation = off;
    SET min_parallel_table_scan_size = 0; SET min_parallel_index_scan_size = 0";

/// A row each 10 minutes of the first 100 days of 2024, in plain tables and in ten partitions.
fn with_history() -> Cluster {
    let cluster = Cluster::ready("");
    cluster.session().run(
        "CREATE TABLE plain (id bigint PRIMARY KEY, note text);
         INSERT INTO plain SELECT snowflake_min('2024-01-01'::timestamptz + n * interval '10 min'), 'x' FROM generate_series(0, 14399) n;
         CREATE TABLE typed (id snowflake PRIMARY KEY, note text);
         CREATE TABLE parted (LIKE plain INCLUDING ALL) PARTITION BY RANGE (id);
         DO $$ BEGIN FOR n IN 0..9 LOOP
             EXECUTE format('CREATE TABLE part_%s PARTITION OF parted FOR VALUES FROM (%s) TO (%s)', n,
                 snowflake_min(date '2024-01-01' + n * 10), snowflake_min(date '2024-01-11' + n * 10));
         END LOOP; END $$;
         INSERT INTO parted TABLE plain; INSERT INTO typed TABLE plain;
         CREATE VIEW plain_v AS SELECT *, snowflake_time(id) AS at FROM plain;
         CREATE VIEW given_v AS SELECT *, snowflake_time(id, 'twitter') AS at FROM plain;
         CREATE VIEW typed_v AS SELECT *, snowflake_time(id) AS at FROM typed;
         CREATE VIEW parted_v AS SELECT *, snowflake_time(id) AS at FROM parted;
         CREATE VIEW barrier_v WITH (security_barrier) AS TABLE plain_v;
         CREATE TABLE empty (LIKE plain INCLUDING ALL);
         CREATE VIEW union_v AS SELECT *, snowflake_time(id) AS at FROM empty UNION ALL TABLE parted_v;
         ANALYZE",
    );
    cluster
}

/// The executed plan of a connection's first query, after the statements in `first`.
fn plan(cluster: &Cluster, first: &str, query: &str) -> String {
    cluster.session().run(&format!("{first}; EXPLAIN (ANALYZE, VERBOSE, TIMING OFF) {query}"))
}

/// Statements that make the server `loopback`, through which postgres_fdw reaches the cluster itself.
fn loopback_server(cluster: &Cluster) -> String {
    format!(
        "CREATE EXTENSION postgres_fdw;
         CREATE SERVER loopback FOREIGN DATA WRAPPER postgres_fdw OPTIONS (host '127.0.0.1', port '{}', dbname 'postgres');
         CREATE USER MAPPING FOR postgres SERVER loopback OPTIONS (user 'postgres')",
        cluster.port
    )
}
