//! Loops. A counted loop that runs to its end is a `for`; any other is a `while`.

use crate::diagnostics::Code;
use crate::front::mind::expressions::frame::{Arm, Binding, Changes, Slot};
use crate::front::mind::expressions::lowerer::Lowerer;
use crate::front::mind::source::scan;
use crate::front::mind::tensors::emitter::Located;
use crate::front::mind::tensors::tags::Filling;
use crate::front::mind::values::dtypes::TypeVar;
use crate::front::mind::values::outcome::{Ending, Lowered, Stop, Way};
use crate::front::mind::values::value::{Kind, Tensor, Val};
use crate::ir::{Binary, Compare, Op, PartialShape, Region, Size, Symbolic, Value};
use crate::syntax::ast::{Block, Expr, ExprKind, Iterable, Pattern};
use rustc_hash::FxHashMap;
use std::collections::BTreeSet;

enum Header<'a> {
    Counted { pattern: &'a Pattern, start: Size, end: Size, element: Element },
    While(&'a Expr),
}

/// What a counted loop binds its pattern to.
enum Element {
    Index(TypeVar),
    /// It counts down from this, by what the loop has counted up.
    Countdown(TypeVar, Size),
    Row(Tensor),
    Unknown,
}

/// A tensor that goes from one lap of a loop to the next.
struct Carried {
    initial: Value,
    dtype: TypeVar,
    shape: PartialShape,
    /// As the body gets it, and as it leaves it.
    param: Value,
    last: Value,
}

/// The body of a loop, lowered.
struct Lap<'a> {
    arm: Arm<'a>,
    index: Option<Value>,
    /// For each tensor of the assigned variables; `None` when the body leaves it alone after all.
    carried: Vec<Option<Carried>>,
    /// For those, what the body is to read in place of a parameter.
    unchanged: FxHashMap<Value, Value>,
}

impl<'a> Lowerer<'a> {
    pub fn while_loop(&mut self, condition: &'a Expr, body: &'a Block) -> Lowered<'a> {
        self.build_loop(&Header::While(condition), body)
    }

    pub fn for_loop(&mut self, pattern: &'a Pattern, iterable: &'a Iterable, body: &'a Block) -> Lowered<'a> {
        let range = match iterable {
            Iterable::Range(start, end) => {
                self.range(start, end).map(|(start, end, dtype)| (start, end, Element::Index(dtype)))
            }
            Iterable::Reversed(start, end) => self.range(start, end).map(|(start, end, dtype)| {
                let last = end.minus(&Size::ONE);
                (start, end, Element::Countdown(dtype, last))
            }),
            Iterable::Elements(expr) => match self.expr(expr)? {
                Val::Tensor(x) if x.rank() > 0 => Ok((Size::ZERO, x.shape[0].clone(), Element::Row(x))),
                Val::Group(group) if matches!(group.kind, Kind::Array | Kind::Tuple) => {
                    return self.unroll(pattern, &group.items, body);
                }
                other => self.at(expr.span, |this| this.expected("a range, an array or a tensor", &other)),
            },
        };
        let (start, end, element) = match range {
            Err(Stop::Failed) => (Size::ZERO, Size::ZERO, Element::Unknown),
            range => range?,
        };
        self.build_loop(&Header::Counted { pattern, start, end, element }, body)
    }

    fn range(&mut self, start: &'a Expr, end: &'a Expr) -> Lowered<'a, (Size, Size, TypeVar)> {
        let bounds = self.exprs([start, end])?;
        self.at(start.span.to(end.span), |this| {
            let (first, last) = (this.as_tensor(&bounds[0])?, this.as_tensor(&bounds[1])?);
            this.same_dtype(&first, &last, "..")?;
            Ok((this.as_size(&bounds[0])?, this.as_size(&bounds[1])?, first.dtype))
        })
    }

    fn build_loop(&mut self, header: &Header<'a>, body: &'a Block) -> Lowered<'a> {
        let slots = scan::assigned_names(body).into_iter().filter_map(|name| self.frame.slot(name));
        let slots: BTreeSet<_> =
            slots.filter(|&slot| matches!(self.frame.variables[slot].binding, Binding::Local(_))).collect();
        let mut first_inner = self.body.builder.next_value();
        let Lap { arm: Arm { mut region, ending, .. }, index, carried, unchanged } = loop {
            let errors = self.diagnostics.len();
            match self.lap(header, &slots, body, &mut first_inner)? {
                Some(lap) => break lap,
                None => self.take_back_errors(errors),
            }
        };
        let mut ending = self.within(&mut region, |this| this.absorb(ending, Way::Continue));
        let leaves = ending.ways.iter().any(|&way| way != Way::Normal);
        let exits = if leaves { self.exit_state(&mut region, &ending, first_inner) } else { Vec::new() };

        let state: Vec<_> = carried.iter().flatten().chain(&exits).collect();
        region.params = index.into_iter().chain(state.iter().map(|state| state.param)).collect();
        region.results = state.iter().map(|state| state.last).collect();
        region.rename_uses(&unchanged);
        let status = leaves.then(|| state.len() - exits.len());
        let results = self.push_loop(header, region, &state, status, |this, params| {
            this.rebind(&slots, &carried, &mut params.iter().cloned());
        })?;
        let mut results = results.into_iter();
        self.rebind(&slots, &carried, &mut results);
        ending.status = results.next().map(|status| status.value);
        ending.returned = ending.returned.map(|returned| {
            returned.relocate(&mut |x| {
                if x.value < first_inner { x.clone() } else { results.next().expect("it is carried") }
            })
        });
        if leaves && matches!(header, Header::While(Expr { kind: ExprKind::Bool(true), .. })) {
            ending.ways.remove(&Way::Normal);
        } else {
            ending.ways.insert(Way::Normal);
        }
        let ending = self.absorb(Ending { value: None, ..ending }, Way::Break);
        self.resume(ending)
    }

    /// Makes the variables hold the variants that a lap has given them. False if they already do.
    fn widen_before_loop(&mut self, changes: &Changes<'a>, first_inner: Value) -> Lowered<'a, bool> {
        let mut widened = false;
        for (&slot, last) in changes {
            let first = self.frame.variables[slot].value.clone();
            if first.lacks(last) {
                let value = self.widen(&first, last, Filling::Zeros(first_inner));
                // Otherwise a state machine would take a lap for each of its states.
                let value = self.with_unit_variants(&value);
                let value = self.bounded(value)?;
                self.assign(slot, value);
                widened = true;
            }
        }
        Ok(widened)
    }

    /// Lowers the body on the assumption that extents and variants stay as they are. `None` when it is seen to be wrong.
    fn lap(
        &mut self,
        header: &Header<'a>,
        slots: &BTreeSet<Slot>,
        body: &'a Block,
        first_inner: &mut Value,
    ) -> Lowered<'a, Option<Lap<'a>>> {
        let (mut index, mut params, mut entered) = (None, Vec::new(), Vec::new());
        let mut arm = self.arm(|this| {
            for &slot in slots {
                let value = this.frame.variables[slot].value.clone().map(&mut |x| {
                    let fixed = |axis| !this.frame.varying.contains(&(body.span, params.len(), axis));
                    let shape: Vec<_> = (0..x.rank()).map(|axis| fixed(axis).then(|| x.shape[axis].clone())).collect();
                    let param = this.fresh_value(x.dtype, &shape);
                    params.push(Carried { initial: x.value, dtype: x.dtype, shape: shape.clone(), param, last: param });
                    Tensor { origin: x.origin, ..this.adopt(param, shape) }
                });
                this.assign(slot, value);
                entered.push(this.frame.variables[slot].value.clone());
            }
            if let Header::Counted { pattern, start, element, .. } = header {
                let counter = this.fresh_value(TypeVar::I64, &[]);
                index = Some(counter);
                let element = this.element(counter, start, element)?;
                this.bind(pattern, element)?;
            }
            this.loop_body(body)
        })?;
        if self.widen_before_loop(&arm.changes, *first_inner)? {
            self.frame.varying.retain(|(span, ..)| *span != body.span);
            *first_inner = self.body.builder.next_value();
            return Ok(None);
        }
        let (mut params, mut carried, mut settled) = (params.into_iter(), Vec::new(), true);
        let mut unchanged = FxHashMap::default();
        for (slot, entered) in slots.iter().zip(&entered) {
            let (mut last, filling) = (arm.changes[slot].clone(), Filling::Zeros(self.body.builder.next_value()));
            if last.lacks(entered) {
                last = self.within(&mut arm.region, |this| this.widen(&last, entered, filling));
            }
            let pairs = match self.zip(entered, &last, true) {
                Err(Stop::Failed) => entered.leaves().into_iter().map(|x| (x.clone(), x)).collect(),
                pairs => pairs?,
            };
            for ((first, last), state) in pairs.into_iter().zip(&mut params) {
                for axis in (0..first.rank()).filter(|&axis| first.shape[axis] != last.shape[axis]) {
                    settled &= !self.frame.varying.insert((body.span, carried.len(), axis));
                }
                if first.value == last.value {
                    unchanged.insert(state.param, state.initial);
                }
                carried.push((first.value != last.value).then_some(Carried { last: last.value, ..state }));
            }
        }
        Ok(settled.then_some(Lap { arm, index, carried, unchanged }))
    }

    fn element(&mut self, counter: Value, start: &Size, element: &Element) -> Lowered<'a> {
        let position = self.symbol("?", start.is_nonnegative(), Some(counter));
        match element {
            Element::Index(dtype) => {
                let index = self.size_value(&position);
                Ok(self.cast(&index, *dtype).into())
            }
            Element::Countdown(dtype, last) => {
                let index = self.size_value(&last.minus(&position.minus(start)));
                Ok(self.cast(&index, *dtype).into())
            }
            Element::Row(x) => self.row(x, &position).map(Val::Tensor),
            Element::Unknown => Ok(Val::Unknown),
        }
    }

    /// What a loop that may be left carries besides its variables: the status, and then the value to return.
    fn exit_state(&mut self, region: &mut Region, ending: &Ending<'a>, first_inner: Value) -> Vec<Carried> {
        let status = Tensor::new(self.within(region, |this| this.status(ending)), TypeVar::I64, Vec::new(), self.span);
        let returned = ending.returned.iter().flat_map(Val::all_tensors).filter(|x| x.value >= first_inner);
        let carry = |x: Tensor| {
            let shape = self.outer_shape(&x, first_inner);
            Carried {
                initial: self.stand_in(&x),
                dtype: x.dtype,
                param: self.fresh_value(x.dtype, &shape),
                shape,
                last: x.value,
            }
        };
        [status].into_iter().chain(returned).map(carry).collect()
    }

    /// Gives the assigned variables the next of `tensors` for each tensor that is carried.
    fn rebind(
        &mut self,
        slots: &BTreeSet<Slot>,
        carried: &[Option<Carried>],
        tensors: &mut impl Iterator<Item = Tensor>,
    ) {
        let mut carried = carried.iter();
        for &slot in slots {
            let value = self.frame.variables[slot].value.map(&mut |x| match carried.next() {
                Some(Some(_)) => {
                    Tensor { origin: x.origin, ..tensors.next().expect("a tensor for each that is carried") }
                }
                _ => x.clone(),
            });
            self.assign(slot, value);
        }
    }

    /// Adds the loop, and gives a tensor for each of `state`. `status` is a position in there.
    fn push_loop(
        &mut self,
        header: &Header<'a>,
        mut body: Region,
        state: &[&Carried],
        status: Option<usize>,
        enter: impl FnOnce(&mut Self, &[Tensor]),
    ) -> Lowered<'a, Vec<Tensor>> {
        let mut args: Vec<_> = state.iter().map(|state| state.initial).collect();
        let mut results: Vec<_> = state.iter().map(|state| self.fresh_value(state.dtype, &state.shape)).collect();
        let tensors: Vec<_> = results.iter().copied().zip(state).collect();
        match (header, status) {
            (Header::Counted { start, end, .. }, None) => {
                args.splice(0..0, [self.materialize(start), self.materialize(end)]);
                self.append(Op::For, args, vec![body], results);
            }
            _ => {
                if let Header::Counted { start, .. } = header {
                    let index = body.params[0];
                    let next = self.within(&mut body, |this| {
                        let one = this.index(1);
                        this.scalar_op(Op::Binary(Binary::Add), &[index, one], TypeVar::I64)
                    });
                    body.results.insert(0, next);
                    args.insert(0, self.materialize(start));
                    results.insert(0, self.fresh_value(TypeVar::I64, &[]));
                }
                let test = self.loop_test(header, state, status, enter)?;
                self.append(Op::While, args, vec![test, body], results);
            }
        }
        Ok(tensors.into_iter().map(|(value, state)| self.adopt(value, state.shape.clone())).collect())
    }

    /// The region of a `while` that says whether to go on.
    fn loop_test(
        &mut self,
        header: &Header<'a>,
        state: &[&Carried],
        status: Option<usize>,
        enter: impl FnOnce(&mut Self, &[Tensor]),
    ) -> Lowered<'a, Region> {
        let mut pure = true;
        let outer = std::mem::replace(&mut self.frame.in_loop, false);
        let arm = self.arm(|this| {
            let index = matches!(header, Header::Counted { .. }).then(|| this.parameter(TypeVar::I64, &[]));
            let params: Vec<_> = state.iter().map(|state| (this.parameter(state.dtype, &state.shape), state)).collect();
            let params: Vec<_> =
                params.into_iter().map(|(value, state)| this.adopt(value, state.shape.clone())).collect();
            enter(this, &params);
            let trail = this.frame.trail.len();
            let variables = this.frame.variables.len();
            let test = |this: &mut Self| match header {
                Header::While(condition) => this.condition(condition),
                Header::Counted { end, .. } => {
                    let args = [index.expect("it is counted"), this.materialize(end)];
                    Ok(this.emit(Op::Compare(Compare::Lt), &args, TypeVar::BOOL, &[]))
                }
            };
            let goes_on = match status {
                Some(status) => {
                    let running = this.has_status(params[status].value, Way::Normal);
                    this.short_circuit(&Tensor::new(running, TypeVar::BOOL, Vec::new(), this.span), true, test)
                }
                None => test(this),
            };
            pure = this.frame.trail[trail..].iter().all(|(slot, _)| *slot >= variables);
            goes_on.map(Val::Tensor)
        });
        self.frame.in_loop = outer;
        let Arm { mut region, ending, .. } = arm?;
        if !pure || ending.returned.is_some() {
            return self
                .fail(Code::UNSUPPORTED, "assignments and `return` in the condition of a loop are not supported");
        }
        region.results = vec![self.as_tensor(&ending.value.unwrap_or(Val::Unknown))?.value];
        Ok(region)
    }
}
