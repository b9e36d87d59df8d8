//! The stand-in in PGlite, which runs inside Node.js and so needs no server.

use std::fs;
use std::process::Command;

use cluster_tests::process::{run, scratch};
use cluster_tests::repository;

use super::{installed, write_stand_in_files};
use crate::{CHECKED, CHECKS};

#[test]
fn it_runs_the_stand_in_and_its_tools() {
    let scratch = scratch();
    let folder = scratch.path();
    write_stand_in_files(folder);
    fs::copy(repository("examples/clients/pglite/database.ts"), folder.join("database.ts"))
        .unwrap();
    fs::copy(repository(CHECKS).join("check_pglite.ts"), folder.join("check.ts")).unwrap();
    fs::copy(repository("pgrx-tests/data/public_ids.csv"), folder.join("public_ids.csv")).unwrap();
    std::os::unix::fs::symlink(installed("pglite/node_modules"), folder.join("node_modules"))
        .unwrap();

    let mut tsx = Command::new(folder.join("node_modules/.bin/tsx"));
    let path =
        format!("{}:{}", installed("client-tools").display(), std::env::var("PATH").unwrap());
    assert_eq!(run(tsx.current_dir(folder).env("PATH", path).arg("check.ts")), CHECKED);
}
