//! What the targets in `fuzz/` run: each parser, and the invariants of whatever it accepts.

use crate::artifact::{self, Body, Summary};
use crate::diagnostics::{Diagnostic, Sources};
use crate::driver::{Input, Listener, Options, Session, with_large_stack};
use crate::front::mind::{self, Entries, NoImports};
use crate::ir::{self, DType, Dim, IRModule, Port};
use crate::{data, passes};
use bytes::Bytes;

pub fn mind(input: &[u8]) {
    let mut sources = Sources::default();
    let file = sources.add("fuzz.mind", String::from_utf8_lossy(input));
    with_large_stack(|| {
        let module = mind::compile(&mut sources, file, &Entries::Check, &mut NoImports, &mut Vec::new());
        module.into_iter().for_each(check_module);
    });
}

struct Deaf;

impl Listener for Deaf {
    fn report(&mut self, _: &Diagnostic, _: &Sources) {}
}

pub fn mim(input: &[u8]) {
    compile("fuzz.mim", input);
}

/// Without the feature `llvm`, every input is refused.
pub fn mlir(input: &[u8]) {
    compile("fuzz.mlir", input);
}

fn compile(name: &str, input: &[u8]) {
    let input = Input { path: name.into(), contents: Bytes::copy_from_slice(input) };
    with_large_stack(|| {
        let compiled = Session::new(&mut Deaf).compile(&input, &Options::default());
        compiled.into_iter().for_each(|compiled| check_module(compiled.module));
    });
}

pub fn onnx(input: &[u8]) {
    with_large_stack(|| {
        let Ok(model) = crate::front::onnx::Model::decode("fuzz", Bytes::copy_from_slice(input)) else { return };
        model.summary();
        let module = model.translate(&<_>::default(), &mut |_| Err(Diagnostic::plain("no external data")));
        module.into_iter().for_each(check_module);
    });
}

/// Tries the input as a program, and each of its tensors as data.
pub fn gguf(input: &[u8]) {
    let file = [data::gguf::MAGIC, input.strip_prefix(data::gguf::MAGIC).unwrap_or(input)].concat();
    compile("fuzz.gguf", &file);
    if let Ok(file) = data::gguf::Gguf::of(file.into()) {
        file.members.values().for_each(|member| drop(file.floats(member)));
    }
}

pub fn ir(input: &[u8]) {
    open(b"", input);
}

pub fn mic1(input: &[u8]) {
    open(b"mic@1\n", input);
}

pub fn mic3(input: &[u8]) {
    open(b"MIC3\x10", input);
}

pub fn reference(input: &[u8]) {
    let starts: [&[u8]; 5] = [b"MIC3\x01", b"MIC3\x02", b"MIC3\x03", b"MICB\x02", b"mic@2\n"];
    let unmarked = starts.iter().find_map(|start| input.strip_prefix(*start)).unwrap_or(input);
    starts.iter().for_each(|start| open(start, unmarked));
}

pub fn elf(input: &[u8]) {
    open(if input.starts_with(b"!<arch>\n") || input.starts_with(b"\0asm") { b"" } else { b"\x7fELF" }, input);
}

/// Tries the input as a literal, and as a file of each kind, for a matrix of each element type.
pub fn data(input: &[u8]) {
    let folder = tempfile::tempdir().expect("a temporary folder");
    let mut arguments = vec![format!("x=[{}", String::from_utf8_lossy(input))];
    for extension in ["npy", "npz", "csv", "safetensors", "gguf"] {
        let path = folder.path().join(format!("x.{extension}"));
        std::fs::write(&path, input).expect("a temporary file");
        arguments.push(format!("x={}", path.display()));
    }
    let port =
        Port { path: "x".into(), dtype: DType::ALL[input.len() % DType::ALL.len()], shape: vec![Dim::Name(0); 2] };
    arguments.into_iter().for_each(|argument| drop(data::supply(&[argument], &[&port], &[], &<_>::default())));
}

/// Puts `start` in front unless it is there, so that real files serve as seeds.
fn open(start: &[u8], input: &[u8]) {
    let file = Bytes::from([start, input.strip_prefix(start).unwrap_or(input)].concat());
    with_large_stack(|| {
        for artifact in artifact::open(&mut Sources::default(), "fuzz", file).unwrap_or_default() {
            drop((artifact.verify(), Summary::new(&artifact.body)));
            if let Body::Legacy(graph) = &artifact.body {
                drop((graph.to_bytes(true), graph.to_bytes(false)));
            }
            artifact.into_module().into_iter().for_each(check_module);
        }
    });
}

fn check_module(mut module: IRModule) {
    ir::verify(&module).expect("a module that was accepted verifies");
    let body = artifact::mic3(&module).concat();
    // A module without functions has no text.
    for file in [body.clone(), artifact::mic1(&module).into(), module.to_string().into()].map(Bytes::from) {
        if !module.functions.is_empty() {
            let read = artifact::load(&mut Sources::default(), "written", file).expect("what is written can be read");
            assert!(artifact::mic3(&read).concat() == body, "a format has lost something");
        }
    }
    artifact::dot(&module);
    let mut optimized = module.clone();
    passes::optimize(&mut optimized);
    ir::verify(&optimized).expect("an optimized module verifies");
    let mut settle = || {
        passes::canonicalize(&mut module);
        passes::normalize(&mut module);
        ir::verify(&module).expect("a normal module verifies");
        artifact::trace_hash(&module)
    };
    assert_eq!(settle(), settle(), "normalizing twice has changed the hash");
}
