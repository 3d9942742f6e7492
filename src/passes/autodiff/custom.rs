//! The derivatives of `custom_vjp`. The outputs also hand their own derivatives on, for what the function captures.

use super::cotangent::Cotangent;
use super::derivatives::Derivatives;
use super::emit::Emitter;
use super::sweep::Sweep;
use crate::diagnostics::Diagnostic;
use crate::ir::{FuncId, Inst, Op, Value};

/// The operands that the rule gives cotangents for.
pub fn inputs(inst: &Inst) -> &[Value] {
    let Op::CustomVjp { outputs, inputs, .. } = inst.op else { unreachable!("it has a rule") };
    &inst.args[outputs..outputs + inputs]
}

/// The rule reads the results, so that it applies to its own derivative too.
fn call_rule(e: &Emitter, derivatives: &Derivatives, inst: &Inst, callee: FuncId, cotangents: &[Value]) -> Vec<Value> {
    let args = [cotangents, &inst.results, &inst.args[inst.results.len()..]].concat();
    e.push(Op::Call { callee }, args, Vec::new(), derivatives.module.function(callee).result_types.clone())
}

impl Sweep<'_, '_> {
    pub fn reverse_by_rule(&mut self, inst: &Inst, cotangents: &[Option<Cotangent>]) {
        let (e, rule) = (self.e, inst.op.function().expect("it has a rule"));
        if inputs(inst).iter().any(|&input| self.is_active(input)) {
            let whole = |(dy, &y): (&Option<Cotangent>, _)| dy.map_or_else(|| e.zeros_like(y), |dy| dy.value);
            let seeds = Vec::from_iter(cotangents.iter().zip(&inst.results).map(whole));
            for (&input, dx) in inputs(inst).iter().zip(call_rule(e, self.derivatives, inst, rule, &seeds)) {
                self.add_with(input, || Cotangent::everywhere(e, dx));
            }
        }
        self.seed(&inst.args, cotangents);
    }
}

/// What the tangents of the inputs add to those of the results: the rule is linear in the cotangents, and this is its
/// transpose. So both modes give one Jacobian.
pub fn transposed_rule(
    e: &Emitter,
    derivatives: &mut Derivatives,
    inst: &Inst,
    tangents: &[Option<Cotangent>],
) -> Result<Vec<Option<Cotangent>>, Diagnostic> {
    let (mut call, mut reverse) = (Vec::new(), Vec::new());
    let stand_ins = Vec::from_iter(inst.results.iter().map(|&y| e.op(Op::Watch, &[e.zeros_like(y)])));
    // What the rule would print here is no cotangent.
    let rule = derivatives.quietly(inst.op.function().expect("it has a rule"));
    let given = e.append(&mut call, || call_rule(e, derivatives, inst, rule, &stand_ins));
    let (mut sweep, _) = Sweep::new(e, derivatives, rule, &call, &given, &stand_ins);
    e.append(&mut reverse, || {
        sweep.seed(&given, tangents);
        sweep.reverse(&mut call)
    })?;
    call.into_iter().chain(reverse).for_each(|inst| e.emit(inst));
    Ok(stand_ins.iter().map(|&stand_in| sweep.sum(stand_in)).collect())
}
