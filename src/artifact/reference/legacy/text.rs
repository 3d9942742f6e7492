//! mic@2 and mic@2.1.

use super::{Contents, DTYPES, Graph, MAX_MAP_DEPTH, Map, MapValue, Node, OPERATIONS, Operation, Params};
use crate::artifact::evidence::Entry;
use crate::artifact::text::Cursor;
use crate::artifact::wire::Parsed;
use crate::diagnostics::{Code, FileId, Sources};
use bytes::Bytes;
use std::rc::Rc;

impl Graph {
    /// The reference writes an operation's parameters before its inputs, and its specification puts them after.
    /// A file is read the first way unless that fails.
    pub fn from_text(file: FileId, text: &str) -> Parsed<Graph> {
        let contents = read(file, text, true).or_else(|error| read(file, text, false).map_err(|_| error))?;
        Ok(Graph { contents, source: Bytes::copy_from_slice(text.as_bytes()) })
    }
}

fn read(file: FileId, text: &str, params_first: bool) -> Parsed<Contents> {
    let end = Cursor::new(file, text, text.len()..text.len());
    let (mut lines, mut contents) = (Cursor::lines(file, text).skip(1), Contents::default());
    loop {
        let Some(line) = &mut lines.next() else { return end.expected("an `O` line") };
        if let Some(number) = line.reference('T') {
            if number.text != contents.types.len().to_string() {
                return line.fail(Code::SYNTAX, "types must be numbered from 0, with no gaps");
            }
            let dtype = token(line)?;
            let Some(dtype) = DTYPES.into_iter().find(|&known| *known == *dtype) else {
                return line.fail(Code::SYNTAX, "this is no element type");
            };
            contents.types.push((dtype, rest_of(line, token)?));
            continue;
        }
        match &*token(line)? {
            "S" => contents.symbols.push(token(line)?),
            "O" => {
                contents.output = value(line.int()?, line, &contents)?;
                line.expect_end()?;
                break;
            }
            first => contents.nodes.push(read_node(first, line, &contents, params_first)?),
        }
        line.expect_end()?;
    }
    if let Some(mut line) = lines.next() {
        line.expect("map")?;
        line.expect("{")?;
        line.expect_end()?;
        contents.map = read_map(&mut lines, &end, 0)?;
    }
    lines.next().map_or(Ok(contents), |line| line.expected("the end of the file"))
}

fn token(line: &mut Cursor) -> Parsed<Rc<str>> {
    if line.at_end() {
        line.expected("a name")
    } else {
        Ok(line.take_while(|character| !character.is_whitespace()).into())
    }
}

fn rest_of<'a, T>(line: &mut Cursor<'a>, item: fn(&mut Cursor<'a>) -> Parsed<T>) -> Parsed<Vec<T>> {
    std::iter::from_fn(|| (!line.at_end()).then(|| item(line))).collect()
}

fn value(id: i64, line: &Cursor, earlier: &Contents) -> Parsed<usize> {
    let known = usize::try_from(id).ok().filter(|&id| id < earlier.nodes.len());
    known.map_or_else(|| line.fail(Code::USE_BEFORE_DEFINITION, format!("there is no value {id} before this line")), Ok)
}

fn read_node(first: &str, line: &mut Cursor, earlier: &Contents, params_first: bool) -> Parsed<Node> {
    if first == "a" || first == "p" {
        let name = token(line)?;
        return match line.reference('T').and_then(|number| number.text.parse().ok()) {
            Some(ty) if ty < earlier.types.len() => Ok(Node::Input { is_parameter: first == "p", name, ty }),
            _ => line.fail(Code::UNDEFINED_NAME, "expected a type that has been defined"),
        };
    }
    let numbers = rest_of(line, Cursor::int)?;
    let values = |ids: &[i64]| ids.iter().map(|&id| value(id, line, earlier)).collect::<Parsed<_>>();
    let Some(code) = OPERATIONS.iter().position(|operation| operation.token == first) else {
        return Ok(Node::Custom { name: first.into(), inputs: values(&numbers)? });
    };
    let Some((params, inputs)) = split(&OPERATIONS[code], &numbers, params_first) else {
        return line.fail(Code::ARGUMENT_COUNT, format!("`{first}` has the wrong number of inputs and parameters"));
    };
    Ok(Node::Operation { code, params, inputs: values(inputs)? })
}

/// An operation's parameters, with their defaults, and its inputs.
fn split<'a>(operation: &Operation, numbers: &'a [i64], params_first: bool) -> Option<(Vec<i64>, &'a [i64])> {
    let count = operation.inputs.map_or(Some(numbers.len().min(1)), |inputs| numbers.len().checked_sub(inputs))?;
    let (front, back) = numbers.split_at(if params_first { count } else { numbers.len() - count });
    let (params, inputs) = if params_first { (front, back) } else { (back, front) };
    let defaults = match operation.params {
        Params::None => vec![],
        Params::Axis(default) => vec![default],
        Params::Axes => params.to_vec(),
        Params::AxisAndParts => vec![0, 2],
    };
    Some(([params, defaults.get(count..)?].concat(), inputs))
}

fn read_map<'a>(lines: &mut impl Iterator<Item = Cursor<'a>>, end: &Cursor, depth: usize) -> Parsed<Map> {
    let mut map = Map::new();
    loop {
        let Some(line) = &mut lines.next() else { return end.expected("`}`") };
        if line.eat("}") {
            return line.expect_end().map(|()| map);
        }
        let key = line.word("a key")?;
        if map.contains_key(key) {
            return line.fail(Code::DEFINED_TWICE, "the map already has this key");
        }
        line.expect("=")?;
        let value = if depth < MAX_MAP_DEPTH && line.eat("{") {
            MapValue::Nested(read_map(lines, end, depth + 1)?)
        } else {
            MapValue::Plain(read_entry(line)?)
        };
        line.expect_end()?;
        map.insert(key.to_string(), value);
    }
}

fn read_entry(line: &mut Cursor) -> Parsed<Entry> {
    if line.sees("\"") {
        return line.string().map(Entry::Text);
    }
    if !line.eat("bytes(0x") {
        return line.int().map(Entry::Int);
    }
    let digits = line.take_while(|character| character.is_ascii_hexdigit());
    let blob = hex::decode(digits).or_else(|_| line.fail(Code::INVALID_NUMBER, "each byte needs two digits"))?;
    line.expect(")").map(|()| Entry::Blob(blob))
}

pub(super) fn write(contents: &Contents) -> String {
    let mut lines = vec!["mic@2".to_string()];
    let spaced = |first: String, rest: Vec<String>| rest.into_iter().fold(first, |line, token| line + " " + &token);
    lines.extend(contents.symbols.iter().map(|symbol| format!("S {symbol}")));
    let types = contents.types.iter().enumerate();
    lines.extend(types.map(|(id, (dtype, dims))| spaced(format!("T{id} {dtype}"), strings(dims))));
    lines.extend(contents.nodes.iter().map(|node| match node {
        Node::Input { is_parameter, name, ty } => format!("{} {name} T{ty}", if *is_parameter { 'p' } else { 'a' }),
        Node::Custom { name, inputs } => spaced(name.to_string(), strings(inputs)),
        Node::Operation { code, params, inputs } => {
            let operation = &OPERATIONS[*code];
            let is_implied = operation.params == Params::Axis(-1) && params == &[-1];
            spaced(operation.token.into(), [strings(if is_implied { &[] } else { params }), strings(inputs)].concat())
        }
    }));
    lines.push(format!("O {}", contents.output));
    if !contents.map.is_empty() {
        write_map(&mut lines, "map", &contents.map, "");
    }
    lines.join("\n")
}

/// MIC-B can hold names that mean something else as text.
pub(super) fn write_checked(contents: &Contents) -> Result<String, String> {
    let text = write(contents);
    let reads_back = read(Sources::default().add("", ""), &text, true).is_ok_and(|read| read == *contents);
    if reads_back { Ok(text) } else { Err("the graph has a name that mic@2 cannot hold".to_string()) }
}

fn strings(items: &[impl ToString]) -> Vec<String> {
    items.iter().map(ToString::to_string).collect()
}

fn write_map(lines: &mut Vec<String>, head: &str, map: &Map, indent: &str) {
    lines.push(format!("{indent}{head} {{"));
    for (key, value) in map {
        let text = match value {
            MapValue::Nested(inner) => {
                write_map(lines, &format!("{key} ="), inner, &format!("{indent}  "));
                continue;
            }
            MapValue::Plain(Entry::Int(value)) => value.to_string(),
            MapValue::Plain(Entry::Blob(blob)) => format!("bytes(0x{})", hex::encode(blob)),
            // The reference leaves DEL as it is.
            MapValue::Plain(Entry::Text(text)) => {
                let pieces = text.split('\x7f').map(|piece| crate::ir::quoted(piece).to_string());
                let pieces: Vec<_> = pieces.map(|piece| piece[1..piece.len() - 1].to_string()).collect();
                format!("\"{}\"", pieces.join("\x7f"))
            }
        };
        lines.push(format!("{indent}  {key} = {text}"));
    }
    lines.push(format!("{indent}}}"));
}
