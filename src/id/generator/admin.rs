//! Moving the horizons by hand: `snowflake_advance()` and `snowflake_reset()`.

use super::host::Host;
use super::state::{DatabaseHorizon, NO_SEAL};
use super::state_file::ServerHorizon;
use super::wait::Wait;
use super::{horizon, plan, reserve};
use crate::id::error::{Kind, Result, format_duration, format_time};

/// Runs `f` as the only writer of both horizons.
fn exclusively<T>(host: &impl Host, f: impl Fn(&mut DatabaseHorizon) -> Result<T>) -> Result<T> {
    let mut wait = Wait::default();
    loop {
        match host.try_database_lock(|stored| host.try_file_lock(|| f(stored)))? {
            Some(Some(result)) => return Ok(result),
            _ => wait.for_other_call(host)?,
        }
    }
}

/// Makes all later IDs of this server and database higher than `id`, durably.
pub fn advance(host: &impl Host, id: i64) -> Result<()> {
    exclusively(host, |stored| {
        let (contents, end) = host.with_state(|state| {
            let settings = state.settings(host)?;
            let time = settings.layout.parse(id)?.time;
            state.check_layout(host, stored, &settings.layout)?;
            let ahead = time.saturating_sub(host.now());
            let allowed = settings.max_lead + settings.max_wait;
            if ahead > allowed {
                return Err(Kind::NotReady
                    .error(format!("ID {id} is {} ahead of the clock", format_duration(ahead)))
                    .detail(format!(
                        "Its time is {}. max_lead and max_wait together allow {}.",
                        format_time(time),
                        format_duration(allowed)
                    ))
                    .hint("Check the ID and the clock, or raise snowflake_id.max_lead."));
            }

            let end = reserve::first_unmarked(time + 1);
            let horizon = end.max(state.file.horizon).max(state.used_until(host)?);
            Ok((ServerHorizon { layout: settings.layout.pack(), horizon }, end))
        })?;
        horizon::save(host, contents, |state| {
            host.generator().raise(id);
            // A horizon from elsewhere stays unsealed, since it has not been passed yet.
            let horizon = stored.horizon.max(end);
            let seal = if state.has_sealed(stored) { state.seal(horizon) } else { NO_SEAL };
            *stored = DatabaseHorizon { layout: contents.layout, horizon, seal };
        })
    })
}

/// Makes this server and database forget their layout and all time ahead of the clock.
///
/// Returns the end of the time that was forgotten, unless the state file was unreadable.
pub fn reset(host: &impl Host) -> Result<Option<i64>> {
    exclusively(host, |stored| {
        let forgotten = host.with_state(|state| {
            // A reset is a way out of an invalid setting or a damaged file, so neither stops it.
            // Reading the settings keeps a running statement from pinning the old layout again.
            let _ = state.settings(host);
            host.generator().revoke();
            let used = state.used_until(host).ok();
            // The file is about to cover less, so no permit may rest on it until it is written again.
            state.file.horizon = 0;
            Ok(used.map(|used| used.max(plan::floor(state, stored).0)))
        })?;
        let horizon = host.now().max(0) + 1;
        horizon::save(host, ServerHorizon { layout: 0, horizon }, |state| {
            host.generator().clear();
            state.start(host);
            state.lease.clear_floor(horizon);
        })?;
        *stored = DatabaseHorizon { layout: 0, horizon, seal: NO_SEAL };
        Ok(forgotten)
    })
}
