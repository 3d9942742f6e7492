//! Moves producers into the nests that read them.
//!
//! It goes backwards, so a producer is weighed against its readers' final bodies. Views become addressing in every
//! reader. Arithmetic moves only if that does not repeat much of it.

use super::nests::as_nest;
use super::pieces::joined_pieces;
use super::widened::{Origin, Origins, reshape_as_map};
use crate::forms::plan::{Axes, Change, Nest, Shapes};
use crate::forms::structured::{Index, Inst, Kind, NodeId, Op, Region};
use crate::ir::Value;
use rustc_hash::{FxHashMap, FxHashSet};

/// Bodies stay below this many nodes, which bounds both register pressure and the time that fusion takes.
const MAX_NODES: usize = 400;
/// The arithmetic that a nest may repeat, to save a trip through memory.
const MAX_REPEATED: usize = 4;
/// The arithmetic of a producer that reads nothing and is made anew wherever it is needed: a mask, say.
const MAX_FREE: usize = 4;

/// The nests that are left, by their results.
pub struct Fused<'a> {
    pub nests: FxHashMap<Value, Placed>,
    /// The nests that read each tensor.
    pub readers: FxHashMap<Value, Vec<Value>>,
    /// The values that something other than a nest's body needs.
    pub pinned: FxHashSet<Value>,
    /// For each tensor, the places where it is handed over to be updated, last first.
    consumed: FxHashMap<Value, Vec<usize>>,
    pub constants: FxHashSet<Value>,
    /// The tensors that each reader computes anew, whatever that repeats.
    recomputed: FxHashSet<Value>,
    origins: &'a Origins,
    /// The reshapes that have become addressing in all their readers.
    pub dissolved: FxHashSet<Value>,
    next_position: usize,
    regions: usize,
}

pub struct Placed {
    pub nest: Nest,
    pub site: Site,
    repeated: usize,
    /// Whether it reads weights in their small form.
    widens: bool,
}

#[derive(Clone, Copy)]
pub struct Site {
    /// Grows in program order.
    pub position: usize,
    pub region: usize,
    loops: usize,
}

impl<'a> Fused<'a> {
    pub fn new(body: &Region, shapes: &Shapes, origins: &'a Origins, recomputed: FxHashSet<Value>) -> Fused<'a> {
        let (nests, readers, pinned, consumed, constants, dissolved) = Default::default();
        let (next_position, regions) = (usize::MAX, 0);
        let mut fused = Fused {
            nests,
            readers,
            pinned,
            consumed,
            constants,
            recomputed,
            origins,
            dissolved,
            next_position,
            regions,
        };
        fused.find_constants(body);
        super::requantized::find(body, shapes, &mut fused.pinned);
        fused.region(body, 0, shapes);
        fused
    }

    /// Whether reading `tensor` as late as `until` would keep an update after `from` from being in place.
    pub fn is_updated_between(&self, tensor: Value, from: usize, until: usize) -> bool {
        self.consumed
            .get(&tensor)
            .is_some_and(|places| places.iter().rev().find(|&&at| at > from).is_some_and(|&at| at < until))
    }

    fn find_constants(&mut self, region: &Region) {
        for inst in &region.insts {
            inst.regions.iter().for_each(|region| self.find_constants(region));
            if let Op::Const(_) = inst.op {
                self.constants.insert(inst.results[0]);
            }
        }
    }

    fn region(&mut self, region: &Region, loops: usize, shapes: &Shapes) {
        self.regions += 1;
        let id = self.regions;
        self.pinned.extend(region.results.iter().filter_map(|result| result.as_value()));
        let joined = joined_pieces(region, shapes);
        for inst in region.insts.iter().rev() {
            let inner_loops = loops + usize::from(!matches!(inst.op, Op::If(_)));
            for region in inst.regions.iter().rev() {
                self.note_handed_on(inst, region);
                self.region(region, inner_loops, shapes);
            }
            self.next_position -= 1;
            let site = Site { position: self.next_position, region: id, loops };
            self.note_updates(inst, site.position);
            match as_nest(inst, shapes) {
                Some(nest) if joined.contains_key(&inst.results[0]) => self.join(nest, joined[&inst.results[0]]),
                Some(nest) => self.place(inst.results[0], nest, site, shapes),
                None if self.dissolves(inst, site, shapes) => _ = self.dissolved.insert(inst.results[0]),
                None => self.pinned.extend(inst.op.needs()),
            }
        }
    }

    /// What a branch yields may be the very tensor that is updated after it.
    fn note_handed_on(&mut self, inst: &Inst, branch: &Region) {
        for (result, yielded) in inst.results.iter().zip(&branch.results).filter(|_| matches!(inst.op, Op::If(_))) {
            if let Some(tensor) = yielded.as_value().filter(|_| self.consumed.contains_key(result)) {
                self.next_position -= 1;
                self.consumed.entry(tensor).or_default().push(self.next_position);
            }
        }
    }

    fn note_updates(&mut self, inst: &Inst, position: usize) {
        let consumed = match &inst.op {
            Op::Insert { target, .. } => vec![*target],
            Op::For { initial, .. } | Op::While(initial) => {
                initial.iter().filter_map(|value| value.as_value()).collect()
            }
            Op::Reshape(source, _) | Op::Cast(source) if self.consumed.contains_key(&inst.results[0]) => vec![*source],
            _ => Vec::new(),
        };
        consumed.into_iter().for_each(|tensor| self.consumed.entry(tensor).or_default().push(position));
    }

    fn place(&mut self, result: Value, nest: Nest, site: Site, shapes: &Shapes) {
        let is_update = nest.target() != result;
        if !is_update && matches!(nest.kind, Kind::Map(_)) && nest.rank > 0 {
            self.widen_in_readers(&nest, site, shapes);
            self.move_into_readers(&nest, site, shapes);
        }
        if !self.is_needed(result) && shapes.is_tensor(result) {
            return;
        }
        if is_update {
            self.pinned.insert(nest.target());
        }
        self.note_reads(result, &nest);
        self.nests.insert(result, Placed { nest, site, repeated: 0, widens: false });
    }

    fn is_needed(&self, tensor: Value) -> bool {
        self.pinned.contains(&tensor) || self.readers.get(&tensor).is_some_and(|readers| !readers.is_empty())
    }

    /// Whether this is a reshape of small weights that its readers have no more need of.
    fn dissolves(&mut self, inst: &Inst, site: Site, shapes: &Shapes) -> bool {
        let Op::Reshape(source, _) = inst.op else { return false };
        let map = self.origins.get(source).and_then(|_| reshape_as_map(source, inst.results[0], shapes));
        map.is_some_and(|map| self.widen_in_readers(&map, site, shapes) && !self.is_needed(map.target()))
    }

    /// Moves a step of the widening of weights into the products and gathers that read it, and says if there were any.
    fn widen_in_readers(&mut self, producer: &Nest, site: Site, shapes: &Shapes) -> bool {
        let (result, mut has_moved) = (producer.target(), false);
        let Some(origin) = self.origins.get(result) else { return false };
        for reader in self.take_readers(result) {
            let placed = &self.nests[&reader];
            let is_wanted = (origin.is_compact() || (placed.widens && origin.is_constant))
                && (matches!(placed.nest.kind, Kind::Contract(..)) || gathers_from(&placed.nest, result));
            match is_wanted.then(|| self.merged(producer, site, placed, Some(origin), shapes)).flatten() {
                Some(merged) => (self.replace(reader, merged, producer).widens, has_moved) = (true, true),
                None => self.readers.entry(result).or_default().push(reader),
            }
        }
        has_moved
    }

    fn take_readers(&mut self, tensor: Value) -> Vec<Value> {
        let mut readers = self.readers.remove(&tensor).unwrap_or_default();
        readers.sort_unstable();
        readers.dedup();
        readers
    }

    fn replace(&mut self, reader: Value, merged: Nest, producer: &Nest) -> &mut Placed {
        self.note_reads(reader, producer);
        let placed = self.nests.get_mut(&reader).expect("readers are placed");
        placed.nest = merged;
        placed
    }

    /// Adds a piece to the update that gives `whole`, if anything needs that.
    fn join(&mut self, piece: Nest, whole: Value) {
        if let Some(placed) = self.nests.get_mut(&whole) {
            placed.nest = piece.joined(&placed.nest);
            self.pinned.insert(piece.target());
            self.note_reads(whole, &piece);
        }
    }

    fn note_reads(&mut self, reader: Value, nest: &Nest) {
        for (_, tensor, _) in nest.reads() {
            let readers = self.readers.entry(tensor).or_default();
            if readers.last() != Some(&reader) {
                readers.push(reader);
            }
        }
    }

    fn move_into_readers(&mut self, producer: &Nest, site: Site, shapes: &Shapes) {
        let result = producer.target();
        let readers = self.take_readers(result);
        let is_free = producer.is_view() || (producer.reads().is_empty() && producer.arithmetic() <= MAX_FREE);
        let repeated = if is_free { Some(0) } else { self.repeated_arithmetic(producer, site, &readers) };
        let merged: Vec<_> = readers
            .iter()
            .map(|reader| repeated.and_then(|_| self.merged(producer, site, &self.nests[reader], None, shapes)))
            .collect();
        if !is_free && merged.iter().any(Option::is_none) {
            self.readers.insert(result, readers);
            return;
        }
        for (reader, merged) in readers.into_iter().zip(merged) {
            let Some(merged) = merged else {
                self.readers.entry(result).or_default().push(reader);
                continue;
            };
            self.replace(reader, merged, producer).repeated += repeated.unwrap_or(0);
        }
    }

    /// How much each reader would repeat of `producer`, if moving it is worth that.
    fn repeated_arithmetic(&self, producer: &Nest, site: Site, readers: &[Value]) -> Option<usize> {
        let result = producer.target();
        if self.pinned.contains(&result) {
            return None;
        }
        let (mut loads, is_recomputed) = (0usize, self.recomputed.contains(&result));
        for reader in readers {
            let Placed { nest, site: reader_site, .. } = &self.nests[reader];
            let fits =
                reader_site.region == site.region && nest.body.nodes.len() + producer.body.nodes.len() <= MAX_NODES;
            for (load, _, indices) in nest.reads().into_iter().filter(|&(_, tensor, _)| tensor == result) {
                loads += 1;
                let is_once = if is_recomputed {
                    nest.dependence()[load.index()] == nest.all_axes() && nest.is_affine_load(load)
                } else {
                    reads_each_element_once(nest, indices, producer)
                };
                (fits && is_once).then_some(())?;
            }
        }
        if loads == 1 || is_recomputed {
            return Some(0);
        }
        let (cost, dependence) = (producer.arithmetic() * loads.saturating_sub(1), producer.dependence());
        let full_size_reads =
            producer.reads().iter().filter(|(load, ..)| dependence[load.index()] == producer.all_axes()).count();
        let is_cheap = readers.iter().all(|reader| self.nests[reader].repeated + cost <= MAX_REPEATED);
        (is_cheap && full_size_reads <= 1).then_some(cost)
    }

    /// `reader` with `producer` inside it, unless that would be slower or could not be emitted. Only `weights` turn a
    /// product's operand into one that is computed.
    fn merged(
        &self,
        producer: &Nest,
        site: Site,
        reader: &Placed,
        weights: Option<Origin>,
        shapes: &Shapes,
    ) -> Option<Nest> {
        // An update writes into its target, which must therefore be there.
        if reader.nest.target() == producer.target() {
            return None;
        }
        let sources = producer.reads();
        if sources.iter().any(|&(_, source, _)| self.is_updated_between(source, site.position, reader.site.position)) {
            return None;
        }
        // A transpose outside a loop is done once there. A constant's is done once for good, when it is packed.
        let is_fixed = weights.is_some() || sources.iter().all(|(_, source, _)| self.constants.contains(source));
        if reader.site.loops > site.loops && !is_fixed && transposes(producer, shapes) {
            return None;
        }
        let merged = reader.nest.rebuilt(Some(producer));
        let overwrites_a_source =
            merged.reads().iter().any(|&(load, tensor, _)| tensor == merged.target() && load != merged.place);
        let is_factor = |side: usize| {
            let was_computed = || !reader.nest.is_affine_load(reader.nest.roots()[side]);
            // A parameter is more likely an input, which `absorb` knows better what to do with.
            let is_weight = || weights.is_some_and(|origin| origin.is_constant || side == merged.roles().b_side);
            merged.is_affine_load(merged.roots()[side])
                || ((was_computed() || is_weight()) && can_compute(&merged, side, shapes))
        };
        let is_emittable = match reader.nest.byte_factors() {
            Some(_) => merged.byte_factors().is_some_and(|loads| loads.iter().all(|&load| merged.is_affine_load(load))),
            None => !matches!(merged.kind, Kind::Contract(..)) || (0..2).all(is_factor),
        };
        (is_emittable && !overwrites_a_source && merged.body.nodes.len() <= 2 * MAX_NODES).then_some(merged)
    }
}

/// Whether the kernels can compute this operand of a product as they read it.
fn can_compute(product: &Nest, side: usize, shapes: &Shapes) -> bool {
    let (roles, factor) = (product.roles(), product.factor(side));
    // Panels may yet turn a `B` that runs along its depth.
    let axes =
        if side == roles.b_side { [roles.column_axis, product.b_axis(shapes)] } else { [product.only_depth_axis(); 2] };
    product.dtype().is_float()
        && roles.column_axis.is_some()
        && axes.iter().all(|axis| axis.is_some_and(|axis| factor.fits_sums_along(axis)))
}

/// Whether a map takes rows of `table` by indices that it loads.
fn gathers_from(reader: &Nest, table: Value) -> bool {
    let is_loaded = |node: &NodeId| reader.reached(&[*node], true).iter().any(|&id| reader.load(id).is_some());
    let mut loads = reader.reads().into_iter().filter(|&(_, tensor, _)| tensor == table);
    matches!(reader.kind, Kind::Map(_)) && loads.all(|(load, ..)| reader.body.node(load).inputs().iter().any(is_loaded))
}

/// Whether `reader`, loading at `indices`, takes no element of `producer` twice, and takes them along its rows.
fn reads_each_element_once(reader: &Nest, indices: &[Index], producer: &Nest) -> bool {
    let (dependence, changes) = (reader.dependence(), reader.changes(Axes::MAX));
    let axes: Vec<_> = indices.iter().map(|&index| reader.index_axes(index, &dependence)).collect();
    let is_gather = |index: &Index| matches!(index, Index::At(node) if changes[node.index()] == Change::Arbitrary);
    let is_along_rows = match (producer.vector_axis(), reader.vector_axis()) {
        (Some(own), Some(theirs)) => axes[own] == 0 || axes[own] == 1 << theirs,
        _ => true,
    };
    is_along_rows
        && !indices.iter().any(is_gather)
        && axes.iter().all(|axes| axes.count_ones() <= 1)
        && axes.iter().fold(0, |all, axes| all | axes) == reader.all_axes()
}

/// Whether a nest walks some tensor across its rows.
fn transposes(nest: &Nest, shapes: &Shapes) -> bool {
    let (dependence, Some(axis)) = (nest.dependence(), nest.vector_axis()) else { return false };
    nest.reads().iter().any(|&(load, tensor, indices)| {
        let last = indices.iter().zip(shapes.extents(tensor)).rfind(|(_, extent)| extent.as_int() != Some(1));
        let last_axes = last.map_or(0, |(&index, _)| nest.index_axes(index, &dependence));
        dependence[load.index()] & 1 << axis != 0 && last_axes != 0 && last_axes & 1 << axis == 0
    })
}
