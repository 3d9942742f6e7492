//! Matrix products.

use super::arguments::Arguments;
use super::builtin::builtins;
use crate::front::mind::tensors::emitter::Emitter;
use crate::front::mind::values::outcome::Lowered;
use crate::front::mind::values::value::Tensor;

builtins! {
    "matmul": ("a|x", "b|y") => matmul,
    "dot": ("a|x", "b|y") => dot,
}

fn matmul<'a>(e: &mut Emitter<'a>, args: &Arguments<'a>) -> Lowered<'a, Tensor> {
    args.tensors(e).and_then(|[a, b]| e.matmul(&a, &b))
}

fn dot<'a>(e: &mut Emitter<'a>, args: &Arguments<'a>) -> Lowered<'a, Tensor> {
    args.tensors(e).and_then(|[a, b]| e.dot(&a, &b))
}
