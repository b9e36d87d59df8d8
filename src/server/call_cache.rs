//! The layout that a reading function uses, kept at its place in the query from row to row.

use std::cell::{Cell, RefCell};

use pgrx::impl_sql_translatable;

use super::{horizon_sequences, settings};
use crate::id::error::Result;
use crate::id::format::layout::Layout;
use crate::id::format::spelling;
use crate::id::generator::layout_check;
use crate::pg::call_site::CallSite;
use crate::pg::values::Varlena;

/// The extra argument through which an SQL function gets its layout.
pub type CallCache<'call> = CallSite<'call, CachedLayout>;

impl_sql_translatable!(CallCache<'_>, "internal");

/// The layout of the previous row, and where it came from.
pub struct CachedLayout {
    layout: Cell<Option<Layout>>,
    /// For the short form: that layout's [`Layout::first_large_key`].
    first_large_key: Cell<i64>,
    /// For the short form of a function: [`settings::change_count`] when the setting was read.
    change_count: Cell<u64>,
    /// For the form with a layout argument: the text that was parsed, and its length.
    text: RefCell<([u8; spelling::MAX_BYTES], usize)>,
}

impl Default for CachedLayout {
    fn default() -> Self {
        let text = RefCell::new(([0; spelling::MAX_BYTES], 0));
        Self {
            layout: Cell::new(None),
            first_large_key: Cell::new(0),
            change_count: Cell::new(0),
            text,
        }
    }
}

/// The layout that the setting names. It is an error if this database has IDs of another layout.
pub fn layout_of_database() -> Result<Layout> {
    let layout = settings::layout()?;
    layout_check::check_database(horizon_sequences::stored_layout()?, &layout)?;
    Ok(layout)
}

impl CallCache<'_> {
    /// [`layout_of_database`], which is checked again only after a setting has changed.
    #[inline]
    pub fn configured_layout(&self) -> Result<Layout> {
        let cached = self.cached();
        match cached.layout.get() {
            Some(layout) if cached.change_count.get() == settings::change_count() => Ok(layout),
            _ => cached.read_setting(),
        }
    }

    /// The configured layout, and the lowest ID to which the short forms give a time.
    #[inline]
    pub fn layout_and_lowest_id(&self) -> Result<(Layout, i64)> {
        let layout = self.configured_layout()?;
        Ok((layout, self.cached().first_large_key.get()))
    }

    /// The layout that an argument names, which is parsed again only if the argument has changed.
    #[inline]
    pub fn layout(&self, text: Varlena<'_>) -> Result<Layout> {
        let text = text.bytes(spelling::MAX_BYTES, spelling::too_long)?;
        let cached = self.cached();
        let (buffer, length) = &mut *cached.text.borrow_mut();
        if let Some(layout) = cached.layout.get()
            && buffer[..*length] == *text
        {
            return Ok(layout);
        }
        let layout = String::from_utf8_lossy(text).parse()?;
        buffer[..text.len()].copy_from_slice(text);
        *length = text.len();
        cached.layout.set(Some(layout));
        Ok(layout)
    }
}

impl CachedLayout {
    #[cold]
    fn read_setting(&self) -> Result<Layout> {
        let layout = layout_of_database()?;
        self.layout.set(Some(layout));
        self.first_large_key.set(layout.first_large_key());
        self.change_count.set(settings::change_count());
        Ok(layout)
    }
}
