//! A connection that speaks text and panics on surprises.

use std::io::Write;
use std::sync::{Arc, Mutex};

use postgres::error::DbError;
use postgres::{Client, Config, NoTls, SimpleQueryMessage};

/// One backend.
pub struct Session {
    /// The connection itself.
    pub client: Client,
    notices: Arc<Mutex<Vec<String>>>,
}

impl Session {
    /// Connects. `extra` holds further connection parameters, such as `user=app`.
    pub fn open(port: u16, extra: &str) -> Result<Self, postgres::Error> {
        let notices = Arc::<Mutex<Vec<String>>>::default();
        let sink = notices.clone();
        let text = format!("host=127.0.0.1 port={port} user=postgres dbname=postgres {extra}");
        let mut config: Config = text.parse()?;
        config.notice_callback(move |notice| sink.lock().unwrap().push(notice.to_string()));
        Ok(Self { client: config.connect(NoTls)?, notices })
    }

    /// Runs SQL. Returns a line for each row, with `|` between columns and nothing for NULL.
    pub fn try_run(&mut self, sql: &str) -> Result<String, postgres::Error> {
        let mut lines = Vec::new();
        for message in self.client.simple_query(sql)? {
            if let SimpleQueryMessage::Row(row) = message {
                let columns: Vec<_> = (0..row.len()).map(|n| row.get(n).unwrap_or("")).collect();
                lines.push(columns.join("|"));
            }
        }
        Ok(lines.join("\n"))
    }

    /// Runs SQL that must succeed.
    #[track_caller]
    pub fn run(&mut self, sql: &str) -> String {
        match self.try_run(sql) {
            Ok(rows) => rows,
            // The stand-in's files have thousands of lines.
            Err(error) => panic!("{sql:.3000}\n{error:?}"),
        }
    }

    /// Runs SQL that must return exactly these rows.
    #[track_caller]
    pub fn expect(&mut self, sql: &str, rows: &str) {
        assert_eq!(self.run(sql), rows, "{sql}");
    }

    /// Runs SQL that returns one number.
    #[track_caller]
    pub fn number(&mut self, sql: &str) -> i64 {
        self.run(sql).parse().unwrap()
    }

    /// Whether the server was built with ICU. Some builds before 17 are not. A later one must be, so
    /// that the checks which need ICU always run there.
    pub fn has_icu(&mut self) -> bool {
        let has_icu =
            self.number("SELECT count(*) FROM pg_collation WHERE collname = 'tr-x-icu'") > 0;
        if !has_icu {
            assert!(self.number("SHOW server_version_num") < 170_000, "this server lacks ICU");
            // The output of `eprintln!` is hidden when a test passes.
            let notice = b"this server lacks ICU, so the checks that need it are left out\n";
            std::io::stderr().write_all(notice).unwrap();
        }
        has_icu
    }

    /// Runs SQL that returns a number in each row.
    #[track_caller]
    pub fn numbers(&mut self, sql: &str) -> Vec<i64> {
        self.run(sql).lines().map(|line| line.parse().unwrap()).collect()
    }

    /// Generates an ID.
    #[track_caller]
    pub fn next_id(&mut self) -> i64 {
        self.number("SELECT snowflake_next()")
    }

    /// Runs SQL that must fail with this SQLSTATE, and with `text` in its message, detail or hint.
    #[track_caller]
    pub fn fails(&mut self, sql: &str, sqlstate: &str, text: &str) -> DbError {
        let error = match self.try_run(sql) {
            Ok(rows) => panic!("{sql}\nshould fail, but gave {rows}"),
            Err(error) => {
                error.as_db_error().cloned().unwrap_or_else(|| panic!("{sql}\n{error:?}"))
            }
        };
        assert!(
            error.code().code() == sqlstate && error.to_string().contains(text),
            "{sql}\nshould fail with {sqlstate} and \"{text}\", not {}: {error}",
            error.code().code()
        );
        error
    }

    /// Checks that no ID comes, and that `snowflake_status` knows.
    #[track_caller]
    pub fn refuses(&mut self, sqlstate: &str, text: &str) -> DbError {
        let error = self.fails("SELECT snowflake_next()", sqlstate, text);
        self.expect("SELECT healthy, problem <> '' FROM snowflake_status", "f|t");
        error
    }

    /// Takes the notices and warnings received so far.
    pub fn notices(&mut self) -> String {
        std::mem::take(&mut *self.notices.lock().unwrap()).join("\n")
    }

    /// Changes one of the extension's settings, and waits until this session has reloaded.
    #[track_caller]
    pub fn configure(&mut self, name: &str, value: &str) {
        if crate::product::on_stand_in() {
            return self.configure_stand_in(name, value);
        }
        self.run("LOAD 'snowflake_id'");
        self.run(&format!("ALTER SYSTEM SET snowflake_id.{name} = '{value}'"));
        self.reload();
    }

    /// Reloads the configuration, and waits until this session has it.
    #[track_caller]
    pub fn reload(&mut self) {
        const LOADED: &str = "SELECT pg_conf_load_time()";
        let before = self.run(LOADED);
        self.run("SELECT pg_reload_conf()");
        crate::wait_for("the reload", || self.run(LOADED) != before);
    }
}
