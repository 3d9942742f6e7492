//! Branches and loops.

use super::emitter::Emitter;
use super::value::{Val, int};
use crate::front::onnx::element::{BOOL, Element, I64};
use crate::front::onnx::errors::{Result, require, unsupported};
use crate::ir::{Op, PartialShape, Region, Size, Symbolic, Type, Value, partial};

type Arm<'a> = &'a dyn Fn() -> Result<Vec<Val>>;
type Body<'a> = &'a dyn Fn(&Size, &[Val]) -> Result<Step>;

/// What one turn of a loop gives.
pub struct Step {
    pub carried: Vec<Val>,
    /// Those of all turns are stacked.
    pub rows: Vec<Val>,
}

/// What a branch gives or a loop carries, with no size where that varies.
#[derive(Clone, PartialEq)]
struct Slot(Element, PartialShape);

impl Slot {
    fn of(x: &Val) -> Slot {
        Slot(x.element, partial(&x.shape))
    }

    /// One that holds `x` too.
    fn join(&self, x: &Val) -> Result<Slot> {
        require(self.0.carrier() == x.dtype(), "the element type of a value depends on the path taken")?;
        if self.1.len() != x.rank() {
            let error = unsupported("a value whose rank depends on the path taken");
            return Err(error.help("if a dimension decides the path, pin it with `--dim`"));
        }
        Ok(Slot(self.0, self.1.iter().zip(&x.shape).map(|(own, size)| own.clone().filter(|own| own == size)).collect()))
    }
}

fn values(tensors: &[Val]) -> Result<Vec<Value>> {
    if tensors.iter().any(|x| x.sequence.is_some()) {
        return Err(unsupported("a sequence as the result of a branch or a scan"));
    }
    tensors.iter().map(|x| Ok(x.settled()?.shaped()?.value)).collect()
}

impl Emitter {
    fn parameter(&self, Slot(element, shape): &Slot) -> Val {
        let value = self.builder().parameter(element.carrier(), shape);
        self.computed(self.builder().adopt(value, shape.clone()), *element)
    }

    fn finish(&self, op: Op, args: Vec<Value>, regions: Vec<Region>, slots: &[Slot]) -> Vec<Val> {
        let mut builder = self.builder();
        let results = Vec::from_iter(slots.iter().map(|slot| builder.fresh_value(slot.0.carrier(), &slot.1)));
        builder.append(op, args, regions, results.clone());
        let result = |(value, slot): (_, &Slot)| self.computed(builder.adopt(value, slot.1.clone()), slot.0);
        results.into_iter().zip(slots).map(result).collect()
    }

    /// Only the arm that is taken is looked at, if that is known.
    pub fn branch(&self, condition: &Val, then: Arm, otherwise: Arm) -> Result<Vec<Val>> {
        require(condition.element == BOOL, "the condition must be a `bool`")?;
        if let Some(truth) = condition.as_number() {
            return if truth != 0.0 { then() } else { otherwise() };
        }
        let condition = condition.reshape(&[])?.shaped()?.value;
        let arm = |build: Arm| -> Result<(Region, Vec<Val>)> {
            let (region, (results, given)) = self.region(|| build().and_then(|given| Ok((values(&given)?, given))))?;
            Ok((Region { results, ..region }, given))
        };
        let ((first, a), (second, b)) = (arm(then)?, arm(otherwise)?);
        require(a.len() == b.len(), "the branches have different numbers of results")?;
        let slots = a.iter().zip(&b).map(|(a, b)| Slot::of(a).join(b)).collect::<Result<Vec<_>>>()?;
        Ok(self.finish(Op::If, vec![condition], vec![first, second], &slots))
    }

    /// Runs `body` so many times. With `may_stop`, the first carried value is a `bool` that must hold for another turn.
    /// It gives the carried values, and then the stacked rows.
    pub fn repeat(&self, count: &Size, may_stop: bool, initial: &[Val], body: Body) -> Result<Vec<Val>> {
        let mut slots = Vec::from_iter(initial.iter().map(Slot::of));
        let start = self.builder().next_value();
        // A carried extent is taken to be constant until the body shows that it is not.
        let (mut region, index, step) = loop {
            let (region, (index, step)) = self.region(|| {
                let index = self.parameter(&Slot(I64, Vec::new())).shaped()?.value;
                self.note_turn(index);
                let index = self.builder().symbol("?", true, Some(index));
                let step = body(&index, &Vec::from_iter(slots.iter().map(|slot| self.parameter(slot))))?;
                require(step.carried.len() == slots.len(), "the body gives another number of values than it carries")?;
                Ok((index, step))
            })?;
            let joined = slots.iter().zip(&step.carried).map(|(slot, x)| slot.join(x)).collect::<Result<Vec<_>>>()?;
            if joined == slots {
                break (region, index, step);
            }
            slots = joined;
        };
        // Rows are appended to a flat tensor. An extent of theirs that only the body knows is carried out of it.
        let is_inner = |size: &&Size| !self.builder().facts.predates(size, start);
        let inner = Vec::from_iter(step.rows.iter().flat_map(|row| &row.shape).filter(is_inner));
        let mut initial = initial.to_vec();
        let mut results = step.carried.clone();
        self.builder().reopen_region(region);
        for row in &step.rows {
            slots.push(Slot(row.element, vec![None]));
            results.push(self.concat(&[self.parameter(&slots[slots.len() - 1]), row.flatten()?], 0)?);
            initial.push(row.like(0.0).expand(&[Size::ZERO])?);
        }
        for size in &inner {
            slots.push(Slot(I64, Vec::new()));
            self.parameter(&slots[slots.len() - 1]);
            results.push(self.size(size));
            initial.push(self.size(&Size::ZERO));
        }
        if may_stop {
            results.insert(0, self.size(&index.plus(&Size::ONE)));
        }
        let results = values(&results)?;
        region = self.builder().close_region(results);
        let (turns, mut results) = if may_stop {
            self.while_loop(count, &initial, region, &slots)?
        } else {
            let args = values(&[&[self.size(&int(0)), self.size(count)], &initial[..]].concat())?;
            (count.clone(), self.finish(Op::For, args, vec![region], &slots))
        };
        let mut carried_out = results.split_off(results.len() - inner.len()).into_iter();
        for (flat, row) in results[step.carried.len()..].iter_mut().zip(&step.rows) {
            let mut shape = vec![turns.clone()];
            for size in &row.shape {
                let carried = if is_inner(&size) { carried_out.next() } else { None };
                shape.push(carried.map_or_else(|| Ok(size.clone()), |extent| extent.natural())?);
            }
            *flat = flat.reshape(&shape)?;
        }
        Ok(results)
    }

    /// Also gives the number of turns, which the body carries in front.
    fn while_loop(&self, limit: &Size, initial: &[Val], body: Region, slots: &[Slot]) -> Result<(Size, Vec<Val>)> {
        let (test, results) = self.region(|| {
            let index = self.parameter(&Slot(I64, Vec::new()));
            let types: Vec<Type> = body.params[1..].iter().map(|&param| self.builder().ty(param).clone()).collect();
            let params = Vec::from_iter(types.into_iter().map(|ty| self.builder().param(ty)));
            let goes_on = self.computed(self.builder().adopt(params[0], Vec::new()), BOOL);
            values(&[index.below(limit)?.and(goes_on)?])
        })?;
        let args = values(&[&[self.size(&Size::ZERO)], initial].concat())?;
        let slots = [&[Slot(I64, Vec::new())], slots].concat();
        let mut results = self.finish(Op::While, args, vec![Region { results, ..test }, body], &slots);
        Ok((results.remove(0).natural()?, results))
    }
}
