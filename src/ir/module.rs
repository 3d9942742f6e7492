//! Modules, functions, regions and instructions.

use super::{Op, Signature, Type};
use crate::diagnostics::Span;
use rustc_hash::FxHashMap;
use std::fmt;

/// An SSA value of one function.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Value(pub u32);

impl Value {
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "%{}", self.0)
    }
}

/// A position in [`IRModule::functions`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct FuncId(pub u32);

impl FuncId {
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

#[derive(Clone, Debug)]
pub struct Inst {
    pub op: Op,
    pub args: Vec<Value>,
    pub results: Vec<Value>,
    pub regions: Vec<Region>,
    /// For messages only: it takes no part in equality or in the hash.
    pub span: Span,
}

impl Inst {
    /// Visits it and every instruction inside it, each before those inside it.
    pub fn walk<'a>(&'a self, visit: &mut impl FnMut(&'a Inst)) {
        visit(self);
        self.regions.iter().for_each(|region| region.walk(visit));
    }

    /// Whether the op itself may fail a check at run time, or never end. What is in its regions does not count.
    pub fn may_fail(&self, types: &[Type]) -> bool {
        self.op.may_fail(self.args.iter().map(|arg| &types[arg.index()]))
    }

    /// Visits its operands, and every value that its regions use.
    pub fn visit_uses(&self, visit: &mut impl FnMut(Value)) {
        self.args.iter().for_each(|&arg| visit(arg));
        self.regions.iter().for_each(|region| region.visit_uses(visit));
    }
}

impl PartialEq for Inst {
    fn eq(&self, other: &Inst) -> bool {
        (&self.op, &self.args, &self.results, &self.regions) == (&other.op, &other.args, &other.results, &other.regions)
    }
}

/// Straight-line code with one way in and one way out. It sees the values of the regions around it.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Region {
    pub params: Vec<Value>,
    pub insts: Vec<Inst>,
    pub results: Vec<Value>,
}

impl Region {
    /// Visits every instruction at any depth, each before those inside it.
    pub fn walk<'a>(&'a self, visit: &mut impl FnMut(&'a Inst)) {
        self.insts.iter().for_each(|inst| inst.walk(visit));
    }

    /// Its parameters, and the results of its own instructions.
    pub fn definitions(&self) -> impl Iterator<Item = Value> + '_ {
        self.params.iter().chain(self.insts.iter().flat_map(|inst| &inst.results)).copied()
    }

    /// Visits every operand and every returned value, at any depth.
    pub fn visit_uses(&self, visit: &mut impl FnMut(Value)) {
        self.insts.iter().for_each(|inst| inst.visit_uses(visit));
        self.results.iter().for_each(|&result| visit(result));
    }

    /// Replaces operands and returned values, at any depth.
    pub fn rename_uses(&mut self, names: &FxHashMap<Value, Value>) {
        let rename = |value: &mut Value| *value = *names.get(value).unwrap_or(value);
        for inst in &mut self.insts {
            inst.args.iter_mut().for_each(rename);
            inst.regions.iter_mut().for_each(|region| region.rename_uses(names));
        }
        self.results.iter_mut().for_each(rename);
    }

    pub fn walk_mut(&mut self, visit: &mut impl FnMut(&mut Inst)) {
        for inst in &mut self.insts {
            visit(inst);
            inst.regions.iter_mut().for_each(|region| region.walk_mut(visit));
        }
    }
}

/// Arguments, returned values and carried values may be more static than their declared types ([`Type::refines`]).
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Function {
    /// Unique in the module.
    pub name: String,
    pub body: Region,
    pub result_types: Vec<Type>,
    /// By value. Values that have been removed keep their entries.
    pub types: Vec<Type>,
    /// Entries have one. They are the roots of the module.
    pub signature: Option<Signature>,
}

impl Function {
    pub fn ty(&self, value: Value) -> &Type {
        &self.types[value.index()]
    }

    pub fn param_types(&self) -> Vec<Type> {
        self.body.params.iter().map(|&param| self.ty(param).clone()).collect()
    }

    /// The functions that it calls or has as rules, once for each op.
    pub fn callees(&self) -> Vec<FuncId> {
        let mut callees = Vec::new();
        self.body.walk(&mut |inst| callees.extend(inst.op.function()));
        callees
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct IRModule {
    pub functions: Vec<Function>,
}

impl IRModule {
    pub fn add(&mut self, function: Function) -> FuncId {
        self.functions.push(function);
        FuncId(self.functions.len() as u32 - 1)
    }

    pub fn function(&self, id: FuncId) -> &Function {
        &self.functions[id.index()]
    }

    pub fn ids(&self) -> impl DoubleEndedIterator<Item = FuncId> + use<> {
        (0..self.functions.len() as u32).map(FuncId)
    }

    pub fn entries(&self) -> impl Iterator<Item = (FuncId, &Function, &Signature)> {
        self.ids().zip(&self.functions).filter_map(|(id, function)| Some((id, function, function.signature.as_ref()?)))
    }

    pub fn entry(&self, name: &str) -> Option<FuncId> {
        self.entries().find(|(_, function, _)| function.name == name).map(|(id, ..)| id)
    }
}
