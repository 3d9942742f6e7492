//! Moving lanes into, out of and among vectors. A vector of one lane is a scalar.

use crate::forms::lir::{Address, Builder, Expr, Operand, Stmt, Ty};
use crate::ir::{DType, Scalar};

pub fn splat(b: &mut Builder, scalar: Operand, lanes: u8) -> Operand {
    match scalar {
        Operand::Const(value, _) => Operand::Const(value, lanes),
        _ if lanes == 1 => scalar,
        _ => b.value(Ty { lanes, ..b.ty(scalar) }, Expr::Splat(scalar)),
    }
}

pub fn extract(b: &mut Builder, vector: Operand, lane: u8) -> Operand {
    match (vector, b.ty(vector)) {
        (Operand::Const(value, _), _) => value.into(),
        (_, Ty { lanes: 1, .. }) => vector,
        (_, ty) => b.value(Ty::scalar(ty.dtype), Expr::Extract(vector, lane)),
    }
}

/// A vector with each lane from an address of its own.
pub fn gather(b: &mut Builder, ty: Ty, mut address: impl FnMut(&mut Builder, u8) -> Address) -> Operand {
    let load = |lane| {
        let address = address(b, lane);
        b.load(Ty::scalar(ty.dtype), address)
    };
    let lanes: Vec<_> = (0..ty.lanes).map(load).collect();
    if ty.lanes == 1 { lanes[0] } else { b.value(ty, Expr::Pack(lanes)) }
}

/// 0, 1, 2, ...
pub fn lane_numbers(b: &mut Builder, dtype: DType, lanes: u8) -> Operand {
    let numbers: Vec<_> = (0..lanes).map(|lane| Scalar::int(dtype, lane.into()).into()).collect();
    if lanes == 1 { numbers[0] } else { b.value(Ty { dtype, lanes }, Expr::Pack(numbers)) }
}

pub fn load_part(b: &mut Builder, ty: Ty, address: Address, count: Option<Operand>) -> Operand {
    b.value(ty, count.map_or(Expr::Load(address), |count| Expr::LoadPart(address, count)))
}

pub fn store_part(b: &mut Builder, address: Address, value: Operand, count: Option<Operand>) {
    b.emit(count.map_or(Stmt::Store(address, value), |count| Stmt::StorePart(address, value, count)));
}

/// The lower (0) or upper (1) half of what [`transposed`] gives.
pub fn transposed_half(b: &mut Builder, vectors: &[Operand], half: u8) -> Vec<Operand> {
    let (ty, (upper, lower)) = (b.ty(vectors[0]), vectors.split_at(vectors.len() / 2));
    let width = ty.lanes / 2;
    let picks: Vec<_> = (0..ty.lanes).map(|lane| lane / width * ty.lanes + half * width + lane % width).collect();
    let pairs = upper.iter().zip(lower).map(|(&x, &y)| b.value(ty, Expr::Shuffle(x, y, picks.clone()))).collect();
    transposed(b, pairs)
}

/// As [`transposed_half`], of a whole square in memory. Loading half of each vector spares the dearest shuffles.
pub fn load_transposed_half(b: &mut Builder, ty: Ty, rows: &[Address], half: u8) -> Vec<Operand> {
    let load = |row: &Address| {
        let offset = row.offset.wrapping_add(i32::from(half) * ty.size() as i32 / 2);
        load_part(b, ty, Address { offset, ..*row }, Some(i64::from(ty.lanes / 2).into()))
    };
    let halves: Vec<_> = rows.iter().map(load).collect();
    transposed_half(b, &halves, 0)
}

/// Transposes each square of as many lanes as there are vectors, by swapping ever larger blocks between pairs of them.
pub fn transposed(b: &mut Builder, mut vectors: Vec<Operand>) -> Vec<Operand> {
    let ty = b.ty(vectors[0]);
    // Four 32-bit lanes interleave in one instruction, where swapping single lanes takes two. That leaves the middle
    // two vectors of each four exchanged.
    let interleaves = ty.dtype.compute().size() == 4 && vectors.len() >= 4;
    for block in (0..vectors.len().ilog2()).map(|level| 1u8 << level) {
        let pick = |lane: u8, upper: u8| match block {
            1 if interleaves => (lane & !3) + (lane & 3) / 2 + 2 * upper + (lane & 1) * ty.lanes,
            _ if lane & block == 0 => lane + upper * block,
            _ => ty.lanes + lane - (1 - upper) * block,
        };
        for low in (0..vectors.len()).filter(|low| low & usize::from(block) == 0) {
            let high = low + usize::from(block);
            let (x, y) = (vectors[low], vectors[high]);
            [vectors[low], vectors[high]] = [0, 1]
                .map(|upper| b.value(ty, Expr::Shuffle(x, y, (0..ty.lanes).map(|lane| pick(lane, upper)).collect())));
        }
    }
    if interleaves {
        vectors.chunks_mut(4).for_each(|four| four.swap(1, 2));
    }
    vectors
}
