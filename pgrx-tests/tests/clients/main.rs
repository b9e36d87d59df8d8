//! The recipes in `examples/clients/`, with the real libraries. Run with `make test-clients`.

mod adoption;
mod more;

use std::ffi::OsStr;
use std::process::Command;
use std::thread;

use cluster_tests::cluster::Cluster;
use cluster_tests::process::{self, Daemon, run, server_command, write_for_server};
use cluster_tests::session::Session;
use cluster_tests::{ORDERS, duplicates, eventually, read, repository, rising};

const CHECKS: &str = "pgrx-tests/tests/clients";

/// What a check prints when it gets to its end.
const CHECKED: &str = "checked\n";

/// A program that runs in the cluster's folder, and finds it through libpq's variables.
fn client(cluster: &Cluster, program: impl AsRef<OsStr>) -> Command {
    let [bin, path] = ["SANDBOX_BIN", "PATH"].map(process::sandbox);
    let mut command = Command::new(program);
    command.current_dir(cluster.home()).env_clear();
    command.env("PATH", format!("{}:{}", bin.display(), path.display()));
    command.envs([("PGHOST", "127.0.0.1"), ("PGUSER", "postgres"), ("PGDATABASE", "postgres")]);
    command.env("PGPORT", cluster.port.to_string());
    command
}

/// Runs one of the Python or JavaScript checks in this folder against `cluster`.
fn check(cluster: &Cluster, file: &str, arguments: &[&str]) {
    let (work, recipes) = (process::sandbox("SANDBOX_WORK"), repository("examples/clients"));
    let program =
        if file.ends_with(".py") { work.join("python/bin/python") } else { "node".into() };
    let mut command = client(cluster, program);
    command.env("NODE_PATH", work.join("node/node_modules"));
    command.env("PYTHONPATH", recipes).env("PYTHONDONTWRITEBYTECODE", "1");
    assert_eq!(run(command.arg(repository(CHECKS).join(file)).args(arguments)), CHECKED);
}

#[test]
fn sqlalchemy() {
    check(&Cluster::ready(""), "check_sqlalchemy.py", &[]);
}

#[test]
fn django() {
    check(&Cluster::ready(""), "check_django.py", &[]);
}

#[test]
fn node_postgres() {
    for layout in ["twitter", "js53"] {
        let cluster = Cluster::ready(&format!("snowflake_id.layout = {layout}"));
        cluster.session().run(ORDERS);
        check(&cluster, "check_node.cjs", &[layout]);
    }
}

#[test]
fn pgbouncer_in_transaction_mode() {
    let cluster = Cluster::ready("");
    cluster.session().run(ORDERS);
    let port = process::free_port();
    let settings = format!(
        "{}listen_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\nauth_type = any\n\
         [databases]\n\
         postgres = host=127.0.0.1 port={1} user=postgres pool_size=3\n\
         single = host=127.0.0.1 port={1} user=postgres dbname=postgres pool_size=1\n",
        read("examples/clients/pgbouncer.ini"),
        cluster.port
    );
    write_for_server(&cluster.home().join("pgbouncer.ini"), settings);
    let mut pgbouncer = server_command("pgbouncer", cluster.home());
    let _pgbouncer = Daemon::start(pgbouncer.arg("pgbouncer.ini"), &cluster.home().join("log"));
    let connect = |extra| eventually("PgBouncer", || Session::open(port, extra).ok());

    const INSERT: &str = "INSERT INTO orders DEFAULT VALUES RETURNING id";
    let clients = [""; 8].map(connect).map(|mut db| {
        thread::spawn(move || (0..200).map(|_| db.number(INSERT)).collect::<Vec<_>>())
    });
    let ids = clients.map(|client| client.join().unwrap());
    assert!(ids.iter().all(|ids| rising(ids)));
    assert_eq!(duplicates(ids.concat()), 0);

    // What the docs warn of: after its transaction, a client may be told another client's ID.
    let [mut first, mut second] = ["dbname=single"; 2].map(connect);
    first.number(INSERT);
    let theirs = second.number(INSERT);
    assert_eq!(first.number("SELECT snowflake_last()"), theirs);
}
