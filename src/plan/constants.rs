//! Turns the constants of a function that has very many into arguments of its kernels.
//!
//! Thousands of nests that differ only in a factor or an offset then share one kernel, which is compiled once.

use crate::forms::structured::{Body, Function, Node, Op, Operand, Region, ScalarOp};
use crate::ir::{Scalar, Type, Value};
use crate::numerics::{MathFn, Prim};
use indexmap::IndexMap;

/// So many different constants stay inside kernels, where they may save an instruction.
const MAX_BUILT_IN: usize = 64;

/// Gives the values that now stand for constants. Nothing in the function defines them.
pub fn pass_constants(function: &mut Function) -> Vec<(Scalar, Value)> {
    let mut constants = Constants { types: &mut function.types, seen: IndexMap::new() };
    constants.region(&mut function.body);
    constants.seen.into_iter().filter_map(|(constant, operand)| Some((constant, operand.as_value()?))).collect()
}

struct Constants<'a> {
    types: &'a mut Vec<Type>,
    seen: IndexMap<Scalar, Operand>,
}

impl Constants<'_> {
    fn region(&mut self, region: &mut Region) {
        for inst in &mut region.insts {
            inst.regions.iter_mut().for_each(|region| self.region(region));
            match &mut inst.op {
                Op::Generic(generic) => self.body(&mut generic.body),
                Op::Slice { starts, .. } | Op::Insert { starts, .. } => {
                    starts.iter_mut().for_each(|start| self.replace(start))
                }
                _ => {}
            }
        }
    }

    /// Strides, integer divisors, shifts and exponents decide which code is quickest, so they stay.
    fn body(&mut self, body: &mut Body) {
        let mut stays = vec![false; body.nodes.len()];
        for (index, (node, dtype)) in body.nodes.iter_mut().enumerate().rev() {
            match node {
                // `Nest::only_cleans_nans` looks for it.
                Node::Outer(Operand::Const(constant)) if constant.as_f64().is_nan() => {}
                Node::Outer(operand) if !stays[index] => self.replace(operand),
                Node::Apply(ScalarOp::Math(MathFn::Pow), args) => stays[args[1].index()] = true,
                Node::Apply(ScalarOp::Prim(Prim::Add | Prim::Sub | Prim::Xor | Prim::Select), _) => {}
                Node::Apply(_, args) if dtype.is_integer() => args.iter().for_each(|arg| stays[arg.index()] = true),
                _ => {}
            }
        }
    }

    /// Planning looks for positions that are 0.
    fn replace(&mut self, operand: &mut Operand) {
        if let Operand::Const(constant) = *operand
            && constant.bits != 0
        {
            let is_built_in = self.seen.len() < MAX_BUILT_IN;
            *operand = *self.seen.entry(constant).or_insert_with(|| {
                if is_built_in {
                    return *operand;
                }
                self.types.push(Type::scalar(constant.dtype));
                Value(self.types.len() as u32 - 1).into()
            });
        }
    }
}
