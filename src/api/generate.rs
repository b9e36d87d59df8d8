//! The SQL functions that generate IDs.

use pgrx::prelude::{SetOfIterator, pg_extern};

use crate::id::error::Kind;
use crate::pg::exports::c_symbol;
use crate::pg::report::{self, SqlResult};
use crate::server::{backend, session};

// pgrx's wrapper catches panics and switches memory contexts. That is costly for a call that does
// little more than read the clock, so the fast path is tried before the wrapper.
c_symbol!(snowflake_id_next => first backend::try_next(None), then snowflake_next_wrapper);

#[pg_extern(sql = false)]
fn snowflake_next() -> SqlResult<i64> {
    Ok(backend::next(None)?)
}

c_symbol!(snowflake_id_batch => snowflake_batch_wrapper);

#[pg_extern(sql = false)]
fn snowflake_batch(count: i64) -> SetOfIterator<'static, i64> {
    if count < 0 {
        report::raise(Kind::Invalid.error(format!("count {count} is negative")));
    }
    let generate = |_| backend::next(None).unwrap_or_else(|error| report::raise(error));
    SetOfIterator::new((0..count).map(generate))
}

c_symbol!(snowflake_id_last => snowflake_last_wrapper);

#[pg_extern(sql = false)]
fn snowflake_last() -> SqlResult<i64> {
    Ok(session::last_id().ok_or_else(|| {
        Kind::NotReady
            .error("this session has not generated an ID yet")
            .hint("INSERT ... RETURNING gives the ID of a row, also through a connection pooler.")
    })?)
}
