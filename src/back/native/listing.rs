//! Shows an image as assembly, by decoding the very bytes that would run.

use super::encode::RelocationKind;
use super::image::{Addresses, Image};
use super::machine::Symbol;
use crate::forms::lir::Contents;
use iced_x86::{Decoder, DecoderOptions, Formatter, Instruction, IntelFormatter, MemorySizeOptions, OpKind};
use iced_x86::{SymbolResolver, SymbolResult};
use std::collections::BTreeMap;
use std::fmt::Write;
use std::rc::Rc;

const POOL: u64 = 1 << 30;

#[derive(Default)]
struct Names {
    /// The functions, the targets of jumps and the entries of the pool.
    places: BTreeMap<u64, String>,
    /// By the end of the instruction that has this symbol's address as its immediate.
    immediates: BTreeMap<u64, String>,
}

struct Resolver(Rc<Names>);

impl SymbolResolver for Resolver {
    fn symbol(
        &mut self,
        at: &Instruction,
        _: u32,
        operand: Option<u32>,
        address: u64,
        _: u32,
    ) -> Option<SymbolResult<'_>> {
        let name = match at.op_kind(operand?) {
            OpKind::Immediate64 => self.0.immediates.get(&at.next_ip()),
            OpKind::NearBranch64 => self.0.places.get(&address),
            OpKind::Memory if at.is_ip_rel_memory_operand() => self.0.places.get(&address),
            _ => None,
        };
        name.map(|name| SymbolResult::with_str(address, name))
    }
}

fn names(image: &Image, functions: &[Vec<Instruction>]) -> Names {
    let mut names = Names::default();
    let branches = functions.iter().flatten().filter(|instruction| instruction.op0_kind() == OpKind::NearBranch64);
    names.places.extend(branches.map(|branch| (branch.near_branch64(), String::new())));
    names.places.extend(image.placed.iter().map(|function| (function.range.start as u64, function.name.to_string())));
    for (number, name) in names.places.values_mut().filter(|name| name.is_empty()).enumerate() {
        *name = format!(".L{number}");
    }
    names
        .places
        .extend(image.pool.values().enumerate().map(|(entry, &offset)| (POOL + offset as u64, format!(".C{entry}"))));
    for relocation in image.relocations() {
        let name = match relocation.kind {
            RelocationKind::Absolute(Symbol::Function(function)) => &image.module.function(function).name,
            RelocationKind::Absolute(Symbol::Global(global)) => &image.module.global(global).name,
            _ => continue,
        };
        names.immediates.insert(relocation.offset as u64 + 8, name.clone());
    }
    names
}

fn formatter(names: Rc<Names>) -> IntelFormatter {
    let mut formatter = IntelFormatter::with_options(Some(Box::new(Resolver(names))), None);
    let options = formatter.options_mut();
    options.set_space_after_operand_separator(true);
    options.set_space_between_memory_add_operators(true);
    options.set_hex_prefix("0x");
    options.set_hex_suffix("");
    options.set_uppercase_hex(false);
    options.set_show_branch_size(false);
    options.set_use_pseudo_ops(true);
    options.set_rip_relative_addresses(true);
    options.set_memory_size_options(MemorySizeOptions::Minimal);
    formatter
}

pub fn write(image: &Image, out: &mut String) -> std::fmt::Result {
    let text = image.link(&Addresses::new(image.module, 0, POOL));
    let decode = |range: &std::ops::Range<usize>| {
        Decoder::with_ip(64, &text[range.clone()], range.start as u64, DecoderOptions::NONE).into_iter().collect()
    };
    let functions: Vec<Vec<Instruction>> = image.placed.iter().map(|function| decode(&function.range)).collect();
    let names = Rc::new(names(image, &functions));
    let mut formatter = formatter(names.clone());

    writeln!(out, ".text")?;
    for function in &functions {
        writeln!(out)?;
        for instruction in function {
            if let Some(label) = names.places.get(&instruction.ip()) {
                writeln!(out, "{label}:")?;
            }
            out.push_str("    ");
            // A plain byte is a count or a pattern, while the other immediates are numbers.
            let is_signed = instruction.op_kinds().all(|kind| kind != OpKind::Immediate8);
            formatter.options_mut().set_signed_immediate_operands(is_signed);
            formatter.format(instruction, out);
            out.push('\n');
        }
    }
    writeln!(out, "\n.rodata")?;
    for (number, entry) in image.pool.keys().enumerate() {
        let words = entry.bytes().as_chunks().0.iter().map(|word| format!("{:#018x}", u64::from_le_bytes(*word)));
        writeln!(out, ".C{number}: .quad {}", words.collect::<Vec<_>>().join(", "))?;
    }
    for global in image.globals.iter().map(|id| image.module.global(*id)) {
        let kind = if let Contents::Zeroed(_) = global.contents { "zeroed" } else { "constant" };
        writeln!(out, "{}: # {} {kind} bytes", global.name, global.size())?;
    }
    Ok(())
}
