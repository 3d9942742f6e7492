//! The interpreter: the reference for what every op computes. It is written to be read, not to be fast.

mod blocks;
mod contract;
mod control;
mod fold;
mod identities;
mod layout;
mod lines;
mod liveness;
mod movement;
mod ops;
mod pool;
mod reduce;
#[cfg(test)]
mod tests;

pub use fold::fold;
pub use identities::{Known, Operand, known_result};

use crate::diagnostics::RunError;
use crate::diagnostics::{Code, Span};
use crate::ir::{FuncId, IRModule, Op, Tensor};
use crate::numerics::{Evaluator, canonical_nan};
use std::io::Write;

/// Calls a function of a verified module. `print` writes to `stdout`.
pub fn run(
    module: &IRModule,
    function: FuncId,
    args: &[Tensor],
    stdout: &mut (dyn Write + Send),
) -> Result<Vec<Tensor>, RunError> {
    let params = module.function(function).param_types();
    let given: Vec<_> = args.iter().map(Tensor::ty).collect();
    if given.len() != params.len() || given.iter().zip(&params).any(|(arg, param)| !arg.refines(param)) {
        let name = &module.function(function).name;
        let fault = Fault::bounds(format!("`{name}` takes ({}), but was given ({})", list(&params), list(&given)));
        return Err(fault.into());
    }
    let results = control::call(module, function, args.to_vec(), stdout)?;
    Ok(results.into_iter().map(with_canonical_nans).collect::<Outcome<_>>()?)
}

/// The result of one op that has one result, no effect and no regions.
pub fn evaluate(op: &Op, args: &[Tensor]) -> Result<Tensor, RunError> {
    Ok(with_canonical_nans(ops::apply(op, args.to_vec())?)?)
}

fn with_canonical_nans(x: Tensor) -> Outcome<Tensor> {
    let canonical = |element| canonical_nan(&mut Evaluator, element);
    if !x.dtype().is_float() || !x.elements().any(|element| element.as_f64().is_nan()) {
        return Ok(x);
    }
    layout::collect(x.dtype(), x.shape(), x.elements().map(canonical))
}

fn list(items: &[impl ToString]) -> String {
    items.iter().map(ToString::to_string).collect::<Vec<_>>().join(", ")
}

type Outcome<T> = Result<T, Fault>;

struct Fault {
    code: Code,
    message: String,
    span: Span,
}

impl Fault {
    fn new(code: Code, message: impl Into<String>) -> Fault {
        Fault { code, message: message.into(), span: Span::NONE }
    }

    fn bounds(message: impl Into<String>) -> Fault {
        Fault::new(Code::OUT_OF_BOUNDS, message)
    }
}

impl From<Fault> for RunError {
    fn from(fault: Fault) -> RunError {
        RunError { span: fault.span, ..RunError::new(fault.code, fault.message) }
    }
}
