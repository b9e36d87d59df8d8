//! A disk for one cluster whose flushes can be made slow, hang or fail.

use std::path::PathBuf;
use std::process::Command;
use std::sync::OnceLock;

use crate::cluster::Cluster;
use crate::process::{self, run, write_for_server};
use crate::repository;

/// The part of a path that picks the extension's state file.
pub const STATE_FILE: &str = "snowflake_id.state";

/// The part of a path that picks every file.
pub const EVERY_FILE: &str = "/";

/// Longer than any test.
pub const FOREVER: u32 = 3_600_000;

impl Cluster {
    /// Puts the server on such a disk from its next start. Call it after `with_fake_clock`.
    pub fn with_faulty_disk(mut self) -> Self {
        static LIBRARY: OnceLock<PathBuf> = OnceLock::new();
        let library = LIBRARY.get_or_init(|| {
            let library = process::scratch().keep().join("faulty_disk.so");
            let mut cc = Command::new("cc");
            cc.args(["-Wall", "-Werror", "-shared", "-fPIC", "-o"]).arg(&library);
            run(cc.arg(repository("pgrx-tests/src/faulty_disk.c")));
            library
        });
        let others = self.environment.iter().filter(|it| it.0 == "LD_PRELOAD").map(|it| &it.1);
        let preload = std::env::join_paths(others.chain([library])).unwrap();
        self.environment.push(("LD_PRELOAD", preload.into()));
        self.environment.push(("FAULTY_DISK", self.home().join("disk")));
        self.delay_flushes(EVERY_FILE, 0);
        self
    }

    /// Makes each flush of these files take that much longer. Running flushes follow a change.
    pub fn delay_flushes(&self, files: &str, ms: u32) {
        write_for_server(&self.home().join("disk"), format!("{ms} 0 {files}"));
    }

    /// Makes each flush of these files fail with `EIO`.
    pub fn fail_flushes(&self, files: &str) {
        write_for_server(&self.home().join("disk"), format!("0 5 {files}"));
    }
}
