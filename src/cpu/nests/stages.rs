//! Runs one nest, or several that take turns over blocks of rows.

use super::short::Short;
use super::{Sweep, loops, reduce};
use crate::cpu::launch::{Launch, SHORT_TASK_CYCLES, is_worth_threads, share};
use crate::cpu::unit::{LINE, Scope, clamp, offset, round_up};
use crate::forms::lir::{Builder, Operand};
use crate::forms::plan::Nest;
use crate::forms::structured::{Kind, Order};
use crate::ir::Value;

/// So little work is done in the caller, with no kernel of its own.
const MAX_INLINE_CYCLES: i64 = 16;
/// The most rows in a block, however short they are.
const MAX_BLOCK_ROWS: i64 = 1024;
/// Where rows are cut, they are cut at multiples of this, into whole vectors.
const GRANULE: i64 = 32;

/// `scope` has the address of each stage's target, unless that only ever holds one block.
pub fn launch_stages(b: &mut Builder, scope: &Scope, context: Operand, stages: &[Nest], shared_axes: usize) {
    let (split, granule) = match stages {
        [only] => best_split(scope, only),
        _ if stages
            .iter()
            .all(|stage| stage.long_axes(shared_axes..stage.rank).is_empty() && !stage.reduces_along_rows()) =>
        {
            (shared_axes, GRANULE)
        }
        _ => (shared_axes, 1),
    };
    let cycles = stages.iter().fold(0.into(), |sum, stage| {
        let cycles = cycles(b, scope, stage);
        b.add(sum, cycles)
    });
    if let [only] = stages
        && cycles.as_int().is_some_and(|cycles| cycles <= MAX_INLINE_CYCLES)
    {
        let rows = scope.product(b, &only.extents[..split]);
        return emit_stage(b, scope, only, split, 0.into()..rows, Vec::new());
    }
    if let [nest @ Nest { kind: Kind::Reduce(reduction, Order::AlongRow, _), .. }] = stages
        && nest.long_axes(0..nest.rank).is_empty()
        && nest.vector_axis().is_some()
        && is_worth_threads(b, scope.unit, cycles).as_int() != Some(0)
    {
        return reduce::launch_total(b, scope, context, nest, *reduction, cycles);
    }
    let inside: Vec<Value> =
        stages.iter().map(Nest::target).filter(|target| !scope.values.contains_key(target)).collect();
    let block = block_rows(b, scope, stages, split, granule);
    let scratch = inside.iter().fold(0.into(), |sum, &tensor| {
        let bytes = block_bytes(b, scope, tensor, split, block);
        b.add(sum, bytes)
    });
    let name = if stages.len() > 1 {
        "rows"
    } else if let Kind::Map(_) = stages[0].kind {
        "map"
    } else {
        "reduce"
    };
    let values = stages.iter().flat_map(Nest::values).collect();
    // One row cannot be shared.
    let cycles = if stages[0].long_axes(0..split).is_empty() { 0.into() } else { cycles };
    Launch { name, values, extras: vec![block], cycles, task_cycles: SHORT_TASK_CYCLES.into(), scratch }.run(
        b,
        scope,
        context,
        |b, scope, task| {
            let total = scope.product(b, &stages[0].extents[..split]);
            let rows = share(b, total, granule, task.index, task.count);
            if let [only] = stages {
                return emit_stage(b, scope, only, split, rows, Vec::new());
            }
            let block = task.extras[0];
            let fetches = fetches(scope, stages, split, &inside);
            b.for_range(rows.start, rows.end, block, |b, first| {
                let (end, mut free) = (b.add(first, block), task.scratch);
                let end = b.min(end, rows.end);
                for &tensor in &inside {
                    // The address that the tensor would have if its earlier rows lay in front of the block.
                    let row = scope.bytes(b, tensor, split);
                    let skipped = b.mul(first, row);
                    scope.values.insert(tensor, b.sub(free, skipped));
                    let bytes = block_bytes(b, scope, tensor, split, block);
                    free = b.add(free, bytes);
                }
                for (nth, stage) in stages.iter().enumerate() {
                    let own = fetches.iter().filter(|fetch| fetch.stage == nth);
                    let prefetches = own.map(|fetch| fetch.distance(b, scope, stage.target(), split, block)).collect();
                    emit_stage(b, scope, stage, split, first..end, prefetches);
                }
            });
        },
    );
}

fn emit_stage(
    b: &mut Builder,
    scope: &Scope,
    nest: &Nest,
    split: usize,
    rows: std::ops::Range<Operand>,
    prefetches: Vec<Operand>,
) {
    let (count, each) = (b.sub(rows.end, rows.start), scope.product(b, &nest.extents[split..nest.rank]));
    let (has_rows, has_columns) = (b.lt(0, count), b.lt(0, each));
    let has_elements = b.and(has_rows, has_columns);
    b.if_then(has_elements, |b| {
        Sweep::under(b, scope, nest, split, rows, |b, sweep| match Short::new(b, scope, nest, &sweep) {
            Some(short) => short.emit(b, sweep),
            None => Sweep { prefetches, ..sweep }.emit(b, scope, nest),
        });
    });
}

/// A tensor that memory delivers while a stage computes, so that another stage does not wait for it.
struct Fetch {
    stage: usize,
    tensor: Value,
    is_next_block: bool,
}

impl Fetch {
    /// In bytes, from where the stage stores to its `target`.
    fn distance(&self, b: &mut Builder, scope: &Scope, target: Value, split: usize, block: Operand) -> Operand {
        let (distance, row) = (b.sub(scope.get(self.tensor), scope.get(target)), scope.bytes(b, target, split));
        if self.is_next_block { offset(b, distance, row, block) } else { distance }
    }
}

/// The busiest map fetches this block of the tensors that later stages read or write. The last map fetches the next
/// block of those that earlier ones do, since a core can wait for only a few lines at once.
fn fetches(scope: &Scope, stages: &[Nest], split: usize, inside: &[Value]) -> Vec<Fetch> {
    let is_large_map = |&nth: &usize| {
        matches!(stages[nth].kind, Kind::Map(_)) && !stages[nth].long_axes(split..stages[nth].rank).is_empty()
    };
    let maps = (0..stages.len()).filter(is_large_map);
    let Some(busiest) = maps.clone().max_by_key(|&nth| stages[nth].arithmetic()) else { return Vec::new() };
    let types = &scope.shapes.types;
    let is_alike = |tensor: Value| types[tensor.index()] == types[stages[busiest].target().index()];
    let last = maps.rev().find(|&nth| is_alike(stages[nth].target())).unwrap_or(busiest);
    let (mut seen, mut fetches) = (inside.to_vec(), Vec::new());
    for (nth, stage) in stages.iter().enumerate() {
        for tensor in stage.reads().into_iter().map(|(_, tensor, _)| tensor).chain([stage.target()]) {
            if nth != busiest && is_alike(tensor) && !seen.contains(&tensor) {
                let is_next_block = nth < busiest;
                fetches.push(Fetch { stage: if is_next_block { last } else { busiest }, tensor, is_next_block });
            }
            seen.push(tensor);
        }
    }
    fetches
}

/// The leading axes that threads share a lone nest by, and the multiple of positions that they take.
fn best_split(scope: &Scope, nest: &Nest) -> (usize, i64) {
    match (&nest.kind, &loops::merged_axes(scope, nest, 0..nest.rank)[..]) {
        (Kind::Reduce(_, Order::AlongRow, _), _) => (nest.rank, 1),
        (_, [_, .., columns]) => (columns[0], 1),
        _ => (nest.rank, GRANULE),
    }
}

/// A rough time for one thread.
pub fn cycles(b: &mut Builder, scope: &Scope, nest: &Nest) -> Operand {
    let elements = scope.product(b, &nest.extents);
    let vectors = b.div(elements, (scope.unit.target.vector_bytes / nest.dtype().compute().size()) as i64);
    b.mul(vectors, (nest.arithmetic() / 2 + nest.reads().len() + 1) as i64)
}

/// As many rows as keep what the stages touch in the first-level cache.
fn block_rows(b: &mut Builder, scope: &Scope, stages: &[Nest], split: usize, granule: i64) -> Operand {
    let longest = stages.iter().fold(1.into(), |longest, stage| {
        let elements = scope.product(b, &stage.extents[split..]);
        let bytes = b.mul(elements, stage.dtype().compute().size() as i64);
        b.max(longest, bytes)
    });
    let rows = b.div(scope.unit.target.l1_bytes as i64 / 4, longest);
    let (rows, total) = (round_up(b, rows, granule), scope.product(b, &stages[0].extents[..split]));
    let most = b.min(total, MAX_BLOCK_ROWS);
    clamp(b, rows, 1, most)
}

fn block_bytes(b: &mut Builder, scope: &Scope, tensor: Value, split: usize, rows: Operand) -> Operand {
    let row = scope.bytes(b, tensor, split);
    let bytes = b.mul(row, rows);
    round_up(b, bytes, LINE)
}
