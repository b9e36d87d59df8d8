//! The extension on real servers. Run with `make test-cluster`.

mod adopt;
mod clock;
mod copy;
mod crash;
mod docs;
mod examples;
mod formats;
mod generate;
mod input;
mod interface;
mod layout_check;
mod loading;
mod moves;
mod operator;
mod package;
mod partitions;
mod planner;
mod privileges;
mod public_ids;
mod query;
mod read;
mod recipes;
mod registry;
mod reload;
mod sequences;
mod server_copies;
mod settings;
mod settled;
mod sharding;
mod shards;
mod shared_memory;
mod snowflake_type;
mod stalls;
mod stand_in;
mod standby;
mod state_file;
mod upgrade;

use cluster_tests::cluster::Cluster;
use cluster_tests::session::Session;
use cluster_tests::{ORDERS, time_of};

const YEAR: i64 = 365 * 86_400_000;

/// Creates `orders` with some rows, and returns the highest ID.
fn fill_orders(session: &mut Session) -> i64 {
    session.run(&format!("{ORDERS}; INSERT INTO orders SELECT FROM generate_series(1, 5000)"));
    session.number("SELECT max(id) FROM orders")
}

/// Puts the clock back into used time. Far back must be an error that blames `guard` and offers a way
/// out; a little back must give an ID above `highest`, which is returned.
#[track_caller]
fn assert_guarded(cluster: &Cluster, session: &mut Session, highest: i64, guard: &str) -> i64 {
    cluster.set_clock(time_of(highest) - 60_000);
    let error = session.refuses("55000", &format!("behind {guard}"));
    assert!(error.hint().unwrap().contains("Correct the clock"));

    cluster.set_clock(time_of(highest) - 500);
    let id = session.next_id();
    assert!(id > highest, "{id} is not above {highest}");
    id
}
