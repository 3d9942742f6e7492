//! The ops of `linalg`. A body is computed for all points at once, and a reduction becomes the op that it is.

use super::affine;
use super::field::{Axis, Domain, Field, Raised, Windows};
use super::nest::{Access, Nest, load};
use super::raiser::{Origin, Raiser, Scope, unsupported};
use super::step::{Step, extreme_with_index};
use super::types::{Declared, refuse};
use crate::diagnostics::{Diagnostic, Span};
use crate::ir::{self, Compare, Reduction, Size};
use crate::mlir::ffi;
use crate::mlir::linalg::attributes::{ACROSS_ROWS, ALONG_ROW, CONTRACTION, ORDER};
use crate::mlir::ops::{self, Op};
use crate::numerics::{identity, order};

/// So many steps of a reduction are written out. Up to here, that is also the order across rows.
const MAX_UNROLLED: i64 = order::DEPTH as i64;
/// Unless that makes more ops than this.
const MAX_UNROLLED_OPS: usize = 1024;

type Fields<'e> = Raised<Vec<Field<'e>>>;

/// One output of a nest that reduces, once the body has been computed.
struct Accumulation<'a, 'e, 'c> {
    nest: &'a Nest<'e, 'c>,
    step: Step<'c>,
    bits: u32,
    positions: &'a [Field<'e>],
    kept: Vec<Axis>,
    reduced: Vec<Axis>,
    /// The value of `mind.order`.
    order: Option<&'c str>,
}

impl<'e, 'c> Raiser<'e, 'c> {
    pub fn linalg_op(&mut self, op: Op<'c>, name: &str, args: &[Field<'e>]) -> Fields<'e> {
        let number = |name| ops::attribute(op, name).and_then(ops::integer).unwrap_or(0) as usize;
        match name {
            "index" => {
                let position = self.scope.as_ref().and_then(|scope| scope.positions.get(number("dim")));
                position.map_or_else(|| unsupported(op), |&position| Ok(vec![position]))
            }
            "softmax" => Ok(vec![Field::apply(ir::Op::Softmax { axis: number("dimension") }, &args[..1])?]),
            _ => {
                let nest = Nest::read(op, args)?;
                let elements = self.nest(&nest)?;
                Ok(nest.outputs.iter().zip(elements).map(|(output, elements)| nest.result(output, elements)).collect())
            }
        }
    }

    /// The elements of each output.
    fn nest(&mut self, nest: &Nest<'e, 'c>) -> Fields<'e> {
        let (params, yielded) = (ops::arguments(nest.block), nest.yielded());
        let mut steps = Vec::new();
        for ((output, &yielded), &accumulator) in nest.outputs.iter().zip(&yielded).zip(&params[nest.inputs.len()..]) {
            let bits = Declared::of(yielded)?.bits;
            steps.push((!nest.reduced(output).is_empty()).then(|| Step::find(yielded, accumulator, bits)));
        }
        let order = self.verified_order(nest, &steps)?;
        let positions = Vec::from_iter(nest.loops.iter().map(|axis| self.out.position(axis.clone())));
        let (mut inputs, starts) =
            (load(self.out, &nest.inputs, &positions)?, load(self.out, &nest.outputs, &positions)?);
        if steps.iter().flatten().any(Option::is_none) {
            return self
                .extreme(nest, &inputs, &starts)?
                .map_or_else(|| self.step_by_step(nest, &positions, &starts), Ok);
        }
        // A product that is only read across its rows is better made the other way round.
        if let ([None], [input]) = (&steps[..], &mut inputs[..])
            && input.axes().into_iter().rev().eq(nest.kept(&nest.outputs[0]).into_iter().map(|(axis, _)| axis))
            && ffi::has_one_use(ops::operands(nest.op)[0])
        {
            *input = input.turned_product().unwrap_or(*input);
        }
        let scope = Scope { positions: positions.clone(), loops: nest.loops.clone(), mask: None };
        let mut results = self.within(scope, nest.block, &[inputs, starts.clone()].concat())?;
        for (nth, step) in steps.into_iter().enumerate() {
            let (Some(step), output) = (step.flatten(), &nest.outputs[nth]) else { continue };
            let (kept, reduced, bits) = (nest.kept(output), nest.reduced(output), Declared::of(yielded[nth])?.bits);
            let accumulation = Accumulation { nest, step, bits, positions: &positions, kept, reduced, order };
            let Some(total) = self.total(&accumulation)? else { return self.step_by_step(nest, &positions, &starts) };
            let start = step.domain.enter(starts[nth], bits);
            let is_neutral = start.splat() == Some(identity(step.kind, start.dtype()));
            results[nth] = step.domain.leave(if is_neutral { total } else { start.binary(step.op, total) }, bits);
        }
        Ok(results)
    }

    /// `steps` has an entry for each output: none if it reduces nothing, and else its step if that is a plain one.
    fn verified_order(&self, nest: &Nest<'e, 'c>, steps: &[Option<Option<Step>>]) -> Raised<Option<&'c str>> {
        let step = if let [Some(step)] = steps { *step } else { None };
        let Some(attribute) = ops::attribute(nest.op, ORDER) else {
            let rounds = step.is_some_and(|step| matches!(step.kind, Reduction::Sum | Reduction::Prod));
            if self.program.is_exact && rounds && ffi::op_name(nest.op) == "linalg.generic" {
                let message = format!("this reduction has no `{ORDER}`, so its order follows from its indexing maps");
                self.program.session.warn(Diagnostic::warning(Span::NONE, message), nest.op);
            }
            return Ok(None);
        };
        match (ffi::text(attribute), step) {
            (Some(CONTRACTION), step) if step.and_then(|step| step.factors()).is_none() => {
                refuse(format!("`{ORDER}` says that this is a contraction, but its body adds up no products"))
            }
            (Some(ALONG_ROW | ACROSS_ROWS), None) => {
                refuse(format!("`{ORDER}` needs a nest that takes one sum, product, maximum or minimum"))
            }
            (order @ Some(CONTRACTION | ALONG_ROW | ACROSS_ROWS), _) => Ok(order),
            _ => refuse(format!("`{ORDER}` must be \"{ALONG_ROW}\", \"{ACROSS_ROWS}\" or \"{CONTRACTION}\"")),
        }
    }

    /// The terms reduced, in the step's domain. `None` for a small window, whose steps are better written out.
    fn total(&self, sum: &Accumulation<'_, 'e, 'c>) -> Raised<Option<Field<'e>>> {
        let Accumulation { step, kept, reduced, order, .. } = sum;
        let entered = |value| self.field(value).map(|field| step.domain.enter(field, sum.bits));
        let count = Size::product(reduced.iter().map(|(_, extent)| extent)).constant();
        let slides = |input: &Access| affine::results(input.map).any(|expr| expr.is_add() && !expr.rhs().is_constant());
        let is_small_window = count.is_some_and(|count| count <= MAX_UNROLLED)
            && sum.nest.inputs.iter().any(slides)
            && matches!(order, None | Some(ACROSS_ROWS));
        if let (None | Some(CONTRACTION), Some(factors)) = (order, step.factors()) {
            let [a, b] = [entered(factors[0])?, entered(factors[1])?];
            let has_own = |x: Field, y: Field| x.axes().iter().any(|axis| !y.axes().contains(axis));
            let spans = |x: Field| reduced.iter().all(|(axis, _)| x.axes().contains(axis));
            let sides = [has_own(a, b), has_own(b, a)].into_iter().filter(|&side| side).count();
            let is_contraction = order.is_some() || self.program.is_exact;
            if is_contraction || (spans(a) && spans(b) && sides > 0) {
                let convolved = self.convolution(sum, factors[0], b).or_else(|| self.convolution(sum, factors[1], a));
                if convolved.is_some() {
                    return Ok(convolved);
                }
                if is_contraction || sides > usize::from(is_small_window) {
                    return a.contracted(b, kept, reduced).map(Some);
                }
            }
        }
        let pooled =
            self.windows(sum, step.term).filter(|_| step.op == ir::Binary::Maximum).and_then(|image| image.maxima());
        if pooled.is_some() || is_small_window {
            return Ok(pooled);
        }
        in_order(entered(step.term)?, step.kind, reduced, *order).map(Some)
    }

    /// If the value is an input that is read through windows.
    fn windows(&self, sum: &Accumulation<'_, 'e, 'c>, value: ops::Value<'c>) -> Option<Windows<'e>> {
        let input = sum.nest.inputs.get(ops::arguments(sum.nest.block).iter().position(|&param| param == value)?)?;
        let positions = affine::evaluate(self.out, input.map, sum.positions).ok()?;
        let positions = positions.into_iter().map(Field::linear).collect::<Option<Vec<_>>>()?;
        let mut windows =
            Windows::find(sum.step.domain.enter(input.tensor, sum.bits), &positions, &sum.kept, &sum.reduced)?;
        if let Some(Origin::ZeroPadded { source, padding }) = self.origins.get(&input.tensor.value())
            && sum.step.kind == Reduction::Sum
        {
            windows.unpad(sum.step.domain.enter(*source, sum.bits), padding);
        }
        // The IR's ops refuse an image that is smaller than the window, where mindc's nest has no positions.
        (!self.program.is_exact || windows.is_tight()).then_some(windows)
    }

    fn convolution(
        &self,
        sum: &Accumulation<'_, 'e, 'c>,
        image: ops::Value<'c>,
        other: Field<'e>,
    ) -> Option<Field<'e>> {
        let windows = self.windows(sum, image)?;
        let is_free = !self.program.is_exact && sum.order.is_none();
        let [as_convolution, as_gradient] = if is_free { [true; 2] } else { windows.follows(&sum.reduced) };
        let convolved = || as_convolution.then(|| windows.convolved(other, &sum.kept)).flatten();
        let correlated = || as_gradient.then(|| windows.correlated(other, &sum.kept)).flatten();
        if windows.has_batch_last() { correlated().or_else(convolved) } else { convolved().or_else(correlated) }
    }

    /// An `argmax` or an `argmin` as two plain reductions. Its body then joins them with the starting values.
    fn extreme(
        &mut self,
        nest: &Nest<'e, 'c>,
        inputs: &[Field<'e>],
        starts: &[Field<'e>],
    ) -> Raised<Option<Vec<Field<'e>>>> {
        let (Some((kind, domain)), &[values, indices], [first, second]) =
            (extreme_with_index(nest.block), inputs, &nest.outputs[..])
        else {
            return Ok(None);
        };
        let (reduced, params) = (nest.reduced(first), ops::arguments(nest.block));
        let (bits, index_bits) = (Declared::of(params[0])?.bits, Declared::of(params[1])?.bits);
        if reduced != nest.reduced(second) || !matches!(index_bits, 32 | 64) {
            return Ok(None);
        }
        let values = Domain::enter(domain, values, bits);
        let best = in_order(values, kind, &reduced, None)?;
        let never = self.out.constant(identity(Reduction::Min, indices.dtype()));
        let candidates = (values.is(Compare::Eq, best) | values.is_nan()).select(indices, never);
        let found = [domain.leave(best, bits), in_order(candidates, Reduction::Min, &reduced, None)?];
        self.within(Scope::default(), nest.block, &[&found, starts].concat()).map(Some)
    }

    /// Any other reduction: each step is computed for all that is kept at once.
    fn step_by_step(&mut self, nest: &Nest<'e, 'c>, positions: &[Field<'e>], starts: &[Field<'e>]) -> Fields<'e> {
        let (out, kept, reduced) = (self.out, nest.kept(&nest.outputs[0]), nest.reduced(&nest.outputs[0]));
        if nest.outputs.iter().any(|output| nest.reduced(output) != reduced) {
            return refuse("the results of this nest must all reduce the same loops");
        }
        let mut step = |place: &dyn Fn(&Size, &Size) -> Field<'e>, accumulators: &[Field<'e>]| {
            let (mut positions, mut stride) = (positions.to_vec(), Size::ONE);
            for (axis, extent) in reduced.iter().rev() {
                positions[*axis] = place(&stride, extent);
                stride = stride.times(extent);
            }
            let args = [&load(out, &nest.inputs, &positions)?, accumulators].concat();
            self.within(Scope { positions, loops: kept.clone(), mask: None }, nest.block, &args)
        };
        let count = Size::product(reduced.iter().map(|(_, extent)| extent));
        let extents = reduced.iter().map(|(_, extent)| extent.constant()).collect::<Option<Vec<_>>>();
        let is_short = |count: &i64| {
            *count <= MAX_UNROLLED && *count as usize * ops::ops_in(nest.block).count() <= MAX_UNROLLED_OPS
        };
        if let Some(count) = extents.and(count.constant()).filter(is_short) {
            let number = |size: &Size| size.constant().expect("the extents are static");
            return (0..count).try_fold(starts.to_vec(), |accumulators, nth| {
                step(&|stride, extent| out.constant(nth / number(stride) % number(extent)), &accumulators)
            });
        }
        out.fold(out.size(&count), starts, |nth, accumulators| {
            let place = |stride: &Size, extent: &Size| {
                if reduced.len() == 1 { nth } else { nth / out.size(stride) % out.size(extent) }
            };
            step(&place, accumulators)
        })
    }
}

/// With no order given, it is the one that `sum` has for the terms as they lie.
fn in_order<'e>(terms: Field<'e>, kind: Reduction, reduced: &[Axis], order: Option<&str>) -> Raised<Field<'e>> {
    let (own, axes) = (terms.loops(), Vec::from_iter(reduced.iter().map(|(axis, _)| *axis)));
    let (present, kept): (Vec<_>, Vec<_>) = own.iter().cloned().partition(|(axis, _)| axes.contains(axis));
    let is_across = present.iter().map(|(axis, _)| axis).eq(&axes) && own.last() == kept.last();
    let unit = (usize::MAX, Size::ONE);
    let layout = match order {
        Some(ACROSS_ROWS) if is_across => own,
        Some(ACROSS_ROWS) => [reduced, &kept, std::slice::from_ref(&unit)].concat(),
        None if present.len() == reduced.len() => own,
        _ => [&kept, reduced].concat(),
    };
    Ok(terms.spread(&layout).reduced(kind, &axes)?.squeezed(&[unit.0]))
}
