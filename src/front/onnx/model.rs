//! A whole model, and the entry that it becomes.

use super::element::{Element, type_name};
use super::errors::{Result, error, invalid, unsupported};
use super::graph::{Scope, Translation};
use super::support::{Functions, standard_opset};
use super::tensors::{Emitter, Val, int};
use super::{ops, order, proto, weights};
use crate::diagnostics::Code;
use crate::ir::{DType, Dim, IRModule, MAX_RANK, Op, Port, Signature, Size, Symbolic, Tensor, Type, show_shape};
use bytes::Bytes;
use indexmap::{IndexMap, IndexSet};
use prost::Message;
use rustc_hash::{FxHashMap, FxHashSet};
use serde_json::{Map, Value, json};

/// Protobuf's own limit. Larger models keep their weights in other files.
const MAX_BYTES: usize = i32::MAX as usize;

pub struct Model {
    pub(super) graph: proto::Graph,
    pub(super) rest: proto::Model,
}

impl Model {
    pub fn decode(name: &str, contents: Bytes) -> Result<Model> {
        if contents.len() > MAX_BYTES {
            return Err(error(Code::LIMIT, format!("{name} is larger than 2 GiB, which no ONNX file can be")));
        }
        let damaged = |why: &str| error(Code::SYNTAX, format!("{name} is no ONNX model, or is damaged: {why}"));
        if contents.starts_with(b"version https://git-lfs") {
            return Err(damaged("it is a pointer of Git LFS").help("fetch the model with `git lfs pull`"));
        }
        // The decoder puts the path of fields in front of its reason.
        let mut rest = proto::Model::decode(contents)
            .map_err(|problem| damaged(problem.to_string().rsplit(": ").next().unwrap_or_default()))?;
        let mut graph = rest.graph.take().ok_or_else(|| damaged("it has no graph"))?;
        order::sort(&mut graph.nodes);
        rest.functions.iter_mut().for_each(|function| order::sort(&mut function.nodes));
        Ok(Model { graph, rest })
    }

    /// Gives the inputs' dimensions of these names a size. Tells which of them they had.
    pub fn pin(&mut self, sizes: &[(String, i64)]) -> Vec<String> {
        let shapes = self.graph.inputs.iter_mut().filter_map(|port| port.ty.as_mut()?.tensor.as_mut()?.shape.as_mut());
        let mut found = IndexSet::new();
        for dim in shapes.flat_map(|shape| &mut shape.dims) {
            if let Some((name, size)) = sizes.iter().find(|(name, _)| *name == dim.name) {
                dim.extent = Some(*size);
                found.insert(name.clone());
            }
        }
        found.into_iter().collect()
    }

    /// An input that has an initializer is a weight.
    fn inputs(&self) -> impl Iterator<Item = &proto::Port> {
        let weights = FxHashSet::from_iter(self.graph.initializers.iter().map(|stored| &stored.name));
        self.graph.inputs.iter().filter(move |port| !weights.contains(&port.name))
    }

    /// That of `main`, still without its results, and the element type of each parameter.
    fn interface(&self) -> Result<(Signature, Vec<Element>)> {
        let (mut signature, mut elements, mut named) = (Signature::default(), Vec::new(), FxHashMap::default());
        for port in self.inputs() {
            let name = &port.name;
            let ty =
                port.tensor_type().ok_or_else(|| unsupported(format!("the input `{name}`, which is no tensor,")))?;
            let element =
                Element::numbered(ty.element.into()).map_err(|it| it.note(format!("in the input `{name}`")))?;
            let shape =
                ty.shape.as_ref().ok_or_else(|| unsupported(format!("the input `{name}`, which has no rank,")))?;
            let extents = shape.dims.iter().filter_map(|dim| dim.extent);
            if shape.dims.len() > MAX_RANK
                || extents.into_iter().try_fold(64i64, |n, it| n.checked_mul(it.max(1))).is_none()
            {
                return Err(error(Code::LIMIT, format!("the input `{name}` has too many axes or elements")));
            }
            let mut dims = Vec::new();
            for dim in &shape.dims {
                let mut fresh = |name: &str| {
                    signature.dims.push(name.into());
                    signature.dims.len() - 1
                };
                dims.push(match (dim.extent, &*dim.name) {
                    (Some(extent @ 0..), _) => Dim::Const(extent),
                    (_, "" | "?") => Dim::Name(fresh("?")),
                    (_, name) => Dim::Name(*named.entry(name).or_insert_with(|| fresh(name))),
                });
            }
            signature.params.push(Port { path: name.clone(), dtype: element.stored(), shape: dims });
            elements.push(element);
        }
        Ok((signature, elements))
    }

    pub fn parameters(&self) -> Result<Vec<Port>> {
        Ok(self.interface()?.0.params)
    }

    /// `bound` has the values of parameters that may fix ranks and axes. They stay parameters, for `--bind` to remove.
    pub fn translate(&self, bound: &FxHashMap<String, Tensor>, files: &mut weights::Files) -> Result<IRModule> {
        let functions = Functions::new(&self.rest.functions);
        functions.check_operators(&self.graph)?;
        let is_standard = |node: &proto::Node| proto::is_standard(&node.domain);
        let opset = standard_opset(&self.rest.opsets)?.or((!self.graph.nodes.iter().any(is_standard)).then_some(1));
        let opset = opset.ok_or_else(|| invalid("the model does not say which opset it has"))?;
        let (mut signature, elements) = self.interface()?;
        let emitter = Emitter::new("main");
        let files = Box::new(|location: &str| files(location)) as Box<weights::Files>;
        let translation = Translation {
            emitter: emitter.clone(),
            functions: &functions,
            files: files.into(),
            nodes: 0.into(),
            known: <_>::default(),
        };
        let mut scope = Scope::new(&translation, opset);
        let mut dims = IndexMap::new();
        for (port, element) in signature.params.iter().zip(elements) {
            let mut value = parameter(&emitter, port, &signature.dims, &mut dims)?;
            let constant = bound.get(&port.path).map(|tensor| emitter.constant(tensor.clone(), value.element));
            value = constant.filter(|it| it.known().is_some() && it.rank() == value.rank()).unwrap_or(value);
            let source = (!value.is_constant()).then(|| port.path.clone());
            scope.define(&port.path, Some(value.cast(element)?.follow()?), source)?;
        }
        let results = scope.graph(&self.graph)?;
        let results =
            results.iter().map(|result| result.widened(result.element.stored())).collect::<Result<Vec<_>>>()?;
        let numbers = FxHashMap::from_iter(dims.iter().filter_map(|(&index, size)| Some((size.as_symbol()?, index))));
        let mut names = IndexSet::new();
        for (port, result) in self.graph.outputs.iter().zip(&results) {
            if result.sequence.is_some() {
                return Err(unsupported(format!("the result `{}`, which is a sequence,", port.name)));
            }
            let mut path = port.name.clone();
            while !names.insert(path.clone()) {
                path = format!("{path}_{}", names.len());
            }
            let dim = |size: &Size| size.to_dim(&mut |symbol| numbers.get(symbol).copied()).unwrap_or(Dim::Unknown);
            signature.results.push(Port { path, dtype: result.dtype(), shape: result.shape.iter().map(dim).collect() });
        }
        let values = results.iter().map(|result| Ok(result.shaped()?.value)).collect::<Result<_>>()?;
        if let Some(seed) = emitter.seed() {
            let mut path = Port::SEED.to_owned();
            while signature.params.iter().any(|port| port.path == path) {
                path.push('_');
            }
            signature.params.push(Port { path, dtype: DType::I64, shape: Vec::new() });
            emitter.builder().region().params.push(seed);
        }
        let mut function = crate::ir::Function { signature: Some(signature), ..emitter.into_builder().finish(values) };
        super::idioms::name_activations(&mut function);
        Ok(IRModule { functions: vec![function] })
    }

    /// What `mindc inspect` shows. It reads no weight, and works for a model that cannot be translated.
    pub fn summary(&self) -> Value {
        let ports = |ports: &mut dyn Iterator<Item = &proto::Port>| {
            Map::from_iter(ports.map(|port| (port.name.clone(), describe(port).into())))
        };
        let opset = |opset: &proto::Opset| {
            (if opset.domain.is_empty() { "ai.onnx".into() } else { opset.domain.clone() }, opset.version.into())
        };
        let mut census = Functions::new(&self.rest.functions).census(&self.graph);
        census.sort_keys();
        let mut stored = Vec::from_iter(&self.graph.initializers);
        proto::walk(&self.graph.nodes, &mut |node| {
            stored.extend(node.attributes.iter().filter_map(|attribute| attribute.tensor.as_deref()));
            stored.extend(node.attributes.iter().flat_map(|it| &it.graph).flat_map(|graph| &graph.initializers));
        });
        json!({
            "format": "onnx",
            "producer": self.rest.producer,
            "opsets": Map::from_iter(self.rest.opsets.iter().map(opset)),
            "inputs": ports(&mut self.inputs()),
            "results": ports(&mut self.graph.outputs.iter()),
            "weight_bytes": stored.into_iter().map(weights::size).fold(0, u64::saturating_add),
            "op_counts": Map::from_iter(census.iter().map(|(name, (count, _))| (name.clone(), (*count).into()))),
            "unsupported": Vec::from_iter(census.keys().filter(|name| ops::find(name).is_none())),
        })
    }
}

/// A dimension gets its symbol from the first parameter that has it, and the others are checked against that.
fn parameter(emitter: &Emitter, port: &Port, names: &[String], dims: &mut IndexMap<usize, Size>) -> Result<Val> {
    let extents = Vec::from_iter(port.shape.iter().map(|dim| dim.evaluate(&[])));
    let mut builder = emitter.builder();
    let mut value = builder.param(Type::new(port.dtype, &*extents));
    let (mut shape, mut is_shared) = (Vec::new(), false);
    for (axis, dim) in port.shape.iter().enumerate() {
        let &Dim::Name(index) = dim else {
            shape.extend(extents[axis].map(int));
            continue;
        };
        is_shared |= dims.contains_key(&index);
        let size = dims.entry(index).or_insert_with(|| {
            let extent = builder.dim(value, axis);
            builder.symbol(&names[index], true, Some(extent))
        });
        shape.push(size.clone());
    }
    if is_shared {
        let (shape, args) = builder.extents(&shape, &[value]);
        value = builder.op(Op::CheckShape { shape }, &args)?;
    }
    Ok(emitter.computed(builder.adopt(value, crate::ir::partial(&shape)), Element::Native(port.dtype)))
}

fn describe(port: &proto::Port) -> String {
    let Some(ty) = port.tensor_type() else { return "no tensor".into() };
    let dim = |dim: &proto::Dimension| match dim.extent {
        Some(extent @ 0..) => extent.to_string(),
        _ if dim.name.is_empty() => "?".into(),
        _ => dim.name.clone(),
    };
    let shape = ty.shape.as_ref().map(|shape| show_shape(&Vec::from_iter(shape.dims.iter().map(dim))));
    type_name(ty.element.into()) + &shape.unwrap_or_default()
}
