//! Maps an image into this process.

use super::image::{Addresses, Image};
use crate::forms::lir::{Contents, Global, GlobalRef};
use bytes::Bytes;
use memmap2::{Mmap, MmapMut};
use std::collections::BTreeMap;
use std::ffi::CString;
use std::io;

/// A constant of this size is used where it lies. No instruction needs it aligned.
const SHARED_FROM: usize = 64 << 10;

/// Code that can be called until this is dropped.
pub struct Loaded {
    exports: BTreeMap<String, usize>,
    finalizer: Option<usize>,
    /// The text, and then the pool.
    code: Mmap,
    _constants: Mmap,
    _zeroed: MmapMut,
    _shared: Vec<Bytes>,
}

impl Loaded {
    /// Where an exported function starts.
    pub fn address(&self, name: &str) -> Option<*const u8> {
        self.exports.get(name).map(|offset| self.code[*offset..].as_ptr())
    }
}

impl Drop for Loaded {
    fn drop(&mut self) {
        if let Some(offset) = self.finalizer {
            // SAFETY: a module's finalizer is a C function without parameters, and its code is still mapped.
            unsafe { std::mem::transmute::<*const u8, extern "C" fn()>(self.code[offset..].as_ptr())() }
        }
    }
}

pub fn load(image: &Image) -> io::Result<Loaded> {
    let module = image.module;
    let (pool, pool_offset) = (image.pool_bytes(), image.text_size().next_multiple_of(64));
    let mut code = MmapMut::map_anon((pool_offset + pool.len()).max(1))?;
    let mut addresses = Addresses::new(module, code.as_ptr() as u64, code.as_ptr() as u64 + pool_offset as u64);
    for import in &image.imports {
        addresses.imports[import.0 as usize] = resolve(&module.function(*import).name)?;
    }

    let (mut shared, mut copied, mut zeroed) = (Vec::new(), Vec::new(), Vec::new());
    for &id in &image.globals {
        match &module.global(id).contents {
            Contents::Constant(pieces) if pieces.len() == 1 && pieces[0].len() >= SHARED_FROM => {
                addresses.globals[id.0 as usize] = pieces[0].as_ptr() as u64;
                shared.push(pieces[0].clone());
            }
            Contents::Constant(_) => copied.push((id, module.global(id))),
            _ => zeroed.push((id, module.global(id))),
        }
    }
    let constants = map_globals(&copied, &mut addresses)?.make_read_only()?;
    let zeroed = map_globals(&zeroed, &mut addresses)?;

    code[..image.text_size()].copy_from_slice(&image.link(&addresses));
    code[pool_offset..][..pool.len()].copy_from_slice(&pool);
    let exported = image.placed.iter().filter(|function| function.exported);
    Ok(Loaded {
        exports: exported.map(|function| (function.name.to_string(), function.range.start)).collect(),
        finalizer: module.finalizer.and_then(|finalizer| image.offset_of(finalizer)),
        code: code.make_exec()?,
        _constants: constants,
        _zeroed: zeroed,
        _shared: shared,
    })
}

/// Lays the globals out in new memory, and notes their addresses.
fn map_globals(globals: &[(GlobalRef, &Global)], addresses: &mut Addresses) -> io::Result<MmapMut> {
    let room: u64 = globals.iter().map(|(_, global)| global.size() + u64::from(global.align)).sum();
    let mut memory = MmapMut::map_anon(room.max(1) as usize)?;
    let mut offset: usize = 0;
    for (id, global) in globals {
        offset = offset.next_multiple_of(global.align.max(1) as usize);
        addresses.globals[id.0 as usize] = memory.as_mut_ptr() as u64 + offset as u64;
        let Contents::Constant(pieces) = &global.contents else {
            offset += global.size() as usize;
            continue;
        };
        for piece in pieces {
            memory[offset..][..piece.len()].copy_from_slice(piece);
            offset += piece.len();
        }
    }
    Ok(memory)
}

fn resolve(name: &str) -> io::Result<u64> {
    let symbol = CString::new(name)?;
    // SAFETY: the name ends in a zero, and looking it up runs no code of ours.
    let address = unsafe { libc::dlsym(libc::RTLD_DEFAULT, symbol.as_ptr()) };
    if address.is_null() { Err(io::Error::other(format!("the C library has no `{name}`"))) } else { Ok(address as u64) }
}
