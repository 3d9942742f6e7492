//! The names under which a linker knows a library.

use crate::diagnostics::Diagnostic;
use crate::forms::symbols::Names;
use inkwell::module::{Linkage, Module};
use std::fmt::Write;

/// Gives the exported functions their prefix, in the module and in `exports`.
pub fn rename(module: &Module, exports: &mut [String], names: Names) -> Result<(), Diagnostic> {
    if names.prefix == Names::DEFAULT_PREFIX {
        return Ok(());
    }
    let function = |name: &str| module.get_function(name).map(|function| function.as_global_value());
    let exported = Vec::from_iter(exports.iter().map(|name| function(name).expect("exports are never dropped")));
    // One's new name may be another's old one.
    exported.iter().for_each(|function| function.set_name(""));
    for (name, exported) in exports.iter_mut().zip(exported) {
        *name = names.rename(name);
        match function(name).or_else(|| module.get_global(name)) {
            Some(other) if other.get_linkage() == Linkage::External => {
                let error = Diagnostic::plain(format!("`{name}` is a function of the C library, which this one calls"));
                return Err(error.help("choose another `--prefix`"));
            }
            Some(other) => other.set_name(&format!("{name}.own")),
            None => {}
        }
        exported.set_name(name);
    }
    Ok(())
}

/// How many bits of two libraries' identities are compared.
const COMPARED_BITS: usize = 32;

/// Hidden symbols that make a linker take a second static library with the same entry, and so report the clash.
/// Left to itself, it stops at the first library that has a name.
///
/// The header asks for the anchor. For callers without it, each entry has two symbols for each bit of the library's
/// identity: the one for the bit's value is defined, and the other is common. GNU ld takes any member of an archive
/// that defines a common symbol, and one does exactly if it has that entry and differs in that bit.
#[derive(Default)]
pub struct Markers {
    pub defined: Vec<String>,
    common: Vec<String>,
}

impl Markers {
    pub fn new<'a>(entries: impl Iterator<Item = &'a str>, names: Names) -> Markers {
        let mut markers = Markers { defined: Vec::from_iter(names.anchor()), common: Vec::new() };
        let Some(identity) = names.identity else { return markers };
        for entry in entries {
            for position in 0..COMPARED_BITS {
                let bit = identity[position / 8] >> (position % 8) & 1;
                let symbol = |value| format!("{}_{entry}.{position}.{value}", names.prefix);
                markers.defined.push(symbol(bit));
                markers.common.push(symbol(1 - bit));
            }
        }
        markers
    }

    pub fn assembly(&self) -> String {
        if self.defined.is_empty() {
            return String::new();
        }
        let mut text = String::from(".pushsection .rodata.mind.markers,\"a\",@progbits\n");
        for symbol in &self.defined {
            let _ = writeln!(text, ".globl \"{symbol}\"\n.hidden \"{symbol}\"\n\"{symbol}\":");
        }
        text += ".byte 0\n.popsection\n";
        for symbol in &self.common {
            let _ = writeln!(text, ".comm \"{symbol}\",1,1\n.hidden \"{symbol}\"");
        }
        text
    }
}
