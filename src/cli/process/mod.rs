//! How the process ends when it meets a limit or a signal. A host of the library keeps its own ways.

mod exhaustion;
mod signals;

pub use exhaustion::{Allocator, report_as_json};
pub use signals::watch_stack;

use rustix::fs::{Mode, OFlags};
use rustix::stdio;
use std::os::fd::{AsRawFd, IntoRawFd};

/// Must run before Rust's runtime starts.
pub extern "C" fn prepare_process() {
    keep_stdout_unwritable();
    exhaustion::catch_in_cpp();
    signals::install();
}

/// Rust would open `/dev/null` in the place of a closed standard output, and all results would vanish there.
/// A folder keeps the descriptor from being reused as well, and cannot be written, not even as `/dev/stdout`.
fn keep_stdout_unwritable() {
    if rustix::io::fcntl_getfd(stdio::stdout()).is_err()
        && let Ok(folder) = rustix::fs::open(c"/", OFlags::RDONLY, Mode::empty())
    {
        if folder.as_raw_fd() == stdio::raw_stdout() {
            _ = folder.into_raw_fd();
        } else {
            _ = stdio::dup2_stdout(folder);
        }
    }
}

/// glibc reserves 64 MiB of address space for each thread that allocates, unless all share one arena.
pub fn spare_address_space() {
    #[cfg(target_env = "gnu")]
    if crate::driver::memory::room().is_some() {
        // SAFETY: it sets a number, and there is no other thread yet.
        unsafe { libc::mallopt(libc::M_ARENA_MAX, 1) };
    }
}
