//! The stand-in's two files as a migration for goose, run by a database's owner who is no superuser.

use std::fs;
use std::path::PathBuf;

use cluster_tests::cluster::Cluster;
use cluster_tests::process::{run, try_run};
use cluster_tests::product::stand_in_tools;
use cluster_tests::{read, repository};

use super::{installed, write_stand_in_files};
use crate::client;

const OWNER: &str = "user=owner dbname=shop";

/// A server with the database `shop`, and the example's migrations in its folder.
fn with_migrations() -> Cluster {
    let cluster = Cluster::blank().started("");
    cluster.psql(&[], "CREATE ROLE owner LOGIN; CREATE DATABASE shop OWNER owner;");
    run(client(&cluster, "cp").arg("-R").arg(repository("examples/clients/goose/.")).arg("."));
    write_stand_in_files(cluster.home());
    run(client(&cluster, "sh").arg("write_migration.sh"));
    cluster
}

fn first_migration(cluster: &Cluster) -> PathBuf {
    cluster.home().join("migrations/00001_snowflake_id.sql")
}

fn goose_up(cluster: &Cluster, connection: &str) -> Result<String, String> {
    let mut goose = client(cluster, installed("goose/goose"));
    try_run(goose.args(["-dir", "migrations", "postgres", connection, "up"]), "")
}

/// The first SQL block under a heading of the stand-in's page.
fn from_manual(heading: &str) -> String {
    let page = read("docs/stand-in.md");
    let section = page.split_once(&format!("## {heading}\n")).unwrap().1;
    section.split_once("```sql\n").unwrap().1.split_once("```").unwrap().0.into()
}

#[test]
fn it_installs_the_same_functions_as_psql() {
    let cluster = with_migrations();
    goose_up(&cluster, OWNER).unwrap();
    let mut db = cluster.session_with(OWNER);
    db.run("SELECT snowflake_id_internal.configure(worker_id => 1)");
    db.run("CREATE TABLE customers (id serial PRIMARY KEY); SELECT snowflake_adopt('customers')");
    for table in ["orders", "customers"] {
        db.expect(&format!("INSERT INTO {table} DEFAULT VALUES RETURNING id > 1e18"), "t");
    }

    // goose reads a migration line by line, and could drop a line or stop early.
    let functions = "SELECT pg_get_functiondef(oid) FROM pg_proc
                     WHERE oid::regproc::text LIKE '%snowflake%' ORDER BY oid::regprocedure::text";
    cluster.psql(&[], &(read("sql/stand_in.sql") + stand_in_tools()));
    assert!(db.run(functions) == cluster.session().run(functions));
}

#[test]
fn without_the_annotations_it_splits_either_file() {
    let cluster = with_migrations();
    for file in [&read("sql/stand_in.sql"), stand_in_tools()] {
        fs::write(first_migration(&cluster), format!("-- +goose Up\n{file}")).unwrap();
        let printed = goose_up(&cluster, OWNER).unwrap_err();
        assert!(printed.contains("unterminated dollar-quoted string"), "{printed}");
    }
}

#[test]
fn the_statements_of_the_manual_fit_between_the_same_annotations() {
    let cluster = with_migrations();
    let [begin, end] = ["-- +goose StatementBegin\n", "-- +goose StatementEnd\n"];
    let set_worker_id = from_manual("Test databases");
    let create_extension = from_manual("Write one migration for every server");

    let migration = fs::read_to_string(first_migration(&cluster)).unwrap();
    let migration = migration.replace(end, &(set_worker_id + end));
    fs::write(first_migration(&cluster), &migration).unwrap();
    cluster.session().run("CREATE DATABASE shop_test");
    let mut with_stand_in = cluster.session_with("dbname=shop_test");
    goose_up(&cluster, "dbname=shop_test").unwrap();

    let migration = migration.replace(begin, &format!("{begin}{create_extension}"));
    fs::write(first_migration(&cluster), migration).unwrap();
    let mut with_extension = cluster.session();
    goose_up(&cluster, "dbname=postgres").unwrap();

    for (db, extensions) in [(&mut with_stand_in, "0"), (&mut with_extension, "1")] {
        db.expect("SELECT count(*) FROM pg_extension WHERE extname = 'snowflake_id'", extensions);
        db.expect("INSERT INTO orders DEFAULT VALUES RETURNING id > 1e18", "t");
    }
}
