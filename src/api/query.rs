//! Finding IDs by time, and reading on from one.

use pgrx::pg_extern;

use crate::pg::report::Result;
use crate::pg::timestamp::Timestamp;
use crate::pg::values::{Bytes, Milliseconds};
use crate::server::backend;
use crate::server::site::Site;

#[pg_extern(sql = false)]
fn snowflake_min(at: Timestamp, site: Site) -> Result<i64> {
    Ok(*site.configured_layout()?.ids_at(at.floor()).start())
}

#[pg_extern(sql = false)]
fn snowflake_min_in(at: Timestamp, layout: Bytes<'_>, site: Site) -> Result<i64> {
    Ok(*site.layout(layout)?.ids_at(at.floor()).start())
}

#[pg_extern(sql = false)]
fn snowflake_max(at: Timestamp, site: Site) -> Result<i64> {
    Ok(*site.configured_layout()?.ids_at(at.floor()).end())
}

#[pg_extern(sql = false)]
fn snowflake_max_in(at: Timestamp, layout: Bytes<'_>, site: Site) -> Result<i64> {
    Ok(*site.layout(layout)?.ids_at(at.floor()).end())
}

#[pg_extern(sql = false)]
fn snowflake_within(id: i64, during: Milliseconds, site: Site) -> Result<bool> {
    Ok(site.configured_layout()?.ids_during(during.0).contains(&id))
}

#[pg_extern(sql = false)]
fn snowflake_within_in(
    id: i64,
    during: Milliseconds,
    layout: Bytes<'_>,
    site: Site,
) -> Result<bool> {
    Ok(site.layout(layout)?.ids_during(during.0).contains(&id))
}

#[pg_extern(sql = false)]
fn snowflake_settled() -> Result<i64> {
    Ok(backend::settled()?)
}
