//! The extension's error type, and helpers that format values for its messages.
//!
//! `pg::report` turns an [`Error`] into a PostgreSQL error.

/// The result of anything that can fail.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// The class of an error. Each has one SQLSTATE.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// No usable worker ID or lease, a clock too far behind, a changed layout, no last ID, a copy.
    NotReady,
    /// No lease covers the ID yet, but the registry has not failed or refused. A call may wait.
    LeasePending,
    /// A read-only transaction or a standby.
    ReadOnly,
    /// The clock is outside the layout's span.
    OutOfSpan,
    /// A bad argument or layout.
    Invalid,
    /// A code that cannot be read.
    Malformed,
    /// The caller is not a superuser.
    Forbidden,
    /// The state file is damaged, or comes from a newer version.
    Damaged,
    /// No room for the state file.
    DiskFull,
    /// No room for the extension's shared memory.
    OutOfSharedMemory,
    /// Any other failure to read or write the state file.
    Io,
}

/// An error, worded in PostgreSQL's message style.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error {
    /// Decides the SQLSTATE.
    pub kind: Kind,
    /// What went wrong, in lower case, with the offending value.
    pub message: String,
    /// Further facts, as sentences.
    pub detail: Option<String>,
    /// What to do, as sentences.
    pub hint: Option<String>,
}

impl Kind {
    /// An error of this kind.
    #[cold]
    pub fn error(self, message: impl Into<String>) -> Error {
        Error { kind: self, message: message.into(), detail: None, hint: None }
    }
}

impl Error {
    /// Adds the detail.
    pub fn detail(self, detail: impl Into<String>) -> Self {
        Self { detail: Some(detail.into()), ..self }
    }

    /// Adds the hint.
    pub fn hint(self, hint: impl Into<String>) -> Self {
        Self { hint: Some(hint.into()), ..self }
    }
}

/// Quotes a user's text in ASCII, which is valid in every server encoding.
pub fn quoted(text: &str) -> String {
    format!("\"{}\"", text.escape_default())
}

/// Formats a time in ISO 8601, or as a number if it is outside the years -9999 to 9999.
pub fn format_time(ms: i64) -> String {
    match jiff::Timestamp::from_millisecond(ms) {
        Ok(at) => at.to_string(),
        Err(_) if ms == i64::MAX => "infinity".into(),
        Err(_) if ms == i64::MIN => "-infinity".into(),
        Err(_) => format!("{ms} ms from 1970"),
    }
}

/// Formats a length of time, such as `1h 2m 500ms`.
pub fn format_duration(ms: i64) -> String {
    format!("{:#}", jiff::SignedDuration::from_millis(ms))
}
