//! Making IDs.

use pgrx::pg_sys::Datum;

use crate::id::error::{Kind, Result};
use crate::server::backend;
use crate::server::call::{Call, export};
use crate::server::planner::Simplify;

export!(snowflake_id_next = |_| backend::next(), first backend::try_next);
export!(snowflake_id_next_support = next_support);
export!(snowflake_id_batch = batch);
export!(snowflake_id_last = last);

fn next_support(call: &Call) -> Result<Datum> {
    Ok(Simplify::of(call).and_then(Simplify::into_copy_default).unwrap_or(Datum::null()))
}

fn batch(call: &Call) -> Result<Option<i64>> {
    let count = call.bigint(0);
    let count = u64::try_from(count)
        .map_err(|_| Kind::Invalid.error(format!("count {count} is negative")))?;
    call.next_row(count, || backend::try_next().map_or_else(backend::next, Ok))
}

fn last(_: &Call) -> Result<i64> {
    backend::last_id().ok_or_else(|| {
        Kind::NotReady
            .error("this session has not generated an ID yet")
            .hint("INSERT ... RETURNING gives the ID of a row, also through a connection pooler.")
    })
}
