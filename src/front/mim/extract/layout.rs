//! How a value of a Mim type is a list of tensors of the IR.
//!
//! Tuples are flattened, and so are short arrays. A long or dynamic array gives each tensor of its element a leading
//! axis. Types and functions have no tensors at all.

use crate::diagnostics::Code;
use crate::front::mim::graph::{Built, Def, Kind, World};
use crate::front::mim::plugins::{known_extent, pointee, scalar_dtype, tensor_type};
use crate::ir::{DType, Type};

const MAX_FLATTENED: u64 = 16;
const MAX_LEAVES: usize = 1 << 16;

#[derive(Clone, PartialEq)]
pub struct Leaf {
    pub dtype: DType,
    pub shape: Vec<Def>,
    /// The type of each number.
    pub element: Def,
    pub role: Role,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    Data,
    /// With the type that it leads to.
    Pointer(Def),
    /// One of the two tensors of a `%mem.M`.
    Heap,
}

pub fn is_memory(world: &World, ty: Def) -> bool {
    world.axiom_of(world.head(ty).0).is_some_and(|axiom| matches!(&*axiom.name, "%mem.M" | "%mem.Space"))
}

pub enum Aggregate {
    /// The types of the components.
    Flat(Vec<Def>),
    /// The extent and the element's type.
    Stacked(Def, Def),
}

pub fn aggregate(world: &World, ty: Def) -> Option<Aggregate> {
    match (world.kind(ty), world.operands(ty)) {
        (Kind::Sigma, components) => Some(Aggregate::Flat(components.to_vec())),
        (Kind::Array, &[extent, element]) if world.ty(extent) == World::NAT => {
            Some(match world.literal_value(extent) {
                Some(count @ ..=MAX_FLATTENED) => Aggregate::Flat(vec![element; count as usize]),
                _ => Aggregate::Stacked(extent, element),
            })
        }
        _ => None,
    }
}

/// Whether a value of it must be known at compile time: it is a type or a function, or holds one.
/// With closures, only a polymorphic function must be.
pub fn is_static(world: &World, ty: Def) -> bool {
    match (world.kind(ty), world.operands(ty)) {
        (Kind::Pi { .. }, parts) if world.has_closures => {
            let is_polymorphic = |&part: &Def| !world.is_recursive(part) && is_static(world, part);
            !world.is_recursive(ty) && (world.binder(ty).is_some() || parts.iter().any(is_polymorphic))
        }
        (Kind::Universe | Kind::Star | Kind::Pi { .. } | Kind::RuleType, _) => true,
        (Kind::Sigma | Kind::Union, components) => components.iter().any(|&component| is_static(world, component)),
        (Kind::Array, &[_, element]) => is_static(world, element),
        _ => false,
    }
}

pub fn leaves(world: &mut World, ty: Def) -> Built<Vec<Leaf>> {
    world.burn_fuel()?;
    let found = match (aggregate(world, ty), world.kind(ty)) {
        (Some(Aggregate::Flat(components)), _) => {
            components.into_iter().map(|component| leaves(world, component)).collect::<Built<Vec<_>>>()?.concat()
        }
        (Some(Aggregate::Stacked(extent, element)), _) if world.binder(ty).is_none() => leaves(world, element)?
            .into_iter()
            .map(|leaf| Leaf { shape: [vec![extent], leaf.shape].concat(), ..leaf })
            .collect(),
        (_, Kind::Pi { .. }) if !is_static(world, ty) => {
            vec![Leaf { dtype: DType::I64, shape: Vec::new(), element: World::NAT, role: Role::Data }]
        }
        (_, Kind::App) if world.is_boxed(ty) => {
            let parts = world.as_call(ty).map(|call| world.at_run_time(&call)).transpose()?.flatten();
            leaves(world, parts.unwrap_or(World::UNIT_TYPE))?
        }
        (_, Kind::Universe | Kind::Star | Kind::Pi { .. } | Kind::RuleType | Kind::Singleton) => Vec::new(),
        (_, Kind::Union) => {
            let members = [vec![World::NAT], world.members(ty)].concat();
            members.into_iter().map(|member| leaves(world, member)).collect::<Built<Vec<_>>>()?.concat()
        }
        _ if is_memory(world, ty) => {
            let shape = vec![world.intern(Kind::Top, World::NAT, Vec::new())?];
            vec![
                Leaf { dtype: DType::I64, shape, element: World::NAT, role: Role::Heap };
                if world.has_heap { 2 } else { 0 }
            ]
        }
        _ if world.as_call_of(ty, "%mem.Ptr").is_some() => {
            vec![Leaf {
                dtype: DType::I64,
                shape: Vec::new(),
                element: ty,
                role: pointee(world, ty)?.map_or(Role::Data, Role::Pointer),
            }]
        }
        _ => {
            let (shape, element) = tensor_type(world, ty)?.unwrap_or((Vec::new(), ty));
            let Some(dtype) = scalar_dtype(world, element)?.or(world.idx_size(element).map(|_| DType::I64)) else {
                let error =
                    world.error(Code::UNSUPPORTED, format!("a value of type `{}` cannot be compiled", world.show(ty)));
                return Err(error.note("compiled code has numbers, tensors, and tuples and arrays of them"));
            };
            vec![Leaf { dtype, shape, element, role: Role::Data }]
        }
    };
    if found.len() > MAX_LEAVES {
        Err(world.error(Code::LIMIT, format!("a value has more than {MAX_LEAVES} parts")))
    } else {
        Ok(found)
    }
}

pub fn types(world: &mut World, ty: Def) -> Built<Vec<Type>> {
    Ok(leaves(world, ty)?.iter().map(|leaf| leaf.ty(world)).collect())
}

impl Leaf {
    pub fn ty(&self, world: &World) -> Type {
        Type::new(self.dtype, self.shape.iter().map(|&extent| known_extent(world, extent)).collect::<Vec<_>>())
    }
}
