//! The lease as it is kept in shared memory, where it limits the time of IDs from both sides.
//!
//! Sessions only read it. The background worker changes it through [`crate::id::lease`], which
//! explains the protocol.

use crate::id::error::{Error, Kind, Result, format_time};

const ERROR_BYTES: usize = 400;

/// A worker ID and the time for which it is ours.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(C)]
pub struct Lease {
    /// The worker ID.
    pub worker: i32,
    /// Earlier holders may have used any time before this.
    pub from: i64,
    /// We may use times before this.
    pub until: i64,
}

/// What the background worker that renews the lease keeps in shared memory.
#[derive(Debug, Default)]
#[repr(C)]
pub struct RenewalState {
    /// The background worker's process ID, or 0.
    pub pid: i32,
    /// The time that a call last needed and the lease did not cover.
    pub(in crate::id) wanted: i64,
    /// When others may take the lease over, on the registry's clock.
    pub(in crate::id) expires: i64,
    /// A hash of the registry's location, or 0 before that is known.
    pub registry: u64,
}

/// The lease that a server holds, and why it could not renew or get one.
#[derive(Debug)]
#[repr(C)]
pub struct LeaseState {
    /// No lease is held while `until` is 0.
    pub(in crate::id) current: Lease,
    /// A `from` that `snowflake_reset()` has cleared. The registry's record may still have it.
    cleared_floor: i64,
    /// Why the last renewal failed, in ASCII and padded with zeros.
    last_error: [u8; ERROR_BYTES],
}

impl Default for LeaseState {
    fn default() -> Self {
        Self { current: Lease::default(), cleared_floor: 0, last_error: [0; ERROR_BYTES] }
    }
}

impl LeaseState {
    /// The lease, even if its time has run out.
    pub fn held(&self) -> Result<Lease> {
        if self.current.until == 0 {
            return Err(self.refusal("no worker ID is leased"));
        }
        Ok(self.current)
    }

    pub(in crate::id) fn floor(&self) -> i64 {
        self.current.from
    }

    /// Fails unless a lease is held that ends after `time`.
    pub(in crate::id) fn check_covers(&self, time: i64) -> Result<()> {
        let Lease { worker, until, .. } = self.held()?;
        if time >= until {
            let ended = format!("the lease on worker ID {worker} ended at {}", format_time(until));
            return Err(self.refusal(&ended));
        }
        Ok(())
    }

    fn refusal(&self, what: &str) -> Error {
        let (kind, why) = match self.last_error() {
            Some(error) => (Kind::NotReady, error),
            None => (Kind::LeasePending, "waiting for the registry".into()),
        };
        kind.error(format!("{what}: {why}")).hint(
            "Generating resumes by itself once the registry grants a lease. Check \
             snowflake_id.registry, and give each running server its own snowflake_id.worker_id, \
             or none.",
        )
    }

    /// Why the last renewal failed, if it did.
    pub fn last_error(&self) -> Option<String> {
        let text: String =
            self.last_error.iter().take_while(|&&b| b != 0).map(|&b| b as char).collect();
        (!text.is_empty()).then_some(text)
    }

    /// Records why a renewal failed, or an empty text if it worked. Returns whether the text changed.
    pub fn set_error(&mut self, text: &str) -> bool {
        let before = std::mem::replace(&mut self.last_error, [0; ERROR_BYTES]);
        for (slot, byte) in self.last_error.iter_mut().zip(text.bytes()) {
            *slot = if byte.is_ascii_graphic() { byte } else { b' ' };
        }
        self.last_error != before
    }

    /// For `snowflake_reset()`: ignores the earlier holders' time if it reaches past `now`.
    pub(in crate::id) fn clear_floor(&mut self, now: i64) {
        if self.current.from > now {
            self.cleared_floor = std::mem::take(&mut self.current.from);
        }
    }

    /// The `from` of a record, or 0 if it is the one that [`LeaseState::clear_floor`] has cleared.
    pub(in crate::id) fn floor_unless_cleared(&self, from: i64) -> i64 {
        if from == self.cleared_floor { 0 } else { from }
    }
}
