//! The C symbols that the script of 0.1.0 names.
//!
//! The library keeps these symbols, so that a database works with a new library before `ALTER
//! EXTENSION UPDATE`. The current SQL also keeps using them, so that the update does not break
//! connections that still have the old library loaded.

use super::{generate, operate, planning, query, read, text};
use crate::pg::exports::forward;
use crate::server::backend;

// pgrx's wrapper catches panics and switches memory contexts. That is costly for a call that does
// little more than read the clock, so the fast path is tried before the wrapper.
forward!(snowflake_id_next => first backend::try_next(None), then [generate::snowflake_next_wrapper]);

forward!(snowflake_id_batch => [generate::snowflake_batch_wrapper]);
forward!(snowflake_id_last => [generate::snowflake_last_wrapper]);
forward!(snowflake_id_parse => [read::snowflake_parse_wrapper, 2 => read::snowflake_parse_in_wrapper]);
forward!(snowflake_id_time => [read::snowflake_time_wrapper, 2 => read::snowflake_time_in_wrapper]);
forward!(snowflake_id_worker_id => [read::snowflake_worker_id_wrapper, 2 => read::snowflake_worker_id_in_wrapper]);
forward!(snowflake_id_sequence => [read::snowflake_sequence_wrapper, 2 => read::snowflake_sequence_in_wrapper]);
forward!(snowflake_id_make => [read::snowflake_make_wrapper, 4 => read::snowflake_make_in_wrapper]);
forward!(snowflake_id_min => [query::snowflake_min_wrapper, 2 => query::snowflake_min_in_wrapper]);
forward!(snowflake_id_max => [query::snowflake_max_wrapper, 2 => query::snowflake_max_in_wrapper]);
forward!(snowflake_id_within => [query::snowflake_within_wrapper, 3 => query::snowflake_within_in_wrapper]);
forward!(snowflake_id_to_text => [text::snowflake_to_text_wrapper]);
forward!(snowflake_id_from_text => [text::snowflake_from_text_wrapper]);
forward!(snowflake_id_mask => [text::snowflake_mask_wrapper]);
forward!(snowflake_id_unmask => [text::snowflake_unmask_wrapper]);
forward!(snowflake_id_status => [operate::snowflake_status_wrapper]);
forward!(snowflake_id_advance => [operate::snowflake_advance_wrapper]);
forward!(snowflake_id_reset => [operate::snowflake_reset_wrapper]);
forward!(snowflake_id_used_until => [operate::used_until_wrapper]);
forward!(snowflake_id_next_support => [planning::next_support_wrapper]);
forward!(snowflake_id_within_support => [planning::within_support_wrapper]);
forward!(snowflake_id_first_id => [planning::first_id_wrapper, 2 => planning::first_id_in_wrapper]);
forward!(snowflake_id_last_id => [planning::last_id_wrapper, 2 => planning::last_id_in_wrapper]);
