//! GORM's model. The check also shows what goes wrong without each option of its tag.

use cluster_tests::cluster::Cluster;
use cluster_tests::process::run;
use cluster_tests::product::stand_in_tools;

use super::{copy_example, go};
use crate::CHECKED;
use crate::servers::{with_feed_guard, with_stand_in};

fn check(cluster: &Cluster, case: &str) {
    copy_example(cluster, "gorm", "check_gorm.go", "check/main.go");
    assert_eq!(run(go(cluster, "gorm").args(["run", "./check", case])), CHECKED);
}

#[test]
fn the_model_gets_its_keys_from_the_default() {
    with_feed_guard(Cluster::ready(""), |cluster| check(cluster, "all"));
    with_stand_in(|cluster| {
        cluster.session().run(stand_in_tools());
        check(cluster, "basic");
    });
}
