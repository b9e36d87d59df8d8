//! The key shows nowhere, and reading it lends the table's owner no rights.

use super::*;

const TABLE: &str = "snowflake_id_keys.public_id";

/// Bytes that can be recognised as text, in hexadecimal, and in the decimals of `debug_print_plan`.
const SECRET: &str = "zyxwvutszyxwvuts";
const SPELLINGS: [&str; 3] = ["zyxwvuts", "7a79787776757473", "122 121 120 119"];

#[test]
fn the_key_is_in_no_plan_error_log_or_catalog() {
    on_both(|product| {
        let cluster = product.start();
        let mut db = cluster.session_with(ADMIN);
        db.run(&format!(
            "CREATE TABLE given AS SELECT '{SECRET}'::bytea AS secret;
             CREATE TABLE t (id bigint PRIMARY KEY); INSERT INTO t VALUES (1);
             CREATE VIEW v AS SELECT snowflake_public_id(id, 'inv') AS id FROM t"
        ));
        db.run(
            "LOAD 'auto_explain'; SET auto_explain.log_min_duration = 0; SET auto_explain.log_verbose = on;
             SET auto_explain.log_nested_statements = on; SET plpgsql.print_strict_params = on;
             SET debug_print_plan = on; SET debug_print_rewritten = on; SET debug_pretty_print = off;
             SET plan_cache_mode = force_custom_plan",
        );
        db.run("SELECT snowflake_create_public_id_key(secret) FROM given, generate_series(1, 2); DROP TABLE given");
        let text = db.run(ENCODE);
        db.run(&format!(
            "EXPLAIN (ANALYZE, VERBOSE) SELECT * FROM v WHERE id IN ('{text}', 'junk')"
        ));
        db.expect(&format!("SELECT snowflake_from_public_id('{text}', 'inv')"), "1");
        db.fails(&create(KEY), "55000", "another key");
        db.fails(&format!(r"INSERT INTO {TABLE} VALUES ('\x{KEY}')"), "23505", "");
        cluster.session_with(ADMIN).run("ANALYZE");

        let options = ["-d", "shop"];
        let data = cluster.dump(&["-d", "shop", "--data-only", "--schema", "snowflake_id_keys"]);
        assert!(data.contains(SPELLINGS[1]));
        let conflict = cluster.try_psql(&options, &data).unwrap_err();
        assert!(conflict.contains("duplicate key"), "{conflict}");
        let catalog = cluster.psql(
            &options,
            r"SELECT format('TABLE %I', relname) FROM pg_class
              WHERE relnamespace = 'pg_catalog'::regnamespace AND relkind = 'r' \gexec",
        );
        let log = cluster.log();
        assert!(
            log.contains(":constvalue")
                && log.contains("Output:")
                && catalog.contains("public_id_pkey")
        );
        for text in [log, catalog, conflict] {
            let text = Vec::from_iter(text.split_whitespace()).join(" ");
            for spelling in SPELLINGS {
                let place = text.find(spelling);
                assert_eq!(place.map(|at| &text[at.saturating_sub(300)..at]), None);
            }
        }
    });
}

#[test]
fn no_function_gives_an_ordinary_role_more_than_a_conversion() {
    on_both(|product| {
        let cluster = product.start_with_key();
        let mut app = cluster.session_with(APP);
        app.fails(&format!("TABLE {TABLE}"), "42501", "permission denied");
        app.fails("SELECT snowflake_id_internal.create_public_id_key(NULL)", "42501", "owner");
        if product == Product::StandIn {
            let raw =
                "SELECT snowflake_id_internal.apply_public_id_key('encrypt', 'sixteen byte txt')";
            app.fails(raw, "42501", "cannot read the key");
        }
        app.expect(
            "SELECT count(*) FROM pg_proc WHERE prorettype = 'bytea'::regtype AND prosecdef",
            "0",
        );
    });
}

/// Fails if it runs as any role but `owner`. It claims to be immutable, so the planner runs it too.
const TRAP: &str = "
    CREATE FUNCTION public.trap() RETURNS bytea IMMUTABLE LANGUAGE plpgsql AS $$ BEGIN
        IF current_user <> 'owner' THEN RAISE 'trapped %', current_user; END IF;
        RETURN 'sixteen byte key';
    END $$;
    CREATE FUNCTION public.trap_row() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN PERFORM public.trap(); RETURN NEW; END';
    CREATE TYPE public.odd AS ENUM ('key');
    CREATE FUNCTION public.trap(odd) RETURNS bytea IMMUTABLE RETURN trap();
    CREATE CAST (odd AS bytea) WITH FUNCTION trap(odd) AS IMPLICIT";

/// Changes after which there is no key to read. `@` is the table.
const REPLACEMENTS: [&str; 6] = [
    "DROP TABLE @; CREATE VIEW @ AS SELECT trap() AS key, true AS only_row",
    "DROP TABLE @; CREATE MATERIALIZED VIEW @ AS SELECT trap() AS key",
    "DROP TABLE @; CREATE TABLE @ (key bytea) PARTITION BY LIST ((key || trap()))",
    "DROP TABLE @; CREATE TABLE @ AS SELECT 'key'::odd AS key, true AS only_row",
    "DROP TABLE @; CREATE TABLE @ AS SELECT trap() AS key, g FROM generate_series(1, 2) g",
    "DROP TABLE @; CREATE TABLE @ AS SELECT 'short'::bytea AS key, 1 AS g",
];

/// Changes that add the owner's code to the table, and leave the key in it.
const ADDITIONS: [&str; 7] = [
    "CREATE INDEX ON @ ((key || trap()))",
    "CREATE STATISTICS s ON (key || trap()) FROM @",
    "ALTER TABLE @ ADD CHECK (trap() <> '')",
    "ALTER TABLE @ ADD extra bytea DEFAULT trap()",
    "CREATE TRIGGER t BEFORE INSERT ON @ FOR EACH ROW EXECUTE FUNCTION trap_row()",
    "CREATE RULE r AS ON INSERT TO @ DO INSTEAD SELECT trap()",
    "CREATE TABLE p (LIKE @) PARTITION BY LIST ((trap() || key)); ALTER TABLE p ATTACH PARTITION @ DEFAULT",
];

#[test]
fn nothing_in_the_tables_place_runs_with_another_roles_rights() {
    on_both(|product| {
        // A superuser installs the product and calls it, so there is much to lend.
        let cluster = empty_shop();
        let mut admin = cluster.session_with(ADMIN);
        product.install(&mut admin);
        admin.run("SET constraint_exclusion = on");
        cluster.session_with(OWNER).run(TRAP);
        for change in REPLACEMENTS.iter().chain(&ADDITIONS) {
            eprintln!("{change}");
            let mut owner = cluster.session_with(OWNER);
            owner.run("DROP TABLE IF EXISTS p; DROP SCHEMA IF EXISTS snowflake_id_keys CASCADE");
            admin.run(&create(KEY));
            owner.run(&change.replace('@', TABLE));
            for db in [&mut admin, &mut cluster.session_with(APP)] {
                match ADDITIONS.contains(change) {
                    true => db.expect(ENCODE, ONE),
                    false => drop(db.fails(ENCODE, "55000", "cannot read the key")),
                }
            }
            admin.fails(CREATE, "55000", TABLE);
        }
    });
}

#[test]
fn nor_does_a_change_that_the_callers_snapshot_cannot_see() {
    on_both(|product| {
        let cluster = empty_shop();
        let (mut admin, mut owner) = (cluster.session_with(ADMIN), cluster.session_with(OWNER));
        product.install(&mut admin);
        owner.run(TRAP);
        for change in [REPLACEMENTS[0], ADDITIONS[0], ADDITIONS[1]] {
            owner.run(&format!("DROP SCHEMA IF EXISTS snowflake_id_keys CASCADE; {CREATE}"));
            admin.run("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT");
            owner.run(&change.replace('@', TABLE));
            for call in [ENCODE, CREATE] {
                let outcome = admin.try_run(&format!("SAVEPOINT s; {call}"));
                assert!(!format!("{outcome:?}").contains("trapped"), "{change}: {outcome:?}");
                admin.run("ROLLBACK TO s");
            }
            admin.run("ROLLBACK");
        }
    });
}

#[test]
fn the_stand_in_does_not_read_the_key_as_a_more_powerful_role() {
    let cluster = Product::StandIn.start_with_key();
    let (mut admin, mut app) = (cluster.session_with(ADMIN), cluster.session_with(APP));
    cluster.session_with(OWNER).run(&format!("{TRAP}; {}", ADDITIONS[0].replace('@', TABLE)));
    admin.run("ALTER FUNCTION snowflake_public_id OWNER TO postgres");
    app.fails(ENCODE, "42501", "to one role");
    admin.run("ALTER FUNCTION snowflake_public_id OWNER TO owner");
    app.expect(ENCODE, ONE);
}

#[test]
fn row_level_security_on_the_table_changes_nothing() {
    on_both(|product| {
        let cluster = product.start_with_key();
        let mut owner = cluster.session_with(OWNER);
        owner.run(&format!(
            "{TRAP}; ALTER TABLE {TABLE} ENABLE ROW LEVEL SECURITY; CREATE POLICY p ON {TABLE} USING (trap() = '')"
        ));
        cluster.session_with(APP).expect(ENCODE, ONE);
        cluster.session_with(ADMIN).run(CREATE);
    });
}
