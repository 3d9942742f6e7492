mod quality;
mod system;

use super::{assembly, host, load};
use crate::forms::lir::{Builder, FuncRef, Linkage, Module, Operand, Stmt, random};
use crate::ir::DType;
use crate::target::{Level, Target};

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

#[test]
fn random_functions_agree_with_the_definition_of_each_operation() {
    random::check(250, Target::AVX2, run_random);
}

/// On a processor without it, the code is only generated.
#[test]
fn random_functions_agree_with_avx512_too() {
    if host().level == Level::Avx512 {
        random::check(250, host(), run_random);
    } else {
        let listings = random::modules(60, Target::AVX512.with_dot_products(true)).map(|module| assembly(&module));
        assert!(listings.filter(|listing| listing.contains("zmm16") && listing.contains("{k")).count() > 5);
    }
}

fn run_random(module: &Module, memory: &mut [u8]) {
    call(module, random::ENTRY, [memory.as_mut_ptr() as i64, 0]);
}
