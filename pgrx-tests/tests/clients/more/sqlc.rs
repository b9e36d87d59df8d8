//! The code that sqlc generates, with the recipe's casts and without them.

use std::fs;

use cluster_tests::cluster::Cluster;
use cluster_tests::process::run;
use cluster_tests::{read, repository};

use super::{copy_example, go, installed};
use crate::servers::{stand_in_migration, with_feed_guard, without_extension};
use crate::{CHECKED, client};

const FIRST_MIGRATION: &str = "migrations/1_snowflake_id.sql";

/// Returns the generated Go code of the queries.
fn generate(cluster: &Cluster) -> String {
    run(client(cluster, installed("sqlc/sqlc")).env("HOME", cluster.home()).arg("generate"));
    fs::read_to_string(cluster.home().join("store/queries.sql.go")).unwrap()
}

/// Both sqlc and the server read the migrations, of which the first installs the product.
fn check(cluster: &Cluster, first_migration: &str) {
    copy_example(cluster, "sqlc", "check_sqlc.go", "check/main.go");
    fs::write(cluster.home().join(FIRST_MIGRATION), first_migration).unwrap();
    cluster.session().run(first_migration);
    cluster.example("clients/sqlc/migrations/2_orders.sql", &[]);
    generate(cluster);

    // The generated code needs only pgx, so it uses that example's module.
    for file in ["go.mod", "go.sum"] {
        fs::copy(repository("examples/clients/pgx").join(file), cluster.home().join(file)).unwrap();
    }
    assert_eq!(run(go(cluster, "pgx").args(["run", "./check"])), CHECKED);
}

#[test]
fn the_generated_code_runs() {
    let create_extension = read(&format!("examples/clients/sqlc/{FIRST_MIGRATION}"));
    with_feed_guard(Cluster::blank().started(""), |cluster| check(cluster, &create_extension));
    without_extension(|cluster| check(cluster, &stand_in_migration()));
}

#[test]
fn without_the_casts_the_types_are_wrong() {
    let cluster = Cluster::blank();
    copy_example(&cluster, "sqlc", "check_sqlc.go", "check/main.go");
    let queries = read("examples/clients/sqlc/queries.sql").replace("::timestamptz", "");
    fs::write(cluster.home().join("queries.sql"), queries).unwrap();
    let code = generate(&cluster);
    assert!(code.contains("OrdersSince(ctx context.Context, id int64)"), "{code}");
    assert!(code.contains("CreatedAt interface{}"), "{code}");
}
