//! The state file's format.

use crate::id::error::Kind;
use crate::id::format::layout::Layout;
use crate::id::generator::state_file::{SIZE, ServerHorizon};

#[test]
fn every_flipped_bit_and_wrong_length_is_refused() {
    let contents = ServerHorizon { layout: Layout::default().pack(), horizon: 1_800_000_000_000 };
    let good = contents.encode();
    assert_eq!(ServerHorizon::decode(&good), Ok(contents));

    let flipped = (0..SIZE * 8).map(|bit| {
        let mut bytes = good.clone();
        bytes[bit / 8] ^= 1 << (bit % 8);
        bytes
    });
    let cut = (0..SIZE).map(|length| good[..length].to_vec());
    for bytes in flipped.chain(cut).chain([[&good[..], &[0]].concat()]) {
        assert_eq!(ServerHorizon::decode(&bytes).unwrap_err().kind, Kind::Damaged);
    }
}
