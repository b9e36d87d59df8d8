//! Reads and writes the state file, whose format is in [`crate::id::generator::state_file`].
//!
//! The path is relative, since a server's working directory is its data directory. On macOS, where
//! `fsync` does not reach the disk, Rust's `sync_data` and `sync_all` use `F_FULLFSYNC`.

use std::fs::{self, File};
use std::io::{self, Read, Write};

use crate::id::generator::state_file::{NAME, SIZE};

/// The contents, cut off once they are known to be too long.
pub fn read() -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    File::open(NAME)?.take(SIZE as u64 + 1).read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// Overwrites the file in place, as PostgreSQL does `pg_control`: one sector, one flush.
///
/// The whole contents are written each time, so a retry after a failed flush is sound.
pub fn write(contents: &[u8]) -> io::Result<()> {
    let mut file = match File::options().write(true).open(NAME) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return create(contents),
        opened => opened?,
    };
    file.write_all(contents)?;
    if file.metadata()?.len() > contents.len() as u64 {
        file.set_len(contents.len() as u64)?;
    }
    file.sync_data()
}

/// Overwrites the file that [`write`] has just written, and leaves the flush to the system.
pub fn write_lazily(contents: &[u8]) -> io::Result<()> {
    File::options().write(true).open(NAME)?.write_all(contents)
}

/// Creates the file under another name first, so that a crash cannot leave it empty.
fn create(contents: &[u8]) -> io::Result<()> {
    let draft = format!("{NAME}.new");
    let mut file = File::create(&draft)?;
    file.write_all(contents)?;
    file.sync_all()?;
    fs::rename(draft, NAME)?;
    // If the new name is not durable, remove the file, so that the next write creates it again.
    File::open(".").and_then(|directory| directory.sync_all()).inspect_err(|_| {
        let _ = fs::remove_file(NAME);
    })
}
