//! Leased worker IDs. One suite runs against both kinds of registry.

mod addresses;
mod failover;
mod file;
mod handover;
mod outages;
mod pool;
mod postgres;
mod reserving;
mod tls;
mod waiting;

use cluster_tests::cluster::Cluster;
use cluster_tests::process::{Signal, write_for_server};
use cluster_tests::redis::Redis;
use cluster_tests::session::Session;
use cluster_tests::{eventually, wait_for};

pub const PASSWORD: &str = "s3cret/p@ss";
const ENCODED_PASSWORD: &str = "s3cret%2Fp%40ss";

/// A registry server that asks for [`PASSWORD`].
pub enum Registry {
    Postgres(Cluster),
    Redis(Redis),
}

impl Registry {
    pub fn postgres() -> Self {
        let mut cluster = Cluster::blank();
        let rules = "host all leases 127.0.0.1/32 scram-sha-256\nhost all all 127.0.0.1/32 trust\n";
        write_for_server(&cluster.data().join("pg_hba.conf"), rules);
        cluster.start();
        cluster.session().run(&format!("CREATE ROLE leases LOGIN PASSWORD '{PASSWORD}'"));
        cluster.session().run("CREATE DATABASE leases OWNER leases");
        Self::Postgres(cluster)
    }

    pub fn redis() -> Self {
        Self::Redis(Redis::new(&["--requirepass", PASSWORD]))
    }

    fn cluster(&self) -> &Cluster {
        let Self::Postgres(cluster) = self else { panic!("the registry is Redis") };
        cluster
    }

    /// Makes each new connection to a PostgreSQL registry take this many seconds.
    fn delay_logins(&self, seconds: u32) {
        let mut db = self.cluster().session();
        db.run(&format!("ALTER SYSTEM SET pre_auth_delay = {seconds}"));
        db.reload();
    }

    fn url(&self) -> String {
        match self {
            Self::Postgres(it) => {
                format!("postgresql://leases:{ENCODED_PASSWORD}@127.0.0.1:{}/leases", it.port)
            }
            Self::Redis(it) => format!("redis://:{ENCODED_PASSWORD}@127.0.0.1:{}", it.port),
        }
    }

    /// A server that leases worker ID 1 for 3 s at a time, unless `settings` say otherwise.
    pub fn server(&self, settings: &str) -> Cluster {
        Cluster::faked(&format!("{}\n{settings}", leasing(&self.url())))
    }

    fn stop(&mut self) {
        match self {
            Self::Postgres(it) => it.stop(Signal::SIGQUIT),
            Self::Redis(it) => it.kill(),
        }
    }

    fn start(&mut self) {
        match self {
            Self::Postgres(it) => it.start(),
            Self::Redis(it) => it.start(),
        }
    }

    fn signal(&self, signal: Signal) {
        match self {
            Self::Postgres(it) => it.signal_all(signal),
            Self::Redis(it) => it.signal(signal),
        }
    }

    /// Who holds a worker ID, read as the docs say to.
    fn holder(&self, worker: i32) -> String {
        match self {
            Self::Postgres(it) => it
                .session_with("dbname=leases")
                .run(&format!("SELECT holder FROM snowflake_id_leases WHERE worker_id = {worker}")),
            Self::Redis(it) => {
                let record =
                    it.command(PASSWORD, &["HGET", "snowflake_id:leases", &worker.to_string()]);
                record.split(' ').nth(4).unwrap_or_default().into()
            }
        }
    }
}

fn leasing(url: &str) -> String {
    format!(
        "shared_preload_libraries = 'snowflake_id'\nsnowflake_id.lease_ttl = 3s\nsnowflake_id.registry = '{url}'"
    )
}

fn switch_to(server: &mut Cluster, url: &str) {
    server.configure(&leasing(url));
    server.restart(Signal::SIGINT);
}

const LEASE_END: &str = "SELECT lease_ends_at FROM snowflake_status";

#[track_caller]
fn wait_for_lease(db: &mut Session) {
    wait_for("a lease", || !db.run(LEASE_END).is_empty());
}

/// Waits for a renewal that began after this call: one that ends first may have been under way.
#[track_caller]
fn wait_for_renewal(db: &mut Session) {
    for _ in 0..2 {
        let before = db.run(LEASE_END);
        wait_for("a renewal", || db.run(LEASE_END) > before);
    }
}

/// The first ID, once the server has a lease.
#[track_caller]
pub fn first_id(db: &mut Session) -> i64 {
    eventually("a lease", || match db.try_run("SELECT snowflake_next()") {
        Ok(id) => Some(id.parse().unwrap()),
        Err(error) => {
            assert_eq!(error.code().map(|it| it.code()), Some("55000"), "{error:?}");
            None
        }
    })
}

const LEASE_WORKER: &str =
    "SELECT pid FROM pg_stat_activity WHERE backend_type = 'snowflake_id lease'";

/// Ends the lease worker, and waits for its successor.
///
/// This also puts the worker on the fake clock. Before PostgreSQL 16, the first one is forked inside
/// a signal handler, where libfaketime is switched off.
fn restart_lease_worker(db: &mut Session) {
    let pid = eventually("the worker", || db.numbers(LEASE_WORKER).pop());
    db.run(&format!("SELECT pg_terminate_backend({pid})"));
    wait_for("a new worker", || db.numbers(LEASE_WORKER).iter().any(|&it| it != pid));
}

#[track_caller]
pub fn wait_for_problem(db: &mut Session, text: &str) {
    wait_for(text, || db.run("SELECT problem FROM snowflake_status").contains(text));
}

/// Makes two tests of each `fn(Registry)`.
macro_rules! on_both {
    ($($name:ident),* $(,)?) => {
        $(mod $name {
            #[test]
            fn postgres() {
                super::$name(super::Registry::postgres());
            }

            #[test]
            fn redis() {
                super::$name(super::Registry::redis());
            }
        })*
    };
}
pub(crate) use on_both;
