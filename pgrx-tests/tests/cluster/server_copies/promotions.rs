//! A promoted standby with its primary's worker ID. A failover must never be refused.

use std::fs;
use std::net::TcpListener;
use std::thread;

use cluster_tests::cluster::Cluster;
use cluster_tests::process::{self, Signal, write_for_server};
use cluster_tests::wait_for;

use super::{
    KEEP, RIVAL, assert_stays_refused, in_use, rewrite_in_format_1, set_primary_conninfo,
    standby_of, wait_for_an_id,
};

fn promoted(mut standby: Cluster) -> Cluster {
    standby.start();
    let mut db = standby.session();
    db.expect("SELECT problem_if_promoted IS NULL FROM snowflake_status", "t");
    db.run("SELECT pg_promote()");
    standby
}

#[test]
fn beside_its_old_primary_it_refuses_until_that_stops_and_then_never_asks_again() {
    let mut old = in_use("");
    let mut new = promoted(standby_of(&old));
    assert_stays_refused(&mut new, RIVAL);
    old.session().next_id();

    old.stop(Signal::SIGINT);
    wait_for_an_id(&new);
    old.start();
    new.restart(Signal::SIGQUIT);
    new.session().next_id();
}

#[test]
fn either_server_can_change_its_worker_id_or_the_new_one_can_keep_it() {
    let old = in_use("");
    let [renumbered, kept, waiting] = [(); 3].map(|()| promoted(standby_of(&old)));
    for new in [&renumbered, &kept, &waiting] {
        new.session().refuses("55000", RIVAL);
    }
    renumbered.session().configure("worker_id", "2");
    renumbered.session().next_id();
    kept.session().run(&format!("{KEEP}; SELECT snowflake_next()"));
    old.session().configure("worker_id", "3");
    wait_for_an_id(&waiting);
}

#[test]
fn it_asks_with_an_old_or_missing_state_file_and_at_each_address() {
    let old = in_use("");
    let [format_1, missing, listed] = [(); 3].map(|()| standby_of(&old));
    rewrite_in_format_1(&format_1);
    fs::remove_file(missing.state_file()).unwrap();
    set_primary_conninfo(
        &listed,
        &format!("host=127.0.0.1,localhost port={},{}", listed.port, old.port),
    );
    for standby in [format_1, missing, listed] {
        promoted(standby).session().refuses("55000", RIVAL);
    }
}

#[test]
fn a_crowd_asks_once_a_second_at_most() {
    let old = in_use("log_replication_commands = on");
    let new = promoted(standby_of(&old));
    let questions = || old.log().matches("command: SHOW snowflake_id.worker_id").count() as u64;
    let start = std::time::Instant::now();
    thread::scope(|scope| {
        for mut db in [(); 8].map(|()| new.session()) {
            scope.spawn(move || (0..50).for_each(|_| _ = db.refuses("55000", RIVAL)));
        }
    });
    assert!((1..=start.elapsed().as_secs() + 1).contains(&questions()));
}

#[test]
fn it_takes_over_if_the_old_address_leads_to_no_other_primary_of_its_cluster() {
    let old = in_use("");
    let mut sibling = standby_of(&old);
    sibling.start();
    let stranger = Cluster::blank_of(process::sandbox("SANDBOX_BIN")).set_up("");
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let at = |port: u16| format!("host=127.0.0.1 port={port}");
    for address in [
        Some(at(sibling.port)),
        Some(at(stranger.port)),
        Some(at(silent.local_addr().unwrap().port())),
        Some(format!("{} user=unknown", at(old.port))),
        Some("host=/nonexistent".into()),
        Some("no such=parameter".into()),
        // The address has moved to the new primary.
        None,
    ] {
        let standby = standby_of(&old);
        set_primary_conninfo(&standby, &address.unwrap_or(at(standby.port)));
        promoted(standby).session().next_id();
    }
}

#[test]
fn it_takes_over_from_a_frozen_primary_even_if_every_statement_times_out_first() {
    let old = in_use("");
    let new = promoted(standby_of(&old));
    old.signal_all(Signal::SIGSTOP);
    let mut db = new.session();
    db.run("SET statement_timeout = 200");
    wait_for("an ID", || match db.try_run("SELECT snowflake_next()") {
        Ok(_) => true,
        Err(error) if error.code().unwrap().code() == "57014" => false,
        Err(error) => panic!("{error:?}"),
    });
}

#[test]
fn a_restart_or_a_crash_before_its_first_id_is_no_recovery_from_a_backup() {
    for how in [Signal::SIGINT, Signal::SIGQUIT] {
        let mut old = in_use("");
        let standby = standby_of(&old);
        old.stop(Signal::SIGQUIT);
        let mut new = promoted(standby);
        new.restart(how);
        new.session().next_id();
    }
}

#[test]
fn a_switchover_and_back_need_nobody() {
    let mut primary = in_use("");
    let mut standby = standby_of(&primary);
    standby.start();
    let mut highest = 0;
    for _ in 0..2 {
        let status = "SELECT status FROM pg_stat_wal_receiver";
        wait_for("streaming", || standby.session().run(status) == "streaming");
        primary.stop(Signal::SIGINT);
        standby.session().run("SELECT pg_promote()");
        set_primary_conninfo(&primary, &format!("host=127.0.0.1 port={}", standby.port));
        write_for_server(&primary.data().join("standby.signal"), "");
        primary.start();
        let id = standby.session().next_id();
        assert!(id > highest);
        (primary, standby, highest) = (standby, primary, id);
    }
}
