// Judges a constant mask by its values, one row at a time, however it is computed.

#include "Masks.h"

#include "rocmlir/Support/Floats.h"

#include <cmath>

using namespace mlir;

namespace rocmlir::frontend {
namespace {

using Row = std::vector<double>;
using Function = double (*)(double, double, double);

/// Null for an operation that masks are not made of. Integers are exact as long as they stay in
/// their type's range, which `evaluate` checks.
Function getFunction(const Node &node) {
  using enum Opcode;
  bool logic = node.type.isInteger(1);
  const std::pair<Opcode, Function> table[] = {
      {Cast, [](double x, double, double) { return x; }},
      {Convert, [](double x, double, double) { return x; }},
      {Neg, [](double x, double, double) { return -x; }},
      {Add, [](double x, double y, double) { return x + y; }},
      {Sub, [](double x, double y, double) { return x - y; }},
      {Mul, [](double x, double y, double) { return x * y; }},
      {Less, [](double x, double y, double) -> double { return x < y; }},
      {Equal, [](double x, double y, double) -> double { return x == y; }},
      {Not, [](double x, double, double) { return 1 - x; }},
      {And, logic ? +[](double x, double y, double) { return x * y; } : nullptr},
      {Or, logic ? +[](double x, double y, double) { return std::max(x, y); } : nullptr},
      {Xor, logic ? +[](double x, double y, double) -> double { return x != y; } : nullptr},
      {Select, [](double test, double x, double y) { return test != 0 ? x : y; }}};
  for (auto [opcode, function] : table)
    if (node.is(opcode))
      return function;
  return nullptr;
}

bool canEvaluate(Scalar node) {
  if (node->type.isFloat() && !isWideFloat(node->type))
    return false;
  return node->reads(Source::Literal) || node->is(Opcode::Constant) || node->is(Opcode::Ramp) ||
         getFunction(*node);
}

void fillPositions(const IndexMap &map, int64_t start, Row &row) {
  const Stage &stage = map.getStages().front();
  bool hasOneStride = map.getStages().size() == 1 && !stage.digits.empty() &&
                      stage.digits.back().size % std::ssize(row) == 0;
  int64_t origin = map(start);
  for (int64_t j = 0; j < std::ssize(row); ++j)
    row[j] = hasOneStride ? origin + j * stage.digits.back().stride : map(start + j);
}

/// Replaces positions by the literal's elements. Masks have long runs, so each run is decoded once.
void lookUp(const Source &source, Row &row) {
  unsigned width = source.type.getIntOrFloatBitWidth();
  const char *data = source.literal.getRawData().data();
  std::optional<uint64_t> known;
  double decoded = 0;
  for (double &element : row) {
    uint64_t bits = 0;
    std::memcpy(&bits, data + int64_t(element) * (width / 8), width / 8);
    if (bits != known) {
      APInt number(width, *(known = bits));
      auto real = dyn_cast<FloatType>(source.type);
      decoded = real ? toDouble(APFloat(real.getFloatSemantics(), number))
                     : number.roundToDouble(source.type.isSignedInteger());
    }
    element = decoded;
  }
}

/// Whether every element is a number of `type` as it stands. If so, it does not matter how wide
/// the kernel's arithmetic is or where it rounds.
bool isRepresentable(const Row &row, Type type) {
  double known = 0;
  for (double element : row) {
    if (element == known)
      continue;
    known = element;
    if (type.isFloat()) {
      if (roundTo(type, element, /*saturate=*/true) != element)
        return false;
      continue;
    }
    int bits = std::min(type.getIntOrFloatBitWidth(), 52u) - type.isSignedInteger();
    double limit = std::ldexp(1, bits);
    if (element != std::trunc(element) || element >= limit ||
        element < (type.isSignedInteger() ? -limit : 0))
      return false;
  }
  return true;
}

bool evaluate(const SetVector<Scalar> &nodes, int64_t start, DenseMap<Scalar, Row> &rows) {
  for (Scalar node : nodes) {
    Row &row = rows[node];
    if (node->is(Opcode::Constant)) {
      llvm::fill(row, *getConstant(node));
    } else if (node->operands.empty()) {
      fillPositions(node->map, start, row);
      if (node->source)
        lookUp(*node->source, row);
    } else {
      auto operand = [&](size_t n) -> Row & {
        return rows[node->operands[std::min(n, node->operands.size() - 1)]];
      };
      Function function = getFunction(*node);
      for (auto [result, x, y, z] : llvm::zip(row, operand(0), operand(1), operand(2)))
        result = function(x, y, z);
    }
    bool isExact = node->type.isInteger(1) || (node->operands.empty() && !node->type.isInteger(64));
    if (!isExact && !isRepresentable(row, node->type))
      return false;
  }
  return true;
}

} // namespace

std::optional<Triangle> findTriangle(ScalarGraph &graph, Scalar value, double marker,
                                     ScoreShape shape) {
  SetVector<Scalar> nodes = listNodes(value);
  if (!graph.isFixed(shape.queries) || !graph.isFixed(shape.keys) ||
      !llvm::all_of(nodes, canEvaluate))
    return std::nullopt;
  if (graph.isConstantAlong(value, 1, shape.batch, shape.queries * shape.keys))
    shape.batch = 1;
  DenseMap<Scalar, Row> rows;
  for (Scalar node : nodes)
    rows[node].resize(shape.keys);

  int64_t offset = 0, zeros = 0;
  for (int64_t row = 0; row < shape.rows(); ++row) {
    if (!evaluate(nodes, row * shape.keys, rows))
      return std::nullopt;
    const Row &values = rows[value];
    int64_t lastVisible = shape.keys - 1;
    while (lastVisible >= 0 && values[lastVisible] == marker)
      --lastVisible;
    offset = std::max(offset, lastVisible - row % shape.queries);
    if (offset >= shape.keys - 1)
      return std::nullopt;
    zeros += llvm::count(values, 0);
  }
  int64_t visible = 0;
  for (int64_t query = 0; query < shape.queries; ++query)
    visible += std::min(query + offset + 1, shape.keys);
  return Triangle{offset, zeros == visible * shape.batch};
}

} // namespace rocmlir::frontend
