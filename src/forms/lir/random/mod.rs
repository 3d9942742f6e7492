//! Tests a code generator on random functions, against the definition of each operation.

mod generate;
mod reference;

use super::{FuncRef, Linkage, Module};
use crate::target::Target;
use generate::{Random, SLOT};

/// The exported function of each module. It takes a pointer.
pub const ENTRY: &str = "f2";

/// `MINDC_SEEDS` in the environment overrides `seeds`.
pub fn modules(seeds: u64, target: Target) -> impl Iterator<Item = Module> {
    (0..std::env::var("MINDC_SEEDS").map_or(seeds, |count| count.parse().unwrap())).map(move |seed| {
        let mut module = Random(seed << 32).module([5, 20, 60, 150][seed as usize % 4], target);
        let FuncRef(index) = module.find_function(ENTRY).unwrap();
        module.functions[index as usize].linkage = Linkage::Exported;
        module
    })
}

/// `run` compiles a module and calls its entry on the memory.
pub fn check(seeds: u64, target: Target, run: impl Fn(&Module, &mut [u8])) {
    for (seed, module) in (0..).zip(modules(seeds, target)) {
        let mut expected = Random(seed).memory();
        let mut actual = expected.clone();
        reference::run(&module, module.find_function(ENTRY).unwrap(), vec![vec![0i64.into()]], &mut expected);
        run(&module, &mut actual);
        for (slot, (actual, expected)) in actual.chunks(SLOT).zip(expected.chunks(SLOT)).enumerate() {
            assert!(
                actual == expected,
                "{module}\nseed {seed}, offset {}:\n{actual:02x?}, not\n{expected:02x?}",
                SLOT * slot
            );
        }
    }
}
