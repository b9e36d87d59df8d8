//! The current role, and running code as another role.

use pgrx::pg_sys;

/// Whether the current role is a superuser. Outside a transaction the catalog cannot be read, and
/// the answer is no.
pub fn is_superuser() -> bool {
    // SAFETY: `superuser` reads the catalog, which a transaction allows.
    unsafe { pg_sys::IsTransactionState() && pg_sys::superuser() }
}

/// Runs `f` as the bootstrap superuser. `f` must not run any code that a user wrote.
pub fn as_superuser<T>(f: impl FnOnce() -> T) -> T {
    let (mut user, mut context) = (pg_sys::InvalidOid, 0);
    // SAFETY: the caller's identity is restored below, or by the abort that follows an error.
    unsafe {
        pg_sys::GetUserIdAndSecContext(&mut user, &mut context);
        let local = context | pg_sys::SECURITY_LOCAL_USERID_CHANGE as i32;
        pg_sys::SetUserIdAndSecContext(pg_sys::BOOTSTRAP_SUPERUSERID.into(), local);
        let result = f();
        pg_sys::SetUserIdAndSecContext(user, context);
        result
    }
}
