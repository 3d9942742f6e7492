//! The built-in functions: their names and parameters, and the simple ones among them.

mod arguments;
mod create;
mod linear;
mod print;
mod reduce;
mod shape;

use super::calls::Arg;
use super::dtypes::TypeVar;
use super::lowerer::{Lowered, Lowerer};
use super::types::length_of;
use super::value::{Callee, Derivative, Tensor, Val, Wrt};
use crate::diagnostics::Code;
use crate::ir::{Binary, Op, Reduction, Unary};
use arguments::Arguments;

macro_rules! builtins {
    ($($variant:ident = $($name:literal)|+ ($($required:literal),* $(; $($optional:literal),*)?),)*) => {
        #[derive(Clone, Copy, PartialEq, Eq, Hash)]
        pub enum Builtin { $($variant,)* }

        impl Builtin {
            pub fn from_name(name: &str) -> Option<Builtin> {
                match name {
                    $($($name)|+ => Some(Builtin::$variant),)*
                    _ => None,
                }
            }

            pub fn names<'n>() -> impl Iterator<Item = &'n str> {
                [$($($name,)+)*].into_iter()
            }

            /// Its name, its parameters, and how many of them are required.
            fn signature(self) -> (&'static str, &'static [&'static str], usize) {
                match self {
                    $(Builtin::$variant => {
                        ([$($name),+][0], &[$($required,)* $($($optional,)*)?], <[&str]>::len(&[$($required),*]))
                    })*
                }
            }
        }
    };
}

builtins! {
    Zeros = "zeros" ("shape"; "dtype"),
    Ones = "ones" ("shape"; "dtype"),
    Full = "full" ("shape", "value"; "dtype"),
    Eye = "eye" ("n"; "dtype"),
    Arange = "arange" ("n"; "dtype"),
    OneHot = "one_hot" ("indices", "n"; "dtype"),
    Randn = "randn" ("shape"; "seed", "dtype"),
    Rand = "rand" ("shape"; "seed", "dtype"),
    Add = "add" ("a|x", "b|y"),
    Sub = "sub" ("a|x", "b|y"),
    Mul = "mul" ("a|x", "b|y"),
    Div = "div" ("a|x", "b|y"),
    Pow = "pow" ("a|x", "b|y"),
    Maximum = "maximum" ("a|x", "b|y"),
    Minimum = "minimum" ("a|x", "b|y"),
    Neg = "neg" ("x"),
    Exp = "exp" ("x"),
    Log = "log" ("x"),
    Sqrt = "sqrt" ("x"),
    Abs = "abs" ("x"),
    Sin = "sin" ("x"),
    Cos = "cos" ("x"),
    Erf = "erf" ("x"),
    Relu = "relu" ("x"),
    Sigmoid = "sigmoid" ("x"),
    Tanh = "tanh" ("x"),
    Gelu = "gelu" ("x"; "approximate"),
    Where = "where" ("cond|condition", "a|x", "b|y"),
    Softmax = "softmax" ("x"; "axis|axes"),
    LogSoftmax = "log_softmax" ("x"; "axis|axes"),
    Sum = "sum" ("x"; "axes|axis", "keepdims"),
    Mean = "mean" ("x"; "axes|axis", "keepdims"),
    Max = "max" ("x"; "axes|axis", "keepdims"),
    Min = "min" ("x"; "axes|axis", "keepdims"),
    Prod = "prod" ("x"; "axes|axis", "keepdims"),
    ArgMax = "argmax" ("x"; "axis|axes", "keepdims"),
    ArgMin = "argmin" ("x"; "axis|axes", "keepdims"),
    Matmul = "matmul" ("a|x", "b|y"),
    Dot = "dot" ("a|x", "b|y"),
    Transpose = "transpose" ("x"; "permutation|perm|axes"),
    Shape = "shape" ("x"),
    Len = "len" ("x"),
    Reshape = "reshape" ("x", "shape"),
    Broadcast = "broadcast" ("x", "shape"),
    Squeeze = "squeeze" ("x"; "axes|axis"),
    Unsqueeze = "unsqueeze" | "expand_dims" ("x", "axes|axis"),
    Concat = "concat" ("parts|tensors"; "axis"),
    Gather = "gather" ("x", "indices|idx"; "axis"),
    TakeAlongAxis = "take_along_axis" ("x", "indices", "axis"),
    Index = "index" ("x", "axis", "i"),
    Slice = "slice" | "slice_stride" ("x", "axis", "start", "end"; "step"),
    Conv2d = "conv2d" ("x", "w|filter"; "strides|stride", "padding"),
    MaxPool = "maxpool2d" ("x", "window"; "strides|stride", "padding"),
    AvgPool = "avgpool2d" ("x", "window"; "strides|stride", "padding"),
    Custom = "Custom" ("padding"),
    Grad = "grad" ("f"; "wrt"),
    ValueAndGrad = "value_and_grad" ("f"; "wrt"),
    Vjp = "vjp" ("f"; "wrt"),
    Backward = "backward" ("loss", "x|wrt"),
    StopGradient = "stop_gradient" ("x"),
    Print = "print" | "println" (),
}

impl<'a> Lowerer<'a> {
    pub fn call_builtin(&mut self, builtin: Builtin, args: Vec<Arg<'a>>) -> Lowered<'a> {
        if builtin == Builtin::Print {
            return self.print(&args);
        }
        let tensors = args.iter().filter_map(|arg| if let Val::Tensor(x) = &arg.value { Some(x) } else { None });
        tensors.for_each(|x| self.touch(x));
        let args = &self.arguments(builtin, args)?;
        match builtin {
            Builtin::Grad => self.derivative(Derivative::Grad, Wrt::One(0), args),
            Builtin::ValueAndGrad => self.derivative(Derivative::ValueAndGrad, Wrt::One(0), args),
            Builtin::Vjp => self.derivative(Derivative::Vjp, Wrt::All, args),
            Builtin::Backward => self.backward(args.required(0), args.required(1)),
            Builtin::StopGradient => {
                Ok(args.required(0).value.map(&mut |x| self.emit(Op::StopGradient, &[x.value], x.dtype, &x.shape)))
            }
            Builtin::Custom => Ok(args.required(0).value.clone()),
            _ => self.tensor_builtin(builtin, args).map(Val::Tensor),
        }
    }

    fn tensor_builtin(&mut self, builtin: Builtin, args: &Arguments<'a>) -> Lowered<'a, Tensor> {
        use Builtin::*;
        match builtin {
            Zeros => self.filled(0, args),
            Ones => self.filled(1, args),
            Full => self.full(args),
            Eye => self.eye(args),
            Arange => self.arange(args),
            OneHot => self.one_hot(args),
            Randn | Rand => self.random(builtin == Randn, args),
            Where => self.select_where(args),
            Softmax | LogSoftmax => self.softmax(builtin == LogSoftmax, args),
            Sum | Mean | Max | Min | Prod => {
                self.reduce(Reduction::from_name(args.name).expect("it is a reduction"), args)
            }
            ArgMax | ArgMin => self.arg_extreme(builtin == ArgMax, args),
            Matmul => self.tensors(args).and_then(|[a, b]| self.matmul(&a, &b)),
            Dot => self.tensors(args).and_then(|[a, b]| self.dot(&a, &b)),
            Transpose => self.transpose(args),
            Shape => self.tensors(args).and_then(|[x]| self.size_list(&x.shape)),
            Len => self.length(&args.required(0).value),
            Reshape => self.reshape(args),
            Broadcast => self.broadcast(args),
            Squeeze => self.squeeze_call(args),
            Unsqueeze => self.unsqueeze_call(args),
            Concat => self.concat_call(args),
            Gather => self.gather_call(args),
            TakeAlongAxis => self.take_along_axis(args),
            Index | Slice => self.slice_call(builtin == Index, args),
            Conv2d => self.conv2d(args),
            MaxPool | AvgPool => self.pool(builtin == MaxPool, args),
            Gelu => {
                let approximate = self.optional(args, 1, |this, value| this.as_flag(value, "`approximate`"))?;
                let kind = if approximate == Some(true) { Unary::GeluTanh } else { Unary::Gelu };
                self.tensors(args).and_then(|[x]| self.unary(kind, args.name, &x))
            }
            // The others have the names of their ops.
            _ => match (Unary::from_name(args.name), Binary::from_name(args.name)) {
                (Some(kind), _) => self.tensors(args).and_then(|[x]| self.unary(kind, args.name, &x)),
                (_, kind) => {
                    self.tensors(args).and_then(|[a, b]| self.binary(kind.expect("it is an op"), args.name, &a, &b))
                }
            },
        }
    }

    fn select_where(&mut self, args: &Arguments<'a>) -> Lowered<'a, Tensor> {
        let [condition, a, b] = self.tensors(args)?;
        if !self.dtypes.unify(condition.dtype, TypeVar::BOOL) {
            let message =
                format!("the condition of `where` must hold `bool`s, not `{}`", self.dtypes.name(condition.dtype));
            return self.fail(Code::DTYPE_NOT_ALLOWED, message);
        }
        self.same_dtype(&a, &b, "where")?;
        self.elementwise(Op::Where, &[&condition, &a, &b], a.dtype)
    }

    fn length(&mut self, value: &Val<'a>) -> Lowered<'a, Tensor> {
        match (value, value.as_data()) {
            (Val::Tensor(x), _) if x.rank() > 0 => Ok(self.size_value(&x.shape[0])),
            (_, Some(group)) => Ok(self.size_value(&length_of(&group.items))),
            _ => self.expected("an array, or a tensor with an axis", value),
        }
    }

    fn derivative(&mut self, kind: Derivative, default: Wrt, args: &Arguments<'a>) -> Lowered<'a> {
        let function = self.read(args, 0, |this, value| match value.as_function() {
            Some(_) => Ok(value.clone()),
            None => this.expected("a function", value),
        })?;
        let wrt = self.optional(args, 1, |this, value| match value {
            Val::Tensor(x) if x.rank() == 0 => this.as_constant(value, "`wrt`").map(Wrt::One),
            _ => this.as_constants(value, "`wrt`").map(Wrt::Several),
        })?;
        Ok(Val::function(Callee::Derivative(kind, wrt.unwrap_or(default)), vec![function]))
    }
}
