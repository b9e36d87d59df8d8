//! Adoption while an application stays connected: cached plans, and the order of locks.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::thread;

use cluster_tests::session::Session;
use cluster_tests::{sleep, wait_for};

use super::{as_owner, as_owner_alone};

const AUDIT: &str = "
    CREATE TABLE audit (id bigint); GRANT ALL ON audit TO PUBLIC;
    CREATE FUNCTION audit() RETURNS trigger LANGUAGE plpgsql AS
        $$BEGIN INSERT INTO audit VALUES (NEW.id); RETURN NEW; END$$";

pub(super) fn wait_for_waiters(db: &mut Session, count: i64) {
    wait_for("a lock wait", || {
        db.number(
            "SELECT count(*) FROM pg_locks WHERE NOT granted
             AND pid IN (SELECT pid FROM pg_locks JOIN pg_database d ON d.oid = database
                         WHERE datname = current_database())",
        ) == count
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
    assert!(db.notices().contains("trigger a on table public.t, trigger b on table public.child"));
    db.run("SELECT snowflake_adopt('t')");
    app.run(work);
    app.expect("SELECT count(*) FROM audit WHERE id = (SELECT max(id) FROM t)", "2");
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
    app.expect("SELECT count(*) FROM audit WHERE id = (SELECT max(id) FROM t)", "2");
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
    app.fails("EXECUTE find(snowflake_next())", "22003", "integer out of range");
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
            db.run("SET lock_timeout = '1h'; BEGIN; SELECT snowflake_adopt_tables('{a, b}')");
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
    let call = "SET lock_timeout = 50; SELECT snowflake_adopt_tables('{a, b}')";
    let blocker = app.run("SELECT pg_backend_pid()");
    db.fails(call, "55P03", &format!("a lock on public.b, held by process {blocker}"));
    // Each try gives this notice. A second try would begin the timeout anew.
    assert_eq!(db.notices().matches("will be rewritten").count(), 1);
}

#[test]
fn it_gives_way_to_an_index_build_that_waits_for_it() {
    let (cluster, mut db) = as_owner();
    db.run("CREATE TABLE t (id serial PRIMARY KEY, n int)");
    let (mut writer, mut builder) = (cluster.session(), cluster.session());
    writer.run("BEGIN; INSERT INTO t DEFAULT VALUES");
    thread::scope(|scope| {
        scope.spawn(|| builder.run("CREATE INDEX CONCURRENTLY ON t (n)"));
        wait_for_waiters(&mut writer, 1);
        scope.spawn(|| {
            db.fails("SELECT snowflake_adopt('t')", "40P01", "waits for this transaction")
        });
        wait_for_waiters(&mut writer, 2);
        writer.run("COMMIT");
    });
    db.run("SELECT snowflake_adopt('t')");
}

#[test]
fn one_of_two_calls_at_once_does_nothing() {
    let (cluster, mut db) = as_owner();
    db.run("CREATE TABLE t (id serial PRIMARY KEY); CREATE VIEW v AS TABLE t");
    let (mut second, mut app) = (cluster.session_with("user=owner"), cluster.session());
    let call = "SELECT count(*) > 0 FROM snowflake_adopt('t')";
    app.run("BEGIN; TABLE v");
    thread::scope(|scope| {
        let calls = [scope.spawn(|| db.run(call)), scope.spawn(|| second.run(call))];
        wait_for_waiters(&mut app, 2);
        app.run("COMMIT");
        let mut adopted = calls.map(|call| call.join().unwrap());
        adopted.sort();
        assert_eq!(adopted, ["f", "t"]);
    });
}

#[test]
fn a_view_that_is_replaced_during_the_analysis_is_read_again() {
    let (cluster, mut db) = as_owner();
    db.run("CREATE TABLE t (id serial PRIMARY KEY); CREATE VIEW v AS TABLE t");
    let mut other = cluster.session_with("user=owner");
    other.run("BEGIN; DROP VIEW v; CREATE VIEW v AS SELECT id AS renamed FROM t");
    thread::scope(|scope| {
        scope.spawn(|| db.run("SELECT snowflake_adopt('t')"));
        wait_for_waiters(&mut other, 1);
        other.run("COMMIT");
    });
    db.expect("INSERT INTO v DEFAULT VALUES RETURNING snowflake_worker_id(renamed)", "1");
}

#[test]
fn writers_that_queue_behind_it_are_not_aborted() {
    let (cluster, mut db) = as_owner_alone();
    db.run("CREATE TABLE a (id serial PRIMARY KEY); CREATE TABLE b (id serial PRIMARY KEY)");
    let (mut reader, done) = (cluster.session(), AtomicBool::new(false));
    reader.run("BEGIN; TABLE a");
    thread::scope(|scope| {
        scope.spawn(|| {
            db.run("SELECT snowflake_adopt_tables('{a, b}')");
            done.store(true, Relaxed);
        });
        // Each writer gets through many times while the reader keeps adoption waiting.
        let writers = [(); 3].map(|()| {
            scope.spawn(|| {
                let mut app = cluster.session();
                let mut write =
                    || app.run("INSERT INTO b DEFAULT VALUES; INSERT INTO a DEFAULT VALUES");
                for _ in 0..30 {
                    write();
                    sleep(40);
                }
                app
            })
        });
        let writers = writers.map(|writer| writer.join().unwrap());
        reader.run("COMMIT");
        for mut app in writers {
            let done = &done;
            scope.spawn(move || {
                while !done.load(Relaxed) {
                    app.run("INSERT INTO b DEFAULT VALUES; INSERT INTO a DEFAULT VALUES");
                }
            });
        }
    });
    assert!(!cluster.server().log().contains("deadlock"));
}

#[test]
fn all_analysis_comes_before_the_first_lock_and_a_change_meanwhile_is_noticed() {
    let (cluster, mut db) = as_owner();
    db.run("CREATE TABLE t (id serial PRIMARY KEY)");
    let mut app = cluster.session();
    app.run("BEGIN; LOCK t IN SHARE UPDATE EXCLUSIVE MODE");
    db.fails("SET lock_timeout = 100; SELECT snowflake_adopt('t')", "55P03", "timeout");
    assert!(db.notices().contains("WARNING: column public.t.id is narrower"));
    thread::scope(|scope| {
        scope.spawn(|| db.fails("SELECT snowflake_adopt('t')", "55000", "constraint small"));
        wait_for_waiters(&mut app, 1);
        app.run("ALTER TABLE t ADD CONSTRAINT small CHECK (id < 1000); COMMIT");
    });
}

#[test]
fn unrelated_objects_may_be_locked_or_dropped_meanwhile() {
    const OTHER: &str = "
        CREATE SCHEMA other; CREATE TABLE other.u (id serial PRIMARY KEY, n int CHECK (n > 0));
        CREATE POLICY p ON other.u USING (id > 0); CREATE VIEW other.v AS TABLE other.u;
        CREATE FUNCTION other.f(other.u) RETURNS int RETURN (SELECT max(id) FROM other.u)";
    let (cluster, mut db) = as_owner();
    let (mut other, done) = (cluster.session(), AtomicBool::new(false));
    other.run("CREATE PUBLICATION everything FOR ALL TABLES");
    db.run("CREATE TABLE t (id serial PRIMARY KEY); SET lock_timeout = '20s'");
    let adopt = "BEGIN; SELECT snowflake_survey('public'); SELECT snowflake_adopt('t'); ROLLBACK";
    other.run(OTHER);
    other.run("BEGIN; LOCK other.u, other.v");
    db.run(adopt);
    other.run("COMMIT");
    thread::scope(|scope| {
        scope.spawn(|| {
            while !done.load(Relaxed) {
                other.run("DROP SCHEMA other CASCADE");
                other.run(OTHER);
            }
        });
        let results: Vec<_> = (0..8).map(|_| db.try_run(adopt)).collect();
        done.store(true, Relaxed);
        results.into_iter().for_each(|result| _ = result.unwrap());
    });
}
