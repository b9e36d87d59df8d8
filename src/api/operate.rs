//! The SQL functions that monitor and repair the generator.

use pgrx::datum::Interval;
use pgrx::pg_extern;

use crate::id::error::format_time;
use crate::id::generator::admin;
use crate::id::generator::environment::Environment;
use crate::id::generator::host::Host;
use crate::id::generator::last_id::Generator;
use crate::id::generator::status::{self, Status};
use crate::pg::call_site::ResultRow;
use crate::pg::exports::c_symbol;
use crate::pg::report::{self, SqlResult};
use crate::pg::timestamp::Timestamp;
use crate::pg::xact;
use crate::server::backend::{self, Backend};
use crate::server::call_cache::CallCache;

c_symbol!(snowflake_id_status => snowflake_status_wrapper);

/// The row of the view `snowflake_status`. It reports a problem as data, and never raises one.
#[pg_extern(sql = false)]
fn snowflake_status(call_site: CallCache) -> ResultRow {
    // Without shared memory there is only the problem to report, and all counters are zero.
    let unused = Generator::default();
    let (status, generator) = match backend::try_generator() {
        Ok(generator) => {
            (status::inspect(&Backend, backend::check_primary("generate an ID")), generator)
        }
        Err(error) => (Status { problem: Some(error.message), ..Status::default() }, &unused),
    };
    let timestamp = |ms| Timestamp::from_unix_ms(ms).unwrap_or(Timestamp::INFINITY);
    call_site.row([
        status.problem.is_none().into(), // healthy
        status.problem.into(),
        status.worker.into(),
        status.layout.map(|layout| layout.to_string()).into(),
        generator.issued.get().into(),
        generator.errors.get().into(),
        generator.clock_waits.get().into(),
        generator.sequence_waits.get().into(),
        Interval::from_micros(status.lead.saturating_mul(1000)).into(), // clock_lead
        status.layout.map(|layout| timestamp(layout.span().end)).into(), // layout_ends_at
        status.lease_end.map(timestamp).into(),
    ])
}

/// The view's last column.
#[pg_extern(sql = false)]
fn problem_if_promoted() -> Option<String> {
    if !xact::is_standby() {
        return None;
    }
    match backend::try_generator() {
        Ok(_) => status::problem_if_promoted(&Backend),
        Err(error) => Some(error.message),
    }
}

c_symbol!(snowflake_id_advance => snowflake_advance_wrapper);

/// Makes all later IDs higher than `id`.
#[pg_extern(sql = false)]
fn snowflake_advance(id: i64) -> SqlResult<()> {
    Ok(backend::change_horizons("snowflake_advance()", |host| admin::advance(host, id))?)
}

c_symbol!(snowflake_id_reset => snowflake_reset_wrapper);

/// Forgets the layout and all time ahead of the clock, and warns of what could now repeat.
#[pg_extern(sql = false)]
fn snowflake_reset() -> SqlResult<()> {
    let used_until_if_readable = backend::change_horizons("snowflake_reset()", admin::reset)?;
    let extent = match used_until_if_readable {
        Some(until) if until > Backend.now() => {
            format!("IDs with times up to {} may have been issued already", format_time(until))
        }
        Some(_) => "No time ahead of the clock was in use".into(),
        None => "The state file was unreadable, so IDs of any time may have been issued".into(),
    };
    report::warn(
        "reserved time and layout forgotten: earlier IDs could now repeat".into(),
        format!("{extent}. Under a changed layout, any earlier ID could repeat."),
        "Under the same layout, no ID repeats with a fresh snowflake_id.worker_id that no server has used.",
    );
    Ok(())
}

/// Declares that this server's worker ID is its own, even if the server is a copy.
#[pg_extern(sql = false)]
fn snowflake_keep_worker_id() -> SqlResult<()> {
    Ok(backend::change_horizons("snowflake_keep_worker_id()", admin::keep_worker_id)?)
}

c_symbol!(snowflake_id_used_until => used_until_wrapper);

/// The horizon that `CREATE EXTENSION` starts with. The database may still hold IDs from before a
/// `DROP EXTENSION`.
#[pg_extern(sql = false)]
fn used_until() -> SqlResult<i64> {
    backend::check_primary("read the horizon")?;
    // A file that cannot be read stops every call for an ID, with its own error, and is a floor again
    // once it can be read. So it need not stop CREATE EXTENSION.
    Ok(Backend.with_state(|state| state.used_until(&Backend)).unwrap_or(0))
}
