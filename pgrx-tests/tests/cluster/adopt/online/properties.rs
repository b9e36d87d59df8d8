//! All that a column, an index or a constraint can carry comes through the swap.

use std::fs;

use cluster_tests::process::hand_over;

use super::{
    PAYMENTS, SCRIPT, assert_catalog, assert_ends_as_adopt, catalog_when_adopted, finish, run_all,
    steps, with_payments,
};
use crate::adopt::database::{as_owner, as_owner_alone};

#[test]
fn security_labels_cover_the_twin_and_stay_on_the_column() {
    let (database, _) = as_owner();
    let provider =
        database.server().compile("pgrx-tests/tests/cluster/adopt/online/label_provider.c");
    let mut db = database.session();
    db.run(&format!(
        "LOAD '{provider}'; SET ROLE owner; {PAYMENTS};
         SECURITY LABEL FOR test ON COLUMN orders.id IS 'it''s masked';
         SECURITY LABEL FOR test ON COLUMN payments.order_id IS 'for now'"
    ));
    let all = steps(&mut db, SCRIPT);
    run_all(&mut db, &all[..2]);
    db.expect("SELECT count(*) FROM pg_seclabels WHERE objname LIKE '%.zz_snowflake_%'", "2");
    db.run("SECURITY LABEL FOR test ON COLUMN payments.order_id IS NULL");
    finish(&mut db);
    db.expect("SELECT objname, label FROM pg_seclabels", "orders.id|it's masked");
}

#[test]
fn each_index_stays_in_its_tablespace_whatever_the_default_is() {
    let (database, mut db) = as_owner_alone();
    let (folder, mut admin) = (database.server().home().join("other"), database.session());
    fs::create_dir(&folder).unwrap();
    hand_over(&folder);
    admin.run(&format!("CREATE TABLESPACE other LOCATION '{}'", folder.display()));
    db.run(PAYMENTS);
    admin.run("CREATE INDEX elsewhere ON payments (order_id) TABLESPACE other WHERE amount < 0");
    db.fails(SCRIPT, "55000", "is in a tablespace where the caller cannot create an index");

    admin.run("GRANT CREATE ON TABLESPACE other TO owner");
    let adopted = catalog_when_adopted(&mut db);
    db.run("SET default_tablespace = other");
    finish(&mut db);
    assert_catalog(&mut db, &adopted);
    db.expect("SELECT indexname FROM pg_indexes WHERE tablespace = 'other'", "elsewhere");
}

#[test]
fn grants_statistics_targets_and_no_inherit_are_kept() {
    let (_database, mut db) = with_payments(
        r#"GRANT SELECT (order_id), REFERENCES (order_id) ON payments TO reader WITH GRANT OPTION;
           GRANT INSERT (order_id), SELECT (order_id) ON payments TO PUBLIC;
           ALTER TABLE payments ADD CHECK (order_id > 0) NO INHERIT;
           CREATE INDEX twice ON payments (order_id, order_id, (order_id + 1), (order_id::text));
           ALTER INDEX twice ALTER COLUMN 3 SET STATISTICS 7;
           CREATE STATISTICS s ON (order_id % 2), amount FROM payments;
           ALTER STATISTICS s SET STATISTICS 9; ALTER STATISTICS s OWNER TO "View Owner""#,
    );
    let long = "c".repeat(63);
    db.run(&format!(
        "CREATE TABLE long ({long} int REFERENCES orders); CREATE INDEX ON long ({long}, {long})"
    ));
    assert_ends_as_adopt(&mut db);
    db.expect(
        "SELECT stxowner::regrole, stxstattarget, attstattarget FROM pg_statistic_ext, pg_attribute
         WHERE attrelid = 'twice'::regclass AND attnum = 3",
        "\"View Owner\"|9|7",
    );
}

/// Each entry has the first major version that knows it.
#[test]
fn the_features_of_newer_versions_are_kept() {
    let (_database, mut db) = with_payments("");
    let major = db.number("SHOW server_version_num") / 10_000;
    for (since, feature) in [
        (
            14,
            "CREATE UNIQUE INDEX ON payments (amount) INCLUDE (order_id) WITH (deduplicate_items = off)",
        ),
        (15, "ALTER TABLE payments ADD UNIQUE NULLS NOT DISTINCT (order_id, amount)"),
        (
            15,
            "ALTER TABLE payments ADD FOREIGN KEY (order_id) REFERENCES orders ON DELETE SET NULL (order_id)",
        ),
        (15, "CREATE VIEW v WITH (security_invoker) AS SELECT id FROM orders"),
        (18, "ALTER TABLE payments ADD CONSTRAINT named NOT NULL order_id NO INHERIT"),
        (18, "COMMENT ON CONSTRAINT named ON payments IS 'kept'"),
        (
            18,
            "ALTER TABLE payments ADD CHECK (order_id <> 5) NOT ENFORCED, ADD CHECK (amount > 0) NOT ENFORCED",
        ),
        (
            18,
            "CREATE TABLE loose (o int REFERENCES orders NOT ENFORCED); INSERT INTO loose VALUES (-1)",
        ),
        (18, "ALTER TABLE payments ADD twice int GENERATED ALWAYS AS (2 * amount) VIRTUAL"),
    ] {
        if major >= since {
            db.run(feature);
        }
    }
    assert_ends_as_adopt(&mut db);
}

/// Before PostgreSQL 18, an exclusion constraint stands in for a temporal key.
#[test]
fn a_temporal_key_is_left_to_snowflake_adopt() {
    let (database, mut db) = with_payments("");
    database.session().run("CREATE SCHEMA gist; CREATE EXTENSION btree_gist SCHEMA gist");
    let key = if db.number("SHOW server_version_num") >= 180_000 {
        "PRIMARY KEY (o, during WITHOUT OVERLAPS)"
    } else {
        "EXCLUDE USING gist (o WITH =, during WITH &&)"
    };
    db.run(&format!("CREATE TABLE prices (o int REFERENCES orders, during daterange, {key})"));
    db.fails(SCRIPT, "55000", "cannot be built concurrently");
    db.run("SELECT snowflake_adopt('orders')");
}
