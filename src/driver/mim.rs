//! `.mim` files: as programs, as imports, and as graphs to show.

use super::output::Output;
use super::{Emit, Failure, Input, Options, Result, Session};
use crate::diagnostics::{Diagnostic, FileId, Sources, Span};
use crate::front::mim::{self, Drawing};
use crate::front::mind::{self, NoImports};
use crate::ir::IRModule;
use std::path::{Path, PathBuf};

/// Evaluates the file at `path`. Every further file that it reads is added to `inputs`.
pub fn evaluate(
    sources: &mut Sources,
    file: FileId,
    path: &Path,
    plugin_folders: &[PathBuf],
    also: &[&str],
    inputs: &mut Vec<PathBuf>,
) -> std::result::Result<mim::Program, Vec<Diagnostic>> {
    let folders = [&[path.parent().unwrap_or(Path::new("")).to_owned()], plugin_folders].concat();
    let mut read = |sources: &mut Sources, path: &Path| {
        inputs.push(path.to_owned());
        Input::open(path, sources)?.add_to(sources)
    };
    mim::compile(sources, file, &folders, also, &mut read, Some(compile_support))
}

fn compile_support(source: &str, entry: &str) -> std::result::Result<IRModule, Diagnostic> {
    let (mut sources, mut errors) = (Sources::default(), Vec::new());
    let file = sources.add("<plugin>", source);
    let module =
        mind::compile(&mut sources, file, &mind::Entries::Named(vec![entry.to_owned()]), &mut NoImports, &mut errors);
    module.ok_or_else(|| errors.remove(0).at(Span::NONE))
}

impl Session<'_> {
    pub(super) fn load_mim(&mut self, input: &Input, options: &Options) -> Result<mim::Program> {
        let file = input.add_to(&mut self.sources)?;
        let mut program =
            evaluate(&mut self.sources, file, &input.path, &options.plugin_folders, &[], &mut self.inputs)
                .map_err(Failure)?;
        self.report(program.warnings());
        if options.grad.is_some() {
            program.expect_derivatives();
        }
        Ok(program)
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
