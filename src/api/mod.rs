//! The SQL functions, a file for each group of the reference. They convert, call and report.
//!
//! Signatures, volatility and grants are in the file of the same name in `sql/install`. Rust has no
//! overloads, so the form of a function that is given a layout ends in `_in`.
//!
//! A function's C symbol is the one that a `c_symbol!` above it gives, or else `NAME_wrapper`.
//! Databases store these symbols in their catalogs, so none may change.

mod adopt;
mod generate;
mod operate;
mod planning;
mod public_ids;
mod query;
mod read;
mod script;
mod shard;
mod text;
