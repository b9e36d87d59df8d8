//! The SQL functions that split an ID into its fields, and build an ID from fields.

use pgrx::pg_extern;

use crate::id::error::{Error, Kind, Result};
use crate::id::format::layout::Parts;
use crate::pg::call_site::ResultRow;
use crate::pg::exports::c_symbol;
use crate::pg::report::SqlResult;
use crate::pg::restore;
use crate::pg::timestamp::Timestamp;
use crate::pg::values::Varlena;
use crate::server::call_cache::CallCache;

c_symbol!(snowflake_id_parse => snowflake_parse_wrapper, 2 arguments => snowflake_parse_in_wrapper);

#[pg_extern(sql = false)]
fn snowflake_parse(id: i64, cache: CallCache) -> SqlResult<ResultRow> {
    let (parts, has_time) = parse_by_setting(id, &cache)?;
    row(parts, has_time, cache)
}

/// The fields of an ID in the configured layout, and whether the time among them means anything.
#[inline]
fn parse_by_setting(id: i64, cache: &CallCache) -> Result<(Parts, bool)> {
    let (layout, lowest) = cache.layout_and_lowest_id()?;
    // `snowflake_time(0)` asks for the epoch, but a row whose key is 0 has no time.
    let has_time =
        id >= lowest || (id == 0 && cache.first_argument_is_fixed()) || restore::is_loading_rows();
    Ok((layout.parse(id)?, has_time))
}

#[pg_extern(sql = false)]
fn snowflake_parse_in(id: i64, layout: Varlena<'_>, cache: CallCache) -> SqlResult<ResultRow> {
    row(cache.layout(layout)?.parse(id)?, true, cache)
}

fn row(
    Parts { time, worker, sequence }: Parts,
    has_time: bool,
    cache: CallCache,
) -> SqlResult<ResultRow> {
    let time = has_time.then(|| Timestamp::from_unix_ms(time)).transpose()?;
    Ok(cache.row([time.into(), worker.into(), sequence.into()]))
}

c_symbol!(snowflake_id_time => snowflake_time_wrapper, 2 arguments => snowflake_time_in_wrapper);

#[pg_extern(sql = false)]
fn snowflake_time(id: i64, cache: CallCache) -> SqlResult<Option<Timestamp>> {
    match parse_by_setting(id, &cache)? {
        (parts, true) => Ok(Some(Timestamp::from_unix_ms(parts.time)?)),
        // An error would keep a materialized view from being restored.
        _ if restore::may_be_running() => Ok(None),
        _ => Err(small_key(id))?,
    }
}

#[cold]
fn small_key(id: i64) -> Error {
    Kind::Invalid
        .error(format!("cannot give a time for {id}, which is too small to be a Snowflake ID"))
        .hint("It is probably a key from before a migration. Use the column that stores the row's time.")
}

#[pg_extern(sql = false)]
fn snowflake_time_in(id: i64, layout: Varlena<'_>, cache: CallCache) -> SqlResult<Timestamp> {
    Ok(Timestamp::from_unix_ms(cache.layout(layout)?.parse(id)?.time)?)
}

c_symbol!(snowflake_id_worker_id => snowflake_worker_id_wrapper, 2 arguments => snowflake_worker_id_in_wrapper);

#[pg_extern(sql = false)]
fn snowflake_worker_id(id: i64, cache: CallCache) -> SqlResult<i32> {
    Ok(cache.configured_layout()?.parse(id)?.worker)
}

#[pg_extern(sql = false)]
fn snowflake_worker_id_in(id: i64, layout: Varlena<'_>, cache: CallCache) -> SqlResult<i32> {
    Ok(cache.layout(layout)?.parse(id)?.worker)
}

c_symbol!(snowflake_id_sequence => snowflake_sequence_wrapper, 2 arguments => snowflake_sequence_in_wrapper);

#[pg_extern(sql = false)]
fn snowflake_sequence(id: i64, cache: CallCache) -> SqlResult<i32> {
    Ok(cache.configured_layout()?.parse(id)?.sequence)
}

#[pg_extern(sql = false)]
fn snowflake_sequence_in(id: i64, layout: Varlena<'_>, cache: CallCache) -> SqlResult<i32> {
    Ok(cache.layout(layout)?.parse(id)?.sequence)
}

c_symbol!(snowflake_id_make => snowflake_make_wrapper, 4 arguments => snowflake_make_in_wrapper);

#[pg_extern(sql = false)]
fn snowflake_make(at: Timestamp, worker: i32, sequence: i32, cache: CallCache) -> SqlResult<i64> {
    Ok(cache.configured_layout()?.make(Parts { time: at.to_unix_ms(), worker, sequence })?)
}

#[pg_extern(sql = false)]
fn snowflake_make_in(
    at: Timestamp,
    worker: i32,
    sequence: i32,
    layout: Varlena<'_>,
    cache: CallCache,
) -> SqlResult<i64> {
    Ok(cache.layout(layout)?.make(Parts { time: at.to_unix_ms(), worker, sequence })?)
}
