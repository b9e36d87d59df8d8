//! Folders, ports and child processes for servers.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::Write;
use std::net::TcpListener;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::atomic::{AtomicU16, Ordering};

use nix::sys::signal::SigHandler;
pub use nix::sys::signal::Signal;
use nix::unistd::{Pid, Uid, User};
use tempfile::TempDir;

/// A path that `scripts/sandbox` puts in the environment.
pub fn sandbox(variable: &str) -> PathBuf {
    std::env::var_os(variable).expect("run this through make, which sets up PostgreSQL").into()
}

/// PostgreSQL will not run as root, so root runs servers as `nobody`.
fn server_user() -> Option<User> {
    Uid::effective().is_root().then(|| User::from_name("nobody").unwrap().unwrap())
}

/// Gives a file to the user that servers run as.
pub fn hand_over(path: &Path) {
    if let Some(user) = server_user() {
        nix::unistd::chown(path, Some(user.uid), Some(user.gid)).unwrap();
    }
}

/// Writes a file that a server owns, in one step.
pub fn write_for_server(path: &Path, contents: impl AsRef<[u8]>) {
    let mut draft = tempfile::NamedTempFile::new_in(path.parent().unwrap()).unwrap();
    draft.write_all(contents.as_ref()).unwrap();
    hand_over(draft.path());
    draft.persist(path).unwrap();
}

/// A new folder that servers can write in.
pub fn scratch() -> TempDir {
    let folder = TempDir::new_in(sandbox("SANDBOX_TMP")).unwrap();
    hand_over(folder.path());
    folder
}

/// A loopback port that is free, and below those that the kernel hands to clients.
pub fn free_port() -> u16 {
    static NEXT: AtomicU16 = AtomicU16::new(0);
    let base = 12_000 + (std::process::id() % 40) as u16 * 500;
    let ports = std::iter::repeat_with(|| base + NEXT.fetch_add(1, Ordering::Relaxed));
    ports.take(500).find(|&port| TcpListener::bind(("127.0.0.1", port)).is_ok()).unwrap()
}

/// A command that runs as the servers' user, with none of our environment but the search path.
pub fn server_command(program: impl AsRef<OsStr>, folder: &Path) -> Command {
    let mut command = Command::new(program);
    let path = format!("/usr/local/bin:/usr/bin:/usr/sbin:/bin:{}", sandbox("PATH").display());
    command.current_dir(folder).env_clear().env("PATH", path);
    if let Some(user) = server_user() {
        command.uid(user.uid.as_raw()).gid(user.gid.as_raw());
    }
    command
}

/// Runs a command on some input. Returns its output, or all that it printed if it failed.
pub fn try_run(command: &mut Command, input: &str) -> Result<String, String> {
    let command = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = command.spawn().unwrap_or_else(|error| panic!("{command:?}: {error}"));
    let mut stdin = child.stdin.take().unwrap();
    let output = std::thread::scope(|scope| {
        scope.spawn(move || stdin.write_all(input.as_bytes()));
        child.wait_with_output().unwrap()
    });
    let [out, err] = [&output.stdout, &output.stderr].map(|it| String::from_utf8_lossy(it));
    if output.status.success() { Ok(out.into()) } else { Err(format!("{command:?}\n{out}{err}")) }
}

/// Runs a command that must succeed, and returns its output.
#[track_caller]
pub fn run(command: &mut Command) -> String {
    try_run(command, "").unwrap_or_else(|printed| panic!("{printed}"))
}

/// Signals a process that one of our servers started. It may have exited.
pub fn signal(pid: i64, signal: Signal) {
    let _ = nix::sys::signal::kill(Pid::from_raw(pid as i32), signal);
}

/// A server process, stopped when dropped.
pub struct Daemon(Child);

impl Daemon {
    /// Starts `command`, appending what it prints to `log`.
    pub fn start(command: &mut Command, log: &Path) -> Self {
        let log = File::options().create(true).append(true).open(log).unwrap();
        let command = command.stdin(Stdio::null()).stdout(log.try_clone().unwrap()).stderr(log);
        // A script's background job ignores these signals, and a server that inherited that could
        // not be stopped.
        // SAFETY: `signal` is async-signal-safe, and this installs no handler.
        unsafe {
            command.pre_exec(|| {
                for ignored in [Signal::SIGINT, Signal::SIGQUIT] {
                    nix::sys::signal::signal(ignored, SigHandler::SigDfl)?;
                }
                Ok(())
            });
        }
        Self(command.spawn().unwrap_or_else(|error| panic!("{command:?}: {error}")))
    }

    /// Whether it has exited.
    pub fn exited(&mut self) -> bool {
        self.0.try_wait().unwrap().is_some()
    }

    /// Signals the process and then its children, as pausing a whole machine would.
    pub fn signal_family(&self, which: Signal) {
        let pid = self.0.id();
        signal(pid.into(), which);
        for entry in fs::read_dir("/proc").unwrap().flatten() {
            let status = fs::read_to_string(entry.path().join("status")).unwrap_or_default();
            if status.contains(&format!("\nPPid:\t{pid}\n"))
                && let Ok(child) = entry.file_name().to_string_lossy().parse()
            {
                signal(child, which);
            }
        }
    }

    /// Sends a signal, and waits for the process to exit.
    pub fn stop(&mut self, how: Signal) {
        if !self.exited() {
            self.signal_family(Signal::SIGCONT);
            signal(self.0.id().into(), how);
            crate::wait_for("a server to stop", || self.exited());
        }
    }
}

impl Drop for Daemon {
    fn drop(&mut self) {
        self.stop(Signal::SIGQUIT);
    }
}
