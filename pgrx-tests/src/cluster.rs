//! A throwaway PostgreSQL cluster, with a clock of its own if asked.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::OnceLock;
use std::time::{SystemTime, UNIX_EPOCH};

use tempfile::TempDir;

use crate::process::{self, Daemon, Signal, run, server_command, try_run, write_for_server};
use crate::session::Session;
use crate::{eventually, read, repository, wait_for};

/// A data directory, and the server that runs on it.
pub struct Cluster {
    daemon: Option<Daemon>,
    home: TempDir,
    bin: PathBuf,
    /// The port on 127.0.0.1.
    pub port: u16,
    /// Added to the server's environment at its next start.
    pub environment: Vec<(&'static str, PathBuf)>,
}

fn initdb(bin: &Path, folder: &Path) {
    let options = "--pgdata data --username postgres --auth trust --locale C --encoding UTF8";
    let options = options.split(' ').chain(["--data-checksums", "--no-sync"]);
    run(server_command(bin.join("initdb"), folder).args(options));
}

fn real_ms() -> i64 {
    SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_millis() as i64
}

impl Cluster {
    fn vacant(bin: PathBuf) -> Self {
        let (home, port) = (process::scratch(), process::free_port());
        Self { daemon: None, home, bin, port, environment: Vec::new() }
    }

    /// Without `wal_keep_size`, a backup's checkpoint can remove WAL that a standby still needs.
    fn with_defaults(self) -> Self {
        self.configure(&format!(
            "port = {}\nlisten_addresses = '127.0.0.1'\nunix_socket_directories = ''\n\
             timezone = 'UTC'\nshared_buffers = 32MB\nfsync = off\nwal_keep_size = 128MB",
            self.port
        ));
        self
    }

    /// A new, stopped cluster that knows nothing of the extension.
    pub fn blank() -> Self {
        static TEMPLATE: OnceLock<PathBuf> = OnceLock::new();
        let cluster = Self::vacant(process::sandbox("SANDBOX_BIN"));
        let template = TEMPLATE.get_or_init(|| {
            let folder = process::scratch().keep();
            initdb(&cluster.bin, &folder);
            folder.join("data")
        });
        run(server_command("cp", cluster.home()).arg("-a").arg(template).arg("data"));
        cluster.with_defaults()
    }

    /// Like [`Cluster::blank`], with the programs of another installation.
    pub fn blank_of(bin: PathBuf) -> Self {
        let cluster = Self::vacant(bin);
        initdb(&cluster.bin, cluster.home());
        cluster.with_defaults()
    }

    /// A running cluster with the extension, worker ID 1, and any further `settings`.
    pub fn ready(settings: &str) -> Self {
        Self::blank().set_up(settings)
    }

    /// One [`Cluster::ready`] for all tests that change nothing outside their own session.
    pub fn shared() -> &'static Self {
        static SHARED: OnceLock<Cluster> = OnceLock::new();
        extern "C" fn stop() {
            if let Some(cluster) = SHARED.get() {
                cluster.signal_all(Signal::SIGQUIT);
            }
        }
        SHARED.get_or_init(|| {
            // SAFETY: the handler is an ordinary function. A static is never dropped.
            unsafe { nix::libc::atexit(stop) };
            Self::ready("")
        })
    }

    /// Like [`Cluster::ready`], on a clock that [`Cluster::set_clock`] can move.
    pub fn faked(settings: &str) -> Self {
        Self::blank().with_fake_clock().set_up(settings)
    }

    /// Starts with worker ID 1 and these settings.
    pub fn started(mut self, settings: &str) -> Self {
        self.configure(&format!("snowflake_id.worker_id = 1\n{settings}"));
        self.start();
        self
    }

    /// Like [`Cluster::started`], and installs the [product](crate::product) under test.
    pub fn set_up(self, settings: &str) -> Self {
        let cluster = self.started(settings);
        cluster.session().install();
        cluster
    }

    /// A stopped `pg_basebackup` of this cluster, taken with further `options`.
    pub fn backup(&self, options: &[&str]) -> Self {
        let copy = Self::vacant(self.bin.clone());
        let mut backup = self.tool("pg_basebackup");
        run(backup.args(["--checkpoint=fast", "--no-sync", "-D"]).arg(copy.data()).args(options));
        copy.with_defaults()
    }

    /// Puts the server under libfaketime from its next start.
    pub fn with_fake_clock(mut self) -> Self {
        let system = format!("usr/lib/{}-linux-gnu", std::env::consts::ARCH);
        let unpacked = process::sandbox("SANDBOX_WORK").join("faketime").join(system);
        let mut libraries = [unpacked, "/usr/lib".into(), "/usr/lib64".into()].into_iter();
        let library = libraries
            .find_map(|it| Some(it.join("faketime/libfaketimeMT.so.1")).filter(|it| it.exists()));
        self.environment.extend([
            ("LD_PRELOAD", library.expect("libfaketime is installed")),
            ("FAKETIME_TIMESTAMP_FILE", self.home().join("clock")),
            ("FAKETIME_NO_CACHE", "1".into()),
            ("FAKETIME_DONT_FAKE_MONOTONIC", "1".into()),
        ]);
        self.shift_clock(0);
        self
    }

    /// Sets the fake clock this many milliseconds from the real one.
    pub fn shift_clock(&self, offset: i64) {
        write_for_server(&self.home().join("clock"), format!("{:+.3}", offset as f64 / 1000.0));
    }

    /// Sets the fake clock of a running server to a Unix time, and checks that the server follows.
    pub fn set_clock(&self, ms: i64) {
        let mut session = self.session();
        let offset = ms - real_ms();
        self.shift_clock(offset);
        let seen = session.number("SELECT floor(extract(epoch FROM clock_timestamp()) * 1000)");
        assert!((ms - 1..=real_ms() + offset + 1).contains(&seen), "the clock is not faked");
    }

    /// The folder around the data directory.
    pub fn home(&self) -> &Path {
        self.home.path()
    }

    /// The data directory.
    pub fn data(&self) -> PathBuf {
        self.home().join("data")
    }

    /// The extension's state file.
    pub fn state_file(&self) -> PathBuf {
        self.data().join("snowflake_id.state")
    }

    /// All that the server has logged.
    pub fn log(&self) -> String {
        String::from_utf8_lossy(&fs::read(self.home().join("log")).unwrap_or_default()).into()
    }

    /// Appends lines to `postgresql.conf`.
    pub fn configure(&self, lines: &str) {
        let path = self.data().join("postgresql.conf");
        write_for_server(&path, format!("{}{lines}\n", fs::read_to_string(&path).unwrap()));
    }

    /// Starts the server, and waits until it takes connections.
    pub fn start(&mut self) {
        // After a kill, a start fails until the old backends have noticed and left.
        wait_for("the server to start", || {
            if self.daemon.as_mut().is_none_or(Daemon::exited) {
                self.leave_a_taken_port();
                let mut postgres = server_command(self.bin.join("postgres"), self.home());
                postgres.args(["-D", "data"]).envs(self.environment.iter().cloned());
                self.daemon = Some(Daemon::start(&mut postgres, &self.home().join("log")));
            }
            // Another run of the tests may have started a server on our port.
            let mut session = Session::open(self.port, "");
            let folder =
                session.as_mut().ok().and_then(|it| it.try_run("SHOW data_directory").ok());
            let ours = self.data().canonicalize().unwrap();
            folder.is_some_and(|folder| fs::canonicalize(folder).is_ok_and(|it| it == ours))
        });
    }

    /// Moves to another port if ours was taken before the first start. Later, clients rely on it.
    fn leave_a_taken_port(&mut self) {
        let log = self.log();
        let has_listened = log.contains("listening on IPv4");
        if !has_listened && log.contains(&format!("already running on port {}?", self.port)) {
            self.port = process::free_port();
            self.configure(&format!("port = {}", self.port));
        }
    }

    /// Stops the server: `SIGINT` is a clean shutdown, `SIGQUIT` an immediate one.
    pub fn stop(&mut self, how: Signal) {
        self.daemon.take().expect("the server runs").stop(how);
    }

    /// Stops and starts the server.
    pub fn restart(&mut self, how: Signal) {
        self.stop(how);
        self.start();
    }

    /// Sends a signal to all of the server's processes.
    pub fn signal_all(&self, signal: Signal) {
        self.daemon.as_ref().expect("the server runs").signal_family(signal);
    }

    /// Kills one of the server's processes, and waits for the postmaster to recover from that.
    pub fn crash_process(&self, pid: i64) {
        let recoveries = || self.log().matches("ready to accept connections").count();
        let before = recoveries();
        process::signal(pid, Signal::SIGKILL);
        wait_for("crash recovery", || recoveries() > before);
    }

    /// A superuser's session in the database `postgres`.
    pub fn session(&self) -> Session {
        self.session_with("")
    }

    /// A session with further connection parameters.
    #[track_caller]
    pub fn session_with(&self, extra: &str) -> Session {
        eventually("a connection", || Session::open(self.port, extra).ok())
    }

    /// Creates a database with the extension, and connects to it.
    pub fn create_database(&self, name: &str) -> Session {
        self.session().run(&format!("CREATE DATABASE {name}"));
        let mut session = self.session_with(&format!("dbname={name}"));
        session.install();
        session
    }

    /// One of PostgreSQL's client programs, pointed at this cluster.
    pub fn tool(&self, name: &str) -> Command {
        let mut command = server_command(self.bin.join(name), self.home());
        command.envs([("PGHOST", "127.0.0.1"), ("PGUSER", "postgres"), ("PGDATABASE", "postgres")]);
        command.env("PGPORT", self.port.to_string());
        command
    }

    /// Feeds a script to psql, stopping at the first error.
    pub fn try_psql(&self, options: &[&str], script: &str) -> Result<String, String> {
        try_run(self.tool("psql").args(["-XqAt", "-v", "ON_ERROR_STOP=1"]).args(options), script)
    }

    /// Feeds psql a script that must succeed, and returns its output.
    #[track_caller]
    pub fn psql(&self, options: &[&str], script: &str) -> String {
        self.try_psql(options, script).unwrap_or_else(|printed| panic!("{printed}"))
    }

    /// Runs a file from `examples/`.
    #[track_caller]
    pub fn example(&self, name: &str, options: &[&str]) -> String {
        self.psql(options, &read(&format!("examples/{name}")))
    }

    /// A plain-text dump.
    pub fn dump(&self, options: &[&str]) -> String {
        run(self.tool("pg_dump").args(options))
    }

    /// Compiles a C file of the repository into a library that this server can load, and returns
    /// its path. The server's headers are wherever `scripts/need` found or put them.
    pub fn compile(&self, source: &str) -> String {
        let mut pg_config = Command::new(process::sandbox("PG_CONFIG"));
        let installed = run(pg_config.args(["--includedir-server", "--includedir"]));
        let major = self.session().number("SHOW server_version_num") / 10_000;
        let unpacked = format!("headers-{major}/usr/include/postgresql/{major}/server");
        let source = repository(source);
        let library = self.home().join(source.file_name().unwrap()).with_extension("so");

        let mut cc = Command::new("cc");
        cc.args(["-D_GNU_SOURCE", "-shared", "-fPIC", "-o"]).arg(&library);
        cc.args(installed.lines().flat_map(|folder| ["-I", folder]));
        cc.arg("-I").arg(process::sandbox("SANDBOX_WORK").join(unpacked));
        run(cc.arg(source));
        library.display().to_string()
    }
}

impl Drop for Cluster {
    fn drop(&mut self) {
        if std::thread::panicking() {
            let log = self.log();
            let lines: Vec<_> = log.lines().collect();
            eprintln!(
                "--- log of {}\n{}",
                self.port,
                lines[lines.len().saturating_sub(20)..].join("\n")
            );
        }
    }
}
