//! Tests that need no server.

#[cfg(feature = "loom")]
mod loom;
#[cfg(not(feature = "loom"))]
mod simulation;
#[cfg(not(feature = "loom"))]
mod timing;

mod codes;
mod fake;
#[cfg(not(feature = "loom"))]
mod highest_id;
mod layouts;
#[cfg(not(feature = "loom"))]
mod leases;
mod public_ids;
mod settled;
mod state_file;
mod verdicts;

use proptest::test_runner::{Config, RngSeed};

/// Property tests use the same cases in every run.
fn seeded() -> Config {
    Config {
        cases: 2000,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::default()
    }
}
