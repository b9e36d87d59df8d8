//! Public IDs, such as `inv_7hc911rn4kjztgex211qm6gxj9`: a prefix, and one AES block in base32.
//!
//! The block is the ID followed by a tag, which is the start of the prefix's SHA-256. A text that we
//! did not make decrypts to 16 random bytes, and so has the right tag with a chance of 2^-64.
//!
//! Public IDs are kept in URLs and in other people's databases, so this format must never change.
//! docs/internals/formats.md describes it.

use aes::cipher::{BlockCipherDecrypt, BlockCipherEncrypt, KeyInit};
use aes::{Aes128, Aes256, Block};
use sha2::{Digest, Sha256};

use crate::id::error::{Error, Kind, Result, quoted};

/// The longest prefix, in bytes.
pub const MAX_PREFIX_BYTES: usize = 63;

/// The longest text that is looked at, in bytes, white space included.
pub const MAX_TEXT_BYTES: usize = 1024;

/// Crockford's base32, in lower case.
const ALPHABET: &[u8; 32] = b"0123456789abcdefghjkmnpqrstvwxyz";

/// 26 digits hold 130 bits, of which the first two are zero.
const DIGITS: usize = 26;

const MAX_PUBLIC_ID_BYTES: usize = MAX_PREFIX_BYTES + 1 + DIGITS;

/// A valid prefix, with its tag.
#[derive(Clone, Copy)]
pub struct Prefix {
    /// The prefix and an underscore, with room for the digits after them.
    template: [u8; MAX_PUBLIC_ID_BYTES],
    length: usize,
    tag: u64,
}

/// The error for a prefix that is too long to repeat.
pub fn prefix_too_long(bytes: usize) -> Error {
    bad_prefix(format!("prefix of {bytes} bytes is too long"))
}

fn bad_prefix(message: String) -> Error {
    Kind::Invalid.error(message).hint(
        "A prefix has 1 to 63 lower-case ASCII letters and underscores, with a letter at each end.",
    )
}

impl Prefix {
    /// Checks a prefix, and computes its tag.
    pub fn new(prefix: &[u8]) -> Result<Self> {
        if prefix.len() > MAX_PREFIX_BYTES {
            return Err(prefix_too_long(prefix.len()));
        }
        let is_valid = prefix.first().is_some_and(u8::is_ascii_lowercase)
            && prefix.last().is_some_and(u8::is_ascii_lowercase)
            && prefix.iter().all(|&byte| byte.is_ascii_lowercase() || byte == b'_');
        if !is_valid {
            let shown = quoted(&String::from_utf8_lossy(prefix));
            return Err(bad_prefix(format!("invalid prefix {shown}")));
        }

        let mut template = [b'_'; MAX_PUBLIC_ID_BYTES];
        template[..prefix.len()].copy_from_slice(prefix);
        let hash = Sha256::digest(prefix);
        let tag = u64::from_be_bytes(*hash.first_chunk().expect("a SHA-256 has 32 bytes"));
        Ok(Self { template, length: prefix.len(), tag })
    }

    /// The prefix, without an underscore after it.
    #[inline]
    pub fn as_bytes(&self) -> &[u8] {
        &self.template[..self.length]
    }
}

/// The text of a public ID. Making one allocates nothing.
pub struct PublicId {
    buffer: [u8; MAX_PUBLIC_ID_BYTES],
    length: usize,
}

impl PublicId {
    /// The text, which is ASCII.
    #[inline]
    pub fn as_bytes(&self) -> &[u8] {
        &self.buffer[..self.length]
    }
}

/// An expanded key. It has no `Debug`, so that no message can repeat it.
pub enum Key {
    /// From 16 bytes.
    Aes128(Box<Aes128>),
    /// From 32 bytes.
    Aes256(Box<Aes256>),
}

impl Key {
    /// Expands a key. `None` unless it has 16 or 32 bytes.
    pub fn new(key: &[u8]) -> Option<Self> {
        match key.len() {
            16 => Some(Self::Aes128(Box::new(Aes128::new_from_slice(key).ok()?))),
            32 => Some(Self::Aes256(Box::new(Aes256::new_from_slice(key).ok()?))),
            _ => None,
        }
    }

    /// The public ID of any number.
    #[inline]
    pub fn encode(&self, id: i64, prefix: &Prefix) -> PublicId {
        let encrypted = self.encrypt(u128::from(id.cast_unsigned()) << 64 | u128::from(prefix.tag));
        let (mut buffer, start) = (prefix.template, prefix.length + 1);
        for (place, digit) in buffer[start..start + DIGITS].iter_mut().rev().enumerate() {
            *digit = ALPHABET[(encrypted >> (5 * place)) as usize % 32];
        }
        PublicId { buffer, length: start + DIGITS }
    }

    /// The number for which [`Key::encode`] gives exactly this text, if there is one.
    pub fn decode_exact(&self, text: &[u8], prefix: &Prefix) -> Option<i64> {
        let digits = text.strip_prefix(prefix.as_bytes())?.strip_prefix(b"_")?;
        if digits.len() != DIGITS {
            return None;
        }
        let mut encrypted = 0u128;
        for digit in digits {
            let value = ALPHABET.binary_search(digit).ok()?;
            // This overflows unless the first two bits are zero.
            encrypted = encrypted.checked_mul(32)? + value as u128;
        }
        let block = self.decrypt(encrypted);
        let (id, tag) = ((block >> 64) as i64, block as u64);
        (tag == prefix.tag).then_some(id)
    }

    /// Like [`Key::decode_exact`], but takes either letter case, and white space around the text.
    pub fn decode(&self, text: &[u8], prefix: &Prefix) -> Option<i64> {
        let text = str::from_utf8(text).ok()?.trim().to_ascii_lowercase();
        self.decode_exact(text.as_bytes(), prefix)
    }

    #[inline]
    fn encrypt(&self, plain: u128) -> u128 {
        let mut block = Block::from(plain.to_be_bytes());
        match self {
            Self::Aes128(aes) => aes.encrypt_block(&mut block),
            Self::Aes256(aes) => aes.encrypt_block(&mut block),
        }
        u128::from_be_bytes(block.into())
    }

    fn decrypt(&self, encrypted: u128) -> u128 {
        let mut block = Block::from(encrypted.to_be_bytes());
        match self {
            Self::Aes128(aes) => aes.decrypt_block(&mut block),
            Self::Aes256(aes) => aes.decrypt_block(&mut block),
        }
        u128::from_be_bytes(block.into())
    }
}
