//! Measures `snowflake_next()` beside its alternatives on one throwaway cluster.
//!
//! Usage: `bench [WORD...]`, where the words pick workloads by name. Progress goes to standard
//! error and Markdown to standard output. A run that includes the inserts also draws the chart.

mod adopting;
mod adopting_online;
mod chart;
mod connecting;
mod contenders;
mod filtering;
mod generating;
mod inserting;
mod measure;
mod ordering;
mod pgbench;
mod public_ids;
mod reading;
mod settled;
mod stalling;
mod stand_in;

use cluster_tests::cluster::Cluster;
use cluster_tests::session::Session;

use crate::contenders::Contender;

/// What every workload works with.
struct Bench {
    cluster: Cluster,
    db: Session,
    /// `snowflake_next()` first, then `bigserial`, then the rest.
    contenders: Vec<Contender>,
}

/// Durability is on, as in production. Background work is put off so that it slows no single round.
const SETTINGS: &str = "
    fsync = on
    max_connections = 520
    max_locks_per_transaction = 128
    shared_buffers = 2GB
    max_wal_size = 20GB
    checkpoint_timeout = 1h
    autovacuum = off
    jit = off
    max_parallel_workers_per_gather = 0";

type Workload = fn(&mut Bench);

const WORKLOADS: &[(&str, Workload)] = &[
    ("call", generating::call),
    ("sustained", generating::sustained),
    ("batch", generating::batch),
    ("insert", inserting::insert_select),
    ("copy", inserting::copy),
    ("pgbench", inserting::single_rows),
    ("crowd", stalling::crowd),
    ("disk", stalling::slow_disk),
    ("cold", stalling::cold),
    ("connect", connecting::new_connections),
    ("timeline", inserting::timeline),
    ("decode", reading::decode),
    ("filter", filtering::filter),
    ("order", ordering::order),
    ("public", public_ids::compare),
    ("adopt", adopting::adopt),
    ("survey", adopting::survey),
    ("online", adopting_online::beside_writers),
    ("settled", settled::beside_many_locks),
    ("stand-in", stand_in::cost),
];

fn main() {
    let wanted: Vec<String> = std::env::args().skip(1).collect();
    let names: Vec<_> = WORKLOADS.iter().map(|(name, _)| *name).collect();
    for word in &wanted {
        assert!(
            names.contains(&word.as_str()),
            "no workload is called {word}; there are {names:?}"
        );
    }

    let mut cluster = Cluster::ready(SETTINGS);
    contenders::preload(&mut cluster);
    let mut db = cluster.session();
    let contenders = contenders::install(&mut db);
    println!("{}", db.run("SELECT version()"));
    println!("Medians of interleaved rounds, with the lowest and highest in brackets.");

    let mut bench = Bench { cluster, db, contenders };
    for (name, workload) in WORKLOADS {
        if wanted.is_empty() || wanted.iter().any(|word| word == name) {
            workload(&mut bench);
        }
    }
}
