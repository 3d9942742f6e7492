//! Mim's types for MIND's values, and MIND's layouts for Mim's types.

use super::root::Root;
use crate::diagnostics::Code;
use crate::front::mim::extract::{Aggregate, Role, aggregate, is_memory, is_static, leaves};
use crate::front::mim::graph::{Built, Def, Kind, World};
use crate::front::mim::plugins::scalar_dtype;
use crate::ir::generic::{Argument, ArgumentKind, Layout};
use crate::ir::{DType, Size};

/// A group that is given for a type variable is its tensors behind a mark, which says what it was in MIND.
/// The mark is an array of units, so it has no tensors. Its length is this plus the group's number.
const FIRST_MARK: u64 = 1 << 40;

impl Root<'_> {
    pub fn element_type(&mut self, dtype: DType) -> Built {
        let ty = match dtype {
            _ if dtype.is_float() => self.world.apply_annex(&format!("%math.{}", dtype.name().to_uppercase()), &[])?,
            DType::Bool => self.world.nat(2).and_then(|size| self.world.idx(size))?,
            _ => self.world.nat(1u64.unbounded_shl(8 * dtype.size() as u32)).and_then(|size| self.world.idx(size))?,
        };
        if scalar_dtype(self.world, ty)? == Some(dtype) {
            return Ok(ty);
        }
        let error = self.world.error(Code::DTYPE_NOT_ALLOWED, format!("Mim has no type for `{dtype}`"));
        Err(error.help("its integers are `u8`, `i32` and `i64`"))
    }

    pub fn tensor_type(&mut self, dtype: DType, shape: &[Size]) -> Built {
        let arguments = [self.world.nat(shape.len() as u64)?, self.naturals(shape)?, self.element_type(dtype)?];
        self.world.apply_annex("%tensor.Tensor", &arguments)
    }

    /// The type that an argument has if nothing asks for another.
    pub fn own_type(&mut self, argument: &Argument) -> Built {
        if let ArgumentKind::Tensor { dtypes, shape, .. } = &argument.kind {
            return self.tensor_type(dtypes[0], shape);
        }
        let length = self.world.nat(FIRST_MARK + argument.id as u64)?;
        let mut components = vec![self.world.array(length, World::UNIT_TYPE)?];
        self.add_leaves(argument, &mut components)?;
        self.world.sigma(components)
    }

    fn add_leaves(&mut self, argument: &Argument, types: &mut Vec<Def>) -> Built<()> {
        match &argument.kind {
            ArgumentKind::Tensor { .. } => self.own_type(argument).map(|ty| types.push(ty)),
            ArgumentKind::Group(items) => items.iter().try_for_each(|item| self.add_leaves(item, types)),
            ArgumentKind::Function(_) | ArgumentKind::Type(..) => {
                self.blamed = Some(argument.id);
                let message = "a type variable stands for tensors and groups of them, not for a function or a type";
                Err(self.world.error(Code::TYPE_MISMATCH, message))
            }
        }
    }

    /// The group that a type was made for, or the elements of which it is a long array.
    pub fn mark(&self, ty: Def) -> Option<usize> {
        let own = |ty| match self.world.pair(ty, Kind::Array)? {
            [length, World::UNIT_TYPE] => Some(self.world.literal_value(length)?.checked_sub(FIRST_MARK)? as usize),
            _ => None,
        };
        own(ty).or_else(|| match aggregate(self.world, ty)? {
            Aggregate::Flat(components) if self.world.kind(ty) == Kind::Sigma => own(*components.first()?),
            Aggregate::Flat(_) => None,
            Aggregate::Stacked(_, element) => self.mark(element),
        })
    }

    /// A `%mem.M` is left out.
    pub fn layout(&mut self, ty: Def) -> Built<Layout> {
        let mark = self.mark(ty);
        if let (None, Some(Aggregate::Flat(mut components))) = (mark, aggregate(self.world, ty)) {
            components.retain(|&component| !is_memory(self.world, component));
            let parts = components.into_iter().map(|component| self.layout(component));
            return parts.collect::<Built<_>>().map(one_or_tuple);
        }
        let mut leaves = leaves(self.world, ty)?;
        leaves.retain(|leaf| leaf.role != Role::Heap);
        if !is_data(self.world, ty) || leaves.iter().any(|leaf| leaf.role != Role::Data) {
            let message = format!("a `{}` cannot pass between Mim and MIND", self.world.show(ty));
            return Err(self.world.error(Code::UNSUPPORTED, message).note("numbers, tensors and tuples of them can"));
        }
        let tensors = leaves
            .iter()
            .map(|leaf| Layout::Tensor(leaf.dtype, leaf.shape.iter().map(|&extent| self.size(extent)).collect()));
        let tensors = tensors.collect();
        Ok(match mark {
            Some(group) => Layout::Like(group, tensors),
            None => one_or_tuple(tensors),
        })
    }
}

/// Functions and containers are numbers at run time, but those mean nothing outside their call.
fn is_data(world: &World, ty: Def) -> bool {
    match aggregate(world, ty) {
        Some(Aggregate::Flat(components)) => components.iter().all(|&component| is_data(world, component)),
        Some(Aggregate::Stacked(_, element)) => is_data(world, element),
        None => {
            !(is_static(world, ty) || world.is_boxed(ty) || matches!(world.kind(ty), Kind::Pi { .. } | Kind::Union))
        }
    }
}

fn one_or_tuple(mut parts: Vec<Layout>) -> Layout {
    if parts.len() == 1 { parts.remove(0) } else { Layout::Tuple(parts) }
}
