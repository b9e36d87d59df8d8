//! The internal functions that the planner calls, or puts into plans.

use pgrx::{Internal, pg_extern};

use crate::server::planner::Simplify;
use crate::server::report::Result;
use crate::server::site::Site;
use crate::server::values::{Bytes, Milliseconds};

#[pg_extern(sql = false)]
fn next_support(request: Internal) -> Internal {
    Simplify::answer(request, Simplify::into_copy_default)
}

#[pg_extern(sql = false)]
fn within_support(request: Internal) -> Internal {
    Simplify::answer(request, Simplify::into_id_range)
}

#[pg_extern(sql = false)]
fn first_id(during: Milliseconds, site: Site) -> Result<i64> {
    Ok(*site.configured_layout()?.ids_during(during.0).start())
}

#[pg_extern(sql = false)]
fn first_id_in(during: Milliseconds, layout: Bytes<'_>, site: Site) -> Result<i64> {
    Ok(*site.layout(layout)?.ids_during(during.0).start())
}

#[pg_extern(sql = false)]
fn last_id(during: Milliseconds, site: Site) -> Result<i64> {
    Ok(*site.configured_layout()?.ids_during(during.0).end())
}

#[pg_extern(sql = false)]
fn last_id_in(during: Milliseconds, layout: Bytes<'_>, site: Site) -> Result<i64> {
    Ok(*site.layout(layout)?.ids_during(during.0).end())
}
