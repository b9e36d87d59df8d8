//! Wrappers over PostgreSQL's C API, which know nothing of generating IDs.
//!
//! A PostgreSQL process has one thread that runs its code. Unless a file says otherwise, everything
//! here must stay on that thread, and many safety comments rely on this.

pub mod background_worker;
pub mod call_site;
pub mod catalog;
pub mod clock;
pub mod collation;
pub mod constant_call;
pub mod discard;
pub mod exports;
pub mod guc;
pub mod hook;
pub mod libpq;
pub mod local;
pub mod lock;
pub mod lwlock;
pub mod node;
pub mod proc_array;
pub mod process;
pub mod recovery;
pub mod report;
pub mod restore;
pub mod role;
pub mod sequence;
pub mod shmem;
pub mod snapshot;
pub mod table;
pub mod timestamp;
pub mod values;
pub mod visibility;
pub mod xact;
