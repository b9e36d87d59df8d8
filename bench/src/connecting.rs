//! What new connections pay for loading the library, with and without preloading.

use cluster_tests::cluster::Cluster;

use crate::inserting::{INSERT, fresh_table};
use crate::measure::{interleave, seconds, table};
use crate::pgbench::{Latencies, p99};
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
        let first = interleave("first insert", 201, &[0, 1], |n| {
            let insert = format!("INSERT INTO first_{n} DEFAULT VALUES");
            // The server is in use, so the new connection does not have to flush the state file.
            db.run(&insert);
            [seconds(&mut cluster.session(), &insert) * 1000.0]
        });
        row(&format!("a connection's first insert, {mode}"), 2, &first[0][0], &first[1][0]);

        let crowd = interleave("300 new connections", 9, &contenders[..2], |contender| {
            fresh_table(&mut db, contender);
            [p99(&Latencies::of(&cluster, "-c 300 -T 4", INSERT).with_first_ms)]
        });
        let title = format!("p99 over 4 s of 300 clients that connect at once, {mode}");
        row(&title, 0, &crowd[0][0], &crowd[1][0]);
    }
}
