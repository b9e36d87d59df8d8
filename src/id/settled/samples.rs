//! Earlier values of the settled ID, for a statement whose snapshot is too old for the current one.
//!
//! These structures are in shared memory.

use super::slot::IdLock;

/// How many databases get a bound of their own in a sample.
const DATABASES: usize = 4;

/// The settled ID of every database at one moment.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub struct Sample {
    /// The `xmax` of a snapshot that was taken just after that moment.
    xmax: u64,
    /// The databases with the lowest bounds, and those bounds.
    lowest: [(u32, i64); DATABASES],
    /// A bound that holds for all other databases.
    others: i64,
}

impl Sample {
    /// Computes the bounds from the server's last ID and the ID locks that were held afterwards.
    pub fn new(last_id: i64, locks: &[IdLock], xmax: u64) -> Self {
        let mut bounds: Vec<_> =
            locks.iter().map(|lock| (lock.database, lock.last_id.min(last_id))).collect();
        // Keep each database's lowest bound, and put the lowest of those first.
        bounds.sort_unstable();
        bounds.dedup_by_key(|&mut (database, _)| database);
        bounds.sort_unstable_by_key(|&(_, bound)| bound);
        bounds.resize(DATABASES + 1, (0, last_id));
        Self { xmax, lowest: std::array::from_fn(|n| bounds[n]), others: bounds[DATABASES].1 }
    }

    fn bound(&self, database: u32) -> i64 {
        let own = self.lowest.iter().find(|&&(listed, _)| listed == database);
        own.map_or(self.others, |&(_, bound)| bound)
    }
}

/// The latest samples. They thin out with age, so that a few of them reach back for hours.
#[derive(Default)]
#[repr(C)]
pub struct SampleHistory {
    count: u64,
    kept: [Sample; 16],
}

impl SampleHistory {
    /// Adds the newest sample. Position `n` is overwritten once in `2^(n + 1)` calls.
    pub fn push(&mut self, sample: Sample) {
        self.count += 1;
        self.kept[(self.count.trailing_zeros() as usize).min(self.kept.len() - 1)] = sample;
    }

    /// The database's highest bound among all samples but the `newest` few, or 0.
    pub fn bound_without_newest(&self, newest: u64, database: u32) -> i64 {
        let last = self.kept.len() - 1;
        // How many samples have been added since the one at this position.
        let age = |position: usize| match 1 << position {
            step if position == last => self.count % step,
            step => self.count.wrapping_sub(step) % (2 * step),
        };
        let old_enough = (0..=last).filter(|&position| age(position) >= newest);
        old_enough.map(|position| self.kept[position].bound(database)).max().unwrap_or(0)
    }

    /// The database's highest bound among the samples whose `xmax` is below `limit`, or 0.
    pub fn bound_before(&self, limit: u64, database: u32) -> i64 {
        let old_enough = self.kept.iter().filter(|sample| sample.xmax < limit);
        old_enough.map(|sample| sample.bound(database)).max().unwrap_or(0)
    }
}
