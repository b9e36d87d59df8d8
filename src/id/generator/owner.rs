//! Who last generated IDs, as the state file and each database record it.
//!
//! The state file speaks for the whole server, but no WAL carries it. So a standby has an old file,
//! or none. A database's record reaches every standby and backup, but is written only when that
//! database generates an ID. [`super::verdict`] weighs the two.

/// When the file system created a file, in Unix nanoseconds, or 0 if it does not say. Renaming or
/// overwriting a file keeps this time, and no program that copies a file can set it.
pub type BirthTime = i64;

/// Whether a stored birth time is known to be that of another file.
pub fn is_other_file(stored: BirthTime, actual: BirthTime) -> bool {
    stored != 0 && actual != 0 && stored != actual
}

/// The server that last generated IDs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Owner {
    /// Its worker ID, or -1 if it had none of its own.
    pub worker: i32,
    /// Its timeline, or 0 if that is not known.
    pub timeline: u32,
    /// It ran in another data directory than this server does.
    pub is_elsewhere: bool,
}

/// The databases' records that no longer count once the state file names this server.
///
/// An idle database keeps the record of an earlier owner for any length of time. Whether that
/// record still matters depends on how the server came to own the file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Overrides {
    /// The server has been seen to take over from all earlier owners, or a superuser has said so.
    AllRecords,
    /// The server has been seen to take over from the owners of earlier timelines.
    EarlierTimelines,
    /// The database that was asked knew of no earlier owner with this worker ID. Another may.
    NoRecord,
}

/// The state file's [`Owner`] and [`Overrides`], in the form that the file and shared memory hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C)]
pub struct FileOwner {
    /// See [`Owner::worker`].
    pub worker: i32,
    /// The timeline in the low 30 bits, and [`Overrides`] above them.
    pub timeline_and_overrides: u32,
    /// See [`Owner::is_elsewhere`].
    pub is_elsewhere: bool,
}

const TIMELINE_BITS: u32 = 30;

impl Default for FileOwner {
    /// The owner of a missing file, and of a file of format 1.
    fn default() -> Self {
        Self { worker: -1, timeline_and_overrides: 0, is_elsewhere: false }
    }
}

impl FileOwner {
    /// Packs the two parts.
    pub fn new(Owner { worker, timeline, is_elsewhere }: Owner, overrides: Overrides) -> Self {
        let overrides: u32 = match overrides {
            Overrides::AllRecords => 0,
            Overrides::EarlierTimelines => 1,
            Overrides::NoRecord => 2,
        };
        Self { worker, timeline_and_overrides: overrides << TIMELINE_BITS | timeline, is_elsewhere }
    }

    /// The server that the file names.
    pub fn owner(self) -> Owner {
        let timeline = self.timeline_and_overrides % (1 << TIMELINE_BITS);
        Owner { worker: self.worker, timeline, is_elsewhere: self.is_elsewhere }
    }

    /// The records that the file overrides, if it is this server's.
    pub fn overrides(self) -> Overrides {
        match self.timeline_and_overrides >> TIMELINE_BITS {
            0 => Overrides::AllRecords,
            1 => Overrides::EarlierTimelines,
            _ => Overrides::NoRecord,
        }
    }

    /// Whether an ID has been generated with this file in this data directory.
    pub fn is_here(self) -> bool {
        self.owner().timeline > 0 && !self.is_elsewhere
    }
}
