//! The compiler's stack, and its share of an address space that may be limited.

use rustix::process::{Resource, getrlimit};
use std::cell::Cell;

/// Recursion in the compiler is bounded by limits that assume so much.
const FULL_STACK: usize = 1 << 30;
const LEAST_STACK: usize = 1 << 20;
/// Under a limit, the stack gets one part in so many of what is left.
const STACK_SHARE: usize = 8;

/// Runs `work` on a thread whose stack has room for the deepest program, unless the heap needs that room.
pub fn with_large_stack<T: Send>(work: impl FnOnce() -> T + Send) -> T {
    let mut work = Some(work);
    let mut size = room().map_or(FULL_STACK, |room| (room / STACK_SHARE).clamp(LEAST_STACK, FULL_STACK));
    while size >= LEAST_STACK {
        let finished = std::thread::scope(|scope| {
            let builder = std::thread::Builder::new().name("mindc".into()).stack_size(size);
            let thread = builder.spawn_scoped(scope, || work.take().map(|work| work())).ok()?;
            thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
        });
        if let Some(outcome) = finished {
            return outcome;
        }
        size /= STACK_SHARE;
    }
    work.expect("no thread has started")()
}

/// How many more bytes this process may map, if that is limited.
pub fn room() -> Option<usize> {
    let left = |(resource, field)| {
        let limit = getrlimit(resource).current? as usize;
        Some(limit.saturating_sub(mapped(field).unwrap_or(0)))
    };
    [(Resource::As, "VmSize:"), (Resource::Data, "VmData:")].into_iter().filter_map(left).min()
}

fn mapped(field: &str) -> Option<usize> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    let kibibytes = status.lines().find_map(|line| line.strip_prefix(field))?.strip_suffix("kB")?;
    Some(kibibytes.trim().parse::<usize>().ok()? << 10)
}

thread_local! {
    static RUNS_PROGRAM: Cell<bool> = const { Cell::new(false) };
}

/// Marks this thread as one that runs a program, which can be told that a tensor does not fit.
pub(super) fn running_program<T>(run: impl FnOnce() -> T) -> T {
    let before = RUNS_PROGRAM.replace(true);
    let outcome = run();
    RUNS_PROGRAM.set(before);
    outcome
}

/// Whether this thread's code expects that an allocation of this size may fail.
pub fn expects_refusal(bytes: usize) -> bool {
    const LEAST_TENSOR: usize = 1 << 20;
    bytes >= LEAST_TENSOR && RUNS_PROGRAM.get()
}
