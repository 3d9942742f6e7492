//! Compiles the functions that a module's roots reach, and lays them end to end.

use super::encode::{self, Relocation, RelocationKind, Routine};
use super::machine::{PoolEntry, Symbol};
use super::{allocate, frame, select};
use crate::forms::lir::{self, Contents, FuncRef, GlobalRef, Linkage, Module};
use indexmap::IndexMap;
use rustc_hash::FxBuildHasher;
use std::ops::Range;

const INT3: u8 = 0xCC;

/// A function's place in the text.
pub struct Placed<'a> {
    pub name: &'a str,
    pub exported: bool,
    pub range: Range<usize>,
}

pub struct Image<'a> {
    pub module: &'a Module,
    /// With the entry point first, if the module has one.
    pub placed: Vec<Placed<'a>>,
    /// The globals that are needed, in the module's order.
    pub globals: Vec<GlobalRef>,
    pub imports: Vec<FuncRef>,
    text: Vec<u8>,
    relocations: Vec<Relocation>,
    /// The offset of each vector constant.
    pub pool: IndexMap<PoolEntry, usize, FxBuildHasher>,
    offsets: Vec<Option<usize>>,
}

/// Where the parts of an image go.
pub struct Addresses {
    pub text: u64,
    /// Aligned to 64, and within 2 GiB of the text.
    pub pool: u64,
    /// By position in the module. Those inside another are not looked at.
    pub globals: Vec<u64>,
    /// By position in the module, for the functions that are imported.
    pub imports: Vec<u64>,
}

impl Addresses {
    pub fn new(module: &Module, text: u64, pool: u64) -> Addresses {
        Addresses { text, pool, globals: vec![0; module.globals.len()], imports: vec![0; module.functions.len()] }
    }
}

fn compile(module: &Module, function: &lir::Function) -> Routine {
    let mut body = select::select(module, function);
    allocate::allocate(&mut body);
    frame::finish(&mut body);
    encode::encode(&body)
}

/// The functions that the roots refer to, directly or not.
fn reachable(module: &Module) -> Vec<FuncRef> {
    let all = (0..module.functions.len() as u32).map(FuncRef);
    let exported = all.clone().filter(|function| module.function(*function).linkage == Linkage::Exported);
    let mut pending: Vec<FuncRef> = exported.chain(module.start).chain(module.finalizer).collect();
    let mut reached = vec![false; module.functions.len()];
    while let Some(function) = pending.pop() {
        if !std::mem::replace(&mut reached[function.0 as usize], true) {
            lir::walk(&module.function(function).body, &mut |stmt| pending.extend(stmt.function()));
        }
    }
    all.filter(|function| reached[function.0 as usize]).collect()
}

impl<'a> Image<'a> {
    pub fn build(module: &'a Module) -> Image<'a> {
        let is_imported = |function: &FuncRef| module.function(*function).linkage == Linkage::Imported;
        let (imports, defined): (Vec<FuncRef>, Vec<FuncRef>) = reachable(module).into_iter().partition(is_imported);
        let mut image = Image {
            module,
            placed: Vec::new(),
            globals: Vec::new(),
            imports,
            text: Vec::new(),
            relocations: Vec::new(),
            pool: IndexMap::default(),
            offsets: vec![None; module.functions.len()],
        };
        if let Some(start) = module.start {
            image.append("_start", true, encode::encode(&frame::entry_point(Symbol::Function(start))));
        }
        let mut optimizer = lir::Optimizer::new(module);
        for function in defined {
            let lir::Function { name, linkage, .. } = module.function(function);
            let routine = compile(module, &optimizer.optimized(function));
            let offset = image.append(name, *linkage == Linkage::Exported, routine);
            image.offsets[function.0 as usize] = Some(offset);
        }
        image.globals = image.needed_globals();
        image
    }

    fn append(&mut self, name: &'a str, exported: bool, routine: Routine) -> usize {
        let start = self.text.len().next_multiple_of(routine.alignment);
        self.text.resize(start, INT3);
        self.text.extend(routine.bytes);
        for Relocation { offset, kind } in routine.relocations {
            if let RelocationKind::Pool(entry, _) = kind {
                let offset = self.pool_size().next_multiple_of(entry.bytes().len());
                self.pool.entry(entry).or_insert(offset);
            }
            self.relocations.push(Relocation { offset: start + offset, kind });
        }
        self.placed.push(Placed { name, exported, range: start..self.text.len() });
        start
    }

    /// The global that has the bytes of this one, and where they are in it.
    fn owner(&self, global: GlobalRef) -> (GlobalRef, u64) {
        match self.module.global(global).contents {
            Contents::Inside(outer, offset) => (outer, offset),
            _ => (global, 0),
        }
    }

    fn needed_globals(&self) -> Vec<GlobalRef> {
        let mut needed: Vec<bool> = self.module.globals.iter().map(|global| global.section.is_some()).collect();
        for relocation in &self.relocations {
            if let RelocationKind::Absolute(Symbol::Global(global)) = relocation.kind {
                needed[self.owner(global).0.0 as usize] = true;
            }
        }
        (0..).zip(needed).filter_map(|(index, needed)| needed.then_some(GlobalRef(index))).collect()
    }

    pub fn text_size(&self) -> usize {
        self.text.len()
    }

    pub fn pool_size(&self) -> usize {
        self.pool.last().map_or(0, |(entry, offset)| offset + entry.bytes().len())
    }

    pub fn pool_bytes(&self) -> Vec<u8> {
        let mut bytes = Vec::new();
        for (entry, &offset) in &self.pool {
            bytes.resize(offset, 0);
            bytes.extend(entry.bytes());
        }
        bytes
    }

    pub fn offset_of(&self, function: FuncRef) -> Option<usize> {
        self.offsets[function.0 as usize]
    }

    pub fn relocations(&self) -> &[Relocation] {
        &self.relocations
    }

    /// The text, with every address filled in.
    pub fn link(&self, addresses: &Addresses) -> Vec<u8> {
        let address = |symbol| match symbol {
            Symbol::Function(function) => self
                .offset_of(function)
                .map_or(addresses.imports[function.0 as usize], |offset| addresses.text + offset as u64),
            Symbol::Global(global) => {
                let (owner, offset) = self.owner(global);
                addresses.globals[owner.0 as usize] + offset
            }
        };
        let mut text = self.text.clone();
        for &Relocation { offset, kind } in &self.relocations {
            let (target, rest) = match kind {
                RelocationKind::Absolute(symbol) => {
                    text[offset..offset + 8].copy_from_slice(&address(symbol).to_le_bytes());
                    continue;
                }
                RelocationKind::Call(symbol) => (address(symbol), 4),
                RelocationKind::Pool(entry, rest) => (addresses.pool + self.pool[&entry] as u64, rest),
            };
            let distance = target.wrapping_sub(addresses.text + offset as u64 + u64::from(rest)) as i64;
            let distance = i32::try_from(distance).expect("the text and the pool are within 2 GiB");
            text[offset..offset + 4].copy_from_slice(&distance.to_le_bytes());
        }
        text
    }
}
