//! Gives each op of the IR its run-time checks and its loop nests.
//!
//! Each op becomes nests of its own. Fusing them is the business of `plan`.

mod blocks;
mod bytes;
mod checks;
mod compute;
mod control;
mod convolution;
mod indexing;
mod lines;
mod pool;
mod shape;
mod state;
mod transposed;
mod window;

use crate::diagnostics::Sources;
use crate::forms::structured::{self, Along, Builder, Operand, Places, Printing};
use crate::ir::{
    self, IRModule, Op, Type, composite_ops, control_ops, elementwise_ops, simple_ops, statement_ops, transform_ops,
};
use crate::numerics;
use crate::numerics::composite::{self, TensorOps};
use rustc_hash::{FxHashMap, FxHashSet};

/// `module` is verified, autodiff has run, and nothing calls an entry.
pub fn lower(module: &IRModule, sources: &Sources, places: Places) -> structured::Module {
    let state = &state::State::new(module);
    let lower_function = |id: ir::FuncId| {
        let source = module.function(id);
        let (out, values) = (Builder::new(source.name.clone()), vec![0.into(); source.types.len()]);
        Lowering {
            module,
            id,
            state,
            source,
            sources,
            places,
            out,
            values,
            without_odd_nans: FxHashSet::default(),
            narrow: FxHashMap::default(),
            op_name: "",
            updates_state: false,
        }
        .function()
    };
    structured::Module { functions: module.ids().map(lower_function).collect() }
}

/// A check is certain to fail, so the rest of the region never runs. Its shapes may well contradict each other.
struct Unreachable;

type Lowered<T = Operand> = Result<T, Unreachable>;

struct Lowering<'a> {
    module: &'a IRModule,
    id: ir::FuncId,
    state: &'a state::State,
    source: &'a ir::Function,
    sources: &'a Sources,
    places: Places,
    out: Builder,
    /// By value of `source`.
    values: Vec<Operand>,
    /// The tensors whose NaNs are all the canonical one already.
    without_odd_nans: FxHashSet<Operand>,
    narrow: FxHashMap<Operand, bytes::Narrow>,
    /// Of the instruction in hand, for messages.
    op_name: &'static str,
    /// Whether the instruction in hand stores into state, which must get no NaN but the canonical one.
    updates_state: bool,
}

impl Lowering<'_> {
    fn inst(&mut self, inst: &ir::Inst) -> Lowered<Vec<Operand>> {
        (self.out.span, self.op_name) = (inst.span, inst.op.name());
        self.updates_state =
            inst.results.first().is_some_and(|&result| self.state.updates.contains(&(self.id, result)));
        let args: Vec<_> = inst.args.iter().map(|arg| self.values[arg.index()]).collect();
        let mut print = |form, text: &[String]| {
            Ok(self.out.push(
                structured::Op::Print { form, text: text.to_vec(), values: args.clone() },
                Vec::new(),
                &[],
            ))
        };
        match &inst.op {
            Op::Print { text } => print(Printing::Line, text),
            Op::Write { text } => print(Printing::Text, text),
            Op::WriteError { text } => print(Printing::Error, text),
            Op::WriteBytes => print(Printing::Bytes, &[String::new(), String::new()]),
            Op::Assert { code, text } => {
                self.check_text(args[0], *code, text.clone(), args[1..].to_vec()).map(|()| Vec::new())
            }
            Op::Call { callee } => Ok(self.call(*callee, &args)),
            Op::If | Op::For | Op::While => Ok(self.control(inst, &args)),
            Op::Keep | Op::CustomVjp { .. } | transform_ops!() => {
                unreachable!("a pass has removed `{}`", inst.op.name())
            }
            simple_ops!() | composite_ops!() => Ok(vec![self.pure(&inst.op, &args)?]),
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
                let constant =
                    value.as_scalar().map_or_else(|| self.out.constant_tensor(value.clone()), Operand::Const);
                self.note_constant(constant, value);
                Ok(constant)
            }
            Op::StopGradient | Op::Watch | Op::Checkpoint { .. } => Ok(args[0]),
            elementwise_ops!() => self.elementwise(op, args).inspect(|&result| {
                if let Op::Cast { .. } = op {
                    self.note_cast(result, args[0]);
                }
            }),
            Op::Reduce { kind, axes, keepdims } => self.reduce(*kind, args[0], axes, *keepdims),
            &Op::CumSum { axis, reverse } => {
                self.along(if reverse { Along::SumBackwards } else { Along::Sum }, axis, args)
            }
            &Op::CumProd { axis } => self.along(Along::Product, axis, args),
            &Op::Recurrence { axis, reverse } => {
                self.along(if reverse { Along::RecurrenceBackwards } else { Along::Recurrence }, axis, args)
            }
            &Op::Sort { axis } => self.along(Along::Sort, axis, args),
            &Op::ArgSort { axis } => self.argsort(args[0], axis),
            Op::TopK { .. } => self.top_k(args[0], sizes[0]),
            Op::Matmul | Op::Dot => self.product(args[0], args[1]),
            &Op::BlockPanels { format } => self.block_panels(args[0], format),
            &Op::BlockRows { format } => self.block_rows(args[0], args[1], format),
            &Op::BlockMatmul { format } => self.block_matmul(args[0], args[1], format),
            Op::PagedAttention => self.paged_attention(args),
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
            Op::Conv { window } => self.conv(args[0], args[1], window),
            Op::ConvTranspose { window, .. } => self.conv_transpose(args[0], args[1], &sizes, window),
            Op::ConvGradFilter { window, .. } => self.conv_grad_filter(args[0], args[1], &sizes, window),
            Op::Conv2d { .. } | Op::Conv2dGradInput { .. } | Op::Conv2dGradFilter { .. } => {
                let dynamic = op.extents().iter().zip(&sizes).filter(|(extent, _)| extent.is_none());
                self.pure(
                    &op.over_any_axes(),
                    &Vec::from_iter(args.iter().chain(dynamic.map(|(_, size)| size)).copied()),
                )
            }
            Op::MaxPool { pool } => self.max_pool(args[0], pool),
            Op::MaxPoolGrad { pool } => self.max_pool_grad(args[0], args[1], pool),
            Op::MaxPoolPick { pool } => self.max_pool_pick(args[0], args[1], pool),
            Op::AvgPool { pool } => self.avg_pool(args[0], pool),
            Op::AvgPoolGrad { pool, .. } => self.avg_pool_grad(args[0], &sizes, pool),
            composite_ops!() | transform_ops!() | statement_ops!() | control_ops!() => {
                unreachable!("`{}` is not a simple op with one result", op.name())
            }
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
