//! The key in dumps and in logical replication. The steps are those of the manual, as it prints them.

use cluster_tests::process::{self, run, server_command, write_for_server};
use cluster_tests::{read, wait_for};

use super::*;

const AS_OWNER: [&str; 4] = ["-U", "owner", "-d", "shop"];

/// The first block of code below a heading of a page in the manual.
fn from_manual(page: &str, heading: &str) -> String {
    let page = read(page);
    let (_, section) = page.split_once(&format!("# {heading}\n")).expect(heading);
    section.split("```").nth(1).unwrap().split_once('\n').unwrap().1.into()
}

fn step(heading: &str) -> String {
    from_manual("docs/public-ids.md", heading)
}

/// Runs shell commands, in which `$OLD` and `$NEW` connect as the databases' owner.
fn follow(commands: &str, old: &Cluster, new: &Cluster) {
    let folder = process::scratch();
    write_for_server(&folder.path().join("stand_in.sql"), read("sql/stand_in.sql"));
    let url = |cluster: &Cluster| format!("postgresql://owner@127.0.0.1:{}/shop", cluster.port);
    let path = format!("{}:/usr/bin:/bin", process::sandbox("SANDBOX_BIN").display());
    run(server_command("bash", folder.path())
        .envs([("OLD", url(old)), ("NEW", url(new)), ("PATH", path)])
        .args(["-euo", "pipefail", "-c", commands]));
}

/// A server on which a migration has made a random key.
fn migrated(product: Product) -> Cluster {
    let cluster = product.start();
    cluster.session_with(OWNER).run(CREATE);
    cluster
}

#[test]
fn a_full_dump_has_the_key_and_a_schema_only_dump_is_ready_for_one() {
    on_both(|product| {
        let old = product.start_with_key();
        let new = empty_shop();
        new.psql(&AS_OWNER, &old.dump(&AS_OWNER));
        new.session_with(OWNER).run(CREATE);
        new.session_with(APP).expect(ENCODE, ONE);

        let schema = old.dump(&["-d", "shop", "--schema-only", "--no-owner"]);
        assert!(!schema.contains(KEY));
        for role in ["owner", "postgres"] {
            let new = empty_shop();
            let mut db = new.session_with(&format!("user={role} dbname=shop"));
            db.run("ALTER DEFAULT PRIVILEGES GRANT ALL ON TABLES TO app; ALTER DEFAULT PRIVILEGES GRANT ALL ON SCHEMAS TO app");
            new.psql(&["-U", role, "-d", "shop"], &schema);
            if product == Product::StandIn {
                db.run(r#"GRANT USAGE ON SCHEMA "Odd crypto" TO owner"#);
            }
            db.fails(ENCODE, "55000", NO_KEY);
            db.run(&create(OTHER_KEY));
            new.session_with(OWNER).run(CREATE);
            let mut app = new.session_with(APP);
            app.expect(ENCODE, OTHER_ONE);
            app.fails("TABLE snowflake_id_keys.public_id", "42501", "permission denied");
        }
    });
}

#[test]
fn the_key_survives_a_move_in_either_direction() {
    let moves = [
        (Product::Extension, "Load a dump from the extension"),
        (Product::StandIn, "Move from the stand-in to the extension"),
    ];
    for (product, heading) in moves {
        let (old, new) = (product.start_with_key(), empty_shop());
        old.session_with(OWNER)
            .run(&format!("CREATE VIEW v AS {ENCODE}; GRANT SELECT ON v TO app"));
        if product == Product::Extension {
            new.session_with(OWNER).run("CREATE EXTENSION pgcrypto");
        }
        follow(&from_manual("docs/stand-in.md", heading), &old, &new);
        new.session_with(OWNER).run(CREATE);
        new.session_with(APP).expect("TABLE v", ONE);
    }
}

#[test]
fn loading_data_meets_the_migrations_key_until_that_is_deleted() {
    on_both(|product| {
        let (old, new) = (product.start_with_key(), migrated(product));
        let data = old.dump(&["-U", "owner", "-d", "shop", "--data-only"]);
        assert!(new.try_psql(&AS_OWNER, &data).unwrap_err().contains("public_id_pkey"));
        new.psql(&AS_OWNER, &step("Load data or subscribe after a migration"));
        new.psql(&AS_OWNER, &data);
        new.session_with(OWNER).run(CREATE);
        new.session_with(APP).expect(ENCODE, ONE);
    });
}

#[test]
fn a_subscription_meets_the_migrations_key_until_that_is_deleted() {
    on_both(|product| {
        let (old, new) = (product.start_with_key(), migrated(product));
        old.session_with(ADMIN).run("CREATE PUBLICATION everything FOR ALL TABLES");
        let source = format!("host=127.0.0.1 port={} user=postgres dbname=shop", old.port);
        new.session_with(ADMIN)
            .run(&format!("CREATE SUBSCRIPTION copy CONNECTION '{source}' PUBLICATION everything"));
        wait_for("the conflict", || new.log().contains("public_id_pkey"));
        assert!(!new.log().contains(KEY));
        new.psql(&AS_OWNER, &step("Load data or subscribe after a migration"));
        let mut app = new.session_with(APP);
        wait_for("the real key", || app.try_run(ENCODE).is_ok_and(|text| text == ONE));
        new.session_with(OWNER).run(CREATE);

        // A published table needs a replica identity for this.
        old.session_with(OWNER).run(&replace(OTHER_KEY));
        wait_for("the change", || app.run(ENCODE) == OTHER_ONE);
    });
}

#[test]
fn a_role_that_cannot_read_the_key_dumps_without_it_or_gets_a_grant() {
    on_both(|product| {
        let old = product.start_with_key();
        let as_app = ["-U", "app", "-d", "shop"];
        let refusal = process::try_run(old.tool("pg_dump").args(as_app), "").unwrap_err();
        assert!(refusal.contains("permission denied for schema snowflake_id_keys"), "{refusal}");

        let without_key =
            old.dump(&[&as_app[..], &["--exclude-schema", "snowflake_id_keys"]].concat());
        assert!(!without_key.contains(KEY));
        for migration in ["", CREATE] {
            let new = empty_shop();
            new.psql(&AS_OWNER, &without_key);
            new.session_with(OWNER).run(migration);
            follow(&step("Copy the key alone"), &old, &new);
            new.session_with(APP).expect(ENCODE, ONE);
        }

        old.psql(&AS_OWNER, &step("Dump as another role").replace("backup", "app"));
        assert!(old.dump(&as_app).contains(KEY));
    });
}

#[test]
fn a_check_that_converts_is_restored_if_it_is_not_valid() {
    let (old, new) = (Product::Extension.start_with_key(), empty_shop());
    old.session_with(OWNER).run(&format!(
        "CREATE TABLE links AS SELECT '{ONE}' AS target;
         ALTER TABLE links ADD CHECK (snowflake_from_public_id(target, 'inv') IS NOT NULL) NOT VALID;
         CREATE MATERIALIZED VIEW kept AS {ENCODE}"
    ));
    new.psql(&AS_OWNER, &old.dump(&AS_OWNER));
    new.session_with(OWNER).expect("TABLE links; TABLE kept", &format!("{ONE}\n{ONE}"));
}
