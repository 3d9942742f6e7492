//! Operations on the bytes and halves of 32-bit lanes.

use super::{Selector, Value};
use crate::back::native::machine::{Reg, args};
use crate::forms::lir::Packed;
use iced_x86::Code::*;

impl Selector<'_> {
    pub(super) fn inside_lanes(&mut self, op: Packed, operands: &[Value]) -> Reg {
        let (a, bytes) = (operands[0], self.bytes(operands[0]));
        let code = match op {
            Packed::DotBytes(_) => unreachable!("AVX2 has no such instruction"),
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
