//! A call from SQL: its arguments, its result, and what is cached between rows.
//!
//! The SQL in `sql/install` is the type system here. An accessor is sound because the function is
//! declared STRICT with that type in that place; `pgrx-tests/golden/interface.txt` pins this.

use std::borrow::Cow;
use std::ops::Range;

use pgrx::pg_sys::{self, Datum};
use pgrx::{IntoDatum, varlena};

use super::timestamp::Timestamp;
use super::{report, settings};
use crate::id::error::{Error, Result};
use crate::id::layout::Layout;
use crate::id::spelling;

/// Exports `fn(&Call) -> Result<impl IntoDatum>` as a C function that SQL can be bound to.
///
/// A `first` function, `fn() -> Option<i64>`, is tried outside pgrx's guard and must not panic.
macro_rules! export {
    ($symbol:ident = $function:expr $(, first $fast:expr)?) => {
        #[allow(unsafe_code)]
        const _: () = {
            use pgrx::pg_sys::{Datum, FunctionCallInfo, Pg_finfo_record};

            #[unsafe(export_name = concat!("pg_finfo_", stringify!($symbol)))]
            extern "C" fn info() -> &'static Pg_finfo_record {
                &Pg_finfo_record { api_version: 1 }
            }

            #[unsafe(no_mangle)]
            unsafe extern "C-unwind" fn $symbol(info: FunctionCallInfo) -> Datum {
                $(if let Some(result) = $fast() {
                    return Datum::from(result);
                })?
                // SAFETY: only PostgreSQL's function manager calls this symbol.
                unsafe { $crate::server::call::run(info, $function) }
            }
        };
    };
}
pub(crate) use export;

/// Runs `function`, turning its error or panic into a PostgreSQL error.
///
/// # Safety
///
/// `info` must come from the function manager, with no Rust value to drop on the way here.
#[inline(never)]
pub unsafe fn run<T: IntoDatum>(
    info: pg_sys::FunctionCallInfo,
    function: impl FnOnce(&Call) -> Result<T>,
) -> Datum {
    // SAFETY: the caller vouches for `info`, and for the jump that an error makes.
    unsafe {
        pg_sys::panic::pgrx_extern_c_guard(|| {
            let result = function(&Call(info)).unwrap_or_else(|error| report::raise(error));
            result.into_datum().unwrap_or_else(|| pgrx::pg_return_null(info))
        })
    }
}

/// One call.
pub struct Call(pg_sys::FunctionCallInfo);

/// What one place in a query keeps from row to row.
struct Site {
    row_type: pg_sys::TupleDesc,
    layout: Option<Layout>,
    layout_text: ([u8; spelling::MAX_BYTES], usize),
}

impl Call {
    fn count(&self) -> usize {
        // SAFETY: the call's data lives as long as `self`.
        unsafe { (*self.0).nargs as usize }
    }

    #[inline]
    pub(super) fn datum(&self, n: usize) -> Datum {
        assert!(n < self.count());
        // SAFETY: the call has that many arguments.
        unsafe { (*(*self.0).args.as_ptr().add(n)).value }
    }

    /// A `bigint` argument.
    #[inline]
    pub fn bigint(&self, n: usize) -> i64 {
        self.datum(n).value() as i64
    }

    /// An `integer` argument.
    pub fn integer(&self, n: usize) -> i32 {
        self.datum(n).value() as i32
    }

    /// A `timestamptz` argument.
    pub fn timestamp(&self, n: usize) -> Timestamp {
        Timestamp(self.bigint(n))
    }

    /// A `text` or `bytea` argument. One over `limit` bytes is refused before it is fetched.
    #[inline]
    pub fn bytes(&self, n: usize, limit: usize, refuse: fn(usize) -> Error) -> Result<&[u8]> {
        let mut value = self.datum(n).cast_mut_ptr::<pg_sys::varlena>();
        // SAFETY: the argument is a varlena. It, or its detoasted copy, outlives the call.
        let bytes = unsafe {
            if varlena::varatt_is_1b_e(value) || varlena::varatt_is_4b_c(value) {
                let size = pg_sys::toast_raw_datum_size(self.datum(n)) - pg_sys::VARHDRSZ;
                if size > limit {
                    return Err(refuse(size));
                }
                value = pg_sys::pg_detoast_datum_packed(value);
            }
            varlena::varlena_to_byte_slice(value)
        };
        if bytes.len() > limit { Err(refuse(bytes.len())) } else { Ok(bytes) }
    }

    /// A `text` argument. All that we accept is ASCII, so the server's encoding does not matter.
    pub fn text(&self, n: usize, limit: usize, refuse: fn(usize) -> Error) -> Result<Cow<'_, str>> {
        self.bytes(n, limit, refuse).map(String::from_utf8_lossy)
    }

    /// The whole milliseconds in a `tstzrange` argument.
    pub fn milliseconds(&self, n: usize) -> Range<i64> {
        let (mut lower, mut upper) = Default::default();
        let mut empty = false;
        // SAFETY: the argument is a range of that type, and the outputs are writable.
        unsafe {
            let range = pg_sys::pg_detoast_datum(self.datum(n).cast_mut_ptr()).cast();
            let flags = pg_sys::TYPECACHE_RANGE_INFO as i32;
            let kind = pg_sys::lookup_type_cache(pg_sys::TSTZRANGEOID, flags);
            pg_sys::range_deserialize(kind, range, &mut lower, &mut upper, &mut empty);
        }
        let edge = |bound: pg_sys::RangeBound| match (bound.infinite, bound.lower) {
            (true, true) => i64::MIN,
            (true, false) => i64::MAX,
            _ => {
                Timestamp(bound.val.value() as i64).next_millisecond(bound.inclusive == bound.lower)
            }
        };
        if empty { 0..0 } else { edge(lower)..edge(upper) }
    }

    /// The layout in argument `n`, parsed only when it changes, or else the configured one.
    #[inline]
    pub fn layout(&self, n: usize) -> Result<Layout> {
        if n >= self.count() {
            return settings::layout();
        }
        let text = self.bytes(n, spelling::MAX_BYTES, spelling::too_long)?;
        self.with_site(|site| {
            let (buffer, length) = &mut site.layout_text;
            match site.layout {
                Some(layout) if buffer[..*length] == *text => Ok(layout),
                _ => {
                    let layout = String::from_utf8_lossy(text).parse()?;
                    buffer[..text.len()].copy_from_slice(text);
                    (*length, site.layout) = (text.len(), Some(layout));
                    Ok(layout)
                }
            }
        })
    }

    #[inline]
    fn with_site<T>(&self, f: impl FnOnce(&mut Site) -> T) -> T {
        // SAFETY: `fn_extra` is ours, and holds a `Site` in memory that lives as long as it does.
        // Functions that return sets keep other things there, and do not come this way.
        unsafe {
            let function = (*self.0).flinfo;
            if (*function).fn_extra.is_null() {
                let site = pg_sys::MemoryContextAlloc((*function).fn_mcxt, size_of::<Site>());
                site.cast::<Site>().write(Site {
                    row_type: std::ptr::null_mut(),
                    layout: None,
                    layout_text: ([0; spelling::MAX_BYTES], 0),
                });
                (*function).fn_extra = site;
            }
            f(&mut *(*function).fn_extra.cast::<Site>())
        }
    }

    /// The result of a function with `OUT` parameters.
    pub fn record<const N: usize>(&self, fields: [Option<Datum>; N]) -> Datum {
        let mut nulls = fields.map(|field| field.is_none());
        let mut values = fields.map(|field| field.unwrap_or(Datum::null()));
        // SAFETY: the row type is made in the call site's memory, and has one column for each value.
        self.with_site(|site| unsafe {
            if site.row_type.is_null() {
                let mut row_type = std::ptr::null_mut();
                let caller = pg_sys::MemoryContextSwitchTo((*(*self.0).flinfo).fn_mcxt);
                pg_sys::get_call_result_type(self.0, std::ptr::null_mut(), &mut row_type);
                pg_sys::MemoryContextSwitchTo(caller);
                assert_eq!(row_type.as_ref().map(|it| it.natts as usize), Some(N));
                site.row_type = pg_sys::BlessTupleDesc(row_type);
            }
            let row =
                pg_sys::heap_form_tuple(site.row_type, values.as_mut_ptr(), nulls.as_mut_ptr());
            pg_sys::HeapTupleHeaderGetDatum((*row).t_data)
        })
    }

    /// One step of a function that returns `count` rows, one in each call.
    pub fn next_row(&self, count: u64, row: impl FnOnce() -> Result<i64>) -> Result<Option<i64>> {
        // SAFETY: this is the value-per-call protocol. The first step checks that the caller takes a
        // set, and leaves its context in `fn_extra` until the last.
        unsafe {
            if (*(*self.0).flinfo).fn_extra.is_null() {
                pg_sys::init_MultiFuncCall(self.0);
            }
            let context = (*(*self.0).flinfo).fn_extra.cast::<pg_sys::FuncCallContext>();
            if (*context).call_cntr >= count {
                pgrx::srf_return_done(self.0, context);
                return Ok(None);
            }
            let value = row()?;
            pgrx::srf_return_next(self.0, context);
            Ok(Some(value))
        }
    }
}
