//! Parses a registry's URL, and connects to the kind of registry that its scheme names.
//!
//! No error from here repeats the URL, which may contain a password.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::time::Duration;

use super::conninfo::Conninfo;
use super::store::{StoreConnection, invalid_url};
use super::{postgres, redis};
use crate::id::lease::registry::LeaseError;

/// A parsed URL.
#[derive(Clone)]
pub enum Address {
    /// The address of a PostgreSQL database.
    Postgres(Conninfo),
    /// The address of a Redis server.
    Redis(::redis::Client),
}

impl Address {
    /// Parses a URL. Only for the worker's main thread, since this can load libpq.
    pub fn parse(url: &str) -> Result<Self, LeaseError> {
        let (scheme, rest) = url.split_once("://").unwrap_or_default();
        let scheme = scheme.to_ascii_lowercase();
        match scheme.as_str() {
            "postgresql" | "postgres" => Conninfo::parse(rest).map(Self::Postgres),
            "redis" | "rediss" => redis::parse(&format!("{scheme}://{rest}")).map(Self::Redis),
            _ => Err(invalid_url("it must start with postgresql://, redis:// or rediss://")),
        }
    }

    /// A hash that tells registries apart, and ignores the login. It is never 0.
    pub fn identity(&self) -> u64 {
        let mut hasher = DefaultHasher::new();
        match self {
            Self::Postgres(conninfo) => conninfo.location().hash(&mut hasher),
            Self::Redis(client) => redis::location(client).hash(&mut hasher),
        }
        hasher.finish().max(1)
    }

    /// Whether the client library gives up on a silent host by itself, and tries the next.
    pub fn has_timeout_per_host(&self) -> bool {
        matches!(self, Self::Postgres(_))
    }

    /// Connects, for requests that may take `timeout` each.
    pub fn connect(&self, timeout: Duration) -> Result<StoreConnection, LeaseError> {
        Ok(match self {
            Self::Postgres(conninfo) => Box::new(postgres::Table::connect(conninfo, timeout)?),
            Self::Redis(client) => Box::new(redis::Hash::connect(client, timeout)?),
        })
    }
}
