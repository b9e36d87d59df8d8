//! Raises an [`Error`] as a PostgreSQL error. This is the one place that knows the SQLSTATEs.

use std::fmt;

use pgrx::pg_sys::panic::ErrorReport;
use pgrx::{PgLogLevel, PgSqlErrorCode};

use crate::id::error::{Error, Kind};

fn sqlstate(kind: Kind) -> PgSqlErrorCode {
    match kind {
        Kind::NotReady | Kind::LeasePending => {
            PgSqlErrorCode::ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE
        }
        Kind::ReadOnly => PgSqlErrorCode::ERRCODE_READ_ONLY_SQL_TRANSACTION,
        Kind::OutOfSpan => PgSqlErrorCode::ERRCODE_SEQUENCE_GENERATOR_LIMIT_EXCEEDED,
        Kind::Invalid => PgSqlErrorCode::ERRCODE_INVALID_PARAMETER_VALUE,
        Kind::Malformed => PgSqlErrorCode::ERRCODE_INVALID_TEXT_REPRESENTATION,
        Kind::Forbidden => PgSqlErrorCode::ERRCODE_INSUFFICIENT_PRIVILEGE,
        Kind::Damaged => PgSqlErrorCode::ERRCODE_DATA_CORRUPTED,
        Kind::DiskFull => PgSqlErrorCode::ERRCODE_DISK_FULL,
        Kind::OutOfSharedMemory => PgSqlErrorCode::ERRCODE_OUT_OF_MEMORY,
        Kind::Io => PgSqlErrorCode::ERRCODE_IO_ERROR,
    }
}

/// What an SQL function returns. Converting an [`Error`] to it, as `?` does, fails the statement.
pub type SqlResult<T> = std::result::Result<T, Raised>;

/// The error type of [`SqlResult`]. It has no values, because creating one raises the error.
///
/// With pgrx's `ErrorReport` in its place, the result for each row would take 208 bytes.
pub enum Raised {}

impl From<Error> for Raised {
    fn from(error: Error) -> Self {
        raise(error)
    }
}

impl fmt::Display for Raised {
    fn fmt(&self, _: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {}
    }
}

/// Fails the current statement.
#[cold]
pub fn raise(error: Error) -> ! {
    let mut report = ErrorReport::new(sqlstate(error.kind), error.message, "snowflake_id");
    if let Some(detail) = error.detail {
        report = report.set_detail(detail);
    }
    if let Some(hint) = error.hint {
        report = report.set_hint(hint);
    }
    report.report(PgLogLevel::ERROR);
    unreachable!("an ERROR does not return")
}

/// Sends a warning to the client and the log.
pub fn warn(message: String, detail: String, hint: &str) {
    let report = ErrorReport::new(PgSqlErrorCode::ERRCODE_WARNING, message, "snowflake_id");
    report.set_detail(detail).set_hint(hint).report(PgLogLevel::WARNING);
}
