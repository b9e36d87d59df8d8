//! Public IDs and their key. Most tests run on the extension and on the stand-in, as ordinary roles.
//!
//! The look-ups through a view are in `planner`.

mod convert;
mod copies;
mod key;
mod secrecy;

use cluster_tests::cluster::Cluster;
use cluster_tests::read;
use cluster_tests::session::Session;

/// The database `shop`, as the ordinary role that owns it.
const OWNER: &str = "user=owner dbname=shop";

/// The same database, as a role with no privileges of its own.
const APP: &str = "user=app dbname=shop";

/// The same database, as a superuser.
const ADMIN: &str = "dbname=shop";

const CREATE: &str = "SELECT snowflake_create_public_id_key()";

/// A key from the vectors, and what it makes of [`ENCODE`].
const KEY: &str = "000102030405060708090a0b0c0d0e0f";
const ONE: &str = "inv_6wybyw1d32x7nj7ae0qbe06kvp";

/// The other key from the vectors, and what it makes of [`ENCODE`].
const OTHER_KEY: &str = "000102030405060708090a0b0c0d0e0f101112131415161718191a1b1c1d1e1f";
const OTHER_ONE: &str = "inv_5vrex3p0s7fk53sxa7ehvv90ze";

const ENCODE: &str = "SELECT snowflake_public_id(1, 'inv')";

const NO_KEY: &str = "snowflake_create_public_id_key()";

#[derive(Clone, Copy, Debug, PartialEq)]
enum Product {
    Extension,
    StandIn,
}

impl Product {
    /// A server without a worker ID, on which `owner` has installed the product into `shop`.
    fn start(self) -> Cluster {
        let cluster = empty_shop();
        self.install(&mut cluster.session_with(OWNER));
        cluster
    }

    /// Like [`Product::start`], with the key [`KEY`].
    fn start_with_key(self) -> Cluster {
        let cluster = self.start();
        cluster.session_with(OWNER).run(&create(KEY));
        cluster
    }

    fn install(self, db: &mut Session) {
        match self {
            Self::Extension => db.run("CREATE EXTENSION snowflake_id"),
            Self::StandIn => {
                db.run(
                    r#"CREATE SCHEMA "Odd crypto" AUTHORIZATION owner; CREATE EXTENSION pgcrypto SCHEMA "Odd crypto""#,
                );
                db.run(&read("sql/stand_in.sql"))
            }
        };
    }
}

fn on_both(test: impl Fn(Product)) {
    for product in [Product::Extension, Product::StandIn] {
        eprintln!("on {product:?}");
        test(product);
    }
}

/// A server with the roles `owner` and `app`, and the empty database `shop`.
fn empty_shop() -> Cluster {
    let mut cluster = Cluster::blank();
    cluster.configure("wal_level = logical\nwal_retrieve_retry_interval = 100ms");
    cluster.start();
    let mut admin = cluster.session();
    admin.run("CREATE ROLE owner LOGIN; CREATE ROLE app LOGIN");
    admin.run("CREATE DATABASE shop OWNER owner");
    // As from PostgreSQL 15.
    cluster.session_with(ADMIN).run("ALTER SCHEMA public OWNER TO pg_database_owner");
    cluster
}

fn create(key: &str) -> String {
    format!(r"SELECT snowflake_create_public_id_key('\x{key}')")
}

fn replace(key: &str) -> String {
    format!(r"UPDATE snowflake_id_keys.public_id SET key = '\x{key}'")
}
