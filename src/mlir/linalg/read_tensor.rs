//! Reads the ops of `tensor`. A tensor of rank 0 is its element.

use super::reader::{Known, Pending, Read, Reader, type_of, unknown_op};
use crate::forms::structured::{Op, Operand};
use crate::ir::Type;
use crate::mlir::ffi;
use crate::mlir::ops::{self, DYNAMIC, Op as MlirOp, Value as MlirValue};

impl Reader<'_> {
    pub fn tensor_op(&mut self, op: MlirOp, args: &[MlirValue], ty: Type) -> Read<Known> {
        let result = match &ffi::op_name(op)["tensor.".len()..] {
            "empty" => return Ok(self.pending(ty, args, &[])),
            "from_elements" => return Ok(self.pending(ty, &[], args)),
            "extract" if type_of(args[0])?.rank() == 0 => return Ok(self.known(args[0]).clone()),
            "reshape" => {
                let Known::Pending(Pending { listed, .. }) = self.known(args[1]).clone() else {
                    return Err(unknown_op(op));
                };
                let reshape = Op::Reshape(self.tensor(args[0]), listed.clone());
                return Ok(Known::Operand(self.emit_sized(reshape, &listed, &ty).into()));
            }
            "dim" => {
                let axis = self.operand(args[1]).as_int().ok_or_else(|| unknown_op(op))? as usize;
                if let Known::Pending(pending) = self.known(args[0]) {
                    return Ok(Known::Operand(pending.extents[axis]));
                }
                Op::Dim(self.tensor(args[0]), axis)
            }
            "extract" => Op::Extract(self.tensor(args[0]), self.operands(&args[1..])),
            "cast" => Op::Cast(self.tensor(args[0])),
            "insert" => {
                let (source, target, starts) = (self.operand(args[0]), self.tensor(args[1]), self.operands(&args[2..]));
                Op::Insert { target, source, steps: vec![1.into(); starts.len()], starts }
            }
            "extract_slice" | "insert_slice" => return Ok(self.slice(op, args, ty)),
            _ => return Err(unknown_op(op)),
        };
        Ok(Known::Operand(self.emit(result, ty).into()))
    }

    fn pending(&mut self, ty: Type, dynamic: &[MlirValue], listed: &[MlirValue]) -> Known {
        let shape = Vec::from_iter(ty.shape.iter().map(|extent| extent.unwrap_or(DYNAMIC)));
        Known::Pending(Pending { ty, extents: self.merge(&shape, dynamic), listed: self.operands(listed) })
    }

    /// A list whose dynamic entries are the first of `values`.
    fn merge(&mut self, list: &[i64], values: &[MlirValue]) -> Vec<Operand> {
        let mut values = values.iter();
        let mut next = || self.operand(*values.next().expect("the op is verified"));
        list.iter().map(|&entry| if entry == DYNAMIC { next() } else { entry.into() }).collect()
    }

    fn slice(&mut self, op: MlirOp, args: &[MlirValue], ty: Type) -> Known {
        let inserts = ffi::op_name(op) == "tensor.insert_slice";
        let mut rest = &args[1 + usize::from(inserts)..];
        let [(starts, dynamic_starts), (extents, dynamic_extents), (steps, dynamic_steps)] =
            ["static_offsets", "static_sizes", "static_strides"].map(|name| {
                let list = ops::attribute(op, name).and_then(ops::integers).unwrap_or_default();
                let dynamic = rest.split_off(..list.iter().filter(|&&entry| entry == DYNAMIC).count());
                (list, dynamic.unwrap_or_default())
            });
        let (starts, steps) = (self.merge(&starts, dynamic_starts), self.merge(&steps, dynamic_steps));
        let source = self.tensor(args[0]);
        let result = if inserts {
            let target = self.tensor(args[1]);
            self.emit(Op::Insert { target, source: source.into(), starts, steps }, ty)
        } else {
            let sizes = self.merge(&extents, dynamic_extents);
            self.emit_sized(Op::Slice { source, starts, sizes: sizes.clone(), steps }, &sizes, &ty)
        };
        Known::Operand(result.into())
    }
}
