//! Tools that walk every sequence of a database, ours among them.

use cluster_tests::cluster::Cluster;
use cluster_tests::process::Signal;

#[test]
fn no_sequence_looks_more_than_half_used() {
    const USED: &str = "
        SELECT count(*), count(*) FILTER (
            WHERE 2 * (value - min_value + 1) > max_value::numeric - min_value + 1 OR 2 * abs(value) > max_value + 1.0)
        FROM pg_sequences, LATERAL (VALUES (coalesce(last_value, start_value)::numeric)) t(value)";
    let mut cluster = Cluster::ready("");
    cluster.session().expect(USED, "6|0");
    // Each reset makes a new random seal.
    let mut db = cluster.session();
    for _ in 0..20 {
        for call in ["snowflake_next()", "snowflake_reset()", "snowflake_advance(1)"] {
            db.run(&format!("SELECT {call}"));
            db.expect(USED, "6|0");
        }
    }
    cluster.restart(Signal::SIGINT);
    cluster.session().expect(USED, "6|0");
}

#[test]
fn the_hint_undoes_a_script_that_adds_to_every_sequence() {
    let cluster = Cluster::ready("");
    let mut db = cluster.session();
    for (layout, used) in [("twitter", true), ("js53", true), ("mastodon", true), ("js53", false)] {
        for added in [1000, 1_000_000, 1_000_000_000] {
            db.configure("layout", layout);
            db.configure("worker_id", "0");
            db.run("SELECT snowflake_reset()");
            let before = if used { db.next_id() } else { 0 };
            let horizon = db.run("SELECT last_value FROM snowflake_id_internal.horizon");
            db.run(&format!(
                "SELECT setval(format('%I.%I', schemaname, sequencename), coalesce(last_value, 0) + {added})
                 FROM pg_sequences"
            ));
            let mut db = cluster.session();
            let error = db.refuses("55000", "If a script has moved every sequence");
            let repair = error.hint().unwrap().rsplit_once(": ").unwrap().1;
            db.run(&format!("{repair} {repair}"));
            db.expect(
                &format!("SELECT last_value >= {horizon} FROM snowflake_id_internal.horizon"),
                "t",
            );
            db.configure("max_lead", "2s");
            assert!(db.next_id() > before);
        }
    }
}

#[test]
fn the_hint_keeps_the_layout_after_a_tool_has_set_every_sequence() {
    let cluster = Cluster::ready("snowflake_id.layout = discord");
    let mut db = cluster.session();
    for value in [10_000, 1_000_000] {
        let before = db.next_id();
        db.run(&format!(
            "SELECT setval(format('%I.%I', schemaname, sequencename), {value}) FROM pg_sequences"
        ));
        db = cluster.session();
        let error = db.refuses("55000", "or set it");
        let hint = error.hint().unwrap();
        assert!(!hint.contains("Set snowflake_id.layout") && !hint.contains("reset"), "{hint}");
        db.run(hint.rsplit_once(": ").unwrap().1);
        db.expect(
            &format!(
                "SELECT last_value >= extract(epoch FROM snowflake_time({before})) * 1000 FROM snowflake_id_internal.horizon"
            ),
            "t",
        );
        assert!(db.next_id() > before);
        db.expect("SELECT layout FROM snowflake_status", "discord");
    }
}
