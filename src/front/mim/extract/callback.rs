//! Calls of MIND's functions. Each gets a stub, which the caller replaces.

use super::Body;
use super::layout::{Aggregate, aggregate};
use crate::front::mim::graph::{Built, Def, World};
use crate::front::mim::plugins::Call;
use crate::ir::{Builder, Function, Op, Scalar, Type, Value};

/// The tag of axioms that take the type of the argument, that of the result, and the argument.
pub const CALLBACK: &str = "%mind.call";

/// What a stub stands for: the axiom with its two types, and for each parameter the `Nat` that it always gets.
pub fn called_back(function: &Function) -> Option<(Def, Vec<Option<i64>>)> {
    let mut words = function.name.strip_prefix(CALLBACK)?.split(' ');
    Some((Def(words.next()?.parse().ok()?), words.map(|word| word.parse().ok()).collect()))
}

impl Body<'_, '_> {
    pub(super) fn callback(&mut self, call: &Call, results: &[Type]) -> Built<Vec<Value>> {
        let mut name = format!("{CALLBACK}{}", call.callee.0);
        self.spell_naturals(call.last(), call.arguments[0], &mut name)?;
        let id = match self.extractor.linked.get(&name) {
            Some(&id) => id,
            None => {
                let stub = stub(&name, self.types(call.arguments[0])?, results)?;
                self.extractor.module.add(stub)
            }
        };
        self.extractor.linked.insert(name, id);
        let arguments = self.value_as(call.last(), call.arguments[0])?;
        Ok(self.builder.call(id, arguments, results.to_vec()))
    }

    /// A word for each tensor of an argument. A literal gets a stub of its own, since MIND may need it as an axis.
    fn spell_naturals(&mut self, argument: Def, ty: Def, name: &mut String) -> Built<()> {
        if let Some(Aggregate::Flat(components)) = aggregate(self.world(), ty) {
            return components.iter().zip(0..).try_for_each(|(&component, position)| {
                let part = self.world_mut().project(argument, components.len() as u64, position)?;
                self.spell_naturals(part, component, name)
            });
        }
        match self.world().literal_value(argument).filter(|_| ty == World::NAT) {
            Some(value) => *name += &format!(" {value}"),
            None => *name += &" _".repeat(self.types(ty)?.len()),
        }
        Ok(())
    }
}

fn stub(name: &str, params: Vec<Type>, results: &[Type]) -> Built<Function> {
    let mut builder = Builder::new(name);
    params.into_iter().for_each(|ty| _ = builder.param(ty));
    let zeros = |ty: &Type| {
        let (zero, sizes) =
            (builder.scalar(Scalar::int(ty.dtype, 0)), ty.shape.iter().map(|extent| extent.or(Some(0))));
        builder.op(Op::Broadcast { axes: (0..ty.rank()).collect(), sizes: sizes.collect() }, &[zero])
    };
    let zeros = results.iter().map(zeros).collect::<Built<_>>()?;
    Ok(Function { result_types: results.to_vec(), ..builder.finish(zeros) })
}
