//! The IR's rules, for the dialect's verifier and folders. `dialects/lib/Rules.cpp` describes ops as plain data.
//!
//! It needs nothing of MLIR's, and so is all the Rust that the plugin for `mlir-opt` calls.

use crate::diagnostics::{Code, Diagnostic, Span};
use crate::interp::{self, Known, Operand};
use crate::ir::{self, Attr, AttrKind, DType, Op, Padding, Tensor, Type, joined};
use bytes::Bytes;
use std::ffi::c_void;

/// How MLIR stores `?`.
const DYNAMIC: i64 = i64::MIN;

/// Checks an op against its shape rule.
pub fn check(op: &Op, operands: &[Type], declared: &[Type]) -> Result<(), Diagnostic> {
    let inferred = ir::infer(op, &Vec::from_iter(operands))?;
    if inferred.len() == declared.len() && inferred.iter().zip(declared).all(|(found, wanted)| found.refines(wanted)) {
        return Ok(());
    }
    let (inferred, declared) = (joined(&inferred, ", "), joined(declared, ", "));
    let message = format!("`mind.{}` gives ({inferred}), not ({declared})", op.name());
    Err(Diagnostic::error(Code::TYPE_MISMATCH, Span::NONE, message))
}

/// An attribute that MLIR holds as an array of integers.
pub fn from_integers(kind: AttrKind, integers: &[i64]) -> Option<Attr> {
    match (kind, integers) {
        (AttrKind::Ints, _) => Some(Attr::Ints(integers.to_vec())),
        (AttrKind::Extents, _) => Some(Attr::Extents(extents(integers))),
        (AttrKind::Padding, []) => Some(Attr::Padding(Padding::Same)),
        (AttrKind::Padding, &[top, bottom, left, right]) => {
            Some(Attr::Padding(Padding::Explicit([[top, bottom], [left, right]])))
        }
        _ => None,
    }
}

fn extents(integers: &[i64]) -> Vec<ir::Extent> {
    integers.iter().map(|&extent| (extent != DYNAMIC).then_some(extent)).collect()
}

#[repr(C)]
struct List<T> {
    first: *const T,
    length: usize,
}

impl<T> List<T> {
    fn of(items: &[T]) -> List<T> {
        List { first: items.as_ptr(), length: items.len() }
    }

    fn items(&self) -> &[T] {
        // SAFETY: C++ lends the items for the call in which it lends the list. Only an empty one may be null.
        if self.length == 0 { &[] } else { unsafe { std::slice::from_raw_parts(self.first, self.length) } }
    }
}

impl List<u8> {
    fn text(&self) -> &str {
        std::str::from_utf8(self.items()).unwrap_or_default()
    }
}

#[repr(C)]
struct PlainValue {
    dtype: List<u8>,
    extents: List<i64>,
    id: usize,
    is_constant: bool,
    bytes: List<u8>,
}

impl PlainValue {
    fn constant(&self, ty: &Type) -> Option<Tensor> {
        let bytes = self.is_constant.then(|| Bytes::copy_from_slice(self.bytes.items()))?;
        Tensor::from_bytes(ty.dtype, ty.static_shape()?, bytes)
    }
}

#[repr(C)]
struct PlainAttribute {
    name: List<u8>,
    numbers: List<i64>,
    dtype: List<u8>,
}

#[repr(C)]
struct PlainOp {
    name: List<u8>,
    attributes: List<PlainAttribute>,
    operands: List<PlainValue>,
    results: List<PlainValue>,
}

impl PlainOp {
    /// With the types of its operands and of its results.
    fn read(&self) -> Result<(Op, Vec<Type>, Vec<Type>), String> {
        let types = |values: &List<PlainValue>| {
            let ty = |value: &PlainValue| {
                let dtype = DType::from_name(value.dtype.text()).ok_or("an element type is not supported")?;
                Ok(Type::new(dtype, extents(value.extents.items())))
            };
            values.items().iter().map(ty).collect::<Result<_, String>>()
        };
        let mut source = |name: &'static str, kind| {
            self.attribute(name, kind).ok_or_else(|| format!("attribute `{name}` has a value that it cannot have"))
        };
        Ok((Op::from_parts(self.name.text(), &mut source)?, types(&self.operands)?, types(&self.results)?))
    }

    fn attribute(&self, name: &str, kind: AttrKind) -> Option<Attr> {
        let found = self.attributes.items().iter().find(|attribute| attribute.name.text() == name);
        match kind {
            AttrKind::Bool => Some(Attr::Bool(found.is_some())),
            AttrKind::Int => found?.numbers.items().first().copied().map(Attr::Int),
            AttrKind::Ints | AttrKind::Extents | AttrKind::Padding => from_integers(kind, found?.numbers.items()),
            AttrKind::Texts => Some(Attr::Texts(vec![String::new(); found?.numbers.length])),
            AttrKind::DType => DType::from_name(found?.dtype.text()).map(Attr::DType),
            AttrKind::Tensor | AttrKind::Func => None,
        }
    }
}

type Receive = extern "C" fn(List<u8>, *mut c_void);

#[unsafe(no_mangle)]
extern "C" fn mindRuleHolds(op: &PlainOp, receive: Receive, message: *mut c_void) -> bool {
    let coded = |error: Diagnostic| match error.code {
        Some(code) => format!("{} [{code}]", error.message),
        None => error.message,
    };
    let checked = op.read().and_then(|(op, operands, results)| check(&op, &operands, &results).map_err(coded));
    checked.inspect_err(|why| receive(List::of(why.as_bytes()), message)).is_ok()
}

#[unsafe(no_mangle)]
extern "C" fn mindMayFail(op: &PlainOp) -> bool {
    op.read().map_or(true, |(op, operands, _)| op.checks() != ir::Checks::Harmless && op.may_fail(operands.iter()))
}

/// What [`mindKnownResult`] gives when it does not give the position of an operand.
const UNKNOWN: isize = -2;
const CONSTANT: isize = -1;

#[unsafe(no_mangle)]
extern "C" fn mindKnownResult(plain: &PlainOp, receive: Receive, bytes: *mut c_void) -> isize {
    let Ok((op, types, results)) = plain.read() else { return UNKNOWN };
    let values = || plain.operands.items().iter().zip(&types);
    let constants = Vec::from_iter(values().map(|(value, ty)| value.constant(ty)));
    let operands =
        values().zip(&constants).map(|((value, ty), known)| Operand { id: value.id, ty, constant: known.as_ref() });
    let constant = match interp::known_result(&op, &Vec::from_iter(operands)) {
        Some(Known::Operand(position)) if types[position] == results[0] => return position as isize,
        Some(Known::Constant(scalar)) if results[0].rank() == 0 => Some(scalar.into()),
        _ => constants.iter().cloned().collect::<Option<Vec<_>>>().and_then(|all| interp::fold(&op, &all, &results[0])),
    };
    let Some(constant) = constant else { return UNKNOWN };
    receive(List::of(constant.bytes()), bytes);
    CONSTANT
}
