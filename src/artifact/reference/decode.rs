//! Reads the body of the reference's mic@3.

use super::module::{Inst, Item, Module};
use super::schema::{Field, INSTRUCTIONS, Kind, MODULE, TYPES};
use crate::artifact::wire::{Parsed, Reader};
use std::rc::Rc;

/// The reference's own limit on blocks and types.
const MAX_DEPTH: usize = 256;

/// A file's strings, which it may refer to only so often.
pub struct Strings {
    table: Vec<Rc<str>>,
    spare_bytes: usize,
}

impl Strings {
    pub fn decode(input: &mut Reader) -> Parsed<Strings> {
        let spare_bytes = input.rest().len().saturating_mul(64).max(64 << 20);
        Ok(Strings { table: input.list(|input| input.text().map(Rc::from))?, spare_bytes })
    }

    pub fn next(&mut self, input: &mut Reader) -> Parsed<Rc<str>> {
        let string = &self.table[input.index("string", self.table.len())?];
        let Some(left) = self.spare_bytes.checked_sub(string.len()) else {
            return input.fail("the file repeats long strings too often");
        };
        self.spare_bytes = left;
        Ok(string.clone())
    }
}

impl Module {
    /// Reads what follows the version byte, and runs the reference's checks on it.
    pub fn decode(input: &mut Reader, version: u8) -> Parsed<Module> {
        let mut decoder = Decoder { strings: Strings::decode(input)?, version };
        let module = Module(decoder.inst(input, ("module", MODULE), 0)?);
        module.check().map(|()| module)
    }
}

struct Decoder {
    strings: Strings,
    version: u8,
}

impl Decoder {
    fn inst(&mut self, input: &mut Reader, (name, fields): (&'static str, &[Field]), depth: usize) -> Parsed<Inst> {
        let fields = fields.iter().map(|&(field, kind)| Ok((field, self.item(input, kind, depth)?)));
        Ok(Inst { name, fields: fields.collect::<Parsed<_>>()? })
    }

    fn item(&mut self, input: &mut Reader, kind: Kind, depth: usize) -> Parsed<Item> {
        Ok(match kind {
            Kind::Use => Item::Use(input.uint()?),
            Kind::Def => Item::Def(input.uint()?),
            Kind::Mention => Item::Mention(input.uint()?),
            Kind::Int => Item::Int(input.int()?),
            Kind::Uint => Item::Int(i64::try_from(input.uint()?).or_else(|_| input.fail("a size is too large"))?),
            Kind::Word => Item::Int(word(input)? as i64),
            Kind::Float => Item::Float(f64::from_bits(word(input)?)),
            Kind::Bool => Item::Int((input.byte()? != 0).into()),
            Kind::Str => Item::Name(self.strings.next(input)?),
            Kind::Tag(names) => Item::Name(input.tag("known tag", names)?.into()),
            Kind::Choice(kinds) => input.tag("known tag", kinds).and_then(|kind| self.item(input, kind, depth))?,
            Kind::List(&kind) => Item::List(input.list(|input| self.item(input, kind, depth))?),
            Kind::Tuple(kinds) => {
                Item::List(kinds.iter().map(|&kind| self.item(input, kind, depth)).collect::<Parsed<_>>()?)
            }
            Kind::Since(version, &kind) if self.version >= version => self.item(input, kind, depth)?,
            Kind::Nothing | Kind::Since(..) => Item::Nothing,
            Kind::Block => Item::Block(input.list(|input| {
                let layout = nested(input, "opcode", INSTRUCTIONS, depth)?;
                self.inst(input, layout, depth + 1)
            })?),
            Kind::Type => {
                let (name, payload) = nested(input, "type", TYPES, depth)?;
                match self.item(input, payload, depth + 1)? {
                    Item::Nothing => Item::Name(name.into()),
                    payload => Item::List(vec![Item::Name(name.into()), payload]),
                }
            }
        })
    }
}

fn word(input: &mut Reader) -> Parsed<u64> {
    Ok(u64::from_le_bytes(input.take(8)?.as_chunks().0[0]))
}

/// Reads the tag of something that can nest. Such tags count from 1.
fn nested<T: Copy>(input: &mut Reader, what: &str, choices: &[T], depth: usize) -> Parsed<T> {
    let tag = input.byte()?;
    match choices.get(usize::from(tag).wrapping_sub(1)) {
        Some(_) if depth >= MAX_DEPTH => input.fail(format!("nesting is deeper than {MAX_DEPTH} levels")),
        Some(&choice) => Ok(choice),
        None => input.fail(format!("{tag:#04x} is no {what}")),
    }
}
