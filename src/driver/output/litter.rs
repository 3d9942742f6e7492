//! Files and folders that must go if their output is never finished, even if the process is ended from outside.
//!
//! A signal handler reads the list. So a thread blocks signals while it holds the lock, and a handler on another waits.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::ffi::{CStr, CString, OsStr};
use std::mem::MaybeUninit;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::{Mutex, MutexGuard, PoisonError};

/// Held by whoever changes [`PATHS`], or the files in it.
static BUSY: Mutex<()> = Mutex::new(());
/// In the order in which they were made.
static PATHS: Mutex<BTreeMap<u64, CString>> = Mutex::new(BTreeMap::new());

thread_local! {
    static IS_BUSY: Cell<bool> = const { Cell::new(false) };
}

/// A file or an empty folder that is removed unless it is kept.
pub struct Litter {
    number: u64,
    path: CString,
    is_kept: bool,
}

impl Litter {
    pub fn new(path: &Path) -> Litter {
        // A path with a NUL in it names nothing, and neither does the empty one.
        let path = CString::new(path.as_os_str().as_bytes()).unwrap_or_default();
        uninterrupted(|| {
            let mut paths = lock(&PATHS);
            let number = paths.last_key_value().map_or(0, |(last, _)| last + 1);
            paths.insert(number, path.clone());
            Litter { number, path, is_kept: false }
        })
    }

    pub fn path(&self) -> &Path {
        OsStr::from_bytes(self.path.to_bytes()).as_ref()
    }

    pub fn keep(mut self) {
        self.is_kept = true;
    }
}

impl Drop for Litter {
    fn drop(&mut self) {
        uninterrupted(|| {
            if !self.is_kept {
                remove(&self.path);
            }
            lock(&PATHS).remove(&self.number);
        });
    }
}

/// For a process that is about to end: from now on, no other thread finishes an output. It allocates nothing.
pub fn remove_all() {
    if !IS_BUSY.replace(true) {
        std::mem::forget(lock(&BUSY));
    }
    // This very thread has the lock if it ran out of memory while it added a path.
    if let Ok(paths) = PATHS.try_lock() {
        paths.values().rev().for_each(|path| remove(path));
    }
}

/// A signal takes effect before `work` or after it.
pub fn uninterrupted<T>(work: impl FnOnce() -> T) -> T {
    if IS_BUSY.get() {
        return work();
    }
    let _blocked = BlockedSignals::new();
    let _busy = lock(&BUSY);
    IS_BUSY.set(true);
    let outcome = work();
    IS_BUSY.set(false);
    outcome
}

fn remove(path: &CStr) {
    _ = rustix::fs::unlink(path).or_else(|_| rustix::fs::rmdir(path));
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Holds the mask that the thread had before.
struct BlockedSignals(libc::sigset_t);

impl BlockedSignals {
    fn new() -> BlockedSignals {
        let (mut all, mut before) = (MaybeUninit::zeroed(), MaybeUninit::zeroed());
        // SAFETY: both sets are ours, and zeros are a valid one.
        unsafe {
            libc::sigfillset(all.as_mut_ptr());
            libc::pthread_sigmask(libc::SIG_BLOCK, all.as_ptr(), before.as_mut_ptr());
            BlockedSignals(before.assume_init())
        }
    }
}

impl Drop for BlockedSignals {
    fn drop(&mut self) {
        // SAFETY: the set is only read.
        unsafe { libc::pthread_sigmask(libc::SIG_SETMASK, &self.0, std::ptr::null_mut()) };
    }
}
