//! The handwritten install script, where `cargo pgrx install` and `package` look for it.

include!(concat!(env!("OUT_DIR"), "/script.rs"));
