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
}

impl DType {
    pub const ALL: [DType; 6] = [DType::F32, DType::F64, DType::I32, DType::I64, DType::U8, DType::Bool];

    pub fn name(self) -> &'static str {
        ["f32", "f64", "i32", "i64", "u8", "bool"][self as usize]
    }

    pub fn from_name(name: &str) -> Option<DType> {
        DType::ALL.into_iter().find(|dtype| dtype.name() == name)
    }

    /// Bytes in memory. A `bool` is one byte, 0 or 1.
    pub fn size(self) -> usize {
        match self {
            DType::F64 | DType::I64 => 8,
            DType::F32 | DType::I32 => 4,
            DType::U8 | DType::Bool => 1,
        }
    }

    pub fn is_float(self) -> bool {
        matches!(self, DType::F32 | DType::F64)
    }

    pub fn is_integer(self) -> bool {
        matches!(self, DType::I32 | DType::I64 | DType::U8)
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
