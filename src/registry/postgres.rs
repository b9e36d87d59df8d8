//! A registry in one table of a PostgreSQL database, which needs no extension.
//!
//! Each worker ID has a row, and a swap is an `UPDATE` that checks the row's version. A committed
//! write is trusted never to be lost.

use std::time::Duration;

use super::conninfo::Conninfo;
use crate::id::lease::registry::{LeaseError, Record, Registry, RegistryContents};
use crate::pg::libpq::{Connection, Failure, Rows};

const UNDEFINED_TABLE: &str = "42P01";

/// Two servers that create the table at once would collide in the catalog, hence the lock.
const CREATE: &str = "
    SELECT pg_advisory_xact_lock(hashtext('snowflake_id_leases'));
    CREATE TABLE IF NOT EXISTS public.snowflake_id_leases (
        worker_id integer PRIMARY KEY,
        holder text NOT NULL,
        from_ms bigint NOT NULL,
        until_ms bigint NOT NULL,
        expires_ms bigint NOT NULL,
        version bigint NOT NULL
    )";

/// Returns the registry's clock beside each record, or one row with only the clock.
const READ: &str = "
    SELECT (extract(epoch FROM now()) * 1000)::bigint,
           worker_id, holder, from_ms, until_ms, expires_ms, version
    FROM (SELECT) clock LEFT JOIN public.snowflake_id_leases ON true";

/// A connection to the database that has the table.
pub struct Table {
    connection: Connection,
    timeout: Duration,
}

impl Table {
    /// Connects. The registry will end a statement of ours after `timeout`.
    pub fn connect(conninfo: &Conninfo, timeout: Duration) -> Result<Self, LeaseError> {
        Ok(Self { connection: conninfo.connect()?, timeout })
    }

    /// Runs `sql` and its settings as one message, which PostgreSQL runs as one transaction. So a
    /// paused server never holds a lock on the table, and leaves no setting behind in a session that
    /// a pooler hands to another client.
    fn run(&mut self, sql: &str) -> Result<Rows, Failure> {
        self.connection.run(&format!(
            "SET TRANSACTION ISOLATION LEVEL READ COMMITTED; SET LOCAL search_path = pg_catalog;
             SET LOCAL synchronous_commit = on; SET LOCAL client_min_messages = warning;
             SET LOCAL statement_timeout = {}; {sql}",
            self.timeout.as_millis()
        ))
    }
}

fn failed(failure: Failure) -> LeaseError {
    LeaseError::Unavailable(failure.message)
}

fn decode(rows: &Rows) -> Option<RegistryContents> {
    let mut contents = RegistryContents::default();
    for row in rows {
        let number = |column: usize| row.get(column)?.as_ref()?.parse::<i64>().ok();
        contents.registry_now = number(0)?;
        if let Some(worker) = row.get(1)? {
            let (from, until, expires, version) = (number(3)?, number(4)?, number(5)?, number(6)?);
            let record = Record { holder: row.get(2)?.clone()?, from, until, expires, version };
            contents.records.insert(worker.parse().ok()?, record);
        }
    }
    Some(contents)
}

impl Registry for Table {
    fn read(&mut self) -> Result<RegistryContents, LeaseError> {
        let rows = match self.run(READ) {
            Err(failure) if failure.sqlstate == UNDEFINED_TABLE => {
                self.run(CREATE).and_then(|_| self.run(READ))
            }
            rows => rows,
        };
        decode(&rows.map_err(failed)?).ok_or_else(|| {
            LeaseError::Refused("a row of snowflake_id_leases has a null or a wrong type".into())
        })
    }

    fn swap(
        &mut self,
        worker: i32,
        old: Option<&Record>,
        new: &Record,
    ) -> Result<bool, LeaseError> {
        let Record { holder, from, until, expires, version } = new;
        let holder = self.connection.literal(holder).map_err(failed)?;
        let columns = "holder, from_ms, until_ms, expires_ms, version";
        let values = format!("{holder}, {from}, {until}, {expires}, {version}");
        let statement = match old {
            None => format!(
                "INSERT INTO public.snowflake_id_leases (worker_id, {columns})
                 VALUES ({worker}, {values}) ON CONFLICT DO NOTHING RETURNING true"
            ),
            Some(Record { version: old, .. }) => format!(
                "UPDATE public.snowflake_id_leases SET ({columns}) = ({values})
                 WHERE worker_id = {worker} AND version = {old} RETURNING true"
            ),
        };
        let rows = self.run(&statement).map_err(failed)?;
        // If the wait for a synchronous standby is cancelled, PostgreSQL reports success with a
        // warning, and a failover could still lose the write. The warning has no SQLSTATE of its
        // own and its text is translated, so any warning counts. Reading the record back grants
        // nothing either: a lease is used only after a swap, whose commit covers all earlier ones.
        if let Some(warning) = self.connection.last_warning() {
            return Err(LeaseError::Unavailable(format!("it did not confirm a write: {warning}")));
        }
        Ok(rows.len() == 1)
    }
}
