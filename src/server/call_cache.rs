//! The place in a query that calls a function, and what it keeps from row to row.

use pgrx::callconv::{Arg, ArgAbi};
use pgrx::impl_sql_translatable;
use pgrx::pg_sys::{self, Datum};

use super::{horizon_sequences, settings};
use crate::id::error::Result;
use crate::id::format::layout::Layout;
use crate::id::format::spelling;
use crate::id::generator::layout_check;
use crate::pg::values::{ResultRow, Varlena};

/// An argument that the SQL does not declare. Not for functions that return sets.
#[derive(Clone, Copy)]
pub struct CallCache(pg_sys::FunctionCallInfo);

impl_sql_translatable!(CallCache, "internal");

// SAFETY: a virtual argument takes no place among the real ones.
unsafe impl<'a> ArgAbi<'a> for CallCache {
    #[inline]
    unsafe fn unbox_arg_unchecked(argument: Arg<'_, 'a>) -> Self {
        // SAFETY: the call's data is itself a virtual argument.
        Self(unsafe { argument.unbox_unchecked() })
    }

    fn is_virtual_arg() -> bool {
        true
    }
}

struct Cached {
    row_type: pg_sys::TupleDesc,
    layout: Option<Layout>,
    /// [`settings::changes`] when `layout` was taken from the setting.
    changes: u64,
    /// The argument that `layout` was parsed from.
    layout_text: ([u8; spelling::MAX_BYTES], usize),
}

/// The layout that the setting names. It is an error if this database has IDs of another layout.
pub fn layout_of_database() -> Result<Layout> {
    let layout = settings::layout()?;
    layout_check::check_database(horizon_sequences::stored_layout()?, &layout)?;
    Ok(layout)
}

impl CallCache {
    /// The layout that the setting names, unless this database has IDs of another.
    #[inline]
    pub fn configured_layout(self) -> Result<Layout> {
        match self.with_cache(|cache| (cache.changes, cache.layout)) {
            (changes, Some(layout)) if changes == settings::changes() => Ok(layout),
            _ => self.check_configured_layout(),
        }
    }

    #[cold]
    fn check_configured_layout(self) -> Result<Layout> {
        let layout = layout_of_database()?;
        self.with_cache(|cache| {
            (cache.changes, cache.layout) = (settings::changes(), Some(layout))
        });
        Ok(layout)
    }

    /// The layout that an argument names, parsed only when it changes.
    #[inline]
    pub fn layout(self, text: Varlena<'_>) -> Result<Layout> {
        let text = text.bytes(spelling::MAX_BYTES, spelling::too_long)?;
        self.with_cache(|cache| {
            let (buffer, length) = &mut cache.layout_text;
            match cache.layout {
                Some(layout) if buffer[..*length] == *text => Ok(layout),
                _ => {
                    let layout = String::from_utf8_lossy(text).parse()?;
                    buffer[..text.len()].copy_from_slice(text);
                    (*length, cache.layout) = (text.len(), Some(layout));
                    Ok(layout)
                }
            }
        })
    }

    /// The result of a function with `OUT` parameters.
    pub fn row<const N: usize>(self, fields: [Option<Datum>; N]) -> ResultRow {
        let mut nulls = fields.map(|field| field.is_none());
        let mut values = fields.map(|field| field.unwrap_or(Datum::null()));
        // SAFETY: the row type is made in the call site's memory, and has one column for each value.
        self.with_cache(|cache| unsafe {
            if cache.row_type.is_null() {
                let mut row_type = std::ptr::null_mut();
                let caller = pg_sys::MemoryContextSwitchTo((*(*self.0).flinfo).fn_mcxt);
                pg_sys::get_call_result_type(self.0, std::ptr::null_mut(), &mut row_type);
                pg_sys::MemoryContextSwitchTo(caller);
                assert_eq!(row_type.as_ref().map(|it| it.natts as usize), Some(N));
                cache.row_type = pg_sys::BlessTupleDesc(row_type);
            }
            let row =
                pg_sys::heap_form_tuple(cache.row_type, values.as_mut_ptr(), nulls.as_mut_ptr());
            ResultRow(pg_sys::HeapTupleHeaderGetDatum((*row).t_data))
        })
    }

    #[inline]
    fn with_cache<T>(self, f: impl FnOnce(&mut Cached) -> T) -> T {
        // SAFETY: `fn_extra` is ours, and holds a `Cached` in memory that lives as long as it does.
        // Functions that return sets keep other things there, and do not come this way.
        unsafe {
            let function = (*self.0).flinfo;
            if (*function).fn_extra.is_null() {
                let cache = pg_sys::MemoryContextAlloc((*function).fn_mcxt, size_of::<Cached>());
                cache.cast::<Cached>().write(Cached {
                    row_type: std::ptr::null_mut(),
                    layout: None,
                    changes: 0,
                    layout_text: ([0; spelling::MAX_BYTES], 0),
                });
                (*function).fn_extra = cache;
            }
            f(&mut *(*function).fn_extra.cast::<Cached>())
        }
    }
}
