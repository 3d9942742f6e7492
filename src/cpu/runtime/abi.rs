//! What generated code and the runtime expect of each other. Every parameter and result here is an `i64`.
//!
//! # Entries
//!
//! An entry is `fn(context, params, results) -> status`, with 0 or an error code's number as its status.
//! `params` and `results` point at one slot for each port, end to end. The slot of a scalar is one word, with the
//! value in its low bytes. That of a tensor is `owner`, `data`, then its extents.
//!
//! - `owner` is a block from [`Service::Allocate`] that `data` lies in, or 0 for memory that is only borrowed.
//!   The entry takes over one reference to each parameter's owner, and hands one over for each result's.
//! - On the way in, a result's slot offers a place for it: `data` is a buffer of `owner` bytes that overlaps no
//!   parameter and no other result, or both are 0. The entry may leave the result there or anywhere else.
//! - Results hold no NaN but the canonical one, except where lent memory had another and has not been written.
//! - An entry that fails releases nothing. Its caller frees every block of the context.
//!
//! # Blocks
//!
//! A block's address is aligned to 64, with its header just in front. Only the context's own thread touches a header.
//!
//! A caller lends a parameter's memory by giving it an owner that is only a header, with the size [`LENT`] and a
//! capacity that reaches from there to the end of that memory. The entry may then write there, as in any other block.

use crate::forms::lir;
use crate::ir::{Port, Signature, named_enum};
use crate::target::{Capabilities, Target};
use std::fmt;

/// From a block's address to its count of references.
pub const REFERENCES_OFFSET: i32 = -8;
/// From a block's address to the number of bytes that it has room for.
pub const CAPACITY_OFFSET: i32 = -16;
/// From a block's address to its size in the heap.
pub const SIZE_OFFSET: i32 = -24;
pub const LENT: i64 = i64::MAX;

/// [`Service::ClaimRows`] takes fewer rows than this, and gives at most so many at a time: whole tiles of every height.
pub const MAX_BALANCED_ROWS: i64 = (1 << ROW_BITS) - 1;
pub const MAX_CLAIMED_ROWS: i64 = 96;
pub(super) const ROW_BITS: i64 = 24;

/// The length of a port's slot.
pub fn slot_words(port: &Port) -> usize {
    if port.shape.is_empty() { 1 } else { 2 + port.shape.len() }
}

named_enum!(
    /// The runtime's functions for generated code. Each returns a word, which is 0 where nothing else is said.
    Service {
        /// `(context, bytes) -> block`, with one reference. When `bytes` is negative or too much, it gives 0 and has
        /// recorded the message of E6004.
        Allocate = "rt_allocate",
        /// `(context, owner)`: drops a reference. An `owner` of 0 is ignored.
        Release = "rt_release",
        /// `(context, cell, bytes) -> address`: memory aligned to 64 that lasts until the program or library is gone,
        /// for a zeroed global word `cell`, which it does not set. It fails as `Allocate` does.
        Persist = "rt_persist",
        /// `(to, from, bytes)`, which do not overlap.
        Copy = "rt_copy",
        /// `(context) -> count`: the most threads that `Parallel` uses in this context. It starts none.
        Threads = "rt_threads",
        /// `(context, function, environment, tasks)`: calls `function(environment, task, worker, pool) -> 0` once for
        /// each task, and waits. Calls that run at one time differ in `worker`, which is below `Threads`. `pool` is 0 if
        /// the caller runs them all.
        Parallel = "rt_parallel",
        /// `(context, pool, function, environment, first, end)`, in a task: calls `function(environment, own, first, end)
        /// -> status` with a context that it may allocate in. Only memory can fail there.
        RunTask = "rt_run_task",
        /// `(context) -> status`, after such tasks: E6004 if one has failed.
        TaskStatus = "rt_task_status",
        /// `(pool, task, step, first, next, end) -> row`: a task's rows in this step go from `first` to `end`, and it has
        /// got to `next`. Those up to the result are now its own. Steps count down to 1.
        ClaimRows = "rt_claim_rows",
        /// `(pool, task, taken) -> found`, when a task is done. It fills four words with another task, one of its steps,
        /// and a range of rows. The caller must then do those rows from that step on.
        TakeRows = "rt_take_rows",
        /// `(context) -> status`, on entering a function that can reach itself: E6004 beyond the greatest depth.
        Descend = "rt_descend",
        /// `(context)`, on leaving it.
        Ascend = "rt_ascend",
        /// `(context, address, length)`: adds text to the line.
        WriteText = "rt_write_text",
        /// `(context, value)`: adds an `i64` to the line.
        WriteInt = "write_int",
        /// `(context, dtype, data, rank, extents)`: adds a tensor to the line. `dtype` is a position in `DType::ALL`.
        WriteTensor = "rt_write_tensor",
        /// `(context) -> status`: ends the line, which goes to standard output.
        EndLine = "rt_end_line",
        /// `(context) -> status`: likewise, without ending it.
        Send = "rt_send",
        /// `(context)`: until the next `Send`, what is written goes to standard error.
        Divert = "rt_divert",
        /// `(context, code)`: what is written from now on is the message of this error.
        Fail = "rt_fail",
        /// `() -> bool`: whether the processor can run the [second version](Program::rich).
        IsRich = "rt_processor_is_rich",
        /// `(context, site)`, in hosted code alone: the error is at this [`site`](super::hosted::site).
        Locate = "rt_locate",
    }
);

/// Generated code, before the runtime joins it. It imports each [`Service`] that it uses, by name.
#[derive(Clone, Debug)]
pub struct Program {
    pub module: lir::Module,
    pub entries: Vec<Entry>,
    /// What it is tuned for.
    pub target: Capabilities,
    /// What a second version of each entry needs, if there is one.
    pub rich: Option<Target>,
}

impl fmt::Display for Program {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        writeln!(f, "for {}", self.target)?;
        if let Some(rich) = self.rich {
            writeln!(f, "and, as `.{}`, for {}", rich.version_name(), rich.capabilities)?;
        }
        self.module.fmt(f)
    }
}

#[derive(Clone, Debug)]
pub struct Entry {
    /// As in the source. The low-level function has another name.
    pub name: String,
    pub function: lir::FuncRef,
    pub signature: Signature,
    /// An upper estimate of the stack that it needs at the greatest call depth, or `None` if it does not recurse.
    pub recursion_stack: Option<u64>,
}
