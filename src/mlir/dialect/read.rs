//! From the dialect to the IR.

use super::rules;
use crate::diagnostics::Diagnostic;
use crate::ir::{self, Attr, AttrKind, FuncId, IRModule, Type};
use crate::mlir::ops::{self, Op, Value};
use crate::mlir::session::Session;
use crate::mlir::types::Style;
use crate::mlir::{ffi, functions};
use melior::ir::attribute::TypeAttribute;
use melior::ir::operation::OperationLike;
use melior::ir::{BlockRef, ValueLike};
use rustc_hash::FxHashMap;

type Callees<'c> = FxHashMap<&'c str, FuncId>;

/// Checks an op against its shape rule, for the dialect's verifier.
pub fn verify(session: &Session, op: Op) -> Result<(), Diagnostic> {
    let types = |values| read_types(session, op, values);
    let (args, declared) = (types(ops::operands(op))?, types(ops::results(op))?);
    let read = read_op(session, op, &Callees::default())?;
    rules::check(&read, &args, &declared).map_err(|error| session.locate(error, op.location()))
}

/// `module` is a verified `builtin.module`.
pub fn read(session: &Session, module: Op) -> Result<IRModule, Diagnostic> {
    let headers = functions::read_headers(session, Style::Mind, module)?;
    let callees = (0..).zip(&headers).map(|(index, header)| (header.name, FuncId(index))).collect();
    let read = |header: functions::Header| {
        let mut reader = Reader { session, callees: &callees, types: Vec::new(), values: FxHashMap::default() };
        let body = reader.region(header.op, header.body(session)?)?;
        let (name, result_types, signature) = (header.name.to_owned(), header.result_types, header.signature);
        Ok(ir::Function { name, body, result_types, types: reader.types, signature })
    };
    Ok(IRModule { functions: headers.into_iter().map(read).collect::<Result<_, Diagnostic>>()? })
}

struct Reader<'r> {
    session: &'r Session<'r>,
    callees: &'r Callees<'r>,
    types: Vec<Type>,
    values: FxHashMap<usize, ir::Value>,
}

impl Reader<'_> {
    fn region<'c>(&mut self, owner: Op<'c>, block: BlockRef<'c, 'c>) -> Result<ir::Region, Diagnostic> {
        let mut region = ir::Region { params: self.define(owner, ops::arguments(block))?, ..ir::Region::default() };
        for op in ops::ops_in(block) {
            let args = ops::operands(op).into_iter().map(|value| self.values[&ops::identity(value)]).collect();
            if matches!(ffi::op_name(op), "mind.yield" | "mind.return" | "func.return") {
                region.results = args;
                break;
            }
            let read = read_op(self.session, op, self.callees)?;
            let blocks = (0..read.region_count()).filter_map(|index| ops::body(op, index));
            let regions = blocks.map(|block| self.region(op, block)).collect::<Result<_, _>>()?;
            let (results, span) = (self.define(op, ops::results(op))?, self.session.span(op.location()));
            region.insts.push(ir::Inst { op: read, args, results, regions, span });
        }
        Ok(region)
    }

    fn define(&mut self, op: Op, values: Vec<Value>) -> Result<Vec<ir::Value>, Diagnostic> {
        let defined = Vec::from_iter((self.types.len() as u32..).map(ir::Value).take(values.len()));
        self.values.extend(values.iter().map(|&value| ops::identity(value)).zip(defined.iter().copied()));
        self.types.extend(read_types(self.session, op, values)?);
        Ok(defined)
    }
}

fn read_types(session: &Session, op: Op, values: Vec<Value>) -> Result<Vec<Type>, Diagnostic> {
    let types = values.iter().map(|value| Style::Mind.read(value.r#type()));
    types.collect::<Result<_, _>>().map_err(|message| session.unsupported(op, message))
}

fn read_op(session: &Session, op: Op, callees: &Callees) -> Result<ir::Op, Diagnostic> {
    let name = ffi::op_name(op);
    let Some(name) = name.strip_prefix("mind.").or((name == "func.call").then_some("call")) else {
        return Err(session.unsupported(op, format!("`{name}` is not an op of the mind dialect")));
    };
    let mut source = |name: &'static str, kind| read_attribute(session, op, callees, name, kind);
    ir::Op::from_parts(name, &mut source).map_err(|message| session.unsupported(op, message))
}

fn read_attribute(session: &Session, op: Op, callees: &Callees, name: &str, kind: AttrKind) -> Result<Attr, String> {
    let Some(attribute) = ops::attribute(op, name) else {
        return if kind == AttrKind::Bool {
            Ok(Attr::Bool(false))
        } else {
            Err(format!("attribute `{name}` is missing"))
        };
    };
    let read = match kind {
        AttrKind::Bool => Some(Attr::Bool(true)),
        AttrKind::Int => ops::integer(attribute).map(Attr::Int),
        AttrKind::Ints | AttrKind::Extents | AttrKind::Padding => {
            ops::integers(attribute).and_then(|integers| rules::from_integers(kind, &integers))
        }
        AttrKind::Texts => ops::texts(attribute).map(Attr::Texts),
        AttrKind::DType => {
            TypeAttribute::try_from(attribute).ok().and_then(|ty| Style::Mind.read_element(ty.value())).map(Attr::DType)
        }
        AttrKind::Tensor => Some(Attr::Tensor(session.constants.read(Style::Mind, attribute)?)),
        AttrKind::Func => ffi::text(attribute).and_then(|name| callees.get(name)).copied().map(Attr::Func),
    };
    read.ok_or_else(|| format!("attribute `{name}` has a value that it cannot have"))
}
