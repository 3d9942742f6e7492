//! The halves of plugins that are code: normalizers, which fire when an axiom gets its last argument, and phases.
//! The other halves are the files in `plugins/`.

mod autodiff;
mod foreign;
mod integers;
mod math;
mod matrix;
mod nat;
mod refly;
mod regex;
mod tensor;

pub use integers::{IntegerOp, modulus};
pub use math::{MathOp, float_literal, scalar_dtype};
pub use tensor::{TensorOp, known_extent, tensor_type};

use super::graph::{Built, Def, Kind, Rewriter, World};
use crate::diagnostics::{Code, FileId};

pub const BUILT_IN: [(&str, &str); 9] = [
    ("affine", include_str!("../../../../plugins/affine.mim")),
    ("autodiff", include_str!("../../../../plugins/autodiff.mim")),
    ("core", include_str!("../../../../plugins/core.mim")),
    ("math", include_str!("../../../../plugins/math.mim")),
    ("matrix", include_str!("../../../../plugins/matrix.mim")),
    ("mem", include_str!("../../../../plugins/mem.mim")),
    ("refly", include_str!("../../../../plugins/refly.mim")),
    ("regex", include_str!("../../../../plugins/regex.mim")),
    ("tensor", include_str!("../../../../plugins/tensor.mim")),
];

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
        !self.built_in_files.contains(&file) && BUILT_IN.iter().any(|&(name, _)| name == plugin)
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
