//! `mindc -flavor KIND ...` is lld, which the compiler runs as a process of its own.

use std::ffi::{CString, c_char};
use std::os::unix::ffi::OsStringExt;

unsafe extern "C" {
    fn mindRunLinker(args: *const *const c_char, count: usize) -> i32;
}

/// Returns only if the command line is no linker's.
pub fn run_if_asked() {
    if std::env::args_os().nth(1).is_none_or(|first| first != "-flavor") {
        return;
    }
    let words = Vec::from_iter(std::env::args_os().filter_map(|word| CString::new(word.into_vec()).ok()));
    let args = Vec::from_iter(words.iter().map(|word| word.as_ptr()));
    // SAFETY: the words outlive the call, and end in zeros.
    std::process::exit(unsafe { mindRunLinker(args.as_ptr(), args.len()) })
}
