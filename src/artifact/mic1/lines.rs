//! What every mic@1 file has, whoever wrote it: the header, the tables, and the parts of a node's line.

use super::{from_rfc, unnamed_attribute};
use crate::artifact::lenient::Attrs;
use crate::artifact::text::{Callees, Cursor, Name, extent};
use crate::artifact::wire::Parsed;
use crate::diagnostics::{Code, FileId, Span};
use crate::ir::{DType, MAX_RANK, Type};
use rustc_hash::FxHashMap;

/// How many times the file's length the symbols that it refers to may add up to.
const MAX_EXPANSION: usize = 256;

/// A `T` line. Other writers have element types that we lack, and names for dynamic extents.
pub struct WrittenType<'a> {
    pub dtype: &'a str,
    pub dims: Vec<&'a str>,
}

/// An `N` line, read up to its op.
pub struct Node<'a> {
    pub results: Vec<Name<'a>>,
    pub op: &'a str,
    pub span: Span,
}

pub struct Lines<'a> {
    /// The lines that are no table entries.
    lines: std::vec::IntoIter<Cursor<'a>>,
    end: Cursor<'a>,
    symbols: FxHashMap<&'a str, String>,
    types: FxHashMap<&'a str, WrittenType<'a>>,
    spare_bytes: usize,
    pub callees: Callees,
}

impl<'a> Lines<'a> {
    pub fn new(file: FileId, text: &'a str) -> Parsed<Lines<'a>> {
        let end = Cursor::new(file, text, text.len()..text.len());
        let mut all = Cursor::lines(file, text);
        let mut header = all.next().unwrap_or(end.clone());
        header.expect("mic@")?;
        if header.int()? != 1 {
            return header.fail(Code::UNSUPPORTED, "this version of mic text is unknown");
        }
        header.expect_end()?;
        let (mut symbols, mut types, mut lines) = (FxHashMap::default(), FxHashMap::default(), Vec::new());
        for mut line in all {
            let is_new = if let Some(name) = line.reference('S') {
                symbols.insert(name.text, line.string()?).is_none()
            } else if let Some(name) = line.reference('T') {
                types.insert(name.text, written_type(&mut line)?).is_none()
            } else {
                lines.push(line);
                continue;
            };
            if !is_new {
                return line.fail(Code::DEFINED_TWICE, "the table already has an entry with this number");
            }
            line.expect_end()?;
        }
        let (lines, spare_bytes) = (lines.into_iter(), text.len().saturating_mul(MAX_EXPANSION));
        Ok(Lines { lines, end, symbols, types, spare_bytes, callees: Callees::default() })
    }

    /// The first word of the next line.
    pub fn peek(&self) -> Option<&'a str> {
        self.lines.as_slice().first().map(Cursor::peek_word)
    }

    /// The next line; after the last, an empty one.
    pub fn take(&mut self) -> Cursor<'a> {
        self.lines.next().unwrap_or_else(|| self.end.clone())
    }

    pub fn symbol(&mut self, line: &mut Cursor) -> Parsed<String> {
        let Some(name) = line.reference('S') else { return line.expected("a symbol, such as `S0`") };
        let Some(symbol) = self.symbols.get(name.text) else {
            return line.fail(Code::UNDEFINED_NAME, "there is no such symbol");
        };
        let Some(left) = self.spare_bytes.checked_sub(symbol.len()) else {
            return line.fail(Code::LIMIT, "the file repeats long symbols too often");
        };
        self.spare_bytes = left;
        Ok(symbol.clone())
    }

    pub fn written_type(&self, line: &mut Cursor) -> Parsed<&WrittenType<'a>> {
        let Some(name) = line.reference('T') else { return line.expected("a type, such as `T0`") };
        self.types.get(name.text).map_or_else(|| line.fail(Code::UNDEFINED_NAME, "there is no such type"), Ok)
    }

    pub fn ty(&self, line: &mut Cursor) -> Parsed<Type> {
        self.written_type(line)?.to_type().or_else(|message| line.fail(Code::UNSUPPORTED, message))
    }

    /// Looks ahead for the type that follows a constant's elements.
    pub fn trailing_type(&self, line: &Cursor<'a>) -> Parsed<Type> {
        let mut ahead = line.clone();
        ahead.take_while(|character| character != 'T');
        self.ty(&mut ahead)
    }

    pub fn attrs(&mut self, line: &mut Cursor, op: &str) -> Parsed<Attrs> {
        let mut attrs = Vec::new();
        while !line.at_end() && line.clone().reference('T').is_none() {
            let key = if line.sees("[") {
                unnamed_attribute(op)
            } else {
                let key = line.word("an attribute or a type")?;
                line.expect("=").map(|()| from_rfc(key))?
            };
            attrs.push((key.to_string(), self.callees.literal(line)?));
        }
        Ok(attrs)
    }
}

impl WrittenType<'_> {
    pub fn to_type(&self) -> Result<Type, String> {
        let dtype =
            DType::from_name(self.dtype).ok_or_else(|| format!("mindc has no element type `{}`", self.dtype))?;
        if self.dims.len() > MAX_RANK {
            return Err(format!("a tensor may have at most {MAX_RANK} axes"));
        }
        let is_name = |dim: &str| dim.starts_with(|first: char| first.is_alphabetic() || first == '_');
        let shape = self.dims.iter().map(|dim| if is_name(dim) { Some(None) } else { extent(dim) });
        let shape = shape.collect::<Option<Vec<_>>>().ok_or("a dimension must be a size, a name or `?`")?;
        Ok(Type::new(dtype, shape))
    }
}

fn written_type<'a>(line: &mut Cursor<'a>) -> Parsed<WrittenType<'a>> {
    let has_shape = line.eat("[");
    let mut ty = WrittenType { dtype: line.word("an element type")?, dims: Vec::new() };
    if has_shape {
        line.expect(";")?;
        ty.dims = line.list("]", |line| line.atom("a dimension"))?;
    }
    Ok(ty)
}

impl<'a> Cursor<'a> {
    /// Reads a letter with a number, such as `N12`, if one comes next.
    pub fn reference(&mut self, letter: char) -> Option<Name<'a>> {
        let word = self.peek_word();
        let text =
            word.strip_prefix(letter).filter(|id| !id.is_empty() && id.bytes().all(|byte| byte.is_ascii_digit()))?;
        self.eat(word).then(|| Name { text, span: self.last() })
    }

    pub fn node_name(&mut self) -> Parsed<Name<'a>> {
        self.reference('N').map_or_else(|| self.expected("a node, such as `N1`"), Ok)
    }

    pub fn node(&mut self) -> Parsed<Node<'a>> {
        let results = if self.eat_word("N") { Vec::new() } else { self.separated(Cursor::node_name)? };
        Ok(Node { results, op: from_rfc(self.word("the name of an op")?), span: self.last() })
    }
}
