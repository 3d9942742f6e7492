//! `func.func` for both stages on tensors. An entry is public, and its signature is an attribute:
//!
//! ```text
//! mind.signature = {dims = ["n"], params = [{path = "x", shape = [["dim", 0], 4]}], results = [...]}
//! ```

use super::ffi;
use super::ops::{self, Cursor, List, NewOp, Op, ToAttribute, field};
use super::session::Session;
use super::signs;
use super::types::Style;
use crate::diagnostics::Diagnostic;
use crate::ir::{Dim, DimOp, MAX_NESTING, Port, Signature, Type};
use melior::Context;
use melior::ir::attribute::{DictionaryAttribute, TypeAttribute};
use melior::ir::r#type::FunctionType;
use melior::ir::{self as mlir, Attribute, AttributeLike, BlockRef, Identifier};

pub const SIGNATURE: &str = "mind.signature";

const DIM_OPS: [(DimOp, &str); 5] =
    [(DimOp::Add, "+"), (DimOp::Sub, "-"), (DimOp::Mul, "*"), (DimOp::Div, "/"), (DimOp::Max, "max")];

/// A function that still needs its region.
pub fn declare<'c>(
    at: Cursor<'c>,
    name: &str,
    (params, results): (&[mlir::Type<'c>], &[mlir::Type<'c>]),
    signature: Option<&Signature>,
) -> NewOp<'c> {
    at.op("func.func", &[])
        .attr("sym_name", name)
        .attr("function_type", mlir::Type::from(FunctionType::new(at.context, params, results)))
        .optional("sym_visibility", signature.is_none().then_some("private"))
        .optional(SIGNATURE, signature)
}

impl<'c> ToAttribute<'c> for &Signature {
    fn to_attribute(self, context: &'c Context) -> Attribute<'c> {
        let dictionary = |entries: &[(&str, Attribute<'c>)]| {
            let entries = Vec::from_iter(entries.iter().map(|&(key, value)| (Identifier::new(context, key), value)));
            Attribute::from(DictionaryAttribute::new(context, &entries))
        };
        let port = |port: &Port| {
            dictionary(&[
                ("path", (&port.path).to_attribute(context)),
                ("shape", List(&port.shape).to_attribute(context)),
            ])
        };
        let [params, results] =
            [&self.params, &self.results].map(|ports| List(ports.iter().map(port)).to_attribute(context));
        dictionary(&[("dims", List(&self.dims).to_attribute(context)), ("params", params), ("results", results)])
    }
}

impl<'c> ToAttribute<'c> for &Dim {
    fn to_attribute(self, context: &'c Context) -> Attribute<'c> {
        let parts = match self {
            Dim::Const(extent) => return extent.to_attribute(context),
            Dim::Unknown => return Attribute::unit(context),
            Dim::Name(index) => vec!["dim".to_attribute(context), (*index as i64).to_attribute(context)],
            Dim::Binary(op, a, b) => {
                let (_, name) = DIM_OPS.iter().find(|(known, _)| known == op).expect("every op is listed");
                vec![name.to_attribute(context), a.to_attribute(context), b.to_attribute(context)]
            }
        };
        List(parts).to_attribute(context)
    }
}

/// A `func.func` that has been read, but for its body.
pub struct Header<'c> {
    pub op: Op<'c>,
    pub name: &'c str,
    pub param_types: Vec<Type>,
    pub result_types: Vec<Type>,
    pub signature: Option<Signature>,
}

impl<'c> Header<'c> {
    pub fn body(&self, session: &Session) -> Result<BlockRef<'c, 'c>, Diagnostic> {
        ops::body(self.op, 0).ok_or_else(|| session.unsupported(self.op, "a function must have a body of one block"))
    }
}

/// The functions of a module, which may hold nothing else.
pub fn read_headers<'c>(session: &Session, style: Style, module: Op<'c>) -> Result<Vec<Header<'c>>, Diagnostic> {
    let read = |op| read_header(style, op).map_err(|message| session.unsupported(op, message));
    ops::body(module, 0).into_iter().flat_map(ops::ops_in).map(read).collect()
}

fn read_header(style: Style, op: Op) -> Result<Header, String> {
    let (name, params, results) = read_type(op)?;
    let read = |(position, &ty)| {
        let (ty, noted) = (style.read(ty)?, signs::entry(op, position).filter(|_| style == Style::Upstream));
        Ok(Type { dtype: noted.unwrap_or(ty.dtype), ..ty })
    };
    let mut types = params.iter().chain(&results).enumerate().map(read).collect::<Result<Vec<_>, String>>()?;
    let (result_types, params) = (types.split_off(params.len()), types);
    Ok(Header { op, name, signature: signature_of(op, &params, &result_types)?, param_types: params, result_types })
}

/// A function's name, and the types of its parameters and of its results.
pub fn read_type(op: Op<'_>) -> Result<(&str, Vec<mlir::Type<'_>>, Vec<mlir::Type<'_>>), String> {
    let ty = ops::attribute(op, "function_type").and_then(|attribute| TypeAttribute::try_from(attribute).ok());
    let ty = ty.and_then(|ty| FunctionType::try_from(ty.value()).ok()).filter(|_| ffi::op_name(op) == "func.func");
    let (Some(name), Some(ty)) = (ops::attribute(op, "sym_name").and_then(ffi::text), ty) else {
        return Err(format!("a module may hold only `func.func`, not `{}`", ffi::op_name(op)));
    };
    let params = (0..ty.input_count()).flat_map(|index| ty.input(index)).collect();
    Ok((name, params, (0..ty.result_count()).flat_map(|index| ty.result(index)).collect()))
}

/// A public function has one.
pub fn signature_of(op: Op, params: &[Type], results: &[Type]) -> Result<Option<Signature>, String> {
    let Some(attribute) = ops::attribute(op, SIGNATURE) else {
        let is_public = ops::attribute(op, "sym_visibility").and_then(ffi::text).is_none_or(|word| word == "public");
        return Ok(is_public.then(|| plain_signature(params, results)));
    };
    read_signature(attribute, params, results).map(Some).ok_or(format!("`{SIGNATURE}` does not describe this function"))
}

/// For a public function that has none.
fn plain_signature(params: &[Type], results: &[Type]) -> Signature {
    let ports = |prefix: &str, types: &[Type], dynamic: &mut dyn FnMut() -> Dim| {
        let port = |(index, ty): (usize, &Type)| {
            let shape = ty.shape.iter().map(|extent| extent.map_or_else(&mut *dynamic, Dim::Const)).collect();
            Port { path: format!("{prefix}{index}"), dtype: ty.dtype, shape }
        };
        types.iter().enumerate().map(port).collect()
    };
    let mut dims = Vec::new();
    let params = ports("arg", params, &mut || {
        dims.push(format!("d{}", dims.len()));
        Dim::Name(dims.len() - 1)
    });
    Signature { dims, params, results: ports("out", results, &mut || Dim::Unknown) }
}

fn read_signature(attribute: Attribute, params: &[Type], results: &[Type]) -> Option<Signature> {
    let dims = ops::texts(field(attribute, "dims")?)?;
    let ports = |key, types: &[Type]| -> Option<Vec<Port>> {
        let ports = ops::items(field(attribute, key)?).filter(|ports| ports.len() == types.len())?;
        ports.into_iter().zip(types).map(|(port, ty)| read_port(port, ty, dims.len(), key == "params")).collect()
    };
    Some(Signature { params: ports("params", params)?, results: ports("results", results)?, dims })
}

fn read_port(port: Attribute, ty: &Type, dim_count: usize, is_param: bool) -> Option<Port> {
    let shape = ops::items(field(port, "shape")?).filter(|shape| shape.len() == ty.rank())?;
    let read = |(dim, extent): (Attribute, &Option<i64>)| {
        read_dim(dim, dim_count, is_param, 0).filter(|dim| match dim {
            Dim::Const(size) => *size >= 0 && extent.is_none_or(|extent| extent == *size),
            _ => extent.is_none() || !is_param,
        })
    };
    let shape = shape.into_iter().zip(&ty.shape).map(read).collect::<Option<_>>()?;
    Some(Port { path: ffi::text(field(port, "path")?)?.to_owned(), dtype: ty.dtype, shape })
}

fn read_dim(attribute: Attribute, dim_count: usize, is_param: bool, depth: usize) -> Option<Dim> {
    let Some(parts) = ops::items(attribute).filter(|_| depth <= MAX_NESTING) else {
        return ops::integer(attribute).map(Dim::Const).or((attribute.is_unit() && !is_param).then_some(Dim::Unknown));
    };
    let inner = |dim| read_dim(dim, dim_count, is_param, depth + 1);
    match (ffi::text(*parts.first()?)?, &parts[1..]) {
        ("dim", &[index]) => {
            usize::try_from(ops::integer(index)?).ok().filter(|&index| index < dim_count).map(Dim::Name)
        }
        (name, &[a, b]) => Some(Dim::binary(DIM_OPS.iter().find(|(_, known)| *known == name)?.0, inner(a)?, inner(b)?)),
        _ => None,
    }
}
