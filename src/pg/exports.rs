//! Exports a `#[pg_extern]` under a C symbol of our choice. pgrx itself only exports `NAME_wrapper`.

/// Exports a C function that passes its call on to one of pgrx's wrappers.
///
/// - `c_symbol!(name => a)` always calls `a`.
/// - `c_symbol!(name => a, 2 arguments => b)` calls `b` if the SQL call has 2, and otherwise `a`.
/// - `c_symbol!(name => first fast, then a)` evaluates `fast`, an `Option<i64>`, and calls `a`
///   only if that is `None`. `fast` runs outside pgrx's guard, so it must not panic.
macro_rules! c_symbol {
    ($symbol:ident => first $fast:expr, then $wrapper:ident) => {
        c_symbol!(@export $symbol, $wrapper, fast: $fast;);
    };
    ($symbol:ident => $wrapper:ident $(, $count:literal arguments => $overload:ident)?) => {
        c_symbol!(@export $symbol, $wrapper; $($count => $overload)?);
    };
    (@export $symbol:ident, $wrapper:ident $(, fast: $fast:expr)?; $($count:literal => $overload:ident)?) => {
        #[allow(unsafe_code)]
        const _: () = {
            use pgrx::pg_sys::{Datum, FunctionCallInfo, Pg_finfo_record};

            #[unsafe(export_name = concat!("pg_finfo_", stringify!($symbol)))]
            extern "C" fn info() -> &'static Pg_finfo_record {
                &Pg_finfo_record { api_version: 1 }
            }

            #[unsafe(no_mangle)]
            unsafe extern "C-unwind" fn $symbol(call: FunctionCallInfo) -> Datum {
                $(if let Some(result) = $fast {
                    return Datum::from(result);
                })?
                // SAFETY: only PostgreSQL's function manager calls this symbol, with the arguments
                // that the wrapper takes.
                unsafe {
                    $(if (*call).nargs == $count {
                        return $overload(call);
                    })?
                    $wrapper(call)
                }
            }
        };
    };
}
pub(crate) use c_symbol;
