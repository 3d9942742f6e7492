//! Writes an image as a static executable.
//!
//! The file and the memory have one layout: the headers, the text, the constants, and then the zeroed data, each
//! group on pages of its own. The pool leads the constants, so that it is near the text however large they are.

use super::image::{Addresses, Image};
use crate::forms::lir::{Contents, GlobalRef};
use object::Endianness;
use object::elf::*;
use object::write::StreamingBuffer;
use object::write::elf::{FileHeader, ProgramHeader, SectionHeader, Sym, Writer};
use std::io::{self, Write};

const BASE: u64 = 0x40_0000;
const PAGE: u64 = 4096;
/// The greatest alignment of a global.
const SECTION_ALIGNMENT: u64 = 64;

struct Section {
    name: &'static str,
    kind: u32,
    flags: u32,
    /// From the start of the file, and from `BASE`.
    start: u64,
    end: u64,
    globals: Vec<GlobalRef>,
}

struct Symbol<'a> {
    name: &'a str,
    binding: u8,
    kind: u8,
    section: usize,
    address: u64,
    size: u64,
}

/// `.text`, `.rodata`, the sections that globals ask for, and `.bss`.
fn lay_out(image: &Image) -> (Vec<Section>, Addresses) {
    let section = |name, kind, flags| Section { name, kind, flags, start: 0, end: 0, globals: Vec::new() };
    let mut constants = vec![section(".rodata", SHT_PROGBITS, SHF_ALLOC)];
    let mut zeroed = section(".bss", SHT_NOBITS, SHF_ALLOC | SHF_WRITE);
    for &id in &image.globals {
        let global = image.module.global(id);
        let name = global.section.unwrap_or(".rodata");
        if let Contents::Zeroed(_) = global.contents {
            zeroed.globals.push(id);
        } else if let Some(section) = constants.iter_mut().find(|section| section.name == name) {
            section.globals.push(id);
        } else {
            constants.push(Section { globals: vec![id], ..section(name, SHT_PROGBITS, SHF_ALLOC) });
        }
    }
    let end = PAGE + image.text_size() as u64;
    let mut sections = vec![Section { start: PAGE, end, ..section(".text", SHT_PROGBITS, SHF_ALLOC | SHF_EXECINSTR) }];
    let mut addresses = Addresses::new(image.module, BASE + PAGE, BASE + end.next_multiple_of(PAGE));
    for mut section in constants.into_iter().chain([zeroed]) {
        let previous = &sections[sections.len() - 1];
        section.start =
            previous.end.next_multiple_of(if previous.flags == section.flags { SECTION_ALIGNMENT } else { PAGE });
        section.end = section.start + if sections.len() == 1 { image.pool_size() as u64 } else { 0 };
        for &id in &section.globals {
            let global = image.module.global(id);
            let start = section.end.next_multiple_of(global.align.max(1).into());
            addresses.globals[id.0 as usize] = BASE + start;
            section.end = start + global.size();
        }
        sections.push(section);
    }
    (sections, addresses)
}

pub fn section(image: &Image, name: &str) -> Option<std::ops::Range<usize>> {
    let found = lay_out(image).0.into_iter().find(|section| section.name == name);
    found.map(|section| section.start as usize..section.end as usize)
}

fn segments(sections: &[Section]) -> Vec<ProgramHeader> {
    let load = |p_flags, start, end, in_file: bool| ProgramHeader {
        p_type: PT_LOAD,
        p_flags,
        p_offset: if in_file { start } else { 0 },
        p_vaddr: BASE + start,
        p_paddr: BASE + start,
        p_filesz: if in_file { end - start } else { 0 },
        p_memsz: end - start,
        p_align: PAGE,
    };
    let mut segments = vec![load(PF_R, 0, PAGE, true)];
    for group in sections.chunk_by(|a, b| a.flags == b.flags) {
        let has = |section_flag, segment_flag| if group[0].flags & section_flag != 0 { segment_flag } else { 0 };
        let flags = PF_R | has(SHF_WRITE, PF_W) | has(SHF_EXECINSTR, PF_X);
        segments.push(load(flags, group[0].start, group[group.len() - 1].end, group[0].kind != SHT_NOBITS));
    }
    segments.retain(|segment| segment.p_memsz > 0);
    let stack = load(PF_R | PF_W, 0, 0, false);
    segments.push(ProgramHeader { p_type: PT_GNU_STACK, p_vaddr: 0, p_paddr: 0, p_align: 16, ..stack });
    segments
}

/// The local ones come first, as ELF demands.
fn symbols<'a>(image: &Image<'a>, sections: &[Section], addresses: &Addresses) -> Vec<Symbol<'a>> {
    let functions = image.placed.iter().map(|function| Symbol {
        name: function.name,
        binding: if function.exported { STB_GLOBAL } else { STB_LOCAL },
        kind: STT_FUNC,
        section: 0,
        address: addresses.text + function.range.start as u64,
        size: function.range.len() as u64,
    });
    let mut symbols: Vec<Symbol> = functions.collect();
    for (section, Section { globals, .. }) in sections.iter().enumerate() {
        symbols.extend(globals.iter().map(|id| {
            let (global, address) = (image.module.global(*id), addresses.globals[id.0 as usize]);
            Symbol { name: &global.name, binding: STB_LOCAL, kind: STT_OBJECT, section, address, size: global.size() }
        }));
    }
    symbols.sort_by_key(|symbol| symbol.binding != STB_LOCAL);
    symbols
}

pub fn write<'a>(image: &Image<'a>, out: &mut dyn Write) -> io::Result<()> {
    assert!(image.module.start.is_some() && image.imports.is_empty(), "an executable has a start and no imports");
    let (sections, addresses) = lay_out(image);
    let (segments, symbols) = (segments(&sections), symbols(image, &sections, &addresses));
    let mut buffer = StreamingBuffer::new(out);
    let mut writer = Writer::new(Endianness::Little, true, &mut buffer);

    writer.reserve_file_header();
    writer.reserve_program_headers(segments.len() as u32);
    let file_end = sections[sections.len() - 2].end as usize;
    writer.reserve_until(file_end);
    let reserve_section =
        |section: &Section| (writer.add_section_name(section.name.as_bytes()), writer.reserve_section_index());
    let section_ids: Vec<_> = sections.iter().map(reserve_section).collect();
    let reserve_symbol = |symbol: &Symbol<'a>| {
        writer.reserve_symbol_index(Some(section_ids[symbol.section].1));
        writer.add_string(symbol.name.as_bytes())
    };
    let symbol_names: Vec<_> = symbols.iter().map(reserve_symbol).collect();
    writer.reserve_symtab_section_index();
    writer.reserve_strtab_section_index();
    writer.reserve_shstrtab_section_index();
    writer.reserve_symtab();
    writer.reserve_strtab();
    writer.reserve_shstrtab();
    writer.reserve_section_headers();

    let header = FileHeader {
        os_abi: 0,
        abi_version: 0,
        e_type: ET_EXEC,
        e_machine: EM_X86_64,
        e_entry: addresses.text,
        e_flags: 0,
    };
    writer.write_file_header(&header).map_err(io::Error::other)?;
    writer.write_align_program_headers();
    segments.iter().for_each(|segment| writer.write_program_header(segment));
    write_contents(&mut writer, image, &sections, &addresses);
    writer.pad_until(file_end);

    writer.write_null_symbol();
    for (symbol, name) in symbols.iter().zip(symbol_names) {
        writer.write_symbol(&Sym {
            name: Some(name),
            section: Some(section_ids[symbol.section].1),
            st_info: symbol.binding << 4 | symbol.kind,
            st_other: STV_DEFAULT,
            st_shndx: 0,
            st_value: symbol.address,
            st_size: symbol.size,
        });
    }
    writer.write_strtab();
    writer.write_shstrtab();
    writer.write_null_section_header();
    for (section, (name, _)) in sections.iter().zip(section_ids) {
        writer.write_section_header(&SectionHeader {
            name: Some(name),
            sh_type: section.kind,
            sh_flags: section.flags.into(),
            sh_addr: BASE + section.start,
            sh_offset: section.start.min(file_end as u64),
            sh_size: section.end - section.start,
            sh_link: 0,
            sh_info: 0,
            sh_addralign: SECTION_ALIGNMENT,
            sh_entsize: 0,
        });
    }
    writer.write_symtab_section_header(1 + symbols.partition_point(|symbol| symbol.binding == STB_LOCAL) as u32);
    writer.write_strtab_section_header();
    writer.write_shstrtab_section_header();
    buffer.result()
}

fn write_contents(writer: &mut Writer, image: &Image, sections: &[Section], addresses: &Addresses) {
    let mut write_at = |address: u64, bytes: &[u8]| {
        writer.pad_until((address - BASE) as usize);
        writer.write(bytes);
    };
    write_at(addresses.text, &image.link(addresses));
    write_at(addresses.pool, &image.pool_bytes());
    for id in sections.iter().flat_map(|section| &section.globals) {
        if let Contents::Constant(pieces) = &image.module.global(*id).contents {
            pieces.iter().fold(addresses.globals[id.0 as usize], |address, piece| {
                write_at(address, piece);
                address + piece.len() as u64
            });
        }
    }
}
