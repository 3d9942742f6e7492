//! Finds the pieces of a concatenation that share work, so that one nest can compute and store them all.
//!
//! The outputs of a butterfly or of a rotation are such pieces. Apart, each would repeat that work or load it again.

use crate::forms::plan::Shapes;
use crate::forms::structured::{Inst, Kind, Node, Op, Region};
use crate::ir::Value;
use rustc_hash::{FxHashMap, FxHashSet};

/// More streams of stores than this would not fit the registers.
const MAX_PIECES: usize = 16;
/// The most maps behind all pieces together. Beyond it, they would not fuse into one body.
const MAX_MAPS: usize = 250;

/// For the result of each piece's `Insert` but the last, the last one's.
pub fn joined_pieces(region: &Region, shapes: &Shapes) -> FxHashMap<Value, Value> {
    let is_next =
        |before: &Inst, inst: &Inst| matches!(inst.op, Op::Insert { target, .. } if before.results == [target]);
    let may_join =
        |chain: &&[Inst]| matches!(chain[0].op, Op::Empty(_)) && (2..=MAX_PIECES).contains(&(chain.len() - 1));
    let mut chains = region.insts.chunk_by(is_next).filter(may_join).peekable();
    let mut joined = FxHashMap::default();
    if chains.peek().is_none() {
        return joined;
    }
    let (maps, uses) = (maps_of(region), count_uses(region));
    for pieces in chains.map(|chain| &chain[1..]) {
        let (last, others) = pieces.split_last().expect("there are two");
        if others.iter().all(|piece| uses[&piece.results[0]] == 1)
            && side_by_side(pieces, shapes).is_some_and(|sources| share_work(&sources, &maps))
        {
            joined.extend(others.iter().map(|piece| (piece.results[0], last.results[0])));
        }
    }
    joined
}

/// The pieces' sources, if they have equal extents and each starts beyond the one before on some axis.
fn side_by_side(pieces: &[Inst], shapes: &Shapes) -> Option<Vec<Value>> {
    let parts = |piece: &Inst| {
        let Op::Insert { source, starts, steps, .. } = &piece.op else { return None };
        let source = source.as_value().filter(|&source| shapes.is_tensor(source))?;
        steps.iter().all(|step| step.as_int() == Some(1)).then(|| (source, starts.clone()))
    };
    let pieces = pieces.iter().map(parts).collect::<Option<Vec<_>>>()?;
    let extents = shapes.extents(pieces[0].0);
    let ascends = |axis: usize| {
        pieces.windows(2).all(|pair| match [pair[0].1[axis], extents[axis], pair[1].1[axis]].map(|it| it.as_int()) {
            [Some(start), Some(extent), Some(next)] => start.saturating_add(extent) <= next,
            _ => false,
        })
    };
    let fit = pieces.iter().all(|&(source, _)| shapes.extents(source) == extents) && (0..extents.len()).any(ascends);
    fit.then(|| pieces.iter().map(|&(source, _)| source).collect())
}

fn loaded(inst: &Inst) -> Vec<Value> {
    let Op::Generic(generic) = &inst.op else { return Vec::new() };
    let tensor = |(node, _): &(Node, _)| if let Node::Load(tensor, _) = node { Some(*tensor) } else { None };
    generic.body.nodes.iter().filter_map(tensor).collect()
}

/// What each map or slice of the region reads.
fn maps_of(region: &Region) -> FxHashMap<Value, Vec<Value>> {
    let reads = |inst: &Inst| match &inst.op {
        Op::Generic(generic) if matches!(generic.kind, Kind::Map(_)) => Some((inst.results[0], loaded(inst))),
        Op::Slice { source, .. } => Some((inst.results[0], vec![*source])),
        _ => None,
    };
    region.insts.iter().filter_map(reads).collect()
}

fn count_uses(region: &Region) -> FxHashMap<Value, usize> {
    let (mut uses, mut regions) = (FxHashMap::default(), vec![region]);
    while let Some(region) = regions.pop() {
        regions.extend(region.insts.iter().flat_map(|inst| &inst.regions));
        let operands = region.insts.iter().flat_map(|inst| inst.op.operands()).chain(region.results.iter().copied());
        let values = operands.filter_map(|operand| operand.as_value()).chain(region.insts.iter().flat_map(loaded));
        values.for_each(|value| *uses.entry(value).or_default() += 1);
    }
    uses
}

fn share_work(sources: &[Value], maps: &FxHashMap<Value, Vec<Value>>) -> bool {
    let (mut owners, mut is_shared) = (FxHashMap::default(), false);
    for (piece, &source) in sources.iter().enumerate() {
        let (mut seen, mut open) = (FxHashSet::default(), vec![source]);
        while let Some(value) = open.pop() {
            let Some(reads) = maps.get(&value).filter(|_| seen.insert(value)) else { continue };
            is_shared |= *owners.entry(value).or_insert(piece) != piece;
            if owners.len() > MAX_MAPS {
                return false;
            }
            open.extend(reads);
        }
    }
    is_shared
}
