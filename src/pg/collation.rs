//! Collations.

use pgrx::pg_sys::{self, InvalidOid, Oid};

/// Whether two texts are equal under this collation only if their bytes are.
pub fn is_deterministic(collation: Oid) -> bool {
    // SAFETY: a catalog lookup, inside a transaction. It raises an error for an unknown OID.
    collation != InvalidOid && unsafe { pg_sys::get_collation_isdeterministic(collation) }
}
