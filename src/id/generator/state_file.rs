//! The format of the state file, which holds the server's horizon, and the errors that concern it.
//!
//! docs/internals/formats.md describes the bytes. `server::state_file_io` reads and writes them.

use std::io;

use super::owner::{BirthTime, FileOwner, is_other_file};
use crate::id::error::{Error, Kind, Result};
use crate::id::format::layout::Layout;

/// The file's name in the data directory.
pub const NAME: &str = "snowflake_id.state";

const MAGIC: &[u8; 8] = b"SNOWFLID";
const VERSION: u32 = 2;

/// The size is far below a disk sector, so that an overwrite in place is all or nothing.
pub const SIZE: usize = 48;

/// Format 1 ends after the horizon, and has no owner.
const SIZE_OF_FORMAT_1: usize = 32;

/// Stored in place of the birth time, once the file is known to be a copy.
const BORN_ELSEWHERE: BirthTime = -1;

/// What the file holds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(C)]
pub struct ServerHorizon {
    /// The packed layout of this server's IDs, or 0.
    pub layout: i64,
    /// The time of every ID that this server generated is before this.
    pub horizon: i64,
    /// The server that these belong to.
    pub owner: FileOwner,
}

impl ServerHorizon {
    /// The bytes for a file with this birth time.
    pub fn encode(&self, birth: BirthTime) -> Vec<u8> {
        let birth = if self.owner.is_elsewhere { BORN_ELSEWHERE } else { birth };
        let mut bytes = [
            MAGIC,
            &VERSION.to_le_bytes()[..],
            &self.layout.to_le_bytes(),
            &self.horizon.to_le_bytes(),
            &self.owner.worker.to_le_bytes(),
            &self.owner.timeline_and_overrides.to_le_bytes(),
            &birth.to_le_bytes(),
        ]
        .concat();
        bytes.extend(crc32fast::hash(&bytes).to_le_bytes());
        bytes
    }

    /// Reads the bytes of a file with this birth time.
    pub fn decode(bytes: &[u8], birth: BirthTime) -> Result<Self> {
        fn field<const N: usize>(bytes: &[u8], at: usize) -> Result<[u8; N]> {
            let field = bytes.get(at..).and_then(<[u8]>::first_chunk).copied();
            field.ok_or_else(|| damaged(&format!("It has only {} bytes.", bytes.len())))
        }

        if field(bytes, 0)? != *MAGIC {
            return Err(damaged("It does not start as a state file does."));
        }
        let version = u32::from_le_bytes(field(bytes, 8)?);
        if version > VERSION {
            return Err(Kind::Damaged
                .error(format!("state file \"{NAME}\" has the newer format version {version}"))
                .detail(format!("This library reads version {VERSION}."))
                .hint(format!(
                    "Install the snowflake_id release that wrote it. {WITHOUT_FILE_HINT}"
                )));
        }
        let size = if version == 1 { SIZE_OF_FORMAT_1 } else { SIZE };
        let checksum = u32::from_le_bytes(field(bytes, size - 4)?);
        if bytes.len() > size {
            return Err(damaged(&format!("It has more than {size} bytes.")));
        }
        if checksum != crc32fast::hash(&bytes[..size - 4]) {
            return Err(damaged("Its checksum does not match."));
        }
        let layout = i64::from_le_bytes(field(bytes, 12)?);
        let horizon = i64::from_le_bytes(field(bytes, 20)?);
        if version == 0 || horizon < 0 || (layout != 0 && Layout::unpack(layout).is_none()) {
            return Err(damaged("It holds an impossible value."));
        }
        if version == 1 {
            return Ok(Self { layout, horizon, owner: FileOwner::default() });
        }
        let stored_birth = i64::from_le_bytes(field(bytes, 36)?);
        let owner = FileOwner {
            worker: i32::from_le_bytes(field(bytes, 28)?),
            timeline_and_overrides: u32::from_le_bytes(field(bytes, 32)?),
            is_elsewhere: stored_birth == BORN_ELSEWHERE || is_other_file(stored_birth, birth),
        };
        Ok(Self { layout, horizon, owner })
    }
}

const WITHOUT_FILE_HINT: &str = "To do without the file, make sure that the clock is past the last ID \
    that this server generated, then move the file out of the data directory. No restart is needed.";

fn damaged(detail: &str) -> Error {
    Kind::Damaged
        .error(format!("state file \"{NAME}\" is damaged"))
        .detail(detail)
        .hint(WITHOUT_FILE_HINT)
}

/// The error for a failure to `verb` the file.
pub fn io_error(verb: &str, error: &io::Error) -> Error {
    let (kind, hint) = match error.kind() {
        io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded => {
            (Kind::DiskFull, "Free some space on the data directory's disk, then try again.")
        }
        _ => (
            Kind::Io,
            "Let the server's user read and write this file in the data directory, and check the \
             disk. Then try again.",
        ),
    };
    kind.error(format!("could not {verb} state file \"{NAME}\": {error}")).hint(hint)
}
