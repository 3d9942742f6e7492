//! One node as its operator sees it. What the operator never asks for is refused, since it might change the result.

use super::element::Element;
use super::errors::{Result, error, invalid, unsupported};
use super::proto::{self, Attribute, Kind};
use super::tensors::{Emitter, Notes, Val};
use crate::diagnostics::Code;
use crate::ir::MAX_WINDOW_ATTRIBUTE;
use std::cell::Cell;

/// The graph around a node.
pub trait Surroundings {
    fn run(&self, graph: &proto::Graph, inputs: &[Val]) -> Result<Vec<Val>>;
    fn tensor(&self, stored: &proto::Tensor) -> Result<Val>;
    /// The input of the model that a value of this name comes from.
    fn source(&self, name: &str) -> Option<String>;
    fn known(&self) -> &Notes;
}

pub struct Node<'a> {
    pub emitter: Emitter,
    /// That of the standard domain.
    pub opset: i64,
    pub surroundings: &'a dyn Surroundings,
    stored: &'a proto::Node,
    /// Each with whether it has been read.
    inputs: Vec<(Option<Val>, Cell<bool>)>,
    attributes: Vec<(&'a str, &'a Attribute, Cell<bool>)>,
}

impl<'a> Node<'a> {
    pub fn new(
        emitter: &Emitter,
        opset: i64,
        surroundings: &'a dyn Surroundings,
        stored: &'a proto::Node,
        inputs: Vec<Option<Val>>,
        attributes: Vec<(&'a str, &'a Attribute)>,
    ) -> Node<'a> {
        let inputs = inputs.into_iter().map(|input| (input, Cell::new(false))).collect();
        let attributes = attributes.into_iter().map(|(name, value)| (name, value, Cell::new(false))).collect();
        Node { emitter: emitter.clone(), opset, surroundings, stored, inputs, attributes }
    }

    pub fn check_all_was_read(&self) -> Result<()> {
        if let Some((name, ..)) = self.attributes.iter().find(|(.., read)| !read.get()) {
            return Err(unsupported(format!("the attribute `{name}`")));
        }
        let unread = self.inputs.iter().position(|(input, read)| input.is_some() && !read.get());
        unread.map_or(Ok(()), |position| Err(unsupported(format!("input {position}"))))
    }

    /// What another operator, or the same, makes of other inputs and this node's attributes.
    pub fn translate_as(&self, operator: &Operator, inputs: Vec<Option<Val>>) -> Result<Vec<Val>> {
        let attributes = self.attributes.iter().map(|&(name, value, _)| (name, value)).collect();
        let other = Node::new(&self.emitter, self.opset, self.surroundings, self.stored, inputs, attributes);
        let results = operator.translate(&other)?;
        for ((.., read), (.., is_read)) in self.attributes.iter().zip(&other.attributes) {
            read.update(|read| read || is_read.get());
        }
        Ok(results)
    }

    pub fn inputs(&self) -> Vec<Option<Val>> {
        (0..self.inputs.len()).map(|position| self.optional(position)).collect()
    }

    pub fn output_count(&self) -> usize {
        self.stored.outputs.len()
    }

    pub fn wants(&self, output: usize) -> bool {
        self.stored.outputs.get(output).is_some_and(|name| !name.is_empty())
    }

    /// A sequence is no tensor, and stays unread.
    pub fn optional(&self, position: usize) -> Option<Val> {
        let is_sequence = self.inputs.get(position)?.0.as_ref()?.sequence.is_some();
        if is_sequence { None } else { self.value(position) }
    }

    /// A tensor or a sequence.
    pub fn value(&self, position: usize) -> Option<Val> {
        self.inputs.get(position).inspect(|(_, read)| read.set(true))?.0.clone()
    }

    pub fn values_from(&self, first: usize) -> Result<Vec<Val>> {
        (first..self.inputs.len()).map(|at| self.value(at).map_or_else(|| self.input(at), Ok)).collect()
    }

    pub fn input(&self, position: usize) -> Result<Val> {
        self.optional(position)
            .ok_or_else(|| error(Code::ARGUMENT_COUNT, format!("input {position} is missing, or no tensor")))
    }

    pub fn inputs_from(&self, first: usize) -> Result<Vec<Val>> {
        (first..self.inputs.len()).map(|position| self.input(position)).collect()
    }

    /// An input that fixes a rank or an axis.
    pub fn fixed(&self, position: usize) -> Result<Option<Vec<i64>>> {
        let Some(input) = self.optional(position) else { return Ok(None) };
        if input.count().constant() == Some(0) {
            return Ok(Some(Vec::new()));
        }
        if let Some(tensor) = input.tensor() {
            return Ok(Some(tensor.elements().map(|element| element.as_f64() as i64).collect()));
        }
        let name = &self.stored.inputs[position];
        let error = error(Code::CANNOT_INFER, format!("`{name}` fixes a rank or an axis, so it must be known now"));
        Err(match self.surroundings.source(name) {
            Some(input) => error.help(format_args!("give the input a value with `--bind {input}=VALUE`")),
            None => error,
        })
    }

    /// A list that older opsets have as an attribute, and newer ones as an input.
    pub fn fixed_list(&self, name: &str, position: usize) -> Result<Option<Vec<i64>>> {
        self.ints(name).map_or_else(|| self.fixed(position), |list| Ok(Some(list.to_vec())))
    }

    /// Likewise, for a list that may be computed at run time.
    pub fn list(&self, name: &str, position: usize) -> Option<Val> {
        self.ints(name).map(|list| self.emitter.integers(list)).or_else(|| self.optional(position))
    }

    pub fn attribute(&self, name: &str, kind: Kind) -> Option<&'a Attribute> {
        let mut all = self.attributes.iter();
        let (_, attribute, read) = all.find(|(own, attribute, _)| *own == name && attribute.kind == kind as i32)?;
        read.set(true);
        Some(attribute)
    }

    /// For attributes that cannot change the result.
    pub fn ignore(&self, names: &[&str]) {
        self.attributes.iter().filter(|(name, ..)| names.contains(name)).for_each(|(.., read)| read.set(true));
    }

    pub fn optional_int(&self, name: &str) -> Option<i64> {
        self.attribute(name, Kind::Int).map(|attribute| attribute.int)
    }

    pub fn int(&self, name: &str, default: i64) -> i64 {
        self.optional_int(name).unwrap_or(default)
    }

    pub fn flag(&self, name: &str) -> bool {
        self.int(name, 0) != 0
    }

    pub fn required(&self, name: &str) -> Result<i64> {
        self.optional_int(name).ok_or_else(|| missing(name))
    }

    /// A number of things, which is positive and far from overflow.
    pub fn count(&self, name: &str, default: Option<i64>) -> Result<i64> {
        let count = self.optional_int(name).or(default).ok_or_else(|| missing(name))?;
        let is_sane = (1..=MAX_WINDOW_ATTRIBUTE).contains(&count);
        if is_sane { Ok(count) } else { Err(invalid(format!("`{name}` must be from 1 to 2^30"))) }
    }

    pub fn optional_float(&self, name: &str) -> Option<f64> {
        self.attribute(name, Kind::Float).map(|attribute| attribute.float.into())
    }

    pub fn float(&self, name: &str, default: f32) -> f64 {
        self.optional_float(name).unwrap_or(default.into())
    }

    pub fn ints(&self, name: &str) -> Option<&'a [i64]> {
        self.attribute(name, Kind::Ints).map(|attribute| &attribute.ints[..])
    }

    pub fn floats(&self, name: &str) -> Option<&'a [f32]> {
        self.attribute(name, Kind::Floats).map(|attribute| &attribute.floats[..])
    }

    pub fn text(&self, name: &str, default: &'a str) -> &'a str {
        self.attribute(name, Kind::Text).map_or(default, |attribute| str::from_utf8(&attribute.text).unwrap_or("?"))
    }

    /// One of some words, of which the first is the default.
    pub fn choice(&self, name: &str, words: &[&'static str]) -> Result<&'static str> {
        let word = self.text(name, words[0]);
        words.iter().copied().find(|&known| known == word).ok_or_else(|| unsupported(format!("`{name}` = `{word}`")))
    }

    pub fn element(&self, name: &str, default: Element) -> Result<Element> {
        self.optional_int(name).filter(|&number| number != 0).map_or(Ok(default), Element::numbered)
    }

    pub fn tensor(&self, name: &str) -> Result<Option<Val>> {
        let stored = self.attribute(name, Kind::Tensor).and_then(|attribute| attribute.tensor.as_deref());
        stored.map(|stored| self.surroundings.tensor(stored)).transpose()
    }

    pub fn graph(&self, name: &str) -> Result<&'a proto::Graph> {
        self.attribute(name, Kind::Graph).and_then(|attribute| attribute.graph.as_deref()).ok_or_else(|| missing(name))
    }
}

pub fn missing(attribute: &str) -> crate::diagnostics::Diagnostic {
    invalid(format!("the attribute `{attribute}` is missing"))
}

/// A row of the table of operators.
pub struct Operator {
    /// With its domain in front, unless that is the standard one.
    pub name: &'static str,
    translate: Translate,
}

enum Translate {
    One(fn(&Node) -> Result<Val>),
    Several(fn(&Node) -> Result<Vec<Val>>),
}

pub const fn one(name: &'static str, translate: fn(&Node) -> Result<Val>) -> Operator {
    Operator { name, translate: Translate::One(translate) }
}

pub const fn several(name: &'static str, translate: fn(&Node) -> Result<Vec<Val>>) -> Operator {
    Operator { name, translate: Translate::Several(translate) }
}

impl Operator {
    pub fn translate(&self, node: &Node) -> Result<Vec<Val>> {
        match self.translate {
            Translate::One(translate) => Ok(vec![translate(node)?]),
            Translate::Several(translate) => translate(node),
        }
    }
}
