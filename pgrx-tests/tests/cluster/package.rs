//! Each way of installing, into a copy of PostgreSQL that does not have the extension.

mod make_install;
mod release;

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use cluster_tests::cluster::Cluster;
use cluster_tests::process::{self, Signal, run};
use cluster_tests::{read, repository, wait_for};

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

/// Copies PostgreSQL without the extension to below `root`, and makes a stopped cluster with that copy.
fn cluster_without_extension(root: &Path) -> Cluster {
    run(command("bash", &repository("")).arg("scripts/mirror").arg(root));
    Cluster::blank_of(below(root, "--bindir"))
}

/// From PostgreSQL 18, an extension's files can stay in a folder of their own.
fn assert_runs_from(folder: &Path) {
    let (root, folder) = (process::scratch(), folder.display());
    let settings = format!(
        "extension_control_path = '$system:{folder}'\ndynamic_library_path = '$libdir:{folder}'"
    );
    let mut cluster = cluster_without_extension(root.path()).set_up(&settings);
    cluster.example("demo.sql", &[]);
    cluster
        .session()
        .expect("SET debug_parallel_query = on; SELECT count(snowflake_time(id)) FROM orders", "3");

    // A registry needs preloading, and a background worker that finds the library and libpq.
    let registry = Cluster::blank().started("");
    cluster.configure(&format!(
        "shared_preload_libraries = 'snowflake_id'
         snowflake_id.registry = 'postgresql://postgres@127.0.0.1:{}/postgres'",
        registry.port
    ));
    cluster.restart(Signal::SIGINT);
    let mut db = cluster.session();
    wait_for("an ID under a lease", || db.try_run("SELECT snowflake_next()").is_ok());
    db.expect("SELECT lease_ends_at > now() FROM snowflake_status", "t");
}

/// Has `install` put the extension below a root, checks that it is whole and works, and uninstalls.
fn assert_installs(install: impl FnOnce(&Path)) {
    let (root, top) = (process::scratch(), repository(""));
    let cluster = cluster_without_extension(root.path()).started("");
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

#[test]
fn the_packages() {
    let (outside, top) = (process::scratch(), repository(""));
    let mut make = command("make", &top);
    make.env("DEBFULLNAME", "R&D / Packaging").env_remove("DEBEMAIL");
    run(make.arg("package").env("DIST", outside.path()));
    let built = |ending: &str| -> PathBuf {
        let mut paths = fs::read_dir(outside.path()).unwrap().map(|it| it.unwrap().path());
        paths.find(|path| path.to_string_lossy().ends_with(ending)).unwrap()
    };
    let field = |name| run(Command::new("dpkg-deb").arg("--field").arg(built(".deb")).arg(name));
    assert!(field("Depends").contains("libssl"));
    assert_eq!(field("Maintainer"), "R&D / Packaging <nobody@example.invalid>\n");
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

    if major_version() >= 18 {
        assert_runs_from(&outside.path().join("unpacked"));
    }
    let in_deb = format!("deb/usr/share/postgresql-{}-snowflake-id", major_version());
    for folder in ["unpacked", &in_deb] {
        let packaged = fs::read_to_string(outside.path().join(folder).join("stand_in.sql"));
        assert!(packaged.unwrap() == read("sql/stand_in.sql"));
        let packaged = fs::read_to_string(outside.path().join(folder).join("stand_in_tools.sql"));
        assert!(
            packaged.unwrap().trim_end() == cluster_tests::product::stand_in_tools().trim_end()
        );
    }
}

#[test]
#[ignore = "a release build takes minutes; `make test-pgrx` runs this"]
fn a_git_clone() {
    let (outside, top) = (process::scratch(), repository(""));
    let url = format!("file://{}", top.canonicalize().unwrap().display());
    run(command("git", outside.path()).args(["clone", "--quiet", &url, "clone"]));
    assert_installs(|root| {
        let mut make = command("make", &outside.path().join("clone"));
        make.env_remove("CARGO_TARGET_DIR").env_remove("SNOWFLAKE_ID_PROFILE");
        run(make.arg("install").env("DESTDIR", root));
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
