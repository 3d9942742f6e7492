//! Writes the code of a derivative. Its methods take `&self`, so that a rule reads as one expression.

use super::origins::{Origin, Origins};
use crate::diagnostics::Span;
use crate::ir::{
    Binary, Builder, Compare, DType, Extent, Function, Inst, Op, Reduction, Region, Scalar, Tensor, Type, Unary, Value,
};
use indexmap::IndexMap;
use rustc_hash::FxHashMap;
use std::cell::RefCell;

pub struct Emitter {
    builder: RefCell<Builder>,
    /// They are defined at the start of the function, so every region sees them.
    constants: RefCell<IndexMap<Tensor, Value>>,
    /// The values that are one constant in every position.
    splats: RefCell<FxHashMap<Value, Scalar>>,
    origins: RefCell<Origins>,
}

impl Emitter {
    /// Goes on with the values of `function`.
    pub fn new(function: &Function) -> Emitter {
        let emitter = Emitter {
            builder: RefCell::new(Builder::extend(Function { types: function.types.clone(), ..Function::default() })),
            constants: RefCell::default(),
            splats: RefCell::default(),
            origins: RefCell::default(),
        };
        function.body.walk(&mut |inst| emitter.note_splat(&inst.op, &inst.args, &inst.results));
        emitter
    }

    /// A function with this body, and with every value and constant made so far.
    pub fn function(&self, name: String, mut body: Region, result_types: Vec<Type>) -> Function {
        let constants = self.constants.borrow();
        let define = |(value, &result): (&Tensor, _)| Inst {
            op: Op::Const { value: value.clone() },
            args: Vec::new(),
            results: vec![result],
            regions: Vec::new(),
            span: Span::NONE,
        };
        body.insts.splice(0..0, constants.iter().map(define));
        Function { name, body, result_types, types: self.builder.borrow().types().to_vec(), signature: None }
    }

    /// Learns where the extents of these instructions' values come from, and forgets all others.
    pub fn trace_extents(&self, insts: &[Inst]) {
        let origins = Origins::new(insts, self);
        *self.origins.borrow_mut() = origins;
    }

    pub fn set_span(&self, span: Span) {
        self.builder.borrow_mut().span = span;
    }

    pub fn ty(&self, value: Value) -> Type {
        self.builder.borrow().ty(value).clone()
    }

    pub fn types(&self, values: &[Value]) -> Vec<Type> {
        values.iter().map(|&value| self.ty(value)).collect()
    }

    pub fn dtype(&self, value: Value) -> DType {
        self.builder.borrow().ty(value).dtype
    }

    pub fn rank(&self, value: Value) -> usize {
        self.builder.borrow().ty(value).rank()
    }

    pub fn splat(&self, value: Value) -> Option<Scalar> {
        self.splats.borrow().get(&value).copied()
    }

    fn note_splat(&self, op: &Op, args: &[Value], results: &[Value]) {
        let repeated = || self.splat(*args.first()?).filter(|_| matches!(op, Op::Broadcast { .. }));
        let splat = if let Op::Const { value } = op { value.as_scalar() } else { repeated() };
        self.splats.borrow_mut().extend(splat.map(|splat| (results[0], splat)));
    }

    pub fn fresh(&self, ty: Type) -> Value {
        self.builder.borrow_mut().fresh(ty)
    }

    /// Sends what `emit` writes to the end of `insts`.
    pub fn append<T>(&self, insts: &mut Vec<Inst>, emit: impl FnOnce() -> T) -> T {
        self.builder.borrow_mut().open_region();
        let result = emit();
        insts.append(&mut self.builder.borrow_mut().close_region(Vec::new()).insts);
        result
    }

    pub fn push(&self, op: Op, args: Vec<Value>, regions: Vec<Region>, types: Vec<Type>) -> Vec<Value> {
        self.builder.borrow_mut().push(op, args, regions, types)
    }

    /// Writes an instruction whose results have their ids already.
    pub fn emit(&self, inst: Inst) {
        self.builder.borrow_mut().region().insts.push(inst);
    }

    /// Defines `result` as the result of an op.
    pub fn define(&self, result: Value, op: Op, args: &[Value]) {
        let span = self.builder.borrow().span;
        self.emit(Inst { op, args: args.to_vec(), results: vec![result], regions: Vec::new(), span });
    }

    /// Defines `result` as another name of `x`.
    pub fn alias(&self, result: Value, x: Value) {
        self.define(result, Op::Watch, &[self.conform(x, &self.ty(result))]);
    }

    /// A region with these parameters, whose results `write` gives.
    pub fn region(&self, params: Vec<Value>, write: impl FnOnce() -> Vec<Value>) -> Region {
        let mut insts = Vec::new();
        let results = self.append(&mut insts, write);
        Region { params, insts, results }
    }

    /// `rows` with the row at `index` replaced.
    pub fn with_row(&self, rows: Value, row: Value, index: Value) -> Value {
        let row = self.op(Op::Unsqueeze { axes: vec![0] }, &[row]);
        self.op(Op::UpdateSlice { axes: vec![0] }, &[rows, row, index, self.int(1)])
    }

    /// A cotangent has exactly the type of its value, so the ops of a rule fit as the original op did.
    pub fn op(&self, op: Op, args: &[Value]) -> Value {
        let result = self.builder.borrow_mut().op(op.clone(), args).expect("the operands of a derivative fit");
        self.note_splat(&op, args, &[result]);
        result
    }

    pub fn constant(&self, value: Tensor) -> Value {
        let splat = value.as_scalar();
        let result = *self.constants.borrow_mut().entry(value).or_insert_with_key(|value| self.fresh(value.ty()));
        self.splats.borrow_mut().extend(splat.map(|splat| (result, splat)));
        result
    }

    /// A constant without elements. One of the extents must be 0.
    pub fn empty(&self, dtype: DType, shape: Vec<i64>) -> Value {
        self.constant(Tensor::from_elements(dtype, shape, []))
    }

    pub fn int(&self, value: i64) -> Value {
        self.constant(Scalar::from(value).into())
    }

    pub fn flag(&self, value: bool) -> Value {
        self.constant(Scalar::from(value).into())
    }

    pub fn zero(&self, dtype: DType) -> Value {
        self.constant(Scalar::int(dtype, 0).into())
    }

    /// A scalar with the element type of `like`.
    pub fn float(&self, like: Value, value: f64) -> Value {
        self.constant(Scalar::float(self.dtype(like), value).into())
    }

    pub fn unary(&self, kind: Unary, x: Value) -> Value {
        self.op(Op::Unary(kind), &[x])
    }

    pub fn binary(&self, kind: Binary, a: Value, b: Value) -> Value {
        self.op(Op::Binary(kind), &[a, b])
    }

    pub fn add(&self, a: Value, b: Value) -> Value {
        self.binary(Binary::Add, a, b)
    }

    pub fn sub(&self, a: Value, b: Value) -> Value {
        self.binary(Binary::Sub, a, b)
    }

    pub fn mul(&self, a: Value, b: Value) -> Value {
        self.binary(Binary::Mul, a, b)
    }

    pub fn compare(&self, relation: Compare, a: Value, b: Value) -> Value {
        self.op(Op::Compare(relation), &[a, b])
    }

    pub fn select(&self, condition: Value, a: Value, b: Value) -> Value {
        self.op(Op::Where, &[condition, a, b])
    }

    pub fn cast(&self, x: Value, dtype: DType) -> Value {
        if self.dtype(x) == dtype { x } else { self.op(Op::Cast { dtype }, &[x]) }
    }

    /// `x` in the type that its arithmetic is done in. A constant stays one.
    pub fn widened(&self, x: Value) -> Value {
        match self.splat(x).filter(|constant| constant.dtype.is_half() && self.rank(x) == 0) {
            Some(constant) => self.constant(Tensor::from(constant).widened()),
            None => self.cast(x, self.dtype(x).computed_in()),
        }
    }

    pub fn reduce(&self, kind: Reduction, x: Value, axes: &[usize]) -> Value {
        if axes.is_empty() { x } else { self.op(Op::Reduce { kind, axes: axes.to_vec(), keepdims: false }, &[x]) }
    }

    /// The product of some `i64` scalars: a constant if they all are.
    pub fn product(&self, factors: &[Value]) -> Value {
        let times = |a: Value, b: Value| match (self.as_int(a), self.as_int(b)) {
            (Some(1), _) => b,
            (_, Some(1)) => a,
            (Some(m), Some(n)) if m.checked_mul(n).is_some() => self.int(m * n),
            _ => self.mul(a, b),
        };
        factors.iter().copied().reduce(times).unwrap_or_else(|| self.int(1))
    }

    pub fn as_int(&self, scalar: Value) -> Option<i64> {
        self.splat(scalar).map(Scalar::as_i64)
    }

    pub fn origin(&self, x: Value, axis: usize) -> Origin {
        self.origins.borrow().of(x, axis, self)
    }

    pub fn measure(&self, origin: Origin) -> Value {
        match origin {
            Origin::Static(extent) => self.int(extent),
            Origin::Scalar(extent) => extent,
            Origin::Axis(x, axis) => self.op(Op::Dim { axis }, &[x]),
        }
    }

    /// An extent of `x`, taken from where it comes from, so that asking does not keep `x` alive.
    pub fn extent(&self, x: Value, axis: usize) -> Value {
        self.measure(self.origin(x, axis))
    }

    pub fn extents(&self, x: Value, axes: impl IntoIterator<Item = usize>) -> Vec<Value> {
        axes.into_iter().map(|axis| self.extent(x, axis)).collect()
    }

    /// Writes an op that takes extents. `dynamic` gives the one at a position where `shape` has none.
    pub fn sized(
        &self,
        op: impl FnOnce(Vec<Extent>) -> Op,
        args: &[Value],
        shape: &[Extent],
        dynamic: impl FnMut(usize) -> Value,
    ) -> Value {
        let extents = (0..shape.len()).filter(|&position| shape[position].is_none()).map(dynamic);
        let args: Vec<_> = args.iter().copied().chain(extents).collect();
        self.op(op(shape.to_vec()), &args)
    }

    /// Writes an op that takes the extents that `like` has on `axes`.
    pub fn sized_like(&self, op: impl FnOnce(Vec<Extent>) -> Op, args: &[Value], like: Value, axes: &[usize]) -> Value {
        let ty = self.ty(like);
        let shape: Vec<_> = axes.iter().map(|&axis| ty.shape[axis]).collect();
        self.sized(op, args, &shape, |position| self.extent(like, axes[position]))
    }

    /// Writes an op that takes these extents, which are static where they are constants.
    pub fn sized_by(&self, op: impl FnOnce(Vec<Extent>) -> Op, args: &[Value], extents: &[Value]) -> Value {
        let shape: Vec<_> = extents.iter().map(|&extent| self.as_int(extent).filter(|&n| n >= 0)).collect();
        self.sized(op, args, &shape, |position| extents[position])
    }

    pub fn axes(&self, x: Value) -> Vec<usize> {
        (0..self.rank(x)).collect()
    }

    pub fn reshape_like(&self, x: Value, like: Value) -> Value {
        self.sized_like(|shape| Op::Reshape { shape }, &[x], like, &self.axes(like))
    }

    /// Repeats `x` along `axes` of `like`.
    pub fn broadcast_like(&self, x: Value, like: Value, axes: &[usize]) -> Value {
        if axes.is_empty() {
            return x;
        }
        self.sized_like(|sizes| Op::Broadcast { axes: axes.to_vec(), sizes }, &[x], like, axes)
    }

    pub fn zeros_like(&self, like: Value) -> Value {
        self.broadcast_like(self.zero(self.dtype(like)), like, &self.axes(like))
    }

    /// `x[start..start + size]` along an axis.
    pub fn window(&self, x: Value, axis: usize, start: Value, size: Value) -> Value {
        self.sized_by(|sizes| Op::Slice { axes: vec![axis], sizes }, &[x, start, self.int(1)], &[size])
    }

    /// `x` under exactly this type, which may be more or less static than its own.
    pub fn conform(&self, x: Value, ty: &Type) -> Value {
        if self.ty(x) == *ty {
            return x;
        }
        self.sized(|shape| Op::CheckShape { shape }, &[x], &ty.shape, |axis| self.extent(x, axis))
    }
}
