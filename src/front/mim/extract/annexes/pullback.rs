//! `%autodiff` in compiled code. Floats go backwards through the IR's own pass, and integers forwards through a dual.

use super::dual::{Dual, dual};
use super::second_run::check_stored_floats;
use super::unknown;
use crate::diagnostics::Code;
use crate::front::mim::extract::Body;
use crate::front::mim::extract::layout::{self, Leaf, is_memory};
use crate::front::mim::graph::{Built, Def};
use crate::front::mim::plugins::Call;
use crate::ir::{Binary, Compare, DType, FuncId, Inst, Op, Reduction, Region, Scalar, Type, Value};
use indexmap::IndexSet;

/// What a tensor of an argument or a result holds.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Role {
    Float,
    /// With the greatest value of its type, where its tensor has more.
    Integer(Option<u64>),
    Truth,
    Memory,
}

fn positions(roles: &[Role], is_wanted: impl Fn(&Role) -> bool) -> Vec<usize> {
    (0..roles.len()).filter(|&nth| is_wanted(&roles[nth])).collect()
}

fn pick(values: &[Value], positions: &[usize]) -> Vec<Value> {
    positions.iter().map(|&nth| values[nth]).collect()
}

impl Body<'_, '_> {
    pub(super) fn autodiff(&mut self, def: Def, call: &Call) -> Built<Vec<Value>> {
        match call.axiom.word() {
            "pullback" => self.pullback(call),
            "zero" => self.zeros(call.ty),
            "add" if is_memory(self.world(), call.ty) => self.add_memories(call.last()),
            _ => Err(self.opaque(def)),
        }
    }

    /// The first that is not zero.
    fn add_memories(&mut self, pair: Def) -> Built<Vec<Value>> {
        let both = self.value(pair)?;
        let (first, second) = both.split_at(both.len() / 2);
        let Some(&leaf) = first.last() else { return Ok(Vec::new()) };
        let (size, zero) = (self.builder.dim(leaf, 0), self.builder.scalar(0i64));
        let is_zero = self.builder.op(Op::Compare(Compare::Eq), &[size, zero])?;
        let regions = [second, first].map(|side| Region { results: side.to_vec(), ..Region::default() });
        let types = self.types(self.world().operands(self.world().ty(pair))[1])?;
        Ok(self.builder.push(Op::If, vec![is_zero], regions.into(), types))
    }

    fn roles(&mut self, ty: Def) -> Built<Vec<Role>> {
        let leaves = layout::leaves(self.world_mut(), ty)?;
        let world = self.world();
        let role = |leaf: Leaf| match world.idx_size(leaf.element).and_then(|size| world.literal_value(size)) {
            _ if leaf.role == layout::Role::Heap => Role::Memory,
            _ if leaf.dtype.is_float() => Role::Float,
            _ if leaf.dtype == DType::Bool => Role::Truth,
            Some(size @ 1..) if (size.ilog2() as usize) < 8 * leaf.dtype.size() => Role::Integer(Some(size - 1)),
            _ => Role::Integer(None),
        };
        Ok(leaves.into_iter().map(role).collect())
    }

    fn pullback(&mut self, call: &Call) -> Built<Vec<Value>> {
        let [types, function, point, cotangent] = call.arguments[..] else {
            unreachable!("the axiom takes four arguments")
        };
        let [from, to] = self.world_mut().both(types)?;
        let (inputs, outputs) = (self.roles(from)?, self.roles(to)?);
        let has = |roles: &[Role], role: Role| roles.contains(&role);
        let mut results = vec![None; inputs.len()];
        if has(&inputs, Role::Float) && has(&outputs, Role::Float) {
            let floats = [&inputs, &outputs].map(|roles| positions(roles, |&role| role == Role::Float));
            check_stored_floats(self.world_mut(), function)?;
            let var = unknown(self.world_mut(), from);
            let (result, mut arguments) = (self.world_mut().apply(function, var)?, self.value(point)?);
            for &nth in &floats[0] {
                arguments[nth] = self.builder.op(Op::Watch, &[arguments[nth]])?;
            }
            self.remember(var, arguments.clone());
            let operands = [
                pick(&self.second_run(function, |this| this.value(result))?, &floats[1]),
                pick(&self.value(cotangent)?, &floats[1]),
                pick(&arguments, &floats[0]),
            ];
            let found = self.builder.inst(Op::Backward { outputs: floats[1].len() }, &operands.concat())?;
            floats[0].iter().zip(found).for_each(|(&nth, value)| results[nth] = Some(value));
        }
        let (arguments, cotangents) = (self.value(point)?, self.value(cotangent)?);
        let integers = [&inputs, &outputs].map(|roles| positions(roles, |role| matches!(role, Role::Integer(_))));
        if integers.iter().all(|positions| !positions.is_empty()) {
            let sweep =
                |this: &mut Self| this.integer_pullback(function, [from, to], &arguments, &cotangents, &integers);
            for (nth, mut value) in self.second_run(function, sweep)? {
                if let Role::Integer(Some(greatest)) = inputs[nth] {
                    let mask = self.builder.scalar(Scalar::int(self.builder.ty(value).dtype, greatest as i64));
                    value = self.builder.op(Op::Binary(Binary::And), &[value, mask])?;
                }
                results[nth] = Some(value);
            }
        }
        // The memory that comes with the cotangent goes back with the result.
        let memories = [&inputs, &outputs].map(|roles| positions(roles, |&role| role == Role::Memory));
        memories[0].iter().zip(&memories[1]).for_each(|(&to, &from)| results[to] = Some(cotangents[from]));
        let zeros = if results.contains(&None) { self.zeros(from)? } else { arguments };
        Ok(results.into_iter().zip(zeros).map(|(result, zero)| result.unwrap_or(zero)).collect())
    }

    /// The cotangents of some of the arguments, by their positions. `integers` has those of the arguments and results.
    fn integer_pullback(
        &mut self,
        function: Def,
        [from, to]: [Def; 2],
        arguments: &[Value],
        cotangents: &[Value],
        integers: &[Vec<usize>; 2],
    ) -> Built<Vec<(usize, Value)>> {
        let world = self.world_mut();
        let (var, never) = (unknown(world, from), world.boolean(false)?);
        let lambda = world.operands(var)[0];
        world.declare_lambda(lambda, false, to)?;
        world.apply(function, var).and_then(|body| world.define_lambda(lambda, never, body))?;
        self.call(lambda, arguments.to_vec())?;
        let Some(Inst { op: Op::Call { callee }, args, .. }) = self.builder.region().insts.pop() else {
            unreachable!("a call has just been added")
        };
        let (functions, captures) = (self.finish_functions(callee)?, args.len() - arguments.len());
        let params: Vec<_> = integers[0].iter().map(|nth| captures + nth).collect();
        let Some(dual) = dual(&mut self.extractor.module, &functions, &params, &integers[1])? else {
            return Ok(Vec::new());
        };
        let sweep = Sweep { dual: &dual, args: &args, cotangents, outputs: &integers[1] };
        let wanted = dual.params.iter().filter(|param| params.contains(param));
        wanted.map(|&param| Ok((param - captures, self.partials(&sweep, param)?))).collect()
    }

    /// Gives a body to each function that `root` reaches, and lists them.
    fn finish_functions(&mut self, root: FuncId) -> Built<Vec<FuncId>> {
        let (span, extractor) = (self.world().span, &mut *self.extractor);
        let (mut reached, mut next) = (IndexSet::from([root]), 0);
        while let Some(&id) = reached.get_index(next) {
            if let Some(position) = extractor.waiting.iter().position(|&(_, waiting)| waiting == id) {
                let (instance, _) = extractor.waiting.remove(position);
                extractor.module.functions[id.index()] = extractor.function(instance, id)?;
                extractor.world.span = span;
            } else if extractor.module.function(id).name.is_empty() {
                return Err(extractor.world.error(Code::NO_DERIVATIVE, "this function takes its own derivative"));
            }
            reached.extend(extractor.module.function(id).callees());
            next += 1;
        }
        Ok(reached.into_iter().collect())
    }

    /// The cotangent of a parameter, with one run of the dual for each of its elements.
    fn partials(&mut self, sweep: &Sweep, param: usize) -> Built<Value> {
        let (like, builder) = (sweep.args[param], &mut self.builder);
        let ty = builder.ty(like).clone();
        if ty.rank() == 0 {
            let one = builder.scalar(Scalar::int(ty.dtype, 1));
            return self.partial(sweep, param, one);
        }
        let extents: Vec<_> = (0..ty.rank()).map(|axis| builder.dim(like, axis)).collect();
        let count = extents[1..]
            .iter()
            .try_fold(extents[0], |count, &extent| builder.op(Op::Binary(Binary::Mul), &[count, extent]))?;
        let dynamic: Vec<_> =
            extents.iter().zip(&ty.shape).filter(|(_, known)| known.is_none()).map(|(&extent, _)| extent).collect();
        let shaped = |this: &mut Self, flat| {
            this.builder.op(Op::Reshape { shape: ty.shape.clone() }, &[&[flat], &dynamic[..]].concat())
        };
        let (first, all) = (builder.scalar(0i64), builder.op(Op::Arange { shape: vec![None] }, &[count])?);
        let (initial, flat) = (builder.op(Op::Cast { dtype: ty.dtype }, &[all])?, Type::new(ty.dtype, [None]));
        let (region, results) = self.region(|this| {
            let (position, carried) = (this.builder.param(Type::scalar(DType::I64)), this.builder.param(flat.clone()));
            let is_it = this.builder.op(Op::Compare(Compare::Eq), &[all, position])?;
            let direction =
                this.builder.op(Op::Cast { dtype: ty.dtype }, &[is_it]).and_then(|flat| shaped(this, flat))?;
            let partial = this.partial(sweep, param, direction)?;
            this.builder.inst(Op::ScatterAdd { axis: 0 }, &[carried, position, partial])
        })?;
        let initial = self.times_zero(initial)?;
        let found =
            self.builder.push(Op::For, vec![first, count, initial], vec![Region { results, ..region }], vec![flat]);
        shaped(self, found[0])
    }

    fn times_zero(&mut self, x: Value) -> Built<Value> {
        let zero = self.builder.scalar(Scalar::int(self.builder.ty(x).dtype, 0));
        self.builder.op(Op::Binary(Binary::Mul), &[x, zero])
    }

    /// How the results, weighted by their cotangents, change as one parameter moves in a direction.
    fn partial(&mut self, sweep: &Sweep, param: usize, direction: Value) -> Built<Value> {
        let (Sweep { dual, args, cotangents, .. }, dtype) = (sweep, self.builder.ty(direction).dtype);
        let tangents =
            dual.params.iter().map(|&nth| if nth == param { Ok(direction) } else { self.times_zero(args[nth]) });
        let args = args.iter().copied().map(Ok).chain(tangents).collect::<Built<_>>()?;
        let types = self.extractor.module.function(dual.id).result_types.clone();
        let results = self.builder.call(dual.id, args, types);
        let (builder, moved) = (&mut self.builder, dual.results.iter().zip(&results[cotangents.len()..]));
        let mut total = builder.scalar(Scalar::int(dtype, 0));
        for (&nth, &tangent) in moved.filter(|(nth, _)| sweep.outputs.contains(nth)) {
            let weighted = builder.op(Op::Binary(Binary::Mul), &[tangent, cotangents[nth]])?;
            let axes = (0..builder.ty(weighted).rank()).collect();
            let sum = builder.op(Op::Reduce { kind: Reduction::Sum, axes, keepdims: false }, &[weighted])?;
            total = builder
                .op(Op::Cast { dtype }, &[sum])
                .and_then(|sum| builder.op(Op::Binary(Binary::Add), &[total, sum]))?;
        }
        Ok(total)
    }
}

/// A call of a dual, but for its tangents.
struct Sweep<'a> {
    dual: &'a Dual,
    args: &'a [Value],
    /// One for each result of the function, of which those at `outputs` count.
    cotangents: &'a [Value],
    outputs: &'a [usize],
}
