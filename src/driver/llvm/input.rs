//! `.mlir` files as programs.

use crate::diagnostics::{Code, Diagnostic, Severity, Sources, Span};
use crate::front::mind::{self, Entries, NoImports};
use crate::ir::{Extent, IRModule, Type};
use crate::{front, mlir};

/// Gives the module, and any warnings. `contents` are bytecode, or the text of the source of this name.
pub fn read_mlir(sources: &Sources, name: &str, contents: &[u8]) -> Result<(IRModule, Vec<Diagnostic>), Diagnostic> {
    mlir::open(sources, None, &|_, _| {}, |session| {
        let module = front::mlir::compile(session, contents, name, &library_function)?;
        let mut warnings = session.diagnostics.take();
        warnings.retain(|diagnostic| diagnostic.severity == Severity::Warning);
        Ok((module, warnings))
    })
}

/// An entry that calls an elementwise function of the standard library, so that each has one definition.
pub(super) fn library_function(name: &str, types: &[Type]) -> Result<IRModule, Diagnostic> {
    let spelt = |ty: &Type| {
        let extent = |(axis, extent): (usize, &Extent)| extent.map_or(format!("d{axis}"), |size| size.to_string());
        format!("Tensor<{}, [{}]>", ty.dtype, Vec::from_iter(ty.shape.iter().enumerate().map(extent)).join(", "))
    };
    let params =
        Vec::from_iter(types.iter().enumerate().map(|(index, ty)| format!("x{index}: {}", spelt(ty)))).join(", ");
    let args = Vec::from_iter((0..types.len()).map(|index| format!("x{index}"))).join(", ");
    let (mut sources, mut errors) = (Sources::default(), Vec::new());
    let file = sources.add(name, format!("pub fn entry({params}) -> {} {{ {name}({args}) }}", spelt(&types[0])));
    mind::compile(&mut sources, file, &Entries::Public, &mut NoImports, &mut errors).ok_or_else(|| {
        let error = Diagnostic::error(Code::UNSUPPORTED, Span::NONE, format!("`{name}` is not supported here"));
        errors.into_iter().fold(error, |error, cause| error.note(cause.message))
    })
}
