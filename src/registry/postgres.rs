//! A registry in one table of a PostgreSQL database, which needs no extension.

use std::time::Duration;

use native_tls::{Certificate, TlsConnector};
use postgres::config::SslMode;
use postgres::error::SqlState;
use postgres::types::ToSql;
use postgres::{Client, Config, Row};
use postgres_native_tls::MakeTlsConnector;

use super::store::{bad_url, causes, unavailable};
use crate::id::lease::record::{Pool, Record, Registry, Trouble};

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

const READ: &str = "
    SELECT worker_id, holder, from_ms, until_ms, expires_ms, version
    FROM public.snowflake_id_leases";

const INSERT: &str = "
    INSERT INTO public.snowflake_id_leases (worker_id, holder, from_ms, until_ms, expires_ms, version)
    VALUES ($1, $2, $3, $4, $5, $6) ON CONFLICT DO NOTHING";

const UPDATE: &str = "
    UPDATE public.snowflake_id_leases
    SET holder = $2, from_ms = $3, until_ms = $4, expires_ms = $5, version = $6
    WHERE worker_id = $1 AND version = $7";

/// A connection to the database that has the table.
pub struct Table(Client);

impl Table {
    /// Connects, giving `sslmode` and `sslrootcert` the meaning that they have in libpq.
    pub fn connect(url: &str, timeout: Duration) -> Result<Self, Trouble> {
        let (base, query) = url.split_once('?').unwrap_or((url, ""));
        let (mut mode, mut root, mut others) = (None, None, Vec::new());
        for pair in query.split('&') {
            match url::form_urlencoded::parse(pair.as_bytes()).next() {
                Some((key, value)) if key == "sslmode" => mode = Some(value),
                Some((key, value)) if key == "sslrootcert" => root = Some(value),
                _ => others.push(pair),
            }
        }
        let config = format!("{base}?{}", others.join("&")).parse::<Config>();
        let mut config = config.map_err(|error| bad_url(&causes(&error)))?;
        let (mode, tls) = tls(mode.as_deref(), root.as_deref())?;
        config.ssl_mode(mode).connect_timeout(timeout).tcp_user_timeout(timeout);
        config
            .keepalives_idle(timeout.max(Duration::from_secs(1)))
            .application_name("snowflake_id");

        let mut client = config.connect(tls).map_err(failed)?;
        // Each request is one statement, so a paused server never holds a lock on the table.
        let session = format!(
            "SET search_path = pg_catalog; SET synchronous_commit = on;
             SET default_transaction_isolation = 'read committed'; SET statement_timeout = {}",
            timeout.as_millis()
        );
        client.batch_execute(&session).map_err(failed)?;
        Ok(Self(client))
    }
}

fn tls(mode: Option<&str>, root: Option<&str>) -> Result<(SslMode, MakeTlsConnector), Trouble> {
    let default = if root == Some("system") { "verify-full" } else { "prefer" };
    let mode = mode.unwrap_or(default);
    let required = match mode {
        "disable" => SslMode::Disable,
        "allow" | "prefer" => SslMode::Prefer,
        "require" | "verify-ca" | "verify-full" => SslMode::Require,
        _ => {
            return Err(bad_url(
                "sslmode must be disable, prefer, require, verify-ca or verify-full",
            ));
        }
    };
    let mut tls = TlsConnector::builder();
    tls.danger_accept_invalid_certs(!mode.starts_with("verify") && root.is_none());
    tls.danger_accept_invalid_hostnames(mode != "verify-full");
    if let Some(path) = root.filter(|&path| path != "system") {
        let unreadable =
            |cause| bad_url(&format!("could not read sslrootcert \"{path}\": {cause}"));
        let pem = std::fs::read(path).map_err(|error| unreadable(error.to_string()))?;
        let roots =
            Certificate::stack_from_pem(&pem).map_err(|error| unreadable(error.to_string()))?;
        tls.disable_built_in_roots(true);
        for root in roots {
            tls.add_root_certificate(root);
        }
    }
    Ok((required, MakeTlsConnector::new(tls.build().map_err(|error| unavailable(&error))?)))
}

fn failed(error: postgres::Error) -> Trouble {
    unavailable(&error)
}

fn record(row: &Row) -> Result<(i32, Record), postgres::Error> {
    let (holder, from, until) = (row.try_get(1)?, row.try_get(2)?, row.try_get(3)?);
    let (expires, version) = (row.try_get(4)?, row.try_get(5)?);
    Ok((row.try_get(0)?, Record { holder, from, until, expires, version }))
}

impl Registry for Table {
    fn read(&mut self) -> Result<Pool, Trouble> {
        let rows = match self.0.query(READ, &[]) {
            Err(error) if error.code() == Some(&SqlState::UNDEFINED_TABLE) => {
                self.0.batch_execute(CREATE).and_then(|()| self.0.query(READ, &[]))
            }
            rows => rows,
        };
        let records = rows.and_then(|rows| rows.iter().map(record).collect()).map_err(failed)?;
        let now = self.0.query_one("SELECT (extract(epoch FROM now()) * 1000)::bigint", &[]);
        Ok(Pool { now: now.map_err(failed)?.get(0), restarted: None, records })
    }

    fn swap(&mut self, worker: i32, old: Option<&Record>, new: &Record) -> Result<bool, Trouble> {
        let Record { holder, from, until, expires, version } = new;
        let mut values: Vec<&(dyn ToSql + Sync)> =
            vec![&worker, holder, from, until, expires, version];
        if let Some(old) = old {
            values.push(&old.version);
        }
        let statement = if old.is_some() { UPDATE } else { INSERT };
        Ok(self.0.execute(statement, &values).map_err(failed)? == 1)
    }
}
