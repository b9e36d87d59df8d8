//! The recipes for partitions, retention and old rows.

use cluster_tests::cluster::Cluster;
use cluster_tests::{ORDERS, read};

#[test]
fn monthly_partitions() {
    let cluster = Cluster::ready("timezone = 'Pacific/Auckland'");
    let printed = cluster.example("monthly_partitions.sql", &[]);
    assert!(printed.starts_with("t\nfirst of February\nDROP TABLE public.events_2024_01;"));
    cluster.session().expect("SELECT what FROM events", "today");
}

#[test]
fn retention_spares_keys_from_before_a_migration() {
    let page = read("docs/time.md");
    for (start, _) in page.match_indices("DELETE FROM orders") {
        let delete = page[start..].split(';').next().unwrap();
        Cluster::ready("").session().expect(
            &format!(
            "{ORDERS}; INSERT INTO orders VALUES (1, 'first'), (1e12, 'last'), (DEFAULT, 'new'),
                 (snowflake_min(now() - interval '13 months'), 'expired');
             {delete}; SELECT note FROM orders ORDER BY id"
        ),
            "first\nlast\nnew",
        );
    }
    assert_eq!(page.matches("DELETE FROM orders").count(), 2);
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

#[test]
fn backfill_runs_again_after_an_import_of_the_same_times() {
    let cluster = Cluster::ready("");
    cluster.example("backfill.sql", &[]);
    let mut db = cluster.session();
    db.run("DELETE FROM posts WHERE old_id % 1000 = 0; CREATE TABLE before AS TABLE posts");
    assert_eq!(
        cluster.example("backfill.sql", &[]).trim(),
        "2019-01-01 00:00:00+00|2\n2021-03-04 05:06:07.008+00|4096\n\
         2021-03-04 05:06:07.009+00|4096\n2021-03-04 05:06:07.01+00|4096\n\
         2021-03-04 05:06:07.011+00|4096\n2021-03-04 05:06:07.012+00|3608"
    );
    db.expect("TABLE before EXCEPT TABLE posts", "");
}
