// rock.gemm, rock.attention, rock.gemm_elementwise_gemm and rock.reduce.

#include "RockInterpreter.h"

using namespace mlir;
using namespace rocmlir;
using namespace rocmlir::reference;

/// The interpreter checks an op's types before it runs the op.
static const ElementType &typeOf(Value value) { return **getElementType(value.getType()); }

RockInterpreter::View RockInterpreter::getMatrixView(Value value, bool transposed) const {
  if (!transposed)
    return views.at(value);
  auto [batch, rows, columns] = rock::getMatrixShape(value, transposed);
  const int64_t shape[] = {batch, rows, columns}, strides[] = {rows * columns, 1, rows};
  return makeView(value, makeStridedOffsets(shape, strides));
}

Matrices RockInterpreter::readMatrices(Value value, bool transposed) const {
  auto [batch, rows, columns] = rock::getMatrixShape(value, transposed);
  return {batch, rows, columns, read(getMatrixView(value, transposed))};
}

Matrices RockInterpreter::readOperand(Value value, bool transposed) const {
  Matrices matrices = readMatrices(value, transposed);
  prepareOperand(matrices, typeOf(value), environment.matrixUnit);
  return matrices;
}

void RockInterpreter::store(const View &view, Numbers data, rock::StoreMethod method) const {
  if (method == rock::StoreMethod::Set)
    return write(view, data);
  ScalarFunction combine =
      *findFloatFunction(method == rock::StoreMethod::AtomicAdd ? "addf" : "maximumf");
  if (view.storage->type && !view.storage->type->isFloat())
    combine.accuracy = Accuracy::Exact;
  // One by one, since a view may send many elements to one place. An intermediate starts empty.
  for (size_t i = 0; i < data.size(); ++i) {
    int64_t offset = view.offsets ? (*view.offsets)[i] : i;
    if (offset < 0)
      continue;
    Number earlier = view.storage->data[offset];
    if (view.storage->type)
      view.storage->write(offset, combine(earlier, allowRounding(data[i], *view.storage->type)));
    else
      view.storage->write(offset, std::isnan(earlier.value) ? data[i] : combine(earlier, data[i]));
  }
}

Offsets RockInterpreter::findGroupStarts(Value sizes, int64_t rows) const {
  Offsets starts{0};
  for (Number size : read(sizes))
    starts.push_back(std::clamp(starts.back() + toInteger(size.value), starts.back(), rows));
  return starts;
}

void RockInterpreter::runRowGroups(rock::RowGroupsOp op) {
  Numbers groups(op.getType().getNumElements());
  Offsets starts = findGroupStarts(op.getSizes(), std::ssize(groups));
  for (auto [row, group] : llvm::enumerate(groups))
    group.value = double(llvm::upper_bound(starts, int64_t(row)) - starts.begin() - 1);
  define(op, std::move(groups));
}

static Matrices multiplyGroups(const Matrices &a, const Matrices &b, const Offsets &starts,
                               const ProductOptions &options) {
  auto part = [](const Matrices &whole, int64_t first, int64_t rows) {
    auto begin = whole.data.begin() + first * whole.columns;
    return Matrices{1,
                    rows,
                    whole.columns,
                    {begin, begin + rows * whole.columns},
                    whole.smallestKept,
                    whole.coarseTerms};
  };
  Matrices product{1, a.rows, b.columns};
  for (int64_t group = 0; group < b.batch; ++group)
    if (int64_t rows = starts[group + 1] - starts[group])
      llvm::append_range(
          product.data,
          multiply(part(a, starts[group], rows), part(b, group * b.rows, b.rows), options).data);
  product.data.resize(a.rows * b.columns);
  return product;
}

Numbers RockInterpreter::fitSums(Numbers sums, Value destination) {
  const ElementType &type = typeOf(destination);
  if (type.isFloat() && type.bits >= 16)
    return sums;
  ScalarFunction convert{
      [&](double x, double, double) { return wrapInteger(toInteger(x), type.bits); }};
  if (type.isFloat())
    convert = makeFloatConversion(type);
  for (Number &number : sums)
    number = convert(number);
  return sums;
}

void RockInterpreter::runGemm(rock::GemmOp op) {
  Matrices a = readOperand(op.getA(), op.getATransposed());
  Matrices b = readOperand(op.getB(), op.getBTransposed());
  if (op.getScaleA()) {
    applyScales(a.data, readMatrices(op.getScaleA(), op.getAScaleTransposed()).data);
    applyScales(b.data, readMatrices(op.getScaleB(), op.getBScaleTransposed()).data);
  }
  ProductOptions options{.integers = !typeOf(op.getA()).isFloat()};
  Matrices c = op.getGroupSizes()
                   ? multiplyGroups(a, b, findGroupStarts(op.getGroupSizes(), a.rows), options)
                   : multiply(a, b, options);
  store(getMatrixView(op.getC(), op.getCTransposed()), fitSums(std::move(c.data), op.getC()),
        op.getStoreMethod());
}

void RockInterpreter::applyMasks(rock::AttentionOp op, Matrices &scores) const {
  auto readPerBatch = [&](Value value, int64_t absent) {
    Numbers numbers = value ? read(value) : Numbers{{double(absent)}};
    Offsets perBatch;
    for (int64_t g = 0; g < scores.batch; ++g)
      perBatch.push_back(toInteger(numbers[g * numbers.size() / scores.batch].value));
    return perBatch;
  };
  Offsets lastKeys = readPerBatch(op.getCurrentSeqLen(), scores.columns - 1);
  Offsets prefixes = readPerBatch(op.getPrefixOffset(), 0);
  Offsets causalRows = readPerBatch(op.getCausalQueries(), scores.rows);
  int64_t window = op.getSlidingWindowSize().value_or(0);
  for (int64_t g = 0; g < scores.batch; ++g)
    for (int64_t i = 0; i < scores.rows; ++i) {
      int64_t first = window ? lastKeys[g] - window : 0;
      bool isCausal = op.getCausal() && i < causalRows[g];
      if (isCausal && op.getCausalWindow())
        first = std::max(first, i + prefixes[g] - op.getCausalWindow() + 1);
      int64_t last = isCausal ? std::min(lastKeys[g], i + prefixes[g]) : lastKeys[g];
      std::span<Number> row = scores.row(g * scores.rows + i);
      for (int64_t j = 0; j < scores.columns; ++j)
        if (j < first || j > last)
          row[j] = {-INFINITY};
    }
}

void RockInterpreter::writeMarks(rock::AttentionOp op) const {
  rock::TwoGemmSizes sizes = op.getSizes();
  int64_t splits = op.getSplitKV();
  auto mark = [&](const View &view, int64_t columns, double step) {
    // Marks count in the order [batch, query, split, column].
    const int64_t shape[] = {sizes.g, splits, sizes.m, columns};
    const int64_t strides[] = {sizes.m * splits * columns, columns, splits * columns, 1};
    Numbers marks;
    for (int64_t position : makeStridedOffsets(shape, strides, 1))
      marks.push_back({double(position) * step});
    write(view, marks);
  };
  mark(getMatrixView(op.getOut(), op.getOTransposed()), sizes.o, markStep);
  mark(views.at(op.getLse()), 1, -markStep);
}

/// What a cache holds outside its valid part must never count, even if it is NaN.
static void clearStaleValues(Matrices &values, const Numbers &lastKeys,
                             std::optional<int64_t> window) {
  int64_t count = std::ssize(lastKeys), shared = std::max<int64_t>(1, count / values.batch);
  for (int64_t g = 0; g < values.batch; ++g)
    for (int64_t key = 0; key < values.rows; ++key)
      if (llvm::none_of(ArrayRef(lastKeys).slice(g * count / values.batch, shared),
                        [&](Number last) {
                          return key <= last.value && (!window || key >= last.value - *window);
                        }))
        std::ranges::fill(values.row(g * values.rows + key), Number{});
}

Status RockInterpreter::runAttention(rock::AttentionOp op) {
  if (environment.marksOnly) {
    writeMarks(op);
    return ok();
  }
  Matrices queries = readOperand(op.getQueries(), op.getQTransposed());
  // An exponential would magnify what a coarse sum loses, so no chip may use one here.
  queries.coarseTerms = 0;
  Matrices scores = multiply(queries, readOperand(op.getKeys(), op.getKTransposed()),
                             {.integers = !typeOf(op.getQueries()).isFloat()});
  ROCMLIR_TRY(runRegion(op.getElementwiseBlock(), op.getOtherIns(), scores.data));
  applyMasks(op, scores);
  // A part whose log-sum-exp overflows downwards looks empty, so such a row cannot be merged.
  std::vector<int64_t> lostRows;
  for (int64_t row = 0; op.getSplitKV() > 1 && row < scores.batch * scores.rows; ++row)
    if (llvm::any_of(scores.row(row), [&](Number score) {
          return std::isinf(score.value)
                     ? score.isOverflowed()
                     : std::isinf(typeOf(op.getLse()).round(score.value - score.error));
        }))
      lostRows.push_back(row);
  Numbers lse;
  // Weights in 8 bits would be too coarse, so beside such values they must be as good as bf16.
  const ElementType &valueType = typeOf(op.getValues());
  const ElementType &weightType = valueType.bits < 16 ? **ElementType::get("bf16") : valueType;
  Numbers sinks = op.getSinks() ? read(op.getSinks()) : Numbers();
  for (int64_t row = 0; row < scores.batch * scores.rows; ++row) {
    Numbers weights(scores.row(row).begin(), scores.row(row).end());
    if (!sinks.empty())
      weights.push_back(sinks[row / scores.rows % sinks.size()]);
    lse.push_back(applySoftmax(weights, &weightType));
    std::copy_n(weights.begin(), scores.columns, scores.row(row).begin());
  }
  Matrices values = readOperand(op.getValues(), op.getVTransposed());
  if (op.getCurrentSeqLen())
    clearStaleValues(values, read(op.getCurrentSeqLen()), op.getSlidingWindowSize());
  Matrices out = multiply(scores, values, {.weights = true});
  for (int64_t row : lostRows)
    for (Number &number : out.row(row))
      number = Number::unknown(number.value);

  // All keys go to the first split, which is the form that mergeSplits gives a kernel's result.
  auto addEmptySplits = [&](const Numbers &data, double empty) {
    size_t size = data.size() / out.batch;
    Numbers padded(data.size() * op.getSplitKV(), {empty});
    for (int64_t g = 0; g < out.batch; ++g)
      std::copy_n(&data[g * size], size, &padded[g * op.getSplitKV() * size]);
    return padded;
  };
  write(getMatrixView(op.getOut(), op.getOTransposed()), addEmptySplits(out.data, 0));
  if (op.getLse())
    write(op.getLse(), addEmptySplits(lse, -INFINITY));
  return ok();
}

Status RockInterpreter::runGemmGemm(rock::GemmElementwiseGemmOp op) {
  Matrices middle = multiply(readOperand(op.getA(), op.getATransposed()),
                             readOperand(op.getB(), op.getBTransposed()),
                             {.integers = !typeOf(op.getA()).isFloat()});
  ROCMLIR_TRY(runRegion(op.getElementwiseBlock(), op.getOtherIns(), middle.data));
  prepareOperand(middle, typeOf(op.getC()), environment.matrixUnit);
  Matrices out = multiply(middle, readOperand(op.getC(), op.getCTransposed()), {});
  store(getMatrixView(op.getOut(), op.getOTransposed()), std::move(out.data), op.getStoreMethod());
  return ok();
}

void RockInterpreter::runReduce(rock::ReduceOp op) {
  bool isSum = op.getReduceMethod() == rock::ReduceMethod::Sum;
  Reduction sum = typeOf(op.getIn()).isFloat() ? Reduction::Sum : Reduction::IntegerSum;
  write(op.getOut(), reduce(read(op.getIn()), op.getIn().getType().getShape(), op.getAxisIndex(),
                            isSum ? sum : Reduction::Maximum));
}
