//! Every interleaving of the atomics, under the weak memory model.

use std::cell::Cell;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use loom::thread;

use super::fake::{Fake, START};
use crate::id::format::shard::Sharding;
use crate::id::generator::decision::PermitAnswer;
use crate::id::generator::environment::Environment;
use crate::id::generator::horizon;
use crate::id::generator::last_id::{Attempt, Permit};
use crate::id::generator::settings::Settings;
use crate::id::generator::{admin, call};
use crate::id::settled::slot::{IdLock, Slot};

fn server() -> Arc<Fake> {
    Arc::new(Fake::new(Settings { worker: 1, max_lead: 10_000, ..Settings::default() }))
}

fn permit(host: &Fake) -> Permit {
    match horizon::request_permit(host, None).unwrap() {
        PermitAnswer::Permit(permit) => permit,
        _ => panic!("max_lead rules out a wait"),
    }
}

/// Starts a thread that makes `count` lock-free attempts, and returns the IDs that it gets.
fn generate(host: &Arc<Fake>, permit: Permit, count: usize) -> thread::JoinHandle<Vec<i64>> {
    let host = host.clone();
    let attempt = move |_| match host.generator.attempt(&permit, None, || host.now()) {
        Attempt::Issued(id) => Some(id),
        _ => None,
    };
    thread::spawn(move || (0..count).filter_map(attempt).collect())
}

#[test]
fn ids_differ_and_rise_even_between_two_worker_ids() {
    for other_worker in [1, 0] {
        loom::model(move || {
            let host = server();
            let first = permit(&host);
            let threads =
                [first, Permit { worker: other_worker, ..first }].map(|it| generate(&host, it, 2));
            let [a, b] = threads.map(|thread| thread.join().unwrap());
            assert!(a[0] < a[1] && b[0] < b[1]);
            assert!(a.iter().all(|id| !b.contains(id)));
        });
    }
}

/// Whole calls take too many locks for every interleaving, so these allow a few preemptions.
fn bounded(model: impl Fn() + Send + Sync + 'static) {
    let mut builder = loom::model::Builder::new();
    (builder.preemption_bound, builder.max_branches) = (Some(3), 10_000);
    builder.check(model);
}

/// Starts a thread that makes one whole call, and checks that both horizons cover its ID.
fn call(host: Arc<Fake>) -> thread::JoinHandle<i64> {
    thread::spawn(move || {
        let id = call::next_id(&*host, &Cell::new(None), None).unwrap();
        let file = host.stored_file();
        let time = host.settings.layout.split(id).time;
        assert!(time < file.horizon && time < host.stored.lock().unwrap().horizon);
        id
    })
}

#[test]
fn within_the_margin_one_call_flushes_and_neither_waits() {
    bounded(|| {
        let host = server();
        permit(&host);
        host.clock_us.fetch_add(900_000, Relaxed);
        let [a, b] = [host.clone(), host.clone()].map(call).map(|it| it.join().unwrap());
        assert_ne!(a, b);
        assert_eq!(host.flushes.load(Relaxed), 2);
        assert!(host.settings.layout.split(a.max(b)).time < START + 1000);
    });
}

#[test]
fn a_call_during_a_reset_leaves_the_horizons_covering_the_next() {
    bounded(|| {
        let host = Arc::new(Fake { write_takes_us: 5000, ..Fake::new(server().settings) });
        permit(&host);
        let during = {
            let host = host.clone();
            thread::spawn(move || call::next_id(&*host, &Cell::new(None), None).unwrap())
        };
        admin::reset(&*host).unwrap();
        let during = during.join().unwrap();
        let file = host.stored_file();
        assert!(host.settings.layout.split(during).time < file.horizon);
        assert!(call(host).join().unwrap() > during);
    });
}

#[test]
fn an_id_for_a_shard_rises_among_plain_ones() {
    loom::model(|| {
        let host = server();
        let (permit, sharding) = (permit(&host), Sharding::new(4, b"modulo").unwrap());
        let plain = generate(&host, permit, 2);
        let shard = sharding.shard(2).ok();
        let Attempt::Issued(id) = host.generator.attempt(&permit, shard, || host.now()) else {
            panic!()
        };
        let plain = plain.join().unwrap();
        assert!(sharding.shard_of(id) == 2 && !plain.contains(&id) && plain[0] < plain[1]);
        assert_eq!(host.generator.last(), id.max(plain[1]));
    });
}

#[test]
fn two_first_calls_both_pass_a_restored_horizon() {
    bounded(|| {
        let host = server();
        host.stored.lock().unwrap().horizon = START + 5000;
        let [a, b] = [host.clone(), host.clone()].map(call).map(|it| it.join().unwrap());
        assert_ne!(a, b);
        assert!(host.settings.layout.split(a.min(b)).time >= START + 5000);
    });
}

#[test]
fn no_id_is_returned_above_what_a_revoker_saw() {
    loom::model(|| {
        let host = server();
        let generating = generate(&host, permit(&host), 2);
        host.generator.revoke();
        let seen = host.generator.last();
        assert!(generating.join().unwrap().iter().all(|&id| id <= seen));
    });
}

#[test]
fn an_old_permit_leaves_nothing_behind_a_reset() {
    loom::model(|| {
        let host = server();
        call::next_id(&*host, &Cell::new(None), None).unwrap();
        let generating = generate(&host, permit(&host), 2);
        admin::reset(&*host).unwrap();
        generating.join().unwrap();
        assert_eq!(host.generator.last(), 0);
    });
}

#[test]
fn an_advance_is_not_overwritten() {
    loom::model(|| {
        let host = server();
        let target = *host.settings.layout.ids_at(START + 10).end();
        let generating = generate(&host, permit(&host), 2);
        admin::advance(&*host, target).unwrap();
        generating.join().unwrap();
        assert!(call::next_id(&*host, &Cell::new(None), None).unwrap() > target);
    });
}

#[test]
fn a_reader_that_clears_a_slot_never_hides_a_newer_lock() {
    loom::model(|| {
        let (slot, lock) = (Arc::new(Slot::default()), IdLock { database: 1, last_id: 7 });
        // The first transaction has ended. The next one takes a lock with the very same key.
        slot.publish(lock);
        let lock_table = Arc::new(loom::sync::Mutex::new(None));
        let read = {
            let (slot, lock_table) = (slot.clone(), lock_table.clone());
            move || slot.read(|lock| *lock_table.lock().unwrap() == Some(lock))
        };
        let reader = thread::spawn(read.clone());
        *lock_table.lock().unwrap() = Some(lock);
        slot.publish(lock);
        reader.join().unwrap();
        assert_eq!(read(), Some(lock));
    });
}
