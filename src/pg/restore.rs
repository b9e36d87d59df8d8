//! Whether a dump is being restored, as far as a session can tell.
//!
//! Every dump turns `check_function_bodies` off. But it stays off in a session that has loaded one,
//! and generated migrations turn it off too.

use std::ffi::c_void;

use pgrx::{direct_function_call, pg_guard, pg_sys};

use super::guc;
use super::hook::PreviousHook;

/// Whether `check_function_bodies` is off.
#[inline]
pub fn may_be_running() -> bool {
    // SAFETY: a plain global, read on the main thread.
    unsafe { !pg_sys::check_function_bodies }
}

/// Whether the caller can only be a constraint, which is checking a row that a restore loads. That
/// is so in a `COPY FROM` without a `WHERE`, outside its triggers.
#[cold]
pub fn is_loading_rows() -> bool {
    // SAFETY: the active portal outlives this call. If it runs a COPY, its one statement is that.
    unsafe {
        let Some(portal) = pg_sys::ActivePortal.as_ref() else { return false };
        if !may_be_running() || portal.commandTag != pg_sys::CommandTag::CMDTAG_COPY {
            return false;
        }
        let statement = pg_sys::PortalGetPrimaryStmt(pg_sys::ActivePortal);
        let copy = &*(*statement).utilityStmt.cast::<pg_sys::CopyStmt>();
        copy.is_from
            && copy.whereClause.is_null()
            && direct_function_call::<i32>(pg_sys::pg_trigger_depth, &[]) == Some(0)
    }
}

/// From now on, discards this session's cached plans whenever [`may_be_running`] changes.
pub fn replan_on_change() {
    static PREVIOUS: PreviousHook<unsafe extern "C-unwind" fn(bool, *mut c_void)> =
        PreviousHook::new();

    #[pg_guard]
    unsafe extern "C-unwind" fn assign(checks_bodies: bool, extra: *mut c_void) {
        // SAFETY: the arguments are PostgreSQL's own. Marking plans as invalid needs no transaction.
        unsafe {
            if let Some(previous) = PREVIOUS.get() {
                previous(checks_bodies, extra);
            }
            if checks_bodies != pg_sys::check_function_bodies {
                pg_sys::ResetPlanCache();
            }
        }
    }

    let entry = guc::find_entry(c"check_function_bodies").expect("it is a built-in setting");
    // SAFETY: the entry is that of a Boolean setting, and our hook calls the previous one.
    unsafe {
        let setting = entry.cast::<pg_sys::config_bool>().as_ptr();
        PREVIOUS.install(&raw mut (*setting).assign_hook, assign);
    }
}
