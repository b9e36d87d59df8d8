//! IDs as fixed-width text that sorts like the numbers, for `snowflake_to_text()` and its inverse.
//!
//! [`super::mask`] uses the same digits for its codes.

use std::str::FromStr;

use crate::id::error::{Error, Kind, Result, quoted};

/// The longest code or format name that is looked at, in bytes, spaces and hyphens included.
pub const MAX_BYTES: usize = 256;

/// An alphabet, in ASCII order, and the width that holds 63 bits in it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    /// 11 characters of `0-9A-Za-z`.
    Base62,
    /// 13 characters of Crockford's alphabet.
    Base32,
}

impl FromStr for Format {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        match name.trim().to_ascii_lowercase().as_str() {
            "base62" => Ok(Self::Base62),
            "base32" => Ok(Self::Base32),
            _ => Err(Kind::Invalid
                .error(format!("unknown format {}", quoted(name)))
                .hint("Use \"base62\" or \"base32\".")),
        }
    }
}

pub(in crate::id) fn malformed(code: &str, reason: &str) -> Error {
    Kind::Malformed.error(format!("invalid code {}: {reason}", quoted(code)))
}

impl Format {
    fn alphabet(self) -> &'static [u8] {
        match self {
            Self::Base62 => b"0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz",
            Self::Base32 => b"0123456789ABCDEFGHJKMNPQRSTVWXYZ",
        }
    }

    pub(in crate::id) fn width(self) -> usize {
        match self {
            Self::Base62 => 11,
            Self::Base32 => 13,
        }
    }

    /// Writes an ID at full width.
    pub fn encode(self, id: i64) -> Result<String> {
        Ok(self.digits_to_text(&self.digits(id, self.width())?))
    }

    /// Reads a full-width code, ignoring white space around it.
    pub fn decode(self, code: &str) -> Result<i64> {
        let digits = self.text_to_digits(code)?;
        if digits.len() != self.width() {
            let reason = format!("it has {} characters, not {}", digits.len(), self.width());
            return Err(malformed(code, &reason));
        }
        self.value(&digits).ok_or_else(|| malformed(code, "it is above 2^63 - 1"))
    }

    /// The digits of `n`, highest first, padded with zeros to `min_width`.
    pub(in crate::id) fn digits(self, mut n: i64, min_width: usize) -> Result<Vec<u16>> {
        if n < 0 {
            return Err(Kind::Invalid.error(format!("cannot encode the negative number {n}")));
        }
        let radix = self.alphabet().len() as i64;
        let mut digits = Vec::with_capacity(self.width());
        while n > 0 || digits.len() < min_width {
            digits.push((n % radix) as u16);
            n /= radix;
        }
        digits.reverse();
        Ok(digits)
    }

    /// The number that `digits` stand for, if it fits.
    pub(in crate::id) fn value(self, digits: &[u16]) -> Option<i64> {
        let radix = self.alphabet().len() as i64;
        digits.iter().try_fold(0i64, |n, &digit| n.checked_mul(radix)?.checked_add(digit.into()))
    }

    pub(in crate::id) fn digits_to_text(self, digits: &[u16]) -> String {
        digits.iter().map(|&digit| char::from(self.alphabet()[usize::from(digit)])).collect()
    }

    pub(in crate::id) fn text_to_digits(self, code: &str) -> Result<Vec<u16>> {
        let mut digits = Vec::with_capacity(self.width());
        for typed in code.trim().chars() {
            let meant = match (self, typed.to_ascii_uppercase()) {
                (Self::Base62, _) => typed,
                (Self::Base32, '-') => continue,
                (Self::Base32, 'I' | 'L') => '1',
                (Self::Base32, 'O') => '0',
                (Self::Base32, upper) => upper,
            };
            let Some(digit) = self.alphabet().iter().position(|&c| char::from(c) == meant) else {
                let reason = format!("{} is not in its alphabet", quoted(&typed.to_string()));
                return Err(malformed(code, &reason));
            };
            digits.push(digit as u16);
        }
        Ok(digits)
    }
}
