//! Reading and changing the elements that tensors of indices pick.

use super::emitter::Emitter;
use super::slices::Subscript;
use crate::diagnostics::Code;
use crate::front::mind::values::dtypes::TypeVar;
use crate::front::mind::values::outcome::Lowered;
use crate::front::mind::values::value::Tensor;
use crate::ir::{Binary, Compare, DType, Op, Reduction, Region, Size, Symbolic, partial};

/// A tensor whose indexed axes are merged into one, with the indices into that.
pub struct Table {
    rows: Tensor,
    axis: usize,
    indices: Tensor,
    /// The order of the tensor's axes before they were merged, and its shape in that order.
    permutation: Vec<usize>,
    shape: Vec<Size>,
}

impl Table {
    pub fn picked_shape(&self) -> Vec<Size> {
        [&self.rows.shape[..self.axis], &self.indices.shape, &self.rows.shape[self.axis + 1..]].concat()
    }
}

impl<'a> Emitter<'a> {
    pub fn check_indices(&mut self, indices: &Tensor) -> Lowered<'a, ()> {
        if self.dtypes.restrict(indices.dtype, DType::is_integer) {
            return Ok(());
        }
        let message = format!("indices must be integers, not `{}`", self.dtypes.name(indices.dtype));
        self.fail(Code::INDICES_NOT_INTEGERS, message)
    }

    pub fn gather(&mut self, x: &Tensor, indices: &Tensor, axis: usize) -> Lowered<'a, Tensor> {
        self.check_indices(indices)?;
        self.check_rank(x.rank() + indices.rank() - 1)?;
        self.built(|this| this.apply(Op::Gather { axis }, &[x, indices], x.dtype))
    }

    /// `picks` has an axis and its indices, in ascending order. Unless they go `in_front`, the axes are neighbours.
    pub fn table(&mut self, x: &Tensor, picks: &[(usize, Tensor)], in_front: bool) -> Lowered<'a, Table> {
        picks.iter().try_for_each(|(_, indices)| self.check_indices(indices))?;
        let mut permutation: Vec<_> = (0..x.rank()).collect();
        permutation.sort_by_key(|axis| in_front && picks.iter().all(|(picked, _)| picked != axis));
        let (axis, moved) = (if in_front { 0 } else { picks[0].0 }, self.in_order(x, permutation.clone()));
        let (mut rows, mut indices) = (moved.clone(), picks[0].1.clone());
        if picks.len() > 1 {
            indices = self.in_range(&indices, &moved.shape[axis]);
            for (axis, next) in &picks[1..] {
                let (extent, next) = (self.size_value(&x.shape[*axis]), self.in_range(next, &x.shape[*axis]));
                let scaled = self.binary(Binary::Mul, "*", &indices, &extent)?;
                indices = self.binary(Binary::Add, "+", &Tensor { origin: indices.origin, ..scaled }, &next)?;
            }
            let (before, rest) = moved.shape.split_at(axis);
            let (merged, after) = rest.split_at(picks.len());
            rows = self.reshaped(&moved, &[before, &[Size::product(merged)], after].concat());
        }
        self.check_rank(rows.rank() + indices.rank() - 1)?;
        Ok(Table { rows, axis, indices, permutation, shape: moved.shape })
    }

    /// `x` with its axes in this order.
    pub fn in_order(&mut self, x: &Tensor, permutation: Vec<usize>) -> Tensor {
        if permutation.is_sorted() { x.clone() } else { self.permute(x, permutation) }
    }

    /// The indices as `i64`s. Once merged with others, one that is out of bounds could pass for a valid one.
    fn in_range(&mut self, indices: &Tensor, extent: &Size) -> Tensor {
        self.dtypes.unify(indices.dtype, TypeVar::I64);
        let wide = self.cast(indices, TypeVar::I64);
        let (zero, extent) = (self.index(0), self.materialize(extent));
        for (kind, compare, bound) in [(Reduction::Min, Compare::Ge, zero), (Reduction::Max, Compare::Lt, extent)] {
            let op = Op::Reduce { kind, axes: (0..wide.rank()).collect(), keepdims: false };
            let extreme = if wide.rank() == 0 { wide.value } else { self.scalar_op(op, &[wide.value], TypeVar::I64) };
            let holds = self.compare(compare, extreme, bound);
            self.assert_in_bounds(holds, &["index ", " is out of bounds for an extent of ", ""], &[extreme, extent]);
        }
        wide
    }

    pub fn look_up(&mut self, table: &Table) -> Lowered<'a, Tensor> {
        self.gather(&table.rows, &table.indices, table.axis)
    }

    /// The whole tensor, with `values` added at the indices, one after the other.
    pub fn add_at(&mut self, table: &Table, values: &Tensor) -> Tensor {
        let Table { rows, axis, indices, .. } = table;
        let args = [rows.value, indices.value, values.value];
        let added = self.emit(Op::ScatterAdd { axis: *axis }, &args, rows.dtype, &rows.shape);
        self.restored(table, added)
    }

    /// The whole tensor, with `values` at the indices. A loop puts them there, so the last of equal indices wins.
    pub fn put_at(&mut self, table: &Table, values: &Tensor) -> Lowered<'a, Tensor> {
        let Table { rows, axis, indices, .. } = table;
        let count = Size::product(&indices.shape);
        let mut shape = rows.shape.clone();
        shape[*axis] = count.clone();
        let (indices, values) = (self.reshaped(indices, std::slice::from_ref(&count)), self.reshaped(values, &shape));

        self.body.open(Region::default());
        let (counter, before) = (self.parameter(TypeVar::I64, &[]), self.parameter(rows.dtype, &partial(&rows.shape)));
        let (nth, step) = (self.symbol("?", true, Some(counter)), self.index(1));
        let index = self.row(&indices, &nth)?;
        let one = Subscript::Range { end: Some(nth.plus(&Size::ONE)), start: Some(nth), step: None };
        let value = self.slice(&values, &Vec::from_iter((0..*axis).map(|_| Subscript::ALL).chain([one])))?;
        let args = [before, value.value, self.cast(&index, TypeVar::I64).value, step];
        let after = self.emit(Op::UpdateSlice { axes: vec![*axis] }, &args, rows.dtype, &rows.shape);
        let body = Region { results: vec![after.value], ..self.body.close() };

        let args = vec![self.index(0), self.materialize(&count), rows.value];
        let result = self.fresh_value(rows.dtype, &partial(&rows.shape));
        self.append(Op::For, args, vec![body], vec![result]);
        let result = self.adopt(result, partial(&rows.shape));
        Ok(self.restored(table, result))
    }

    fn restored(&mut self, table: &Table, rows: Tensor) -> Tensor {
        let moved = if rows.rank() == table.shape.len() { rows } else { self.reshaped(&rows, &table.shape) };
        let mut inverse: Vec<_> = (0..moved.rank()).collect();
        inverse.sort_by_key(|&axis| table.permutation[axis]);
        self.in_order(&moved, inverse)
    }
}
