//! Scans and sorts, one line at a time.

use super::Outcome;
use super::layout::{Buffer, count};
use crate::ir::{DType, Scalar, Tensor};
use crate::numerics::Prim;
use crate::numerics::lines::{recurrence, running, running_sums, sorted_positions};

pub(super) fn cumsum(x: &Tensor, axis: usize, reverse: bool) -> Outcome<Tensor> {
    each_line(&[x], axis, x.dtype(), x.shape(), |lines| {
        let turn = |line: &mut [Scalar]| {
            if reverse {
                line.reverse()
            }
        };
        turn(&mut lines[0]);
        running_sums(&mut lines[0]);
        turn(&mut lines[0]);
    })
}

pub(super) fn cumprod(x: &Tensor, axis: usize) -> Outcome<Tensor> {
    each_line(&[x], axis, x.dtype(), x.shape(), |lines| running(Prim::Mul, &mut lines[0]))
}

pub(super) fn recur(factors: &Tensor, x: &Tensor, axis: usize, reverse: bool) -> Outcome<Tensor> {
    each_line(&[x, factors], axis, x.dtype(), x.shape(), |lines| {
        let (line, factors) = lines.split_at_mut(1);
        recurrence(&factors[0], &mut line[0], reverse);
    })
}

pub(super) fn sort(x: &Tensor, axis: usize) -> Outcome<Tensor> {
    each_line(&[x], axis, x.dtype(), x.shape(), |lines| {
        lines[0] = sorted_positions(&lines[0], false).into_iter().map(|at| lines[0][at]).collect();
    })
}

/// As many positions as `shape` has room for.
pub(super) fn positions(x: &Tensor, axis: usize, descending: bool, shape: &[i64]) -> Outcome<Tensor> {
    each_line(&[x], axis, DType::I64, shape, |lines| {
        lines[0] = sorted_positions(&lines[0], descending).into_iter().map(|at| Scalar::from(at as i64)).collect();
    })
}

/// `change` gets a line of each operand, and leaves the result's at the start of the first.
fn each_line(
    operands: &[&Tensor],
    axis: usize,
    dtype: DType,
    shape: &[i64],
    change: impl Fn(&mut [Vec<Scalar>]),
) -> Outcome<Tensor> {
    let (length, inner) = (operands[0].shape()[axis] as usize, count(&shape[axis + 1..]));
    let mut result = Buffer::new(dtype, shape)?;
    for slab in 0..count(&shape[..axis]) {
        let changed = |column| {
            let line = |x: &&Tensor| (0..length).map(|at| x.get((slab * length + at) * inner + column)).collect();
            let mut lines: Vec<_> = operands.iter().map(line).collect();
            change(&mut lines);
            lines.swap_remove(0)
        };
        let lines: Vec<_> = (0..inner).map(changed).collect();
        (0..shape[axis] as usize).for_each(|at| lines.iter().for_each(|line| result.push(line[at])));
    }
    Ok(result.finish())
}
