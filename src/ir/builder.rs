//! Builds a function one instruction at a time, checking each. [`super::Symbolic`] adds sizes and broadcasting.

use super::{Facts, FuncId, Function, Inst, Op, Region, Scalar, Tensor, Type, Value, infer};
use crate::diagnostics::{Diagnostic, Span};

pub struct Builder {
    function: Function,
    /// The regions being built inside the body, innermost last.
    open: Vec<Region>,
    /// Given to each new instruction and error.
    pub span: Span,
    pub facts: Facts,
}

impl Builder {
    pub fn new(name: impl Into<String>) -> Builder {
        Builder::extend(Function { name: name.into(), ..Function::default() })
    }

    /// Goes on at the end of a function's body, keeping its values.
    pub fn extend(function: Function) -> Builder {
        Builder { function, open: Vec::new(), span: Span::NONE, facts: Facts::default() }
    }

    pub fn ty(&self, value: Value) -> &Type {
        self.function.ty(value)
    }

    /// By value.
    pub fn types(&self) -> &[Type] {
        &self.function.types
    }

    /// Later values are not less than this.
    pub fn next_value(&self) -> Value {
        Value(self.function.types.len() as u32)
    }

    /// A value that nothing defines yet.
    pub fn fresh(&mut self, ty: Type) -> Value {
        self.function.types.push(ty);
        Value(self.function.types.len() as u32 - 1)
    }

    /// The innermost region being built.
    pub fn region(&mut self) -> &mut Region {
        self.open.last_mut().unwrap_or(&mut self.function.body)
    }

    /// Adds a parameter to the innermost region.
    pub fn param(&mut self, ty: Type) -> Value {
        let value = self.fresh(ty);
        self.region().params.push(value);
        value
    }

    pub fn open_region(&mut self) {
        self.reopen_region(Region::default());
    }

    /// Goes on at the end of a region that has been closed.
    pub fn reopen_region(&mut self, region: Region) {
        self.open.push(region);
    }

    pub fn close_region(&mut self, results: Vec<Value>) -> Region {
        Region { results, ..self.open.pop().expect("a region is open") }
    }

    /// Adds an instruction with the given result types, unchecked. It is how calls, branches and loops are added.
    pub fn push(&mut self, op: Op, args: Vec<Value>, regions: Vec<Region>, types: Vec<Type>) -> Vec<Value> {
        let results: Vec<_> = types.into_iter().map(|ty| self.fresh(ty)).collect();
        let span = self.span;
        self.region().insts.push(Inst { op, args, results: results.clone(), regions, span });
        results
    }

    /// Adds an op that [`infer`] knows, with any number of results.
    pub fn inst(&mut self, op: Op, args: &[Value]) -> Result<Vec<Value>, Diagnostic> {
        let types: Vec<_> = args.iter().map(|&arg| self.ty(arg)).collect();
        let types = infer(&op, &types).map_err(|error| error.at(self.span))?;
        Ok(self.push(op, args.to_vec(), Vec::new(), types))
    }

    /// Adds an op with one result.
    pub fn op(&mut self, op: Op, args: &[Value]) -> Result<Value, Diagnostic> {
        Ok(self.inst(op, args)?[0])
    }

    pub fn call(&mut self, callee: FuncId, args: Vec<Value>, result_types: Vec<Type>) -> Vec<Value> {
        self.push(Op::Call { callee }, args, Vec::new(), result_types)
    }

    pub fn constant(&mut self, value: Tensor) -> Value {
        let ty = value.ty();
        self.push(Op::Const { value }, Vec::new(), Vec::new(), vec![ty])[0]
    }

    pub fn scalar(&mut self, value: impl Into<Scalar>) -> Value {
        self.constant(value.into().into())
    }

    /// An extent of `x`: a constant when it is static.
    pub fn dim(&mut self, x: Value, axis: usize) -> Value {
        match self.ty(x).shape[axis] {
            Some(extent) => self.scalar(extent),
            None => self.op(Op::Dim { axis }, &[x]).expect("the axis exists"),
        }
    }

    /// `x` under exactly this type, which it must refine.
    pub fn conform(&mut self, x: Value, ty: &Type) -> Value {
        if self.ty(x) == ty {
            return x;
        }
        let extents = (0..ty.rank()).filter(|&axis| ty.shape[axis].is_none()).map(|axis| self.dim(x, axis));
        let args = [x].into_iter().chain(extents).collect();
        self.push(Op::CheckShape { shape: ty.shape.clone() }, args, Vec::new(), vec![ty.clone()])[0]
    }

    /// The function that it [extends](Builder::extend), with the results that it had.
    pub fn into_function(self) -> Function {
        self.function
    }

    /// Returns `results`, declared with the types that they have.
    pub fn finish(mut self, results: Vec<Value>) -> Function {
        assert!(self.open.is_empty(), "a region is still open");
        self.function.result_types = results.iter().map(|&value| self.ty(value).clone()).collect();
        self.function.body.results = results;
        self.function
    }
}
