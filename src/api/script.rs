//! Embeds the install script, which build.rs joins from sql/install, for `cargo pgrx` to find.

include!(concat!(env!("OUT_DIR"), "/script.rs"));
