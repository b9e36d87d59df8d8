//! Argument and result types for `#[pg_extern]`, for the cases that pgrx's own types do not suit.

use std::borrow::Cow;
use std::marker::PhantomData;
use std::ops::Range;

use pgrx::callconv::{Arg, ArgAbi, BoxRet, FcInfo};
use pgrx::pg_sys::{self, Datum};
use pgrx::{IntoDatum, impl_sql_translatable, varlena};

use super::timestamp::Timestamp;
use crate::id::error::{Error, Result};

/// The value of an argument of a `STRICT` function.
#[inline]
fn datum(argument: Arg<'_, '_>) -> Datum {
    // SAFETY: any argument can be read as a plain datum.
    unsafe { argument.unbox_arg_using_from_datum() }.expect("the function is strict")
}

/// A `text` or `bytea` that is not detoasted yet. `&str` would detoast a gigabyte before we could
/// refuse it, and panics on text in another encoding.
#[derive(Clone, Copy)]
pub struct Varlena<'a>(Datum, PhantomData<&'a [u8]>);

impl_sql_translatable!(Varlena<'_>, "text");

// SAFETY: the SQL declares a `text` or `bytea` in this place, and it lives as long as the call.
unsafe impl<'a> ArgAbi<'a> for Varlena<'a> {
    #[inline]
    unsafe fn unbox_arg_unchecked(argument: Arg<'_, 'a>) -> Self {
        Self(datum(argument), PhantomData)
    }
}

impl<'a> Varlena<'a> {
    /// # Safety
    ///
    /// The datum must be a varlena that lasts for `'a`, as must the current memory context.
    pub(super) unsafe fn from_datum(value: Datum) -> Self {
        Self(value, PhantomData)
    }

    /// The contents, unless they have more than `limit` bytes.
    #[inline]
    pub fn bytes(self, limit: usize, refuse: fn(usize) -> Error) -> Result<&'a [u8]> {
        self.bytes_or_size(limit).map_err(refuse)
    }

    /// The contents, or `None` if they have more than `limit` bytes.
    #[inline]
    pub fn bytes_up_to(self, limit: usize) -> Option<&'a [u8]> {
        self.bytes_or_size(limit).ok()
    }

    #[inline]
    fn bytes_or_size(self, limit: usize) -> Result<&'a [u8], usize> {
        let mut value = self.0.cast_mut_ptr::<pg_sys::varlena>();
        // SAFETY: the argument is a varlena. It, or its detoasted copy, outlives the call.
        let bytes = unsafe {
            if varlena::varatt_is_1b_e(value) || varlena::varatt_is_4b_c(value) {
                let size = pg_sys::toast_raw_datum_size(self.0) - pg_sys::VARHDRSZ;
                if size > limit {
                    return Err(size);
                }
                value = pg_sys::pg_detoast_datum_packed(value);
            }
            varlena::varlena_to_byte_slice(value)
        };
        if bytes.len() > limit { Err(bytes.len()) } else { Ok(bytes) }
    }

    /// The contents as text. Callers accept only ASCII, so the server's encoding does not matter.
    pub fn text(self, limit: usize, refuse: fn(usize) -> Error) -> Result<Cow<'a, str>> {
        self.bytes(limit, refuse).map(String::from_utf8_lossy)
    }
}

/// A `text[]` of any dimensions that is not detoasted yet.
pub struct TextArray<'a>(Datum, PhantomData<&'a [u8]>);

impl_sql_translatable!(TextArray<'_>, "text[]");

// SAFETY: the SQL declares a `text[]` in this place, and it lives as long as the call.
unsafe impl<'a> ArgAbi<'a> for TextArray<'a> {
    unsafe fn unbox_arg_unchecked(argument: Arg<'_, 'a>) -> Self {
        Self(datum(argument), PhantomData)
    }
}

impl<'a> TextArray<'a> {
    /// The elements that are not null.
    pub fn elements(self) -> impl Iterator<Item = Varlena<'a>> {
        let (mut values, mut nulls, mut count) = (std::ptr::null_mut(), std::ptr::null_mut(), 0);
        // SAFETY: the datum is a `text[]`, and the length and alignment are those of `text`.
        unsafe {
            pg_sys::deconstruct_array(
                pg_sys::pg_detoast_datum(self.0.cast_mut_ptr()).cast(),
                pg_sys::TEXTOID,
                -1,
                false,
                pg_sys::TYPALIGN_INT as _,
                &mut values,
                &mut nulls,
                &mut count,
            );
        }
        // SAFETY: `values` and `nulls` have `count` entries, in memory that lasts as long as the call.
        (0..count as usize).filter_map(move |n| unsafe {
            (!*nulls.add(n)).then(|| Varlena::from_datum(*values.add(n)))
        })
    }
}

/// A `text` result that is written straight into PostgreSQL's memory. A `String` would be allocated
/// twice.
pub struct AsciiText(Datum);

impl_sql_translatable!(AsciiText, "text");

impl AsciiText {
    /// Copies a short text in ASCII, which is valid in every server encoding.
    #[inline]
    pub fn new(ascii: &[u8]) -> Self {
        let length = i32::try_from(ascii.len()).expect("the text is short");
        // SAFETY: the function copies that many bytes, and needs no terminator.
        Self(unsafe { pg_sys::cstring_to_text_with_len(ascii.as_ptr().cast(), length) }.into())
    }
}

// SAFETY: the SQL declares a `text` result, and the datum is one in the call's memory context.
unsafe impl BoxRet for AsciiText {
    #[inline]
    unsafe fn box_into<'a>(self, call: &mut FcInfo<'a>) -> pgrx::datum::Datum<'a> {
        // SAFETY: as above.
        unsafe { call.return_raw_datum(self.0) }
    }
}

impl_sql_translatable!(Timestamp, "timestamptz");

// SAFETY: the SQL declares a `timestamptz` in this place, which is passed by value.
unsafe impl<'a> ArgAbi<'a> for Timestamp {
    #[inline]
    unsafe fn unbox_arg_unchecked(argument: Arg<'_, 'a>) -> Self {
        Self(datum(argument).value() as i64)
    }
}

// SAFETY: the SQL declares a `timestamptz` result, which is passed by value.
unsafe impl BoxRet for Timestamp {
    #[inline]
    unsafe fn box_into<'a>(self, call: &mut FcInfo<'a>) -> pgrx::datum::Datum<'a> {
        // SAFETY: as above.
        unsafe { call.return_raw_datum(self.0.into()) }
    }
}

impl IntoDatum for Timestamp {
    #[inline]
    fn into_datum(self) -> Option<Datum> {
        Some(self.0.into())
    }

    fn type_oid() -> pg_sys::Oid {
        pg_sys::TIMESTAMPTZOID
    }
}

/// A `tstzrange`, as the whole Unix milliseconds that lie in it.
pub struct TimeRange(pub Range<i64>);

impl_sql_translatable!(TimeRange, "tstzrange");

// SAFETY: the SQL declares a `tstzrange` in this place.
unsafe impl<'a> ArgAbi<'a> for TimeRange {
    unsafe fn unbox_arg_unchecked(argument: Arg<'_, 'a>) -> Self {
        let (mut lower, mut upper) = Default::default();
        let mut empty = false;
        // SAFETY: the argument is a range of that type, and the outputs are writable.
        unsafe {
            let range = pg_sys::pg_detoast_datum(datum(argument).cast_mut_ptr()).cast();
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
        Self(if empty { 0..0 } else { edge(lower)..edge(upper) })
    }
}
