//! Writes the state file, and keeps shared memory in step with it.

use super::host::Host;
use super::state::State;
use super::state_file::{self, ServerHorizon};
use crate::id::error::Result;

/// Writes and flushes the state file. The caller holds the file's lock, but not the state's.
///
/// Shared memory is updated only after the flush, in one step with `after_flush`. So a failure or a
/// crash here leaves at worst a horizon on disk that no ID has used.
pub(super) fn save(
    host: &impl Host,
    contents: ServerHorizon,
    after_flush: impl FnOnce(&mut State),
) -> Result<()> {
    let start = host.monotonic();
    let written = host.write_file(&contents);
    let took_ms = (host.monotonic() - start).as_millis() as i64;
    host.with_state(|state| {
        if let Err(error) = &written {
            state.write_errno = error.raw_os_error().unwrap_or(0);
            return Err(state_file::io_error("write", error));
        }
        (state.write_errno, state.file) = (0, contents);
        state.flush.record(took_ms);
        after_flush(state);
        Ok(())
    })
}
