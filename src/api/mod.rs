//! The SQL functions, a file for each group. They convert, call and report.
//!
//! Signatures, volatility and grants are in the file of the same name in `sql/install`. A symbol
//! that has been released stays, so that old SQL keeps working with a new library.

mod generate;
mod operate;
mod query;
mod read;
mod text;
