//! `%core`'s operations on `Idx` types.

use super::Call;
use crate::diagnostics::Code;
use crate::front::mim::graph::{Built, Def, Kind, World};

/// The number of values of `Idx size`.
pub fn modulus(size: u64) -> u128 {
    if size == 0 { 1 << 64 } else { size.into() }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum IntegerOp {
    Add,
    Sub,
    Mul,
    Shl,
    Shr {
        is_signed: bool,
    },
    Extreme {
        is_signed: bool,
        is_max: bool,
    },
    Divide {
        is_signed: bool,
        is_remainder: bool,
    },
    /// Bit `2 * a + b` is the result for those two bits.
    Table(usize),
    /// Its bits admit equal, less, greater, only `a` negative, and only `b` negative.
    Compare(usize),
    /// It has one operand.
    Convert {
        is_signed: bool,
    },
}

impl IntegerOp {
    /// The operation with its two operands. One that has only one gets it twice.
    pub fn of(world: &mut World, call: &Call) -> Built<Option<(IntegerOp, [Def; 2])>> {
        let (sub, last) = (call.axiom.sub, call.last());
        let op = match &*call.axiom.tag {
            "%core.wrap" => [IntegerOp::Add, IntegerOp::Sub, IntegerOp::Mul, IntegerOp::Shl][sub],
            "%core.shr" => IntegerOp::Shr { is_signed: sub == 0 },
            "%core.extrema" => IntegerOp::Extreme { is_signed: sub >= 2, is_max: sub % 2 == 1 },
            "%core.bit2" => IntegerOp::Table(sub),
            "%core.icmp" => IntegerOp::Compare(sub),
            "%core.div" => {
                let pair = world.project(last, 2, 1)?;
                return Ok(Some((
                    IntegerOp::Divide { is_signed: sub.is_multiple_of(2), is_remainder: sub >= 2 },
                    world.both(pair)?,
                )));
            }
            "%core.bit1" => return Ok(Some((IntegerOp::Table([0, 3, 12, 15][sub]), [last; 2]))),
            "%core.conv" => return Ok(Some((IntegerOp::Convert { is_signed: sub == 0 }, [last; 2]))),
            "%core.idx" | "%core.bitcast" => return Ok(Some((IntegerOp::Convert { is_signed: false }, [last; 2]))),
            _ => return Ok(None),
        };
        Ok(Some((op, world.both(last)?)))
    }

    /// The result before it is taken modulo anything, for the operands as unsigned or as signed numbers.
    fn exact(self, [a, b]: [i128; 2], modulus: u128, as_signed: bool) -> Option<i128> {
        let signed = |value: i128| if 2 * value >= modulus as i128 { value - modulus as i128 } else { value };
        let seen = |is_signed: bool| if is_signed { (signed(a), signed(b)) } else { (a, b) };
        let ((x, y), count) = (seen(as_signed), (b % i128::from(modulus.next_power_of_two().ilog2().max(1))) as u32);
        Some(match self {
            IntegerOp::Add => x + y,
            IntegerOp::Sub => x - y,
            IntegerOp::Mul => x.checked_mul(y)?,
            IntegerOp::Shl => x << count,
            IntegerOp::Shr { is_signed } => seen(is_signed).0 >> count,
            IntegerOp::Extreme { is_signed, is_max } => {
                if (seen(is_signed).0 < seen(is_signed).1) == is_max {
                    b
                } else {
                    a
                }
            }
            IntegerOp::Divide { is_signed, is_remainder } => {
                let (x, y) = seen(is_signed);
                if is_remainder { x.checked_rem(y) } else { x.checked_div(y) }.unwrap_or(0)
            }
            IntegerOp::Table(table) => [!a & !b, !a & b, a & !b, a & b]
                .iter()
                .enumerate()
                .filter(|(row, _)| table >> row & 1 == 1)
                .fold(0, |all, (_, bits)| all | bits),
            IntegerOp::Compare(relation) => {
                let outcome = match (signed(a) < 0, signed(b) < 0) {
                    (true, false) => 3,
                    (false, true) => 4,
                    _ => usize::from(a < b) + 2 * usize::from(a > b),
                };
                (relation >> outcome & 1) as i128
            }
            IntegerOp::Convert { is_signed } => seen(is_signed).0,
        })
    }
}

pub fn normalize(world: &mut World, call: &Call) -> Built<Option<Def>> {
    let Some((op, [a, b])) = IntegerOp::of(world, call)? else { return Ok(None) };
    let ty = if let IntegerOp::Divide { .. } = op { world.ty(a) } else { call.ty };
    let (moduli, values) = ([world.ty(a), ty].map(|ty| world.modulus(ty)), [a, b].map(|def| world.literal_value(def)));
    let ([Some(from), Some(to)], [Some(x), Some(y)]) = (moduli, values) else {
        return simplify(world, call, op, [a, b]);
    };
    let operands = [x, y].map(i128::from);
    let mode = match &*call.axiom.tag {
        "%core.wrap" | "%core.idx" => world.literal_value(call.arguments[1]),
        _ => Some(0),
    };
    let Some(mode) = mode else { return Ok(None) };
    if call.axiom.tag == "%core.idx" {
        let kind =
            if mode != 0 && u128::from(x) >= to { Kind::Bottom } else { Kind::Literal((u128::from(x) % to) as u64) };
        return world.intern(kind, ty, Vec::new()).map(Some);
    }
    for (bit, as_signed, range) in [(1, true, -(to as i128) / 2..(to as i128 + 1) / 2), (2, false, 0..to as i128)] {
        if mode & bit != 0 && !op.exact(operands, from, as_signed).is_some_and(|exact| range.contains(&exact)) {
            return Err(world.error(Code::LIMIT, format!("`{}` overflows, which its mode forbids", call.axiom.name)));
        }
    }
    // Only a product of two large unsigned numbers has no exact result.
    let value = op
        .exact(operands, from, false)
        .map_or(u128::from(x) * u128::from(y) % to, |exact| exact.rem_euclid(to as i128) as u128);
    let result = world.literal(ty, value as u64)?;
    if let IntegerOp::Divide { .. } = op {
        let token = world.project(call.last(), 2, 0)?;
        return world.tuple(vec![token, result]).map(Some);
    }
    Ok(Some(result))
}

fn simplify(world: &mut World, call: &Call, op: IntegerOp, [a, b]: [Def; 2]) -> Built<Option<Def>> {
    let is_commutative = matches!(
        op,
        IntegerOp::Add | IntegerOp::Mul | IntegerOp::Extreme { .. } | IntegerOp::Table(1 | 6 | 7 | 8 | 9 | 14)
    );
    let [a, b] = if is_commutative && world.order(b) < world.order(a) { [b, a] } else { [a, b] };
    let (x, y, size) = (world.literal_value(a), world.literal_value(b), world.modulus(call.ty));
    let again = |world: &mut World, name: &str, pair: [Def; 2]| {
        let pair = world.tuple(pair.to_vec())?;
        world.apply_annex(name, &[call.arguments[0], call.arguments[1], pair])
    };
    // A call of the same operation with a literal operand, which comes first.
    let with_literal =
        |world: &mut World, def: Def| match world.as_call(def).filter(|inner| inner.callee == call.callee) {
            Some(inner) => world.both(inner.last()).map(|pair| world.literal_value(pair[0]).map(|_| pair)),
            None => Ok(None),
        };
    Ok(Some(match (op, x, y) {
        (IntegerOp::Convert { .. }, ..) if world.are_equal(world.ty(a), call.ty) => a,
        (IntegerOp::Add, Some(0), _) | (IntegerOp::Mul, Some(1), _) | (IntegerOp::Table(10), ..) => b,
        (IntegerOp::Table(14 | 6), Some(0), _) => b,
        (IntegerOp::Mul | IntegerOp::Shl | IntegerOp::Shr { .. } | IntegerOp::Table(8), Some(0), _)
        | (IntegerOp::Table(12), ..) => a,
        (IntegerOp::Sub | IntegerOp::Shl | IntegerOp::Shr { .. }, _, Some(0)) => a,
        (IntegerOp::Extreme { .. } | IntegerOp::Table(8 | 14), ..) if a == b => a,
        (IntegerOp::Sub | IntegerOp::Table(6), ..) if a == b => world.literal(call.ty, 0)?,
        (IntegerOp::Table(0), ..) => world.literal(call.ty, 0)?,
        (IntegerOp::Compare(relation), ..) if a == b || relation == 0 || relation == 31 => {
            world.boolean(relation & 1 == 1)?
        }
        (IntegerOp::Add, ..) if a == b && size.is_some_and(|size| size > 4) => {
            let two = world.literal(call.ty, 2)?;
            again(world, "%core.wrap.mul", [two, a])?
        }
        // Literals move outward and combine. Under another mode, that could make an overflow that was not there.
        (IntegerOp::Add | IntegerOp::Mul, ..)
            if size.is_some() && world.literal_value(call.arguments[1]) == Some(0) =>
        {
            let name = &call.axiom.name;
            match (with_literal(world, a)?, with_literal(world, b)?) {
                (_, Some([literal, rest])) if x.is_some() => {
                    again(world, name, [a, literal]).and_then(|both| again(world, name, [both, rest]))?
                }
                (Some([literal, rest]), _) => {
                    again(world, name, [rest, b]).and_then(|inner| again(world, name, [literal, inner]))?
                }
                (_, Some([literal, rest])) => {
                    again(world, name, [a, rest]).and_then(|inner| again(world, name, [literal, inner]))?
                }
                _ => return world.tuple(vec![a, b]).and_then(|pair| call.with_last(world, pair)),
            }
        }
        _ if is_commutative => return world.tuple(vec![a, b]).and_then(|pair| call.with_last(world, pair)),
        _ => return Ok(None),
    }))
}
