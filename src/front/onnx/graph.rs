//! Translates the nodes of a graph in their order. Subgraphs and local functions are translated where they are used.

use super::errors::{Result, error, invalid, unsupported};
use super::node::{Node, Surroundings};
use super::proto::{self, Attribute};
use super::support::{Functions, standard_opset};
use super::tensors::{Emitter, Notes, Val};
use super::{ops, weights};
use crate::diagnostics::Code;
use rustc_hash::FxHashMap;
use std::cell::{Cell, RefCell};

const MAX_DEPTH: usize = 64;
/// Functions that call each other twice would otherwise take exponential time.
const MAX_NODES: usize = 1_000_000;
const MAX_VALUES: u32 = 4_000_000;
/// How many of the nodes around an error are named.
const MAX_NOTES: usize = 6;

/// What all scopes share.
pub struct Translation<'a> {
    pub emitter: Emitter,
    pub functions: &'a Functions<'a>,
    pub files: RefCell<Box<weights::Files<'a>>>,
    pub nodes: Cell<usize>,
    pub known: Notes,
}

pub struct Scope<'s, 'a> {
    translation: &'s Translation<'a>,
    outer: Option<&'s Scope<'s, 'a>>,
    /// Each with the input of the model that it comes from. An input that a caller left out has no value.
    values: FxHashMap<String, (Option<Val>, Option<String>)>,
    /// Those of the call whose function this is.
    arguments: &'s [(&'s str, &'s Attribute)],
    opset: i64,
    depth: usize,
}

impl<'s, 'a> Scope<'s, 'a> {
    pub fn new(translation: &'s Translation<'a>, opset: i64) -> Scope<'s, 'a> {
        Scope { translation, outer: None, values: <_>::default(), arguments: &[], opset, depth: 0 }
    }

    fn inner(&self) -> Result<Scope<'_, 'a>> {
        if self.depth >= MAX_DEPTH {
            let message =
                format!("functions and subgraphs may nest at most {MAX_DEPTH} deep, and none may call itself");
            return Err(error(Code::LIMIT, message));
        }
        Ok(Scope { outer: Some(self), values: <_>::default(), depth: self.depth + 1, ..*self })
    }

    pub fn define(&mut self, name: &str, value: Option<Val>, source: Option<String>) -> Result<()> {
        match self.values.insert(name.into(), (value, source)) {
            Some(_) => Err(error(Code::DEFINED_TWICE, format!("`{name}` is defined twice"))),
            None => Ok(()),
        }
    }

    fn entry(&self, name: &str) -> Option<&(Option<Val>, Option<String>)> {
        self.values.get(name).or_else(|| self.outer?.entry(name))
    }

    fn look_up(&self, name: &str) -> Result<Option<Val>> {
        let error = || {
            error(Code::USE_BEFORE_DEFINITION, format!("`{name}` is used before anything defines it"))
                .note("no node makes it, or the nodes form a cycle")
        };
        if name.is_empty() { Ok(None) } else { Ok(self.entry(name).ok_or_else(error)?.0.clone()) }
    }

    /// Its inputs have been defined.
    pub fn graph(&mut self, graph: &proto::Graph) -> Result<Vec<Val>> {
        if !graph.sparse_initializers.is_empty() {
            return Err(unsupported("a sparse initializer"));
        }
        self.spend(graph.initializers.len())?;
        for stored in &graph.initializers {
            self.define(&stored.name, Some(self.tensor(stored)?), None)?;
        }
        self.nodes(&graph.nodes, graph.outputs.iter().map(|port| &port.name))
    }

    fn spend(&self, nodes: usize) -> Result<()> {
        let Translation { nodes: spent, emitter, .. } = self.translation;
        spent.update(|spent| spent + nodes);
        if spent.get() > MAX_NODES || emitter.builder().next_value().0 > MAX_VALUES {
            let message = format!("a model may unfold to at most {MAX_NODES} nodes and {MAX_VALUES} operations");
            return Err(error(Code::LIMIT, message));
        }
        Ok(())
    }

    fn nodes<'n>(&mut self, nodes: &[proto::Node], outputs: impl Iterator<Item = &'n String>) -> Result<Vec<Val>> {
        for node in nodes {
            self.node(node).map_err(|error| match error.notes.len() {
                MAX_NOTES.. => error,
                _ => error.note(format!("in the {} node `{}`", node.full_operator(), node.label())),
            })?;
        }
        outputs
            .map(|name| self.look_up(name)?.ok_or_else(|| invalid(format!("the output `{name}` has no value"))))
            .collect()
    }

    fn node(&mut self, stored: &proto::Node) -> Result<()> {
        self.spend(1)?;
        let inputs = stored.inputs.iter().map(|name| self.look_up(name)).collect::<Result<Vec<_>>>()?;
        let results = self.results(stored, inputs)?;
        if let Some(position) = (results.len()..stored.outputs.len()).find(|&at| !stored.outputs[at].is_empty()) {
            return Err(unsupported(format!("output {position}")));
        }
        let source = stored.inputs.iter().find_map(|name| self.source(name));
        for (name, result) in stored.outputs.iter().zip(results).filter(|(name, _)| !name.is_empty()) {
            let source = source.clone().filter(|_| !result.is_constant());
            self.define(name, Some(result.settled()?.follow()?), source)?;
        }
        Ok(())
    }

    fn results(&self, stored: &proto::Node, inputs: Vec<Option<Val>>) -> Result<Vec<Val>> {
        let mut attributes = Vec::new();
        for attribute in &stored.attributes {
            let passed = self.arguments.iter().find(|(name, _)| *name == attribute.reference).map(|&(_, value)| value);
            let value = if attribute.reference.is_empty() { Some(attribute) } else { passed };
            attributes.extend(value.map(|value| (attribute.name.as_str(), value)));
        }
        if let Some(function) = self.translation.functions.called_by(stored) {
            attributes.extend(function.defaults.iter().map(|default| (default.name.as_str(), default)));
            let opset = standard_opset(&function.opsets)?.unwrap_or(self.opset);
            let mut scope = Scope { outer: None, arguments: &attributes, opset, ..self.inner()? };
            for (position, name) in function.inputs.iter().enumerate() {
                let source = stored.inputs.get(position).and_then(|name| self.source(name));
                scope.define(name, inputs.get(position).cloned().flatten(), source)?;
            }
            return scope.nodes(&function.nodes, function.outputs.iter());
        }
        let operator = ops::find(&stored.full_operator()).ok_or_else(|| unsupported(stored.full_operator()))?;
        let node = Node::new(&self.translation.emitter, self.opset, self, stored, inputs, attributes);
        let results = operator.translate(&node)?;
        node.check_all_was_read()?;
        ops::through_integers(&node, operator, results)
    }
}

impl Surroundings for Scope<'_, '_> {
    fn run(&self, graph: &proto::Graph, inputs: &[Val]) -> Result<Vec<Val>> {
        if graph.inputs.len() != inputs.len() {
            return Err(invalid(format!("a subgraph has {} inputs, and needs {}", graph.inputs.len(), inputs.len())));
        }
        self.spend(1 + inputs.len())?;
        let mut scope = self.inner()?;
        for (port, input) in graph.inputs.iter().zip(inputs) {
            scope.define(&port.name, Some(input.clone()), None)?;
        }
        scope.graph(graph)
    }

    fn tensor(&self, stored: &proto::Tensor) -> Result<Val> {
        let (tensor, element) = weights::decode(stored, &mut **self.translation.files.borrow_mut())?;
        self.translation.emitter.note_weights(tensor.element_count());
        Ok(self.translation.emitter.constant(tensor, element))
    }

    fn known(&self) -> &Notes {
        &self.translation.known
    }

    fn source(&self, name: &str) -> Option<String> {
        self.entry(name)?.1.clone()
    }
}
