//! The data structures behind `snowflake_settled()`. `server::settled` explains how they are used.
//!
//! Xids here have 64 bits, so they never wrap around.

pub mod generating_xids;
pub mod highest_id;
pub mod samples;
pub mod slot;
