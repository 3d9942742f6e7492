//! Tests a code generator on random functions, against the definition of each operation.

mod generate;
mod reference;

use super::{FuncRef, Linkage, Module};
use generate::Random;

/// The exported function of each module. It takes a pointer.
pub const ENTRY: &str = "f2";

/// `run` compiles a module and calls its entry on the memory. `MINDC_SEEDS` in the environment overrides `seeds`.
pub fn check(seeds: u64, run: impl Fn(&Module, &mut [u8])) {
    for seed in 0..std::env::var("MINDC_SEEDS").map_or(seeds, |count| count.parse().unwrap()) {
        let mut random = Random(seed << 32);
        let mut module = random.module([5, 20, 60, 150][seed as usize % 4]);
        let entry @ FuncRef(index) = module.find_function(ENTRY).unwrap();
        module.functions[index as usize].linkage = Linkage::Exported;
        let mut expected = random.memory();
        let mut actual = expected.clone();
        reference::run(&module, entry, vec![vec![0i64.into()]], &mut expected);
        run(&module, &mut actual);
        for (slot, (actual, expected)) in actual.chunks(32).zip(expected.chunks(32)).enumerate() {
            assert!(
                actual == expected,
                "{module}\nseed {seed}, offset {}:\n{actual:02x?}, not\n{expected:02x?}",
                32 * slot
            );
        }
    }
}
