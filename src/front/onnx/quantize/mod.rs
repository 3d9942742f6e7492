//! `mindc quantize` for a model: its weights are rounded, and nodes are added that widen them or multiply by them.

mod weight;
mod wire;

use super::errors::{Result, error, invalid, unsupported};
use super::support::standard_opset;
use super::{Model, proto, weights};
use crate::data::quantize::{Bits, Report, Request, Row};
use crate::diagnostics::Code;
use bytes::Bytes;
use rustc_hash::{FxHashMap, FxHashSet};
use weight::{Additions, MICROSOFT, Weight};

/// The numbers of fields: of a model, and then of its graph.
const VERSION: u32 = 1;
const GRAPH: u32 = 7;
const OPSET: u32 = 8;
const NODE: u32 = 1;
const INITIALIZER: u32 = 5;
const INPUT: u32 = 11;
/// Before it, each initializer had to be an input too.
const FIRST_VERSION_WITH_CONSTANTS: u64 = 4;

/// Gives the new model in pieces. It has no external data.
pub fn quantize(
    name: &str,
    contents: Bytes,
    request: &Request,
    files: &mut weights::Files,
) -> Result<(Vec<Bytes>, Report)> {
    let Model { graph, rest } = Model::decode(name, contents.clone())?;
    let opset = standard_opset(&rest.opsets)?.ok_or_else(|| invalid("the model does not say which opset it has"))?;
    if request.bits == Bits::Brain && opset < 13 {
        return Err(unsupported(format!("bfloat16 in opset {opset}")).help("ask for `--bits=16`"));
    }
    check_inner_tensors(&graph, &rest)?;
    let (readers, mut additions, mut report) = (readers(&graph), Additions::new(&graph, opset), Report::default());
    let mut initializers = Vec::new();
    for stored in &graph.initializers {
        let inside = |error: crate::diagnostics::Diagnostic| error.note(format!("in the tensor `{}`", stored.name));
        let own = readers.get(&*stored.name).map_or(&[][..], Vec::as_slice);
        let rounded = Weight::read(stored, own, request, files)?.map(|it| it.rounded(request.bits, &mut additions));
        let (row, kept) = match rounded {
            Some(row) => (row, Some(Vec::new())),
            None => (unchanged(stored), inlined(stored, files).map_err(inside)?),
        };
        initializers.push(kept);
        report.0.push(row);
    }
    let rounded = FxHashSet::from_iter(report.0.iter().filter(|row| row.error.is_some()).map(|row| &*row.name));
    let damaged = || invalid("the model is damaged, or has more than one graph");
    let (mut pieces, mut graphs) = (Vec::new(), 0);
    for field in wire::fields(contents).ok_or_else(damaged)? {
        match field.number {
            GRAPH => {
                graphs += 1;
                let fields = wire::fields(field.contents).filter(|_| graphs == 1).ok_or_else(damaged)?;
                pieces.extend(wire::nested(GRAPH, new_graph(fields, &graph, &initializers, &rounded, &additions)));
            }
            VERSION if matches!(field.contents[..], [version] if u64::from(version) < FIRST_VERSION_WITH_CONSTANTS) => {
                pieces.push(wire::integer(VERSION, FIRST_VERSION_WITH_CONSTANTS));
            }
            _ => pieces.push(field.whole),
        }
    }
    if !additions.replaced.is_empty() && rest.opsets.iter().all(|opset| opset.domain != MICROSOFT) {
        pieces.extend(wire::message(OPSET, &proto::Opset { domain: MICROSOFT.into(), version: 1 }));
    }
    if pieces.iter().map(Bytes::len).sum::<usize>() > i32::MAX as usize {
        return Err(error(Code::LIMIT, "the new model would be larger than 2 GiB, which no ONNX file can be"));
    }
    Ok((pieces, report))
}

/// For each name, the nodes that read it and at which position. Subgraphs and the model's results count as `None`.
fn readers(graph: &proto::Graph) -> FxHashMap<&str, Vec<weight::Reader<'_>>> {
    let mut readers: FxHashMap<&str, Vec<_>> = FxHashMap::default();
    let mut hidden = Vec::from_iter(graph.outputs.iter().map(|port| &port.name));
    for (index, node) in graph.nodes.iter().enumerate() {
        for (position, name) in node.inputs.iter().enumerate() {
            readers.entry(name).or_default().push(Some((index, node, position)));
        }
        proto::walk(std::slice::from_ref(node), &mut |outer| {
            for inner in outer.attributes.iter().flat_map(|attribute| &attribute.graph) {
                hidden.extend(inner.outputs.iter().map(|port| &port.name));
                hidden.extend(inner.nodes.iter().flat_map(|node| &node.inputs));
            }
        });
    }
    hidden.into_iter().for_each(|name| readers.entry(name).or_default().push(None));
    readers
}

/// Tensors inside nodes are handed on as they are, so they must not lie in a file that stays behind.
fn check_inner_tensors(graph: &proto::Graph, rest: &proto::Model) -> Result<()> {
    let mut is_external = false;
    for nodes in [&graph.nodes].into_iter().chain(rest.functions.iter().map(|function| &function.nodes)) {
        proto::walk(nodes, &mut |node| {
            for attribute in &node.attributes {
                let inner = attribute.graph.iter().flat_map(|graph| &graph.initializers);
                is_external |= inner.chain(attribute.tensor.as_deref()).any(|tensor| tensor.is_external);
            }
        });
    }
    if is_external { Err(unsupported("external data in an attribute or a subgraph")) } else { Ok(()) }
}

fn unchanged(stored: &proto::Tensor) -> Row {
    let (ty, bytes) = (super::element::type_name(stored.element.into()), weights::size(stored) as usize);
    Row { name: stored.name.clone(), shape: stored.shape.clone(), stored: ty, bytes: [bytes; 2], error: None }
}

/// The field of a tensor whose data is external, with that inside it.
fn inlined(stored: &proto::Tensor, files: &mut weights::Files) -> Result<Option<Vec<Bytes>>> {
    if !stored.is_external {
        return Ok(None);
    }
    let raw = weights::external(stored, files)?;
    let tensor = proto::Tensor { raw, is_external: false, external: Vec::new(), ..stored.clone() };
    Ok(Some(wire::message(INITIALIZER, &tensor)))
}

/// `initializers` has what takes the place of each, unless it stays.
fn new_graph(
    fields: Vec<wire::Field>,
    graph: &proto::Graph,
    initializers: &[Option<Vec<Bytes>>],
    rounded: &FxHashSet<&str>,
    additions: &Additions,
) -> Vec<Bytes> {
    let written = |nodes: &[proto::Node]| Vec::from_iter(nodes.iter().flat_map(|node| wire::message(NODE, node)));
    let mut pieces = written(&additions.nodes);
    let (mut nodes, mut initializers, mut inputs) = (0.., initializers.iter(), graph.inputs.iter());
    for field in fields {
        let other = match field.number {
            NODE => nodes.next().and_then(|index| additions.replaced.get(&index)).map(|nodes| written(nodes)),
            INITIALIZER => initializers.next().cloned().flatten(),
            INPUT => inputs.next().filter(|port| rounded.contains(&*port.name)).map(|_| Vec::new()),
            _ => None,
        };
        pieces.extend(other.unwrap_or_else(|| vec![field.whole]));
    }
    let added = additions.tensors.iter().flat_map(|tensor| wire::message(INITIALIZER, tensor));
    pieces.into_iter().chain(added).collect()
}
