//! The data structures behind `snowflake_settled()`.

use proptest::prelude::*;

use crate::id::settled::generating_xids::GeneratingXids;
use crate::id::settled::samples::{Sample, SampleHistory};
use crate::id::settled::slot::IdLock;

proptest! {
    #![proptest_config(super::seeded())]

    #[test]
    fn no_xid_is_forgotten_and_recent_ones_are_exact(xids in prop::collection::vec(100..40_000u64, 1..200)) {
        let set = GeneratingXids::default();
        set.start(|| 100);
        xids.iter().for_each(|&xid| set.insert(xid));
        prop_assert!(set.may_contain(99));
        for &xid in &xids {
            prop_assert!(set.may_contain(xid) && xid < set.end());
            if xid + 16_000 > set.end() {
                prop_assert_eq!(set.may_contain(xid + 1), xids.contains(&(xid + 1)));
            }
        }
    }

    #[test]
    fn a_sample_never_passes_a_lock_and_is_exact_for_few_databases(
        locks in prop::collection::vec((1..9u32, 0..200i64), 0..12), last in 0..200i64,
    ) {
        let mut samples = SampleHistory::default();
        let id_locks: Vec<_> = locks.iter().map(|&(database, last_id)| IdLock { database, last_id }).collect();
        samples.push(Sample::new(last, &id_locks, 5));
        for database in 1..10 {
            let exact = locks.iter().filter(|it| it.0 == database).map(|it| it.1).fold(last, i64::min);
            prop_assert!(samples.bound_before(6, database) <= exact);
            prop_assert!(locks.len() > 4 || samples.bound_before(6, database) == exact);
            prop_assert_eq!(samples.bound_before(5, database), 0);
        }
    }
}

#[test]
fn an_old_snapshot_finds_a_sample_of_about_its_own_age() {
    let mut samples = SampleHistory::default();
    for now in 1..=3000 {
        samples.push(Sample::new(now, &[], now as u64));
        for age in 0..now / 4 {
            assert!(now - samples.bound_before((now - age + 1) as u64, 1) <= 4 * age);
        }
    }
}

#[test]
fn leaving_out_the_newest_samples_gives_one_that_is_old_enough_and_not_much_older() {
    let mut samples = SampleHistory::default();
    for count in 1..=70_000 {
        samples.push(Sample::new(count, &[], 0));
        for newest in [0, 1, 2, 7, 100] {
            let found = samples.bound_without_newest(newest as u64, 1);
            assert!(found <= (count - newest).max(0), "{count} {newest}");
            assert!(count - found <= 4 * newest, "{count} {newest}");
        }
    }
}
