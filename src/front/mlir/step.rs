//! What a body does with its accumulators, and the bodies that JAX is known to write.

use super::arithmetic::binary;
use super::field::Domain;
use crate::ir::{Binary, Compare, Reduction};
use crate::mlir::ops::{self, Value};
use crate::mlir::{constants, ffi};
use melior::ir::BlockRef;

/// `accumulator = accumulator op term`, where nothing else looks at the accumulator.
#[derive(Clone, Copy)]
pub struct Step<'c> {
    pub kind: Reduction,
    pub op: Binary,
    pub domain: Domain,
    pub term: Value<'c>,
}

fn binary_definition(value: Value) -> Option<(Binary, Domain, [Value; 2])> {
    let op = ffi::definition(value)?;
    let (kind, domain) = binary(ffi::op_name(op).strip_prefix("arith.")?)?;
    Some((kind, domain, ops::operands(op).try_into().ok()?))
}

impl<'c> Step<'c> {
    /// The values have so many bits.
    pub fn find(yielded: Value<'c>, accumulator: Value<'c>, bits: u32) -> Option<Step<'c>> {
        let (op, domain, args) = binary_definition(yielded)?;
        let kind = match op {
            Binary::Add => Reduction::Sum,
            Binary::Mul => Reduction::Prod,
            Binary::Maximum => Reduction::Max,
            Binary::Minimum => Reduction::Min,
            Binary::Or if bits == 1 => Reduction::Max,
            Binary::And if bits == 1 => Reduction::Min,
            _ => return None,
        };
        let term = args[1 - args.iter().position(|&arg| arg == accumulator)?];
        (ffi::has_one_use(yielded) && ffi::has_one_use(accumulator)).then_some(Step { kind, op, domain, term })
    }

    /// If it is a step of a sum of products.
    pub fn factors(&self) -> Option<[Value<'c>; 2]> {
        let (op, _, factors) = binary_definition(self.term)?;
        (self.kind == Reduction::Sum && op == Binary::Mul).then_some(factors)
    }
}

/// If this is the body of JAX's `argmax` or `argmin`, from `(value, index, best value, its index)`: which extreme it
/// takes, and how it orders the values. Of equal values it keeps the least index, and a NaN beats all.
pub fn extreme_with_index<'c>(block: BlockRef<'c, 'c>) -> Option<(Reduction, Domain)> {
    let outline = outline(block)?;
    let of_floats = |better| {
        format!(
            "cmpf{better} a2 a0;cmpf13 a2 a2;ori 0 1;cmpf1 a2 a0;cmpi2 a3 a1;andi 3 4;ori 2 5;select 2 a2 a0;\
             select 6 a3 a1;yield 7 8;"
        )
    };
    let of_integers = |better, best| {
        format!("cmpi{better} a2 a0;cmpi0 a2 a0;cmpi2 a3 a1;andi 1 2;ori 0 3;{best} a2 a0;select 4 a3 a1;yield 5 6;")
    };
    let known = [
        (of_floats(2), Reduction::Max, Domain::Plain),
        (of_floats(4), Reduction::Min, Domain::Plain),
        (of_integers(4, "maxsi"), Reduction::Max, Domain::Signed),
        (of_integers(2, "minsi"), Reduction::Min, Domain::Signed),
        (of_integers(8, "maxui"), Reduction::Max, Domain::Ordered),
        (of_integers(6, "minui"), Reduction::Min, Domain::Ordered),
    ];
    known.into_iter().find(|(known, ..)| *known == outline).map(|(_, kind, domain)| (kind, domain))
}

/// If this comparator puts its first two arguments in the order of the IR's `sort` (`Lt`) or of its `top_k` (`Gt`):
/// which, and how it reads them. JAX makes the zeros and the NaNs equal, and then compares the bits.
pub fn plain_order<'c>(block: BlockRef<'c, 'c>) -> Option<(Compare, Domain)> {
    let by_bits = |nan: u64, greatest: i64| {
        format!(
            "cmpf1 a0 #0;select 0 #0 a0;cmpf13 a0 a0;select 2 #{nan} 1;\
             cmpf1 a1 #0;select 4 #0 a1;cmpf13 a1 a1;select 6 #{nan} 5;\
             bitcast 3;cmpi2 8 #0;subi #{greatest} 8;select 9 10 8;\
             bitcast 7;cmpi2 12 #0;subi #{greatest} 12;select 13 14 12;cmpi2 11 15;yield 16;"
        )
    };
    let by = |comparison| format!("{comparison} a0 a1;yield 0;");
    let known = [
        (by_bits(0x7fc0_0000, i32::MAX.into()), Compare::Lt, Domain::Plain),
        (by_bits(0x7ff8 << 48, i64::MAX), Compare::Lt, Domain::Plain),
        (by("cmpi2"), Compare::Lt, Domain::Signed),
        (by("cmpi6"), Compare::Lt, Domain::Ordered),
        (by("cmpf2"), Compare::Gt, Domain::Plain),
        (by("cmpi4"), Compare::Gt, Domain::Signed),
    ];
    let outline = outline(block)?;
    known.into_iter().find(|(known, ..)| *known == outline).map(|(_, relation, domain)| (relation, domain))
}

/// The ops of a short block, each with its predicate and its operands: `a0` is an argument, `0` the result of the first
/// op, and `#0` a constant with these bits.
fn outline<'c>(block: BlockRef<'c, 'c>) -> Option<String> {
    const MAX_OPS: usize = 20;
    let (params, mut results, mut outline) = (ops::arguments(block), Vec::new(), String::new());
    for op in ops::ops_in(block).take(MAX_OPS) {
        outline += ffi::op_name(op).split_once('.')?.1;
        outline.extend(ops::attribute(op, "predicate").and_then(ops::integer).map(|number| number.to_string()));
        for operand in ops::operands(op) {
            let among =
                |values: &[Value], mark| Some(format!(" {mark}{}", values.iter().position(|&value| value == operand)?));
            let constant = || {
                let op = ffi::definition(operand).filter(|&op| ffi::op_name(op) == "arith.constant")?;
                Some(format!(" #{}", constants::read_scalar(ops::attribute(op, "value")?)?.bits))
            };
            outline += &among(&params, "a").or_else(|| among(&results, "")).or_else(constant)?;
        }
        outline.push(';');
        results.extend(ops::results(op));
    }
    Some(outline)
}
