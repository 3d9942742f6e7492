//! The type and shape rule of each op.

use super::{Binary, DType, Extent, MAX_RANK, Op, Padding, Pool, Reduction, Type, Unary};
use crate::diagnostics::{Code, Diagnostic, Span};

type Rule<T> = Result<T, Diagnostic>;

/// Keeps the arithmetic on windows, strides and padding far from overflow.
const MAX_WINDOW_ATTRIBUTE: i64 = 1 << 30;

/// The result types of an op that is neither a call nor has regions. The error has no span yet.
///
/// On static types it checks everything but the values of indices and of extents given as operands.
pub fn infer(op: &Op, args: &[&Type]) -> Rule<Vec<Type>> {
    let checker = Checker { op, args };
    let Some(fixed) = args.len().checked_sub(op.dynamic_extent_count()) else {
        return checker.fail(Code::ARGUMENT_COUNT, "each dynamic extent needs an operand");
    };
    checker.indices(&args[fixed..])?;
    if op.extents().iter().flatten().any(|&extent| extent < 0) {
        return checker.fail(Code::DIMENSION_BELOW_ONE, "an extent is negative");
    }
    let results = checker.results(&args[..fixed])?;
    if results.iter().any(|ty| ty.rank() > MAX_RANK) {
        return checker.fail(Code::LIMIT, format!("a tensor may have at most {MAX_RANK} axes"));
    }
    Ok(results)
}

struct Checker<'a> {
    op: &'a Op,
    args: &'a [&'a Type],
}

impl Checker<'_> {
    fn results(&self, args: &[&Type]) -> Rule<Vec<Type>> {
        match (self.op, args) {
            (Op::Print { text }, values) if text.len() == values.len() + 1 => Ok(Vec::new()),
            (Op::Assert { text, code }, [condition, ..]) if text.len() == args.len() => {
                self.require(
                    **condition == Type::scalar(DType::Bool),
                    Code::TYPE_MISMATCH,
                    "the condition must be a `bool`",
                )?;
                self.require(code.0 != 0, Code::TYPE_MISMATCH, "0 is not an error code")?;
                Ok(Vec::new())
            }
            (&Op::Backward { outputs }, _) if outputs <= args.len() / 2 => {
                for (output, cotangent) in args.iter().zip(&args[outputs..2 * outputs]) {
                    self.same_type(output, cotangent)?;
                }
                let all_floats = args.iter().all(|ty| ty.dtype.is_float());
                self.require(all_floats, Code::NOT_DIFFERENTIABLE, "only floats have derivatives")?;
                Ok(args[2 * outputs..].iter().map(|&ty| ty.clone()).collect())
            }
            (op, _) if op.is_elementwise() => Ok(vec![self.elementwise(args)?]),
            _ => Ok(vec![self.result(args)?]),
        }
    }

    fn elementwise(&self, args: &[&Type]) -> Rule<Type> {
        let dtype = match (self.op, args) {
            (Op::Unary(kind), [x]) => self.allow(x.dtype, kind.accepts(x.dtype))?,
            (Op::Binary(kind), [a, b]) => self.allow(self.same_dtype(a, b)?, kind.accepts(a.dtype))?,
            (Op::Compare(_), [a, b]) => self.same_dtype(a, b).map(|_| DType::Bool)?,
            (Op::Where, [condition, a, b]) => {
                self.allow(condition.dtype, condition.dtype == DType::Bool)?;
                self.same_dtype(a, b)?
            }
            (Op::Cast { dtype }, [_]) => *dtype,
            _ => return self.wrong_count(),
        };
        let mut shaped = args.iter().filter(|ty| ty.rank() > 0);
        let first = shaped.next().map(|ty| ty.shape.clone()).unwrap_or_default();
        Ok(Type::new(dtype, shaped.try_fold(first, |shape, ty| self.same_shape(&shape, &ty.shape))?))
    }

    fn result(&self, args: &[&Type]) -> Rule<Type> {
        Ok(match (self.op, args) {
            (Op::Const { value }, []) => value.ty(),
            (Op::StopGradient | Op::Watch, [x]) => (*x).clone(),
            (&Op::Softmax { axis } | &Op::LogSoftmax { axis }, [x]) => {
                self.axes(&[axis], x.rank())?;
                Type::new(self.float(x)?, &*x.shape)
            }
            (Op::Reduce { kind, axes, keepdims }, [x]) => {
                self.axes(axes, x.rank())?;
                let kept =
                    |(axis, &extent)| if axes.contains(&axis) { keepdims.then_some(Some(1)) } else { Some(extent) };
                let shape: Vec<_> = x.shape.iter().enumerate().filter_map(kept).collect();
                Type::new(self.allow(x.dtype, kind.accepts(x.dtype))?, shape)
            }
            (&Op::ArgMax { axis } | &Op::ArgMin { axis }, [x]) => {
                self.axes(&[axis], x.rank())?;
                self.require(x.shape[axis] != Some(0), Code::DIMENSION_BELOW_ONE, "the axis is empty")?;
                Type::new(DType::I64, without(&x.shape, &[axis]))
            }
            (Op::Matmul | Op::Dot, [a, b]) => self.product(a, b)?,
            (Op::Transpose { permutation }, [x]) => {
                let complete = permutation.len() == x.rank() && (0..x.rank()).all(|axis| permutation.contains(&axis));
                self.require(complete, Code::INVALID_PERMUTATION, "the permutation must name each axis once")?;
                Type::new(x.dtype, permutation.iter().map(|&axis| x.shape[axis]).collect::<Vec<_>>())
            }
            (Op::Reshape { shape }, [x]) => {
                let result = Type::new(x.dtype, &**shape);
                if x.static_shape().is_some() && result.static_shape().is_some() {
                    let same = x.element_count() == result.element_count();
                    self.require(same, Code::ELEMENT_COUNT, format!("{result} has another number of elements"))?;
                }
                result
            }
            (Op::Broadcast { axes, sizes }, [x]) if axes.len() == sizes.len() => self.with_axes(x, axes, sizes)?,
            (Op::Unsqueeze { axes }, [x]) => self.with_axes(x, axes, &vec![Some(1); axes.len()])?,
            (Op::Squeeze { axes }, [x]) => {
                self.axes(axes, x.rank())?;
                let all_one = axes.iter().all(|&axis| x.shape[axis].is_none_or(|extent| extent == 1));
                self.require(all_one, Code::SQUEEZE_NOT_ONE, "a squeezed axis must have extent 1")?;
                Type::new(x.dtype, without(&x.shape, axes))
            }
            (&Op::Concat { axis }, [first, rest @ ..]) => {
                self.axes(&[axis], first.rank())?;
                rest.iter().try_fold((*first).clone(), |whole, part| {
                    let mut joined = self.same_type_but(&whole, part, &[axis])?;
                    joined.shape[axis] = whole.shape[axis].zip(part.shape[axis]).and_then(|(a, b)| a.checked_add(b));
                    Ok(joined)
                })?
            }
            (Op::Slice { axes, sizes }, [x, bounds @ ..])
                if bounds.len() == 2 * axes.len() && sizes.len() == axes.len() =>
            {
                self.axes(axes, x.rank())?;
                self.indices(bounds)?;
                let mut result = (*x).clone();
                axes.iter().zip(sizes).for_each(|(&axis, &size)| result.shape[axis] = size);
                result
            }
            (Op::UpdateSlice { axes }, [x, new, bounds @ ..]) if bounds.len() == 2 * axes.len() => {
                self.indices(bounds)?;
                self.same_type_but(x, new, axes)?;
                (*x).clone()
            }
            (Op::Gather { .. } | Op::TakeAlongAxis { .. }, [x, indices]) => self.picked(x, indices)?,
            (Op::ScatterAdd { .. } | Op::AddAlongAxis { .. }, [x, indices, updates]) => {
                self.number(x)?;
                self.same_type(&self.picked(x, indices)?, updates)?;
                (*x).clone()
            }
            (Op::Arange { shape }, []) if shape.len() == 1 => Type::new(DType::I64, &**shape),
            (&Op::Dim { axis }, [x]) => self.axes(&[axis], x.rank()).map(|()| Type::scalar(DType::I64))?,
            (Op::CheckShape { shape }, [x]) => {
                self.same_shape(&x.shape, shape).map(|_| Type::new(x.dtype, &**shape))?
            }
            (Op::Rand { dtype, shape } | Op::Randn { dtype, shape }, [seed]) => {
                self.indices(&[seed])?;
                Type::new(self.allow(*dtype, dtype.is_float())?, &**shape)
            }
            _ => self.windowed(args)?,
        })
    }

    /// Convolutions, pools and their gradients.
    fn windowed(&self, args: &[&Type]) -> Rule<Type> {
        Ok(match (self.op, args) {
            (&Op::Conv2d { strides, padding }, [x, filter]) => self.convolved(x, filter, strides, padding)?,
            (Op::Conv2dGradInput { strides, padding, sizes }, [dy, filter]) if sizes.len() == 2 => {
                let x = Type::new(dy.dtype, [self.image(dy)?[0], sizes[0], sizes[1], self.image(filter)?[2]]);
                self.same_type(&self.convolved(&x, filter, *strides, *padding)?, dy).map(|_| x)?
            }
            (Op::Conv2dGradFilter { strides, padding, sizes }, [x, dy]) if sizes.len() == 2 => {
                let filter = Type::new(dy.dtype, [sizes[0], sizes[1], self.image(x)?[3], self.image(dy)?[3]]);
                self.same_type(&self.convolved(x, &filter, *strides, *padding)?, dy).map(|_| filter)?
            }
            (Op::MaxPool { pool }, [x]) => self.pooled(x, pool)?,
            (Op::AvgPool { pool }, [x]) => self.float(x).and_then(|_| self.pooled(x, pool))?,
            (Op::MaxPoolGrad { pool }, [x, dy]) => self.same_type(&self.pooled(x, pool)?, dy).map(|_| (*x).clone())?,
            (Op::MaxPoolPick { pool }, [x, t]) => self.pooled(&self.same_type(x, t)?, pool)?,
            (Op::AvgPoolGrad { pool, sizes }, [dy]) if sizes.len() == 2 => {
                let [batch, _, _, channels] = self.image(dy)?;
                let x = Type::new(self.float(dy)?, [batch, sizes[0], sizes[1], channels]);
                self.same_type(&self.pooled(&x, pool)?, dy).map(|_| x)?
            }
            _ => return self.wrong_count(),
        })
    }

    fn product(&self, a: &Type, b: &Type) -> Rule<Type> {
        self.same_dtype(a, b)?;
        let (ranks, why) = match self.op {
            Op::Dot => (1..=2, "the operands must have rank 1 or 2"),
            _ => (2..=MAX_RANK, "the operands must have rank 2 or more"),
        };
        self.require(ranks.contains(&a.rank()) && ranks.contains(&b.rank()), Code::RANK_MISMATCH, why)?;
        let (a_batch, a_matrix) = a.shape.split_at(a.rank().saturating_sub(2));
        let (b_batch, b_matrix) = b.shape.split_at(b.rank().saturating_sub(2));
        let (rows, inner) = a_matrix.split_at(a_matrix.len() - 1);
        self.same_extent(inner[0], b_matrix[0], Code::DIMENSION_MISMATCH, "the contracted dimensions differ")?;
        let batch = match (a_batch, b_batch) {
            ([], batch) | (batch, []) => batch.to_vec(),
            _ => self.same_shape(a_batch, b_batch)?,
        };
        Ok(Type::new(self.number(a)?, [&batch, rows, &b_matrix[1..]].concat()))
    }

    /// The type of what `indices` picks out of `x`.
    fn picked(&self, x: &Type, indices: &Type) -> Rule<Type> {
        self.require(indices.dtype.is_integer(), Code::INDICES_NOT_INTEGERS, "the indices must be integers")?;
        match *self.op {
            Op::Gather { axis } | Op::ScatterAdd { axis } => {
                self.axes(&[axis], x.rank())?;
                Ok(Type::new(x.dtype, [&x.shape[..axis], &indices.shape, &x.shape[axis + 1..]].concat()))
            }
            Op::TakeAlongAxis { axis } | Op::AddAlongAxis { axis } => {
                self.same_type_but(&Type::new(x.dtype, &*indices.shape), x, &[axis])
            }
            _ => self.wrong_count(),
        }
    }

    fn convolved(&self, x: &Type, filter: &Type, strides: [i64; 2], padding: Padding) -> Rule<Type> {
        self.same_dtype(x, filter)?;
        let ([batch, _, _, channels], [height, width, inputs, outputs]) = (self.image(x)?, self.image(filter)?);
        self.same_extent(channels, inputs, Code::CONV_CHANNELS, "the filter expects another number of channels")?;
        let [rows, columns] = self.positions(x, [height, width], strides, padding)?;
        Ok(Type::new(self.number(x)?, [batch, rows, columns, outputs]))
    }

    fn pooled(&self, x: &Type, pool: &Pool) -> Rule<Type> {
        let [batch, _, _, channels] = self.image(x)?;
        let [rows, columns] = self.positions(x, pool.window.map(Some), pool.strides, pool.padding)?;
        if let Padding::Explicit(pads) = pool.padding {
            let inside = (0..2).all(|axis| pads[axis].iter().all(|&pad| pad < pool.window[axis]));
            self.require(inside, Code::INVALID_STRIDES, "the padding must be smaller than the window")?;
            self.require(!x.shape[1..3].contains(&Some(0)), Code::DIMENSION_BELOW_ONE, "the image is empty")?;
        }
        Ok(Type::new(self.number(x)?, [batch, rows, columns, channels]))
    }

    fn positions(&self, x: &Type, window: [Extent; 2], strides: [i64; 2], padding: Padding) -> Rule<[Extent; 2]> {
        let from = |least| move |value: &i64| (least..=MAX_WINDOW_ATTRIBUTE).contains(value);
        self.require(strides.iter().all(from(1)), Code::INVALID_STRIDES, "strides must be from 1 to 2^30")?;
        self.require(
            window.iter().flatten().all(from(1)),
            Code::DIMENSION_BELOW_ONE,
            "a window must be from 1 to 2^30 long",
        )?;
        if let Padding::Explicit(pads) = padding {
            self.require(
                pads.as_flattened().iter().all(from(0)),
                Code::INVALID_STRIDES,
                "padding must be from 0 to 2^30",
            )?;
        }
        let along = |axis: usize| {
            let window = window[axis].or((padding == Padding::Same).then_some(1));
            let Some((extent, window)) = x.shape[axis + 1].zip(window) else { return Ok(None) };
            match padding.resolve(axis, extent, window, strides[axis]) {
                Some((_, positions)) => Ok(Some(positions)),
                None => self.fail(Code::DIMENSION_MISMATCH, "the window is larger than the padded image"),
            }
        };
        Ok([along(0)?, along(1)?])
    }

    fn image(&self, x: &Type) -> Rule<[Extent; 4]> {
        x.shape[..].try_into().or_else(|_| self.fail(Code::RANK_MISMATCH, "images and filters have rank 4"))
    }

    fn with_axes(&self, x: &Type, axes: &[usize], sizes: &[Extent]) -> Rule<Type> {
        self.axes(axes, x.rank() + axes.len())?;
        let mut result = x.clone();
        axes.iter().zip(sizes).for_each(|(&axis, &size)| result.shape.insert(axis, size));
        Ok(result)
    }

    fn axes(&self, axes: &[usize], rank: usize) -> Rule<()> {
        if let Some(axis) = axes.iter().find(|&&axis| axis >= rank) {
            return self.fail(Code::INVALID_AXIS, format!("rank {rank} has no axis {axis}"));
        }
        self.require(axes.is_sorted_by(|a, b| a < b), Code::DUPLICATE_AXIS, "axes must ascend, with no repeats")
    }

    fn indices(&self, args: &[&Type]) -> Rule<()> {
        let all = args.iter().all(|ty| ty.dtype == DType::I64 && ty.rank() == 0);
        self.require(all, Code::TYPE_MISMATCH, "extents, positions and seeds must be `i64` scalars")
    }

    fn same_type(&self, a: &Type, b: &Type) -> Rule<Type> {
        self.same_type_but(a, b, &[])
    }

    /// What is known of both, with `a`'s extents on the `free` axes.
    fn same_type_but(&self, a: &Type, b: &Type, free: &[usize]) -> Rule<Type> {
        self.axes(free, a.rank())?;
        self.require(a.rank() == b.rank(), Code::RANK_MISMATCH, "the ranks differ")?;
        let mut shape = b.shape.clone();
        free.iter().for_each(|&axis| shape[axis] = a.shape[axis]);
        Ok(Type::new(self.same_dtype(a, b)?, self.same_shape(&a.shape, &shape)?))
    }

    fn same_shape(&self, a: &[Extent], b: &[Extent]) -> Rule<Vec<Extent>> {
        self.require(a.len() == b.len(), Code::RANK_MISMATCH, "the ranks differ")?;
        a.iter().zip(b).map(|(&a, &b)| self.same_extent(a, b, Code::DIMENSION_MISMATCH, "the shapes differ")).collect()
    }

    fn same_extent(&self, a: Extent, b: Extent, code: Code, why: &str) -> Rule<Extent> {
        self.require(a.is_none() || b.is_none() || a == b, code, why).map(|()| a.or(b))
    }

    fn same_dtype(&self, a: &Type, b: &Type) -> Rule<DType> {
        self.require(a.dtype == b.dtype, Code::DTYPE_MISMATCH, "the element types differ").map(|()| a.dtype)
    }

    fn float(&self, x: &Type) -> Rule<DType> {
        self.allow(x.dtype, x.dtype.is_float())
    }

    fn number(&self, x: &Type) -> Rule<DType> {
        self.allow(x.dtype, x.dtype != DType::Bool)
    }

    fn allow(&self, dtype: DType, allowed: bool) -> Rule<DType> {
        if allowed { Ok(dtype) } else { self.fail(Code::DTYPE_NOT_ALLOWED, format!("`{dtype}` is not allowed here")) }
    }

    fn wrong_count<T>(&self) -> Rule<T> {
        self.fail(Code::ARGUMENT_COUNT, "the operands do not fit the op and its attributes")
    }

    fn require(&self, holds: bool, code: Code, why: impl AsRef<str>) -> Rule<()> {
        if holds { Ok(()) } else { self.fail(code, why) }
    }

    fn fail<T>(&self, code: Code, why: impl AsRef<str>) -> Rule<T> {
        let operands: Vec<_> = self.args.iter().map(ToString::to_string).collect();
        let message = format!("{}: {}", self.op.name(), why.as_ref());
        let error = Diagnostic::error(code, Span::NONE, message);
        Err(if operands.is_empty() { error } else { error.note(format!("the operands are {}", operands.join(", "))) })
    }
}

fn without(shape: &[Extent], axes: &[usize]) -> Vec<Extent> {
    (0..shape.len()).filter(|axis| !axes.contains(axis)).map(|axis| shape[axis]).collect()
}

impl Unary {
    pub fn accepts(self, dtype: DType) -> bool {
        match self {
            Unary::Not => !dtype.is_float(),
            Unary::Neg | Unary::Abs | Unary::Relu => dtype != DType::Bool,
            _ => dtype.is_float(),
        }
    }
}

impl Binary {
    pub fn accepts(self, dtype: DType) -> bool {
        match self {
            Binary::And | Binary::Or | Binary::Xor => !dtype.is_float(),
            Binary::Shl | Binary::Shr => dtype.is_integer(),
            Binary::MulAbsorb | Binary::DivAbsorb => dtype.is_float(),
            Binary::Maximum | Binary::Minimum => true,
            _ => dtype != DType::Bool,
        }
    }
}

impl Reduction {
    pub fn accepts(self, dtype: DType) -> bool {
        match self {
            Reduction::Mean => dtype.is_float(),
            Reduction::Sum | Reduction::Prod => dtype != DType::Bool,
            Reduction::Max | Reduction::Min => true,
        }
    }
}
