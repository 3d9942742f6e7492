//! `.mim` files: as programs, as imports, and as graphs to show.

use super::output::Output;
use super::{Emit, Failure, Input, Options, Result, Session};
use crate::diagnostics::{Diagnostic, FileId, Sources};
use crate::front::mim::{self, Drawing};
use std::path::{Path, PathBuf};

/// Evaluates the file at `path`. Every further file that it reads is added to `inputs`.
pub fn evaluate(
    sources: &mut Sources,
    file: FileId,
    path: &Path,
    plugin_folders: &[PathBuf],
    inputs: &mut Vec<PathBuf>,
) -> std::result::Result<mim::Program, Vec<Diagnostic>> {
    let folders = [&[path.parent().unwrap_or(Path::new("")).to_owned()], plugin_folders].concat();
    mim::compile(sources, file, &folders, &mut |sources, path| {
        inputs.push(path.to_owned());
        Input::read(path)?.add_to(sources)
    })
}

impl Session<'_> {
    pub(super) fn load_mim(&mut self, input: &Input, options: &Options) -> Result<mim::Program> {
        let file = input.add_to(&mut self.sources)?;
        evaluate(&mut self.sources, file, &input.path, &options.plugin_folders, &mut self.inputs).map_err(Failure)
    }

    /// `--emit=mim` and `--emit=dot`, which show the graph, whether or not it could be compiled.
    pub fn show_mim(
        &mut self,
        input: &Input,
        options: &Options,
        kind: Emit,
        drawing: Drawing,
        path: &Path,
    ) -> Result<Output> {
        self.inputs.push(input.path.clone());
        let program = self.stage("front end", |session| session.load_mim(input, options))?;
        Ok(Output::text(path, if kind == Emit::Mim { program.to_mim() } else { program.to_dot(drawing) }))
    }
}
