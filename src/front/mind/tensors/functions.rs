//! Calls of the IR's functions, and regions that become such functions.

use super::body::{Body, Draft, MAX_KNOWN_WEIGHT};
use super::emitter::Emitter;
use crate::front::mind::values::value::{Tensor, Val};
use crate::ir::{FuncId, Inst, Op, Region, Scalar, Size, Symbol, Symbolic, Value, partial};
use indexmap::IndexSet;
use rustc_hash::FxHashMap;

impl<'a> Emitter<'a> {
    /// A closed region as a function, and the values from outside that it takes behind the region's own parameters.
    pub fn outline(&mut self, name: &str, mut region: Region) -> (Draft<'a>, Vec<Value>) {
        let mut values = IndexSet::<Value>::from_iter(region.params.iter().copied());
        region.walk(&mut |inst| values.extend(inst.results.iter().chain(inst.regions.iter().flat_map(|r| &r.params))));
        let defined = values.len();
        region.visit_uses(&mut |value| _ = values.insert(value));
        // A literal is copied, so that it stays a constant.
        let (literals, captured): (Vec<Value>, Vec<Value>) =
            values.iter().skip(defined).partition(|value| self.body.literals.contains_key(value));
        let copy = |value| {
            let op = Op::Const { value: Scalar::from(false).into() };
            Inst { op, args: Vec::new(), results: vec![value], regions: Vec::new(), span: self.span }
        };
        region.insts.splice(0..0, literals.into_iter().map(copy));
        region.params.extend(&captured);

        let mut body = Body::new(name, false);
        let names = FxHashMap::from_iter(values.iter().map(|&value| (value, body.take_over(&self.body, value))));
        let rename = |values: &mut Vec<Value>| values.iter_mut().for_each(|value| *value = names[value]);
        region.rename_uses(&names);
        rename(&mut region.params);
        region.walk_mut(&mut |inst| {
            rename(&mut inst.results);
            inst.regions.iter_mut().for_each(|inner| rename(&mut inner.params));
        });
        // What the caller makes of a value that it passes is no business of the callee's.
        captured.iter().for_each(|value| _ = body.seed_uses.remove(&names[value]));
        let results = region.results.clone();
        *body.builder.region() = region;
        (Draft::Lowered { body: Box::new(body), results, signature: None }, captured)
    }

    /// Adds a call whose results are like `result`. `actual` tells what the callee's symbols are in the caller.
    pub fn push_call(
        &mut self,
        callee: FuncId,
        args: Vec<Value>,
        result: &Val<'a>,
        actual: impl Fn(&Symbol) -> Option<Size>,
    ) -> Val<'a> {
        let values: Vec<_> =
            result.all_tensors().iter().map(|x| self.fresh_value(x.dtype, &partial(&x.shape))).collect();
        self.append(Op::Call { callee }, args, Vec::new(), values.clone());
        let mut values = values.into_iter();
        // The extents that only the callee knows, so that those that are equal there are equal here.
        let mut inner: FxHashMap<Size, Size> = FxHashMap::default();
        result.relocate(&mut |x| {
            let valid = |size: &Size| size.constant().is_none_or(|extent| extent >= 0);
            let shape =
                x.shape.iter().map(|size| size.substitute(&actual).filter(valid).or_else(|| inner.get(size).cloned()));
            let shape = shape.collect();
            let adopted = self.adopt(values.next().expect("a value for each tensor"), shape);
            inner.extend(x.shape.iter().cloned().zip(adopted.shape.iter().cloned()));
            let light = |size: Size| (size.weight() <= MAX_KNOWN_WEIGHT).then_some(size);
            let known =
                x.known.as_ref().and_then(|known| known.iter().map(|size| light(size.substitute(&actual)?)).collect());
            Tensor { known, ..self.sharpen(adopted) }
        })
    }
}
