//! A function while it is written: where its variables are, and the blocks that are still open.

use super::writer::Writer;
use crate::forms::lir::{self, Operand, Ty, Var};
use crate::ir::Scalar;
use crate::mlir::ops::{Cursor, Symbol, Value};
use crate::mlir::scalar::{Level, ScalarWriter};
use melior::ir::{Block, Region, Type, ValueLike};
use rustc_hash::FxHashMap;

/// Marks the index of a `getelementptr` as its operand.
const DYNAMIC_INDEX: i32 = i32::MIN;

pub enum Home<'c> {
    Value(Option<Value<'c>>),
    Slot(Value<'c>),
    /// So many words from an address.
    Word(Value<'c>, i64),
}

/// Whether the statement after this one can be reached.
#[derive(Clone, Copy, PartialEq)]
pub enum Flow {
    GoesOn,
    Ends,
}

/// A block that is added to the function once all jumps to it are known, if there are any.
pub struct Label<'c> {
    pub block: Block<'c>,
    pub is_reached: bool,
}

impl<'c> Label<'c> {
    pub fn new() -> Label<'c> {
        Label { block: Block::new(&[]), is_reached: false }
    }

    pub fn jump(&mut self, from: Cursor<'c>) -> Flow {
        self.is_reached = true;
        from.op("llvm.br", &[]).successors(&[&self.block]).append();
        Flow::Ends
    }
}

pub struct FunctionWriter<'c, 'w> {
    pub module: &'w Writer<'c, 'w>,
    pub function: &'w lir::Function,
    pub region: Region<'c>,
    /// In the first block, which has only the slots and the constants.
    pub entry: Cursor<'c>,
    pub at: Cursor<'c>,
    pub homes: Vec<Home<'c>>,
    pub constants: FxHashMap<(Scalar, u8), Value<'c>>,
    /// The loops around the cursor.
    pub loops: Vec<OpenLoop<'c>>,
}

pub struct OpenLoop<'c> {
    pub head: Cursor<'c>,
    pub exit: Label<'c>,
    pub may_unroll: bool,
}

impl<'c> FunctionWriter<'c, '_> {
    pub fn scalars(&self, lanes: u8) -> ScalarWriter<'c> {
        ScalarWriter { at: self.at, level: Level::Llvm, lanes }
    }

    pub fn ty(&self, ty: Ty) -> Type<'c> {
        self.scalars(ty.lanes).ty(ty.dtype)
    }

    pub fn read(&mut self, operand: impl Into<Operand>) -> Value<'c> {
        match operand.into() {
            Operand::Const(value, lanes) => {
                let writer = ScalarWriter { at: self.entry, ..self.scalars(lanes) };
                *self.constants.entry((value, lanes)).or_insert_with(|| writer.constant(value))
            }
            Operand::Var(var) => match (self.slot(var), &self.homes[var.index()]) {
                (Some(slot), _) => self.at.op("llvm.load", &[slot]).value(self.ty(self.function.ty(var.into()))),
                (None, &Home::Value(Some(value))) => value,
                _ => unreachable!("its one assignment comes first"),
            },
        }
    }

    pub fn slot(&mut self, var: Var) -> Option<Value<'c>> {
        match self.homes[var.index()] {
            Home::Value(_) => None,
            Home::Slot(slot) => Some(slot),
            Home::Word(block, word) => Some(self.advance(block, word.into(), 8)),
        }
    }

    pub fn read_all(&mut self, operands: &[Operand]) -> Vec<Value<'c>> {
        operands.iter().map(|&operand| self.read(operand)).collect()
    }

    /// A vector whose first lanes are these.
    pub fn pack(&mut self, values: &[Value<'c>], ty: Ty) -> Value<'c> {
        if ty.lanes == 1 {
            return values[0];
        }
        let start = self.at.op("llvm.mlir.poison", &[]).value(self.ty(ty));
        (0i64..).zip(values).fold(start, |vector, (lane, &value)| {
            let lane = self.read(lane);
            self.at.op("llvm.insertelement", &[vector, value, lane]).value(vector.r#type())
        })
    }

    pub fn splat(&mut self, value: Value<'c>, ty: Ty) -> Value<'c> {
        let first = self.pack(&[value], ty);
        if ty.lanes == 1 {
            return first;
        }
        let mask = vec![0i32; ty.lanes.into()];
        self.at.op("llvm.shufflevector", &[first, first]).attr("mask", &*mask).value(first.r#type())
    }

    /// Room in the frame for so many values.
    pub fn allocate(&mut self, ty: Type<'c>, count: i64, align: Option<i64>) -> Value<'c> {
        let count = self.read(count);
        let op = self.entry.op("llvm.alloca", &[count]).attr("elem_type", ty).optional("alignment", align);
        op.value(self.module.pointer_type())
    }

    pub fn assign(&mut self, var: Var, value: Value<'c>) {
        debug_assert_eq!(value.r#type(), self.ty(self.function.ty(var.into())), "in {}", self.function.name);
        match self.slot(var) {
            None => self.homes[var.index()] = Home::Value(Some(value)),
            Some(slot) => self.at.op("llvm.store", &[value, slot]).append(),
        }
    }

    /// `pointer + index * scale`.
    pub fn advance(&mut self, pointer: Value<'c>, index: Operand, scale: u8) -> Value<'c> {
        if index.as_int() == Some(0) {
            return pointer;
        }
        let args = [pointer, self.read(index)];
        let op = self.at.op("llvm.getelementptr", &args).attr("elem_type", self.at.integer_type(8 * u32::from(scale)));
        op.attr("rawConstantIndices", &[DYNAMIC_INDEX][..]).value(pointer.r#type())
    }
}

/// Calls the function of this name, or else the first of `args`.
pub fn call<'c>(at: Cursor<'c>, name: Option<&str>, args: &[Value<'c>], result: Option<Type<'c>>) -> Option<Value<'c>> {
    let op = at.op("llvm.call", args).optional("callee", name.map(Symbol)).segments(&[args.len(), 0]);
    op.attr("op_bundle_sizes", &[0i32; 0][..]).values(result.as_slice()).pop()
}
