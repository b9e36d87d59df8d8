//! Every interleaving of the atomics, under the weak memory model.

use std::cell::Cell;
use std::sync::Arc;

use loom::thread;

use super::fake::{Fake, START};
use crate::id::generator::horizon::{self, Answer};
use crate::id::generator::machine::Machine;
use crate::id::generator::settings::Settings;
use crate::id::generator::word::{Attempt, Permit};
use crate::id::generator::{operator, session};

fn server() -> Arc<Fake> {
    Arc::new(Fake::new(Settings { worker: 1, max_lead: 10_000, ..Settings::default() }))
}

fn permit(host: &Fake) -> Permit {
    match horizon::permit(host).unwrap() {
        Answer::Permit(permit) => permit,
        Answer::Early(..) => panic!("max_lead rules out a wait"),
    }
}

/// Starts a thread that makes `count` lock-free attempts, and returns the IDs that it gets.
fn draw(host: &Arc<Fake>, permit: Permit, count: usize) -> thread::JoinHandle<Vec<i64>> {
    let host = host.clone();
    let attempt = move |_| match host.generator.attempt(&permit, || host.now()) {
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
                [first, Permit { worker: other_worker, ..first }].map(|it| draw(&host, it, 2));
            let [a, b] = threads.map(|thread| thread.join().unwrap());
            assert!(a[0] < a[1] && b[0] < b[1]);
            assert!(a.iter().all(|id| !b.contains(id)));
        });
    }
}

#[test]
fn two_first_calls_both_pass_a_restored_horizon() {
    loom::model(|| {
        let host = server();
        host.stored.lock().unwrap().horizon = START + 5000;
        let call = |host: Arc<Fake>| thread::spawn(move || session::next(&*host, &Cell::new(None)));
        let [a, b] = [host.clone(), host.clone()].map(call).map(|it| it.join().unwrap().unwrap());
        assert_ne!(a, b);
        assert!(host.settings.layout.split(a.min(b)).time >= START + 5000);
    });
}

#[test]
fn no_id_is_returned_above_what_a_revoker_saw() {
    loom::model(|| {
        let host = server();
        let drawing = draw(&host, permit(&host), 2);
        host.generator.revoke();
        let seen = host.generator.last();
        assert!(drawing.join().unwrap().iter().all(|&id| id <= seen));
    });
}

#[test]
fn an_old_permit_leaves_nothing_behind_a_reset() {
    loom::model(|| {
        let host = server();
        session::next(&*host, &Cell::new(None)).unwrap();
        let drawing = draw(&host, permit(&host), 2);
        operator::reset(&*host).unwrap();
        drawing.join().unwrap();
        assert_eq!(host.generator.last(), 0);
    });
}

#[test]
fn an_advance_is_not_overwritten() {
    loom::model(|| {
        let host = server();
        let target = *host.settings.layout.ids_at(START + 10).end();
        let drawing = draw(&host, permit(&host), 2);
        operator::advance(&*host, target).unwrap();
        drawing.join().unwrap();
        assert!(session::next(&*host, &Cell::new(None)).unwrap() > target);
    });
}
