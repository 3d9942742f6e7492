//! Calls the runtime's functions one by one.

use crate::back::native;
use crate::cpu::runtime::compile::{Compiler, Source};
use crate::cpu::runtime::{Form, constants, files, wrappers};
use crate::forms::lir::{self, Linkage};
use crate::target::Target;
use std::ffi::CStr;

pub struct Probe {
    code: native::Loaded,
}

// SAFETY: loaded code never changes, and the runtime is made to be called from several threads.
unsafe impl Sync for Probe {}

impl Probe {
    /// Loads the runtime's functions with these names. `extra` is one more file of it.
    pub fn new(form: Form, extra: &str, names: &[&str]) -> Probe {
        let source = Source::parse(&[files(form, Target::AVX2.arch), vec![("extra", extra)]].concat());
        let constants = constants(&lir::Module::default(), &[], &Target::AVX2);
        let mut compiler = Compiler::new(&source, lir::Module::default(), &constants);
        let always = ["processor_is_supported", "open_context", "close_context", "message_of"];
        let functions: Vec<_> = names.iter().chain(&always).map(|&name| (name, compiler.function(name))).collect();
        if form != Form::Executable {
            wrappers::add_finalizer(&mut compiler);
        }
        let mut module = compiler.finish();
        for (name, function) in functions {
            let function = &mut module.functions[function.0 as usize];
            (function.name, function.linkage) = (name.into(), Linkage::Exported);
        }
        let probe = Probe { code: native::load(&module).unwrap() };
        assert_eq!(probe.call("processor_is_supported", &[]), 1);
        probe
    }

    pub fn call(&self, name: &str, args: &[i64]) -> i64 {
        type Function = extern "C" fn(i64, i64, i64, i64, i64, i64) -> i64;
        let arg = |index| args.get(index).copied().unwrap_or(0);
        // SAFETY: each function takes and returns words, and ignores the registers that it has no parameter for.
        let function = unsafe { std::mem::transmute::<*const u8, Function>(self.code.address(name).unwrap()) };
        function(arg(0), arg(1), arg(2), arg(3), arg(4), arg(5))
    }

    /// What has been written to the context's buffer.
    pub fn text(&self, context: i64) -> String {
        // SAFETY: `message_of` ends the text with a zero.
        unsafe { CStr::from_ptr(self.call("message_of", &[context]) as *const _) }.to_str().unwrap().into()
    }
}

/// A seeded stream of well-mixed words.
pub fn words(seed: u64) -> impl FnMut() -> u64 {
    let mut count = 0u64;
    move || {
        count += 1;
        std::hash::BuildHasher::hash_one(
            &std::hash::BuildHasherDefault::<std::hash::DefaultHasher>::new(),
            (seed, count),
        )
    }
}
