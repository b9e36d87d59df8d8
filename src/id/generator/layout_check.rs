//! A server or database that has issued an ID is stored to its layout, and refuses any other.

use crate::id::error::{Error, Kind, Result};
use crate::id::format::layout::Layout;

/// Fails unless the state file's packed layout is `layout` or none.
pub fn check_server(stored: i64, layout: &Layout) -> Result<()> {
    mismatch("server", stored, layout).map_or(Ok(()), Err)
}

/// Fails unless a database's packed layout is `layout` or none.
pub fn check_database(stored: i64, layout: &Layout) -> Result<()> {
    let Some(error) = mismatch("database", stored, layout) else { return Ok(()) };
    // Adding to the packed form garbles its widths, and leaves its epoch.
    let before = Layout::unpack(stored);
    if before.is_some_and(|before| before.epoch != layout.epoch) {
        return Err(error);
    }
    let usual = before.and(error.hint.clone()).map(|hint| hint + " ").unwrap_or_default();
    Err(error.hint(format!(
        "{usual}If a script has moved every sequence, and this database's IDs are \"{layout}\", put \
         ours back: SELECT setval('snowflake_id_internal.layout', {});",
        layout.pack()
    )))
}

fn mismatch(owner: &str, stored: i64, layout: &Layout) -> Option<Error> {
    if stored == 0 || stored == layout.pack() {
        return None;
    }
    let before = Layout::unpack(stored)
        .map_or_else(|| format!("unreadable ({stored})"), |layout| layout.to_string());
    let message =
        format!("layout is \"{layout}\", but this {owner} has issued IDs under \"{before}\"");
    Some(Kind::NotReady.error(message).hint(format!(
        "Set snowflake_id.layout to '{before}'. To change the layout on purpose, call \
         snowflake_reset(); new IDs may then repeat or sort below old ones."
    )))
}
