//! Moving the horizons by hand: `snowflake_advance()` and `snowflake_reset()`.

use super::horizon;
use super::host::Host;
use super::state::{DatabaseHorizon, NO_SEAL};
use super::state_file::ServerHorizon;
use crate::id::error::{Kind, Result, instant, length};

/// Makes all later IDs of this server and database higher than `id`, durably.
pub fn advance(host: &impl Host, id: i64) -> Result<()> {
    host.with_database(|stored| {
        host.with_state(|state| {
            let settings = state.settings(host)?;
            let time = settings.layout.parse(id)?.time;
            state.open(host, stored, &settings.layout)?;
            let ahead = time.saturating_sub(host.now());
            let allowed = settings.max_lead + settings.max_wait;
            if ahead > allowed {
                return Err(Kind::NotReady
                    .error(format!("ID {id} is {} ahead of the clock", length(ahead)))
                    .detail(format!(
                        "Its time is {}. max_lead and max_wait together allow {}.",
                        instant(time),
                        length(allowed)
                    ))
                    .hint("Check the ID and the clock, or raise snowflake_id.max_lead."));
            }

            let layout = settings.layout.pack();
            state
                .save(host, ServerHorizon { layout, horizon: state.file.horizon.max(time + 1) })?;
            host.generator().raise(id);
            // A horizon from elsewhere stays unsealed, since it has not been passed yet.
            let horizon = stored.horizon.max(time + 1);
            let seal = if state.wrote(stored) { state.seal(horizon) } else { NO_SEAL };
            *stored = DatabaseHorizon { layout, horizon, seal };
            Ok(())
        })
    })
}

/// Makes this server and database forget their layout and all time ahead of the clock.
///
/// Returns the end of the time that was forgotten, unless the state file was unreadable.
pub fn reset(host: &impl Host) -> Result<Option<i64>> {
    host.with_database(|stored| {
        host.with_state(|state| {
            // A reset is a way out of an invalid setting or a damaged file, so neither stops it.
            // Reading the settings keeps a running statement from pinning the old layout again.
            let _ = state.settings(host);
            host.generator().revoke();
            let used = state.used_until(host).ok();
            let forgotten = used.map(|used| used.max(horizon::floor(state, stored).0));

            let horizon = host.now().max(0) + 1;
            state.save(host, ServerHorizon { layout: 0, horizon })?;
            host.generator().clear();
            state.start(host);
            state.lease.forgive(horizon);
            *stored = DatabaseHorizon { layout: 0, horizon, seal: NO_SEAL };
            Ok(forgotten)
        })
    })
}
