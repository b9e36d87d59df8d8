//! Stores a database's horizon, layout and seal in three ordinary sequences, and its [`owner`] in more.
//!
//! The horizon has to reach every copy of the database that has a row with an ID below it. A
//! sequence does that. A rollback does not undo `setval`, and its WAL record comes before the record
//! of any such row. So no standby, backup or dump has the row without the horizon.
//!
//! Callers need no privilege on the sequences, because they are accessed as a superuser.

mod owner;

use std::ffi::CStr;

use parking_lot::Mutex;
use pgrx::pg_sys::{InvalidOid, Oid, RelationRelationId};

use self::owner::OwnerSequences;
use super::{INTERNAL_SCHEMA, session};
use crate::id::error::{Kind, Result};
use crate::id::generator::state::DatabaseHorizon;
use crate::pg::lock::ObjectLock;
use crate::pg::role::as_superuser;
use crate::pg::sequence::Sequence;
use crate::pg::{process, xact};

/// The horizon sequence that this session's permit depends on.
static HORIZON_OID: Mutex<Oid> = Mutex::new(InvalidOid);

/// Drops the session's permit whenever the extension is dropped, or its creation is rolled back.
pub fn note_change(relation: Oid) {
    if relation == InvalidOid || relation == *HORIZON_OID.lock() {
        session::drop_permit();
    }
}

/// Reads the values without a lock, so another session may change them in between.
pub fn read() -> Result<DatabaseHorizon> {
    as_superuser(|| Ok(Sequences::open()?.read()))
}

/// Runs `f` on the values and stores its changes. Returns `None` if another session is doing so.
pub fn try_change<T>(f: impl FnOnce(&mut DatabaseHorizon) -> Result<T>) -> Result<Option<T>> {
    as_superuser(|| {
        let sequences = Sequences::open()?;
        // The lock keeps two sessions from lowering each other's horizon.
        let lock = ObjectLock::new(xact::database(), RelationRelationId, sequences.horizon.oid());
        let outcome = lock.try_with(|| {
            let before = sequences.read();
            let mut after = before;
            let result = f(&mut after)?;
            // A cancel could leave the horizon without its seal, and every session would then have
            // to wait until the clock passes that horizon.
            process::without_interrupts(|| sequences.write_changes(before, after));
            Ok(result)
        });
        outcome.transpose()
    })
}

/// The packed layout of this database's IDs, or 0. A standby and a parallel worker can read it too.
pub fn stored_layout() -> Result<i64> {
    as_superuser(|| Ok(open(c"layout")?.last_value().unwrap_or(0)))
}

struct Sequences {
    layout: Sequence,
    horizon: Sequence,
    seal: Sequence,
    owner: Option<OwnerSequences>,
}

impl Sequences {
    fn open() -> Result<Self> {
        let (layout, horizon, seal) = (open(c"layout")?, open(c"horizon")?, open(c"seal")?);
        *HORIZON_OID.lock() = horizon.oid();
        Ok(Self { layout, horizon, seal, owner: OwnerSequences::open() })
    }

    /// The owner is written first and read last, so it is never older than the horizon.
    fn read(&self) -> DatabaseHorizon {
        let [layout, horizon, seal] =
            [self.layout, self.horizon, self.seal].map(|it| it.last_value().unwrap_or(0));
        let owner = self.owner.as_ref().and_then(OwnerSequences::read);
        DatabaseHorizon { layout, horizon, seal, owner }
    }

    /// The seal is written last, so a reading with a valid seal is never half of a change.
    fn write_changes(&self, old: DatabaseHorizon, new: DatabaseHorizon) {
        if new.owner != old.owner
            && let (Some(sequences), Some(owner)) = (&self.owner, new.owner)
        {
            sequences.write(owner);
        }
        for (sequence, old, new) in [
            (self.layout, old.layout, new.layout),
            (self.horizon, old.horizon, new.horizon),
            (self.seal, old.seal, new.seal),
        ] {
            if new != old {
                sequence.set_value(new);
            }
        }
    }
}

fn open(name: &CStr) -> Result<Sequence> {
    Sequence::open(INTERNAL_SCHEMA, name).ok_or_else(|| {
        let (schema, name) = (INTERNAL_SCHEMA.to_string_lossy(), name.to_string_lossy());
        Kind::NotReady
            .error(format!("sequence {schema}.{name} is missing"))
            .hint("Give it its name back if it was renamed, or create the extension again.")
    })
}
