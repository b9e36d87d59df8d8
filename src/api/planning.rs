//! The internal SQL functions that serve the planner: the support functions, which hand over to
//! `crate::planner`, and the functions that its rewrites put into plans to compute bounds of IDs.
//!
//! A name that ends in `_in` is the form that takes a layout. The other form's bounds leave small
//! keys out.

use pgrx::datum;
use pgrx::pg_sys::Datum;
use pgrx::{Internal, pg_extern};

use crate::pg::exports::c_symbol;
use crate::pg::report::SqlResult;
use crate::pg::timestamp::Timestamp;
use crate::pg::values::{TimeRange, Varlena};
use crate::planner;
use crate::server::call_cache::CallCache;

c_symbol!(snowflake_id_next_support => next_support_wrapper);

#[pg_extern(sql = false)]
fn next_support(request: Internal) -> Internal {
    planner::support_next(request)
}

c_symbol!(snowflake_id_within_support => within_support_wrapper);

#[pg_extern(sql = false)]
fn within_support(request: Internal) -> Internal {
    planner::support_within(request)
}

#[pg_extern(sql = false)]
fn time_support(request: Internal) -> Internal {
    planner::support_time(request)
}

#[pg_extern(sql = false)]
fn public_id_support(request: Internal) -> Internal {
    planner::support_public_id(request)
}

#[pg_extern(sql = false)]
fn member_qual_support(request: Internal) -> Internal {
    planner::support_member_qual(request)
}

/// Does nothing, but the planner loads the library to call it. `snowflake_settled()` then hears of
/// every partition that is added after the planner has listed a table's partitions.
#[pg_extern(sql = false)]
fn settled_support(_request: Internal) -> Internal {
    Some(Datum::null()).into()
}

c_symbol!(snowflake_id_first_id => first_id_wrapper, 2 arguments => first_id_in_wrapper);

#[pg_extern(sql = false)]
fn first_id(during: TimeRange, cache: CallCache) -> SqlResult<i64> {
    let (layout, lowest) = cache.layout_and_lowest_id()?;
    Ok(lowest.max(*layout.ids_during(during.0).start()))
}

#[pg_extern(sql = false)]
fn first_id_in(during: TimeRange, layout: Varlena<'_>, cache: CallCache) -> SqlResult<i64> {
    Ok(*cache.layout(layout)?.ids_during(during.0).start())
}

c_symbol!(snowflake_id_last_id => last_id_wrapper, 2 arguments => last_id_in_wrapper);

#[pg_extern(sql = false)]
fn last_id(during: TimeRange, cache: CallCache) -> SqlResult<i64> {
    Ok(*cache.configured_layout()?.ids_during(during.0).end())
}

#[pg_extern(sql = false)]
fn last_id_in(during: TimeRange, layout: Varlena<'_>, cache: CallCache) -> SqlResult<i64> {
    Ok(*cache.layout(layout)?.ids_during(during.0).end())
}

#[pg_extern(sql = false)]
fn id_before(at: Timestamp, or_at: bool, cache: CallCache) -> SqlResult<i64> {
    let (layout, lowest) = cache.layout_and_lowest_id()?;
    Ok(layout.last_before(at.end_of_ms_before(or_at)).max(lowest - 1))
}

#[pg_extern(sql = false)]
fn id_before_in(
    at: Timestamp,
    or_at: bool,
    layout: Varlena<'_>,
    cache: CallCache,
) -> SqlResult<i64> {
    Ok(cache.layout(layout)?.last_before(at.end_of_ms_before(or_at)))
}

#[pg_extern(sql = false)]
fn moment_of_date(day: datum::Date) -> Timestamp {
    Timestamp::from_date(day.into_inner())
}

#[pg_extern(sql = false)]
fn moment_of_timestamp(local: datum::Timestamp) -> Timestamp {
    Timestamp::from_local(local.into_inner())
}
