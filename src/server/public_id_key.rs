//! Reads the key of public IDs from its table, and keeps it from row to row.
//!
//! The key is whatever the calling statement would see in the table. So a change takes effect as it
//! does for any other row, also on a standby and in a parallel worker, and a rollback undoes it.
//! Nothing announces a change to an ordinary table, so each transaction reads it at least once.

use std::cell::RefCell;

use crate::id::error::{Error, Kind, Result};
use crate::id::format::mask::MAX_KEY_BYTES;
use crate::id::format::public_id::Key;
use crate::pg::table::Table;
use crate::pg::visibility::Visibility;

thread_local! {
    /// The key that was read last, and what the statement that read it could see.
    static LAST_READ: RefCell<Option<(Visibility, Key)>> = const { RefCell::new(None) };
}

/// Calls `f` with the database's key. `f` must not ask for the key again.
#[inline]
pub fn with_key<T>(f: impl FnOnce(&Key) -> T) -> Result<T> {
    let Some(visibility) = Visibility::current() else { return Ok(f(&read()?)) };
    LAST_READ.with_borrow_mut(|last_read| match last_read {
        Some((then, key)) if *then == visibility => Ok(f(key)),
        _ => Ok(f(&last_read.insert((visibility, read()?)).1)),
    })
}

#[cold]
fn read() -> Result<Key> {
    let table = Table::open(c"snowflake_id_keys", c"public_id").ok_or_else(no_key)?;
    let keys = table.read_bytea(c"key", 2, |key| Key::new(key.bytes_up_to(MAX_KEY_BYTES)?));
    match keys.ok_or_else(altered)?.as_mut_slice() {
        [] => Err(no_key()),
        [key] => key.take().ok_or_else(altered),
        _ => Err(altered()),
    }
}

fn no_key() -> Error {
    Kind::NotReady.error("this database has no key for public IDs").hint(
        "If it had one, restore the table snowflake_id_keys.public_id. \
         Otherwise run as the database's owner: SELECT snowflake_create_public_id_key()",
    )
}

fn altered() -> Error {
    Kind::NotReady
        .error("cannot read the key for public IDs from snowflake_id_keys.public_id")
        .detail("It must be an ordinary table, with one row, and 16 or 32 bytes in the bytea column \"key\".")
        .hint("Undo the change to the table, or restore it from a backup.")
}
