//! Describes an entry to the runtime, in the layout of `runtime/signature.mind`.

use super::abi::{Entry, slot_words};
use crate::ir::{Dim, DimOp, Port, Signature};

/// The values of `Dim.kind`, by their names in the runtime.
pub const DIM_KINDS: [&str; 8] =
    ["DIM_CONST", "DIM_NAME", "DIM_UNKNOWN", "DIM_ADD", "DIM_SUB", "DIM_MUL", "DIM_DIV", "DIM_MAX"];
const TABLE_WORDS: usize = 8;
const PORT_WORDS: usize = 8;
/// Far more than any machine maps, and small enough for the runtime to add to.
const MOST_STACK: u64 = 1 << 46;

/// As in the source: `f32`, or `Tensor<f32, [n, 3]>`.
pub fn type_text(signature: &Signature, port: &Port) -> String {
    let extents: Vec<String> = port.shape.iter().map(|dim| dim.display(&signature.dims).to_string()).collect();
    if extents.is_empty() {
        port.dtype.to_string()
    } else {
        format!("Tensor<{}, [{}]>", port.dtype, extents.join(", "))
    }
}

/// 0 for an entry that does not recurse.
pub fn recursion_stack(entry: &Entry) -> i64 {
    entry.recursion_stack.map_or(0, |bytes| bytes.clamp(1, MOST_STACK) as i64)
}

/// A result that the library allocates has a second one, for its extents.
pub fn c_arguments(port: &Port) -> usize {
    1 + usize::from(port.depends_on_data())
}

pub fn encode(entry: &Entry) -> Vec<u8> {
    let signature = &entry.signature;
    let ports: Vec<&Port> = signature.params.iter().chain(&signature.results).collect();
    let slot_bytes = |ports: &[Port]| ports.iter().map(|port| 8 * slot_words(port) as i64).sum::<i64>();
    let mut table = Table(vec![0; TABLE_WORDS + PORT_WORDS * ports.len()]);
    let names: Vec<i64> = signature.dims.iter().map(|name| table.text(name)).collect();
    let head: [i64; TABLE_WORDS] = [
        names.len() as i64,
        signature.params.len() as i64,
        signature.params.len() as i64 - i64::from(signature.params.last().is_some_and(Port::is_seed)),
        ports.len() as i64,
        slot_bytes(&signature.params) + slot_bytes(&signature.results),
        slot_bytes(&signature.params),
        recursion_stack(entry),
        table.append(names),
    ];
    table.0[..TABLE_WORDS].copy_from_slice(&head);
    let (mut slot, mut argument) = (0, signature.dims.len());
    for (index, port) in ports.into_iter().enumerate() {
        let shape: Vec<i64> = port.shape.iter().flat_map(|dim| table.dim(dim)).collect();
        let words: [i64; PORT_WORDS] = [
            port.dtype as i64,
            port.shape.len() as i64,
            slot,
            table.text(&port.path),
            table.text(&type_text(signature, port)),
            table.append(shape),
            argument as i64,
            port.depends_on_data().into(),
        ];
        table.0[TABLE_WORDS + PORT_WORDS * index..][..PORT_WORDS].copy_from_slice(&words);
        slot += 8 * slot_words(port) as i64;
        argument += c_arguments(port);
    }
    table.0.into_iter().flat_map(i64::to_le_bytes).collect()
}

struct Table(Vec<i64>);

impl Table {
    /// Gives their offset in bytes.
    fn append(&mut self, words: impl IntoIterator<Item = i64>) -> i64 {
        let offset = 8 * self.0.len() as i64;
        self.0.extend(words);
        offset
    }

    fn text(&mut self, text: &str) -> i64 {
        let padded = [text.as_bytes(), &[0; 8]].concat();
        self.append(padded.as_chunks().0.iter().copied().map(i64::from_le_bytes))
    }

    fn dim(&mut self, dim: &Dim) -> [i64; 3] {
        let (kind, first, second) = match dim {
            Dim::Const(value) => ("DIM_CONST", *value, 0),
            Dim::Name(index) => ("DIM_NAME", *index as i64, 0),
            Dim::Unknown => ("DIM_UNKNOWN", 0, 0),
            Dim::Binary(op, a, b) => {
                let kind = match op {
                    DimOp::Add => "DIM_ADD",
                    DimOp::Sub => "DIM_SUB",
                    DimOp::Mul => "DIM_MUL",
                    DimOp::Div => "DIM_DIV",
                    DimOp::Max => "DIM_MAX",
                };
                let (a, b) = (self.dim(a), self.dim(b));
                (kind, self.append(a), self.append(b))
            }
        };
        [DIM_KINDS.iter().position(|&name| name == kind).expect("every kind is listed") as i64, first, second]
    }
}
