//! Walks the ops of a function. The other files give it its methods for each dialect.

use super::field::{Axis, Emitter, Field, Raised};
use super::idioms::Idioms;
use super::program::Program;
use super::types::{Declared, refuse};
use crate::diagnostics::{Code, Diagnostic, Span};
use crate::ir::{self, Compare, MAX_NESTING, Size, Symbolic};
use crate::mlir::ffi;
use crate::mlir::ops::{self, Op, Value};
use melior::ir::operation::OperationLike;
use melior::ir::{BlockRef, ValueLike};
use rustc_hash::FxHashMap;
use std::cell::RefCell;

/// One region may become two of the IR's.
const MAX_DEPTH: usize = MAX_NESTING / 2;

/// Gives the results of any op. Ops hold blocks, which hold ops, so the walk is handed this from above.
pub type RaiseOp<'e, 'c> = fn(&mut Raiser<'e, 'c>, Op<'c>, &[Field<'e>]) -> Raised<Vec<Field<'e>>>;

pub struct Raiser<'e, 'c> {
    pub out: &'e Emitter,
    pub program: &'e Program<'c>,
    pub idioms: &'e Idioms,
    /// The loops around the op in hand, if it is in a body that computes one element.
    pub scope: Option<Scope<'e>>,
    /// How some tensors were made, for the ops that can do better with that.
    pub origins: FxHashMap<ir::Value, Origin<'e>>,
    /// The op in hand. It is left there by an error.
    pub current: Op<'c>,
    /// How many calls for each element have been replaced by their bodies.
    pub inlined_calls: usize,
    raise_op: RaiseOp<'e, 'c>,
    values: FxHashMap<usize, Field<'e>>,
    /// The extents that are known here to fit in 32 bits.
    checked_extents: RefCell<Vec<Size>>,
    depth: usize,
}

#[derive(Clone, Default)]
pub struct Scope<'e> {
    /// What `linalg.index` gives.
    pub positions: Vec<Field<'e>>,
    /// The loops that fields may vary along.
    pub loops: Vec<Axis>,
    /// Where the branch in hand is taken, if that varies.
    pub mask: Option<Field<'e>>,
}

#[derive(Clone)]
pub enum Origin<'e> {
    /// Nothing has been written to it but these parts, one behind the other along the axis, which fill these extents.
    Unfinished {
        parts: Vec<Field<'e>>,
        axis: Option<usize>,
        filled: Vec<Size>,
    },
    ZeroPadded {
        source: Field<'e>,
        padding: Vec<[i64; 2]>,
    },
    Listed(Vec<Field<'e>>),
}

pub fn unsupported<T>(op: Op) -> Raised<T> {
    refuse(format!("`{}` is not supported", ffi::op_name(op)))
}

pub fn body<'c>(op: Op<'c>, region: usize) -> Raised<BlockRef<'c, 'c>> {
    ops::body(op, region).map_or_else(|| refuse(format!("a region of `{}` must have one block", ffi::op_name(op))), Ok)
}

impl<'e, 'c> Raiser<'e, 'c> {
    pub fn new(
        out: &'e Emitter,
        program: &'e Program<'c>,
        idioms: &'e Idioms,
        function: Op<'c>,
        raise_op: RaiseOp<'e, 'c>,
    ) -> Self {
        let (origins, values, checked_extents) = Default::default();
        Raiser {
            out,
            program,
            idioms,
            scope: None,
            origins,
            current: function,
            inlined_calls: 0,
            raise_op,
            values,
            checked_extents,
            depth: 0,
        }
    }

    /// Nothing has verified the order of the ops in a region of an unknown op.
    pub fn field(&self, value: Value) -> Raised<Field<'e>> {
        let field = self.values.get(&ops::identity(value)).copied();
        field.map_or_else(|| refuse("an operand is used before it is defined"), Ok)
    }

    /// Gives the operands of the block's terminator.
    pub fn block(&mut self, block: BlockRef<'c, 'c>, args: &[Field<'e>]) -> Raised<Vec<Field<'e>>> {
        if self.depth >= MAX_DEPTH {
            return Err(Diagnostic::error(
                Code::LIMIT,
                Span::NONE,
                format!("regions may nest at most {MAX_DEPTH} deep"),
            ));
        }
        self.define(&ops::arguments(block), args)?;
        let (owner, checked, mut results) = (self.current, self.checked_extents.get_mut().len(), Vec::new());
        self.depth += 1;
        for op in ops::ops_in(block) {
            self.enter(op);
            let args = ops::operands(op).into_iter().map(|value| self.field(value)).collect::<Raised<Vec<_>>>()?;
            if op.next_in_block().is_none() {
                results = args;
            } else {
                let results = (self.raise_op)(self, op, &args)?;
                self.define(&ops::results(op), &results)?;
            }
        }
        self.depth -= 1;
        self.checked_extents.get_mut().truncate(checked);
        self.enter(owner);
        Ok(results)
    }

    /// A block that computes one element, for all of them at once.
    pub fn within(&mut self, scope: Scope<'e>, block: BlockRef<'c, 'c>, args: &[Field<'e>]) -> Raised<Vec<Field<'e>>> {
        let outer = self.scope.replace(scope);
        let results = self.block(block, args);
        self.scope = outer;
        results
    }

    pub fn enter(&mut self, op: Op<'c>) {
        let span = self.program.session.span(op.location());
        self.out.with(|b| b.builder().span = span);
        self.current = op;
    }

    fn define(&mut self, values: &[Value], fields: &[Field<'e>]) -> Raised<()> {
        if values.len() != fields.len() {
            return refuse(format!("{} values are needed here, not {}", fields.len(), values.len()));
        }
        for (&value, &field) in values.iter().zip(fields) {
            let declared = Declared::of(value)?;
            let field = match self.scope {
                _ if declared.dtype != field.dtype() => {
                    return refuse(format!("`{}` does not fit here", value.r#type()));
                }
                Some(_) if declared.shape.is_empty() => field,
                Some(_) => return refuse("a body that computes one element cannot make tensors"),
                None => field.conforming(&declared.shape)?,
            };
            self.values.insert(ops::identity(value), field);
        }
        Ok(())
    }

    /// An index as a size.
    pub fn size(&self, index: Field<'e>) -> Raised<Size> {
        let size = index.linear().and_then(|form| form.as_size().cloned());
        size.map_or_else(|| refuse("a size must be the same for all elements"), Ok)
    }

    /// An index as the extent of a tensor. JAX computes extents in 32 bits, which must then have been enough.
    pub fn extent(&self, index: Field<'e>) -> Raised<Size> {
        let extent = match index.presumed().filter(|form| !form.is_exact && form.factors.is_empty()) {
            Some(form) if self.checked_extents.borrow().contains(&form.offset) => form.offset,
            Some(form) => {
                self.checked_extents.borrow_mut().push(form.offset.clone());
                let holds = index.is(Compare::Eq, self.out.size(&form.offset));
                self.out.check(holds, Code::OUT_OF_BOUNDS, &["an extent does not fit in 32 bits"], &[]);
                form.offset
            }
            None => self.size(index)?,
        };
        if extent.constant().is_some_and(|extent| extent < 0) { refuse("an extent is negative") } else { Ok(extent) }
    }
}
