//! What an ID looks like: its layout, the layout's text, codes, masks and shards.

pub mod code;
pub mod layout;
pub mod mask;
pub mod shard;
pub mod spelling;
