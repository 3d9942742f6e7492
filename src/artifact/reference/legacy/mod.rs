//! The dataflow graphs of mic@2 (text), mic@2.1 (the same with a map) and MIC-B (binary).

mod binary;
mod import;
mod text;

pub use import::Inputs;

use crate::artifact::evidence::{self, Entry, Evidence};
use crate::artifact::summary::{FunctionSummary, Summary};
use bytes::Bytes;
use std::collections::BTreeMap;
use std::rc::Rc;

pub const MAGIC: &[u8] = b"MICB";

const DTYPES: [&str; 13] = ["f16", "f32", "f64", "bf16", "i8", "i16", "i32", "i64", "u8", "u16", "u32", "u64", "bool"];

/// How deep maps may nest below the outermost.
const MAX_MAP_DEPTH: usize = 4;

/// What an operation has besides its inputs.
#[derive(Clone, Copy, PartialEq)]
enum Params {
    None,
    /// With the default that text may leave out.
    Axis(i64),
    Axes,
    AxisAndParts,
}

struct Operation {
    token: &'static str,
    name: &'static str,
    /// `None` for any number.
    inputs: Option<usize>,
    params: Params,
}

const fn operation(token: &'static str, name: &'static str, inputs: usize, params: Params) -> Operation {
    Operation { token, name, inputs: Some(inputs), params }
}

/// By their codes in MIC-B.
const OPERATIONS: [Operation; 19] = [
    operation("m", "matmul", 2, Params::None),
    operation("+", "add", 2, Params::None),
    operation("-", "sub", 2, Params::None),
    operation("*", "mul", 2, Params::None),
    operation("/", "div", 2, Params::None),
    operation("r", "relu", 1, Params::None),
    operation("s", "softmax", 1, Params::Axis(-1)),
    operation("sig", "sigmoid", 1, Params::None),
    operation("th", "tanh", 1, Params::None),
    operation("gelu", "gelu", 1, Params::None),
    operation("ln", "layer_norm", 1, Params::None),
    operation("t", "transpose", 1, Params::Axes),
    operation("rshp", "reshape", 1, Params::None),
    operation("sum", "sum", 1, Params::Axes),
    operation("mean", "mean", 1, Params::Axes),
    operation("max", "max", 1, Params::Axes),
    Operation { token: "cat", name: "concat", inputs: None, params: Params::Axis(0) },
    operation("split", "split", 1, Params::AxisAndParts),
    operation("gth", "gather", 2, Params::Axis(0)),
];

#[derive(Debug, PartialEq)]
enum Node {
    Input {
        is_parameter: bool,
        name: Rc<str>,
        ty: usize,
    },
    /// `code` is a position in [`OPERATIONS`].
    Operation {
        code: usize,
        params: Vec<i64>,
        inputs: Vec<usize>,
    },
    Custom {
        name: Rc<str>,
        inputs: Vec<usize>,
    },
}

#[derive(Clone, Debug, PartialEq)]
enum MapValue {
    Plain(Entry),
    Nested(Map),
}

type Map = BTreeMap<String, MapValue>;

/// Each node reads only earlier ones, and every index is in range.
#[derive(Debug, Default, PartialEq)]
struct Contents {
    symbols: Vec<Rc<str>>,
    types: Vec<(&'static str, Vec<Rc<str>>)>,
    nodes: Vec<Node>,
    output: usize,
    map: Map,
}

pub struct Graph {
    contents: Contents,
    /// The file, whose comments and order of tokens the contents do not keep.
    source: Bytes,
}

impl Graph {
    /// As MIC-B or as mic@2. In the form that it was read from, these are the very bytes that were read.
    pub fn to_bytes(&self, binary: bool) -> Result<Bytes, String> {
        match (binary, self.source.starts_with(MAGIC)) {
            (true, false) => Ok(binary::write(&self.contents, &self.contents.map).into()),
            (false, true) => text::write_checked(&self.contents).map(Bytes::from),
            _ => Ok(self.source.clone()),
        }
    }

    pub fn hashed_bytes(&self) -> Vec<u8> {
        let mut map = self.contents.map.clone();
        map.retain(|key, _| key != evidence::TRACE_HASH && !key.starts_with(evidence::SIGNATURE_PREFIX));
        binary::write(&self.contents, &map)
    }

    /// The map's plain entries, if they record a hash.
    pub fn evidence(&self) -> Option<Evidence> {
        let entries = self.contents.map.iter().filter_map(|(key, value)| match value {
            MapValue::Plain(entry) => Some((key.clone(), entry.clone())),
            MapValue::Nested(_) => None,
        });
        Some(Evidence(entries.collect())).filter(|evidence| evidence.0.contains_key(evidence::TRACE_HASH))
    }

    pub fn summary(&self) -> Summary {
        let listing =
            text::write(&self.contents).replace(|character: char| character.is_control() && character != '\n', " ");
        let mut summary = Summary { listing: listing + "\n", ..Summary::default() };
        let mut inputs = Vec::new();
        for node in &self.contents.nodes {
            match node {
                Node::Input { name, ty, .. } => inputs.push(format!("{}: T{ty}", name.escape_debug())),
                Node::Operation { code, .. } => summary.count(OPERATIONS[*code].name),
                Node::Custom { name, .. } => summary.count(&name.escape_debug().to_string()),
            }
        }
        let (signature, instructions) =
            (format!("main({})", inputs.join(", ")), self.contents.nodes.len() - inputs.len());
        summary.functions.push(FunctionSummary { name: "main".into(), signature, is_entry: true, instructions });
        summary
    }
}
