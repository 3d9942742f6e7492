//! A function while it is written: the value of each operand, and the messages that it calls.

use super::lines::Lines;
use super::scalars;
use super::whole::Whole;
use crate::diagnostics::Code;
use crate::forms::structured::{self, Operand, Printing};
use crate::ir::{self, DType, Scalar};
use crate::mlir::ops::{Cursor, Value};
use crate::mlir::session::Session;
use crate::mlir::signs;
use crate::mlir::types::Style;
use indexmap::IndexMap;
use melior::ir::attribute::IntegerAttribute;
use melior::ir::{Attribute, Type};
use rustc_hash::{FxHashMap, FxHashSet};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum MessageKind {
    Check(Code),
    Print(Printing),
}

/// A `Check` or a `Print`. Each is a call of a private function.
#[derive(PartialEq, Eq, Hash)]
pub struct Message<'c, 'm> {
    pub kind: MessageKind,
    pub text: &'m [String],
    pub params: Vec<Type<'c>>,
    pub dtypes: Vec<DType>,
}

pub struct Messages<'c, 'm> {
    /// The names of the program's own functions.
    pub taken: FxHashSet<&'m str>,
    pub names: IndexMap<Message<'c, 'm>, String>,
    pub lines: IndexMap<Lines<'c>, String>,
    pub wholes: IndexMap<Whole<'c>, String>,
}

impl<'c, 'm> Messages<'c, 'm> {
    pub fn name(&mut self, message: Message<'c, 'm>) -> &str {
        let kind = if let MessageKind::Print(form) = message.kind { form.name() } else { "check" };
        let name = self.unused(kind, self.names.len());
        self.names.entry(message).or_insert(name)
    }

    pub fn name_of_lines(&mut self, lines: Lines<'c>) -> &str {
        let name = self.unused(lines.along.name(), self.lines.len());
        self.lines.entry(lines).or_insert(name)
    }

    pub fn name_of_whole(&mut self, whole: Whole<'c>) -> &str {
        let name = self.unused(whole.op.name(), self.wholes.len());
        self.wholes.entry(whole).or_insert(name)
    }

    fn unused(&self, kind: &str, number: usize) -> String {
        let mut name = format!("mind.{kind}.{number}");
        while self.taken.contains(&*name) {
            name.push('_');
        }
        name
    }
}

pub struct Writer<'c, 'm, 'w> {
    pub session: &'c Session<'c>,
    pub module: &'m structured::Module,
    pub function: &'m structured::Function,
    pub messages: &'w mut Messages<'c, 'm>,
    /// Constants go here. An op is appended after all that is inside it, so they come before their uses.
    pub entry: Cursor<'c>,
    /// By value of `function`.
    pub values: Vec<Option<Value<'c>>>,
    /// With whether it is an `index`.
    pub constants: FxHashMap<(Scalar, bool), Value<'c>>,
}

impl<'c> Writer<'c, '_, '_> {
    pub fn ty(&self, ty: &ir::Type) -> Type<'c> {
        Style::Upstream.write(self.entry.context, ty)
    }

    pub fn types(&self, values: &[ir::Value]) -> Vec<Type<'c>> {
        values.iter().map(|&value| self.ty(&self.function.types[value.index()])).collect()
    }

    pub fn dtypes<O: Into<Operand> + Copy>(&self, operands: &[O]) -> Vec<DType> {
        operands.iter().map(|&operand| self.function.ty(operand.into()).dtype).collect()
    }

    pub fn operand(&mut self, operand: impl Into<Operand>) -> Value<'c> {
        match operand.into() {
            Operand::Value(value) => self.values[value.index()].expect("definitions come first"),
            Operand::Const(value) => *self
                .constants
                .entry((value, false))
                .or_insert_with(|| signs::noted(scalars::writer(self.entry).constant(value), value.dtype)),
        }
    }

    pub fn operands(&mut self, operands: &[Operand]) -> Vec<Value<'c>> {
        operands.iter().map(|&operand| self.operand(operand)).collect()
    }

    pub fn index(&mut self, at: Cursor<'c>, operand: Operand) -> Value<'c> {
        let Operand::Const(value) = operand else { return to_index(at, self.operand(operand)) };
        *self.constants.entry((value, true)).or_insert_with(|| {
            let ty = Type::index(at.context);
            let attribute = Attribute::from(IntegerAttribute::new(ty, value.as_i64()));
            self.entry.op("arith.constant", &[]).attr("value", attribute).value(ty)
        })
    }

    /// `leading`, then the operands as indices.
    pub fn with_indices(&mut self, at: Cursor<'c>, leading: &[Value<'c>], operands: &[Operand]) -> Vec<Value<'c>> {
        leading.iter().copied().chain(operands.iter().map(|&operand| self.index(at, operand))).collect()
    }

    pub fn empty(&mut self, at: Cursor<'c>, dtype: DType, extents: &[Operand]) -> Value<'c> {
        let shape = Vec::from_iter(extents.iter().map(|extent| extent.as_int()));
        let dynamic = Vec::from_iter(extents.iter().copied().filter(|extent| extent.as_int().is_none()));
        let ty = Style::Upstream.tensor(at.context, &ir::Type::new(dtype, shape));
        signs::noted(at.op("tensor.empty", &self.with_indices(at, &[], &dynamic)).value(ty), dtype)
    }
}

pub(super) fn to_index<'c>(at: Cursor<'c>, value: Value<'c>) -> Value<'c> {
    at.op("arith.index_cast", &[value]).value(Type::index(at.context))
}

pub(super) fn from_index<'c>(at: Cursor<'c>, value: Value<'c>) -> Value<'c> {
    at.op("arith.index_cast", &[value]).value(at.integer_type(64))
}
