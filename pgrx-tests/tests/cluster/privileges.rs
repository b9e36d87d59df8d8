//! What roles that are not superusers can do with the extension, and what they cannot.

use cluster_tests::cluster::Cluster;
use cluster_tests::{ORDERS, time_of};

use crate::{assert_guarded, fill_orders};

#[test]
fn grants_on_the_public_functions_are_enough_under_hardened_defaults() {
    let cluster = Cluster::blank().started("");
    let mut admin = cluster.session();
    admin.run(&format!(
        "ALTER DEFAULT PRIVILEGES REVOKE EXECUTE ON FUNCTIONS FROM PUBLIC;
         CREATE EXTENSION snowflake_id; {ORDERS};
         CREATE ROLE app LOGIN IN ROLE pg_execute_server_program;
         GRANT ALL ON orders TO app; GRANT CREATE ON SCHEMA public TO app"
    ));
    let within = "SELECT count(*) FROM orders WHERE snowflake_within(id, tstzrange(NULL, now()))";
    let since = "SELECT count(*) FROM orders WHERE snowflake_time(id) <= now()";
    let mut app = cluster.session_with("user=app");
    app.fails(within, "42501", "snowflake_within");
    app.fails(since, "42501", "snowflake_time");

    admin.run("GRANT EXECUTE ON ALL FUNCTIONS IN SCHEMA public TO app");
    let mut app = cluster.session_with("user=app");
    app.run("COPY orders (note) FROM PROGRAM 'seq 3'");
    app.expect(within, "3");
    app.expect(since, "3");
    app.expect("SELECT healthy FROM snowflake_status", "t");
    app.run("CREATE TABLE t (id serial PRIMARY KEY); SELECT snowflake_adopt('t')");
}

/// A server with the database `shop`, which belongs to an ordinary role.
fn with_owner(cluster: Cluster) -> Cluster {
    let cluster = cluster.started("");
    cluster.session().run("CREATE ROLE owner LOGIN");
    cluster.session().run("CREATE DATABASE shop OWNER owner");
    cluster
}

const OWNER: &str = "user=owner dbname=shop";

#[test]
fn an_owner_creates_the_extension_and_restores_a_dump() {
    let source = with_owner(Cluster::blank());
    let mut db = source.session_with(OWNER);
    db.run("CREATE EXTENSION snowflake_id");
    let highest = fill_orders(&mut db);
    for call in
        ["snowflake_reset()", "snowflake_advance(1)", "setval('snowflake_id_internal.seal', 1)"]
    {
        db.fails(&format!("SELECT {call}"), "42501", "permission denied");
    }
    db.fails("ALTER SEQUENCE snowflake_id_internal.horizon RENAME TO x", "42501", "must be owner");

    let as_owner = ["-U", "owner", "-d", "shop"];
    let target = with_owner(Cluster::blank().with_fake_clock());
    target.psql(&as_owner, &source.dump(&as_owner));
    assert_guarded(&target, &mut target.session_with(OWNER), highest, "this database's horizon");
}

#[test]
fn the_install_script_runs_nothing_of_the_owners() {
    let cluster = with_owner(Cluster::blank());
    let mut db = cluster.session_with(OWNER);
    db.run(
        "CREATE FUNCTION trap() RETURNS bigint LANGUAGE plpgsql AS $$BEGIN RAISE 'trapped'; END$$;
         CREATE FUNCTION setval(text, bigint) RETURNS bigint RETURN trap();
         CREATE FUNCTION pg_extension_config_dump(text, text) RETURNS bigint RETURN trap();
         CREATE SCHEMA snowflake_id_internal",
    );
    db.fails("CREATE EXTENSION snowflake_id", "42P06", "snowflake_id_internal");
    db.run("DROP SCHEMA snowflake_id_internal; CREATE EXTENSION snowflake_id");
    db.next_id();
}

#[test]
fn an_owner_cannot_stop_or_repeat_the_ids_of_another_database() {
    let cluster = with_owner(Cluster::blank());
    let (mut other, mut owner) = (cluster.create_database("other"), cluster.session_with(OWNER));
    owner.run("CREATE EXTENSION snowflake_id");
    let mut last = other.next_id();
    let layout = other.number("SELECT last_value FROM snowflake_id_internal.layout");
    for horizon in [0, time_of(last) + 1500, time_of(last) + 3_600_000, i64::MAX] {
        for layout in [0, layout, layout + 1, i64::MAX] {
            owner.run(&format!(
                "SELECT setval('snowflake_id_internal.horizon', {horizon}),
                        setval('snowflake_id_internal.layout', {layout})"
            ));
            match cluster.session_with(OWNER).try_run("SELECT snowflake_next()") {
                Ok(id) => assert!(std::mem::replace(&mut last, id.parse().unwrap()) < last),
                Err(error) => assert_eq!(error.code().unwrap().code(), "55000"),
            }
            assert!(std::mem::replace(&mut last, other.next_id()) < last);
        }
    }
    other.expect("SELECT healthy, clock_lead FROM snowflake_status", "t|00:00:00");
}
