//! The IR's scans and sorts.

use super::shape::Raised;
use super::value::Field;
use crate::forms::structured::Along;
use crate::ir::{DType, Op, Size, Symbolic};

impl<'e> Field<'e> {
    /// The op that lowering has made this of. The operands fit it.
    pub fn along_lines(along: Along, axis: usize, args: &[Field<'e>]) -> Raised<Field<'e>> {
        let (x, reverse) = (args[0], matches!(along, Along::SumBackwards | Along::RecurrenceBackwards));
        let positions = along.result(&[x.dtype()]).unwrap_or(DType::I64);
        match along {
            Along::Sum | Along::SumBackwards => Field::apply(Op::CumSum { axis, reverse }, args),
            Along::Product => Field::apply(Op::CumProd { axis }, args),
            Along::Recurrence | Along::RecurrenceBackwards => Field::apply(Op::Recurrence { axis, reverse }, args),
            Along::Sort => Field::apply(Op::Sort { axis }, args),
            Along::Order => Ok(x.ascending_positions(axis).cast(positions)),
            Along::OrderDescending => Ok(x.greatest_positions(axis, &x.shape()[axis]).cast(positions)),
        }
    }

    pub fn ascending_positions(self, axis: usize) -> Field<'e> {
        self.out.tensor(self.out.with(|b| b.emit(Op::ArgSort { axis }, &[self.value()], DType::I64, &self.shape())))
    }

    /// Those of the `count` greatest elements, in descending order.
    pub fn greatest_positions(self, axis: usize, count: &Size) -> Field<'e> {
        let mut loops = self.loops();
        let mut order = loops.clone();
        order[axis..].rotate_left(1);
        let turned = self.spread(&order);
        let shape = [&turned.shape()[..self.rank() - 1], std::slice::from_ref(count)].concat();
        let positions = self.out.with(|b| {
            let (sizes, args) = b.extents(std::slice::from_ref(count), &[turned.value()]);
            b.emit(Op::TopK { sizes }, &args, DType::I64, &shape)
        });
        loops[axis].1 = count.clone();
        self.out.tensor(positions).along(turned.axes()).spread(&loops)
    }
}
