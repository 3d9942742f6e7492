//! How a value of a Mim type is a list of tensors of the IR.
//!
//! Tuples are flattened, and so are short arrays. A long or dynamic array gives each tensor of its element a leading
//! axis. Types and functions have no tensors at all.

use crate::diagnostics::Code;
use crate::front::mim::graph::{Built, Def, Kind, World};
use crate::front::mim::plugins::{known_extent, scalar_dtype, tensor_type};
use crate::ir::{DType, Type};

const MAX_FLATTENED: u64 = 16;
const MAX_LEAVES: usize = 1 << 16;

#[derive(Clone, PartialEq)]
pub struct Leaf {
    pub dtype: DType,
    pub shape: Vec<Def>,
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
        (Kind::Array, &[extent, element]) => Some(match world.literal_value(extent) {
            Some(count @ ..=MAX_FLATTENED) => Aggregate::Flat(vec![element; count as usize]),
            _ => Aggregate::Stacked(extent, element),
        }),
        _ => None,
    }
}

/// Whether a value of it must be known at compile time: it is a type or a function, or holds one.
pub fn is_static(world: &World, ty: Def) -> bool {
    match (world.kind(ty), world.operands(ty)) {
        (Kind::Universe | Kind::Star | Kind::Pi { .. }, _) => true,
        (Kind::Sigma, components) => components.iter().any(|&component| is_static(world, component)),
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
        (_, Kind::Universe | Kind::Star | Kind::Pi { .. }) => Vec::new(),
        (_, Kind::Axiom(position)) if world.axioms[position as usize].name == "%mem.M" => Vec::new(),
        _ => {
            let (shape, element) = tensor_type(world, ty)?.unwrap_or((Vec::new(), ty));
            let Some(dtype) = scalar_dtype(world, element)?.or(world.idx_size(element).map(|_| DType::I64)) else {
                let error =
                    world.error(Code::UNSUPPORTED, format!("a value of type `{}` cannot be compiled", world.show(ty)));
                return Err(error.note("compiled code has numbers, tensors, and tuples and arrays of them"));
            };
            vec![Leaf { dtype, shape }]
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
