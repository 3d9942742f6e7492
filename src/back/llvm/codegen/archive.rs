//! A static library of one object file, whose pieces are not copied.

use crate::back::llvm::Pieces;
use crate::diagnostics::{Code, Diagnostic, Span};

pub const MAGIC: &str = "!<arch>\n";
const HEADER_SIZE: usize = 60;

/// The header has ten digits for a member's size.
const MAX_SIZE: usize = 9_999_999_999;

/// `symbols` are those that the object defines for others. GNU ld needs their index.
pub fn archive(object: Pieces, symbols: &[String]) -> Result<Pieces, Diagnostic> {
    let size = object.size();
    if size > MAX_SIZE {
        return Err(Diagnostic::error(Code::LIMIT, Span::NONE, "a static library must be smaller than 10 GB"));
    }
    let names: Vec<u8> = symbols.iter().flat_map(|name| name.bytes().chain([0])).collect();
    let index_size = (4 + 4 * symbols.len() + names.len()).next_multiple_of(2);
    let member = MAGIC.len() + HEADER_SIZE + index_size;

    let mut front = format!("{MAGIC}{}", header("/", index_size)).into_bytes();
    front.extend((symbols.len() as u32).to_be_bytes());
    front.extend((member as u32).to_be_bytes().repeat(symbols.len()));
    front.extend(names);
    front.resize(member, 0);
    front.extend(header("mind.o/", size).bytes());
    let mut archive = Pieces::of(front);
    let start = archive.add(object.iter(), 1);
    archive.add([&"\n".repeat(size % 2).into()], 1);
    archive.evidence = object.evidence.as_ref().map(|section| start + section.start..start + section.end);
    Ok(archive)
}

/// With no date and no owner, so that builds are reproducible.
fn header(name: &str, size: usize) -> String {
    format!("{name:<16}{:<12}{:<6}{:<6}{:<8}{size:<10}`\n", 0, 0, 0, 644)
}
