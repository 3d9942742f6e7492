// Parses the ops of IREE's own that its lowering of StableHLO leaves among those of linalg.
// They stay unregistered: the front end checks them as it reads them.

#include "Mind/CApi.h"

#include "mlir/CAPI/IR.h"
#include "mlir/IR/Builders.h"
#include "mlir/IR/Dialect.h"
#include "mlir/IR/OpImplementation.h"

using namespace mlir;

namespace {
/// `%a, %b : type, type`
ParseResult parseOperands(OpAsmParser &parser, OperationState &state) {
  SmallVector<OpAsmParser::UnresolvedOperand> operands;
  SmallVector<Type> types;
  SMLoc location = parser.getCurrentLocation();
  return failure(parser.parseOperandList(operands) || parser.parseColonTypeList(types) ||
                 parser.resolveOperands(operands, types, location, state.operands));
}

/// What follows a word: `(operands)` after `ins` and `outs`, and else `(attribute)` or `= [numbers]`.
ParseResult parseClause(OpAsmParser &parser, OperationState &state, StringRef word) {
  if (word == "ins" || word == "outs")
    return failure(parser.parseLParen() || parseOperands(parser, state) || parser.parseRParen());
  Attribute value;
  if (succeeded(parser.parseOptionalEqual()))
    value = DenseI64ArrayAttr::parse(parser, Type());
  else if (parser.parseLParen() || parser.parseAttribute(value) || parser.parseRParen())
    return failure();
  if (value)
    state.attributes.set(word, value);
  return success(bool(value));
}

/// Clauses up to `outs`, a region if there is one, and the types of the results.
ParseResult parseStructured(OpAsmParser &parser, OperationState &state) {
  if (parser.parseOptionalAttrDict(state.attributes))
    return failure();
  for (StringRef word; word != "outs";)
    if (parser.parseKeyword(&word) || parseClause(parser, state, word))
      return failure();
  if (succeeded(parser.parseOptionalColon()))
    return parser.parseTypeList(state.types);
  return failure(parser.parseRegion(*state.addRegion()) || parser.parseArrow() || parser.parseTypeList(state.types));
}

/// Operands, and results of the same types.
ParseResult parseBarrier(OpAsmParser &parser, OperationState &state) {
  if (parseOperands(parser, state))
    return failure();
  state.addTypes(ValueRange(state.operands).getTypes());
  return success();
}

template <typename Self> struct OpenDialect : Dialect {
  explicit OpenDialect(MLIRContext *context) : Dialect(Self::getDialectNamespace(), context, TypeID::get<Self>()) {
    allowUnknownOperations();
  }
};

struct LinalgExtDialect : OpenDialect<LinalgExtDialect> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(LinalgExtDialect)
  using OpenDialect::OpenDialect;
  static constexpr StringLiteral getDialectNamespace() { return "iree_linalg_ext"; }

  std::optional<ParseOpHook> getParseOperationHook(StringRef name) const override {
    return name == "iree_linalg_ext.yield" ? ParseOpHook(parseOperands) : ParseOpHook(parseStructured);
  }
};

struct UtilDialect : OpenDialect<UtilDialect> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(UtilDialect)
  using OpenDialect::OpenDialect;
  static constexpr StringLiteral getDialectNamespace() { return "util"; }

  std::optional<ParseOpHook> getParseOperationHook(StringRef name) const override {
    return name == "util.optimization_barrier" ? std::optional(ParseOpHook(parseBarrier)) : std::nullopt;
  }
};
} // namespace

void mindLoadIreeDialects(MlirContext context) { unwrap(context)->loadDialect<LinalgExtDialect, UtilDialect>(); }
