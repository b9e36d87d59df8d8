//! The SQL functions that give bounds for a query: by time, and for a feed.

use pgrx::pg_extern;

use crate::pg::exports::c_symbol;
use crate::pg::report::SqlResult;
use crate::pg::restore;
use crate::pg::timestamp::Timestamp;
use crate::pg::values::{TimeRange, Varlena};
use crate::server::backend;
use crate::server::call_cache::CallCache;

c_symbol!(snowflake_id_min => snowflake_min_wrapper, 2 arguments => snowflake_min_in_wrapper);

#[pg_extern(sql = false)]
fn snowflake_min(at: Timestamp, cache: CallCache) -> SqlResult<i64> {
    Ok(*cache.configured_layout()?.ids_at(at.to_unix_ms()).start())
}

#[pg_extern(sql = false)]
fn snowflake_min_in(at: Timestamp, layout: Varlena<'_>, cache: CallCache) -> SqlResult<i64> {
    Ok(*cache.layout(layout)?.ids_at(at.to_unix_ms()).start())
}

c_symbol!(snowflake_id_max => snowflake_max_wrapper, 2 arguments => snowflake_max_in_wrapper);

#[pg_extern(sql = false)]
fn snowflake_max(at: Timestamp, cache: CallCache) -> SqlResult<i64> {
    Ok(*cache.configured_layout()?.ids_at(at.to_unix_ms()).end())
}

#[pg_extern(sql = false)]
fn snowflake_max_in(at: Timestamp, layout: Varlena<'_>, cache: CallCache) -> SqlResult<i64> {
    Ok(*cache.layout(layout)?.ids_at(at.to_unix_ms()).end())
}

c_symbol!(snowflake_id_within => snowflake_within_wrapper, 3 arguments => snowflake_within_in_wrapper);

#[pg_extern(sql = false)]
fn snowflake_within(id: i64, during: TimeRange, cache: CallCache) -> SqlResult<Option<bool>> {
    let (layout, lowest) = cache.layout_and_lowest_id()?;
    let is_too_low = id < lowest && (id < 0 || !restore::is_loading_rows());
    let has_time = !is_too_low && id <= layout.max_id();
    Ok(has_time.then(|| layout.ids_during(during.0).contains(&id)))
}

#[pg_extern(sql = false)]
fn snowflake_within_in(
    id: i64,
    during: TimeRange,
    layout: Varlena<'_>,
    cache: CallCache,
) -> SqlResult<bool> {
    Ok(cache.layout(layout)?.ids_during(during.0).contains(&id))
}

#[pg_extern(sql = false)]
fn snowflake_settled() -> SqlResult<i64> {
    Ok(backend::settled()?)
}
