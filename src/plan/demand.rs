//! Computes only the line of a tensor that its readers take: the first token of a classifier, or the last of a prompt.
//!
//! The demand goes back through every nest that works line by line, and ends where lines meet, as in attention's keys.

use crate::forms::plan::{Action, Block, Nest, Part, Shapes, Step};
use crate::forms::structured::{Index, Node, Op, Operand, ScalarOp};
use crate::ir::{Compare, DType, Value};
use crate::numerics::Prim;
use rustc_hash::FxHashMap;

/// An axis, and the one position on it.
type Line = (usize, Operand);

struct Definition {
    position: usize,
    /// The first step that it could come before. Only a scalar's is earlier than its own.
    ready: usize,
}

struct Demands<'a> {
    shapes: &'a mut Shapes,
    definitions: FxHashMap<Value, Definition>,
    use_counts: FxHashMap<Value, usize>,
    /// For each tensor, the lines that all its readers so far keep to.
    lines: FxHashMap<Value, Vec<Line>>,
    /// The tensors that now hold one line, with its axis.
    cuts: FxHashMap<Value, usize>,
    /// By a position and an extent, the scalar that is 1 if the one is within the other, and else 0. The check that
    /// says so comes only later.
    counts: FxHashMap<[Operand; 2], Value>,
}

pub fn skip_unread_lines(block: &mut Block, shapes: &mut Shapes) {
    let mut demands = Demands::new(block, shapes);
    let mut cut_at = vec![None; block.steps.len()];
    for position in (0..block.steps.len()).rev() {
        let (earlier, [step, ..]) = block.steps.split_at_mut(position) else { continue };
        cut_at[position] = demands.cut(step, earlier);
        demands.note_reads(step, cut_at[position].is_some());
    }
    if demands.cuts.is_empty() {
        return;
    }
    let mut old: Vec<_> = std::mem::take(&mut block.steps).into_iter().map(Some).collect();
    for (position, cut) in cut_at.into_iter().enumerate() {
        if let Some(bounds @ [at, _]) = cut {
            demands.bring_forward(at, &mut old, &mut block.steps);
            demands.define_count(bounds, &mut block.steps);
        }
        block.steps.extend(old[position].take().map(|step| demands.reading_cuts(step)));
    }
}

impl<'a> Demands<'a> {
    fn new(block: &Block, shapes: &'a mut Shapes) -> Demands<'a> {
        let (definitions, use_counts, lines, cuts, counts) = Default::default();
        let mut demands = Demands { shapes, definitions, use_counts, lines, cuts, counts };
        for (position, step) in block.steps.iter().enumerate() {
            step.uses.iter().for_each(|&value| *demands.use_counts.entry(value).or_default() += 1);
            let ready = if let Action::Plain(Op::Scalar(..)) = step.action {
                step.uses.iter().map(|&value| demands.ready(value.into())).max().unwrap_or(0)
            } else {
                position + 1
            };
            demands.definitions.extend(step.results.iter().map(|&result| (result, Definition { position, ready })));
        }
        demands.lines.extend(block.whole_tensors().into_iter().map(|tensor| (tensor, Vec::new())));
        demands
    }

    fn ready(&self, scalar: Operand) -> usize {
        scalar.as_value().and_then(|value| self.definitions.get(&value)).map_or(0, |definition| definition.ready)
    }

    /// Gives the position and the extent of the line that the step has been cut to.
    fn cut(&mut self, step: &mut Step, earlier: &[Step]) -> Option<[Operand; 2]> {
        let &[result] = &step.results[..] else { return None };
        let fits = |&(axis, at): &Line| {
            if let Action::Plain(Op::Reshape(source, _)) = step.action {
                let position = self.definitions.get(&source).map(|definition| definition.position);
                self.use_counts[&source] == 1
                    && !self.lines.contains_key(&source)
                    && self.keeps_axis(source, result, axis)
                    && position.is_some_and(|it| self.can_cut(&earlier[it], it, (axis, at)))
            } else {
                self.can_cut(step, earlier.len(), (axis, at))
            }
        };
        let (axis, start) = self.lines.get(&result)?.iter().copied().find(fits)?;
        let extent = self.shapes.extents(result)[axis];
        let count = if start.as_int().and(extent.as_int()).is_some() {
            1.into()
        } else {
            (*self.counts.entry([start, extent]).or_insert_with(|| self.shapes.fresh(DType::I64, Vec::new()))).into()
        };
        if let Action::Plain(Op::Reshape(source, extents)) = &mut step.action {
            extents[axis] = count;
            self.lines.insert(*source, vec![(axis, start)]);
        }
        step.action.restrict(Part { axis, start, count, is_single: true }, |_| false);
        for tensor in step.action.nests().into_iter().map(Nest::target).chain([result]) {
            self.shapes.resize(tensor, axis, count);
        }
        self.cuts.insert(result, axis);
        Some([start, extent])
    }

    fn keeps_axis(&self, source: Value, result: Value, axis: usize) -> bool {
        self.shapes.extents(source).starts_with(&self.shapes.extents(result)[..=axis])
    }

    fn can_cut(&self, step: &Step, position: usize, (axis, at): Line) -> bool {
        let computes = match &step.action {
            Action::Stages { .. } => true,
            Action::Product(product) => product.nest.dtype().is_float() && product.nest.vector_axis() != Some(axis),
            Action::Plain(_) | Action::Window(_) | Action::Update(..) | Action::Bands(_) => false,
        };
        let extent = self.shapes.extents(step.results[0]).get(axis).and_then(|extent| extent.as_int());
        let is_within = at.as_int().zip(extent).is_none_or(|(at, extent)| (0..extent).contains(&at));
        computes && extent != Some(1) && is_within && self.ready(at) <= position
    }

    fn note_reads(&mut self, step: &Step, is_cut: bool) {
        if matches!(step.action, Action::Plain(_)) {
            let tensors = step.uses.iter().filter(|_| !is_cut);
            return self.lines.extend(tensors.map(|&tensor| (tensor, Vec::new())));
        }
        if let Action::Update(nest, _) = &step.action {
            self.lines.insert(nest.target(), Vec::new());
        }
        for nest in step.action.nests() {
            for (_, tensor, indices) in nest.reads() {
                let fixed = |(axis, index): (usize, &Index)| match *index {
                    Index::At(node) if let &Node::Outer(at) = nest.body.node(node) => Some((axis, at)),
                    Index::At(_) | Index::Whole(_) => None,
                };
                let own = Vec::from_iter(indices.iter().enumerate().filter_map(fixed));
                self.lines.entry(tensor).or_insert_with(|| own.clone()).retain(|line| own.contains(line));
            }
        }
    }

    /// Moves the steps of a scalar from those that are left to the end of `steps`.
    fn bring_forward(&self, scalar: Operand, left: &mut [Option<Step>], steps: &mut Vec<Step>) {
        let (mut open, mut found) = (Vec::from_iter(scalar.as_value()), Vec::new());
        while let Some(value) = open.pop() {
            let Some(&Definition { position, .. }) = self.definitions.get(&value) else { continue };
            if let Some(step) = left[position].take() {
                open.extend(&step.uses);
                found.push((position, step));
            }
        }
        found.sort_by_key(|&(position, _)| position);
        steps.extend(found.into_iter().map(|(_, step)| step));
    }

    fn define_count(&mut self, [at, extent]: [Operand; 2], steps: &mut Vec<Step>) {
        let Some(count) = self.counts.remove(&[at, extent]) else { return };
        let [started, unfinished, is_within] = [(); 3].map(|()| self.shapes.fresh(DType::Bool, Vec::new()));
        let scalars = [
            (started, Prim::Compare(Compare::Le), vec![0.into(), at]),
            (unfinished, Prim::Compare(Compare::Lt), vec![at, extent]),
            (is_within, Prim::And, vec![started.into(), unfinished.into()]),
            (count, Prim::Convert(DType::I64), vec![is_within.into()]),
        ];
        steps.extend(scalars.map(|(result, prim, args)| {
            Step::new(Action::Plain(Op::Scalar(ScalarOp::Prim(prim), args)), vec![result], Vec::new())
        }));
    }

    /// The line that a tensor has left is its first.
    fn reading_cuts(&self, mut step: Step) -> Step {
        if !step.uses.iter().chain(&step.results).any(|value| self.cuts.contains_key(value)) {
            return step;
        }
        let is_cut = |(tensor, axis)| self.cuts.get(&tensor) == Some(&axis) && !step.results.contains(&tensor);
        for nest in step.action.nests_mut() {
            *nest = nest.reindexed(|body, index, load| if load.is_some_and(is_cut) { body.zero() } else { index });
        }
        Step { span: step.span, ..Step::new(step.action, step.results, step.blocks) }
    }
}
