//! What an ID looks like. Nothing here keeps state or reads a clock.
//!
//! Start with [`layout`], which has the fields of an ID. The other files turn layouts and IDs into
//! text, and assign IDs to shards.

pub mod code;
pub mod layout;
pub mod mask;
pub mod public_id;
pub mod shard;
pub mod spelling;
