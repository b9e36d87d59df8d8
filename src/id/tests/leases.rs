//! Cases of the lease protocol that the simulation finds rarely or leaves out.

use std::cell::Cell;
use std::sync::atomic::Ordering::Relaxed;

use super::fake::{Fake, START};
use crate::id::generator::environment::Environment;
use crate::id::generator::settings::Settings;
use crate::id::generator::{admin, call};
use crate::id::lease::claim::LeaseClient;
use crate::id::lease::registry::{LeaseError, Record, Registry, RegistryContents};

const TTL: i64 = 60_000;
const YEAR: i64 = 365 * 86_400_000;

impl Registry for RegistryContents {
    fn read(&mut self) -> Result<RegistryContents, LeaseError> {
        Ok(self.clone())
    }

    fn swap(
        &mut self,
        worker: i32,
        old: Option<&Record>,
        new: &Record,
    ) -> Result<bool, LeaseError> {
        let matches = self.records.get(&worker) == old;
        if matches {
            self.records.insert(worker, new.clone());
        }
        Ok(matches)
    }
}

fn server(name: &str) -> (Fake, LeaseClient) {
    let settings = Settings { worker: 0, leased: true, ..Settings::default() };
    (Fake::new(settings), LeaseClient::new(name.into(), TTL))
}

fn registry() -> RegistryContents {
    RegistryContents { registry_now: START, ..RegistryContents::default() }
}

#[test]
fn a_late_swap_misses_a_record_that_was_renewed_in_the_same_millisecond() {
    let ((host, mut client), mut registry) = (server("a"), registry());
    client.renew(&host, &mut registry).unwrap();
    let before = registry.records[&0].clone();
    client.renew(&host, &mut registry).unwrap();
    assert_eq!(registry.swap(0, Some(&before), &before), Ok(false));
}

#[test]
fn time_that_a_wrong_clock_reserved_is_given_back_unless_it_was_used() {
    for (used, until) in [(false, START + TTL), (true, START + YEAR + 1)] {
        let ((host, mut client), mut registry) = (server("a"), registry());
        host.clock_us.fetch_add(YEAR * 1000, Relaxed);
        client.renew(&host, &mut registry).unwrap();
        if used {
            call::next_id(&host, &Cell::new(None), None).unwrap();
        }
        host.clock_us.store(START * 1000, Relaxed);
        assert_eq!(client.renew(&host, &mut registry).unwrap().until, until);
    }
}

#[test]
fn a_reset_forgets_an_earlier_holders_future_in_the_registry_too() {
    let ((host, mut client), mut registry) = (server("a"), registry());
    let earlier =
        Record { holder: "b".into(), from: 0, until: START + YEAR, expires: 0, version: 1 };
    registry.records.insert(0, earlier);
    client.renew(&host, &mut registry).unwrap();
    let error = call::next_id(&host, &Cell::new(None), None).unwrap_err();
    assert!(error.message.contains("previous holder"), "{}", error.message);

    admin::reset(&host).unwrap();
    call::next_id(&host, &Cell::new(None), None).unwrap();
    let lease = client.renew(&host, &mut registry).unwrap();
    assert_eq!((lease.from, lease.until), (0, host.now() + TTL));
}

#[test]
fn after_a_restart_of_the_registry_only_a_running_lease_is_reasserted() {
    for (paused, reasserted) in [(0, true), (TTL, false)] {
        let (host, mut client) = server("a");
        client.renew(&host, &mut registry()).unwrap();
        host.clock_us.fetch_add(paused * 1000, Relaxed);
        let mut empty = RegistryContents {
            registry_now: host.now(),
            restarted: Some(host.now()),
            ..RegistryContents::default()
        };
        assert_eq!(client.renew(&host, &mut empty).is_ok(), reasserted);
    }
}

#[test]
fn a_new_lease_starts_above_all_that_a_forgotten_one_could_have_granted() {
    const LEAD: i64 = 20 * TTL;
    let [(mut old, mut holder), (mut new, mut successor)] = ["a", "b"].map(server);
    (old.settings.max_lead, new.settings.max_lead) = (LEAD, LEAD);
    admin::advance(&old, *old.settings.layout.ids_at(START + LEAD).start()).unwrap();
    let forgotten = holder.renew(&old, &mut registry()).unwrap();
    assert_eq!(forgotten.until, START + LEAD + TTL);

    let mut empty = RegistryContents {
        registry_now: START + TTL,
        restarted: Some(START),
        ..RegistryContents::default()
    };
    new.clock_us.fetch_add(TTL * 1000, Relaxed);
    assert_eq!(successor.renew(&new, &mut empty).unwrap().from, forgotten.until);
    call::next_id(&new, &Cell::new(None), None).unwrap();

    // The old holder still has granted time, but its lease has expired.
    let mut again = RegistryContents {
        registry_now: START + TTL,
        restarted: Some(START + TTL),
        ..RegistryContents::default()
    };
    assert!(holder.renew(&old, &mut again).is_err());
}

#[test]
fn a_server_that_saw_a_competitor_renew_waits_until_the_id_has_been_free_for_a_lease() {
    for renewals in [1, 2] {
        let ([(real, mut holder), (clone, mut competitor)], mut registry) =
            (["a", "b"].map(server), registry());
        for _ in 0..renewals {
            holder.renew(&real, &mut registry).unwrap();
            assert!(competitor.renew(&clone, &mut registry).is_err());
        }
        let granted = [TTL, TTL - 1, 1].map(|step| {
            registry.registry_now += step;
            competitor.renew(&clone, &mut registry).is_ok()
        });
        assert_eq!(granted, [renewals == 1, renewals == 1, true]);
    }
}

#[test]
fn a_call_waits_for_a_lease_only_while_one_may_be_on_its_way() {
    for (error, waits) in [("", 2000..2100), ("away", 0..1)] {
        let (mut host, _) = server("a");
        host.settings.max_wait = 2000;
        host.state.lock().unwrap().lease.set_error(error);
        assert!(call::next_id(&host, &Cell::new(None), None).is_err());
        assert!(waits.contains(&host.monotonic().as_millis()));
    }
}

#[test]
fn a_lease_is_extended_to_a_restored_horizon_within_max_lead() {
    let ((mut host, mut client), mut registry) = (server("a"), registry());
    host.settings.max_lead = 20 * TTL;
    host.stored.lock().unwrap().horizon = START + 10 * TTL;
    for covered in [false, true] {
        client.renew(&host, &mut registry).unwrap();
        assert_eq!(call::next_id(&host, &Cell::new(None), None).is_ok(), covered);
    }
}

#[test]
fn a_release_gives_up_on_a_registry_that_never_swaps() {
    struct NeverSwaps(RegistryContents);
    impl Registry for NeverSwaps {
        fn read(&mut self) -> Result<RegistryContents, LeaseError> {
            self.0.read()
        }

        fn swap(&mut self, _: i32, _: Option<&Record>, _: &Record) -> Result<bool, LeaseError> {
            Ok(false)
        }
    }
    let ((host, mut client), mut registry) = (server("a"), registry());
    let lease = client.renew(&host, &mut registry).unwrap();
    assert!(client.release(&mut NeverSwaps(registry), lease).is_err());
}
