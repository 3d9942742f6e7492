//! `%core`'s integers. What is not plain wrapping arithmetic is done on `i64`.

use super::Body;
use crate::diagnostics::Code;
use crate::front::mim::graph::{Built, Def, World};
use crate::front::mim::plugins::{Call, IntegerOp};
use crate::ir::{Binary, Compare, DType, Op, Scalar, Unary, Value};

impl Body<'_, '_> {
    pub(super) fn binary(&mut self, op: Binary, a: Value, b: Value) -> Built<Value> {
        self.builder.op(Op::Binary(op), &[a, b])
    }

    pub(super) fn with_constant(&mut self, op: Op, a: Value, constant: i64) -> Built<Value> {
        let constant = self.builder.scalar(Scalar::int(self.builder.ty(a).dtype, constant));
        self.builder.op(op, &[a, constant])
    }

    pub(super) fn cast(&mut self, value: Value, dtype: DType) -> Built<Value> {
        if self.builder.ty(value).dtype == dtype { Ok(value) } else { self.builder.op(Op::Cast { dtype }, &[value]) }
    }

    /// Whether the outcome of comparing is one that `relation` admits: its bits are equal, less and greater.
    pub(super) fn relation(&mut self, relation: usize, a: Value, b: Value) -> Built<Value> {
        let compare = [Compare::Eq, Compare::Lt, Compare::Le, Compare::Gt, Compare::Ge];
        match relation & 7 {
            0 => Ok(self.builder.scalar(false)),
            simple @ 1..=5 => self.builder.op(Op::Compare(compare[simple - 1]), &[a, b]),
            both => {
                let (less, rest) = (self.relation(2, a, b)?, self.relation(both - 2, a, b)?);
                self.binary(Binary::Or, less, rest)
            }
        }
    }

    /// A value as an `i64`. `modulus` is needed for the sign.
    pub(super) fn widen(&mut self, value: Value, is_signed: bool, modulus: Option<u128>) -> Built<Value> {
        let (dtype, wide) = (self.builder.ty(value).dtype, self.cast(value, DType::I64)?);
        match (dtype, is_signed, modulus) {
            (DType::I32, false, _) => self.with_constant(Op::Binary(Binary::And), wide, u32::MAX.into()),
            (DType::Bool | DType::U8 | DType::I64, true, Some(modulus @ ..=0x4000_0000_0000_0000)) => {
                let is_negative = self.with_constant(Op::Compare(Compare::Ge), wide, modulus.div_ceil(2) as i64)?;
                let negative = self.with_constant(Op::Binary(Binary::Sub), wide, modulus as i64)?;
                self.builder.op(Op::Where, &[is_negative, negative, wide])
            }
            _ => Ok(wide),
        }
    }

    /// An `i64`, modulo the size of `ty`.
    pub(super) fn narrow(&mut self, wide: Value, ty: Def) -> Built<Value> {
        let dtype = self.types(ty)?[0].dtype;
        let Some(size) = self.world().idx_size(ty) else { return Ok(wide) };
        let reduced = match self.world().modulus(ty) {
            Some(size) if size.is_power_of_two() => {
                self.with_constant(Op::Binary(Binary::And), wide, (size - 1) as i64)?
            }
            _ => {
                let size = self.scalar(size)?;
                let rest = self.binary(Binary::Rem, wide, size)?;
                let positive = self.binary(Binary::Add, rest, size)?;
                self.binary(Binary::Rem, positive, size)?
            }
        };
        self.cast(reduced, dtype)
    }

    pub(super) fn natural(&mut self, call: &Call) -> Built<Value> {
        let [a, b] = self.value(call.last())?[..] else { unreachable!("the axiom takes two naturals") };
        match Binary::from_name(call.axiom.word()).filter(|_| call.axiom.tag == "%core.nat") {
            Some(Binary::Sub) => self
                .binary(Binary::Sub, a, b)
                .and_then(|difference| self.with_constant(Op::Binary(Binary::Maximum), difference, 0)),
            Some(op) => self.binary(op, a, b),
            None => self.relation(call.axiom.sub, a, b),
        }
    }

    pub(super) fn integer(&mut self, call: &Call, op: IntegerOp, operands: [Def; 2]) -> Built<Value> {
        let own = self.world().ty(operands[0]);
        let ty = if let IntegerOp::Divide { .. } = op { own } else { call.ty };
        let size = self.world().modulus(own);
        let is_number = |ty: Def| ty == World::NAT || self.world().idx_size(ty).is_some();
        let needs_size = !matches!(
            op,
            IntegerOp::Add
                | IntegerOp::Sub
                | IntegerOp::Convert { is_signed: false }
                | IntegerOp::Compare(1 | 12 | 13 | 18 | 19 | 30)
        );
        let is_awkward = size.map_or(needs_size, |size| {
            !size.is_power_of_two() && size > 1 << 31 && op != IntegerOp::Convert { is_signed: false }
        });
        if is_awkward || size == Some(1 << 63) || !is_number(own) || !is_number(ty) {
            return Err(self.world().error(
                Code::UNSUPPORTED,
                format!("`{}` cannot be compiled for `{}`", call.axiom.name, self.world().show(own)),
            ));
        }
        let (a, b) = (self.scalar(operands[0])?, self.scalar(operands[1])?);
        let is_machine_word = matches!(size, Some(0x100 | 0x1_0000_0000 | 0x1_0000_0000_0000_0000));
        let arithmetic = [(IntegerOp::Add, Binary::Add), (IntegerOp::Sub, Binary::Sub), (IntegerOp::Mul, Binary::Mul)]
            .into_iter()
            .find(|&(own, _)| own == op);
        if let Some((_, binary)) = arithmetic.filter(|_| is_machine_word) {
            return self.binary(binary, a, b);
        }
        let is_signed = matches!(
            op,
            IntegerOp::Shr { is_signed: true }
                | IntegerOp::Extreme { is_signed: true, .. }
                | IntegerOp::Divide { is_signed: true, .. }
                | IntegerOp::Convert { is_signed: true }
        );
        let (x, y) = (self.widen(a, is_signed, size)?, self.widen(b, is_signed, size)?);
        let is_unsigned_word = !is_signed && size == Some(1 << 64);
        let bits = size.map_or(64, |size| size.next_power_of_two().ilog2().max(1).into());
        let wide = match op {
            IntegerOp::Compare(relation) => return self.compare(relation, [a, b], size),
            IntegerOp::Shl | IntegerOp::Shr { .. } => {
                let count = self.widen(b, false, size)?;
                let count = if bits == 64 { count } else { self.with_constant(Op::Binary(Binary::Rem), count, bits)? };
                self.shift(op == IntegerOp::Shl, x, count, is_unsigned_word)?
            }
            IntegerOp::Extreme { is_max, .. } => {
                let is_less = self.compare(if is_signed { 10 } else { 18 }, [a, b], size)?;
                return self.builder.op(Op::Where, &if is_max { [is_less, b, a] } else { [is_less, a, b] });
            }
            IntegerOp::Divide { is_remainder, .. } if is_unsigned_word => {
                self.divide_unsigned(x, y)?[usize::from(is_remainder)]
            }
            IntegerOp::Divide { is_remainder, .. } => {
                self.binary(if is_remainder { Binary::Rem } else { Binary::Div }, x, y)?
            }
            IntegerOp::Table(table) => self.table(table, x, y)?,
            _ => arithmetic.map_or(Ok(x), |(_, binary)| self.binary(binary, x, y))?,
        };
        self.narrow(wide, ty)
    }

    fn compare(&mut self, relation: usize, [a, b]: [Value; 2], size: Option<u128>) -> Built<Value> {
        let (less, greater, first_negative, second_negative) =
            (relation >> 1 & 1, relation >> 2 & 1, relation >> 3 & 1, relation >> 4 & 1);
        let is_unsigned = (second_negative, first_negative) == (less, greater);
        let mut pair = [self.widen(a, !is_unsigned, size)?, self.widen(b, !is_unsigned, size)?];
        if is_unsigned && size == Some(1 << 64) {
            pair = [
                self.with_constant(Op::Binary(Binary::Xor), pair[0], i64::MIN)?,
                self.with_constant(Op::Binary(Binary::Xor), pair[1], i64::MIN)?,
            ];
        }
        let ordered = self.relation(relation, pair[0], pair[1])?;
        if is_unsigned || (first_negative, second_negative) == (less, greater) {
            return Ok(ordered);
        }
        let signs = self.binary(Binary::Xor, pair[0], pair[1])?;
        let (differ, is_negative) = (
            self.with_constant(Op::Compare(Compare::Lt), signs, 0)?,
            self.with_constant(Op::Compare(Compare::Lt), pair[0], 0)?,
        );
        let [first, second] = [first_negative, second_negative].map(|bit| self.builder.scalar(bit == 1));
        let mixed = self.builder.op(Op::Where, &[is_negative, first, second])?;
        self.builder.op(Op::Where, &[differ, mixed, ordered])
    }

    fn shift(&mut self, is_left: bool, x: Value, count: Value, is_unsigned_word: bool) -> Built<Value> {
        let shifted = self.binary(if is_left { Binary::Shl } else { Binary::Shr }, x, count)?;
        if is_left || !is_unsigned_word {
            return Ok(shifted);
        }
        // The copies of the sign bit are taken out again.
        let sign = self.with_constant(Op::Binary(Binary::And), x, i64::MIN)?;
        let copies = self.binary(Binary::Shr, sign, count)?;
        let copies = self.with_constant(Op::Binary(Binary::Shl), copies, 1)?;
        self.binary(Binary::Xor, shifted, copies)
    }

    /// The quotient and the remainder of 64-bit unsigned numbers, from a signed division of half the dividend.
    fn divide_unsigned(&mut self, x: Value, y: Value) -> Built<[Value; 2]> {
        let (zero, one) = (self.builder.scalar(0i64), self.builder.scalar(1i64));
        let half = self.shift(false, x, one, true)?;
        let estimate = self.binary(Binary::Div, half, y)?;
        let (estimate, is_huge) = (self.binary(Binary::Shl, estimate, one)?, self.relation(2, y, zero)?);
        let estimate = self.builder.op(Op::Where, &[is_huge, zero, estimate])?;
        let covered = self.binary(Binary::Mul, estimate, y)?;
        let rest = self.binary(Binary::Sub, x, covered)?;
        let fits_again = self.compare(13, [rest, y], Some(1 << 64))?;
        let (more, is_undefined) = (self.cast(fits_again, DType::I64)?, self.relation(1, y, zero)?);
        let (quotient, taken) = (self.binary(Binary::Add, estimate, more)?, self.binary(Binary::Mul, more, y)?);
        let remainder = self.binary(Binary::Sub, rest, taken)?;
        Ok([
            self.builder.op(Op::Where, &[is_undefined, zero, quotient])?,
            self.builder.op(Op::Where, &[is_undefined, zero, remainder])?,
        ])
    }

    fn table(&mut self, table: usize, x: Value, y: Value) -> Built<Value> {
        let (not_x, not_y) =
            (self.builder.op(Op::Unary(Unary::Not), &[x])?, self.builder.op(Op::Unary(Unary::Not), &[y])?);
        match table {
            6 => self.binary(Binary::Xor, x, y),
            8 => self.binary(Binary::And, x, y),
            14 => self.binary(Binary::Or, x, y),
            _ => {
                let mut rows = [(not_x, not_y), (not_x, y), (x, not_y), (x, y)]
                    .into_iter()
                    .enumerate()
                    .filter(|(row, _)| table >> row & 1 == 1);
                let zero = self.builder.scalar(0i64);
                rows.try_fold(zero, |all, (_, (x, y))| {
                    self.binary(Binary::And, x, y).and_then(|bits| self.binary(Binary::Or, all, bits))
                })
            }
        }
    }
}
