//! Earlier readings of what was settled, for a snapshot that is too old for a fresh one.

/// What was settled at one moment, in every database.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub struct Sample {
    /// The `xmax` of a snapshot taken just afterwards.
    xmax: u64,
    /// The databases that were furthest behind, and their bounds.
    behind: [(u32, i64); 4],
    /// The bound of all others.
    rest: i64,
}

impl Sample {
    /// From the last ID, and each running transaction's database and the ID that it drew above.
    pub fn new(last: i64, holds: &[(u32, i64)], xmax: u64) -> Self {
        let mut lowest = holds.to_vec();
        lowest.sort_unstable();
        lowest.dedup_by_key(|hold| hold.0);
        lowest.sort_unstable_by_key(|hold| hold.1);
        let bound =
            |n: usize| lowest.get(n).map_or((0, last), |&(database, id)| (database, id.min(last)));
        Self { xmax, behind: std::array::from_fn(bound), rest: bound(4).1 }
    }

    fn bound(&self, database: u32) -> i64 {
        self.behind.iter().find(|it| it.0 == database).map_or(self.rest, |it| it.1)
    }
}

/// The latest samples, thinning out with age so that a few reach back hours.
#[derive(Default)]
#[repr(C)]
pub struct SampleHistory {
    count: u64,
    kept: [Sample; 16],
}

impl SampleHistory {
    /// Adds the newest. Place `n` is written once in `2^(n + 1)` times.
    pub fn push(&mut self, sample: Sample) {
        self.count += 1;
        self.kept[(self.count.trailing_zeros() as usize).min(self.kept.len() - 1)] = sample;
    }

    /// The best bound among the samples whose `xmax` is below this, or 0.
    pub fn before(&self, xmax: u64, database: u32) -> i64 {
        self.kept.iter().filter(|it| it.xmax < xmax).map(|it| it.bound(database)).max().unwrap_or(0)
    }
}
