//! The kernels of language models: products with weights in blocks, and attention over a cache in pages.

mod activations;
mod attention;
mod moves;
mod product;
mod weights;

use super::dots::word_like;
use super::launch::{Launch, Task};
use super::unit::{Scope, Unit};
use super::vectors::splat;
use crate::forms::lir::{Address, Builder, Expr, Operand, Ty};
use crate::forms::structured;
use crate::ir::{DType, Op, Value};
use crate::numerics::Prim;
use crate::numerics::blocks::Layout;

/// These kernels lose by being cut finer than among the threads, unless they run for this many cycles.
const TASK_CYCLES: i64 = 4_000_000;

/// One op with its operands, in the function that launches it.
struct Call<'a> {
    scope: &'a Scope<'a>,
    context: Operand,
    args: &'a [structured::Operand],
    result: Value,
}

/// `scope` has the address of the result.
pub fn launch_whole(
    b: &mut Builder,
    scope: &Scope,
    context: Operand,
    op: &Op,
    args: &[structured::Operand],
    result: Value,
) {
    let (call, elements) = (Call { scope, context, args, result }, scope.product(b, scope.shapes.extents(result)));
    let has_elements = b.lt(0, elements);
    b.if_then(has_elements, |b| {
        if let Op::BlockPanels { format } = *op {
            moves::panels(b, &call, &Layout::of(format));
        } else if let Op::BlockRows { format } = *op {
            moves::rows(b, &call, &Layout::of(format));
        } else if let Op::BlockMatmul { format } = *op {
            product::launch(b, &call, &Layout::of(format));
        } else {
            assert!(*op == Op::PagedAttention, "`{}` has no kernel of its own", op.name());
            attention::launch(b, &call);
        }
    });
}

impl Call<'_> {
    fn arg(&self, nth: usize) -> Operand {
        self.scope.get(self.args[nth])
    }

    fn tensor(&self, nth: usize) -> Value {
        self.args[nth].as_value().expect("a tensor is no constant")
    }

    fn extent(&self, tensor: Value, axis: usize) -> Operand {
        self.scope.get(self.scope.shapes.extents(tensor)[axis])
    }

    /// Runs a kernel that sees nothing but `scalars`.
    fn run<const N: usize>(
        &self,
        b: &mut Builder,
        (name, cycles, scratch): (&'static str, Operand, Operand),
        scalars: [Operand; N],
        kernel: impl FnOnce(&mut Builder, &Task, [Operand; N]),
    ) {
        let (extras, task_cycles) = (scalars.into(), TASK_CYCLES.into());
        let launch = Launch { name, values: Vec::new(), extras, cycles, task_cycles, scratch };
        launch.run(b, self.scope, self.context, |b, _, task| {
            kernel(b, &task, std::array::from_fn(|nth| task.extras[nth]))
        });
    }
}

/// The 32-bit lanes of a vector.
fn lanes_of(unit: &Unit) -> u8 {
    (unit.target.vector_bytes / 4) as u8
}

fn at(base: impl Into<Operand>, offset: usize) -> Address {
    Address::new(base, offset as i32)
}

fn floats(value: f32, lanes: u8) -> Operand {
    Operand::Const(value.into(), lanes)
}

fn load_splat(b: &mut Builder, dtype: DType, lanes: u8, address: Address) -> Operand {
    b.value(Ty { dtype, lanes }, Expr::LoadSplat(address))
}

fn load_floats(b: &mut Builder, stored: DType, lanes: u8, address: Address) -> Operand {
    let loaded = b.load(Ty { dtype: stored, lanes }, address);
    to_floats(b, loaded)
}

fn to_floats(b: &mut Builder, x: Operand) -> Operand {
    b.prim(Prim::Convert(DType::F32), &[x])
}

fn shifted(b: &mut Builder, words: Operand, up: i32) -> Operand {
    let count = word_like(b, words, up.unsigned_abs());
    b.prim(if up < 0 { Prim::ShrLogical } else { Prim::Shl }, &[words, count])
}

/// Combines the upper half of the vectors' lanes with the lower, until one value is left, which every lane gets.
fn across(b: &mut Builder, prim: Prim, vectors: &[Operand]) -> Operand {
    if let [only] = *vectors {
        let ty = b.ty(only);
        return (0..ty.lanes.ilog2()).rev().fold(only, |vector, level| {
            let picks = (0..ty.lanes).map(|lane| lane ^ 1 << level).collect();
            let others = b.value(ty, Expr::Shuffle(vector, vector, picks));
            b.prim(prim, &[vector, others])
        });
    }
    let (lower, upper) = vectors.split_at(vectors.len() / 2);
    let halved = Vec::from_iter(lower.iter().zip(upper).map(|(&x, &y)| b.prim(prim, &[x, y])));
    across(b, prim, &halved)
}

/// An `i64` in each lane of a vector of `i32`.
fn splat_count(b: &mut Builder, count: Operand, lanes: u8) -> Operand {
    let count = b.prim(Prim::Convert(DType::I32), &[count]);
    splat(b, count, lanes)
}
