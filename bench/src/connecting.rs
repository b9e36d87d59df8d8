//! What new connections pay for loading the library, with and without preloading.

use cluster_tests::cluster::Cluster;

use crate::measure::{interleave, table};
use crate::pgbench::with_new_connections;
use crate::stalling::{COLUMNS, row};
use crate::{Bench, SETTINGS};

pub fn new_connections(Bench { contenders, .. }: &mut Bench) {
    table("New connections, in milliseconds", COLUMNS);
    for (mode, libraries) in [("not preloaded", ""), ("preloaded", "snowflake_id")] {
        let cluster =
            Cluster::ready(&format!("{SETTINGS}\nshared_preload_libraries = '{libraries}'"));
        let mut db = cluster.session();

        for (n, contender) in contenders[..2].iter().enumerate() {
            db.run(&format!("CREATE TABLE first_{n} (id {} PRIMARY KEY)", contender.column));
        }
        let times = interleave("new connections", 61, &[0, 1], |n| {
            let insert = format!("INSERT INTO first_{n} DEFAULT VALUES");
            [with_new_connections(&cluster, &insert)]
        });
        row(&format!("connecting and one insert, {mode}"), 2, &times[0][0], &times[1][0]);
    }
}
