//! `snowflake_adoption_script`: its result, and stopping it anywhere.

mod busy;
mod errors;
mod migrations;
mod obstacles;
mod older_release_extension_only;
mod properties;
mod random;
mod real_schemas;
mod results;
mod waits;

use cluster_tests::session::Session;

use super::{Database, as_owner, as_owner_alone};

/// An untidy schema around `orders`.
const SHOP: &str = r#"
    CREATE TABLE orders (
        id serial PRIMARY KEY CONSTRAINT positive CHECK (id > 0), parent int REFERENCES orders ON UPDATE CASCADE ON DELETE SET NULL,
        note text, changes int DEFAULT 0, CONSTRAINT "It's unique" UNIQUE (changes, id) INCLUDE (parent));
    CREATE TABLE "Order ""Lines""" (
        "Order" int NOT NULL DEFAULT 1 REFERENCES orders ON UPDATE CASCADE ON DELETE CASCADE DEFERRABLE,
        n bigint GENERATED ALWAYS AS IDENTITY, PRIMARY KEY ("Order", n));
    CREATE TABLE remarks (ord smallint, n bigint, wide bigint REFERENCES orders ON UPDATE CASCADE ON DELETE CASCADE);
    ALTER TABLE remarks ADD CONSTRAINT unchecked FOREIGN KEY (ord, n) REFERENCES "Order ""Lines""" NOT VALID;
    CREATE INDEX recent ON orders (note DESC, id, (id % 10)) WITH (fillfactor = 70) WHERE parent IS NOT NULL AND note <> 'id';
    CREATE INDEX untouched ON orders (note);
    CREATE STATISTICS together ON id, parent FROM orders;
    CREATE FUNCTION count_change() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN NEW.changes := OLD.changes + 1; RETURN NEW; END';
    CREATE TRIGGER zzz_count BEFORE UPDATE ON orders FOR EACH ROW EXECUTE FUNCTION count_change();
    CREATE VIEW totals AS SELECT id, note, n FROM orders JOIN "Order ""Lines""" ON "Order" = id;
    ALTER TABLE orders CLUSTER ON orders_pkey, REPLICA IDENTITY USING INDEX orders_pkey, ENABLE ALWAYS TRIGGER zzz_count,
        ALTER parent SET STATISTICS 7, ALTER parent SET (n_distinct = 5);
    COMMENT ON COLUMN orders.id IS 'the key'; COMMENT ON INDEX recent IS 'it''s 100%'; COMMENT ON STATISTICS together IS 's';
    COMMENT ON CONSTRAINT positive ON orders IS 'c'; COMMENT ON CONSTRAINT orders_parent_fkey ON orders IS '$ddl$';
    COMMENT ON CONSTRAINT orders_pkey ON orders IS 'p';
    GRANT SELECT (id, note), UPDATE (parent) ON orders TO reader; GRANT SELECT ON totals TO reader;
    INSERT INTO orders (note, parent) SELECT n, nullif(n / 2, 0) FROM generate_series(1, 2000) n;
    INSERT INTO "Order ""Lines""" SELECT generate_series(1, 2000, 3);
    INSERT INTO remarks VALUES (NULL, 1, 5), (1, 1, NULL)"#;

const SCRIPT: &str = "SELECT snowflake_adoption_script('orders', reorder_columns => true)";
const UNDO: &str = "SELECT snowflake_adoption_script('orders', undo => true)";

/// All that the catalog says of the user's objects, except the order of columns.
const CATALOG: &str = "
    WITH rels AS (SELECT * FROM pg_class WHERE relnamespace = 'public'::regnamespace)
    SELECT (relname, reltablespace, relreplident, relacl, reloptions, obj_description(oid), pg_get_viewdef(oid))::text FROM rels
    UNION ALL SELECT (relname, attname, atttypid::regtype, attnotnull, attacl, attoptions, attstattarget,
                      col_description(attrelid, attnum), pg_get_expr(adbin, adrelid))::text
        FROM rels JOIN pg_attribute ON attrelid = rels.oid LEFT JOIN pg_attrdef ON (adrelid, adnum) = (attrelid, attnum)
        WHERE attnum > 0 AND NOT attisdropped
    UNION ALL SELECT (pg_get_indexdef(oid), indisvalid, indisclustered, indisreplident)::text FROM rels JOIN pg_index ON indexrelid = oid
    UNION ALL SELECT (conname, pg_get_constraintdef(oid), obj_description(oid))::text FROM pg_constraint WHERE conrelid IN (SELECT oid FROM rels)
    UNION ALL SELECT (pg_get_triggerdef(oid), tgenabled)::text FROM pg_trigger WHERE NOT tgisinternal
    UNION ALL SELECT (ARRAY(SELECT regexp_split_to_table(pg_get_statisticsobjdef(oid), '[ ,]+') ORDER BY 1),
                      stxowner, stxstattarget, obj_description(oid))::text FROM pg_statistic_ext
    UNION ALL SELECT p::text FROM pg_policies p
    UNION ALL SELECT (objname, provider, label)::text FROM pg_seclabels
    UNION ALL SELECT proname::text FROM pg_proc WHERE pronamespace = 'public'::regnamespace
    ORDER BY 1";

const ROWS: &str = r#"
    SELECT md5(string_agg((id, parent, note, changes)::text, '' ORDER BY id)) FROM orders;
    SELECT md5(string_agg(("Order", n)::text, '' ORDER BY n)) FROM "Order ""Lines""";
    SELECT ord, n, wide FROM remarks ORDER BY 1"#;

const DROP_SHOP: &str =
    r#"DROP TABLE orders, "Order ""Lines""", remarks CASCADE; DROP FUNCTION count_change"#;

fn steps(db: &mut Session, call: &str) -> Vec<String> {
    db.client.query(call, &[]).unwrap().iter().map(|row| row.get(0)).collect()
}

/// The index of the first step that contains `text`.
fn position(steps: &[String], text: &str) -> usize {
    steps.iter().position(|step| step.contains(text)).unwrap()
}

/// The name of a table's first twin column.
fn twin(db: &mut Session, table: &str) -> String {
    db.run(&format!(
        "SELECT min(attname) FROM pg_attribute WHERE attrelid = '{table}'::regclass AND attname ^@ 'zz_snowflake_'"
    ))
}

fn run_all(db: &mut Session, steps: &[String]) {
    steps.iter().for_each(|step| _ = db.run(step));
}

/// The catalog after `snowflake_adopt`.
fn catalog_when_adopted(db: &mut Session) -> String {
    db.run("BEGIN; SELECT snowflake_adopt('orders')");
    db.run(&format!("{CATALOG}; ROLLBACK"))
}

#[track_caller]
fn assert_catalog(db: &mut Session, expected: &str) {
    let actual = db.run(CATALOG);
    let lacks =
        |a: &str, b: &str| Vec::from_iter(a.lines().filter(|it| !b.contains(it)).map(String::from));
    assert!(
        actual == expected,
        "extra: {:#?}\nmissing: {:#?}",
        lacks(&actual, expected),
        lacks(expected, &actual)
    );
}

/// Runs the whole script, and compares the result with that of `snowflake_adopt`.
#[track_caller]
fn assert_ends_as_adopt(db: &mut Session) {
    let adopted = catalog_when_adopted(db);
    finish(db);
    assert_catalog(db, &adopted);
}

/// Runs the steps that remain.
#[track_caller]
fn finish(db: &mut Session) {
    let rest = steps(db, SCRIPT);
    run_all(db, &rest);
    db.expect(SCRIPT, "");
}

/// A key and a foreign key, each with 100 rows.
const PAYMENTS: &str = "
    CREATE TABLE orders (id serial PRIMARY KEY);
    CREATE TABLE payments (order_id int REFERENCES orders, amount int);
    INSERT INTO orders SELECT FROM generate_series(1, 100);
    INSERT INTO payments SELECT id, -id FROM orders";

fn with_payments(more: &str) -> (Database, Session) {
    let (database, mut db) = as_owner();
    db.run(&format!("{PAYMENTS}; {more}"));
    (database, db)
}

fn with_shop_alone() -> (Database, Session) {
    let (cluster, mut db) = as_owner_alone();
    db.run(SHOP);
    (cluster, db)
}

fn with_shop() -> (Database, Session) {
    let (cluster, mut db) = as_owner();
    db.run(SHOP);
    (cluster, db)
}

#[test]
fn in_psql_it_gives_the_result_of_snowflake_adopt_and_changes_no_value() {
    let (cluster, mut db) = with_shop();
    let (before, rows, adopted) = (db.run(CATALOG), db.run(ROWS), catalog_when_adopted(&mut db));
    db.fails(
        "SELECT snowflake_adoption_script('orders')",
        "55000",
        "public.orders.id, public.orders.parent",
    );
    db.run(SCRIPT);
    assert_catalog(&mut db, &before);

    cluster.psql(&["-U", "owner"], &format!("{SCRIPT} \\gexec"));
    assert_catalog(&mut db, &adopted);
    db.expect(ROWS, &rows);
    db.expect(&format!("{SCRIPT}; {UNDO}"), "");
    db.expect("INSERT INTO orders DEFAULT VALUES RETURNING snowflake_worker_id(id)", "1");
}

/// Where the script goes on after `done` steps. The step before an index's belongs to that.
fn first_to_repeat(all: &[String], done: usize) -> usize {
    done - usize::from(all[done - 1].contains("before_index"))
}

#[test]
fn after_each_step_it_returns_what_is_left_and_can_be_undone_until_the_swap() {
    let (_cluster, mut db) = with_shop();
    let (before, rows, adopted) = (db.run(CATALOG), db.run(ROWS), catalog_when_adopted(&mut db));
    let all = steps(&mut db, SCRIPT);
    let swap = position(&all, "'swap'");
    for done in 1..=swap {
        run_all(&mut db, &all[..done]);
        assert_eq!(steps(&mut db, SCRIPT), all[first_to_repeat(&all, done)..]);
        while let Some(step) = steps(&mut db, UNDO).first() {
            db.run(step);
        }
        assert_catalog(&mut db, &before);
    }
    for done in 0..all.len() {
        db.run(&all[done]);
        assert_eq!(steps(&mut db, SCRIPT), all[first_to_repeat(&all, done + 1)..]);
    }
    assert_catalog(&mut db, &adopted);
    db.expect(ROWS, &rows);
}

#[test]
fn no_step_does_harm_after_a_failed_one_or_when_it_is_run_again() {
    let (_cluster, mut db) = with_shop();
    let (rows, adopted) = (db.run(ROWS), catalog_when_adopted(&mut db));
    for text in ["ADD COLUMN", "fill_twins", "before_index", "fillfactor", "'swap'"] {
        let all = steps(&mut db, SCRIPT);
        let skipped = position(&all, text);
        for (_, step) in all.iter().enumerate().filter(|(n, _)| *n != skipped) {
            _ = db.try_run(step);
        }
        db.expect("SELECT pg_typeof(id) FROM orders LIMIT 1", "integer");
        let rest = steps(&mut db, SCRIPT);
        run_all(&mut db, &rest);
        all.iter().for_each(|step| _ = db.try_run(step));
        assert_catalog(&mut db, &adopted);
        db.expect(ROWS, &rows);
        db.run(&format!("{DROP_SHOP}; {SHOP}"));
    }
}

#[test]
fn the_swap_notices_what_was_added_or_changed_meanwhile() {
    let (_cluster, mut db) = with_shop();
    for change in [
        "CREATE INDEX late ON orders (parent, note)",
        "ALTER TABLE orders ADD CONSTRAINT later CHECK (parent <> id)",
        "DROP INDEX recent; CREATE INDEX recent ON orders (id, note)",
        "CREATE TABLE children (ord int REFERENCES orders)",
    ] {
        let all = steps(&mut db, SCRIPT);
        let swap = position(&all, "'swap'");
        run_all(&mut db, &all[..swap]);
        db.run(change);
        db.fails(&all[swap], "55000", "has changed since");
    }
    let rest = steps(&mut db, SCRIPT);
    run_all(&mut db, &rest);
    let catalog = db.run(CATALOG);
    assert!(!catalog.contains("zz_snowflake"), "{catalog}");
    for kept in ["(parent, note)", "(parent <> id)", "(id, note)", "(children,ord,bigint"] {
        assert!(catalog.contains(kept), "{catalog}");
    }
}

#[test]
fn a_failed_index_build_is_dropped_and_built_again() {
    let (cluster, mut db) = with_shop();
    let (adopted, all) = (catalog_when_adopted(&mut db), steps(&mut db, SCRIPT));
    let build = position(&all, "fillfactor");
    run_all(&mut db, &all[..build]);
    let mut writer = cluster.session();
    writer.run("BEGIN; LOCK orders IN ROW EXCLUSIVE MODE");
    db.run("SET lock_timeout = 50");
    db.fails(&all[build], "55P03", "timeout");
    writer.run("COMMIT");
    db.run("RESET lock_timeout");
    let rest = steps(&mut db, SCRIPT);
    assert!(rest[0].contains("DROP INDEX") && rest[1..] == all[build - 1..]);

    // psql goes on after the error, and the swap must not put the invalid index in place.
    let swap = position(&all, "'swap'");
    all[build + 1..swap].iter().for_each(|step| _ = db.try_run(step));
    db.fails(&all[swap], "55000", "has not finished");
    let rest = steps(&mut db, SCRIPT);
    run_all(&mut db, &rest);
    assert_catalog(&mut db, &adopted);
}

#[test]
fn a_last_column_needs_no_leave_to_move_and_a_wide_key_takes_one_statement() {
    let (_cluster, mut db) = as_owner();
    db.run("CREATE TABLE orders (note text, id int GENERATED BY DEFAULT AS IDENTITY PRIMARY KEY); INSERT INTO orders VALUES ('a')");
    db.run("CREATE TABLE wide (id bigserial PRIMARY KEY, note text)");
    assert_eq!(steps(&mut db, "SELECT snowflake_adoption_script('wide')").len(), 1);
    for table in ["orders", "wide"] {
        let all = steps(&mut db, &format!("SELECT snowflake_adoption_script('{table}')"));
        run_all(&mut db, &all);
        db.expect(
            &format!("INSERT INTO {table} DEFAULT VALUES RETURNING snowflake_worker_id(id)"),
            "1",
        );
    }
    db.expect("SELECT count(*) FROM pg_sequences WHERE schemaname = 'public'", "0");
}
