//! Joins the parts of the install script, for `cargo pgrx` to find in the library, and sets the
//! linker's flags for macOS.

use std::path::PathBuf;
use std::{env, fs, io};

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed=sql/install");
    // scripts/build sets this to a checksum of the sources, since file times can hide a change.
    println!("cargo::rerun-if-env-changed=SNOWFLAKE_ID_BUILD_INPUTS");
    // PostgreSQL's symbols come from the server that loads the library. Apple's linker must be told.
    if env::var("CARGO_CFG_TARGET_OS").is_ok_and(|os| os == "macos") {
        println!("cargo::rustc-link-arg=-Wl,-undefined,dynamic_lookup");
    }

    let parts = glob::glob("sql/install/**/*.sql").expect("the pattern is valid");
    let script = parts
        .map(|part| fs::read_to_string(part.map_err(io::Error::other)?))
        .collect::<io::Result<String>>()?;
    let folder = PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets it"));
    fs::write(
        folder.join("script.rs"),
        format!("pgrx::extension_sql!({script:?}, name = \"all\");"),
    )
}
