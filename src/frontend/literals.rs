//! Numbers and lists. A number stays text until its element type is settled, so that it is rounded only once.

use super::conform::common_shape;
use super::dtypes::{TypeVar, is_number};
use super::lowerer::{Lowered, Lowerer, MAX_WEIGHT};
use super::sizes::{Size, show_shape};
use super::value::{Kind, Tensor, Val};
use crate::diagnostics::{Code, Span};
use crate::ir::{self, DType, Op, Scalar};
use crate::syntax::ast::{Expr, ExprKind, UnaryOp};
use std::rc::Rc;

/// The elements of a larger tensor are not tracked.
const MAX_KNOWN_ELEMENTS: usize = 64;

#[derive(Clone, Copy)]
pub struct Number<'a> {
    negative: bool,
    digits: Digits<'a>,
}

#[derive(Clone, Copy)]
enum Digits<'a> {
    Decimal(u64),
    /// Written in hexadecimal, octal or binary, and so free to use the sign bit.
    Bits(u64),
    Float(&'a str),
    Bool(bool),
}

pub struct Literal<'a> {
    pub elements: Vec<Number<'a>>,
    pub shape: Vec<i64>,
}

impl From<i64> for Number<'_> {
    fn from(value: i64) -> Self {
        Number { negative: value < 0, digits: Digits::Decimal(value.unsigned_abs()) }
    }
}

impl Number<'_> {
    /// `None` when it is out of range.
    fn scalar(self, dtype: DType) -> Option<Scalar> {
        let sign = if self.negative { -1 } else { 1 };
        let magnitude = match self.digits {
            Digits::Bool(value) => return Some(Scalar::int(dtype, value.into())),
            Digits::Float(text) => {
                let value = match dtype {
                    DType::F32 => f64::from(text.parse::<f32>().ok()?),
                    DType::F64 => text.parse().ok()?,
                    _ => return None,
                };
                return value.is_finite().then(|| Scalar::float(dtype, value.copysign(sign.into())));
            }
            Digits::Decimal(magnitude) | Digits::Bits(magnitude) => magnitude,
        };
        let value = i128::from(sign) * i128::from(magnitude);
        let fits = match dtype {
            DType::F32 => return Some((value as f32).into()),
            DType::F64 => return Some((value as f64).into()),
            _ if matches!(self.digits, Digits::Bits(_)) && !self.negative => value >> (8 * dtype.size()) == 0,
            _ => i128::from(Scalar::int(dtype, value as i64).as_i64()) == value,
        };
        fits.then(|| Scalar::int(dtype, value as i64))
    }

    fn accepts(self, dtype: DType) -> bool {
        match self.digits {
            Digits::Float(_) => dtype.is_float(),
            Digits::Bool(_) => dtype == DType::Bool,
            _ => is_number(dtype),
        }
    }
}

impl Literal<'_> {
    /// `None` when an element is out of range.
    pub fn tensor(&self, dtype: DType) -> Option<ir::Tensor> {
        let elements: Option<Vec<_>> = self.elements.iter().map(|number| number.scalar(dtype)).collect();
        Some(ir::Tensor::from_elements(dtype, self.shape.clone(), elements?))
    }
}

impl<'a> Lowerer<'a> {
    pub fn literal(&mut self, elements: Vec<Number<'a>>, shape: &[i64], dtype: TypeVar) -> Tensor {
        self.spend(elements.len() / 8);
        let sizes: Vec<_> = shape.iter().copied().map(Size::Const).collect();
        let tensor = self.emit(Op::Const { value: Scalar::from(false).into() }, &[], dtype, &sizes);
        let integers = elements.iter().map(|number| Some(Size::Const(number.scalar(DType::I64)?.as_i64())));
        let known = (elements.len() <= MAX_KNOWN_ELEMENTS).then(|| integers.collect()).flatten();
        self.body.literals.insert(tensor.value, Literal { elements, shape: shape.to_vec() });
        Tensor { known, literal: true, ..tensor }
    }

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
        let text = self.sources.file(span.file).and_then(|file| file.text.get(span.start as usize..span.end as usize));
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
        let elements =
            items.iter().zip(spans).map(|(item, span)| self.at(span, |this| this.match_exactly(item, &items[0])));
        let array = Val::group(Kind::Array, elements.collect::<Result<_, _>>()?);
        self.bounded(array)
    }

    fn stack(&mut self, parts: &[Tensor]) -> Lowered<'a, Tensor> {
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
        Ok(Tensor { known, literal: parts.iter().all(|part| part.literal), ..self.concat(&rows, 0, "[...]")? })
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
