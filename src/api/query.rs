//! Finding IDs by time.

use std::ops::RangeInclusive;

use pgrx::pg_sys::Datum;

use crate::id::error::Result;
use crate::server::call::{Call, export};
use crate::server::planner::Simplify;

export!(snowflake_id_min = |call| Ok(*ids_at(call)?.start()));
export!(snowflake_id_max = |call| Ok(*ids_at(call)?.end()));
export!(snowflake_id_within = |call| Ok(ids_during(call, 1)?.contains(&call.bigint(0))));
export!(snowflake_id_within_support = within_support);
export!(snowflake_id_first_id = |call| Ok(*ids_during(call, 0)?.start()));
export!(snowflake_id_last_id = |call| Ok(*ids_during(call, 0)?.end()));

fn ids_at(call: &Call) -> Result<RangeInclusive<i64>> {
    Ok(call.layout(1)?.ids_at(call.timestamp(0).floor()))
}

/// The IDs in the range at argument `n`, which the layout may follow.
fn ids_during(call: &Call, n: usize) -> Result<RangeInclusive<i64>> {
    Ok(call.layout(n + 1)?.ids_during(call.milliseconds(n)))
}

fn within_support(call: &Call) -> Result<Datum> {
    Ok(Simplify::of(call).and_then(Simplify::into_id_range).unwrap_or(Datum::null()))
}
