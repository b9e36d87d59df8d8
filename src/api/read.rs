//! Taking IDs apart and putting them together.

use pgrx::IntoDatum;
use pgrx::pg_sys::Datum;

use crate::id::error::Result;
use crate::id::layout::Parts;
use crate::server::call::{Call, export};
use crate::server::timestamp::Timestamp;

export!(snowflake_id_parse = parse);
export!(snowflake_id_time = |call| Ok(Timestamp::from_unix(parts(call)?.time)?.0));
export!(snowflake_id_worker_id = |call| Ok(parts(call)?.worker));
export!(snowflake_id_sequence = |call| Ok(parts(call)?.sequence));
export!(snowflake_id_make = make);

#[inline]
fn parts(call: &Call) -> Result<Parts> {
    call.layout(1)?.parse(call.bigint(0))
}

fn parse(call: &Call) -> Result<Datum> {
    let Parts { time, worker, sequence } = parts(call)?;
    let time = Timestamp::from_unix(time)?.0;
    Ok(call.record([time.into_datum(), worker.into_datum(), sequence.into_datum()]))
}

fn make(call: &Call) -> Result<i64> {
    let time = call.timestamp(0).floor();
    call.layout(3)?.make(Parts { time, worker: call.integer(1), sequence: call.integer(2) })
}
