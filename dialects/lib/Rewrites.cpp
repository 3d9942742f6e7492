// Canonicalization and inlining. Neither changes a bit, and what loses its reader gets a `keep` if it can fail.

#include "Mind/Ops.h"

#include "mlir/IR/Matchers.h"
#include "mlir/IR/PatternMatch.h"
#include "mlir/Interfaces/FunctionInterfaces.h"
#include "mlir/Transforms/InliningUtils.h"
#include "mlir/Transforms/RegionUtils.h"

using namespace mlir;
using namespace mind;

namespace {
template <typename Op>
Operation *make(OpBuilder &builder, Location at, ValueRange operands, TypeRange results,
                ArrayRef<NamedAttribute> attributes = {}) {
  return builder.create(OperationState(at, Op::getOperationName(), operands, results, attributes));
}

/// A cast to the same element type, which makes a type less static.
Operation *widening(OpBuilder &builder, Value value, Type type) {
  NamedAttribute dtype = builder.getNamedAttr("dtype", TypeAttr::get(cast<ShapedType>(type).getElementType()));
  return make<CastOp>(builder, value.getLoc(), value, type, dtype);
}

Value widen(OpBuilder &builder, Value value, Type type) {
  return value.getType() == type ? value : widening(builder, value, type)->getResult(0);
}

void replace(PatternRewriter &rewriter, Operation *op, ValueRange values) {
  SmallVector<Value> widened;
  for (auto [value, type] : llvm::zip(values, op->getResultTypes()))
    widened.push_back(widen(rewriter, value, type));
  rewriter.replaceOp(op, widened);
}

bool isEntry(Operation *op) {
  auto function = dyn_cast_if_present<FunctionOpInterface>(op);
  return function && function.isPublic();
}

bool followsRules(Operation *op) { return op && op->hasTrait<OpTrait::FollowsRules>(); }

/// The nearest values behind `values` whose computation may fail. The arguments of an entry are always computed.
SetVector<Value> fallibleSources(ValueRange values) {
  SetVector<Value> reached(values.begin(), values.end()), sources;
  for (size_t next = 0; next < reached.size(); ++next) {
    Value value = reached[next];
    Operation *op = value.getDefiningOp();
    if (followsRules(op) && isMemoryEffectFree(op) && !mayFail(op))
      reached.insert(op->operand_begin(), op->operand_end());
    else if (op || !value.getParentBlock()->isEntryBlock() || !isEntry(value.getParentBlock()->getParentOp()))
      sources.insert(value);
  }
  return sources;
}

void keepChecks(OpBuilder &builder, Location at, ValueRange values) {
  for (Value source : fallibleSources(values))
    make<KeepOp>(builder, at, source, {});
}

void keepCaptured(OpBuilder &builder, Region &region) {
  SetVector<Value> captured;
  getUsedValuesDefinedAbove(region, captured);
  keepChecks(builder, region.getLoc(), captured.getArrayRef());
}

std::optional<APInt> decided(Value scalar) {
  DenseIntElementsAttr elements;
  return matchPattern(scalar, m_Constant(&elements)) ? std::optional(*elements.begin()) : std::nullopt;
}

/// What a folder cannot do, since it adds no ops: `a[i] * 0` becomes 0 and a `keep` of `a[i]`.
struct KnownResult : OpTraitRewritePattern<OpTrait::FollowsRules> {
  using OpTraitRewritePattern::OpTraitRewritePattern;

  LogicalResult matchAndRewrite(Operation *op, PatternRewriter &rewriter) const override {
    SmallVector<Attribute> constants(op->getNumOperands());
    for (auto [operand, constant] : llvm::zip(op->getOperands(), constants))
      matchPattern(operand, m_Constant(&constant));
    OpFoldResult known = knownResult(op, constants);
    if (!known)
      return failure();
    auto value = dyn_cast<Value>(known);
    SmallVector<Value> dropped(op->getOperands());
    llvm::erase(dropped, value);
    keepChecks(rewriter, op->getLoc(), dropped);
    if (!value) {
      Type type = op->getResult(0).getType();
      value = op->getDialect()->materializeConstant(rewriter, cast<Attribute>(known), type, op->getLoc())->getResult(0);
    }
    rewriter.replaceOp(op, value);
    return success();
  }
};

LogicalResult settleKeep(KeepOp keep, PatternRewriter &rewriter) {
  if (fallibleSources(keep.getX()).contains(keep.getX()))
    return failure();
  keepChecks(rewriter, keep.getLoc(), keep.getX());
  rewriter.eraseOp(keep);
  return success();
}

LogicalResult dropTrueAssertion(AssertOp assertion, PatternRewriter &rewriter) {
  std::optional<APInt> holds = decided(assertion.getCondition());
  if (!holds || holds->isZero())
    return failure();
  keepChecks(rewriter, assertion.getLoc(), assertion.getValues());
  rewriter.eraseOp(assertion);
  return success();
}

LogicalResult takeBranch(IfOp branch, PatternRewriter &rewriter) {
  std::optional<APInt> holds = decided(branch.getCondition());
  if (!holds)
    return failure();
  keepCaptured(rewriter, branch->getRegion(!holds->isZero()));
  Block &taken = branch->getRegion(holds->isZero()).front();
  Operation *yield = taken.getTerminator();
  rewriter.inlineBlockBefore(&taken, branch);
  replace(rewriter, branch, yield->getOperands());
  rewriter.eraseOp(yield);
  return success();
}

LogicalResult dropEmptyLoop(ForOp loop, PatternRewriter &rewriter) {
  std::optional<APInt> start = decided(loop.getStart()), end = decided(loop.getEnd());
  if (!start || !end || start->slt(*end))
    return failure();
  keepCaptured(rewriter, loop.getStep());
  // A value that only the body read was needed for as long as the loop stood.
  for (auto [initial, result] : llvm::zip(loop.getInitial(), loop.getResults()))
    if (result.use_empty())
      keepChecks(rewriter, loop.getLoc(), initial);
  replace(rewriter, loop, loop.getInitial());
  return success();
}

/// `neg(neg(x))` and `not(not(x))`.
template <typename Op> LogicalResult cancelPair(Op outer, PatternRewriter &rewriter) {
  auto inner = outer.getX().template getDefiningOp<Op>();
  if (!inner)
    return failure();
  replace(rewriter, outer, inner.getX());
  return success();
}

LogicalResult joinTransposes(TransposeOp outer, PatternRewriter &rewriter) {
  auto inner = outer.getX().getDefiningOp<TransposeOp>();
  if (!inner)
    return failure();
  auto joined = llvm::map_to_vector(outer.getPermutation(), [&](int64_t axis) { return inner.getPermutation()[axis]; });
  rewriter.modifyOpInPlace(outer, [&] {
    outer.setPermutation(joined);
    outer.getXMutable().assign(inner.getX());
  });
  return success();
}

LogicalResult joinReshapes(ReshapeOp outer, PatternRewriter &rewriter) {
  auto inner = outer.getX().getDefiningOp<ReshapeOp>();
  if (!inner || mayFail(inner) || mayFail(outer))
    return failure();
  rewriter.modifyOpInPlace(outer, [&] { outer.getXMutable().assign(inner.getX()); });
  return success();
}

struct Inliner : DialectInlinerInterface {
  using DialectInlinerInterface::DialectInlinerInterface;
  using DialectInlinerInterface::handleTerminator;

  bool isLegalToInline(Operation *, Operation *, bool) const final { return true; }
  bool isLegalToInline(Region *, Region *source, bool, IRMapping &) const final { return source->hasOneBlock(); }
  bool isLegalToInline(Operation *op, Region *, bool, IRMapping &) const final {
    return !isa<ReturnOp>(op) || op->getParentRegion()->hasOneBlock();
  }

  void handleTerminator(Operation *terminator, ValueRange results) const final {
    OpBuilder builder(terminator);
    for (auto [result, returned] : llvm::zip(results, terminator->getOperands()))
      result.replaceAllUsesWith(widen(builder, returned, result.getType()));
  }

  Operation *materializeCallConversion(OpBuilder &builder, Value value, Type type, Location) const final {
    return widening(builder, value, type);
  }

  /// The call has held on to an entry's arguments, whether that reads them or not.
  void processInlinedCallBlocks(Operation *call, iterator_range<Region::iterator> blocks) const final {
    if (!isEntry(cast<CallOp>(call).resolveCallable()))
      return;
    OpBuilder builder = OpBuilder::atBlockBegin(&*blocks.begin());
    keepChecks(builder, call->getLoc(), call->getOperands());
  }
};
} // namespace

Operation *MindDialect::materializeConstant(OpBuilder &builder, Attribute value, Type type, Location at) {
  auto elements = dyn_cast<ElementsAttr>(value);
  if (!elements || elements.getType() != type)
    return nullptr;
  return make<ConstOp>(builder, at, {}, type, builder.getNamedAttr("value", value));
}

void MindDialect::getCanonicalizationPatterns(RewritePatternSet &patterns) const {
  patterns.add<KnownResult>(getContext());
  patterns.add(settleKeep).add(dropTrueAssertion).add(takeBranch).add(dropEmptyLoop);
  patterns.add(cancelPair<NegOp>).add(cancelPair<NotOp>).add(joinTransposes).add(joinReshapes);
}

void MindDialect::addInliner() { addInterfaces<Inliner>(); }
