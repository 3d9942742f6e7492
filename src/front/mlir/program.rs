//! What the functions of a module know of each other.

use super::field::Raised;
use super::types::{Declared, refuse};
use crate::diagnostics::{Code, Diagnostic, Span};
use crate::forms::structured::Along;
use crate::forms::structured::Printing;
use crate::ir::{self, DType, Dim, FuncId, IRModule, Signature, Type};
use crate::mlir::linalg::attributes::{self, ALONG, CODE, TEXT, WHOLE_OP};
use crate::mlir::linalg::lines::read_lines;
use crate::mlir::linalg::whole::read_whole;
use crate::mlir::ops::{self, Op};
use crate::mlir::{Session, ffi, functions, signs};
use melior::ir::attribute::TypeAttribute;
use melior::ir::{self as mlir};
use rustc_hash::FxHashMap;
use std::cell::{OnceCell, RefCell};

/// Gives a module whose one entry is the standard library's function of this name, for arguments of these types.
pub type Library<'a> = &'a dyn Fn(&str, &[Type]) -> Result<IRModule, Diagnostic>;

pub struct Header<'c> {
    pub op: Op<'c>,
    pub name: &'c str,
    pub params: Vec<Declared>,
    pub results: Vec<Declared>,
    pub signature: Option<Signature>,
    /// In terms of the parameters' dynamic extents, once the function has been raised.
    pub result_shapes: OnceCell<Vec<Vec<Dim>>>,
}

pub enum Callee {
    Function(FuncId),
    /// An `assert` or a `print`.
    Message(ir::Op, Vec<Declared>),
    /// One of mindc's scans and sorts, with its axis, its operands and its result.
    Lines(Along, usize, Vec<Declared>, Declared),
    /// An op with a kernel of its own, how many extents come before its operands, its parameters and its result.
    Whole(ir::Op, usize, Vec<Declared>, Declared),
    Undefined,
}

pub struct Program<'c> {
    pub session: &'c Session<'c>,
    /// Of the functions that have bodies, by id.
    pub headers: Vec<Header<'c>>,
    pub callees: FxHashMap<&'c str, Callee>,
    /// Whether mindc wrote the module. Its bits are then defined, and nothing may stand in for an op.
    pub is_exact: bool,
    library: Library<'c>,
    imports: RefCell<Imports>,
}

/// What has been taken from the library. It follows the module's own functions.
#[derive(Default)]
struct Imports {
    functions: Vec<ir::Function>,
    ids: FxHashMap<(String, Vec<Type>), FuncId>,
}

impl<'c> Program<'c> {
    pub fn read(session: &'c Session, module: Op<'c>, library: Library<'c>) -> Raised<Program<'c>> {
        let functions = Vec::from_iter(ops::body(module, 0).into_iter().flat_map(ops::ops_in));
        let is_exact = functions.iter().any(|&op| ops::attribute(op, functions::SIGNATURE).is_some());
        let (headers, callees, imports) = Default::default();
        let mut program = Program { session, headers, callees, is_exact, library, imports };
        for op in functions {
            program.add(op).map_err(|error| session.place(error, op))?;
        }
        Ok(program)
    }

    fn add(&mut self, op: Op<'c>) -> Raised<()> {
        let (name, params, results) = functions::read_type(op).or_else(refuse)?;
        let count = params.len();
        let (params, results) = (self.ports(op, "arg_attrs", params, 0)?, self.ports(op, "res_attrs", results, count)?);
        let callee = if ops::attribute(op, TEXT).is_some() {
            let message = read_message(op, params.len()).filter(|_| results.is_empty());
            let Some(message) = message else { return refuse(format!("`{TEXT}` does not describe this function")) };
            Callee::Message(message, params)
        } else if ops::attribute(op, ALONG).is_some() {
            let types = [&params, &results].map(|ports| Vec::from_iter(ports.iter().map(Declared::port)));
            let is_whole = |port: &Declared| port.bits == 1 || port.bits == 8 * port.port().dtype.size() as u32;
            let is_native = params.iter().chain(&results).all(is_whole) && ops::is_declaration(op);
            let Some((along, axis)) = read_lines(op, &types[0], &types[1]).filter(|_| is_native) else {
                return refuse(format!("`{ALONG}` does not describe this function"));
            };
            Callee::Lines(along, axis, params, results[0].clone())
        } else if ops::attribute(op, WHOLE_OP).is_some() {
            let types = [&params, &results].map(|ports| Vec::from_iter(ports.iter().map(Declared::ty)));
            let is_native = params.iter().all(|param| param.port() == param.ty());
            let Some((whole, rank)) = read_whole(op, &types[0], &types[1]).filter(|_| is_native) else {
                return refuse(format!("`{WHOLE_OP}` does not describe this function"));
            };
            Callee::Whole(whole, rank, params, results[0].clone())
        } else if ops::is_declaration(op) {
            Callee::Undefined
        } else {
            let types = [&params, &results].map(|ports| Vec::from_iter(ports.iter().map(Declared::port)));
            let signature = functions::signature_of(op, &types[0], &types[1]).or_else(refuse)?;
            self.headers.push(Header { op, name, params, results, signature, result_shapes: OnceCell::new() });
            Callee::Function(FuncId(self.headers.len() as u32 - 1))
        };
        self.callees.insert(name, callee);
        Ok(())
    }

    /// mindc notes signs, from `first` on in its list. IREE notes the integers that had none before it took their signs away.
    fn ports(&self, function: Op, attributes: &str, types: Vec<mlir::Type>, first: usize) -> Raised<Vec<Declared>> {
        let attributes = ops::attribute(function, attributes).and_then(ops::items).unwrap_or_default();
        let port = |(index, ty)| {
            let (mut declared, attributes) = (Declared::read(ty)?, attributes.get(index));
            let original = attributes.and_then(|&attributes| ops::field(attributes, "iree.abi.encoding"));
            let original = original.and_then(|ty| Declared::read(TypeAttribute::try_from(ty).ok()?.value()).ok());
            let noted = signs::entry(function, first + index).map(DType::is_unsigned);
            declared.is_unsigned |=
                noted.unwrap_or(self.is_exact && declared.bits == 8) || original.is_some_and(|ty| ty.is_unsigned);
            Ok(declared)
        };
        types.into_iter().enumerate().map(port).collect()
    }

    /// The functions, each after those that it calls, unless they call it too.
    pub fn callees_first(&self) -> Vec<FuncId> {
        let (mut order, mut is_seen) = (Vec::new(), vec![false; self.headers.len()]);
        let mut pending = Vec::from_iter((0..self.headers.len() as u32).map(|id| (FuncId(id), false)));
        while let Some((id, has_callees_behind)) = pending.pop() {
            if has_callees_behind {
                order.push(id);
            } else if !std::mem::replace(&mut is_seen[id.index()], true) {
                pending.push((id, true));
                ops::walk(self.headers[id.index()].op, &mut |op| {
                    let name = ops::attribute(op, "callee").and_then(ffi::text);
                    if let Some(&Callee::Function(callee)) = name.and_then(|name| self.callees.get(name)) {
                        pending.push((callee, false));
                    }
                });
            }
        }
        order
    }

    pub fn import(&self, name: &str, types: Vec<Type>, span: Span) -> Raised<FuncId> {
        let (imports, key) = (&mut *self.imports.borrow_mut(), (name.to_owned(), types));
        if let Some(&id) = imports.ids.get(&key) {
            return Ok(id);
        }
        let module = (self.library)(name, &key.1)?;
        let first = (self.headers.len() + imports.functions.len()) as u32;
        let entry = FuncId(first + module.entries().next().expect("the library gives an entry").0.0);
        for (id, mut function) in (first..).zip(module.functions) {
            (function.name, function.signature) = (format!("std.{name}.{id}"), None);
            function.body.walk_mut(&mut |inst| {
                inst.span = span;
                if let Some(callee) = inst.op.function_mut() {
                    callee.0 += first;
                }
            });
            imports.functions.push(function);
        }
        imports.ids.insert(key, entry);
        Ok(entry)
    }

    pub fn into_imports(self) -> Vec<ir::Function> {
        self.imports.into_inner().functions
    }
}

/// A `print` is a declaration, and a check does nothing but assert its first parameter.
fn read_message(function: Op, params: usize) -> Option<ir::Op> {
    let text = ops::texts(ops::attribute(function, TEXT)?)?;
    let Some(code) = ops::attribute(function, CODE) else {
        return match attributes::printing(function).filter(|_| ops::is_declaration(function))? {
            _ if text.len() != params + 1 => None,
            Printing::Line => Some(ir::Op::Print { text }),
            Printing::Text => Some(ir::Op::Write { text }),
            Printing::Error => Some(ir::Op::WriteError { text }),
            Printing::Bytes => (text == ["", ""]).then_some(ir::Op::WriteBytes),
        };
    };
    let (code, body) = (u16::try_from(ops::integer(code)?).ok().filter(|&code| code != 0)?, ops::body(function, 0)?);
    let [assert, _] = Vec::from_iter(ops::ops_in(body))[..] else { return None };
    let is_check = ffi::op_name(assert) == "cf.assert" && ops::operands(assert).first() == ops::arguments(body).first();
    (is_check && text.len() == params).then_some(ir::Op::Assert { code: Code(code), text })
}
