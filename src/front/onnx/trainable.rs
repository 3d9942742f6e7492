//! A model as a function of its weights, for MIND to differentiate.

use super::element::Element;
use super::model::Model;
use super::proto;
use rustc_hash::FxHashSet;

/// By operator, the first of the inputs that are settings, though they may be floats.
const SETTINGS: &[(&str, usize)] = &[
    ("Clip", 1),
    ("DequantizeLinear", 1),
    ("Dropout", 1),
    ("MatMulNBits", 1),
    ("NonMaxSuppression", 2),
    ("OneHot", 1),
    ("Pad", 1),
    ("Pow", 1),
    ("QLinearConv", 1),
    ("QLinearMatMul", 1),
    ("QuantizeLinear", 1),
    ("Range", 0),
    ("Resize", 1),
    ("Upsample", 1),
];

/// How the names start that exporters give to the numbers in a model's code.
const LITERALS: &[&str] = &["val_", "scalar_tensor", "onnx::", "/", "Constant", "const"];

impl Model {
    /// One that takes the weights in front of its inputs, and one that has no input and gives them.
    pub fn split(&self) -> [Model; 2] {
        let (mut read, mut settings) = (FxHashSet::default(), FxHashSet::default());
        proto::walk(&self.graph.nodes, &mut |node| {
            let first = SETTINGS.iter().find(|(operator, _)| *operator == node.operator);
            read.extend(&node.inputs);
            settings.extend(node.inputs.iter().skip(first.map_or(usize::MAX, |&(_, first)| first)));
        });
        let is_weight = |stored: &proto::Tensor| {
            let is_float = Element::numbered(stored.element.into()).is_ok_and(|element| element.carrier().is_float());
            let is_literal = stored.shape.is_empty() && LITERALS.iter().any(|start| stored.name.starts_with(start));
            is_float && !is_literal && read.contains(&stored.name) && !settings.contains(&stored.name)
        };
        let mut graph = self.graph.clone();
        let weights = Vec::from_iter(graph.initializers.extract_if(.., |stored| is_weight(stored)));
        let ports = Vec::from_iter(weights.iter().map(port_of));
        let names = FxHashSet::from_iter(weights.iter().map(|stored| &stored.name));
        graph.inputs.retain(|port| !names.contains(&port.name));
        graph.inputs.splice(0..0, ports.iter().cloned());
        let values = proto::Graph { initializers: weights, outputs: ports, ..<_>::default() };
        [graph, values].map(|graph| Model { graph, rest: self.rest.clone() })
    }
}

fn port_of(stored: &proto::Tensor) -> proto::Port {
    let dims = stored.shape.iter().map(|&extent| proto::Dimension { extent: Some(extent), name: String::new() });
    let tensor = proto::TensorType { element: stored.element, shape: Some(proto::Shape { dims: dims.collect() }) };
    proto::Port { name: stored.name.clone(), ty: Some(proto::Type { tensor: Some(tensor) }) }
}
