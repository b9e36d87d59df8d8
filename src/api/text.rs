//! IDs as text.

use std::borrow::Cow;

use crate::id::code::{Format, MAX_BYTES};
use crate::id::error::{Kind, Result};
use crate::id::mask::{self, Key};
use crate::server::call::{Call, export};

export!(snowflake_id_to_text = |call| format(call)?.encode(call.bigint(0)));
export!(snowflake_id_from_text = |call| format(call)?.decode(&code(call)?));
export!(snowflake_id_mask = |call| key(call)?.mask(call.bigint(0)));
export!(snowflake_id_unmask = |call| key(call)?.unmask(&code(call)?));

fn code(call: &Call) -> Result<Cow<'_, str>> {
    call.text(0, MAX_BYTES, |bytes| {
        Kind::Malformed.error(format!("code of {bytes} bytes is too long"))
    })
}

fn format(call: &Call) -> Result<Format> {
    let too_long = |bytes| Kind::Invalid.error(format!("format name of {bytes} bytes is too long"));
    call.text(1, MAX_BYTES, too_long)?.parse()
}

fn key(call: &Call) -> Result<Key> {
    Key::new(call.bytes(1, mask::MAX_KEY_BYTES, mask::bad_key)?)
}
