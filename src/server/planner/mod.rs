//! Planner support: rewrites that PostgreSQL asks for when it simplifies a call.

use std::ffi::{CStr, c_void};

use pgrx::Internal;
use pgrx::pg_sys::{self, Datum, Oid};

use super::catalog::{internal_function, may_execute};

/// A request to simplify one call.
pub struct Simplify<'a>(&'a pg_sys::SupportRequestSimplify);

impl<'a> Simplify<'a> {
    /// Answers a support function's `request`, which may be about other things too.
    pub fn answer(request: Internal, rewrite: impl FnOnce(Self) -> Option<Datum>) -> Internal {
        let node = request.unwrap().unwrap_or(Datum::null()).cast_mut_ptr::<pg_sys::Node>();
        // SAFETY: a support function's argument is a node, and its tag gives its type.
        let request = unsafe {
            pgrx::is_a(node, pg_sys::NodeTag::T_SupportRequestSimplify).then(|| Self(&*node.cast()))
        };
        Some(request.and_then(rewrite).unwrap_or(Datum::null())).into()
    }

    fn call(&self) -> &pg_sys::FuncExpr {
        // SAFETY: the request points to the call for as long as it lasts.
        unsafe { &*self.0.fcall }
    }

    /// Turns `snowflake_within(id, during [, layout])` into `id >= first AND id <= last`, which
    /// indexes and partition pruning understand.
    pub fn into_id_range(self) -> Option<Datum> {
        const GREATER_OR_EQUAL: u32 = 415;
        const LESS_OR_EQUAL: u32 = 414;
        let arguments = self.call().args;
        // SAFETY: the arguments are a list of two or three expressions, of the types that the bound
        // functions take after the ID. Every new node is built from copies.
        unsafe {
            // Each argument is about to be evaluated twice.
            let all = arguments.cast::<pg_sys::Node>();
            if pg_sys::contain_volatile_functions(all)
                || pg_sys::expression_returns_set(all)
                || !may_execute(self.call().funcid)
            {
                return None;
            }
            let types =
                &[pg_sys::TSTZRANGEOID, pg_sys::TEXTOID][..(*arguments).length as usize - 1];
            let mut tests = std::ptr::null_mut();
            for (operator, bound) in [(GREATER_OR_EQUAL, c"first_id"), (LESS_OR_EQUAL, c"last_id")]
            {
                let copy = pg_sys::copyObjectImpl(arguments.cast()).cast::<pg_sys::List>();
                let id = (*(*copy).elements).ptr_value;
                let bound = self.call_internal(bound, types, pg_sys::list_delete_first(copy))?;
                let none = pg_sys::InvalidOid;
                let (left, right) = (id.cast(), bound.cast());
                let test = pg_sys::make_opclause(
                    operator.into(),
                    pg_sys::BOOLOID,
                    false,
                    left,
                    right,
                    none,
                    none,
                );
                tests = pg_sys::lappend(tests, test.cast());
            }
            let both = pg_sys::make_andclause(tests);
            Some(pg_sys::eval_const_expressions(self.0.root, both.cast()).into())
        }
    }

    /// Swaps `snowflake_next()` for a twin that is not marked volatile, if `COPY FROM` is asking.
    ///
    /// COPY inserts rows one by one when a default is volatile, in case it reads the table. Ours does
    /// not, and COPY evaluates a default for each row whatever its marking. Anywhere else the twin
    /// could be evaluated once for many rows.
    ///
    /// COPY plans its defaults outside any query (no `root`), directly in its own memory context.
    /// Triggers, functions and domains all switch to another context first.
    pub fn into_copy_default(self) -> Option<Datum> {
        // SAFETY: the current memory context is alive and has a static name. The twin takes one
        // `internal`, which it never reads.
        unsafe {
            let context = CStr::from_ptr((*pg_sys::CurrentMemoryContext).name);
            if !self.0.root.is_null() || context != c"COPY" || !may_execute(self.call().funcid) {
                return None;
            }
            let (kind, size) = (pg_sys::INTERNALOID, size_of::<Datum>() as i32);
            let key =
                pg_sys::makeConst(kind, -1, pg_sys::InvalidOid, size, Datum::null(), false, true);
            let arguments = pg_sys::lappend(pg_sys::list_copy(self.call().args), key.cast());
            let types = [pg_sys::INT4OID, pg_sys::INT4OID, pg_sys::TEXTOID, kind];
            self.call_internal(
                c"next_for_copy",
                &types[4 - (*arguments).length as usize..],
                arguments,
            )
            .map(Datum::from)
        }
    }

    /// A call of one of our internal functions that return `bigint`.
    ///
    /// # Safety
    ///
    /// `arguments` must be a list of expressions of the given `types`.
    unsafe fn call_internal(
        &self,
        name: &CStr,
        types: &[Oid],
        arguments: *mut pg_sys::List,
    ) -> Option<*mut c_void> {
        let (function, collation) = (internal_function(name, types)?, self.call().inputcollid);
        let (none, form) = (pg_sys::InvalidOid, pg_sys::CoercionForm::COERCE_EXPLICIT_CALL);
        // SAFETY: the caller vouches for the arguments.
        Some(unsafe {
            pg_sys::makeFuncExpr(function, pg_sys::INT8OID, arguments, none, collation, form).cast()
        })
    }
}
