//! Finding rows by time.

use cluster_tests::cluster::Cluster;
use cluster_tests::session::Session;

/// A row each 10 minutes of the last 100 days, in a plain table and in ten partitions.
fn with_history() -> Cluster {
    let cluster = Cluster::ready("");
    cluster.session().run(
        "CREATE TABLE plain (id bigint PRIMARY KEY, note text);
         INSERT INTO plain SELECT snowflake_min(now() - n * interval '10 min'), 'x' FROM generate_series(1, 14000) n;
         CREATE TABLE parted (LIKE plain INCLUDING ALL) PARTITION BY RANGE (id);
         DO $$ BEGIN FOR n IN 0..9 LOOP
             EXECUTE format('CREATE TABLE part_%s PARTITION OF parted FOR VALUES FROM (%s) TO (%s)', n,
                 snowflake_min(now() - (n + 1) * interval '10 days'), snowflake_min(now() - n * interval '10 days'));
         END LOOP; END $$;
         INSERT INTO parted TABLE plain;
         ANALYZE",
    );
    cluster
}

#[track_caller]
fn assert_narrow(db: &mut Session, query: &str) {
    let plan = db.run(&format!("EXPLAIN (ANALYZE, COSTS OFF, TIMING OFF) {query}"));
    let scans: Vec<_> =
        plan.lines().filter(|it| it.contains(" on p") && !it.contains("never executed")).collect();
    assert!(
        plan.contains("Index Cond: ((id >= ") && !plan.contains("Rows Removed"),
        "{query}\n{plan}"
    );
    assert!(
        scans.iter().all(|it| it.contains("plain") || it.contains("part_1")),
        "{query}\n{plan}"
    );
    assert_eq!(db.numbers(query).len(), 6, "{query}");
}

#[test]
fn a_time_range_is_an_index_range_on_one_partition() {
    let cluster = with_history();
    let mut db = cluster.session();
    let (from, to) =
        ("now() - interval '15 days 55 min'", "now() - interval '15 days' + interval '5 min'");
    let relative = format!("tstzrange({from}, {to})");
    let literal = format!("'{}'", db.run(&format!("SELECT {relative}")));
    db.run("SET plan_cache_mode = force_generic_plan");

    for (table, layout) in
        [("plain", ""), ("parted", ""), ("plain", ", 'twitter'"), ("parted", ", 'twitter'")]
    {
        let select = format!("SELECT id FROM {table} WHERE");
        for range in [&literal, &relative, &format!("(SELECT {relative})")] {
            assert_narrow(&mut db, &format!("{select} snowflake_within(id, {range}{layout})"));
        }
        let between =
            format!("id BETWEEN snowflake_min({from}{layout}) AND snowflake_max({to}{layout})");
        assert_narrow(&mut db, &format!("{select} {between}"));
        db.run(&format!(
            "DEALLOCATE ALL; PREPARE q(tstzrange) AS {select} snowflake_within(id, $1{layout})"
        ));
        assert_narrow(&mut db, &format!("EXECUTE q({literal})"));
    }
}

#[test]
fn a_volatile_argument_is_evaluated_once() {
    let cluster = Cluster::ready("");
    let mut db = cluster.session();
    db.expect(
        "SELECT snowflake_within(snowflake_next(), tstzrange(now() - interval '1 s', NULL))",
        "t",
    );
    db.expect("SELECT ids_issued FROM snowflake_status", "1");
}

#[test]
fn min_and_max_bound_a_tick_and_clamp_outside_the_span() {
    let cluster = Cluster::shared();
    let mut db = cluster.session();
    for (time, bounds) in [
        ("'2022-06-28 16:07:40.1059+00'", "1541815603604488192|1541815603608682495"),
        ("'2014-09-01 00:00:00.019+00', 'sonyflake'", "16777216|33554431"),
        ("'-infinity'", "0|0"),
        ("'1990-01-01'", "0|0"),
        ("'2100-01-01'", "9223372036854775807|9223372036854775807"),
        ("'infinity', 'js53'", "9007199254740991|9007199254740991"),
        ("NULL", "|"),
    ] {
        db.expect(&format!("SELECT snowflake_min({time}), snowflake_max({time})"), bounds);
    }
}

#[test]
fn within_equals_the_time_being_in_the_range() {
    let cluster = Cluster::ready("");
    let mut db = cluster.session();
    for layout in ["twitter", "sonyflake", "js53", "mastodon", "twitter time=30 unit=1s"] {
        db.configure("layout", layout);
        // IDs and bounds crowd around the start, the end and one point inside of the layout's span.
        db.run(
            "SELECT setseed(0.25); DROP TABLE IF EXISTS anchors, ids, ranges;
             CREATE TABLE anchors AS VALUES
                 (snowflake_time(0)), (snowflake_time(0) + interval '2 hours'), (snowflake_time(snowflake_max('infinity'))), ('2024-05-06 07:08:09+00');
             CREATE TABLE ids AS
                 SELECT DISTINCT id FROM anchors, unnest('{-1000,-20,-10,-2,-1,0,1,2,10,20,1000}'::int[]) ms,
                     LATERAL (VALUES (column1 + ms * interval '1 ms')) t(at),
                     LATERAL (VALUES (snowflake_min(at)), (snowflake_max(at)), (NULL)) v(id);
             CREATE TABLE ranges AS
                 WITH bounds(at) AS (
                     SELECT column1 + us * interval '1 us'
                     FROM anchors, unnest('{-10000,-1000,-999,-1,0,1,500,1000,9999,10000,1000000}'::int[]) us
                     UNION ALL
                     SELECT column1 + (random() - 0.5) * interval '40 ms' FROM anchors, generate_series(1, 5)
                     UNION ALL
                     VALUES ('-infinity'::timestamptz), ('infinity'), ('4000-01-01 BC'), ('290000-01-01'), (NULL))
                 SELECT tstzrange(a.at, b.at, ends) AS during
                 FROM bounds a, bounds b, unnest('{[],[),(],()}'::text[]) ends WHERE (a.at > b.at) IS NOT TRUE
                 UNION ALL VALUES ('empty'::tstzrange), (NULL)",
        );
        // A volatile argument keeps the call from being rewritten, so both ways are checked.
        db.expect(
            &format!(
                "SELECT count(*) FILTER (WHERE expected) > 1000, count(*) FILTER (WHERE NOT expected) > 1000,
                        count(*) FILTER (WHERE (if_large, expected, if_large) IS DISTINCT FROM (
                            snowflake_within(id, during), snowflake_within(id, during, '{layout}'),
                            snowflake_within(id + (random() * 0)::int, during)))
                 FROM ids, ranges, LATERAL (VALUES (snowflake_time(id, '{layout}') <@ during)) t(expected),
                     LATERAL (SELECT CASE WHEN id > snowflake_min(snowflake_time(0) + '1 min') THEN expected END) s(if_large)"
            ),
            "t|t|0",
        );
    }
}
