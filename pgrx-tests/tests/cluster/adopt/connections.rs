//! Adoption while an application stays connected: cached plans, and the order of locks.

use std::thread;

use cluster_tests::session::Session;
use cluster_tests::wait_for;

use super::as_owner;

const AUDIT: &str = "
    CREATE TABLE audit (id bigint); GRANT ALL ON audit TO PUBLIC;
    CREATE FUNCTION audit() RETURNS trigger LANGUAGE plpgsql AS
        $$BEGIN INSERT INTO audit VALUES (NEW.id); RETURN NEW; END$$";

fn wait_for_waiters(db: &mut Session, count: i64) {
    wait_for("a lock wait", || {
        db.number("SELECT count(*) FROM pg_locks WHERE NOT granted") == count
    });
}

#[test]
fn functions_that_have_run_keep_working() {
    let (cluster, mut db) = as_owner();
    db.run(&format!(
        "{AUDIT}; CREATE TABLE t (id serial PRIMARY KEY); CREATE TABLE child (id int REFERENCES t);
         CREATE TRIGGER a AFTER INSERT ON t FOR EACH ROW EXECUTE FUNCTION audit();
         CREATE FUNCTION note(r record) RETURNS void LANGUAGE plpgsql AS
             $$BEGIN INSERT INTO audit VALUES (r.id); END$$;
         CREATE FUNCTION pass_row() RETURNS trigger LANGUAGE plpgsql AS
             $$BEGIN PERFORM note(NEW); RETURN NEW; END$$;
         CREATE TRIGGER b BEFORE INSERT ON child FOR EACH ROW EXECUTE FUNCTION pass_row();
         CREATE PROCEDURE link() LANGUAGE plpgsql AS $$
             DECLARE newest record;
             BEGIN SELECT * INTO newest FROM T ORDER BY id DESC; INSERT INTO child VALUES (newest.id); END$$"
    ));
    let mut app = cluster.session();
    let work = "INSERT INTO t DEFAULT VALUES; CALL link()";
    app.run(work);

    db.run("SELECT snowflake_adopt('t', dry_run => true)");
    assert!(db.notices().contains("on widened tables: b on public.child, a on public.t"));
    db.run("SELECT snowflake_adopt('t')");
    app.run(work);
    app.expect("SELECT count(*) FROM audit WHERE id = snowflake_last()", "2");
}

#[test]
fn a_trigger_with_another_roles_function_is_recreated_as_it_was() {
    const TRIGGERS: &str = "
        SELECT pg_get_triggerdef(oid), tgenabled, obj_description(oid, 'pg_trigger'),
               obj_description(tgconstraint, 'pg_constraint')
        FROM pg_trigger ORDER BY 1";
    let (cluster, mut db) = as_owner();
    let mut app = cluster.session();
    app.run(AUDIT);
    db.run(
        "CREATE TABLE t (id serial, k int) PARTITION BY LIST (k);
         CREATE TABLE p PARTITION OF t FOR VALUES IN (1); CREATE TABLE q PARTITION OF t FOR VALUES IN (2);
         CREATE TABLE r PARTITION OF t FOR VALUES IN (3);
         CREATE TRIGGER a AFTER INSERT ON t FOR EACH ROW EXECUTE FUNCTION audit('it''s');
         CREATE CONSTRAINT TRIGGER b AFTER INSERT ON p DEFERRABLE FOR EACH ROW EXECUTE FUNCTION audit();
         ALTER TABLE t ENABLE ALWAYS TRIGGER a; ALTER TABLE q DISABLE TRIGGER a;
         ALTER TABLE r ENABLE TRIGGER a;
         COMMENT ON TRIGGER a ON t IS 'x'; COMMENT ON CONSTRAINT b ON p IS 'y'",
    );
    let before = db.run(TRIGGERS);
    app.run("REVOKE ALL ON FUNCTION audit FROM PUBLIC");
    db.fails("SELECT snowflake_adopt('t', 'id')", "55000", "EXECUTE on public.audit()");

    app.run("GRANT ALL ON FUNCTION audit TO owner; INSERT INTO t (k) VALUES (1)");
    db.run("SELECT snowflake_adopt('t', 'id')");
    db.expect(TRIGGERS, &before);
    app.run("INSERT INTO t (k) VALUES (1)");
    app.expect("SELECT count(*) FROM audit WHERE id = snowflake_last()", "2");
}

#[test]
fn prepared_statements_see_what_the_manual_says() {
    let (cluster, mut db) = as_owner();
    db.run("CREATE TABLE t (id serial PRIMARY KEY)");
    let mut app = cluster.session();
    app.run(
        "PREPARE put AS INSERT INTO t DEFAULT VALUES; PREPARE get AS SELECT id FROM t;
         PREPARE find AS SELECT true FROM t WHERE id = $1",
    );
    db.run("SELECT snowflake_adopt('t')");
    app.run("EXECUTE put");
    app.fails("EXECUTE get", "0A000", "cached plan must not change result type");
    app.fails("EXECUTE find(snowflake_last())", "22003", "integer out of range");
}

#[test]
fn a_transaction_that_locks_in_another_order_is_not_deadlocked() {
    let (cluster, mut db) = as_owner();
    db.run(
        "CREATE TABLE a (id serial PRIMARY KEY); CREATE VIEW v AS TABLE a;
         CREATE TABLE b (id serial PRIMARY KEY)",
    );
    let (mut app, mut watcher) = (cluster.session(), cluster.session());
    app.run("BEGIN; INSERT INTO b DEFAULT VALUES");
    thread::scope(|scope| {
        scope.spawn(|| {
            db.run("SET lock_timeout = '1h'; BEGIN; SELECT snowflake_adopt_schema('public')");
            db.expect("SHOW lock_timeout; COMMIT", "1h");
        });
        wait_for_waiters(&mut watcher, 1);
        app.run("INSERT INTO v DEFAULT VALUES; COMMIT");
    });
    app.expect("INSERT INTO v DEFAULT VALUES RETURNING snowflake_worker_id(id)", "1");
}

#[test]
fn the_callers_lock_timeout_ends_the_wait() {
    let (cluster, mut db) = as_owner();
    db.run("CREATE TABLE a (id serial PRIMARY KEY); CREATE TABLE b (id serial PRIMARY KEY)");
    let mut app = cluster.session();
    app.run("BEGIN; TABLE b");
    db.fails("SET lock_timeout = 50; SELECT snowflake_adopt_schema('public')", "55P03", "timeout");
}

#[test]
fn the_second_of_two_calls_at_once_does_nothing() {
    let (cluster, mut db) = as_owner();
    db.run("CREATE TABLE t (id serial PRIMARY KEY); CREATE VIEW v AS TABLE t");
    let (mut second, mut app) = (cluster.session(), cluster.session());
    let call = "SELECT count(*) > 0 FROM snowflake_adopt_schema('public')";
    app.run("BEGIN; TABLE v");
    thread::scope(|scope| {
        scope.spawn(|| db.expect(call, "t"));
        wait_for_waiters(&mut app, 1);
        scope.spawn(|| second.expect(call, "f"));
        wait_for_waiters(&mut app, 2);
        app.run("COMMIT");
    });
}
