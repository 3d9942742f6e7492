//! Finds the tensors of bytes that the epilogue of a product of bytes should end in.
//!
//! Fusion would move their arithmetic on into whatever reads them. Where that cannot be the epilogue, the product would
//! then be stored in 32 bits.

use crate::forms::plan::{Shapes, byte_factors};
use crate::forms::structured::{Kind, Node, Op, Region};
use crate::ir::Value;
use rustc_hash::{FxHashMap, FxHashSet};

/// Of a tensor that maps have made of a product.
#[derive(Clone, Copy)]
struct Descent {
    /// The product's position in its region.
    product: usize,
    last_bytes: Option<Value>,
}

pub fn find(region: &Region, shapes: &Shapes, found: &mut FxHashSet<Value>) {
    let mut descents: FxHashMap<Value, Descent> = FxHashMap::default();
    for (position, inst) in region.insts.iter().enumerate() {
        inst.regions.iter().for_each(|inner| find(inner, shapes, found));
        let (mut read, mut own) = (inst.op.needs(), None);
        if let Op::Generic(generic) = &inst.op {
            let loaded = |(node, _): &(Node, _)| if let Node::Load(tensor, _) = node { Some(*tensor) } else { None };
            read.extend(generic.body.nodes.iter().filter_map(loaded));
            if byte_factors(&generic.body, generic.kind).is_some() {
                own = Some(Descent { product: position, last_bytes: None });
            } else if let Kind::Map(_) = generic.kind {
                own = read.iter().filter_map(|tensor| descents.get(tensor).copied()).max_by_key(|it| it.product);
            }
        }
        let sources = read.iter().filter_map(|tensor| descents.get(tensor));
        let ended = sources.filter(|source| own.is_none_or(|own| own.product != source.product));
        found.extend(ended.filter_map(|source| source.last_bytes));
        if let Some(own) = own {
            let bytes = Some(inst.results[0]).filter(|&result| shapes.dtype(result).is_byte());
            descents.insert(inst.results[0], Descent { last_bytes: bytes.or(own.last_bytes), ..own });
        }
    }
}
