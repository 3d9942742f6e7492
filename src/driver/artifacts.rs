//! Opens artifacts to be verified or inspected.

use crate::artifact::{self, Artifact};
use crate::data::{display_name, read_file};
use crate::diagnostics::{Diagnostic, Sources};
use crate::ir::IRModule;
use crate::passes;
use bytes::Bytes;
use std::path::Path;

/// All that a file holds, which is several if a linker or an archiver has joined them.
pub fn open(sources: &mut Sources, name: &str, file: Bytes) -> Result<Vec<Artifact>, Diagnostic> {
    Ok(artifact::open(sources, name, file)?.into_iter().map(|artifact| artifact.compile_text(compiled)).collect())
}

pub fn open_one(sources: &mut Sources, path: &Path) -> Result<Artifact, Diagnostic> {
    Ok(artifact::open_one(sources, &display_name(path), read_file(path)?)?.compile_text(compiled))
}

/// What a module of handwritten text becomes. One that cannot be differentiated still has a hash.
fn compiled(written: &IRModule) -> IRModule {
    let mut checked = written.clone();
    passes::keep_checks(&mut checked);
    let mut module = checked.clone();
    if passes::differentiate(&mut module).is_err() {
        module = checked;
    }
    passes::canonicalize(&mut module);
    passes::normalize(&mut module);
    module
}
