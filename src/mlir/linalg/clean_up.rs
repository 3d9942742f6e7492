//! Merges equal ops and drops dead ones, in linear time.

use crate::diagnostics::Diagnostic;
use crate::mlir::ffi;
use crate::mlir::ops::{self, Op, ToAttribute};
use crate::mlir::session::Session;
use melior::ir::Module;
use melior::ir::operation::{OperationLike, OperationMutLike, OperationRefMut};

/// `cse` leaves regions out of an op's hash, so it would compare each nest of one tensor with all the others. Lowering
/// has merged the equal ones already. While the pass runs, this attribute tells them apart.
const SERIAL: &str = "mind.serial";

pub fn clean_up(session: &Session, module: &mut Module) -> Result<(), Diagnostic> {
    let mut serials = 0i64..;
    each_with_a_body(module.as_operation(), &mut |mut op| {
        op.set_attribute(SERIAL, serials.next().unwrap_or(0).to_attribute(&session.context));
    });
    session.run(module, "func.func(cse),symbol-dce")?;
    each_with_a_body(module.as_operation(), &mut |mut op| _ = op.remove_attribute(SERIAL));
    Ok(())
}

/// Visits the functions, generic nests, branches and loops inside `outer`.
fn each_with_a_body<'c>(outer: Op<'c>, visit: &mut impl FnMut(OperationRefMut<'c, 'c>)) {
    let blocks = (0..outer.region_count()).filter_map(|region| ops::body(outer, region));
    for op in blocks.flat_map(ops::ops_in) {
        if matches!(ffi::op_name(op), "func.func" | "linalg.generic" | "scf.if" | "scf.for" | "scf.while") {
            each_with_a_body(op, visit);
            // SAFETY: the op is alive, and the caller holds its module exclusively.
            visit(unsafe { OperationRefMut::from_raw(op.to_raw()) });
        }
    }
}
