//! The place in a query that calls a function, and what the function keeps there from row to row.
//!
//! That is a value of the caller's choice, and the row type for building a result with `OUT`
//! parameters.

use std::cell::Cell;
use std::marker::PhantomData;

use pgrx::callconv::{Arg, ArgAbi, BoxRet, FcInfo};
use pgrx::pg_sys::{self, Datum, Oid};
use pgrx::{IntoDatum, PgTupleDesc, impl_sql_translatable};

/// An extra argument of a `#[pg_extern]`, which the SQL declaration does not have.
///
/// It gives access to a `T` in the call's `fn_extra`. A function may use only one type `T`. A
/// function that returns a set cannot use this at all, since it needs `fn_extra` for its own state.
/// The function must be called through the function manager, as SQL does, and not directly.
pub struct CallSite<'call, T>(pg_sys::FunctionCallInfo, PhantomData<&'call T>);

/// What `fn_extra` points to. PostgreSQL frees it without running a destructor.
struct Extra<T> {
    row_type: Cell<pg_sys::TupleDesc>,
    value: T,
}

// SAFETY: pgrx calls this a virtual argument: it takes no place among the SQL arguments.
unsafe impl<'call, T> ArgAbi<'call> for CallSite<'call, T> {
    #[inline]
    unsafe fn unbox_arg_unchecked(argument: Arg<'_, 'call>) -> Self {
        // SAFETY: pgrx gives any virtual argument the call's `FunctionCallInfo`.
        Self(unsafe { argument.unbox_unchecked() }, PhantomData)
    }

    fn is_virtual_arg() -> bool {
        true
    }
}

impl<'call, T: Default> CallSite<'call, T> {
    /// The value that all calls from this place share. It starts as the default, and needs cells
    /// for whatever is to change.
    #[inline]
    pub fn cached(&self) -> &'call T {
        &self.extra().value
    }

    /// Whether the first argument is a constant or a parameter, and so comes from no row.
    pub fn first_argument_is_fixed(&self) -> bool {
        // SAFETY: the function takes any call, and answers no if it has no expression.
        unsafe { pg_sys::get_fn_expr_arg_stable((*self.0).flinfo, 0) }
    }

    /// The result of a function with `OUT` parameters, of which `fields` are the values. It is an
    /// error if they do not have the types that the SQL declares.
    #[inline]
    pub fn row<const N: usize>(&self, fields: [Field; N]) -> ResultRow {
        let mut nulls = fields.each_ref().map(|field| field.value.is_none());
        let mut values = fields.each_ref().map(|field| field.value.unwrap_or(Datum::null()));
        let cached_type = &self.extra().row_type;
        // SAFETY: the row type lives in the call site's memory. The assertion shows that it has one
        // column of the right type for each value.
        unsafe {
            if cached_type.get().is_null() {
                let mut row_type = std::ptr::null_mut();
                let old_context = pg_sys::MemoryContextSwitchTo((*(*self.0).flinfo).fn_mcxt);
                pg_sys::get_call_result_type(self.0, std::ptr::null_mut(), &mut row_type);
                pg_sys::MemoryContextSwitchTo(old_context);
                assert!(!row_type.is_null(), "the function has OUT parameters");
                cached_type.set(pg_sys::BlessTupleDesc(row_type));
            }
            let columns = PgTupleDesc::from_pg_unchecked(cached_type.get());
            let declared = columns.iter().map(|column| column.atttypid);
            assert!(declared.eq(fields.iter().map(|field| field.type_oid)));
            let row =
                pg_sys::heap_form_tuple(cached_type.get(), values.as_mut_ptr(), nulls.as_mut_ptr());
            ResultRow(pg_sys::HeapTupleHeaderGetDatum((*row).t_data))
        }
    }

    #[inline]
    fn extra(&self) -> &'call Extra<T> {
        const {
            assert!(
                align_of::<T>() <= pg_sys::MAXIMUM_ALIGNOF as usize && !std::mem::needs_drop::<T>()
            )
        };
        // SAFETY: `fn_extra` is null or holds an `Extra<T>`, in memory that outlives the call.
        unsafe {
            let function = (*self.0).flinfo;
            if (*function).fn_extra.is_null() {
                let memory = pg_sys::MemoryContextAlloc((*function).fn_mcxt, size_of::<Extra<T>>());
                let row_type = Cell::new(std::ptr::null_mut());
                memory.cast::<Extra<T>>().write(Extra { row_type, value: T::default() });
                (*function).fn_extra = memory;
            }
            &*(*function).fn_extra.cast()
        }
    }
}

/// The value of one `OUT` parameter, with its type.
pub struct Field {
    value: Option<Datum>,
    type_oid: Oid,
}

impl<T: IntoDatum> From<T> for Field {
    #[inline]
    fn from(value: T) -> Self {
        Self { value: value.into_datum(), type_oid: T::type_oid() }
    }
}

/// The one row of a function with `OUT` parameters. pgrx's `TableIterator` is only for sets.
pub struct ResultRow(Datum);

impl_sql_translatable!(ResultRow, "record");

// SAFETY: only `CallSite::row` makes a `ResultRow`, from the call's own result type.
unsafe impl BoxRet for ResultRow {
    unsafe fn box_into<'a>(self, call: &mut FcInfo<'a>) -> pgrx::datum::Datum<'a> {
        // SAFETY: as above.
        unsafe { call.return_raw_datum(self.0) }
    }
}
