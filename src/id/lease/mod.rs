//! Leasing a worker ID from a registry.
//!
//! - [`claim`] is the protocol, and says why it is safe. Start there.
//! - [`registry`] is what a registry stores, and the two operations that it must offer.
//! - [`holding`] changes the lease in the server's shared state.
//! - `competitor` handles two servers that are configured with the same worker ID.

pub mod claim;
mod competitor;
pub mod holding;
pub mod registry;
