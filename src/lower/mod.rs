//! Gives each op of the IR its run-time checks and its loop nests.
//!
//! Each op becomes nests of its own. Fusing them is the business of `kernels`.

mod checks;
mod compute;
mod control;
mod convolution;
mod indexing;
mod pool;
mod shape;

use crate::diagnostics::Sources;
use crate::ir::{self, IRModule, Op, Type};
use crate::numerics;
use crate::numerics::composite::{self, TensorOps};
use crate::passes;
use crate::structured::{self, Builder, Operand};

/// `module` is verified, and autodiff has run. Run-time messages name a line if `sources` has it, else the function.
pub fn lower(module: &IRModule, sources: &Sources) -> structured::Module {
    let mut module = module.clone();
    passes::prepare(&mut module);
    let lower_function = |source: &ir::Function| {
        let (out, values) = (Builder::new(source.name.clone()), vec![0.into(); source.types.len()]);
        Lowering { module: &module, source, sources, out, values, op_name: "" }.function()
    };
    structured::Module { functions: module.functions.iter().map(lower_function).collect() }
}

/// A check is certain to fail, so the rest of the region never runs. Its shapes may well contradict each other.
struct Unreachable;

type Lowered<T = Operand> = Result<T, Unreachable>;

struct Lowering<'a> {
    module: &'a IRModule,
    source: &'a ir::Function,
    sources: &'a Sources,
    out: Builder,
    /// By value of `source`.
    values: Vec<Operand>,
    /// Of the instruction in hand, for messages.
    op_name: &'static str,
}

impl Lowering<'_> {
    fn inst(&mut self, inst: &ir::Inst) -> Lowered<Vec<Operand>> {
        (self.out.span, self.op_name) = (inst.span, inst.op.name());
        let args: Vec<_> = inst.args.iter().map(|arg| self.values[arg.index()]).collect();
        match &inst.op {
            Op::Print { text } => {
                Ok(self.out.push(structured::Op::Print { text: text.clone(), values: args }, Vec::new(), &[]))
            }
            Op::Assert { code, text } => {
                self.check_text(args[0], *code, text.clone(), args[1..].to_vec()).map(|()| Vec::new())
            }
            Op::Call { callee } => Ok(self.call(*callee, &args)),
            Op::If | Op::For | Op::While => Ok(self.control(inst, &args)),
            op => Ok(vec![self.pure(op, &args)?]),
        }
    }

    fn pure(&mut self, op: &Op, args: &[Operand]) -> Lowered {
        if let &(Op::ArgMax { axis } | Op::ArgMin { axis }) = op {
            self.check_at_least(self.out.extents(args[0])[axis], 1, "the axis is empty")?;
        }
        if let Some(result) = composite::decompose(self, op, args) {
            return result;
        }
        let (args, dynamic) = args.split_at(args.len() - op.dynamic_extent_count());
        let mut dynamic = dynamic.iter().copied();
        let sizes: Vec<_> =
            op.extents().iter().filter_map(|extent| extent.map(Operand::from).or_else(|| dynamic.next())).collect();
        for &size in &sizes {
            self.check_at_least(size, 0, "an extent is negative")?;
        }
        match op {
            Op::Const { value } => {
                Ok(value.as_scalar().map_or_else(|| self.out.constant_tensor(value.clone()), Operand::Const))
            }
            Op::StopGradient | Op::Watch => Ok(args[0]),
            Op::Unary(_) | Op::Binary(_) | Op::Compare(_) | Op::Where | Op::Cast { .. } => self.elementwise(op, args),
            Op::Reduce { kind, axes, keepdims } => self.reduce(*kind, args[0], axes, *keepdims),
            Op::Matmul | Op::Dot => self.product(args[0], args[1]),
            Op::Arange { .. } => self.arange(&sizes),
            Op::Rand { dtype, .. } | Op::Randn { dtype, .. } => self.random(op, *dtype, args[0], &sizes),
            Op::Dim { axis } => Ok(self.out.extents(args[0])[*axis]),
            Op::Transpose { permutation } => Ok(self.transpose(args[0], permutation)),
            Op::Reshape { .. } => self.reshape(args[0], sizes),
            Op::CheckShape { .. } => self.check_shape(args[0], &sizes),
            Op::Broadcast { axes, .. } => self.broadcast(args[0], axes, &sizes),
            Op::Unsqueeze { axes } => self.broadcast(args[0], axes, &vec![1.into(); axes.len()]),
            Op::Squeeze { axes } => self.squeeze(args[0], axes),
            Op::Concat { axis } => self.concat(args, *axis),
            Op::Slice { axes, .. } => self.slice(args[0], axes, &args[1..], &sizes),
            Op::UpdateSlice { axes } => self.update_slice(args[0], args[1], axes, &args[2..]),
            Op::Gather { axis } => self.gather(args[0], args[1], *axis),
            Op::ScatterAdd { axis } => self.scatter_add(args[0], args[1], args[2], *axis),
            Op::TakeAlongAxis { axis } => self.take_along_axis(args[0], args[1], *axis),
            Op::AddAlongAxis { axis } => self.add_along_axis(args[0], args[1], args[2], *axis),
            Op::Conv2d { strides, padding } => self.conv(args[0], args[1], *strides, *padding),
            Op::Conv2dGradInput { strides, padding, .. } => {
                self.conv_grad_input(args[0], args[1], &sizes, *strides, *padding)
            }
            Op::Conv2dGradFilter { strides, padding, .. } => {
                self.conv_grad_filter(args[0], args[1], &sizes, *strides, *padding)
            }
            Op::MaxPool { pool } => self.max_pool(args[0], pool),
            Op::MaxPoolGrad { pool } => self.max_pool_grad(args[0], args[1], pool),
            Op::MaxPoolPick { pool } => self.max_pool_pick(args[0], args[1], pool),
            Op::AvgPool { pool } => self.avg_pool(args[0], pool),
            Op::AvgPoolGrad { pool, .. } => self.avg_pool_grad(args[0], &sizes, pool),
            _ => unreachable!("`{}` is not a simple op with one result", op.name()),
        }
    }
}

impl TensorOps for Lowering<'_> {
    type Value = Operand;
    type Error = Unreachable;

    fn ty(&self, value: &Operand) -> Type {
        self.out.ty(*value)
    }

    fn op(&mut self, op: Op, args: &[Operand]) -> Lowered {
        self.pure(&op, args)
    }

    fn decay(&mut self, &x: &Operand) -> Lowered {
        let extents = self.out.extents(x);
        Ok(self.out.map(&extents, |nest| {
            let element = nest.load_along(x, 0..extents.len());
            numerics::decay(&mut nest.body, element)
        }))
    }
}

/// An operand of rank 1 or more.
fn tensor(operand: Operand) -> ir::Value {
    operand.as_value().expect("only scalars are constant operands")
}
