//! The errors that the manual says an application can get from the script.

use std::thread;

use super::{SCRIPT, as_owner, position, run_all, steps, with_shop};
use crate::adopt::connections::wait_for_waiters;

#[test]
fn a_prepared_select_of_all_columns_fails_when_the_twin_is_added_and_at_the_swap() {
    let (cluster, mut db) = with_shop();
    let (all, mut app) = (steps(&mut db, SCRIPT), cluster.session());
    let failed_after = Vec::from_iter(all.iter().filter(|step| {
        app.run("DEALLOCATE ALL; PREPARE get AS SELECT * FROM orders LIMIT 1");
        db.run(step);
        app.try_run("EXECUTE get").is_err_and(|error| error.code().unwrap().code() == "0A000")
    }));
    assert_eq!(failed_after.len(), 2, "{failed_after:#?}");
    assert!(failed_after[0].contains("ADD COLUMN") && failed_after[1].contains("'swap'"));
}

#[test]
fn statements_that_were_prepared_for_the_narrow_key_fail_after_the_swap() {
    let (cluster, mut db) = with_shop();
    let (all, mut app) = (steps(&mut db, SCRIPT), cluster.session());
    let swap = position(&all, "'swap'");
    app.run(
        "PREPARE put AS INSERT INTO orders DEFAULT VALUES RETURNING id;
         PREPARE find AS SELECT true FROM orders WHERE id = $1",
    );
    run_all(&mut db, &all[..swap]);
    app.expect("EXECUTE put", "2001");
    app.expect("EXECUTE find(2001)", "t");
    db.run(&all[swap]);
    app.fails("EXECUTE put", "0A000", "cached plan must not change result type");
    app.fails("EXECUTE find(snowflake_next())", "22003", "integer out of range");
}

#[test]
fn the_copying_conflicts_with_a_repeatable_read_update() {
    let (cluster, mut db) = with_shop();
    let (all, mut app) = (steps(&mut db, SCRIPT), cluster.session());
    let fill = position(&all, "fill_twins");
    run_all(&mut db, &all[..fill]);
    app.run("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT");
    db.run(&all[fill]);
    let update = "UPDATE orders SET note = 'x' WHERE id = 8 RETURNING changes";
    app.fails(update, "40001", "concurrent update");
    app.run("ROLLBACK");
    app.expect(update, "1");
}

#[test]
fn two_upserts_of_one_new_key_conflict_only_while_the_index_exists_twice() {
    let (cluster, mut db) = as_owner();
    // The first index can hold an upsert that has looked for its key, and has not yet inserted it.
    db.run(
        "CREATE FUNCTION pause(late bool) RETURNS bool IMMUTABLE LANGUAGE plpgsql AS
             'BEGIN PERFORM pg_advisory_xact_lock(1) WHERE late; RETURN late; END';
         CREATE TABLE orders (id serial, late bool);
         CREATE INDEX ON orders (pause(late));
         ALTER TABLE orders ADD PRIMARY KEY (id)",
    );
    let upsert = |id: i32, late: bool| {
        format!("INSERT INTO orders (id, late) VALUES ({id}, {late}) ON CONFLICT (id) DO NOTHING")
    };
    let (mut first, mut second) = (cluster.session(), cluster.session());
    let mut race = |id| {
        first.run("SELECT pg_advisory_lock(1)");
        thread::scope(|scope| {
            let late = scope.spawn(|| second.try_run(&upsert(id, true)));
            wait_for_waiters(&mut first, 1);
            first.run(&format!("{}; SELECT pg_advisory_unlock(1)", upsert(id, false)));
            late.join().unwrap().err().map(|error| error.code().unwrap().code().to_owned())
        })
    };

    let all = steps(&mut db, SCRIPT);
    let swap = position(&all, "'swap'");
    assert_eq!(race(1), None);
    run_all(&mut db, &all[..swap]);
    assert_eq!(race(2).as_deref(), Some("23505"));
    db.run(&upsert(2, true));
    run_all(&mut db, &all[swap..]);
    assert_eq!(race(3), None);
}
