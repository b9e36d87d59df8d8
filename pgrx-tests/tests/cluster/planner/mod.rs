//! Comparisons of `snowflake_time`, and its order, as the planner sees them.

mod plans;
mod results;
