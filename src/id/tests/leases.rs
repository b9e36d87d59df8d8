//! Cases of the lease protocol that the simulation finds rarely or leaves out.

use std::cell::Cell;
use std::sync::atomic::Ordering::Relaxed;

use super::fake::{Fake, START};
use crate::id::generator::machine::Machine;
use crate::id::generator::settings::Settings;
use crate::id::generator::{operator, session};
use crate::id::lease::claim::Claimant;
use crate::id::lease::record::{Pool, Record, Registry, Trouble};

const TTL: i64 = 60_000;
const YEAR: i64 = 365 * 86_400_000;

impl Registry for Pool {
    fn read(&mut self) -> Result<Pool, Trouble> {
        Ok(self.clone())
    }

    fn swap(&mut self, worker: i32, old: Option<&Record>, new: &Record) -> Result<bool, Trouble> {
        let matches = self.records.get(&worker) == old;
        if matches {
            self.records.insert(worker, new.clone());
        }
        Ok(matches)
    }
}

fn server(name: &str) -> (Fake, Claimant) {
    let settings = Settings { worker: 0, leased: true, ..Settings::default() };
    (Fake::new(settings), Claimant { holder: name.into(), ttl: TTL })
}

fn pool() -> Pool {
    Pool { now: START, ..Pool::default() }
}

#[test]
fn a_late_swap_misses_a_record_that_was_renewed_in_the_same_millisecond() {
    let ((host, claimant), mut pool) = (server("a"), pool());
    claimant.renew(&host, &mut pool).unwrap();
    let before = pool.records[&0].clone();
    claimant.renew(&host, &mut pool).unwrap();
    assert_eq!(pool.swap(0, Some(&before), &before), Ok(false));
}

#[test]
fn time_that_a_wrong_clock_reserved_is_given_back_unless_it_was_used() {
    for (used, until) in [(false, START + TTL), (true, START + YEAR + 1)] {
        let ((host, claimant), mut pool) = (server("a"), pool());
        host.clock_us.fetch_add(YEAR * 1000, Relaxed);
        claimant.renew(&host, &mut pool).unwrap();
        if used {
            session::next(&host, &Cell::new(None)).unwrap();
        }
        host.clock_us.store(START * 1000, Relaxed);
        assert_eq!(claimant.renew(&host, &mut pool).unwrap().until, until);
    }
}

#[test]
fn a_reset_forgets_an_earlier_holders_future_in_the_registry_too() {
    let ((host, claimant), mut pool) = (server("a"), pool());
    let earlier =
        Record { holder: "b".into(), from: 0, until: START + YEAR, expires: 0, version: 1 };
    pool.records.insert(0, earlier);
    claimant.renew(&host, &mut pool).unwrap();
    let error = session::next(&host, &Cell::new(None)).unwrap_err();
    assert!(error.message.contains("previous holder"), "{}", error.message);

    operator::reset(&host).unwrap();
    session::next(&host, &Cell::new(None)).unwrap();
    let lease = claimant.renew(&host, &mut pool).unwrap();
    assert_eq!((lease.from, lease.until), (0, host.now() + TTL));
}

#[test]
fn after_a_restart_of_the_registry_only_a_running_lease_is_reasserted() {
    for (paused, reasserted) in [(0, true), (TTL, false)] {
        let (host, claimant) = server("a");
        claimant.renew(&host, &mut pool()).unwrap();
        host.clock_us.fetch_add(paused * 1000, Relaxed);
        let mut empty = Pool { now: host.now(), restarted: Some(host.now()), ..Pool::default() };
        assert_eq!(claimant.renew(&host, &mut empty).is_ok(), reasserted);
    }
}
