//! The memory that an entry starts with: a command line, or what its pointers lead to.

use super::Body;
use super::layout::{self, Leaf, Role};
use super::memory::Heap;
use super::support::MEMORY;
use crate::front::mim::graph::{Built, Def, Kind, World};
use crate::ir::{DType, Dim, Port, Signature, Type, Value};

/// Whether these parameters and this result, apart from memory, are `argc`, `argv` and a status.
pub fn is_command(parameters: &[Leaf], result: &[Leaf]) -> bool {
    let is_integer = |leaf: &Leaf| leaf.role == Role::Data && leaf.shape.is_empty() && !leaf.dtype.is_float();
    let [parameters, result] =
        [parameters, result].map(|all| Vec::from_iter(all.iter().filter(|leaf| leaf.role != Role::Heap)));
    matches!(parameters[..], [argc, argv] if is_integer(argc) && matches!(argv.role, Role::Pointer(_)) && argv.shape.is_empty())
        && matches!(result[..], [status] if is_integer(status))
}

/// Whether a caller can give it. For a pointer, the caller gives what that leads to.
pub fn can_be_given(world: &mut World, leaf: &Leaf) -> bool {
    let Role::Pointer(pointee) = leaf.role else { return true };
    leaf.shape.is_empty()
        && !layout::is_static(world, pointee)
        && layout::leaves(world, pointee)
            .is_ok_and(|leaves| !leaves.is_empty() && leaves.iter().all(|leaf| leaf.role == Role::Data))
}

impl Body<'_, '_> {
    /// The signature of a command, and the values of its parameters' leaves.
    pub(super) fn command_line(&mut self, leaves: &[Leaf]) -> Built<(Signature, Vec<Value>)> {
        let line = self.builder.param(Type::new(DType::U8, [None]));
        let given = self.call_support(MEMORY, "arguments", &[line])?;
        self.set_global_heap([given[0], given[1]]);
        let mut heap = given[..2].iter().cycle();
        let value = |leaf: &Leaf| match leaf.role {
            Role::Heap => Ok(*heap.next().unwrap_or(&given[0])),
            Role::Data => self.cast(given[2], DType::I64).and_then(|argc| self.narrow(argc, leaf.element)),
            _ => Ok(given[3]),
        };
        let port = |path: &str, dtype, shape| vec![Port { path: path.to_owned(), dtype, shape }];
        let signature = Signature {
            dims: vec!["?".to_owned()],
            params: port(Signature::COMMAND_LINE, DType::U8, vec![Dim::Name(0)]),
            results: port(Signature::EXIT_STATUS, DType::I32, Vec::new()),
        };
        Ok((signature, leaves.iter().map(value).collect::<Built<_>>()?))
    }

    /// A new allocation that holds these tensors.
    pub(super) fn copy_in(&mut self, heap: Heap, mut ty: Def, values: &[Value]) -> Built<(Heap, Value)> {
        if let Some([_, element]) =
            self.world().pair(ty, Kind::Array).filter(|&[extent, _]| self.world().kind(extent) == Kind::Top)
        {
            let count = self.builder.dim(values[0], 0);
            let extent = self.unknown_nat(count);
            ty = self.world_mut().array(extent, element)?;
        }
        for (leaf, &value) in layout::leaves(self.world_mut(), ty)?.iter().zip(values) {
            self.check_extents(leaf, value)?;
        }
        let (heap, pointer) = self.size_of(ty).and_then(|bytes| self.allocate(heap, bytes, false))?;
        Ok((self.store(heap, pointer, ty, values)?, pointer))
    }
}
