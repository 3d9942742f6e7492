//! `.safetensors` files.

use super::array::{Array, Element};
use super::file::Source;
use super::{Problem, excerpt};
use crate::ir::{DType, Tensor};
use bytes::Bytes;
use safetensors::Dtype;
use safetensors::tensor::{Metadata, TensorInfo};
use serde_json::{Map, Value};
use std::ops::Range;

/// The size of the number in front of the header, and what the header is padded to.
const LENGTH_BYTES: usize = 8;
/// The format's own limit.
const MAX_HEADER_BYTES: u64 = 100_000_000;

/// One tensor. Its type stays a name until it is read, since the format keeps gaining types.
pub struct Member {
    dtype: String,
    shape: Vec<u64>,
    bytes: Range<u64>,
}

pub fn members(source: &Source) -> Result<Vec<(String, Member)>, Problem> {
    let read = |range: Range<u64>| {
        if range.end > source.size() {
            return Err("the file is cut short in its header".to_owned());
        }
        source.read(range).map_err(|error| error.to_string())
    };
    let invalid = |why: &dyn std::fmt::Display| format!("it is not a valid .safetensors file: {why}");
    let length = u64::from_le_bytes(read(0..LENGTH_BYTES as u64)?[..].try_into().expect("eight bytes"));
    if length > MAX_HEADER_BYTES {
        return Err(invalid(&format_args!("its header claims {length} bytes")));
    }
    let start = LENGTH_BYTES as u64 + length;
    let header: Map<String, Value> =
        serde_json::from_slice(&read(LENGTH_BYTES as u64..start)?).map_err(|error| invalid(&error))?;
    let mut members = Vec::new();
    for (key, entry) in header.into_iter().filter(|(key, _)| key != "__metadata__") {
        let damaged = || invalid(&format_args!("the entry of {} is damaged", excerpt(&key)));
        let member = Member::parse(&entry, start).ok_or_else(damaged)?;
        members.push((key, member));
    }
    members.sort_by_key(|(_, member)| (member.bytes.start, member.bytes.end));
    let mut end = start;
    for (key, member) in &members {
        if std::mem::replace(&mut end, member.bytes.end) != member.bytes.start {
            return Err(invalid(&format_args!("{} does not start where the tensor before it ends", excerpt(key))));
        }
    }
    if end == source.size() { Ok(members) } else { Err("the file is cut short, or longer than its header says".into()) }
}

impl Member {
    fn parse(entry: &Value, start: u64) -> Option<Member> {
        let numbers = |field: &str| entry[field].as_array()?.iter().map(Value::as_u64).collect::<Option<Vec<u64>>>();
        let [from, to] = numbers("data_offsets")?[..] else { return None };
        let bytes = start.checked_add(from)?..start.checked_add(to).filter(|_| from <= to)?;
        Some(Member { dtype: entry["dtype"].as_str()?.into(), shape: numbers("shape")?, bytes })
    }

    pub fn read(&self, source: &Source) -> Result<Array, Problem> {
        let element = element(&self.dtype).ok_or_else(|| format!("elements of type {} cannot be read", self.dtype))?;
        let data = source.read(self.bytes.clone()).map_err(|error| error.to_string())?;
        Ok(Array { element, shape: self.shape.clone(), big_endian: false, column_major: false, data })
    }
}

fn element(dtype: &str) -> Option<Element> {
    Some(match dtype {
        "BOOL" => Element::Bool,
        "U8" => Element::Unsigned(1),
        "U16" => Element::Unsigned(2),
        "U32" => Element::Unsigned(4),
        "U64" => Element::Unsigned(8),
        "I8" => Element::Signed(1),
        "I16" => Element::Signed(2),
        "I32" => Element::Signed(4),
        "I64" => Element::Signed(8),
        "F8_E4M3" => Element::F8E4M3,
        "F8_E5M2" => Element::F8E5M2,
        "F16" => Element::F16,
        "BF16" => Element::BF16,
        "F32" => Element::F32,
        "F64" => Element::F64,
        _ => return None,
    })
}

/// A `.safetensors` file, as a header and the tensors' own bytes.
pub fn to_safetensors(mut tensors: Vec<(&str, &Tensor)>) -> Result<Vec<Bytes>, Problem> {
    // The format allows no gaps, so wide elements go first to keep every tensor aligned.
    tensors.sort_by_key(|(_, tensor)| std::cmp::Reverse(tensor.dtype().size()));
    let mut end = 0;
    let members = tensors.iter().map(|(key, tensor)| {
        let dtype = match tensor.dtype() {
            DType::F32 => Dtype::F32,
            DType::F64 => Dtype::F64,
            DType::I32 => Dtype::I32,
            DType::I64 => Dtype::I64,
            DType::U8 => Dtype::U8,
            DType::Bool => Dtype::BOOL,
            DType::F16 => Dtype::F16,
            DType::BF16 => Dtype::BF16,
            DType::I8 => Dtype::I8,
            DType::I16 => Dtype::I16,
            DType::U16 => Dtype::U16,
            DType::U32 => Dtype::U32,
            DType::U64 => Dtype::U64,
        };
        let shape = tensor.shape().iter().map(|&extent| extent as usize).collect();
        let start = end;
        end += tensor.bytes().len();
        (key.to_string(), TensorInfo { dtype, shape, data_offsets: (start, end) })
    });
    let metadata = Metadata::new(None, members.collect()).map_err(|error| error.to_string())?;
    if metadata.tensors().len() < tensors.len() {
        return Err("two results have the same name".into());
    }
    let mut header = serde_json::to_vec(&metadata).map_err(|error| error.to_string())?;
    header.resize(header.len().next_multiple_of(LENGTH_BYTES), b' ');
    let header = [&(header.len() as u64).to_le_bytes()[..], &header].concat();
    Ok([header.into()].into_iter().chain(tensors.iter().map(|(_, tensor)| tensor.bytes().clone())).collect())
}
