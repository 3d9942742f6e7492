// The dialect, its types, and the classes that its ops derive from.

#ifndef MIND_DIALECT_TD
#define MIND_DIALECT_TD

include "mlir/IR/OpBase.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

def Mind_Dialect : Dialect {
  let name = "mind";
  let cppNamespace = "::mind";
  let summary = "The MIND IR, op for op";
  let description = [{
    Every value is a ranked tensor, and a scalar has rank 0. Nothing broadcasts implicitly, except that an operand of
    rank 0 goes with any shape in an elementwise op. What a dynamic extent leaves undecided is checked at run time.
    A value may be more static than the parameter or result that it is passed to.
  }];
  let hasCanonicalizer = 1;
  let hasConstantMaterializer = 1;
  let extraClassDeclaration = [{
    /// The compiler that owns this context, if one does. It has the passes, and gives errors their codes.
    MindHost host = {};
    void addInliner();
  }];
}

// The classes of operands and results, under the names that the table of ops has for them.
class Mind_TensorOf<list<Type> elements> : RankedTensorOf<elements>;
defvar floats = [F16, BF16, F32, F64];
defvar integers = [I8, I16, I32, I64, UI8, UI16, UI32, UI64];
def Mind_Any : Mind_TensorOf<!listconcat(floats, integers, [I1])>;
def Mind_Numbers : Mind_TensorOf<!listconcat(floats, integers)>;
def Mind_Floats : Mind_TensorOf<floats>;
def Mind_Integers : Mind_TensorOf<integers>;
def Mind_Bits : Mind_TensorOf<!listconcat(integers, [I1])>;
def Mind_Bools : Mind_TensorOf<[I1]>;
def Mind_Positions : Mind_TensorOf<[I64]>;
def Mind_Index : 0DTensorOf<[I64]>;
def Mind_Condition : 0DTensorOf<[I1]>;
def Mind_Image : 4DTensorOf<!listconcat(floats, integers)>;

def Mind_Count : ConfinedAttr<I64Attr, [IntNonNegative]>;
def Mind_Axes : ConfinedAttr<DenseI64ArrayAttr, [DenseArrayNonNegative<DenseI64ArrayAttr>]>;
def Mind_Pair : ConfinedAttr<DenseI64ArrayAttr, [DenseArrayCount<2>]>;

class Mind_Op<string mnemonic, string what, list<Trait> traits = []> : Op<Mind_Dialect, mnemonic, traits> {
  let summary = what;
  // Ops are made through the C API.
  let skipDefaultBuilders = 1;
  let builders = [OpBuilder<(ins), [{}]>];
}

// An op whose operands, attributes and results the IR's shape rule checks. It is written
// `mind.NAME(OPERANDS) ATTRIBUTES : (TYPES) -> TYPES`.
class Mind_RuledOp<string mnemonic, string attributes, list<Trait> traits>
    : Mind_Op<mnemonic, "", !listconcat(traits, [NativeOpTrait<"FollowsRules", [], [{}], [{}]>])> {
  let assemblyFormat = "`(` operands `)` " # attributes # " attr-dict `:` functional-type(operands, results)";
}

class Mind_ConstantOp<string mnemonic, string attribute, list<Trait> traits>
    : Mind_RuledOp<mnemonic, "", !listconcat(traits, [ConstantLike, AllTypesMatch<["value", "result"]>])> {
  let assemblyFormat = "attr-dict " # attribute;
  let hasFolder = 1;
}

#endif
