//! Runs each request to the registry on a thread of its own, so that it can be given up on.
//!
//! The client libraries block. A request that is abandoned and lands later does no harm, because a
//! swap takes effect only on the record that it was planned for.

use std::sync::Arc;
use std::thread::JoinHandle;
use std::time::Duration;

use parking_lot::Mutex;

use super::address;
use super::store::{Connection, unavailable};
use crate::id::error::length;
use crate::id::generator::machine::Machine;
use crate::id::lease::record::{Pool, Record, Registry, Trouble};
use crate::server::backend::Backend;
use crate::server::worker;

/// With this many requests stuck, the worker exits to be rid of their threads and sockets.
const MAX_ABANDONED: usize = 32;

/// The configured registry.
pub struct Remote {
    url: String,
    timeout: Duration,
    connection: Option<Connection>,
    abandoned: Vec<JoinHandle<()>>,
}

impl Remote {
    /// Does not connect yet.
    pub fn new(url: String) -> Self {
        Self { url, timeout: Duration::ZERO, connection: None, abandoned: Vec::new() }
    }

    /// Runs `f` over one fresh connection, allowing `timeout` for each request.
    pub fn visit<T>(&mut self, timeout: Duration, f: impl FnOnce(&mut Self) -> T) -> T {
        self.timeout = timeout;
        let result = f(self);
        if let Some(connection) = self.connection.take() {
            // Saying goodbye can block too.
            self.abandoned.extend(worker::spawn(move || drop(connection)));
        }
        result
    }

    /// Whether too many abandoned requests are still stuck.
    pub fn is_clogged(&mut self) -> bool {
        self.abandoned.retain(|thread| !thread.is_finished());
        self.abandoned.len() >= MAX_ABANDONED
    }

    fn request<T: Send + 'static>(
        &mut self,
        f: impl FnOnce(&mut Connection) -> Result<T, Trouble> + Send + 'static,
    ) -> Result<T, Trouble> {
        let (url, timeout, open) = (self.url.clone(), self.timeout, self.connection.take());
        let answer = Arc::new(Mutex::new(None));
        let slot = answer.clone();
        let thread = worker::spawn(move || {
            let connection = open.map_or_else(|| address::connect(&url, timeout), Ok);
            let result = connection.and_then(|mut it| Ok((f(&mut it)?, it)));
            *slot.lock() = Some(result);
        });
        let thread = thread.map_err(|error| unavailable(&error))?;

        let deadline = Backend.monotonic() + timeout;
        let was_stopping = worker::stopping();
        loop {
            if let Some(result) = answer.lock().take() {
                let (value, connection) = result?;
                self.connection = Some(connection);
                return Ok(value);
            }
            if Backend.monotonic() > deadline || worker::stopping() != was_stopping {
                self.abandoned.push(thread);
                let waited = length(timeout.as_millis() as i64);
                return Err(Trouble::Unavailable(format!("no answer within {waited}")));
            }
            Backend.sleep(Duration::from_millis(2))?;
        }
    }
}

impl Registry for Remote {
    fn read(&mut self) -> Result<Pool, Trouble> {
        self.request(|registry| registry.read())
    }

    fn swap(&mut self, worker: i32, old: Option<&Record>, new: &Record) -> Result<bool, Trouble> {
        let (old, new) = (old.cloned(), new.clone());
        self.request(move |registry| registry.swap(worker, old.as_ref(), &new))
    }
}
