//! Plain and masked codes.

use proptest::prelude::*;

use crate::id::error::Kind;
use crate::id::format::code::Format::{Base32, Base62};
use crate::id::format::mask::Key;

/// Numbers of every length.
fn numbers() -> impl Strategy<Value = i64> {
    (0..=i64::MAX, 0..63).prop_map(|(n, shift)| n >> shift)
}

pub(super) fn keys() -> impl Strategy<Value = Vec<u8>> {
    prop_oneof![prop::collection::vec(any::<u8>(), 16), prop::collection::vec(any::<u8>(), 32)]
}

proptest! {
    #![proptest_config(super::seeded())]

    #[test]
    fn codes_read_back_and_sort_like_their_ids(a in numbers(), b in numbers()) {
        for format in [Base62, Base32] {
            let (code_a, code_b) = (format.encode(a).unwrap(), format.encode(b).unwrap());
            prop_assert_eq!(code_a.len(), format.width());
            prop_assert_eq!(format.decode(&code_a), Ok(a));
            prop_assert_eq!(code_a.cmp(&code_b), a.cmp(&b));
        }
    }

    #[test]
    fn masks_read_back_and_are_as_short_as_the_number(n in numbers(), key in keys()) {
        let key = Key::new(&key).unwrap();
        let code = key.mask(n).unwrap();
        let shortest = Base62.encode(n).unwrap().trim_start_matches('0').len();
        prop_assert_eq!(code.len(), shortest.max(4));
        prop_assert_eq!(key.unmask(&code), Ok(n));
    }

    #[test]
    fn a_number_has_only_one_code(code in "[0-9A-Za-z]{0,13}", key in keys()) {
        let key = Key::new(&key).unwrap();
        match key.unmask(&code) {
            Ok(n) => prop_assert_eq!(key.mask(n), Ok(code)),
            Err(error) => prop_assert_eq!(error.kind, Kind::Malformed),
        }
    }
}

#[test]
fn base32_forgives_what_people_type() {
    for code in ["1ASD13XH1F800", " 1asd-13xh-1f80-0\n", "IASDl3XHiF8Oo"] {
        assert_eq!(Base32.decode(code), Ok(1_541_815_603_606_036_480));
    }
}
