//! Finishes a WebAssembly module: links it, adds its large constants without copying them, and lists its fused calls.

use super::link;
use crate::artifact::elf::SECTION;
use crate::back::llvm::Pieces;
use crate::back::llvm::dialect::{Detached, FUSED_FUNCTIONS};
use crate::diagnostics::{Code, Diagnostic, Span};
use bytes::Bytes;
use prost::encoding::encode_varint;
use std::ops::Range;
use wasmparser::{Operator, Parser, Payload};

/// JavaScript's engines take no larger module.
const MAX_BYTES: u64 = 1 << 30;
const CUSTOM: u8 = 0;
const DATA: u8 = 11;
/// The linker pads a function's number, which leaves room for the instruction that may replace a call.
const CALL_BYTES: usize = 6;

/// What the linker has written.
#[derive(Default)]
struct Linked {
    /// The file up to its data, and that section's segments with their count.
    head: usize,
    segments: Range<usize>,
    count: u32,
    /// For each call of a fused function, twice its offset plus the function's position in their list.
    calls: Vec<u32>,
}

fn size_of(constant: &Detached) -> u64 {
    constant.pieces.iter().map(|piece| piece.len() as u64).sum()
}

fn number(value: u64) -> Vec<u8> {
    let mut bytes = Vec::new();
    encode_varint(value, &mut bytes);
    bytes
}

/// `entries` describes them to the loader.
pub fn wasm_module(object: Vec<u8>, constants: &[Detached], entries: &str) -> Result<Pieces, Diagnostic> {
    let address = |constant: &Detached| constant.address.expect("it has been given one");
    let end = constants.iter().map(|constant| address(constant) + size_of(constant)).max().unwrap_or(1);
    if end + object.len() as u64 > MAX_BYTES {
        let error = Diagnostic::error(Code::LIMIT, Span::NONE, "a WebAssembly module may have at most 1 GiB");
        return Err(error.help("make the weights smaller with `mindc quantize`"));
    }
    let file = link::wasm(&Pieces::of(object), end.next_multiple_of(64))?;
    let linked = read(&file).map_err(|error| Diagnostic::plain(format!("the linker's module is damaged: {error}")))?;

    let mut data = Pieces::of(number(u64::from(linked.count) + constants.len() as u64));
    data.add([&file.slice(linked.segments)], 1);
    let mut evidence = None;
    for (segment, constant) in (linked.count..).zip(constants) {
        // An active segment at `i32.const ADDRESS`. Five bytes spell the address alike with a sign and without.
        let at = (0..5).map(|nth| (address(constant) >> (7 * nth)) as u8 & 0x7f | u8::from(nth < 4) << 7);
        data.add(
            [&Bytes::from_iter([0, 0x41].into_iter().chain(at).chain([0x0b]).chain(number(size_of(constant))))],
            1,
        );
        let start = data.add(&constant.pieces, 1);
        evidence = evidence.or((constant.section == Some(SECTION)).then_some((segment, start..data.size())));
    }
    let mut module = Pieces::of(file.slice(..linked.head));
    let start = add_section(&mut module, DATA, &data);
    let calls = Vec::from_iter(linked.calls.into_iter().flat_map(u32::to_le_bytes));
    let segment = evidence.as_ref().map(|(segment, _)| (SECTION, segment.to_le_bytes().to_vec()));
    for (name, contents) in [("mind.fused", calls), ("mind.entries", entries.into())].into_iter().chain(segment) {
        add_section(
            &mut module,
            CUSTOM,
            &Pieces::of([&number(name.len() as u64), name.as_bytes(), &contents].concat()),
        );
    }
    module.evidence = evidence.map(|(_, range)| start + range.start..start + range.end);
    Ok(module)
}

/// Gives the offset of its contents.
fn add_section(module: &mut Pieces, kind: u8, contents: &Pieces) -> usize {
    module.add([&Bytes::from([vec![kind], number(contents.size() as u64)].concat())], 1);
    module.add(contents.iter(), 1)
}

fn read(file: &[u8]) -> wasmparser::Result<Linked> {
    let (mut linked, mut fused) = (Linked::default(), [None; 2]);
    for payload in Parser::new(0).parse_all(file) {
        match payload? {
            Payload::ExportSection(exports) => {
                for export in exports.into_iter().collect::<Result<Vec<_>, _>>()? {
                    FUSED_FUNCTIONS
                        .iter()
                        .zip(&mut fused)
                        .filter(|(name, _)| **name == export.name)
                        .for_each(|(_, index)| *index = Some(export.index));
                }
            }
            Payload::CodeSectionEntry(body) => {
                let mut operators = body.get_operators_reader()?;
                while !operators.eof() {
                    if let (Operator::Call { function_index }, offset) = operators.read_with_offset()?
                        && let Some(kind) = fused.iter().position(|&index| index == Some(function_index))
                        && operators.original_position() as usize == offset as usize + CALL_BYTES
                    {
                        linked.calls.push(2 * offset as u32 + kind as u32);
                    }
                }
                linked.head = body.range().end as usize;
            }
            Payload::DataSection(segments) => {
                (linked.count, linked.segments) =
                    (segments.count(), segments.original_position() as usize..segments.range().end as usize);
            }
            _ => {}
        }
    }
    Ok(linked)
}
