//! The halves of plugins that are code: normalizers, which fire when an axiom gets its last argument, and phases.
//! The other halves are the files in `plugins/`.

mod autodiff;
mod foreign;
mod integers;
mod math;
pub mod matrix;
mod mem;
mod nat;
mod refly;
pub mod regex;
mod tensor;
mod tuple;
mod vec;

pub use integers::{IntegerOp, modulus};
pub use math::{MathOp, float_dtype, float_literal, scalar_dtype};
pub use mem::{measure, offsets, pointee};
pub use tensor::{TensorOp, known_extent, tensor_type};

use super::graph::{Built, Def, Kind, Rewriter, World};
use crate::diagnostics::{Code, FileId};

macro_rules! files {
    ($($name:literal)*) => { &[$(($name, include_str!(concat!("../../../../plugins/", $name, ".mim")))),*] };
}

pub const BUILT_IN: &[(&str, &str)] = files!(
    "affine" "autodiff" "clos" "compile" "core" "demo" "direct" "math" "matrix" "mem" "opt" "option" "ord" "refly" "regex"
    "tensor" "tuple" "vec"
);

/// Operations on longer arrays are loops at run time.
const MAX_WRITTEN_OUT: u64 = 64;

/// The tag of the axioms that `ccon` and `cfun` declare.
pub const C_FUNCTION: &str = "%";

pub fn built_in(name: &str) -> Option<&'static str> {
    BUILT_IN.iter().find(|&&(own, _)| own == name).map(|&(_, text)| text)
}

#[derive(Clone)]
pub struct Axiom {
    /// As in `%core.nat`, and in full, as in `%core.nat.add`.
    pub tag: String,
    pub name: String,
    /// The position of its sub-tag.
    pub sub: usize,
    curry: usize,
    normalizer: Option<foreign::Rule>,
    phase: Option<foreign::Rule>,
}

impl Axiom {
    /// The last part of its name.
    pub fn word(&self) -> &str {
        self.name.rsplit('.').next().unwrap_or_default()
    }

    pub fn plugin(&self) -> &str {
        self.tag[1..].split('.').next().unwrap_or_default()
    }
}

/// An axiom with all of its arguments.
pub struct Call {
    pub axiom: Axiom,
    pub arguments: Vec<Def>,
    /// What is applied to the last argument.
    pub callee: Def,
    pub ty: Def,
}

impl Call {
    pub fn last(&self) -> Def {
        self.arguments[self.arguments.len() - 1]
    }

    /// The same call with another last argument, if that differs.
    fn with_last(&self, world: &mut World, argument: Def) -> Built<Option<Def>> {
        (argument != self.last()).then(|| world.intern(Kind::App, self.ty, vec![self.callee, argument])).transpose()
    }
}

/// What has been loaded.
#[derive(Default)]
pub struct Plugins {
    foreign: foreign::Registry,
    pub built_in_files: Vec<FileId>,
}

impl Plugins {
    /// The built-in normalizers rely on their axioms' types, so no other file may declare those.
    pub fn is_reserved(&self, plugin: &str, file: FileId) -> bool {
        !self.built_in_files.contains(&file) && built_in(plugin).is_some()
    }

    pub fn load_library(&mut self, path: &std::path::Path) -> Result<(), String> {
        self.foreign.load(path)
    }

    pub fn axiom(&self, tag: &str, name: &str, sub: usize, curry: usize) -> Axiom {
        let (normalizer, phase) = self.foreign.rules(tag);
        Axiom { tag: tag.to_owned(), name: name.to_owned(), sub, curry, normalizer, phase }
    }
}

impl World {
    fn call(&self, ty: Def, callee: Def, argument: Def) -> Option<Call> {
        let (head, mut arguments) = self.head(callee);
        arguments.push(argument);
        let Kind::Axiom(position) = self.kind(head) else { return None };
        let axiom = &self.axioms[position as usize];
        (axiom.curry == arguments.len()).then(|| Call { axiom: axiom.clone(), arguments, callee, ty })
    }

    pub fn as_call(&self, def: Def) -> Option<Call> {
        self.pair(def, Kind::App).and_then(|[callee, argument]| self.call(self.ty(def), callee, argument))
    }

    pub fn as_call_of(&self, def: Def, name: &str) -> Option<Call> {
        self.as_call(def).filter(|call| call.axiom.name == name)
    }

    pub fn apply_annex(&mut self, name: &str, arguments: &[Def]) -> Built {
        let annex = self.annexes.get(name).copied();
        let annex = annex.ok_or_else(|| {
            self.error(Code::UNDEFINED_NAME, format!("this needs `{name}`, whose plugin is not loaded"))
        })?;
        self.apply_all(annex, arguments)
    }

    pub fn normalize(&mut self, ty: Def, callee: Def, argument: Def) -> Built<Option<Def>> {
        if let Some(lambda) = self.as_call_of(callee, "%core.pe.run") {
            return self.reduce(lambda.last(), argument, true);
        }
        let Some(call) = self.call(ty, callee, argument) else { return Ok(None) };
        self.burn_fuel()?;
        if let Some(rule) = &call.axiom.normalizer {
            return rule.run(self, &call);
        }
        match (call.axiom.plugin(), &*call.axiom.tag) {
            (_, "%core.nat" | "%core.ncmp") => nat::normalize(self, &call),
            (_, "%core.pe.is_closed") => self.is_closed(argument).then(|| self.boolean(true)).transpose(),
            (_, "%core.trait" | "%mem.Space") => mem::normalize(self, &call),
            (_, "%compile.is_loaded") => self.is_loaded(argument),
            (_, "%ord.show") => Ok(self.as_call_of(argument, "%ord.hide").map(|hidden| hidden.last())),
            (_, "%core.bitcast") if [ty, self.ty(argument)].iter().any(|&ty| float_dtype(self, ty).is_some()) => {
                if ty == self.ty(argument) { Ok(Some(argument)) } else { math::same_bits(self, &call) }
            }
            ("tuple", _) => tuple::normalize(self, &call),
            ("vec", _) => vec::normalize(self, &call),
            ("core", _) => integers::normalize(self, &call),
            ("refly", _) => refly::normalize(self, &call),
            ("math", _) => math::normalize(self, &call),
            ("tensor", _) => tensor::normalize(self, &call),
            ("autodiff", _) => autodiff::normalize(self, &call),
            ("matrix", _) => matrix::normalize(self, &call),
            ("regex", _) => regex::normalize(self, &call),
            _ => Ok(None),
        }
    }

    fn is_loaded(&mut self, name: Def) -> Built<Option<Def>> {
        let Some(name) = self.is_closed(name).then(|| self.text(name)).transpose()? else { return Ok(None) };
        let prefix = format!("%{name}.");
        self.boolean(self.annexes.keys().any(|annex| annex.starts_with(&prefix))).map(Some)
    }

    /// A string, with `?` for each character that is not known.
    fn text(&mut self, string: Def) -> Built<String> {
        let characters = self.projections(string, self.literal_arity(self.ty(string)).unwrap_or(0))?;
        let bytes = characters.iter().map(|&character| self.literal_value(character).map_or(b'?', |byte| byte as u8));
        Ok(String::from_utf8_lossy(&Vec::from_iter(bytes)).into_owned())
    }

    pub fn axiom_of(&self, def: Def) -> Option<&Axiom> {
        if let Kind::Axiom(position) = self.kind(def) { Some(&self.axioms[position as usize]) } else { None }
    }

    /// What a plugin has written in Mim for a call that its normalizer has left for run time.
    pub fn at_run_time(&mut self, call: &Call) -> Built<Option<Def>> {
        let definition = self.annexes.get(&format!("%{}.run.{}", call.axiom.plugin(), call.axiom.word())).copied();
        definition.map(|definition| self.apply_all(definition, &call.arguments)).transpose()
    }

    /// `%core.nat.add` or another of that tag.
    pub fn natural(&mut self, operation: &str, a: Def, b: Def) -> Built {
        self.tuple(vec![a, b]).and_then(|pair| self.apply_annex(&format!("%core.nat.{operation}"), &[pair]))
    }

    /// The elements of a tuple, if `count` is a literal that is small enough to write them out.
    fn written_out(&mut self, tuple: Def, count: Def) -> Built<Option<Vec<Def>>> {
        let limit = if self.kind(tuple) == Kind::Tuple { u64::MAX } else { MAX_WRITTEN_OUT };
        self.literal_value(count)
            .filter(|&count| count <= limit)
            .map(|count| self.projections(tuple, count))
            .transpose()
    }

    /// Rebuilds what the roots reach, with the plugins' phases.
    pub fn run_phases<'a>(&mut self, roots: impl Iterator<Item = &'a mut Def>) -> Built<()> {
        if self.axioms.iter().all(|axiom| axiom.phase.is_none()) {
            return Ok(());
        }
        let phase = |world: &mut World, ty, callee, argument| match world.call(ty, callee, argument) {
            Some(ref call @ Call { axiom: Axiom { phase: Some(ref rule), .. }, .. }) => rule.run(world, call),
            _ => Ok(None),
        };
        let mut rewriter = Rewriter::running(&phase);
        for root in roots {
            self.span = self.label(*root).span;
            *root = rewriter.rewrite(self, *root)?;
        }
        Ok(())
    }

    /// The elements of a tuple of naturals, if their number is known and is no more than a tensor has axes.
    pub fn list(&mut self, tuple: Def) -> Built<Option<Vec<Def>>> {
        let arity = self.literal_arity(self.ty(tuple)).filter(|&arity| arity <= 2 * crate::ir::MAX_RANK as u64);
        arity.map(|arity| self.projections(tuple, arity)).transpose()
    }

    /// As [`World::list`], for a tuple that may have any type.
    fn naturals(&mut self, tuple: Def) -> Built<Option<Vec<Def>>> {
        Ok(self.list(tuple)?.filter(|list| list.iter().all(|&entry| self.ty(entry) == World::NAT)))
    }
}
