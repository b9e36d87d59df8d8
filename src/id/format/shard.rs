//! Which of several shards a key belongs to, by PostgreSQL's partition hash or by a remainder.
//!
//! The generator uses this to skip IDs until it finds one in the shard that a caller wants.

use super::layout::Layout;
use crate::id::error::{Error, Kind, Result, quoted};

/// The limit on the `method` argument, in bytes with any spaces. Callers check it before they
/// detoast the argument.
pub const MAX_BYTES: usize = 256;

/// The error for a name of more than [`MAX_BYTES`].
pub fn too_long(bytes: usize) -> Error {
    Kind::Invalid.error(format!("method name of {bytes} bytes is too long"))
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Method {
    Hash,
    Modulo,
}

/// A number of shards, and how keys are spread over them.
#[derive(Clone, Copy, Debug)]
pub struct Sharding {
    count: i32,
    method: Method,
}

/// One shard.
#[derive(Clone, Copy, Debug)]
pub struct Shard {
    number: i32,
    sharding: Sharding,
}

impl Sharding {
    /// Checks the number of shards, and reads the name of the method.
    #[inline]
    pub fn new(count: i32, method: &[u8]) -> Result<Self> {
        let method = match method {
            b"hash" => Method::Hash,
            b"modulo" => Method::Modulo,
            _ => read_method(&String::from_utf8_lossy(method))?,
        };
        if count < 1 {
            return Err(Kind::Invalid.error(format!("shards must be at least 1, not {count}")));
        }
        Ok(Self { count, method })
    }

    /// The shard of any key.
    #[inline]
    pub fn shard_of(self, key: i64) -> i32 {
        match self.method {
            Method::Hash => (partition_hash(key) % self.count as u64) as i32,
            Method::Modulo => key.rem_euclid(self.count.into()) as i32,
        }
    }

    /// One of the shards.
    #[inline]
    pub fn shard(self, number: i32) -> Result<Shard> {
        if !(0..self.count).contains(&number) {
            return Err(Kind::Invalid
                .error(format!("shard {number} is out of range for {} shards", self.count))
                .detail(format!("It must be between 0 and {}.", self.count - 1)));
        }
        Ok(Shard { number, sharding: self })
    }
}

fn read_method(text: &str) -> Result<Method> {
    match text.trim().to_ascii_lowercase().as_str() {
        "hash" => Ok(Method::Hash),
        "modulo" => Ok(Method::Modulo),
        _ => Err(Kind::Invalid
            .error(format!("unknown method {}", quoted(text)))
            .hint("Use hash or modulo.")),
    }
}

impl Shard {
    /// Fails unless skipping sequence values soon leads `worker` to an ID in this shard.
    #[inline]
    pub fn check(self, layout: &Layout, worker: i32) -> Result<()> {
        let Self { number, sharding: Sharding { count, method } } = self;
        // With four IDs for each shard in a tick, nearly every tick has an ID for this one.
        let most = (i64::from(layout.max_sequence()) + 1) / 4;
        if i64::from(count) > most {
            return Err(Kind::Invalid
                .error(format!("cannot generate IDs for {count} shards under layout \"{layout}\""))
                .detail(format!(
                    "The limit is {most}, a quarter of the layout's sequence range."
                )));
        }
        // If the worker ID is in the bits below the sequence, those bits are fixed. With an odd
        // worker ID, for example, every ID is odd and none is in an even shard of 16.
        let fixed_bits_range = 1 << count.trailing_zeros().min(layout.sequence_shift().into());
        if method == Method::Modulo && (number - worker) & (fixed_bits_range - 1) != 0 {
            return Err(Kind::Invalid
                .error(format!(
                    "worker ID {worker} has no ID in shard {number} of {count} by modulo"
                ))
                .detail(format!("Layout \"{layout}\" keeps the worker ID in the lowest bits."))
                .hint("Use the method hash, or an odd number of shards."));
        }
        Ok(())
    }

    /// Whether `id` belongs to this shard.
    #[inline]
    pub(in crate::id) fn contains(self, id: i64) -> bool {
        self.sharding.shard_of(id) == self.number
    }

    /// The first of `ids` that is in this shard.
    #[inline]
    pub(in crate::id) fn first_of(self, mut ids: impl Iterator<Item = i64>) -> Option<i64> {
        let (count, number) = (self.sharding.count as u64, self.number as u64);
        // In the usual case, a mask saves a division for each ID.
        if self.sharding.method == Method::Hash && count.is_power_of_two() {
            ids.find(|&id| partition_hash(id) & (count - 1) == number)
        } else {
            ids.find(|&id| self.contains(id))
        }
    }
}

/// What `PARTITION BY HASH` takes the remainder of, for a key of one `bigint`.
///
/// That is `hash_combine64(0, hashint8extended(key, HASH_PARTITION_SEED))`: Bob Jenkins's lookup3
/// over the key folded to 32 bits. Stored partitions depend on it, so PostgreSQL cannot change it. It
/// is computed here because a search for a shard needs it many times.
#[inline]
fn partition_hash(key: i64) -> u64 {
    /// lookup3's three words, after its `mix` step has taken in `HASH_PARTITION_SEED`.
    const SEEDED: [u32; 3] = {
        let start = 0x9e37_79b9 + 4 + 3_923_095_u32;
        let mut words = [start.wrapping_add(0x7a5b_2236), start.wrapping_add(0x7996_dcfd), start];
        let (rotations, mut step) = ([4, 6, 8, 16, 19, 4], 0);
        while step < rotations.len() {
            let (this, next, other) = (step % 3, (step + 1) % 3, (step + 2) % 3);
            words[this] =
                words[this].wrapping_sub(words[other]) ^ words[other].rotate_left(rotations[step]);
            words[other] = words[other].wrapping_add(words[next]);
            step += 1;
        }
        words
    };
    const COMBINE: u64 = 0x49a0_f4dd_15e5_a8e3;

    let high = (key >> 32) as u32;
    let mut words = SEEDED;
    words[0] = words[0].wrapping_add(key as u32 ^ if key < 0 { !high } else { high });
    // lookup3's `final` step.
    for (step, rotation) in [14, 11, 25, 16, 4, 14, 24].into_iter().enumerate() {
        let (this, input) = ((step + 2) % 3, words[(step + 1) % 3]);
        words[this] = (words[this] ^ input).wrapping_sub(input.rotate_left(rotation));
    }
    (u64::from(words[1]) << 32 | u64::from(words[2])).wrapping_add(COMBINE)
}
