//! The server's shared memory: a block for the generator, and one for `snowflake_settled()`.
//!
//! - It is made at first use, from the spare room that PostgreSQL always leaves, so no restart is
//!   needed. A preloaded library asks for the room and takes it at start.
//! - The generator is atomics only. The state is touched only under `lock`.
//! - Nothing sleeps or flushes under `lock`, and nothing under it can raise a PostgreSQL error.
//! - After a package upgrade, the block may be one that 0.1.0 made, whose processes live on. They
//!   write the state file under `lock`, so until the next restart we do too.

use std::cell::UnsafeCell;
use std::ffi::CStr;
use std::sync::atomic::AtomicU64;

use once_cell::sync::OnceCell;
use pgrx::{pg_guard, pg_sys};

use crate::id::error::Kind;
use crate::id::generator::last_id::Generator;
use crate::id::generator::state::State;
use crate::id::settled::generating_xids::GeneratingXids;
use crate::id::settled::samples::SampleHistory;
use crate::pg::report;

const NAME: &CStr = c"snowflake_id";

/// Raise this with any change to the shape of [`Shared`]. A package upgrade lets new sessions load
/// a new library beside old sessions, and they must not misread each other's memory.
const SHAPE: u64 = 2;

/// The shape of 0.1.0, which ours starts with. The rest of its block is zeros.
const FIRST_SHAPE: u64 = 1;

/// Fixed, so that every release finds the same block and can check its shape.
const BYTES: usize = 2048;

/// `AddinShmemInitLock`'s place among the built-in locks, the same in PostgreSQL 14 to 18.
const ADDIN_SHMEM_INIT_LOCK: usize = 21;

/// The block.
#[repr(C)]
pub struct Shared {
    shape: u64,
    lock: UnsafeCell<pg_sys::LWLock>,
    /// Lock-free.
    pub generator: Generator,
    state: UnsafeCell<State>,
}

// SAFETY: the generator is atomics, and the cells are touched only under the lock.
unsafe impl Sync for Shared {}

// PostgreSQL aligns each allocation to 128 bytes.
const _: () = assert!(size_of::<Shared>() <= BYTES && align_of::<Shared>() <= 128);

const SETTLED_BLOCK_NAME: &CStr = c"snowflake_id ledger";

/// What `snowflake_settled()` remembers. `SHAPE` covers it too.
#[derive(Default)]
#[repr(C)]
pub struct SettledState {
    /// Lock-free.
    pub xids: GeneratingXids,
    /// The period in which the last sample was taken.
    pub sampled: AtomicU64,
    samples: UnsafeCell<SampleHistory>,
}

// SAFETY: it is atomics, and a cell that is touched only under the lock.
unsafe impl Sync for SettledState {}

static ATTACHED: OnceCell<&'static Shared> = OnceCell::new();

/// The block, if this process has used it.
#[inline(always)]
pub fn attached() -> Option<&'static Shared> {
    ATTACHED.get().copied()
}

/// The block, made if need be. Not for the postmaster, which outlives its shared memory.
pub fn get() -> &'static Shared {
    ATTACHED.get_or_init(|| {
        let block = find_or_create();
        // SAFETY: every release starts the block with `shape`, which never changes once set.
        if ![SHAPE, FIRST_SHAPE].contains(&unsafe { block.cast::<u64>().read() }) {
            report::raise(
                Kind::NotReady
                    .error("another version of snowflake_id is in use in this server")
                    .hint("Restart the server to finish the upgrade."),
            );
        }
        // SAFETY: the block is an initialised `Shared` and stays mapped for the life of the process.
        // The tranche's name is static.
        unsafe {
            let tranche = (*(*block).lock.get()).tranche;
            pg_sys::LWLockRegisterTranche(tranche.into(), NAME.as_ptr());
            &*block
        }
    })
}

/// The second block, made if need be.
pub fn settled_state() -> &'static SettledState {
    static ATTACHED: OnceCell<&'static SettledState> = OnceCell::new();
    // SAFETY: the block is an initialised `SettledState` and stays mapped for the life of the process.
    ATTACHED.get_or_init(|| unsafe { &*find_or_create_ledger() })
}

fn find_or_create_ledger() -> *mut SettledState {
    // SAFETY: the block is as large as a `SettledState`, and aligned for one.
    find_block(SETTLED_BLOCK_NAME, size_of::<SettledState>(), |block: *mut SettledState| unsafe {
        block.write(SettledState::default())
    })
}

fn find_or_create() -> *mut Shared {
    // SAFETY: size and alignment are asserted above.
    find_block(NAME, BYTES, |block: *mut Shared| unsafe {
        block.write(Shared {
            shape: SHAPE,
            lock: UnsafeCell::default(),
            generator: Generator::default(),
            state: UnsafeCell::default(),
        });
        pg_sys::LWLockInitialize((*block).lock.get(), pg_sys::LWLockNewTrancheId());
    })
}

fn find_block<T>(name: &CStr, bytes: usize, initialise: impl FnOnce(*mut T)) -> *mut T {
    // SAFETY: this is PostgreSQL's protocol for add-in memory. Under its lock, only the creator sees
    // the block before it is initialised.
    unsafe {
        let init_lock = &raw mut (*pg_sys::MainLWLockArray.add(ADDIN_SHMEM_INIT_LOCK)).lock;
        pg_sys::LWLockAcquire(init_lock, pg_sys::LWLockMode::LW_EXCLUSIVE);
        let mut found = false;
        let block = pg_sys::ShmemInitStruct(name.as_ptr(), bytes, &mut found).cast();
        if !found {
            initialise(block);
        }
        pg_sys::LWLockRelease(init_lock);
        block
    }
}

impl SettledState {
    /// Runs `f` on the samples.
    pub fn with_samples<T>(&self, f: impl FnOnce(&mut SampleHistory) -> T) -> T {
        // SAFETY: holding the first block's lock makes this the only reference in any process.
        get().locked(|| f(unsafe { &mut *self.samples.get() }))
    }
}

impl Shared {
    /// Whether processes of 0.1.0 may be using the block too.
    pub fn is_shared_with_0_1_0(&self) -> bool {
        self.shape == FIRST_SHAPE
    }

    /// Runs `f` under the lock, which may be held already. If `f` panics, the abort releases it.
    pub fn locked<T>(&self, f: impl FnOnce() -> T) -> T {
        // SAFETY: the lock is initialised.
        unsafe {
            if pg_sys::LWLockHeldByMe(self.lock.get()) {
                return f();
            }
            pg_sys::LWLockAcquire(self.lock.get(), pg_sys::LWLockMode::LW_EXCLUSIVE);
            let result = f();
            pg_sys::LWLockRelease(self.lock.get());
            result
        }
    }

    /// Runs `f`, which must not come here again, on the state.
    pub fn with_state<T>(&self, f: impl FnOnce(&mut State) -> T) -> T {
        // SAFETY: holding the lock exclusively makes this the only reference in any process.
        self.locked(|| f(unsafe { &mut *self.state.get() }))
    }
}

type Hook = Option<unsafe extern "C-unwind" fn()>;

/// Calls the hook that one of ours replaced.
fn chain(previous: &OnceCell<Hook>) {
    if let Some(Some(hook)) = previous.get() {
        // SAFETY: PostgreSQL would have called it at this point; the boundary catches its errors.
        unsafe { pg_sys::ffi::pg_guard_ffi_boundary(|| hook()) }
    }
}

/// Has a preloading postmaster make the block with the rest of its shared memory.
pub fn reserve() {
    static PREVIOUS: OnceCell<Hook> = OnceCell::new();

    #[pg_guard]
    extern "C-unwind" fn startup() {
        chain(&PREVIOUS);
        find_or_create();
        find_or_create_ledger();
    }

    request_room();
    // SAFETY: hooks are set on the main thread, while libraries are preloaded.
    unsafe {
        PREVIOUS.get_or_init(|| pg_sys::shmem_startup_hook);
        pg_sys::shmem_startup_hook = Some(startup);
    }
}

#[cfg(feature = "pg14")]
fn request_room() {
    // SAFETY: PostgreSQL 14 takes requests while libraries are preloaded.
    unsafe { pg_sys::RequestAddinShmemSpace(BYTES + size_of::<SettledState>()) }
}

#[cfg(not(feature = "pg14"))]
fn request_room() {
    static PREVIOUS: OnceCell<Hook> = OnceCell::new();

    #[pg_guard]
    extern "C-unwind" fn request() {
        chain(&PREVIOUS);
        // SAFETY: this hook is where PostgreSQL takes requests.
        unsafe { pg_sys::RequestAddinShmemSpace(BYTES + size_of::<SettledState>()) }
    }

    // SAFETY: hooks are set on the main thread, while libraries are preloaded.
    unsafe {
        PREVIOUS.get_or_init(|| pg_sys::shmem_request_hook);
        pg_sys::shmem_request_hook = Some(request);
    }
}
