//! The two kinds of server that every recipe runs on: one with the extension, and one with the stand-in.

use cluster_tests::cluster::Cluster;
use cluster_tests::{ORDERS, read};

use crate::CHECKS;

/// The stand-in, followed by the choice of a worker ID.
pub fn stand_in_migration() -> String {
    read("sql/stand_in.sql")
        + "DO $$ BEGIN PERFORM snowflake_id_internal.configure(worker_id => 1); END $$;\n"
}

/// Runs a recipe on a server that refuses any row whose key came from an earlier transaction.
pub fn with_feed_guard(cluster: Cluster, recipe: impl FnOnce(&Cluster)) {
    cluster.session().run(&read(&format!("{CHECKS}/feed_guard.sql")));
    recipe(&cluster);
    cluster.session().expect("SELECT is_called FROM feed_guard.rows_checked", "t");
}

/// Runs a recipe that loads the stand-in itself, and checks that the stand-in generated its keys.
pub fn without_extension(recipe: impl FnOnce(&Cluster)) {
    let mut cluster = Cluster::blank();
    cluster.start();
    recipe(&cluster);
    let mut db = cluster.session();
    db.expect("SELECT count(*) FROM pg_extension WHERE extname = 'snowflake_id'", "0");
    db.expect("SELECT last_value > 1 FROM snowflake_id_internal.last_generated", "t");
}

/// Runs a recipe in a database that has the stand-in.
pub fn with_stand_in(recipe: impl FnOnce(&Cluster)) {
    without_extension(|cluster| {
        cluster.session().run(&stand_in_migration());
        recipe(cluster);
    });
}

#[test]
fn the_feed_guard_refuses_a_key_from_an_earlier_transaction() {
    with_feed_guard(Cluster::ready(""), |cluster| {
        let mut db = cluster.session();
        db.run(ORDERS);
        db.run("BEGIN");
        let [used, kept] = [db.next_id(), db.next_id()];
        db.run(&format!("INSERT INTO orders VALUES ({used}); COMMIT"));
        db.fails(&format!("INSERT INTO orders VALUES ({kept})"), "P0001", "a feed could skip");
    });
}
