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

/// Cut-over tools add one number to every sequence, including ours. That garbles the layout, but
/// moves its epoch by less than a day. The garbled layout also shows how far to put the horizon back.
///
/// Test tools set every sequence to a small number. Read as a layout, that has long run out of IDs.
fn hint_at_moved_sequence(error: Error, stored: i64, layout: &Layout) -> Error {
    const A_DAY_OF_EPOCH: i64 = 86_400_000 << 19;
    const YEAR_2000: i64 = 946_684_800_000;
    let packed = layout.pack();
    // A database that has generated no ID had 0.
    let added = if stored > packed { stored - packed } else { stored };
    // In case the horizon was overwritten or not moved, it is put no lower than the clock.
    let repair = format!(
        "If a script has moved every sequence, or set it, and this database's IDs are \"{layout}\", put ours \
         back: SELECT setval('snowflake_id_internal.horizon', greatest(h.last_value - {added}, \
         (extract(epoch FROM clock_timestamp()) * 1000)::bigint)), \
         setval('snowflake_id_internal.layout', {packed}) FROM snowflake_id_internal.horizon h, \
         snowflake_id_internal.layout l WHERE l.last_value = {stored};"
    );
    let has_run_out =
        |garbled: Layout| garbled.epoch < YEAR_2000 && !garbled.span().contains(&YEAR_2000);
    if Layout::unpack(stored).is_none_or(has_run_out) {
        error.hint(repair)
    } else if added < A_DAY_OF_EPOCH {
        let both = format!("{} {repair}", error.hint.as_deref().unwrap_or_default());
        error.hint(both)
    } else {
        error
    }
}
