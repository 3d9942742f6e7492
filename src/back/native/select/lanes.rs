//! Moves lanes into vectors, out of them and within them.

use super::{Selector, Value, class_of, lane_bits, lane_bytes};
use crate::back::native::machine::{Class, Reg, args};
use crate::forms::lir::Ty;
use crate::ir::{Compute, DType};
use crate::numerics::Prim;
use iced_x86::Code::*;

/// The immediate with a field of `bits` for each of these values, the first one lowest.
pub(super) fn fields(values: impl DoubleEndedIterator<Item = u8>, bits: u8) -> u8 {
    values.rev().fold(0, |packed, value| packed << bits | value)
}

impl Selector<'_> {
    pub(super) fn upper_half(&mut self, vector: Reg) -> Reg {
        self.define(Class::Vector(16), VEX_Vextractf128_xmmm128_ymm_imm8, args![vector, 1])
    }

    /// A scalar in the lowest lane of a vector register.
    fn lowest_lane(&mut self, scalar: Value) -> Reg {
        if scalar.ty.dtype.is_float() { scalar.reg } else { self.bitcast_scalar(scalar) }
    }

    /// Gives lanes that were filled from scalars their form, which differs for `bool`s.
    pub(super) fn settle(&mut self, ty: Ty, vector: Reg) -> Reg {
        if ty.dtype == DType::Bool {
            self.mask_of_bits(Value::new(vector, Ty { dtype: DType::I32, ..ty }))
        } else {
            vector
        }
    }

    pub(super) fn splat(&mut self, ty: Ty, scalar: Value) -> Reg {
        let (code, low) = if self.body.has_avx512 && !scalar.ty.dtype.is_float() {
            (scalar.by_width(EVEX_Vpbroadcastd_ymm_k1z_r32, EVEX_Vpbroadcastq_ymm_k1z_r64), scalar.reg)
        } else {
            (scalar.by_width(VEX_Vpbroadcastd_ymm_xmmm32, VEX_Vpbroadcastq_ymm_xmmm64), self.lowest_lane(scalar))
        };
        let vector = self.packed(class_of(ty).bytes(), code, args![low]);
        self.settle(ty, vector)
    }

    pub(super) fn pack(&mut self, ty: Ty, lanes: &[Value]) -> Reg {
        let width = lane_bytes(ty.dtype);
        let vector = match lanes.iter().map(|lane| lane.constant).collect::<Option<Vec<_>>>() {
            Some(all) => {
                self.table(class_of(ty).bytes(), width, |lane| all.get(lane).map_or(0, |value| lane_bits(*value)))
            }
            None => self.join(class_of(ty).bytes(), lanes),
        };
        self.settle(ty, vector)
    }

    fn join(&mut self, bytes: u8, lanes: &[Value]) -> Reg {
        let code = match bytes {
            16 => return self.pack_quarter(lanes),
            32 => VEX_Vinsertf128_ymm_ymm_xmmm128_imm8,
            _ => EVEX_Vinsertf32x8_zmm_k1z_zmm_ymmm256_imm8,
        };
        let (low, high) = lanes.split_at(lanes.len() / 2);
        let (low, high) = (self.join(bytes / 2, low), self.join(bytes / 2, high));
        self.define(Class::Vector(bytes), code, args![low, high, 1])
    }

    /// A vector of 16 bytes.
    fn pack_quarter(&mut self, lanes: &[Value]) -> Reg {
        let mut half = self.lowest_lane(lanes[0]);
        for (position, &lane) in (1u8..).zip(&lanes[1..]) {
            let (code, args): (_, &[_]) = match lane.ty.dtype.compute() {
                Compute::F32 => (VEX_Vinsertps_xmm_xmm_xmmm32_imm8, args![half, lane, position << 4]),
                Compute::F64 => (VEX_Vunpcklpd_xmm_xmm_xmmm128, args![half, lane]),
                Compute::I64 => (VEX_Vpinsrq_xmm_xmm_rm64_imm8, args![half, lane, position]),
                Compute::I32 => (VEX_Vpinsrd_xmm_xmm_rm32_imm8, args![half, lane, position]),
            };
            half = self.define(Class::Vector(16), code, args);
        }
        half
    }

    pub(super) fn extract(&mut self, vector: Value, lane: u8) -> Value {
        if let Some(constant) = vector.constant {
            return self.constant(constant, 1);
        }
        let byte = lane * (self.bytes(vector) / vector.ty.lanes);
        let half = match byte / 16 {
            0 => vector.reg,
            1 => self.upper_half(vector.reg),
            quarter => self.define(Class::Vector(16), EVEX_Vextractf32x4_xmmm128_k1z_zmm_imm8, args![vector, quarter]),
        };
        let double_word = byte % 16 / 4;
        let reg = match vector.ty.dtype.compute() {
            Compute::F32 | Compute::F64 if double_word == 0 => self.copied(Class::Vector(8), half),
            Compute::F32 | Compute::F64 => {
                let picks = double_word | ((double_word + 1) % 4) << 2;
                self.define(Class::Vector(8), VEX_Vpermilps_xmm_xmmm128_imm8, args![half, picks])
            }
            Compute::I64 => self.general(VEX_Vpextrq_rm64_xmm_imm8, args![half, double_word / 2]),
            Compute::I32 if vector.ty.dtype == DType::Bool => {
                let ones = self.general(VEX_Vpextrd_rm32_xmm_imm8, args![half, double_word]);
                self.update(Neg_rm32, ones, &[])
            }
            Compute::I32 => self.general(VEX_Vpextrd_rm32_xmm_imm8, args![half, double_word]),
        };
        Value::new(reg, Ty::scalar(vector.ty.dtype))
    }

    /// For what AVX2 has no instruction for.
    pub(super) fn lane_by_lane(&mut self, prim: Prim, args: &[Value]) -> Reg {
        let ty = Ty { dtype: prim.result_dtype(args[0].ty.dtype), ..args[0].ty };
        let lane = |lane| {
            let scalars: Vec<Value> = args.iter().map(|arg| self.extract(*arg, lane)).collect();
            Value::new(self.prim(prim, &scalars), Ty::scalar(ty.dtype))
        };
        let lanes: Vec<Value> = (0..ty.lanes).map(lane).collect();
        self.pack(ty, &lanes)
    }

    pub(super) fn shuffle(&mut self, a: Value, b: Value, picks: &[u8]) -> Reg {
        let (a, b) = self.alike(a, b);
        let parts = self.bytes(a) / a.ty.lanes / 4;
        let picks: Vec<u8> = picks.iter().flat_map(|pick| (0..parts).map(move |part| pick * parts + part)).collect();
        let count = picks.len() as u8;
        // With the first pick from the first vector, each instruction has only one pattern to match.
        let exchange = picks[0] >= count;
        let picks: Vec<u8> = picks.iter().map(|pick| if exchange { pick ^ count } else { *pick }).collect();
        let (a, b) = if exchange { (b.reg, a.reg) } else { (a.reg, b.reg) };
        if count == 16 {
            return self.shuffle_wide(a, b, &picks);
        }
        if a == b || picks.iter().all(|pick| *pick < count) {
            return self.permute(a, &picks);
        }
        self.shuffle_at_once(a, b, &picks).unwrap_or_else(|| {
            let side = |first: bool| -> Vec<u8> {
                (0..).zip(&picks).map(|(place, &pick)| if (pick < count) == first { pick } else { place }).collect()
            };
            let (a, b) = (self.permute(a, &side(true)), self.permute(b, &side(false)));
            let from_b = fields(picks.iter().map(|pick| pick / count), 1);
            self.packed(4 * count, VEX_Vblendps_ymm_ymm_ymmm256_imm8, args![a, b, from_b])
        })
    }

    /// Picks double words of one vector.
    fn permute(&mut self, vector: Reg, picks: &[u8]) -> Reg {
        let picks: Vec<u8> = picks.iter().map(|pick| pick % picks.len() as u8).collect();
        if picks.iter().copied().eq(0..picks.len() as u8) {
            return vector;
        }
        self.shuffle_at_once(vector, vector, &picks).unwrap_or_else(|| {
            if picks.chunks(2).all(|pair| pair[0] % 2 == 0 && pair[1] == pair[0] + 1) {
                let words = fields(picks.chunks(2).map(|pair| pair[0] / 2), 2);
                return self.packed(32, VEX_Vpermpd_ymm_ymmm256_imm8, args![vector, words]);
            }
            let table = self.table(32, 4, |lane| picks[lane].into());
            self.packed(32, VEX_Vpermps_ymm_ymm_ymmm256, args![table, vector])
        })
    }

    /// One instruction for these picks of double words, if there is one.
    fn shuffle_at_once(&mut self, a: Reg, b: Reg, picks: &[u8]) -> Option<Reg> {
        let count = picks.len() as u8;
        let (low, high) = picks.split_at(4);
        let is_whole = |half: &[u8]| (0..4).map(|step| half[0] / 4 * 4 + step).eq(half.iter().copied());
        if count == 8 && is_whole(low) && is_whole(high) {
            return Some(match (low[0] / 4, high[0] / 4) {
                (0, 2) => self.packed(32, VEX_Vinsertf128_ymm_ymm_xmmm128_imm8, args![a, b, 1]),
                (low, high) => self.packed(32, VEX_Vperm2f128_ymm_ymm_ymmm256_imm8, args![a, b, low | high << 4]),
            });
        }
        self.shuffle_in_quarters(a, b, picks)
    }

    /// One instruction that does the same within each 16 bytes, if there is one.
    pub(super) fn shuffle_in_quarters(&mut self, a: Reg, b: Reg, picks: &[u8]) -> Option<Reg> {
        let (count, low) = (picks.len() as u8, &picks[..4]);
        if low.iter().any(|pick| pick % count >= 4) || picks.iter().zip(&picks[4..]).any(|(one, next)| one + 4 != *next)
        {
            return None;
        }
        let places = fields(low.iter().map(|pick| pick % count), 2);
        let (code, args): (_, &[_]) = match (fields(low.iter().map(|pick| pick / count), 1), places) {
            (0b0000, _) => (VEX_Vshufps_ymm_ymm_ymmm256_imm8, args![a, a, places]),
            (0b1100, _) => (VEX_Vshufps_ymm_ymm_ymmm256_imm8, args![a, b, places]),
            (0b1010, 0b01_01_00_00) => (VEX_Vunpcklps_ymm_ymm_ymmm256, args![a, b]),
            (0b1010, 0b11_11_10_10) => (VEX_Vunpckhps_ymm_ymm_ymmm256, args![a, b]),
            _ => return None,
        };
        Some(self.packed(4 * count, code, args))
    }
}
