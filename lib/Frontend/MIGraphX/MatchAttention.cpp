// Recognises attention from what it computes. Because views live in the leaves of expressions, the
// reshapes, broadcasts and transposes between its steps need no cases of their own.

#include "MatchAttention.h"
#include "RowShifts.h"

#include <cmath>

using namespace mlir;

namespace rocmlir::frontend {
namespace {

using enum Opcode;

struct Quotient {
  Scalar numerator, denominator;
};

/// x / y or x * (1 / y), with the conversions of y left out.
std::optional<Quotient> matchQuotient(Scalar value) {
  if (value->is(Div))
    return Quotient{value->operands[0], skipFloatConversions(value->operands[1])};
  if (value->is(Mul))
    for (int side : {0, 1})
      if (Scalar factor = skipFloatConversions(value->operands[side]);
          factor->is(Div) && getConstant(factor->operands[0]) == 1)
        return Quotient{value->operands[1 - side], skipFloatConversions(factor->operands[1])};
  return std::nullopt;
}

/// log(sum) + maximum in either order, or log(sum) alone with a null maximum.
struct LogSum {
  Scalar sum, maximum;
};

std::optional<LogSum> matchLogSum(Scalar value) {
  auto sumUnder = [](Scalar log) -> Scalar {
    log = skipFloatConversions(log);
    Scalar sum = log->is(Log) ? skipFloatConversions(log->operands[0]) : nullptr;
    return sum && sum->reads(Source::Sum) ? sum : nullptr;
  };
  if (value->is(Log) && sumUnder(value))
    return LogSum{sumUnder(value), nullptr};
  if (value->is(Add))
    for (int side : {0, 1})
      if (Scalar sum = sumUnder(value->operands[side]))
        return LogSum{sum, skipFloatConversions(value->operands[1 - side])};
  return std::nullopt;
}

/// Null if `values` read `source` through no view or through several.
Scalar findOnlyRead(ArrayRef<Scalar> values, const Source *source) {
  Scalar found = nullptr;
  for (Scalar value : values)
    for (Scalar node : listNodes(value))
      if (node->source == source) {
        if (found && found != node)
          return nullptr;
        found = node;
      }
  return found;
}

/// The product of `shape` that equals `product` seen through `map`. Each operand is spread over
/// [G, M, N, K] and viewed like the product. Then one must ignore the column, the other the row.
std::optional<Source> viewProduct(ScalarGraph &g, const Source &product, const IndexMap &map,
                                  Shape shape) {
  if (product.operands.size() != 2)
    return std::nullopt;
  int64_t groups = product.shape[0], m = product.shape[1], n = product.shape[2], k = product.depth;
  int64_t batch = shape[0], rows = shape[1], columns = shape[2];
  IndexMap viewed = map.withInnerAxis(k);
  Scalar a = g.view(product.operands[0], viewed.then(IndexMap::repeat(groups * m, n, k)));
  Scalar b = g.view(product.operands[1],
                    viewed.then(IndexMap::strided({groups, m, n, k}, {k * n, 0, 1, n})));
  for (auto [left, right] : {std::pair(a, b), std::pair(b, a)}) {
    if (!g.isConstantAlong(left, batch * rows, columns, k) ||
        !g.isConstantAlong(right, batch, rows, columns * k))
      continue;
    Source result = product;
    result.shape = shape;
    result.operands = {
        g.view(left, IndexMap::first(batch * rows, columns, k)),
        g.view(right, IndexMap::strided({batch, k, columns}, {rows * columns * k, 1, k}))};
    return result;
  }
  return std::nullopt;
}

/// Each element of a product is stored once, so a slice or a broadcast of it has to become a
/// smaller or a larger product. Digits that repeat it join the batch.
void absorbView(ScalarGraph &g, MutableArrayRef<Scalar> results, const Source *product) {
  Scalar read = findOnlyRead(results, product);
  if (!read || read->map.invert(product->size()))
    return;
  // The spare room keeps digits of different axes apart, and their strides tell the axis.
  int64_t rowStride = 2 * product->shape[2], batchStride = 2 * product->shape[1] * rowStride;
  IndexMap split = read->map.then(IndexMap::strided(product->shape, {batchStride, rowStride, 1}));
  if (split.getStages().size() != 1)
    return;
  const Digits &digits = split.getStages().front().digits;
  Shape shape{1, 1, 1}, order;
  for (int axis : {0, 1, 2})
    for (auto [position, digit] : llvm::enumerate(digits))
      if (axis == (digit.stride % batchStride == 0 ? 0 : digit.stride >= rowStride ? 1 : 2)) {
        shape[axis] *= digit.size;
        order.push_back(position);
      }
  IndexMap toResult = IndexMap::transpose(
      llvm::map_to_vector(digits, [](Digit digit) { return digit.size; }), order);
  std::optional<Source> viewed = viewProduct(g, *product, toResult.then(read->map), shape);
  if (!viewed)
    return;
  Scalar replacement = g.read(g.addSource(*viewed), *toResult.invert(toResult.size()));
  for (Scalar &result : results)
    result = g.rewrite(result, [&](Scalar node) { return node == read ? replacement : nullptr; });
}

/// (E * V) / sum becomes (E / sum) * V wherever the sum is the same along an output row.
Scalar normaliseBeforeProduct(ScalarGraph &g, Scalar result, const Source *product) {
  return g.rewrite(result, [&](Scalar node) -> Scalar {
    std::optional<Quotient> quotient = matchQuotient(node);
    if (!quotient || !quotient->denominator->reads(Source::Sum))
      return nullptr;
    Scalar read = skipFloatConversions(quotient->numerator);
    auto inverse = read->source == product ? read->map.invert(product->size()) : std::nullopt;
    if (!inverse)
      return nullptr;
    int64_t columns = product->shape[2], rows = product->size() / columns;
    Scalar sum = g.view(quotient->denominator, *inverse);
    if (!g.isConstantAlong(sum, rows, columns, 1))
      return nullptr;
    sum = g.view(sum, IndexMap({{rows, columns}, {product->depth, 0}}));
    Source normalised = *product;
    Scalar &weights = normalised.operands[0];
    weights = g.cast(g.apply(Div, {g.cast(weights, sum->type), sum}), weights->type);
    return g.cast(g.read(g.addSource(normalised), read->map), node->type);
  });
}

class ChainMatcher {
public:
  ChainMatcher(ScalarGraph &graph, const Source *first, const Source *second)
      : g(graph), first(first) {
    chain.output = second;
    chain.shape = {second->shape[0], second->shape[1], second->depth};
    chain.headSize = first->depth;
    chain.between = second->operands[0];
    chain.values = second->operands[1];
  }
  Result<Chain> match(MutableArrayRef<Scalar> results);

private:
  Scalar getPerRow(Scalar value) {
    return g.view(value, IndexMap::first(chain.shape.rows(), chain.shape.keys, 1));
  }
  Scalar getReducedRows(Scalar read, Source::Kind kind);
  bool isShiftedByMaximum(Scalar exponent, Scalar &scores, Scalar &maximum);
  void matchSoftmax();
  Scalar replaceLogSumExp(Scalar result);
  bool hasFusibleTypes() const;
  LogicalResult matchFirstProduct();
  void shareHeads();

  ScalarGraph &g;
  const Source *first;
  Chain chain;
  /// Over the rows of the scores: the log-sum-exp is log(sum) + maximum. Null if it is not known.
  LogSum rowStatistics{};
};

/// If `read` is a reduction along the keys that is spread back over them, what it reduces.
Scalar ChainMatcher::getReducedRows(Scalar read, Source::Kind kind) {
  int64_t keys = chain.shape.keys;
  if (!read->reads(kind) || read->source->depth != keys ||
      !g.isConstantAlong(read, chain.shape.rows(), keys, 1))
    return nullptr;
  int64_t inner = read->source->innerSize(), outer = read->source->size() / inner;
  IndexMap axisLast = IndexMap::transpose({outer, keys, inner}, {0, 2, 1});
  return skipFloatConversions(
      g.view(read->source->operands[0], getPerRow(read)->map.withInnerAxis(keys).then(axisLast)));
}

bool ChainMatcher::isShiftedByMaximum(Scalar exponent, Scalar &scores, Scalar &maximum) {
  if (!exponent->is(Sub))
    return false;
  Scalar shift = skipFloatConversions(exponent->operands[1]);
  if (getReducedRows(shift, Source::Max) != skipFloatConversions(exponent->operands[0]))
    return false;
  scores = exponent->operands[0];
  maximum = shift;
  return true;
}

void ChainMatcher::matchSoftmax() {
  Scalar probabilities = skipFloatConversions(chain.between);
  Scalar sum = nullptr, weights = nullptr;
  std::optional<LogSum> logSum;
  if (std::optional<Quotient> quotient = matchQuotient(probabilities)) {
    sum = quotient->denominator;
    weights = getReducedRows(sum, Source::Sum);
    if (weights != skipFloatConversions(quotient->numerator))
      return;
  } else if (probabilities->is(Exp)) {
    // exp(scores - log-sum-exp)
    Scalar difference = skipFloatConversions(probabilities->operands[0]);
    if (difference->is(Sub) &&
        (logSum = matchLogSum(skipFloatConversions(difference->operands[1]))))
      weights = getReducedRows(sum = logSum->sum, Source::Sum);
    probabilities = logSum ? skipFloatConversions(difference->operands[0]) : nullptr;
  }
  if (!weights || !weights->is(Exp))
    return;

  // A softmax is the same whatever is subtracted from a whole row.
  Scalar exponent = skipFloatConversions(weights->operands[0]), scores = exponent,
         maximum = nullptr;
  bool isScaledLate = false;
  if (!isShiftedByMaximum(exponent, scores, maximum) && exponent->is(Mul))
    for (int side : {0, 1})
      if (Scalar scale = exponent->operands[side];
          scale->is(Constant) &&
          isShiftedByMaximum(exponent->operands[1 - side], scores, maximum)) {
        scores = g.apply(Mul, {scores, scale});
        isScaledLate = true;
      }
  if (logSum && (logSum->maximum != maximum || probabilities != skipFloatConversions(scores)))
    return;

  chain.hasSoftmax = true;
  chain.between = dropRowShifts(g, scores, chain.shape);
  if (!isScaledLate && chain.between == scores)
    rowStatistics = {getPerRow(sum), maximum ? getPerRow(maximum) : nullptr};
}

Scalar ChainMatcher::replaceLogSumExp(Scalar result) {
  auto [sum, maximum] = rowStatistics;
  std::optional<IndexMap> toRows = sum ? sum->map.invert(sum->source->size()) : std::nullopt;
  if (!toRows)
    return result;
  return g.rewrite(result, [&](Scalar node) -> Scalar {
    std::optional<LogSum> found = matchLogSum(node);
    if (!found || found->sum->source != sum->source)
      return nullptr;
    IndexMap rows = found->sum->map.then(*toRows);
    if (found->maximum != (maximum ? g.view(maximum, rows) : nullptr))
      return nullptr;
    chain.logSumExp = g.addSource({.kind = Source::LogSumExp,
                                   .loc = sum->source->loc,
                                   .type = g.getF32Type(),
                                   .shape = {chain.shape.batch, chain.shape.queries}});
    return g.cast(g.read(chain.logSumExp, rows), node->type);
  });
}

/// Attention also takes bytes, but only of one type for queries and keys, and no integer values.
bool ChainMatcher::hasFusibleTypes() const {
  auto fits = [&](Type type) {
    return isWideFloat(type) || (chain.hasSoftmax && type.getIntOrFloatBitWidth() == 8);
  };
  Type queries = first->operands[0]->type, values = chain.values->type;
  return fits(queries) && queries == first->operands[1]->type && fits(values) && values.isFloat();
}

/// Moves the view between the two products onto the operands of the first.
LogicalResult ChainMatcher::matchFirstProduct() {
  Scalar read = findOnlyRead(chain.between, first);
  Shape shape{chain.shape.batch, chain.shape.queries, chain.shape.keys};
  std::optional<Source> viewed = read ? viewProduct(g, *first, read->map, shape) : std::nullopt;
  if (!viewed)
    return failure();
  chain.queries = viewed->operands[0];
  chain.keys = viewed->operands[1];
  chain.scores =
      g.addSource({.kind = Source::Scores, .loc = first->loc, .type = first->type, .shape = shape});
  chain.between = g.rewrite(
      chain.between, [&](Scalar node) { return node == read ? g.read(chain.scores) : nullptr; });
  return success();
}

void ChainMatcher::shareHeads() {
  int64_t batch = chain.shape.batch, keySize = chain.shape.keys * chain.headSize;
  int64_t valueSize = chain.shape.keys * chain.output->shape[2];
  SmallVector<std::pair<Scalar, int64_t>> shared{{chain.keys, keySize}, {chain.values, valueSize}};
  for (Scalar bound : {chain.masks.lastKey, chain.masks.prefixOffset, chain.masks.causalQueries})
    if (bound)
      shared.emplace_back(bound, 1);
  int64_t group = countSharedEntries(g, batch, shared);
  if (group == 1)
    return;
  chain.headsQ = chain.output->axis % group == 0 ? chain.output->axis : group;
  chain.headsKV = chain.headsQ / group;
  chain.keys = g.view(chain.keys, IndexMap::first(batch / group, group, keySize));
  chain.values = g.view(chain.values, IndexMap::first(batch / group, group, valueSize));
}

Result<Chain> ChainMatcher::match(MutableArrayRef<Scalar> results) {
  if (!dependsOn(chain.between, Source::Product) || dependsOn(chain.values, Source::Product) ||
      chain.output->operands.size() != 2)
    return fail("two products fit a recipe only if one operand of the second is made "
                "from the first");
  matchSoftmax();
  if (!hasFusibleTypes())
    return fail("no recipe chains two products of these element types");
  for (const Source *source : listSources(chain.between, first))
    if (source->isReduction())
      return fail("the only reductions that fit between two products are those "
                  "of a softmax along the second product's K");
  if (failed(matchFirstProduct()) || dependsOn(chain.between, Source::Product))
    return fail("the views between the two products mix rows and columns of the first");

  for (Scalar &result : results)
    result = replaceLogSumExp(result);
  if (listSources(results, chain.output).contains(first))
    return fail("of two chained products only the second can be returned, and "
                "the log-sum-exp of a softmax between them");
  if (chain.hasSoftmax) {
    chain.between = extractMasks(g, chain.between, chain.shape, chain.masks);
    shareHeads();
  }
  return chain;
}

} // namespace

SmallVector<const Source *> listProducts(ArrayRef<Scalar> results) {
  return llvm::filter_to_vector(
      listSources(results), [](const Source *source) { return source->kind == Source::Product; });
}

Result<std::optional<Chain>> fuseProducts(ScalarGraph &graph, MutableArrayRef<Scalar> results) {
  SmallVector<const Source *> products = listProducts(results);
  if (products.size() == 1 && products[0]->convolution)
    return std::optional<Chain>();
  if (products.size() == 1)
    absorbView(graph, results, products[0]);
  if (products.size() < 2)
    return std::optional<Chain>();
  for (Scalar &result : results)
    result = normaliseBeforeProduct(graph, result, products[1]);
  products = listProducts(results);
  if (products.size() > 2)
    return fail("a recipe holds at most two products, but this kernel has ", products.size());
  Result<Chain> chain = ChainMatcher(graph, products[0], products[1]).match(results);
  if (!chain)
    return chain.failure();
  return std::optional(*chain);
}

Scalar moveScalingBeforeSum(ScalarGraph &graph, Scalar result) {
  Scalar sum = skipFloatConversions(result);
  double factor = 1;
  while (sum->is(Mul) || sum->is(Div)) {
    bool isConstantFirst = sum->is(Mul) && sum->operands[0]->is(Constant);
    std::optional<double> number = getConstant(sum->operands[!isConstantFirst]);
    if (!number)
      return result;
    factor = sum->is(Mul) ? factor * *number : factor / *number;
    sum = skipFloatConversions(sum->operands[isConstantFirst]);
  }
  if (!sum->source || !sum->source->isReduction() || !sum->type.isF32() || result->type.isF64() ||
      !std::isfinite(factor) || (sum->reads(Source::Max) && factor <= 0))
    return result;
  Source scaled = *sum->source;
  Scalar &input = scaled.operands[0];
  scaled.type = result->type;
  if (factor != 1)
    input = graph.apply(Mul, input, factor);
  else if (input->is(Cast) && input->operands[0]->type == scaled.type)
    input = input->operands[0];
  input = graph.cast(input, scaled.type);
  return graph.read(graph.addSource(scaled), sum->map);
}

Scalar attachToProduct(ScalarGraph &graph, Scalar result, int64_t size, const Source *product) {
  if (size != product->size() || dependsOn(result, Source::Product) ||
      dependsOn(result, Source::LogSumExp))
    return result;
  Scalar element = graph.cast(graph.read(product), graph.getF32Type());
  return graph.apply(
      Select, {graph.apply(Less, {element, element}), graph.constant(result->type, 1), result});
}

int64_t countSharedEntries(ScalarGraph &graph, int64_t batch,
                           ArrayRef<std::pair<Scalar, int64_t>> values) {
  int64_t count = 1, rest = batch;
  for (int64_t prime = 2; rest > 1; ++prime) {
    if (prime * prime > rest)
      prime = rest;
    for (; rest % prime == 0; rest /= prime) {
      int64_t more = count * prime;
      if (llvm::all_of(values, [&](auto value) {
            return graph.isConstantAlong(value.first, batch / more, more, value.second);
          }))
        count = more;
    }
  }
  return count;
}

} // namespace rocmlir::frontend
