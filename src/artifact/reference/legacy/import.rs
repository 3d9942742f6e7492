//! A graph as the entry `main`, whose parameters are the graph's arguments and parameters.

use super::{Graph, Node, OPERATIONS};
use crate::artifact::lenient::into_entry;
use crate::artifact::mic1::WrittenType;
use crate::artifact::reference::{fail, ops};
use crate::artifact::text::Literal;
use crate::artifact::wire::Parsed;
use crate::ir::{Builder, Dim, Function, IRModule, Op, Port, Signature, Value};
use rustc_hash::FxHashMap;

/// The format stores none, so this is the usual one.
const LAYER_NORM_EPSILON: f64 = 1e-5;

/// The parameters of an entry whose types name their dimensions.
#[derive(Default)]
pub struct Inputs {
    signature: Signature,
    /// For each named dimension: its position in the signature, and the first parameter and axis that have it.
    named: FxHashMap<String, (usize, Value, usize)>,
}

impl Inputs {
    /// Gives the parameter, checked against the earlier ones that share a dimension with it.
    pub fn add(&mut self, builder: &mut Builder, path: String, written: &WrittenType) -> Parsed<Value> {
        let ty = written.to_type().or_else(fail)?;
        let param = builder.param(ty.clone());
        let (mut shape, mut sources) = (Port::shape_of(&ty), Vec::new());
        for (axis, &name) in written.dims.iter().enumerate().filter(|&(axis, _)| ty.shape[axis].is_none()) {
            let new = (self.signature.dims.len(), param, axis);
            let (position, source, source_axis) =
                if name == "?" { new } else { *self.named.entry(name.into()).or_insert(new) };
            if position == new.0 {
                self.signature.dims.push(name.to_string());
            }
            shape[axis] = Dim::Name(position);
            sources.push((source, source_axis, position == new.0));
        }
        self.signature.params.push(Port { path, dtype: ty.dtype, shape });
        if sources.iter().all(|&(.., is_new)| is_new) {
            return Ok(param);
        }
        let extents = sources.into_iter().map(|(source, axis, _)| builder.dim(source, axis));
        let args: Vec<_> = [param].into_iter().chain(extents).collect();
        builder.op(Op::CheckShape { shape: ty.shape }, &args)
    }

    pub fn into_module(self, main: Function) -> IRModule {
        IRModule { functions: vec![into_entry(main, self.signature)] }
    }
}

impl Graph {
    /// The module has yet to be verified. An operation that cannot be imported only matters if the output needs it.
    pub fn import(&self) -> Parsed<IRModule> {
        let (mut builder, mut inputs) = (Builder::new("main"), Inputs::default());
        let mut needed = vec![false; self.contents.nodes.len()];
        needed[self.contents.output] = true;
        for (id, node) in self.contents.nodes.iter().enumerate().rev() {
            if let (true, Node::Operation { inputs, .. } | Node::Custom { inputs, .. }) = (needed[id], node) {
                inputs.iter().for_each(|&input| needed[input] = true);
            }
        }
        let mut values = FxHashMap::default();
        for (id, node) in self.contents.nodes.iter().enumerate() {
            let value = match node {
                Node::Input { name, ty, .. } => {
                    let (dtype, dims) = &self.contents.types[*ty];
                    let written = WrittenType { dtype, dims: dims.iter().map(|dim| &**dim).collect() };
                    inputs.add(&mut builder, name.to_string(), &written)
                }
                _ if !needed[id] => continue,
                Node::Custom { name, .. } => fail(format!("the file does not say what the operation {name:?} does")),
                Node::Operation { code, params, inputs } => {
                    let args: Vec<_> = inputs.iter().map(|input| values[input]).collect();
                    operation(&mut builder, OPERATIONS[*code].name, params, &args)
                }
            };
            values.insert(id, value.map_err(|error| error.note(format!("in value {id}")))?);
        }
        Ok(inputs.into_module(builder.finish(vec![values[&self.contents.output]])))
    }
}

fn operation(builder: &mut Builder, name: &str, params: &[i64], args: &[Value]) -> Parsed<Value> {
    let attr = |key: &str, value| vec![(key.to_string(), value)];
    let attrs = match (name, params) {
        ("reshape", _) => return fail("the format does not store the shape that `rshp` gives"),
        ("split", _) => return fail("the format does not say which part of a `split` is meant"),
        ("layer_norm", _) => return layer_norm(builder, args[0]),
        ("gather", [axis]) => return ops::gather(builder, args[0], args[1], attr("axis", Literal::atom(axis))),
        ("softmax" | "concat", [axis]) => attr("axis", Literal::atom(axis)),
        ("transpose", _) => attr("permutation", Literal::ints(params.iter().copied())),
        _ => attr("axes", Literal::ints(params.iter().copied())),
    };
    ops::apply(builder, name, attrs, args)
}

/// Over the last axis, with no scale or shift.
fn layer_norm(builder: &mut Builder, x: Value) -> Parsed<Value> {
    let epsilon = builder.scalar(LAYER_NORM_EPSILON);
    let mut op = |name, args: &[Value]| {
        let along_last = [("axes".to_string(), Literal::ints([-1])), ("keepdims".to_string(), Literal::atom(true))];
        ops::apply(builder, name, if name == "mean" { along_last.to_vec() } else { Vec::new() }, args)
    };
    let mean = op("mean", &[x])?;
    let centred = op("sub", &[x, mean])?;
    let squares = op("mul", &[centred, centred])?;
    let variance = op("mean", &[squares])?;
    let padded = op("add", &[variance, epsilon])?;
    let deviation = op("sqrt", &[padded])?;
    op("div", &[centred, deviation])
}
