//! Runs each request to the registry on a thread of its own, so that the request can time out.
//!
//! The client libraries block, and cannot be interrupted. So after a timeout the thread is abandoned.
//! If its request still arrives later, that does no harm: a swap changes only the very record that
//! its sender had read.

use std::sync::Arc;
use std::thread::JoinHandle;
use std::time::Duration;

use parking_lot::Mutex;

use super::address::Address;
use super::store::{StoreConnection, unavailable};
use crate::id::error::format_duration;
use crate::id::generator::environment::Environment;
use crate::id::lease::registry::{LeaseError, Record, Registry, RegistryContents};
use crate::pg::{background_worker, process};
use crate::server::backend::Backend;

/// With this many requests stuck, the worker exits to get rid of their threads and sockets.
const MAX_ABANDONED: usize = 32;

/// Starts the threads, and remembers those that were abandoned.
#[derive(Default)]
pub struct RequestThreads {
    abandoned: Vec<JoinHandle<()>>,
}

/// One connection to the registry.
pub struct RegistryConnection<'a> {
    threads: &'a mut RequestThreads,
    timeout: Duration,
    /// `None` after a request has failed, since the connection may still be with its thread.
    connection: Option<StoreConnection>,
}

impl RequestThreads {
    /// Runs `f` over a new connection, and closes it. So the registry needs few connections at a
    /// time, however many servers use it.
    ///
    /// Each request may take `timeout`. Trying several hosts may take `connect_timeout` in all.
    pub fn with_connection<T>(
        &mut self,
        address: Address,
        connect_timeout: Duration,
        timeout: Duration,
        f: impl FnOnce(&mut RegistryConnection) -> Result<T, LeaseError>,
    ) -> Result<T, LeaseError> {
        let connect_timeout =
            if address.has_timeout_per_host() { connect_timeout } else { timeout };
        let connection = self.on_thread(connect_timeout, move || address.connect(timeout))?;
        let mut registry =
            RegistryConnection { threads: self, timeout, connection: Some(connection) };
        let result = f(&mut registry);
        if let Some(connection) = registry.connection {
            // Closing a connection can block too.
            self.abandoned.extend(process::spawn_thread(move || drop(connection)));
        }
        result
    }

    /// Whether too many abandoned requests are still stuck.
    pub fn too_many_stuck_requests(&mut self) -> bool {
        self.abandoned.retain(|thread| !thread.is_finished());
        self.abandoned.len() >= MAX_ABANDONED
    }

    /// Runs `f` on a new thread, and waits for its result until `timeout` or a shutdown request.
    fn on_thread<T: Send + 'static>(
        &mut self,
        timeout: Duration,
        f: impl FnOnce() -> Result<T, LeaseError> + Send + 'static,
    ) -> Result<T, LeaseError> {
        let answer = Arc::new(Mutex::new(None));
        let thread_answer = answer.clone();
        let thread = process::spawn_thread(move || {
            let result = f();
            *thread_answer.lock() = Some(result);
        });
        let thread = thread.map_err(|error| unavailable(&error))?;

        let deadline = Backend.monotonic() + timeout;
        let was_stopping = background_worker::is_stopping();
        loop {
            if let Some(result) = answer.lock().take() {
                return result;
            }
            if Backend.monotonic() > deadline || background_worker::is_stopping() != was_stopping {
                self.abandoned.push(thread);
                let waited = format_duration(timeout.as_millis() as i64);
                return Err(LeaseError::Unavailable(format!("no answer within {waited}")));
            }
            Backend.sleep(Duration::from_millis(2))?;
        }
    }
}

impl RegistryConnection<'_> {
    fn request<T: Send + 'static>(
        &mut self,
        f: impl FnOnce(&mut StoreConnection) -> Result<T, LeaseError> + Send + 'static,
    ) -> Result<T, LeaseError> {
        let lost = || LeaseError::Unavailable("the connection was lost".into());
        let mut connection = self.connection.take().ok_or_else(lost)?;
        let (value, connection) =
            self.threads.on_thread(self.timeout, move || Ok((f(&mut connection)?, connection)))?;
        self.connection = Some(connection);
        Ok(value)
    }
}

impl Registry for RegistryConnection<'_> {
    fn read(&mut self) -> Result<RegistryContents, LeaseError> {
        self.request(|registry| registry.read())
    }

    fn swap(
        &mut self,
        worker: i32,
        old: Option<&Record>,
        new: &Record,
    ) -> Result<bool, LeaseError> {
        let (old, new) = (old.cloned(), new.clone());
        self.request(move |registry| registry.swap(worker, old.as_ref(), &new))
    }
}
