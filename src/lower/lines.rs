//! Scans and sorts.

use super::checks::Shown;
use super::{Lowered, Lowering, tensor};
use crate::diagnostics::Code;
use crate::forms::structured::{Along, Builder, Index, Integers, Kind, Nest, NodeId, Op, Operand, Order};
use crate::ir::{DType, Reduction, Type};
use crate::numerics::lines::MAX_SORTED;
use crate::numerics::{Arithmetic, Prim};

/// With fewer elements than this for each that is wanted, a line is sorted whole.
const MIN_SIEVED: i64 = 32;

impl Lowering<'_> {
    pub(super) fn along(&mut self, along: Along, axis: usize, operands: &[Operand]) -> Lowered {
        let shape = self.out.extents(operands[0]);
        let extents = self.unify(&shape, &self.out.extents(operands[operands.len() - 1]))?;
        if along == Along::Sort {
            self.check_sortable(extents[axis])?;
        }
        let result = lines(&mut self.out, along, axis, operands, extents);
        self.without_odd_nans.insert(result);
        Ok(result)
    }

    pub(super) fn argsort(&mut self, x: Operand, axis: usize) -> Lowered {
        let extents = self.out.extents(x);
        self.check_sortable(extents[axis])?;
        let order = lines(&mut self.out, Along::Order, axis, &[x], extents.clone());
        Ok(self.out.map(&extents, |nest| position(nest, order, whole(extents.len()))))
    }

    pub(super) fn top_k(&mut self, x: Operand, k: Operand) -> Lowered {
        let (shape, wanted) = (self.out.extents(x), resized(&self.out, x, k));
        let length = shape[shape.len() - 1];
        self.check_sortable(length)?;
        let fits = self.out.at_most(k, length);
        self.check(
            fits,
            Code::OUT_OF_BOUNDS,
            "there are not {} elements in a row of {}",
            &[Shown::Number(k), Shown::Shape(&shape)],
        )?;
        let out = &mut self.out;
        let divisor = out.greatest(k, 1.into());
        let ratio = out.quotient(length, divisor);
        let is_long = out.at_most(MIN_SIEVED.into(), ratio);
        let way =
            |out: &mut Builder, is_long: bool| if is_long { sieved(out, x, k, ratio) } else { greatest(out, x, k) };
        if let Some(is_long) = is_long.as_int() {
            return Ok(way(out, is_long != 0));
        }
        let ty = Type::new(DType::I64, wanted.iter().map(|extent| extent.as_int()).collect::<Vec<_>>());
        let regions = [true, false].map(|is_long| {
            out.open(&[]);
            let positions = way(out, is_long);
            out.close(vec![positions])
        });
        Ok(out.push(Op::If(is_long), regions.into(), &[ty])[0])
    }

    fn check_sortable(&mut self, length: Operand) -> Lowered<()> {
        let holds = self.out.at_most(length, MAX_SORTED.into());
        self.check(holds, Code::OUT_OF_MEMORY, "a line of {} elements is too long to sort", &[Shown::Number(length)])
    }
}

fn lines(out: &mut Builder, along: Along, axis: usize, operands: &[Operand], extents: Vec<Operand>) -> Operand {
    let dtypes: Vec<_> = operands.iter().map(|&operand| out.dtype(operand)).collect();
    let dtype = along.result(&dtypes).expect("the op is verified");
    out.tensor(Op::Lines(along, axis, operands.iter().copied().map(tensor).collect()), dtype, extents).into()
}

fn whole(rank: usize) -> Vec<Index> {
    (0..rank).map(Index::Whole).collect()
}

/// The nest's own position on all axes but the last, which is at `last`.
fn in_row(rank: usize, last: NodeId) -> Vec<Index> {
    (0..rank - 1).map(Index::Whole).chain([Index::At(last)]).collect()
}

/// The extents of `x`, with another last one.
fn resized(out: &Builder, x: Operand, last: Operand) -> Vec<Operand> {
    let extents = out.extents(x);
    [&extents[..extents.len() - 1], &[last]].concat()
}

fn position(nest: &mut Nest, order: Operand, indices: Vec<Index>) -> NodeId {
    let narrow = nest.load(order, indices);
    nest.body.prim(Prim::Convert(DType::I64), &[narrow])
}

/// The positions of the `k` greatest elements of each row, from a sort of all.
fn greatest(out: &mut Builder, x: Operand, k: Operand) -> Operand {
    let (extents, wanted) = (out.extents(x), resized(out, x, k));
    let rank = extents.len();
    let order = lines(out, Along::OrderDescending, rank - 1, &[x], extents);
    out.map(&wanted, |nest| {
        let nth = nest.body.axis(rank - 1);
        position(nest, order, in_row(rank, nth))
    })
}

/// The same positions. A row is cut into chunks of about `sqrt(ratio)` elements, and only the `k` chunks with the
/// greatest maxima, and what is left behind the last chunk, can hold them. These stay in order, and so ties do.
fn sieved(out: &mut Builder, x: Operand, k: Operand, ratio: Operand) -> Operand {
    let (extents, ratio) = (out.extents(x), out.prim(Prim::Convert(DType::F64), &[ratio]));
    let (rank, root) = (extents.len(), out.prim(Prim::Sqrt, &[ratio]));
    let (length, width) = (extents[rank - 1], out.prim(Prim::Convert(DType::I64), &[root]));
    let chunks = out.quotient(length, width);
    let maxima = out.generic(&resized(out, x, chunks), &[width], |nest| {
        let (chunk, width, inside) = (nest.body.axis(rank - 1), nest.body.outer(width), nest.body.axis(rank));
        let at = nest.body.times_plus(chunk, width, inside);
        Kind::Reduce(Reduction::Max, Order::AlongRow, nest.load(x, in_row(rank, at)))
    });
    let (best, wanted) = (greatest(out, maxima, k), resized(out, x, k));
    let best = lines(out, Along::Sort, rank - 1, &[best], wanted.clone());
    let (taken, rest, last) = (out.times(k, width), out.remainder(length, width), out.minus(k, 1.into()));
    let count = out.plus(taken, rest);
    let (is_any, skipped) = (out.below(0.into(), k), out.minus(length, count));
    let count = out.choose(is_any, count, 0.into());
    let place = |nest: &mut Nest, nth: NodeId| {
        let [width, taken, last, skipped] = [width, taken, last, skipped].map(|each| nest.body.outer(each));
        let (chunk, inside) = (nest.body.quotient(nth, width), nest.body.remainder(nth, width));
        let chunk = nest.body.least(chunk, last);
        let (chunk, body) = (nest.load(best, in_row(rank, chunk)), &mut nest.body);
        let (in_chunk, behind) = (body.times_plus(chunk, width, inside), body.plus(nth, skipped));
        let is_in_chunk = body.below(nth, taken);
        body.choose(is_in_chunk, in_chunk, behind)
    };
    let candidates = out.map(&resized(out, x, count), |nest| {
        let nth = nest.body.axis(rank - 1);
        let at = place(nest, nth);
        nest.load(x, in_row(rank, at))
    });
    let winners = greatest(out, candidates, k);
    out.map(&wanted, |nest| {
        let nth = nest.load(winners, whole(rank));
        place(nest, nth)
    })
}
