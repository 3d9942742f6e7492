//! Turns the ops on constants into constants.

use crate::interp::fold;
use crate::ir::{Function, Inst, Op, Tensor, Type};

pub fn fold_constants(function: &mut Function) {
    let Function { body, types, .. } = function;
    let mut constants = vec![None; types.len()];
    body.walk_mut(&mut |inst| fold_inst(inst, types, &mut constants));
}

/// Turns the instruction into a constant if it can, and notes its value in `constants` if it is one.
pub fn fold_inst(inst: &mut Inst, types: &[Type], constants: &mut [Option<Tensor>]) {
    let [result] = inst.results[..] else { return };
    let operands: Option<Vec<_>> = inst.args.iter().map(|arg| constants[arg.index()].clone()).collect();
    if let Some(value) = operands.and_then(|operands| fold(&inst.op, &operands, &types[result.index()])) {
        inst.op = Op::Const { value };
        inst.args.clear();
    }
    if let Op::Const { value } = &inst.op {
        constants[result.index()] = Some(value.clone());
    }
}
