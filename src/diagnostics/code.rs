//! Error codes.

use std::fmt;

/// The number of an error, as in `E3003`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Code(pub u16);

impl Code {
    pub const INVALID_UTF8: Code = Code(1001);
    pub const INVALID_CHARACTER: Code = Code(1002);
    pub const UNTERMINATED_STRING: Code = Code(1003);
    pub const INVALID_ESCAPE: Code = Code(1004);
    pub const INVALID_NUMBER: Code = Code(1005);
    pub const UNTERMINATED_COMMENT: Code = Code(1006);
    pub const SYNTAX: Code = Code(1100);
    pub const LIMIT: Code = Code(1101);
    pub const UNSUPPORTED: Code = Code(1102);
    pub const TYPE_MISMATCH: Code = Code(2001);
    pub const UNDEFINED_NAME: Code = Code(2002);
    pub const CANNOT_INFER: Code = Code(2003);
    pub const DTYPE_MISMATCH: Code = Code(2004);
    pub const DTYPE_NOT_ALLOWED: Code = Code(2005);
    pub const ARGUMENT_COUNT: Code = Code(2007);
    pub const NEEDS_SEED: Code = Code(2008);
    pub const DUPLICATE_NAME: Code = Code(2100);
    pub const NOT_COVERED: Code = Code(2101);
    pub const BROADCAST: Code = Code(3001);
    pub const RANK_MISMATCH: Code = Code(3002);
    pub const DIMENSION_MISMATCH: Code = Code(3003);
    pub const INVALID_AXIS: Code = Code(3004);
    pub const DUPLICATE_AXIS: Code = Code(3005);
    pub const DIMENSION_BELOW_ONE: Code = Code(3006);
    pub const ELEMENT_COUNT: Code = Code(3007);
    pub const INVALID_PERMUTATION: Code = Code(3008);
    pub const SQUEEZE_NOT_ONE: Code = Code(3009);
    pub const LITERAL_SHAPE: Code = Code(3010);
    pub const USE_BEFORE_DEFINITION: Code = Code(4001);
    pub const DEFINED_TWICE: Code = Code(4002);
    pub const UNDEFINED_OUTPUT: Code = Code(4003);
    pub const CONV_CHANNELS: Code = Code(4009);
    pub const INVALID_STRIDES: Code = Code(4010);
    pub const INDICES_NOT_INTEGERS: Code = Code(4011);
    pub const NO_DERIVATIVE: Code = Code(5001);
    pub const NOT_DIFFERENTIABLE: Code = Code(5005);
    pub const OUT_OF_BOUNDS: Code = Code(6001);
    pub const BACKEND_UNAVAILABLE: Code = Code(6002);
    pub const OUT_OF_MEMORY: Code = Code(6004);
    pub const ASSERTION: Code = Code(6100);
    pub const INPUT_OUTPUT: Code = Code(6101);
}

impl fmt::Display for Code {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "E{:04}", self.0)
    }
}
