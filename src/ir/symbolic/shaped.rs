//! A value with all that a front end knows of it.

use super::shapes::show_shape;
use super::size::Size;
use crate::diagnostics::{Code, Diagnostic, Span};
use crate::ir::{DType, Value};
use std::rc::Rc;

/// Its type in the IR is static wherever `shape` is constant.
#[derive(Clone, Debug)]
pub struct Shaped<Element = DType> {
    pub value: Value,
    pub dtype: Element,
    pub shape: Vec<Size>,
    /// The elements of a small tensor, should it turn out to hold integers or `bool`s.
    pub known: Option<Rc<[Size]>>,
    /// Whether it is made of literals alone.
    pub literal: bool,
    /// Whether `backward` can name it.
    pub watched: bool,
    /// Where its shape comes from.
    pub origin: Span,
}

impl<Element> Shaped<Element> {
    pub fn new(value: Value, dtype: Element, shape: Vec<Size>, origin: Span) -> Self {
        Shaped { value, dtype, shape, known: None, literal: false, watched: false, origin }
    }

    /// A type in the form of a tensor. It has no value in the IR.
    pub fn described(dtype: Element, shape: Vec<Size>, origin: Span) -> Self {
        Shaped::new(Value(u32::MAX), dtype, shape, origin)
    }

    pub fn rank(&self) -> usize {
        self.shape.len()
    }

    pub fn known_scalar(&self) -> Option<&Size> {
        self.known.as_ref().filter(|_| self.rank() == 0)?.first()
    }

    /// Whether its elements are known, and the same in an integer type as in `i64`. Only `i8` has fewer than `u8`.
    pub fn fits_integer(&self, dtype: Option<DType>) -> bool {
        let end = if dtype == Some(DType::I8) { 128 } else { 256 };
        let fits = |size: &Size| size.constant().is_some_and(|value| (0..end).contains(&value));
        self.known.as_ref().is_some_and(|known| known.iter().all(fits))
    }

    pub fn knowing(self, size: Option<Size>) -> Self {
        Shaped { known: size.map(|size| Rc::from([size])), ..self }
    }
}

/// An error that shows where the shape of each tensor comes from.
pub fn shape_error<E>(code: Code, span: Span, message: impl Into<String>, tensors: &[&Shaped<E>]) -> Diagnostic {
    let elsewhere = tensors.iter().filter(|tensor| ![span, Span::NONE].contains(&tensor.origin));
    elsewhere.fold(Diagnostic::error(code, span, message), |error, tensor| {
        error.label(tensor.origin, format!("the shape {} comes from here", show_shape(&tensor.shape)))
    })
}
