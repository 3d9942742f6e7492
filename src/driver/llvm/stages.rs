//! The work of the dialect's two passes: `convert-mind-to-linalg` and `mind-generate-kernels`.

use super::input::library_function;
use crate::back::llvm::Machine;
use crate::back::llvm::dialect::{self as llvm, Data, Detached};
use crate::cpu::runtime::Form;
use crate::diagnostics::Diagnostic;
use crate::driver::stages::{Pipeline, Stage, Watch};
use crate::forms::lir::Linkage;
use crate::forms::structured::Places;
use crate::mlir::ops::Op;
use crate::mlir::{Passes, Session, dialect, linalg};
use crate::{front, ir, passes};
use bytes::Bytes;
use std::cell::RefCell;

/// What `mind-generate-kernels` is to make.
pub struct Goal {
    pub form: Form,
    pub data: Data,
    pub places: Places,
    pub evidence: Option<Vec<Bytes>>,
}

impl Goal {
    pub const LIBRARY_TEXT: Goal =
        Goal { form: Form::Library, data: Data::Inline, places: Places::Spelled, evidence: None };
}

/// What `mind-generate-kernels` leaves beside the module.
#[derive(Default)]
pub struct Generated {
    pub constants: Vec<Detached>,
    pub exports: Vec<String>,
    /// What the host must call before it unloads the code.
    pub finalizer: Option<String>,
}

pub struct Stages<'a> {
    machine: &'a Machine,
    goal: Goal,
    watch: Watch<'a>,
    /// Whether the linalg comes straight from `convert-mind-to-linalg`, with all its checks.
    is_trusted: bool,
    pub generated: RefCell<Generated>,
}

impl<'a> Stages<'a> {
    pub fn new(machine: &'a Machine, goal: Goal, watch: Watch<'a>) -> Stages<'a> {
        Stages { machine, goal, watch, is_trusted: true, generated: RefCell::default() }
    }

    /// For `mindc opt`, whose linalg goes the way of any other input.
    pub fn for_any_text(machine: &'a Machine) -> Stages<'a> {
        Stages { is_trusted: false, ..Stages::new(machine, Goal::LIBRARY_TEXT, Watch::NONE) }
    }

    fn pipeline<'p>(&'p self, session: &'p Session) -> Pipeline<'p> {
        let (watch, sources, places) = (self.watch, session.sources, self.goal.places);
        Pipeline { watch, sources, places, targets: &self.machine.versions, limits: Some(llvm::LIMITS) }
    }
}

impl Passes for Stages<'_> {
    fn convert_to_linalg<'c>(&self, session: &'c Session, op: Op<'c>) -> Result<(), Diagnostic> {
        let module = session.timed("read mind dialect", || {
            let mut module = dialect::read(session, op)?;
            ir::verify(&module)?;
            passes::differentiate(&mut module).map(|()| module)
        })?;
        let lowered = self.pipeline(session).nests(module)?;
        session.timed("write linalg", || linalg::write(session, session.empty(op), &lowered));
        Ok(())
    }

    fn generate_kernels<'c>(&self, session: &'c Session, op: Op<'c>) -> Result<(), Diagnostic> {
        let goal = &self.goal;
        let nests = if self.is_trusted {
            self.watch.run(Stage::ReadLinalg, || linalg::read(session, op))?
        } else {
            self.pipeline(session).nests(front::mlir::raise(session, op, &library_function)?)?
        };
        let mut module = self.pipeline(session).code(nests, goal.form, goal.evidence.clone())?;
        let finalizer = module.finalizer.take_if(|_| goal.form == Form::Hosted).map(|finalizer| {
            let function = &mut module.functions[finalizer.0 as usize];
            function.linkage = Linkage::Exported;
            function.name.clone()
        });
        let constants =
            session.timed("write llvm dialect", || llvm::write(session.empty(op), &module, self.machine, goal.data))?;
        let exported = module.functions.into_iter().filter(|function| function.linkage == Linkage::Exported);
        self.generated.replace(Generated {
            constants,
            exports: exported.map(|function| function.name).collect(),
            finalizer,
        });
        Ok(())
    }
}
