//! Taking IDs apart and putting them together.

use pgrx::{IntoDatum, pg_extern};

use crate::id::format::layout::Parts;
use crate::pg::report::Result;
use crate::pg::timestamp::Timestamp;
use crate::pg::values::{Bytes, Row};
use crate::server::site::Site;

#[pg_extern(sql = false)]
fn snowflake_parse(id: i64, site: Site) -> Result<Row> {
    row(site.configured_layout()?.parse(id)?, site)
}

#[pg_extern(sql = false)]
fn snowflake_parse_in(id: i64, layout: Bytes<'_>, site: Site) -> Result<Row> {
    row(site.layout(layout)?.parse(id)?, site)
}

fn row(Parts { time, worker, sequence }: Parts, site: Site) -> Result<Row> {
    let time = Timestamp::from_unix(time)?.0;
    Ok(site.row([time.into_datum(), worker.into_datum(), sequence.into_datum()]))
}

#[pg_extern(sql = false)]
fn snowflake_time(id: i64, site: Site) -> Result<Timestamp> {
    Ok(Timestamp::from_unix(site.configured_layout()?.parse(id)?.time)?)
}

#[pg_extern(sql = false)]
fn snowflake_time_in(id: i64, layout: Bytes<'_>, site: Site) -> Result<Timestamp> {
    Ok(Timestamp::from_unix(site.layout(layout)?.parse(id)?.time)?)
}

#[pg_extern(sql = false)]
fn snowflake_worker_id(id: i64, site: Site) -> Result<i32> {
    Ok(site.configured_layout()?.parse(id)?.worker)
}

#[pg_extern(sql = false)]
fn snowflake_worker_id_in(id: i64, layout: Bytes<'_>, site: Site) -> Result<i32> {
    Ok(site.layout(layout)?.parse(id)?.worker)
}

#[pg_extern(sql = false)]
fn snowflake_sequence(id: i64, site: Site) -> Result<i32> {
    Ok(site.configured_layout()?.parse(id)?.sequence)
}

#[pg_extern(sql = false)]
fn snowflake_sequence_in(id: i64, layout: Bytes<'_>, site: Site) -> Result<i32> {
    Ok(site.layout(layout)?.parse(id)?.sequence)
}

#[pg_extern(sql = false)]
fn snowflake_make(at: Timestamp, worker: i32, sequence: i32, site: Site) -> Result<i64> {
    Ok(site.configured_layout()?.make(Parts { time: at.floor(), worker, sequence })?)
}

#[pg_extern(sql = false)]
fn snowflake_make_in(
    at: Timestamp,
    worker: i32,
    sequence: i32,
    layout: Bytes<'_>,
    site: Site,
) -> Result<i64> {
    Ok(site.layout(layout)?.make(Parts { time: at.floor(), worker, sequence })?)
}
