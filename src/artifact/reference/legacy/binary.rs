//! MIC-B.

use super::{Contents, DTYPES, Graph, MAGIC, MAX_MAP_DEPTH, Map, MapValue, Node, OPERATIONS, Params};
use crate::artifact::evidence::{Entry, SENTINEL};
use crate::artifact::reference::decode::Strings;
use crate::artifact::wire::{Parsed, Reader, Writer};
use bytes::Bytes;
use indexmap::IndexSet;

const VERSION: u8 = 2;
const OPERATION: u8 = 2;
const CUSTOM: u8 = 255;

impl Graph {
    pub fn from_binary(bytes: &Bytes) -> Parsed<Graph> {
        let input = &mut Reader::new(bytes, MAGIC.len());
        if input.byte()? != VERSION {
            return input.fail("this version of MIC-B is unknown");
        }
        let strings = &mut Strings::decode(input)?;
        let mut contents = Contents {
            symbols: input.list(|input| strings.next(input))?,
            types: input.list(|input| Ok((input.tag("dtype", &DTYPES)?, input.list(|input| strings.next(input))?)))?,
            ..Contents::default()
        };
        for _ in 0..input.count()? {
            contents.nodes.push(read_node(input, strings, &contents)?);
        }
        contents.output = input.index("value", contents.nodes.len())?;
        if input.rest().first() == Some(&SENTINEL) {
            input.byte()?;
            contents.map = read_map(input, strings, 0)?;
        }
        input.expect_end().map(|()| Graph { contents, source: bytes.clone() })
    }
}

fn read_node(input: &mut Reader, strings: &mut Strings, earlier: &Contents) -> Parsed<Node> {
    let inputs = |input: &mut Reader| input.list(|input| input.index("earlier value", earlier.nodes.len()));
    if let Some(is_parameter) = input.tag("kind of value", &[Some(false), Some(true), None])? {
        return Ok(Node::Input {
            is_parameter,
            name: strings.next(input)?,
            ty: input.index("type", earlier.types.len())?,
        });
    }
    let code = match input.byte()? {
        CUSTOM => return Ok(Node::Custom { name: strings.next(input)?, inputs: inputs(input)? }),
        code => usize::from(code),
    };
    let Some(operation) = OPERATIONS.get(code) else { return input.fail(format!("{code} is no operation")) };
    let params = match operation.params {
        Params::None => Vec::new(),
        Params::Axis(_) => vec![input.int()?],
        Params::Axes => input.list(Reader::int)?,
        Params::AxisAndParts => vec![input.int()?, input.uint()? as i64],
    };
    let inputs = inputs(input)?;
    if operation.inputs.is_some_and(|count| count != inputs.len()) {
        return input.fail(format!("`{}` has the wrong number of inputs", operation.name));
    }
    Ok(Node::Operation { code, params, inputs })
}

fn read_map(input: &mut Reader, strings: &mut Strings, depth: usize) -> Parsed<Map> {
    let mut map = Map::new();
    for _ in 0..input.count()? {
        let key = strings.next(input)?;
        let value = match input.byte()? {
            0 => MapValue::Plain(Entry::Text(strings.next(input)?.to_string())),
            1 => MapValue::Plain(Entry::Int(input.int()?)),
            2 => MapValue::Plain(Entry::Blob(input.blob()?.into())),
            3 if depth < MAX_MAP_DEPTH => MapValue::Nested(read_map(input, strings, depth + 1)?),
            tag => return input.fail(format!("a map cannot have a value of kind {tag} here")),
        };
        if map.insert(key.to_string(), value).is_some() {
            return input.fail(format!("the map has the key {key:?} twice"));
        }
    }
    Ok(map)
}

/// With `map` in place of the graph's own.
pub(super) fn write(contents: &Contents, map: &Map) -> Vec<u8> {
    let (mut strings, mut body) = (Table::default(), Writer::default());
    body.list(&contents.symbols, |out, symbol| strings.write(out, symbol));
    body.list(&contents.types, |out, (dtype, dims)| {
        out.tag(*dtype, &DTYPES);
        out.list(dims, |out, dim| strings.write(out, dim));
    });
    body.list(&contents.nodes, |out, node| strings.node(out, node));
    body.size(contents.output);
    if !map.is_empty() {
        body.byte(SENTINEL);
        strings.map(&mut body, map);
    }
    let mut out = Writer([MAGIC, &[VERSION]].concat());
    out.list(strings.0, Writer::blob);
    out.raw(&body.0);
    out.0
}

/// The strings in order of first use.
#[derive(Default)]
struct Table<'a>(IndexSet<&'a str>);

impl<'a> Table<'a> {
    fn write(&mut self, out: &mut Writer, string: &'a str) {
        out.size(self.0.insert_full(string).0);
    }

    fn node(&mut self, out: &mut Writer, node: &'a Node) {
        let inputs = match node {
            Node::Input { is_parameter, name, ty } => {
                out.byte(u8::from(*is_parameter));
                self.write(out, name);
                return out.size(*ty);
            }
            Node::Custom { name, inputs } => {
                out.raw(&[OPERATION, CUSTOM]);
                self.write(out, name);
                inputs
            }
            Node::Operation { code, params, inputs } => {
                out.raw(&[OPERATION, *code as u8]);
                if OPERATIONS[*code].params == Params::Axes {
                    out.list(params.iter().copied(), Writer::int);
                } else if let [axis, parts @ ..] = &params[..] {
                    out.int(*axis);
                    parts.iter().for_each(|&parts| out.uint(parts as u64));
                }
                inputs
            }
        };
        out.list(inputs.iter().copied(), Writer::size);
    }

    fn map(&mut self, out: &mut Writer, map: &'a Map) {
        out.list(map, |out, (key, value)| {
            self.write(out, key);
            match value {
                MapValue::Plain(entry) => entry.write(out, |out, text| self.write(out, text)),
                MapValue::Nested(inner) => {
                    out.byte(3);
                    self.map(out, inner);
                }
            }
        });
    }
}
