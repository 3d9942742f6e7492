//! The axioms of the built-in plugins, as ops of the IR.

mod dual;
mod map_reduce;
mod matcher;
mod matrix;
mod pullback;
mod scan;
mod second_run;

use super::Body;
use super::layout::{Aggregate, aggregate};
use crate::diagnostics::Code;
use crate::front::mim::graph::{Built, Def, World};
use crate::front::mim::plugins::{Call, IntegerOp, MathOp, TensorOp, tensor_type};
use crate::ir::{Op, Type, Unary, Value};

impl Body<'_, '_> {
    pub(super) fn annex(&mut self, def: Def, call: &Call, types: &[Type]) -> Built<Vec<Value>> {
        let value = match (call.axiom.plugin(), &*call.axiom.tag) {
            (_, "%core.pe") => return self.value(call.last()),
            (_, "%core.pe.is_closed") => Some(self.builder.scalar(false)),
            (_, "%core.nat" | "%core.ncmp") => Some(self.natural(call)?),
            ("core", _) => IntegerOp::of(self.world_mut(), call)?
                .map(|(op, operands)| self.integer(call, op, operands))
                .transpose()?,
            ("math", _) => MathOp::of(self.world_mut(), call)?.map(|(op, _)| self.math(op, call)).transpose()?,
            (_, "%tensor.elements") => return self.elements(call),
            ("tensor", _) => self.tensor(call, &types[0])?,
            ("autodiff", _) => return self.autodiff(def, call),
            ("matrix", _) => return self.matrix(def, call),
            (_, "%regex.match") => return self.match_array(call),
            ("refly", _) => {
                return Err(self
                    .world()
                    .error(Code::ASSERTION, format!("`{}` is still undecided in compiled code", call.axiom.name)));
            }
            _ => None,
        };
        value.map(|value| vec![value]).ok_or_else(|| self.opaque(def))
    }

    fn math(&mut self, op: MathOp, call: &Call) -> Built<Value> {
        let operands = self.value(call.last())?;
        match op {
            MathOp::Elementwise(op) => self.builder.op(op, &operands),
            MathOp::Library => self.library_math(call, &operands),
            MathOp::Compare(relation @ ..8) => self.relation(relation, operands[0], operands[1]),
            MathOp::Compare(relation) => {
                let opposite = self.relation(!relation, operands[0], operands[1])?;
                self.builder.op(Op::Unary(Unary::Not), &[opposite])
            }
        }
    }

    fn tensor(&mut self, call: &Call, ty: &Type) -> Built<Option<Value>> {
        let Some((shape, element)) = tensor_type(self.world_mut(), call.ty)? else { return Ok(None) };
        let (op, operands) = match call.axiom.word() {
            "randn" => (Op::Randn { dtype: ty.dtype, shape: ty.shape.clone() }, self.value(call.last())?),
            "from" => (Op::Reshape { shape: ty.shape.clone() }, self.flat_elements(call.last(), element)?),
            _ => {
                let Some((op, _)) = TensorOp::of(self.world_mut(), call)? else { return Ok(None) };
                let Some(ir_op) = op.op(self.world()) else {
                    return Ok(None);
                };
                let sizes = if ir_op.extents().is_empty() { Vec::new() } else { self.extents(&op.list)?.1 };
                let mut operands = [self.value(call.last())?, sizes].concat();
                for operand in operands.iter_mut().filter(|_| ir_op.room_for_bytes().is_some()) {
                    if self.builder.ty(*operand).dtype != ty.dtype {
                        *operand = self.builder.op(Op::Cast { dtype: ty.dtype }, &[*operand])?;
                    }
                }
                return self.builder.op(ir_op, &operands).map(Some);
            }
        };
        let operands = [operands, self.extents(&shape)?.1].concat();
        self.builder.op(op, &operands).map(Some)
    }

    /// An array of numbers as one tensor.
    fn flat_elements(&mut self, array: Def, element: Def) -> Built<Vec<Value>> {
        let (values, ty) = (self.value(array)?, self.world().ty(array));
        match aggregate(self.world(), ty) {
            _ if values.is_empty() => self.zeros(element).and_then(|zero| {
                Ok(vec![self.builder.op(Op::Broadcast { axes: vec![0], sizes: vec![Some(0)] }, &zero)?])
            }),
            Some(Aggregate::Stacked(..)) => Ok(values),
            _ => self.stack(&values.chunks(1).map(<[Value]>::to_vec).collect::<Vec<_>>()),
        }
    }

    fn elements(&mut self, call: &Call) -> Built<Vec<Value>> {
        let (tensor, count) =
            (self.scalar(call.last())?, self.world_mut().apply_annex("%tensor.count", &call.arguments[..2])?);
        let (shape, dynamic) = self.extents(&[count])?;
        let flat = self.builder.op(Op::Reshape { shape: shape.clone() }, &[vec![tensor], dynamic].concat())?;
        if let Some(Aggregate::Stacked(..)) = aggregate(self.world(), call.ty) {
            return Ok(vec![flat]);
        }
        let element = |position| {
            let position = self.builder.scalar(position);
            Ok(self.row(&[flat], position)?[0])
        };
        (0..shape[0].unwrap_or(0)).map(element).collect()
    }
}

/// A variable that nothing binds.
fn unknown(world: &mut World, ty: Def) -> Def {
    let binder = world.open_lambda("point", ty);
    world.var(binder)
}
