//! The ID from which `snowflake_settled()` starts, and what finding it costs other sessions.

use std::cell::Cell;
use std::time::Duration;

use super::fake::{Fake, START};
use crate::id::generator::call;
use crate::id::generator::environment::Environment;
use crate::id::generator::settings::Settings;
use crate::id::settled::highest_id::highest_id;

fn server() -> Fake {
    Fake::new(Settings { worker: 1, ..Settings::default() })
}

/// Does what a restore or a `setval` does.
fn set_horizon(host: &Fake, horizon: i64) {
    host.stored.lock().unwrap().horizon = horizon;
}

#[test]
fn a_horizon_ahead_of_the_clock_ends_no_permit_and_delays_no_call() {
    let (host, permit) = (server(), Cell::new(None));
    call::next_id(&host, &permit, None).unwrap();
    let before = host.generator.revocations();
    for n in 0..100 {
        host.sleep(Duration::from_millis(2)).unwrap();
        set_horizon(&host, START + 60_000 + n);
        let (highest, now) = (highest_id(&host).unwrap(), host.now());
        assert_eq!(highest, host.settings.layout.last_before(now));
        assert!(call::next_id(&host, &permit, None).unwrap() > highest);
        assert_eq!(host.now(), now);
    }
    assert_eq!(host.generator.revocations(), before);
}

#[test]
fn before_the_first_id_the_result_covers_the_whole_horizon() {
    let host = server();
    set_horizon(&host, START + 500);
    let highest = highest_id(&host).unwrap();
    assert_eq!(highest, host.settings.layout.last_before(START + 500));
    assert!(call::next_id(&host, &Cell::new(None), None).unwrap() > highest);
}
