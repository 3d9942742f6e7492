//! Derivatives of wrapping integers, which the IR's own passes take for constants.
//!
//! Sums and products modulo a power of two are polynomials, and have the derivatives of those. Each function gets a dual,
//! which carries a tangent beside every integer that leads from the chosen parameters to the chosen results.

use crate::diagnostics::{Code, Diagnostic};
use crate::front::mim::graph::Built;
use crate::ir::{Binary, Builder, FuncId, Function, IRModule, Inst, Op, Reduction, Region, Scalar, Unary, Value};
use rustc_hash::{FxHashMap, FxHashSet};

type Node = (FuncId, Value);

/// How an op's tangent follows from those of its operands.
enum Rule {
    /// It is the op itself, with tangents for these operands. The others only say where or how far.
    Linear(Vec<usize>),
    /// It is linear in each of its two operands.
    Product,
    Missing,
}

/// `masks` has the constants that reduce modulo a power of two.
fn rule(inst: &Inst, masks: &FxHashSet<Value>) -> Rule {
    Rule::Linear(match inst.op {
        Op::Binary(Binary::Mul) | Op::Matmul | Op::Dot | Op::Conv2d { .. } => return Rule::Product,
        Op::Binary(Binary::Add | Binary::Sub) | Op::Concat { .. } => (0..inst.args.len()).collect(),
        Op::Binary(Binary::And) if masks.contains(&inst.args[1]) => vec![0],
        Op::Unary(Unary::Neg) | Op::Binary(Binary::Shl) | Op::Reduce { kind: Reduction::Sum, .. } => vec![0],
        Op::Cast { .. } | Op::Slice { .. } | Op::Gather { .. } => vec![0],
        Op::UpdateSlice { .. } | Op::Collect => vec![0, 1],
        Op::Where => vec![1, 2],
        Op::Dim { .. } | Op::Arange { .. } => Vec::new(),
        _ if inst.op.is_view() => vec![0],
        _ => return Rule::Missing,
    })
}

fn masks(function: &Function) -> FxHashSet<Value> {
    let mut masks = FxHashSet::default();
    function.body.walk(&mut |inst| {
        if let Op::Const { value } = &inst.op
            && value.as_scalar().is_some_and(|mask| mask.bits & mask.bits.wrapping_add(1) == 0)
        {
            masks.insert(inst.results[0]);
        }
    });
    masks
}

/// For each variable of a branch or a loop, the values that it gets and those that stand for it.
fn variables(inst: &Inst) -> impl Iterator<Item = (Vec<Value>, Vec<Value>)> {
    let count = inst.results.len();
    let from_end = move |values: &[Value], nth: usize| values.len().checked_sub(count - nth).map(|at| values[at]);
    (0..count).map(move |nth| {
        let yielding = inst.regions.iter().skip(usize::from(inst.op == Op::While));
        let initial = from_end(&inst.args, nth).filter(|_| inst.op != Op::If);
        let params = inst.regions.iter().filter_map(|region| from_end(&region.params, nth));
        (
            yielding.map(|region| region.results[nth]).chain(initial).collect(),
            params.chain([inst.results[nth]]).collect(),
        )
    })
}

/// Which integer is computed from which.
fn edges(module: &IRModule, functions: &[FuncId]) -> Vec<[Node; 2]> {
    let mut edges = Vec::new();
    for &id in functions {
        let masks = masks(module.function(id));
        module.function(id).body.walk(&mut |inst| {
            let mut link = |from: &[Value], to: &[Value]| {
                edges.extend(from.iter().flat_map(|&from| to.iter().map(move |&to| [(id, from), (id, to)])));
            };
            match (&inst.op, rule(inst, &masks)) {
                (&Op::Call { callee }, _) => {
                    let body = &module.function(callee).body;
                    edges.extend(inst.args.iter().zip(&body.params).map(|(&from, &to)| [(id, from), (callee, to)]));
                    edges.extend(body.results.iter().zip(&inst.results).map(|(&from, &to)| [(callee, from), (id, to)]));
                }
                (Op::If | Op::For | Op::While, _) => variables(inst).for_each(|(from, to)| link(&from, &to)),
                (_, Rule::Linear(operands)) => operands.iter().for_each(|&nth| link(&[inst.args[nth]], &inst.results)),
                _ => link(&inst.args, &inst.results),
            }
        });
    }
    edges.retain(|edge| edge.iter().all(|&(id, value)| module.function(id).ty(value).dtype.is_integer()));
    edges
}

fn reached(edges: impl Iterator<Item = [Node; 2]>, mut waiting: Vec<Node>) -> FxHashSet<Node> {
    let (mut targets, mut found) = (FxHashMap::<_, Vec<_>>::default(), FxHashSet::default());
    edges.for_each(|[from, to]| targets.entry(from).or_default().push(to));
    while let Some(node) = waiting.pop() {
        found.insert(node);
        waiting.extend(targets.remove(&node).unwrap_or_default());
    }
    found
}

/// A function with tangents after its parameters, and after its results.
pub struct Dual {
    pub id: FuncId,
    /// The positions of those that have one.
    pub params: Vec<usize>,
    pub results: Vec<usize>,
}

/// The dual of the first of `functions`, which are all that it reaches, for some of its parameters and results.
/// `None` if those results do not depend on those parameters.
pub fn dual(module: &mut IRModule, functions: &[FuncId], params: &[usize], results: &[usize]) -> Built<Option<Dual>> {
    let (root, edges) = (functions[0], edges(module, functions));
    let nodes = |values: &[Value], positions: &[usize]| positions.iter().map(|&nth| (root, values[nth])).collect();
    let body = &module.function(root).body;
    let varied = reached(edges.iter().copied(), nodes(&body.params, params));
    let useful = reached(edges.iter().map(|&[from, to]| [to, from]), nodes(&body.results, results));
    let active: FxHashSet<_> = varied.intersection(&useful).copied().collect();
    let mut duals = FxHashMap::default();
    for &id in functions {
        let body = &module.function(id).body;
        let moving =
            |values: &[Value]| Vec::from_iter((0..values.len()).filter(|&nth| active.contains(&(id, values[nth]))));
        let (params, results) = (moving(&body.params), moving(&body.results));
        if !results.is_empty() {
            duals.insert(id, Dual { id: module.add(Function::default()), params, results });
        }
    }
    for (id, dual) in functions.iter().filter_map(|id| Some((*id, duals.get(id)?))) {
        let function = module.function(id).clone();
        let (name, types) = (format!("{}.dual.{}", function.name, dual.id.0), function.types.clone());
        let builder = Builder::extend(Function { name, types, ..Function::default() });
        let (masks, tangents) = (masks(&function), FxHashMap::default());
        let mut writer = Writer { builder, id, active: &active, duals: &duals, masks, tangents };
        let params: Vec<_> = dual.params.iter().map(|&nth| function.body.params[nth]).collect();
        let body = writer.region(&function.body, &params, &dual.results)?;
        let added = dual.results.iter().map(|&nth| &function.result_types[nth]);
        let result_types = function.result_types.iter().chain(added).cloned().collect();
        module.functions[dual.id.index()] = Function { body, result_types, ..writer.builder.into_function() };
    }
    Ok(duals.remove(&root))
}

struct Writer<'a> {
    builder: Builder,
    id: FuncId,
    active: &'a FxHashSet<Node>,
    duals: &'a FxHashMap<FuncId, Dual>,
    masks: FxHashSet<Value>,
    tangents: FxHashMap<Value, Value>,
}

impl Writer<'_> {
    fn is_active(&self, value: Value) -> bool {
        self.active.contains(&(self.id, value))
    }

    fn tangent(&mut self, value: Value) -> Built<Value> {
        if let Some(&tangent) = self.tangents.get(&value) {
            return Ok(tangent);
        }
        let zero = self.builder.scalar(Scalar::int(self.builder.ty(value).dtype, 0));
        if self.builder.ty(value).rank() == 0 {
            Ok(zero)
        } else {
            self.builder.op(Op::Binary(Binary::Mul), &[value, zero])
        }
    }

    /// `values`, and then the tangents of those at these positions.
    fn with_tangents(&mut self, values: &[Value], positions: impl Iterator<Item = usize>) -> Built<Vec<Value>> {
        values.iter().copied().map(Ok).chain(positions.map(|nth| self.tangent(values[nth]))).collect()
    }

    fn define(&mut self, value: Value) -> Value {
        let tangent = self.builder.fresh(self.builder.ty(value).clone());
        self.tangents.insert(value, tangent);
        tangent
    }

    fn region(&mut self, region: &Region, params: &[Value], results: &[usize]) -> Built<Region> {
        let params = region.params.iter().copied().chain(params.iter().map(|&param| self.define(param))).collect();
        self.builder.reopen_region(Region { params, ..Region::default() });
        region.insts.iter().try_for_each(|inst| self.inst(inst))?;
        let results = self.with_tangents(&region.results, results.iter().copied())?;
        Ok(self.builder.close_region(results))
    }

    fn inst(&mut self, inst: &Inst) -> Built<()> {
        self.builder.span = inst.span;
        let (op, args, regions, moving) = match inst.op {
            Op::Call { callee } if self.duals.contains_key(&callee) => {
                let dual = &self.duals[&callee];
                let args = self.with_tangents(&inst.args, dual.params.iter().copied())?;
                (Op::Call { callee: dual.id }, args, Vec::new(), dual.results.clone())
            }
            Op::If | Op::For | Op::While => {
                let variables =
                    variables(inst).enumerate().filter(|(_, (_, own))| own.iter().any(|&value| self.is_active(value)));
                let (moving, count) = (Vec::from_iter(variables.map(|(nth, _)| nth)), inst.results.len());
                let carried = if inst.op == Op::If { &[] } else { &moving[..] };
                let args = self.with_tangents(&inst.args, carried.iter().map(|nth| inst.args.len() - count + nth))?;
                let mut regions = Vec::new();
                for region in &inst.regions {
                    let params =
                        Vec::from_iter(carried.iter().map(|nth| region.params[region.params.len() - count + nth]));
                    let is_test = inst.op == Op::While && regions.is_empty();
                    regions.push(self.region(region, &params, if is_test { &[] } else { &moving })?);
                }
                (inst.op.clone(), args, regions, moving)
            }
            _ => return self.plain(inst),
        };
        let added = moving.iter().map(|&nth| self.define(inst.results[nth]));
        let results = inst.results.iter().copied().chain(added).collect();
        self.builder.region().insts.push(Inst { op, args, results, regions, span: inst.span });
        Ok(())
    }

    fn plain(&mut self, inst: &Inst) -> Built<()> {
        self.builder.region().insts.push(inst.clone());
        let Some(&result) = inst.results.iter().find(|&&result| self.is_active(result)) else { return Ok(()) };
        let terms = match rule(inst, &self.masks) {
            Rule::Linear(operands) => vec![operands],
            Rule::Product => (0..2).filter(|&nth| self.is_active(inst.args[nth])).map(|nth| vec![nth]).collect(),
            Rule::Missing => {
                let error = Diagnostic::error(
                    Code::NO_DERIVATIVE,
                    inst.span,
                    format!("`{}` of integers has no derivative", inst.op.name()),
                );
                return Err(error.note("sums, differences, products and choices of integers have one"));
            }
        };
        let mut total = None;
        for operands in terms {
            let mut args = inst.args.clone();
            for nth in operands {
                args[nth] = self.tangent(args[nth])?;
            }
            let term = self.builder.op(inst.op.clone(), &args)?;
            total = Some(total.map_or(Ok(term), |total| self.builder.op(Op::Binary(Binary::Add), &[total, term]))?);
        }
        self.tangents.extend(total.map(|total| (result, total)));
        Ok(())
    }
}
