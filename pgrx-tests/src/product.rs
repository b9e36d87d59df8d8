//! What the tests of feeds, partitions and adoption run on: the extension, or the stand-in.
//!
//! `make test-stand-in` runs those tests a second time, with `TESTS_ON=stand-in`. It then leaves out each
//! test that has `extension_only` in its name or its module's name.

use std::process::Command;
use std::sync::LazyLock;

use crate::process::run;
use crate::session::Session;
use crate::{read, repository};

/// Whether this run tests the stand-in and its tools in the extension's place.
pub fn on_stand_in() -> bool {
    std::env::var("TESTS_ON").is_ok_and(|product| product == "stand-in")
}

/// The text of `stand_in_tools.sql`.
pub fn stand_in_tools() -> &'static str {
    static TOOLS: LazyLock<String> = LazyLock::new(|| {
        run(Command::new("scripts/stand-in").arg("tools").current_dir(repository("")))
    });
    &TOOLS
}

impl Session {
    /// Installs the product under test into the schema `public`. This must be a superuser's session.
    #[track_caller]
    pub fn install(&mut self) {
        self.install_in("public");
    }

    /// Like [`Session::install`], into an existing schema. `schema` is quoted as in SQL.
    #[track_caller]
    pub fn install_in(&mut self, schema: &str) {
        if !on_stand_in() {
            self.run(&format!("CREATE EXTENSION snowflake_id SCHEMA {schema}"));
            return;
        }
        let database = self.run("SELECT quote_ident(current_database())");
        if self.run("SELECT to_regrole('installer')").is_empty() {
            self.run("CREATE ROLE installer");
        }
        self.run(&format!(
            "BEGIN;
             ALTER DATABASE {database} OWNER TO installer;
             GRANT USAGE, CREATE ON SCHEMA {schema} TO installer;
             SET LOCAL ROLE installer;
             SET LOCAL search_path = {schema}"
        ));
        self.run(&read("sql/stand_in.sql"));
        self.run(stand_in_tools());
        // The server keeps the extension's settings as text, even without its library.
        self.run(
            "SELECT snowflake_id_internal.configure(
                 layout => current_setting('snowflake_id.layout', true),
                 worker_id => current_setting('snowflake_id.worker_id', true)::integer);
             COMMIT",
        );
    }

    /// Does on the stand-in what a change of one of the extension's settings does.
    #[track_caller]
    pub(crate) fn configure_stand_in(&mut self, name: &str, value: &str) {
        self.run(&match (name, value) {
            ("worker_id", "-1") => {
                "SELECT setval('snowflake_id_internal.worker_id', 0, false)".into()
            }
            _ => format!("SELECT snowflake_id_internal.configure({name} => '{value}')"),
        });
    }
}
