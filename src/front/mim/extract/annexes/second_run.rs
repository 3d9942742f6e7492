//! A pullback runs its function a second time. This refuses those for which that shows, or loses a derivative.

use crate::diagnostics::{Code, Diagnostic, Span};
use crate::front::mim::extract::Body;
use crate::front::mim::extract::layout::{self, Aggregate, is_static};
use crate::front::mim::graph::{Built, Def, Kind, World};
use crate::front::mim::plugins::C_FUNCTION;
use rustc_hash::FxHashSet;

/// What a function reaches, without the data that it only captures.
fn own_nodes(world: &World, function: Def) -> Vec<Def> {
    let captures = world.free_variables(function);
    let (mut found, mut seen, mut waiting) = (Vec::new(), FxHashSet::default(), vec![function]);
    while let Some(def) = waiting.pop() {
        let is_data = world.kind(def) == Kind::App && !is_static(world, world.ty(def));
        if seen.insert(def) && (!is_data || world.has_free(def, |var| !captures.contains(var))) {
            found.push(def);
            waiting.extend(world.operands(def));
        }
    }
    found
}

/// The argument of a load or a store whose value may hold floats.
fn float_access(world: &mut World, def: Def, name: &str) -> Built<Option<Def>> {
    let Some(call) = world.as_call_of(def, name) else { return Ok(None) };
    let ty = world.project(call.arguments[0], 2, 0)?;
    let has_floats = layout::leaves(world, ty).map_or(true, |leaves| leaves.iter().any(|leaf| leaf.dtype.is_float()));
    Ok(has_floats.then(|| call.last()))
}

/// The memory holds bits, and those have no derivative.
pub fn check_stored_floats(world: &mut World, function: Def) -> Built<()> {
    let (captures, mut store, mut loads) = (world.free_variables(function), None, false);
    for def in own_nodes(world, function) {
        loads |= float_access(world, def, "%mem.load")?.is_some();
        if let Some(argument) = float_access(world, def, "%mem.store")? {
            let value = world.project(argument, 3, 2)?;
            store = store.or(world.has_free(value, |var| !captures.contains(var)).then_some(def));
        }
    }
    store.filter(|_| loads).map_or(Ok(()), |store| {
        let span = world.origins.get(&store).copied().unwrap_or_else(|| place(world, function));
        let error =
            Diagnostic::error(Code::NO_DERIVATIVE, span, "a derivative cannot follow a float through the memory");
        Err(error.note("pass it as an argument, or keep it in an array or a matrix"))
    })
}

/// The place of the function, or of the one that it wraps.
fn place(world: &World, mut function: Def) -> Span {
    while let Some([_, wrapped]) = world.pair(function, Kind::App) {
        function = wrapped;
    }
    if world.kind(function) == Kind::Lambda { world.label(function).span } else { world.span }
}

/// For each tensor that a `ty` has where there are closures: whether it has that one without them too.
fn plain_leaves(world: &mut World, ty: Def) -> Built<Vec<bool>> {
    match layout::aggregate(world, ty) {
        Some(Aggregate::Flat(parts)) => {
            Ok(parts.into_iter().map(|part| plain_leaves(world, part)).collect::<Built<Vec<_>>>()?.concat())
        }
        Some(Aggregate::Stacked(_, element)) => plain_leaves(world, element),
        None => {
            let [plain, all] = [false, true].map(|has_closures| {
                world.has_closures = has_closures;
                layout::leaves(world, ty).map(|leaves| leaves.len())
            });
            match (plain?, all?) {
                (plain, all) if plain == all || plain == 0 => Ok(vec![plain > 0; all]),
                _ => Err(world.error(Code::UNSUPPORTED, format!("a `{}` holds a closure", world.show(ty)))),
            }
        }
    }
}

impl Body<'_, '_> {
    /// Runs `build`, which applies `function`.
    pub(super) fn second_run<T>(&mut self, function: Def, build: impl FnOnce(&mut Self) -> Built<T>) -> Built<T> {
        let world = self.world_mut();
        let has_closures = std::mem::replace(&mut world.has_closures, false);
        let refuse =
            |world: &World, message: &str| Diagnostic::error(Code::NO_DERIVATIVE, place(world, function), message);
        let is_c = |&def: &Def| world.axiom_of(def).is_some_and(|axiom| axiom.tag == C_FUNCTION);
        if let Some(callee) = own_nodes(world, function).into_iter().find(is_c) {
            let message = format!("a function that calls the C function `{}` has no derivative", world.show(callee));
            return Err(refuse(world, &message).note("its pullback would make the call again"));
        }
        if !has_closures {
            return build(self);
        }
        // There is then one memory, whose state at the first run is gone.
        let is_access =
            |def| world.as_call(def).is_some_and(|call| call.axiom.plugin() == "mem" && !is_static(world, call.ty));
        if world.reachable([function], false).into_iter().any(is_access) {
            return Err(refuse(world, "beside closures, a function that uses the memory has no derivative"));
        }
        self.without_closures(function, build).map_err(|error| match error.code {
            Some(Code::UNSUPPORTED | Code::LIMIT) => {
                refuse(self.world(), "a derivative cannot go through a function that is known only at run time")
                    .note(error.message)
            }
            _ => error,
        })
    }

    /// A closure keeps its captures as bits, so a derivative needs code that has none.
    fn without_closures<T>(&mut self, function: Def, build: impl FnOnce(&mut Self) -> Built<T>) -> Built<T> {
        let built = self.forgetting(|this| {
            for def in this.world().reachable([function], false) {
                let Some(values) = this.values.get(&def).cloned() else { continue };
                let ty = this.world().ty(def);
                let kept = values.into_iter().zip(plain_leaves(this.world_mut(), ty)?);
                this.remember(def, kept.filter_map(|(value, is_plain)| is_plain.then_some(value)).collect());
            }
            this.world_mut().has_closures = false;
            build(this)
        });
        self.world_mut().has_closures = true;
        built
    }
}
