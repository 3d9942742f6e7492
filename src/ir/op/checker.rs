//! What the shape rules in the table are made of.

use super::{Class, Op};
use crate::diagnostics::{Code, Diagnostic, Span};
use crate::ir::{DType, Extent, MAX_RANK, Type};
use std::ops::RangeInclusive;

pub type Rule<T> = Result<T, Diagnostic>;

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
    let results = op.rule(&checker, &args[..fixed])?;
    if results.iter().any(|ty| ty.rank() > MAX_RANK) {
        return checker.fail(Code::LIMIT, format!("a tensor may have at most {MAX_RANK} axes"));
    }
    Ok(results)
}

/// What a rule may give.
pub(super) trait Results {
    fn types(self) -> Vec<Type>;
}

impl Results for () {
    fn types(self) -> Vec<Type> {
        Vec::new()
    }
}

impl Results for Type {
    fn types(self) -> Vec<Type> {
        vec![self]
    }
}

impl Results for &Type {
    fn types(self) -> Vec<Type> {
        vec![self.clone()]
    }
}

impl Results for &[&Type] {
    fn types(self) -> Vec<Type> {
        self.iter().map(|&ty| ty.clone()).collect()
    }
}

pub(super) struct Checker<'a> {
    op: &'a Op,
    args: &'a [&'a Type],
}

impl Checker<'_> {
    pub fn elementwise(&self, dtype: DType) -> Rule<Type> {
        let mut shaped = self.args.iter().filter(|ty| ty.rank() > 0);
        let first = shaped.next().map(|ty| ty.shape.clone()).unwrap_or_default();
        Ok(Type::new(dtype, shaped.try_fold(first, |shape, ty| self.same_shape(&shape, &ty.shape))?))
    }

    pub fn reduced(&self, x: &Type, axes: &[usize], keepdims: bool) -> Rule<Type> {
        self.axes(axes, x.rank())?;
        let kept = |(axis, &extent)| if axes.contains(&axis) { keepdims.then_some(Some(1)) } else { Some(extent) };
        Ok(Type::new(x.dtype, Vec::from_iter(x.shape.iter().enumerate().filter_map(kept))))
    }

    pub fn position_along(&self, x: &Type, axis: usize) -> Rule<Type> {
        let shape = self.reduced(x, &[axis], false)?.shape;
        self.require(x.shape[axis] != Some(0), Code::DIMENSION_BELOW_ONE, "the axis is empty")?;
        Ok(Type::new(DType::I64, shape))
    }

    pub fn product(&self, a: &Type, b: &Type, ranks: RangeInclusive<usize>, why: &str) -> Rule<Type> {
        self.same_dtype(a, b)?;
        self.require(ranks.contains(&a.rank()) && ranks.contains(&b.rank()), Code::RANK_MISMATCH, why)?;
        let (a_batch, a_matrix) = a.shape.split_at(a.rank().saturating_sub(2));
        let (b_batch, b_matrix) = b.shape.split_at(b.rank().saturating_sub(2));
        let (rows, inner) = a_matrix.split_at(a_matrix.len() - 1);
        self.same_extent(inner[0], b_matrix[0], Code::DIMENSION_MISMATCH, "the contracted dimensions differ")?;
        let batch = match (a_batch, b_batch) {
            ([], batch) | (batch, []) => batch.to_vec(),
            _ => self.same_shape(a_batch, b_batch)?,
        };
        Ok(Type::new(a.dtype, [&batch, rows, &b_matrix[1..]].concat()))
    }

    pub fn permuted(&self, x: &Type, permutation: &[usize]) -> Rule<Type> {
        let complete = permutation.len() == x.rank() && (0..x.rank()).all(|axis| permutation.contains(&axis));
        self.require(complete, Code::INVALID_PERMUTATION, "the permutation must name each axis once")?;
        Ok(Type::new(x.dtype, Vec::from_iter(permutation.iter().map(|&axis| x.shape[axis]))))
    }

    pub fn reshaped(&self, x: &Type, shape: &[Extent]) -> Rule<Type> {
        let result = Type::new(x.dtype, shape);
        if x.static_shape().is_some() && result.static_shape().is_some() && x.element_count() != result.element_count()
        {
            return self.fail(Code::ELEMENT_COUNT, format!("{result} has another number of elements"));
        }
        Ok(result)
    }

    pub fn squeezed(&self, x: &Type, axes: &[usize]) -> Rule<Type> {
        let result = self.reduced(x, axes, false)?;
        let all_one = axes.iter().all(|&axis| x.shape[axis].is_none_or(|extent| extent == 1));
        self.require(all_one, Code::SQUEEZE_NOT_ONE, "a squeezed axis must have extent 1").map(|()| result)
    }

    pub fn with_axes(&self, x: &Type, axes: &[usize], sizes: &[Extent]) -> Rule<Type> {
        self.fits(axes.len() == sizes.len())?;
        self.axes(axes, x.rank() + axes.len())?;
        let mut result = x.clone();
        axes.iter().zip(sizes).for_each(|(&axis, &size)| result.shape.insert(axis, size));
        Ok(result)
    }

    /// `x` with other extents on some axes.
    pub fn resized(&self, x: &Type, axes: &[usize], sizes: &[Extent]) -> Rule<Type> {
        self.fits(axes.len() == sizes.len())?;
        self.axes(axes, x.rank())?;
        let mut result = x.clone();
        axes.iter().zip(sizes).for_each(|(&axis, &size)| result.shape[axis] = size);
        Ok(result)
    }

    pub fn joined(&self, first: &Type, rest: &[&Type], axis: usize) -> Rule<Type> {
        self.axes(&[axis], first.rank())?;
        rest.iter().try_fold(first.clone(), |whole, part| {
            let mut joined = self.same_type_but(&whole, part, &[axis])?;
            joined.shape[axis] = whole.shape[axis].zip(part.shape[axis]).and_then(|(a, b)| a.checked_add(b));
            Ok(joined)
        })
    }

    pub fn gathered(&self, x: &Type, indices: &Type, axis: usize) -> Rule<Type> {
        self.integers(indices)?;
        self.axes(&[axis], x.rank())?;
        Ok(Type::new(x.dtype, [&x.shape[..axis], &indices.shape, &x.shape[axis + 1..]].concat()))
    }

    pub fn taken(&self, x: &Type, indices: &Type, axis: usize) -> Rule<Type> {
        self.integers(indices)?;
        self.same_type_but(&Type::new(x.dtype, &*indices.shape), x, &[axis])
    }

    fn integers(&self, indices: &Type) -> Rule<()> {
        self.require(indices.dtype.is_integer(), Code::INDICES_NOT_INTEGERS, "the indices must be integers")
    }

    /// The types of the targets of `backward`.
    pub fn pulled_back<'t>(&self, values: &'t [&'t Type], outputs: usize) -> Rule<&'t [&'t Type]> {
        self.fits(outputs <= values.len() / 2)?;
        for (output, cotangent) in values.iter().zip(&values[outputs..2 * outputs]) {
            self.same_type(output, cotangent)?;
        }
        let all_floats = values.iter().all(|ty| ty.dtype.is_float());
        self.require(all_floats, Code::NOT_DIFFERENTIABLE, "only floats have derivatives")?;
        Ok(&values[2 * outputs..])
    }

    /// The rule of an op that takes an image has checked its rank.
    pub fn belongs(&self, ty: &Type, class: Class) -> Rule<()> {
        if class == Class::Index {
            return self.indices(&[ty]);
        }
        let is_condition = class != Class::Condition || (ty.dtype == DType::Bool && ty.rank() == 0);
        self.require(is_condition, Code::TYPE_MISMATCH, "the condition must be a `bool`")?;
        self.allow(ty.dtype, class).map(drop)
    }

    pub fn axes(&self, axes: &[usize], rank: usize) -> Rule<()> {
        if let Some(axis) = axes.iter().find(|&&axis| axis >= rank) {
            return self.fail(Code::INVALID_AXIS, format!("rank {rank} has no axis {axis}"));
        }
        self.require(axes.is_sorted_by(|a, b| a < b), Code::DUPLICATE_AXIS, "axes must ascend, with no repeats")
    }

    pub fn indices(&self, args: &[&Type]) -> Rule<()> {
        let all = args.iter().all(|ty| ty.dtype == DType::I64 && ty.rank() == 0);
        self.require(all, Code::TYPE_MISMATCH, "extents, positions and seeds must be `i64` scalars")
    }

    pub fn same_type(&self, a: &Type, b: &Type) -> Rule<Type> {
        self.same_type_but(a, b, &[])
    }

    /// What is known of both, with `a`'s extents on the `free` axes.
    pub fn same_type_but(&self, a: &Type, b: &Type, free: &[usize]) -> Rule<Type> {
        self.axes(free, a.rank())?;
        self.require(a.rank() == b.rank(), Code::RANK_MISMATCH, "the ranks differ")?;
        let mut shape = b.shape.clone();
        free.iter().for_each(|&axis| shape[axis] = a.shape[axis]);
        Ok(Type::new(self.same_dtype(a, b)?, self.same_shape(&a.shape, &shape)?))
    }

    pub fn same_shape(&self, a: &[Extent], b: &[Extent]) -> Rule<Vec<Extent>> {
        self.require(a.len() == b.len(), Code::RANK_MISMATCH, "the ranks differ")?;
        a.iter().zip(b).map(|(&a, &b)| self.same_extent(a, b, Code::DIMENSION_MISMATCH, "the shapes differ")).collect()
    }

    pub fn same_extent(&self, a: Extent, b: Extent, code: Code, why: &str) -> Rule<Extent> {
        self.require(a.is_none() || b.is_none() || a == b, code, why).map(|()| a.or(b))
    }

    pub fn same_dtype(&self, a: &Type, b: &Type) -> Rule<DType> {
        self.require(a.dtype == b.dtype, Code::DTYPE_MISMATCH, "the element types differ").map(|()| a.dtype)
    }

    pub fn allow(&self, dtype: DType, class: Class) -> Rule<DType> {
        if class.accepts(dtype) {
            Ok(dtype)
        } else {
            self.fail(Code::DTYPE_NOT_ALLOWED, format!("`{dtype}` is not allowed here"))
        }
    }

    /// Whether there are as many operands and attributes as each other need.
    pub fn fits(&self, holds: bool) -> Rule<()> {
        if holds { Ok(()) } else { self.wrong_count() }
    }

    pub fn wrong_count<T>(&self) -> Rule<T> {
        self.fail(Code::ARGUMENT_COUNT, "the operands do not fit the op and its attributes")
    }

    pub fn require(&self, holds: bool, code: Code, why: impl AsRef<str>) -> Rule<()> {
        if holds { Ok(()) } else { self.fail(code, why) }
    }

    pub fn fail<T>(&self, code: Code, why: impl AsRef<str>) -> Rule<T> {
        let operands: Vec<_> = self.args.iter().map(ToString::to_string).collect();
        let message = format!("{}: {}", self.op.name(), why.as_ref());
        let error = Diagnostic::error(code, Span::NONE, message);
        Err(if operands.is_empty() { error } else { error.note(format!("the operands are {}", operands.join(", "))) })
    }
}
