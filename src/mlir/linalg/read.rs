//! Reads functions and control flow.

use super::attributes::{self, ALONG, CODE, TEXT, WHOLE_OP};
use super::lines::read_lines;
use super::reader::{Callee, Known, Read, Reader, Refusal, type_of, unknown_op};
use super::scalars::{self, Decoded};
use super::whole::read_whole;
use crate::diagnostics::{Code, Diagnostic, Span};
use crate::forms::structured::{self, Function, Inst, Op, Region};
use crate::ir::{FuncId, Type, Value};
use crate::mlir::ffi;
use crate::mlir::functions::{self, Header};
use crate::mlir::ops::{self, Op as MlirOp, Value as MlirValue};
use crate::mlir::session::Session;
use crate::mlir::types::Style;
use melior::ir::BlockRef;
use melior::ir::operation::OperationLike;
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
            None if ops::attribute(header.op, ALONG).is_some() => {
                let lines = read_lines(header.op, &header.param_types, &header.result_types);
                let unfit = || session.unsupported(header.op, format!("`{ALONG}` does not fit this function"));
                lines.map(|(along, axis)| Callee::Lines(along, axis)).ok_or_else(unfit)?
            }
            None if ops::attribute(header.op, WHOLE_OP).is_some() => {
                let whole = read_whole(header.op, &header.param_types, &header.result_types);
                let unfit = || session.unsupported(header.op, format!("`{WHOLE_OP}` does not fit this function"));
                whole.map(|(op, rank)| Callee::Whole(op, rank)).ok_or_else(unfit)?
            }
            None => {
                headers.push(header);
                Callee::Function(FuncId(headers.len() as u32 - 1))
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

fn read_message(header: &Header) -> Option<Callee> {
    let text = ops::texts(ops::attribute(header.op, TEXT)?).filter(|_| header.result_types.is_empty())?;
    let Some(code) = ops::attribute(header.op, CODE) else {
        return Some(Callee::Print(attributes::printing(header.op)?, text));
    };
    Some(Callee::Check(Code(u16::try_from(ops::integer(code)?).ok().filter(|&code| code != 0)?), text))
}

impl Reader<'_> {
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
            "scf.if" => {
                (Op::If(self.operand(args[0])), vec![self.inner(op, 0, usize::MAX)?, self.inner(op, 1, usize::MAX)?])
            }
            "scf.for" => (self.for_loop(&args), vec![self.inner(op, 0, usize::MAX)?]),
            "scf.while" => {
                (Op::While(self.operands(&args)), vec![self.inner(op, 0, 1)?, self.inner(op, 1, usize::MAX)?])
            }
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

    fn inner(&mut self, op: MlirOp, index: usize, results: usize) -> Read<Region> {
        self.region(op, ops::body(op, index).ok_or_else(|| unknown_op(op))?, results).map_err(Refusal::Located)
    }

    fn call(&mut self, op: MlirOp, args: &[MlirValue]) -> Read<Op> {
        let name = ops::attribute(op, "callee").and_then(ffi::text).unwrap_or_default();
        let values = self.operands(args);
        Ok(match self.callees.get(name).ok_or_else(|| unknown_op(op))? {
            Callee::Function(id) => Op::Call(*id, values),
            &Callee::Lines(along, axis) => {
                Op::Lines(along, axis, values.into_iter().filter_map(|value| value.as_value()).collect())
            }
            Callee::Whole(op, rank) => {
                Op::Whole { op: op.clone(), extents: values[..*rank].to_vec(), args: values[*rank..].to_vec() }
            }
            Callee::Print(form, text) => Op::Print { form: *form, text: text.clone(), values },
            Callee::Check(code, text) => {
                Op::Check { holds: values[0], code: *code, text: text.clone(), values: values[1..].to_vec() }
            }
        })
    }

    /// Its step is 1.
    fn for_loop(&mut self, args: &[MlirValue]) -> Op {
        let args = self.operands(args);
        Op::For { start: args[0], end: args[1], initial: args[3..].to_vec() }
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
}
