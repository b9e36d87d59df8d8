//! The SQL functions that turn IDs into public IDs and back, and the forms that the planner uses.
//!
//! Each checks the prefix first and the key second, so neither error depends on the text.

use std::cell::{Ref, RefCell};

use pgrx::{impl_sql_translatable, pg_extern};

use crate::id::error;
use crate::id::format::public_id::{MAX_PREFIX_BYTES, MAX_TEXT_BYTES, Prefix, prefix_too_long};
use crate::pg::call_site::CallSite;
use crate::pg::constant_call::{ConstantCall, KeptResult};
use crate::pg::report::{SqlResult, raise};
use crate::pg::values::{AsciiText, TextArray, Varlena};
use crate::server::public_id_key::with_key;

/// The extra argument that keeps the previous row's prefix, whose tag takes long to compute.
type PrefixCache<'call> = CallSite<'call, RefCell<Option<Prefix>>>;

impl_sql_translatable!(PrefixCache<'_>, "internal");

#[pg_extern(sql = false)]
fn snowflake_public_id<'a>(
    id: i64,
    prefix: Varlena<'a>,
    cache: PrefixCache<'a>,
) -> SqlResult<AsciiText> {
    let prefix = read_prefix(prefix, &cache)?;
    Ok(with_key(|key| AsciiText::new(key.encode(id, &prefix).as_bytes()))?)
}

#[pg_extern(sql = false)]
fn snowflake_from_public_id<'a>(
    text: Varlena<'a>,
    prefix: Varlena<'a>,
    cache: PrefixCache<'a>,
) -> SqlResult<Option<i64>> {
    let prefix = read_prefix(prefix, &cache)?;
    Ok(with_key(|key| key.decode(text.bytes_up_to(MAX_TEXT_BYTES)?, &prefix))?)
}

#[pg_extern(sql = false)]
fn decode_exact<'a>(
    text: Varlena<'a>,
    prefix: Varlena<'a>,
    cache: PrefixCache<'a>,
) -> SqlResult<Option<i64>> {
    let prefix = read_prefix(prefix, &cache)?;
    Ok(with_key(|key| key.decode_exact(text.bytes_up_to(MAX_TEXT_BYTES)?, &prefix))?)
}

#[pg_extern(sql = false)]
fn decode_each(
    texts: TextArray<'_>,
    prefix: Varlena<'_>,
    call: ConstantCall<'_>,
) -> KeptResult<Vec<i64>> {
    call.result(|| decode_array(texts, prefix).unwrap_or_else(|error| raise(error)))
}

#[pg_extern(sql = false)]
fn decode_extreme(
    texts: TextArray<'_>,
    prefix: Varlena<'_>,
    is_highest: bool,
    call: ConstantCall<'_>,
) -> KeptResult<Option<i64>> {
    call.result(|| {
        let ids = decode_array(texts, prefix).unwrap_or_else(|error| raise(error)).into_iter();
        if is_highest { ids.max() } else { ids.min() }
    })
}

/// The IDs of those texts that are exactly a public ID.
fn decode_array(texts: TextArray<'_>, prefix: Varlena<'_>) -> error::Result<Vec<i64>> {
    let prefix = Prefix::new(prefix.bytes(MAX_PREFIX_BYTES, prefix_too_long)?)?;
    let texts = texts.elements().filter_map(|text| text.bytes_up_to(MAX_TEXT_BYTES));
    with_key(|key| texts.filter_map(|text| key.decode_exact(text, &prefix)).collect())
}

#[inline]
fn read_prefix<'a>(prefix: Varlena<'_>, cache: &PrefixCache<'a>) -> error::Result<Ref<'a, Prefix>> {
    let prefix = prefix.bytes(MAX_PREFIX_BYTES, prefix_too_long)?;
    let previous = cache.cached();
    if previous.borrow().as_ref().is_none_or(|previous| previous.as_bytes() != prefix) {
        previous.replace(Some(Prefix::new(prefix)?));
    }
    Ok(Ref::map(previous.borrow(), |previous| previous.as_ref().expect("it was set above")))
}
