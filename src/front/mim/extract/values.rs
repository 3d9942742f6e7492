//! The tensors that a node computes.

use super::Body;
use super::layout;
use crate::diagnostics::Code;
use crate::front::mim::graph::{Built, Def, Kind, World};
use crate::front::mim::plugins::known_extent;
use crate::ir::{Compare, DType, Op, Scalar, Size, Symbolic, Type, Value};

/// A lambda without parameters is emitted in place, up to this deep: it is how a branch is written in direct style.
const MAX_INLINED: usize = 16;

pub type Arm<'a, 'x, 'w> = &'a mut dyn FnMut(&mut Body<'x, 'w>, usize) -> Built<Vec<Value>>;

impl<'x, 'w> Body<'x, 'w> {
    pub(super) fn value(&mut self, def: Def) -> Built<Vec<Value>> {
        if let Some(values) = self.values.get(&def) {
            return Ok(values.clone());
        }
        let types = self.types(self.world().ty(def))?;
        let (kind, operands) = (self.world().kind(def), self.world().operands(def).to_vec());
        let values = match kind {
            _ if types.is_empty() => Vec::new(),
            Kind::Literal(value) if self.world().ty(def) == World::NAT && i64::try_from(value).is_err() => {
                return Err(self.world().error(Code::LIMIT, format!("{value} is too large for a `Nat` at run time")));
            }
            Kind::Literal(bits) => vec![self.builder.scalar(Scalar::from_bits(types[0].dtype, bits))],
            Kind::Lambda | Kind::Axiom(_) if self.world().as_pi(self.world().ty(def)).is_some() => self.closure(def)?,
            Kind::Tuple | Kind::Pack => self.assemble(def, self.world().ty(def))?,
            Kind::Extract => self.extract(operands[0], operands[1], &types)?,
            Kind::Insert => self.insert(operands[0], operands[1], operands[2])?,
            Kind::App => self.application(def, &types)?,
            Kind::Top | Kind::Bottom if types[0].rank() == 0 && types.len() == 1 => {
                vec![self.builder.scalar(Scalar::int(types[0].dtype, 0))]
            }
            Kind::Top | Kind::Bottom => self.zeros(self.world().ty(def))?,
            Kind::Cast => self.converted(operands[0], self.world().ty(def))?,
            Kind::Match => self.world_mut().as_choice(def).and_then(|choice| self.value(choice))?,
            Kind::Tag => vec![self.scalar(operands[0]).and_then(|tag| self.cast(tag, types[0].dtype))?],
            _ => return Err(self.opaque(def)),
        };
        self.remember(def, values.clone());
        Ok(values)
    }

    pub(super) fn opaque(&self, def: Def) -> crate::diagnostics::Diagnostic {
        let world = self.world();
        world.error(Code::UNSUPPORTED, format!("`{}` has no meaning in compiled code", world.show(world.head(def).0)))
    }

    pub(super) fn scalar(&mut self, def: Def) -> Built<Value> {
        Ok(self.value(def)?[0])
    }

    /// The value of `def` as a `ty`, which it fits, but which may know fewer of its extents.
    pub(super) fn value_as(&mut self, def: Def, ty: Def) -> Built<Vec<Value>> {
        let (own, wanted) = (self.types(self.world().ty(def))?, self.types(ty)?);
        if own.len() == wanted.len() && own.iter().zip(&wanted).all(|(own, wanted)| own.refines(wanted)) {
            return self.value(def);
        }
        self.assemble(def, ty)
    }

    fn application(&mut self, def: Def, types: &[Type]) -> Built<Vec<Value>> {
        if let Some(call) = self.world().as_call(def) {
            if call.axiom.tag == super::CALLBACK {
                return self.callback(&call, types);
            }
            return self.structural_annex(def, &call)?.map_or_else(|| self.annex(def, &call, types), Ok);
        }
        if let Some(values) = self.matcher(def)? {
            return Ok(values);
        }
        let (callee, argument) = (self.world().operands(def)[0], self.world().operands(def)[1]);
        let (resolved, has_closures) = (self.extractor.resolve(callee)?, self.world().has_closures);
        let is_axiom = self.world().axiom_of(self.world().head(resolved).0).is_some();
        if is_axiom && self.world().as_pi(self.world().ty(def)).is_some() {
            return self.closure(def);
        }
        if let Some((callees, index)) = self.extractor.choice(resolved)? {
            let applied = callees
                .into_iter()
                .map(|callee| self.world_mut().intern_application(callee, argument, def))
                .collect::<Built<Vec<_>>>()?;
            let ty = self.world().ty(def);
            return self
                .switch(index, applied.len(), types, &mut |body, position| body.value_as(applied[position], ty));
        }
        if self.world().kind(resolved) != Kind::Lambda {
            let again = self.world_mut().apply(resolved, argument)?;
            return match again == def {
                false => self.value(again),
                true if has_closures && (!is_axiom || self.world().as_call(resolved).is_some()) => {
                    self.call_closure(resolved, argument, self.world().ty(def))
                }
                true => Err(self.opaque(def)),
            };
        }
        if argument == World::UNIT && self.inlining.len() < MAX_INLINED && !self.inlining.contains(&resolved) {
            self.inlining.push(resolved);
            let values = self.value_as(self.world().operands(resolved)[1], self.world().ty(def));
            self.inlining.pop();
            return values;
        }
        let (lambda, argument) = self.extractor.specialize(resolved, argument, false)?;
        let argument = self.value_as(argument, self.world().ty(self.world().var(lambda)))?;
        self.call(lambda, argument)
    }

    /// An index as an `i64`.
    pub(super) fn position(&mut self, index: Def) -> Built<Value> {
        let value = self.scalar(index)?;
        self.widen(value, false, None)
    }

    /// Whether an index has this value.
    pub(super) fn is_position(&mut self, index: Def, position: usize) -> Built<Value> {
        let value = self.scalar(index)?;
        if self.builder.ty(value).dtype == DType::Bool && position == 1 {
            return Ok(value);
        }
        let position = self.builder.scalar(Scalar::int(self.builder.ty(value).dtype, position as i64));
        self.builder.op(Op::Compare(Compare::Eq), &[value, position])
    }

    /// Runs the arm that `index` picks, of `count`.
    pub(super) fn switch(
        &mut self,
        index: Def,
        count: usize,
        types: &[Type],
        arm: Arm<'_, 'x, 'w>,
    ) -> Built<Vec<Value>> {
        if count == 1 {
            return arm(self, 0);
        }
        let is_last = self.is_position(index, count - 1)?;
        let branches =
            [self.region(|body| arm(body, count - 1))?, self.region(|body| body.switch(index, count - 1, types, arm))?];
        let regions = branches.into_iter().map(|(region, results)| crate::ir::Region { results, ..region }).collect();
        Ok(self.builder.push(Op::If, vec![is_last], regions, types.to_vec()))
    }

    fn sizes(&mut self, extents: &[Def]) -> Built<Vec<Size>> {
        let size = |&extent: &Def| match known_extent(self.world(), extent) {
            Some(known) => Ok(Size::Const(known)),
            None => self.scalar(extent).map(|value| self.builder.integer_size(value)),
        };
        extents.iter().map(size).collect()
    }

    /// Extents as an op takes them: the attribute, and an operand for each dynamic one.
    pub(super) fn extents(&mut self, extents: &[Def]) -> Built<(Vec<Option<i64>>, Vec<Value>)> {
        self.sizes(extents).map(|sizes| self.builder.extents(&sizes, &[]))
    }

    /// Zeros of each leaf of `ty`, with its true extents.
    pub(super) fn zeros(&mut self, ty: Def) -> Built<Vec<Value>> {
        let leaves = layout::leaves(self.world_mut(), ty)?;
        let fill = |leaf: layout::Leaf| {
            let (shape, zero) = (self.sizes(&leaf.shape)?, self.builder.scalar(Scalar::int(leaf.dtype, 0)));
            let zero = self.builder.adopt(zero, Vec::new());
            Ok(self.builder.fill(&zero, &shape).value)
        };
        leaves.into_iter().map(fill).collect()
    }
}

impl World {
    /// `callee argument`, with the type of `like`, and not reduced.
    fn intern_application(&mut self, callee: Def, argument: Def, like: Def) -> Built {
        self.intern(Kind::App, self.ty(like), vec![callee, argument])
    }
}
