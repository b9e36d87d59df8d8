//! Refuses a change of layout once a server or database has generated an ID.
//!
//! IDs of two layouts can be equal, and do not sort by time. So the state file and each database
//! store the layout of their first ID, and every call compares the setting with both.

use crate::id::error::{Error, Kind, Result};
use crate::id::format::layout::Layout;

/// Fails if the state file has a packed layout other than `layout`.
pub fn check_server(stored: i64, layout: &Layout) -> Result<()> {
    check("server", stored, layout)
}

/// Fails if a database has a packed layout other than `layout`.
pub fn check_database(stored: i64, layout: &Layout) -> Result<()> {
    check("database", stored, layout).map_err(|error| hint_at_moved_sequence(error, stored, layout))
}

fn check(owner: &str, stored: i64, layout: &Layout) -> Result<()> {
    if stored == 0 || stored == layout.pack() {
        return Ok(());
    }
    let before = Layout::unpack(stored)
        .map_or_else(|| format!("unreadable ({stored})"), |layout| layout.to_string());
    let message =
        format!("layout is \"{layout}\", but this {owner} has issued IDs under \"{before}\"");
    Err(Kind::NotReady.error(message).hint(format!(
        "Set snowflake_id.layout to '{before}'. To change the layout on purpose, call \
         snowflake_reset(); new IDs may then repeat or sort below old ones."
    )))
}

/// Some migration scripts add a number to every sequence, including the one that holds the layout.
/// That garbles the widths, which are in the low bits, and leaves the epoch as it was.
fn hint_at_moved_sequence(error: Error, stored: i64, layout: &Layout) -> Error {
    let repair = format!(
        "If a script has moved every sequence, and this database's IDs are \"{layout}\", put ours \
         back: SELECT setval('snowflake_id_internal.layout', {});",
        layout.pack()
    );
    match Layout::unpack(stored) {
        None => error.hint(repair),
        Some(before) if before.epoch == layout.epoch => {
            let both = format!("{} {repair}", error.hint.as_deref().unwrap_or_default());
            error.hint(both)
        }
        Some(_) => error,
    }
}
