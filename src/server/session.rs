//! What a session keeps from call to call: its permit and its last ID.

use std::ffi::c_char;

use once_cell::sync::OnceCell;
use pgrx::pg_sys::{self, DiscardMode};

use crate::id::generator::last_id::Permit;
use crate::pg::local::Local;

pub(super) static PERMIT: Local<Option<Permit>> = Local::new(None);
pub(super) static LAST_ID: Local<Option<i64>> = Local::new(None);

/// This session's latest ID.
pub fn last_id() -> Option<i64> {
    LAST_ID.get()
}

/// Sends the next call down the slow path.
pub(super) fn drop_permit() {
    PERMIT.set(None);
}

/// Has `DISCARD` forget the last ID whenever it forgets `lastval()`.
pub(super) fn install_discard_hook() {
    static PREVIOUS: OnceCell<pg_sys::ProcessUtility_hook_type> = OnceCell::new();

    // Declared without pgrx's guard. Others' errors pass through our hook as if it were not there.
    unsafe extern "C-unwind" {
        fn standard_ProcessUtility(
            statement: *mut pg_sys::PlannedStmt,
            text: *const c_char,
            read_only: bool,
            context: pg_sys::ProcessUtilityContext::Type,
            parameters: pg_sys::ParamListInfo,
            environment: *mut pg_sys::QueryEnvironment,
            receiver: *mut pg_sys::DestReceiver,
            completion: *mut pg_sys::QueryCompletion,
        );
    }

    unsafe extern "C-unwind" fn utility(
        statement: *mut pg_sys::PlannedStmt,
        text: *const c_char,
        read_only: bool,
        context: pg_sys::ProcessUtilityContext::Type,
        parameters: pg_sys::ParamListInfo,
        environment: *mut pg_sys::QueryEnvironment,
        receiver: *mut pg_sys::DestReceiver,
        completion: *mut pg_sys::QueryCompletion,
    ) {
        let run = PREVIOUS.get().copied().flatten().unwrap_or(standard_ProcessUtility);
        // SAFETY: the statement is a node whose tag gives its type, and the arguments go on as they
        // came. Nothing here panics, or has to be dropped if an error jumps over it.
        unsafe {
            let node = (*statement).utilityStmt;
            let forgets = pgrx::is_a(node, pg_sys::NodeTag::T_DiscardStmt)
                && [DiscardMode::DISCARD_ALL, DiscardMode::DISCARD_SEQUENCES]
                    .contains(&(*node.cast::<pg_sys::DiscardStmt>()).target);
            run(statement, text, read_only, context, parameters, environment, receiver, completion);
            if forgets {
                LAST_ID.set(None);
            }
        }
    }

    // SAFETY: hooks are set on the main thread.
    PREVIOUS
        .get_or_init(|| unsafe { (&raw mut pg_sys::ProcessUtility_hook).replace(Some(utility)) });
}
