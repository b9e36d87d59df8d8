//! An order by time costs no more than on a twin table that stores the time and indexes `(at, id)`.
//! Each query is the first of its connection.

use cluster_tests::cluster::Cluster;
use cluster_tests::session::Session;

use super::{plan, with_history};

/// Each view over the key, and its twin.
const TWINS: [(&str, &str); 6] = [
    ("plain_v", "twin"),
    ("given_v", "twin"),
    ("typed_v", "twin"),
    ("parted_v", "parted_twin"),
    ("nested_v", "parted_twin"),
    ("union_v", "union_twin"),
];

/// 40,000 rows of January to April 2024, in 40 ticks. One partition bound is in the middle of a tick.
fn with_twins() -> Cluster {
    let cluster = Cluster::ready("autovacuum = off");
    let mut db = cluster.session();
    db.run(
        "CREATE TABLE plain (id bigint PRIMARY KEY, owner int, note text);
         INSERT INTO plain SELECT snowflake_min(date '2024-01-01' + n / 1000 * 3) + n % 1000, n % 50, md5(n::text)
             FROM generate_series(0, 39999) n;
         CREATE INDEX ON plain (owner, id);
         CREATE TABLE typed (id snowflake PRIMARY KEY, owner int, note text); CREATE INDEX ON typed (owner, id);
         CREATE TABLE empty (LIKE plain INCLUDING ALL);

         CREATE TABLE parted (LIKE plain INCLUDING ALL) PARTITION BY RANGE (id);
         CREATE TABLE part_1 PARTITION OF parted FOR VALUES FROM (snowflake_min('2024-01-31') + 500) TO (snowflake_min('2024-03-01'));
         CREATE TABLE part_0 PARTITION OF parted FOR VALUES FROM (0) TO (snowflake_min('2024-01-31') + 500);
         CREATE TABLE part_2 PARTITION OF parted FOR VALUES FROM (snowflake_min('2024-03-01')) TO (MAXVALUE);

         CREATE TABLE nested (LIKE typed INCLUDING ALL) PARTITION BY RANGE (id);
         CREATE TABLE early PARTITION OF nested FOR VALUES FROM (0) TO (snowflake_min('2024-02-01'));
         CREATE TABLE late PARTITION OF nested FOR VALUES FROM (snowflake_min('2024-02-01')) TO (MAXVALUE) PARTITION BY RANGE (id);
         CREATE TABLE late_0 PARTITION OF late FOR VALUES FROM (0) TO (snowflake_min('2024-03-01'));
         CREATE TABLE late_1 PARTITION OF late FOR VALUES FROM (snowflake_min('2024-03-01')) TO (MAXVALUE);
         INSERT INTO typed TABLE plain; INSERT INTO parted TABLE plain; INSERT INTO nested TABLE plain;

         CREATE VIEW plain_v AS SELECT *, snowflake_time(id) AS at FROM plain;
         CREATE VIEW given_v AS SELECT *, snowflake_time(id, 'twitter') AS at FROM plain;
         CREATE VIEW typed_v AS SELECT *, snowflake_time(id) AS at FROM typed;
         CREATE VIEW parted_v AS SELECT *, snowflake_time(id) AS at FROM parted;
         CREATE VIEW nested_v AS SELECT *, snowflake_time(id, 'twitter') AS at FROM nested;
         CREATE VIEW union_v AS SELECT *, snowflake_time(id) AS at FROM empty UNION ALL TABLE plain_v;

         CREATE TABLE twin AS TABLE plain_v; CREATE INDEX ON twin (at, id); CREATE INDEX ON twin (owner, at, id);
         CREATE TABLE empty_twin (LIKE twin INCLUDING ALL);
         CREATE VIEW union_twin AS TABLE empty_twin UNION ALL TABLE twin;
         CREATE TABLE parted_twin (LIKE twin INCLUDING ALL) PARTITION BY RANGE (at);
         CREATE TABLE twin_0 PARTITION OF parted_twin FOR VALUES FROM (MINVALUE) TO ('2024-02-01');
         CREATE TABLE twin_1 PARTITION OF parted_twin FOR VALUES FROM ('2024-02-01') TO ('2024-03-01');
         CREATE TABLE twin_2 PARTITION OF parted_twin FOR VALUES FROM ('2024-03-01') TO (MAXVALUE);
         INSERT INTO parted_twin TABLE twin;
         CREATE TABLE owners AS SELECT n AS owner, md5(n::text) AS name FROM generate_series(0, 49) n;
         ALTER TABLE owners ADD PRIMARY KEY (owner)",
    );
    db.run("VACUUM ANALYZE");
    cluster
}

/// The plan of a query that has run before in this session, and the pages that running it touched.
fn plan_and_pages(db: &mut Session, query: &str) -> (String, u32) {
    let plan = db.run(&format!("EXPLAIN (ANALYZE, BUFFERS, TIMING OFF) {query}"));
    let mut execution = plan.lines().take_while(|line| !line.starts_with("Planning"));
    let buffers = execution.find(|line| line.contains("Buffers:")).unwrap_or("");
    let pages = buffers.split([' ', '=']).filter_map(|word| word.parse::<u32>().ok()).sum();
    (plan, pages)
}

#[test]
fn the_key_gives_the_twins_rows_from_about_as_many_pages() {
    let cluster = with_twins();
    // The middle of the tick of 9 February.
    let page = format!(
        "'2024-02-09', {}",
        cluster.session().number("SELECT snowflake_min('2024-02-09') + 500")
    );
    for query in [
        "SELECT * FROM VIEW ORDER BY at DESC, id DESC LIMIT 100",
        "SELECT * FROM VIEW ORDER BY at, id LIMIT 100 OFFSET 50",
        "SELECT * FROM VIEW ORDER BY at, id, note LIMIT 100",
        "SELECT at FROM VIEW ORDER BY at DESC LIMIT 10",
        "SELECT * FROM VIEW ORDER BY at DESC, id LIMIT 10",
        "SELECT * FROM VIEW ORDER BY at DESC, note LIMIT 10",
        "SELECT at FROM VIEW ORDER BY at FETCH FIRST 1 ROW WITH TIES",
        "SELECT * FROM VIEW WHERE (at, id) < ($1, $2) ORDER BY at DESC, id DESC LIMIT 100",
        "SELECT * FROM VIEW WHERE (at, id) <= ($1, $2) ORDER BY at DESC, id DESC LIMIT 100",
        "SELECT * FROM VIEW WHERE ($1, $2) < (at, id) ORDER BY at, id LIMIT 100",
        "SELECT * FROM VIEW WHERE (at, id) >= ($1, $2) ORDER BY at, id LIMIT 100",
        "SELECT * FROM VIEW WHERE (at, id, note) > ($1, $2, '') ORDER BY at, id, note LIMIT 100",
        "SELECT * FROM VIEW WHERE at = $1 ORDER BY at, id LIMIT 100",
        "SELECT * FROM VIEW WHERE at IS NULL",
        "SELECT * FROM VIEW WHERE owner = 7 ORDER BY at DESC, id DESC LIMIT 20",
        "SELECT * FROM VIEW WHERE owner = 7 AND (at, id) < ($1, $2) ORDER BY at DESC, id DESC LIMIT 20",
        "SELECT * FROM VIEW ORDER BY owner, at, id LIMIT 20",
        "SELECT * FROM VIEW WHERE (owner, at, id) > (7, $1, $2) ORDER BY owner, at, id LIMIT 20",
        "SELECT * FROM VIEW WHERE (7, $1) > (owner, at) ORDER BY owner DESC, at DESC, id DESC LIMIT 20",
        "SELECT min(at), max(at) FROM VIEW",
        "SELECT max(at) - min(DISTINCT at) FROM VIEW WHERE owner = 7 AND at < $1 HAVING max(at) > '2024-01-01'",
        "SELECT name, (SELECT max(at) FROM VIEW v WHERE v.owner = o.owner) FROM owners o ORDER BY owner",
        "SELECT at FROM (SELECT * FROM VIEW ORDER BY at DESC) x LIMIT 10",
        "SELECT id, name FROM VIEW JOIN owners USING (owner) ORDER BY at DESC, id DESC LIMIT 10",
        "SELECT id, name FROM VIEW LEFT JOIN owners USING (owner) ORDER BY at, id LIMIT 10",
        "SELECT id FROM owners o, LATERAL (SELECT * FROM VIEW v WHERE v.owner = o.owner ORDER BY at DESC, id DESC LIMIT 2) v ORDER BY id",
    ] {
        for (view, twin) in TWINS {
            for mode in ["force_custom_plan", "force_generic_plan"] {
                let mut db = cluster.session();
                db.run(&format!("SET plan_cache_mode = {mode}"));
                let [ours, theirs] = [view, twin].map(|name| {
                    let query = query.replace("VIEW", name);
                    let execute = format!("EXECUTE {name}({page})");
                    let rows = db
                        .run(&format!("PREPARE {name}(timestamptz, bigint) AS {query}; {execute}"));
                    (rows, plan_and_pages(&mut db, &execute))
                });
                let ((our_plan, our_pages), (their_plan, their_pages)) = (ours.1, theirs.1);
                assert_eq!(ours.0, theirs.0, "{view}: {query}");
                assert!(
                    our_pages <= their_pages * 6 / 5 + 6,
                    "{view}, {mode}: {query}\n{our_plan}\n\n{their_plan}"
                );
            }
        }
    }
}

#[test]
fn a_cursor_needs_no_sort() {
    let cluster = with_twins();
    for (view, _) in TWINS {
        let cursor = format!("DECLARE c CURSOR FOR SELECT * FROM {view} ORDER BY at");
        let plan = cluster.session().run(&format!("EXPLAIN {cursor}"));
        assert!(!plan.contains("Sort  (") && !plan.contains("Seq Scan"), "{plan}");
    }
}

#[test]
fn a_limit_reads_only_the_partitions_that_it_needs() {
    let cluster = with_twins();
    for view in ["parted_v", "nested_v"] {
        for query in [
            "SELECT * FROM VIEW ORDER BY at DESC LIMIT 10",
            "SELECT note FROM VIEW ORDER BY at, id LIMIT 10",
            "SELECT note FROM VIEW ORDER BY at DESC, note LIMIT 10",
            "SELECT * FROM VIEW WHERE owner = 7 ORDER BY at DESC, id DESC LIMIT 10",
            "SELECT at FROM (SELECT * FROM VIEW ORDER BY at DESC) x LIMIT 10",
            "SELECT name FROM VIEW JOIN owners USING (owner) ORDER BY at DESC LIMIT 10",
            "SELECT max(at) FROM VIEW",
        ] {
            let plan = plan(&cluster, "", &query.replace("VIEW", view));
            let is_skipped = |line: &&str| line.contains("Scan") && line.contains("never executed");
            let skipped = plan.lines().filter(is_skipped).count();
            assert!(skipped == 2 && !plan.contains("Merge Append"), "{plan}");
        }
    }
}

#[test]
fn a_parallel_index_scan_keeps_the_order() {
    let cluster = with_twins();
    let mut db = cluster.session();
    db.run(
        "SET parallel_setup_cost = 0; SET parallel_tuple_cost = 0; SET enable_sort = off;
         SET min_parallel_table_scan_size = 0; SET min_parallel_index_scan_size = 0",
    );
    let query = "SELECT id FROM plain_v WHERE md5(note) > '8' ORDER BY at, id";
    let plan = db.run(&format!("EXPLAIN {query}"));
    assert!(plan.contains("Gather Merge") && plan.contains("Parallel Index Scan"), "{plan}");
    assert!(db.run(query) == db.run(&query.replace("plain_v", "twin")));
}

#[test]
fn an_order_by_time_keeps_to_a_table_sample() {
    with_history().session().expect(
        "SET enable_sort = off; SELECT id FROM plain TABLESAMPLE BERNOULLI (0) ORDER BY snowflake_time(id) LIMIT 1",
        "",
    );
}

#[test]
fn the_newest_or_oldest_rows_come_from_the_index_unsorted() {
    let cluster = with_history();
    for view in ["plain_v", "given_v", "typed_v", "parted_v"] {
        for query in [
            "SELECT * FROM VIEW ORDER BY at DESC LIMIT 10",
            "SELECT note FROM VIEW WHERE at > '2024-02-01' ORDER BY at LIMIT 10 OFFSET 5",
            "SELECT count(*) FROM (SELECT at FROM VIEW ORDER BY 1 DESC LIMIT 10 FOR UPDATE) t",
        ] {
            let plan = plan(&cluster, "", &query.replace("VIEW", view));
            assert!(!plan.contains("Sort  (") && !plan.contains("Seq Scan"), "{plan}");
        }
    }
}
