//! Positions that an affine map can express.

use crate::forms::structured::{Body, Node, Operand, ScalarOp};
use crate::ir::DType;
use crate::numerics::Prim;
use melior::Context;
use melior::ir::AffineExpr;
use std::collections::BTreeMap;

/// `constant + factor * axis + ...`, with no factor of zero.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Linear {
    pub factors: BTreeMap<usize, i64>,
    pub constant: i64,
}

impl Linear {
    pub fn axis(axis: usize) -> Linear {
        Linear { factors: [(axis, 1)].into(), constant: 0 }
    }

    fn constant(constant: i64) -> Linear {
        Linear { constant, ..Linear::default() }
    }

    pub fn as_axis(&self) -> Option<usize> {
        self.factors.keys().next().copied().filter(|&axis| *self == Linear::axis(axis))
    }

    /// `self + other * scale`.
    fn plus(mut self, other: &Linear, scale: i64) -> Option<Linear> {
        let add = |sum: &mut i64, term: i64| sum.checked_add(term.checked_mul(scale)?).map(|total| *sum = total);
        for (&axis, &factor) in &other.factors {
            add(self.factors.entry(axis).or_default(), factor)?;
        }
        add(&mut self.constant, other.constant)?;
        self.factors.retain(|_, factor| *factor != 0);
        Some(self)
    }

    fn times(&self, other: &Linear) -> Option<Linear> {
        let (term, scale) = if other.factors.is_empty() { (self, other) } else { (other, self) };
        Linear::default().plus(term, scale.constant).filter(|_| scale.factors.is_empty())
    }

    /// By node.
    pub fn of_nodes(body: &Body) -> Vec<Option<Linear>> {
        let mut forms: Vec<Option<Linear>> = Vec::new();
        for (node, dtype) in &body.nodes {
            let form = || match node {
                Node::Axis(axis) => Some(Linear::axis(*axis)),
                Node::Outer(Operand::Const(value)) => Some(Linear::constant(value.as_i64())),
                Node::Apply(ScalarOp::Prim(prim @ (Prim::Add | Prim::Sub | Prim::Mul)), args) => {
                    let (a, b) = (forms[args[0].index()].as_ref()?, forms[args[1].index()].as_ref()?);
                    if *prim == Prim::Mul {
                        a.times(b)
                    } else {
                        a.clone().plus(b, if *prim == Prim::Add { 1 } else { -1 })
                    }
                }
                _ => None,
            };
            forms.push(if *dtype == DType::I64 { form() } else { None });
        }
        forms
    }

    /// `axes` has the axis that each dimension of the expression stands for.
    pub fn read(expr: AffineExpr, axes: &[usize]) -> Option<Linear> {
        match expr {
            _ if expr.is_dim() => Some(Linear::axis(axes[expr.dim_position()])),
            _ if expr.is_constant() => Some(Linear::constant(expr.constant_value())),
            _ if expr.is_add() => Linear::read(expr.lhs(), axes)?.plus(&Linear::read(expr.rhs(), axes)?, 1),
            _ if expr.is_mul() => Linear::read(expr.lhs(), axes)?.times(&Linear::read(expr.rhs(), axes)?),
            _ => None,
        }
    }

    pub fn write<'c>(&self, context: &'c Context) -> AffineExpr<'c> {
        let constant = |value| AffineExpr::constant(context, value);
        let terms = self.factors.iter().map(|(&axis, &factor)| AffineExpr::dim(context, axis) * constant(factor));
        terms.fold(constant(0), |sum, term| sum + term) + constant(self.constant)
    }
}
