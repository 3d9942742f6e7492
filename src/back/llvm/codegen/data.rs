//! Gets big constants into an object file without copying them.
//!
//! LLVM writes a section of one byte for each, with the symbol at its start. The constants are then laid behind the
//! file, and the section headers are pointed at them.

use crate::artifact::elf::{LARGE_SECTION, PLACES_SECTION, SECTION};
use crate::back::llvm::Pieces;
use crate::back::llvm::dialect::Detached;
use crate::target::Arch;
use bytes::Bytes;
use object::elf::{FileHeader64, SectionHeader64};
use object::read::elf::FileHeader;
use object::{LittleEndian as LE, pod};
use rustc_hash::FxHashMap;
use std::fmt::Write;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Binary {
    Executable,
    Object,
    Static,
    Shared,
}

/// Above this, x86-64 data goes into "large" sections, which linkers keep out of the 2 GiB that code can reach.
/// A host may link many libraries, so each takes little of that.
const MAX_NEAR_BYTES: usize = 16 << 20;

/// Every constant without a section of its own shares one of these.
const SHARED_SECTION: &str = ".rodata.mind";
const LARGE_SHARED_SECTION: &str = ".lrodata.mind";

const ALIGN: usize = Pieces::MAX_ALIGNMENT;

/// Laid out: what each section holds, and the section and the offset of each constant.
struct Layout {
    sections: FxHashMap<&'static str, Pieces>,
    places: Vec<(&'static str, usize)>,
    is_large: bool,
}

fn lay_out(constants: &[Detached], arch: Arch, kind: Binary) -> Layout {
    let size: usize = constants.iter().flat_map(|constant| &constant.pieces).map(Bytes::len).sum();
    let is_large = arch == Arch::X86_64 && size > MAX_NEAR_BYTES;
    // Our own linker knows a large section by its flag, but GNU ld only by its name.
    let has_large_names = is_large && matches!(kind, Binary::Object | Binary::Static);
    let mut sections = FxHashMap::<_, Pieces>::default();
    let place = |constant: &Detached| {
        let section = match (constant.section, has_large_names) {
            (Some(SECTION), true) => LARGE_SECTION,
            (Some(section), _) => section,
            (None, true) => LARGE_SHARED_SECTION,
            (None, false) => SHARED_SECTION,
        };
        (section, sections.entry(section).or_default().add(&constant.pieces, constant.align.max(1) as usize))
    };
    let places = constants.iter().map(place).collect();
    Layout { sections, places, is_large }
}

/// The assembly that defines the constants' symbols, for the module that declares them.
pub fn reserve_sections(constants: &[Detached], arch: Arch, kind: Binary) -> String {
    let layout = lay_out(constants, arch, kind);
    let mut text = String::new();
    let mut opened = Vec::new();
    for (constant, (section, offset)) in constants.iter().zip(layout.places) {
        let start = format!("\".Lstart{section}\"");
        if !opened.contains(&section) {
            opened.push(section);
            let flags = if constant.section.is_some() { "aR" } else { "a" };
            let _ = writeln!(text, ".pushsection {section},\"{flags}\",@progbits\n.balign {ALIGN}");
            let _ = writeln!(text, "{start}:\n.byte 0\n.popsection");
        }
        if section == LARGE_SECTION {
            let size = layout.sections[section].size();
            let _ = writeln!(text, ".pushsection {PLACES_SECTION},\"R\",@progbits\n.quad {start}, {size}\n.popsection");
        }
        let _ = writeln!(text, ".set {}, {start} + {offset}", constant.symbol);
    }
    text
}

/// The complete object file.
pub fn fill_sections(mut object: Vec<u8>, constants: &[Detached], arch: Arch, kind: Binary) -> Pieces {
    let Layout { mut sections, is_large, .. } = lay_out(constants, arch, kind);
    let header = FileHeader64::<LE>::parse(&*object).expect("LLVM writes ELF");
    let table = header.sections(LE, &*object).expect("LLVM writes sections");
    let names = table.iter().map(|section| str::from_utf8(table.section_name(LE, section).ok()?).ok());
    let contents = Vec::from_iter(names.map(|name| sections.remove_entry(name?)));
    let (table_offset, end) = (header.e_shoff(LE) as usize, object.len().next_multiple_of(ALIGN));

    let (mut data, mut evidence) = (Pieces::default(), None);
    let (headers, _) = pod::slice_from_bytes_mut::<SectionHeader64<LE>>(&mut object[table_offset..], contents.len())
        .expect("the table was read above");
    for (header, contents) in headers.iter_mut().zip(contents) {
        let Some((name, contents)) = contents else { continue };
        let offset = end + data.add(contents.iter(), ALIGN);
        header.sh_offset.set(LE, offset as u64);
        header.sh_size.set(LE, contents.size() as u64);
        if is_large {
            const SHF_X86_64_LARGE: u64 = 0x1000_0000;
            header.sh_flags.set(LE, header.sh_flags.get(LE) | SHF_X86_64_LARGE);
        }
        if [SECTION, LARGE_SECTION].contains(&name) {
            evidence = Some(offset..offset + contents.size());
        }
    }
    let mut file = Pieces::of(object);
    file.add(data.iter(), ALIGN);
    file.evidence = evidence;
    file
}
