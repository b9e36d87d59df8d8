//! What PostgreSQL and the file system say of where a server came from. Times are Unix milliseconds.

/// The timeline that a primary is on.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(C)]
pub struct Timeline {
    /// Its number.
    pub id: u32,
    /// What started it.
    pub start: TimelineStart,
}

/// What can start a timeline.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(u8)]
pub enum TimelineStart {
    /// `initdb` or `pg_upgrade`.
    #[default]
    NewCluster,
    /// A promotion, or anything that cannot be told from one.
    Promotion,
    /// The end of a recovery that had a target, or that has run since the server started.
    Recovery,
}

/// The traces that copying or restoring leaves in a data directory.
#[derive(Clone, Copy, Debug, Default)]
pub struct DataDirectory {
    /// When PostgreSQL's own files were last copied into it, or created.
    pub filled_at: i64,
    /// When the state file was last copied into it, or written. 0 if there is none.
    pub state_file_changed_at: i64,
    /// The current timeline began at a recovery target, or this run of the server began with a
    /// `backup_label`. No mere restart does either.
    pub was_restored: bool,
    /// The timeline of the last WAL record that this run of the server replayed, or 0.
    pub replayed_timeline: u32,
}
