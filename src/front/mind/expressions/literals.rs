//! Numbers and lists.

use super::lowerer::Lowerer;
use crate::diagnostics::{Code, FileId, Span};
use crate::front::mind::source::def::FileIndex;
use crate::front::mind::source::library;
use crate::front::mind::tensors::emitter::{Located, MAX_WEIGHT};
use crate::front::mind::tensors::tags::Filling;
use crate::front::mind::values::dtypes::TypeVar;
use crate::front::mind::values::numbers::{Digits, Number};
use crate::front::mind::values::outcome::Lowered;
use crate::front::mind::values::value::{Kind, Tensor, Val};
use crate::ir::{DType, Symbolic};
use crate::syntax::ast::{Expr, ExprKind, UnaryOp};

impl<'a> Lowerer<'a> {
    fn read_number(&self, expr: &'a Expr) -> Option<Number<'a>> {
        let digits = match &expr.kind {
            ExprKind::Int(value) if self.has_radix(expr.span) => Digits::Bits(*value),
            ExprKind::Int(value) => Digits::Decimal(*value),
            ExprKind::Float(text) => Digits::Float(text),
            ExprKind::Bool(value) => Digits::Bool(*value),
            ExprKind::Unary(UnaryOp::Neg, operand) if matches!(operand.kind, ExprKind::Int(_) | ExprKind::Float(_)) => {
                return Some(Number { negative: true, ..self.read_number(operand)? });
            }
            _ => return None,
        };
        Some(Number { negative: false, digits })
    }

    fn has_radix(&self, span: Span) -> bool {
        let whole = match self.frame.file {
            FileIndex::Library(file) if span.file == FileId::LIBRARY => Some(library::text(file)),
            _ => self.sources.file(span.file).map(|file| &*file.text),
        };
        let text = whole.and_then(|whole| whole.get(span.start as usize..span.end as usize));
        text.is_some_and(|text| text.contains(['x', 'o', 'b']))
    }

    /// Adds the numbers of a regular list of numbers to `elements`, and gives its shape.
    fn read_numbers(&self, expr: &'a Expr, elements: &mut Vec<Number<'a>>) -> Option<Vec<i64>> {
        let ExprKind::List(parts) = &expr.kind else {
            elements.push(self.read_number(expr)?);
            return Some(Vec::new());
        };
        let mut shapes = parts.iter().map(|part| self.read_numbers(part, elements));
        let inner = shapes.next().unwrap_or(Some(Vec::new()))?;
        shapes.all(|shape| shape.as_ref() == Some(&inner)).then(|| [&[parts.len() as i64], &inner[..]].concat())
    }

    /// A number, or a regular list of them, as one constant.
    pub fn try_literal(&mut self, expr: &'a Expr) -> Lowered<'a, Option<Tensor>> {
        let mut elements = Vec::new();
        let Some(shape) = self.read_numbers(expr, &mut elements) else { return Ok(None) };
        self.check_rank(shape.len())?;
        let accepts = |dtype| elements.iter().all(|number| number.accepts(dtype));
        let dtype = match (DType::ALL.into_iter().any(accepts), elements.is_empty()) {
            (false, _) => return self.fail(Code::DTYPE_MISMATCH, "this list mixes numbers and `bool`s"),
            (true, true) => self.dtypes.fresh_leaning_float(),
            (true, false) if accepts(DType::Bool) => TypeVar::BOOL,
            (true, false) => self.dtypes.fresh(accepts),
        };
        Ok(Some(self.literal(elements, &shape, dtype)))
    }

    /// Tensors are stacked. Anything else makes an array.
    pub fn list(&mut self, parts: &'a [Expr]) -> Lowered<'a> {
        let items = self.exprs(parts)?;
        let spans = parts.iter().map(|part| part.span);
        if let Val::Tensor(_) = items[0] {
            let tensors = items.iter().zip(spans).map(|(item, span)| self.at(span, |this| this.as_tensor(item)));
            let tensors: Vec<_> = tensors.collect::<Result<_, _>>()?;
            return self.stack(&tensors).map(Val::Tensor);
        }
        // The first element to hold a variant tells the others its type.
        let mut model = items[0].clone();
        let elements = items.iter().zip(spans).map(|(item, span)| {
            let element = self.at(span, |this| this.match_exactly(item, &model));
            model = self.widen(&model, item, Filling::Borrowed);
            element
        });
        let array = Val::group(Kind::Array, elements.collect::<Result<_, _>>()?);
        self.bounded(array)
    }

    /// `[element; count]`.
    pub fn repeat(&mut self, element: &'a Expr, count: &'a Expr) -> Lowered<'a> {
        let (element, length) = (self.expr(element)?, self.expr(count)?);
        let size = self.at(count.span, |this| this.as_extent(&length))?;
        let Val::Tensor(x) = element else {
            let length = self.at(count.span, |this| this.as_constant(&length, "the length of an array"))?;
            self.check_extent(&size, 1)?;
            return self.bounded(Val::group(Kind::Array, vec![element; MAX_WEIGHT.min(length as usize)]));
        };
        self.check_rank(x.rank() + 1)?;
        let repeated = self.repeat_along(&x, vec![0], &[&[size], &x.shape[..]].concat());
        Ok(Tensor { literal: x.literal, ..repeated }.into())
    }
}
