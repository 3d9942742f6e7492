//! The ops of `arith` and `math`, on scalars and on tensors alike.

use super::field::{Domain, Field, Raised, Slot};
use super::raiser::{Raiser, unsupported};
use super::types::{Declared, refuse};
use crate::ir::{self, Binary, Compare, DType, Number, Symbolic, Unary};
use crate::mlir::ffi;
use crate::mlir::ops::{self, Op};

/// The functions that the standard library has under the same names.
const IN_LIBRARY: [&str; 15] = [
    "log1p", "expm1", "log2", "log10", "exp2", "tan", "asin", "acos", "atan", "atan2", "sinh", "cosh", "asinh",
    "acosh", "atanh",
];

/// The ops that are one binary op of the IR.
pub fn binary(name: &str) -> Option<(Binary, Domain)> {
    use Domain::{Ordered, Plain, Signed, Wrapping};
    Some(match name {
        "addf" => (Binary::Add, Plain),
        "subf" => (Binary::Sub, Plain),
        "mulf" => (Binary::Mul, Plain),
        "divf" => (Binary::Div, Plain),
        "remf" => (Binary::Rem, Plain),
        "powf" => (Binary::Pow, Plain),
        "maximumf" => (Binary::Maximum, Plain),
        "minimumf" => (Binary::Minimum, Plain),
        "andi" => (Binary::And, Plain),
        "ori" => (Binary::Or, Plain),
        "xori" => (Binary::Xor, Plain),
        "addi" => (Binary::Add, Wrapping),
        "subi" => (Binary::Sub, Wrapping),
        "muli" => (Binary::Mul, Wrapping),
        "shli" => (Binary::Shl, Wrapping),
        "divsi" => (Binary::Div, Signed),
        "remsi" => (Binary::Rem, Signed),
        "ipowi" => (Binary::Pow, Signed),
        "shrsi" => (Binary::Shr, Signed),
        "maxsi" => (Binary::Maximum, Signed),
        "minsi" => (Binary::Minimum, Signed),
        "maxui" => (Binary::Maximum, Ordered),
        "minui" => (Binary::Minimum, Ordered),
        _ => return None,
    })
}

impl<'e, 'c> Raiser<'e, 'c> {
    pub fn arithmetic(&mut self, op: Op<'c>, name: &str, args: &[Field<'e>]) -> Raised<Vec<Field<'e>>> {
        let Some(&result) = ops::results(op).first() else { return unsupported(op) };
        let to = Declared::of(result)?;
        let Some(&last) = ops::operands(op).last() else {
            let Some(value) = ops::attribute(op, "value") else { return unsupported(op) };
            return Ok(vec![to.constant(self.program.session, self.out, value)?]);
        };
        let (bits, predicate) = (Declared::of(last)?.bits, ops::attribute(op, "predicate").and_then(ops::integer));
        let result = match (name, args) {
            ("select", &[condition, a, b]) => {
                if self.is_never_stretched(op, a, b) {
                    Some(b)
                } else {
                    Some(condition.select(a, b))
                }
            }
            ("cmpf", &[a, b]) => predicate.map(|predicate| compare_floats(predicate, a, b)),
            ("cmpi", &[a, b]) => predicate.map(|predicate| compare_integers(predicate, a, b, bits)),
            ("fma", [_, _, _]) => Some(Field::elementwise(ir::Op::Fma, args, to.dtype)),
            ("clampf", &[x, low, high]) => Some(x.binary(Binary::Maximum, low).binary(Binary::Minimum, high)),
            ("mulsi_extended" | "mului_extended", &[a, b]) if bits <= 32 => {
                let [a, b] = [a, b].map(|x| if name == "mului_extended" { x.unsigned(bits) } else { x.signed(bits) });
                let product = a.cast(DType::I64) * b.cast(DType::I64);
                return Ok(vec![product.wrapped(bits), (product >> i64::from(bits)).wrapped(bits)]);
            }
            _ if IN_LIBRARY.contains(&name) => Some(self.call_library(name, args)?),
            ("truncf", _)
                if ops::attribute(op, "roundingmode").and_then(ops::integer).is_some_and(|mode| mode != 0) =>
            {
                return refuse("only rounding to the nearest is supported");
            }
            (_, &[x]) => conversion(name, x, bits, &to).or_else(|| unary(name, x, bits)),
            (_, &[a, b]) => match binary(name) {
                Some((kind, domain)) => {
                    Some(domain.leave(domain.enter(a, bits).binary(kind, domain.enter(b, bits)), bits))
                }
                None => composed_binary(name, a, b, bits),
            },
            _ => None,
        };
        result.map_or_else(|| unsupported(op), |result| Ok(vec![self.idioms.recognise(result, self.program.is_exact)]))
    }

    /// `extent == 1 ? 0 : position`, which is how a dynamic broadcast reads, for a loop of that very extent.
    fn is_never_stretched(&self, select: Op<'c>, a: Field<'e>, b: Field<'e>) -> bool {
        let holds = || {
            let axis = b.linear()?.as_axis().filter(|_| a.as_int() == Some(0))?;
            let (_, extent) = b.loops().into_iter().find(|(own, _)| *own == axis)?;
            let test = ffi::definition(ops::operands(select)[0]).filter(|&test| ffi::op_name(test) == "arith.cmpi")?;
            let [size, one] = [0, 1].map(|nth| self.field(ops::operands(test)[nth]).ok());
            let is_equality = ops::attribute(test, "predicate").and_then(ops::integer) == Some(0);
            Some(is_equality && one?.as_int() == Some(1) && size?.presumed()?.as_size() == Some(&extent))
        };
        holds() == Some(true)
    }

    fn call_library(&self, name: &str, args: &[Field<'e>]) -> Raised<Field<'e>> {
        let loops = Field::joint_loops(args);
        let args = Vec::from_iter(args.iter().map(|arg| arg.spread(&loops)));
        let types = args.iter().map(|arg| self.out.with(|b| b.builder().ty(arg.value()).clone())).collect();
        let callee = self.program.import(name, types, self.out.with(|b| b.span()))?;
        Ok(self.out.inst(ir::Op::Call { callee }, (&args, &[]), Vec::new(), &[Slot::over(args[0].dtype(), &loops)])[0])
    }
}

/// The predicates are numbered: false, oeq, ogt, oge, olt, ole, one, ord, ueq, ugt, uge, ult, ule, une, uno, true.
fn compare_floats<'e>(predicate: i64, a: Field<'e>, b: Field<'e>) -> Field<'e> {
    use Compare::{Eq, Ge, Gt, Le, Lt, Ne};
    match predicate {
        0 => a.is(Lt, a) & b.is(Lt, b),
        1..=5 => a.is([Eq, Gt, Ge, Lt, Le][predicate as usize - 1], b),
        6 => a.is(Lt, b) | a.is(Gt, b),
        7 => a.is(Eq, a) & b.is(Eq, b),
        13 => a.is(Ne, b),
        // Each of the others holds where one of those does not.
        _ => !compare_floats([6, 5, 4, 3, 2, 1, 7, 0][predicate as usize - 8], a, b),
    }
}

fn compare_integers<'e>(predicate: i64, a: Field<'e>, b: Field<'e>, bits: u32) -> Field<'e> {
    use Compare::{Eq, Ge, Gt, Le, Lt, Ne};
    let domain = match predicate {
        ..2 => Domain::Plain,
        2..6 => Domain::Signed,
        _ => Domain::Ordered,
    };
    domain.enter(a, bits).is([Eq, Ne, Lt, Le, Gt, Ge, Lt, Le, Gt, Ge][predicate as usize], domain.enter(b, bits))
}

fn conversion<'e>(name: &str, x: Field<'e>, bits: u32, to: &Declared) -> Option<Field<'e>> {
    Some(match name {
        "extf" | "truncf" => x.cast(to.dtype),
        "trunci" => x.wrapped(to.bits),
        "extsi" | "index_cast" => x.signed(bits).wrapped(to.bits),
        "extui" | "index_castui" => x.unsigned(bits).wrapped(to.bits),
        "sitofp" => x.signed(bits).cast(to.dtype),
        "uitofp" => x.unsigned_to_float(bits, to.dtype),
        "fptosi" => x.cast(if to.bits > 32 { DType::I64 } else { DType::I32 }).wrapped(to.bits),
        "fptoui" => x.float_to_unsigned(to.bits),
        "bitcast" if x.dtype().is_half() && to.dtype != x.dtype() => conversion(name, x.bitcast(DType::U16), bits, to)?,
        "bitcast" if to.dtype.is_half() && to.dtype != x.dtype() => x.cast(DType::U16).bitcast(to.dtype),
        "bitcast" if x.dtype().is_integer() && to.dtype.is_integer() => x.wrapped(to.bits),
        "bitcast" => x.bitcast(to.dtype),
        // TOSA's passes leave these between integers with a sign and without.
        "unrealized_conversion_cast" if (bits, x.dtype()) == (to.bits, to.dtype) => x,
        _ => return None,
    })
}

fn unary<'e>(name: &str, x: Field<'e>, bits: u32) -> Option<Field<'e>> {
    let size = || x.unary(Unary::Abs);
    Some(match name {
        "negf" => -x,
        "absf" => size(),
        "absi" => x.signed(bits).unary(Unary::Abs).wrapped(bits),
        "sqrt" | "exp" | "log" | "sin" | "cos" | "erf" | "tanh" | "floor" | "ceil" | "trunc" => {
            x.unary(Unary::from_name(name)?)
        }
        "roundeven" => x.unary(Unary::Round),
        "round" => {
            let whole = x.unary(Unary::Trunc);
            (x - whole).unary(Unary::Abs).is(Compare::Ge, 0.5).select(whole + with_sign_of(x.like(1.0), x), whole)
        }
        "rsqrt" | "cbrt" if x.dtype().is_half() => unary(name, x.cast(DType::F32), bits)?.cast(x.dtype()),
        "rsqrt" => x.like(1.0) / x.unary(Unary::Sqrt),
        "cbrt" => {
            // One of Newton's steps makes up for the rounding of the exponent.
            let root = size().binary(Binary::Pow, 1.0 / 3.0);
            let better = root - (root - size() / (root * root)) / 3.0;
            with_sign_of(better.is_nan().select(root, better), x)
        }
        "isnan" => x.is_nan(),
        "isinf" => size().is(Compare::Eq, f64::INFINITY),
        "isfinite" => size().is(Compare::Lt, f64::INFINITY),
        "ctpop" => x.count_ones(bits),
        "ctlz" => x.leading_zeros(bits),
        "cttz" => x.trailing_zeros(bits),
        _ => return None,
    })
}

fn composed_binary<'e>(name: &str, a: Field<'e>, b: Field<'e>, bits: u32) -> Option<Field<'e>> {
    let unsigned_rest = || {
        let [a, b, quotient] = [a, b, a.unsigned_quotient(b, bits)].map(|x| Domain::Wrapping.enter(x, bits));
        (a - quotient * b).wrapped(bits)
    };
    let of_numbers = |kind| a.is_nan().select(b, b.is_nan().select(a, a.binary(kind, b)));
    Some(match name {
        "shrui" => a.shifted_right_logically(b, bits),
        "divui" => a.unsigned_quotient(b, bits),
        "remui" => unsigned_rest(),
        "ceildivui" => {
            let quotient = Domain::Wrapping.enter(a.unsigned_quotient(b, bits), bits);
            (quotient + unsigned_rest().is(Compare::Ne, 0).cast(quotient.dtype())).wrapped(bits)
        }
        "floordivsi" => a.signed(bits).floor_quotient(b.signed(bits)).wrapped(bits),
        "ceildivsi" => a.signed(bits).ceil_quotient(b.signed(bits)).wrapped(bits),
        "maxnumf" => of_numbers(Binary::Maximum),
        "minnumf" => of_numbers(Binary::Minimum),
        "copysign" => with_sign_of(a.unary(Unary::Abs), b),
        "fpowi" => a.binary(Binary::Pow, b.signed(bits).cast(a.dtype())),
        _ => return None,
    })
}

fn with_sign_of<'e>(size: Field<'e>, x: Field<'e>) -> Field<'e> {
    let bits = x.bitcast(DType::integer(Number::Signed, x.dtype().size()).expect("each width has an integer"));
    bits.is(Compare::Lt, 0).select(-size, size)
}
