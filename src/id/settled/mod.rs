//! What `snowflake_settled()` remembers. `server::settled` has the argument for it.
//!
//! Transaction IDs here have 64 bits, and so never wrap.

pub mod generating_xids;
pub mod highest_id;
pub mod samples;
pub mod slot;
