//! Reads functions and control flow.

use super::read_tensor::Pending;
use super::scalars::{self, Decoded};
use super::{CODE, TEXT};
use crate::backend::mlir::functions::{self, Header};
use crate::backend::mlir::ops::{self, Op as MlirOp, Value as MlirValue};
use crate::backend::mlir::session::Session;
use crate::backend::mlir::types::Style;
use crate::backend::mlir::{constants, ffi};
use crate::diagnostics::{Code, Diagnostic, Span};
use crate::ir::{DType, FuncId, Type, Value};
use crate::structured::{self, Function, Inst, Op, Operand, Region};
use melior::ir::operation::OperationLike;
use melior::ir::{BlockRef, ValueLike};
use rustc_hash::{FxHashMap, FxHashSet};

/// `module` is a verified `builtin.module`.
pub fn read(session: &Session, module: MlirOp) -> Result<structured::Module, Diagnostic> {
    let (mut callees, mut headers) = (FxHashMap::default(), Vec::new());
    for header in functions::read_headers(session, Style::Upstream, module)? {
        let name = header.name;
        let callee = match ops::attribute(header.op, TEXT) {
            Some(_) => read_message(&header).ok_or_else(|| {
                session.unsupported(header.op, format!("`{TEXT}` and `{CODE}` do not fit this function"))
            })?,
            None => {
                let id = FuncId(headers.len() as u32);
                let callee = if header.signature.is_some() { Callee::Entry } else { Callee::Function(id) };
                headers.push(header);
                callee
            }
        };
        callees.insert(name, callee);
    }
    let read = |header: Header| {
        let mut reader = Reader {
            session,
            callees: &callees,
            function: Function::default(),
            insts: Vec::new(),
            span: Span::NONE,
            known: FxHashMap::default(),
            used: FxHashSet::default(),
        };
        let body = reader.region(header.op, header.body(session)?, usize::MAX)?;
        let (name, result_types, signature) = (header.name.to_owned(), header.result_types, header.signature);
        Ok(Function { name, body, result_types, signature, ..reader.function })
    };
    Ok(structured::Module { functions: headers.into_iter().map(read).collect::<Result<_, Diagnostic>>()? })
}

enum Callee {
    Entry,
    Function(FuncId),
    Check(Code, Vec<String>),
    Print(Vec<String>),
}

fn read_message(header: &Header) -> Option<Callee> {
    let text = ops::texts(ops::attribute(header.op, TEXT)?).filter(|_| header.result_types.is_empty())?;
    let Some(code) = ops::attribute(header.op, CODE) else { return Some(Callee::Print(text)) };
    Some(Callee::Check(Code(u16::try_from(ops::integer(code)?).ok().filter(|&code| code != 0)?), text))
}

/// What a value of MLIR stands for.
#[derive(Clone)]
pub(super) enum Known {
    Operand(Operand),
    Pending(Pending),
}

/// Why an op cannot be read: a message about the op in hand, or an error from inside it.
pub(super) enum Refusal {
    Message(String),
    Located(Diagnostic),
}

impl<T: Into<String>> From<T> for Refusal {
    fn from(message: T) -> Refusal {
        Refusal::Message(message.into())
    }
}

pub(super) type Read<T> = Result<T, Refusal>;

pub(super) struct Reader<'r> {
    pub session: &'r Session<'r>,
    callees: &'r FxHashMap<&'r str, Callee>,
    pub function: Function,
    /// Of the innermost region.
    insts: Vec<Inst>,
    span: Span,
    known: FxHashMap<usize, Known>,
    used: FxHashSet<Value>,
}

pub(super) fn type_of(value: MlirValue) -> Read<Type> {
    Ok(Style::Upstream.read(value.r#type())?)
}

pub(super) fn unknown_op(op: MlirOp) -> Refusal {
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

    /// Its results are the first so many operands of its terminator.
    fn region<'c>(&mut self, owner: MlirOp<'c>, block: BlockRef<'c, 'c>, results: usize) -> Result<Region, Diagnostic> {
        let params = self.define(&ops::arguments(block));
        let mut region = Region { params: self.at_op(owner, params)?, ..Region::default() };
        let outer = (std::mem::take(&mut self.insts), self.span);
        for op in ops::ops_in(block) {
            self.span = self.session.span(op.location());
            if matches!(ffi::op_name(op), "func.return" | "scf.yield" | "scf.condition") {
                region.results = ops::operands(op).into_iter().take(results).map(|value| self.operand(value)).collect();
            } else {
                let result = self.op(op);
                self.at_op(op, result)?;
            }
        }
        (region.insts, self.span) = (std::mem::replace(&mut self.insts, outer.0), outer.1);
        // MLIR spells out sizes and shapes that these ops do not need, and a use would keep a tensor from being fused.
        region
            .insts
            .retain(|inst| !matches!(inst.op, Op::Dim(..) | Op::Const(_)) || self.used.contains(&inst.results[0]));
        Ok(region)
    }

    fn define(&mut self, values: &[MlirValue]) -> Read<Vec<Value>> {
        let define = |&value: &MlirValue| {
            let defined = self.function.fresh(type_of(value)?);
            self.known.insert(ops::identity(value), Known::Operand(defined.into()));
            Ok(defined)
        };
        values.iter().map(define).collect()
    }

    fn op(&mut self, op: MlirOp) -> Read<()> {
        let (args, results) = (ops::operands(op), ops::results(op));
        let (read, regions) = match ffi::op_name(op) {
            "func.call" => (self.call(op, &args)?, Vec::new()),
            "cf.assert" => {
                let text = vec![ops::attribute(op, "msg").and_then(ffi::text).unwrap_or_default().to_owned()];
                (
                    Op::Check { holds: self.operand(args[0]), code: Code::ASSERTION, text, values: Vec::new() },
                    Vec::new(),
                )
            }
            "scf.if" => {
                (Op::If(self.operand(args[0])), vec![self.inner(op, 0, usize::MAX)?, self.inner(op, 1, usize::MAX)?])
            }
            "scf.for" => (self.for_loop(op, &args)?, vec![self.inner(op, 0, usize::MAX)?]),
            "scf.while" => (self.while_loop(op, &args)?, vec![self.inner(op, 0, 1)?, self.inner(op, 1, usize::MAX)?]),
            _ => {
                let [result] = results[..] else { return Err(unknown_op(op)) };
                let known = self.pure(op, &args, type_of(result)?)?;
                self.known.insert(ops::identity(result), known);
                return Ok(());
            }
        };
        let results = self.define(&results)?;
        self.insts.push(Inst { op: read, results, regions, span: self.span });
        Ok(())
    }

    /// An `scf.if` may leave its second region empty.
    fn inner(&mut self, op: MlirOp, index: usize, results: usize) -> Read<Region> {
        ops::body(op, index)
            .map_or(Ok(Region::default()), |block| self.region(op, block, results))
            .map_err(Refusal::Located)
    }

    fn call(&mut self, op: MlirOp, args: &[MlirValue]) -> Read<Op> {
        let name = ops::attribute(op, "callee").and_then(ffi::text).unwrap_or_default();
        let values = self.operands(args);
        let starts_with_bool =
            values.first().is_some_and(|&first| self.function.ty(first) == Type::scalar(DType::Bool));
        match self.callees.get(name) {
            Some(Callee::Function(id)) => Ok(Op::Call(*id, values)),
            Some(Callee::Print(text)) if text.len() == values.len() + 1 => Ok(Op::Print { text: text.clone(), values }),
            Some(Callee::Check(code, text)) if text.len() == values.len() && starts_with_bool => {
                Ok(Op::Check { holds: values[0], code: *code, text: text.clone(), values: values[1..].to_vec() })
            }
            Some(Callee::Entry) => Err(format!("`{name}` is an entry, so it cannot be called: make it private").into()),
            _ => Err(format!("the operands do not fit the `{TEXT}` of `{name}`").into()),
        }
    }

    fn for_loop(&mut self, op: MlirOp, args: &[MlirValue]) -> Read<Op> {
        let args = self.operands(args);
        if args[2] != 1.into() || ops::attribute(op, "unsignedCmp").is_some() {
            return Err("`scf.for` must count in steps of 1, with a signed `index` or `i64`".into());
        }
        Ok(Op::For { start: args[0], end: args[1], initial: args[3..].to_vec() })
    }

    fn while_loop(&mut self, op: MlirOp, args: &[MlirValue]) -> Read<Op> {
        let passes_on = |test| Some(ops::operands(ops::ops_in(test).last()?)[1..] == ops::arguments(test));
        if ops::body(op, 0).and_then(passes_on) != Some(true) {
            return Err("`scf.condition` must pass on the loop's values as they are".into());
        }
        Ok(Op::While(self.operands(args)))
    }

    fn pure(&mut self, op: MlirOp, args: &[MlirValue], ty: Type) -> Read<Known> {
        let name = ffi::op_name(op);
        if name == "arith.constant" {
            return self.constant(op, ty).map(Known::Operand);
        }
        if name.starts_with("tensor.") {
            return self.tensor_op(op, args, ty);
        }
        if name.starts_with("linalg.") {
            return self.nest(op, args, ty);
        }
        match scalars::decode(op).ok_or_else(|| unknown_op(op))? {
            Decoded::Same => Ok(self.known(args[0]).clone()),
            Decoded::Apply(op, _) => {
                let op = Op::Scalar(op, self.operands(args));
                Ok(Known::Operand(self.emit(op, ty).into()))
            }
        }
    }

    pub fn constant(&mut self, op: MlirOp, ty: Type) -> Read<Operand> {
        let attribute = ops::attribute(op, "value").ok_or_else(|| unknown_op(op))?;
        if let Some(value) = constants::read_scalar(attribute) {
            return Ok(Operand::Const(value));
        }
        let tensor = self.session.constants.read(Style::Upstream, attribute)?;
        Ok(tensor.as_scalar().map_or_else(|| self.emit(Op::Const(tensor), ty).into(), Operand::Const))
    }
}
