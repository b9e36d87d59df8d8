//! The background worker that leases this server's worker ID.
//!
//! Backends never touch the network: they see the lease as one more limit in shared memory.

mod address;
mod conninfo;
mod postgres;
mod redis;
mod remote;
mod source;
mod store;

use std::mem::discriminant;
use std::time::Duration;

use self::remote::{Remote, Visit};
use self::source::Source;
use crate::id::generator::host::Host;
use crate::id::generator::machine::Machine;
use crate::id::lease::claim::Claimant;
use crate::id::lease::record::Trouble;
use crate::pg::worker;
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
        let holder = format!("{}/{:016x}", worker::address(), Backend.random());
        let keeper = Keeper {
            claimant: Claimant::new(holder, ttl.as_millis() as i64),
            source: Source::new(setting),
            remote: Remote::default(),
            ttl,
            timeout,
            outcome: None,
            took: Duration::ZERO,
        };
        worker::register("snowflake_id lease", timeout, || keeper.run());
    }
}

/// The worker's own state.
struct Keeper {
    claimant: Claimant,
    source: Source,
    remote: Remote,
    ttl: Duration,
    /// The time that each request of a renewal is given.
    timeout: Duration,
    /// The worker ID that the last renewal got, or why it got none.
    outcome: Option<Result<i32, Trouble>>,
    /// How long the last renewal took.
    took: Duration,
}

impl Keeper {
    fn run(mut self) {
        let _ = Backend.with_state(|state| {
            state.keeper.pid = std::process::id() as i32;
            Ok(())
        });
        let mut due = Duration::ZERO;
        while !worker::stopping() {
            if self.remote.is_clogged() {
                return;
            }
            let now = Backend.monotonic();
            let reloaded = worker::reload();
            if reloaded {
                self.source.read();
            }
            if reloaded || now >= due || self.runs_short() {
                self.renew();
                due = now + if self.renewed() { self.ttl / 3 } else { RETRY.min(self.ttl / 3) };
            }
            if !worker::stopping() {
                let _ = Backend.sleep(due.saturating_sub(Backend.monotonic()).min(POLL));
            }
        }
        self.release();
    }

    fn renewed(&self) -> bool {
        matches!(self.outcome, Some(Ok(_)))
    }

    fn runs_short(&self) -> bool {
        let ttl = self.claimant.ttl;
        self.renewed() && Backend.with_state(|it| it.lease_runs_short(&Backend, ttl)) == Ok(true)
    }

    fn visit<T>(
        &mut self,
        connecting: Duration,
        timeout: Duration,
        f: impl FnOnce(&mut Claimant, &mut Visit) -> Result<T, Trouble>,
    ) -> Result<T, Trouble> {
        let address = self.source.address()?;
        let result =
            self.remote.visit(address, connecting, timeout, |it| f(&mut self.claimant, it));
        result.map_err(|trouble| self.source.explain(trouble))
    }

    fn renew(&mut self) {
        let start = Backend.monotonic();
        let lease = self.visit(MAX_CONNECTING, self.timeout, |claimant, registry| {
            claimant.renew(&Backend, registry)
        });
        // A request that was cut short by a shutdown says nothing of the registry.
        if !worker::stopping() {
            self.took = Backend.monotonic() - start;
            self.report(lease.map(|lease| lease.worker));
        }
    }

    /// Shows trouble in `snowflake_status`, and logs an outcome only if it is news.
    fn report(&mut self, outcome: Result<i32, Trouble>) {
        let text = outcome.as_ref().err().map(Trouble::to_string).unwrap_or_default();
        // A restarted worker has no last outcome, but finds what its predecessor showed.
        let changed = Backend.with_state(|state| Ok(state.lease.set_trouble(&text))) == Ok(true);
        match (&self.outcome, &outcome) {
            (Some(Ok(before)), Ok(worker)) if before == worker => {}
            (_, Ok(worker)) => {
                let holder = &self.claimant.holder;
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
        if !matches!(self.outcome, Some(Err(Trouble::Unavailable(_))))
            && let Ok(Some(lease)) = Backend.with_state(|state| Ok(state.surrender(&Backend)))
            && let Err(trouble) =
                self.visit(timeout, timeout, |claimant, it| claimant.release(it, lease))
        {
            pgrx::log!("snowflake_id: could not release worker ID {}: {trouble}", lease.worker);
        }
    }
}
