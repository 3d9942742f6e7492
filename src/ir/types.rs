//! Element types and tensor types.

use std::fmt;

/// The most axes that a tensor may have.
pub const MAX_RANK: usize = 32;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum DType {
    F32,
    F64,
    I32,
    I64,
    U8,
    Bool,
    F16,
    BF16,
    I8,
    I16,
    U16,
    U32,
    U64,
}

/// What kind of number an element is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Number {
    Float,
    Signed,
    Unsigned,
    Truth,
}

/// How an element lies in memory. Loads and stores match on this, and never on a size.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Storage {
    /// Bit for bit as its compute type.
    Full,
    /// One byte, which a load extends with zeros. Each result is wrapped to it.
    UnsignedByte,
    /// The same, but a load copies the sign.
    SignedByte,
    /// Two bytes, and otherwise as `UnsignedByte`.
    UnsignedShort,
    SignedShort,
    /// IEEE's binary16. Like `UpperHalf` it is only moved, selected, and converted from and to `f32`.
    Half,
    /// The upper two bytes of an `f32`.
    UpperHalf,
    /// One byte that is 0 or 1. In a vector it is a mask.
    TruthByte,
}

/// The lane that holds an element while it is computed with. This decides how many go into a vector.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Compute {
    F32,
    F64,
    I32,
    I64,
}

impl Compute {
    pub fn size(self) -> usize {
        match self {
            Compute::F32 | Compute::I32 => 4,
            Compute::F64 | Compute::I64 => 8,
        }
    }

    /// The signed integer that fills such a lane.
    pub fn integer(self) -> DType {
        match self {
            Compute::F32 | Compute::I32 => DType::I32,
            Compute::F64 | Compute::I64 => DType::I64,
        }
    }
}

impl DType {
    pub const ALL: [DType; 13] = {
        use DType::*;
        [F32, F64, I32, I64, U8, Bool, F16, BF16, I8, I16, U16, U32, U64]
    };

    /// All that is known of a type.
    #[inline(always)]
    fn row(self) -> (&'static str, Number, Storage, Compute) {
        match self {
            DType::F32 => ("f32", Number::Float, Storage::Full, Compute::F32),
            DType::F64 => ("f64", Number::Float, Storage::Full, Compute::F64),
            DType::I32 => ("i32", Number::Signed, Storage::Full, Compute::I32),
            DType::I64 => ("i64", Number::Signed, Storage::Full, Compute::I64),
            DType::U8 => ("u8", Number::Unsigned, Storage::UnsignedByte, Compute::I32),
            DType::Bool => ("bool", Number::Truth, Storage::TruthByte, Compute::I32),
            DType::F16 => ("f16", Number::Float, Storage::Half, Compute::F32),
            DType::BF16 => ("bf16", Number::Float, Storage::UpperHalf, Compute::F32),
            DType::I8 => ("i8", Number::Signed, Storage::SignedByte, Compute::I32),
            DType::I16 => ("i16", Number::Signed, Storage::SignedShort, Compute::I32),
            DType::U16 => ("u16", Number::Unsigned, Storage::UnsignedShort, Compute::I32),
            DType::U32 => ("u32", Number::Unsigned, Storage::Full, Compute::I32),
            DType::U64 => ("u64", Number::Unsigned, Storage::Full, Compute::I64),
        }
    }

    pub fn name(self) -> &'static str {
        self.row().0
    }

    pub fn from_name(name: &str) -> Option<DType> {
        DType::ALL.into_iter().find(|dtype| dtype.name() == name)
    }

    #[inline]
    pub fn number(self) -> Number {
        self.row().1
    }

    #[inline]
    pub fn storage(self) -> Storage {
        self.row().2
    }

    #[inline]
    pub fn compute(self) -> Compute {
        self.row().3
    }

    /// Bytes in memory, for addresses and files. Registers go by [`DType::compute`].
    #[inline]
    pub fn size(self) -> usize {
        match self.storage() {
            Storage::Full => self.compute().size(),
            Storage::UnsignedByte | Storage::SignedByte | Storage::TruthByte => 1,
            Storage::UnsignedShort | Storage::SignedShort | Storage::Half | Storage::UpperHalf => 2,
        }
    }

    #[inline]
    pub fn is_float(self) -> bool {
        self.number() == Number::Float
    }

    #[inline]
    pub fn is_integer(self) -> bool {
        matches!(self.number(), Number::Signed | Number::Unsigned)
    }

    #[inline]
    pub fn is_unsigned(self) -> bool {
        self.number() == Number::Unsigned
    }

    /// `f16` or `bf16`.
    #[inline]
    pub fn is_half(self) -> bool {
        matches!(self.storage(), Storage::Half | Storage::UpperHalf)
    }

    /// `i8` or `u8`.
    #[inline]
    pub fn is_byte(self) -> bool {
        matches!(self, DType::I8 | DType::U8)
    }

    /// An integer of 8 or 16 bits.
    #[inline]
    pub fn is_narrow_integer(self) -> bool {
        self.is_integer() && self.storage() != Storage::Full
    }

    /// `u32` or `u64`, whose greater half a signed instruction would take for negative.
    #[inline]
    pub fn is_wide_unsigned(self) -> bool {
        self.is_unsigned() && self.storage() == Storage::Full
    }

    /// The type that its arithmetic is done in: `f32` for a 16-bit float, and else itself.
    #[inline]
    pub fn computed_in(self) -> DType {
        if self.is_half() { DType::F32 } else { self }
    }

    /// The integer of this kind and so many bytes.
    pub fn integer(number: Number, size: usize) -> Option<DType> {
        DType::ALL.into_iter().find(|dtype| dtype.is_integer() && dtype.number() == number && dtype.size() == size)
    }
}

impl fmt::Display for DType {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.name())
    }
}

/// The length of one axis: `None` when it is known only at run time.
pub type Extent = Option<i64>;

/// A scalar is a tensor of rank 0.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Type {
    pub dtype: DType,
    pub shape: Vec<Extent>,
}

impl Type {
    pub fn new(dtype: DType, shape: impl Into<Vec<Extent>>) -> Type {
        Type { dtype, shape: shape.into() }
    }

    pub fn scalar(dtype: DType) -> Type {
        Type::new(dtype, [])
    }

    pub fn fixed(dtype: DType, shape: &[i64]) -> Type {
        Type { dtype, shape: shape.iter().copied().map(Some).collect() }
    }

    pub fn rank(&self) -> usize {
        self.shape.len()
    }

    pub fn static_shape(&self) -> Option<Vec<i64>> {
        self.shape.iter().copied().collect()
    }

    /// `None` when the shape is dynamic or the count overflows.
    pub fn element_count(&self) -> Option<i64> {
        self.shape.iter().try_fold(1i64, |count, extent| count.checked_mul((*extent)?))
    }

    /// Whether a value of this type may stand where `declared` is expected: it may be more static.
    pub fn refines(&self, declared: &Type) -> bool {
        self.dtype == declared.dtype
            && self.rank() == declared.rank()
            && self.shape.iter().zip(&declared.shape).all(|(own, wanted)| wanted.is_none() || own == wanted)
    }

    /// The most static type that both refine.
    pub fn join(&self, other: &Type) -> Option<Type> {
        (self.dtype == other.dtype && self.rank() == other.rank()).then(|| Type {
            dtype: self.dtype,
            shape: self.shape.iter().zip(&other.shape).map(|(a, b)| a.filter(|_| a == b)).collect(),
        })
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("tensor<")?;
        for extent in &self.shape {
            match extent {
                Some(extent) => write!(f, "{extent}x")?,
                None => f.write_str("?x")?,
            }
        }
        write!(f, "{}>", self.dtype)
    }
}
