//! Takes a file through a front end, the passes and a back end. The command line and the library API are thin over it.
//!
//! All reading and writing of programs happens here: front ends, passes and back ends touch no files.

mod emit;
mod execute;
#[cfg_attr(not(feature = "llvm"), path = "no_llvm.rs")]
pub mod llvm;
mod load;
mod mim;
pub mod output;
mod pipeline;
mod target;

pub use emit::{Emission, Emit};
pub use execute::Loaded;
pub use load::{Input, Selection};
pub use pipeline::{Compiled, Options};
pub use target::{Backend, Machine};

use crate::diagnostics::{Diagnostic, Sources};
use std::path::PathBuf;
use std::time::{Duration, Instant};

/// Recursion in the compiler is bounded by limits that assume the first. The second is for machines that refuse it.
const STACK_SIZES: [usize; 2] = [1 << 30, 128 << 20];

/// The errors that ended a compilation or a run, with any warnings among them.
#[derive(Debug)]
pub struct Failure(pub Vec<Diagnostic>);

pub type Result<T> = std::result::Result<T, Failure>;

impl From<Diagnostic> for Failure {
    fn from(diagnostic: Diagnostic) -> Failure {
        Failure(vec![diagnostic])
    }
}

impl From<Vec<Diagnostic>> for Failure {
    fn from(diagnostics: Vec<Diagnostic>) -> Failure {
        Failure(diagnostics)
    }
}

/// Hears what a session does, as it happens.
pub trait Listener {
    fn report(&mut self, diagnostic: &Diagnostic, sources: &Sources);
    fn begin(&mut self, _stage: &'static str) {}
    /// A part of the current stage is over.
    #[cfg(feature = "llvm")]
    fn step(&mut self, _name: &str, _elapsed: Duration) {}
    fn end(&mut self, _stage: &'static str, _elapsed: Duration) {}
}

pub struct Session<'a> {
    pub sources: Sources,
    /// Every file that has been read, which no output may replace.
    pub inputs: Vec<PathBuf>,
    pub listener: &'a mut dyn Listener,
}

impl<'a> Session<'a> {
    pub fn new(listener: &'a mut dyn Listener) -> Session<'a> {
        Session { sources: Sources::default(), inputs: Vec::new(), listener }
    }

    pub fn stage<T>(&mut self, name: &'static str, work: impl FnOnce(&mut Self) -> T) -> T {
        self.listener.begin(name);
        let start = Instant::now();
        let outcome = work(self);
        self.listener.end(name, start.elapsed());
        outcome
    }

    pub fn report(&mut self, diagnostics: &[Diagnostic]) {
        diagnostics.iter().for_each(|diagnostic| self.listener.report(diagnostic, &self.sources));
    }
}

/// Runs `work` on a thread whose stack has room for the deepest program that the limits allow.
pub fn with_large_stack<T: Send>(work: impl FnOnce() -> T + Send) -> T {
    let mut work = Some(work);
    for size in STACK_SIZES {
        let finished = std::thread::scope(|scope| {
            let builder = std::thread::Builder::new().name("mindc".into()).stack_size(size);
            let thread = builder.spawn_scoped(scope, || work.take().map(|work| work())).ok()?;
            thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
        });
        if let Some(outcome) = finished {
            return outcome;
        }
    }
    work.expect("no thread has started")()
}
