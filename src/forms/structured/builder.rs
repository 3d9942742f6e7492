//! Builds a function, keeping track of each tensor's extents and merging equal pure ops.

use super::{
    BodyBuilder, Folded, Function, Generic, Index, Inst, Kind, Node, NodeId, Op, Operand, Region, ScalarOp, fold,
};
use crate::diagnostics::Span;
use crate::ir::{Compare, DType, Scalar, Tensor, Type, Value};
use crate::numerics::{Arithmetic, MathFn, Prim};
use rustc_hash::{FxHashMap, FxHashSet};

pub struct Builder {
    pub function: Function,
    /// Given to each new instruction.
    pub span: Span,
    /// Innermost last.
    open: Vec<OpenRegion>,
    extents: FxHashMap<Value, Vec<Operand>>,
    /// The `i64` scalars that are known to lie between 0 and a number.
    ceilings: FxHashMap<Value, i64>,
}

#[derive(Default)]
struct OpenRegion {
    region: Region,
    /// The ops in it whose results a later one can reuse.
    known: FxHashMap<Op, Vec<Value>>,
    /// The conditions that have been checked in it.
    assumed: FxHashSet<Operand>,
}

impl Builder {
    pub fn new(name: String) -> Builder {
        let function = Function { name, ..Function::default() };
        let (extents, ceilings) = Default::default();
        Builder { function, span: Span::NONE, open: Vec::new(), extents, ceilings }
    }

    pub fn ty(&self, operand: impl Into<Operand>) -> Type {
        self.function.ty(operand)
    }

    pub fn extents(&self, operand: impl Into<Operand>) -> Vec<Operand> {
        operand.into().as_value().and_then(|value| self.extents.get(&value)).cloned().unwrap_or_default()
    }

    /// Starts a region, and gives its parameters.
    pub fn open(&mut self, types: &[Type]) -> Vec<Operand> {
        let params: Vec<_> = types.iter().map(|ty| self.function.fresh(ty.clone())).collect();
        self.open.push(OpenRegion::default());
        self.innermost().region.params = params.clone();
        self.measured(params)
    }

    pub fn close(&mut self, results: Vec<Operand>) -> Region {
        Region { results, ..self.open.pop().expect("a region is open").region }
    }

    /// Adds an op whose results' dynamic extents are known only by asking them.
    pub fn push(&mut self, op: Op, regions: Vec<Region>, types: &[Type]) -> Vec<Operand> {
        let results = self.append(op, regions, types);
        self.measured(results)
    }

    /// Adds an op unless an equal one has already run. The types count too, since `Empty` does not name its own.
    fn once(&mut self, op: Op, types: &[Type]) -> Vec<Value> {
        let fits = |results: &&Vec<Value>| results.iter().zip(types).all(|(&result, ty)| self.ty(result) == *ty);
        if let Some(results) = self.open.iter().rev().find_map(|open| open.known.get(&op).filter(fits)) {
            return results.clone();
        }
        let results = self.append(op.clone(), Vec::new(), types);
        self.innermost().known.insert(op, results.clone());
        results
    }

    /// Adds a pure op whose result has these extents.
    pub fn tensor(&mut self, op: Op, dtype: DType, extents: Vec<Operand>) -> Value {
        let types = [Type::new(dtype, extents.iter().map(|extent| extent.as_int()).collect::<Vec<_>>())];
        let result = self.once(op, &types)[0];
        self.extents.insert(result, extents);
        result
    }

    /// Equal constants are not looked for, which would read all of their bytes.
    pub fn constant_tensor(&mut self, value: Tensor) -> Operand {
        let ty = value.ty();
        self.push(Op::Const(value), Vec::new(), &[ty])[0]
    }

    pub fn empty(&mut self, dtype: DType, extents: Vec<Operand>) -> Value {
        self.tensor(Op::Empty(extents.clone()), dtype, extents)
    }

    pub fn reshape(&mut self, x: Value, extents: Vec<Operand>) -> Value {
        if self.extents(x) == extents {
            x
        } else {
            self.tensor(Op::Reshape(x, extents.clone()), self.ty(x).dtype, extents)
        }
    }

    pub fn extract(&mut self, x: Value, position: Vec<Operand>) -> Operand {
        self.tensor(Op::Extract(x, position), self.ty(x).dtype, Vec::new()).into()
    }

    /// Replaces a slice with steps of 1.
    pub fn insert(&mut self, target: Value, source: Operand, starts: Vec<Operand>) -> Value {
        let steps = vec![1.into(); starts.len()];
        self.insert_strided(target, source, starts, steps)
    }

    pub fn insert_strided(
        &mut self,
        target: Value,
        source: Operand,
        starts: Vec<Operand>,
        steps: Vec<Operand>,
    ) -> Value {
        self.tensor(Op::Insert { target, source, starts, steps }, self.ty(target).dtype, self.extents(target))
    }

    /// `x` with exactly the type that a call, a loop or a branch declares.
    pub fn cast(&mut self, x: Operand, declared: &Type) -> Operand {
        match x {
            Operand::Value(value) if self.ty(x) != *declared => {
                let cast = self.once(Op::Cast(value), std::slice::from_ref(declared))[0];
                self.extents.insert(cast, self.extents(x));
                cast.into()
            }
            _ => x,
        }
    }

    /// A loop over `0..count` that updates one tensor.
    pub fn update_loop(
        &mut self,
        count: Operand,
        initial: Value,
        step: impl FnOnce(&mut Self, Operand, Value) -> Value,
    ) -> Value {
        let (ty, extents) = (self.ty(initial), self.extents(initial));
        let index = self.open(&[Type::scalar(DType::I64)])[0];
        let carried = self.function.fresh(ty.clone());
        self.innermost().region.params.push(carried);
        self.extents.insert(carried, extents.clone());
        let next = step(self, index, carried);
        let body = self.close(vec![next.into()]);
        let result =
            self.append(Op::For { start: 0.into(), end: count, initial: vec![initial.into()] }, vec![body], &[ty])[0];
        self.extents.insert(result, extents);
        result
    }

    /// A nest whose last axes are `reduced`.
    pub fn generic(
        &mut self,
        extents: &[Operand],
        reduced: &[Operand],
        build: impl FnOnce(&mut Nest) -> Kind,
    ) -> Operand {
        let mut nest = Nest { outside: self, body: BodyBuilder::default() };
        let kind = build(&mut nest);
        let body = nest.body.body;
        let (Kind::Map(value) | Kind::Reduce(.., value) | Kind::Contract(value, _)) = kind;
        let dtype = body.dtype(value);
        let generic = Generic { extents: [extents, reduced].concat(), rank: extents.len(), body, kind };
        self.tensor(Op::Generic(generic), dtype, extents.to_vec()).into()
    }

    pub fn map(&mut self, extents: &[Operand], build: impl FnOnce(&mut Nest) -> NodeId) -> Operand {
        self.generic(extents, &[], |nest| Kind::Map(build(nest)))
    }

    /// Notes that a condition holds from here on, and tells whether that is news.
    pub fn assume(&mut self, condition: Operand) -> bool {
        let is_known = self.open.iter().any(|open| open.assumed.contains(&condition));
        !is_known && self.innermost().assumed.insert(condition)
    }

    /// Whether `0 <= position < extent`, for an extent that is not negative.
    pub fn is_index(&mut self, position: Operand, extent: Operand) -> Operand {
        if self.ceiling(position).zip(extent.as_int()).is_some_and(|(ceiling, extent)| ceiling < extent) {
            return Operand::Const(true.into());
        }
        let both = [position, extent].map(|operand| self.prim(Prim::Convert(DType::U64), &[operand]));
        self.prim(Prim::Compare(Compare::Lt), &both)
    }

    fn ceiling(&self, operand: Operand) -> Option<i64> {
        match operand {
            Operand::Const(value) => Some(value.as_i64()).filter(|&value| value >= 0),
            Operand::Value(value) => self.ceilings.get(&value).copied(),
        }
    }

    /// For a result that is an `i64`.
    fn ceiling_of(&self, prim: Prim, args: &[Operand]) -> Option<i64> {
        let (from, ceiling) = (self.dtype(args[0]), |nth: usize| self.ceiling(args[nth]));
        if prim == Prim::Convert(DType::I64) {
            (from.is_unsigned() && from.size() < 8).then(|| (1 << (8 * from.size())) - 1)
        } else if prim == Prim::And {
            ceiling(0).into_iter().chain(ceiling(1)).min()
        } else if prim == Prim::Add {
            ceiling(0)?.checked_add(ceiling(1)?)
        } else if prim == Prim::Mul {
            ceiling(0)?.checked_mul(ceiling(1)?)
        } else {
            None
        }
    }

    fn innermost(&mut self) -> &mut OpenRegion {
        self.open.last_mut().expect("a region is open")
    }

    fn append(&mut self, op: Op, regions: Vec<Region>, types: &[Type]) -> Vec<Value> {
        let results: Vec<_> = types.iter().map(|ty| self.function.fresh(ty.clone())).collect();
        let inst = Inst { op, results: results.clone(), regions, span: self.span };
        self.innermost().region.insts.push(inst);
        results
    }

    fn measured(&mut self, values: Vec<Value>) -> Vec<Operand> {
        for &value in &values {
            let shape = self.function.ty(value).shape;
            let measure = |(axis, extent): (usize, Option<i64>)| {
                extent.map_or_else(
                    || self.once(Op::Dim(value, axis), &[Type::scalar(DType::I64)])[0].into(),
                    Operand::from,
                )
            };
            let extents = shape.into_iter().enumerate().map(measure).collect();
            self.extents.insert(value, extents);
        }
        values.into_iter().map(Operand::Value).collect()
    }
}

impl Arithmetic for Builder {
    type Value = Operand;

    fn dtype(&self, value: Operand) -> DType {
        self.ty(value).dtype
    }

    fn constant(&mut self, value: Scalar) -> Operand {
        Operand::Const(value)
    }

    fn prim(&mut self, prim: Prim, args: &[Operand]) -> Operand {
        let last = self.dtype(args[args.len() - 1]);
        if prim == Prim::Convert(last) {
            return args[0];
        }
        if prim == Prim::Compare(Compare::Eq) && args[0] == args[1] && !last.is_float() {
            return Operand::Const(true.into());
        }
        let known: Vec<_> =
            args.iter().map(|arg| if let Operand::Const(value) = arg { Some(*value) } else { None }).collect();
        match fold(prim, &known) {
            Some(Folded::Operand(index)) => args[index],
            Some(Folded::Const(value)) => Operand::Const(value),
            None => {
                let dtype = prim.result_dtype(last);
                let result = self.once(Op::Scalar(ScalarOp::Prim(prim), args.to_vec()), &[Type::scalar(dtype)])[0];
                if let Some(ceiling) = (dtype == DType::I64).then(|| self.ceiling_of(prim, args)).flatten() {
                    self.ceilings.insert(result, ceiling);
                }
                result.into()
            }
        }
    }

    fn function(&mut self, function: MathFn, args: &[Operand]) -> Operand {
        self.once(Op::Scalar(ScalarOp::Math(function), args.to_vec()), &[self.ty(args[0])])[0].into()
    }
}

/// A body under construction, with the function around it.
pub struct Nest<'a> {
    outside: &'a Builder,
    pub body: BodyBuilder,
}

impl Nest<'_> {
    /// An element of `x`, or `x` itself if it is a scalar.
    pub fn load(&mut self, x: impl Into<Operand>, indices: impl IntoIterator<Item = Index>) -> NodeId {
        let x = x.into();
        let ty = self.outside.ty(x);
        let node = match x {
            Operand::Value(tensor) if ty.rank() > 0 => Node::Load(tensor, indices.into_iter().collect()),
            _ => Node::Outer(x),
        };
        self.body.node(node, ty.dtype)
    }

    /// The element of `x` at the position on these axes.
    pub fn load_along(&mut self, x: impl Into<Operand>, axes: impl IntoIterator<Item = usize>) -> NodeId {
        self.load(x, axes.into_iter().map(Index::Whole))
    }
}
