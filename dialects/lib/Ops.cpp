// The ops, with the syntax and the verifiers that ODS cannot express.

#include "Mind/Ops.h"

#include "mlir/Interfaces/FunctionInterfaces.h"

using namespace mlir;
using namespace mind;

/// `[2, ?]`. Each `?` takes one of the op's last operands.
static ParseResult parseExtents(OpAsmParser &parser, DenseI64ArrayAttr &attribute) {
  SmallVector<int64_t> extents;
  auto parseExtent = [&]() -> ParseResult {
    extents.push_back(ShapedType::kDynamic);
    return succeeded(parser.parseOptionalQuestion()) ? ParseResult(success()) : parser.parseInteger(extents.back());
  };
  if (parser.parseCommaSeparatedList(AsmParser::Delimiter::Square, parseExtent))
    return failure();
  attribute = DenseI64ArrayAttr::get(parser.getContext(), extents);
  return success();
}

static void printExtents(OpAsmPrinter &printer, Operation *, DenseI64ArrayAttr extents) {
  printer << '[';
  llvm::interleaveComma(extents.asArrayRef(), printer, [&](int64_t extent) {
    ShapedType::isDynamic(extent) ? printer << '?' : printer << extent;
  });
  printer << ']';
}

/// `same`, which is stored as an empty array, or `[top, bottom, left, right]`.
static ParseResult parsePadding(OpAsmParser &parser, DenseI64ArrayAttr &attribute) {
  if (failed(parser.parseOptionalKeyword("same")))
    return parseExtents(parser, attribute);
  attribute = DenseI64ArrayAttr::get(parser.getContext(), {});
  return success();
}

static void printPadding(OpAsmPrinter &printer, Operation *op, DenseI64ArrayAttr padding) {
  if (padding.empty())
    printer << "same";
  else
    printExtents(printer, op, padding);
}

/// Whether a value of type `found` may stand where `declared` is expected: it may be more static.
static bool refines(Type found, Type declared) {
  auto own = dyn_cast<RankedTensorType>(found), wanted = dyn_cast<RankedTensorType>(declared);
  auto fits = [](int64_t extent, int64_t bound) { return ShapedType::isDynamic(bound) || extent == bound; };
  return own && wanted && own.getElementType() == wanted.getElementType() && own.getRank() == wanted.getRank() &&
         std::equal(own.getShape().begin(), own.getShape().end(), wanted.getShape().begin(), fits);
}

static LogicalResult verifyFit(Operation *op, StringRef what, TypeRange found, TypeRange declared) {
  if (found.size() == declared.size() && std::equal(found.begin(), found.end(), declared.begin(), refines))
    return success();
  return op->emitOpError() << "expects " << what << " of types (" << declared << "), but has (" << found << ")";
}

static LogicalResult verifyRegion(Region &region, TypeRange params, TypeRange results) {
  Operation *op = region.getParentOp();
  if (TypeRange(region.getArguments()) != params)
    return op->emitOpError() << "expects a region with parameters of types (" << params << ")";
  auto yield = dyn_cast<YieldOp>(region.front().back());
  if (!yield)
    return op->emitOpError("expects its regions to end with 'mind.yield'");
  return verifyFit(yield, "operands", yield->getOperandTypes(), results);
}

static LogicalResult verifyCarried(Operation *loop, ValueRange initial, TypeRange carried) {
  return success(succeeded(verifyFit(loop, "initial values", initial.getTypes(), carried)) &&
                 succeeded(verifyFit(loop, "carried values", carried, loop->getResultTypes())));
}

LogicalResult IfOp::verifyRegions() {
  return success(succeeded(verifyRegion(getThenRegion(), {}, getResultTypes())) &&
                 succeeded(verifyRegion(getElseRegion(), {}, getResultTypes())));
}

LogicalResult ForOp::verifyRegions() {
  TypeRange params(getStep().getArguments());
  if (params.empty() || params.front() != getStart().getType())
    return emitOpError("expects the index as the first parameter of its region");
  return success(succeeded(verifyCarried(*this, getInitial(), params.drop_front())) &&
                 succeeded(verifyRegion(getStep(), params, params.drop_front())));
}

LogicalResult WhileOp::verifyRegions() {
  TypeRange carried(getTest().getArguments());
  SmallVector<Type> condition = {RankedTensorType::get({}, IntegerType::get(getContext(), 1))};
  return success(succeeded(verifyCarried(*this, getInitial(), carried)) &&
                 succeeded(verifyRegion(getTest(), carried, condition)) &&
                 succeeded(verifyRegion(getStep(), carried, carried)));
}

LogicalResult ReturnOp::verify() {
  auto function = dyn_cast_if_present<FunctionOpInterface>((*this)->getParentOp());
  if (!function)
    return emitOpError("expects to end a function");
  return verifyFit(*this, "operands", getValues().getTypes(), function.getResultTypes());
}

LogicalResult CallOp::verifySymbolUses(SymbolTableCollection &symbols) {
  auto function = symbols.lookupNearestSymbolFrom<FunctionOpInterface>(*this, getCalleeAttr());
  if (!function)
    return emitOpError() << "calls " << getCalleeAttr() << ", which is not a function";
  return success(succeeded(verifyFit(*this, "operands", getValues().getTypes(), function.getArgumentTypes())) &&
                 succeeded(verifyFit(*this, "a callee with results", function.getResultTypes(), getResultTypes())));
}

CallInterfaceCallable CallOp::getCallableForCallee() { return getCalleeAttr(); }
void CallOp::setCalleeFromCallable(CallInterfaceCallable callee) {
  setCalleeAttr(cast<FlatSymbolRefAttr>(cast<SymbolRefAttr>(callee)));
}
Operation::operand_range CallOp::getArgOperands() { return getValues(); }
MutableOperandRange CallOp::getArgOperandsMutable() { return getValuesMutable(); }

OpFoldResult ConstOp::fold(FoldAdaptor) { return getValue(); }

#define GET_OP_CLASSES
#include "Ops.cpp.inc"

#include "Dialect.cpp.inc"

void MindDialect::initialize() {
  addOperations<
#define GET_OP_LIST
#include "Ops.cpp.inc"
      >();
  addInliner();
}
