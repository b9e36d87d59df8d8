//! The state file's format.

use crate::id::error::Kind;
use crate::id::format::layout::Layout;
use crate::id::generator::owner::{FileOwner, Overrides, Owner};
use crate::id::generator::state_file::{SIZE, ServerHorizon};

fn contents() -> ServerHorizon {
    let owner = Owner { worker: 5, timeline: 3, is_elsewhere: false };
    let owner = FileOwner::new(owner, Overrides::NoRecord);
    ServerHorizon { layout: Layout::default().pack(), horizon: 1_800_000_000_000, owner }
}

#[test]
fn a_file_is_a_copy_if_its_birth_time_is_known_to_differ_and_stays_one() {
    for (stored, actual, is_copy) in [(7, 7, false), (7, 8, true), (0, 8, false), (7, 0, false)] {
        let read = ServerHorizon::decode(&contents().encode(stored), actual).unwrap();
        assert_eq!(read.owner.is_elsewhere, is_copy);
        assert_eq!(ServerHorizon::decode(&read.encode(actual), actual), Ok(read));
    }
}

#[test]
fn the_owner_and_what_it_overrides_share_a_field() {
    let owner = Owner { worker: 5, timeline: (1 << 30) - 1, is_elsewhere: false };
    for overrides in [Overrides::AllRecords, Overrides::EarlierTimelines, Overrides::NoRecord] {
        let written = ServerHorizon { owner: FileOwner::new(owner, overrides), ..contents() };
        let read = ServerHorizon::decode(&written.encode(7), 7).unwrap().owner;
        assert_eq!((read.owner(), read.overrides()), (owner, overrides));
    }
}

#[test]
fn every_flipped_bit_and_wrong_length_is_refused() {
    let good = contents().encode(7);
    assert_eq!(ServerHorizon::decode(&good, 7), Ok(contents()));

    let flipped = (0..SIZE * 8).map(|bit| {
        let mut bytes = good.clone();
        bytes[bit / 8] ^= 1 << (bit % 8);
        bytes
    });
    let cut = (0..SIZE).map(|length| good[..length].to_vec());
    for bytes in flipped.chain(cut).chain([[&good[..], &[0]].concat()]) {
        assert_eq!(ServerHorizon::decode(&bytes, 7).unwrap_err().kind, Kind::Damaged);
    }
}
