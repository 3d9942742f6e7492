//! Joins generated code with the runtime, and wraps its entries for an executable, a C library or this process.
//!
//! The runtime itself is in `runtime/*.mind`. An image gets only the functions that it can reach.

pub mod abi;
mod c_interface;
mod compile;
mod evidence;
pub mod hosted;
pub mod javascript;
mod processor;
pub mod stack;
mod table;
#[cfg(test)]
mod tests;
mod wrappers;

pub use abi::{Entry, Program, Service};
pub use c_interface::header;

use crate::data::keys;
use crate::diagnostics::{Code, Diagnostic};
use crate::forms::lir::{self, Linkage};
use crate::ir::{DType, MAX_CALL_DEPTH, MAX_RANK};
use crate::target::{Arch, Level, Target};
use bytes::Bytes;
use compile::{Compiler, Source};
use rustc_hash::FxHashSet;

/// Who calls the entries.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    /// The kernel starts its one entry. It imports nothing.
    Executable,
    /// C code calls `mind_FN`. It imports from libc.
    Library,
    /// This process loads it, and calls it through [`hosted::call`]. It imports from libc.
    Hosted,
}

/// Fails when an entry cannot be offered in this form.
pub fn link(
    program: Program,
    form: Form,
    target: &Target,
    evidence: Option<Vec<Bytes>>,
) -> Result<lir::Module, Diagnostic> {
    let Program { module, entries, rich, .. } = program;
    let (generated, is_wasm) = (module.functions.len(), target.arch == Arch::Wasm32);
    let source = Source::parse(&files(form, target.arch));
    let mut constants = constants(&module, &entries, target);
    constants.push(("RICH_NEEDS_DOT_PRODUCTS", rich.is_some_and(|rich| rich.used_extensions().count() > 0).into()));
    let mut compiler = Compiler::new(&source, module, &constants);
    compiler.texts.insert("UNSUPPORTED_PROCESSOR", processor::refusal(target));
    for (name, words) in [
        ("BUFFER_KEYS", keys::BUFFERS),
        ("ATTENTION_KEYS", keys::ATTENTIONS),
        ("QUANTIZATION_KEYS", keys::QUANTIZATION),
        ("ANONYMOUS_KEYS", keys::ANONYMOUS),
    ] {
        compiler.texts.insert(name, words.join("\0") + "\0");
    }
    match (form, &entries[..]) {
        (Form::Executable, [entry]) => wrappers::add_start(&mut compiler, entry, is_wasm),
        (Form::Executable, _) => {
            let message = format!("an executable has one entry, and this program has {}", entries.len());
            return Err(Diagnostic::plain(message).note("choose one with --entry"));
        }
        (Form::Library, _) if is_wasm => {
            javascript::check(&entries)?;
            wrappers::add_javascript_functions(&mut compiler, &entries);
        }
        (Form::Library, _) => {
            c_interface::check(&entries)?;
            entries.iter().for_each(|entry| wrappers::add_c_functions(&mut compiler, entry));
        }
        (Form::Hosted, _) => entries.iter().for_each(|entry| wrappers::add_hosted(&mut compiler, entry)),
    }
    if is_wasm {
        compiler.function_named(lir::SOFT_FMA);
    } else if form != Form::Executable {
        wrappers::add_finalizer(&mut compiler);
    }
    let mut module = compiler.finish();
    if let Some(pieces) = evidence {
        evidence::embed(&mut module, pieces);
    }
    separate_names(&mut module, generated);
    module.functions.iter_mut().for_each(|function| _ = function.target.get_or_insert(*target));
    Ok(module)
}

/// The names and texts of the runtime's files.
fn files(form: Form, arch: Arch) -> Vec<(&'static str, &'static str)> {
    macro_rules! files {
        ($($name:literal),*) => { vec![$(($name, include_str!(concat!("../../../runtime/", $name, ".mind")))),*] };
    }
    let common = files!["context", "memory", "threads", "balance", "tasks", "text", "float", "signature"];
    let system = match arch {
        Arch::X86_64 => files!["platform/linux", "platform/limits", "platform/x86_64"],
        Arch::AArch64 => files!["platform/linux", "platform/limits", "platform/aarch64"],
        Arch::Wasm32 => {
            files!["platform/linux", "platform/bare", "platform/wasm32", "platform/pages", "platform/fused"]
        }
    };
    let host = match (form, arch) {
        (Form::Executable, Arch::Wasm32) => files!["platform/wasi"],
        (Form::Executable, _) => files!["platform/bare"],
        (_, Arch::Wasm32) => files!["platform/javascript"],
        (Form::Library, _) => files!["platform/libc", "platform/c_caller"],
        (Form::Hosted, _) => files!["platform/libc"],
    };
    let form = match form {
        Form::Executable => files![
            "executable/main",
            "executable/files",
            "executable/inputs",
            "executable/keys",
            "executable/npy",
            "executable/safetensors",
            "executable/number",
            "executable/output"
        ],
        Form::Library => files!["library", "overlaps"],
        Form::Hosted => files!["hosted"],
    };
    [common, system, host, form].concat()
}

/// What the runtime's source learns from the compiler.
fn constants(generated: &lir::Module, entries: &[Entry], target: &Target) -> Vec<(&'static str, i64)> {
    let by_dtype = |bits: i64, field: fn(DType) -> i64| {
        DType::ALL.into_iter().map(|dtype| field(dtype) << (bits * dtype as i64)).sum()
    };
    let mut constants = vec![
        ("THREADS", target.capabilities.threads.into()),
        ("VECTOR_BYTES", target.capabilities.vector_bytes as i64),
        ("NEEDS_AVX512", (target.level == Level::Avx512).into()),
        ("RECURSES", entries.iter().any(|entry| entry.recursion_stack.is_some()).into()),
        ("TAKES_INPUTS", entries.iter().any(|entry| !entry.signature.params.is_empty()).into()),
        ("IS_COMMAND", entries.iter().any(|entry| entry.signature.is_command()).into()),
        ("DEEPEST_CHAIN", stack::deepest_chain(generated) as i64),
        ("MAX_CALL_DEPTH", MAX_CALL_DEPTH),
        ("LENT", abi::LENT),
        ("ROW_BITS", abi::ROW_BITS),
        ("MAX_CLAIMED_ROWS", abi::MAX_CLAIMED_ROWS),
        ("MAX_RANK", MAX_RANK as i64),
        ("OUT_OF_BOUNDS", Code::OUT_OF_BOUNDS.0.into()),
        ("BACKEND_UNAVAILABLE", Code::BACKEND_UNAVAILABLE.0.into()),
        ("OUT_OF_MEMORY", Code::OUT_OF_MEMORY.0.into()),
        ("INPUT_OUTPUT", Code::INPUT_OUTPUT.0.into()),
        ("F32", DType::F32 as i64),
        ("F64", DType::F64 as i64),
        ("F16", DType::F16 as i64),
        ("BF16", DType::BF16 as i64),
        ("U64", DType::U64 as i64),
        ("DTYPE_SIZES", by_dtype(4, |dtype| dtype.size() as i64)),
        ("FLOAT_DTYPES", by_dtype(1, |dtype| dtype.is_float().into())),
        ("SIGNED_DTYPES", by_dtype(1, |dtype| (dtype.is_integer() && !dtype.is_unsigned()).into())),
        ("BOOL", DType::Bool as i64),
    ];
    constants.extend(table::DIM_KINDS.into_iter().zip(0..));
    constants.extend(processor::required_bits(target));
    constants
}

/// Renames those of the first `generated` functions whose names a user's choice has made equal to another's.
fn separate_names(module: &mut lir::Module, generated: usize) {
    let (generated, added) = module.functions.split_at_mut(generated);
    let others = added.iter().map(|function| &function.name).chain(module.globals.iter().map(|global| &global.name));
    let mut taken: FxHashSet<String> = others.cloned().collect();
    for function in generated.iter_mut().filter(|function| function.linkage == Linkage::Internal) {
        while !taken.insert(function.name.clone()) {
            function.name.push_str(".own");
        }
    }
}
