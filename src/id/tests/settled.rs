use proptest::prelude::*;

use crate::id::settled::drawers::Drawers;
use crate::id::settled::samples::{Sample, Samples};

proptest! {
    #![proptest_config(super::seeded())]

    #[test]
    fn no_drawer_is_forgotten_and_recent_ones_are_exact(xids in prop::collection::vec(100..40_000u64, 1..200)) {
        let drawers = Drawers::default();
        drawers.start(|| 100);
        xids.iter().for_each(|&xid| drawers.insert(xid));
        prop_assert!(drawers.may_contain(99));
        for &xid in &xids {
            prop_assert!(drawers.may_contain(xid) && xid < drawers.end());
            if xid + 16_000 > drawers.end() {
                prop_assert_eq!(drawers.may_contain(xid + 1), xids.contains(&(xid + 1)));
            }
        }
    }

    #[test]
    fn a_sample_never_passes_a_hold_and_is_exact_for_few_databases(
        holds in prop::collection::vec((1..9u32, 0..200i64), 0..12), last in 0..200i64,
    ) {
        let mut samples = Samples::default();
        samples.push(Sample::new(last, &holds, 5));
        for database in 1..10 {
            let exact = holds.iter().filter(|it| it.0 == database).map(|it| it.1).fold(last, i64::min);
            prop_assert!(samples.before(6, database) <= exact);
            prop_assert!(holds.len() > 4 || samples.before(6, database) == exact);
            prop_assert_eq!(samples.before(5, database), 0);
        }
    }
}

#[test]
fn an_old_snapshot_finds_a_sample_of_about_its_own_age() {
    let mut samples = Samples::default();
    for now in 1..=3000 {
        samples.push(Sample::new(now, &[], now as u64));
        for age in 0..now / 4 {
            assert!(now - samples.before((now - age + 1) as u64, 1) <= 4 * age);
        }
    }
}
