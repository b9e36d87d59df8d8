//! Reads and writes the state file, whose format is in [`crate::id::generator::state_file`].
//!
//! The path is relative, since a server's working directory is its data directory. On macOS, where
//! `fsync` does not reach the disk, Rust's `sync_data` and `sync_all` use `F_FULLFSYNC`.

use std::fs::{self, File, Metadata};
use std::io::{self, Read, Write};
use std::time::UNIX_EPOCH;

use crate::id::generator::owner::BirthTime;
use crate::id::generator::state_file::{NAME, SIZE, ServerHorizon};

/// When the file was created, or 0 if its file system does not say.
pub fn birth_time(file: &Metadata) -> BirthTime {
    let since_1970 = file.created().ok().and_then(|time| time.duration_since(UNIX_EPOCH).ok());
    since_1970.map_or(0, |time| time.as_nanos() as BirthTime)
}

/// The contents, cut off once they are known to be too long, and the file's birth time.
pub fn read() -> io::Result<(Vec<u8>, BirthTime)> {
    let (file, mut bytes) = (File::open(NAME)?, Vec::new());
    (&file).take(SIZE as u64 + 1).read_to_end(&mut bytes)?;
    Ok((bytes, birth_time(&file.metadata()?)))
}

/// Overwrites the file in place, as PostgreSQL does `pg_control`: one sector, one flush.
///
/// The whole contents are written each time, so a retry after a failed flush is sound.
pub fn write(contents: &ServerHorizon) -> io::Result<()> {
    let file = match File::options().write(true).open(NAME) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return create(contents),
        opened => opened?,
    };
    // A crash could keep the new contents and lose the new size.
    let metadata = file.metadata()?;
    if metadata.is_file() && metadata.len() != SIZE as u64 {
        return create(contents);
    }
    fill(file, contents)?.sync_data()
}

/// Overwrites the file that [`write`] has just written, and leaves the flush to the system.
pub fn write_lazily(contents: &ServerHorizon) -> io::Result<()> {
    fill(File::options().write(true).open(NAME)?, contents).map(drop)
}

fn fill(mut file: File, contents: &ServerHorizon) -> io::Result<File> {
    file.write_all(&contents.encode(birth_time(&file.metadata()?)))?;
    Ok(file)
}

/// Creates the file under another name first, so that a crash cannot leave it empty.
fn create(contents: &ServerHorizon) -> io::Result<()> {
    let draft = format!("{NAME}.new");
    fill(File::create(&draft)?, contents)?.sync_all()?;
    fs::rename(draft, NAME)?;
    // If the new name is not durable, remove the file, so that the next write creates it again.
    File::open(".").and_then(|directory| directory.sync_all()).inspect_err(|_| {
        let _ = fs::remove_file(NAME);
    })
}
