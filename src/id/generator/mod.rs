//! How an ID is drawn. Start at [`call`], which is one call from start to end.
//!
//! docs/design.md defines horizon, floor, permit, seal and lease.

pub mod admin;
pub mod call;
pub mod environment;
pub mod horizon;
pub mod host;
pub mod last_id;
pub mod layout_check;
pub mod lease_state;
pub mod next_id;
mod plan;
pub mod reserve;
pub mod settings;
pub mod state;
pub mod state_file;
pub mod status;
pub(super) mod wait;
