//! A field, and its elementwise operations.

use super::emitter::{Emitter, Labelled};
use super::linear::Linear;
use crate::ir::{Binary, Compare, DType, Op, Scalar, Shaped, Size, Symbolic, Unary, Value};
use std::rc::Rc;

/// A loop, with its extent.
pub type Axis = (usize, Size);

/// A scalar at every point of some loops: a tensor, with the loop that each of its axes runs along. It is constant
/// along the other loops. A tensor of MLIR's is the field whose axes are 0, 1, 2, ...
#[derive(Clone, Copy)]
pub struct Field<'e> {
    pub out: &'e Emitter,
    index: usize,
}

impl Emitter {
    fn field(&self, x: Shaped, axes: Vec<usize>, linear: Option<Linear>) -> Field<'_> {
        let mut fields = self.fields.borrow_mut();
        fields.push(Rc::new(Labelled { x, axes, linear }));
        Field { out: self, index: fields.len() - 1 }
    }

    pub fn tensor(&self, x: Shaped) -> Field<'_> {
        let axes = (0..x.rank()).collect();
        self.field(x, axes, None)
    }

    pub fn constant(&self, value: impl Into<Scalar>) -> Field<'_> {
        let value: Scalar = value.into();
        let x = self.with(|b| b.emit(Op::Const { value: value.into() }, &[], value.dtype, &[]));
        self.field(x, Vec::new(), Linear::size(Size::Const(value.as_i64())).stored_as(value.dtype))
    }

    pub fn size(&self, size: &Size) -> Field<'_> {
        self.field(self.with(|b| b.size_value(size)), Vec::new(), Some(Linear::size(size.clone())))
    }

    /// The position on a loop.
    pub fn position(&self, (axis, extent): Axis) -> Field<'_> {
        let extents = [extent];
        let (shape, args) = self.with(|b| b.extents(&extents, &[]));
        let x = self.with(|b| b.emit(Op::Arange { shape }, &args, DType::I64, &extents));
        self.field(x, vec![axis], Some(Linear::axis(axis)))
    }
}

/// A field, or a literal that takes the type of the field beside it.
pub trait Operand<'e> {
    fn beside(self, other: Field<'e>) -> Field<'e>;
}

impl<'e> Operand<'e> for Field<'e> {
    fn beside(self, _: Field<'e>) -> Field<'e> {
        self
    }
}

impl<'e> Operand<'e> for i64 {
    fn beside(self, other: Field<'e>) -> Field<'e> {
        other.out.constant(Scalar::int(other.dtype(), self))
    }
}

impl<'e> Operand<'e> for f64 {
    fn beside(self, other: Field<'e>) -> Field<'e> {
        other.out.constant(Scalar::float(other.dtype(), self))
    }
}

impl<'e> Field<'e> {
    fn labelled(self) -> Rc<Labelled> {
        self.out.fields.borrow()[self.index].clone()
    }

    pub fn x(self) -> Shaped {
        self.labelled().x.clone()
    }

    pub fn value(self) -> Value {
        self.labelled().x.value
    }

    pub fn dtype(self) -> DType {
        self.labelled().x.dtype
    }

    pub fn shape(self) -> Vec<Size> {
        self.labelled().x.shape.clone()
    }

    pub fn rank(self) -> usize {
        self.labelled().axes.len()
    }

    pub fn axes(self) -> Vec<usize> {
        self.labelled().axes.clone()
    }

    pub fn loops(self) -> Vec<Axis> {
        self.axes().into_iter().zip(self.shape()).collect()
    }

    pub fn splat(self) -> Option<Scalar> {
        self.out.splat(self.value())
    }

    /// An `i64` that varies along no loop always has one.
    pub fn linear(self) -> Option<Linear> {
        self.presumed().filter(|form| form.is_exact).or_else(|| self.symbol())
    }

    /// As [`Field::linear`], but it may not be exact.
    pub fn presumed(self) -> Option<Linear> {
        self.labelled().linear.clone().or_else(|| self.symbol())
    }

    fn symbol(self) -> Option<Linear> {
        (self.rank() == 0 && self.dtype() == DType::I64)
            .then(|| Linear::size(self.out.with(|b| b.integer_size(self.value()))))
    }

    pub fn as_int(self) -> Option<i64> {
        self.linear()?.as_size()?.constant()
    }

    /// The same tensor, with its axes on these loops.
    pub fn along(self, axes: impl IntoIterator<Item = usize>) -> Field<'e> {
        if self.rank() == 0 { self } else { self.out.field(self.x(), axes.into_iter().collect(), None) }
    }

    pub fn as_tensor(self) -> Field<'e> {
        self.along(0..self.rank())
    }

    /// The same field with exactly these axes in this order. They include its own.
    pub fn spread(self, loops: &[Axis]) -> Field<'e> {
        let (Labelled { x, axes, .. }, wanted) = (&*self.labelled(), loops.iter().map(|(axis, _)| *axis));
        if wanted.clone().eq(axes.iter().copied()) {
            return self;
        }
        let places = Vec::from_iter(wanted.clone().map(|axis| axes.iter().position(|&own| own == axis)));
        let extent = |(place, (_, extent)): (&Option<usize>, &Axis)| place.map_or(extent, |at| &x.shape[at]).clone();
        let shape = Vec::from_iter(places.iter().zip(loops).map(extent));
        let permutation = Vec::from_iter(places.iter().flatten().copied());
        let spread = self.out.with(|b| {
            let ordered = if permutation.is_sorted() { x.clone() } else { b.permute(x, permutation) };
            b.repeat_along(&ordered, (0..loops.len()).filter(|&at| places[at].is_none()).collect(), &shape)
        });
        self.out.field(spread, wanted.collect(), None)
    }

    /// The loops that any of them varies along, in the order of the one that has the most.
    pub fn joint_loops(fields: &[Field]) -> Vec<Axis> {
        let widest = fields.iter().rev().max_by_key(|field| field.rank());
        let mut loops = widest.map_or(Vec::new(), |field| field.loops());
        let count = loops.len();
        for (axis, extent) in fields.iter().flat_map(|field| field.loops()) {
            match loops.iter_mut().find(|(known, _)| *known == axis) {
                Some((_, known)) if known.constant().is_none() && extent.constant().is_some() => *known = extent,
                Some(_) => {}
                None => loops.push((axis, extent)),
            }
        }
        if loops.len() > count {
            loops.sort();
        }
        loops
    }

    pub fn elementwise(op: Op, args: &[Field<'e>], dtype: DType) -> Field<'e> {
        let (out, loops) = (args[0].out, Field::joint_loops(args));
        let linear = match (&op, args) {
            _ if !matches!(dtype, DType::I32 | DType::I64) => None,
            (&Op::Binary(kind), [a, b]) => a.presumed().zip(b.presumed()).and_then(|(a, b)| a.apply(kind, &b)),
            (Op::Cast { .. }, [x]) => x.presumed(),
            _ => None,
        };
        let values = args.iter().map(|&arg| if arg.rank() == 0 { arg } else { arg.spread(&loops) }.value());
        let (values, (axes, shape)): (Vec<_>, (Vec<_>, Vec<_>)) = (values.collect(), loops.into_iter().unzip());
        let x = out.with(|b| b.emit(op, &values, dtype, &shape));
        out.field(x, axes, linear.and_then(|form| form.stored_as(dtype)))
    }

    pub fn like(self, literal: impl Operand<'e>) -> Field<'e> {
        literal.beside(self)
    }

    pub fn unary(self, kind: Unary) -> Field<'e> {
        Field::elementwise(Op::Unary(kind), &[self], self.dtype())
    }

    pub fn binary(self, kind: Binary, other: impl Operand<'e>) -> Field<'e> {
        Field::elementwise(Op::Binary(kind), &[self, other.beside(self)], self.dtype())
    }

    pub fn is(self, relation: Compare, other: impl Operand<'e>) -> Field<'e> {
        Field::elementwise(Op::Compare(relation), &[self, other.beside(self)], DType::Bool)
    }

    pub fn is_nan(self) -> Field<'e> {
        self.is(Compare::Ne, self)
    }

    pub fn select(self, a: Field<'e>, b: impl Operand<'e>) -> Field<'e> {
        Field::elementwise(Op::Where, &[self, a, b.beside(a)], a.dtype())
    }

    pub fn cast(self, dtype: DType) -> Field<'e> {
        if self.dtype() == dtype { self } else { Field::elementwise(Op::Cast { dtype }, &[self], dtype) }
    }

    pub fn bitcast(self, dtype: DType) -> Field<'e> {
        if self.dtype() == dtype { self } else { Field::elementwise(Op::Bitcast { dtype }, &[self], dtype) }
    }
}

macro_rules! operators {
    ($($operator:ident $method:ident => $kind:ident,)*) => {$(
        impl<'e, R: Operand<'e>> std::ops::$operator<R> for Field<'e> {
            type Output = Field<'e>;

            fn $method(self, other: R) -> Field<'e> {
                self.binary(Binary::$kind, other)
            }
        }
    )*};
}

operators! {
    Add add => Add, Sub sub => Sub, Mul mul => Mul, Div div => Div, Rem rem => Rem,
    BitAnd bitand => And, BitOr bitor => Or, BitXor bitxor => Xor, Shl shl => Shl, Shr shr => Shr,
}

impl<'e> std::ops::Neg for Field<'e> {
    type Output = Field<'e>;

    fn neg(self) -> Field<'e> {
        self.unary(Unary::Neg)
    }
}

impl<'e> std::ops::Not for Field<'e> {
    type Output = Field<'e>;

    fn not(self) -> Field<'e> {
        self.unary(Unary::Not)
    }
}
