//! From a registry's URL to a connection. No message from here repeats the URL.

use std::time::Duration;

use super::store::{Connection, bad_url};
use super::{postgres, redis};
use crate::id::lease::record::Trouble;

/// Connects to the registry that `url` names.
pub fn connect(url: &str, timeout: Duration) -> Result<Connection, Trouble> {
    let (scheme, rest) = url.split_once("://").unwrap_or_default();
    // The libraries would take part of such a password for a host or database, and report it.
    if rest.rsplit_once('@').is_some_and(|(login, _)| login.contains(['@', '/', '?', '#'])) {
        return Err(bad_url("write @ / ? # in a user name or password as %40 %2F %3F %23"));
    }
    let scheme = scheme.to_ascii_lowercase();
    let url = format!("{scheme}://{rest}");
    match scheme.as_str() {
        "postgresql" | "postgres" => Ok(Box::new(postgres::Table::connect(&url, timeout)?)),
        "redis" | "rediss" => Ok(Box::new(redis::Hash::connect(&url, timeout)?)),
        _ => Err(bad_url("it must start with postgresql://, redis:// or rediss://")),
    }
}
