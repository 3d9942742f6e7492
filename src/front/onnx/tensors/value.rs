//! A tensor of the model, and how an op is applied to some.

use super::emitter::Emitter;
use super::sequence::Sequence;
use crate::diagnostics::{Code, Span};
use crate::front::onnx::element::{Element, I32, I64};
use crate::front::onnx::errors::{Result, error};
use crate::interp;
use crate::ir::{DType, Extent, Op, Scalar, Shaped, Size, Symbolic, Tensor, Trait, Type, Value, infer_sizes, partial};
use std::rc::Rc;

/// Any op on constants is computed at once if neither they nor its result have more elements than this.
pub(super) const SMALL: i64 = 1024;

#[derive(Clone)]
pub struct Val {
    pub emitter: Emitter,
    pub element: Element,
    pub shape: Vec<Size>,
    pub(super) form: Form,
    /// Whether it may hold values that its carrier has and its narrow type has not.
    pub(super) is_loose: bool,
    /// With one, it is no tensor after all.
    pub sequence: Option<Rc<Sequence>>,
}

#[derive(Clone)]
pub(super) enum Form {
    /// It may hold 16-bit floats though its carrier is `f32`.
    Constant(Tensor),
    /// A few integers or truths that follow from extents. They cost nothing unless an op reads them.
    Sizes(Rc<[Size]>),
    Computed(Value),
    /// A transpose that is put off, since the next one may cancel it.
    Permuted(Rc<Val>, Vec<usize>),
}

pub const fn int(value: i64) -> Size {
    Size::Const(value)
}

/// Sizes as the attribute of an op.
pub fn fixed(sizes: &[Size]) -> Vec<Extent> {
    sizes.iter().map(Size::constant).collect()
}

/// The work of visiting a static shape: an empty tensor can still have huge extents to loop over.
pub(super) fn volume(shape: &[Size]) -> Option<i64> {
    shape.iter().try_fold(1i64, |volume, size| volume.checked_mul(size.constant()?.max(1)))
}

impl Emitter {
    pub fn constant(&self, tensor: Tensor, element: Element) -> Val {
        let shape = tensor.shape().iter().copied().map(int).collect();
        Val { emitter: self.clone(), element, shape, form: Form::Constant(tensor), is_loose: false, sequence: None }
    }

    pub fn integers(&self, values: &[i64]) -> Val {
        let elements = values.iter().map(|&value| value.into());
        self.constant(Tensor::from_elements(DType::I64, vec![values.len() as i64], elements), I64)
    }

    pub fn number(&self, value: f64, element: Element) -> Val {
        let dtype = element.carrier();
        let scalar = if dtype.is_float() { Scalar::float(dtype, value) } else { Scalar::int(dtype, value as i64) };
        Val { is_loose: element.is_narrow(), ..self.constant(scalar.into(), element) }
    }

    pub fn computed(&self, shaped: Shaped, element: Element) -> Val {
        let form = Form::Computed(shaped.value);
        Val { emitter: self.clone(), element, shape: shaped.shape, form, is_loose: false, sequence: None }
    }

    fn written(&self, tensor: Tensor, dtype: DType) -> Result<Value> {
        let (stored, mut builder) = (tensor.dtype(), self.builder());
        let value = builder.constant(tensor);
        if stored == dtype { Ok(value) } else { builder.op(Op::Cast { dtype }, &[value]) }
    }

    /// Any op with one result. `extents` are the sizes among its attributes.
    pub fn apply(&self, op: Op, operands: &[&Val], extents: &[Size], element: Element) -> Result<Val> {
        let typed = Vec::from_iter(operands.iter().map(|x| (x.dtype(), &x.shape[..])));
        let inferred = infer_sizes(&op, &typed, extents)?;
        let selects = op.is_view() || op.is(Trait::Selects) || matches!(op, Op::Concat { .. });
        let is_loose = element.is_narrow() && (!selects || operands.iter().any(|x| x.is_loose));
        if let Some(tensor) = self.folded(&op, operands, &inferred.ty) {
            return Ok(Val { is_loose, ..self.constant(tensor, element) });
        }
        let fractions = self.fractions(&op, operands);
        if let (Some(fractions), Op::Cast { .. }, I64 | I32) = (&fractions, &op, element)
            && operands[0].dtype().is_float()
        {
            return Ok(self.whole(fractions, &operands[0].shape, element));
        }
        let has_window = matches!(op, Op::Conv { .. } | Op::MaxPool { .. } | Op::AvgPool { .. });
        let args = operands.iter().map(|x| x.shaped()).collect::<Result<Vec<_>>>()?;
        let mut builder = self.builder();
        let shaped = if let Op::Concat { axis } = op {
            builder.concat(&args, axis)?
        } else {
            let (_, args) = builder.extents(extents, &Vec::from_iter(args.iter().map(|x| x.value)));
            let shape = match (&op, operands) {
                (Op::ConvTranspose { window, .. }, [y, filter]) => {
                    let channels = filter.shape[window.rank()].times(&int(window.groups as i64));
                    partial(&[&y.shape[..1], extents, &[channels]].concat())
                }
                _ => inferred.shape,
            };
            if shape.iter().flatten().any(|size| size.constant().is_some_and(|extent| extent < 0)) {
                return Err(error(Code::DIMENSION_BELOW_ONE, "an extent is negative"));
            }
            let value = builder.fresh(inferred.ty);
            builder.append(op, args, Vec::new(), vec![value]);
            let adopted = builder.adopt(value, shape);
            builder.sharpen(adopted)
        };
        // A window that fits nowhere is an error.
        if has_window {
            shaped.shape[1..shaped.rank() - 1]
                .iter()
                .for_each(|positions| self.note_extent(&positions.minus(&Size::ONE)));
        }
        if let Some(fractions) = fractions.filter(|_| element.carrier().is_float()) {
            self.note_fractions(shaped.value, fractions);
        }
        Ok(Val { is_loose, ..self.computed(shaped, element) })
    }

    /// Weights are only rearranged or narrowed: what would grow them, or take long, is left to run time.
    fn folded(&self, op: &Op, operands: &[&Val], ty: &Type) -> Option<Tensor> {
        let (dtype, count) = (ty.dtype, ty.element_count());
        if op.is(Trait::NeverFolded) || op.dynamic_extent_count() > 0 || !operands.iter().all(|x| x.is_constant()) {
            return None;
        }
        let read = operands.iter().try_fold(0i64, |sum, x| sum.checked_add(volume(&x.shape)?))?;
        if op.is_elementwise() && operands.iter().any(|x| x.would_grow_in(dtype)) {
            return None;
        }
        let is_linear = op.is_elementwise() || op.reads_part() || matches!(op, Op::Concat { .. });
        let has_window = matches!(op, Op::MaxPool { .. } | Op::AvgPool { .. });
        let limit = if is_linear { read.max(SMALL) } else { SMALL };
        let count = count.filter(|&count| count <= limit && read <= limit && !has_window)?;
        let moves = op.is_view() || op.reads_part() || matches!(op, Op::Concat { .. });
        let is_alike = |x: &&Val| !x.dtype().is_float() || x.stored_dtype() == operands[0].stored_dtype();
        let take = if moves && operands.iter().all(is_alike) { Val::stored } else { Val::tensor };
        let tensors = self.may_fold(count).then(|| operands.iter().map(|x| take(x)).collect::<Option<Vec<_>>>())??;
        interp::evaluate(op, &tensors).ok()
    }
}

impl Val {
    pub fn dtype(&self) -> DType {
        self.element.carrier()
    }

    pub fn rank(&self) -> usize {
        self.shape.len()
    }

    pub fn count(&self) -> Size {
        Size::product(&self.shape)
    }

    /// An axis that may count from the end.
    pub fn axis(&self, axis: i64) -> Result<usize> {
        Val::axis_among(axis, self.rank())
    }

    pub fn axis_among(axis: i64, rank: usize) -> Result<usize> {
        let counted = usize::try_from(if axis < 0 { axis + rank as i64 } else { axis }).ok();
        let error = || error(Code::INVALID_AXIS, format!("rank {rank} has no axis {axis}"));
        counted.filter(|&axis| axis < rank).ok_or_else(error)
    }

    /// In ascending order, with no repeats.
    pub fn axes_among(axes: &[i64], rank: usize) -> Result<Vec<usize>> {
        let mut axes = axes.iter().map(|&axis| Val::axis_among(axis, rank)).collect::<Result<Vec<_>>>()?;
        axes.sort_unstable();
        axes.dedup();
        Ok(axes)
    }

    pub fn extent(&self, axis: i64) -> Result<Size> {
        Ok(self.shape[self.axis(axis)?].clone())
    }

    pub fn dims<const RANK: usize>(&self) -> Result<[Size; RANK]> {
        let error = |_| error(Code::RANK_MISMATCH, format!("an input has rank {}, and needs {RANK}", self.rank()));
        self.shape.clone().try_into().map_err(error)
    }

    pub fn is_constant(&self) -> bool {
        match &self.form {
            Form::Constant(_) => true,
            Form::Permuted(base, _) => base.is_constant(),
            Form::Sizes(_) | Form::Computed(_) => false,
        }
    }

    /// A constant, in its carrier.
    pub fn tensor(&self) -> Option<Tensor> {
        self.stored().map(|tensor| if tensor.dtype() == self.dtype() { tensor } else { tensor.widened() })
    }

    pub(super) fn stored(&self) -> Option<Tensor> {
        match &self.form {
            Form::Constant(tensor) => Some(tensor.clone()),
            Form::Permuted(base, permutation) => Some(self.emitter.transposed(base.stored()?, permutation)),
            Form::Sizes(_) | Form::Computed(_) => None,
        }
    }

    pub(super) fn stored_dtype(&self) -> DType {
        if let Form::Constant(tensor) = &self.layout().0.form { tensor.dtype() } else { self.dtype() }
    }

    /// Whether it is a weight of 8 or 16 bits that would take more room as a constant of this type.
    pub(super) fn would_grow_in(&self, dtype: DType) -> bool {
        let stored = self.stored_dtype();
        stored != DType::Bool && stored.size() < dtype.size().min(4) && volume(&self.shape) > Some(SMALL)
    }

    /// The only element of a constant.
    pub fn as_number(&self) -> Option<f64> {
        (self.count() == Size::ONE).then(|| Some(self.tensor()?.get(0).as_f64()))?
    }

    /// A scalar of its type.
    pub fn like(&self, value: f64) -> Val {
        self.emitter.number(value, self.element)
    }

    /// An op on it and `others`, whose result has its element type.
    pub fn apply(&self, op: Op, others: &[&Val], extents: &[Size]) -> Result<Val> {
        self.emitter.apply(op, &[&[self], others].concat(), extents, self.element)
    }

    /// As a value of the IR. What was put off is emitted for each use, so it never outlives a region.
    pub fn shaped(&self) -> Result<Shaped> {
        let value = match &self.form {
            Form::Computed(value) => *value,
            Form::Constant(tensor) => self.emitter.written(tensor.clone(), self.dtype())?,
            Form::Permuted(base, permutation) => match self.stored() {
                Some(tensor) => self.emitter.written(tensor, self.dtype())?,
                None => {
                    let base = base.shaped()?;
                    self.emitter.builder().op(Op::Transpose { permutation: permutation.clone() }, &[base.value])?
                }
            },
            Form::Sizes(sizes) => {
                let mut builder = self.emitter.builder();
                let mut parts = Vec::from_iter(sizes.iter().map(|size| builder.materialize(size)));
                if parts.len() > 1 {
                    let row = |&part: &Value| builder.op(Op::Unsqueeze { axes: vec![0] }, &[part]);
                    let rows = parts.iter().map(row).collect::<Result<Vec<_>>>()?;
                    parts = vec![builder.op(Op::Concat { axis: 0 }, &rows)?];
                }
                let mut value = parts[0];
                if builder.ty(value).rank() != self.rank() {
                    value = builder.op(Op::Reshape { shape: fixed(&self.shape) }, &[value])?;
                }
                if self.element == I64 { value } else { builder.op(Op::Cast { dtype: self.dtype() }, &[value])? }
            }
        };
        Ok(Shaped::new(value, self.dtype(), self.shape.clone(), Span::NONE))
    }

    /// Axis `i` of the result is its axis `permutation[i]`.
    pub fn permute(&self, permutation: &[usize]) -> Result<Val> {
        if permutation.len() != self.rank() || !(0..self.rank()).all(|axis| permutation.contains(&axis)) {
            return Err(error(Code::INVALID_PERMUTATION, "the permutation must name each axis once"));
        }
        let (base, inner) = self.layout();
        let whole = Vec::from_iter(permutation.iter().map(|&axis| inner[axis]));
        if whole.is_sorted() {
            return Ok(base.clone());
        }
        let shape = whole.iter().map(|&axis| base.shape[axis].clone()).collect();
        Ok(Val { shape, form: Form::Permuted(Rc::new(base.clone()), whole), ..base.clone() })
    }

    /// The tensor as it is stored, and the permutation that makes this one of it.
    pub(super) fn layout(&self) -> (&Val, Vec<usize>) {
        match &self.form {
            Form::Permuted(base, permutation) => (base, permutation.clone()),
            Form::Constant(_) | Form::Sizes(_) | Form::Computed(_) => (self, (0..self.rank()).collect()),
        }
    }

    /// Undoes [`Val::permute`].
    pub fn unpermute(&self, permutation: &[usize]) -> Result<Val> {
        let mut inverse = Vec::from_iter(0..permutation.len());
        inverse.sort_by_key(|&axis| permutation[axis]);
        self.permute(&inverse)
    }

    pub fn move_axis(&self, from: usize, to: usize) -> Result<Val> {
        let mut order = Vec::from_iter((0..self.rank()).filter(|&axis| axis != from));
        order.insert(to.min(order.len()), from);
        self.permute(&order)
    }

    /// Swaps the last two axes.
    pub fn transpose(&self) -> Result<Val> {
        self.move_axis(self.axis(-2)?, self.rank() - 1)
    }
}
