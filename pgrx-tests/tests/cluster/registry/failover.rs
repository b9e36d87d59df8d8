//! A failover of the registry itself must not give one worker ID to two servers.

use cluster_tests::cluster::Cluster;
use cluster_tests::process::{Signal, signal};
use cluster_tests::redis::Redis;
use cluster_tests::{duplicates, eventually, read, time_of, wait_for};

use super::{LEASE_WORKER, Registry, first_id, leasing, wait_for_problem};

const HASH: &str = "snowflake_id:leases";

/// Makes `replica` a copy of `primary`, and waits until the copy is complete.
fn replicate(replica: &Redis, primary: &Redis) {
    replica.command("", &["REPLICAOF", "127.0.0.1", &primary.port.to_string()]);
    wait_for("the replica to catch up", || {
        replica.command("", &["INFO", "replication"]).contains("master_link_status:up")
    });
}

fn promote(replica: &Redis) {
    replica.command("", &["REPLICAOF", "NO", "ONE"]);
}

#[test]
fn redis_fails_over_and_back_and_loses_a_lease() {
    let [a, b] = [(); 2].map(|()| Redis::new(&["--repl-diskless-sync-delay", "0"]));
    replicate(&b, &a);
    // The servers may use only the commands that the manual tells users to grant.
    let grants = "ACL SETUSER leases on >secret ~snowflake_id:leases +eval +time +info +@hash";
    a.command("", &grants.split(' ').collect::<Vec<_>>());
    let settings = leasing(&format!("redis://leases:secret@127.0.0.1:{}", a.port))
        + "\nsnowflake_id.lease_ttl = 6s";

    // A server with another worker ID waits out the time in which a new Redis grants nothing.
    let mut second = Cluster::ready(&format!("{settings}\nsnowflake_id.worker_id = 2"));
    first_id(&mut second.session());
    second.stop(Signal::SIGINT);
    second.configure("snowflake_id.worker_id = 1");

    promote(&b);
    let first = Cluster::ready(&settings);
    let mut holder = first.session();
    let mut ids = vec![first_id(&mut holder)];
    let lease_worker = holder.number(LEASE_WORKER);
    signal(lease_worker, Signal::SIGSTOP);
    let lease_end = holder
        .number("SELECT (extract(epoch FROM lease_ends_at) * 1000)::bigint FROM snowflake_status");

    let run_id = a.command("", &["HGET", HASH, "run_id"]);
    replicate(&a, &b);
    promote(&a);
    assert_eq!(a.command("", &["HGET", HASH, "1"]), "", "the lease should be lost");

    second.start();
    let mut successor = second.session();
    let id = eventually("the second server's lease", || {
        if let Ok(more) = holder.try_run("SELECT snowflake_batch(100)") {
            ids.extend(more.lines().map(|id| id.parse::<i64>().unwrap()));
        }
        successor.try_run("SELECT snowflake_next()").ok()
    });
    assert!(time_of(id.parse().unwrap()) >= lease_end, "both servers held worker ID 1");
    ids.extend(successor.numbers("SELECT snowflake_batch(1000)"));
    assert_eq!(duplicates(ids), 0);
    assert_eq!(a.command("", &["HGET", HASH, "run_id"]), run_id);
}

#[test]
fn a_write_that_the_synchronous_standby_has_not_confirmed_grants_nothing() {
    let registry = Registry::postgres();
    let mut owner = registry.cluster().session_with("dbname=leases");
    owner
        .run(&format!("SET ROLE leases; {}; RESET ROLE", read("pgrx-tests/golden/registry-1.sql")));
    owner.run("ALTER ROLE leases SET client_min_messages = error");
    owner.run("ALTER SYSTEM SET synchronous_standby_names = absent");
    owner.reload();
    let server = Cluster::ready(&(leasing(&registry.url()) + "\nsnowflake_id.lease_ttl = 60s"));
    let mut db = server.session();

    // The later rounds start from the unconfirmed record that the first round left.
    for _ in 0..3 {
        wait_for("a write that waits for the standby", || {
            owner.run(
                "SELECT pg_cancel_backend(pid) FROM pg_stat_activity WHERE wait_event = 'SyncRep'",
            ) == "t"
        });
        wait_for("the unconfirmed record", || !registry.holder(1).is_empty());
        db.refuses("55000", "no worker ID is leased");
        wait_for_problem(&mut db, "did not confirm");
    }

    owner.run("ALTER SYSTEM RESET synchronous_standby_names");
    owner.reload();
    first_id(&mut db);
}
