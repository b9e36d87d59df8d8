//! `snowflake_create_public_id_key`, the key's table, and when a change to it takes effect.

use std::thread;

use cluster_tests::wait_for;

use super::*;

const STORED: &str = "SELECT encode(key, 'hex') FROM snowflake_id_keys.public_id";

/// The owners of the schema and the table, and each other role that has a privilege on either.
const ACCESS: &str = "
    SELECT nspowner::regrole, relowner::regrole, (SELECT count(*) FROM aclexplode(nspacl || relacl) WHERE grantee <> relowner)
    FROM pg_class JOIN pg_namespace n ON n.oid = relnamespace WHERE relname = 'public_id'";

#[test]
fn it_is_for_the_databases_owner_its_members_and_superusers() {
    on_both(|product| {
        let cluster = product.start();
        let mut admin = cluster.session_with(ADMIN);
        admin.run("CREATE ROLE deploy LOGIN IN ROLE owner; GRANT ALL ON DATABASE shop TO app");
        let mut app = cluster.session_with(APP);
        app.fails(CREATE, "42501", "database's owner");
        let mut keys = Vec::new();
        for caller in [OWNER, ADMIN, "user=deploy dbname=shop"] {
            admin.run("DROP SCHEMA IF EXISTS snowflake_id_keys CASCADE");
            cluster.session_with(caller).run(&format!("{CREATE}; {CREATE}"));
            admin.expect(ACCESS, "owner|owner|0");
            cluster.session_with(OWNER).run(CREATE);
            app.run(ENCODE);
            app.fails(CREATE, "42501", "database's owner");
            keys.push(admin.run(STORED));
        }
        assert!(keys.iter().all(|key| key.len() == 64));
        // No part of a random key repeats, in it or in another.
        let mut parts = Vec::from_iter(keys.iter().flat_map(|key| key.as_bytes().chunks(8)));
        parts.sort();
        parts.dedup();
        assert_eq!(parts.len(), 24);
    });
}

#[test]
fn it_never_replaces_a_key() {
    on_both(|product| {
        let cluster = product.start();
        let mut owner = cluster.session_with(OWNER);
        for bytes in [0, 15, 17, 24, 33] {
            owner.fails(&create(&"ab".repeat(bytes)), "22023", &format!("key has {bytes} bytes"));
        }
        owner.expect("SELECT to_regnamespace('snowflake_id_keys')", "");
        owner.run(&format!(r"SELECT snowflake_create_public_id_key(key => '\x{KEY}')"));
        owner.run("GRANT SELECT ON snowflake_id_keys.public_id TO app");
        let version = "SELECT xmin, ctid FROM snowflake_id_keys.public_id";
        let before = owner.run(version);
        owner.run(&format!(
            "{CREATE}; {}; SELECT snowflake_create_public_id_key(NULL)",
            create(KEY)
        ));
        assert_eq!(owner.notices(), "");
        owner.fails(&create(OTHER_KEY), "55000", "already has another key");
        owner.expect(version, &before);
        owner.expect(ACCESS, "owner|owner|1");

        let insert = format!(r"INSERT INTO snowflake_id_keys.public_id VALUES ('\x{OTHER_KEY}'");
        owner.fails(&format!("{insert})"), "23505", "");
        owner.fails(&format!("{insert}, false)"), "23514", "");
        owner.fails(&replace("00"), "23514", "");
        owner.expect(ENCODE, ONE);
    });
}

#[test]
fn two_migrations_at_once_agree_on_one_key() {
    on_both(|product| {
        let cluster = product.start();
        let mut first = cluster.session_with(OWNER);
        let starts = [
            "",
            "DROP TABLE snowflake_id_keys.public_id",
            "DELETE FROM snowflake_id_keys.public_id",
        ];
        for (start, level) in
            starts.iter().flat_map(|it| [(it, "READ COMMITTED"), (it, "REPEATABLE READ")])
        {
            first.run(if start.is_empty() {
                "DROP SCHEMA IF EXISTS snowflake_id_keys CASCADE"
            } else {
                start
            });
            first.run(&format!("BEGIN; {}", create(KEY)));
            let mut second = cluster.session_with(OWNER);
            let script = format!("BEGIN ISOLATION LEVEL {level}; {CREATE}; COMMIT");
            let second = thread::spawn(move || second.try_run(&script));
            wait_for("the second to wait", || {
                first.run("SELECT count(*) FROM pg_locks WHERE NOT granted") == "1"
            });
            first.run("COMMIT");
            let failure =
                second.join().unwrap().err().map(|it| it.code().unwrap().code().to_owned());
            assert_eq!(
                failure.as_deref(),
                (level == "REPEATABLE READ").then_some("40001"),
                "{start}"
            );
            first.expect(STORED, KEY);
        }
    });
}

#[test]
fn default_privileges_give_nobody_the_key() {
    on_both(|product| {
        let cluster = product.start();
        let mut admin = cluster.session_with(ADMIN);
        admin.run(
            r#"CREATE ROLE "Odd one";
               ALTER DEFAULT PRIVILEGES FOR ROLE owner, postgres GRANT ALL ON TABLES TO PUBLIC, "Odd one";
               ALTER DEFAULT PRIVILEGES FOR ROLE owner, postgres GRANT ALL ON TABLES TO app WITH GRANT OPTION;
               ALTER DEFAULT PRIVILEGES FOR ROLE owner, postgres GRANT ALL ON SCHEMAS TO PUBLIC, app;
               ALTER DEFAULT PRIVILEGES FOR ROLE owner REVOKE ALL ON TABLES FROM owner"#,
        );
        for caller in [OWNER, ADMIN] {
            admin.run("DROP SCHEMA IF EXISTS snowflake_id_keys CASCADE");
            cluster.session_with(caller).run(&create(KEY));
            admin.expect(ACCESS, "owner|owner|0");
            cluster.session_with(OWNER).expect(STORED, KEY);
            cluster.session_with(APP).fails(STORED, "42501", "permission denied");
        }
        admin.run("DELETE FROM snowflake_id_keys.public_id; GRANT SELECT (key) ON snowflake_id_keys.public_id TO app");
        admin.run(CREATE);
        admin.expect(
            "SELECT has_any_column_privilege('app', 'snowflake_id_keys.public_id', 'SELECT')",
            "f",
        );
    });
}

#[test]
fn a_schema_or_table_that_another_role_made_is_refused() {
    on_both(|product| {
        let cluster = product.start();
        let (mut owner, mut app) = (cluster.session_with(OWNER), cluster.session_with(APP));
        owner.run("GRANT CREATE ON DATABASE shop TO app");
        app.run("CREATE SCHEMA snowflake_id_keys; GRANT ALL ON SCHEMA snowflake_id_keys TO PUBLIC");
        for caller in [OWNER, ADMIN] {
            cluster.session_with(caller).fails(CREATE, "42501", "belongs to another role: app");
        }
        cluster.session_with(ADMIN).run("ALTER SCHEMA snowflake_id_keys OWNER TO owner");
        app.run("CREATE TABLE snowflake_id_keys.public_id (key bytea, only_row bool)");
        for caller in [OWNER, ADMIN] {
            cluster.session_with(caller).fails(CREATE, "42501", "belongs to another role: app");
        }
        owner.run(&format!("ALTER SCHEMA snowflake_id_keys RENAME TO theirs; {CREATE}"));
        app.run(ENCODE);
    });
}

#[test]
fn converting_goes_on_when_owners_change() {
    on_both(|product| {
        let cluster = product.start_with_key();
        let mut admin = cluster.session_with(ADMIN);
        admin.run("CREATE ROLE heir LOGIN; ALTER DATABASE shop OWNER TO heir");
        cluster.session_with(APP).expect(ENCODE, ONE);
        let mut heir = cluster.session_with("user=heir dbname=shop");
        heir.fails(CREATE, "42501", "REASSIGN OWNED");

        admin.run("ALTER SCHEMA snowflake_id_keys OWNER TO heir; ALTER TABLE snowflake_id_keys.public_id OWNER TO heir");
        match product {
            Product::Extension => cluster.session_with(APP).expect(ENCODE, ONE),
            // The stand-in has only the rights of its own owner.
            Product::StandIn => {
                drop(cluster.session_with(APP).fails(ENCODE, "42501", "REASSIGN OWNED"))
            }
        }
        admin.run("REASSIGN OWNED BY owner TO heir; DROP OWNED BY owner; DROP ROLE owner");
        heir.run(CREATE);
        cluster.session_with(APP).expect(ENCODE, ONE);
    });
}

#[test]
fn dropping_the_product_keeps_the_key() {
    on_both(|product| {
        let cluster = product.start_with_key();
        let mut owner = cluster.session_with(OWNER);
        owner.run(match product {
            Product::Extension => "DROP EXTENSION snowflake_id CASCADE",
            Product::StandIn => r#"DROP SCHEMA snowflake_id_internal, "Odd crypto" CASCADE"#,
        });
        owner.fails(ENCODE, "42883", "does not exist");
        let other =
            if product == Product::Extension { Product::StandIn } else { Product::Extension };
        other.install(&mut owner);
        owner.run(CREATE);
        cluster.session_with(APP).expect(ENCODE, ONE);
    });
}

#[test]
fn every_connection_sees_a_committed_change() {
    on_both(|product| {
        let cluster = product.start_with_key();
        let (mut owner, mut app) = (cluster.session_with(OWNER), cluster.session_with(APP));
        // PL/pgSQL keeps the state of an expression until the transaction ends.
        app.run(
            "CREATE FUNCTION pg_temp.one() RETURNS text LANGUAGE plpgsql AS $$BEGIN RETURN snowflake_public_id(1, 'inv'); END$$;
             PREPARE one AS SELECT snowflake_public_id(1, 'inv')",
        );
        for start in ["", "BEGIN"] {
            app.run(start);
            for query in [ENCODE, "EXECUTE one", "SELECT pg_temp.one()"] {
                app.expect(query, ONE);
                owner.run(&format!("BEGIN; {}", replace(OTHER_KEY)));
                // A later transaction ends first, so the commit below leaves the snapshot's xmax as it is.
                cluster.session().run("SELECT pg_current_xact_id()");
                app.expect(query, ONE);
                owner.run("COMMIT");
                app.expect(query, OTHER_ONE);
                owner.run("DELETE FROM snowflake_id_keys.public_id");
                app.run(if start.is_empty() { "" } else { "SAVEPOINT s" });
                app.fails(query, "55000", NO_KEY);
                app.run(if start.is_empty() { "" } else { "ROLLBACK TO s" });
                owner.run(&create(KEY));
            }
        }
        app.run("COMMIT");
        owner.run("TRUNCATE snowflake_id_keys.public_id");
        app.fails(ENCODE, "55000", NO_KEY);
        owner.run(&format!("DROP SCHEMA snowflake_id_keys CASCADE; {}", create(OTHER_KEY)));
        app.expect(ENCODE, OTHER_ONE);

        // One snapshot has one key.
        app.expect(&format!("BEGIN ISOLATION LEVEL REPEATABLE READ; {ENCODE}"), OTHER_ONE);
        owner.run(&replace(KEY));
        app.expect(&format!("{ENCODE}; COMMIT; {ENCODE}"), &format!("{OTHER_ONE}\n{ONE}"));
    });
}

#[test]
fn no_connection_goes_on_with_a_key_that_was_rolled_back() {
    on_both(|product| {
        let cluster = product.start();
        let mut owner = cluster.session_with(OWNER);
        for table in ["", &format!("{CREATE}; DELETE FROM snowflake_id_keys.public_id")] {
            owner.run(table);
            for begin in ["BEGIN", "BEGIN ISOLATION LEVEL REPEATABLE READ"] {
                for undo in ["ROLLBACK", "ROLLBACK TO s"] {
                    owner.run(&format!("{begin}; SAVEPOINT s; {}", create(KEY)));
                    owner.expect(ENCODE, ONE);
                    owner.run(undo);
                    owner.fails(ENCODE, "55000", NO_KEY);
                    owner.run("ROLLBACK");
                }
            }
        }
        owner.run(&format!("BEGIN ISOLATION LEVEL REPEATABLE READ; {}", create(KEY)));
        owner.expect(
            &format!("{ENCODE}; {}; {ENCODE}", replace(OTHER_KEY)),
            &format!("{ONE}\n{OTHER_ONE}"),
        );
    });
}
