//! The background worker that leases this server's worker ID.
//!
//! Backends never touch the network: they see the lease as one more limit in shared memory.

mod address;
mod postgres;
mod redis;
mod remote;

use std::mem::discriminant;
use std::time::Duration;

use self::remote::Remote;
use crate::id::host::Host;
use crate::id::registry::{Claimant, Trouble};
use crate::id::state::State;
use crate::server::backend::Backend;
use crate::server::{settings, worker};

/// How often the worker checks whether a jump of the clock has used the lease up.
const POLL: Duration = Duration::from_millis(250);

/// The longest pause between attempts while there is trouble.
const RETRY: Duration = Duration::from_secs(1);

/// The longest that a shutdown waits for each of the two requests that release the lease.
const RELEASE_TIMEOUT: Duration = Duration::from_millis(250);

/// Registers the worker if a registry is set.
pub fn init() {
    if let Some((url, ttl)) = settings::registry() {
        // Made in the postmaster: a restarted worker keeps it, and a copied data directory cannot.
        let holder = format!("{}/{:016x}", worker::address(), Backend.random());
        let claimant = Claimant { holder, ttl: ttl.as_millis() as i64 };
        worker::register("snowflake_id lease", move || run(&claimant, Remote::new(url), ttl));
    }
}

fn run(claimant: &Claimant, mut registry: Remote, ttl: Duration) {
    let timeout = (ttl / 6).clamp(Duration::from_millis(250), Duration::from_secs(5));
    let mut due = Duration::ZERO;
    let mut trouble: Option<Trouble> = None;
    let mut held = None;

    while !worker::stopping() && !registry.is_clogged() {
        let now = Backend.monotonic();
        let short = |state: &mut State| state.lease_runs_short(&Backend, claimant.ttl);
        if worker::reload()
            || now >= due
            || (trouble.is_none() && Backend.with_state(short) == Ok(true))
        {
            let outcome = registry.visit(timeout, |registry| claimant.renew(&Backend, registry));
            if worker::stopping() {
                break;
            }
            due = now + if outcome.is_ok() { ttl / 3 } else { RETRY.min(ttl / 3) };
            if let Ok(lease) = &outcome
                && (held.replace(lease.worker) != Some(lease.worker) || trouble.is_some())
            {
                pgrx::log!(
                    "snowflake_id: leased worker ID {} as \"{}\"",
                    lease.worker,
                    claimant.holder
                );
            }
            publish(trouble.as_ref(), outcome.as_ref().err());
            trouble = outcome.err();
        }
        let _ = Backend.sleep(due.saturating_sub(Backend.monotonic()).min(POLL));
    }

    // A registry that is known to be away is not waited for. The lease then ends by itself.
    if worker::stopping()
        && !matches!(trouble, Some(Trouble::Unavailable(_)))
        && let Ok(Some(lease)) = Backend.with_state(|state| Ok(state.surrender(&Backend)))
        && let Err(trouble) = registry.visit(RELEASE_TIMEOUT, |it| claimant.release(it, lease))
    {
        pgrx::log!("snowflake_id: could not release worker ID {}: {trouble}", lease.worker);
    }
}

/// Shows trouble in `snowflake_status`, and logs it when it starts or changes its kind.
fn publish(before: Option<&Trouble>, now: Option<&Trouble>) {
    let text = now.map(Trouble::to_string).unwrap_or_default();
    let shown = Backend.with_state(|state| {
        let shown = state.tenure.trouble();
        state.tenure.set_trouble(&text);
        Ok(shown)
    });
    // A restarted worker has no `before`, but finds what its predecessor logged.
    let repeated = before.map(discriminant) == now.map(discriminant)
        || shown.is_ok_and(|shown| shown.as_ref() == Some(&text));
    if now.is_some() && !repeated {
        pgrx::warning!("snowflake_id: could not lease a worker ID: {text}");
    }
}
