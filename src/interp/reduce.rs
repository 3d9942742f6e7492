//! Reductions, in the order of [`order`].

use super::layout::{count, generate, reshape};
use super::{Outcome, movement};
use crate::ir::{Reduction, Tensor};
use crate::numerics::{Evaluator, combine, identity, order};

pub(super) fn reduce(kind: Reduction, mut x: Tensor, axes: &[usize], shape: &[i64]) -> Outcome<Tensor> {
    let (dtype, start) = (x.dtype(), identity(kind, x.dtype()));
    let combine = |a, b| combine(&mut Evaluator, kind, a, b);
    if x.element_count() == 0 {
        return generate(dtype, shape, |_| start);
    }
    let rank = (0..x.shape().len()).rfind(|axis| !axes.contains(axis)).map_or(0, |last_kept| last_kept + 1);
    if rank < x.shape().len() {
        let length = count(&x.shape()[rank..]);
        x = generate(dtype, &x.shape()[..rank], |row| {
            order::along_row(length, order::lanes(dtype), start, |at| x.get(row * length + at), combine)
        })?;
    }
    let (reduced, kept): (Vec<_>, Vec<_>) = (0..rank).partition(|axis| axes.contains(axis));
    if reduced.is_empty() {
        return reshape(x, shape);
    }
    let rows = movement::transpose(&x, &[kept, reduced].concat())?;
    let length = rows.element_count() / count(shape);
    generate(dtype, shape, |row| order::across_rows(length, start, |at| rows.get(row * length + at), combine))
}
