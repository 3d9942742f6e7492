//! Puts the evidence into an image.

use crate::artifact::elf::SECTION;
use crate::forms::lir::{Contents, Global, Module};
use bytes::Bytes;
use rustc_hash::FxHashMap;

/// A constant that is the very same memory as a piece is not stored again.
pub fn embed(module: &mut Module, pieces: Vec<Bytes>) {
    let mut offsets = FxHashMap::default();
    let mut offset = 0;
    for piece in &pieces {
        offsets.entry((piece.as_ptr(), piece.len())).or_insert(offset);
        offset += piece.len() as u64;
    }
    let contents = Contents::Constant(pieces);
    let evidence =
        module.add_global(Global { name: "mind.evidence".into(), contents, align: 64, section: Some(SECTION) });
    for global in &mut module.globals[..evidence.0 as usize] {
        if let Contents::Constant(own) = &global.contents
            && let [bytes] = &own[..]
            && !bytes.is_empty()
            && let Some(&offset) = offsets.get(&(bytes.as_ptr(), bytes.len()))
        {
            global.contents = Contents::Inside(evidence, offset);
            global.align = global.align.min(1 << (offset | 64).trailing_zeros());
        }
    }
}
