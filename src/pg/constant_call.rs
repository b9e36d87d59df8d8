//! Keeps the result of a `STABLE` function whose arguments are all constants.
//!
//! PostgreSQL makes such a call again for each row that it filters, and for each scan of an index.

use std::marker::PhantomData;

use pgrx::callconv::{Arg, ArgAbi, BoxRet, FcInfo};
use pgrx::pg_sys::{self, Datum, FuncExpr};
use pgrx::{IntoDatum, impl_sql_translatable};

use super::node::Node;
use super::visibility::Visibility;

/// An extra argument of a `#[pg_extern]`, which the SQL declaration does not have. It uses the call's
/// `fn_extra`, so a function cannot have a `CallSite` too.
pub struct ConstantCall<'call>(pg_sys::FunctionCallInfo, PhantomData<&'call ()>);

impl_sql_translatable!(ConstantCall<'_>, "internal");

// SAFETY: pgrx calls this a virtual argument: it takes no place among the SQL arguments.
unsafe impl<'call> ArgAbi<'call> for ConstantCall<'call> {
    unsafe fn unbox_arg_unchecked(argument: Arg<'_, 'call>) -> Self {
        // SAFETY: pgrx gives any virtual argument the call's `FunctionCallInfo`.
        Self(unsafe { argument.unbox_unchecked() }, PhantomData)
    }

    fn is_virtual_arg() -> bool {
        true
    }
}

/// What `fn_extra` points to: a result, and what the statement that computed it could see.
type Kept = (Visibility, Option<Datum>);

impl ConstantCall<'_> {
    /// The result of `compute`, or else of an earlier call from this place that must give the same.
    pub fn result<T: IntoDatum>(self, compute: impl FnOnce() -> T) -> KeptResult<T> {
        let Some(visibility) = Visibility::current().filter(|_| self.has_only_constants()) else {
            return KeptResult(compute().into_datum(), PhantomData);
        };
        // SAFETY: `fn_extra` is null or holds a `Kept`. That and its datum are in the call site's
        // memory, which outlives the call.
        unsafe {
            let function = (*self.0).flinfo;
            let kept = (*function).fn_extra.cast::<Kept>();
            if let Some(&(then, datum)) = kept.as_ref()
                && then == visibility
            {
                return KeptResult(datum, PhantomData);
            }
            let value = compute();
            let callers_memory = pg_sys::MemoryContextSwitchTo((*function).fn_mcxt);
            let (datum, kept) =
                (value.into_datum(), pg_sys::palloc(size_of::<Kept>()).cast::<Kept>());
            pg_sys::MemoryContextSwitchTo(callers_memory);
            kept.write((visibility, datum));
            (*function).fn_extra = kept.cast();
            KeptResult(datum, PhantomData)
        }
    }

    fn has_only_constants(&self) -> bool {
        // SAFETY: the function manager gives a call no expression, or one that outlives the call.
        let expression: Option<Node> = unsafe { Node::from_nullable((*(*self.0).flinfo).fn_expr) };
        let is_constant = |argument: Node| argument.cast::<pg_sys::Const>().is_some();
        expression.and_then(Node::cast::<FuncExpr>).is_some_and(|call| call.args().all(is_constant))
    }
}

/// A `T` as the result of an SQL function.
pub struct KeptResult<T>(Option<Datum>, PhantomData<T>);

impl_sql_translatable!(KeptResult<Vec<i64>>, "bigint[]");
impl_sql_translatable!(KeptResult<Option<i64>>, "bigint");

// SAFETY: the SQL declares a result of the type that `T` converts to.
unsafe impl<T> BoxRet for KeptResult<T> {
    unsafe fn box_into<'a>(self, call: &mut FcInfo<'a>) -> pgrx::datum::Datum<'a> {
        match self.0 {
            // SAFETY: as above.
            Some(datum) => unsafe { call.return_raw_datum(datum) },
            None => call.return_null(),
        }
    }
}
