//! Tensors made of others: concatenations, stacks and lists of sizes.

use super::constants::MAX_KNOWN_ELEMENTS;
use super::emitter::Emitter;
use crate::diagnostics::Code;
use crate::front::mind::values::dtypes::TypeVar;
use crate::front::mind::values::outcome::Lowered;
use crate::front::mind::values::value::Tensor;
use crate::ir::{DType, Size, Symbolic, common_shape, show_shape};
use std::rc::Rc;

impl<'a> Emitter<'a> {
    pub fn joined(&mut self, parts: &[Tensor], axis: usize, what: &str) -> Lowered<'a, Tensor> {
        parts.iter().try_for_each(|part| self.same_dtype(&parts[0], part, what))?;
        self.built(|this| this.concat(parts, axis))
    }

    pub fn stack(&mut self, parts: &[Tensor]) -> Lowered<'a, Tensor> {
        let first = &parts[0];
        self.check_rank(first.rank() + 1)?;
        if let Some(other) = parts.iter().find(|part| common_shape(&first.shape, &part.shape).is_none()) {
            let (a, b) = (show_shape(&first.shape), show_shape(&other.shape));
            let message = format!("the elements of this list have different shapes: {a} and {b}");
            return self.fail_shapes(Code::LITERAL_SHAPE, message, &[first, other]);
        }
        let rows: Vec<_> = parts.iter().map(|part| self.unsqueeze(part, vec![0])).collect();
        let known: Option<Vec<_>> = parts.iter().map(|part| self.elements_of(part)).collect();
        let known =
            known.map(|known| Rc::<[Size]>::from(known.concat())).filter(|known| known.len() <= MAX_KNOWN_ELEMENTS);
        Ok(Tensor { known, literal: parts.iter().all(|part| part.literal), ..self.joined(&rows, 0, "[...]")? })
    }

    /// Its elements as sizes, where it may hold `i64`s and that costs nothing at run time.
    pub fn elements_of(&mut self, x: &Tensor) -> Option<Rc<[Size]>> {
        match &x.known {
            None if x.rank() == 0 && self.dtypes.may_be(x.dtype, |dtype| dtype == DType::I64) => {
                Some(Rc::new([self.scalar_size(x)]))
            }
            known => known.clone(),
        }
    }

    /// A list of `i64`s, such as a shape.
    pub fn size_list(&mut self, sizes: &[Size]) -> Lowered<'a, Tensor> {
        if sizes.is_empty() {
            return Ok(self.literal(Vec::new(), &[0], TypeVar::I64));
        }
        let elements: Vec<_> = sizes.iter().map(|size| self.size_value(size)).collect();
        self.stack(&elements)
    }
}
