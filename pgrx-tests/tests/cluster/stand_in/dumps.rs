//! The manual's commands for a dump in each direction, run as they are printed.

use cluster_tests::cluster::Cluster;
use cluster_tests::process::{self, run, server_command, write_for_server};
use cluster_tests::product::stand_in_tools;
use cluster_tests::session::Session;

use super::{OWNER, configure, from_manual, script, with_shop, with_stand_in};
use crate::fill_orders;

const TO_STAND_IN: &str = "Load a dump from the extension";
const TO_EXTENSION: &str = "Move from the stand-in to the extension";

const SCHEMA: &str = "
    ALTER TABLE orders ADD worker int GENERATED ALWAYS AS (snowflake_worker_id(id, 'discord')) STORED;
    CREATE INDEX by_time ON orders (snowflake_time(id, 'discord'));
    CREATE VIEW recent AS SELECT id, (snowflake_parse(id)).* FROM orders
        WHERE snowflake_within(id, tstzrange('2020-01-01', NULL)) AND id >= snowflake_min('2020-01-01');
    CREATE VIEW surveyed AS SELECT tbl::text FROM snowflake_survey('public');
    CREATE VIEW feed AS SELECT id FROM orders WHERE id <= snowflake_settled();
    CREATE FUNCTION snowflake_of_mine(id bigint) RETURNS int RETURN snowflake_sequence(id);
    UPDATE orders SET note = 'CREATE EXTENSION snowflake_id ' WHERE id = (SELECT min(id) FROM orders)";

const CONTENTS: &str = "
    SELECT md5(string_agg(recent::text, '' ORDER BY id)), count(*), sum(snowflake_of_mine(id)) FROM recent;
    SELECT md5(string_agg(orders::text, '' ORDER BY id)) FROM orders;
    SELECT count(*) FROM feed; SELECT * FROM surveyed ORDER BY 1;
    SELECT pg_get_indexdef('by_time'::regclass), pg_get_viewdef('recent');
    SELECT proacl FROM pg_proc WHERE proname = 'snowflake_of_mine'";

/// Runs the commands below a heading as the databases' owner. The stand-in comes with its tools.
fn follow_manual(heading: &str, old: &Cluster, new: &Cluster) {
    let folder = process::scratch();
    write_for_server(&folder.path().join("stand_in.sql"), script() + stand_in_tools());
    let url = |cluster: &Cluster| format!("postgresql://owner@127.0.0.1:{}/shop", cluster.port);
    let path = format!("{}:/usr/bin:/bin", process::sandbox("SANDBOX_BIN").display());
    run(server_command("bash", folder.path())
        .envs([("OLD", url(old)), ("NEW", url(new)), ("PATH", path)])
        .args(["-euo", "pipefail", "-c", &from_manual(heading)]));
}

fn server_with_layout(layout: &str) -> Cluster {
    let cluster = Cluster::blank();
    cluster.configure(&format!("snowflake_id.worker_id = 0\nsnowflake_id.layout = '{layout}'"));
    cluster
}

/// Fills the old database, moves it, and checks the new one with its clock set back.
fn assert_moves(heading: &str, old: &Cluster, new: &Cluster) -> Session {
    let mut before = old.session_with(OWNER);
    let highest = fill_orders(&mut before);
    before.run(SCHEMA);
    let grants = "GRANT SELECT ON ALL TABLES IN SCHEMA public TO app; GRANT EXECUTE ON ALL FUNCTIONS IN SCHEMA public TO app";
    old.session_with("dbname=shop").run(grants);
    follow_manual(heading, old, new);
    let mut after = new.session_with(OWNER);
    after.expect(CONTENTS, &before.run(CONTENTS));
    if heading == TO_STAND_IN {
        after.run(&configure("worker_id => 0"));
    }

    let insert = "INSERT INTO orders DEFAULT VALUES RETURNING id";
    let time = format!("SELECT (extract(epoch FROM snowflake_time({highest})) * 1000)::bigint");
    let time = before.number(&time);
    new.set_clock(time - 60_000);
    after.fails(insert, "55000", "behind");
    new.set_clock(time - 1500);
    assert!(after.number(insert) > highest);
    after
}

#[test]
fn from_the_extension_to_the_stand_in() {
    for layout in ["twitter", "sonyflake epoch=2025-01-01"] {
        let old = with_shop(server_with_layout(layout));
        let mut db = old.session_with(OWNER);
        db.run("CREATE EXTENSION snowflake_id");
        db.run("CREATE TABLE adopted (id serial PRIMARY KEY); SELECT snowflake_adopt('adopted')");
        let new = with_shop(Cluster::blank().with_fake_clock());
        let mut db = assert_moves(TO_STAND_IN, &old, &new);
        db.expect("SELECT count(*) FROM pg_extension WHERE extname = 'snowflake_id'", "0");
        db.expect(
            "INSERT INTO adopted DEFAULT VALUES RETURNING id > (SELECT max(id) FROM orders)",
            "t",
        );
    }
}

#[test]
fn from_the_stand_in_to_the_extension() {
    let (old, mut db) = with_stand_in(Cluster::blank());
    db.run(&configure("'discord', 9"));
    db.run(stand_in_tools());
    let new = with_shop(server_with_layout("discord").with_fake_clock());
    let mut db = assert_moves(TO_EXTENSION, &old, &new);
    db.expect("SELECT healthy FROM snowflake_status", "t");

    let other_layout = with_shop(server_with_layout("twitter"));
    follow_manual(TO_EXTENSION, &old, &other_layout);
    other_layout.session_with(OWNER).refuses("55000", "discord");
}

#[test]
fn an_ordinary_dump_carries_the_stand_in_and_its_settings() {
    let (old, mut db) = with_stand_in(Cluster::blank());
    db.run(&configure("'discord', 9"));
    db.run(stand_in_tools());
    let highest = fill_orders(&mut db);
    db.run(SCHEMA);
    let new = with_shop(Cluster::blank());
    let as_owner = ["--username", "owner", "--dbname", "shop"];
    new.psql(&as_owner, &old.dump(&as_owner));
    let mut copy = new.session_with(OWNER);
    copy.expect(CONTENTS, &db.run(CONTENTS));
    copy.expect(
        &format!("INSERT INTO orders DEFAULT VALUES RETURNING id > {highest}, worker"),
        "t|9",
    );
}
