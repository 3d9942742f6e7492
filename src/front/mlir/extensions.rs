//! The ops of `iree_linalg_ext` that IREE makes of StableHLO's scans, scatters, sorts and Fourier transforms.
//! No dialect has verified them.

use super::field::{Field, Raised, Range};
use super::raiser::{Raiser, Scope, body, unsupported};
use super::step::{Step, plain_order};
use super::types::{Declared, refuse};
use crate::ir::{self, Binary, Compare, DType, Reduction, Size};
use crate::mlir::ffi;
use crate::mlir::ops::{self, Op};

type Fields<'e> = Raised<Vec<Field<'e>>>;

fn malformed<T>(op: Op) -> Raised<T> {
    refuse(format!("the operands of `{}` do not fit it", ffi::op_name(op)))
}

impl<'e, 'c> Raiser<'e, 'c> {
    pub fn extension(&mut self, op: Op<'c>, name: &str, args: &[Field<'e>]) -> Fields<'e> {
        let axis = ops::attribute(op, "dimension").and_then(ops::integer).and_then(|axis| usize::try_from(axis).ok());
        let axis = axis.filter(|&axis| args.iter().take(1).any(|first| axis < first.rank()));
        match (name, axis, args) {
            ("scan", Some(axis), &[x, _, start]) if start.rank() + 1 == x.rank() => self.scan(op, axis, x, start),
            ("scatter", _, &[updates, indices, x]) => Ok(vec![self.scatter(op, updates, indices, x)?]),
            ("sort", Some(axis), _) if (1..=args.len()).contains(&ops::results(op).len()) => {
                let tensors = &args[..ops::results(op).len()];
                match keys(op, tensors[0])? {
                    Some((Compare::Lt, keys)) => taken(tensors, axis, keys.ascending_positions(axis)),
                    _ => self.sort(op, axis, tensors, tensors.len()),
                }
            }
            ("topk", Some(axis), &[x, ref given @ .., best, indices]) if best.rank() == x.rank() => {
                let own = self.out.position(x.loops().swap_remove(axis)).cast(indices.dtype()).filling(&x.shape());
                let (tensors, count) = ([x, given.first().copied().unwrap_or(own)], best.shape().swap_remove(axis));
                if let Some((Compare::Gt, keys)) = keys(op, x)? {
                    return taken(&tensors, axis, keys.greatest_positions(axis, &count));
                }
                let first = x.ranges_with(axis, Range::first(count));
                Ok(self.sort(op, axis, &tensors, 1)?.into_iter().map(|tensor| tensor.slice(&first)).collect())
            }
            ("fft", _, &[_, cosines, sines, real, imaginary]) if cosines.rank() == 1 && real.rank() > 0 => {
                self.butterflies([cosines, sines], [real, imaginary])
            }
            ("scan" | "scatter" | "sort" | "topk" | "fft", ..) => malformed(op),
            _ => unsupported(op),
        }
    }

    /// The one result of the op's region, for all elements of tensors of one shape.
    fn combine(&mut self, op: Op<'c>, args: &[Field<'e>], dtype: DType) -> Raised<Field<'e>> {
        let scope = Scope { loops: Field::joint_loops(args), ..Scope::default() };
        match self.within(scope, body(op, 0)?, args)?[..] {
            [result] if result.dtype() == dtype => Ok(result.spread(&Field::joint_loops(args))),
            _ => malformed(op),
        }
    }

    /// Gives the running results, and the last of them.
    fn scan(&mut self, op: Op<'c>, axis: usize, x: Field<'e>, start: Field<'e>) -> Fields<'e> {
        if ops::attribute(op, "inclusive").and_then(ops::integer) == Some(0) {
            return refuse("only an inclusive scan is supported");
        }
        let (out, mut others) = (self.out, x.shape());
        let count = out.size(&others.remove(axis));
        let running = match plain_step(op, x.dtype())? {
            Some(Reduction::Sum) => Some(ir::Op::CumSum { axis, reverse: false }),
            Some(Reduction::Prod) => Some(ir::Op::CumProd { axis }),
            _ => None,
        };
        if let Some(running) = running {
            let results = Field::apply(running, &[x])?;
            let last = x.ranges_with(axis, Range::at(self.size(count - 1)?, Size::ONE));
            return Ok(vec![results, results.slice(&last).squeezed(&[axis]).as_tensor()]);
        }
        let results = out.constant(ir::Scalar::int(x.dtype(), 0)).filling(&x.shape());
        out.fold(count, &[results, start.with_shape(&others)?], |nth, state| {
            let place = x.ranges_with(axis, Range::at(self.size(nth)?, Size::ONE));
            let next = x.slice(&place).squeezed(&[axis]).as_tensor();
            let total = nth.is(Compare::Eq, 0).select(next, self.combine(op, &[state[1], next], x.dtype())?);
            Ok(vec![state[0].updated(&place, total)?, total])
        })
    }

    /// As in StableHLO, an update whose index is out of range is dropped.
    fn scatter(&mut self, op: Op<'c>, updates: Field<'e>, indices: Field<'e>, x: Field<'e>) -> Raised<Field<'e>> {
        let (out, shape) = (self.out, x.shape());
        let targets = ops::attribute(op, "dimension_map").and_then(ops::integers).unwrap_or_default();
        let is_permutation = (0..targets.len() as i64).all(|axis| targets.contains(&axis));
        let batch_rank = (updates.rank() + targets.len()).checked_sub(x.rank());
        let fits = is_permutation && targets.len() <= x.rank() && indices.dtype().is_integer();
        let Some(batch_rank) = batch_rank.filter(|_| fits) else { return malformed(op) };
        let (count, window) = (Size::product(&updates.shape()[..batch_rank]), updates.shape().split_off(batch_rank));
        let indices = indices.signed(Declared::of(ops::operands(op)[1])?.bits).cast(DType::I64);
        let indices = indices.reshaped(&[count.clone(), Size::Const(targets.len() as i64)]);

        let (mut rows, mut is_inside) = (out.constant(0i64), out.constant(true));
        for (axis, extent) in shape[..targets.len()].iter().enumerate() {
            let nth = targets.iter().position(|&target| target == axis as i64).expect("it is a permutation");
            let index = indices.at(&[out.position((0, count.clone())), out.constant(nth as i64)])?;
            is_inside = is_inside & index.is(Compare::Ge, 0) & index.is(Compare::Lt, out.size(extent));
            rows = rows * out.size(extent) + index;
        }
        let [rows, is_inside] = [is_inside.select(rows, 0), is_inside].map(|x| x.filling(std::slice::from_ref(&count)));
        let updates = updates.reshaped(&[std::slice::from_ref(&count), &window].concat());
        let table = x.reshaped(&[&[Size::product(&shape[..targets.len()])], &shape[targets.len()..]].concat());
        let windows = Vec::from_iter(table.shape().into_iter().take(1).chain(window).map(Range::first));
        let reached = table.slice(&windows);

        let scattered = if plain_step(op, x.dtype())? == Some(Reduction::Sum) {
            let nothing = if x.dtype().is_float() { updates.like(-0.0) } else { updates.like(0) };
            Field::apply(ir::Op::ScatterAdd { axis: 0 }, &[reached, rows, is_inside.select(updates, nothing)])?
        } else {
            out.fold(out.size(&count), &[reached], |nth, state| {
                let row = |tensor: Field<'e>, at: Size| tensor.ranges_with(0, Range::at(at, Size::ONE));
                let place = row(state[0], self.size(rows.at(&[nth])?)?);
                let (old, update) = (state[0].slice(&place), updates.slice(&row(updates, self.size(nth)?)));
                let new = is_inside.at(&[nth])?.select(self.combine(op, &[update, old], x.dtype())?, old);
                Ok(vec![state[0].updated(&place, new)?])
            })?[0]
        };
        Ok(table.updated(&windows, scattered)?.reshaped(&shape))
    }

    /// A bitonic network moves the positions, and ties go by position. The region compares the first `keys` tensors.
    fn sort(&mut self, op: Op<'c>, axis: usize, tensors: &[Field<'e>], keys: usize) -> Fields<'e> {
        let (out, shape) = (self.out, tensors[0].shape());
        let mut state = tensors.iter().map(|tensor| tensor.with_shape(&shape)).collect::<Raised<Vec<_>>>()?;
        let (own, extent) = (out.position((axis, shape[axis].clone())), out.size(&shape[axis]));
        state.push(own.filling(&shape));
        let levels = out.constant(64i64) - (extent - 1).binary(Binary::Maximum, 0).leading_zeros(64);
        let mut state = out.fold(levels, &state, |level, state| {
            out.fold(level + 1, state, |step, state| {
                // A merge begins by mirroring, so that every pair ascends, and places past the end can be left out.
                let distance = level.like(1) << (level - step);
                let partner = own ^ step.is(Compare::Eq, 0).select(distance * 2 - 1, distance);
                let partner = partner.is(Compare::Lt, extent).select(partner, own);
                let others = state.iter().map(|tensor| tensor.gathered(axis, partner)).collect::<Raised<Vec<_>>>()?;
                let mut precedes = |a: &[Field<'e>], b: &[Field<'e>]| {
                    self.combine(op, &Vec::from_iter((0..keys).flat_map(|key| [a[key], b[key]])), DType::Bool)
                };
                let (ahead, behind, last) = (precedes(state, &others)?, precedes(&others, state)?, state.len() - 1);
                let is_first = ahead.is(Compare::Eq, behind).select(state[last].is(Compare::Lt, others[last]), ahead);
                let stays = is_first.is(Compare::Eq, own.is(Compare::Lt, partner));
                Ok(state.iter().zip(others).map(|(&mine, other)| stays.select(mine, other)).collect())
            })
        })?;
        state.pop();
        Ok(state)
    }

    /// One stage of a transform along the last axis: each block's second half is turned, and added and subtracted.
    fn butterflies(&self, [cosines, sines]: [Field<'e>; 2], parts: [Field<'e>; 2]) -> Fields<'e> {
        let (shape, half) = (parts[0].shape(), cosines.shape().swap_remove(0));
        let blocks = Size::product(&shape).exact_div(&half.plus(&half));
        let [real, imaginary] = parts.map(|part| part.reshaped(&[blocks.clone(), Size::Const(2), half.clone()]));
        let side = |x: Field<'e>, nth| x.slice(&x.ranges_with(1, Range::at(Size::Const(nth), Size::ONE)));
        let [cosines, sines] = [cosines, sines.with_shape(&cosines.shape())?].map(|factors| factors.along([2]));
        let (a, b) = (side(real, 1), side(imaginary, 1));
        let turned = [(real, cosines * a - sines * b), (imaginary, cosines * b + sines * a)];
        let join = |(x, turned)| Ok(self.concat(&[side(x, 0) + turned, side(x, 0) - turned], 1)?.reshaped(&shape));
        turned.into_iter().map(join).collect()
    }
}

/// What the op's region does with its two arguments, if that is one op in a type that wraps as the IR's does.
fn plain_step(op: Op, dtype: DType) -> Raised<Option<Reduction>> {
    let block = body(op, 0)?;
    let (&[a, b], &[_, terminator]) = (&ops::arguments(block)[..], &Vec::from_iter(ops::ops_in(block))[..]) else {
        return Ok(None);
    };
    let declared = Declared::of(b)?;
    let step = ops::operands(terminator).first().and_then(|&yielded| Step::find(yielded, b, declared.bits));
    let is_native = declared.dtype == dtype && declared.bits as usize == 8 * dtype.size();
    Ok(step.filter(|step| is_native && step.term == a).map(|step| step.kind))
}

/// If the op's region is a plain comparison of `x`: that, and `x` as the IR has to see it.
fn keys<'e>(op: Op, x: Field<'e>) -> Raised<Option<(Compare, Field<'e>)>> {
    let block = body(op, 0)?;
    let Some((relation, domain)) = plain_order(block) else { return Ok(None) };
    let declared = Declared::of(ops::arguments(block)[0])?;
    Ok((declared.dtype == x.dtype()).then(|| (relation, domain.enter(x, declared.bits))))
}

fn taken<'e>(tensors: &[Field<'e>], axis: usize, positions: Field<'e>) -> Fields<'e> {
    tensors.iter().map(|&tensor| Field::apply(ir::Op::TakeAlongAxis { axis }, &[tensor, positions])).collect()
}
