//! Derivatives, as a `watch` on each target and a `backward` op, or as a `perturb` on each and a `tangents` op.

use super::body::Shared;
use super::emitter::Emitter;
use crate::diagnostics::Code;
use crate::front::mind::values::outcome::{Lowered, Stop};
use crate::front::mind::values::value::{Tensor, Val};
use crate::ir::{DType, Op, Region, Symbolic, Value, partial};

impl<'a> Emitter<'a> {
    pub fn watch(&mut self, x: &Tensor) -> Tensor {
        if !self.dtypes.may_be(x.dtype, DType::is_float) {
            return x.clone();
        }
        Tensor { value: self.emit(Op::Watch, &[x.value], x.dtype, &x.shape).value, watched: true, ..x.clone() }
    }

    pub fn check_differentiable(&mut self, value: &Val<'a>) -> Lowered<'a, ()> {
        let what = match (value, value.as_data()) {
            (Val::Unknown, _) => return Err(Stop::Failed),
            (_, Some(group)) => {
                let mut untagged = group.items.iter().skip(group.kind.has_tag().into());
                return untagged.try_for_each(|item| self.check_differentiable(item));
            }
            (Val::Tensor(x), _) if self.dtypes.restrict(x.dtype, DType::is_float) => return Ok(()),
            _ => self.describe(value),
        };
        self.fail(Code::NOT_DIFFERENTIABLE, format!("{what} cannot be differentiated: only floats have derivatives"))
    }

    pub fn as_loss(&mut self, value: &Val<'a>) -> Lowered<'a, Tensor> {
        let loss = self.as_tensor(value)?;
        self.check_differentiable(value)?;
        if loss.rank() > 0 {
            let message = format!("a gradient is taken of a scalar, but this is {}", self.describe(value));
            let error = self.shape_error(Code::RANK_MISMATCH, message, &[&loss]);
            return Err(self.report(error.help("reduce it with `sum` or `mean`, or use `vjp`")));
        }
        Ok(loss)
    }

    /// Gradients of one loss get the same cotangent, which is how they come to share a reverse pass.
    pub fn gradient(&mut self, loss: &Tensor, targets: &Val<'a>) -> Val<'a> {
        let key = Shared::Seed(loss.value);
        let seed = self.body.shared.get(&key).cloned().unwrap_or_else(|| self.number(1, loss.dtype).into());
        self.body.shared.insert(key, seed.clone());
        self.pull_back(std::slice::from_ref(loss), &seed.leaves(), targets)
    }

    pub fn pull_back(&mut self, outputs: &[Tensor], cotangents: &[Tensor], targets: &Val<'a>) -> Val<'a> {
        let args = outputs.iter().chain(cotangents).chain(&targets.numbers()).map(|x| x.value).collect();
        let op = Op::Backward { outputs: outputs.len() };
        targets.with_numbers(self.give_like(op, args, Vec::new(), &targets.without_tags()).leaves())
    }

    pub fn perturb(&mut self, x: &Tensor, dx: &Tensor) -> Tensor {
        Tensor { origin: x.origin, ..self.emit(Op::Perturb, &[x.value, dx.value], x.dtype, &x.shape) }
    }

    pub fn push_forward(&mut self, value: &Val<'a>, targets: &Val<'a>) -> Lowered<'a> {
        self.check_differentiable(value)?;
        let outputs = value.numbers();
        let args = outputs.iter().chain(&targets.numbers()).map(|x| x.value).collect();
        let op = Op::Tangents { outputs: outputs.len() };
        Ok(value.with_numbers(self.give_like(op, args, Vec::new(), &value.without_tags()).leaves()))
    }

    /// Adds an op whose results are like the leaves of a value.
    pub fn give_like(&mut self, op: Op, args: Vec<Value>, regions: Vec<Region>, like: &Val<'a>) -> Val<'a> {
        let given = like.map(&mut |x| {
            Tensor::new(self.fresh_value(x.dtype, &partial(&x.shape)), x.dtype, x.shape.clone(), x.origin)
        });
        self.append(op, args, regions, given.leaves().iter().map(|x| x.value).collect());
        given
    }
}
