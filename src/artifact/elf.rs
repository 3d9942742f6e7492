//! Finds the evidence in executables, libraries and object files.

use super::wire::Parsed;
use crate::diagnostics::Diagnostic;
use bytes::Bytes;
use object::read::archive::ArchiveFile;
use object::read::elf::ElfFile64;
use object::{Endianness, Object, ObjectSection};

const SECTION: &str = ".mind.evidence";

pub fn is_container(bytes: &[u8]) -> bool {
    bytes.starts_with(&object::elf::ELFMAG) || bytes.starts_with(&object::archive::MAGIC)
}

/// The contents of each evidence section of an ELF file, or of the members of an archive.
pub fn sections(file: &Bytes) -> Parsed<Vec<Bytes>> {
    let found =
        find(file).map_err(|error| Diagnostic::plain(format!("the ELF file or archive is damaged: {error}")))?;
    if found.is_empty() {
        return Err(Diagnostic::plain(format!("it is unattested and holds no module: it has no `{SECTION}` section")));
    }
    // Sections that overlap could make the work many times the file's size.
    if found.iter().map(|section| section.len()).sum::<usize>() > file.len() {
        return Err(Diagnostic::plain(format!("its `{SECTION}` sections overlap")));
    }
    Ok(found.into_iter().map(|section| file.slice_ref(section)).collect())
}

fn find(file: &[u8]) -> object::Result<Vec<&[u8]>> {
    if !file.starts_with(&object::archive::MAGIC) {
        return find_in_elf(file);
    }
    let mut found = Vec::new();
    for member in ArchiveFile::parse(file)?.members() {
        let member = member?.data(file)?;
        if member.starts_with(&object::elf::ELFMAG) {
            // Members are only aligned to two bytes, and the reader wants its headers aligned.
            let aligned = member.to_vec();
            let in_member =
                |section: &[u8]| &member[section.as_ptr().addr() - aligned.as_ptr().addr()..][..section.len()];
            found.extend(find_in_elf(&aligned)?.into_iter().map(in_member));
        }
    }
    Ok(found)
}

fn find_in_elf(file: &[u8]) -> object::Result<Vec<&[u8]>> {
    let elf = ElfFile64::<Endianness>::parse(file)?;
    let named = elf.sections().filter(|section| section.name() == Ok(SECTION));
    named.map(|section| section.data()).filter(|data| !matches!(data, Ok([]))).collect()
}
