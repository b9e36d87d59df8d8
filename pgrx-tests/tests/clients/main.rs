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
use std::process::Command;

use cluster_tests::cluster::Cluster;
use cluster_tests::process::{self, run};
use cluster_tests::{ORDERS, repository};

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

#[test]
fn node_postgres() {
    with_feed_guard(Cluster::ready(""), |cluster| check_node_postgres(cluster, "all"));
    check_node_postgres(&Cluster::ready("snowflake_id.layout = js53"), "js53");
}
