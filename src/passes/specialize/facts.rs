//! What is certain about each value of a function, given what is certain about its parameters.

use super::refine::Refiner;
use crate::interp::evaluate;
use crate::ir::{Flow, Function, Inst, Op, Region, Scalar, Tensor, Trait, Type, Value, infer};

/// After this many rounds over a loop, the values that are still changing make it give up on all that it carries.
const MAX_ROUNDS: usize = 8;

/// The elements of an integer or `bool` tensor. Tracking more than scalars follows extents across tapes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Elements {
    None,
    All(Scalar),
    Unknown,
}

impl Elements {
    fn of(tensor: &Tensor) -> Elements {
        match tensor.element_count() {
            _ if tensor.dtype().is_float() => Elements::Unknown,
            0 => Elements::None,
            _ if tensor.elements().all(|element| element == tensor.get(0)) => Elements::All(tensor.get(0)),
            _ => Elements::Unknown,
        }
    }

    fn join(self, other: Elements) -> Elements {
        match (self, other) {
            (Elements::None, any) | (any, Elements::None) => any,
            _ if self == other => self,
            _ => Elements::Unknown,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Fact {
    pub ty: Type,
    pub elements: Elements,
}

impl Fact {
    pub fn of_type(ty: &Type) -> Fact {
        Fact { ty: ty.clone(), elements: Elements::Unknown }
    }

    pub fn constant(&self) -> Option<Scalar> {
        match self.elements {
            Elements::All(scalar) if self.ty.rank() == 0 => Some(scalar),
            Elements::All(_) | Elements::None | Elements::Unknown => None,
        }
    }

    fn join(&self, other: &Fact) -> Fact {
        let ty = self.ty.join(&other.ty).expect("both refine one type");
        Fact { ty, elements: self.elements.join(other.elements) }
    }
}

pub struct Facts<'f> {
    declared: &'f [Type],
    /// By value. Those of a loop's parameters only ever widen, so that nested loops settle together.
    known: Vec<Option<Fact>>,
    /// Whether a branch that cannot be taken is left out.
    prunes: bool,
}

impl<'f> Facts<'f> {
    pub fn new(refiner: &mut Refiner, function: &'f Function, params: &[Fact]) -> Facts<'f> {
        let declared = &function.types[..];
        let mut facts = Facts { declared, known: vec![None; declared.len()], prunes: refiner.prunes };
        facts.set(&function.body.params, params.to_vec());
        facts.region(refiner, &function.body);
        facts
    }

    pub fn of(&self, value: Value) -> Fact {
        self.known[value.index()].clone().unwrap_or_else(|| Fact::of_type(&self.declared[value.index()]))
    }

    pub fn of_all(&self, values: &[Value]) -> Vec<Fact> {
        values.iter().map(|&value| self.of(value)).collect()
    }

    fn set(&mut self, values: &[Value], facts: Vec<Fact>) {
        values.iter().zip(facts).for_each(|(value, fact)| self.known[value.index()] = Some(fact));
    }

    /// The only branch of an `if` that counts.
    pub fn taken_branch<'i>(&self, inst: &'i Inst) -> Option<&'i Region> {
        let condition = self.of(inst.args[0]).constant().filter(|_| self.prunes)?;
        Some(&inst.regions[usize::from(condition.as_i64() == 0)])
    }

    /// The op with its known extents as attributes, its other operands, and its result types.
    /// `None` if it is now certain to fail.
    pub fn refine_op(&self, inst: &Inst) -> Option<(Op, Vec<Value>, Vec<Type>)> {
        let (fixed, extents) = inst.args.split_at(inst.args.len() - inst.op.dynamic_extent_count());
        let (mut op, mut args) = (inst.op.clone(), fixed.to_vec());
        for (extent, &operand) in op.extents_mut().iter_mut().filter(|extent| extent.is_none()).zip(extents) {
            *extent = self.of(operand).constant().map(Scalar::as_i64);
            args.extend(extent.is_none().then_some(operand));
        }
        let operands = self.of_all(&args);
        let types = infer(&op, &Vec::from_iter(operands.iter().map(|fact| &fact.ty))).ok()?;
        let fits = types.iter().zip(&inst.results).all(|(ty, result)| ty.refines(&self.declared[result.index()]));
        fits.then_some((op, args, types))
    }

    fn region(&mut self, refiner: &mut Refiner, region: &Region) -> Vec<Fact> {
        for inst in &region.insts {
            let results = match inst.op.flow() {
                Flow::Call(callee) => refiner.version(callee, self.of_all(&inst.args)).results,
                Flow::If => self.branches(refiner, inst),
                Flow::For | Flow::While => self.settle(refiner, inst),
                Flow::Straight => match self.refine_op(inst) {
                    Some((.., types)) => {
                        types.into_iter().map(|ty| Fact { ty, elements: self.elements(inst) }).collect()
                    }
                    None => inst.results.iter().map(|result| Fact::of_type(&self.declared[result.index()])).collect(),
                },
            };
            self.set(&inst.results, results);
        }
        self.of_all(&region.results)
    }

    fn branches(&mut self, refiner: &mut Refiner, inst: &Inst) -> Vec<Fact> {
        if let Some(branch) = self.taken_branch(inst) {
            return self.region(refiner, branch);
        }
        let [a, b] = [0, 1].map(|branch| self.region(refiner, &inst.regions[branch]));
        join_all(&a, &b)
    }

    /// Widens what a loop carries until a step keeps to it.
    fn settle(&mut self, refiner: &mut Refiner, inst: &Inst) -> Vec<Fact> {
        let carried_of = |values: &[Value]| values[values.len() - inst.results.len()..].to_vec();
        let params = carried_of(&inst.regions[0].params);
        let mut carried = self.of_all(&carried_of(&inst.args));
        if let Some(earlier) = params.iter().map(|param| self.known[param.index()].clone()).collect::<Option<Vec<_>>>()
        {
            carried = join_all(&carried, &earlier);
        }
        for round in 1.. {
            let mut next = Vec::new();
            for region in &inst.regions {
                self.set(&carried_of(&region.params), carried.clone());
                next = self.region(refiner, region);
            }
            let widened = join_all(&carried, &next);
            if widened == carried {
                break;
            }
            let declared = || params.iter().map(|param| Fact::of_type(&self.declared[param.index()])).collect();
            carried = if round < MAX_ROUNDS { widened } else { declared() };
        }
        carried
    }

    fn elements(&self, inst: &Inst) -> Elements {
        let operand = |position: usize| self.of(inst.args[position]);
        if let Op::Const { value } = &inst.op {
            Elements::of(value)
        } else if let Op::Dim { axis } = inst.op {
            operand(0).ty.shape[axis].map_or(Elements::Unknown, |n| Elements::All(n.into()))
        } else if let Op::Concat { .. } = inst.op {
            (0..inst.args.len()).fold(Elements::None, |all, part| all.join(operand(part).elements))
        } else if inst.op.is(Trait::Copies) {
            operand(0).elements
        } else if inst.op.is_elementwise() {
            let operands: Option<Vec<_>> = inst.args.iter().map(|&arg| Some(self.of(arg).constant()?.into())).collect();
            operands
                .and_then(|operands| evaluate(&inst.op, &operands).ok())
                .map_or(Elements::Unknown, |y| Elements::of(&y))
        } else {
            Elements::Unknown
        }
    }
}

fn join_all(a: &[Fact], b: &[Fact]) -> Vec<Fact> {
    a.iter().zip(b).map(|(a, b)| a.join(b)).collect()
}
