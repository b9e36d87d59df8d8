//! The rule for time and the cost of the horizon, to the millisecond.

use std::cell::Cell;
use std::sync::atomic::Ordering::Relaxed;

use super::fake::{Fake, START};
use crate::id::error::{Kind, Result};
use crate::id::format::shard::Sharding;
use crate::id::generator::call;
use crate::id::generator::decision::PermitAnswer;
use crate::id::generator::environment::Environment;
use crate::id::generator::horizon;
use crate::id::generator::next_id::SEARCH_STEP;
use crate::id::generator::settings::Settings;

fn server(max_wait: i64, max_lead: i64) -> Fake {
    Fake::new(Settings { max_wait, max_lead, worker: 1, ..Settings::default() })
}

/// One call in a new session, after a step of the clock. Returns the milliseconds waited.
fn call_after_step(host: &Fake, step: i64) -> Result<i64> {
    host.clock_us.fetch_add(step * 1000, Relaxed);
    let before = host.monotonic();
    call::next_id(host, &Cell::new(None), None)?;
    Ok((host.monotonic() - before).as_millis() as i64)
}

#[test]
fn a_clock_behind_is_led_then_waited_for_then_refused() {
    for (behind, expected) in
        [(500, Ok(0)), (501, Ok(1)), (2500, Ok(2000)), (2501, Err(Kind::NotReady))]
    {
        let host = server(2000, 500);
        call_after_step(&host, 0).unwrap();
        assert_eq!(call_after_step(&host, -behind).map_err(|error| error.kind), expected);
        assert_eq!(host.generator.clock_waits.get(), i64::from(expected.is_ok_and(|ms| ms > 0)));
    }
}

#[test]
fn full_ticks_are_used_whole_and_do_not_count_against_max_wait() {
    let (host, permit) = (server(0, 0), Cell::new(None));
    let ids: Vec<i64> =
        (0..4096 * 4).map(|_| call::next_id(&host, &permit, None).unwrap()).collect();
    let in_tick =
        |time| ids.iter().filter(|&&id| host.settings.layout.split(id).time == time).count();
    assert_eq!([START, START + 1, START + 2, START + 3].map(in_tick), [4096; 4]);
    assert_eq!((host.generator.sequence_waits.get(), host.generator.clock_waits.get()), (3, 0));
}

#[test]
fn the_reserved_second_does_not_count_against_max_wait() {
    for (behind, expected) in [(0, Ok(1000)), (1, Err(Kind::NotReady))] {
        let before = server(0, 0);
        call_after_step(&before, 0).unwrap();
        let after = Fake { file: before.file, ..server(0, 0) };
        assert_eq!(call_after_step(&after, -behind).map_err(|error| error.kind), expected);
    }
}

#[test]
fn a_clock_that_stands_still_ends_the_wait() {
    let host = Fake { clock_is_stuck: true, ..server(2000, 0) };
    call_after_step(&host, 0).unwrap();
    assert_eq!(call_after_step(&host, -1000).unwrap_err().kind, Kind::NotReady);
    assert!((2000..2200).contains(&host.monotonic().as_millis()));
}

#[test]
fn the_file_is_flushed_four_times_in_three_seconds_however_many_sessions_come() {
    let host = server(0, 0);
    for _ in 0..900 {
        assert_eq!(call_after_step(&host, 10), Ok(0));
    }
    assert_eq!(host.flushes.load(Relaxed), 12);
}

fn with_slow_disk(ms: i64) -> Fake {
    Fake { write_takes_us: ms * 1000, ..server(0, 0) }
}

#[test]
fn a_write_slower_than_the_reserve_still_yields_an_id() {
    for (ms, flushes) in [(1100, 1), (5000, 1), (30_000, 2)] {
        let host = with_slow_disk(ms);
        call_after_step(&host, 0).unwrap();
        assert_eq!(host.flushes.load(Relaxed), flushes);
    }
}

#[test]
fn a_slow_disk_costs_a_short_statement_one_flush_and_a_long_one_a_quarter_of_its_time() {
    for (rows, most) in [(15, 1100), (3000, 100_000)] {
        let host = with_slow_disk(1100);
        let waited: i64 = (0..rows).map(|_| call_after_step(&host, 100).unwrap()).sum();
        assert!(waited <= most, "{rows} rows waited {waited} ms");
    }
}

#[test]
fn a_covered_call_does_not_wait_for_a_flush_and_an_uncovered_one_does() {
    let host = server(0, 0);
    call_after_step(&host, 0).unwrap();
    let _flushing = host.file_lock.lock().unwrap();
    for _ in 0..999 {
        assert_eq!(call_after_step(&host, 1), Ok(0));
    }
    host.clock_us.fetch_add(1000, Relaxed);
    assert!(matches!(horizon::request_permit(&host, None), Ok(PermitAnswer::Busy)));
}

#[test]
fn with_a_correct_clock_any_reserve_is_waited_out_after_a_restart_or_a_move() {
    for (flush, step) in
        [0, 170, 200, 1100, 5000, 30_000].into_iter().flat_map(|it| (0..1000).map(move |n| (it, n)))
    {
        let before = with_slow_disk(flush);
        call_after_step(&before, step).unwrap();
        let now = || before.clock_us.load(Relaxed).into();
        let moved = Fake { clock_us: now(), ..server(0, 0) };
        *moved.stored.lock().unwrap() = *before.stored.lock().unwrap();
        let restarted = Fake { clock_us: now(), file: before.file, ..server(0, 0) };
        for after in [moved, restarted] {
            let waited = call_after_step(&after, 0).unwrap();
            assert!(
                waited <= if flush == 0 { 1000 } else { 5 * flush + 1000 },
                "{flush}: {waited}"
            );
        }
    }
}

#[test]
fn a_quick_flush_does_not_take_back_what_a_slow_one_reserved() {
    let mut host = with_slow_disk(9000);
    call_after_step(&host, 0).unwrap();
    let horizon = |host: &Fake| host.stored_file().horizon;
    let (reserved, flushes) = (horizon(&host), host.flushes.load(Relaxed));
    host.write_takes_us = 0;
    call_after_step(&host, reserved - host.now() - 17_000).unwrap();
    assert_eq!((horizon(&host), host.flushes.load(Relaxed)), (reserved, flushes + 1));
}

#[test]
fn the_reserve_shrinks_once_the_disk_is_quick_again() {
    let mut host = with_slow_disk(30_000);
    call_after_step(&host, 0).unwrap();
    host.write_takes_us = 0;
    for _ in 0..3 {
        call_after_step(&host, 100_000).unwrap();
    }
    assert!(host.stored.lock().unwrap().horizon <= host.now() + 1000);
}

#[test]
fn a_long_search_for_a_shard_goes_in_short_steps_and_stays_in_its_tick() {
    const SHARDS: i32 = 1 << 20;
    let layout = "epoch=0 time=41 worker=0 sequence=22".parse().unwrap();
    let host = Fake {
        cancel_check_takes_us: 400,
        ..Fake::new(Settings { layout, ..Settings::default() })
    };
    let shard = Sharding::new(SHARDS, b"modulo").unwrap().shard(SHARDS - 1).unwrap();
    let id = call::next_id(&host, &Cell::new(None), Some(shard)).unwrap();
    assert_eq!(id, layout.ids_at(START).start() + i64::from(SHARDS - 1));
    assert!(host.cancel_checks.load(Relaxed) >= i64::from(SHARDS / SEARCH_STEP));
    assert_eq!(host.generator.issued.get(), 1);
}
