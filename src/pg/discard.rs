//! Notices the `DISCARD` statements that make a session forget `lastval()`.

use std::ffi::c_char;

use once_cell::sync::OnceCell;
use pgrx::pg_sys::{self, DiscardMode};

use super::hook::PreviousHook;

type Hook = unsafe extern "C-unwind" fn(
    *mut pg_sys::PlannedStmt,
    *const c_char,
    bool,
    pg_sys::ProcessUtilityContext::Type,
    pg_sys::ParamListInfo,
    *mut pg_sys::QueryEnvironment,
    *mut pg_sys::DestReceiver,
    *mut pg_sys::QueryCompletion,
);

static PREVIOUS: PreviousHook<Hook> = PreviousHook::new();
static CALLBACK: OnceCell<fn()> = OnceCell::new();

/// Calls `callback` after each `DISCARD ALL` and `DISCARD SEQUENCES`. It must not panic.
pub fn install_hook(callback: fn()) {
    CALLBACK.get_or_init(|| callback);
    // SAFETY: this is a hook variable, and our hook calls the previous one.
    unsafe { PREVIOUS.install(&raw mut pg_sys::ProcessUtility_hook, process_utility) }
}

// Declared without pgrx's guard, so that a statement's error passes through our hook unchanged.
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

unsafe extern "C-unwind" fn process_utility(
    statement: *mut pg_sys::PlannedStmt,
    text: *const c_char,
    read_only: bool,
    context: pg_sys::ProcessUtilityContext::Type,
    parameters: pg_sys::ParamListInfo,
    environment: *mut pg_sys::QueryEnvironment,
    receiver: *mut pg_sys::DestReceiver,
    completion: *mut pg_sys::QueryCompletion,
) {
    let run = PREVIOUS.get().unwrap_or(standard_ProcessUtility);
    // SAFETY: the statement is a node whose tag gives its type, and the arguments are passed on as
    // they came. Nothing here panics, or has to be dropped if an error jumps over it.
    unsafe {
        let node = (*statement).utilityStmt;
        let discards_sequences = pgrx::is_a(node, pg_sys::NodeTag::T_DiscardStmt)
            && [DiscardMode::DISCARD_ALL, DiscardMode::DISCARD_SEQUENCES]
                .contains(&(*node.cast::<pg_sys::DiscardStmt>()).target);
        run(statement, text, read_only, context, parameters, environment, receiver, completion);
        if discards_sequences && let Some(callback) = CALLBACK.get() {
            callback();
        }
    }
}
