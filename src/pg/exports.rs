//! A C symbol of our own choosing for a `#[pg_extern]`, which pgrx can only call `NAME_wrapper`.

/// Exports `symbol`, which hands its call to a wrapper.
///
/// With `[A, N => B]`, calls of N arguments go to B. An `Option<i64>` after `first`
/// is tried outside pgrx's guard and must not panic.
macro_rules! forward {
    ($symbol:ident => $(first $fast:expr, then)? [$wrapper:path $(, $count:literal => $overload:path)?]) => {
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
pub(crate) use forward;
