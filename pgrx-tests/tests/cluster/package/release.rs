//! The scripts that the release workflow runs.

use std::fs;

use cluster_tests::process::{self, run, try_run};
use cluster_tests::{repository, version};

use super::command;

#[test]
fn only_the_crates_version_is_accepted_as_a_tag() {
    let check =
        |tag: &str| try_run(command("bash", &repository("")).args(["scripts/check-tag", tag]), "");
    let version = version();
    check(&format!("v{version}")).unwrap();
    for tag in ["", "v0.0.1", &version, &format!("v{version}-rc1")] {
        assert!(check(tag).unwrap_err().contains(&format!("needs the tag v{version}")));
    }
}

#[test]
fn a_release_has_the_stand_in_a_pgxn_archive_and_checksums() {
    let dist = process::scratch();
    fs::write(dist.path().join("a.deb"), "a package").unwrap();
    for _ in 0..2 {
        run(command("bash", &repository("")).arg("scripts/release-files").env("DIST", dist.path()));
    }
    let name = format!("snowflake_id-{}", version());
    assert_eq!(
        run(command("sha256sum", dist.path()).args(["--check", "SHA256SUMS"]).env("LC_ALL", "C")),
        format!("a.deb: OK\n{name}.zip: OK\nstand_in.sql: OK\nstand_in_tools.sql: OK\n")
    );
    // A zip file stores its members' names as they are.
    let archive = fs::read(dist.path().join(format!("{name}.zip"))).unwrap();
    assert!(String::from_utf8_lossy(&archive).contains(&format!("{name}/META.json")));
}
