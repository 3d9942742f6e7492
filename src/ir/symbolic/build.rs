//! Adds ops to a [`Builder`], following their sizes and spelling out NumPy's broadcasting.

use super::rules::{infer_sizes, result_shape};
use super::shaped::{Shaped, shape_error};
use super::shapes::{PartialShape, broadcast_shapes, common_shape, partial, show_shape};
use super::size::{MAX_SIZE_WEIGHT, Size, Symbol};
use crate::diagnostics::{Code, Diagnostic, Span};
use crate::ir::{Binary, Builder, Compare, DType, Dim, DimOp, Extent, Inst, Op, Region, Scalar, Type, Value};

type Tensor<B> = Shaped<<B as Symbolic>::Element>;
type Checked<B> = Result<Tensor<B>, Diagnostic>;

impl Symbolic for Builder {
    type Element = DType;

    fn builder(&mut self) -> &mut Builder {
        self
    }

    fn span(&self) -> Span {
        self.span
    }

    fn declare_value(&mut self, dtype: DType, shape: Vec<Extent>) -> Value {
        self.fresh(Type { dtype, shape })
    }

    fn element_of(&self, value: Value) -> DType {
        self.ty(value).dtype
    }

    fn likely_dtype(&mut self, dtype: DType) -> DType {
        dtype
    }
}

/// [`Builder`] is one. So is a front end that wraps it, because it settles element types only later.
/// Element types are the caller's to check.
pub trait Symbolic: Sized {
    type Element: Copy + From<DType>;

    fn builder(&mut self) -> &mut Builder;
    /// Given to each new instruction and error.
    fn span(&self) -> Span;
    /// A value that nothing defines yet.
    fn declare_value(&mut self, dtype: Self::Element, shape: Vec<Extent>) -> Value;
    fn element_of(&self, value: Value) -> Self::Element;
    /// What an element type will be if nothing more is learnt of it.
    fn likely_dtype(&mut self, dtype: Self::Element) -> DType;

    fn fresh_value(&mut self, dtype: Self::Element, shape: &[Option<Size>]) -> Value {
        self.declare_value(dtype, shape.iter().map(|size| size.as_ref()?.constant()).collect())
    }

    /// Adds a parameter to the innermost region.
    fn parameter(&mut self, dtype: Self::Element, shape: &[Option<Size>]) -> Value {
        let value = self.fresh_value(dtype, shape);
        self.builder().region().params.push(value);
        value
    }

    fn append(&mut self, op: Op, args: Vec<Value>, regions: Vec<Region>, results: Vec<Value>) {
        let span = self.span();
        self.builder().region().insts.push(Inst { op, args, results, regions, span });
    }

    /// With no value, it is a name that is still to be inferred.
    fn symbol(&mut self, name: &str, is_extent: bool, value: Option<Value>) -> Size {
        let builder = self.builder();
        builder.facts.symbols.push(value);
        let (age, id) = (value.unwrap_or(builder.next_value()).0, builder.facts.symbols.len() - 1);
        Symbol { age, id, name: name.into(), is_extent }.into()
    }

    /// An `i64` as a size. A value always gives the same one.
    fn integer_size(&mut self, value: Value) -> Size {
        if let Some(size) = self.builder().facts.integers.get(&value) {
            return size.clone();
        }
        let size = self.symbol("?", false, Some(value));
        self.builder().facts.integers.insert(value, size.clone());
        size
    }

    /// Describes a value that has just been defined. Extents are read at once, so that they never keep it alive.
    fn adopt(&mut self, value: Value, shape: PartialShape) -> Tensor<Self> {
        let sizes = shape.into_iter().enumerate().map(|(axis, size)| match size {
            Some(size) if size.weight() <= MAX_SIZE_WEIGHT => size,
            _ => {
                let extent = self.scalar_op(Op::Dim { axis }, &[value], DType::I64.into());
                self.symbol("?", true, Some(extent))
            }
        });
        let shape: Vec<_> = sizes.collect();
        if !shape.is_empty() {
            self.builder().facts.shapes.insert(value, shape.clone());
        }
        Shaped::new(value, self.element_of(value), shape, self.span())
    }

    /// Adds an op whose shape the caller has worked out.
    fn emit(&mut self, op: Op, args: &[Value], dtype: Self::Element, shape: &[Size]) -> Tensor<Self> {
        let shape = partial(shape);
        let value = self.fresh_value(dtype, &shape);
        self.append(op, args.to_vec(), Vec::new(), vec![value]);
        self.adopt(value, shape)
    }

    /// Adds an op that has no dynamic extents among its attributes, checked and shaped by its own rule.
    fn apply(&mut self, op: Op, operands: &[&Tensor<Self>], dtype: Self::Element) -> Checked<Self> {
        let typed: Vec<_> = operands.iter().map(|x| (self.likely_dtype(x.dtype), &x.shape[..])).collect();
        let extents: Vec<_> = op.extents().iter().flatten().copied().map(Size::Const).collect();
        let fail = |code, message| shape_error(code, self.span(), message, operands);
        let inferred = infer_sizes(&op, &typed, &extents)
            .map_err(|error| fail(error.code.unwrap_or(Code::TYPE_MISMATCH), error.message))?;
        if let Some(broken) = inferred.requirements.iter().find(|equal| equal.sizes[0].contradicts(&equal.sizes[1])) {
            return Err(fail(broken.code, format!("{}: {}", op.name(), broken.why)));
        }
        let value = self.declare_value(dtype, inferred.ty.shape);
        Ok(define_sharpened(self, op, operands.iter().map(|x| x.value).collect(), value, inferred.shape))
    }

    fn scalar_op(&mut self, op: Op, args: &[Value], dtype: Self::Element) -> Value {
        self.emit(op, args, dtype, &[]).value
    }

    fn index(&mut self, value: i64) -> Value {
        self.scalar_op(Op::Const { value: Scalar::from(value).into() }, &[], DType::I64.into())
    }

    fn compare(&mut self, kind: Compare, a: Value, b: Value) -> Value {
        self.scalar_op(Op::Compare(kind), &[a, b], DType::Bool.into())
    }

    /// Computes a size at run time.
    fn materialize(&mut self, size: &Size) -> Value {
        let values = &self.builder().facts.symbols;
        let value_of = |symbol: &Symbol| Some((values[symbol.id]?, symbol.is_extent));
        let (dim, symbols) = size.to_dim_over(value_of).expect("the symbols of a value's type have values");
        materialize_dim(self, &dim, &symbols).0
    }

    /// A size as an `i64` of the program.
    fn size_value(&mut self, size: &Size) -> Tensor<Self> {
        Shaped::new(self.materialize(size), DType::I64.into(), Vec::new(), self.span()).knowing(Some(size.clone()))
    }

    /// Sizes as an op takes them: the attribute, and an operand after `args` for each dynamic one.
    fn extents(&mut self, sizes: &[Size], args: &[Value]) -> (Vec<Extent>, Vec<Value>) {
        let dynamic = sizes.iter().filter(|size| size.constant().is_none()).map(|size| self.materialize(size));
        (sizes.iter().map(Size::constant).collect(), args.iter().copied().chain(dynamic).collect())
    }

    /// Fails at run time with E6001 unless `low <= high`. The message shows `shown` between the pieces of `text`.
    fn assert_ordered(&mut self, low: &Size, high: &Size, text: &[&str], shown: &[&Size]) {
        if high.minus(low).is_nonnegative() {
            return;
        }
        let (low, high) = (self.materialize(low), self.materialize(high));
        let holds = self.compare(Compare::Le, low, high);
        let shown: Vec<_> = shown.iter().map(|size| self.materialize(size)).collect();
        self.assert_in_bounds(holds, text, &shown);
    }

    fn assert_in_bounds(&mut self, holds: Value, text: &[&str], shown: &[Value]) {
        let text = text.iter().map(|&piece| piece.to_owned()).collect();
        self.append(Op::Assert { code: Code::OUT_OF_BOUNDS, text }, [&[holds], shown].concat(), Vec::new(), Vec::new());
    }

    /// `x`, checked at run time where need be. `None` when it cannot have that shape.
    fn with_shape(&mut self, x: &Tensor<Self>, shape: &[Size]) -> Option<Tensor<Self>> {
        if x.shape == shape {
            return Some(x.clone());
        }
        let best = common_shape(shape, &x.shape)?;
        let checked = check_shape(self, x, shape);
        Some(self.sharpen(Shaped { shape: best, ..checked }))
    }

    /// `x` under a shape that it is known to have.
    fn assume_shape(&mut self, x: &Tensor<Self>, shape: &[Size]) -> Tensor<Self> {
        let checked = check_shape(self, x, shape);
        self.builder().facts.proven.insert(checked.value);
        checked
    }

    /// Makes the IR's type as static as the shape is, after an op whose own rule could not tell.
    fn sharpen(&mut self, x: Tensor<Self>) -> Tensor<Self> {
        let extents = &self.builder().ty(x.value).shape;
        let as_static = extents.iter().zip(&x.shape).all(|(extent, size)| *extent == size.constant());
        if as_static { x } else { self.assume_shape(&x, &x.shape) }
    }

    /// Repeats `x` along new axes, to give `shape`.
    fn repeat_along(&mut self, x: &Tensor<Self>, axes: Vec<usize>, shape: &[Size]) -> Tensor<Self> {
        if axes.is_empty() {
            return x.clone();
        }
        let (sizes, args) = self.extents(&axes.iter().map(|&axis| shape[axis].clone()).collect::<Vec<_>>(), &[x.value]);
        self.emit(Op::Broadcast { axes, sizes }, &args, x.dtype, shape)
    }

    fn fill(&mut self, scalar: &Tensor<Self>, shape: &[Size]) -> Tensor<Self> {
        self.repeat_along(scalar, (0..shape.len()).collect(), shape)
    }

    fn squeeze(&mut self, x: &Tensor<Self>, axes: Vec<usize>) -> Tensor<Self> {
        if axes.is_empty() { x.clone() } else { view(self, Op::Squeeze { axes }, x) }
    }

    fn unsqueeze(&mut self, x: &Tensor<Self>, axes: Vec<usize>) -> Tensor<Self> {
        if axes.is_empty() { x.clone() } else { view(self, Op::Unsqueeze { axes }, x) }
    }

    fn permute(&mut self, x: &Tensor<Self>, permutation: Vec<usize>) -> Tensor<Self> {
        view(self, Op::Transpose { permutation }, x)
    }

    fn reshaped(&mut self, x: &Tensor<Self>, sizes: &[Size]) -> Tensor<Self> {
        let (shape, args) = self.extents(sizes, &[x.value]);
        self.emit(Op::Reshape { shape }, &args, x.dtype, sizes)
    }

    /// Repeats `x` along the axes of `shape` that it lacks or has as 1. Its other extents stay unchecked.
    fn stretch(&mut self, x: &Tensor<Self>, shape: &[Size]) -> Tensor<Self> {
        let missing = shape.len() - x.rank();
        let ones = (0..x.rank()).filter(|&axis| x.shape[axis] == Size::ONE && shape[missing + axis] != Size::ONE);
        let ones: Vec<_> = ones.collect();
        let axes: Vec<_> = (0..missing).chain(ones.iter().map(|axis| missing + axis)).collect();
        let size = |axis| if axes.contains(&axis) { &shape[axis] } else { &x.shape[axis - missing] };
        let stretched: Vec<_> = (0..shape.len()).map(size).cloned().collect();
        let squeezed = self.squeeze(x, ones);
        self.repeat_along(&squeezed, axes, &stretched)
    }

    fn broadcast_to(&mut self, x: &Tensor<Self>, shape: &[Size]) -> Checked<Self> {
        let stretched = (x.rank() <= shape.len()).then(|| self.stretch(x, shape));
        stretched.and_then(|stretched| self.with_shape(&stretched, shape)).ok_or_else(|| {
            let message = format!("cannot broadcast {} to {}", show_shape(&x.shape), show_shape(shape));
            shape_error(Code::BROADCAST, self.span(), message, &[x])
        })
    }

    /// The shape that all of them broadcast to.
    fn joint_shape(&self, operands: &[&Tensor<Self>]) -> Result<Vec<Size>, Diagnostic> {
        operands.iter().enumerate().try_fold(Vec::new(), |shape, (count, x)| {
            broadcast_shapes(&shape, &x.shape).ok_or_else(|| {
                let message = format!("cannot broadcast {} with {}", show_shape(&shape), show_shape(&x.shape));
                let shaped = Vec::from_iter(operands[..=count].iter().copied().filter(|x| x.rank() > 0));
                shape_error(Code::BROADCAST, self.span(), message, &shaped)
            })
        })
    }

    fn elementwise(&mut self, op: Op, operands: &[&Tensor<Self>], dtype: Self::Element) -> Checked<Self> {
        let shape = self.joint_shape(operands)?;
        let args: Vec<_> =
            operands.iter().map(|x| if x.rank() == 0 { x.value } else { self.stretch(x, &shape).value }).collect();
        let origin = operands.iter().find(|x| x.rank() > 0 && x.shape == shape).map_or(self.span(), |x| x.origin);
        Ok(Shaped { literal: operands.iter().all(|x| x.literal), origin, ..self.emit(op, &args, dtype, &shape) })
    }

    fn concat(&mut self, parts: &[Tensor<Self>], axis: usize) -> Checked<Self> {
        let first = &parts[0];
        let (mut shape, mut length) = (first.shape.clone(), Some(Size::ZERO));
        for part in parts {
            let same_rank = part.rank() == first.rank();
            if same_rank {
                shape[axis] = part.shape[axis].clone();
                length =
                    length.map(|length| length.plus(&shape[axis])).filter(|length| length.weight() <= MAX_SIZE_WEIGHT);
            }
            shape = common_shape(&shape, &part.shape).ok_or_else(|| {
                let (a, b) = (show_shape(&first.shape), show_shape(&part.shape));
                let code = if same_rank { Code::DIMENSION_MISMATCH } else { Code::RANK_MISMATCH };
                shape_error(code, self.span(), format!("cannot join {a} and {b} along axis {axis}"), &[first, part])
            })?;
        }
        let mut inferred: Vec<_> = shape.iter().map(Size::constant).collect();
        inferred[axis] = parts.iter().try_fold(0i64, |sum, part| sum.checked_add(part.shape[axis].constant()?));
        let mut shape = partial(&shape);
        shape[axis] = length;
        let value = self.declare_value(first.dtype, inferred);
        Ok(define_sharpened(self, Op::Concat { axis }, parts.iter().map(|part| part.value).collect(), value, shape))
    }
}

/// For an op whose own rule may not see that an extent such as `n + (4 - n)` is static.
fn define_sharpened<B: Symbolic>(b: &mut B, op: Op, args: Vec<Value>, value: Value, shape: PartialShape) -> Tensor<B> {
    b.append(op, args, Vec::new(), vec![value]);
    let adopted = b.adopt(value, shape);
    b.sharpen(adopted)
}

fn view<B: Symbolic>(b: &mut B, op: Op, x: &Tensor<B>) -> Tensor<B> {
    let shape = result_shape(&op, &[&x.shape], &[]).expect("each view has a rule");
    b.emit(op, &[x.value], x.dtype, &shape)
}

fn check_shape<B: Symbolic>(b: &mut B, x: &Tensor<B>, shape: &[Size]) -> Tensor<B> {
    let (extents, args) = b.extents(shape, &[x.value]);
    Shaped { origin: x.origin, ..b.emit(Op::CheckShape { shape: extents }, &args, x.dtype, shape) }
}

/// Also tells whether the value is surely not negative.
fn materialize_dim(builder: &mut impl Symbolic, dim: &Dim, symbols: &[(Value, bool)]) -> (Value, bool) {
    let (op, (a, a_natural), (b, b_natural)) = match dim {
        Dim::Const(value) => return (builder.index(*value), *value >= 0),
        Dim::Name(index) => return symbols[*index],
        Dim::Binary(op, a, b) => (op, materialize_dim(builder, a, symbols), materialize_dim(builder, b, symbols)),
        Dim::Unknown => unreachable!("sizes have no unknown parts"),
    };
    let mut apply = |kind, a, b| builder.scalar_op(Op::Binary(kind), &[a, b], DType::I64.into());
    match op {
        DimOp::Add => (apply(Binary::Add, a, b), a_natural && b_natural),
        DimOp::Sub => (apply(Binary::Sub, a, b), false),
        DimOp::Mul => (apply(Binary::Mul, a, b), a_natural && b_natural),
        DimOp::Max => (apply(Binary::Maximum, a, b), a_natural || b_natural),
        DimOp::Div if a_natural && b_natural => (apply(Binary::Div, a, b), true),
        // The op rounds towards zero, and sizes round down.
        DimOp::Div => {
            let remainder = apply(Binary::Rem, a, b);
            let shifted = apply(Binary::Add, remainder, b);
            let modulus = apply(Binary::Rem, shifted, b);
            let multiple = apply(Binary::Sub, a, modulus);
            (apply(Binary::Div, multiple, b), false)
        }
    }
}
