//! The passes between a front end and the hashed module.

use super::stages::{Outcome, Stage};
use super::{Input, Result, Selection, Session};
use crate::data::Reading;
use crate::ir::{FuncId, IRModule};
use crate::passes;
use std::path::PathBuf;

/// All that decides which module a file becomes.
#[derive(Clone, Debug, Default)]
pub struct Options {
    pub entries: Vec<String>,
    pub selection: Selection,
    /// The parameters whose gradients the entries return. An empty list means all the float ones.
    pub grad: Option<Vec<String>>,
    pub dims: Vec<(String, i64)>,
    /// As `--bind` takes them.
    pub bindings: Vec<String>,
    pub reading: Reading,
    pub optimize: bool,
    /// The entries will be called from C, so they cannot draw without a seed.
    pub for_library: bool,
    /// Keeps the module as it is before normalization, too.
    pub keep_canonical: bool,
    pub plugin_folders: Vec<PathBuf>,
}

pub struct Compiled {
    /// What the hash covers and the back ends read.
    pub module: IRModule,
    /// With the front end's value numbers, under [`Options::keep_canonical`].
    pub canonical: Option<IRModule>,
    /// The entries in the order of the source.
    pub entries: Vec<String>,
}

type Pass = fn(&mut Session, &mut IRModule, &Options) -> Result<()>;

/// Derivatives come first: binding and folding must not hide what is differentiated.
const PASSES: &[(Stage, Pass)] = &[
    (Stage::KeepChecks, keep_checks),
    (Stage::Grad, return_gradients),
    (Stage::Differentiate, |_, module, _| Ok(passes::differentiate(module)?)),
    (Stage::Dim, pin_dims),
    (Stage::Bind, super::inputs::bind),
    (Stage::Canonicalize, canonicalize),
    (Stage::Optimize, optimize),
];

impl Session<'_> {
    pub fn compile(&mut self, input: &Input, options: &Options) -> Result<Compiled> {
        let mut module = self.stage(Stage::FrontEnd.name(), |session| session.load(input, options))?;
        self.listener.show(Stage::FrontEnd, &module);
        module.verify_after(Stage::FrontEnd)?;
        let entries = module.entries().map(|(_, function, _)| function.name.clone()).collect();
        for &(stage, pass) in PASSES {
            self.stage(stage.name(), |session| pass(session, &mut module, options))?;
            self.listener.show(stage, &module);
            if cfg!(debug_assertions) {
                module.verify_after(stage)?;
            }
        }
        if options.for_library {
            entry_ids(&module).into_iter().try_for_each(|entry| passes::refuse_unseeded_draws(&module, entry))?;
        }
        let canonical = options.keep_canonical.then(|| module.clone());
        self.stage(Stage::Normalize.name(), |_| passes::normalize(&mut module));
        self.listener.show(Stage::Normalize, &module);
        module.verify_after(Stage::Normalize)?;
        Ok(Compiled { module, canonical, entries })
    }
}

fn entry_ids(module: &IRModule) -> Vec<FuncId> {
    module.entries().map(|(id, ..)| id).collect()
}

fn keep_checks(_: &mut Session, module: &mut IRModule, _: &Options) -> Result<()> {
    passes::keep_checks(module);
    Ok(())
}

fn return_gradients(_: &mut Session, module: &mut IRModule, options: &Options) -> Result<()> {
    let Some(params) = options.grad.as_deref() else { return Ok(()) };
    for entry in entry_ids(module) {
        passes::return_gradients(module, entry, Some(params).filter(|params| !params.is_empty()))?;
    }
    Ok(())
}

fn pin_dims(_: &mut Session, module: &mut IRModule, options: &Options) -> Result<()> {
    if !options.dims.is_empty() {
        passes::pin_dims(module, &options.dims)?;
    }
    Ok(())
}

fn canonicalize(_: &mut Session, module: &mut IRModule, _: &Options) -> Result<()> {
    passes::canonicalize(module);
    Ok(())
}

fn optimize(_: &mut Session, module: &mut IRModule, options: &Options) -> Result<()> {
    if options.optimize {
        passes::optimize(module);
    }
    Ok(())
}
