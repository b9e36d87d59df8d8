//! Generating IDs. Start with [`call`], which follows one call from start to end.
//!
//! A call normally takes the fast path in [`last_id`], which needs a *permit*. The slow path in
//! [`horizon`] grants permits. docs/internals/design.md defines horizon, floor, seal, lease and
//! permit.

pub mod admin;
pub mod call;
mod copies;
pub mod decision;
pub mod environment;
pub mod horizon;
pub mod host;
pub mod last_id;
pub mod layout_check;
pub mod lease_state;
pub mod next_id;
pub mod old_primary;
pub mod origin;
pub mod owner;
mod plan;
pub mod reserve;
mod save;
pub mod settings;
pub mod state;
pub mod state_file;
pub mod status;
pub mod verdict;
pub(super) mod wait;
mod worker_claim;
