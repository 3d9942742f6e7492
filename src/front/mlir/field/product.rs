//! Sums of products as the IR's matrix products.

use super::shape::Raised;
use super::value::{Axis, Field};
use crate::ir::Op;

impl<'e> Field<'e> {
    /// The sum of `self * other` over `reduced`, in the order of a contraction. The result follows `kept` if it can.
    pub fn contracted(self, other: Field<'e>, kept: &[Axis], reduced: &[Axis]) -> Raised<Field<'e>> {
        let last = kept.last().map_or(usize::MAX, |(axis, _)| *axis);
        let has_the_columns = self.axes().contains(&last) && !other.axes().contains(&last);
        let (a, b) = if has_the_columns { (other, self) } else { (self, other) };
        let among = |wanted: [bool; 2]| {
            Vec::from_iter(kept.iter().filter(|(axis, _)| [a, b].map(|x| x.axes().contains(axis)) == wanted).cloned())
        };
        let (batch, rows, columns) = (among([true, true]), among([true, false]), among([false, true]));
        if batch.is_empty() && rows.len() + columns.len() == 1 {
            let [a_axes, b_axes] = [[&rows[..], reduced], [reduced, &columns]]
                .map(|groups| Vec::from_iter(groups.into_iter().filter(|group| !group.is_empty())));
            let product = Field::apply(Op::Dot, &[a.grouped(&a_axes), b.grouped(&b_axes)])?;
            return Ok(product.ungrouped(&[&rows, &columns]));
        }
        // A matrix serves a whole batch, which saves the reshapes that would stand in the way of fusion.
        let ((a_batch, rows), (b_batch, columns)) = match (batch.len(), rows.len(), columns.len()) {
            (0, count @ 2.., ..2) => (rows.split_at(count - 1), columns.split_at(0)),
            (0, ..2, count @ 2..) => (rows.split_at(0), columns.split_at(count - 1)),
            _ => ((&batch[..], &rows[..]), (&batch[..], &columns[..])),
        };
        let a = a.grouped(&Vec::from_iter(a_batch.chunks(1).chain([rows, reduced])));
        let b = b.grouped(&Vec::from_iter(b_batch.chunks(1).chain([reduced, columns])));
        let batch = if a_batch.is_empty() { b_batch } else { a_batch };
        Ok(Field::apply(Op::Matmul, &[a, b])?.ungrouped(&[batch, rows, columns]))
    }

    /// If this is a product of two matrices, the same field as the product of their transposes. The bits are the same.
    pub fn turned_product(self) -> Option<Field<'e>> {
        let definition = self.out.definition(self.value()).filter(|made| made.0 == Op::Matmul && self.rank() == 2)?;
        let turned = |nth: usize| {
            let matrix = self.out.tensor(self.out.shaped(definition.1[nth]));
            matrix.spread(&Vec::from_iter(matrix.loops().into_iter().rev()))
        };
        Some(Field::apply(Op::Matmul, &[turned(1), turned(0)]).ok()?.along(self.axes().into_iter().rev()))
    }
}
