//! Two servers running the real generator, horizon and lease code under a seeded schedule.
//!
//! Each time that code reads the clock, sleeps, takes a lock or does I/O, the world may move: time
//! passes, a clock jumps, a write fails, a server crashes, or whole other calls run in between.

mod machine;
mod registry;
mod world;

use std::panic::catch_unwind;

#[test]
fn no_schedule_breaks_a_promise() {
    let number =
        |name| std::env::var(name).ok().filter(|it| !it.is_empty()).map(|it| it.parse().unwrap());
    let seeds = match number("SEED") {
        Some(seed) => seed..seed + 1,
        None => 0..number("SCHEDULES").unwrap_or(10_000),
    };
    let mut issued = 0;
    for seed in seeds.clone() {
        let outcome = catch_unwind(|| world::World::run(seed));
        issued +=
            outcome.unwrap_or_else(|_| panic!("failed; repeat with: make simulate SEED={seed}"));
    }
    assert!(issued > (seeds.end - seeds.start) * 5, "only {issued} IDs were issued under faults");
}
