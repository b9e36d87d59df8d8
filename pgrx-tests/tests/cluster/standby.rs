//! A standby before its promotion, and a primary that becomes one by `pg_rewind`.

use std::fs;

use cluster_tests::cluster::Cluster;
use cluster_tests::process::{Signal, run};
use cluster_tests::time_of;

use crate::{assert_guarded, fill_orders};

const PROBLEM: &str = "SELECT problem_if_promoted FROM snowflake_status";

#[test]
fn a_standby_shows_what_would_stop_it_once_promoted() {
    let primary = Cluster::ready("");
    fill_orders(&mut primary.session());
    let mut standby = primary.backup(&["--write-recovery-conf"]);
    standby.configure("snowflake_id.worker_id = -1");
    standby.start();
    let mut db = standby.session();
    db.expect(PROBLEM, "snowflake_id.worker_id is not set");
    db.configure("worker_id", "1024");
    assert!(db.run(PROBLEM).contains("too wide"));
    db.configure("worker_id", "2");
    db.configure("layout", "discord");
    assert!(db.run(PROBLEM).contains("has issued IDs under"));
    db.configure("layout", "twitter");
    db.expect(PROBLEM, "");

    db.run("SELECT pg_promote()");
    db.next_id();
    db.configure("worker_id", "-1");
    db.expect("SELECT healthy, problem_if_promoted IS NULL FROM snowflake_status", "f|t");
}

/// Promotes a standby with worker ID 2, and has the old primary issue an ID that is then lost.
fn diverge(old: &mut Cluster) -> Cluster {
    let mut new = old.backup(&["--write-recovery-conf"]);
    new.configure("snowflake_id.worker_id = 2");
    new.start();
    new.session().run("SELECT pg_promote(); CHECKPOINT");
    let mut db = old.session();
    old.set_clock(time_of(db.next_id()) + 600_000);
    db.run("CREATE TABLE lost AS SELECT snowflake_next()");
    old.stop(Signal::SIGINT);
    new
}

fn rewind(old: &Cluster, new: &Cluster) {
    let mut rewind = new.tool("pg_rewind");
    let source = format!("--source-server=port={}", new.port);
    run(rewind.args(["--no-sync", "--write-recovery-conf", &source, "-D"]).arg(old.data()));
    old.configure(&format!("port = {}", old.port));
}

#[test]
fn pg_rewind_brings_the_sources_state_file_and_worker_id() {
    let mut old = Cluster::faked("wal_keep_size = 1GB");
    let mut new = diverge(&mut old);
    let highest = fill_orders(&mut new.session());
    let own = fs::read(old.state_file()).unwrap();
    rewind(&old, &new);
    let rewound = fs::read(old.state_file()).unwrap();
    assert!(rewound != own && rewound == fs::read(new.state_file()).unwrap());

    old.start();
    let mut db = old.session();
    db.expect("SELECT worker_id, to_regclass('lost') FROM snowflake_status", "2|");
    new.stop(Signal::SIGINT);
    db.run("SELECT pg_promote()");
    assert_guarded(&old, &mut db, highest, "");
}

#[test]
fn pg_rewind_removes_the_state_file_if_the_source_has_none() {
    let mut old = Cluster::faked("wal_keep_size = 1GB");
    let new = diverge(&mut old);
    assert!(old.state_file().exists());
    rewind(&old, &new);
    assert!(!old.state_file().exists());
}
