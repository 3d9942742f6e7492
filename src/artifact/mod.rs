//! The IR in files, and the evidence about it.
//!
//! Every module that is read goes through `ir::verify`, and reading takes time and memory in proportion to the file.

mod core;
mod dot;
pub mod elf;
mod evidence;
mod lenient;
mod mic1;
mod mic3;
mod open;
mod panels;
mod reference;
mod seal;
mod summary;
#[cfg(test)]
mod tests;
mod text;
mod wasm;
mod wire;

pub use dot::dot;
pub use evidence::{Attestation, Entry, Evidence, FileKind, TraceHash, determinism_label};
pub use mic1::write as mic1;
pub use mic3::encode as mic3;
pub use open::{Artifact, Body, Verdict, is_artifact, open, open_one};
pub use panels::with_panels;
pub use seal::{Coverage, Draft};
pub use summary::Summary;

use crate::diagnostics::{Diagnostic, Sources};
use crate::ir::IRModule;
use bytes::Bytes;

/// Reads a module to compile from a file in any format, and checks its evidence if it has any.
pub fn load(sources: &mut Sources, name: &str, bytes: Bytes) -> Result<IRModule, Diagnostic> {
    let artifact = open_one(sources, name, bytes)?;
    if artifact.evidence.is_some() {
        artifact.verify()?;
    }
    artifact.into_module()
}

/// The module as mic@3 with its evidence, in pieces as for [`mic3`].
pub fn evidence(module: &IRModule, attestation: &Attestation) -> Vec<Bytes> {
    let mut pieces = mic3(module);
    pieces.push(Evidence::new(TraceHash::of(&pieces), attestation).encode());
    pieces
}

pub fn trace_hash(module: &IRModule) -> TraceHash {
    TraceHash::of(&mic3(module))
}
