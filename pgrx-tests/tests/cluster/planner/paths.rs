//! The paths that we add obey the planner's own rules.

use cluster_tests::cluster::Cluster;

use super::{USE_WORKERS, plan, with_history};

#[test]
fn no_worker_sorts_by_a_layout_that_only_the_leader_has() {
    let cluster = with_history();
    let mut db = cluster.session();
    db.run(&format!(
        "{USE_WORKERS}; SET enable_seqscan = off;
         CREATE FUNCTION in_leader(leader int) RETURNS text STABLE PARALLEL RESTRICTED LANGUAGE plpgsql
             AS $$ BEGIN ASSERT pg_backend_pid() = leader; RETURN 'twitter'; END $$"
    ));
    let in_leader = format!("in_leader({})", db.number("SELECT pg_backend_pid()"));
    for table in ["plain", "parted", "(TABLE plain UNION ALL TABLE parted)"] {
        for layout in ["l", &in_leader] {
            let query = format!(
                "SELECT count(*) FROM unnest('{{twitter}}'::text[]) l, LATERAL (
                     SELECT id FROM {table} t WHERE md5(md5(md5(id::text))) LIKE 'a%'
                     ORDER BY snowflake_time(id, {layout}) LIMIT 50) x"
            );
            db.expect(&query, "50");
        }
    }
}

#[test]
fn workers_still_read_the_index_in_time_order() {
    let query =
        "SELECT id FROM plain_v WHERE md5(md5(md5(id::text))) LIKE 'a%' ORDER BY at LIMIT 50";
    let plan = plan(&with_history(), &format!("{USE_WORKERS}; SET enable_seqscan = off"), query);
    assert!(plan.contains("Gather Merge") && !plan.contains("Sort"), "{plan}");
}

/// Only the server of `make test-checked` overwrites the paths that it frees.
#[test]
fn a_sort_may_beat_every_path_of_a_partitioned_table() {
    Cluster::ready("").session().expect(
        "CREATE TABLE p (id bigint PRIMARY KEY) PARTITION BY RANGE (id);
         CREATE TABLE p1 PARTITION OF p FOR VALUES FROM (0) TO (snowflake_min('2024-01-01'));
         CREATE TABLE p2 PARTITION OF p FOR VALUES FROM (snowflake_min('2024-01-01')) TO (MAXVALUE);
         INSERT INTO p SELECT snowflake_min(date '2024-01-01' + n) FROM generate_series(-100, 99) n;
         ANALYZE p;
         SELECT count(*) FROM (SELECT * FROM p ORDER BY snowflake_time(id) OFFSET 0) sorted;
         SET random_page_cost = 100;
         SELECT count(*) FROM (SELECT * FROM p ORDER BY snowflake_time(id) OFFSET 0) sorted",
        "200\n200",
    );
}
