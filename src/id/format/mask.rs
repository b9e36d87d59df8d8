//! Short codes that hide a number, for `snowflake_mask()` and `snowflake_unmask()`.
//!
//! A code is the number's base62 digits, encrypted with NIST FF1 and an empty tweak. FF1 keeps the
//! length and the alphabet, and gives each number its own code.

use aes::{Aes128, Aes256};
use fpe::ff1::{FF1, FlexibleNumeralString};

use super::code::Format::Base62;
use super::code::malformed;
use crate::id::error::{Error, Kind, Result};

/// FF1 needs a million possible values, and 62^4 is the first power of 62 above that.
const MIN_WIDTH: usize = 4;

/// The longest key, in bytes.
pub const MAX_KEY_BYTES: usize = 32;

/// An expanded key. It has no `Debug`, so that no message can repeat it.
pub enum Key {
    /// From 16 bytes.
    Aes128(Box<FF1<Aes128>>),
    /// From 32 bytes.
    Aes256(Box<FF1<Aes256>>),
}

/// The error for a key of a wrong length.
pub fn bad_key(bytes: usize) -> Error {
    Kind::Invalid
        .error(format!("key has {bytes} bytes, and must have 16 or 32"))
        .hint("A key written in hexadecimal needs a leading \\x, or decode(key, 'hex').")
}

impl Key {
    /// Expands a key of 16 or 32 bytes.
    pub fn new(key: &[u8]) -> Result<Self> {
        const RADIX: &str = "FF1 takes radix 62";
        match key.len() {
            16 => Ok(Self::Aes128(Box::new(FF1::new(key, 62).expect(RADIX)))),
            32 => Ok(Self::Aes256(Box::new(FF1::new(key, 62).expect(RADIX)))),
            bytes => Err(bad_key(bytes)),
        }
    }

    /// The code for `n`, as long as its shortest base62 form but at least 4 characters.
    pub fn mask(&self, n: i64) -> Result<String> {
        let plain = FlexibleNumeralString::from(Base62.digits(n, MIN_WIDTH)?);
        let masked = match self {
            Self::Aes128(ff1) => ff1.encrypt(&[], &plain),
            Self::Aes256(ff1) => ff1.encrypt(&[], &plain),
        };
        Ok(Base62.digits_to_text(&Vec::from(masked.expect("4 to 11 digits below 62"))))
    }

    /// The inverse of [`Key::mask`]. It refuses every code that `mask` cannot return.
    pub fn unmask(&self, code: &str) -> Result<i64> {
        let digits = Base62.text_to_digits(code)?;
        if !(MIN_WIDTH..=Base62.width()).contains(&digits.len()) {
            let reason = format!("it has {} characters, not 4 to 11", digits.len());
            return Err(malformed(code, &reason));
        }
        let masked = FlexibleNumeralString::from(digits);
        let plain = match self {
            Self::Aes128(ff1) => ff1.decrypt(&[], &masked),
            Self::Aes256(ff1) => ff1.decrypt(&[], &masked),
        };
        let plain = Vec::from(plain.expect("4 to 11 digits below 62"));
        // Accepting a padded form would give one number several codes.
        let is_shortest_form = plain.len() == MIN_WIDTH || plain[0] != 0;
        match Base62.value(&plain) {
            Some(n) if is_shortest_form => Ok(n),
            _ => Err(malformed(code, "no number from 0 to 2^63 - 1 has it under this key")),
        }
    }
}
