// One op for each op of the IR, with the same name, attributes and operands.

#ifndef MIND_OPS_TD
#define MIND_OPS_TD

include "Mind/Dialect.td"
include "mlir/IR/SymbolInterfaces.td"

def Mind_ConstOp : Mind_RuledOp<"const", "A constant", "", [Pure, AllTypesMatch<["value", "result"]>]> {
  let arguments = (ins ElementsAttr:$value);
  let results = (outs Mind_Tensor:$result);
  let assemblyFormat = "attr-dict $value";
}

// Elementwise ops

class Mind_UnaryOp<string mnemonic, string what, Type type = Mind_Floats>
    : Mind_ValueOp<mnemonic, what, (ins type:$x), "", type, [AlwaysSpeculatableImplTrait]>;

def Mind_NegOp : Mind_UnaryOp<"neg", "Negation; integers wrap", Mind_Numbers>;
def Mind_NotOp : Mind_UnaryOp<"not", "Logical or bitwise complement", Mind_Bits>;
def Mind_AbsOp : Mind_UnaryOp<"abs", "Absolute value", Mind_Numbers>;
def Mind_SqrtOp : Mind_UnaryOp<"sqrt", "Square root">;
def Mind_ExpOp : Mind_UnaryOp<"exp", "Exponential">;
def Mind_LogOp : Mind_UnaryOp<"log", "Natural logarithm">;
def Mind_SinOp : Mind_UnaryOp<"sin", "Sine">;
def Mind_CosOp : Mind_UnaryOp<"cos", "Cosine">;
def Mind_ErfOp : Mind_UnaryOp<"erf", "Error function">;
def Mind_TanhOp : Mind_UnaryOp<"tanh", "Hyperbolic tangent">;
def Mind_SigmoidOp : Mind_UnaryOp<"sigmoid", "Logistic function">;
def Mind_ReluOp : Mind_UnaryOp<"relu", "The greater of the operand and zero", Mind_Numbers>;
def Mind_GeluOp : Mind_UnaryOp<"gelu", "Gaussian error linear unit">;
def Mind_GeluTanhOp : Mind_UnaryOp<"gelu_tanh", "The tanh approximation of gelu">;
def Mind_StopGradientOp : Mind_UnaryOp<"stop_gradient", "The operand, with no derivative", Mind_Tensor>;

class Mind_BinaryOp<string mnemonic, string what, Type type, list<Trait> traits = []>
    : Mind_ValueOp<mnemonic, what, (ins type:$a, type:$b), "", type, traits>;

def Mind_AddOp : Mind_BinaryOp<"add", "Sum; integers wrap", Mind_Numbers, [Commutative]>;
def Mind_SubOp : Mind_BinaryOp<"sub", "Difference; integers wrap", Mind_Numbers>;
def Mind_MulOp : Mind_BinaryOp<"mul", "Product; integers wrap", Mind_Numbers, [Commutative]>;
def Mind_DivOp : Mind_BinaryOp<"div", "Quotient", Mind_Numbers>;
def Mind_RemOp : Mind_BinaryOp<"rem", "Remainder, with the sign of the dividend", Mind_Numbers>;
def Mind_PowOp : Mind_BinaryOp<"pow", "Power", Mind_Numbers>;
def Mind_MaximumOp : Mind_BinaryOp<"maximum", "The greater operand, or NaN", Mind_Tensor, [Commutative]>;
def Mind_MinimumOp : Mind_BinaryOp<"minimum", "The lesser operand, or NaN", Mind_Tensor, [Commutative]>;
def Mind_AndOp : Mind_BinaryOp<"and", "Logical or bitwise and", Mind_Bits, [Commutative]>;
def Mind_OrOp : Mind_BinaryOp<"or", "Logical or bitwise or", Mind_Bits, [Commutative]>;
def Mind_XorOp : Mind_BinaryOp<"xor", "Logical or bitwise exclusive or", Mind_Bits, [Commutative]>;
def Mind_ShlOp : Mind_BinaryOp<"shl", "Left shift", Mind_Integers>;
def Mind_ShrOp : Mind_BinaryOp<"shr", "Right shift, which copies the sign of a signed type", Mind_Integers>;
def Mind_MulAbsorbOp : Mind_BinaryOp<"mul_absorb", "`a * b`, but `a` wherever `a` is zero", Mind_Floats>;
def Mind_DivAbsorbOp : Mind_BinaryOp<"div_absorb", "`a / b`, but `a` wherever `a` is zero", Mind_Floats>;

class Mind_CompareOp<string mnemonic, string what, list<Trait> traits = []>
    : Mind_ValueOp<mnemonic, what, (ins Mind_Tensor:$a, Mind_Tensor:$b), "", Mind_Bools, traits>;

def Mind_EqOp : Mind_CompareOp<"eq", "Equal", [Commutative]>;
def Mind_NeOp : Mind_CompareOp<"ne", "Not equal, or NaN", [Commutative]>;
def Mind_LtOp : Mind_CompareOp<"lt", "Less">;
def Mind_LeOp : Mind_CompareOp<"le", "Less or equal">;
def Mind_GtOp : Mind_CompareOp<"gt", "Greater">;
def Mind_GeOp : Mind_CompareOp<"ge", "Greater or equal">;

def Mind_WhereOp : Mind_ValueOp<"where", "`a` where the condition holds, else `b`",
  (ins Mind_Bools:$condition, Mind_Tensor:$a, Mind_Tensor:$b)>;
def Mind_CastOp : Mind_ValueOp<"cast", "Conversion to another element type",
  (ins Mind_Tensor:$x, TypeAttr:$dtype), "`dtype` `=` $dtype">;

// Reductions and products

class Mind_ReduceOp<string mnemonic, string what, Type type>
    : Mind_ValueOp<mnemonic, what, (ins type:$x, Mind_Axes:$axes, UnitAttr:$keepdims),
                   "`axes` `=` $axes (`keepdims` $keepdims^)?", type>;

def Mind_SumOp : Mind_ReduceOp<"sum", "Sum over some axes", Mind_Numbers>;
def Mind_MeanOp : Mind_ReduceOp<"mean", "Mean over some axes", Mind_Floats>;
def Mind_MaxOp : Mind_ReduceOp<"max", "Maximum over some axes", Mind_Tensor>;
def Mind_MinOp : Mind_ReduceOp<"min", "Minimum over some axes", Mind_Tensor>;
def Mind_ProdOp : Mind_ReduceOp<"prod", "Product over some axes", Mind_Numbers>;

class Mind_AxisOp<string mnemonic, string what, dag args, Type type = Mind_Tensor>
    : Mind_ValueOp<mnemonic, what, !con(args, (ins Mind_Axis:$axis)), "`axis` `=` $axis", type>;

def Mind_SoftmaxOp : Mind_AxisOp<"softmax", "Softmax along an axis", (ins Mind_Floats:$x), Mind_Floats>;
def Mind_LogSoftmaxOp : Mind_AxisOp<"log_softmax", "The logarithm of softmax", (ins Mind_Floats:$x), Mind_Floats>;
def Mind_ArgMaxOp : Mind_AxisOp<"argmax", "The position of the first maximum", (ins Mind_Tensor:$x), Mind_Positions>;
def Mind_ArgMinOp : Mind_AxisOp<"argmin", "The position of the first minimum", (ins Mind_Tensor:$x), Mind_Positions>;

def Mind_MatmulOp : Mind_BinaryOp<"matmul", "Matrix product, with leading batch axes", Mind_Numbers>;
def Mind_DotOp : Mind_BinaryOp<"dot", "Product of vectors or matrices", Mind_Numbers>;

// Shapes

class Mind_ShapedOp<string mnemonic, string what, dag args, string attributes = "", Type type = Mind_Tensor>
    : Mind_ValueOp<mnemonic, what, !con(args, (ins Variadic<Mind_Index>:$extents, Mind_Extents:$shape)),
                   attributes # " `shape` `=` custom<Extents>($shape)", type>;
class Mind_AxesOp<string mnemonic, string what, dag args>
    : Mind_ValueOp<mnemonic, what, !con(args, (ins Mind_Axes:$axes)), "`axes` `=` $axes">;
class Mind_SizedAxesOp<string mnemonic, string what>
    : Mind_ValueOp<mnemonic, what,
                   (ins Mind_Tensor:$x, Variadic<Mind_Index>:$bounds, Mind_Axes:$axes, Mind_Extents:$sizes),
                   "`axes` `=` $axes `sizes` `=` custom<Extents>($sizes)">;

def Mind_TransposeOp : Mind_ValueOp<"transpose", "Axis `i` of the result is axis `permutation[i]` of the operand",
  (ins Mind_Tensor:$x, Mind_Axes:$permutation), "`permutation` `=` $permutation">;
def Mind_ReshapeOp : Mind_ShapedOp<"reshape", "The same elements in row-major order", (ins Mind_Tensor:$x)>;
def Mind_CheckShapeOp : Mind_ShapedOp<"check_shape", "The operand, which must have this shape", (ins Mind_Tensor:$x)>;
def Mind_BroadcastOp : Mind_SizedAxesOp<"broadcast", "Repeats the operand along new axes">;
def Mind_SqueezeOp : Mind_AxesOp<"squeeze", "Drops axes of extent 1", (ins Mind_Tensor:$x)>;
def Mind_UnsqueezeOp : Mind_AxesOp<"unsqueeze", "Adds axes of extent 1", (ins Mind_Tensor:$x)>;
def Mind_ConcatOp : Mind_AxisOp<"concat", "Joins the operands along an axis", (ins Variadic<Mind_Tensor>:$parts)>;
def Mind_DimOp : Mind_AxisOp<"dim", "One extent of the operand", (ins Mind_Tensor:$x), Mind_Index>;

// Indexing

def Mind_SliceOp : Mind_SizedAxesOp<"slice", "A part, with a start and a step among the operands for each axis">;
def Mind_UpdateSliceOp : Mind_AxesOp<"update_slice", "`x` with a slice replaced",
  (ins Mind_Tensor:$x, Mind_Tensor:$update, Variadic<Mind_Index>:$bounds)>;

defvar Mind_Picking = (ins Mind_Tensor:$x, Mind_Integers:$indices);
defvar Mind_Scattering = (ins Mind_Numbers:$x, Mind_Integers:$indices, Mind_Numbers:$updates);
def Mind_GatherOp : Mind_AxisOp<"gather", "Whole slices at the indices", Mind_Picking>;
def Mind_ScatterAddOp : Mind_AxisOp<"scatter_add", "The transpose of gather, added onto `x`", Mind_Scattering>;
def Mind_TakeAlongAxisOp : Mind_AxisOp<"take_along_axis", "One element for each index", Mind_Picking>;
def Mind_AddAlongAxisOp
    : Mind_AxisOp<"add_along_axis", "The transpose of take_along_axis, added onto `x`", Mind_Scattering>;

// Sources of values

class Mind_RandomOp<string mnemonic, string what>
    : Mind_ShapedOp<mnemonic, what, (ins Mind_Index:$seed, TypeAttr:$dtype), "`dtype` `=` $dtype", Mind_Floats>;

def Mind_ArangeOp : Mind_ShapedOp<"arange", "0, 1, 2, ...", (ins), "", Mind_Positions>;
def Mind_RandOp : Mind_RandomOp<"rand", "Uniform in [0, 1), as a function of the seed">;
def Mind_RandnOp : Mind_RandomOp<"randn", "Standard normal, as a function of the seed">;

// Convolutions and pools, over NHWC images and HWCF filters

class Mind_WindowOp<string mnemonic, string what, dag args, string before = "", string after = "">
    : Mind_ValueOp<mnemonic, what, !con(args, (ins Mind_Pair:$strides, Mind_Padding:$padding)),
                   before # " `strides` `=` $strides `padding` `=` custom<Padding>($padding) " # after, Mind_Image>;
class Mind_PoolOp<string mnemonic, string what, dag args, string after = "">
    : Mind_WindowOp<mnemonic, what, !con(args, (ins Mind_Pair:$window)), "`window` `=` $window", after>;

// The height and width of a gradient.
defvar Mind_Sizes = (ins Variadic<Mind_Index>:$extents, Mind_Extents:$sizes);
defvar Mind_SizesFormat = "`sizes` `=` custom<Extents>($sizes)";

def Mind_Conv2dOp : Mind_WindowOp<"conv2d", "Convolution", (ins Mind_Image:$x, Mind_Image:$filter)>;
def Mind_Conv2dGradInputOp : Mind_WindowOp<"conv2d_grad_input", "The gradient of conv2d for its input",
  !con((ins Mind_Image:$dy, Mind_Image:$filter), Mind_Sizes), "", Mind_SizesFormat>;
def Mind_Conv2dGradFilterOp : Mind_WindowOp<"conv2d_grad_filter", "The gradient of conv2d for its filter",
  !con((ins Mind_Image:$x, Mind_Image:$dy), Mind_Sizes), "", Mind_SizesFormat>;
def Mind_MaxPoolOp : Mind_PoolOp<"maxpool2d", "The maximum of each window", (ins Mind_Image:$x)>;
def Mind_MaxPoolGradOp : Mind_PoolOp<"maxpool2d_grad", "Sends each `dy` to the first maximum of its window of `x`",
  (ins Mind_Image:$x, Mind_Image:$dy)>;
def Mind_MaxPoolPickOp : Mind_PoolOp<"maxpool2d_pick", "For each window, `t` at the first maximum of `x`",
  (ins Mind_Image:$x, Mind_Image:$t)>;
def Mind_AvgPoolOp : Mind_PoolOp<"avgpool2d", "The mean of each window", (ins Mind_Image:$x)>;
def Mind_AvgPoolGradOp : Mind_PoolOp<"avgpool2d_grad", "The gradient of avgpool2d",
  !con((ins Mind_Image:$dy), Mind_Sizes), Mind_SizesFormat>;

// Derivatives. These two claim no purity: merging equal `watch` ops would merge their derivatives.

def Mind_WatchOp : Mind_RuledOp<"watch", "The operand, as a value that backward can name", "", []> {
  let arguments = (ins Mind_Tensor:$x);
  let results = (outs Mind_Tensor:$result);
}

def Mind_BackwardOp : Mind_RuledOp<"backward", "The cotangents of watched values", "`outputs` `=` $outputs", []> {
  let description = "The operands are so many outputs, a cotangent for each, and then the watched values.";
  let arguments = (ins Variadic<Mind_Floats>:$values, ConfinedAttr<I64Attr, [IntNonNegative]>:$outputs);
  let results = (outs Variadic<Mind_Floats>:$cotangents);
}

// Effects

def Mind_PrintOp : Mind_RuledOp<"print", "Writes a line: the texts with the operands between them",
                                "`text` `=` $text", [MemoryEffects<[MemWrite]>]> {
  let arguments = (ins Variadic<Mind_Tensor>:$values, StrArrayAttr:$text);
}

def Mind_AssertOp : Mind_RuledOp<"assert", "Ends the program with a code and a message, unless the condition holds",
                                 "`code` `=` $code `text` `=` $text", [MemoryEffects<[MemWrite]>]> {
  let arguments = (ins Mind_Condition:$condition, Variadic<Mind_Tensor>:$values, I64Attr:$code, StrArrayAttr:$text);
}

// Control flow

def Mind_CallOp : Mind_Op<"call", "Calls a function", [DeclareOpInterfaceMethods<SymbolUserOpInterface>]> {
  let arguments = (ins Variadic<Mind_Tensor>:$values, FlatSymbolRefAttr:$callee);
  let results = (outs Variadic<Mind_Tensor>:$outputs);
  let assemblyFormat = "$callee `(` $values `)` attr-dict `:` functional-type($values, $outputs)";
}

class Mind_TerminatorOp<string mnemonic, string what, list<Trait> traits>
    : Mind_Op<mnemonic, what, !listconcat(traits, [Pure, Terminator])> {
  let arguments = (ins Variadic<Mind_Tensor>:$values);
  let assemblyFormat = "attr-dict ($values^ `:` type($values))?";
}

def Mind_ReturnOp : Mind_TerminatorOp<"return", "Ends a function", []> {
  let hasVerifier = 1;
}
def Mind_YieldOp : Mind_TerminatorOp<"yield", "Ends a region", [ParentOneOf<["IfOp", "ForOp", "WhileOp"]>]>;

class Mind_RegionOp<string mnemonic, string what, dag args, dag parts, string format>
    : Mind_Op<mnemonic, what, [RecursiveMemoryEffects]> {
  let arguments = args;
  let results = (outs Variadic<Mind_Tensor>:$outputs);
  let regions = parts;
  let assemblyFormat = "`(` operands `)` attr-dict `:` functional-type(operands, results) " # format;
  let hasRegionVerifier = 1;
}

def Mind_IfOp : Mind_RegionOp<"if", "The results of one of two regions", (ins Mind_Condition:$condition),
  (region SizedRegion<1>:$thenRegion, SizedRegion<1>:$elseRegion), "$thenRegion `else` $elseRegion">;
def Mind_ForOp : Mind_RegionOp<"for", "A loop whose region takes the index and the carried values",
  (ins Mind_Index:$start, Mind_Index:$end, Variadic<Mind_Tensor>:$initial), (region SizedRegion<1>:$step), "$step">;
def Mind_WhileOp : Mind_RegionOp<"while", "A loop with a test and a step, which both take the carried values",
  (ins Variadic<Mind_Tensor>:$initial), (region SizedRegion<1>:$test, SizedRegion<1>:$step), "$test `do` $step">;

#endif
