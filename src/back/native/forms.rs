//! What each operand of an instruction may be.
//!
//! iced-x86 spells this out in the name of each code, as in `VEX_Vaddps_ymm_ymm_ymmm256`. Reading the few names that a
//! program uses is far cheaper than building the library's table of all instructions.

use super::machine::{Reg, XMM0};
use iced_x86::{Code, Register};
use std::sync::{LazyLock, OnceLock};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Form {
    /// The width of a register here, or 0 if none may stand here.
    register_bytes: u8,
    /// The bytes that are touched if memory stands here in place of a register.
    pub memory_bytes: Option<u8>,
}

impl Form {
    fn parse(name: &str) -> Form {
        let bytes = |bits: &str| bits.parse::<u16>().ok().map(|bits| (bits / 8) as u8);
        let (register_bytes, memory_bytes) = if let Some(rest) = name.strip_prefix("xmm") {
            (Some(16), rest.strip_prefix('m').and_then(bytes))
        } else if let Some(rest) = name.strip_prefix("ymm") {
            (Some(32), rest.strip_prefix('m').and_then(bytes))
        } else if let Some(bits) = name.strip_prefix("rm") {
            (bytes(bits), bytes(bits))
        } else if let Some(rest) = name.strip_prefix('r') {
            rest.split_once('m').map_or((bytes(rest), None), |(register, memory)| (bytes(register), bytes(memory)))
        } else {
            ((name == "CL").then_some(1), None)
        };
        Form { register_bytes: register_bytes.unwrap_or(0), memory_bytes }
    }

    /// The part of a real register that is meant here.
    pub fn register(self, reg: Reg) -> Register {
        match self.register_bytes {
            // The legacy high bytes, `ah` to `bh`, come between `bl` and `spl`.
            1 if reg.0 < 4 => Register::AL + reg.0,
            1 => Register::SPL + (reg.0 - 4),
            2 => Register::AX + reg.0,
            4 => Register::EAX + reg.0,
            8 => Register::RAX + reg.0,
            16 => Register::XMM0 + (reg.0 - XMM0.0),
            32 => Register::YMM0 + (reg.0 - XMM0.0),
            _ => unreachable!("{reg:?} does not fit {self:?}"),
        }
    }
}

pub fn forms(code: Code) -> &'static [Form; 4] {
    static FORMS: LazyLock<Vec<OnceLock<[Form; 4]>>> =
        LazyLock::new(|| Code::values().map(|_| OnceLock::new()).collect());
    FORMS[code as usize].get_or_init(|| {
        let name = format!("{code:?}");
        let mut operands = name.trim_start_matches("VEX_").split('_').skip(1);
        std::array::from_fn(|_| operands.next().map(Form::parse).unwrap_or_default())
    })
}

/// The form of a 256-bit instruction for vectors of so many bytes. The 128-bit form comes just in front of it.
pub fn sized(wide: Code, bytes: u8) -> Code {
    if bytes == 32 {
        return wide;
    }
    let narrow = Code::try_from(wide as usize - 1).ok().filter(|narrow| narrow.mnemonic() == wide.mnemonic());
    narrow.unwrap_or_else(|| unreachable!("{wide:?} has no 128-bit form"))
}
