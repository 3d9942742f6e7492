//! Affine maps: those of linalg, and the ops of `affine` that compute an index.

use super::field::{Emitter, Field, Raised};
use super::raiser::{Raiser, unsupported};
use super::types::refuse;
use crate::ir::Binary;
use crate::mlir::ffi;
use crate::mlir::ops::{self, Op};
use melior::ir::{AffineExpr, AffineMap};

pub fn results(map: AffineMap) -> impl Iterator<Item = AffineExpr> {
    (0..map.result_count()).flat_map(move |index| map.result(index))
}

/// `args` has the map's dimensions, and then its symbols.
pub fn evaluate<'e>(out: &'e Emitter, map: AffineMap, args: &[Field<'e>]) -> Raised<Vec<Field<'e>>> {
    if args.len() != map.dim_count() + map.symbol_count() {
        return refuse("an indexing map cannot have symbols");
    }
    Ok(results(map).map(|expr| value(out, expr, args.split_at(map.dim_count()))).collect())
}

fn value<'e>(out: &'e Emitter, expr: AffineExpr, args: (&[Field<'e>], &[Field<'e>])) -> Field<'e> {
    let (a, b) = match expr {
        _ if expr.is_dim() => return args.0[expr.dim_position()],
        _ if expr.is_symbol() => return args.1[expr.symbol_position()],
        _ if expr.is_constant() => return out.constant(expr.constant_value()),
        _ => (value(out, expr.lhs(), args), value(out, expr.rhs(), args)),
    };
    match expr {
        _ if expr.is_add() => a + b,
        _ if expr.is_mul() => a * b,
        _ if expr.is_floor_div() => a.floor_quotient(b),
        _ if expr.is_ceil_div() => a.ceil_quotient(b),
        _ => a - a.floor_quotient(b) * b,
    }
}

impl<'e, 'c> Raiser<'e, 'c> {
    pub fn affine_op(&self, op: Op<'c>, name: &str, args: &[Field<'e>]) -> Raised<Field<'e>> {
        let kind = match name {
            "apply" | "min" => Binary::Minimum,
            "max" => Binary::Maximum,
            _ => return unsupported(op),
        };
        let Some(map) = ops::attribute(op, "map").and_then(ffi::affine_map) else { return unsupported(op) };
        let result = evaluate(self.out, map, args)?.into_iter().reduce(|a, b| a.binary(kind, b));
        result.map_or_else(|| unsupported(op), Ok)
    }
}
