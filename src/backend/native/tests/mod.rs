mod generate;
mod quality;
mod reference;
mod system;

use super::load;
use crate::ir::DType;
use crate::lir::{Builder, FuncRef, Linkage, Module, Operand, Stmt};
use generate::Random;

/// Adds an exported function of `i64`s, which returns what `body` gives.
fn export(module: &mut Module, name: &str, params: usize, body: impl FnOnce(&mut Builder) -> Operand) -> FuncRef {
    let mut builder = Builder::new(name, &vec![DType::I64; params], Some(DType::I64));
    builder.function.linkage = Linkage::Exported;
    let result = body(&mut builder);
    builder.emit(Stmt::Return(Some(result)));
    module.add_function(builder.finish())
}

/// Loads the module, and calls a function of at most two words.
fn call(module: &Module, name: &str, args: [i64; 2]) -> i64 {
    let loaded = load(module).unwrap();
    // SAFETY: the tests' functions take words, and touch only the memory that they are given.
    let function =
        unsafe { std::mem::transmute::<*const u8, extern "C" fn(i64, i64) -> i64>(loaded.address(name).unwrap()) };
    function(args[0], args[1])
}

/// `MINDC_SEEDS=100000` makes a longer search.
#[test]
fn random_functions_agree_with_the_definition_of_each_operation() {
    let seeds = std::env::var("MINDC_SEEDS").map_or(250, |count| count.parse().unwrap());
    for seed in 0..seeds {
        let mut random = Random(seed << 32);
        let mut module = random.module([5, 20, 60, 150][seed as usize % 4]);
        module.functions[2].linkage = Linkage::Exported;
        let mut expected = random.memory();
        let mut actual = expected.clone();
        reference::run(&module, FuncRef(2), vec![vec![0i64.into()]], &mut expected);
        call(&module, "f2", [actual.as_mut_ptr() as i64, 0]);
        if let Some(at) = (0..actual.len()).find(|at| actual[*at] != expected[*at]) {
            let slot = at / 32 * 32..at / 32 * 32 + 32;
            let (actual, expected) = (&actual[slot.clone()], &expected[slot.clone()]);
            panic!(
                "{module}\n{}\nseed {seed}, {slot:?}:\n{actual:02x?}, not\n{expected:02x?}",
                super::assembly(&module)
            );
        }
    }
}
