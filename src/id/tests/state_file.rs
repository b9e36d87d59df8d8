use crate::id::error::Kind;
use crate::id::layout::Layout;
use crate::id::state_file::{Contents, SIZE};

#[test]
fn every_flipped_bit_and_wrong_length_is_refused() {
    let contents = Contents { layout: Layout::default().pack(), horizon: 1_800_000_000_000 };
    let good = contents.encode();
    assert_eq!(Contents::decode(&good), Ok(contents));

    let flipped = (0..SIZE * 8).map(|bit| {
        let mut bytes = good.clone();
        bytes[bit / 8] ^= 1 << (bit % 8);
        bytes
    });
    let cut = (0..SIZE).map(|length| good[..length].to_vec());
    for bytes in flipped.chain(cut).chain([[&good[..], &[0]].concat()]) {
        assert_eq!(Contents::decode(&bytes).unwrap_err().kind, Kind::Damaged);
    }
}
