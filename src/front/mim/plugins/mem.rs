//! How a type lies in memory: as C lays it out on a 64-bit machine.

use super::{Call, float_dtype, tensor_type};
use crate::diagnostics::Code;
use crate::front::mim::graph::{Built, Def, Kind, World};

/// Sizes and offsets are `Nat`s of the graph, since an array's extent may be a variable.
#[derive(Clone, Copy)]
pub struct Measure {
    pub size: Def,
    pub align: u64,
}

pub fn normalize(world: &mut World, call: &Call) -> Built<Option<Def>> {
    match call.axiom.word() {
        "Space" => (world.literal_value(call.last()) == Some(0)).then(|| world.apply_annex("%mem.M", &[])).transpose(),
        _ if !world.is_closed(call.last()) => Ok(None),
        _ => world.trait_of(call).map(Some),
    }
}

impl World {
    /// Whether values of this type differ in size, so that memory holds only a reference to one.
    pub fn is_boxed(&self, ty: Def) -> bool {
        (self.kind(ty) == Kind::Sigma && self.binder(ty).is_some() && !self.is_recursive(ty))
            || self.as_call_of(ty, "%ord.Map").is_some()
    }

    /// The value of `%core.trait.size` or `%core.trait.align`.
    pub fn trait_of(&mut self, call: &Call) -> Built {
        let Measure { size, align } = measure(self, call.last())?;
        if call.axiom.word() == "size" { Ok(size) } else { self.nat(align) }
    }
}

/// What a pointer type points to.
pub fn pointee(world: &mut World, ty: Def) -> Built<Option<Def>> {
    world.as_call_of(ty, "%mem.Ptr").map(|pointer| world.project(pointer.last(), 2, 0)).transpose()
}

/// An array of unknown extent takes no room, as at the end of a struct of C.
pub fn measure(world: &mut World, ty: Def) -> Built<Measure> {
    world.burn_fuel()?;
    let repeated = |world: &mut World, extents: &[Def], element| {
        let (Measure { size, align }, zero) = (measure(world, element)?, world.nat(0)?);
        let times =
            |size, &extent| if world.kind(extent) == Kind::Top { Ok(zero) } else { world.natural("mul", size, extent) };
        Ok(Measure { size: extents.iter().try_fold(size, times)?, align })
    };
    let is_fixed = world.binder(ty).is_none() || world.is_recursive(ty);
    let bytes = match (world.kind(ty), world.operands(ty).to_vec()) {
        (Kind::Sigma, components) if is_fixed => return offsets(world, &components).map(|(_, whole)| whole),
        (Kind::Union, members) => return offsets(world, &[vec![World::NAT], members].concat()).map(|(_, whole)| whole),
        (Kind::Array, parts) if is_fixed && world.ty(parts[0]) == World::NAT => {
            return repeated(world, &parts[..1], parts[1]);
        }
        (Kind::Idx, _) => [1, 2, 4]
            .into_iter()
            .find(|bytes| world.modulus(ty).is_some_and(|size| size <= 1 << (8 * bytes)))
            .unwrap_or(8),
        (Kind::Nat | Kind::Pi { .. }, _) => 8,
        _ if world.is_boxed(ty) || pointee(world, ty)?.is_some() => 8,
        _ => match (float_dtype(world, ty), tensor_type(world, ty)?) {
            (Some(dtype), _) => dtype.size() as u64,
            (_, Some((shape, element))) => return repeated(world, &shape, element),
            _ => return Err(world.error(Code::UNSUPPORTED, format!("a `{}` has no size in memory", world.show(ty)))),
        },
    };
    Ok(Measure { size: world.nat(bytes)?, align: bytes })
}

/// Where each component of a tuple starts, and the measure of the whole.
pub fn offsets(world: &mut World, components: &[Def]) -> Built<(Vec<Def>, Measure)> {
    let (mut starts, mut end, mut widest) = (Vec::new(), world.nat(0)?, 1);
    for &component in components {
        let Measure { size, align } = measure(world, component)?;
        let start = aligned(world, end, align)?;
        starts.push(start);
        (end, widest) = (world.natural("add", start, size)?, widest.max(align));
    }
    Ok((starts, Measure { size: aligned(world, end, widest)?, align: widest }))
}

fn aligned(world: &mut World, offset: Def, align: u64) -> Built {
    let (most, align) = (world.nat(align - 1)?, world.nat(align)?);
    let past = world.natural("add", offset, most)?;
    world.natural("div", past, align).and_then(|count| world.natural("mul", count, align))
}
