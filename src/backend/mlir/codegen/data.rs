//! Gets big constants into an object file without copying them.
//!
//! LLVM writes a section of one byte for each, with the symbol at its start. The constants are then laid behind the
//! file, and the section headers are pointed at them.

use crate::backend::mlir::llvm::Detached;
use bytes::Bytes;
use object::elf::{self, FileHeader64, SectionHeader64};
use object::read::elf::FileHeader;
use object::{LittleEndian as LE, pod};
use rustc_hash::FxHashMap;
use std::fmt::Write;

/// Above this, x86-64 data goes into "large" sections, which linkers keep out of the 2 GiB that code can reach.
const MAX_NEAR_BYTES: usize = 1 << 30;

/// Every constant without a section of its own shares this one.
const SHARED_SECTION: &str = ".rodata.mind";

const ALIGN: usize = 64;
static PADDING: [u8; ALIGN] = [0; ALIGN];

/// Laid out: what each section holds, and the section and the offset of each constant.
struct Layout {
    sections: FxHashMap<&'static str, Pieces>,
    places: Vec<(&'static str, usize)>,
}

#[derive(Default)]
struct Pieces {
    list: Vec<Bytes>,
    size: usize,
}

impl Pieces {
    /// Gives the offset.
    fn add(&mut self, pieces: &[Bytes], align: usize) -> usize {
        let offset = self.size.next_multiple_of(align);
        self.list.push(Bytes::from_static(&PADDING[..offset - self.size]));
        self.list.extend_from_slice(pieces);
        self.size = offset + pieces.iter().map(Bytes::len).sum::<usize>();
        offset
    }
}

fn lay_out(constants: &[Detached]) -> Layout {
    let mut sections = FxHashMap::<_, Pieces>::default();
    let place = |constant: &Detached| {
        let section = constant.section.unwrap_or(SHARED_SECTION);
        (section, sections.entry(section).or_default().add(&constant.pieces, constant.align.max(1) as usize))
    };
    let places = constants.iter().map(place).collect();
    Layout { sections, places }
}

/// The assembly that defines the constants' symbols, for the module that declares them.
pub fn reserve_sections(constants: &[Detached]) -> String {
    let mut text = String::new();
    let mut opened = Vec::new();
    for (constant, (section, offset)) in constants.iter().zip(lay_out(constants).places) {
        let start = format!("\".Lstart{section}\"");
        if !opened.contains(&section) {
            opened.push(section);
            let flags = if constant.section.is_some() { "aR" } else { "a" };
            let _ = writeln!(text, ".pushsection {section},\"{flags}\",@progbits\n.balign {ALIGN}");
            let _ = writeln!(text, "{start}:\n.byte 0\n.popsection");
        }
        let _ = writeln!(text, ".set {}, {start} + {offset}", constant.symbol);
    }
    text
}

/// The pieces of the complete object file.
pub fn fill_sections(mut object: Vec<u8>, constants: &[Detached]) -> Vec<Bytes> {
    let mut sections = lay_out(constants).sections;
    let header = FileHeader64::<LE>::parse(&*object).expect("LLVM writes ELF");
    let table = header.sections(LE, &*object).expect("LLVM writes sections");
    let names = table.iter().map(|section| str::from_utf8(table.section_name(LE, section).ok()?).ok());
    let is_large = header.e_machine(LE) == elf::EM_X86_64
        && sections.values().map(|section| section.size).sum::<usize>() > MAX_NEAR_BYTES;
    let contents = Vec::from_iter(names.map(|name| sections.remove(name?)));
    let table_offset = header.e_shoff(LE) as usize;

    let mut file = Pieces { list: Vec::new(), size: object.len() };
    let (headers, _) = pod::slice_from_bytes_mut::<SectionHeader64<LE>>(&mut object[table_offset..], contents.len())
        .expect("the table was read above");
    for (header, contents) in headers.iter_mut().zip(contents) {
        let Some(contents) = contents else { continue };
        header.sh_offset.set(LE, file.add(&contents.list, ALIGN) as u64);
        header.sh_size.set(LE, contents.size as u64);
        if is_large {
            const SHF_X86_64_LARGE: u64 = 0x1000_0000;
            header.sh_flags.set(LE, header.sh_flags.get(LE) | SHF_X86_64_LARGE);
        }
    }
    std::iter::once(object.into()).chain(file.list).filter(|piece| !piece.is_empty()).collect()
}
