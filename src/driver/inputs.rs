//! Gives parameters their values, for one run or for good.

use super::{Options, Result, Selection, Session};
use crate::data::{self, Reading, Setting, Supplied};
use crate::diagnostics::{Diagnostic, list};
use crate::ir::{IRModule, Port, Scalar, Signature, Tensor};
use crate::passes;
use indexmap::IndexMap;

/// What a compilation leaves for `--input` to know.
#[derive(Default)]
pub struct Binding {
    reading: Reading,
    /// The paths of the parameters that have become constants.
    bound: Vec<String>,
    /// The paths of those that were read from CSV.
    tables: Vec<String>,
}

impl Binding {
    /// A choice of columns that met no table would let all the columns of another kind of file in.
    fn check_columns_were_chosen(&self, is_due: impl Fn(&Setting<Vec<String>>) -> bool) -> Result<()> {
        let met_a_table = |setting: &Setting<_>| self.tables.iter().any(|path| setting.applies_to(path));
        let Some(unused) = self.reading.columns.iter().find(|setting| is_due(setting) && !met_a_table(setting)) else {
            return Ok(());
        };
        let which = unused.parameter.as_ref().map_or("no parameter is".into(), |name| format!("`{name}` is not"));
        Err(Diagnostic::plain(format!("`--columns` chooses from a CSV file, and {which} read from one")).into())
    }
}

impl Session<'_> {
    /// A tensor for each parameter, from the arguments of `--input`.
    pub fn read_inputs(&mut self, arguments: &[String], signature: &Signature) -> Result<Vec<Tensor>> {
        let mut supplied = self.supply(arguments, &signature.params.iter().collect::<Vec<_>>())?;
        if signature.params.last().is_some_and(Port::is_seed) {
            let zero = (Tensor::from(Scalar::from(0i64)).into(), "the default".into());
            supplied.values.entry(signature.params.len() - 1).or_insert(zero);
        }
        let missing = signature.params.iter().enumerate().filter(|(index, _)| !supplied.values.contains_key(index));
        let missing: Vec<&str> = missing.map(|(_, port)| port.path.as_str()).collect();
        if let Some(first) = missing.first() {
            let parameter = first.split('.').next().unwrap_or(first);
            let error = Diagnostic::plain(format!("no value is given for {}", list(missing.iter().copied())));
            return Err(error.help(format_args!("add `--input {parameter}=VALUE`, with a literal or a file")).into());
        }
        self.binding.check_columns_were_chosen(|_| true)?;
        let given: Vec<_> = supplied.values.values().map(|(tensor, origin)| Some((tensor, origin.as_str()))).collect();
        data::check_arguments(signature, &given)?;
        let tensors = supplied.values.into_values().zip(&signature.params);
        Ok(tensors.map(|((tensor, _), port)| tensor.expanded_to(port.dtype)).collect())
    }

    fn supply(&mut self, arguments: &[String], ports: &[&Port]) -> Result<Supplied> {
        let mut supplied = data::supply(arguments, ports, &self.binding.bound, &self.binding.reading)?;
        self.binding.tables.append(&mut supplied.tables);
        self.inputs.append(&mut supplied.files);
        self.report(&supplied.warnings);
        Ok(supplied)
    }
}

/// Entries that share a parameter's path share its value, which is read once.
pub(super) fn bind(session: &mut Session, module: &mut IRModule, options: &Options) -> Result<()> {
    session.binding = Binding { reading: options.reading.clone(), ..Binding::default() };
    if options.bindings.is_empty() && options.reading.table_flags().is_empty() {
        return Ok(());
    }
    let signatures: Vec<_> = module.entries().map(|(id, _, signature)| (id, signature.clone())).collect();
    let ports = signatures.iter().flat_map(|(_, signature)| &signature.params);
    let ports: IndexMap<&str, &Port> = ports.map(|port| (port.path.as_str(), port)).collect();
    check_named_parameters(&options.reading, &ports)?;
    let supplied = session.supply(&options.bindings, &ports.values().copied().collect::<Vec<_>>())?;
    let bound: Vec<String> = supplied.values.keys().map(|&index| ports[index].path.clone()).collect();
    let may_follow = |setting: &Setting<_>| {
        let mut unbound = ports.keys().enumerate().filter(|(index, _)| !supplied.values.contains_key(index));
        options.selection == Selection::Main && unbound.any(|(_, path)| setting.applies_to(path))
    };
    session.binding.check_columns_were_chosen(|setting| !may_follow(setting))?;
    session.binding.bound = bound;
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

fn check_named_parameters(reading: &Reading, ports: &IndexMap<&str, &Port>) -> Result<()> {
    for (flag, name) in reading.table_flags() {
        if let Some(name) = name.filter(|name| !ports.keys().any(|path| data::below(path, name).is_some())) {
            let error = Diagnostic::plain(format!("there is no parameter `{name}`, which `{flag}` names"));
            return Err(error.suggest(name, ports.keys().copied()).into());
        }
    }
    Ok(())
}
