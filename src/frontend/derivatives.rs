//! `grad`, `value_and_grad`, `vjp` and `backward`, as a `watch` on each target and a `backward` op.

use super::body::{Shared, partial};
use super::calls::Arg;
use super::lowerer::{Lowered, Lowerer, Stop, counted};
use super::value::{Callee, Derivative, Tensor, Val, Wrt};
use crate::diagnostics::Code;
use crate::ir::{DType, Op};

impl<'a> Lowerer<'a> {
    pub fn call_derivative(
        &mut self,
        kind: Derivative,
        wrt: &Wrt,
        function: &Val<'a>,
        mut args: Vec<Arg<'a>>,
    ) -> Lowered<'a> {
        if let Some((Callee::Source(closure), _)) = function.as_function() {
            args = self.arrange_for(closure.def, args)?;
        }
        let inputs = Val::tuple(args.iter().map(|arg| arg.value.clone()).collect());
        let (value, targets) = self.forward(wrt, function, args)?;
        if kind == Derivative::Vjp {
            let pullback =
                Val::function(Callee::Pullback(wrt.clone()), vec![function.clone(), inputs, value.clone(), targets]);
            return Ok(Val::tuple(vec![value, pullback]));
        }
        let loss = self.as_loss(&value)?;
        let gradient = self.gradient(&loss, &targets);
        Ok(if kind == Derivative::Grad { gradient } else { Val::tuple(vec![value, gradient]) })
    }

    /// Calls the function with the chosen arguments watched. Gives its result and those arguments.
    fn forward(&mut self, wrt: &Wrt, function: &Val<'a>, mut args: Vec<Arg<'a>>) -> Lowered<'a, (Val<'a>, Val<'a>)> {
        let positions = match wrt {
            Wrt::One(position) => vec![*position],
            Wrt::Several(positions) => positions.clone(),
            Wrt::All => (0..args.len() as i64).collect(),
        };
        let mut watched = vec![false; args.len()];
        let mut targets = Vec::new();
        for position in positions {
            let Some(at) = usize::try_from(position).ok().filter(|&at| at < args.len()) else {
                let message = format!("`wrt` is {position}, but the call has {}", counted(args.len(), "argument"));
                return self.fail(Code::ARGUMENT_COUNT, message);
            };
            let arg = &mut args[at];
            if !std::mem::replace(&mut watched[at], true) {
                self.at(arg.span, |this| this.check_differentiable(&arg.value))?;
                arg.value = arg.value.map(&mut |leaf| self.watch(leaf));
            }
            targets.push(arg.value.clone());
        }
        let single = targets.len() == 1 && !matches!(wrt, Wrt::Several(_));
        Ok((self.call(function, args)?, if single { targets.remove(0) } else { Val::tuple(targets) }))
    }

    fn check_differentiable(&mut self, value: &Val<'a>) -> Lowered<'a, ()> {
        let what = match (value, value.as_data()) {
            (Val::Unknown, _) => return Err(Stop::Failed),
            (_, Some(group)) => return group.items.iter().try_for_each(|item| self.check_differentiable(item)),
            (Val::Tensor(x), _) if self.dtypes.restrict(x.dtype, DType::is_float) => return Ok(()),
            _ => self.describe(value),
        };
        self.fail(Code::NOT_DIFFERENTIABLE, format!("{what} cannot be differentiated: only floats have derivatives"))
    }

    fn as_loss(&mut self, value: &Val<'a>) -> Lowered<'a, Tensor> {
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
    fn gradient(&mut self, loss: &Tensor, targets: &Val<'a>) -> Val<'a> {
        let key = Shared::Seed(loss.value);
        let seed = self.body.innermost.shared.get(&key).cloned().unwrap_or_else(|| self.number(1, loss.dtype).into());
        self.body.innermost.shared.insert(key, seed.clone());
        self.pull_back(std::slice::from_ref(loss), &seed.leaves(), targets)
    }

    fn pull_back(&mut self, outputs: &[Tensor], cotangents: &[Tensor], targets: &Val<'a>) -> Val<'a> {
        let args = outputs.iter().chain(cotangents).chain(&targets.leaves()).map(|x| x.value).collect();
        let gradients = targets.map(&mut |x| {
            Tensor::new(self.fresh_value(x.dtype, &partial(&x.shape)), x.dtype, x.shape.clone(), x.origin)
        });
        let results = gradients.leaves().iter().map(|x| x.value).collect();
        self.push(Op::Backward { outputs: outputs.len() }, args, Vec::new(), results);
        gradients
    }

    /// A pullback that has left the function that made it runs the forward pass again.
    pub fn call_pullback(&mut self, wrt: &Wrt, items: &[Val<'a>], args: &[Arg<'a>]) -> Lowered<'a> {
        self.check_count("a pullback", 1, args.len())?;
        let (value, targets) = match items {
            [_, _, value, targets] => (value.clone(), targets.clone()),
            _ => {
                let inputs = items[1].as_group().expect("the arguments are a tuple").items.iter();
                self.forward(wrt, &items[0], inputs.map(|input| Arg::positional(input.clone(), self.span)).collect())?
            }
        };
        self.check_differentiable(&value)?;
        let cotangent = self.at(args[0].span, |this| this.match_exactly(&args[0].value, &value))?;
        Ok(self.pull_back(&value.leaves(), &cotangent.leaves(), &targets))
    }

    pub fn backward(&mut self, loss: &Arg<'a>, target: &Arg<'a>) -> Lowered<'a> {
        let loss = self.at(loss.span, |this| this.as_loss(&loss.value))?;
        self.at(target.span, |this| {
            this.check_differentiable(&target.value)?;
            let leaves = target.value.leaves();
            if !leaves.iter().all(|x| x.watched) {
                let message =
                    "the target of `backward` must be a parameter or a `let` of this function, or a field of one";
                return this.fail(Code::NOT_DIFFERENTIABLE, message);
            }
            if !leaves.is_empty() && leaves.iter().all(|x| x.value > loss.value) {
                let message = "this got its value after the loss was computed, so the loss cannot depend on it";
                return this.fail_with_hint(
                    Code::NOT_DIFFERENTIABLE,
                    message,
                    "call `backward` before assigning to it",
                );
            }
            Ok(())
        })?;
        Ok(self.gradient(&loss, &target.value))
    }
}
