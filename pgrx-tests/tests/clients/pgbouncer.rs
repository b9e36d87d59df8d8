//! PgBouncer in transaction mode, with the example's settings.

use std::thread;

use cluster_tests::cluster::Cluster;
use cluster_tests::process::{self, Daemon, server_command, write_for_server};
use cluster_tests::session::Session;
use cluster_tests::{ORDERS, duplicates, eventually, read, rising};

const INSERT: &str = "INSERT INTO orders DEFAULT VALUES RETURNING id";

/// A running PgBouncer. Its database `postgres` has three server connections, and `single` has one.
pub struct PgBouncer {
    port: u16,
    _daemon: Daemon,
}

impl PgBouncer {
    pub fn start(cluster: &Cluster) -> Self {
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
        let daemon = Daemon::start(pgbouncer.arg("pgbouncer.ini"), &cluster.home().join("log"));
        Self { port, _daemon: daemon }
    }

    fn connect(&self, parameters: &str) -> Session {
        eventually("PgBouncer", || Session::open(self.port, parameters).ok())
    }

    /// Creates the table, and checks that eight clients at once get unique, rising keys.
    pub fn check_concurrent_inserts(&self) {
        self.connect("").run(ORDERS);
        let clients = [""; 8].map(|parameters| {
            let mut db = self.connect(parameters);
            thread::spawn(move || (0..200).map(|_| db.number(INSERT)).collect::<Vec<_>>())
        });
        let ids = clients.map(|client| client.join().unwrap());
        assert!(ids.iter().all(|ids| rising(ids)));
        assert_eq!(duplicates(ids.concat()), 0);
    }
}

#[test]
fn keys_are_unique_but_snowflake_last_can_be_another_clients() {
    let cluster = Cluster::ready("");
    let pgbouncer = PgBouncer::start(&cluster);
    pgbouncer.check_concurrent_inserts();

    let [mut first, mut second] = ["dbname=single"; 2].map(|it| pgbouncer.connect(it));
    first.number(INSERT);
    let id_of_second = second.number(INSERT);
    assert_eq!(first.number("SELECT snowflake_last()"), id_of_second);
}
