//! Branches, loops and calls over fields.

use super::emitter::Emitter;
use super::shape::Raised;
use super::value::{Axis, Field};
use crate::diagnostics::Code;
use crate::ir::{DType, Op, PartialShape, Region, Scalar, Size, Symbol, Symbolic, Type, Value, partial};
use rustc_hash::FxHashMap;

/// The type of a parameter or a result.
#[derive(Clone)]
pub struct Slot {
    dtype: DType,
    axes: Vec<usize>,
    shape: PartialShape,
}

impl Slot {
    pub fn tensor(ty: &Type) -> Slot {
        let shape = ty.shape.iter().map(|extent| extent.map(Size::Const)).collect();
        Slot { dtype: ty.dtype, axes: (0..ty.rank()).collect(), shape }
    }

    pub fn over(dtype: DType, loops: &[Axis]) -> Slot {
        let (axes, shape): (_, Vec<_>) = loops.iter().cloned().unzip();
        Slot { dtype, axes, shape: partial(&shape) }
    }

    pub fn like(field: Field) -> Slot {
        Slot::over(field.dtype(), &field.loops())
    }

    /// A dynamic extent that the field lacks is 0.
    fn fit(&self, field: Field) -> Value {
        let extents = self.shape.iter().map(|size| size.clone().unwrap_or(Size::ZERO));
        field.spread(&Vec::from_iter(self.axes.iter().copied().zip(extents))).value()
    }

    /// What stands in it until it gets a value.
    pub fn placeholder<'e>(&self, out: &'e Emitter) -> Field<'e> {
        out.constant(Scalar::int(self.dtype, 0))
    }
}

fn fit(slots: &[Slot], fields: &[Field]) -> Vec<Value> {
    slots.iter().zip(fields).map(|(slot, &field)| slot.fit(field)).collect()
}

fn shapes_of(fields: &[Field]) -> Vec<Vec<Size>> {
    fields.iter().map(|field| field.shape()).collect()
}

/// The results of an op, with what is known of the extents that their slots leave open. A C library needs them.
pub fn knowing<'e>(results: Vec<Field<'e>>, slots: &[Slot], known: Vec<PartialShape>) -> Raised<Vec<Field<'e>>> {
    let sharpen = |((result, slot), known): ((Field<'e>, &Slot), PartialShape)| {
        if !slot.shape.contains(&None) || known.len() != result.rank() {
            return Ok(result);
        }
        result
            .with_shape(&Vec::from_iter(known.into_iter().zip(result.shape()).map(|(known, own)| known.unwrap_or(own))))
    };
    results.into_iter().zip(slots).zip(known).map(sharpen).collect()
}

/// The initial extents that a loop keeps, given what one step makes of its parameters' extents.
fn steady_shapes(initial: Vec<Vec<Size>>, params: Vec<Vec<Size>>, next: Vec<Vec<Size>>) -> Vec<PartialShape> {
    let extents = |nth: usize| initial[nth].iter().zip(&params[nth]).zip(&next[nth]).map(|((a, b), c)| (a, b, c));
    let all = Vec::from_iter((0..initial.len()).flat_map(extents));
    // All are taken to be steady until a step shows otherwise.
    let open = all.iter().filter(|(first, param, _)| first != param);
    let mut assumed =
        FxHashMap::from_iter(open.filter_map(|&(first, param, _)| Some((param.as_symbol()?.id, Some(first)))));
    let holds = |assumed: &FxHashMap<usize, Option<&Size>>, first: &Size, next: &Size| {
        let at_first =
            |symbol: &Symbol| assumed.get(&symbol.id).map_or(Some(symbol.clone().into()), |size| size.cloned());
        next.substitute(at_first).as_ref() == Some(first)
    };
    let mut is_settled = false;
    while !std::mem::replace(&mut is_settled, true) {
        for &(first, param, next) in &all {
            let Some(symbol) = param.as_symbol().filter(|_| !holds(&assumed, first, next)) else { continue };
            is_settled &= assumed.get_mut(&symbol.id).and_then(Option::take).is_none();
        }
    }
    let steady = |(first, _, next): (&Size, _, _)| holds(&assumed, first, next).then(|| first.clone());
    (0..initial.len()).map(|nth| extents(nth).map(steady).collect()).collect()
}

impl Emitter {
    pub fn parameter(&self, slot: &Slot) -> Field<'_> {
        self.adopt(slot, self.with(|b| b.parameter(slot.dtype, &slot.shape)))
    }

    fn adopt(&self, slot: &Slot, value: Value) -> Field<'_> {
        self.tensor(self.with(|b| b.adopt(value, slot.shape.clone()))).along(slot.axes.iter().copied())
    }

    pub fn region<'e>(
        &'e self,
        params: &[Slot],
        results: &[Slot],
        build: impl FnOnce(Vec<Field<'e>>) -> Raised<Vec<Field<'e>>>,
    ) -> Raised<Region> {
        self.with(|b| b.builder().open_region());
        let values = fit(results, &build(params.iter().map(|slot| self.parameter(slot)).collect())?);
        Ok(self.with(|b| b.builder().close_region(values)))
    }

    /// An op on `leading` and then on `carried`, which are passed in the slots of its results.
    pub fn inst<'e>(
        &'e self,
        op: Op,
        (leading, carried): (&[Field<'e>], &[Field<'e>]),
        regions: Vec<Region>,
        results: &[Slot],
    ) -> Vec<Field<'e>> {
        let args = leading.iter().map(|field| field.value()).chain(fit(results, carried)).collect();
        let values = Vec::from_iter(results.iter().map(|slot| self.with(|b| b.fresh_value(slot.dtype, &slot.shape))));
        self.with(|b| b.append(op, args, regions, values.clone()));
        results.iter().zip(values).map(|(slot, value)| self.adopt(slot, value)).collect()
    }

    /// `branch` is told which one it is to build.
    pub fn branch<'e>(
        &'e self,
        condition: Field<'e>,
        slots: &[Slot],
        mut branch: impl FnMut(bool) -> Raised<Vec<Field<'e>>>,
    ) -> Raised<Vec<Field<'e>>> {
        let mut shapes = [Vec::new(), Vec::new()];
        let mut region = |is_taken: bool| {
            self.region(&[], slots, |_| {
                branch(is_taken).inspect(|given| shapes[usize::from(is_taken)] = shapes_of(given))
            })
        };
        let regions = vec![region(true)?, region(false)?];
        let results = self.inst(Op::If, (&[condition], &[]), regions, slots);
        let common =
            |(a, b): (&Vec<Size>, &Vec<Size>)| a.iter().zip(b).map(|(a, b)| (a == b).then(|| a.clone())).collect();
        knowing(results, slots, shapes[0].iter().zip(&shapes[1]).map(common).collect())
    }

    /// A `for` if there are bounds, or else a `while` with this test. `step` gets any index, and what is carried.
    pub fn repeat<'e>(
        &'e self,
        (bounds, test): (&[Field<'e>], Option<Region>),
        slots: &[Slot],
        initial: &[Field<'e>],
        step: impl FnOnce(&[Field<'e>]) -> Raised<Vec<Field<'e>>>,
    ) -> Raised<Vec<Field<'e>>> {
        let index = test.is_none().then(|| Slot::over(DType::I64, &[]));
        let (params, mut shapes) = ([index.as_slice(), slots].concat(), Vec::new());
        let body = self.region(&params, slots, |params| {
            let next = step(&params)?;
            shapes =
                steady_shapes(shapes_of(initial), shapes_of(&params[params.len() - slots.len()..]), shapes_of(&next));
            Ok(next)
        })?;
        let op = if test.is_none() { Op::For } else { Op::While };
        knowing(self.inst(op, (bounds, initial), test.into_iter().chain([body]).collect(), slots), slots, shapes)
    }

    /// A loop over `0..count` whose values keep their shapes.
    pub fn fold<'e>(
        &'e self,
        count: Field<'e>,
        initial: &[Field<'e>],
        step: impl FnOnce(Field<'e>, &[Field<'e>]) -> Raised<Vec<Field<'e>>>,
    ) -> Raised<Vec<Field<'e>>> {
        let slots = Vec::from_iter(initial.iter().copied().map(Slot::like));
        self.repeat((&[self.constant(0i64), count], None), &slots, initial, |args| step(args[0], &args[1..]))
    }

    /// The message shows `shown` between the pieces of `text`.
    pub fn check<'e>(&'e self, holds: Field<'e>, code: Code, text: &[&str], shown: &[Field<'e>]) {
        let text = text.iter().map(|&piece| piece.to_owned()).collect();
        self.inst(Op::Assert { code, text }, (&[&[holds], shown].concat(), &[]), Vec::new(), &[]);
    }
}
