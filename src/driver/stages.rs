//! The stages of a compilation, and the way from the hashed module to low-level code that both code generators take.

use super::Listener;
use crate::cpu::runtime::{self, Form};
use crate::diagnostics::{Diagnostic, Sources};
use crate::forms::lir::{self, Limits};
use crate::forms::plan as planned;
use crate::forms::structured::{self, Places};
use crate::ir::{self, IRModule};
use crate::target::Versions;
use crate::{artifact, cpu, lower, passes, plan};
use bytes::Bytes;
use std::cell::RefCell;
use std::fmt::{self, Display};
use std::time::{Duration, Instant};

/// In the order in which they run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Stage {
    /// IR, as it is read
    FrontEnd,
    /// IR in which checks outlive their values
    KeepChecks,
    /// IR whose entries return what `--grad` asks for
    Grad,
    /// IR with the derivatives written out
    Differentiate,
    /// IR with `--dim` applied
    Dim,
    /// IR with `--bind` applied
    Bind,
    /// IR in canonical form
    Canonicalize,
    /// IR with `--opt-ir` applied
    Optimize,
    /// The IR that is hashed
    Normalize,
    /// IR after inlining, unrolling, hoisting and folding
    Prepare,
    /// Loop nests and checks
    Lower,
    /// Loop nests as the LLVM back end reads them from linalg
    ReadLinalg,
    /// Fusion and buffers
    Plan,
    /// Low-level IR
    GenerateKernels,
    /// Low-level IR with the runtime
    AddRuntime,
}

impl Stage {
    /// As `--time-passes` and messages spell it.
    pub fn name(self) -> &'static str {
        match self {
            Stage::FrontEnd => "front end",
            Stage::KeepChecks => "keep checks",
            Stage::Grad => "grad",
            Stage::Differentiate => "differentiate",
            Stage::Dim => "dim",
            Stage::Bind => "bind",
            Stage::Canonicalize => "canonicalize",
            Stage::Optimize => "optimize",
            Stage::Normalize => "normalize",
            Stage::Prepare => "prepare",
            Stage::Lower => "lower",
            Stage::ReadLinalg => "read linalg",
            Stage::Plan => "plan",
            Stage::GenerateKernels => "generate kernels",
            Stage::AddRuntime => "add runtime",
        }
    }
}

/// What a stage leaves.
pub trait Outcome: Display {
    const NAME: &str;

    fn verify(&self) -> Result<(), Diagnostic>;

    fn verify_after(&self, stage: Stage) -> Result<(), Diagnostic> {
        self.verify().map_err(|error| error.note(format!("found in {} after the stage `{}`", Self::NAME, stage.name())))
    }
}

macro_rules! outcomes {
    ($($form:ty, $name:literal, $verify:expr;)*) => {$(
        impl Outcome for $form {
            const NAME: &str = $name;

            fn verify(&self) -> Result<(), Diagnostic> {
                $verify(self)
            }
        }
    )*};
}

outcomes! {
    IRModule, "the IR", ir::verify;
    structured::Module, "the loop nests", |module| structured::verify(module).map_err(Diagnostic::plain);
    planned::Module, "the plan", |module| planned::verify(module).map_err(Diagnostic::plain);
    runtime::Program, "the low-level IR", |program: &Self| lir::verify(&program.module).map_err(Diagnostic::plain);
    lir::Module, "the low-level IR", |module| lir::verify(module).map_err(Diagnostic::plain);
}

/// Who hears of the stages.
#[derive(Clone, Copy)]
pub struct Watch<'a> {
    /// Is told how long each step took.
    pub timer: &'a dyn Fn(&str, Duration),
    printer: &'a dyn Fn(Stage, &dyn Display),
}

impl Watch<'_> {
    #[cfg(feature = "llvm")]
    pub const NONE: Watch<'static> = Watch { timer: &|_, _| {}, printer: &|_, _| {} };

    pub fn with<T>(listener: &mut dyn Listener, work: impl FnOnce(Watch) -> T) -> T {
        let listener = RefCell::new(listener);
        work(Watch {
            timer: &|step, elapsed| listener.borrow_mut().step(step, elapsed),
            printer: &|stage, outcome| listener.borrow_mut().show(stage, outcome),
        })
    }

    /// Times a stage and shows its outcome, which a debug build then verifies.
    pub fn run<T: Outcome>(self, stage: Stage, work: impl FnOnce() -> Result<T, Diagnostic>) -> Result<T, Diagnostic> {
        let start = Instant::now();
        let outcome = work()?;
        (self.timer)(stage.name(), start.elapsed());
        (self.printer)(stage, &outcome);
        if cfg!(debug_assertions) {
            outcome.verify_after(stage)?;
        }
        Ok(outcome)
    }
}

/// The stages below the hash. The LLVM back end goes through linalg between its two halves.
pub struct Pipeline<'a> {
    pub watch: Watch<'a>,
    pub sources: &'a Sources,
    pub places: Places,
    pub targets: &'a Versions,
    /// The longest functions that the code generator takes well.
    pub limits: Option<Limits>,
}

impl Pipeline<'_> {
    pub fn nests(&self, mut module: IRModule) -> Result<structured::Module, Diagnostic> {
        let prepared = self.watch.run(Stage::Prepare, || {
            passes::prepare(&mut module);
            Ok(module)
        })?;
        self.watch.run(Stage::Lower, || Ok(lower::lower(&prepared, self.sources, self.places)))
    }

    pub fn code(
        &self,
        nests: structured::Module,
        form: Form,
        evidence: Option<Vec<Bytes>>,
    ) -> Result<lir::Module, Diagnostic> {
        let Pipeline { watch, places, targets, limits, .. } = *self;
        let plan = watch.run(Stage::Plan, || Ok(plan::plan(nests)))?;
        let evidence = evidence.map(|pieces| artifact::with_panels(pieces, &plan.panelled));
        let kernels = watch.run(Stage::GenerateKernels, move || Ok(cpu::generate(&plan, targets, places, limits)))?;
        let target = targets.plain.for_code(kernels.module.functions.iter().any(lir::Function::has_dot_products));
        watch.run(Stage::AddRuntime, || runtime::link(kernels, form, &target, evidence))
    }
}

/// Low-level code for the native back end.
pub fn native_code(
    listener: &mut dyn Listener,
    module: &IRModule,
    (sources, places): (&Sources, Places),
    (form, targets): (Form, &Versions),
    evidence: Option<Vec<Bytes>>,
) -> Result<lir::Module, Diagnostic> {
    Watch::with(listener, |watch| {
        let pipeline = Pipeline { watch, sources, places, targets, limits: None };
        pipeline.code(pipeline.nests(module.clone())?, form, evidence)
    })
}

impl Display for Stage {
    /// As `--print-after` takes it.
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.name().replace(' ', "-"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_failure_names_its_stage() {
        let function = structured::Function { result_types: vec![ir::Type::scalar(ir::DType::F32)], ..<_>::default() };
        let error = structured::Module { functions: vec![function] }.verify_after(Stage::ReadLinalg).unwrap_err();
        assert_eq!(error.notes, ["found in the loop nests after the stage `read linalg`"]);
    }
}
