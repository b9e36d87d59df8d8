//! The same calls, through the extension and through the stand-in, give the same results and errors.

use cluster_tests::cluster::Cluster;
use cluster_tests::read;
use cluster_tests::session::Session;
use fastrand::Rng;

use super::{configure, script};

const PRESETS: [&str; 7] =
    ["twitter", "discord", "pgedge", "instagram", "sonyflake", "mastodon", "js53"];

/// Two databases of one server.
struct Pair {
    _cluster: Cluster,
    extension: Session,
    stand_in: Session,
}

impl Pair {
    fn new() -> Self {
        let cluster = Cluster::ready("snowflake_id.worker_id = 0");
        let mut extension = cluster.session();
        extension.run("CREATE DATABASE other");
        let mut stand_in = cluster.session_with("dbname=other");
        stand_in.run(&script());
        stand_in.run(&configure("worker_id => 0"));
        Self { _cluster: cluster, extension, stand_in }
    }

    /// Returns the rows or the SQLSTATE on which both agree.
    #[track_caller]
    fn compare(&mut self, sql: &str) -> Result<String, String> {
        let [expected, actual] = [&mut self.extension, &mut self.stand_in]
            .map(|db| db.try_run(sql).map_err(|error| error.code().unwrap().code().to_string()));
        assert_eq!(actual, expected, "{sql}");
        expected
    }

    /// Calls every function with random arguments. `layout` is the last argument, if any.
    fn compare_random_calls(&mut self, rng: &mut Rng, layout: &str) {
        let highest = self.extension.number(&format!("SELECT snowflake_max('infinity'{layout})"));
        let (mut results, mut errors) = (0, 0);
        for _ in 0..60 {
            let id = match rng.u8(..6) {
                0 => rng.choice([-1, 0, highest, highest.saturating_add(1), i64::MAX]).unwrap(),
                1 => rng.i64(..) >> rng.u8(..63),
                _ => rng.i64(0..=highest),
            };
            let near = self.extension.run(&format!(
                "SELECT coalesce((snowflake_parse({}{layout})).generated_at, snowflake_time(0{layout}))",
                id.clamp(0, highest)
            ));
            let [at, other] = [(); 2].map(|()| random_time(rng, &near));
            let [worker, sequence] = [(); 2]
                .map(|()| (rng.i32(0..1 << 17) >> rng.u8(..20)) - i32::from(rng.u8(..20) == 0));
            let bounds = rng.choice(["[]", "[)", "(]", "()"]).unwrap();
            let range = match rng.u8(..5) {
                0 => format!("tstzrange({at}, NULL, '{bounds}')"),
                1 => format!("tstzrange(NULL, {at}, '{bounds}')"),
                _ => {
                    format!("tstzrange(least({at}, {other}), greatest({at}, {other}), '{bounds}')")
                }
            };
            for call in [
                format!("parse({id}"),
                format!("time({id}"),
                format!("worker_id({id}"),
                format!("sequence({id}"),
                format!("make({at}, {worker}, {sequence}"),
                format!("min({at}"),
                format!("max({at}"),
                format!("within({id}, {range}"),
            ] {
                match self.compare(&format!("SELECT * FROM snowflake_{call}{layout})")) {
                    Ok(_) => results += 1,
                    Err(sqlstate) => {
                        assert_eq!(sqlstate, "22023", "{call}");
                        errors += 1;
                    }
                }
            }
        }
        assert!(results > 300 && errors > 0, "{results} results and {errors} errors");
    }
}

fn random_time(rng: &mut Rng, near: &str) -> String {
    const EXTREMES: [&str; 4] = ["infinity", "-infinity", "4713-01-01 BC", "294276-12-31"];
    let offset = match rng.u8(..10) {
        0 => return format!("timestamptz '{}'", rng.choice(EXTREMES).unwrap()),
        1 => return "NULL::timestamptz".into(),
        2 => format!("{} days", rng.i32(-40_000..40_000)),
        3..6 => format!("{} us", rng.i32(-1..=1)),
        _ => format!("{} us", rng.i32(-20_000..20_000)),
    };
    format!("timestamptz '{near}' + interval '{offset}'")
}

#[test]
fn the_functions_are_declared_as_the_extensions_are() {
    let declarations = Pair::new().compare(
        "SELECT proname, pg_get_function_arguments(oid), pg_get_function_result(oid),
                provolatile, proparallel,
                -- The stand-in's is not declared strict, so that it can be inlined.
                proisstrict OR proname = 'snowflake_within'
         FROM pg_proc
         WHERE proname ~ '^snowflake_(next|batch|parse|time|worker_id|sequence|make|min|max|within)$'
           AND pg_get_function_arguments(oid) !~ 'snowflake'
         ORDER BY 1, 2",
    );
    assert_eq!(declarations.unwrap().lines().count(), 18);
}

#[test]
fn published_ids_and_odd_arguments() {
    let mut pair = Pair::new();
    for line in read("pgrx-tests/data/vectors.csv").lines().skip(1) {
        let [id, layout, time, worker, sequence, ..] = line.split(',').collect::<Vec<_>>()[..]
        else {
            panic!("{line}")
        };
        let parse = format!("SELECT * FROM snowflake_parse({id}, '{layout}')");
        if !PRESETS.contains(&layout) {
            pair.stand_in.fails(&parse, "22023", "only presets");
            continue;
        }
        assert_eq!(pair.compare(&parse).unwrap(), format!("{time}|{worker}|{sequence}"));
        let make = format!("SELECT snowflake_make('{time}', {worker}, {sequence}, '{layout}')");
        assert_eq!(pair.compare(&make).unwrap(), id);
    }

    let too_long = format!("twitter{}", " ".repeat(250));
    for layout in ["Discord", " TWITTER\t", "js53,", "", "twit ter", "snowflake", &too_long] {
        for call in ["time(1", "min(now()::date", "within(-1, 'empty'"] {
            _ = pair.compare(&format!("SELECT snowflake_{call}, '{layout}')"));
        }
    }
    for checks in ["off", "on"] {
        pair.compare(&format!("SET check_function_bodies = {checks}")).unwrap();
        for id in ["NULL", "-1", "0", "1", "1099511627775", "1099511627776"] {
            for call in [
                "time(ID)",
                "parse(ID)",
                "within(ID, '(,)')",
                "within(ID, 'empty')",
                "within(ID, NULL)",
                "within(ID, NULL, 'js53')",
                "within(ID, '(,)', NULL)",
                "within(ID, '[-infinity,infinity]', 'js53')",
            ] {
                _ = pair.compare(&format!("SELECT snowflake_{}", call.replace("ID", id)));
            }
        }
    }
    for call in ["batch(-1)", "batch(0)", "batch(NULL)", "batch(3)", "parse(NULL)", "time(1, NULL)"]
    {
        _ = pair.compare(&format!("SELECT count(*), count(it) FROM snowflake_{call} it"));
    }
}

#[test]
fn random_calls_under_every_preset() {
    let (mut pair, mut rng) = (Pair::new(), Rng::with_seed(24));
    for layout in PRESETS {
        pair.compare_random_calls(&mut rng, &format!(", '{layout}'"));
        pair.extension.configure("layout", layout);
        pair.stand_in.run(&configure(&format!("'{layout}', 0")));
        pair.compare_random_calls(&mut rng, "");
    }
}

#[test]
fn random_calls_under_layouts_that_only_a_dump_can_bring() {
    let (mut pair, mut rng) = (Pair::new(), Rng::with_seed(25));
    for layout in [
        "twitter epoch=2020-01-01",
        "epoch=2001-02-03T04:05:06.007 time=33 sequence=20 worker=3 unit=1s",
        "epoch=2024-01-01 time=36 worker=20 sequence=0 unit=100ms",
    ] {
        pair.extension.configure("layout", layout);
        pair.extension.run("SELECT snowflake_reset(); SELECT snowflake_next()");
        let packed = pair.extension.number("SELECT last_value FROM snowflake_id_internal.layout");
        pair.stand_in.run(&format!("SELECT setval('snowflake_id_internal.layout', {packed})"));
        pair.compare_random_calls(&mut rng, "");

        let id = pair.stand_in.next_id();
        let age = format!("now() - snowflake_time({id}) BETWEEN '0' AND '1 min'");
        pair.extension.expect(&format!("SELECT {age}, snowflake_worker_id({id})"), "t|0");
    }
}
