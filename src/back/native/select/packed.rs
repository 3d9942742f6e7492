//! Operations on the bytes and halves of 32-bit lanes.

use super::{Selector, Value};
use crate::back::native::forms::sized;
use crate::back::native::machine::{Class, Op, Reg, args};
use crate::forms::lir::Packed;
use iced_x86::Code::*;

impl Selector<'_> {
    pub(super) fn inside_lanes(&mut self, op: Packed, operands: &[Value]) -> Reg {
        let (a, bytes) = (operands[0], self.bytes(operands[0]));
        let code = match op {
            Packed::DotBytes(_) => {
                let (sum, code) = (self.copied(Class::Vector(bytes), a.reg), EVEX_Vpdpbusd_ymm_k1z_ymm_ymmm256b32);
                return self.emit_into(Op::Modify(sized(code, bytes)), sum, args![operands[1], operands[2]]);
            }
            Packed::DotPairs => VEX_Vpmaddubsw_ymm_ymm_ymmm256,
            Packed::DotHalves => VEX_Vpmaddwd_ymm_ymm_ymmm256,
            Packed::AddHalves => VEX_Vpaddw_ymm_ymm_ymmm256,
            Packed::SignedBytes { upper } => {
                let raised = if upper { a.reg } else { self.packed(bytes, VEX_Vpsllw_ymm_ymm_imm8, args![a, 8]) };
                return self.packed(bytes, VEX_Vpsraw_ymm_ymm_imm8, args![raised, 8]);
            }
        };
        self.packed(bytes, code, args![a, operands[1]])
    }
}
