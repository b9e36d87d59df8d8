//! The SQL functions that turn IDs into short codes and back.

use std::borrow::Cow;

use pgrx::pg_extern;

use crate::id::error::{self, Kind};
use crate::id::format::code::{Format, MAX_BYTES};
use crate::id::format::mask::{self, Key};
use crate::pg::exports::c_symbol;
use crate::pg::report::SqlResult;
use crate::pg::values::Varlena;

c_symbol!(snowflake_id_to_text => snowflake_to_text_wrapper);

#[pg_extern(sql = false)]
fn snowflake_to_text(id: i64, format: Varlena<'_>) -> SqlResult<String> {
    Ok(read_format(format)?.encode(id)?)
}

c_symbol!(snowflake_id_from_text => snowflake_from_text_wrapper);

#[pg_extern(sql = false)]
fn snowflake_from_text(code: Varlena<'_>, format: Varlena<'_>) -> SqlResult<i64> {
    Ok(read_format(format)?.decode(&read_code(code)?)?)
}

c_symbol!(snowflake_id_mask => snowflake_mask_wrapper);

#[pg_extern(sql = false)]
fn snowflake_mask(n: i64, key: Varlena<'_>) -> SqlResult<String> {
    Ok(read_key(key)?.mask(n)?)
}

c_symbol!(snowflake_id_unmask => snowflake_unmask_wrapper);

#[pg_extern(sql = false)]
fn snowflake_unmask(code: Varlena<'_>, key: Varlena<'_>) -> SqlResult<i64> {
    Ok(read_key(key)?.unmask(&read_code(code)?)?)
}

fn read_code(code: Varlena<'_>) -> error::Result<Cow<'_, str>> {
    code.text(MAX_BYTES, |bytes| {
        Kind::Malformed.error(format!("code of {bytes} bytes is too long"))
    })
}

fn read_format(format: Varlena<'_>) -> error::Result<Format> {
    let too_long = |bytes| Kind::Invalid.error(format!("format name of {bytes} bytes is too long"));
    format.text(MAX_BYTES, too_long)?.parse()
}

fn read_key(key: Varlena<'_>) -> error::Result<Key> {
    Key::new(key.bytes(mask::MAX_KEY_BYTES, mask::bad_key)?)
}
