use super::Error;
use crate::ir::{self, DType, MAX_RANK, Scalar};
use half::{bf16, f16};
use std::fmt;

/// A Rust type that tensors hold: `f32`, `f64`, `f16` and `bf16` of the `half` crate, an integer of 8 to 64 bits, or `bool`.
pub trait Element: sealed::Element {}

mod sealed {
    pub trait Element: Copy {
        const NAME: &'static str;
        fn to_word(self) -> u64;
        fn from_word(bits: u64) -> Self;
    }
}

macro_rules! elements {
    ($($rust:ident => $from_bits:expr;)*) => {$(
        impl Element for $rust {}

        impl sealed::Element for $rust {
            const NAME: &'static str = stringify!($rust);

            fn to_word(self) -> u64 {
                Scalar::from(self).bits
            }

            fn from_word(bits: u64) -> $rust {
                $from_bits(bits)
            }
        }
    )*};
}

elements! {
    f32 => |bits| f32::from_bits(bits as u32);
    f64 => f64::from_bits;
    i32 => |bits| bits as i32;
    i64 => |bits| bits as i64;
    u8 => |bits| bits as u8;
    bool => |bits| bits != 0;
    f16 => |bits| f16::from_bits(bits as u16);
    bf16 => |bits| bf16::from_bits(bits as u16);
    i8 => |bits| bits as i8;
    i16 => |bits| bits as i16;
    u16 => |bits| bits as u16;
    u32 => |bits| bits as u32;
    u64 => std::convert::identity;
}

/// An argument or a result. A scalar is a tensor with no axes. Clones share the elements, and `==` compares bits.
///
/// ```
/// use mindc::Tensor;
///
/// let matrix = Tensor::new(&[2, 2], &[1.0f32, 2.0, 3.0, 4.5])?;
/// assert_eq!(matrix.to_string(), "[[1.0, 2.0], [3.0, 4.5]]");
/// assert_eq!((matrix.dtype(), matrix.shape()), ("f32", vec![2, 2]));
/// assert!(matrix.to_vec::<f64>().is_err());
/// assert_eq!(Tensor::scalar(7i64).to_vec::<i64>()?, [7]);
/// # Ok::<(), mindc::Error>(())
/// ```
#[derive(Clone, PartialEq, Eq)]
pub struct Tensor(pub(super) ir::Tensor);

impl Tensor {
    /// Copies row-major elements. Fails unless there are as many as the shape needs.
    pub fn new<T: Element>(shape: &[usize], elements: &[T]) -> Result<Tensor, Error> {
        let dtype = DType::from_name(T::NAME).expect("every element type is a dtype");
        let bytes = elements.iter().flat_map(|element| element.to_word().to_le_bytes().into_iter().take(dtype.size()));
        let extents: Option<Vec<i64>> = shape.iter().map(|&extent| extent.try_into().ok()).collect();
        let extents = extents.filter(|extents| extents.len() <= MAX_RANK);
        let tensor = extents.and_then(|extents| ir::Tensor::from_bytes(dtype, extents, bytes.collect()));
        let error = || Error::plain(format!("{} elements cannot have the shape {shape:?}", elements.len()));
        tensor.map(Tensor).ok_or_else(error)
    }

    /// A tensor with no axes.
    pub fn scalar<T: Element>(value: T) -> Tensor {
        Tensor::new(&[], &[value]).expect("a scalar has one element")
    }

    /// The elements' type, as MIND and Rust spell it.
    pub fn dtype(&self) -> &'static str {
        self.0.dtype().name()
    }

    /// The extent of each axis.
    pub fn shape(&self) -> Vec<usize> {
        self.0.shape().iter().map(|&extent| extent as usize).collect()
    }

    /// The elements in row-major order. Fails unless `T` is their type.
    pub fn to_vec<T: Element>(&self) -> Result<Vec<T>, Error> {
        if self.dtype() != T::NAME {
            return Err(Error::plain(format!("the tensor holds {}, not {}", self.dtype(), T::NAME)));
        }
        Ok(self.0.elements().map(|element| T::from_word(element.bits)).collect())
    }
}

/// As `mindc run` prints it.
impl fmt::Display for Tensor {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl fmt::Debug for Tensor {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{self} : {}", self.0.ty())
    }
}
