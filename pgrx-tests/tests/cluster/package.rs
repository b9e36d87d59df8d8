//! Each way of installing, into a copy of PostgreSQL that does not have the extension.

mod make_install;

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use cluster_tests::cluster::Cluster;
use cluster_tests::process::{self, run};
use cluster_tests::repository;

use crate::fill_orders;

const MEMBERS: &str = "
    SELECT pg_describe_object(classid, objid, 0) FROM pg_depend JOIN pg_extension e ON e.oid = refobjid
    WHERE extname = 'snowflake_id' AND deptype = 'e' ORDER BY 1";

fn command(program: &str, folder: &Path) -> Command {
    let mut command = Command::new(program);
    // The outer make's variables are not ours.
    command.current_dir(folder).env_remove("MAKEFLAGS");
    command
}

fn pg_config(option: &str) -> String {
    run(Command::new(process::sandbox("PG_CONFIG")).arg(option)).trim().into()
}

fn major_version() -> u32 {
    pg_config("--version")["PostgreSQL ".len()..][..2].parse().unwrap()
}

/// One of the server's folders, in its copy below `root`.
fn below(root: &Path, option: &str) -> PathBuf {
    root.join(&pg_config(option)[1..])
}

fn build_output() -> PathBuf {
    std::env::var_os("CARGO_TARGET_DIR").map_or(repository("target"), PathBuf::from)
}

/// Has `install` put the extension below a root, checks that it is whole and works, and uninstalls.
fn assert_installs(install: impl FnOnce(&Path)) {
    let (root, top) = (process::scratch(), repository(""));
    run(command("sh", &top).args(["-c", "scripts/mirror \"$0\""]).arg(root.path()));
    let cluster = Cluster::blank_of(below(root.path(), "--bindir")).started("");
    let mut db = cluster.session();
    let available = "SELECT count(*) FROM pg_available_extensions WHERE name = 'snowflake_id'";
    db.expect(available, "0");

    install(root.path());
    fs::set_permissions(root.path(), Permissions::from_mode(0o755)).unwrap();
    db.run("CREATE EXTENSION snowflake_id");
    assert!(fill_orders(&mut db) > 1 << 60);
    db.expect(
        "SELECT path IS NOT NULL FROM pg_extension, pg_extension_update_paths(extname)
         WHERE (extname, source, target) = ('snowflake_id', '0.1.0', extversion)",
        "t",
    );
    db.expect(MEMBERS, &Cluster::ready("").session().run(MEMBERS));

    run(command("make", &top).arg("uninstall").env("DESTDIR", root.path()));
    db.expect(available, "0");
    assert_eq!(
        run(command("find", root.path()).args(["-name", "snowflake_id*", "-type", "f"])),
        ""
    );
}

/// One test, so that the two builds do not run at once.
#[test]
fn the_packages_and_a_git_clone() {
    let (outside, top) = (process::scratch(), repository(""));
    run(command("make", &top).arg("package").env("DIST", outside.path()));
    let built = |ending: &str| -> PathBuf {
        let mut paths = fs::read_dir(outside.path()).unwrap().map(|it| it.unwrap().path());
        paths.find(|path| path.to_string_lossy().ends_with(ending)).unwrap()
    };
    assert!(
        run(Command::new("dpkg-deb").arg("--field").arg(built(".deb")).arg("Depends"))
            .contains("libssl")
    );
    assert_installs(|root| {
        run(command("dpkg-deb", outside.path()).arg("--extract").arg(built(".deb")).arg("deb"));
        // The package has Debian's folders, and this server may have others.
        let major = major_version();
        for (debian, ours) in [
            (format!("deb/usr/lib/postgresql/{major}/lib/."), "--pkglibdir"),
            (format!("deb/usr/share/postgresql/{major}/."), "--sharedir"),
        ] {
            run(command("cp", outside.path()).args(["-r", &debian]).arg(below(root, ours)));
        }
    });

    run(command("tar", outside.path())
        .arg("-xf")
        .arg(built(".tar.gz"))
        .arg("--one-top-level=unpacked")
        .arg("--strip-components=1"));
    assert_installs(|root| {
        _ = run(command("sh", &outside.path().join("unpacked"))
            .arg("install.sh")
            .env("DESTDIR", root))
    });

    let url = format!("file://{}", top.canonicalize().unwrap().display());
    run(command("git", outside.path()).args(["clone", "--quiet", &url, "clone"]));
    // A copy of our build output saves minutes on the dependencies. In the original, the clone's
    // library would pass for a build of this checkout.
    let target = outside.path().join("target");
    fs::create_dir(&target).unwrap();
    run(command("cp", &top).arg("-a").arg(build_output().join("release")).arg(&target));
    assert_installs(|root| {
        let mut make = command("make", &outside.path().join("clone"));
        run(make.arg("install").env("DESTDIR", root).env("CARGO_TARGET_DIR", target));
    });
}

#[test]
#[ignore = "cargo-pgrx takes minutes to build; `make test-pgrx` runs this"]
fn cargo_pgrx() {
    let pgrx = |arguments: &[&str]| {
        let mut cargo = command("cargo", &repository(""));
        // It builds with flags of its own, and would have everything of ours built again.
        cargo.env("CARGO_TARGET_DIR", build_output().join("pgrx")).arg("pgrx").args(arguments);
        cargo.arg("--pg-config");
        cargo
    };
    assert_installs(|root| {
        run(pgrx(&["install", "--release"]).arg(below(root, "--bindir").join("pg_config")));
    });
    assert_installs(|root| {
        run(pgrx(&["package"]).arg(process::sandbox("PG_CONFIG")).arg("--out-dir").arg(root));
    });
}
