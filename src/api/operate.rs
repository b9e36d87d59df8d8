//! Watching and repairing the generator.

use pgrx::IntoDatum;
use pgrx::datum::Interval;
use pgrx::pg_sys::Datum;

use crate::id::error::{Result, instant};
use crate::id::host::Host;
use crate::id::{operator, status};
use crate::server::backend::{self, Backend};
use crate::server::call::{Call, export};
use crate::server::report;
use crate::server::timestamp::Timestamp;

export!(snowflake_id_status = status);
export!(snowflake_id_advance = advance);
export!(snowflake_id_reset = reset);
export!(snowflake_id_used_until = used_until);

fn status(call: &Call) -> Result<Datum> {
    let status = status::inspect(&Backend, backend::check_primary("generate an ID"));
    let generator = Backend.generator();
    let timestamp = |ms| Timestamp::from_unix(ms).unwrap_or(Timestamp::INFINITY).0;
    Ok(call.record([
        status.problem.is_none().into_datum(),
        status.problem.into_datum(),
        status.worker.into_datum(),
        status.layout.map(|layout| layout.to_string()).into_datum(),
        generator.issued.get().into_datum(),
        generator.errors.get().into_datum(),
        generator.clock_waits.get().into_datum(),
        generator.sequence_waits.get().into_datum(),
        Interval::from_micros(status.lead.saturating_mul(1000)).into_datum(),
        status.layout.map(|layout| timestamp(layout.span().end)).into_datum(),
        status.lease_end.map(timestamp).into_datum(),
    ]))
}

fn advance(call: &Call) -> Result<()> {
    backend::operate("snowflake_advance()", |host| operator::advance(host, call.bigint(0)))
}

fn reset(_: &Call) -> Result<()> {
    let forgotten = backend::operate("snowflake_reset()", operator::reset)?;
    let reach = match forgotten {
        Some(until) if until > Backend.now() => {
            format!("IDs with times up to {} may have been issued already", instant(until))
        }
        Some(_) => "No time ahead of the clock was in use".into(),
        None => "The state file was unreadable, so IDs of any time may have been issued".into(),
    };
    report::warn(
        "reserved time and layout forgotten: earlier IDs could now repeat".into(),
        format!("{reach}. Under a changed layout, any earlier ID could repeat."),
        "Under the same layout, a fresh snowflake_id.worker_id that has never been used avoids it.",
    );
    Ok(())
}

/// What a new installation's horizon starts at: the database may hold IDs from an earlier one.
fn used_until(_: &Call) -> Result<i64> {
    backend::check_primary("read the horizon")?;
    // A damaged file stops generating, with its own error. It need not stop CREATE EXTENSION.
    Ok(Backend.with_state(|state| state.used_until(&Backend)).unwrap_or(0))
}
