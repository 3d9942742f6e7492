//! A function while it is read: what each of MLIR's values stands for, and the ops so far.

use crate::diagnostics::{Code, Diagnostic, Span};
use crate::forms::structured::{Along, Function, Inst, Op, Operand, Printing};
use crate::ir::{DType, FuncId, Scalar, Tensor, Type, Value};
use crate::mlir::ops::{self, Op as MlirOp, Value as MlirValue};
use crate::mlir::session::Session;
use crate::mlir::types::Style;
use crate::mlir::{constants, ffi, signs};
use melior::ir::ValueLike;
use rustc_hash::{FxHashMap, FxHashSet};

pub enum Callee {
    Function(FuncId),
    Check(Code, Vec<String>),
    Print(Printing, Vec<String>),
    Lines(Along, usize),
    /// With the rank of its result.
    Whole(crate::ir::Op, usize),
}

/// What a value of MLIR stands for.
#[derive(Clone)]
pub enum Known {
    Operand(Operand),
    Pending(Pending),
}

/// A tensor that is made only where its elements are needed, and anew for each such use. Mostly they never are: it is
/// the `outs` of a nest, or a shape. CSE merges such tensors, and a shared one could not be updated in place.
#[derive(Clone)]
pub struct Pending {
    pub ty: Type,
    pub extents: Vec<Operand>,
    /// The elements, if it is a shape.
    pub listed: Vec<Operand>,
}

/// Why an op cannot be read: a message about the op in hand, or an error from inside it.
pub enum Refusal {
    Message(String),
    Located(Diagnostic),
}

impl<T: Into<String>> From<T> for Refusal {
    fn from(message: T) -> Refusal {
        Refusal::Message(message.into())
    }
}

pub type Read<T> = Result<T, Refusal>;

pub struct Reader<'r> {
    pub session: &'r Session<'r>,
    pub callees: &'r FxHashMap<&'r str, Callee>,
    pub function: Function,
    /// Of the innermost region.
    pub insts: Vec<Inst>,
    pub span: Span,
    pub known: FxHashMap<usize, Known>,
    pub used: FxHashSet<Value>,
}

pub fn type_of(value: MlirValue) -> Read<Type> {
    Ok(signs::type_of(value)?)
}

pub fn unknown_op(op: MlirOp) -> Refusal {
    let types = Vec::from_iter(ops::operands(op).iter().map(|value| value.r#type().to_string()));
    format!("no kernel can be generated for `{}` on ({})", ffi::op_name(op), types.join(", ")).into()
}

impl Reader<'_> {
    pub fn known(&self, value: MlirValue) -> &Known {
        &self.known[&ops::identity(value)]
    }

    pub fn operand(&mut self, value: MlirValue) -> Operand {
        match self.known(value).clone() {
            Known::Operand(operand) => {
                self.used.extend(operand.as_value());
                operand
            }
            Known::Pending(pending) => self.realize(pending),
        }
    }

    pub fn operands(&mut self, values: &[MlirValue]) -> Vec<Operand> {
        values.iter().map(|&value| self.operand(value)).collect()
    }

    /// Adds an op with one result and no region.
    pub fn emit(&mut self, op: Op, ty: Type) -> Value {
        let result = self.function.fresh(ty);
        self.insts.push(Inst { op, results: vec![result], regions: Vec::new(), span: self.span });
        result
    }

    pub fn extent(&mut self, tensor: Value, axis: usize) -> Operand {
        self.function.types[tensor.index()].shape[axis].map(Operand::from).unwrap_or_else(|| {
            let extent = self.emit(Op::Dim(tensor, axis), Type::scalar(DType::I64));
            self.used.insert(extent);
            extent.into()
        })
    }

    pub fn at_op<T>(&self, op: MlirOp, result: Read<T>) -> Result<T, Diagnostic> {
        result.map_err(|refusal| match refusal {
            Refusal::Message(message) => self.session.unsupported(op, message),
            Refusal::Located(error) => error,
        })
    }

    pub fn constant(&mut self, op: MlirOp, ty: Type) -> Read<Operand> {
        let attribute = ops::attribute(op, "value").ok_or_else(|| unknown_op(op))?;
        if let Some(value) = constants::read_scalar(attribute) {
            return Ok(Operand::Const(Scalar { dtype: ty.dtype, ..value }));
        }
        let tensor = self.session.constants.read(Style::Upstream, attribute)?;
        let tensor = Tensor::from_bytes(ty.dtype, tensor.shape().to_vec(), tensor.into_bytes());
        let tensor = tensor.ok_or_else(|| unknown_op(op))?;
        Ok(tensor.as_scalar().map_or_else(|| self.emit(Op::Const(tensor), ty).into(), Operand::Const))
    }

    /// Only an empty tensor is ever needed: the others start a reduction, or are a shape.
    pub fn realize(&mut self, Pending { ty, extents, .. }: Pending) -> Operand {
        self.emit_sized(Op::Empty(extents.clone()), &extents, &ty).into()
    }

    /// Adds an op whose result is static exactly where its extents are constants, and gives that as a `ty`.
    pub fn emit_sized(&mut self, op: Op, extents: &[Operand], ty: &Type) -> Value {
        let own = Type::new(ty.dtype, Vec::from_iter(extents.iter().map(|extent| extent.as_int())));
        let result = self.emit(op, own.clone());
        if own == *ty { result } else { self.emit(Op::Cast(result), ty.clone()) }
    }

    /// An operand of rank 1 or more.
    pub fn tensor(&mut self, value: MlirValue) -> Value {
        self.operand(value).as_value().expect("only scalars are constant operands")
    }

    pub fn extent_of(&mut self, value: MlirValue, axis: usize) -> Operand {
        match self.known(value) {
            Known::Pending(pending) => pending.extents[axis],
            Known::Operand(_) => {
                let tensor = self.tensor(value);
                self.extent(tensor, axis)
            }
        }
    }
}
