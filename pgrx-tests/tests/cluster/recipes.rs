//! The recipes for partitions, retention and old rows.

use cluster_tests::cluster::Cluster;

#[test]
fn monthly_partitions() {
    let cluster = Cluster::ready("timezone = 'Pacific/Auckland'");
    assert!(
        cluster
            .example("monthly_partitions.sql", &[])
            .starts_with("first of February\n2024-02-01 13:00")
    );
    cluster.session().expect("SELECT what FROM events ORDER BY id", "first of February\ntoday");
}

#[test]
fn backfill() {
    let cluster = Cluster::ready("");
    assert_eq!(
        cluster.example("backfill.sql", &[]).trim(),
        "2019-01-01 00:00:00+00|1\n2021-03-04 05:06:07.008+00|4096\n\
         2021-03-04 05:06:07.009+00|4096\n2021-03-04 05:06:07.01+00|1809"
    );
    cluster.session().expect(
        "INSERT INTO posts (created_at) VALUES (now());
         SELECT array_agg(old_id ORDER BY id) = array_agg(old_id ORDER BY created_at, old_id),
                array_agg(DISTINCT snowflake_worker_id(id)) FROM posts",
        "t|{1,1023}",
    );
}
