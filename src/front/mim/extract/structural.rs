//! The axioms of `core`, `mem`, `direct` and the like that are not plain operations on numbers.

use super::Body;
use crate::diagnostics::Code;
use crate::front::mim::graph::{Built, Def, World};
use crate::front::mim::plugins::Call;
use crate::ir::Value;

impl Body<'_, '_> {
    /// `None` for any other axiom.
    pub(super) fn structural_annex(&mut self, def: Def, call: &Call) -> Built<Option<Vec<Value>>> {
        if let Some(definition) = self.world_mut().at_run_time(call)? {
            return self.value_as(definition, call.ty).map(Some);
        }
        let is_number = |ty: Def| ty == World::NAT || self.world().idx_size(ty).is_some();
        Ok(Some(match (call.axiom.plugin(), &*call.axiom.tag) {
            (_, "%core.bitcast") if !is_number(call.ty) || !is_number(self.world().ty(call.last())) => {
                self.bitcast(call.last(), call.ty)?
            }
            (_, "%core.div") => {
                let mem = self.world_mut().project(call.last(), 2, 0).and_then(|mem| self.value(mem))?;
                [mem, self.annex(def, call, &[])?].concat()
            }
            (_, "%core.trait") => self.world_mut().trait_of(call).and_then(|number| self.value(number))?,
            (_, "%refly.dbg") => self.world_mut().project(call.last(), 2, 1).and_then(|value| self.value(value))?,
            (_, "%direct.cps2ds_dep") => self.direct_call(call.arguments[1], call.last(), call.ty)?,
            (_, "%ord.hide") => self.value_as(call.last(), self.world().operands(self.world().ty(call.callee))[0])?,
            (_, "%ord.show") => self.value(call.last())?,
            ("mem", _) => self.at_origin(def, |this| this.memory(call))?,
            ("vec" | "tuple", _) => {
                let message = format!("`{}` is still undecided in compiled code", call.axiom.name);
                return Err(self.world().error(Code::UNSUPPORTED, message));
            }
            _ => return Ok(None),
        }))
    }

    /// Gives what `build` emits the place where `def` was written.
    fn at_origin<T>(&mut self, def: Def, build: impl FnOnce(&mut Self) -> Built<T>) -> Built<T> {
        let outer = (self.builder.span, self.world().span);
        if let Some(&span) = self.world().origins.get(&def) {
            (self.builder.span, self.world_mut().span) = (span, span);
        }
        let built = build(self)?;
        (self.builder.span, self.world_mut().span) = outer;
        Ok(built)
    }

    /// The blocks of a `fun` that only calls `function`, in place.
    fn direct_call(&mut self, function: Def, argument: Def, result: Def) -> Built<Vec<Value>> {
        let world = &mut *self.extractor.world;
        let domain = world.continuation_type(result).and_then(|back| world.sigma(vec![World::UNIT_TYPE, back]))?;
        let (caller, filter) = (world.open_lambda("direct", domain), world.boolean(false)?);
        world.declare_lambda(caller, false, World::BOTTOM)?;
        let pair = world.project(world.var(caller), 2, 1).and_then(|back| world.tuple(vec![argument, back]))?;
        world.apply(function, pair).and_then(|body| world.define_lambda(caller, filter, body))?;
        if self.world().has_closures {
            self.bind_variables(caller, caller)?;
        }
        let (span, results) = (self.builder.span, self.run(caller)?);
        self.builder.span = span;
        Ok(results)
    }
}
