//! Checks that the planned ID's worker ID is this server's to use: by a lease, or by not being a copy.

use super::copies;
use super::environment::Environment;
use super::owner::{FileOwner, Overrides};
use super::plan::NextIdPlan;
use super::state::{DatabaseHorizon, State};
use crate::id::error::Result;

/// Fails unless the worker ID is ours at the planned time. If the lease ends too early, the lease
/// worker learns how far it must reach.
///
/// Returns what the state file must say of its owner before the ID is generated.
pub(super) fn claim_worker(
    host: &impl Environment,
    state: &mut State,
    plan: &NextIdPlan,
    database: &DatabaseHorizon,
) -> Result<FileOwner> {
    if !plan.settings.leased {
        return copies::check_not_copied(host, state, &plan.settings, database);
    }
    let time = plan.next.time.min(plan.now + plan.settings.max_lead);
    state.lease.check_covers(time).inspect_err(|_| state.renewal.wanted = time)?;
    Ok(FileOwner::new(state.this_server(&plan.settings), Overrides::AllRecords))
}
