//! Reads mic@3, and refuses any bytes but those that the encoder would write.

use super::{DIM_TAGS, DTYPES, DimTag, MAGIC, encode, padding_after};
use crate::artifact::wire::{Parsed, Reader, error_at};
use crate::diagnostics::Span;
use crate::ir::{
    self, Attr, AttrKind, Dim, Extent, FuncId, Function, IRModule, Inst, LargeConstants, MAX_NESTING, MAX_RANK, Op,
    Padding, Port, Region, Signature, Tensor, Type, Value,
};
use bytes::Bytes;

/// The verified module at the start of `bytes`, and the length of its body. Constants share the memory of `bytes`.
pub fn decode(bytes: &Bytes) -> Parsed<(IRModule, usize)> {
    let input = &mut Reader::new(bytes, MAGIC.len() + 1);
    let mut constants = Vec::new();
    for length in input.list(Reader::count)? {
        input.take(padding_after(input.position()))?;
        constants.push(input.take(length)?);
    }
    let tables = Tables { constants, ops: input.list(Reader::text)?, types: input.list(ty)? };
    let module = IRModule { functions: input.list(|input| tables.function(input))? };
    ir::verify(&module)?;
    require_canonical(&module, &bytes[..input.position()])?;
    Ok((module, input.position()))
}

fn require_canonical(module: &IRModule, body: &[u8]) -> Parsed<()> {
    let mut rest = body;
    for piece in encode(module) {
        let is_mapped = piece.as_ptr() == rest.as_ptr() && piece.len() <= rest.len();
        if !is_mapped && !rest.starts_with(&piece) {
            rest = &rest[rest.iter().zip(&piece).take_while(|(found, wanted)| found == wanted).count()..];
            return Err(error_at(body.len() - rest.len(), "this is not the one encoding that the module has"));
        }
        rest = &rest[piece.len()..];
    }
    Ok(())
}

struct Tables {
    constants: Vec<Bytes>,
    ops: Vec<String>,
    types: Vec<Type>,
}

impl Tables {
    fn function(&self, input: &mut Reader) -> Parsed<Function> {
        let name = input.text()?;
        let signature = input.flag()?.then(|| signature(input)).transpose()?;
        let result_types = input.list(|input| self.ty(input).cloned())?;
        let mut types = Vec::new();
        let body = self.region(input, &mut types, 0)?;
        Ok(Function { name, body, result_types, types, signature })
    }

    fn region(&self, input: &mut Reader, types: &mut Vec<Type>, depth: usize) -> Parsed<Region> {
        if depth > MAX_NESTING {
            return input.fail(format!("regions may nest at most {MAX_NESTING} deep"));
        }
        Ok(Region {
            params: self.define(input, types)?,
            insts: input.list(|input| self.inst(input, types, depth))?,
            results: values(input, types)?,
        })
    }

    fn inst(&self, input: &mut Reader, types: &mut Vec<Type>, depth: usize) -> Parsed<Inst> {
        let name = &self.ops[input.index("op", self.ops.len())?];
        let mut damage = None;
        let mut source = |_, kind| self.attr(input, kind).map_err(|error| damage.insert(error).message.clone());
        let op =
            Op::from_parts(name, &mut source).or_else(|message| damage.map_or_else(|| input.fail(message), Err))?;
        let (args, results) = (values(input, types)?, self.define(input, types)?);
        let regions = (0..op.region_count()).map(|_| self.region(input, types, depth + 1)).collect::<Parsed<_>>()?;
        Ok(Inst { op, args, results, regions, span: Span::NONE })
    }

    fn define(&self, input: &mut Reader, types: &mut Vec<Type>) -> Parsed<Vec<Value>> {
        input.list(|input| {
            types.push(self.ty(input)?.clone());
            u32::try_from(types.len() - 1).map(Value).or_else(|_| input.fail("a function has too many values"))
        })
    }

    fn ty(&self, input: &mut Reader) -> Parsed<&Type> {
        Ok(&self.types[input.index("type", self.types.len())?])
    }

    fn attr(&self, input: &mut Reader, kind: AttrKind) -> Parsed<Attr> {
        Ok(match kind {
            AttrKind::Bool => Attr::Bool(input.flag()?),
            AttrKind::Int => Attr::Int(input.int()?),
            AttrKind::Ints => Attr::Ints(input.list(Reader::int)?),
            AttrKind::Extents => Attr::Extents(extents(input)?),
            AttrKind::Texts => Attr::Texts(input.list(Reader::text)?),
            AttrKind::DType => Attr::DType(input.tag("dtype", &DTYPES)?),
            AttrKind::Padding if !input.flag()? => Attr::Padding(Padding::Same),
            AttrKind::Padding => {
                Attr::Padding(Padding::Explicit([[input.int()?, input.int()?], [input.int()?, input.int()?]]))
            }
            AttrKind::Tensor => Attr::Tensor(self.tensor(input)?),
            AttrKind::Func => Attr::Func(FuncId(input.index("function", u32::MAX as usize)? as u32)),
        })
    }

    fn tensor(&self, input: &mut Reader) -> Parsed<Tensor> {
        let ty = self.ty(input)?;
        let size = ty.element_count().and_then(|count| (count as usize).checked_mul(ty.dtype.size()));
        let data = match size {
            Some(size) if size < LargeConstants::MIN_BYTES => input.take(size)?,
            _ => self.constants[input.index("large constant", self.constants.len())?].clone(),
        };
        let tensor = ty.static_shape().and_then(|shape| Tensor::from_bytes(ty.dtype, shape, data));
        tensor.map_or_else(|| input.fail(format!("a constant's bytes are not those of a {ty}")), Ok)
    }
}

fn values(input: &mut Reader, types: &[Type]) -> Parsed<Vec<Value>> {
    input.list(|input| Ok(Value(input.index("value", types.len())? as u32)))
}

fn ty(input: &mut Reader) -> Parsed<Type> {
    Ok(Type::new(input.tag("dtype", &DTYPES)?, extents(input)?))
}

fn extents(input: &mut Reader) -> Parsed<Vec<Extent>> {
    let extents = input.list(|input| {
        let extent = input.uint()?.checked_sub(1).map(i64::try_from);
        extent.transpose().or_else(|_| input.fail("an extent is too large"))
    })?;
    if extents.len() > MAX_RANK {
        input.fail(format!("a tensor may have at most {MAX_RANK} axes"))
    } else {
        Ok(extents)
    }
}

fn signature(input: &mut Reader) -> Parsed<Signature> {
    let port = |input: &mut Reader| {
        Ok(Port { path: input.text()?, dtype: input.tag("dtype", &DTYPES)?, shape: input.list(|input| dim(input, 0))? })
    };
    Ok(Signature { dims: input.list(Reader::text)?, params: input.list(port)?, results: input.list(port)? })
}

fn dim(input: &mut Reader, depth: usize) -> Parsed<Dim> {
    Ok(match input.tag("kind of dimension", &DIM_TAGS)? {
        _ if depth > MAX_NESTING => return input.fail(format!("a dimension may nest at most {MAX_NESTING} deep")),
        DimTag::Const => Dim::Const(input.int()?),
        DimTag::Name => Dim::Name(input.index("dimension", usize::MAX)?),
        DimTag::Unknown => Dim::Unknown,
        DimTag::Binary(op) => Dim::binary(op, dim(input, depth + 1)?, dim(input, depth + 1)?),
    })
}
