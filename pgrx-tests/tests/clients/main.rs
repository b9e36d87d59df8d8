//! Runs the recipes in `examples/clients/` with the real libraries.
//!
//! Each recipe has a *check* in this folder: a program in the recipe's language that uses the recipe and
//! asserts what happens. The tests here start a server and run the check. A check's argument is `basic`
//! for what also works on the stand-in, or `all`.
//!
//! `make test-clients` runs everything but the module `more`, which `make test-more-clients` runs.

mod adoption;
mod more;
mod pgbouncer;
mod servers;

use std::ffi::OsStr;
use std::fs;
use std::process::Command;

use cluster_tests::cluster::Cluster;
use cluster_tests::process::{self, run};
use cluster_tests::{ORDERS, read, repository};

use crate::servers::with_feed_guard;

const CHECKS: &str = "pgrx-tests/tests/clients";

/// What a check prints when all its assertions have passed.
const CHECKED: &str = "checked\n";

/// A command that runs in the cluster's folder, and finds the server through libpq's variables.
fn client(cluster: &Cluster, program: impl AsRef<OsStr>) -> Command {
    let [bin, path] = ["SANDBOX_BIN", "PATH"].map(process::sandbox);
    // `scripts/need-clients` puts programs here if the system's are missing or too old.
    let tools = process::sandbox("SANDBOX_WORK").join("client-tools");
    let mut command = Command::new(program);
    command.current_dir(cluster.home()).env_clear();
    command.env("PATH", format!("{}:{}:{}", bin.display(), tools.display(), path.display()));
    command.envs([("PGHOST", "127.0.0.1"), ("PGUSER", "postgres"), ("PGDATABASE", "postgres")]);
    command.env("PGPORT", cluster.port.to_string());
    command
}

/// Runs one of the Python checks in this folder against `cluster`.
fn check_python(cluster: &Cluster, file: &str, case: &str) {
    let mut python = client(cluster, process::sandbox("SANDBOX_WORK").join("python/bin/python"));
    python.env("PYTHONPATH", repository("examples/clients")).env("PYTHONDONTWRITEBYTECODE", "1");
    assert_eq!(run(python.arg(repository(CHECKS).join(file)).arg(case)), CHECKED);
}

fn check_node_postgres(cluster: &Cluster, case: &str) {
    cluster.session().run(ORDERS);
    let mut node = client(cluster, "node");
    node.env("NODE_PATH", process::sandbox("SANDBOX_WORK").join("node/node_modules"));
    assert_eq!(run(node.arg(repository(CHECKS).join("check_node.cjs")).arg(case)), CHECKED);
}

#[test]
fn sqlalchemy() {
    with_feed_guard(Cluster::ready(""), |it| check_python(it, "check_sqlalchemy.py", "all"));
}

#[test]
fn alembic() {
    check_python(&Cluster::ready(""), "check_alembic.py", "all");
}

#[test]
fn django() {
    with_feed_guard(Cluster::ready(""), |it| check_python(it, "check_django.py", "all"));
}

/// The checks get the published vectors, and some more from a server with a random key.
#[test]
fn public_ids_in_python_and_javascript() {
    let cluster = Cluster::ready("");
    let mut db = cluster.session();
    db.run("SELECT snowflake_create_public_id_key()");
    let random = db.run(
        "SELECT concat_ws(',', encode(key, 'hex'), 'a_b', id, snowflake_public_id(id, 'a_b'))
         FROM snowflake_id_keys.public_id, generate_series(1, 500) n, hashint8extended(n, 0) id",
    );
    let vectors = cluster.home().join("vectors.csv");
    fs::write(&vectors, read("pgrx-tests/data/public_ids.csv") + &random).unwrap();

    check_python(&cluster, "check_public_ids.py", "vectors.csv");
    let check = repository(CHECKS).join("check_public_ids.mjs");
    assert_eq!(run(client(&cluster, "node").arg(check).arg(vectors)), CHECKED);
}

#[test]
fn node_postgres() {
    with_feed_guard(Cluster::ready(""), |cluster| check_node_postgres(cluster, "all"));
    check_node_postgres(&Cluster::ready("snowflake_id.layout = js53"), "js53");
}
