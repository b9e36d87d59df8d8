//! A standby that takes over by being started without its `standby.signal`. It keeps its timeline.

use std::fs;

use cluster_tests::cluster::Cluster;
use cluster_tests::process::{Signal, write_for_server};

use super::{
    COPY, RIVAL, catch_up, generate_for_a_while, in_use, in_use_as_released, set_primary_conninfo,
    standby_of, wait_for_an_id,
};

fn running_standby_of(primary: &Cluster) -> Cluster {
    let mut standby = standby_of(primary);
    standby.start();
    standby
}

fn take_over(standby: &mut Cluster) {
    standby.stop(Signal::SIGINT);
    fs::remove_file(standby.data().join("standby.signal")).unwrap();
    standby.start();
}

#[test]
fn it_generates_in_every_database_and_after_a_restart() {
    let mut primary = Cluster::ready("");
    for name in ["idle", "unused"] {
        primary.create_database(name);
    }
    let without_file = running_standby_of(&primary);
    primary.session_with("dbname=idle").next_id();
    let with_file = running_standby_of(&primary);
    let highest = generate_for_a_while(&mut primary.session());
    catch_up(&primary, &without_file);
    catch_up(&primary, &with_file);
    primary.stop(Signal::SIGINT);

    let orders = [["unused", "postgres", "idle"], ["postgres", "unused", "idle"]];
    for (mut standby, databases) in [without_file, with_file].into_iter().zip(orders) {
        take_over(&mut standby);
        for name in databases {
            assert!(standby.session_with(&format!("dbname={name}")).next_id() > 0);
            standby.restart(Signal::SIGQUIT);
        }
        assert!(standby.session().next_id() > highest);

        let mut copy = standby.backup(&[]);
        copy.start();
        copy.session().refuses("55000", COPY);
    }
}

#[test]
fn it_generates_before_the_extension_is_updated() {
    let mut primary = in_use_as_released("0.4.0");
    let mut standby = running_standby_of(&primary);
    let highest = generate_for_a_while(&mut primary.session());
    primary.stop(Signal::SIGINT);
    take_over(&mut standby);
    assert!(standby.session().next_id() > highest);
}

#[test]
fn it_refuses_beside_its_old_primary_but_does_not_take_itself_for_that() {
    let mut primary = in_use("");
    let [mut beside_it, mut at_its_address] = [(); 2].map(|()| running_standby_of(&primary));
    generate_for_a_while(&mut primary.session());
    catch_up(&primary, &beside_it);
    catch_up(&primary, &at_its_address);

    set_primary_conninfo(&at_its_address, &format!("host=127.0.0.1 port={}", at_its_address.port));
    take_over(&mut at_its_address);
    // The session has already looked at the other sessions, which PostgreSQL then remembers.
    at_its_address.session().run("BEGIN; TABLE pg_stat_activity; SELECT snowflake_next()");

    take_over(&mut beside_it);
    beside_it.session().refuses("55000", RIVAL);
    beside_it.restart(Signal::SIGQUIT);
    beside_it.session().refuses("55000", RIVAL);
    primary.stop(Signal::SIGINT);
    wait_for_an_id(&beside_it);
    primary.start();
    beside_it.restart(Signal::SIGINT);
    beside_it.session().next_id();
}

#[test]
fn two_servers_take_turns_and_each_asks_the_other() {
    let mut primary = in_use("");
    let mut standby = running_standby_of(&primary);
    for turn in 1..=3 {
        let highest = generate_for_a_while(&mut primary.session());
        catch_up(&primary, &standby);
        primary.stop(Signal::SIGINT);
        take_over(&mut standby);
        if turn == 3 {
            // This server has a state file of its own, from its first turn.
            primary.start();
            standby.session().refuses("55000", RIVAL);
            primary.stop(Signal::SIGINT);
            return wait_for_an_id(&standby);
        }
        assert!(standby.session().next_id() > highest);

        set_primary_conninfo(&primary, &format!("host=127.0.0.1 port={}", standby.port));
        write_for_server(&primary.data().join("standby.signal"), "");
        primary.start();
        (primary, standby) = (standby, primary);
    }
}
