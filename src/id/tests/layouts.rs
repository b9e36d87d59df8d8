//! Layouts, their text, and the next ID under any of them.

use proptest::prelude::*;

use crate::id::error::Kind;
use crate::id::format::layout::{EPOCH_LIMIT, Layout, PRESETS, Parts, UNITS};
use crate::id::format::shard::Sharding;
use crate::id::generator::next_id::{self, successor};

fn layouts() -> impl Strategy<Value = Layout> {
    let fields = (0..EPOCH_LIMIT, 0..UNITS.len(), 1..=50u8, 0..=31u8, 0..=31u8, any::<bool>());
    fields.prop_filter_map("too wide", |(epoch, unit, time, worker, sequence, sequence_first)| {
        let (time_bits, worker_bits, sequence_bits, unit) = (time, worker, sequence, UNITS[unit].1);
        Layout { epoch, unit, time_bits, worker_bits, sequence_bits, sequence_first }.checked().ok()
    })
}

fn layouts_and_ids() -> impl Strategy<Value = (Layout, i64)> {
    layouts()
        .prop_flat_map(|it| (Just(it), prop_oneof![0..=it.max_id(), Just(0), Just(it.max_id())]))
}

proptest! {
    #![proptest_config(super::seeded())]

    #[test]
    fn text_and_packed_forms_read_back(layout in layouts()) {
        prop_assert_eq!(layout.to_string().parse(), Ok(layout));
        prop_assert_eq!(Layout::unpack(layout.pack()), Some(layout));
        prop_assert!(layout.pack() > 0);
    }

    #[test]
    fn make_undoes_parse((layout, id) in layouts_and_ids()) {
        let parts = layout.parse(id).unwrap();
        prop_assert_eq!(layout.make(parts), Ok(id));
        prop_assert_eq!(layout.make(Parts { time: parts.time + layout.unit - 1, ..parts }), Ok(id));
        prop_assert!(layout.ids_at(parts.time).contains(&id));
    }

    #[test]
    fn a_time_range_holds_exactly_its_ids(
        (layout, id) in layouts_and_ids(), start in -1500..1500i64, end in -1500..1500i64,
    ) {
        let time = layout.parse(id).unwrap().time;
        for (start, end) in [(start, end), (start % 3, end % 3)] {
            let times = time + start..time + end;
            prop_assert_eq!(layout.ids_during(times.clone()).contains(&id), times.contains(&time));
        }
    }

    #[test]
    fn the_successor_is_higher_and_the_workers_own(
        (layout, last) in layouts_and_ids(), worker in any::<i32>(), offset in -3..3i64,
    ) {
        let before = layout.split(last);
        let now = before.time + offset * layout.unit;
        for worker in [before.worker, worker & layout.max_worker()] {
            match successor(&layout, worker, last, now) {
                Some(next) => {
                    let parts = layout.parse(next.id).unwrap();
                    prop_assert!(next.id > last);
                    prop_assert_eq!((parts.worker, parts.time), (worker, next.time));
                    prop_assert!((now..=now.max(before.time + layout.unit)).contains(&next.time));
                }
                None => prop_assert!(
                    !layout.span().contains(&now) || before.time + layout.unit == layout.span().end
                ),
            }
        }
    }

    #[test]
    fn an_id_for_a_shard_lands_there_soon_or_is_refused(
        (layout, last) in layouts_and_ids(), worker in any::<i32>(), count in 1..70, n in 0..70,
        method in "hash|modulo",
    ) {
        let sharding = Sharding::new(count, method.as_bytes()).unwrap();
        let (shard, worker) = (sharding.shard(n % count).unwrap(), worker & layout.max_worker());
        let now = layout.split(last).time;
        let next = next_id::next(&layout, worker, last, now, Some(shard));
        if shard.check(&layout, worker).is_err() {
            let tick = (0..=layout.max_sequence()).map(|sequence| layout.join(Parts { time: now, worker, sequence }).unwrap());
            let unreachable = tick.take(100).all(|id| sharding.shard_of(id) != n % count);
            prop_assert!(next.is_none() && (count > layout.max_sequence() / 4 || unreachable));
        } else if let Some(next) = next {
            let parts = layout.parse(next.id).unwrap();
            prop_assert!(next.id > last && next.time <= now + 4 * layout.unit);
            prop_assert_eq!((sharding.shard_of(next.id), parts.worker, parts.time), (n % count, worker, next.time));
        } else {
            prop_assert!(now >= layout.span().end.saturating_sub(4 * layout.unit));
        }
    }

    #[test]
    fn no_text_panics(text in "(twitter|epoch|time|unit|worker|[=, :+tz-]|[0-9]{1,20}|\\PC){0,12}") {
        if let Err(error) = text.parse::<Layout>() {
            prop_assert_eq!(error.kind, Kind::Invalid);
            prop_assert!(error.message.is_ascii());
        }
    }
}

#[test]
fn presets_equal_their_full_spellings() {
    let spellings = [
        "epoch=1288834974657 time=41 worker=10 sequence=12 unit=1ms",
        "epoch=1420070400000 time=41 worker=10 sequence=12 unit=1ms",
        "epoch=1672531200000 time=41 worker=10 sequence=12 unit=1ms",
        "epoch=1314220021721 time=40 worker=13 sequence=10 unit=1ms",
        "epoch=1409529600000 time=39 sequence=8 worker=16 unit=10ms",
        "epoch=0 time=47 worker=0 sequence=16 unit=1ms",
        "epoch=1288834974657 time=41 worker=4 sequence=8 unit=1ms",
    ];
    let read = spellings.map(|text| text.parse::<Layout>().unwrap().to_string());
    assert_eq!(read, PRESETS.map(|(name, _)| name));
}

#[test]
fn widths_that_count_the_sign_bit_end_where_ids_would_turn_negative() {
    for (text, preset) in [
        ("epoch=1420070400000 time=42 worker=10 sequence=12", "discord"),
        ("epoch=1314220021721 time=41 worker=13 sequence=10", "instagram"),
        ("epoch=0 time=48 worker=0 sequence=16", "mastodon"),
        ("twitter time=42", "twitter"),
    ] {
        let layout = text.parse::<Layout>().unwrap();
        assert_eq!((layout.to_string().as_str(), layout.max_id()), (preset, i64::MAX));
    }
}

#[test]
fn spellings_that_people_type_mean_the_same() {
    for text in [
        "  TWITTER,  Epoch = 2020-01-01 ",
        "twitter\tepoch=1577836800000\n",
        "twitter\u{a0}epoch=2020-01-01T00:00:00Z",
        "twitter epoch=2020-01-01 00:00:00+00",
        "twitter epoch=2020-01-01 00:00",
        "twitter epoch=2020-01-01 00:00:00 UTC",
        "twitter epoch=2020-01-01 UTC",
        "twitter epoch=2020-01-01 02:00:00.000 +02:00",
        "twitter epoch=2019-12-31T19:00:00-0500 unit=1 ms",
        "discord sequence=12 worker=10 epoch=2020-01-01",
        "time=41,worker=10,sequence=12,epoch=2020-01-01",
    ] {
        assert_eq!(
            text.parse::<Layout>().unwrap().to_string(),
            "twitter epoch=2020-01-01",
            "{text}"
        );
    }
}

#[test]
fn a_bad_layout_names_its_cause() {
    for (text, cause) in [
        ("", "empty"),
        ("twiter", "unknown preset \"twiter\""),
        ("twitter discord", "expected key=value at \"discord\""),
        ("twitter epoch=1577836800", "probably in seconds"),
        ("twitter epoch=20200101", "YYYY-MM-DD"),
        ("twitter epoch=1577836800000000", "not between 1970 and 2527"),
        ("twitter epoch=-5", "not between 1970 and 2527"),
        ("twitter epoch=01/02/2020", "ISO 8601"),
        ("twitter epoch=2020-02-30", "ISO 8601"),
        ("twitter epoch=2020-01-01T00:00[Asia/Tokyo]", "time zone"),
        ("twitter epoch=2020-01-01T00:00:00.0001Z", "finer"),
        ("twitter epoch=", "no value"),
        ("twitter time=40 time=41", "twice"),
        ("twitter time=43", "total 65"),
        (
            "epoch=0 time=41 datacenter=5 worker=5 sequence=12",
            "write worker=10, and set snowflake_id.worker_id to datacenter * 32 + worker",
        ),
        ("twitter time=0", "at least 1"),
        ("twitter time=10 worker=32", "at most 31"),
        ("twitter worker=ten", "not \"ten\""),
        ("twitter unit=5ms", "not \"5ms\""),
        ("twitter node=5", "unknown key \"node\""),
        ("time=41 worker=10 sequence=12", "epoch is missing"),
        ("epoch=0 worker=10 time=41 sequence=12", "first"),
        (&format!("{:257}", "twitter"), "257 bytes"),
    ] {
        let error = text.parse::<Layout>().unwrap_err();
        assert!(error.message.contains(cause), "{text}: {}", error.message);
    }
    assert!(format!("{:256}", "twitter").parse::<Layout>().is_ok());
}
