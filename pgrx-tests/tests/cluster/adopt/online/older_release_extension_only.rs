//! An attempt that release 0.4.0 began, after the extension is updated.

use cluster_tests::session::Session;

use super::{
    CATALOG, ROWS, SCRIPT, SHOP, UNDO, assert_catalog, catalog_when_adopted, finish, position,
    run_all, steps,
};
use crate::adopt::database::Database;
use crate::upgrade::create_released;

/// Runs the old script up to and including the first step that has `text`, and updates the
/// extension. Also returns the catalog from before the attempt, the one after `snowflake_adopt`, and
/// the rows.
fn begun_with(text: &str) -> (Session, [String; 3]) {
    let database = Database::blank();
    let mut admin = database.session();
    create_released(&mut admin, "0.4.0");
    admin.run("GRANT CREATE ON SCHEMA public TO owner");
    let mut db = database.session_with("user=owner");
    db.run(SHOP);
    let expected = [db.run(CATALOG), catalog_when_adopted(&mut db), db.run(ROWS)];
    let all = steps(&mut db, SCRIPT);
    run_all(&mut db, &all[..=position(&all, text)]);
    admin.run("ALTER EXTENSION snowflake_id UPDATE");
    (db, expected)
}

#[test]
fn before_its_swap_it_has_to_be_undone() {
    for text in ["ADD COLUMN", "fill_twins('public.remarks')"] {
        let (mut db, [before, adopted, rows]) = begun_with(text);
        db.run(
            "BEGIN; INSERT INTO orders (id) VALUES (5000); UPDATE orders SET note = ''; ROLLBACK",
        );
        db.fails(SCRIPT, "55000", "snowflake_adoption_script('public.orders', undo => true)");
        db.fails("SELECT snowflake_adopt('orders')", "55000", "is unfinished");
        let undo = steps(&mut db, UNDO);
        run_all(&mut db, &undo);
        assert_catalog(&mut db, &before);
        finish(&mut db);
        assert_catalog(&mut db, &adopted);
        db.expect(ROWS, &rows);
    }
}

#[test]
fn after_its_swap_it_is_finished() {
    let (mut db, [_, adopted, rows]) = begun_with("'swap'");
    finish(&mut db);
    assert_catalog(&mut db, &adopted);
    db.expect(ROWS, &rows);
}
