//! Files of several named arrays: `.safetensors` and `.npz`.

use super::array::{Array, Element};
use super::{Problem, npy};
use crate::ir::{DType, Tensor};
use bytes::Bytes;
use safetensors::tensor::{Metadata, TensorInfo};
use safetensors::{Dtype, SafeTensorError, SafeTensors};
use std::collections::BTreeMap;
use std::io::{Cursor, Read};
use zip::ZipArchive;

/// The size of the number in front of a safetensors header, and what that header is padded to.
const LENGTH_BYTES: usize = 8;

/// An array is decoded only when it is asked for, so the others may be of any type.
pub enum Archive {
    Safetensors { data: Bytes, members: BTreeMap<String, TensorInfo> },
    Npz { zip: ZipArchive<Cursor<Bytes>>, members: BTreeMap<String, usize> },
}

impl Archive {
    pub fn safetensors(contents: &Bytes) -> Result<Archive, Problem> {
        use SafeTensorError::{HeaderTooSmall, InvalidHeaderLength, MetadataIncompleteBuffer};
        let (length, metadata) = SafeTensors::read_metadata(contents).map_err(|error| match error {
            HeaderTooSmall | InvalidHeaderLength => "the file is cut short in its header".into(),
            MetadataIncompleteBuffer => "the file is cut short, or longer than its header says".into(),
            _ if contents.starts_with(b"version https://git-lfs") => {
                "it is a Git LFS pointer: run `git lfs pull`".into()
            }
            _ => format!("it is not a valid .safetensors file: {error}"),
        })?;
        let members = metadata.tensors().into_iter().map(|(key, info)| (key, info.clone())).collect();
        Ok(Archive::Safetensors { data: contents.slice(LENGTH_BYTES + length..), members })
    }

    pub fn npz(contents: &Bytes) -> Result<Archive, Problem> {
        let zip = ZipArchive::new(Cursor::new(contents.clone()));
        let zip = zip.map_err(|error| format!("the .npz file is cut short or damaged: {error}"))?;
        let key = |index| Some((zip.name_for_index(index)?.strip_suffix(".npy")?.to_owned(), index));
        let members: BTreeMap<_, _> = (0..zip.len()).filter_map(key).collect();
        if members.is_empty() {
            return Err("this zip file holds no .npy arrays: save it as .npz, .safetensors or CSV".into());
        }
        Ok(Archive::Npz { zip, members })
    }

    pub fn keys(&self) -> Vec<&str> {
        match self {
            Archive::Safetensors { members, .. } => members.keys().map(String::as_str).collect(),
            Archive::Npz { members, .. } => members.keys().map(String::as_str).collect(),
        }
    }

    pub fn contains(&self, key: &str) -> bool {
        match self {
            Archive::Safetensors { members, .. } => members.contains_key(key),
            Archive::Npz { members, .. } => members.contains_key(key),
        }
    }

    /// The archive [contains](Archive::contains) the key.
    pub fn read(&mut self, key: &str) -> Result<Array, Problem> {
        match self {
            Archive::Safetensors { data, members } => {
                let TensorInfo { dtype, shape, data_offsets: (start, end) } = &members[key];
                Ok(Array {
                    element: element(*dtype).ok_or_else(|| format!("elements of type {dtype} cannot be read"))?,
                    shape: shape.iter().map(|&extent| extent as u64).collect(),
                    big_endian: false,
                    column_major: false,
                    data: data.slice(start..end),
                })
            }
            Archive::Npz { zip, members } => {
                let mut contents = Vec::new();
                let mut member = zip.by_index(members[key]).map_err(|error| error.to_string())?;
                member.read_to_end(&mut contents).map_err(|error| format!("the data is damaged: {error}"))?;
                npy::read(&contents.into())
            }
        }
    }
}

fn element(dtype: Dtype) -> Option<Element> {
    Some(match dtype {
        Dtype::BOOL => Element::Bool,
        Dtype::U8 | Dtype::U16 | Dtype::U32 | Dtype::U64 => Element::Unsigned(dtype.bitsize() / 8),
        Dtype::I8 | Dtype::I16 | Dtype::I32 | Dtype::I64 => Element::Signed(dtype.bitsize() / 8),
        Dtype::F16 => Element::F16,
        Dtype::BF16 => Element::BF16,
        Dtype::F32 => Element::F32,
        Dtype::F64 => Element::F64,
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
