//! The process's signal handlers.

use super::exhaustion::{out_of_memory, out_of_stack};
use crate::driver::output::litter;
use libc::{c_int, c_void, siginfo_t};
use std::cell::Cell;
use std::mem::zeroed;
use std::ptr::{null, null_mut};

/// Those with which a user, a terminal or a limit ends a process.
const ENDINGS: [c_int; 5] = [libc::SIGHUP, libc::SIGINT, libc::SIGQUIT, libc::SIGTERM, libc::SIGXCPU];
const CRASHES: [c_int; 2] = [libc::SIGSEGV, libc::SIGABRT];

/// How far beyond the end of a stack the first access of a frame may be.
const MAX_OVERSHOOT: usize = 1 << 20;
const HANDLER_STACK_BYTES: usize = 64 << 10;

thread_local! {
    /// The addresses at which a fault means that this thread's stack is full.
    static STACK: Cell<(usize, usize)> = const { Cell::new((0, 0)) };
}

pub fn install() {
    // SAFETY: the handlers allocate nothing, and take no lock that their own thread may hold.
    unsafe {
        // The write then fails with an error that can be reported.
        libc::signal(libc::SIGXFSZ, libc::SIG_IGN);
        let mut action: libc::sigaction = zeroed();
        action.sa_sigaction = handle as extern "C" fn(c_int, *mut siginfo_t, *mut c_void) as usize;
        action.sa_flags = libc::SA_SIGINFO | libc::SA_ONSTACK;
        libc::sigfillset(&mut action.sa_mask);
        for signal in ENDINGS.into_iter().chain(CRASHES) {
            // What `nohup` or a shell has switched off stays off.
            let mut before: libc::sigaction = zeroed();
            libc::sigaction(signal, null(), &mut before);
            if before.sa_sigaction != libc::SIG_IGN {
                libc::sigaction(signal, &action, null_mut());
            }
        }
    }
}

extern "C" fn handle(signal: c_int, info: *mut siginfo_t, _: *mut c_void) {
    // MLIR uses what `malloc` gives without a check, and some of the C and C++ libraries abort.
    let was_refused_memory = std::io::Error::last_os_error().raw_os_error() == Some(libc::ENOMEM);
    let (low, high) = STACK.get();
    // SAFETY: the kernel describes the signal, and gives a fault its address.
    if signal == libc::SIGSEGV && (low..high).contains(&unsafe { (*info).si_addr() }.addr()) {
        out_of_stack();
    } else if CRASHES.contains(&signal) && was_refused_memory {
        out_of_memory();
    }
    litter::remove_all();
    // SAFETY: once this handler returns, the signal ends the process as it would have, and the parent sees that.
    unsafe {
        libc::signal(signal, libc::SIG_DFL);
        libc::raise(signal);
    }
}

/// From now on, an overflow of this thread's stack is E6004.
pub fn watch_stack() {
    let handler_stack = Vec::leak(vec![0u8; HANDLER_STACK_BYTES]);
    let handler_stack =
        libc::stack_t { ss_sp: handler_stack.as_mut_ptr().cast(), ss_flags: 0, ss_size: HANDLER_STACK_BYTES };
    // SAFETY: the handler's stack is never freed, and the attributes are read only once they are filled in.
    unsafe {
        libc::sigaltstack(&handler_stack, null_mut());
        let (mut attributes, mut low, mut size) = (zeroed(), null_mut(), 0);
        if libc::pthread_getattr_np(libc::pthread_self(), &mut attributes) == 0 {
            libc::pthread_attr_getstack(&attributes, &mut low, &mut size);
            libc::pthread_attr_destroy(&mut attributes);
            STACK.set((low.addr().saturating_sub(MAX_OVERSHOOT), low.addr() + size));
        }
    }
}
