//! Matrix products.

use super::arguments::Arguments;
use super::builtin::builtins;
use super::create::given_dtype;
use crate::front::mind::tensors::emitter::Emitter;
use crate::front::mind::values::dtypes::is_number;
use crate::front::mind::values::outcome::Lowered;
use crate::front::mind::values::value::Tensor;

builtins! {
    "matmul": ("a|x", "b|y"; "dtype|out_dtype") => matmul,
    "dot": ("a|x", "b|y"; "dtype|out_dtype") => dot,
}

/// The first two arguments, in the type that the last one names for the product.
pub fn factors<'a>(e: &mut Emitter<'a>, args: &Arguments<'a>) -> Lowered<'a, [Tensor; 2]> {
    let factors = args.tensors(e)?;
    let Some(dtype) = given_dtype(e, args, args.given.len() - 1)? else { return Ok(factors) };
    e.allow(dtype, "dtype=", |dtype| is_number(dtype) && !dtype.is_narrow_integer())?;
    Ok(factors.map(|x| e.cast(&x, dtype)))
}

fn matmul<'a>(e: &mut Emitter<'a>, args: &Arguments<'a>) -> Lowered<'a, Tensor> {
    factors(e, args).and_then(|[a, b]| e.matmul(&a, &b))
}

fn dot<'a>(e: &mut Emitter<'a>, args: &Arguments<'a>) -> Lowered<'a, Tensor> {
    factors(e, args).and_then(|[a, b]| e.dot(&a, &b))
}
