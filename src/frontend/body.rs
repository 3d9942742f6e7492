//! The function being built, and the ways of adding to it.

use super::dtypes::TypeVar;
use super::literals::{Literal, Number};
use super::lowerer::{Lowered, Lowerer};
use super::sizes::{Factor, Size, Symbol};
use super::value::{Def, Tensor, Val};
use crate::diagnostics::Code;
use crate::ir::{Binary, Compare, Dim, DimOp, Extent, Function, Inst, MAX_RANK, Op, Region, Signature, Value};
use crate::passes::Guards;
use crate::syntax::ast;
use rustc_hash::FxHashMap;

/// A size with more factors than this is tracked as a symbol of its own.
pub const MAX_SIZE_WEIGHT: usize = 48;
/// The same for the value of an integer.
pub const MAX_KNOWN_WEIGHT: usize = 12;

/// A shape, with `None` for an extent that only the value itself can tell.
pub type PartialShape = Vec<Option<Size>>;

/// What is computed once in a region, however often it is asked for.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Shared<'a> {
    Constant(Def<'a, ast::Const>),
    /// The cotangent of a loss.
    Seed(Value),
}

#[derive(Default)]
pub struct OpenRegion<'a> {
    pub region: Region,
    pub shared: FxHashMap<Shared<'a>, Val<'a>>,
    /// The conditions of the guards in the expression that is being lowered.
    pub guards: Vec<Value>,
    /// The same for its [touches](Lowerer::touch).
    pub touches: Vec<Value>,
}

/// A function whose element types are not settled. Until they are, the dtypes in its ops mean nothing.
#[derive(Default)]
pub struct Body<'a> {
    pub innermost: OpenRegion<'a>,
    pub enclosing: Vec<OpenRegion<'a>>,
    /// By value.
    pub types: Vec<(TypeVar, Vec<Extent>)>,
    pub literals: FxHashMap<Value, Literal<'a>>,
    /// The symbols of the integers that have been asked for one.
    pub integers: FxHashMap<Value, Size>,
    pub guards: Guards,
    /// The variable that each `watch` is for, unless it is for an argument of `grad` or the like.
    pub watches: FxHashMap<Value, &'a str>,
    /// Whether the call that it is lowered for is inside a branch or a loop.
    called_conditionally: bool,
}

pub enum Draft<'a> {
    /// Only an entry has a signature.
    Lowered {
        name: String,
        body: Box<Body<'a>>,
        signature: Option<Signature>,
    },
    Imported(Function),
}

impl<'a> Body<'a> {
    /// An empty body for a function that this one calls.
    pub fn callee(&self) -> Body<'a> {
        Body { called_conditionally: self.is_conditional(), ..Body::default() }
    }

    /// Whether the code being added might never run.
    pub fn is_conditional(&self) -> bool {
        self.called_conditionally || !self.enclosing.is_empty()
    }

    pub fn open(&mut self, region: Region) {
        self.enclosing.push(std::mem::replace(&mut self.innermost, OpenRegion { region, ..OpenRegion::default() }));
    }

    pub fn close(&mut self) -> Region {
        std::mem::replace(&mut self.innermost, self.enclosing.pop().expect("a region is open")).region
    }

    /// Later values are not less than this.
    pub fn next_value(&self) -> Value {
        Value(self.types.len() as u32)
    }
}

pub fn partial(shape: &[Size]) -> PartialShape {
    shape.iter().cloned().map(Some).collect()
}

impl<'a> Lowerer<'a> {
    /// A symbol with no value yet.
    pub fn placeholder(&mut self, name: &str) -> Size {
        self.symbol(name, true, None)
    }

    pub fn symbol(&mut self, name: &str, is_extent: bool, value: Option<Value>) -> Size {
        self.symbols.push(value);
        let age = value.unwrap_or(self.body.next_value()).0;
        Factor::Symbol(Symbol { age, id: self.symbols.len() - 1, name: name.into(), is_extent }).into()
    }

    /// The value of a scalar as a size, should it be an `i64`.
    pub fn scalar_size(&mut self, scalar: &Tensor) -> Size {
        if let Some(size) = scalar.known_scalar().or(self.body.integers.get(&scalar.value)) {
            return size.clone();
        }
        let size = self.symbol("?", false, Some(scalar.value));
        self.body.integers.insert(scalar.value, size.clone());
        size
    }

    /// Whether every value that a size is computed from is older than `limit`.
    pub fn predates(&self, size: &Size, limit: Value) -> bool {
        size.symbols().iter().all(|symbol| self.symbols[symbol.id].is_some_and(|value| value < limit))
    }

    pub fn fresh_value(&mut self, dtype: TypeVar, shape: &[Option<Size>]) -> Value {
        self.spend(1);
        if !shape.is_empty() {
            self.dtypes.note_use_in_tensor(dtype);
        }
        self.body.types.push((dtype, shape.iter().map(|size| size.as_ref()?.constant()).collect()));
        Value(self.body.types.len() as u32 - 1)
    }

    pub fn push(&mut self, op: Op, args: Vec<Value>, regions: Vec<Region>, results: Vec<Value>) {
        self.body.innermost.region.insts.push(Inst { op, args, results, regions, span: self.span });
    }

    /// Describes a value that has just been defined. Extents are read at once, so that they never keep it alive.
    pub fn adopt(&mut self, value: Value, shape: PartialShape) -> Tensor {
        let sizes = shape.into_iter().enumerate().map(|(axis, size)| match size {
            Some(size) if size.weight() <= MAX_SIZE_WEIGHT => size,
            _ => {
                let extent = self.read_extent(value, axis);
                self.symbol("?", true, Some(extent))
            }
        });
        let shape = sizes.collect();
        Tensor::new(value, self.body.types[value.index()].0, shape, self.span)
    }

    pub fn read_extent(&mut self, value: Value, axis: usize) -> Value {
        self.scalar_op(Op::Dim { axis }, &[value], TypeVar::I64)
    }

    /// Adds a parameter to the innermost region.
    pub fn param(&mut self, dtype: TypeVar, shape: &[Option<Size>]) -> Value {
        let value = self.fresh_value(dtype, shape);
        self.body.innermost.region.params.push(value);
        value
    }

    pub fn emit(&mut self, op: Op, args: &[Value], dtype: TypeVar, shape: &[Size]) -> Tensor {
        let shape = partial(shape);
        let value = self.fresh_value(dtype, &shape);
        self.push(op, args.to_vec(), Vec::new(), vec![value]);
        self.adopt(value, shape)
    }

    /// For an op whose own rule, which gives `inferred`, may not see that an extent such as `n + (4 - n)` is static.
    pub fn emit_sharpened(
        &mut self,
        op: Op,
        args: Vec<Value>,
        dtype: TypeVar,
        inferred: &[Extent],
        shape: PartialShape,
    ) -> Tensor {
        let value = self.fresh_value(dtype, &Vec::from_iter(inferred.iter().map(|extent| extent.map(Size::Const))));
        self.push(op, args, Vec::new(), vec![value]);
        let adopted = self.adopt(value, shape);
        self.sharpen(adopted)
    }

    pub fn scalar_op(&mut self, op: Op, args: &[Value], dtype: TypeVar) -> Value {
        self.emit(op, args, dtype, &[]).value
    }

    pub fn check_rank(&mut self, rank: usize) -> Lowered<'a, ()> {
        if rank <= MAX_RANK {
            Ok(())
        } else {
            self.fail(Code::LIMIT, format!("a tensor may have at most {MAX_RANK} axes"))
        }
    }

    /// A small number of any element type.
    pub fn number(&mut self, value: i64, dtype: TypeVar) -> Tensor {
        self.literal(vec![Number::from(value)], &[], dtype)
    }

    pub fn index(&mut self, value: i64) -> Value {
        self.number(value, TypeVar::I64).value
    }

    pub fn compare(&mut self, kind: Compare, a: Value, b: Value) -> Value {
        self.scalar_op(Op::Compare(kind), &[a, b], TypeVar::BOOL)
    }

    /// Computes a size at run time.
    pub fn materialize(&mut self, size: &Size) -> Value {
        let value_of = |symbol: &Symbol| Some((self.symbols[symbol.id]?, symbol.is_extent));
        let (dim, symbols) = size.to_dim_over(value_of).expect("the symbols of a value's type have values");
        self.materialize_dim(&dim, &symbols).0
    }

    /// Also tells whether the value is surely not negative.
    fn materialize_dim(&mut self, dim: &Dim, symbols: &[(Value, bool)]) -> (Value, bool) {
        let (op, (a, a_natural), (b, b_natural)) = match dim {
            Dim::Const(value) => return (self.index(*value), *value >= 0),
            Dim::Name(index) => return symbols[*index],
            Dim::Binary(op, a, b) => (op, self.materialize_dim(a, symbols), self.materialize_dim(b, symbols)),
            Dim::Unknown => unreachable!("sizes have no unknown parts"),
        };
        let (kind, natural) = match op {
            DimOp::Add => (Binary::Add, a_natural && b_natural),
            DimOp::Sub => (Binary::Sub, false),
            DimOp::Mul => (Binary::Mul, a_natural && b_natural),
            DimOp::Max => (Binary::Maximum, a_natural || b_natural),
            DimOp::Div if a_natural && b_natural => (Binary::Div, true),
            DimOp::Div => return (self.floor_div(a, b), false),
        };
        (self.scalar_op(Op::Binary(kind), &[a, b], TypeVar::I64), natural)
    }

    fn floor_div(&mut self, a: Value, b: Value) -> Value {
        let mut apply = |kind, a, b| self.scalar_op(Op::Binary(kind), &[a, b], TypeVar::I64);
        let remainder = apply(Binary::Rem, a, b);
        let shifted = apply(Binary::Add, remainder, b);
        let modulus = apply(Binary::Rem, shifted, b);
        let multiple = apply(Binary::Sub, a, modulus);
        apply(Binary::Div, multiple, b)
    }

    /// A size as an `i64` of the program.
    pub fn size_value(&mut self, size: &Size) -> Tensor {
        Tensor::new(self.materialize(size), TypeVar::I64, Vec::new(), self.span).knowing(Some(size.clone()))
    }

    /// Sizes as an op takes them: the attribute, and an operand after `args` for each dynamic one.
    pub fn extents(&mut self, sizes: &[Size], args: &[Value]) -> (Vec<Extent>, Vec<Value>) {
        let dynamic = sizes.iter().filter(|size| size.constant().is_none()).map(|size| self.materialize(size));
        (sizes.iter().map(Size::constant).collect(), args.iter().copied().chain(dynamic).collect())
    }

    /// Checks at run time that `x` has this shape.
    pub fn check_shape(&mut self, x: &Tensor, shape: &[Size]) -> Tensor {
        let (extents, args) = self.extents(shape, &[x.value]);
        let checked = self.emit(Op::CheckShape { shape: extents }, &args, x.dtype, shape);
        Tensor { origin: x.origin, ..checked }
    }

    /// Makes the IR's type as static as the shape is, after an op whose own rule could not tell.
    pub fn sharpen(&mut self, x: Tensor) -> Tensor {
        let extents = &self.body.types[x.value.index()].1;
        let as_static = extents.iter().zip(&x.shape).all(|(extent, size)| *extent == size.constant());
        if as_static { x } else { self.check_shape(&x, &x.shape) }
    }

    /// Repeats `x` along new axes, to give `shape`.
    pub fn repeat_along(&mut self, x: &Tensor, axes: Vec<usize>, shape: &[Size]) -> Tensor {
        if axes.is_empty() {
            return x.clone();
        }
        let (sizes, args) = self.extents(&axes.iter().map(|&axis| shape[axis].clone()).collect::<Vec<_>>(), &[x.value]);
        self.emit(Op::Broadcast { axes, sizes }, &args, x.dtype, shape)
    }

    pub fn fill(&mut self, scalar: &Tensor, shape: &[Size]) -> Tensor {
        self.repeat_along(scalar, (0..shape.len()).collect(), shape)
    }

    /// A value of the same IR type as `like`, for a path on which nothing reads it.
    pub fn stand_in(&mut self, like: &Tensor) -> Value {
        let zero = self.number(0, like.dtype);
        let shape: Vec<_> = like.shape.iter().map(|size| Size::Const(size.constant().unwrap_or(0))).collect();
        self.fill(&zero, &shape).value
    }

    pub fn squeeze(&mut self, x: &Tensor, axes: Vec<usize>) -> Tensor {
        let kept = (0..x.rank()).filter(|axis| !axes.contains(axis));
        let shape: Vec<_> = kept.map(|axis| x.shape[axis].clone()).collect();
        if axes.is_empty() { x.clone() } else { self.emit(Op::Squeeze { axes }, &[x.value], x.dtype, &shape) }
    }

    pub fn unsqueeze(&mut self, x: &Tensor, axes: Vec<usize>) -> Tensor {
        let mut shape = x.shape.clone();
        axes.iter().for_each(|&axis| shape.insert(axis, Size::ONE));
        if axes.is_empty() { x.clone() } else { self.emit(Op::Unsqueeze { axes }, &[x.value], x.dtype, &shape) }
    }
}
