//! The smaller forms of one initializer, in operators that other engines know too.

use crate::data::quantize::rounding::{self, BLOCK, Error};
use crate::data::quantize::{Bits, Request, Row};
use crate::front::onnx::errors::Result;
use crate::front::onnx::proto::{self, Attribute, Kind};
use crate::front::onnx::weights;
use bytes::Bytes;
use rustc_hash::{FxHashMap, FxHashSet};

pub const MICROSOFT: &str = "com.microsoft";
/// The numbers of element types.
const FLOAT: i32 = 1;
const UINT8: i32 = 2;
const INT8: i32 = 3;
const FLOAT16: i32 = 10;
const BFLOAT16: i32 = 16;
/// From it on, `DequantizeLinear` takes a scale for each channel.
const FIRST_OPSET_WITH_CHANNELS: i64 = 13;

/// A node of the graph with its index, and the position of an input.
pub type Reader<'m> = Option<(usize, &'m proto::Node, usize)>;

pub struct Additions {
    opset: i64,
    taken: FxHashSet<String>,
    pub tensors: Vec<proto::Tensor>,
    /// They go in front of the others.
    pub nodes: Vec<proto::Node>,
    /// What takes the place of the node at an index.
    pub replaced: FxHashMap<usize, Vec<proto::Node>>,
}

impl Additions {
    pub fn new(graph: &proto::Graph, opset: i64) -> Additions {
        let (mut taken, mut graphs) = (FxHashSet::default(), vec![graph]);
        proto::walk(&graph.nodes, &mut |node| {
            taken.extend(node.outputs.iter().cloned());
            graphs.extend(node.attributes.iter().filter_map(|attribute| attribute.graph.as_deref()));
        });
        for graph in graphs {
            taken.extend(graph.initializers.iter().map(|stored| stored.name.clone()));
            taken.extend(graph.inputs.iter().map(|port| port.name.clone()));
        }
        Additions { opset, taken, tensors: Vec::new(), nodes: Vec::new(), replaced: FxHashMap::default() }
    }

    fn fresh(&mut self, mut name: String) -> String {
        while !self.taken.insert(name.clone()) {
            name.push('_');
        }
        name
    }

    fn tensor(&mut self, name: String, element: i32, shape: Vec<i64>, raw: impl Into<Bytes>) -> String {
        let name = self.fresh(name);
        self.tensors.push(proto::Tensor { name: name.clone(), element, shape, raw: raw.into(), ..<_>::default() });
        name
    }

    fn node(&mut self, operator: &str, inputs: Vec<String>, output: String, attributes: &[(&str, i64)]) -> String {
        self.nodes.push(node(operator, inputs, vec![output.clone()], attributes));
        output
    }
}

fn node(operator: &str, inputs: Vec<String>, outputs: Vec<String>, attributes: &[(&str, i64)]) -> proto::Node {
    let integer =
        |&(name, int): &(&str, i64)| Attribute { name: name.into(), int, kind: Kind::Int as i32, ..<_>::default() };
    let attributes = attributes.iter().map(integer).collect();
    proto::Node { operator: operator.into(), inputs, outputs, attributes, ..<_>::default() }
}

fn attribute<'m>(node: &'m proto::Node, name: &str) -> Option<&'m Attribute> {
    node.attributes.iter().find(|attribute| attribute.name == name)
}

fn is_set(node: &proto::Node, name: &str) -> bool {
    attribute(node, name).is_some_and(|attribute| attribute.int != 0)
}

pub struct Weight<'m> {
    stored: &'m proto::Tensor,
    readers: &'m [Reader<'m>],
    values: Vec<f32>,
}

impl<'m> Weight<'m> {
    /// `None` if it is to stay as it is.
    pub fn read(
        stored: &'m proto::Tensor,
        readers: &'m [Reader<'m>],
        request: &Request,
        files: &mut weights::Files,
    ) -> Result<Option<Weight<'m>>> {
        let is_wide =
            stored.element == FLOAT || (stored.element == FLOAT16 && matches!(request.bits, Bits::Eight | Bits::Four));
        // The scales of a model that is quantized already are no weights.
        let is_scale = |&(_, node, _): &(usize, &proto::Node, usize)| {
            node.operator.contains("Quantize") || node.operator == "MatMulNBits"
        };
        if !is_wide || !request.wants(&stored.name, &stored.shape) || readers.iter().flatten().any(is_scale) {
            return Ok(None);
        }
        let values = Vec::from_iter(weights::decode(stored, files)?.0.elements().map(|it| it.as_f64() as f32));
        Ok(rounding::fit_halves(&values).then_some(Weight { stored, readers, values }))
    }

    pub fn rounded(&self, bits: Bits, additions: &mut Additions) -> Row {
        let (mut error, first) = (Error::default(), additions.tensors.len());
        let stored = match (bits, self.column_axis()) {
            (Bits::Half | Bits::Brain, _) => self.halves(bits == Bits::Brain, additions, &mut error),
            (Bits::Four, Some(axis)) => self.nibbles(axis, additions, &mut error),
            (Bits::Eight | Bits::Four, _) => self.bytes(additions, &mut error),
        };
        let bytes =
            [weights::size(self.stored) as usize, additions.tensors[first..].iter().map(|it| it.raw.len()).sum()];
        let (name, shape) = (self.stored.name.clone(), self.stored.shape.clone());
        Row { name, shape, stored: stored.into(), bytes, error: Some(error) }
    }

    fn name(&self, suffix: &str) -> String {
        format!("{}_{suffix}", self.stored.name)
    }

    fn halves(&self, is_brain: bool, additions: &mut Additions, error: &mut Error) -> &'static str {
        let (element, name) = if is_brain { (BFLOAT16, "bfloat16") } else { (FLOAT16, "float16") };
        let data = rounding::halves(&self.values, is_brain, error);
        let small = additions.tensor(self.name(name), element, self.stored.shape.clone(), data);
        additions.node("Cast", vec![small], self.stored.name.clone(), &[("to", FLOAT.into())]);
        name
    }

    /// The axis along which its first reader's results differ, each of which gets a scale of its own.
    fn channel_axis(&self) -> usize {
        match self.readers.iter().flatten().next() {
            Some(&(_, node, 1)) if node.operator == "MatMul" => self.stored.shape.len() - 1,
            Some(&(_, node, 1)) if node.operator == "Gemm" => usize::from(!is_set(node, "transB")),
            Some(&(_, node, 1)) if ["ConvTranspose", "LSTM", "GRU", "RNN"].contains(&&*node.operator) => 1,
            Some(&(_, node, 2)) if ["LSTM", "GRU", "RNN"].contains(&&*node.operator) => 1,
            _ => 0,
        }
    }

    fn bytes(&self, additions: &mut Additions, error: &mut Error) -> &'static str {
        let (shape, axis) = (&self.stored.shape, self.channel_axis());
        let (channels, run) = (shape[axis] as usize, shape[axis + 1..].iter().product::<i64>() as usize);
        let mut scales = vec![0f32; channels];
        for (values, channel) in self.values.chunks(run).zip((0..channels).cycle()) {
            scales[channel] = values.iter().fold(scales[channel], |scale, value| scale.max(value.abs() / 127.0));
        }
        let mut codes = Vec::with_capacity(self.values.len());
        for (values, &scale) in self.values.chunks(run).zip(scales.iter().cycle()) {
            codes.extend(values.iter().map(|&value| rounding::byte(value, scale, error)));
        }
        let codes = additions.tensor(self.name("int8"), INT8, shape.clone(), codes);
        let scales = Vec::from_iter(scales.iter().flat_map(|scale| scale.to_le_bytes()));
        let (own, is_float) = (self.stored.name.clone(), self.stored.element == FLOAT);
        let real = if is_float { own.clone() } else { additions.fresh(self.name("float")) };
        if additions.opset >= FIRST_OPSET_WITH_CHANNELS {
            let scales = additions.tensor(self.name("scale"), FLOAT, vec![shape[axis]], scales);
            additions.node("DequantizeLinear", vec![codes, scales], real.clone(), &[("axis", axis as i64)]);
        } else {
            let along = [vec![shape[axis]], vec![1; shape.len() - 1 - axis]].concat();
            let (scales, wide) =
                (additions.tensor(self.name("scale"), FLOAT, along, scales), additions.fresh(self.name("wide")));
            let wide = additions.node("Cast", vec![codes], wide, &[("to", FLOAT.into())]);
            additions.node("Mul", vec![wide, scales], real.clone(), &[]);
        }
        if !is_float {
            additions.node("Cast", vec![real], own, &[("to", self.stored.element.into())]);
        }
        "int8"
    }

    /// The axis of its columns, if it is the right side of products that `MatMulNBits` can stand for, and nothing else.
    fn column_axis(&self) -> Option<usize> {
        let axis = |reader: &Reader| {
            let (_, node, _) =
                reader.filter(|&(_, node, position)| position == 1 && proto::is_standard(&node.domain))?;
            let is_plain = ["alpha", "beta"].iter().all(|name| attribute(node, name).is_none_or(|it| it.float == 1.0));
            let fits = ["MatMul", "Gemm"].contains(&&*node.operator) && is_plain && !is_set(node, "transA");
            fits.then(|| usize::from(!is_set(node, "transB")))
        };
        let first = axis(self.readers.first()?).filter(|_| self.stored.shape.len() == 2)?;
        self.readers.iter().all(|reader| axis(reader) == Some(first)).then_some(first)
    }

    fn nibbles(&self, axis: usize, additions: &mut Additions, error: &mut Error) -> &'static str {
        let (columns, depth) = (self.stored.shape[axis] as usize, self.stored.shape[1 - axis] as usize);
        let ([across, down], blocks) = (if axis == 0 { [depth, 1] } else { [1, columns] }, depth.div_ceil(BLOCK));
        let (mut codes, mut scales, element) = (Vec::new(), Vec::new(), self.stored.element);
        for (column, block) in (0..columns).flat_map(|column| (0..blocks).map(move |block| (column, block))) {
            let weight = |k: usize| if k < depth { self.values[column * across + k * down] } else { 0.0 };
            let (scale, own) = rounding::nibble_block(&std::array::from_fn(|nth| weight(block * BLOCK + nth)), error);
            codes.extend(own.chunks(2).map(|pair| pair[0] | pair[1] << 4));
            if element == FLOAT {
                scales.extend(scale.to_f32().to_le_bytes())
            } else {
                scales.extend(scale.to_le_bytes())
            }
        }
        let [columns, depth, blocks, block] = [columns, depth, blocks, BLOCK].map(|count| count as i64);
        let codes = additions.tensor(self.name("int4"), UINT8, vec![columns, blocks, block / 2], codes);
        let scales = additions.tensor(self.name("scale"), element, vec![columns, blocks], scales);
        let attributes = [("K", depth), ("N", columns), ("bits", 4), ("block_size", block), ("accuracy_level", 4)];
        for &(index, old, _) in self.readers.iter().flatten() {
            let bias = old.inputs.get(2).filter(|bias| !bias.is_empty());
            let outputs =
                if bias.is_some() { vec![additions.fresh(self.name("product"))] } else { old.outputs.clone() };
            let product = node(
                "MatMulNBits",
                vec![old.inputs[0].clone(), codes.clone(), scales.clone()],
                outputs.clone(),
                &attributes,
            );
            let sum = bias.map(|bias| node("Add", [outputs, vec![bias.clone()]].concat(), old.outputs.clone(), &[]));
            let product = proto::Node { domain: MICROSOFT.into(), name: old.name.clone(), ..product };
            additions.replaced.insert(index, [product].into_iter().chain(sum).collect());
        }
        "int4"
    }
}
