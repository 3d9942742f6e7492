//! Checks tensors against the shapes that a signature declares.

use crate::diagnostics::{Code, Diagnostic, Span};
use crate::ir::{Dim, Port, Signature};
use crate::numerics::stored::Stored;

/// `tensors` has a place for each parameter, with the tensor and where it came from if there is one.
pub fn check_arguments(signature: &Signature, tensors: &[Option<(&Stored, &str)>]) -> Result<(), Diagnostic> {
    let given = || signature.params.iter().zip(tensors).filter_map(|(port, tensor)| Some((port, (*tensor)?)));
    let mut dims = vec![None; signature.dims.len()];
    let mut fixed_by = vec![""; signature.dims.len()];
    for (port, (tensor, _)) in given().filter(|(port, (tensor, _))| port.shape.len() == tensor.shape().len()) {
        for (dim, &extent) in port.shape.iter().zip(tensor.shape()) {
            if let Dim::Name(name) = *dim
                && dims[name].is_none()
            {
                (dims[name], fixed_by[name]) = (Some(extent), &port.path);
            }
        }
    }
    for (port, (tensor, origin)) in given() {
        let same_rank = port.shape.len() == tensor.shape().len();
        let differs = |(dim, extent): &(&Dim, &i64)| dim.evaluate(&dims).is_some_and(|value| value != **extent);
        let wrong = port.shape.iter().zip(tensor.shape()).find(differs).filter(|_| same_rank);
        if same_rank && wrong.is_none() && tensor.stands_for(port.dtype) {
            continue;
        }
        let mut error = mismatch(signature, port, tensor, origin);
        for name in wrong.map(|(dim, _)| names_in(dim)).unwrap_or_default() {
            let size = dims[name].unwrap_or_default();
            error = error.note(format!("`{}` is {size}, from `{}`", signature.dims[name], fixed_by[name]));
        }
        return Err(error);
    }
    Ok(())
}

fn mismatch(signature: &Signature, port: &Port, tensor: &Stored, origin: &str) -> Diagnostic {
    let path = &port.path;
    if !tensor.stands_for(port.dtype) {
        let message = format!("`{path}` needs elements of type {}, but {origin} has {}", port.dtype, tensor.dtype());
        return Diagnostic::error(Code::TYPE_MISMATCH, Span::NONE, message);
    }
    let wanted: Vec<String> = port.shape.iter().map(|dim| dim.display(&signature.dims).to_string()).collect();
    let message = format!("`{path}` needs shape [{}], but {origin} has shape {:?}", wanted.join(", "), tensor.shape());
    Diagnostic::error(Code::OUT_OF_BOUNDS, Span::NONE, message)
}

fn names_in(dim: &Dim) -> Vec<usize> {
    match dim {
        Dim::Name(name) => vec![*name],
        Dim::Binary(_, a, b) => [names_in(a), names_in(b)].concat(),
        Dim::Const(_) | Dim::Unknown => Vec::new(),
    }
}
