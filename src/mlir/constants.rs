//! Scalars and tensors as attributes, bit for bit. A big tensor goes by reference, and comes back as the same memory.

use super::ffi;
use super::ops::integer;
use super::types::{Style, split_tensor, tensor_of};
use crate::ir::{DType, Scalar, Tensor};
use bytes::Bytes;
use melior::Context;
use melior::ir::attribute::{DenseElementsAttribute, IntegerAttribute};
use melior::ir::r#type::IntegerType;
use melior::ir::{Attribute, AttributeLike};
use rustc_hash::FxHashMap;
use std::cell::RefCell;

/// The most bytes of a tensor that is copied into an attribute.
const MAX_COPIED: usize = 1024;

/// More `i1`s than this are printed in hexadecimal, which later versions of MLIR read in another way.
const MAX_COPIED_BOOLS: usize = 100;

/// The most bytes that a splat may stand for. It is stored in full.
const MAX_SPLAT: usize = 1 << 30;

/// Keeps alive the memory that `dense_resource` attributes borrow. It must outlive their context.
#[derive(Default)]
pub struct Constants {
    /// By address and length, each with the attributes that borrow it.
    lent: RefCell<FxHashMap<(usize, usize), Lent>>,
}

struct Lent {
    bytes: Bytes,
    attributes: Vec<mlir_sys::MlirAttribute>,
}

fn place(bytes: &[u8]) -> (usize, usize) {
    (bytes.as_ptr() as usize, bytes.len())
}

impl Constants {
    pub fn write<'c>(&self, context: &'c Context, style: Style, tensor: &Tensor) -> Attribute<'c> {
        let (ty, bytes) = (style.tensor(context, &tensor.ty()), tensor.bytes());
        if bytes.len() <= MAX_COPIED_BOOLS && tensor.dtype() == DType::Bool {
            let values = Vec::from_iter(bytes.iter().map(|&byte| i32::from(byte)));
            return DenseElementsAttribute::bool_values(ty, &values).into();
        }
        if bytes.len() <= MAX_COPIED && tensor.dtype() != DType::Bool {
            return DenseElementsAttribute::raw_buffer(ty, bytes).into();
        }
        let mut lent = self.lent.borrow_mut();
        let count = lent.len();
        let lent = lent.entry(place(bytes)).or_insert_with(|| Lent { bytes: bytes.clone(), attributes: Vec::new() });
        // SAFETY: a session has one context, which made these.
        let mut known = lent.attributes.iter().map(|&raw| unsafe { Attribute::from_raw(raw) });
        known.find(|attribute| attribute.r#type() == ty).unwrap_or_else(|| {
            // SAFETY: `lent` keeps the bytes, and outlives the context.
            let attribute = unsafe { ffi::resource(ty, &format!("data{count}"), bytes, tensor.dtype().size()) };
            lent.attributes.push(attribute.to_raw());
            attribute
        })
    }

    pub fn read(&self, style: Style, attribute: Attribute) -> Result<Tensor, String> {
        let ty = style.read(attribute.r#type())?;
        let shape = ty.static_shape().ok_or("a constant must have a static shape")?;
        let bytes = match ffi::resource_bytes(attribute) {
            Some(bytes) if ty.dtype == DType::Bool && bytes.iter().any(|&byte| byte > 1) => {
                return Err("a constant of `i1` must hold only 0 and 1".into());
            }
            Some(bytes) => match self.lent.borrow().get(&place(bytes)) {
                Some(lent) => lent.bytes.clone(),
                None => Bytes::copy_from_slice(bytes),
            },
            None => {
                let count = ty.element_count().ok_or("the constant is too large")?;
                read_dense(attribute, ty.dtype, count as usize)?
            }
        };
        Tensor::from_bytes(ty.dtype, shape, bytes).ok_or_else(|| format!("the resource does not hold a {ty}"))
    }
}

/// `dtype` is that of the attribute's elements.
fn read_dense(attribute: Attribute, dtype: DType, count: usize) -> Result<Bytes, String> {
    let elements = DenseElementsAttribute::try_from(attribute).map_err(|_| "only dense constants are supported")?;
    if elements.is_splat() && count.saturating_mul(dtype.size()) > MAX_SPLAT {
        return Err("the constant is too large".into());
    }
    let stored = if dtype == DType::Bool {
        let stored = if elements.is_splat() { 1 } else { count };
        (0..stored).map(|index| u8::from(elements.bool_element(index).unwrap_or_default())).collect()
    } else {
        // SAFETY: the size is that of the elements.
        unsafe { ffi::dense_bytes(elements, dtype.size()) }.to_vec()
    };
    Ok(if elements.is_splat() { stored.repeat(count) } else { stored }.into())
}

pub fn is_splat(attribute: Attribute) -> bool {
    DenseElementsAttribute::try_from(attribute).is_ok_and(|elements| elements.is_splat() && !elements.is_empty())
}

/// The bytes of a tensor of integers or floats, each in as many whole bytes as it needs. A splat has one element.
pub fn stored_bytes(attribute: Attribute) -> Option<Bytes> {
    let Ok(elements) = DenseElementsAttribute::try_from(attribute) else {
        return ffi::resource_bytes(attribute).map(Bytes::copy_from_slice);
    };
    let (element, _) = split_tensor(attribute.r#type())?;
    let own_size = || Some(IntegerType::try_from(element).ok()?.width().div_ceil(8) as usize);
    match Style::Upstream.read_element(element) {
        Some(dtype) => read_dense(attribute, dtype, if elements.is_splat() { 1 } else { elements.len() }).ok(),
        None if IntegerType::try_from(element).ok()?.width() == 1 => None,
        // SAFETY: the size is that of the elements.
        None => Some(Bytes::copy_from_slice(unsafe { ffi::dense_bytes(elements, own_size()?) })),
    }
}

/// An integer or float attribute. Floats go through raw bytes, since a conversion could change a NaN.
pub fn write_scalar(context: &Context, value: Scalar) -> Attribute<'_> {
    let ty = Style::Upstream.element(context, value.dtype);
    if !value.dtype.is_float() {
        return IntegerAttribute::new(ty, value.as_i64()).into();
    }
    let bytes = &value.bits.to_le_bytes()[..value.dtype.size()];
    DenseElementsAttribute::raw_buffer(tensor_of(ty, &[]), bytes).splat_value()
}

pub fn read_scalar(attribute: Attribute) -> Option<Scalar> {
    let dtype = Style::Upstream.read_element(attribute.r#type())?;
    if !attribute.is_float() {
        return Some(Scalar::from_bits(dtype, integer(attribute)? as u64));
    }
    let splat = DenseElementsAttribute::splat(tensor_of(attribute.r#type(), &[]), attribute);
    Tensor::from_bytes(dtype, Vec::new(), read_dense(splat.into(), dtype, 1).ok()?)?.as_scalar()
}
