//! MLIR as an input: the `mind` dialect as it is, and linalg on tensors raised to the IR's ops. See
//! `docs/mlir-input.md`.
//!
//! Nothing in the input is trusted. It becomes ordinary IR, whose ops check their shapes and indices.

mod affine;
mod arithmetic;
mod control;
mod dispatch;
mod extensions;
mod field;
mod idioms;
mod linalg;
mod nest;
mod newer;
mod pattern;
mod program;
mod raiser;
mod step;
mod tensors;
mod types;

pub use program::Library;

use crate::diagnostics::Diagnostic;
use crate::ir::{self, Function, IRModule};
use crate::mlir::ops::{self, Op};
use crate::mlir::{Session, dialect, ffi};
use crate::passes;
use field::Emitter;
use idioms::Idioms;
use program::{Header, Program};
use raiser::Raiser;
use types::Declared;

/// Upstream's way from TOSA to linalg. Its own pipeline would also refuse what is outside TOSA's profiles.
const FROM_TOSA: &str = "func.func(tosa-optional-decompositions,canonicalize,tosa-infer-shapes,tosa-make-broadcastable,\
    tosa-to-scf,tosa-to-linalg-named,canonicalize,tosa-make-broadcastable,tosa-to-linalg,\
    tosa-to-arith{include-apply-rescale=true},tosa-to-tensor,canonicalize,cse)";

/// Reads text or bytecode. `name` is the file's among the session's sources.
pub fn compile(session: &Session, contents: &[u8], name: &str, library: Library) -> Result<IRModule, Diagnostic> {
    ffi::allow_all_dialects(&session.context);
    let text = str::from_utf8(contents).ok().map(newer::pack_bools);
    let contents = text.as_ref().map_or(contents, |text| text.as_bytes());
    let mut module = ffi::parse(&session.context, contents, name).ok_or_else(|| session.first_error())?;
    if has_dialect(module.as_operation(), "mind.") {
        let module = dialect::read(session, module.as_operation())?;
        return ir::verify(&module).map(|()| module);
    }
    if has_dialect(module.as_operation(), "tosa.") {
        session.run(&mut module, FROM_TOSA)?;
        session.verify(&module)?;
    }
    raise(session, module.as_operation(), library)
}

fn has_dialect(op: Op, prefix: &str) -> bool {
    let mut found = false;
    ops::walk(op, &mut |inner| found |= ffi::op_name(inner).starts_with(prefix));
    found
}

/// `module` is a verified `builtin.module` in upstream dialects.
pub fn raise<'c>(session: &'c Session, module: Op<'c>, library: Library<'c>) -> Result<IRModule, Diagnostic> {
    let (program, idioms) = (Program::read(session, module, library)?, Idioms::default());
    let mut module = IRModule { functions: vec![Function::default(); program.headers.len()] };
    for id in program.callees_first() {
        module.functions[id.index()] = raise_function(&program, &idioms, &program.headers[id.index()])?;
    }
    module.functions.extend(program.into_imports());
    ir::verify(&module)?;
    // Each op was also written in its plainest form, whose checks must not outlive it.
    passes::remove_dead_code(&mut module);
    Ok(module)
}

fn raise_function<'c>(program: &Program<'c>, idioms: &Idioms, header: &Header<'c>) -> Result<Function, Diagnostic> {
    let out = Emitter::new(header.name);
    let mut raiser = Raiser::new(&out, program, idioms, header.op, dispatch::raise_op);
    let (results, signature) = raiser.function(header).map_err(|error| program.session.place(error, raiser.current))?;
    let result_types = header.results.iter().map(Declared::port).collect();
    Ok(Function { result_types, signature, ..out.into_builder().finish(results) })
}
