// Calls, branches, loops and terminators, which have a syntax and verifiers of their own. ods.rs writes the other ops.

#ifndef MIND_CONTROL_TD
#define MIND_CONTROL_TD

include "Mind/Dialect.td"
include "mlir/IR/SymbolInterfaces.td"
include "mlir/Interfaces/CallInterfaces.td"

def Mind_CallOp : Mind_Op<"call", "Calls a function",
    [DeclareOpInterfaceMethods<SymbolUserOpInterface>, DeclareOpInterfaceMethods<CallOpInterface>]> {
  let arguments = (ins Variadic<Mind_Any>:$values, FlatSymbolRefAttr:$callee,
                       OptionalAttr<DictArrayAttr>:$arg_attrs, OptionalAttr<DictArrayAttr>:$res_attrs);
  let results = (outs Variadic<Mind_Any>:$outputs);
  let assemblyFormat = "$callee `(` $values `)` attr-dict `:` functional-type($values, $outputs)";
}

def Mind_CustomVjpOp : Mind_Op<"custom_vjp", "Its first operands, with a function as their reverse rule",
                               [NoMemoryEffect]> {
  let arguments = (ins Variadic<Mind_Any>:$values, FlatSymbolRefAttr:$rule, Mind_Count:$outputs, Mind_Count:$inputs);
  let results = (outs Variadic<Mind_Floats>:$gives);
  let assemblyFormat = [{
    `(` operands `)` `rule` `=` $rule `outputs` `=` $outputs `inputs` `=` $inputs attr-dict `:`
    functional-type(operands, results)
  }];
}

class Mind_TerminatorOp<string mnemonic, string what, list<Trait> traits>
    : Mind_Op<mnemonic, what, !listconcat(traits, [Pure, Terminator])> {
  let arguments = (ins Variadic<Mind_Any>:$values);
  let assemblyFormat = "attr-dict ($values^ `:` type($values))?";
}

def Mind_ReturnOp : Mind_TerminatorOp<"return", "Ends a function", []> {
  let hasVerifier = 1;
}
def Mind_YieldOp : Mind_TerminatorOp<"yield", "Ends a region", [ParentOneOf<["IfOp", "ForOp", "WhileOp"]>]>;

class Mind_RegionOp<string mnemonic, string what, dag args, dag parts, string format>
    : Mind_Op<mnemonic, what, [RecursiveMemoryEffects]> {
  let arguments = args;
  let results = (outs Variadic<Mind_Any>:$outputs);
  let regions = parts;
  let assemblyFormat = "`(` operands `)` attr-dict `:` functional-type(operands, results) " # format;
  let hasRegionVerifier = 1;
}

def Mind_IfOp : Mind_RegionOp<"if", "The results of one of two regions", (ins Mind_Condition:$condition),
  (region SizedRegion<1>:$thenRegion, SizedRegion<1>:$elseRegion), "$thenRegion `else` $elseRegion">;
def Mind_ForOp : Mind_RegionOp<"for", "A loop whose region takes the index and the carried values",
  (ins Mind_Index:$start, Mind_Index:$end, Variadic<Mind_Any>:$initial), (region SizedRegion<1>:$step), "$step">;
def Mind_WhileOp : Mind_RegionOp<"while", "A loop with a test and a step, which both take the carried values",
  (ins Variadic<Mind_Any>:$initial), (region SizedRegion<1>:$test, SizedRegion<1>:$step), "$test `do` $step">;

#endif
