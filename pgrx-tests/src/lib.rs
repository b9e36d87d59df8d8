//! Starts and drives real PostgreSQL and Redis servers on loopback.
//!
//! Everything here runs under `scripts/sandbox`, and panics on what it does not expect.

pub mod cluster;
pub mod disk;
pub mod process;
pub mod product;
pub mod redis;
pub mod session;
pub mod upgrade_script;

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

/// The table from the README.
pub const ORDERS: &str =
    "CREATE TABLE orders (id bigint PRIMARY KEY DEFAULT snowflake_next(), note text)";

/// The released versions, from the oldest.
pub const RELEASES: [&str; 4] = ["0.1.0", "0.2.0", "0.3.0", "0.4.0"];

/// The version in progress.
pub fn version() -> String {
    let control = read("snowflake_id.control");
    control.split("default_version = '").nth(1).unwrap().split('\'').next().unwrap().into()
}

/// A path in the repository.
pub fn repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(path)
}

/// The text of a file in the repository.
pub fn read(path: &str) -> String {
    std::fs::read_to_string(repository(path)).unwrap_or_else(|error| panic!("{path}: {error}"))
}

/// Sleeps for some milliseconds.
pub fn sleep(ms: u64) {
    std::thread::sleep(Duration::from_millis(ms));
}

/// Polls until `attempt` gives a value, for at most a minute.
#[track_caller]
pub fn eventually<T>(what: &str, mut attempt: impl FnMut() -> Option<T>) -> T {
    let deadline = Instant::now() + Duration::from_secs(60);
    loop {
        if let Some(value) = attempt() {
            return value;
        }
        assert!(Instant::now() < deadline, "gave up waiting for {what}");
        sleep(20);
    }
}

/// Polls until `condition` holds.
#[track_caller]
pub fn wait_for(what: &str, mut condition: impl FnMut() -> bool) {
    eventually(what, || condition().then_some(()));
}

/// How many of `ids` repeat an earlier one.
pub fn duplicates(mut ids: Vec<i64>) -> usize {
    ids.sort();
    ids.windows(2).filter(|pair| pair[0] == pair[1]).count()
}

/// Whether each ID is above the one before it.
pub fn rising(ids: &[i64]) -> bool {
    ids.is_sorted_by(|a, b| a < b)
}

/// The Unix milliseconds of an ID in the default layout, worked out without the extension.
pub fn time_of(id: i64) -> i64 {
    (id >> 22) + 1_288_834_974_657
}
