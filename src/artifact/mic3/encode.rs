//! Writes mic@3.

use super::{ALIGNMENT, DIM_TAGS, DTYPES, DimTag, MAGIC, VERSION, padding_after};
use crate::artifact::wire::Writer;
use crate::ir::{Attr, Dim, Extent, Function, IRModule, LargeConstants, Padding, Port, Region, Type, Value};
use bytes::Bytes;
use indexmap::IndexSet;
use rustc_hash::FxBuildHasher;

/// The bytes of a module that verifies, in pieces. A large constant is a piece of its own, which shares its memory.
pub fn encode(module: &IRModule) -> Vec<Bytes> {
    let mut encoder = Encoder {
        constants: LargeConstants::new(module),
        ops: IndexSet::default(),
        types: IndexSet::default(),
        numbers: Vec::new(),
        defined: 0,
    };
    let mut code = Writer::default();
    code.list(&module.functions, |out, function| encoder.function(out, function));

    let mut header = Writer([MAGIC, &[VERSION]].concat());
    header.list(encoder.constants.contents(), |out, contents| out.size(contents.len()));
    let mut length = header.0.len();
    let mut pieces = vec![Bytes::from(header.0)];
    for contents in encoder.constants.contents() {
        let padding = Bytes::from_static(&[0; ALIGNMENT][..padding_after(length)]);
        length += padding.len() + contents.len();
        pieces.extend([padding, contents.clone()].into_iter().filter(|piece| !piece.is_empty()));
    }

    let mut tables = Writer::default();
    tables.list(&encoder.ops, Writer::blob);
    tables.list(&encoder.types, |out, ty| {
        out.tag(ty.dtype, &DTYPES);
        out.list(&ty.shape, extent);
    });
    pieces.extend([tables.0.into(), code.0.into()]);
    pieces
}

struct Encoder {
    constants: LargeConstants,
    ops: IndexSet<&'static str, FxBuildHasher>,
    types: IndexSet<Type, FxBuildHasher>,
    /// For each value of the current function, how many were defined before it.
    numbers: Vec<usize>,
    defined: usize,
}

impl Encoder {
    fn function(&mut self, out: &mut Writer, function: &Function) {
        (self.numbers, self.defined) = (vec![0; function.types.len()], 0);
        out.blob(&function.name);
        out.byte(function.signature.is_some().into());
        if let Some(signature) = &function.signature {
            out.list(&signature.dims, Writer::blob);
            out.list(&signature.params, port);
            out.list(&signature.results, port);
        }
        out.list(&function.result_types, |out, ty| self.ty(out, ty));
        self.region(out, function, &function.body);
    }

    fn region(&mut self, out: &mut Writer, function: &Function, region: &Region) {
        self.define(out, function, &region.params);
        out.list(&region.insts, |out, inst| {
            out.size(self.ops.insert_full(inst.op.name()).0);
            inst.op.attrs().iter().for_each(|(_, attr)| self.attr(out, attr));
            self.values(out, &inst.args);
            self.define(out, function, &inst.results);
            inst.regions.iter().for_each(|inner| self.region(out, function, inner));
        });
        self.values(out, &region.results);
    }

    fn define(&mut self, out: &mut Writer, function: &Function, values: &[Value]) {
        out.list(values, |out, &value| {
            self.numbers[value.index()] = self.defined;
            self.defined += 1;
            self.ty(out, function.ty(value));
        });
    }

    fn values(&self, out: &mut Writer, values: &[Value]) {
        out.list(values, |out, value| out.size(self.numbers[value.index()]));
    }

    fn ty(&mut self, out: &mut Writer, ty: &Type) {
        out.size(self.types.get_index_of(ty).unwrap_or_else(|| self.types.insert_full(ty.clone()).0));
    }

    fn attr(&mut self, out: &mut Writer, attr: &Attr) {
        match attr {
            Attr::Bool(value) => out.byte(u8::from(*value)),
            Attr::Int(value) => out.int(*value),
            Attr::Ints(values) => out.list(values.iter().copied(), Writer::int),
            Attr::Extents(extents) => out.list(extents, extent),
            Attr::Texts(texts) => out.list(texts, Writer::blob),
            Attr::DType(dtype) => out.tag(*dtype, &DTYPES),
            Attr::Padding(Padding::Same) => out.byte(0),
            Attr::Padding(Padding::Explicit(pads)) => {
                out.byte(1);
                pads.as_flattened().iter().for_each(|&pad| out.int(pad));
            }
            Attr::Tensor(tensor) => {
                self.ty(out, &tensor.ty());
                match self.constants.rank(tensor) {
                    Some(rank) => out.size(rank),
                    None => out.raw(tensor.bytes()),
                }
            }
            Attr::Func(callee) => out.size(callee.index()),
        }
    }
}

fn extent(out: &mut Writer, extent: &Extent) {
    out.uint(extent.map_or(0, |extent| extent as u64 + 1));
}

fn port(out: &mut Writer, port: &Port) {
    out.blob(&port.path);
    out.tag(port.dtype, &DTYPES);
    out.list(&port.shape, dim);
}

fn dim(out: &mut Writer, node: &Dim) {
    match node {
        Dim::Const(value) => {
            out.tag(DimTag::Const, &DIM_TAGS);
            out.int(*value);
        }
        Dim::Name(index) => {
            out.tag(DimTag::Name, &DIM_TAGS);
            out.size(*index);
        }
        Dim::Unknown => out.tag(DimTag::Unknown, &DIM_TAGS),
        Dim::Binary(op, a, b) => {
            out.tag(DimTag::Binary(*op), &DIM_TAGS);
            dim(out, a);
            dim(out, b);
        }
    }
}
