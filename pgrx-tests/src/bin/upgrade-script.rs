//! Writes the upgrade script of the release in progress. Run with `make upgrade-script`.

use cluster_tests::{repository, upgrade_script};

fn main() -> std::io::Result<()> {
    std::fs::write(repository(&upgrade_script::path()), upgrade_script::generate())
}
