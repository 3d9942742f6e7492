//! A model's tensors, checked against its sizes and stacked layer upon layer.

use crate::data::gguf::{Encoding, Gguf, Member, shown};
use crate::ir::{DType, PANEL, Tensor};
use crate::numerics::blocks::Layout;
use memmap2::MmapMut;
use rustc_hash::FxHashSet;

/// A tensor that has the shape that its place in the model needs.
#[derive(Clone, Copy)]
pub struct Part<'a> {
    member: &'a Member,
    pub encoding: Encoding,
    pub rows: usize,
    /// If not 0, each head of so many rows is taken as its even rows and then its odd ones.
    unzipped: usize,
}

impl Part<'_> {
    /// A rotation of neighbours then becomes one of halves, which suits vectors.
    pub fn unzipped(self, head_size: usize) -> Self {
        Part { unzipped: head_size, ..self }
    }

    fn rows_of(self, bytes: &[u8]) -> impl Iterator<Item = &[u8]> {
        let (length, size) = (bytes.len() / self.rows, self.unzipped);
        let source = move |row: usize| match size {
            0 => row,
            _ => row / size * size + row % (size / 2) * 2 + row % size / (size / 2),
        };
        (0..self.rows).map(move |row| &bytes[source(row) * length..][..length])
    }
}

pub struct Weights<'a> {
    file: &'a Gguf,
    taken: FxHashSet<&'a str>,
    pub constants: Vec<Tensor>,
}

impl<'a> Weights<'a> {
    pub fn new(file: &'a Gguf) -> Weights<'a> {
        Weights { file, taken: FxHashSet::default(), constants: Vec::new() }
    }

    pub fn optional(&mut self, name: &str, shape: &[usize]) -> Result<Option<Part<'a>>, String> {
        let Some((name, member)) = self.file.members.get_key_value(name) else { return Ok(None) };
        let fault = |problem: String| format!("tensor `{name}`: {problem}");
        let encoding = member.encoding().map_err(fault)?;
        if matches!(encoding, Encoding::Plain(dtype) if dtype != DType::F32 && !dtype.is_half()) {
            return Err(fault(format!("weights of type {} are not supported", member.type_name())));
        }
        if !member.shape.iter().copied().eq(shape.iter().map(|&extent| extent as u64)) {
            return Err(fault(format!("it has shape {:?}, and the settings need {shape:?}", member.shape)));
        }
        self.taken.insert(name);
        Ok(Some(Part { member, encoding, rows: shape[0], unzipped: 0 }))
    }

    pub fn required(&mut self, name: &str, shape: &[usize]) -> Result<Part<'a>, String> {
        self.optional(name, shape)?.ok_or_else(|| format!("it lacks the tensor `{name}`"))
    }

    /// A model that ignored a tensor would compute something else.
    pub fn check_all_taken(&self) -> Result<(), String> {
        let left = self.file.members.keys().find(|name| !self.taken.contains(name.as_str()));
        left.map_or(Ok(()), |name| {
            Err(format!("the tensor {} is not supported: the model has no place for it", shown(name)))
        })
    }

    /// Gives how the program names it.
    pub fn constant(&mut self, tensor: Tensor) -> String {
        self.constants.push(tensor);
        format!("w.{}", self.constants.len() - 1)
    }

    /// One `f32` tensor of the layers' vectors, with each layer's parts end to end. `leading` is `[layers]` or `[]`.
    pub fn vectors(&mut self, leading: &[i64], layers: &[Vec<Part>]) -> Result<String, String> {
        let mut data = Vec::new();
        for part in layers.iter().flatten() {
            part.rows_of(self.file.floats(part.member)?.bytes()).for_each(|row| data.extend_from_slice(row));
        }
        let shape = [leading, &[(data.len() / 4 / layers.len()) as i64]].concat();
        Ok(self.constant(Tensor::from_bytes(DType::F32, shape, data.into()).expect("the layers are alike")))
    }

    /// Likewise a `Matrix`, of parts that have one encoding.
    pub fn matrix(&mut self, leading: &[i64], layers: &[Vec<Part>]) -> Result<String, String> {
        let (first, rows) = (layers[0][0], layers[0].iter().map(|part| part.rows).sum::<usize>());
        let columns = first.member.shape[1] as usize;
        let (dtype, shape, layout) = match first.encoding {
            Encoding::Plain(dtype) => (dtype, [rows, columns], None),
            Encoding::Blocks(format) => {
                let panel_bytes = columns / format.length() * format.bytes() * PANEL;
                (DType::U8, [rows.div_ceil(PANEL), panel_bytes], Some(Layout::of(format)))
            }
        };
        let (line, out_of_memory) = (shape[1] * dtype.size(), |error| format!("no memory for the weights: {error}"));
        let mut data = MmapMut::map_anon(layers.len() * shape[0] * line).map_err(out_of_memory)?;
        for (parts, target) in layers.iter().zip(data.chunks_exact_mut(shape[0] * line)) {
            let sources = parts.iter().map(|part| self.file.bytes(part.member)).collect::<Result<Vec<_>, _>>()?;
            for (row, source) in parts.iter().zip(&sources).flat_map(|(part, bytes)| part.rows_of(bytes)).enumerate() {
                match &layout {
                    Some(layout) => layout.interleave(source, &mut target[row / PANEL * line..][..line], row % PANEL),
                    None => target[row * line..][..line].copy_from_slice(source),
                }
            }
        }
        let shape = [leading, &shape.map(|extent| extent as i64)].concat();
        let data = Tensor::from_bytes(dtype, shape, bytes::Bytes::from_owner(data)).expect("it has that shape");
        let format = layout.map_or("None".into(), |layout| format!("{:?}", layout.format.name()));
        Ok(format!("Matrix {{ data: {}, format: {format}, rows: {rows} }}", self.constant(data)))
    }
}
