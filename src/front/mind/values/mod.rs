//! Values and types: plain data, with no state of lowering.

pub mod dtypes;
pub mod enum_type;
pub mod enums;
pub mod numbers;
pub mod outcome;
pub mod ty;
pub mod value;
