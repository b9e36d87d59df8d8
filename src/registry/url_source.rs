//! Where the registry's URL comes from: a setting, or a file that a reload reads again.
//!
//! A reload may change the login, but not the registry. Otherwise, updating the file on one server
//! after another would have running servers lease the same worker IDs from two registries.

use std::fs::{self, File};
use std::io::{self, Read};

use super::address::Address;
use crate::id::generator::host::Host;
use crate::id::lease::registry::LeaseError;
use crate::server::backend::Backend;
use crate::server::settings::RegistrySetting;

/// The longest file that is read.
const MAX_BYTES: u64 = 16 * 1024;

/// The last valid address of the registry, and where to look for a newer one.
pub struct UrlSource {
    file: Option<String>,
    /// The URL from the start of the server, until this worker has parsed it.
    startup_url: Option<String>,
    address: Option<Address>,
    /// Why the latest URL is not in use.
    rejected: Option<LeaseError>,
}

impl UrlSource {
    /// Runs in the postmaster, so that a worker that is restarted later still knows the first URL.
    pub fn new(setting: RegistrySetting) -> Self {
        let (startup_url, file) = match setting {
            RegistrySetting::Url(url) => (Some(url), None),
            RegistrySetting::File(path) => (read_url(&path).ok(), Some(path)),
        };
        Self { file, startup_url, address: None, rejected: None }
    }

    /// The address. As long as there is no valid one, each call reads the file again.
    pub fn address(&mut self) -> Result<Address, LeaseError> {
        if self.address.is_none() {
            self.read();
        }
        let none = || LeaseError::Refused("no registry is set".into());
        self.address.clone().ok_or_else(|| self.rejected.clone().unwrap_or_else(none))
    }

    /// Reads the file again. If the file has no usable URL, the old address stays in use.
    pub fn read(&mut self) {
        if let Some(url) = self.startup_url.take() {
            self.try_url(Ok(url));
        }
        if let Some(path) = &self.file {
            self.try_url(read_url(path));
            if let (Some(_), Some(error)) = (&self.address, &self.rejected) {
                pgrx::warning!("snowflake_id: the registry's earlier URL stays in use: {error}");
            }
        }
    }

    /// If a newer URL was rejected, adds that to a failed request, since it is the likely cause.
    pub fn explain(&self, error: LeaseError) -> LeaseError {
        match (error, &self.rejected) {
            (LeaseError::Unavailable(cause), Some(rejected)) => {
                LeaseError::Unavailable(format!("{rejected}; with the earlier URL: {cause}"))
            }
            (error, _) => error,
        }
    }

    fn try_url(&mut self, url: Result<String, LeaseError>) {
        match url.and_then(|url| Address::parse(&url)).and_then(check_same_registry) {
            Ok(address) => (self.address, self.rejected) = (Some(address), None),
            Err(error) => self.rejected = Some(error),
        }
    }
}

/// Fails unless `address` leads to the same registry as the first address that this server used.
///
/// That is kept in shared memory, because the postmaster may have found no valid URL at start.
fn check_same_registry(address: Address) -> Result<Address, LeaseError> {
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
    read_one_line(path).map_err(|error| {
        LeaseError::Refused(format!(
            "could not read snowflake_id.registry_file \"{path}\": {error}"
        ))
    })
}

fn read_one_line(path: &str) -> io::Result<String> {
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
