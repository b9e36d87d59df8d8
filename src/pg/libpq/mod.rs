//! The server's own libpq, loaded only by the process that needs it.
//!
//! Unlike the rest of `pg`, the methods here may run on any thread. libpq is thread-safe while
//! each connection is with one thread at a time. Where libpq and the server export the same name
//! (`pg_char_to_encoding`, `pg_encoding_to_char`, `pg_utf_mblen`), libpq may call the server's
//! function, but those only read constant tables. The two other shared names, `lo_read` and
//! `lo_write`, are never called from here.

mod deadline;

use std::collections::BTreeMap;
use std::env;
use std::ffi::{CStr, CString, OsStr, c_char, c_int, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::ptr::null;
use std::sync::Arc;
use std::time::Duration;

use libloading::Library;
use once_cell::sync::OnceCell;
use parking_lot::Mutex;
use pgrx::pg_sys;

/// Connection parameters by keyword.
pub type Options = BTreeMap<String, String>;

/// A result as text.
pub type Rows = Vec<Vec<Option<String>>>;

/// Why a statement failed.
pub struct Failure {
    /// Empty unless the error came from the other server.
    pub sqlstate: String,
    /// On one line.
    pub message: String,
}

const CONNECTION_OK: c_int = 0;
const PGRES_COMMAND_OK: c_int = 1;
const PGRES_TUPLES_OK: c_int = 2;
const PG_DIAG_SEVERITY_NONLOCALIZED: c_int = b'V' as c_int;
const PG_DIAG_SQLSTATE: c_int = b'C' as c_int;
const PG_DIAG_MESSAGE_PRIMARY: c_int = b'M' as c_int;

/// `PQconninfoOption`.
#[repr(C)]
struct ConninfoOption {
    keyword: Text,
    envvar: Text,
    compiled: Text,
    val: Text,
    label: Text,
    dispchar: Text,
    dispsize: c_int,
}

type Text = *const c_char;
type PGconn = *mut c_void;
type PGresult = *mut c_void;

macro_rules! functions {
    ($($name:ident($($argument:ty),*) $(-> $result:ty)?;)*) => {
        /// The loaded library.
        #[allow(non_snake_case)]
        pub struct Libpq {
            $($name: unsafe extern "C" fn($($argument),*) $(-> $result)?,)*
            _library: Library,
        }

        impl Libpq {
            fn find_in(library: Library) -> Result<Self, libloading::Error> {
                // SAFETY: the types are those of libpq-fe.h, and the library is kept with them.
                unsafe {
                    Ok(Self {
                        $($name: *library.get(stringify!($name).as_bytes())?,)*
                        _library: library,
                    })
                }
            }
        }
    };
}

functions! {
    PQlibVersion() -> c_int;
    PQconninfoParse(Text, *mut Text) -> *mut ConninfoOption;
    PQconninfoFree(*mut ConninfoOption);
    PQconnectdbParams(*const Text, *const Text, c_int) -> PGconn;
    PQconnectStartParams(*const Text, *const Text, c_int) -> PGconn;
    PQconnectPoll(PGconn) -> c_int;
    PQsocket(PGconn) -> c_int;
    PQsendQuery(PGconn, Text) -> c_int;
    PQconsumeInput(PGconn) -> c_int;
    PQisBusy(PGconn) -> c_int;
    PQgetResult(PGconn) -> PGresult;
    PQstatus(PGconn) -> c_int;
    PQerrorMessage(PGconn) -> Text;
    PQsetNoticeReceiver(PGconn, unsafe extern "C" fn(*mut c_void, PGresult), *mut c_void) -> *mut c_void;
    PQescapeLiteral(PGconn, Text, usize) -> Text;
    PQexec(PGconn, Text) -> PGresult;
    PQfinish(PGconn);
    PQresultStatus(PGresult) -> c_int;
    PQresultErrorField(PGresult, c_int) -> Text;
    PQntuples(PGresult) -> c_int;
    PQnfields(PGresult) -> c_int;
    PQgetisnull(PGresult, c_int, c_int) -> c_int;
    PQgetvalue(PGresult, c_int, c_int) -> Text;
    PQclear(PGresult);
    PQfreemem(Text);
}

/// PostgreSQL's modules end in `.so`, except on macOS from version 16 on.
const WALRECEIVER: &str =
    if cfg!(all(target_os = "macos", not(any(feature = "pg14", feature = "pg15")))) {
        "libpqwalreceiver.dylib"
    } else {
        "libpqwalreceiver.so"
    };

/// Loads libpq, once. Only for the main thread.
///
/// Every server has `libpqwalreceiver`, which is linked to the right libpq wherever that is kept.
/// A lookup in a library also searches those that it is linked to.
pub fn load() -> Result<&'static Libpq, libloading::Error> {
    static LOADED: OnceCell<Libpq> = OnceCell::new();
    LOADED.get_or_try_init(|| {
        // SAFETY: the path is a C string that is set at start. Opening the module runs none of
        // its code, since only PostgreSQL's own loader calls `_PG_init`.
        let library = unsafe {
            let folder = CStr::from_ptr((&raw const pg_sys::pkglib_path).cast());
            Library::new(Path::new(OsStr::from_bytes(folder.to_bytes())).join(WALRECEIVER))
        };
        Libpq::find_in(library?)
    })
}

/// Removes the variables by which the server's environment could send a URL elsewhere, such as
/// `PGPORT`. Those that only say where libpq's files are stay.
///
/// # Safety
///
/// The process must have no other thread.
pub(super) unsafe fn reset_environment(connect_timeout: Duration) {
    const KEPT: [&str; 4] = ["PGPASSFILE", "PGSERVICEFILE", "PGSYSCONFDIR", "PGLOCALEDIR"];
    let names = env::vars_os().filter_map(|(name, _)| name.into_string().ok());
    // SAFETY: no other thread reads the environment.
    unsafe {
        for name in names.filter(|name| name.starts_with("PG") && !KEPT.contains(&name.as_str())) {
            env::remove_var(name);
        }
        // libpq counts whole seconds, so that 1 could mean no time at all.
        env::set_var("PGCONNECT_TIMEOUT", connect_timeout.as_secs().max(2).to_string());
    }
}

/// Copies a string that libpq owns.
///
/// # Safety
///
/// `text` must be null or a C string.
unsafe fn copy(text: Text) -> Option<String> {
    // SAFETY: the caller's promise.
    (!text.is_null()).then(|| unsafe { CStr::from_ptr(text) }.to_string_lossy().into_owned())
}

/// The text cannot hold a zero byte, since it comes from a setting, one line of a file, or libpq.
fn c_string(text: &str) -> CString {
    CString::new(text).unwrap_or_default()
}

impl Libpq {
    /// The version, such as 15.
    pub fn major(&self) -> i32 {
        // SAFETY: it returns a constant.
        unsafe { (self.PQlibVersion)() / 10_000 }
    }

    /// The parameters that a URL gives. The error may quote any part of the URL.
    pub fn parse(&self, url: &str) -> Result<Options, String> {
        let (url, mut error, mut options) = (c_string(url), null(), Options::new());
        // SAFETY: the result is null, or an array that ends in a null keyword. Both it and the
        // error are ours to free, and are copied first.
        unsafe {
            let all = (self.PQconninfoParse)(url.as_ptr(), &mut error);
            if all.is_null() {
                let message = copy(error);
                (self.PQfreemem)(error);
                return Err(message.unwrap_or("out of memory".into()));
            }
            let mut option = all;
            while let Some(keyword) = copy((*option).keyword) {
                options.extend(copy((*option).val).map(|value| (keyword, value)));
                option = option.add(1);
            }
            (self.PQconninfoFree)(all);
        }
        Ok(options)
    }

    /// Connects, and blocks until that has worked or failed.
    pub fn connect(&'static self, options: &Options) -> Result<Connection, String> {
        let connection = self.start(self.PQconnectdbParams, options);
        // SAFETY: these functions take the null that stands for a lack of memory. The connection
        // keeps its warnings until it is closed.
        unsafe {
            if (self.PQstatus)(connection.raw) != CONNECTION_OK {
                return Err(connection.failure().message);
            }
            let warnings = Arc::as_ptr(&connection.warnings).cast_mut().cast();
            (self.PQsetNoticeReceiver)(connection.raw, receive_notice, warnings);
        }
        Ok(connection)
    }

    /// Calls `PQconnectdbParams` or `PQconnectStartParams`.
    fn start(
        &'static self,
        connect: unsafe extern "C" fn(*const Text, *const Text, c_int) -> PGconn,
        options: &Options,
    ) -> Connection {
        let (keys, values): (Vec<_>, Vec<_>) =
            options.iter().map(|(key, value)| (c_string(key), c_string(value))).unzip();
        let [keys, values] = [&keys, &values]
            .map(|texts| texts.iter().map(|it| it.as_ptr()).chain([null()]).collect::<Vec<_>>());
        // SAFETY: both arrays end in null, and their strings outlive the call.
        let raw = unsafe { connect(keys.as_ptr(), values.as_ptr(), 0) };
        let warnings = Arc::new(Warnings { libpq: self, latest: Mutex::new(None) });
        Connection { libpq: self, raw, warnings }
    }
}

/// Where libpq puts the warnings that a connection receives.
struct Warnings {
    libpq: &'static Libpq,
    latest: Mutex<Option<String>>,
}

/// # Safety
///
/// `warnings` must point to a [`Warnings`], and `notice` must be what libpq passes to a receiver.
unsafe extern "C" fn receive_notice(warnings: *mut c_void, notice: PGresult) {
    // SAFETY: the caller vouches for both pointers, and the fields are copied.
    unsafe {
        let warnings = &*warnings.cast::<Warnings>();
        let field = |code| copy((warnings.libpq.PQresultErrorField)(notice, code));
        if field(PG_DIAG_SEVERITY_NONLOCALIZED).as_deref() == Some("WARNING") {
            *warnings.latest.lock() = Some(field(PG_DIAG_MESSAGE_PRIMARY).unwrap_or_default());
        }
    }
}

/// An open connection.
pub struct Connection {
    libpq: &'static Libpq,
    raw: PGconn,
    /// libpq has a pointer to this until the connection is closed.
    warnings: Arc<Warnings>,
}

// SAFETY: a connection may move between threads, and this type is not `Sync`.
unsafe impl Send for Connection {}

impl Connection {
    /// Sends statements as one message, and returns the rows of the last.
    pub fn run(&mut self, sql: &str) -> Result<Rows, Failure> {
        *self.warnings.latest.lock() = None;
        // SAFETY: the connection is open, and the result is ours.
        unsafe { self.take_rows((self.libpq.PQexec)(self.raw, c_string(sql).as_ptr())) }
    }

    /// Copies a result, and frees it.
    ///
    /// # Safety
    ///
    /// `result` must be null, or a result that has not been freed.
    unsafe fn take_rows(&self, result: PGresult) -> Result<Rows, Failure> {
        let pq = self.libpq;
        // SAFETY: a null result counts as an error with no fields. Cells are read within the
        // result's bounds, and all is copied before it is freed.
        unsafe {
            let field = |code| copy((pq.PQresultErrorField)(result, code));
            let cell = |row, column| match (pq.PQgetisnull)(result, row, column) {
                0 => copy((pq.PQgetvalue)(result, row, column)),
                _ => None,
            };
            let outcome = match (pq.PQresultStatus)(result) {
                PGRES_COMMAND_OK | PGRES_TUPLES_OK => Ok((0..(pq.PQntuples)(result))
                    .map(|row| (0..(pq.PQnfields)(result)).map(|it| cell(row, it)).collect())
                    .collect()),
                _ => Err(match field(PG_DIAG_SQLSTATE).zip(field(PG_DIAG_MESSAGE_PRIMARY)) {
                    Some((sqlstate, message)) => Failure { sqlstate, message },
                    None => self.failure(),
                }),
            };
            (pq.PQclear)(result);
            outcome
        }
    }

    /// The last warning that the server sent during the latest [`Connection::run`].
    pub fn last_warning(&self) -> Option<String> {
        self.warnings.latest.lock().clone()
    }

    /// `text` as an SQL literal.
    pub fn literal(&mut self, text: &str) -> Result<String, Failure> {
        // SAFETY: the connection is open, and the length is the text's. The result is ours to free.
        unsafe {
            let raw = (self.libpq.PQescapeLiteral)(self.raw, text.as_ptr().cast(), text.len());
            let literal = copy(raw);
            (self.libpq.PQfreemem)(raw);
            literal.ok_or_else(|| self.failure())
        }
    }

    /// libpq's own last error, without its indented hints.
    fn failure(&self) -> Failure {
        // SAFETY: it returns a C string, even for null.
        let text = unsafe { copy((self.libpq.PQerrorMessage)(self.raw)) }.unwrap_or_default();
        let lines: Vec<_> = text.lines().filter(|line| !line.starts_with('\t')).collect();
        Failure { sqlstate: String::new(), message: lines.join("; ") }
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        // SAFETY: this is its only owner, and it is not used again.
        unsafe { (self.libpq.PQfinish)(self.raw) }
    }
}
