//! Answers the dialect's C++, whose verifiers and passes leave their work to Rust.

use super::dialect;
use super::ffi::{self, Host, Request};
use super::ops::Op;
use super::session::Session;
use crate::diagnostics::{Diagnostic, Sources};
use std::time::Duration;

/// The dialect's two passes. Each replaces what a `builtin.module` holds.
pub trait Passes {
    fn convert_to_linalg<'c>(&self, session: &'c Session, module: Op<'c>) -> Result<(), Diagnostic>;
    fn generate_kernels<'c>(&self, session: &'c Session, module: Op<'c>) -> Result<(), Diagnostic>;
}

/// Does `work` in a new context. `timer` is told how long each step took.
pub fn open<T>(
    sources: &Sources,
    passes: Option<&dyn Passes>,
    timer: &dyn Fn(&str, Duration),
    work: impl FnOnce(&Session) -> T,
) -> T {
    Session::open(sources, timer, |session| {
        let server = Server { session, passes };
        // SAFETY: only `work` verifies ops or runs passes, and threading is off.
        unsafe { ffi::set_host(&session.context, &server) };
        work(session)
    })
}

struct Server<'a> {
    session: &'a Session<'a>,
    passes: Option<&'a dyn Passes>,
}

impl Host for Server<'_> {
    fn serve<'c>(&'c self, request: Request, op: Op<'c>) -> bool {
        let passes = || self.passes.expect("a session that runs the dialect's passes has them");
        self.session.guard(|| match request {
            Request::VerifyOp => dialect::verify(self.session, op),
            Request::ConvertToLinalg => passes().convert_to_linalg(self.session, op),
            Request::GenerateKernels => passes().generate_kernels(self.session, op),
        })
    }
}
