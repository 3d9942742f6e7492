//! Writes ONNX files from a short notation, by the field numbers of the specification.

use prost::encoding::{WireType, encode_key, encode_varint};
use serde_json::Value;

#[derive(Clone, Default)]
pub struct Message(pub Vec<u8>);

impl AsRef<[u8]> for Message {
    fn as_ref(&self) -> &[u8] {
        &self.0
    }
}

impl Message {
    pub fn int(mut self, field: u32, value: i64) -> Message {
        encode_key(field, WireType::Varint, &mut self.0);
        encode_varint(value as u64, &mut self.0);
        self
    }

    pub fn float(mut self, field: u32, value: f32) -> Message {
        encode_key(field, WireType::ThirtyTwoBit, &mut self.0);
        self.0.extend(value.to_le_bytes());
        self
    }

    pub fn with(mut self, field: u32, value: impl AsRef<[u8]>) -> Message {
        encode_key(field, WireType::LengthDelimited, &mut self.0);
        encode_varint(value.as_ref().len() as u64, &mut self.0);
        self.0.extend(value.as_ref());
        self
    }

    pub fn with_all(self, field: u32, values: impl IntoIterator<Item = impl AsRef<[u8]>>) -> Message {
        values.into_iter().fold(self, |message, value| message.with(field, value))
    }
}

pub fn new() -> Message {
    Message::default()
}

pub fn json(text: &str) -> Value {
    serde_json::from_str(text).unwrap_or_else(|error| panic!("{text}: {error}"))
}

/// The shape and the elements of nested lists.
pub fn flatten(value: &Value) -> (Vec<i64>, Vec<Value>) {
    let Some(items) = value.as_array() else { return (Vec::new(), vec![value.clone()]) };
    let inner = items.first().map_or(Vec::new(), |first| flatten(first).0);
    ([vec![items.len() as i64], inner].concat(), items.iter().flat_map(|item| flatten(item).1).collect())
}

/// `float32` if any element has a point, and else `bool` or `int64`.
pub fn element_type(elements: &[Value]) -> i64 {
    match elements {
        _ if elements.iter().any(Value::is_f64) => 1,
        [Value::Bool(_), ..] => 9,
        _ => 7,
    }
}

pub fn tensor(name: &str, literal: &str) -> Message {
    let (shape, elements) = flatten(&json(literal));
    let ty = element_type(&elements);
    let start = shape.into_iter().fold(new().with(8, name).int(2, ty), |tensor, extent| tensor.int(1, extent));
    elements.iter().fold(start, |tensor, element| match ty {
        1 => tensor.float(4, element.as_f64().unwrap() as f32),
        9 => tensor.int(5, element.as_bool().unwrap().into()),
        _ => tensor.int(7, element.as_i64().unwrap()),
    })
}

/// `dims` are numbers or names, between spaces.
pub fn port(name: &str, ty: i64, dims: &str) -> Message {
    let dim = |word: &str| word.parse().map_or(new().with(2, word), |extent| new().int(1, extent));
    let shape = new().with_all(1, dims.split_whitespace().map(dim));
    new().with(1, name).with(2, new().with(1, new().int(1, ty).with(2, shape)))
}

/// From `name=VALUE`, where `@other` refers to an attribute of the caller.
fn attribute(word: &str) -> Message {
    let (name, text) = word.split_once('=').unwrap();
    let named = new().with(1, name);
    if let Some(other) = text.strip_prefix('@') {
        return named.with(21, other);
    }
    match serde_json::from_str(text) {
        Ok(Value::Array(items)) if items[0].is_string() => {
            named.int(20, 8).with_all(9, items.iter().filter_map(Value::as_str))
        }
        Ok(Value::Array(items)) if element_type(&items) == 1 => {
            items.iter().fold(named.int(20, 6), |list, item| list.float(7, item.as_f64().unwrap() as f32))
        }
        Ok(Value::Array(items)) => items.iter().fold(named.int(20, 7), |list, it| list.int(8, it.as_i64().unwrap())),
        Ok(Value::Number(number)) if number.is_f64() => named.int(20, 1).float(2, number.as_f64().unwrap() as f32),
        Ok(Value::Number(number)) => named.int(20, 2).int(3, number.as_i64().unwrap()),
        _ => named.int(20, 3).with(4, text),
    }
}

/// From `OUTPUT... = [DOMAIN:]OPERATOR INPUT... NAME=VALUE...`. An input may be a literal with no space, or `_` for
/// none. It also gives the `Constant` nodes of the literals, which come first.
pub fn nodes_of(line: &str) -> Vec<Message> {
    let (outputs, call) = line.trim().split_once(" = ").unwrap();
    let mut words = call.split_whitespace();
    let operator = words.next().unwrap();
    let (domain, operator) = operator.split_once(':').unwrap_or(("", operator));
    let (mut node, mut nodes) = (new().with(4, operator).with(7, domain).with_all(2, outputs.split(' ')), Vec::new());
    for word in words {
        node = if word.contains('=') {
            node.with(5, attribute(word))
        } else if serde_json::from_str::<Value>(word).is_ok() {
            let name = format!("{outputs} {}", nodes.len());
            let value = new().with(1, "value").int(20, 4).with(5, tensor("", word));
            nodes.push(new().with(4, "Constant").with(2, &name).with(5, value));
            node.with(1, name)
        } else {
            node.with(1, word.trim_matches('_'))
        };
    }
    [nodes, vec![node]].concat()
}

pub fn nodes(lines: &str) -> Vec<Message> {
    lines.lines().filter(|line| !line.trim().is_empty()).flat_map(nodes_of).collect()
}

/// The nodes of one line, of which the last gets subgraphs.
pub fn with_graphs(line: &str, graphs: &[(&str, Message)]) -> Vec<Message> {
    let mut nodes = nodes_of(line);
    let attributes = graphs.iter().map(|(name, graph)| new().with(1, name).int(20, 5).with(6, graph));
    let last = nodes.pop().unwrap().with_all(5, attributes);
    [nodes, vec![last]].concat()
}

/// Ports that have only names.
pub fn named(names: &str) -> Vec<Message> {
    names.split_whitespace().map(|name| new().with(1, name)).collect()
}

pub fn graph(inputs: &[Message], nodes: &[Message], outputs: &str) -> Message {
    new().with_all(11, inputs).with_all(1, nodes).with_all(12, named(outputs))
}

pub fn model(opset: i64, graph: Message) -> Message {
    new().int(1, 10).with(8, new().int(2, opset)).with(7, graph)
}
