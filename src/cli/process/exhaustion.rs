//! Ends the process with E6004 when the compiler has no memory or stack left. Nothing here allocates.

use crate::driver::memory::expects_refusal;
use crate::driver::output::litter;
use std::alloc::{GlobalAlloc, Layout, System};
use std::sync::atomic::{AtomicBool, Ordering};

static AS_JSON: AtomicBool = AtomicBool::new(false);

pub fn report_as_json(json: bool) {
    AS_JSON.store(json, Ordering::Relaxed);
}

pub extern "C" fn out_of_memory() -> ! {
    exit_with("out of memory")
}

pub fn out_of_stack() -> ! {
    exit_with("out of stack: the program nests too deeply for the memory that mindc may use")
}

/// Writes what `Diagnostic` would, for a message that needs no escapes.
fn exit_with(message: &str) -> ! {
    const LEAD: &str = "error[E6004]: ";
    const JSON_START: &str = r#"{"severity":"error","code":"E6004","message":""#;
    const JSON_MIDDLE: &str = r#"","span":null,"labels":[],"notes":[],"rendered":""#;
    litter::remove_all();
    let (text, json) = ([LEAD, message, "\n"], [JSON_START, message, JSON_MIDDLE, LEAD, message, "\"}\n"]);
    for part in if AS_JSON.load(Ordering::Relaxed) { &json[..] } else { &text[..] } {
        _ = rustix::io::write(rustix::stdio::stderr(), part.as_bytes());
    }
    // SAFETY: it runs nothing more of this process.
    unsafe { libc::_exit(1) }
}

/// The system's allocator. Where Rust would abort, it gives E6004.
pub struct Allocator;

#[inline]
fn checked(block: *mut u8, bytes: usize) -> *mut u8 {
    if block.is_null() && !expects_refusal(bytes) { out_of_memory() } else { block }
}

// SAFETY: each method is `System`'s, with the same arguments and result.
unsafe impl GlobalAlloc for Allocator {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: as above.
        checked(unsafe { System.alloc(layout) }, layout.size())
    }

    #[inline]
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: as above.
        checked(unsafe { System.alloc_zeroed(layout) }, layout.size())
    }

    #[inline]
    unsafe fn realloc(&self, block: *mut u8, layout: Layout, bytes: usize) -> *mut u8 {
        // SAFETY: as above.
        checked(unsafe { System.realloc(block, layout, bytes) }, bytes)
    }

    #[inline]
    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: as above.
        unsafe { System.dealloc(block, layout) }
    }
}

/// Takes over the failures of `new` and of LLVM's checked `malloc`. Neither has a C interface.
pub fn catch_in_cpp() {
    #[cfg(feature = "llvm")]
    {
        use std::ffi::{c_char, c_void};
        type Handler = extern "C" fn(data: *mut c_void, reason: *const c_char, is_crash: bool) -> !;
        unsafe extern "C" {
            #[link_name = "_ZSt15set_new_handlerPFvvE"]
            safe fn set_new_handler(handler: extern "C" fn() -> !) -> *const c_void;
            #[link_name = "_ZN4llvm31install_bad_alloc_error_handlerEPFvPvPKcbES0_"]
            safe fn install_bad_alloc_error_handler(handler: Handler, data: *mut c_void);
        }
        extern "C" fn handler(_: *mut c_void, _: *const c_char, _: bool) -> ! {
            out_of_memory()
        }
        set_new_handler(out_of_memory);
        install_bad_alloc_error_handler(handler, std::ptr::null_mut());
    }
}
