//! The extension's shared memory: the generator, and the records of `snowflake_settled()`.
//!
//! A preloaded library creates this memory at server start. Otherwise the first backend that needs
//! any of it allocates all of it, so that nothing can run out of room later.
//!
//! The generator and most records are atomics. The rest is touched only under our one LWLock. Code
//! under that lock does not sleep, flush or raise a PostgreSQL error.

use std::cell::UnsafeCell;
use std::ffi::CStr;
use std::ptr::NonNull;
use std::sync::atomic::{AtomicBool, AtomicU64};

use once_cell::sync::OnceCell;
use parking_lot::Mutex;

use crate::id::error::{Error, Kind, Result};
use crate::id::generator::last_id::Generator;
use crate::id::generator::state::State;
use crate::id::settled::generating_xids::GeneratingXids;
use crate::id::settled::samples::SampleHistory;
use crate::id::settled::slot::Slot;
use crate::pg::lwlock::LwLock;
use crate::pg::{proc_array, report, shmem};

/// The version of the blocks' shape. Raise it with any change to what is in them. A library refuses
/// memory of another shape, so the upgrade then needs a restart.
const SHAPE: u64 = 3;

/// The first block.
#[repr(C)]
struct GeneratorBlock {
    shape: u64,
    lock: LwLock,
    generator: Generator,
    state: UnsafeCell<State>,
}

impl GeneratorBlock {
    const NAME: &CStr = c"snowflake_id";
    /// The name and the size never change, so that every library opens this block and checks its
    /// shape. Under another name, two libraries would each run a generator.
    const BYTES: usize = 2048;
}

const _: () = assert!(size_of::<GeneratorBlock>() <= GeneratorBlock::BYTES);
const _: () = assert!(align_of::<GeneratorBlock>() <= shmem::ALIGNMENT);

/// The records of `snowflake_settled()`. The slots for ID locks follow them.
#[derive(Default)]
#[repr(C)]
pub struct SettledBlock {
    /// The recent transactions that generated an ID.
    pub xids: GeneratingXids,
    /// The interval of the monotonic clock in which the last sample was saved.
    pub sampled_interval: AtomicU64,
    /// Whether the locks of transactions that were prepared before a restart are in the slots.
    pub recovered_locks_found: AtomicBool,
    samples: UnsafeCell<SampleHistory>,
}

impl SettledBlock {
    const NAME: &CStr = c"snowflake_id settled";

    /// See `settled::id_locks` for the three groups of slots.
    fn slot_count(processes: usize) -> usize {
        processes + 2 * proc_array::max_prepared_transactions()
    }

    fn bytes(processes: usize) -> usize {
        size_of::<Self>() + Self::slot_count(processes) * size_of::<Slot>()
    }
}

const _: () = assert!(size_of::<SettledBlock>().is_multiple_of(align_of::<Slot>()));

/// This process's references to the blocks.
pub struct SharedMemory {
    generator_block: &'static GeneratorBlock,
    pub settled: &'static SettledBlock,
    pub slots: &'static [Slot],
}

// SAFETY: the blocks hold atomics, and cells that are touched only under the lock.
unsafe impl Sync for SharedMemory {}
// SAFETY: as above.
unsafe impl Send for SharedMemory {}

static ATTACHED: OnceCell<SharedMemory> = OnceCell::new();

/// The shared memory, if this process has attached to it.
#[inline(always)]
pub fn attached() -> Option<&'static SharedMemory> {
    ATTACHED.get()
}

/// Attaches to the shared memory, and creates it if need be.
///
/// Not for the postmaster: the references are kept, and would go stale when the postmaster creates
/// new shared memory after a crash.
pub fn attach() -> Result<&'static SharedMemory> {
    ATTACHED.get_or_try_init(|| {
        let shared = find_or_create()?;
        shared.generator_block.lock.register_name(GeneratorBlock::NAME);
        Ok(shared)
    })
}

/// Like [`attach`], but raises the error, for callers that cannot return one.
pub fn get() -> &'static SharedMemory {
    attach().unwrap_or_else(|error| report::raise(error))
}

/// Has a preloading postmaster create the blocks with the rest of its shared memory.
pub fn create_at_start() {
    // The exact number of processes is not known yet. The slots of the few dozen that are left out,
    // such as autovacuum workers and WAL senders, fit in PostgreSQL's spare room.
    let bytes =
        || GeneratorBlock::BYTES + SettledBlock::bytes(proc_array::max_connections_and_workers());
    shmem::create_at_start(bytes, || {
        if let Err(error) = find_or_create() {
            report::raise(error);
        }
    });
}

fn find_or_create() -> Result<SharedMemory> {
    let processes = proc_array::process_count();
    let slot_count = SettledBlock::slot_count(processes);
    // SAFETY: each block is large enough and aligned for what is written to it, and stays mapped.
    // Every release starts the first block with `shape`, which never changes once it is set, and
    // which vouches for the types of all the rest.
    unsafe {
        let create = |mut block: NonNull<GeneratorBlock>| {
            let (lock, generator, state) = Default::default();
            block.write(GeneratorBlock { shape: SHAPE, lock, generator, state });
            block.as_mut().lock.initialize();
        };
        let generator_block =
            shmem::find_or_create(GeneratorBlock::NAME, GeneratorBlock::BYTES, create)
                .ok_or_else(no_room)?;
        if generator_block.cast::<u64>().read() != SHAPE {
            return Err(Kind::NotReady
                .error("another version of snowflake_id is in use in this server")
                .hint("Restart the server to finish the upgrade."));
        }

        let first_slot = |block: NonNull<SettledBlock>| block.add(1).cast::<Slot>();
        let create = |block: NonNull<SettledBlock>| {
            block.write(SettledBlock::default());
            (0..slot_count).for_each(|n| first_slot(block).add(n).write(Slot::default()));
        };
        let bytes = SettledBlock::bytes(processes);
        let settled =
            shmem::find_or_create(SettledBlock::NAME, bytes, create).ok_or_else(no_room)?;

        Ok(SharedMemory {
            generator_block: generator_block.as_ref(),
            settled: settled.as_ref(),
            slots: NonNull::slice_from_raw_parts(first_slot(settled), slot_count).as_ref(),
        })
    }
}

fn no_room() -> Error {
    Kind::OutOfSharedMemory
        .error("not enough shared memory for snowflake_id")
        .detail(
            "The server's spare shared memory is used up. This usually means that a transaction \
             once took more locks than max_locks_per_transaction provides for.",
        )
        .hint(
            "Restart the server. To keep this from happening again, first add snowflake_id to \
             shared_preload_libraries.",
        )
}

impl SharedMemory {
    /// The last ID and the counters, which need no lock.
    #[inline(always)]
    pub fn generator(&self) -> &Generator {
        &self.generator_block.generator
    }

    /// Runs `f` under the lock, which this process must not hold already.
    pub fn with_lock<T>(&self, f: impl FnOnce() -> T) -> T {
        self.generator_block.lock.with_exclusive(f)
    }

    /// Runs `f` on the generator's state. Panics if `f` asks for the state or the samples again.
    pub fn with_state<T>(&self, f: impl FnOnce(&mut State) -> T) -> T {
        self.with_cell(&self.generator_block.state, f)
    }

    /// Runs `f` on the samples. Panics if `f` asks for the state or the samples again.
    pub fn with_samples<T>(&self, f: impl FnOnce(&mut SampleHistory) -> T) -> T {
        self.with_cell(&self.settled.samples, f)
    }

    fn with_cell<C, T>(&self, cell: &UnsafeCell<C>, f: impl FnOnce(&mut C) -> T) -> T {
        static BORROWED: Mutex<()> = Mutex::new(());
        let _borrowed = BORROWED.try_lock().expect("shared memory is borrowed once at a time");
        // SAFETY: the LWLock keeps out other processes, and `BORROWED` a nested call in this one.
        self.with_lock(|| f(unsafe { &mut *cell.get() }))
    }
}
