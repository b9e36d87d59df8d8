//! From a registry's URL to a connection. No message from here repeats the URL.

use std::error::Error;
use std::time::Duration;

use super::remote::Connection;
use super::{postgres, redis};
use crate::id::registry::Trouble;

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

/// The trouble of a URL that cannot work.
pub fn bad_url(reason: &str) -> Trouble {
    Trouble::Refused(format!("snowflake_id.registry is not a valid URL: {reason}"))
}

/// The trouble of a failed request.
pub fn unavailable(error: &(dyn Error + 'static)) -> Trouble {
    Trouble::Unavailable(causes(error))
}

/// An error followed by what caused it.
pub fn causes(error: &(dyn Error + 'static)) -> String {
    let mut text = error.to_string();
    for cause in std::iter::successors(error.source(), |&cause| cause.source()) {
        let cause = cause.to_string();
        if !text.contains(&cause) {
            text = format!("{text}: {cause}");
        }
    }
    text
}
