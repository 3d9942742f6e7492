//! Applies a function to MIND's arguments, and extracts the result.

use super::inference::Inferred;
use super::root::Root;
use super::signature::components;
use crate::diagnostics::Code;
use crate::front::mim::extract::{self, is_memory, is_static};
use crate::front::mim::graph::{Built, Def, Kind, World};
use crate::front::mim::plugins::scalar_dtype;
use crate::ir::generic::{Argument, ArgumentKind, Input, Instance, Outcome};
use crate::ir::{DType, Size};

impl Root<'_> {
    /// `arguments` has one for each explicit group.
    pub fn apply(&mut self, mut function: Def, mut arguments: &[Argument]) -> Built<Outcome> {
        loop {
            self.world.burn_fuel()?;
            if arguments.len() == 1 && self.world.kind(function) == Kind::Lambda {
                function = self.world.as_fun_lambda(function)?;
            }
            let ty = self.world.ty(function);
            if self.world.is_implicit(ty) {
                match self.infer(ty, arguments)? {
                    Inferred::Argument(argument) => function = self.world.apply(function, argument)?,
                    Inferred::Asks(function, groups) => return Ok(Outcome::Asks(function, groups)),
                }
                continue;
            }
            let (Some((first, rest)), Some([domain, _])) = (arguments.split_first(), self.world.as_pi(ty)) else {
                return self.extract(function, ty);
            };
            let fun = self.world.as_fun(ty).filter(|_| rest.is_empty());
            let domain = fun.map_or(domain, |[argument, _]| argument);
            let argument = self.value(domain, first).and_then(|value| self.world.coerce(value, domain))?;
            self.blamed = None;
            if let Some(result) = fun.map(|_| self.world.fun_result(ty, argument)).transpose()?.flatten() {
                let pair =
                    self.world.continuation_type(result).and_then(|ty| self.world.sigma(vec![World::UNIT_TYPE, ty]))?;
                let own_return =
                    self.parameter("return", pair, None).and_then(|pair| self.world.project(pair, 2, 1))?;
                let body =
                    self.world.tuple(vec![argument, own_return]).and_then(|pair| self.world.apply(function, pair))?;
                return self.extract(body, result);
            }
            (function, arguments) = (self.world.apply(function, argument)?, rest);
        }
    }

    fn extract(&mut self, body: Def, result: Def) -> Built<Outcome> {
        let (result, root) = (self.layout(result)?, self.close(body)?);
        let module = extract::extract(self.world, &[root])?;
        let callbacks = self.callbacks(&module)?;
        Ok(Outcome::Ready(Instance { module, inputs: std::mem::take(&mut self.inputs), result, callbacks }))
    }

    /// What is known at compile time goes into the graph. The rest is a variable of the wanted type, which MIND checks.
    fn value(&mut self, wanted: Def, argument: &Argument) -> Built {
        self.world.burn_fuel()?;
        self.blamed = Some(argument.id);
        let known = match (&argument.kind, self.world.kind(wanted)) {
            _ if is_memory(self.world, wanted) => Some(self.parameter("memory", wanted, None)?),
            (ArgumentKind::Function(_), Kind::Pi { .. }) => Some(self.calling_back(argument.id, wanted, Vec::new())?),
            (_, Kind::Pi { .. }) => return Err(self.not_a_function(wanted)),
            (ArgumentKind::Type(dtype, shape), Kind::Star) => Some(self.tensor_type(*dtype, shape)?),
            (ArgumentKind::Group(items), kind) if kind == Kind::Array || self.mark(wanted).is_none() => {
                self.tuple(wanted, items)?
            }
            (ArgumentKind::Tensor { dtypes, shape, integers: Some(integers) }, _) => {
                self.integers(wanted, dtypes, shape.is_empty(), integers)?
            }
            _ => None,
        };
        match known {
            Some(value) => Ok(value),
            None if is_static(self.world, wanted) => {
                let what = if wanted == World::STAR {
                    "a type, such as `f32`".into()
                } else {
                    format!("a `{}`", self.world.show(wanted))
                };
                Err(self.world.error(Code::TYPE_MISMATCH, format!("expected {what}")))
            }
            None => {
                let input = Input::Argument(argument.id, self.layout(wanted)?);
                self.parameter("argument", wanted, Some(input))
            }
        }
    }

    /// `None` if `wanted` is no tuple of as many. The type of each component may depend on those before it.
    fn tuple(&mut self, wanted: Def, items: &[Argument]) -> Built<Option<Def>> {
        let Some(types) = components(self.world, wanted) else { return Ok(None) };
        if types.iter().filter(|&&ty| !is_memory(self.world, ty)).count() != items.len() {
            return Ok(None);
        }
        let (mut values, mut items) = (vec![World::UNIT; types.len()], items.iter());
        for (position, mut ty) in types.into_iter().enumerate() {
            if self.world.binder(wanted).is_some() {
                ty = match self.world.kind(wanted) {
                    Kind::Sigma => self.world.tuple(values.clone()),
                    _ => self.world.index(values.len() as u64, position as u64),
                }
                .and_then(|known| self.world.substitute(ty, wanted, known))?;
            }
            let value = match is_memory(self.world, ty) {
                true => self.parameter("memory", ty, None)?,
                false => self.value(ty, items.next().expect("they have been counted"))?,
            };
            values[position] = self.world.coerce(value, ty)?;
        }
        self.world.tuple(values).map(Some)
    }

    /// A `Nat`, a shape, or a constant index.
    fn integers(&mut self, wanted: Def, dtypes: &[DType], is_scalar: bool, integers: &[Size]) -> Built<Option<Def>> {
        let is_shape = self.world.pair(wanted, Kind::Array).is_some_and(|[_, element]| element == World::NAT);
        if (is_shape || [World::NAT, World::UNIT_TYPE].contains(&wanted)) && dtypes.contains(&DType::I64) {
            return self.naturals(integers).map(Some);
        }
        let (Some(size), true, &[Size::Const(value)]) = (self.world.modulus(wanted), is_scalar, integers) else {
            return Ok(None);
        };
        let dtype = scalar_dtype(self.world, wanted)?;
        match u64::try_from(value).ok().filter(|&value| u128::from(value) < size) {
            // `Bool` is also what an index into two things is.
            Some(value) if size == 2 && dtypes.contains(&DType::I64) => self.world.literal(wanted, value).map(Some),
            _ if !dtypes.contains(&dtype.unwrap_or(DType::I64)) => Ok(None),
            Some(value) => self.world.literal(wanted, value).map(Some),
            None if dtype.is_some() => Ok(None),
            None => Err(self
                .world
                .error(Code::TYPE_MISMATCH, format!("{value} does not fit `{}`", self.world.show(wanted)))),
        }
    }
}
