//! Leasing a worker ID: what a registry keeps, what a server holds, and the protocol between them.

pub mod claim;
mod competitor;
pub mod holding;
pub mod registry;
