//! Where the registry's URL comes from: a setting, or a file that a reload reads again.
//!
//! The file may change the login, but not the registry. Servers that moved one by one would lease
//! the same worker IDs from two registries, with nobody having decided to stop any of them.

use std::fs::{self, File};
use std::io::{self, Read};

use super::address::Address;
use crate::id::generator::host::Host;
use crate::id::lease::registry::LeaseError;
use crate::server::backend::Backend;
use crate::server::settings::RegistrySetting;

/// The longest file that is read.
const MAX_BYTES: u64 = 16 * 1024;

/// The registry's address, as it was last given well.
pub struct UrlSource {
    file: Option<String>,
    /// The URL when the server started, until this worker has taken it in.
    first: Option<String>,
    address: Option<Address>,
    /// Why the latest URL is not in use.
    rejected: Option<LeaseError>,
}

impl UrlSource {
    /// Runs in the postmaster, so that the first URL outlives every worker, and a crash.
    pub fn new(setting: RegistrySetting) -> Self {
        let (first, file) = match setting {
            RegistrySetting::Url(url) => (Some(url), None),
            RegistrySetting::File(path) => (read_url(&path).ok(), Some(path)),
        };
        Self { file, first, address: None, rejected: None }
    }

    /// The address. While there is none, each call looks for one.
    pub fn address(&mut self) -> Result<Address, LeaseError> {
        if self.address.is_none() {
            self.read();
        }
        let none = || LeaseError::Refused("no registry is set".into());
        self.address.clone().ok_or_else(|| self.rejected.clone().unwrap_or_else(none))
    }

    /// Reads the file again. If that is of no use, the address stays as it is.
    pub fn read(&mut self) {
        if let Some(url) = self.first.take() {
            self.try_url(Ok(url));
        }
        if let Some(path) = &self.file {
            self.try_url(read_url(path));
            if let (Some(_), Some(trouble)) = (&self.address, &self.rejected) {
                pgrx::warning!("snowflake_id: the registry's earlier URL stays in use: {trouble}");
            }
        }
    }

    /// Adds to a failure that a newer URL was rejected, which may well be its cause.
    pub fn explain(&self, trouble: LeaseError) -> LeaseError {
        match (trouble, &self.rejected) {
            (LeaseError::Unavailable(cause), Some(rejected)) => {
                LeaseError::Unavailable(format!("{rejected}; with the earlier URL: {cause}"))
            }
            (trouble, _) => trouble,
        }
    }

    fn try_url(&mut self, url: Result<String, LeaseError>) {
        match url.and_then(|url| Address::parse(&url)).and_then(same_registry) {
            Ok(address) => (self.address, self.rejected) = (Some(address), None),
            Err(trouble) => self.rejected = Some(trouble),
        }
    }
}

/// The first address decides. Shared memory keeps it for when the postmaster found none.
fn same_registry(address: Address) -> Result<Address, LeaseError> {
    let identity = address.identity();
    let known = Backend.with_state(|state| {
        if state.renewal.registry == 0 {
            state.renewal.registry = identity;
        }
        Ok(state.renewal.registry)
    })?;
    if known != identity {
        let reason = "snowflake_id.registry_file names another registry, which takes a restart";
        return Err(LeaseError::Refused(reason.into()));
    }
    Ok(address)
}

fn read_url(path: &str) -> Result<String, LeaseError> {
    if path.contains("://") {
        let reason = "snowflake_id.registry_file must be the path of a file, not a URL";
        return Err(LeaseError::Refused(reason.into()));
    }
    one_line(path).map_err(|error| {
        LeaseError::Refused(format!(
            "could not read snowflake_id.registry_file \"{path}\": {error}"
        ))
    })
}

fn one_line(path: &str) -> io::Result<String> {
    // Opening a pipe would hold up the server's start.
    if !fs::metadata(path)?.is_file() {
        return Err(io::Error::other("it is not a regular file"));
    }
    let text = io::read_to_string(File::open(path)?.take(MAX_BYTES + 1))?;
    match text.trim() {
        _ if text.len() as u64 > MAX_BYTES => {
            Err(io::Error::other(format!("it has more than {MAX_BYTES} bytes")))
        }
        "" => Err(io::Error::other("it is empty")),
        url if url.contains(char::is_control) => {
            Err(io::Error::other("it is not one line of text"))
        }
        url => Ok(url.into()),
    }
}
