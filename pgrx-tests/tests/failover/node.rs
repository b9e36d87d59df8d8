//! A machine of `examples/high-availability`: Patroni, its server and PgBouncer, moved to loopback.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use cluster_tests::process::{
    self, Daemon, Signal, free_port, sandbox, server_command, try_run, write_for_server,
};
use cluster_tests::session::Session;
use cluster_tests::{read, wait_for};
use tempfile::TempDir;

/// The superuser's, as a connection parameter.
pub const PASSWORD: &str = "password=CHANGE-ME";

pub struct Node {
    pub name: &'static str,
    pub port: u16,
    pub pooler_port: u16,
    patroni: Option<Daemon>,
    pooler: Option<Daemon>,
    home: TempDir,
}

/// An example with these replacements, each of which must find its place.
fn adapted(example: &str, replacements: &[(&str, String)]) -> String {
    let text = read(&format!("examples/high-availability/{example}"));
    let text = replacements.iter().fold(text, |text, (from, to)| {
        assert!(text.contains(from), "{example} lacks {from}");
        text.replace(from, to)
    });
    assert!(!text.contains("10.0.0."), "{text}");
    text
}

impl Node {
    /// Starts a node that uses this etcd and this registry. With none, it has worker ID 1.
    pub fn new(name: &'static str, etcd: u16, registry: Option<&str>) -> Self {
        Self::with_changes(name, etcd, registry, &[])
    }

    /// Like [`Node::new`], with further replacements in `patroni.yml`.
    pub fn with_changes(
        name: &'static str,
        etcd: u16,
        registry: Option<&str>,
        changes: &[(&str, String)],
    ) -> Self {
        let (home, port, pooler_port) = (process::scratch(), free_port(), free_port());
        let path = |name| home.path().join(name).display().to_string();
        // All nodes share this setting, so here the path is relative to the data directory.
        let setting =
            if registry.is_some() { "registry_file: ../registry" } else { "worker_id: 1" };
        let patroni = [
            ("node1", name.into()),
            ("10.0.0.1:8008", format!("127.0.0.1:{}", free_port())),
            ("10.0.0.1:5432", format!("127.0.0.1:{port}")),
            ("10.0.0.9:2379", format!("127.0.0.1:{etcd}")),
            ("10.0.0.0/24", "127.0.0.1/32".into()),
            ("/usr/lib/postgresql/15/bin", sandbox("SANDBOX_BIN").display().to_string()),
            ("/var/lib/postgresql/shop", path("data")),
            ("registry_file: /etc/snowflake_id/registry", setting.into()),
        ];
        let pooler = [
            ("10.0.0.1", "127.0.0.1".into()),
            ("=5432", format!("={port}")),
            ("= 6432", format!("= {pooler_port}")),
            ("/etc/pgbouncer/userlist.txt", path("users")),
        ];
        for (name, contents) in [
            ("patroni.yml", adapted("patroni.yml", &[&patroni, changes].concat())),
            ("pgbouncer.ini", adapted("pgbouncer.ini", &pooler)),
            ("users", "\"postgres\" \"CHANGE-ME\"\n".into()),
            ("registry", registry.unwrap_or_default().into()),
        ] {
            write_for_server(&home.path().join(name), contents);
        }
        let mut node = Self { name, port, pooler_port, patroni: None, pooler: None, home };
        node.start();
        node
    }

    /// The server's data directory.
    pub fn data(&self) -> PathBuf {
        self.home.path().join("data")
    }

    /// A program that runs on this node.
    pub fn command(&self, program: &str) -> Command {
        let mut command = server_command(program, self.home.path());
        let packages = sandbox("SANDBOX_WORK").join("patroni/usr/lib/python3/dist-packages");
        command.env("PYTHONPATH", packages).env("HOME", self.home.path()).env("LC_ALL", "C.UTF-8");
        command
    }

    pub fn start(&mut self) {
        let start = |program, file| {
            Daemon::start(self.command(program).arg(file), &self.home.path().join(program))
        };
        (self.patroni, self.pooler) =
            (Some(start("patroni", "patroni.yml")), Some(start("pgbouncer", "pgbouncer.ini")));
    }

    /// Ends all of the node's processes without warning, as a loss of power does.
    pub fn kill(&mut self) {
        for mut daemon in [self.patroni.take(), self.pooler.take()].into_iter().flatten() {
            daemon.stop(Signal::SIGKILL);
        }
        let file = fs::read_to_string(self.data().join("postmaster.pid"));
        if let Some(pid) = file.unwrap_or_default().lines().next().and_then(|it| it.parse().ok()) {
            process::signal(pid, Signal::SIGSTOP);
            let children = fs::read_to_string(format!("/proc/{pid}/task/{pid}/children"));
            for child in children.unwrap_or_default().split_whitespace() {
                process::signal(child.parse().unwrap(), Signal::SIGKILL);
            }
            process::signal(pid, Signal::SIGKILL);
        }
    }

    /// What Patroni and the server have logged.
    pub fn log(&self) -> String {
        fs::read_to_string(self.home.path().join("patroni")).unwrap_or_default()
    }

    /// The result of a query, if the server is up and it works.
    pub fn ask(&self, sql: &str) -> Option<String> {
        Session::open(self.port, PASSWORD).and_then(|mut db| db.try_run(sql)).ok()
    }

    pub fn wait_until_leading(&self) {
        wait_for("a leader", || self.ask("SELECT pg_is_in_recovery()").is_some_and(|it| it == "f"));
    }

    pub fn wait_until_following(&self) {
        const STATUS: &str = "SELECT status FROM pg_stat_wal_receiver";
        wait_for("a standby", || self.ask(STATUS).is_some_and(|it| it == "streaming"));
    }

    /// Has Patroni restart the server.
    pub fn restart_server(&self) {
        let arguments = ["-c", "patroni.yml", "restart", "--force", "shop", self.name];
        let printed = process::run(self.command("patronictl").args(arguments));
        assert!(printed.contains("Success"), "{printed}");
    }

    /// Hands the lead to `other`. Patroni refuses until it has seen that node follow.
    pub fn switch_over_to(&self, other: &Self) {
        wait_for("the switchover", || {
            let mut patronictl = self.command("patronictl");
            patronictl.args([
                "-c",
                "patroni.yml",
                "switchover",
                "--force",
                "--candidate",
                other.name,
            ]);
            let printed = try_run(&mut patronictl, "").unwrap_or_else(|printed| printed);
            printed.contains("Successfully switched over")
                || other.ask("SELECT pg_is_in_recovery()").is_some_and(|it| it == "f")
        });
        other.wait_until_leading();
    }
}

impl Drop for Node {
    fn drop(&mut self) {
        if std::thread::panicking() {
            let log = self.log();
            let lines: Vec<_> = log.lines().collect();
            eprintln!("--- {}\n{}", self.name, lines[lines.len().saturating_sub(40)..].join("\n"));
        }
        // Unlike a kill, this has the server free its shared memory.
        if let Some(mut patroni) = self.patroni.take() {
            patroni.stop(Signal::SIGTERM);
        }
        self.kill();
    }
}
