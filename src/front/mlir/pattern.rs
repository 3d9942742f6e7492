//! A computation on one input, and the test of whether a value is just that.

use super::field::Emitter;
use crate::ir::{Binary, Compare, DType, Op, Scalar, Type, Unary, Value};
use crate::numerics::composite::TensorOps;
use crate::numerics::{self, Arithmetic, MathFn, Prim};
use std::convert::Infallible;

#[derive(PartialEq)]
enum Node {
    Input,
    Const(Scalar),
    Apply(Op, Vec<usize>),
}

/// It is written down by running the numerics on it, so it follows their definitions. The last node is the result.
pub struct Pattern {
    nodes: Vec<(Node, DType)>,
    /// Of the input, for the composite ops.
    rank: usize,
}

impl Pattern {
    pub fn new(dtype: DType, rank: usize, write: impl FnOnce(&mut Pattern, usize)) -> Pattern {
        let mut pattern = Pattern { nodes: vec![(Node::Input, dtype)], rank };
        write(&mut pattern, 0);
        pattern
    }

    fn push(&mut self, node: Node, dtype: DType) -> usize {
        self.nodes.push((node, dtype));
        self.nodes.len() - 1
    }

    pub fn apply(&mut self, op: Op, args: &[usize]) -> usize {
        let dtype = match op {
            Op::Const { value } => return self.constant(value.get(0)),
            Op::Compare(_) => DType::Bool,
            Op::Cast { dtype } | Op::Bitcast { dtype } => dtype,
            _ => self.nodes[args[args.len() - 1]].1,
        };
        self.push(Node::Apply(op, args.to_vec()), dtype)
    }

    /// The input from which `value` is computed in this way.
    pub fn input_of(&self, out: &Emitter, value: Value) -> Option<Value> {
        let mut bound = vec![None; self.nodes.len()];
        self.binds(out, self.nodes.len() - 1, value, &mut bound).then_some(bound[0]?)
    }

    fn binds(&self, out: &Emitter, node: usize, value: Value, bound: &mut [Option<Value>]) -> bool {
        let value = unwrapped(out, value);
        let (op, args) = match &self.nodes[node].0 {
            Node::Const(constant) => return out.splat(value) == Some(*constant),
            Node::Input => return *bound[node].get_or_insert(value) == value,
            _ if bound[node] == Some(value) => return true,
            Node::Apply(op, args) => (op, args),
        };
        let Some((found, operands)) = out.definition(value).as_deref().cloned() else { return false };
        let is_same = match (op, &found) {
            (Op::Broadcast { axes, .. }, Op::Broadcast { axes: found, .. }) => axes == found,
            _ => *op == found,
        };
        // Canonicalization moves a constant to the right.
        let is_swapped = is_same
            && op.is_commutative()
            && matches!(self.nodes[args[0]].0, Node::Const(_))
            && out.splat(operands[0]).is_none();
        let operand = |nth: usize| operands[nth ^ usize::from(is_swapped)];
        bound[node] = Some(value);
        is_same && args.iter().enumerate().all(|(nth, &arg)| self.binds(out, arg, operand(nth), bound))
    }
}

/// A value without the ops around it that change nothing: checks of its shape, reshapes there and back, and a maximum
/// with the least value.
fn unwrapped(out: &Emitter, mut value: Value) -> Value {
    let (mut inner, shape) = (value, out.shaped(value).shape);

    let is_least = |value| out.splat(value).is_some_and(|value| value.as_f64() == f64::NEG_INFINITY);
    while let Some(definition) = out.definition(inner) {
        let is_wrapper = inner == value;
        inner = match &*definition {
            (Op::CheckShape { .. }, args) if is_wrapper => return unwrapped(out, args[0]),
            (Op::Binary(Binary::Maximum), args) if is_wrapper && is_least(args[0]) => return unwrapped(out, args[1]),
            (Op::Binary(Binary::Maximum), args) if is_least(args[0]) => args[1],
            (Op::Reshape { .. } | Op::Squeeze { .. } | Op::CheckShape { .. }, args) => args[0],
            _ => break,
        };
        if out.shaped(inner).shape == shape {
            value = inner;
        }
    }
    value
}

impl Arithmetic for Pattern {
    type Value = usize;

    fn dtype(&self, node: usize) -> DType {
        self.nodes[node].1
    }

    fn constant(&mut self, value: Scalar) -> usize {
        self.push(Node::Const(value), value.dtype)
    }

    /// As it is written in linalg, and raised from there.
    fn prim(&mut self, prim: Prim, args: &[usize]) -> usize {
        let constant = |&arg: &usize| if let Node::Const(value) = self.nodes[arg].0 { Some(value) } else { None };
        if let Some(constants) = args.iter().map(constant).collect::<Option<Vec<_>>>() {
            return self.constant(prim.evaluate(&constants));
        }
        let op = match prim {
            Prim::Greater | Prim::Lesser => {
                let holds =
                    self.apply(Op::Compare(if prim == Prim::Greater { Compare::Gt } else { Compare::Lt }), args);
                return self.apply(Op::Where, &[holds, args[0], args[1]]);
            }
            Prim::Add => Op::Binary(Binary::Add),
            Prim::Sub => Op::Binary(Binary::Sub),
            Prim::Mul => Op::Binary(Binary::Mul),
            Prim::Div => Op::Binary(Binary::Div),
            Prim::Rem => Op::Binary(Binary::Rem),
            Prim::And => Op::Binary(Binary::And),
            Prim::Or => Op::Binary(Binary::Or),
            Prim::Xor => Op::Binary(Binary::Xor),
            Prim::Shl => Op::Binary(Binary::Shl),
            Prim::Shr | Prim::ShrLogical => Op::Binary(Binary::Shr),
            Prim::Neg => Op::Unary(Unary::Neg),
            Prim::Abs => Op::Unary(Unary::Abs),
            Prim::Sqrt => Op::Unary(Unary::Sqrt),
            Prim::Round => Op::Unary(Unary::Round),
            Prim::Fma => Op::Fma,
            Prim::Compare(relation) => Op::Compare(relation),
            Prim::Select => Op::Where,
            Prim::Convert(dtype) => Op::Cast { dtype },
            Prim::Bitcast(dtype) => Op::Bitcast { dtype },
        };
        self.apply(op, args)
    }

    fn function(&mut self, function: MathFn, args: &[usize]) -> usize {
        let op =
            Unary::from_name(function.name()).map(Op::Unary).or(Binary::from_name(function.name()).map(Op::Binary));
        self.apply(op.expect("each function is an op of the same name"), args)
    }
}

/// Only the axes of a broadcast are compared, so the input is taken to have extents of 1.
impl TensorOps for Pattern {
    type Value = usize;
    type Error = Infallible;

    fn ty(&self, &node: &usize) -> Type {
        Type::fixed(self.nodes[node].1, &vec![1; self.rank])
    }

    fn op(&mut self, op: Op, args: &[usize]) -> Result<usize, Infallible> {
        Ok(self.apply(op, args))
    }

    fn decay(&mut self, &node: &usize) -> Result<usize, Infallible> {
        Ok(numerics::decay(self, node))
    }
}
