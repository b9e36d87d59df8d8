//! Stores in three more sequences which server last generated IDs in a database.
//!
//! WAL carries them to standbys and physical backups, and no dump has them. `pg_upgrade` keeps their
//! values, but gives the cluster a new system identifier, under which they mean nothing.
//! docs/internals/formats.md describes the values.

use crate::id::generator::owner::{Owner, is_other_file};
use crate::pg::recovery;
use crate::pg::sequence::Sequence;
use crate::server::{INTERNAL_SCHEMA, origin};

/// The three sequences, opened.
pub struct OwnerSequences {
    cluster: Sequence,
    worker: Sequence,
    directory: Sequence,
}

/// Without its two lowest bits, the system identifier leaves its sequence less than half used.
fn this_cluster() -> i64 {
    (recovery::system_identifier() >> 2) as i64
}

impl OwnerSequences {
    /// Returns `None` in a database that has yet to run `ALTER EXTENSION snowflake_id UPDATE`.
    pub fn open() -> Option<Self> {
        let open = |name| Sequence::open(INTERNAL_SCHEMA, name);
        Some(Self {
            cluster: open(c"owner_cluster")?,
            worker: open(c"owner_worker")?,
            directory: open(c"owner_directory")?,
        })
    }

    /// The owner, if it is a server of this cluster.
    pub fn read(&self) -> Option<Owner> {
        if self.cluster.last_value()? != this_cluster() {
            return None;
        }
        let timeline_and_worker = self.worker.last_value()?;
        Some(Owner {
            worker: timeline_and_worker as i32,
            timeline: (timeline_and_worker >> 32) as u32,
            is_elsewhere: is_other_file(self.directory.last_value()?, origin::directory_birth()),
        })
    }

    /// Names this server, under the worker ID and timeline of `owner`.
    ///
    /// The order is the reverse of that in [`Self::read`]. So a reading that meets this change halfway
    /// never has the new cluster or worker ID with the old directory, which would look like a copy.
    pub fn write(&self, owner: Owner) {
        self.directory.set_value(origin::directory_birth());
        self.worker.set_value(i64::from(owner.timeline) << 32 | i64::from(owner.worker as u32));
        self.cluster.set_value(this_cluster());
    }
}
