//! Where every adoption test gets its database.

use std::sync::Once;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use cluster_tests::cluster::Cluster;
use cluster_tests::session::Session;

const ROLES: &str =
    r#"CREATE ROLE owner LOGIN; CREATE ROLE "View Owner" ROLE owner; CREATE ROLE reader"#;

/// A test's own database.
pub struct Database {
    /// `None` for a database on the server that the tests share.
    own_server: Option<Cluster>,
    name: String,
}

impl Database {
    /// A new database on the shared server, in which nothing is installed.
    pub fn blank() -> Self {
        static CREATE_ROLES: Once = Once::new();
        static COUNT: AtomicU32 = AtomicU32::new(0);
        let mut admin = Cluster::shared().session();
        CREATE_ROLES.call_once(|| _ = admin.run(ROLES));
        let name = format!("adopt_{}", COUNT.fetch_add(1, Relaxed));
        admin.run(&format!("CREATE DATABASE {name}"));
        Self { own_server: None, name }
    }

    /// The server that the database is on.
    pub fn server(&self) -> &Cluster {
        self.own_server.as_ref().unwrap_or_else(|| Cluster::shared())
    }

    /// The server of a database from [`as_owner_alone`].
    pub fn own_server(&mut self) -> &mut Cluster {
        self.own_server.as_mut().expect("the server is not shared")
    }

    /// A superuser's session.
    pub fn session(&self) -> Session {
        self.session_with("")
    }

    /// A session with further connection parameters.
    pub fn session_with(&self, extra: &str) -> Session {
        self.server().session_with(&format!("dbname={} {extra}", self.name))
    }

    /// Feeds psql a script that must succeed, and returns its output.
    #[track_caller]
    pub fn psql(&self, options: &[&str], script: &str) -> String {
        self.server().psql(&[&["-d", &self.name], options].concat(), script)
    }

    /// Feeds psql a script, going on after errors. Returns all that it printed.
    pub fn psql_despite_errors(&self, user: &str, script: &str) -> String {
        // The last statement fails, so that the errors and notices come back too.
        let script =
            format!("\\set ON_ERROR_STOP off\n{script}\n\\set ON_ERROR_STOP on\nSELECT 1 / 0;");
        self.server().try_psql(&["-d", &self.name, "-U", user], &script).unwrap_err()
    }

    /// A plain-text dump.
    pub fn dump(&self, options: &[&str]) -> String {
        self.server().dump(&[&["-d", &self.name], options].concat())
    }

    /// Lets the tests' roles create objects, and connects as one of them.
    fn with_owners_session(self) -> (Self, Session) {
        self.session().run(&format!(
            r#"GRANT CREATE ON SCHEMA public TO owner, "View Owner"; GRANT CREATE ON DATABASE {} TO owner"#,
            self.name
        ));
        let db = self.session_with("user=owner");
        (self, db)
    }
}

/// A new database, and a session of an ordinary role that can create tables in it.
pub fn as_owner() -> (Database, Session) {
    let database = Database::blank();
    database.session().install();
    database.with_owners_session()
}

/// Like [`as_owner`], on a server of its own. This is for a test that changes roles or settings,
/// counts the server's IDs, reads its log or stops it.
pub fn as_owner_alone() -> (Database, Session) {
    as_owner_alone_with("")
}

/// Like [`as_owner_alone`], with further lines for `postgresql.conf`.
pub fn as_owner_alone_with(settings: &str) -> (Database, Session) {
    let server = Cluster::ready(settings);
    server.session().run(ROLES);
    Database { own_server: Some(server), name: "postgres".into() }.with_owners_session()
}
