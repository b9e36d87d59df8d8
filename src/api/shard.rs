//! Keys of sharded tables.

use pgrx::pg_extern;

use crate::id::format::shard::{self, Sharding};
use crate::pg::report::Result;
use crate::pg::values::Bytes;
use crate::server::backend;

#[pg_extern(sql = false)]
fn snowflake_shard(key: i64, shards: i32, method: Bytes<'_>) -> Result<i32> {
    Ok(sharding(shards, method)?.of(key))
}

#[pg_extern(sql = false)]
fn snowflake_next_in_shard(shard: i32, shards: i32, method: Bytes<'_>) -> Result<i64> {
    Ok(backend::next(Some(sharding(shards, method)?.shard(shard)?))?)
}

#[inline]
fn sharding(shards: i32, method: Bytes<'_>) -> crate::id::error::Result<Sharding> {
    Sharding::new(shards, method.within(shard::MAX_BYTES, shard::too_long)?)
}
