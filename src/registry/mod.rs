//! The background worker that leases this server's worker ID.
//!
//! The worker runs the protocol of [`crate::id::lease`] against a real registry, and puts the lease
//! in shared memory. Backends read it there, and never touch the network.
//!
//! - `url_source`, `address` and `conninfo` get from the settings to a connection.
//! - `postgres` and `redis` are the two kinds of registry, and `store` has what they share.
//! - `request_threads` puts a time limit on each request.

mod address;
mod conninfo;
mod postgres;
mod redis;
mod request_threads;
mod store;
mod url_source;

use std::mem::discriminant;
use std::time::Duration;

use self::request_threads::{RegistryConnection, RequestThreads};
use self::url_source::UrlSource;
use crate::id::generator::environment::Environment;
use crate::id::generator::host::Host;
use crate::id::lease::claim::LeaseClient;
use crate::id::lease::registry::LeaseError;
use crate::pg::{background_worker, guc};
use crate::server::backend::Backend;
use crate::server::settings;

/// How often the worker checks whether the clock or the IDs have run through the lease.
const CHECK_INTERVAL: Duration = Duration::from_millis(250);

/// The longest pause after a renewal that has failed.
const RETRY_INTERVAL: Duration = Duration::from_secs(1);

/// The shortest timeout of a request.
const MIN_TIMEOUT: Duration = Duration::from_millis(500);

/// The longest timeout of a request.
const MAX_TIMEOUT: Duration = Duration::from_secs(5);

/// The limit on connecting to all hosts of a URL together. libpq's own limit is for each address.
const MAX_CONNECT_TIME: Duration = Duration::from_secs(300);

/// Registers the background worker if a registry is set.
///
/// If the settings are wrong, no worker starts, and each call for an ID reports the mistake.
pub fn init() {
    if let Ok(Some(setting)) = settings::registry() {
        let ttl = settings::lease_ttl();
        let timeout = (ttl / 6).clamp(MIN_TIMEOUT, MAX_TIMEOUT);
        // The name is made in the postmaster. So a restarted worker keeps it, and a server that
        // starts from a copy of the data directory gets another.
        let holder = format!("{}/{:016x}", background_worker::host_and_port(), Backend.random());
        let lease_worker = LeaseWorker {
            client: LeaseClient::new(holder, ttl.as_millis() as i64),
            url_source: UrlSource::new(setting),
            threads: RequestThreads::default(),
            ttl,
            timeout,
            last_outcome: None,
            last_duration: Duration::ZERO,
        };
        let connect_timeout = timeout;
        background_worker::register("snowflake_id lease", connect_timeout, || lease_worker.run());
    }
}

/// What the background worker keeps in its own process.
struct LeaseWorker {
    client: LeaseClient,
    url_source: UrlSource,
    threads: RequestThreads,
    ttl: Duration,
    /// The timeout of each request of a renewal.
    timeout: Duration,
    /// The worker ID that the last renewal got, or why it got none.
    last_outcome: Option<Result<i32, LeaseError>>,
    /// How long the last renewal took.
    last_duration: Duration,
}

impl LeaseWorker {
    /// Renews the lease until the server shuts down, and then releases it.
    fn run(mut self) {
        // This closure and the sleep below return no error in a real server.
        let _ = Backend.with_state(|state| {
            state.renewal.pid = std::process::id() as i32;
            Ok(())
        });
        let mut due = Duration::ZERO;
        while !background_worker::is_stopping() {
            if self.threads.too_many_stuck_requests() {
                // After this returns, the process exits with status 1. The postmaster then starts a
                // new worker, which has none of the stuck threads.
                return;
            }
            let now = Backend.monotonic();
            let reloaded = guc::reload_if_pending();
            if reloaded {
                self.url_source.read();
            }
            if reloaded || now >= due || self.lease_needs_extending() {
                self.renew();
                due = now
                    + if self.last_renewal_worked() {
                        self.ttl / 3
                    } else {
                        RETRY_INTERVAL.min(self.ttl / 3)
                    };
            }
            if !background_worker::is_stopping() {
                let _ = Backend.sleep(due.saturating_sub(Backend.monotonic()).min(CHECK_INTERVAL));
            }
        }
        self.release();
    }

    fn last_renewal_worked(&self) -> bool {
        matches!(self.last_outcome, Some(Ok(_)))
    }

    fn lease_needs_extending(&self) -> bool {
        let ttl = self.client.ttl;
        self.last_renewal_worked()
            && Backend.with_state(|it| it.lease_needs_extending(&Backend, ttl)) == Ok(true)
    }

    fn with_connection<T>(
        &mut self,
        connect_timeout: Duration,
        timeout: Duration,
        f: impl FnOnce(&mut LeaseClient, &mut RegistryConnection) -> Result<T, LeaseError>,
    ) -> Result<T, LeaseError> {
        let address = self.url_source.address()?;
        let result = self
            .threads
            .with_connection(address, connect_timeout, timeout, |it| f(&mut self.client, it));
        result.map_err(|error| self.url_source.explain(error))
    }

    fn renew(&mut self) {
        let start = Backend.monotonic();
        let lease = self.with_connection(MAX_CONNECT_TIME, self.timeout, |client, registry| {
            client.renew(&Backend, registry)
        });
        // A request that was cut short by a shutdown says nothing about the registry.
        if !background_worker::is_stopping() {
            self.last_duration = Backend.monotonic() - start;
            self.report(lease.map(|lease| lease.worker));
        }
    }

    /// Shows a failure in `snowflake_status`, and logs an outcome only if it is news.
    fn report(&mut self, outcome: Result<i32, LeaseError>) {
        let text = outcome.as_ref().err().map(LeaseError::to_string).unwrap_or_default();
        // A restarted worker has no last outcome, but shared memory still has the last error.
        let text_is_new = Backend.with_state(|state| Ok(state.lease.set_error(&text))) == Ok(true);
        match &outcome {
            Ok(worker) if self.last_outcome != Some(Ok(*worker)) => {
                let holder = &self.client.holder;
                pgrx::log!("snowflake_id: leased worker ID {worker} as \"{holder}\"");
            }
            Err(error) if text_is_new && !self.last_failed_like(error) => {
                pgrx::warning!("snowflake_id: could not lease a worker ID: {text}");
            }
            _ => {}
        }
        self.last_outcome = Some(outcome);
    }

    /// Whether the last renewal failed with the same kind of error. The text can change with every
    /// retry, so one outage is logged only once, and `snowflake_status` has the latest text.
    fn last_failed_like(&self, error: &LeaseError) -> bool {
        matches!(&self.last_outcome, Some(Err(last)) if discriminant(last) == discriminant(error))
    }

    /// Releases the lease at shutdown, if that can be done quickly. Otherwise the lease expires.
    fn release(&mut self) {
        if matches!(self.last_outcome, Some(Err(LeaseError::Unavailable(_)))) {
            return;
        }
        let Ok(Some(lease)) = Backend.with_state(|state| Ok(state.give_up_lease(&Backend))) else {
            return;
        };
        // The registry gets a few times as long as the last renewal took, connecting included.
        let timeout = (self.last_duration * 3).clamp(MIN_TIMEOUT, self.last_duration + MAX_TIMEOUT);
        let released = self
            .with_connection(timeout, timeout, |client, registry| client.release(registry, lease));
        if let Err(error) = released {
            pgrx::log!("snowflake_id: could not release worker ID {}: {error}", lease.worker);
        }
    }
}
