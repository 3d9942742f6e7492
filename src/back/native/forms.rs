//! What each operand of an instruction may be.
//!
//! iced-x86 spells this out in the name of each code, as in `VEX_Vaddps_ymm_ymm_ymmm256`. Reading the few names that a
//! program uses is far cheaper than building the library's table of all instructions.

use super::machine::{Reg, XMM0};
use iced_x86::{Code, Mnemonic, Register};
use std::sync::{LazyLock, OnceLock};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Form {
    /// The width of a register here, or 0 if none may stand here.
    register_bytes: u8,
    /// The bytes that are touched if memory stands here in place of a register.
    pub memory_bytes: Option<u8>,
    /// The bytes of an element in memory that may stand for each lane here.
    pub splat_bytes: Option<u8>,
}

impl Form {
    fn parse(name: &str) -> Form {
        let bytes = |bits: &str| bits.split('b').next()?.parse::<u16>().ok().map(|bits| (bits / 8) as u8);
        let (register_bytes, memory_bytes) = if let Some(rest) = name.strip_prefix("xmm") {
            (Some(16), rest.strip_prefix('m').and_then(bytes))
        } else if let Some(rest) = name.strip_prefix("ymm") {
            (Some(32), rest.strip_prefix('m').and_then(bytes))
        } else if let Some(rest) = name.strip_prefix("zmm") {
            (Some(64), rest.strip_prefix('m').and_then(bytes))
        } else if let Some(bits) = name.strip_prefix("rm") {
            (bytes(bits), bytes(bits))
        } else if let Some(rest) = name.strip_prefix('r') {
            rest.split_once('m').map_or((bytes(rest), None), |(register, memory)| (bytes(register), bytes(memory)))
        } else {
            ((name == "CL").then_some(1), None)
        };
        let splat_bytes = name.split_once('b').and_then(|(_, bits)| bytes(bits));
        Form { register_bytes: register_bytes.unwrap_or(0), memory_bytes, splat_bytes }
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
            64 => Register::ZMM0 + (reg.0 - XMM0.0),
            _ => unreachable!("{reg:?} does not fit {self:?}"),
        }
    }
}

/// The names of the operands, without the marks of masking and rounding.
fn operands(code: Code) -> Vec<String> {
    let name = format!("{code:?}");
    let words = name.trim_start_matches("EVEX_").trim_start_matches("VEX_").split('_').skip(1);
    words.filter(|word| !matches!(*word, "k1" | "k1z" | "er" | "sae")).map(String::from).collect()
}

/// Something for each code, which is worked out when it is first asked for.
type Table<T> = LazyLock<Vec<OnceLock<T>>>;

const fn table<T>() -> Table<T> {
    LazyLock::new(|| Code::values().map(|_| OnceLock::new()).collect())
}

pub fn forms(code: Code) -> &'static [Form; 4] {
    static FORMS: Table<[Form; 4]> = table();
    FORMS[code as usize].get_or_init(|| {
        let operands = operands(code);
        std::array::from_fn(|place| operands.get(place).map(|name| Form::parse(name)).unwrap_or_default())
    })
}

/// The same instruction in AVX-512's encoding, which alone can name the upper 16 vector registers.
pub fn promoted(code: Code) -> Option<Code> {
    static PROMOTED: Table<Option<Code>> = table();
    *PROMOTED[code as usize].get_or_init(|| {
        let is_evex = |code: &Code| format!("{code:?}").starts_with("EVEX_");
        let mnemonic = match code.mnemonic() {
            _ if is_evex(&code) => return Some(code),
            Mnemonic::Vpand => Mnemonic::Vpandd,
            Mnemonic::Vpor => Mnemonic::Vpord,
            Mnemonic::Vpxor => Mnemonic::Vpxord,
            Mnemonic::Vroundps => Mnemonic::Vrndscaleps,
            Mnemonic::Vroundpd => Mnemonic::Vrndscalepd,
            Mnemonic::Vroundss => Mnemonic::Vrndscaless,
            Mnemonic::Vroundsd => Mnemonic::Vrndscalesd,
            Mnemonic::Vextractf128 => Mnemonic::Vextractf32x4,
            Mnemonic::Vinsertf128 => Mnemonic::Vinsertf32x4,
            same => same,
        };
        // An operand may gain memory or a broadcast, as `ymm` does in `ymmm256b32`, or a register, as in `xmmm32`.
        let own = operands(code);
        let covers = |(new, old): (&String, &String)| new.starts_with(old) || new.ends_with(old);
        let fits = |new: Vec<String>| new.len() == own.len() && new.iter().zip(&own).all(covers);
        Code::values().filter(|new| new.mnemonic() == mnemonic).filter(is_evex).find(|new| fits(operands(*new)))
    })
}

/// The form of a 256-bit instruction for vectors of so many bytes. The 128-bit form comes just in front of it, and in
/// AVX-512's encoding the 512-bit form just after.
pub fn sized(code: Code, bytes: u8) -> Code {
    let beside = |code: Code, step: isize| {
        Code::try_from((code as usize).wrapping_add_signed(step)).ok().filter(|new| new.mnemonic() == code.mnemonic())
    };
    let form = match bytes {
        32 => Some(code),
        64 => promoted(code).and_then(|code| beside(code, 1)),
        _ => beside(code, -1),
    };
    form.unwrap_or_else(|| unreachable!("{code:?} has no form for {bytes} bytes"))
}
