#include "FoldNorms.h"

#include "Bounds.h"

#include "mlir/Rock/SumAttrs.h"

#include <algorithm>
#include <bit>
#include <cfloat>
#include <cmath>

using namespace rocmlir;
using namespace rocmlir::model;

namespace {

/// The columns of one partial sum. Most tiles hold whole runs of these.
constexpr int64_t runLength = 32;
/// A row whose variance is a smaller share of its mean square counts as constant. That is more than
/// f32 can lose by cancellation, and takes a mean of 1024 deviations, where f16 has lost the row.
constexpr double leastVariance = 0x1p-20;

struct Norm {
  Value input;
  /// Constants with an element for each column. `bias` is null if there is none.
  Value gain, bias;
  bool subtractsMean;
  /// The scale is the inverse root of `factor` times the sum of the squares, plus `epsilon`.
  double factor, epsilon;
};

bool isMeanOfRows(Value mean, Value rows) {
  if (!mean->is("mul") && !mean->is("div"))
    return false;
  Value sum = mean->operands[0];
  auto count = double(rows->shape.back());
  return sum->is("reduce_sum") && sum->operands[0] == rows && sum->axis() == rows->rank() - 1 &&
         mean->operands[1]->getScalar() == float(mean->is("div") ? count : 1 / count);
}

std::optional<Norm> matchNorm(TensorGraph &graph, Value value) {
  Integers shape = value->shape;
  if (value->type != f32 || shape.size() < 2 || !graph.symbols.isFixed(shape.back()))
    return std::nullopt;
  auto takeRow = [&](std::string_view name) -> Value {
    Value row = value->is(name) ? value->operands[1] : nullptr;
    if (!row || !row->isConstant || row->size() != row->shape.back())
      return nullptr;
    value = value->operands[0];
    return graph.broadcast(graph.reshape(row, {row->size()}), {shape.back()});
  };
  Value bias = takeRow("add"), gain = takeRow("mul");
  std::optional<SumOfSquares> sum = matchNormalization(value);
  if (!sum || value->shape != shape || sum->axis != value->rank() - 1)
    return std::nullopt;
  Value centered = sum->root, square = value->operands[value->operands[0] == centered]->operands[0];
  bool subtractsMean =
      centered->is("sub") && isMeanOfRows(centered->operands[1], centered->operands[0]);
  double epsilon = square->is("add") ? *square->operands[1]->getScalar() : 0;
  // Without an epsilon a row of zeros gives NaN, and padding must stay finite.
  if (epsilon < FLT_MIN)
    return std::nullopt;
  return Norm{subtractsMean ? centered->operands[0] : centered,
              gain ? gain : graph.broadcast(graph.scalar(1), {shape.back()}),
              bias,
              subtractsMean,
              sum->factor,
              epsilon};
}

/// To the digits of `type`, but not to its range.
float keepDigits(float value, Type type) {
  auto bits = std::bit_cast<uint32_t>(value);
  int dropped = f32->mantissaBits - type->mantissaBits;
  uint32_t rest = (1u << dropped) - 1;
  return std::bit_cast<float>((bits + rest / 2 + (bits >> dropped & 1)) & ~rest);
}

/// With the weights as the kernel has them, in `type`, so that a large mean cancels.
Tensor multiplyRow(const Tensor &row, const Tensor &weights, Type type) {
  int64_t columns = weights.shape.back();
  std::vector<double> sums(columns);
  std::vector<float> line(columns);
  for (int64_t k = 0; k < row.size(); ++k) {
    std::memcpy(line.data(), &weights.bytes[k * columns * sizeof(float)], columns * sizeof(float));
    double factor = row.getReal(k);
    for (int64_t n = 0; n < columns; ++n)
      sums[n] += factor * keepDigits(line[n], type);
  }
  Tensor product = Tensor::zeros(f32, {columns});
  for (int64_t n = 0; n < columns; ++n)
    product.setReal(n, sums[n]);
  return product;
}

Value skipReshape(Value value) { return value->op == Op::Reshape ? value->operands[0] : value; }

class Folder {
public:
  Folder(TensorGraph &graph, const Values &roots, Partition &cut, Formats &formats,
         Packing *packing)
      : graph(graph), roots(roots), cut(cut), formats(formats), packing(packing) {
    for (Value root : cut.stored)
      kernels[root] = listKernel(root);
  }

  void run(IsWorthFolding isWorthFolding) {
    for (Value value : cut.stored)
      if (std::optional<Norm> norm = matchNorm(graph, value); norm && suits(value, *norm))
        if (std::optional<double> lift = chooseLift(*norm);
            lift && isWorthFolding(norm->input, measureReaders(value)))
          fold(value, *norm, *lift);
    std::erase_if(cut.stored, [&](Value value) { return folded.contains(value); });
    for (Value root : cut.stored)
      rewriteKernel(root);
  }

private:
  struct Kernel {
    /// Oldest first.
    Values nodes;
    std::set<Value> inputs;
    /// Its only product, if that has one right matrix.
    Value gemm = nullptr;
    /// The rows and columns of that product are those of all that follows from it.
    bool keepsRows = true;
    bool pairsColumns = false;
  };

  struct Folded {
    /// Its `gain` is what the input is stored times.
    Norm norm;
    /// For each row. `mean` is null in an RMS norm.
    Value mean, scale;
  };

  Value getComputed(Value root) const {
    return formats.storedAs.contains(root) ? formats.storedAs.at(root) : root;
  }

  Kernel listKernel(Value root) const {
    Kernel kernel;
    std::set<Value> seen;
    for (Values pending{getComputed(root)}; !pending.empty();) {
      Value node = pending.back();
      pending.pop_back();
      if (node != root && formats.buffers.contains(node)) {
        kernel.inputs.insert(node);
      } else if (!node->isLeaf() && seen.insert(node).second) {
        kernel.nodes.push_back(node);
        llvm::append_range(pending, node->operands);
      }
    }
    std::ranges::sort(kernel.nodes, {}, &Node::id);
    auto dot = std::ranges::find(kernel.nodes, Op::Dot, &Node::op);
    if (std::ranges::count(kernel.nodes, Op::Dot, &Node::op) != 1 ||
        (*dot)->operands[1]->rank() != 2 || (*dot)->operands[0]->op == Op::Windows)
      return kernel;
    kernel.gemm = *dot;
    std::set<Value> following{*dot};
    for (Value node : kernel.nodes) {
      if (std::ranges::none_of(node->operands,
                               [&](Value each) { return following.contains(each); }))
        continue;
      following.insert(node);
      kernel.pairsColumns |= node->op == Op::Swap || node->op == Op::Slice;
      kernel.keepsRows &= node->op != Op::Transpose && node->op != Op::Swap && node->rank() > 0 &&
                          node->shape.back() == kernel.gemm->shape.back();
    }
    return kernel;
  }

  bool multipliesByWeights(Value dot, Type type) const {
    return dot->op == Op::Dot && dot->operands[1]->isConstant &&
           formats.getOperandType(dot) == type;
  }

  /// Whether `kernel` uses `value` only as its left matrix, and element by element after that.
  bool canNormalize(const Kernel &kernel, Value value) const {
    // An epilogue cannot both pair columns and reduce rows.
    return kernel.gemm && !kernel.pairsColumns &&
           std::ranges::all_of(kernel.nodes, [&](Value node) {
             return std::ranges::all_of(node->operands, [&](Value operand) {
               if (skipReshape(operand) != value)
                 return true;
               return operand->rank() > 0 && operand->shape.back() == value->shape.back() &&
                      (node->op == Op::Reshape ||
                       multipliesByWeights(node, formats.buffers.at(value)) ||
                       (node->op == Op::Pointwise && node->shape == operand->shape &&
                        kernel.keepsRows));
             });
           });
  }

  /// Only an input that is stored in 16 bits will do. The sums are in f32, so their cancellation
  /// then costs far less than that rounding does.
  bool suits(Value value, const Norm &norm) const {
    Value input = norm.input;
    Type type = formats.buffers.at(value);
    auto isPlainHalf = [&](Value each) {
      return kernels.contains(each) && formats.buffers.at(each) == type &&
             !llvm::is_contained(roots, each) &&
             (type == bf16 || (type == f16 && !formats.mayBeTiny.contains(each)));
    };
    int64_t columns = value->shape.back();
    if (!isPlainHalf(value) || !isPlainHalf(input) || mayOverflow(value) || mayOverflow(input) ||
        columns % runLength || columns < 2 * runLength ||
        columns / runLength > mlir::rock::longestRowReduction ||
        (packing && packing->packed.contains(value) != packing->packed.contains(input)) ||
        kernels.at(value).inputs != std::set{input} || !kernels.at(input).gemm ||
        !kernels.at(input).keepsRows)
      return false;
    return std::ranges::all_of(kernels, [&](const auto &entry) {
      const auto &[root, kernel] = entry;
      return root == value || (!kernel.inputs.contains(input) &&
                               (!kernel.inputs.contains(value) || canNormalize(kernel, value)));
    });
  }

  bool mayOverflow(Value value) const { return formats.storedAs.contains(value); }

  double measureReaders(Value value) const {
    int64_t columns = 0;
    for (const auto &[root, kernel] : kernels)
      columns += kernel.inputs.contains(value) ? kernel.gemm->shape.back() : 0;
    return double(columns) / double(value->shape.back());
  }

  /// A power of two for the gain, so that the input times both fits f16 and stays clear of its
  /// subnormals. Nothing if the gain is too uneven for that.
  std::optional<double> chooseLift(const Norm &norm) {
    std::shared_ptr<const Tensor> gain = evaluate(norm.gain);
    std::vector<double> magnitudes;
    for (int64_t i = 0; i < gain->size(); ++i)
      magnitudes.push_back(std::abs(gain->getReal(i)));
    if (!std::ranges::all_of(magnitudes, [](double each) { return std::isfinite(each); }))
      return std::nullopt;
    std::ranges::sort(magnitudes);
    double median = magnitudes[magnitudes.size() / 2];
    if (median < FLT_MIN)
      return std::nullopt;
    // Factors of at most 1 keep whatever fitted before.
    double lift = std::exp2(-std::ceil(std::log2(magnitudes.back())));
    if (formats.buffers.at(norm.input) == bf16)
      return lift;
    double reach = bounds.getLargest(graph.pointwise("mul", {norm.input, norm.gain}));
    double least = *std::ranges::lower_bound(magnitudes, FLT_MIN);
    while (least * lift < 1 && 2 * lift * reach < largestHalf * 0.9)
      lift *= 2;
    // A large lift makes up for a small input, and the norm's own result would fare no better.
    constexpr double leastTypicalGain = 0x1p-5, leastGain = 0x1p-8;
    bool keepsDigits = median * lift >= leastTypicalGain &&
                       (least * lift >= leastGain || lift * smallForHalf >= 1);
    return keepsDigits ? std::optional(lift) : std::nullopt;
  }

  Value sumRuns(Value terms) {
    Integers shape = terms->shape;
    shape.back() /= runLength;
    Integers runs = shape;
    runs.push_back(runLength);
    return graph.reshape(graph.reduce("reduce_sum", graph.reshape(terms, runs), terms->rank()),
                         shape);
  }

  /// The sum of each row of `terms`, from parts that the kernel of `input` stores.
  Value sumRows(Value input, Value terms) {
    Value parts = sumRuns(terms);
    formats.runSums[input].push_back(parts);
    formats.buffers[parts] = f32;
    if (packing && packing->packed.contains(input))
      packing->packed.insert(parts);
    return graph.reduce("reduce_sum", parts, parts->rank() - 1);
  }

  void fold(Value value, Norm norm, double lift) {
    graph.imitate(value);
    Value input = norm.input, mean = nullptr, isConstant = graph.scalar(0, boolean);
    Value squares = sumRows(input, graph.pointwise("mul", {input, input}));
    if (norm.subtractsMean) {
      Value sum = sumRows(input, input), noise = graph.pointwise("mul", squares, leastVariance);
      mean = graph.pointwise("mul", sum, 1 / double(input->shape.back()));
      squares = graph.pointwise("sub", {squares, graph.pointwise("mul", {mean, sum})});
      isConstant = graph.pointwise("less", {squares, noise});
    }
    Value variance =
        graph.pointwise("add", graph.pointwise("mul", squares, norm.factor), norm.epsilon);
    Value scale = graph.pointwise("mul", graph.pointwise("rsqrt", {variance}), 1 / lift);
    norm.gain = graph.pointwise("mul", norm.gain, lift);
    folded[value] = {norm, mean, graph.pointwise("where", {isConstant, graph.scalar(0), scale})};
    gains[input] = norm.gain;
  }

  /// Finishes the norm in `rows`, for whose columns its gain and bias are `gain` and `bias`.
  Value normalize(const Folded &norm, Value rows, Value gain, Value bias) {
    Integers shape = rows->shape;
    shape.back() = 1;
    if (norm.mean)
      rows = graph.pointwise(
          "sub", {rows, graph.pointwise("mul", {graph.reshape(norm.mean, shape), gain})});
    rows = graph.pointwise("mul", {rows, graph.reshape(norm.scale, shape)});
    return bias ? graph.pointwise("add", {rows, bias}) : rows;
  }

  Value multiplyFolded(Value dot, const Folded &source) {
    const Norm &norm = source.norm;
    Value product = graph.dot(graph.reshape(norm.input, dot->operands[0]->shape), dot->operands[1]);
    Type type = formats.narrowOperands[product] = formats.getOperandType(dot);
    std::shared_ptr<const Tensor> weights = evaluate(dot->operands[1]);
    auto multiply = [&](Value row) {
      return row ? graph.constant(multiplyRow(*evaluate(row), *weights, type)) : nullptr;
    };
    return normalize(source, product, multiply(source.mean ? norm.gain : nullptr),
                     multiply(norm.bias));
  }

  /// `node` with other operands. A bias that meets a folded one joins it.
  Value rebuild(Value node, const Values &operands) {
    auto addsConstant = [](Value sum) { return sum->is("add") && sum->operands[1]->isConstant; };
    if (addsConstant(node) && node->operands[0]->op == Op::Dot && addsConstant(operands[0]))
      return graph.pointwise("add",
                             {operands[0]->operands[0],
                              graph.pointwise("add", {operands[0]->operands[1], operands[1]})});
    return graph.rebuild(node, operands);
  }

  void rewriteKernel(Value root) {
    const Kernel &kernel = kernels.at(root);
    std::map<Value, Value> done;
    auto get = [&](Value value) { return done.contains(value) ? done[value] : value; };
    for (Value node : kernel.nodes) {
      graph.imitate(node);
      if (auto source = folded.find(skipReshape(node->operands[0]));
          node->op == Op::Dot && source != folded.end()) {
        done[node] = multiplyFolded(node, source->second);
        continue;
      }
      Values operands = node->operands;
      for (Value &operand : operands) {
        auto source = folded.find(operand);
        const Norm *norm = source == folded.end() ? nullptr : &source->second.norm;
        operand =
            norm ? normalize(source->second, norm->input, norm->gain, norm->bias) : get(operand);
      }
      done[node] = rebuild(node, operands);
    }
    Value computed = get(getComputed(root));
    if (gains.contains(root)) {
      const Values &sums = formats.runSums.at(root);
      formats.storedAs[sums[0]] = sumRuns(graph.pointwise("mul", {computed, computed}));
      if (sums.size() > 1)
        formats.storedAs[sums[1]] = sumRuns(computed);
      computed = graph.pointwise("mul", {computed, gains[root]});
    }
    if (computed != root)
      formats.storedAs[root] = computed;
  }

  TensorGraph &graph;
  const Values &roots;
  Partition &cut;
  Formats &formats;
  Packing *packing;
  Bounds bounds;
  std::map<Value, Kernel> kernels;
  /// By the norm's result, and by its input.
  std::map<Value, Folded> folded;
  std::map<Value, Value> gains;
};

} // namespace

void model::foldNorms(TensorGraph &graph, const Values &roots, Partition &cut, Formats &formats,
                      Packing *packing, IsWorthFolding isWorthFolding) {
  Folder(graph, roots, cut, formats, packing).run(isWorthFolding);
}
