//! GGUF files: settings, and tensors of plain numbers or of weights in blocks.

mod header;
mod write;

pub use header::{Setting, shown};
pub use write::{Entry, write};

use super::Problem;
use super::array::{Array, Element};
use super::file::Source;
use crate::ir::{BlockFormat, DType, MAX_RANK, Tensor};
use crate::numerics::stored::Blocks;
use bytes::Bytes;
use header::Reader;
use indexmap::IndexMap;
use std::io::Read;
use std::ops::Range;

pub const MAGIC: &[u8] = b"GGUF";
const ALIGNMENT: &str = "general.alignment";
const USUAL_ALIGNMENT: u64 = 32;

const PLAIN: [(u64, &str, DType); 8] = [
    (0, "F32", DType::F32),
    (1, "F16", DType::F16),
    (24, "I8", DType::I8),
    (25, "I16", DType::I16),
    (26, "I32", DType::I32),
    (27, "I64", DType::I64),
    (28, "F64", DType::F64),
    (30, "BF16", DType::BF16),
];
const UNREAD: [(u64, &str); 16] = [
    (9, "Q8_1"),
    (15, "Q8_K"),
    (16, "IQ2_XXS"),
    (17, "IQ2_XS"),
    (18, "IQ3_XXS"),
    (19, "IQ1_S"),
    (20, "IQ4_NL"),
    (21, "IQ3_S"),
    (22, "IQ2_S"),
    (23, "IQ4_XS"),
    (29, "IQ1_M"),
    (34, "TQ1_0"),
    (35, "TQ2_0"),
    (39, "MXFP4"),
    (40, "NVFP4"),
    (41, "Q1_0"),
];

/// How a tensor's elements are stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Encoding {
    Plain(DType),
    Blocks(BlockFormat),
}

pub struct Member {
    /// With the axis of adjacent elements last, where the file has it first.
    pub shape: Vec<u64>,
    number: u64,
    /// Empty for a type that cannot be read.
    bytes: Range<u64>,
}

impl Member {
    pub fn encoding(&self) -> Result<Encoding, Problem> {
        let plain = PLAIN.iter().find(|row| row.0 == self.number).map(|row| Encoding::Plain(row.2));
        let blocks = BlockFormat::from_number(self.number as i64).map(Encoding::Blocks);
        plain.or(blocks).ok_or_else(|| format!("elements of type {} cannot be read", self.type_name()))
    }

    pub fn type_name(&self) -> String {
        let mut names = PLAIN.iter().map(|&(number, name, _)| (number, name)).chain(UNREAD);
        let name = names.find(|row| row.0 == self.number).map(|row| row.1);
        let name = name.or(BlockFormat::from_number(self.number as i64).map(BlockFormat::name));
        name.map_or_else(|| self.number.to_string(), String::from)
    }

    fn read_entry(reader: &mut Reader<impl Read>) -> Result<Member, Problem> {
        let rank = reader.number(4)?;
        if rank > MAX_RANK as u64 {
            return Err(format!("it has {rank} axes, and a tensor may have {MAX_RANK}"));
        }
        let mut shape = (0..rank).map(|_| reader.number(8)).collect::<Result<Vec<_>, _>>()?;
        shape.reverse();
        let (number, start) = (reader.number(4)?, reader.number(8)?);
        let member = Member { shape, number, bytes: start..start };
        let (length, bytes) = match member.encoding() {
            Ok(Encoding::Plain(dtype)) => (1, dtype.size() as u64),
            Ok(Encoding::Blocks(format)) => (format.length() as u64, format.bytes() as u64),
            Err(_) => return Ok(member),
        };
        let row = member.shape.last().copied().unwrap_or(1);
        if !row.is_multiple_of(length) {
            return Err(format!("its rows of {row} are not whole {} blocks of {length}", member.type_name()));
        }
        // Zeros are left out, so that an empty tensor cannot carry extents whose product overflows later.
        let room = member.shape.iter().try_fold(8u64, |room, &extent| room.checked_mul(extent.max(1)));
        let count = room.filter(|&room| room < 1 << 62).map(|_| member.shape.iter().product::<u64>());
        let end = count.and_then(|count| start.checked_add(count / length * bytes));
        Ok(Member { bytes: start..end.ok_or_else(|| format!("the shape {:?} is impossible", member.shape))?, ..member })
    }
}

/// A tensor is read only when it is asked for, so the others cost nothing and may be of any type.
pub struct Gguf {
    source: Source,
    pub version: u64,
    pub settings: IndexMap<String, Setting>,
    pub members: IndexMap<String, Member>,
    /// Where each setting ends in the file.
    setting_ends: Vec<u64>,
}

/// Reads `count` named things. A fault names the one that it is in.
fn read_list<R: Read, T>(
    reader: &mut Reader<R>,
    (what, count): (&str, u64),
    mut read: impl FnMut(&mut Reader<R>) -> Result<T, Problem>,
) -> Result<IndexMap<String, T>, Problem> {
    let mut all = IndexMap::new();
    for nth in 1..=count {
        let name = reader.name().map_err(|problem| format!("{what} {nth} of {count}: {problem}"))?;
        let fault = |problem: &str| format!("{what} {}: {problem}", shown(&name));
        if all.insert(name.clone(), read(reader).map_err(|problem| fault(&problem))?).is_some() {
            return Err(fault("it is there twice"));
        }
    }
    Ok(all)
}

impl Gguf {
    pub fn of(contents: Bytes) -> Result<Gguf, Problem> {
        Gguf::open(Source::Memory(contents))
    }

    pub(super) fn open(source: Source) -> Result<Gguf, Problem> {
        let mut reader = Reader { stream: source.stream().map_err(|error| error.to_string())?, left: source.size() };
        if reader.number(4).map(|magic| magic.to_le_bytes().starts_with(MAGIC)) != Ok(true) {
            return Err("it is not a GGUF file".into());
        }
        let version = match reader.number(4)? {
            version @ (2 | 3) => version,
            0x0200_0000 | 0x0300_0000 => return Err("it is a big-endian GGUF file, which cannot be read".into()),
            other => return Err(format!("it is of GGUF's version {other}, and only 2 and 3 can be read")),
        };
        let (tensors, settings) = (reader.number(8)?, reader.number(8)?);
        let mut setting_ends = Vec::new();
        let settings = read_list(&mut reader, ("setting", settings), |reader| {
            reader.setting().inspect(|_| setting_ends.push(source.size() - reader.left))
        })?;
        let members = read_list(&mut reader, ("tensor", tensors), Member::read_entry)?;
        source.check_unchanged().map_err(|error| error.to_string())?;
        let (header_bytes, mut file) =
            (source.size() - reader.left, Gguf { source, version, settings, members, setting_ends });
        file.place_members(header_bytes).map(|()| file)
    }

    /// Checks that the tensors lie apart and inside the file, and counts their bytes from its start.
    fn place_members(&mut self, header_bytes: u64) -> Result<(), Problem> {
        let alignment = match self.settings.get(ALIGNMENT) {
            None => USUAL_ALIGNMENT,
            Some(&Setting::Integer(bytes @ 1..=0xFFFF_FFFF)) if bytes.count_ones() == 1 => bytes as u64,
            Some(other) => return Err(format!("setting `{ALIGNMENT}`: {other} is no power of two")),
        };
        let (start, size, mut end) = (header_bytes.next_multiple_of(alignment), self.source.size(), 0);
        let mut in_order = Vec::from_iter(&mut self.members);
        in_order.sort_by_key(|(_, member)| (member.bytes.start, member.bytes.end));
        for (name, Member { bytes, .. }) in in_order {
            let fault = |problem: String| Err(format!("tensor {}: {problem}", shown(name)));
            if !bytes.start.is_multiple_of(alignment) {
                return fault(format!("its offset {} is no multiple of {alignment}", bytes.start));
            }
            if bytes.start < std::mem::replace(&mut end, bytes.end) {
                return fault("it starts inside the tensor before it".into());
            }
            *bytes = start.saturating_add(bytes.start)..start.saturating_add(bytes.end);
            if bytes.end > size {
                return fault(format!("the file is cut short: it has {size} bytes, and this ends at {}", bytes.end));
            }
        }
        Ok(())
    }

    /// The bytes of one of its members.
    pub fn bytes(&self, member: &Member) -> Result<Bytes, Problem> {
        self.source.read(member.bytes.clone()).map_err(|error| error.to_string())
    }

    /// `None` if the member has plain elements.
    pub(super) fn blocks(&self, member: &Member) -> Result<Option<Blocks>, Problem> {
        let Encoding::Blocks(format) = member.encoding()? else { return Ok(None) };
        let shape = member.shape.iter().map(|&extent| extent as i64).collect();
        Ok(Some(Blocks { format, shape, bytes: self.bytes(member)? }))
    }

    pub(super) fn array(&self, member: &Member) -> Result<Array, Problem> {
        let (element, data) = match (member.encoding()?, self.blocks(member)?) {
            (Encoding::Plain(dtype), _) => (Element::of(dtype), self.bytes(member)?),
            (_, blocks) => (Element::F32, blocks.expect("it is in blocks").widened().into_bytes()),
        };
        let shape = member.shape.clone();
        Ok(Array { element, shape, big_endian: false, column_major: false, data })
    }

    /// The values of one of its members.
    pub fn floats(&self, member: &Member) -> Result<Tensor, Problem> {
        self.array(member)?.into_tensor(DType::F32)
    }
}
