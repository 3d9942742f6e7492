// Asks the IR's rules about an op. They are in Rust, and take plain data, so that a plugin needs no more than they.

#include "Mind/Dialect.h"

#include "mlir/IR/BuiltinAttributes.h"
#include "mlir/IR/BuiltinTypes.h"

#include <deque>

using namespace mlir;

// src/mlir/dialect/rules.rs declares the same for Rust.
namespace mind::plain {
template <typename T> struct List {
  const T *first = nullptr;
  size_t length = 0;
};

struct Value {
  List<char> dtype;
  List<int64_t> extents;
  /// The position of the first operand that is the same value.
  size_t id;
  bool isConstant;
  List<char> bytes;
};

/// A number is a list of one, a flag a list of none, and a list of strings as many zeros.
struct Attribute {
  List<char> name;
  List<int64_t> numbers;
  List<char> dtype;
};

struct Op {
  List<char> name;
  List<Attribute> attributes;
  List<Value> operands, results;
};

using Receive = void (*)(List<char> bytes, std::string *into);
constexpr intptr_t Unknown = -2, Constant = -1;

extern "C" {
/// Gives a message unless the rule holds.
bool mindRuleHolds(const Op *op, Receive receive, std::string *message);
bool mindMayFail(const Op *op);
/// The position of an operand, `Unknown`, or `Constant` with its bytes.
intptr_t mindKnownResult(const Op *op, Receive receive, std::string *bytes);
}
} // namespace mind::plain

using namespace mind;

namespace {
/// No rule folds more, and a splat would have to be written out.
constexpr int64_t MaxConstantElements = 1024;

template <typename Items> plain::List<typename Items::value_type> list(const Items &items) {
  return {items.data(), items.size()};
}

void receive(plain::List<char> bytes, std::string *into) { into->assign(bytes.first, bytes.length); }

/// An op as plain data, with the memory that this points to.
class Description {
public:
  Description(Operation *op, ArrayRef<Attribute> constants = {}) {
    for (NamedAttribute attribute : op->getAttrDictionary())
      attributes.push_back(describe(attribute));
    llvm::SmallDenseMap<Value, size_t> ids;
    for (auto [position, operand] : llvm::enumerate(op->getOperands())) {
      size_t id = ids.try_emplace(operand, position).first->second;
      operands.push_back(describe(operand.getType(), id, constants.empty() ? Attribute() : constants[position]));
    }
    for (Type type : op->getResultTypes())
      results.push_back(describe(type, 0, {}));
    whole = {list(op->getName().stripDialect()), list(attributes), list(operands), list(results)};
  }

  plain::Op whole;

private:
  plain::List<char> keep(std::string text) { return list(texts.emplace_back(std::move(text))); }

  plain::List<char> dtype(Type type) {
    if (type.isInteger(1))
      return keep("bool");
    std::string name;
    llvm::raw_string_ostream(name) << type;
    return keep(type.isUnsignedInteger() ? "u" + name.substr(2) : name);
  }

  plain::Attribute describe(NamedAttribute named) {
    plain::Attribute described = {list(named.getName().getValue()), {}, {}};
    if (auto type = dyn_cast<TypeAttr>(named.getValue()))
      described.dtype = dtype(type.getValue());
    else if (auto array = dyn_cast<DenseI64ArrayAttr>(named.getValue()))
      described.numbers = list(array.asArrayRef());
    else if (auto number = dyn_cast<IntegerAttr>(named.getValue()); number && number.getType().isSignlessInteger(64))
      described.numbers = list(numbers.emplace_back(1, number.getInt()));
    else if (auto strings = dyn_cast<ArrayAttr>(named.getValue()))
      described.numbers = list(numbers.emplace_back(strings.size(), 0));
    return described;
  }

  plain::Value describe(Type type, size_t id, Attribute constant) {
    auto tensor = cast<RankedTensorType>(type);
    plain::Value described = {dtype(tensor.getElementType()), list(tensor.getShape()), id, false, {}};
    auto elements = dyn_cast_if_present<DenseIntOrFPElementsAttr>(constant);
    if (!elements || elements.getNumElements() > MaxConstantElements)
      return described;
    std::string bytes;
    if (tensor.getElementType().isInteger(1))
      for (bool element : elements.getValues<bool>())
        bytes.push_back(element);
    else
      for (int64_t copies = elements.isSplat() ? elements.getNumElements() : 1; copies > 0; --copies)
        bytes.append(elements.getRawData().data(), elements.getRawData().size());
    described.isConstant = true;
    described.bytes = keep(std::move(bytes));
    return described;
  }

  std::deque<std::string> texts;
  std::deque<std::vector<int64_t>> numbers;
  std::vector<plain::Attribute> attributes;
  std::vector<plain::Value> operands, results;
};
} // namespace

LogicalResult mind::verifyRule(Operation *op) {
  if (cast<MindDialect>(op->getDialect())->host.serve)
    return askHost(MindVerifyOp, op);
  std::string message;
  // ODS has checked all there is to a constant.
  if (op->hasTrait<OpTrait::ConstantLike>())
    return success();
  Description description(op);
  return plain::mindRuleHolds(&description.whole, receive, &message) ? success() : op->emitError(message);
}

bool mind::mayFail(Operation *op) {
  if (op->hasTrait<OpTrait::ConstantLike>())
    return false;
  Description description(op);
  return plain::mindMayFail(&description.whole);
}

OpFoldResult mind::knownResult(Operation *op, ArrayRef<Attribute> constants) {
  if (op->getNumResults() != 1 || op->hasTrait<OpTrait::ConstantLike>())
    return {};
  std::string bytes;
  Description description(op, constants);
  intptr_t known = plain::mindKnownResult(&description.whole, receive, &bytes);
  auto type = cast<RankedTensorType>(op->getResult(0).getType());
  if (known == plain::Unknown)
    return {};
  if (known != plain::Constant)
    return op->getOperand(known);
  if (type.getElementType().isInteger(1))
    return DenseElementsAttr::get(type, SmallVector<bool>(bytes.begin(), bytes.end()));
  return DenseElementsAttr::getFromRawBuffer(type, ArrayRef(bytes.data(), bytes.size()));
}

LogicalResult mind::fold(Operation *op, ArrayRef<Attribute> constants, SmallVectorImpl<OpFoldResult> &results) {
  OpFoldResult known = knownResult(op, constants);
  if (!known)
    return failure();
  for (auto [operand, constant] : llvm::zip(op->getOperands(), constants))
    if (!constant && known != OpFoldResult(operand))
      return failure();
  results.push_back(known);
  return success();
}
