//! Writes instructions again for a whole batch, through branches, loops and calls.
//!
//! A shared value keeps its id. `None` means that the batch is given up.

use super::lanes::{Batch, Lanes, past, resting_axis};
use super::varying::Varying;
use crate::ir::{DType, Flow, FuncId, Function, Inst, MAX_RANK, Op, Region, Type, Value};
use crate::passes::autodiff::derivatives::{BatchRequest, Derivatives, has_transforms};
use crate::passes::autodiff::emit::Emitter;
use crate::passes::autodiff::origins::{Origin, Origins};
use rustc_hash::{FxHashMap, FxHashSet};

pub struct Batcher<'a, 'm> {
    batch: Batch<'a>,
    derivatives: &'a mut Derivatives<'m>,
    varying: Varying,
    origins: Origins,
    /// The values that have a `keep`.
    kept: FxHashSet<Value>,
    /// Each has the type of its value, and the batch's axis.
    lanes: FxHashMap<Value, Lanes>,
}

impl<'a, 'm> Batcher<'a, 'm> {
    /// `params` tells which parameters of the region vary.
    pub fn new(batch: Batch<'a>, derivatives: &'a mut Derivatives<'m>, region: &Region, params: &[bool]) -> Self {
        batch.e.trace_extents(&[]);
        let mut kept = FxHashSet::default();
        region.walk(&mut |inst| kept.extend(inst.args.first().filter(|_| inst.op == Op::Keep)));
        let (varying, origins) = (Varying::within(derivatives, region, params), Origins::new(&region.insts, batch.e));
        Batcher { batch, derivatives, varying, origins, kept, lanes: FxHashMap::default() }
    }

    pub fn lanes(&self, value: Value) -> Lanes {
        self.lanes.get(&value).copied().unwrap_or(Lanes::shared(value))
    }

    pub fn bind(&mut self, value: Value, lanes: Lanes) {
        let axis = lanes.axis.unwrap_or(0);
        self.lanes.insert(value, Lanes::along(axis, self.laid_out(lanes, &self.batch.e.ty(value), axis)));
    }

    fn laid_out(&self, lanes: Lanes, ty: &Type, axis: usize) -> Value {
        self.batch.e.conform(self.batch.at(lanes, axis), &self.batch.ty(ty, axis))
    }

    /// What stands for a parameter or a result. Nothing defines it yet.
    fn declare(&mut self, value: Value, axis: usize) -> Value {
        if !self.varying.has(value) {
            return value;
        }
        let batched = self.batch.e.fresh(self.batch.ty(&self.batch.e.ty(value), axis));
        self.lanes.insert(value, Lanes::along(axis, batched));
        batched
    }

    /// `value`, as it is handed to a parameter or a result of this type, which may vary.
    fn passed(&self, value: Value, ty: &Type, varies: bool) -> Value {
        if varies { self.laid_out(self.lanes(value), ty, resting_axis(ty)) } else { value }
    }

    pub fn insts(&mut self, insts: &[Inst]) -> Option<()> {
        let e = self.batch.e;
        for inst in insts {
            e.set_span(inst.span);
            // A rule may need two more axes for a moment.
            if inst.args.iter().chain(&inst.results).any(|&value| e.rank(value) + 2 > MAX_RANK) {
                return None;
            }
            match inst.op.flow() {
                _ if !self.varying.is_read_by(inst) => e.emit(inst.clone()),
                _ if self.varying.diverges(self.derivatives, inst) => self.in_turn(inst)?,
                Flow::Straight => self.straight(inst)?,
                Flow::Call(callee) => self.call(inst, callee)?,
                Flow::If | Flow::For | Flow::While => self.control(inst)?,
            }
        }
        Some(())
    }

    fn straight(&mut self, inst: &Inst) -> Option<()> {
        let (e, args) = (self.batch.e, Vec::from_iter(inst.args.iter().map(|&arg| self.lanes(arg))));
        if args[args.len() - inst.op.dynamic_extent_count()..].iter().any(|extent| extent.axis.is_some()) {
            return None;
        }
        if let (&Op::Dim { axis }, Some(batch)) = (&inst.op, args[0].axis) {
            e.define(inst.results[0], Op::Dim { axis: past(batch, axis) }, &[args[0].value]);
        } else if let Op::CustomVjp { .. } = inst.op {
            self.with_rule(inst).or_else(|| self.in_turn(inst))?;
        } else if let [result] = inst.results[..] {
            let mut written = Vec::new();
            let Some(lanes) = e.append(&mut written, || self.batch.apply(&inst.op, &args, &e.ty(result))) else {
                return self.in_turn(inst);
            };
            self.emit_for(inst, written);
            self.bind(result, lanes);
        } else if inst.op != Op::Keep {
            self.in_turn(inst)?;
        }
        Some(())
    }

    /// If the checks of `original` are kept, so are those of all that stands for it.
    fn emit_for(&self, original: &Inst, written: Vec<Inst>) {
        let (e, is_kept) = (self.batch.e, original.results.iter().any(|result| self.kept.contains(result)));
        for mut inst in written {
            for region in inst.regions.iter_mut().filter(|_| is_kept) {
                let inner = std::mem::take(&mut region.insts);
                e.append(&mut region.insts, || self.emit_for(original, inner));
            }
            let kept = inst.results.first().copied().filter(|_| is_kept && inst.op.flow() == Flow::Straight);
            e.emit(inst);
            kept.into_iter().for_each(|value| _ = e.push(Op::Keep, vec![value], Vec::new(), Vec::new()));
        }
    }

    /// A loop in which the elements take turns with one instruction.
    fn in_turn(&mut self, inst: &Inst) -> Option<()> {
        let (batch, e) = (self.batch, self.batch.e);
        let initial = inst.results.iter().map(|&result| self.room_for(result, inst)).collect::<Option<Vec<_>>>()?;
        let (index, types) = (e.fresh(Type::scalar(DType::I64)), e.types(&initial));
        let rows = Vec::from_iter(types.iter().map(|ty| e.fresh(ty.clone())));
        let body = e.region([&[index], &rows[..]].concat(), || {
            let mut elements = FxHashMap::default();
            inst.visit_uses(&mut |value| {
                if let Some(&lanes) = self.lanes.get(&value) {
                    elements.entry(value).or_insert_with(|| batch.element(lanes, index));
                }
            });
            let mut alone = Region { insts: vec![inst.clone()], ..Region::default() };
            alone.rename_uses(&elements);
            self.emit_for(inst, alone.insts);
            rows.iter().zip(&inst.results).map(|(&rows, &row)| e.with_row(rows, row, index)).collect()
        });
        let results = e.push(Op::For, [vec![e.int(0), batch.count], initial].concat(), vec![body], types);
        inst.results.iter().zip(results).for_each(|(&result, rows)| self.bind(result, Lanes::along(0, rows)));
        Some(())
    }

    /// Zeros for a batch of one of the instruction's results, if its shape is known before it runs.
    fn room_for(&self, result: Value, inst: &Inst) -> Option<Value> {
        let e = self.batch.e;
        let mut own = FxHashSet::<Value>::default();
        inst.walk(&mut |inner| own.extend(inner.results.iter().chain(inner.regions.iter().flat_map(|r| &r.params))));
        let extent = |axis| match self.origins.of(result, axis, e) {
            Origin::Scalar(value) | Origin::Axis(value, _) if own.contains(&value) => None,
            Origin::Scalar(extent) if self.varying.has(extent) => None,
            Origin::Axis(like, axis) => Some(self.batch.extents(self.lanes(like))[axis]),
            origin @ (Origin::Static(_) | Origin::Scalar(_)) => Some(e.measure(origin)),
        };
        let extents = [Some(self.batch.count)].into_iter().chain(e.axes(result).into_iter().map(extent));
        let (extents, ty) = (extents.collect::<Option<Vec<_>>>()?, self.batch.ty(&e.ty(result), 0));
        let zeros = |sizes| Op::Broadcast { axes: (0..ty.rank()).collect(), sizes };
        Some(e.sized(zeros, &[e.zero(ty.dtype)], &ty.shape, |axis| extents[axis]))
    }

    /// A branch or a loop that all elements go through alike.
    fn control(&mut self, inst: &Inst) -> Option<()> {
        let (e, count) = (self.batch.e, inst.results.len());
        let carried = |values: &[Value]| values[values.len() - count..].to_vec();
        let slots = if inst.op == Op::If { inst.results.clone() } else { carried(&inst.regions[0].params) };
        let handed = |this: &Self, values: &[Value]| -> Vec<Value> {
            let passed = |(&value, &slot)| this.passed(value, &e.ty(slot), this.varying.has(slot));
            values[..values.len() - count]
                .iter()
                .copied()
                .chain(carried(values).iter().zip(&slots).map(passed))
                .collect()
        };
        let args = if inst.op == Op::If { inst.args.clone() } else { handed(self, &inst.args) };
        let mut regions = Vec::new();
        for (position, region) in inst.regions.iter().enumerate() {
            let params = region.params.iter().map(|&param| self.declare(param, resting_axis(&e.ty(param)))).collect();
            let (is_test, mut insts) = (inst.op == Op::While && position == 0, Vec::new());
            let results = e.append(&mut insts, || {
                self.insts(&region.insts)?;
                Some(if is_test { region.results.clone() } else { handed(self, &region.results) })
            })?;
            regions.push(Region { params, insts, results });
        }
        let results =
            inst.results.iter().zip(&slots).map(|(&result, &slot)| self.declare(result, resting_axis(&e.ty(slot))));
        e.emit(Inst { op: inst.op.clone(), args, results: results.collect(), regions, span: inst.span });
        Some(())
    }

    fn call(&mut self, inst: &Inst, callee: FuncId) -> Option<()> {
        let (varying, function) = (self.varying.of(&inst.args), self.derivatives.module.function(callee));
        let (param_types, result_types) = (function.param_types(), function.result_types.clone());
        let args =
            inst.args.iter().zip(&param_types).zip(&varying).map(|((&arg, ty), &varies)| self.passed(arg, ty, varies));
        let args = args.chain([self.batch.count]).collect();
        let callee =
            batched(self.derivatives, BatchRequest { callee, varying, size: self.batch.size, is_rule: false })?;
        let results =
            inst.results.iter().zip(&result_types).map(|(&result, ty)| self.declare(result, resting_axis(ty)));
        let results = results.collect();
        self.batch.e.emit(Inst { op: Op::Call { callee }, args, results, regions: Vec::new(), span: inst.span });
        Some(())
    }

    /// A shared input is repeated, so that the cotangents that the rule gives for it are summed.
    fn with_rule(&mut self, inst: &Inst) -> Option<()> {
        let Op::CustomVjp { rule, outputs, inputs } = inst.op else { unreachable!("it has a rule") };
        let e = self.batch.e;
        let varying = [vec![true; 2 * outputs + inputs], self.varying.of(&inst.args[outputs + inputs..])].concat();
        let operand =
            |(&arg, &varies): (&Value, &bool)| if varies { self.laid_out(self.lanes(arg), &e.ty(arg), 0) } else { arg };
        let args = inst.args.iter().zip(&varying[outputs..]).map(operand).chain([self.batch.count]).collect();
        let rule =
            batched(self.derivatives, BatchRequest { callee: rule, varying, size: self.batch.size, is_rule: true })?;
        let (op, results) =
            (Op::CustomVjp { rule, outputs, inputs }, inst.results.iter().map(|&y| self.declare(y, 0)).collect());
        e.emit(Inst { op, args, results, regions: Vec::new(), span: inst.span });
        Some(())
    }
}

fn batched(derivatives: &mut Derivatives, request: BatchRequest) -> Option<FuncId> {
    if let Some(&made) = derivatives.batched.get(&request) {
        return made;
    }
    let function = derivatives.module.function(request.callee).clone();
    // A rule may lead back here, so the function has its id before its body.
    let id = derivatives.declare(&function, "batched");
    derivatives.batched.insert(request.clone(), Some(id));
    if define_batched(derivatives, &request, &function, id).is_some() {
        return Some(id);
    }
    derivatives.module.functions.truncate(id.index());
    derivatives.batched.retain(|_, made| made.is_none_or(|made| made < id));
    derivatives.batched.insert(request, None);
    None
}

fn define_batched(
    derivatives: &mut Derivatives,
    request: &BatchRequest,
    function: &Function,
    id: FuncId,
) -> Option<()> {
    let is_recursive = derivatives.groups.contains_key(&request.callee);
    if is_recursive || has_transforms(function) || derivatives.prints(&function.body.insts) {
        return None;
    }
    let (e, body) = (&Emitter::new(function), &function.body);
    let given = e.fresh(Type::scalar(DType::I64));
    let batch = Batch { e, count: request.size.map_or(given, |size| e.int(size)), size: request.size, positions: None };
    let mut batcher = Batcher::new(batch, derivatives, body, &request.varying);
    let axis = |ty: &Type| if request.is_rule { 0 } else { resting_axis(ty) };
    let params = body.params.iter().map(|&param| batcher.declare(param, axis(&e.ty(param)))).chain([given]).collect();
    let mut insts = Vec::new();
    let (results, types) = e.append(&mut insts, || {
        batcher.insts(&body.insts)?;
        let result = |(&value, ty): (&Value, &Type)| match request.is_rule || batcher.varying.has(value) {
            true => (batcher.laid_out(batcher.lanes(value), ty, axis(ty)), batch.ty(ty, axis(ty))),
            false => (value, ty.clone()),
        };
        Some(body.results.iter().zip(&function.result_types).map(result).unzip())
    })?;
    derivatives.define(e, id, types, Region { params, insts, results });
    Some(())
}
