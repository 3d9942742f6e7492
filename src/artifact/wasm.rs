//! Finds the evidence in a WebAssembly module. A custom section has the number of its data segment.

use super::elf::SECTION;
use super::wire::Parsed;
use crate::diagnostics::Diagnostic;
use bytes::Bytes;
use wasmparser::{Parser, Payload};

pub const MAGIC: &[u8] = b"\0asm";

pub fn evidence(file: &Bytes) -> Parsed<Bytes> {
    let found = find(file).map_err(|error| Diagnostic::plain(format!("the WebAssembly module is damaged: {error}")))?;
    let lacking = || Diagnostic::plain(format!("it is unattested and holds no module: it has no `{SECTION}` section"));
    found.filter(|segment| !segment.is_empty()).map(|segment| file.slice_ref(segment)).ok_or_else(lacking)
}

fn find(file: &[u8]) -> wasmparser::Result<Option<&[u8]>> {
    let (mut segments, mut number) = (None, None);
    for payload in Parser::new(0).parse_all(file) {
        match payload? {
            Payload::DataSection(section) => segments = Some(section),
            Payload::CustomSection(section) if section.name() == SECTION => {
                number = section.data().try_into().ok().map(u32::from_le_bytes)
            }
            _ => {}
        }
    }
    let segment = segments.zip(number).and_then(|(segments, number)| segments.into_iter().nth(number as usize));
    Ok(segment.transpose()?.map(|segment| segment.data))
}
