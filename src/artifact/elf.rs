//! Finds the evidence in executables, libraries and object files.

use super::wire::Parsed;
use crate::diagnostics::Diagnostic;
use bytes::Bytes;
use object::read::archive::ArchiveFile;
use object::read::elf::ElfFile64;
use object::{Endianness, Object, ObjectSection, ObjectSegment};

pub const SECTION: &str = ".mind.evidence";
/// Its name in an object with much data. A linker merges it with other large sections.
pub const LARGE_SECTION: &str = ".lrodata.mind.evidence";
/// Leads to those that have been merged, with a 64-bit address and size for each.
pub const PLACES_SECTION: &str = ".mind.places";

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Layout {
    Archive,
    Relocatable,
    Linked,
}

pub fn is_container(bytes: &[u8]) -> bool {
    bytes.starts_with(&object::elf::ELFMAG) || bytes.starts_with(&object::archive::MAGIC)
}

/// The contents of each evidence section of an ELF file, or of the members of an archive.
pub fn sections(file: &Bytes) -> Parsed<(Layout, Vec<Bytes>)> {
    let (layout, found) =
        find(file).map_err(|error| Diagnostic::plain(format!("the ELF file or archive is damaged: {error}")))?;
    if found.is_empty() {
        return Err(Diagnostic::plain(format!("it is unattested and holds no module: it has no `{SECTION}` section")));
    }
    // Sections that overlap could make the work many times the file's size.
    if found.iter().map(|section| section.len()).sum::<usize>() > file.len() {
        return Err(Diagnostic::plain(format!("its `{SECTION}` sections overlap")));
    }
    Ok((layout, found.into_iter().map(|section| file.slice_ref(section)).collect()))
}

fn find(file: &[u8]) -> object::Result<(Layout, Vec<&[u8]>)> {
    if !file.starts_with(&object::archive::MAGIC) {
        return find_in_elf(file);
    }
    let mut found = Vec::new();
    for member in ArchiveFile::parse(file)?.members() {
        let member = member?.data(file)?;
        if member.starts_with(&object::elf::ELFMAG) {
            found.extend(find_in_elf(member)?.1);
        }
    }
    Ok((Layout::Archive, found))
}

fn find_in_elf(file: &[u8]) -> object::Result<(Layout, Vec<&[u8]>)> {
    /// No linker makes so many, and each place is looked for in all of them.
    const MAX_SEGMENTS: usize = 64;
    let elf = ElfFile64::<Endianness>::parse(file)?;
    let named = |name| elf.sections().filter(move |section| section.name() == Ok(name)).map(|section| section.data());
    let mut found = named(SECTION).collect::<object::Result<Vec<_>>>()?;
    let segments = Vec::from_iter(elf.segments().take(MAX_SEGMENTS));
    if segments.is_empty() {
        found.extend(named(LARGE_SECTION).collect::<object::Result<Vec<_>>>()?);
    } else if let Some(places) = named(PLACES_SECTION).next() {
        for place in places?.as_chunks::<8>().0.as_chunks::<2>().0 {
            let [address, size] = place.map(u64::from_le_bytes);
            found.extend(segments.iter().find_map(|segment| segment.data_range(address, size).ok()?));
        }
    }
    found.retain(|section| !section.is_empty());
    Ok((if segments.is_empty() { Layout::Relocatable } else { Layout::Linked }, found))
}
