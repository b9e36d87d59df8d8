//! Decides what the slow path does next, as a pure function of the state and the planned ID.
//!
//! [`super::horizon`] has the rules, and carries the decision out.

use super::last_id::Permit;
use super::next_id::TooEarly;
use super::owner::FileOwner;
use super::plan::NextIdPlan;
use super::settings::Settings;
use super::state::{DatabaseHorizon, State};
use super::state_file::ServerHorizon;

/// What a call that asks for a permit is told.
pub enum PermitAnswer {
    /// The caller may generate.
    Permit(Permit),
    /// The caller must wait for the clock, and then ask again.
    TooEarly(Settings, TooEarly),
    /// No horizon covers the next ID yet, and another call is storing one. Ask again soon.
    Busy,
}

/// What to store, and what the horizons allow.
pub(super) struct Decision {
    /// What the database's horizon becomes.
    pub database: DatabaseHorizon,
    /// What is allowed under that horizon and the file's present one.
    pub answer: PermitAnswer,
    /// Set if the next ID is within the margin of the file's horizon, or past that horizon.
    pub flush: Option<Flush>,
}

/// A change of the state file.
pub(super) struct Flush {
    pub old: ServerHorizon,
    pub new: ServerHorizon,
    /// The time of the IDs that the new horizon is for.
    pub time: i64,
}

/// The database's horizon is changed only if the caller has `locked` it. `owner` is what the file must
/// say of its owner.
pub(super) fn decide(
    state: &State,
    plan: &NextIdPlan,
    owner: FileOwner,
    &database: &DatabaseHorizon,
    locked: bool,
    revocations: i64,
) -> Decision {
    if let Some(too_early) = plan.too_early() {
        let answer = PermitAnswer::TooEarly(plan.settings, too_early);
        return Decision { database, answer, flush: None };
    }
    let (old, layout, next) = (state.file, plan.settings.layout.pack(), plan.next.time);
    // The file's horizon counts only once the file has our layout and names us as its owner. So the
    // first ID after a reset, a promotion or a change of worker ID stores them.
    let file_horizon = if (old.layout, old.owner) == (layout, owner) { old.horizon } else { 0 };

    // The database has to name us too, so that no copy has an ID of ours without that record.
    let record = Some(owner.owner());

    // The planned ID is above the database's floor. So if the file covers that ID, copying the
    // file's horizon cannot lower a floor.
    let database = if locked && next < file_horizon {
        DatabaseHorizon {
            layout,
            horizon: file_horizon,
            seal: state.seal(file_horizon),
            owner: record,
        }
    } else {
        database
    };

    let covered_until = database.horizon.min(file_horizon);
    let answer = if next < covered_until && (database.layout, database.owner) == (layout, record) {
        let until = permit_end(state, plan, covered_until);
        PermitAnswer::Permit(Permit {
            settings: plan.settings,
            worker: plan.worker,
            until,
            revocations,
        })
    } else {
        PermitAnswer::Busy
    };

    let flush = (next >= file_horizon - state.flush.margin()).then(|| {
        let time = next.max(plan.now);
        let horizon = if next < file_horizon {
            state.flush.horizon(time)
        } else {
            state.flush.generous_horizon(time)
        };
        Flush { old, new: ServerHorizon { layout, horizon: horizon.max(old.horizon), owner }, time }
    });
    Decision { database, answer, flush }
}

/// The time at which a permit ends. It is past the planned ID.
fn permit_end(state: &State, plan: &NextIdPlan, covered_until: i64) -> i64 {
    let margin_start = covered_until - state.flush.margin();
    let until = if plan.next.time < margin_start {
        margin_start
    } else {
        // Within the margin, come back halfway: the flush may have finished or failed by then.
        plan.next.time.midpoint(covered_until) + 1
    };
    if plan.settings.leased { until.min(state.lease.current.until) } else { until }
}
