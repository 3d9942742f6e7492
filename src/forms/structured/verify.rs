//! Checks what planning takes for granted:
//!
//! - A value is defined once, before its uses and in a region around them.
//! - Operands, results and regions have the types that their op asks for.
//! - A nest's nodes come in order and agree in type, and its loads fit their tensors.

use super::{Body, Function, Index, Kind, Module, Node, NodeId, Op, Operand, Region, ScalarOp};
use crate::ir::{self, DType, Reduction, Type, Value, whole_ops};
use crate::numerics::Prim;

pub type Checked<T = ()> = Result<T, String>;

pub fn require(holds: bool, otherwise: &str) -> Checked {
    if holds { Ok(()) } else { Err(otherwise.to_string()) }
}

/// Whether [`Op::Whole`] may have this op and result. `operands` starts with the extents.
pub fn fits_whole(op: &ir::Op, operands: &[Type], result: &Type) -> bool {
    let Some((extents, args)) = operands.split_at_checked(result.rank()) else { return false };
    matches!(op, whole_ops!())
        && extents.iter().all(|extent| *extent == Type::scalar(DType::I64))
        && ir::infer(op, &Vec::from_iter(args)).is_ok_and(|types| agree(&types[0], result))
}

/// The types that a function or a region takes, and those that it gives.
pub type Interface = [Vec<Type>; 2];

pub fn verify(module: &Module) -> Checked {
    let interface = |function: &Function| {
        Ok([Values::new(&function.types, &[]).declared(&function.body.params)?, function.result_types.clone()])
    };
    let callees = module.functions.iter().map(interface).collect::<Checked<Vec<_>>>()?;
    module.functions.iter().try_for_each(|function| {
        let found = region(&mut Values::new(&function.types, &callees), &function.body);
        let checked = found.and_then(|[_, results]| same(&results, &function.result_types));
        checked.map_err(|fault| format!("in `{}`: {fault}", function.name))
    })
}

fn region(values: &mut Values, own: &Region) -> Checked<Interface> {
    values.define(&own.params)?;
    for inst in &own.insts {
        let regions = inst.regions.iter().map(|inner| region(values, inner)).collect::<Checked<Vec<_>>>()?;
        let checked = values.op(&inst.op, &inst.results, &regions).and_then(|()| values.define(&inst.results));
        checked.map_err(|fault| format!("`{}`: {fault}", inst.op.name()))?;
    }
    let interface = [values.declared(&own.params)?, values.types(&own.results)?];
    values.forget(own.params.iter().chain(own.insts.iter().flat_map(|inst| &inst.results)));
    Ok(interface)
}

pub fn same(found: &[Type], wanted: &[Type]) -> Checked {
    let list = |types| crate::ir::joined(types, ", ");
    if found == wanted { Ok(()) } else { Err(format!("({}) stands for ({})", list(found), list(wanted))) }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum State {
    Undefined,
    Live,
    Gone,
}

/// The values of one function, at some place in it.
pub struct Values<'a> {
    types: &'a [Type],
    callees: &'a [Interface],
    pub states: Vec<State>,
}

impl<'a> Values<'a> {
    pub fn new(types: &'a [Type], callees: &'a [Interface]) -> Values<'a> {
        Values { types, callees, states: vec![State::Undefined; types.len()] }
    }

    pub fn define(&mut self, values: &[Value]) -> Checked {
        self.declared(values)?;
        values.iter().try_for_each(|value| match std::mem::replace(&mut self.states[value.index()], State::Live) {
            State::Undefined => Ok(()),
            State::Live | State::Gone => Err(format!("%{} is defined twice", value.0)),
        })
    }

    pub fn forget<'v>(&mut self, values: impl IntoIterator<Item = &'v Value>) {
        values.into_iter().for_each(|value| self.states[value.index()] = State::Gone);
    }

    pub fn declared(&self, values: &[Value]) -> Checked<Vec<Type>> {
        let ty = |value: &Value| self.types.get(value.index()).cloned().ok_or(format!("%{} has no type", value.0));
        values.iter().map(ty).collect()
    }

    /// The type of an operand that may be used here.
    pub fn ty(&self, operand: impl Into<Operand>) -> Checked<Type> {
        match operand.into() {
            Operand::Const(value) => Ok(Type::scalar(value.dtype)),
            Operand::Value(value) => match self.states.get(value.index()) {
                Some(State::Live) => Ok(self.types[value.index()].clone()),
                Some(State::Gone) => Err(format!("%{} is gone by now", value.0)),
                Some(State::Undefined) | None => Err(format!("%{} is not defined yet", value.0)),
            },
        }
    }

    pub fn types(&self, operands: &[Operand]) -> Checked<Vec<Type>> {
        operands.iter().map(|&operand| self.ty(operand)).collect()
    }

    /// Each list has an `i64` for each of `rank` axes.
    fn positions(&self, rank: usize, lists: &[&[Operand]]) -> Checked {
        lists.iter().try_for_each(|list| same(&self.types(list)?, &vec![Type::scalar(DType::I64); rank]))
    }

    fn shaped(&self, dtype: DType, extents: &[Operand]) -> Checked<Type> {
        self.positions(extents.len(), &[extents])?;
        Ok(Type::new(dtype, extents.iter().map(|extent| extent.as_int()).collect::<Vec<_>>()))
    }

    pub fn op(&self, op: &Op, results: &[Value], regions: &[Interface]) -> Checked {
        let (operands, results) = (self.types(&op.operands())?, self.declared(results)?);
        let (index, truth) = (Type::scalar(DType::I64), Type::scalar(DType::Bool));
        let gives = |ty: Type| {
            let fits = matches!(&results[..], [result] if agree(result, &ty));
            if fits { Ok(()) } else { same(&results, &[ty]) }
        };
        let mut wanted_regions = Vec::new();
        match op {
            Op::Scalar(op, _) => {
                require(operands.iter().all(|ty| ty.rank() == 0), "an operand is a tensor")?;
                gives(Type::scalar(applied(*op, &operands.iter().map(|ty| ty.dtype).collect::<Vec<_>>())?))
            }
            Op::Const(value) => gives(value.ty()),
            Op::Dim(_, axis) => require(*axis < operands[0].rank(), "there is no such axis").and(gives(index)),
            Op::Extract(_, position) => {
                self.positions(operands[0].rank(), &[position]).and(gives(Type::scalar(operands[0].dtype)))
            }
            Op::Empty(extents) => gives(self.shaped(results.first().ok_or("it has no result")?.dtype, extents)?),
            Op::Generic(generic) => {
                let dtype = self.nest(&generic.extents, generic.rank, &generic.body, generic.kind)?;
                gives(self.shaped(dtype, &generic.extents[..generic.rank])?)
            }
            Op::Lines(along, axis, _) => {
                require(along.fits(*axis, &operands, &results), "its operands, axis and result do not fit it")
            }
            Op::Whole { op, extents, .. } => {
                let fits = matches!(&results[..], [result] if result.rank() == extents.len() && fits_whole(op, &operands, result));
                require(fits, "its operands and result do not fit it")
            }
            Op::Reshape(_, extents) => gives(self.shaped(operands[0].dtype, extents)?),
            Op::Cast(_) => gives(operands[0].clone()),
            Op::Slice { starts, sizes, steps, .. } => {
                self.positions(operands[0].rank(), &[starts, sizes, steps])?;
                gives(self.shaped(operands[0].dtype, sizes)?)
            }
            Op::Insert { starts, steps, .. } => {
                let (target, source) = (&operands[0], &operands[1]);
                let fits = source.dtype == target.dtype && [0, target.rank()].contains(&source.rank());
                require(fits, "the source does not fit the target")?;
                self.positions(target.rank(), &[starts, steps]).and(gives(target.clone()))
            }
            Op::Check { text, values, .. } | Op::Print { text, values, .. } => {
                require(text.len() == values.len() + 1, "its text does not fit its values")?;
                require(matches!(op, Op::Print { .. }) || operands[0] == truth, "its condition is no `bool`")?;
                same(&results, &[])
            }
            Op::Call(callee, _) => {
                let [params, returned] = self.callees.get(callee.index()).ok_or("there is no such function")?;
                same(&operands, params).and(same(&results, returned))
            }
            Op::If(_) => {
                wanted_regions = vec![[Vec::new(), results.clone()]; 2];
                same(&operands, &[truth])
            }
            Op::For { .. } => {
                wanted_regions = vec![[[std::slice::from_ref(&index), &results].concat(), results.clone()]];
                same(&operands, &[&[index.clone(), index], &results[..]].concat())
            }
            Op::While(_) => {
                wanted_regions = vec![[results.clone(), vec![truth]], [results.clone(), results.clone()]];
                same(&operands, &results)
            }
        }?;
        require(regions.len() == wanted_regions.len(), "it has the wrong number of regions")?;
        regions.iter().flatten().zip(wanted_regions.iter().flatten()).try_for_each(|(own, wanted)| same(own, wanted))
    }

    /// Gives the type of the nest's elements.
    pub fn nest(&self, extents: &[Operand], rank: usize, body: &Body, kind: Kind) -> Checked<DType> {
        self.positions(extents.len(), &[extents])?;
        require(rank <= extents.len(), "its result has more axes than it has")?;
        for (nth, (node, dtype)) in body.nodes.iter().enumerate() {
            let is_in_order = node.inputs().iter().all(|input| input.index() < nth);
            let found = require(is_in_order, "it uses a later node").and_then(|()| self.node(extents, body, node));
            let checked = found.and_then(|found| same(&[Type::scalar(found)], &[Type::scalar(*dtype)]));
            checked.map_err(|fault| format!("node {nth}: {fault}"))?;
        }
        let roots = kind.roots();
        require(roots.iter().all(|root| root.index() < body.nodes.len()), "it gives no node of its own")?;
        match kind {
            Kind::Map(_) => require(rank == extents.len(), "a map reduces an axis"),
            Kind::Reduce(reduction, ..) => require(reduction != Reduction::Mean, "a mean is no nest"),
            Kind::Contract(a, b) => require(body.dtype(a) == body.dtype(b), "its factors differ in type"),
        }?;
        Ok(body.dtype(roots[0]))
    }

    fn node(&self, extents: &[Operand], body: &Body, node: &Node) -> Checked<DType> {
        let dtypes = |nodes: &[NodeId]| nodes.iter().map(|&node| body.dtype(node)).collect::<Vec<_>>();
        match node {
            Node::Axis(axis) => require(*axis < extents.len(), "there is no such axis").map(|()| DType::I64),
            Node::Outer(operand) => {
                let ty = self.ty(*operand)?;
                require(ty.rank() == 0, "a tensor stands for a scalar").map(|()| ty.dtype)
            }
            Node::Apply(op, args) => applied(*op, &dtypes(args)),
            Node::Load(tensor, indices) => {
                let ty = self.ty(*tensor)?;
                require(ty.rank() == indices.len(), "a load has the wrong number of indices")?;
                require(dtypes(&node.inputs()).iter().all(|&dtype| dtype == DType::I64), "an index is no `i64`")?;
                for (index, &own) in indices.iter().zip(&ty.shape) {
                    if let &Index::Whole(axis) = index {
                        let extent = extents.get(axis).ok_or("there is no such axis")?.as_int();
                        require(extent.zip(own).is_none_or(|(a, b)| a == b), "an axis is not as long as the tensor's")?;
                    }
                }
                Ok(ty.dtype)
            }
        }
    }
}

/// Whether one tensor can have both types.
pub fn agree(a: &Type, b: &Type) -> bool {
    let extents_agree = a.shape.iter().zip(&b.shape).all(|(a, b)| a.zip(*b).is_none_or(|(a, b)| a == b));
    a.dtype == b.dtype && a.rank() == b.rank() && extents_agree
}

fn applied(op: ScalarOp, args: &[DType]) -> Checked<DType> {
    let &last = args.last().ok_or("it has no operands")?;
    let is_condition = |nth: usize| nth == 0 && op == ScalarOp::Prim(Prim::Select);
    let fits = |(nth, &dtype): (usize, &DType)| dtype == if is_condition(nth) { DType::Bool } else { last };
    require(args.iter().enumerate().all(fits), "its operands differ in type")?;
    let ScalarOp::Prim(prim) = op else { return Ok(last) };
    require(args.len() == arity(prim), "wrong number of operands")?;
    require(takes(prim, last), "it does not take this type").map(|()| prim.result_dtype(last))
}

pub fn arity(prim: Prim) -> usize {
    match prim {
        Prim::Neg | Prim::Abs | Prim::Sqrt | Prim::Round | Prim::Convert(_) | Prim::Bitcast(_) => 1,
        Prim::Fma | Prim::Select => 3,
        _ => 2,
    }
}

/// Whether `prim` is defined when its last operand has this type.
pub fn takes(prim: Prim, dtype: DType) -> bool {
    match prim {
        Prim::Convert(to) if to.is_half() || dtype.is_half() => to == dtype || [to, dtype].contains(&DType::F32),
        _ if dtype.is_half() && !matches!(prim, Prim::Select | Prim::Bitcast(_)) => false,
        Prim::Add | Prim::Sub | Prim::Mul | Prim::Div => dtype != DType::Bool,
        Prim::Neg | Prim::Abs | Prim::Sqrt | Prim::Round | Prim::Fma => dtype.is_float(),
        Prim::Rem | Prim::Shl | Prim::Shr | Prim::ShrLogical => dtype.is_integer(),
        Prim::And | Prim::Or | Prim::Xor => !dtype.is_float(),
        Prim::Greater | Prim::Lesser | Prim::Compare(_) | Prim::Select => true,
        Prim::Convert(to) if dtype.is_float() => to.is_float() || matches!(to, DType::I32 | DType::I64),
        Prim::Convert(to) => to != DType::Bool && !(to.is_float() && dtype.is_wide_unsigned()),
        Prim::Bitcast(to) => to.size() == dtype.size() && to.is_float() != dtype.is_float(),
    }
}
