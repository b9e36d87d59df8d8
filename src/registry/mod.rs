//! The background worker that leases this server's worker ID.
//!
//! Backends never touch the network: they see the lease as one more limit in shared memory.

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
const POLL: Duration = Duration::from_millis(250);

/// The longest pause between attempts while there is trouble.
const RETRY: Duration = Duration::from_secs(1);

/// The least time that a request is given.
const MIN_TIMEOUT: Duration = Duration::from_millis(500);

/// The most time that a request is given.
const MAX_TIMEOUT: Duration = Duration::from_secs(5);

/// The most time that libpq is given for all hosts together. Its own limit is for each address.
const MAX_CONNECTING: Duration = Duration::from_secs(300);

/// Registers the worker if a registry is set. A mistake in that is reported by each call.
pub fn init() {
    if let Ok(Some(setting)) = settings::registry() {
        let ttl = settings::lease_ttl();
        let timeout = (ttl / 6).clamp(MIN_TIMEOUT, MAX_TIMEOUT);
        // Made in the postmaster: a restarted worker keeps it, and a copied data directory cannot.
        let holder = format!("{}/{:016x}", background_worker::address(), Backend.random());
        let lease_worker = LeaseWorker {
            client: LeaseClient::new(holder, ttl.as_millis() as i64),
            url_source: UrlSource::new(setting),
            threads: RequestThreads::default(),
            ttl,
            timeout,
            outcome: None,
            took: Duration::ZERO,
        };
        background_worker::register("snowflake_id lease", timeout, || lease_worker.run());
    }
}

/// The worker's own state.
struct LeaseWorker {
    client: LeaseClient,
    url_source: UrlSource,
    threads: RequestThreads,
    ttl: Duration,
    /// The time that each request of a renewal is given.
    timeout: Duration,
    /// The worker ID that the last renewal got, or why it got none.
    outcome: Option<Result<i32, LeaseError>>,
    /// How long the last renewal took.
    took: Duration,
}

impl LeaseWorker {
    fn run(mut self) {
        let _ = Backend.with_state(|state| {
            state.renewal.pid = std::process::id() as i32;
            Ok(())
        });
        let mut due = Duration::ZERO;
        while !background_worker::stopping() {
            if self.threads.too_many_stuck_requests() {
                return;
            }
            let now = Backend.monotonic();
            let reloaded = guc::reload_if_pending();
            if reloaded {
                self.url_source.read();
            }
            if reloaded || now >= due || self.lease_needs_extending() {
                self.renew();
                due = now + if self.renewed() { self.ttl / 3 } else { RETRY.min(self.ttl / 3) };
            }
            if !background_worker::stopping() {
                let _ = Backend.sleep(due.saturating_sub(Backend.monotonic()).min(POLL));
            }
        }
        self.release();
    }

    fn renewed(&self) -> bool {
        matches!(self.outcome, Some(Ok(_)))
    }

    fn lease_needs_extending(&self) -> bool {
        let ttl = self.client.ttl;
        self.renewed()
            && Backend.with_state(|it| it.lease_needs_extending(&Backend, ttl)) == Ok(true)
    }

    fn with_connection<T>(
        &mut self,
        connecting: Duration,
        timeout: Duration,
        f: impl FnOnce(&mut LeaseClient, &mut RegistryConnection) -> Result<T, LeaseError>,
    ) -> Result<T, LeaseError> {
        let address = self.url_source.address()?;
        let result = self
            .threads
            .with_connection(address, connecting, timeout, |it| f(&mut self.client, it));
        result.map_err(|trouble| self.url_source.explain(trouble))
    }

    fn renew(&mut self) {
        let start = Backend.monotonic();
        let lease = self.with_connection(MAX_CONNECTING, self.timeout, |client, registry| {
            client.renew(&Backend, registry)
        });
        // A request that was cut short by a shutdown says nothing of the registry.
        if !background_worker::stopping() {
            self.took = Backend.monotonic() - start;
            self.report(lease.map(|lease| lease.worker));
        }
    }

    /// Shows trouble in `snowflake_status`, and logs an outcome only if it is news.
    fn report(&mut self, outcome: Result<i32, LeaseError>) {
        let text = outcome.as_ref().err().map(LeaseError::to_string).unwrap_or_default();
        // A restarted worker has no last outcome, but finds what its predecessor showed.
        let changed = Backend.with_state(|state| Ok(state.lease.set_error(&text))) == Ok(true);
        match (&self.outcome, &outcome) {
            (Some(Ok(before)), Ok(worker)) if before == worker => {}
            (_, Ok(worker)) => {
                let holder = &self.client.holder;
                pgrx::log!("snowflake_id: leased worker ID {worker} as \"{holder}\"");
            }
            (Some(Err(before)), Err(now)) if discriminant(before) == discriminant(now) => {}
            _ if changed => pgrx::warning!("snowflake_id: could not lease a worker ID: {text}"),
            _ => {}
        }
        self.outcome = Some(outcome);
    }

    /// A registry that is known to be away is not waited for, and any other only for a few times as
    /// long as it usually takes. A lease that is not released ends by itself.
    fn release(&mut self) {
        let timeout = (self.took * 3).clamp(MIN_TIMEOUT, self.took + MAX_TIMEOUT);
        if !matches!(self.outcome, Some(Err(LeaseError::Unavailable(_))))
            && let Ok(Some(lease)) = Backend.with_state(|state| Ok(state.give_up_lease(&Backend)))
            && let Err(trouble) =
                self.with_connection(timeout, timeout, |client, it| client.release(it, lease))
        {
            pgrx::log!("snowflake_id: could not release worker ID {}: {trouble}", lease.worker);
        }
    }
}
