//! The settings are the server's alone, and never guessed.

use std::thread;

use cluster_tests::cluster::Cluster;
use cluster_tests::process::Signal;
use cluster_tests::{rising, wait_for};

use crate::{ORDERS, fill_orders};

const OVERRIDES: [(&str, &str); 6] = [
    ("worker_id", "7"),
    ("layout", "twitter"),
    ("max_wait", "1h"),
    ("max_lead", "1h"),
    ("registry", ""),
    ("lease_ttl", "1h"),
];

const INSERT: &str = "INSERT INTO orders DEFAULT VALUES";

fn with_inserting_role(settings: &str) -> Cluster {
    let cluster = Cluster::ready(&format!("snowflake_id.layout = discord\n{settings}"));
    cluster
        .session()
        .run(&format!("{ORDERS}; CREATE ROLE app LOGIN; GRANT INSERT ON orders TO app"));
    cluster
}

#[test]
fn a_role_with_insert_alone_uses_the_default_and_changes_nothing() {
    for settings in ["", "shared_preload_libraries = 'snowflake_id'"] {
        let cluster = with_inserting_role(settings);
        for (name, value) in OVERRIDES {
            let mut app = cluster.session_with("user=app");
            // Until the library loads, PostgreSQL takes any value.
            let early = app.try_run(&format!("SET snowflake_id.{name} = '{value}'"));
            assert_eq!(early.is_ok(), settings.is_empty());
            app.run(INSERT);
            app.expect("SELECT worker_id, layout, current_setting('snowflake_id.max_lead') FROM snowflake_status", "1|discord|0");

            for route in [
                format!("SET snowflake_id.{name} = '{value}'"),
                format!("SELECT set_config('snowflake_id.{name}', '{value}', true)"),
                format!("ALTER ROLE app SET snowflake_id.{name} = '{value}'"),
                format!("ALTER SYSTEM SET snowflake_id.{name} = '{value}'"),
            ] {
                let error = app.try_run(&route).unwrap_err();
                assert!(["55P02", "42501"].contains(&error.code().unwrap().code()), "{error:?}");
            }
        }
        let mut app = cluster.session_with("user=app");
        for call in [
            "snowflake_reset()",
            "snowflake_advance(1)",
            "setval('snowflake_id_internal.horizon', 0)",
        ] {
            app.fails(&format!("SELECT {call}"), "42501", "permission denied");
        }
        cluster.session().run("GRANT ALL ON FUNCTION snowflake_reset TO app");
        app.fails("SELECT snowflake_reset()", "42501", "superuser");
    }
}

#[test]
fn a_session_that_hid_a_setting_before_the_load_is_refused() {
    let cluster = with_inserting_role("");
    for (name, value) in OVERRIDES {
        let mut app =
            cluster.session_with(&format!("user=app options='-c snowflake_id.{name}={value}'"));
        app.fails(INSERT, "55000", &format!("snowflake_id.{name} cannot be set for a role"));
    }
    cluster.session().run("ALTER ROLE app SET snowflake_id.layout = twitter");
    let mut app = cluster.session_with("user=app");
    app.refuses("55000", "ALTER ROLE");
    app.fails("SELECT snowflake_time(1)", "55000", "ALTER ROLE");

    let mut admin = cluster.session();
    admin.expect("SELECT count(*) FROM orders", "0");
    admin.reload();
    wait_for("the server's value", || app.try_run(INSERT).is_ok());
    app.expect("SELECT layout FROM snowflake_status", "discord");
}

#[test]
fn parallel_workers_of_such_a_session_do_not_decode_by_the_default() {
    let cluster = Cluster::ready("snowflake_id.layout = discord");
    fill_orders(&mut cluster.session());
    let mut db = cluster.session_with("options='-c snowflake_id.layout=pgedge'");
    db.run("SET parallel_setup_cost = 0; SET min_parallel_table_scan_size = 0; SET parallel_leader_participation = off");
    db.fails("SELECT count(snowflake_time(id)) FROM orders", "22023", "overridden");
}

#[test]
fn a_mistyped_value_never_falls_back_to_the_default() {
    for preload in ["", "shared_preload_libraries = 'snowflake_id'"] {
        let mut cluster = Cluster::ready(&format!("snowflake_id.layout = 'discrod'\n{preload}"));
        let mut db = cluster.session();
        db.refuses("22023", "unknown preset \"discrod\"");
        db.fails("SELECT snowflake_time(1)", "22023", "snowflake_id.layout");
        db.fails(
            "ALTER SYSTEM SET snowflake_id.layout = 'twitter epoch=1577836800'",
            "22023",
            "seconds",
        );
        db.configure("layout", " Discord ");
        db.next_id();

        cluster.configure("snowflake_id.max_lead = 'two hours'");
        cluster.restart(Signal::SIGINT);
        let mut db = cluster.session();
        db.refuses("55000", "snowflake_id.max_lead has an invalid value");
        db.configure("max_lead", "2h");
        db.next_id();
    }
}

#[test]
fn a_running_statement_follows_a_new_worker_id_and_keeps_rising() {
    let cluster = Cluster::ready("snowflake_id.worker_id = 9");
    let (mut long, mut admin) = (cluster.session(), cluster.session());
    let running = thread::spawn(move || {
        long.run(
            "DO $$
             DECLARE last bigint := 0; id bigint; give_up timestamptz := now() + interval '1 minute';
             BEGIN
                 LOOP
                     id := snowflake_next();
                     ASSERT id > last AND clock_timestamp() < give_up;
                     EXIT WHEN snowflake_worker_id(id) = 2;
                     last := id;
                 END LOOP;
             END $$",
        )
    });
    wait_for("the load", || admin.number("SELECT ids_issued FROM snowflake_status") > 0);

    let mut ids = Vec::new();
    for worker in (2..9).rev() {
        admin.configure("worker_id", &worker.to_string());
        ids.extend(admin.numbers("SELECT snowflake_batch(1000)"));
        assert_eq!(admin.number("SELECT snowflake_worker_id(snowflake_last())"), worker);
    }
    running.join().unwrap();
    assert!(rising(&ids));
}

#[test]
fn a_changed_layout_is_refused_on_reload_and_restart_until_a_reset() {
    const BOTH: &str = "layout is \"discord\", but this server has issued IDs under \"twitter\"";
    let mut cluster = Cluster::ready("");
    let mut db = cluster.session();
    db.next_id();
    db.configure("layout", "epoch=1288834974657 time=41 worker=10 sequence=12");
    db.next_id();
    db.configure("layout", "discord");
    db.refuses("55000", BOTH);

    cluster.restart(Signal::SIGINT);
    let mut other = cluster.create_database("other");
    other.refuses("55000", BOTH);
    other.run("SELECT snowflake_reset()");
    other.expect(
        "SELECT snowflake_time(snowflake_next(), 'discord') > now() - interval '1 minute'",
        "t",
    );
    cluster.session().refuses("55000", "this database has issued IDs under \"twitter\"");
}
