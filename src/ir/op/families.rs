// The ops that come in families, whose members share their operands, attributes and shape rule. A row is
//
//     /// What it computes.
//     Variant = "name": the element types that it takes [its traits],
//
// `build.rs` reads this file too, and writes the dialect's ODS from it.

families! {
    Unary {
        /// Negation. Integers wrap.
        Neg = "neg": Numbers [Cheap, Wraps],
        /// The logical or bitwise complement.
        Not = "not": Bits [Cheap],
        /// The absolute value.
        Abs = "abs": Numbers [Cheap, Wraps],
        /// The square root.
        Sqrt = "sqrt": Floats [],
        /// The exponential.
        Exp = "exp": Floats [],
        /// The natural logarithm.
        Log = "log": Floats [],
        /// The sine.
        Sin = "sin": Floats [],
        /// The cosine.
        Cos = "cos": Floats [],
        /// The error function.
        Erf = "erf": Floats [],
        /// The hyperbolic tangent.
        Tanh = "tanh": Floats [],
        /// The logistic function.
        Sigmoid = "sigmoid": Floats [],
        /// The greater of the operand and zero.
        Relu = "relu": Numbers [Cheap, Selects],
        /// The Gaussian error linear unit.
        Gelu = "gelu": Floats [],
        /// The approximation of `gelu` by `tanh`.
        GeluTanh = "gelu_tanh": Floats [],
        /// The slope of `tanh`, with all its digits in the tails.
        SechSquared = "sech_squared": Floats [],
        /// The greatest whole number that is not above the operand.
        Floor = "floor": Numbers [Cheap, Selects],
        /// The least whole number that is not below the operand.
        Ceil = "ceil": Numbers [Cheap, Selects],
        /// The operand without its fraction.
        Trunc = "trunc": Numbers [Cheap, Selects],
        /// The nearest whole number, and the even one in a tie.
        Round = "round": Numbers [Cheap, Selects],
    }
    Binary {
        /// The sum. Integers wrap.
        Add = "add": Numbers [Cheap, Commutative, Wraps],
        /// The difference. Integers wrap.
        Sub = "sub": Numbers [Cheap, Wraps],
        /// The product. Integers wrap.
        Mul = "mul": Numbers [Cheap, Commutative, Wraps],
        /// The quotient.
        Div = "div": Numbers [Cheap, Wraps],
        /// The remainder, with the sign of the dividend.
        Rem = "rem": Numbers [Cheap, Wraps],
        /// The power.
        Pow = "pow": Numbers [Wraps],
        /// The greater operand, or NaN.
        Maximum = "maximum": Any [Cheap, Commutative, Selects],
        /// The lesser operand, or NaN.
        Minimum = "minimum": Any [Cheap, Commutative, Selects],
        /// Logical or bitwise and.
        And = "and": Bits [Cheap, Commutative],
        /// Logical or bitwise or.
        Or = "or": Bits [Cheap, Commutative],
        /// Logical or bitwise exclusive or.
        Xor = "xor": Bits [Cheap, Commutative],
        /// A shift to the left.
        Shl = "shl": Integers [Cheap],
        /// A shift to the right, which copies the sign of a signed type.
        Shr = "shr": Integers [Cheap],
        /// `a * b`, but `a` itself wherever `a` is zero, whatever `b` is.
        MulAbsorb = "mul_absorb": Floats [Cheap],
        /// `a / b`, but `a` itself wherever `a` is zero.
        DivAbsorb = "div_absorb": Floats [Cheap],
    }
    Compare {
        /// Equal.
        Eq = "eq": Any [Cheap, Commutative, Selects],
        /// Not equal, or NaN.
        Ne = "ne": Any [Cheap, Commutative, Selects],
        /// Less.
        Lt = "lt": Any [Cheap, Selects],
        /// Less or equal.
        Le = "le": Any [Cheap, Selects],
        /// Greater.
        Gt = "gt": Any [Cheap, Selects],
        /// Greater or equal.
        Ge = "ge": Any [Cheap, Selects],
    }
    Reduction {
        /// The sum over some axes: 0 over no elements.
        Sum = "sum": Numbers [Wraps],
        /// The mean over some axes: NaN over no elements.
        Mean = "mean": Floats [],
        /// The maximum over some axes: the least value over no elements.
        Max = "max": Any [Selects],
        /// The minimum over some axes: the greatest value over no elements.
        Min = "min": Any [Selects],
        /// The product over some axes: 1 over no elements.
        Prod = "prod": Numbers [Wraps],
    }
}
