//! The passes between a front end and the hashed module.

use super::{Input, Result, Selection, Session};
use crate::data::{self, Supplied};
use crate::diagnostics::{Diagnostic, list};
use crate::ir::{self, FuncId, IRModule, Port, Signature, Tensor};
use crate::passes;
use indexmap::IndexMap;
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
    pub optimize: bool,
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
const PASSES: &[(&str, Pass)] = &[
    ("grad", return_gradients),
    ("differentiate", |_, module, _| Ok(passes::differentiate(module)?)),
    ("dim", pin_dims),
    ("bind", bind),
    ("canonicalize", canonicalize),
    ("optimize", optimize),
];

impl Session<'_> {
    pub fn compile(&mut self, input: &Input, options: &Options) -> Result<Compiled> {
        let mut module = self.stage("front end", |session| session.load(input, options))?;
        verify_after("front end", &module)?;
        let entries = module.entries().map(|(_, function, _)| function.name.clone()).collect();
        for &(name, pass) in PASSES {
            self.stage(name, |session| pass(session, &mut module, options))?;
            if cfg!(debug_assertions) {
                verify_after(name, &module)?;
            }
        }
        let canonical = options.keep_canonical.then(|| module.clone());
        self.stage("normalize", |_| passes::normalize(&mut module));
        verify_after("normalize", &module)?;
        Ok(Compiled { module, canonical, entries })
    }

    /// A tensor for each parameter, from the arguments of `--input`.
    pub fn read_inputs(&mut self, arguments: &[String], signature: &Signature) -> Result<Vec<Tensor>> {
        let supplied = self.supply(arguments, &signature.params.iter().collect::<Vec<_>>())?;
        let missing = signature.params.iter().enumerate().filter(|(index, _)| !supplied.values.contains_key(index));
        let missing: Vec<&str> = missing.map(|(_, port)| port.path.as_str()).collect();
        if let Some(first) = missing.first() {
            let parameter = first.split('.').next().unwrap_or(first);
            let error = Diagnostic::plain(format!("no value is given for {}", list(missing.iter().copied())));
            return Err(error.help(format_args!("add `--input {parameter}=VALUE`, with a literal or a file")).into());
        }
        let given: Vec<_> = supplied.values.values().map(|(tensor, origin)| Some((tensor, origin.as_str()))).collect();
        data::check_arguments(signature, &given)?;
        Ok(supplied.values.into_values().map(|(tensor, _)| tensor).collect())
    }

    fn supply(&mut self, arguments: &[String], ports: &[&Port]) -> Result<Supplied> {
        let mut supplied = data::supply(arguments, ports)?;
        self.inputs.append(&mut supplied.files);
        self.report(&supplied.warnings);
        Ok(supplied)
    }
}

fn verify_after(pass: &str, module: &IRModule) -> Result<()> {
    Ok(ir::verify(module).map_err(|error| error.note(format!("found in the IR after the stage `{pass}`")))?)
}

fn entry_ids(module: &IRModule) -> Vec<FuncId> {
    module.entries().map(|(id, ..)| id).collect()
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

/// Entries that share a parameter's path share its value, which is read once.
fn bind(session: &mut Session, module: &mut IRModule, options: &Options) -> Result<()> {
    if options.bindings.is_empty() {
        return Ok(());
    }
    let signatures: Vec<_> = module.entries().map(|(id, _, signature)| (id, signature.clone())).collect();
    let ports = signatures.iter().flat_map(|(_, signature)| &signature.params);
    let ports: IndexMap<&str, &Port> = ports.map(|port| (port.path.as_str(), port)).collect();
    let supplied = session.supply(&options.bindings, &ports.values().copied().collect::<Vec<_>>())?;
    let value = |port: &Port| {
        let (tensor, origin) = supplied.values.get(&ports.get_index_of(port.path.as_str())?)?;
        Some((tensor, origin.as_str()))
    };
    for (entry, signature) in &signatures {
        data::check_arguments(signature, &signature.params.iter().map(value).collect::<Vec<_>>())?;
        let bound = signature.params.iter().filter_map(|port| Some((port.path.clone(), value(port)?.0.clone())));
        let bound: Vec<_> = bound.collect();
        if !bound.is_empty() {
            passes::bind(module, *entry, &bound)?;
        }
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
