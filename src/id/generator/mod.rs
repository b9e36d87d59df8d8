//! How an ID is drawn. Start at [`session`], which is one call from start to end.
//!
//! docs/design.md defines horizon, floor, permit, seal and lease.

pub mod horizon;
pub mod host;
pub mod lease_state;
pub mod machine;
pub mod operator;
pub mod pin;
mod plan;
pub mod reserve;
pub mod rule;
pub mod session;
pub mod settings;
pub mod state;
pub mod state_file;
pub mod status;
pub(super) mod wait;
pub mod word;
