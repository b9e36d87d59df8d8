//! A throwaway Redis server.

use std::net::TcpStream;

use tempfile::TempDir;

use crate::process::{self, Daemon, Signal, server_command};
use crate::wait_for;

/// A Redis server that saves only when told to.
pub struct Redis {
    daemon: Option<Daemon>,
    home: TempDir,
    options: Vec<String>,
    /// The port on 127.0.0.1.
    pub port: u16,
}

impl Redis {
    /// Starts a server with further command-line `options`.
    pub fn new(options: &[&str]) -> Self {
        let options = options.iter().map(|&option| option.into()).collect();
        let (home, port) = (process::scratch(), process::free_port());
        let mut redis = Self { daemon: None, home, options, port };
        redis.start();
        redis
    }

    /// Starts the server again after [`Redis::kill`].
    pub fn start(&mut self) {
        let mut command = server_command("redis-server", self.home.path());
        command.args(["--bind", "127.0.0.1", "--save", "", "--port", &self.port.to_string()]);
        self.daemon =
            Some(Daemon::start(command.args(&self.options), &self.home.path().join("log")));
        wait_for("Redis to start", || TcpStream::connect(("127.0.0.1", self.port)).is_ok());
    }

    /// Kills the server.
    pub fn kill(&mut self) {
        self.daemon.take().expect("Redis runs").stop(Signal::SIGKILL);
    }

    /// Signals the server.
    pub fn signal(&self, signal: Signal) {
        self.daemon.as_ref().expect("Redis runs").signal_family(signal);
    }

    /// Runs one command with `redis-cli`, and returns its output.
    pub fn command(&self, password: &str, words: &[&str]) -> String {
        let mut client = server_command("redis-cli", self.home.path());
        client.env("REDISCLI_AUTH", password).args([
            "-h",
            "127.0.0.1",
            "-p",
            &self.port.to_string(),
        ]);
        process::run(client.args(words)).trim_end().into()
    }
}

impl Drop for Redis {
    fn drop(&mut self) {
        // The usual SIGQUIT would have it dump core.
        if self.daemon.is_some() {
            self.kill();
        }
    }
}
