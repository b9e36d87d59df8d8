//! `snowflake_maintain_partitions`: the partitions that it creates and drops, and what it refuses.

mod row_security;

use std::thread;

use cluster_tests::cluster::Cluster;
use cluster_tests::product::on_stand_in;
use cluster_tests::session::Session;
use cluster_tests::wait_for;

use crate::upgrade::from_changelog;

const TABLE: &str =
    "CREATE TABLE t (id bigint PRIMARY KEY DEFAULT snowflake_next()) PARTITION BY RANGE (id)";

/// Each partition of `t` with the times of its bounds in UTC, oldest first.
const BOUNDS: &str = r#"
    SELECT relname, to_char(snowflake_time(b[1]::bigint), 'YYYY-MM-DD HH24:MI'),
                    to_char(snowflake_time(b[2]::bigint), 'MM-DD HH24:MI')
    FROM pg_inherits JOIN pg_class ON oid = inhrelid,
         regexp_match(pg_get_expr(relpartbound, oid), '(\d+)\D+(\d+)') b
    WHERE inhparent = 't'::regclass ORDER BY b[1]::bigint, relname"#;

const NAMES: &str = "
    SELECT string_agg(inhrelid::regclass::text, ' ' ORDER BY inhrelid::regclass::text)
    FROM pg_inherits WHERE inhparent = 't'::regclass";

fn call(arguments: &str) -> String {
    format!("SELECT snowflake_maintain_partitions('t', {arguments})")
}

/// The DDL for a partition of `t` between two times, as a user would write it.
fn by_hand(name: &str, from: &str, to: &str) -> String {
    format!(
        "CREATE TABLE {name} PARTITION OF t
         FOR VALUES FROM (snowflake_min('{from}')) TO (snowflake_min('{to}'))"
    )
}

fn set_time(cluster: &Cluster, db: &mut Session, time: &str) {
    cluster.set_clock(
        db.number(&format!("SELECT extract(epoch FROM timestamptz '{time}')::int8 * 1000")),
    );
}

/// A cluster whose clock says 2024-03-15 12:30 UTC, with the table `t`.
fn in_march(settings: &str) -> (Cluster, Session) {
    let cluster = Cluster::blank().with_fake_clock().started(settings);
    let mut db = cluster.session();
    set_time(&cluster, &mut db, "2024-03-15 12:30");
    db.install();
    db.run(TABLE);
    (cluster, db)
}

#[test]
fn each_period_is_cut_on_the_calendar_and_a_second_run_does_nothing() {
    let (_cluster, mut db) = in_march("");
    for (period, first, last) in [
        (
            "hour",
            "03_15_12|2024-03-15 12:00|03-15 13:00",
            "2024_03_15_15|2024-03-15 15:00|03-15 16:00",
        ),
        (
            " Daily ",
            "03_15|2024-03-15 00:00|03-16 00:00",
            "2024_03_18|2024-03-18 00:00|03-19 00:00",
        ),
        ("1 WEEK", "w11|2024-03-11 00:00|03-18 00:00", "2024_w14|2024-04-01 00:00|04-08 00:00"),
        ("monthly", "03|2024-03-01 00:00|04-01 00:00", "2024_06|2024-06-01 00:00|07-01 00:00"),
        ("year", "2024|2024-01-01 00:00|01-01 00:00", "2027|2027-01-01 00:00|01-01 00:00"),
    ] {
        let planned = db.run(&format!(
            "BEGIN READ ONLY; {}; END",
            call(&format!("'{period}', dry_run => true"))
        ));
        db.expect(BOUNDS, "");
        db.run("BEGIN; SET LOCAL TimeZone = 'Asia/Tokyo'");
        db.expect(&call(&format!("'{period}'")), &planned);
        db.expect("SHOW TimeZone; SET LOCAL TimeZone = 'UTC'", "Asia/Tokyo");
        let bounds = db.run(BOUNDS);
        let lines: Vec<_> = bounds.lines().collect();
        assert!(lines.len() == 4 && lines[0].ends_with(first), "{bounds}");
        assert_eq!(lines[3], format!("t_{last}"));
        db.expect(&call(&format!("'{period}'")), "");
        db.run("INSERT INTO t DEFAULT VALUES; ROLLBACK");
    }
}

#[test]
fn periods_follow_daylight_saving() {
    let (cluster, mut db) = in_march("");
    for (now, period, zone, expected) in [
        // Days of 23 and 25 hours.
        ("2024-03-31 12:00", "day", " europe/berlin ", "t_2024_03_31|2024-03-30 23:00|03-31 22:00"),
        ("2024-10-27 12:00", "day", "Europe/Berlin", "t_2024_10_27|2024-10-26 22:00|10-27 23:00"),
        // Midnight is skipped, and comes twice.
        ("2024-03-10 12:00", "day", "America/Havana", "t_2024_03_10|2024-03-10 05:00|03-11 04:00"),
        ("2024-11-03 04:30", "day", "America/Havana", "t_2024_11_03|2024-11-03 04:00|11-04 05:00"),
        // The next day is skipped.
        ("2011-12-30 09:00", "day", "Pacific/Apia", "t_2011_12_29|2011-12-29 10:00|12-30 10:00"),
        (
            "2024-03-31 00:30",
            "hour",
            "Europe/Berlin",
            "t_2024_03_31_01|2024-03-31 00:00|03-31 01:00",
        ),
        (
            "2024-03-15 12:10",
            "hour",
            "Asia/Kolkata",
            "t_2024_03_15_17|2024-03-15 11:30|03-15 12:30",
        ),
    ] {
        set_time(&cluster, &mut db, now);
        db.run(&format!("BEGIN; {}", call(&format!("'{period}', 0, time_zone => '{zone}'"))));
        db.expect(&format!("{BOUNDS}; ROLLBACK"), expected);
    }

    set_time(&cluster, &mut db, "2024-10-27 00:30");
    db.run(&call("'hour', 2, time_zone => 'Europe/Berlin'"));
    db.expect(
        BOUNDS,
        "t_2024_10_27_02|2024-10-27 00:00|10-27 01:00\n\
         t_2024_10_27_02_2|2024-10-27 01:00|10-27 02:00\n\
         t_2024_10_27_03|2024-10-27 02:00|10-27 03:00",
    );
}

#[test]
fn it_fills_the_gaps_between_partitions_made_by_hand() {
    let (_cluster, mut db) = in_march("");
    db.run(&by_hand("middle", "2024-03-10", "2024-03-20"));
    db.run(&by_hand("long", "2024-04-01", "2024-05-05"));
    db.run("CREATE TABLE t_2024_05 (); CREATE TABLE rest PARTITION OF t DEFAULT");
    db.run(&call("'month', 2, since => '2024-02-29'"));
    db.expect(
        BOUNDS,
        "t_2024_02|2024-02-01 00:00|03-01 00:00\nt_2024_03|2024-03-01 00:00|03-10 00:00\n\
         middle|2024-03-10 00:00|03-20 00:00\nt_2024_03_2|2024-03-20 00:00|04-01 00:00\n\
         long|2024-04-01 00:00|05-05 00:00\nt_2024_05_2|2024-05-05 00:00|06-01 00:00\nrest||",
    );
    db.expect(&call("'day', since => '2024-02-01'"), "");
}

#[test]
fn keep_drops_only_what_has_wholly_expired() {
    let (_cluster, mut db) = in_march("");
    db.run(&by_hand("old", "2020-01-01", "2021-01-01"));
    db.run(&by_hand("early", "2024-02-01", "2024-02-10"));
    db.run("CREATE TABLE rest PARTITION OF t DEFAULT; INSERT INTO t VALUES (5)");
    db.run(&call("'month', 0, since => '2024-01-01'"));
    db.expect(NAMES, "early old rest t_2024_01 t_2024_02 t_2024_03");

    let keeping = call("'month', 0, keep => '1 month', since => '-infinity'");
    db.expect(
        &keeping,
        "DROP TABLE public.old;\nDROP TABLE public.t_2024_01;\nDROP TABLE public.early;",
    );
    db.expect(&keeping, "");
    db.expect(NAMES, "rest t_2024_02 t_2024_03");
    db.expect("TABLE t", "5");
}

#[test]
fn a_partition_that_reaches_into_the_layouts_first_day_is_never_dropped() {
    let (_cluster, mut db) = in_march("");
    db.run("CREATE TABLE a PARTITION OF t FOR VALUES FROM (MINVALUE) TO (-5)");
    db.run("CREATE TABLE b PARTITION OF t FOR VALUES FROM (-5) TO (1000000)");
    db.run(&by_hand("c", "2010-11-05 01:42:54.656", "2010-11-05 01:42:54.657"));
    db.run(&by_hand("d", "2010-11-05 01:42:54.657", "2020-01-01"));
    db.run(
        "CREATE TABLE e PARTITION OF t FOR VALUES FROM (snowflake_min('2020-01-01')) TO (MAXVALUE)",
    );
    db.expect(&call("'day', keep => '0'"), "DROP TABLE public.d;");
}

#[test]
fn what_it_cannot_do_is_named_and_no_expired_partition_stops_the_new_ones() {
    let (_cluster, mut db) = in_march("");
    db.run(&by_hand("old", "2020-01-01", "2021-01-01"));
    db.run(
        "CREATE TABLE rest PARTITION OF t DEFAULT; CREATE TABLE child (ref bigint REFERENCES t);
         INSERT INTO t VALUES (snowflake_min('2024-03-17')), (snowflake_min('2020-06-01'));
         INSERT INTO child VALUES (snowflake_min('2020-06-01')); CREATE VIEW v AS TABLE old",
    );
    for dry_run in [true, false] {
        let sql = call(&format!("'day', dry_run => {dry_run}"));
        db.fails(&sql, "55000", "default partition public.rest has rows");
    }
    let keeping = call("'day', 1, keep => '1 year'");
    db.expect(NAMES, "old rest");
    db.run(&by_hand("older", "2019-01-01", "2020-01-01"));
    for (cause, remedy) in [("child", "DELETE FROM child"), ("view public.v", "")] {
        assert!(!db.run(&keeping).contains("public.old;"));
        let warning = db.notices();
        assert!(warning.contains("WARNING: could not drop the expired partition public.old:"));
        assert!(warning.contains(cause), "{warning}");
        db.expect(NAMES, "old rest t_2024_03_15 t_2024_03_16");
        db.run(remedy);
    }

    db.run(&format!("DROP VIEW v; {keeping}"));
    db.expect(NAMES, "rest t_2024_03_15 t_2024_03_16");
    db.fails("INSERT INTO child VALUES (1)", "23503", "child");
}

#[test]
fn bad_input_is_refused() {
    let (cluster, mut db) = in_march("");
    for (arguments, sqlstate, text) in [
        ("'fortnight'", "22023", "unknown period \"fortnight\""),
        ("'2 days'", "22023", "unknown period"),
        ("NULL", "22023", "NULL"),
        ("'day', keep => '90'", "22023", "counts seconds"),
        ("'day', -1", "22023", "ahead"),
        ("'day', keep => '-1 day'", "22023", "keep"),
        ("'day', time_zone => 'Mars/Olympus'", "22023", "Mars/Olympus"),
        ("'day', time_zone => ''", "22023", "TimeZone"),
        ("'year', 2147483647", "54000", "1200"),
        ("'day', 1200", "54000", "1200"),
        ("'hour', since => '-infinity'", "54000", "1200"),
    ] {
        db.fails(&call(arguments), sqlstate, text);
    }
    for (shape, sqlstate, text) in [
        ("", "42809", "not partitioned"),
        ("PARTITION BY HASH (id)", "22023", "HASH (id)"),
        ("PARTITION BY RANGE (n)", "22023", "RANGE (n)"),
        ("PARTITION BY RANGE (id, n)", "22023", "RANGE (id, n)"),
        ("PARTITION BY RANGE ((id / 2))", "22023", "one bigint column"),
    ] {
        let sql = "SELECT snowflake_maintain_partitions('u', 'day')";
        db.fails(&format!("CREATE TABLE u (id bigint, n int) {shape}; {sql}"), sqlstate, text);
    }
    let serializable = format!("SET TRANSACTION ISOLATION LEVEL SERIALIZABLE; {}", call("'day'"));
    db.fails(&serializable, "55000", "READ COMMITTED");
    db.expect(&call("'day', since => 'infinity'"), "");
    db.run("CREATE ROLE app LOGIN");
    cluster.session_with("user=app").fails(&call("'day'"), "42501", "must be owner");
    db.expect(NAMES, "");
}

#[test]
fn a_keep_that_reaches_back_past_every_timestamp_keeps_everything() {
    let (_cluster, mut db) = in_march("");
    db.run(&by_hand("old", "2011-01-01", "2024-01-01"));
    for keep in ["7000 years", "178000000 years", "2147483647 days", "2147483647 hours"] {
        db.run(&call(&format!("'year', 0, keep => '{keep}', since => '-infinity'")));
        db.expect(NAMES, "old t_2010 t_2024");
    }
}

#[test]
fn extreme_arguments_work_or_are_refused_by_name() {
    let (_cluster, mut db) = in_march("");
    for (argument, text) in [
        ("keep => '-300000 years'", "keep cannot be negative"),
        ("keep => '-2147483648 days'", "keep cannot be negative"),
        ("keep => '-2147483647 hours'", "keep cannot be negative"),
        ("keep => '10000 years -3600000 days'", "keep is out of range"),
        ("ahead => -2147483648", "ahead"),
        ("time_zone => '1e10'", "time_zone"),
        ("time_zone => 'interval ''x'''", "time_zone"),
        ("time_zone => repeat('x', 1000000)", "time_zone"),
    ] {
        let error = db.fails(&call(&format!("'year', {argument}")), "22023", text);
        assert!(error.message().len() < 200);
    }
    for (argument, partitions) in [
        ("since => '294276-12-31 23:59:59+00'", 0),
        ("since => '4714-11-24 00:00+00 BC'", 18),
        ("time_zone => 'UTC+167:59'", 4),
        ("time_zone => 'UTC-167:59'", 4),
        // The default layout ends in 2080.
        ("ahead => 1200", 57),
    ] {
        let planned = db.run(&call(&format!("'year', dry_run => true, {argument}")));
        assert_eq!(planned.lines().count(), partitions, "{argument}");
    }
}

#[test]
fn a_long_run_can_be_cancelled() {
    let cluster = Cluster::blank().started("");
    let mut db = cluster.session();
    db.install();
    db.run(TABLE);
    for dry_run in [true, false] {
        let long_run = call(&format!("'hour', 1199, dry_run => {dry_run}"));
        db.fails(&format!("SET statement_timeout = 10; {long_run}"), "57014", "timeout");
    }
}

#[test]
fn the_limit_can_be_reached_with_default_settings_and_a_long_name() {
    let cluster = Cluster::blank().started("");
    cluster.session().install();
    let name = format!("\"{}\"", "É; ".repeat(15));
    let mut db = cluster.session();
    db.run(&format!(
        "CREATE TABLE {name} (id bigint PRIMARY KEY, note text) PARTITION BY RANGE (id)"
    ));
    let sql = format!("SELECT count(*) FROM snowflake_maintain_partitions('{name}', 'hour', 1199)");
    db.expect(&format!("BEGIN; {sql}; {sql}; COMMIT"), "1200\n0");
}

#[test]
fn the_key_may_be_a_snowflake_or_a_domain_and_partitions_go_to_the_tables_owner() {
    let (cluster, mut db) = in_march("");
    db.run("CREATE ROLE app LOGIN; CREATE DOMAIN d AS bigint; CREATE DOMAIN e AS d");
    let mut app = cluster.session_with("user=app");
    for kind in if on_stand_in() { ["d", "e"] } else { ["snowflake", "e"] } {
        db.run(&format!(
            "DROP TABLE t; {}; CREATE TABLE rest PARTITION OF t DEFAULT; ALTER TABLE t OWNER TO app",
            TABLE.replace("bigint", kind)
        ));
        db.run(&call("'day', 0, since => '2024-03-13'"));
        app.expect(&call("'day', 0, keep => '1 day'"), "DROP TABLE public.t_2024_03_13;");
        app.expect("INSERT INTO t DEFAULT VALUES RETURNING tableoid::regclass", "t_2024_03_15");
    }
}

#[test]
fn bounds_agree_with_decoded_times_from_a_layouts_start_to_its_end_extension_only() {
    let (_cluster, mut db) = in_march(
        "snowflake_id.layout = 'epoch=2024-03-01T00:00:00.300Z time=21 worker=21 sequence=21 unit=1s'",
    );
    db.run(&call("'day', 30, since => '2000-01-01'"));
    db.expect(
        "INSERT INTO t VALUES (0), (snowflake_max('2024-03-10')), (snowflake_max('2024-03-10') + 1),
                              (9223372036854775807)
         RETURNING tableoid::regclass, (snowflake_parse(id, current_setting('snowflake_id.layout'))).generated_at::date",
        "t_2024_03_01|2024-03-01\nt_2024_03_09|2024-03-09\n\
         t_2024_03_10|2024-03-10\nt_2024_03_25|2024-03-25",
    );
    db.expect(&call("'day', 30, since => '2000-01-01'"), "");
}

#[test]
fn two_runs_at_once_take_turns_and_an_idle_run_blocks_no_writer() {
    let (cluster, mut db) = in_march("");
    let mut second = cluster.session();
    db.run(&format!("BEGIN; {}", call("'day'")));
    thread::scope(|scope| {
        scope.spawn(|| second.expect(&call("'day'"), ""));
        wait_for("the second run", || {
            db.number("SELECT count(*) FROM pg_locks WHERE NOT granted") == 1
        });
        db.run("COMMIT");
    });
    db.expect(&format!("BEGIN; {}", call("'day'")), "");
    second.run("SET lock_timeout = '10s'; INSERT INTO t DEFAULT VALUES");
}

#[test]
fn nothing_is_dropped_or_created_under_another_layout_than_the_databases_extension_only() {
    let source = Cluster::ready("snowflake_id.layout = discord");
    source.session().run(&format!("{TABLE}; {}; INSERT INTO t DEFAULT VALUES", call("'day'")));
    let target = Cluster::blank().started("");
    target.psql(&[], &source.dump(&[]));
    let mut db = target.session();
    db.fails(&call("'day', keep => '1 year'"), "55000", "discord");
    db.fails(&call("'day'"), "55000", "discord");
    db.expect("SELECT count(*) FROM t", "1");
}

#[test]
fn partitions_get_the_tables_replica_identity_and_the_changelog_repairs_old_ones() {
    const SETTINGS: &str = "
        SELECT DISTINCT relrowsecurity, relreplident, (SELECT indkey::text FROM pg_index WHERE indrelid = oid AND indisreplident)
        FROM pg_partition_tree('events') JOIN pg_class ON oid = relid";
    let (cluster, mut db) = in_march("");
    for (identity, expected) in
        [("FULL", "t|f|"), ("NOTHING", "t|n|"), ("USING INDEX \"it's\"", "t|i|2 1")]
    {
        db.run(&format!(
            "DROP TABLE IF EXISTS events;
             CREATE TABLE events (id bigint NOT NULL DEFAULT snowflake_next(), n int NOT NULL DEFAULT 1) PARTITION BY RANGE (id);
             CREATE UNIQUE INDEX \"it's\" ON events (n, id); SELECT snowflake_maintain_partitions('events', 'day', 0);
             ALTER TABLE events REPLICA IDENTITY {identity}, ENABLE ROW LEVEL SECURITY;
             SELECT snowflake_maintain_partitions('events', '1 day', 2)"
        ));
        assert_eq!(db.run(SETTINGS).lines().count(), 2);
        cluster.psql(&[], &from_changelog("REPLICA IDENTITY FULL"));
        db.expect(SETTINGS, expected);
    }
    db.run("CREATE PUBLICATION p FOR TABLE events");
    db.run("INSERT INTO events DEFAULT VALUES; UPDATE events SET n = 2; DELETE FROM events");
}

#[test]
fn a_new_partition_gets_the_statistics_targets_of_the_tables_columns() {
    let (_cluster, mut db) = in_march("");
    db.run(
        "ALTER TABLE t ADD gone int, ADD plain int, ADD \"it's\" int;
         ALTER TABLE t ALTER id SET STATISTICS 0, ALTER gone SET STATISTICS 5, ALTER \"it's\" SET STATISTICS 500;
         ALTER TABLE t DROP gone",
    );
    db.run(&call("'day', 0"));
    db.expect(
        "SELECT attname, attstattarget FROM pg_attribute
         WHERE attrelid = 't_2024_03_15'::regclass AND attnum > 0 AND attstattarget >= 0 ORDER BY attnum",
        "id|0\nit's|500",
    );
}

#[test]
fn periods_that_end_among_the_small_keys_are_cut_and_named_like_any_other_extension_only() {
    let (_cluster, mut db) = in_march(
        "snowflake_id.layout = 'epoch=2024-03-13T23:58:00.300Z time=30 worker=10 sequence=12 unit=1s'",
    );
    db.run("CREATE TABLE a PARTITION OF t FOR VALUES FROM (5) TO (10)");
    db.run(&call("'day', 0, since => '-infinity'"));
    db.expect(
        "INSERT INTO t VALUES (0), (10), (snowflake_max('2024-03-14')), (snowflake_max('2024-03-14') + 1)
         RETURNING tableoid::regclass",
        "t_2024_03_13\nt_2024_03_13_2\nt_2024_03_13_2\nt_2024_03_14",
    );
    db.expect(&call("'day', 0, since => '-infinity'"), "");
}
