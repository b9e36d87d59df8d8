//! Dumps without privileges, and tools that overwrite every sequence.

use cluster_tests::cluster::Cluster;

use super::{APP, OWNER, configure, with_stand_in};

const STATUS: &str = "SELECT healthy, layout, worker_id FROM snowflake_status";

#[test]
fn every_role_can_use_it_after_a_dump_without_privileges() {
    let (cluster, mut db) = with_stand_in(Cluster::blank());
    db.run(&configure("'discord', 9"));
    let id = db.next_id();
    let calls = ["", ", 'discord'"].map(|layout| {
        format!(
            "SELECT snowflake_parse({id}{layout}), snowflake_time({id}{layout}), snowflake_time(0{layout}),
                    snowflake_worker_id({id}{layout}), snowflake_sequence({id}{layout}),
                    snowflake_make('2020-01-01', 1, 2{layout}), snowflake_min('2020-01-01'{layout}),
                    snowflake_max('2020-01-01'{layout}), snowflake_within({id}, '[2020-01-01,)'{layout}),
                    snowflake_within(5, '(,)'{layout});"
        )
    });

    // Laravel and Rails dump only the schema.
    for (name, section) in [("whole", "--no-comments"), ("schema_only", "--schema-only")] {
        cluster.session().run(&format!("CREATE DATABASE {name} OWNER owner"));
        let dump = cluster.dump(&["--dbname", "shop", "--no-acl", "--no-owner", section]);
        cluster.psql(&["--username", "owner", "--dbname", name], &dump);
        let [mut owner, mut app] =
            [OWNER, APP].map(|role| cluster.session_with(&format!("{role} dbname={name}")));
        owner.run(&configure("'discord', 9"));

        app.expect("SELECT has_schema_privilege('snowflake_id_internal', 'USAGE')", "f");
        app.expect(&calls.concat(), &db.run(&calls.concat()));
        let highest = app.number("SELECT max(id) FROM snowflake_batch(3) id");
        assert!(app.next_id() > highest);
        assert!(app.number("SELECT snowflake_settled()") > highest);
        app.fails("SELECT snowflake_time(5)", "22023", "before a migration");

        // PostgreSQL lets no other role read a view without a grant.
        owner.run("GRANT SELECT ON ALL TABLES IN SCHEMA public TO app");
        app.expect(STATUS, "t|discord|9");
    }
}

#[test]
fn an_overwritten_state_is_refused_until_both_settings_are_given() {
    let (_cluster, mut db) = with_stand_in(Cluster::blank());
    for change in [
        "'SELECT setval(%L, 10000)'",
        "'SELECT setval(%L, 1, false)'",
        "'SELECT setval(%L, 0)'",
        "'SELECT setval(%L, 4000000000000)'",
        "'ALTER SEQUENCE %s RESTART WITH 10000'",
        "'SELECT setval(%L, greatest(10000, pg_sequence_last_value(%1$L)))'",
    ] {
        db.run(&configure("'discord', 9"));
        let before = db.next_id();
        let statements = db.run(&format!(
            "SELECT format({change} || ';', oid::regclass) FROM pg_class WHERE relkind = 'S'"
        ));
        db.run(&statements);

        for partly in ["", "worker_id => 1", "layout => 'discord'", "reset => true"] {
            db.fails(&configure(partly), "55000", "has overwritten the sequences");
        }
        db.fails(&configure("'discord', 1024"), "22023", "worker ID 1024");
        db.fails(&format!("SELECT snowflake_time({before})"), "55000", "overwritten");
        db.fails("SELECT snowflake_settled()", "55000", "overwritten");
        let error = db.refuses("55000", "overwritten");

        let remedy = error.hint().unwrap().rsplit_once(": ").unwrap().1;
        assert!(db.try_run(remedy).is_err(), "the hint must not choose a layout");
        db.run(&remedy.replace("NAME", "discord").replace("NUMBER", "9"));
        let settled = db.number("SELECT snowflake_settled()");
        assert!((before..db.next_id()).contains(&settled), "{change}");
        db.expect(STATUS, "t|discord|9");
    }
}

#[test]
fn a_layout_that_is_no_preset_can_be_given_as_its_number() {
    let (_cluster, mut db) = with_stand_in(Cluster::blank());
    // This is twitter with the epoch 2020-01-01.
    let packed = (1_577_836_800_000_i64 << 19) + (41 << 10) + (10 << 5) + 12;
    db.run(&configure(&format!("'{packed}', 3")));
    let before = db.next_id();
    let set_all = |value: &str| {
        format!(
            "SELECT setval(format('%I.%I', schemaname, sequencename), {value}) FROM pg_sequences"
        )
    };
    for (value, arguments) in
        [("coalesce(last_value, 0) + 1000", String::new()), ("10000", format!("'{packed}', 3"))]
    {
        db.run(&set_all(value));
        db.run(&configure(&arguments));
        assert!(db.next_id() > before);
        db.expect(&format!("SELECT snowflake_time(0); {STATUS}"), "2020-01-01 00:00:00+00\nt||3");
    }
}
