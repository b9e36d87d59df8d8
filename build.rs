//! Joins the parts of the install script, for `cargo pgrx` to find in the library, and sets the
//! linker's flags for macOS.

use std::path::PathBuf;
use std::process::Command;
use std::{env, fs, io};

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed=sql/install");
    println!("cargo::rerun-if-changed=scripts/join-sql");
    // scripts/build sets this to a checksum of the sources, since file times can hide a change.
    println!("cargo::rerun-if-env-changed=SNOWFLAKE_ID_BUILD_INPUTS");
    // PostgreSQL's symbols come from the server that loads the library. Apple's linker must be told.
    if env::var("CARGO_CFG_TARGET_OS").is_ok_and(|os| os == "macos") {
        println!("cargo::rustc-link-arg=-Wl,-undefined,dynamic_lookup");
    }

    let joined = Command::new("bash").args(["scripts/join-sql", "sql/install"]).output()?;
    if !joined.status.success() {
        return Err(io::Error::other(String::from_utf8_lossy(&joined.stderr)));
    }
    let script = String::from_utf8(joined.stdout).map_err(io::Error::other)?;
    let folder = PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets it"));
    fs::write(
        folder.join("script.rs"),
        format!("pgrx::extension_sql!({script:?}, name = \"all\");"),
    )
}
