//! When `make install` builds, when it only copies, and which libclang a build uses.
//!
//! These tests are about the scripts' decisions, so a shell script takes the place of cargo. The
//! "library" that it writes is a copy of `src/lib.rs`.

use std::fs::{self, File, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::process::Command;
use std::time::UNIX_EPOCH;

use cluster_tests::process::{self, run, try_run};
use cluster_tests::repository;
use tempfile::TempDir;

use super::{below, command, major_version};

const FAKE_CARGO: &str =
    "#!/bin/sh\nmkdir -p target/release && cp src/lib.rs target/release/libsnowflake_id.so\n";

/// A folder with a copy of the sources in `checkout`, and the fake cargo in `bin`.
struct Workspace(TempDir);

impl Workspace {
    fn new() -> Self {
        let workspace = Self(process::scratch());
        for folder in ["checkout", "bin", "root"] {
            fs::create_dir(workspace.path(folder)).unwrap();
        }
        let sources =
            "Makefile Cargo.toml Cargo.lock build.rs snowflake_id.control scripts sql src";
        run(command("cp", &repository(""))
            .arg("-r")
            .args(sources.split(' '))
            .arg(workspace.path("checkout")));
        workspace.write_program("bin/cargo", FAKE_CARGO);
        workspace
    }

    fn path(&self, path: &str) -> PathBuf {
        self.0.path().join(path)
    }

    fn write_program(&self, path: &str, text: &str) {
        // Through a child, because a file that a thread of ours has open for writing cannot be run.
        try_run(Command::new("tee").arg(self.path(path)), text).unwrap();
        fs::set_permissions(self.path(path), Permissions::from_mode(0o755)).unwrap();
    }

    fn path_with_cargo(&self) -> String {
        format!("{}:{}", self.path("bin").display(), process::sandbox("PATH").display())
    }

    /// `make` as the developer runs it.
    fn make(&self) -> Command {
        let mut make = command("make", &self.path("checkout"));
        make.env_remove("CARGO_TARGET_DIR").env_remove("SNOWFLAKE_ID_PROFILE");
        make.env("PATH", self.path_with_cargo()).env("DESTDIR", self.path("root"));
        make
    }

    /// `make install` in the environment that sudo leaves: no cargo, another home and work folder.
    fn sudo_make_install(&self) -> Command {
        let mut make = command("make", &self.path("checkout"));
        make.arg("install").env_clear().env("PATH", "/usr/bin:/bin").env("SUDO_UID", "1000");
        make.env("HOME", self.path("root")).env("SNOWFLAKE_ID_TMPDIR", self.path("root"));
        make.env("PG_CONFIG", process::sandbox("PG_CONFIG")).env("DESTDIR", self.path("root"));
        make
    }

    fn installed_library(&self) -> Option<String> {
        fs::read_to_string(below(&self.path("root"), "--pkglibdir").join("snowflake_id.so")).ok()
    }

    /// Every file of the checkout, with its owner and the time of its last change.
    fn listing(&self) -> String {
        run(command("find", &self.path("checkout")).args(["-printf", "%p %u %C@\n"]))
    }

    #[track_caller]
    fn assert_refuses(&self, make: &mut Command) {
        let before = self.listing();
        let printed = try_run(make, "").unwrap_err();
        assert!(printed.contains("run make first"), "{printed}");
        assert_eq!(self.installed_library(), None);
        assert_eq!(self.listing(), before);
    }
}

#[test]
fn after_a_build_it_only_copies_and_needs_no_cargo() {
    let workspace = Workspace::new();
    run(&mut workspace.make());
    let before = workspace.listing();
    run(&mut workspace.sudo_make_install());
    assert_eq!(workspace.installed_library(), Some(cluster_tests::read("src/lib.rs")));
    assert_eq!(workspace.listing(), before);
}

#[test]
fn it_builds_when_nothing_is_built_or_a_source_has_changed() {
    let workspace = Workspace::new();
    run(workspace.make().arg("install"));
    assert!(workspace.installed_library().is_some());

    // As after unpacking an archive, the file's time does not show the change.
    let source = workspace.path("checkout/src/lib.rs");
    fs::write(&source, "changed").unwrap();
    File::open(source).unwrap().set_modified(UNIX_EPOCH).unwrap();
    run(workspace.make().arg("install"));
    assert_eq!(workspace.installed_library().unwrap(), "changed");
}

#[test]
fn without_cargo_it_refuses_a_build_that_is_missing_or_stale() {
    let workspace = Workspace::new();
    workspace.assert_refuses(&mut workspace.sudo_make_install());
    for change in [
        "echo >>src/lib.rs",
        "echo >>Cargo.lock",
        "echo >>sql/install/10-storage.sql",
        "touch sql/snowflake_id--8--9.sql",
        "rm src/api/text.rs",
        "mv sql/install/10-storage.sql sql/install/11-storage.sql",
        "rm target/pg*/snowflake_id.so",
    ] {
        run(&mut workspace.make());
        run(command("sh", &workspace.path("checkout")).args(["-c", change]));
        workspace.assert_refuses(&mut workspace.sudo_make_install());
    }
}

/// Root may have a cargo of its own, whose output the checkout's owner could not remove.
#[test]
fn root_does_not_build_in_another_users_checkout() {
    let workspace = Workspace::new();
    // Only root could give the checkout away, so a fake `stat` names another owner.
    workspace.write_program("bin/stat", "#!/bin/sh\necho 54321\n");
    workspace
        .assert_refuses(workspace.sudo_make_install().env("PATH", workspace.path_with_cargo()));
}

#[test]
fn a_build_for_one_server_is_not_installed_into_another() {
    let workspace = Workspace::new();
    run(&mut workspace.make());
    let other_major = if major_version() == 14 { 15 } else { 14 };
    for (option, answer) in
        [("--version", format!("PostgreSQL {other_major}.1")), ("--bindir", "/other/bin".into())]
    {
        let real = process::sandbox("PG_CONFIG");
        let script =
            format!("#!/bin/sh\n[ $1 != {option} ] && exec {real:?} $1\necho '{answer}'\n");
        workspace.write_program("pg_config", &script);
        workspace.assert_refuses(
            workspace.sudo_make_install().env("PG_CONFIG", workspace.path("pg_config")),
        );
    }
}

#[test]
fn a_system_libclang_is_used_only_with_its_own_headers() {
    let debian_14 = "usr/lib/x86_64-linux-gnu/libclang-14.so.1";
    let debian_16 = "usr/lib/x86_64-linux-gnu/libclang-16.so.1";
    let headers_14 = "usr/lib/llvm-14/lib/clang/14.0.6/include/stddef.h";
    let fedora_17 = "usr/lib64/libclang.so.17.0.6";
    for (files, chosen) in [
        (vec![debian_14, headers_14], Some(debian_14)),
        (vec![debian_14, debian_16, headers_14], Some(debian_14)),
        (vec![fedora_17, "usr/lib/clang/17/include/stddef.h"], Some(fedora_17)),
        (vec![debian_14], None),
        (vec![debian_16, headers_14], None),
        (vec!["usr/lib/x86_64-linux-gnu/libclang-cpp.so.14", headers_14], None),
    ] {
        let root = process::scratch();
        for file in files.iter().map(|file| root.path().join(file)) {
            fs::create_dir_all(file.parent().unwrap()).unwrap();
            File::create(file).unwrap();
        }
        let script = ". scripts/common.sh; uname() { echo x86_64; }; system_libclang \"$0\"";
        let printed = run(command("sh", &repository("")).args(["-c", script]).arg(root.path()));
        let expected = chosen.map(|file| root.path().join(file).display().to_string());
        assert_eq!(printed.trim(), expected.unwrap_or_default(), "{files:?}");
    }
}
