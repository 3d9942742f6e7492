//! Functions, calls, assertions, and the branches and loops of `scf`.

use super::field::{Domain, Field, Raised, Slot, knowing};
use super::program::{Callee, Header};
use super::raiser::{Raiser, Scope, body, unsupported};
use super::types::{Declared, refuse};
use crate::diagnostics::Code;
use crate::ir::{self, Compare, DType, Dim, Reduction, Signature, Size};
use crate::mlir::ops::{self, Op, Value};
use crate::mlir::{ffi, functions};
use melior::ir::BlockRef;

/// Such calls are replaced by their bodies, which may double the program at each level.
const MAX_INLINED_CALLS: usize = 10_000;

type Fields<'e> = Raised<Vec<Field<'e>>>;

impl<'e, 'c> Raiser<'e, 'c> {
    /// Gives the results, and the signature with all that has been learnt of their shapes.
    pub fn function(&mut self, header: &Header<'c>) -> Raised<(Vec<ir::Value>, Option<Signature>)> {
        self.enter(header.op);
        let ports = Vec::from_iter(header.params.iter().map(|param| self.out.parameter(&Slot::tensor(&param.port()))));
        let params = Vec::from_iter(header.params.iter().zip(&ports).map(|(param, &port)| param.narrowed(port)));
        let results = self.block(body(header.op, 0)?, &params)?;
        if results.len() != header.results.len() {
            return refuse("a function must end with `func.return`");
        }
        let names = dynamic_extents(&header.params, &ports);
        let dim =
            |size: Size| size.to_dim(&mut |symbol| names.iter().position(|name| name.as_symbol() == Some(symbol)));
        let shape = |result: &Field| result.shape().into_iter().map(|size| dim(size).unwrap_or(Dim::Unknown)).collect();
        let shapes = header.result_shapes.get_or_init(|| results.iter().map(shape).collect());
        let mut signature = header.signature.clone();
        if let (Some(signature), None) = (&mut signature, ops::attribute(header.op, functions::SIGNATURE)) {
            signature.results.iter_mut().zip(shapes).for_each(|(port, shape)| port.shape.clone_from(shape));
        }
        Ok((header.results.iter().zip(results).map(|(port, result)| port.widened(result).value()).collect(), signature))
    }

    pub fn control(&mut self, op: Op<'c>, args: &[Field<'e>]) -> Fields<'e> {
        match ffi::op_name(op) {
            "func.call" => self.call(op, args),
            "cf.assert" => {
                let text = ops::attribute(op, "msg").and_then(ffi::text).unwrap_or_default();
                self.check(args[0], Code::ASSERTION, text).map(|()| Vec::new())
            }
            "scf.execute_region" => self.block(body(op, 0)?, &[]),
            "scf.if" => {
                let slots = self.slots(&ops::results(op))?;
                self.branch(args[0], &slots, &mut |raiser, is_taken| match ops::body(op, usize::from(!is_taken)) {
                    Some(block) => raiser.block(block, &[]),
                    None => Ok(Vec::new()),
                })
            }
            "scf.index_switch" => {
                let cases = ops::attribute(op, "cases").and_then(ops::integers).unwrap_or_default();
                self.switch(op, args[0], &Vec::from_iter((1..).zip(cases)), &self.slots(&ops::results(op))?)
            }
            "scf.for" => self.for_loop(op, args),
            "scf.while" => self.while_loop(op, args),
            _ => unsupported(op),
        }
    }

    /// In a body that computes one element, each value may vary along all of its loops.
    fn slots(&self, values: &[Value]) -> Raised<Vec<Slot>> {
        let slot = |declared: Declared| match &self.scope {
            Some(scope) => Slot::over(declared.dtype, &scope.loops),
            None => Slot::tensor(&declared.ty()),
        };
        values.iter().map(|&value| Declared::of(value).map(slot)).collect()
    }

    /// Fails unless the condition holds wherever the op in hand runs.
    fn check(&self, holds: Field<'e>, code: Code, text: &str) -> Raised<()> {
        let holds = self.scope.as_ref().and_then(|scope| scope.mask).map_or(holds, |mask| holds | !mask);
        self.out.check(holds.reduced(Reduction::Min, &holds.axes())?, code, &[text], &[]);
        Ok(())
    }

    fn call(&mut self, op: Op<'c>, args: &[Field<'e>]) -> Fields<'e> {
        let name = ops::attribute(op, "callee").and_then(ffi::text).unwrap_or_default();
        let (out, program) = (self.out, self.program);
        match program.callees.get(name) {
            Some(Callee::Undefined) | None => refuse(format!("`{name}` is declared, but has no body")),
            Some(&Callee::Function(id)) if self.scope.is_some() => {
                self.inlined_calls += 1;
                if self.inlined_calls > MAX_INLINED_CALLS {
                    return refuse(format!("a function may make at most {MAX_INLINED_CALLS} calls for each element"));
                }
                self.block(body(program.headers[id.index()].op, 0)?, args)
            }
            Some(_) if self.scope.is_some() => refuse(format!("`{name}` cannot be called for each element")),
            Some(Callee::Lines(along, axis, params, result)) => {
                Ok(vec![result.narrowed(Field::along_lines(*along, *axis, &as_ports(params, args))?)])
            }
            Some(Callee::Message(message, params)) => {
                Ok(out.inst(message.clone(), (&as_ports(params, args), &[]), Vec::new(), &[]))
            }
            Some(Callee::Whole(op, rank, params, result)) => {
                Ok(vec![result.narrowed(Field::apply(op.clone(), &as_ports(params, args)[*rank..])?)])
            }
            Some(&Callee::Function(callee)) => {
                let Header { params, results, result_shapes, .. } = &program.headers[callee.index()];
                let args = as_ports(params, args);
                let slots = Vec::from_iter(results.iter().map(|result| Slot::tensor(&result.port())));
                let mut ports = out.inst(ir::Op::Call { callee }, (&args, &[]), Vec::new(), &slots);
                if let Some(shapes) = result_shapes.get() {
                    let names = dynamic_extents(params, &args);
                    let known = |shape: &Vec<Dim>| shape.iter().map(|dim| Size::from_dim(dim, &names)).collect();
                    ports = knowing(ports, &slots, shapes.iter().map(known).collect())?;
                }
                Ok(results.iter().zip(ports).map(|(result, port)| result.narrowed(port)).collect())
            }
        }
    }

    /// If the condition varies from element to element, both branches are computed.
    fn branch(
        &mut self,
        condition: Field<'e>,
        slots: &[Slot],
        build: &mut dyn FnMut(&mut Self, bool) -> Fields<'e>,
    ) -> Fields<'e> {
        let Some(scope) = self.scope.clone().filter(|_| condition.rank() > 0) else {
            return self.out.branch(condition, slots, |is_taken| build(self, is_taken));
        };
        let mut masked = |is_taken: bool| {
            let own = if is_taken { condition } else { !condition };
            self.scope = Some(Scope { mask: Some(scope.mask.map_or(own, |outer| outer & own)), ..scope.clone() });
            build(self, is_taken)
        };
        let (taken, others) = (masked(true)?, masked(false)?);
        self.scope = Some(scope);
        Ok(taken.into_iter().zip(others).map(|(a, b)| condition.select(a, b)).collect())
    }

    /// `cases` has the number of each region with its value. The default is region 0.
    fn switch(&mut self, op: Op<'c>, index: Field<'e>, cases: &[(usize, i64)], slots: &[Slot]) -> Fields<'e> {
        let Some((&(region, value), rest)) = cases.split_first() else { return self.block(body(op, 0)?, &[]) };
        self.branch(index.is(Compare::Eq, value), slots, &mut |raiser, is_taken| {
            if is_taken { raiser.block(body(op, region)?, &[]) } else { raiser.switch(op, index, rest, slots) }
        })
    }

    fn for_loop(&mut self, op: Op<'c>, args: &[Field<'e>]) -> Fields<'e> {
        let (bits, block) = (Declared::of(ops::operands(op)[0])?.bits, body(op, 0)?);
        let is_unsigned = ops::attribute(op, "unsignedCmp").is_some();
        let number = |x: Field<'e>| if is_unsigned { x.unsigned(bits) } else { x.signed(bits) }.cast(DType::I64);
        let [start, end, step] = [0, 1, 2].map(|nth| number(args[nth]));
        if [start, end, step].iter().any(|bound| bound.rank() > 0) {
            return refuse("the bounds of a loop must be the same for all elements");
        }
        let (out, slots) = (self.out, self.slots(&ops::results(op))?);
        let counts_by_one = step.as_int() == Some(1) && !(is_unsigned && bits == 64);
        let bounds = if counts_by_one {
            [start, end]
        } else {
            self.check(step.is(Compare::Gt, 0), Code::OUT_OF_BOUNDS, "the step of a loop is not positive")?;
            let order = if is_unsigned { Domain::Ordered } else { Domain::Signed };
            let runs = order.enter(start, 64).is(Compare::Lt, order.enter(end, 64));
            [out.constant(0i64), runs.select((end - start - 1).unsigned_quotient(step, 64) + 1, 0)]
        };
        out.repeat((&bounds, None), &slots, &args[3..], |params| {
            let (index, carried) = (params[0], &params[1..]);
            let index = if counts_by_one { index } else { start + index * step };
            self.block(block, &[&[index.wrapped(bits)], carried].concat())
        })
    }

    fn while_loop(&mut self, op: Op<'c>, initial: &[Field<'e>]) -> Fields<'e> {
        if self.scope.is_some() {
            return refuse("`scf.while` is not supported in a body that computes one element");
        }
        let (out, before, after) = (self.out, body(op, 0)?, body(op, 1)?);
        let (carried, results) = (self.slots(&ops::arguments(before))?, self.slots(&ops::results(op))?);
        let flag = [Slot::over(DType::Bool, &[])];
        if passes_on(before) {
            let test = out.region(&carried, &flag, |args| self.block(before, &args))?;
            return out.repeat((&[], Some(test)), &carried, initial, |args| self.block(after, args));
        }
        // The IR's test gives nothing but its answer. So both regions go into the body, and their values are carried.
        let slots = [&flag[..], &results, &carried].concat();
        let test = out.region(&slots, &flag, Ok)?;
        let step = out.region(&slots, &slots, |state| {
            let args = &state[1 + results.len()..];
            let passed = self.block(before, args)?;
            let go_on = |is_taken| if is_taken { self.block(after, &passed[1..]) } else { Ok(args.to_vec()) };
            let next = out.branch(passed[0], &carried, go_on)?;
            Ok([passed, next].concat())
        })?;
        let unset = results.iter().map(|slot| slot.placeholder(out));
        let state = Vec::from_iter([out.constant(true)].into_iter().chain(unset).chain(initial.iter().copied()));
        Ok(out.inst(ir::Op::While, (&[], &state), vec![test, step], &slots)[1..=results.len()].to_vec())
    }
}

/// Whether `scf.condition` hands on the block's arguments as they are.
fn passes_on<'c>(before: BlockRef<'c, 'c>) -> bool {
    ops::ops_in(before).last().is_some_and(|condition| ops::operands(condition)[1..] == ops::arguments(before))
}

/// The extents that the parameters' types leave open, in order.
fn dynamic_extents(params: &[Declared], args: &[Field]) -> Vec<Size> {
    let extents = params.iter().zip(args).flat_map(|(param, arg)| param.shape.iter().zip(arg.shape()));
    extents.filter(|(declared, _)| declared.is_none()).map(|(_, size)| size).collect()
}

fn as_ports<'e>(params: &[Declared], args: &[Field<'e>]) -> Vec<Field<'e>> {
    params.iter().zip(args).map(|(param, &arg)| param.widened(arg)).collect()
}
