//! The SQL functions for the keys of sharded tables.

use pgrx::pg_extern;

use crate::id::format::shard::{self, Sharding};
use crate::pg::report::SqlResult;
use crate::pg::values::Varlena;
use crate::server::backend;

#[pg_extern(sql = false)]
fn snowflake_shard(key: i64, shards: i32, method: Varlena<'_>) -> SqlResult<i32> {
    Ok(sharding(shards, method)?.shard_of(key))
}

#[pg_extern(sql = false)]
fn snowflake_next_in_shard(shard: i32, shards: i32, method: Varlena<'_>) -> SqlResult<i64> {
    Ok(backend::next(Some(sharding(shards, method)?.shard(shard)?))?)
}

#[inline]
fn sharding(shards: i32, method: Varlena<'_>) -> crate::id::error::Result<Sharding> {
    Sharding::new(shards, method.bytes(shard::MAX_BYTES, shard::too_long)?)
}
