//! What `snowflake_settled()` remembers. `server::settled` has the argument for it.
//!
//! Transaction IDs here have 64 bits, and so never wrap.

pub mod drawers;
pub mod frontier;
pub mod samples;
