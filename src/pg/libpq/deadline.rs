//! Connects and asks with a deadline, on the calling thread. Any failure gives `None`.
//!
//! A backend cannot leave a blocked libpq call behind on a thread, as the background worker does,
//! because its exit would tear down OpenSSL under that thread.

use std::io;
use std::net::{IpAddr, ToSocketAddrs};
use std::sync::mpsc;
use std::time::Instant;

use super::{Connection, Libpq, Options, c_string};
use crate::pg::process;

const PGRES_POLLING_READING: i32 = 1;
const PGRES_POLLING_WRITING: i32 = 2;
const PGRES_POLLING_OK: i32 = 3;

impl Libpq {
    /// Connects to the one host in `options`.
    pub fn connect_before(
        &'static self,
        options: &Options,
        deadline: Instant,
    ) -> Option<Connection> {
        let get = |key| options.get(key).filter(|value| !value.is_empty());
        if let (Some(host), None) = (get("host"), get("hostaddr")) {
            resolve_before(host, deadline)?;
        }
        let connection = self.start(self.PQconnectStartParams, options);
        let mut status = PGRES_POLLING_WRITING;
        loop {
            match status {
                PGRES_POLLING_READING => connection.wait(libc::POLLIN, deadline)?,
                PGRES_POLLING_WRITING => connection.wait(libc::POLLOUT, deadline)?,
                PGRES_POLLING_OK => return Some(connection),
                _ => return None,
            }
            // SAFETY: the connection was started for polling, and its socket is ready.
            status = unsafe { (self.PQconnectPoll)(connection.raw) };
        }
    }
}

/// libpq blocks while it looks up a name. So we first see on a thread whether the lookup is quick.
fn resolve_before(host: &str, deadline: Instant) -> Option<()> {
    if host.starts_with(['/', '@']) || host.parse::<IpAddr>().is_ok() {
        return Some(());
    }
    let ((sender, receiver), host) = (mpsc::channel(), host.to_owned());
    process::spawn_thread(move || sender.send((host, 0).to_socket_addrs().is_ok())).ok()?;
    receiver.recv_timeout(deadline.checked_duration_since(Instant::now())?).ok()?.then_some(())
}

impl Connection {
    /// Runs one command, and returns its first row. A null becomes an empty text.
    pub fn first_row_before(&mut self, command: &str, deadline: Instant) -> Option<Vec<String>> {
        let (pq, mut first) = (self.libpq, None);
        // SAFETY: the connection is open, and each result is handed over once. `PQgetResult` does
        // not block once the connection is no longer busy.
        unsafe {
            ((pq.PQsendQuery)(self.raw, c_string(command).as_ptr()) == 1).then_some(())?;
            loop {
                while (pq.PQisBusy)(self.raw) == 1 {
                    self.wait(libc::POLLIN, deadline)?;
                    ((pq.PQconsumeInput)(self.raw) == 1).then_some(())?;
                }
                let result = (pq.PQgetResult)(self.raw);
                if result.is_null() {
                    return first;
                }
                let row = self.take_rows(result).ok()?.into_iter().next()?;
                first = Some(row.into_iter().map(Option::unwrap_or_default).collect());
            }
        }
    }

    /// Waits until the socket is ready for `events`.
    fn wait(&self, events: i16, deadline: Instant) -> Option<()> {
        // SAFETY: the function takes any connection, and returns -1 if that has no socket.
        let fd = Some(unsafe { (self.libpq.PQsocket)(self.raw) }).filter(|&fd| fd >= 0)?;
        loop {
            let left = deadline.checked_duration_since(Instant::now())?.as_millis() as i32;
            // SAFETY: the array has the one element that the call is told of.
            match unsafe { libc::poll(&mut libc::pollfd { fd, events, revents: 0 }, 1, left) } {
                1 => return Some(()),
                -1 if io::Error::last_os_error().kind() == io::ErrorKind::Interrupted => {}
                _ => return None,
            }
        }
    }
}
