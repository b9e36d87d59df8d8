//! The format of public IDs. The cluster tests check it against the published vectors.

use proptest::prelude::*;

use super::codes::keys;
use crate::id::format::public_id::{Key, Prefix};

const PREFIXES: &str = "[a-z]([a-z_]{0,61}[a-z])?";

fn encode(key: &Key, id: i64, prefix: &Prefix) -> String {
    String::from_utf8(key.encode(id, prefix).as_bytes().into()).unwrap()
}

proptest! {
    #![proptest_config(super::seeded())]

    #[test]
    fn any_number_reads_back_in_either_case(id: i64, name in PREFIXES, key in keys()) {
        let (key, prefix) = (Key::new(&key).unwrap(), Prefix::new(name.as_bytes()).unwrap());
        let text = encode(&key, id, &prefix);
        prop_assert_eq!(text.len(), name.len() + 27);
        prop_assert_eq!(key.decode_exact(text.as_bytes(), &prefix), Some(id));
        for typed in [text.to_uppercase(), format!(" \t{text}\r\n"), format!("{text}\u{a0}")] {
            prop_assert_eq!(key.decode(typed.as_bytes(), &prefix), Some(id));
            prop_assert_eq!(key.decode_exact(typed.as_bytes(), &prefix), None);
        }
    }

    #[test]
    fn no_other_byte_in_any_place_reads_back(id: i64, place in 0..30usize, key in keys()) {
        let (key, prefix) = (Key::new(&key).unwrap(), Prefix::new(b"inv").unwrap());
        let text = encode(&key, id, &prefix).into_bytes();
        for byte in (0..=255).filter(|&byte| byte != text[place]) {
            let mut mistyped = text.clone();
            mistyped[place] = byte;
            prop_assert_eq!(key.decode_exact(&mistyped, &prefix), None);
        }
    }

    #[test]
    fn the_digits_are_of_no_use_under_another_prefix(id: i64, key in keys()) {
        let key = Key::new(&key).unwrap();
        let [invoice, customer] = [b"inv", b"cus"].map(|name| Prefix::new(name).unwrap());
        let relabelled = encode(&key, id, &invoice).replacen("inv", "cus", 1);
        prop_assert_eq!(key.decode(relabelled.as_bytes(), &customer), None);
    }
}
