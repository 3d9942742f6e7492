//! Takes a file through a front end, the passes and a back end. The command line and the library API are thin over it.
//!
//! All reading and writing of programs happens here: front ends, passes and back ends touch no files.

pub mod artifacts;
mod emit;
mod execute;
pub mod gguf;
mod inputs;
#[cfg_attr(not(feature = "llvm"), path = "no_llvm.rs")]
pub mod llvm;
mod load;
pub mod memory;
mod mim;
pub mod onnx;
pub mod output;
mod pipeline;
mod stages;
mod target;

pub use emit::{Emission, Emit, check_header};
pub use execute::Loaded;
pub use load::{Input, Selection};
pub use memory::with_large_stack;
pub use pipeline::{Compiled, Options};
pub use stages::{Stage, native_code};
pub use target::{Backend, Machine};

use crate::diagnostics::{Diagnostic, Sources};
use std::path::PathBuf;
use std::time::{Duration, Instant};

/// The errors that ended a compilation or a run, with any warnings among them.
#[derive(Debug, thiserror::Error)]
#[error("{}", Vec::from_iter(.0.iter().map(Diagnostic::to_string)).join("\n"))]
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
    fn step(&mut self, _name: &str, _elapsed: Duration) {}
    /// What a stage has left. It costs nothing unless it is written out.
    fn show(&mut self, _stage: Stage, _outcome: &dyn std::fmt::Display) {}
    fn end(&mut self, _stage: &'static str, _elapsed: Duration) {}
}

pub struct Session<'a> {
    pub sources: Sources,
    /// Every file that has been read, which no output may replace. The program is the first.
    pub inputs: Vec<PathBuf>,
    pub listener: &'a mut dyn Listener,
    pub binding: inputs::Binding,
}

impl<'a> Session<'a> {
    pub fn new(listener: &'a mut dyn Listener) -> Session<'a> {
        Session { sources: Sources::default(), inputs: Vec::new(), listener, binding: <_>::default() }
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
