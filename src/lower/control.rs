//! Functions, calls, branches and loops.

use super::{Lowered, Lowering, Unreachable};
use crate::forms::structured::{Function, Op, Operand, Region};
use crate::ir::{self, DType, FuncId, Scalar, Type};
use crate::numerics;

impl Lowering<'_> {
    pub(super) fn function(mut self) -> Function {
        let source = self.source;
        let params = self.out.open(&source.param_types());
        let mut results = self.body(&source.body, &params);
        if let (Some(_), Ok(results)) = (&source.signature, &mut results) {
            for (result, &value) in results.iter_mut().zip(&source.body.results) {
                if !self.state.results.contains(&(self.id, value)) {
                    *result = self.canonical_nans(*result);
                }
            }
        }
        let body = self.close(results, &source.result_types);
        Function {
            body,
            result_types: source.result_types.clone(),
            signature: source.signature.clone(),
            ..self.out.function
        }
    }

    pub(super) fn call(&mut self, callee: FuncId, args: &[Operand]) -> Vec<Operand> {
        let function = self.module.function(callee);
        let args = self.cast_all(args, &function.param_types());
        self.out.push(Op::Call(callee, args), Vec::new(), &function.result_types)
    }

    pub(super) fn control(&mut self, inst: &ir::Inst, args: &[Operand]) -> Vec<Operand> {
        let types = self.types(&inst.results);
        let (op, regions) = match inst.op.flow() {
            ir::Flow::If => {
                (Op::If(args[0]), inst.regions.iter().map(|branch| self.region(branch, &[], &types)).collect())
            }
            ir::Flow::For => {
                let initial = self.cast_all(&args[2..], &types);
                let params = [&[Type::scalar(DType::I64)], &types[..]].concat();
                (
                    Op::For { start: args[0], end: args[1], initial },
                    vec![self.region(&inst.regions[0], &params, &types)],
                )
            }
            ir::Flow::Straight | ir::Flow::Call(_) => unreachable!("it has no regions"),
            ir::Flow::While => {
                let initial = self.cast_all(args, &types);
                let test = self.region(&inst.regions[0], &types, &[Type::scalar(DType::Bool)]);
                (Op::While(initial), vec![test, self.region(&inst.regions[1], &types, &types)])
            }
        };
        self.out.span = inst.span;
        self.out.push(op, regions, &types)
    }

    fn region(&mut self, region: &ir::Region, params: &[Type], results: &[Type]) -> Region {
        let params = self.out.open(params);
        let values = self.body(region, &params);
        self.close(values, results)
    }

    fn body(&mut self, region: &ir::Region, params: &[Operand]) -> Lowered<Vec<Operand>> {
        self.bind(&region.params, params);
        for inst in &region.insts {
            let results = self.inst(inst)?;
            self.bind(&inst.results, &results);
        }
        Ok(region.results.iter().map(|result| self.values[result.index()]).collect())
    }

    fn close(&mut self, results: Lowered<Vec<Operand>>, types: &[Type]) -> Region {
        let results = results.unwrap_or_else(|Unreachable| types.iter().map(|ty| self.placeholder(ty)).collect());
        let results = self.cast_all(&results, types);
        self.out.close(results)
    }

    fn placeholder(&mut self, ty: &Type) -> Operand {
        if ty.rank() == 0 {
            return Operand::Const(Scalar::int(ty.dtype, 0));
        }
        self.out.empty(ty.dtype, ty.shape.iter().map(|extent| extent.unwrap_or(0).into()).collect()).into()
    }

    pub(super) fn canonical_nans(&mut self, x: Operand) -> Operand {
        let extents = self.out.extents(x);
        if !self.out.ty(x).dtype.is_float() || self.without_odd_nans.contains(&x) {
            return x;
        }
        if extents.is_empty() {
            return numerics::canonical_nan(&mut self.out, x);
        }
        self.out.map(&extents, |nest| {
            let element = nest.load_along(x, 0..extents.len());
            numerics::canonical_nan(&mut nest.body, element)
        })
    }

    fn cast_all(&mut self, values: &[Operand], types: &[Type]) -> Vec<Operand> {
        values.iter().zip(types).map(|(&value, ty)| self.out.cast(value, ty)).collect()
    }

    fn types(&self, values: &[ir::Value]) -> Vec<Type> {
        values.iter().map(|&value| self.source.ty(value).clone()).collect()
    }

    fn bind(&mut self, values: &[ir::Value], lowered: &[Operand]) {
        for (&value, &operand) in values.iter().zip(lowered) {
            let is_source = self.state.sources.contains(&(self.id, value));
            self.values[value.index()] = if is_source { self.canonical_nans(operand) } else { operand };
        }
    }
}
