//! The types of 8 and 16 bits, which are narrower in memory than in a register.

use super::{Selector, Value};
use crate::back::native::forms::sized;
use crate::back::native::machine::{Arg, Class, Reg, args};
use crate::forms::lir::Ty;
use crate::ir::Storage::*;
use crate::ir::{DType, Number};
use crate::numerics::Prim;
use iced_x86::Code::*;

/// The immediate of `vcvtps2ph` for ties to even, and that of `vcmpps` for "is a NaN".
const NEAREST: u8 = 0;
const UNORDERED: u8 = 3;

impl Selector<'_> {
    /// An integer from as many low bits of a register or of memory as its type has.
    pub(super) fn extended(&mut self, dtype: DType, bits: Arg) -> Reg {
        let code = match dtype.storage() {
            UnsignedByte | TruthByte => Movzx_r32_rm8,
            SignedByte => Movsx_r32_rm8,
            UnsignedShort | Half | UpperHalf => Movzx_r32_rm16,
            SignedShort => Movsx_r32_rm16,
            Full => unreachable!("`{dtype}` fills its lane"),
        };
        let result = self.general(code, &[bits]);
        self.half_words.insert(result);
        result
    }

    /// Drops the bits that an integer, or a vector of them, has beyond its type.
    pub(super) fn wrapped(&mut self, value: Value) -> Reg {
        let (dtype, unused) = (value.ty.dtype, 32u8.saturating_sub(8 * value.ty.dtype.size() as u8));
        if !dtype.is_narrow_integer() {
            value.reg
        } else if value.ty.lanes == 1 {
            self.extended(dtype, value.into())
        } else if dtype.is_unsigned() {
            self.with_bits(VEX_Vpand_ymm_ymm_ymmm256, value, (u32::MAX >> unused).into())
        } else {
            let high = self.shifted(VEX_Vpslld_ymm_ymm_imm8, value, unused);
            self.shifted(VEX_Vpsrad_ymm_ymm_imm8, high, unused).reg
        }
    }

    pub(super) fn shift_narrow_logically(&mut self, value: Value, count: Value) -> Reg {
        let dtype = DType::integer(Number::Unsigned, value.ty.dtype.size()).expect("each width has both signs");
        let unsigned = Value::new(value.reg, Ty { dtype, ..value.ty });
        let unsigned = unsigned.with(self.wrapped(unsigned));
        let shifted = self.prim(Prim::ShrLogical, &[unsigned, Value { ty: unsigned.ty, ..count }]);
        self.wrapped(value.with(shifted))
    }

    /// A vector, or a 16-bit float, from its elements as they lie in memory.
    pub(super) fn spread(&mut self, ty: Ty, stored: Arg) -> Reg {
        let code = match ty.dtype.storage() {
            UnsignedByte | TruthByte => VEX_Vpmovzxbd_ymm_xmmm64,
            SignedByte => VEX_Vpmovsxbd_ymm_xmmm64,
            UnsignedShort | UpperHalf => VEX_Vpmovzxwd_ymm_xmmm128,
            SignedShort => VEX_Vpmovsxwd_ymm_xmmm128,
            Half => VEX_Vcvtph2ps_ymm_xmmm128,
            Full => unreachable!("`{ty}` fills its lanes"),
        };
        let lanes = Value::new(self.packed((4 * ty.lanes).max(8), code, &[stored]), ty);
        if ty.dtype.storage() == UpperHalf {
            return self.shifted(VEX_Vpslld_ymm_ymm_imm8, lanes, 16).reg;
        }
        self.settle(ty, lanes.reg)
    }

    /// The inverse of [`Selector::spread`].
    pub(super) fn squeezed(&mut self, value: Value) -> Reg {
        let (dtype, bytes) = (value.ty.dtype, self.bytes(value));
        let low = match dtype.storage() {
            Half => {
                let code = sized(VEX_Vcvtps2ph_xmmm128_ymm_imm8, bytes);
                return self.define(Class::Vector((bytes / 2).max(16)), code, args![value, NEAREST]);
            }
            UpperHalf => self.shifted(VEX_Vpsrld_ymm_ymm_imm8, value, 16).reg,
            TruthByte => self.convert_vector(value, DType::U8),
            Full | UnsignedByte | SignedByte | UnsignedShort | SignedShort => value.reg,
        };
        match (value.ty.lanes, dtype.size()) {
            (16, 1) => return self.define(Class::Vector(16), EVEX_Vpmovdb_xmmm128_k1z_zmm, args![low]),
            (16, _) => return self.define(Class::Vector(32), EVEX_Vpmovdw_ymmm256_k1z_zmm, args![low]),
            _ => {}
        }
        let [to_shorts, to_bytes] = if dtype.number() == Number::Signed {
            [VEX_Vpackssdw_ymm_ymm_ymmm256, VEX_Vpacksswb_ymm_ymm_ymmm256]
        } else {
            [VEX_Vpackusdw_ymm_ymm_ymmm256, VEX_Vpackuswb_ymm_ymm_ymmm256]
        };
        let high = if value.ty.lanes == 8 { self.upper_half(low) } else { low };
        let shorts = self.packed(16, to_shorts, args![low, high]);
        if dtype.size() == 2 { shorts } else { self.packed(16, to_bytes, args![shorts, shorts]) }
    }

    /// Between a 16-bit float and an integer of its width.
    pub(super) fn bitcast_half(&mut self, value: Value, to: DType) -> Reg {
        let ty = Ty { dtype: to, ..value.ty };
        let is_general = ty.lanes == 1 && to.is_half();
        let stored = if is_general { self.bitcast_scalar(value) } else { self.squeezed(value) };
        if ty.lanes > 1 || to.is_half() {
            return self.spread(ty, stored.into());
        }
        let bits = self.general(VEX_Vmovd_rm32_xmm, args![stored]);
        self.extended(to, bits.into())
    }

    pub(super) fn round_to_half(&mut self, value: Value, to: DType) -> Reg {
        let (ty, bytes) = (Ty { dtype: to, ..value.ty }, self.bytes(value));
        if to.storage() == Half {
            let stored = self.squeezed(Value::new(value.reg, ty));
            return self.spread(ty, stored.into());
        }
        let upper = self.shifted(VEX_Vpsrld_ymm_ymm_imm8, value, 16);
        let is_odd = self.with_bits(VEX_Vpand_ymm_ymm_ymmm256, upper, 1);
        let almost = self.with_bits(VEX_Vpaddd_ymm_ymm_ymmm256, value, 0x7fff);
        let sum = self.packed(bytes, VEX_Vpaddd_ymm_ymm_ymmm256, args![almost, is_odd]);
        let is_nan = self.compare_lanes(value, value, UNORDERED);
        let kept = self.packed(bytes, VEX_Vpor_ymm_ymm_ymmm256, args![sum, is_nan]);
        self.with_bits(VEX_Vpand_ymm_ymm_ymmm256, value.with(kept), 0xffff_0000)
    }
}
