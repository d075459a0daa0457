#include "Subgraph.h"

#include "KernelShapes.h"
#include "OpWriter.h"
#include "Quantized.h"

#include "rocmlir/Core/Target.h"

#include "mlir/Rock/KernelAttrs.h"
#include "mlir/Rock/SumAttrs.h"

#include <algorithm>
#include <cmath>

using namespace rocmlir;
using namespace rocmlir::model;

namespace {

class Writer : OpWriter {
public:
  Writer(mlir::MLIRContext &context, TensorGraph &graph, const Formats &formats,
         const Packing *packing)
      : OpWriter(context), graph(graph), formats(formats), buffers(formats.buffers),
        packing(packing) {
    context.loadDialect<mlir::func::FuncDialect, mlir::migraphx::MIGraphXDialect>();
    subgraph.module = mlir::ModuleOp::create(builder.getLoc());
    builder.setInsertionPointToEnd(subgraph.module->getBody());
    function = mlir::func::FuncOp::create(builder, "kernel", builder.getFunctionType({}, {}));
    builder.setInsertionPointToEnd(function.addEntryBlock());
  }

  Subgraph run(Value root) {
    Values results = formats.runSums.contains(root) ? formats.runSums.at(root) : Values();
    results.push_back(root);
    Values computed, all, inMemory;
    for (Value result : results)
      computed.push_back(formats.storedAs.contains(result) ? formats.storedAs.at(result) : result);
    Values region = listRegion(computed, results, inMemory);
    all = region;
    llvm::append_range(all, inMemory);
    llvm::append_range(inMemory, results);
    shapes.emplace(graph.symbols, all, inMemory, packing,
                   std::ranges::none_of(
                       inMemory, [&](Value value) { return formats.rowStrides.contains(value); }));
    for (Value node : region)
      byOp[node->op].push_back(node);
    for (Value node : region)
      values[node] = write(node);

    std::vector<mlir::Value> returned;
    for (auto [result, value] : llvm::zip_equal(results, computed)) {
      returned.push_back(
          reshape(convert(values[value], buffers.at(result)), shapes->getInMemory(result)).value);
      returned.back().setType(withRowStride(result, returned.back().getType()));
    }
    mlir::func::ReturnOp::create(builder, returned);
    function.setType(builder.getFunctionType(function.getArgumentTypes(),
                                             mlir::ValueRange(returned).getTypes()));
    if (shapes->needsOffsets())
      addOffsets();
    for (auto [index, result] : llvm::enumerate(results)) {
      if (shapes->isPacked(result))
        function.setResultAttr(index, mlir::rock::packedAttrName, builder.getUnitAttr());
      subgraph.arguments.push_back({result, buffers.at(result)});
    }
    if (results.size() > 1) {
      function->setAttr(mlir::rock::reproducibleAttrName, builder.getUnitAttr());
      // A merge would compute each result apart.
      function->setAttr(mlir::rock::partsAttrName, builder.getI64IntegerAttr(1));
    }
    name(root);
    declareSizes();
    return std::move(subgraph);
  }

private:
  /// The nodes of the kernel, each after its operands. Their order follows from their graph alone,
  /// so that equal layers give equal text. Appends what they read to `inMemory`.
  Values listRegion(const Values &computed, const Values &results, Values &inMemory) const {
    Values region;
    std::set<Value> seen;
    std::vector<std::pair<Value, bool>> pending;
    for (Value value : llvm::reverse(computed))
      pending.emplace_back(value, false);
    while (!pending.empty()) {
      auto [node, hasOperands] = pending.back();
      pending.pop_back();
      if (hasOperands) {
        region.push_back(node);
      } else if (node->isConstant ||
                 (buffers.contains(node) && !llvm::is_contained(results, node))) {
        inMemory.push_back(node);
      } else if (seen.insert(node).second) {
        pending.emplace_back(node, true);
        for (Value operand : llvm::reverse(node->operands))
          pending.emplace_back(operand, false);
      }
    }
    return region;
  }

  void addOffsets() {
    const Symbols &symbols = graph.symbols;
    mlir::NamedAttrList names;
    auto add = [&](llvm::StringRef role, int symbol) {
      shapes->use(symbols.getPrime(symbol));
      names.set(role, builder.getStringAttr(symbols.sizes.list[symbol].name));
    };
    add("sequences", packing->sequences);
    add("tokens", packing->tokens);
    if (!shapes->isMerged())
      add("length", packing->length);
    Type type = packing->offsets->type;
    subgraph.arguments.push_back({packing->offsets, type});
    (void)function.insertArgument(
        function.getNumArguments(), getType({symbols.getPrime(packing->sequences)}, type),
        builder.getDictionaryAttr(builder.getNamedAttr(mlir::rock::offsetsAttrName,
                                                       names.getDictionary(builder.getContext()))),
        builder.getLoc());
  }

  void declareSizes() {
    mlir::rock::Sizes sizes;
    for (int symbol : shapes->getSymbols()) {
      subgraph.symbols.push_back(symbol);
      mlir::rock::Size &size = sizes.list.emplace_back(graph.symbols.sizes.list[symbol]);
      constexpr int64_t likely = 128;
      size.least = 0;
      size.likely = std::min(likely, size.most);
    }
    if (!sizes.empty())
      sizes.write(function);
  }

  void name(Value root) {
    const Values &dots = byOp[Op::Dot];
    Value anchor = root;
    std::string kind = "pointwise";
    Integers size = root->shape;
    if (!dots.empty()) {
      anchor = dots.front();
      kind = dots.size() > 1 ? "attention" : byOp[Op::Windows].empty() ? "gemm" : "conv";
      size = anchor->shape;
      if (anchor->operands[1]->rank() == 2)
        size = {anchor->size() / size.back(), size.back()};
      size.push_back(anchor->operands[0]->shape.back());
    } else {
      for (auto [op, word] :
           {std::pair(Op::Gather, "gather"), {Op::Reduce, "reduce"}, {Op::Softmax, "softmax"}}) {
        if (byOp[op].empty())
          continue;
        kind = anchor == root ? word : kind + "_" + word;
        anchor = byOp[op].front();
      }
    }
    size = shapes->get(size);
    if (!graph.symbols.isFixed(size))
      std::erase(size, 1);
    subgraph.name = kind + "_";
    for (auto [axis, length] : llvm::enumerate(size)) {
      mlir::rock::Sizes::Factors factors = graph.symbols.sizes.factor(length);
      subgraph.name +=
          (axis ? "x" : "") +
          (factors.coefficient > 1 || factors.sizes.empty() ? std::to_string(factors.coefficient)
                                                            : "") +
          std::string(factors.sizes.size(), 'N');
    }
    if (size.empty())
      subgraph.name += formatShape(size);
    subgraph.label = anchor->label;
  }

  /// `dense`, with the strides that `value` has in memory.
  mlir::Type withRowStride(Value value, mlir::Type dense) {
    auto stride = formats.rowStrides.find(value);
    if (stride == formats.rowStrides.end())
      return dense;
    auto type = cast<mlir::migraphx::MIXRShapedType>(dense);
    Integers padded = type.getShape().vec();
    padded.back() = shapes->use(stride->second);
    return mlir::migraphx::MIXRShapedType::get(builder.getContext(), type.getShape(),
                                               getRowMajorStrides(padded), type.getElementType());
  }

  Operand argument(Storage storage) { return argument(storage, storage.value); }

  Operand argument(Storage storage, Value seenAs) {
    mlir::Type type =
        withRowStride(storage.value, getType(shapes->getInMemory(seenAs), storage.type));
    return reshape({findArgument(storage, type), storage.type}, shapes->get(seenAs->shape));
  }

  mlir::Value findArgument(Storage storage, mlir::Type type) {
    std::vector<Storage> &arguments = subgraph.arguments;
    unsigned index = std::ranges::find(arguments, storage) - arguments.begin();
    if (index == arguments.size()) {
      arguments.push_back(storage);
      (void)function.insertArgument(index, type, {}, builder.getLoc());
      if (formats.rowStrides.contains(storage.value))
        function.setArgAttr(index, mlir::rock::paddedRowsAttrName, builder.getUnitAttr());
      if (shapes->isPacked(storage.value))
        function.setArgAttr(index, mlir::rock::packedAttrName, builder.getUnitAttr());
      if (storage.value->isConstant)
        function.setArgAttr(index, mlir::rock::constantAttrName, builder.getUnitAttr());
      if (storage.type == f16 && formats.mayBeTiny.contains(storage.value))
        function.setArgAttr(index, mlir::rock::keepSubnormalsAttrName, builder.getUnitAttr());
    }
    return function.getArgument(index);
  }

  Integers shapeOf(Value value) { return shapes->get(value->shape); }

  /// In the type that it has so far. A constant is stored as `constantType`.
  Operand get(Value value, Type constantType) {
    if (auto found = values.find(value); found != values.end())
      return found->second;
    if (!value->isConstant)
      return argument({value, buffers.at(value)});
    if (value->op == Op::Broadcast)
      return broadcast(get(value->operands[0], constantType), shapeOf(value));
    if (value->size() == 1)
      return reshape(literal(*evaluate(value)), shapeOf(value));
    return argument({value, value->is("round") ? value->precision : constantType});
  }

  /// A number that differs from layer to layer is read from memory, so that they share a kernel.
  Operand getParameter(Value value, const Integers &shape) {
    bool isInMemory = value->getScalar().value_or(0) != 0;
    return broadcast(isInMemory ? argument({value, value->type}) : getAs(value, value->type),
                     shape);
  }

  /// Nothing for a zero of 0.
  std::optional<Operand> getZero(Value zero, const Integers &shape) {
    return zero->getScalar() == 0 ? std::nullopt : std::optional(getParameter(zero, shape));
  }

  /// The dialect has no integers of 4 bits, so it sees pairs of them as bytes.
  Operand unpack(Storage nibbles) {
    Type byte = nibbles.value->type;
    int64_t count = nibbles.value->size();
    Operand pairs{findArgument(nibbles, getType({count / 2}, byte)), byte};
    return reshape(emit("unpack", {pairs}, {count}, byte, number("axis", 0)), nibbles.value->shape);
  }

  /// Quantised weights stay so in memory, with a scale and a zero for each block of a row.
  Operand getWeights(Value value, Type type) {
    std::optional<BlockedWeights> weights =
        type->bits > 8 ? findBlockedWeights(graph, value) : std::nullopt;
    if (!weights)
      return getAs(value, type);
    Integers blocks = weights->codes->shape;
    Storage storage{weights->codes, weights->storedType};
    Operand codes = storage.type->bits == 4 ? unpack(storage) : argument(storage);
    Operand numbers = dequantize(codes, getParameter(weights->scale, blocks), weights->zero);
    return reshape(convert(numbers, type), value->shape);
  }

  Operand dequantize(const Operand &codes, const Operand &scale, Value zero) {
    Operand steps = convert(codes, f32);
    std::optional<Operand> offset = getZero(zero, codes.shape());
    return apply("mul", offset ? apply("sub", steps, *offset) : steps, scale);
  }

  Operand writeQuantize(Value node) {
    Integers shape = shapeOf(node);
    Operand value = broadcast(getAs(node->operands[0], f32), shape);
    Operand steps = apply(node->is(roughQuantize) ? "mul" : "div", value,
                          getParameter(node->operands[1], shape));
    return encode(steps, getZero(node->operands[2], shape), node->type);
  }

  Operand getAs(Value value, Type type) { return convert(get(value, type), type); }

  /// Weights are stored N x K, so that both operands are contiguous along K.
  Operand getRightMatrix(Value value, Type matrixType) {
    if (!value->isConstant)
      return getAs(value, matrixType);
    if (value->op == Op::Broadcast)
      return broadcast(getRightMatrix(value->operands[0], matrixType), shapeOf(value));
    return swapLastAxes(getWeights(graph.swapLastAxes(value), matrixType));
  }

  Type getMatrixType(Value dot, size_t side) const {
    return dot->multipliesCodes() ? dot->operands[side]->type : formats.getOperandType(dot);
  }

  Type getProductType(Value dot) const {
    return dot->multipliesCodes() ? dot->type : formats.getOperandType(dot);
  }

  Operand writeDot(Value node) {
    Value rows = node->operands[0];
    Operand left = getAs(rows, getMatrixType(node, 0));
    Operand right = getRightMatrix(node->operands[1], getMatrixType(node, 1));
    if (rows->op == Op::Windows)
      return convert(convolve(Windows::decode(rows->parameters), left, right, getProductType(node)),
                     node->type);
    Integers shape = shapeOf(node);
    // Attention's two products must have one batch, so its rows merge only if both can. An open
    // number of queries has to stay an axis of its own.
    auto isShared = [](Value dot) { return dot->operands[1]->rank() == 2; };
    bool mergesRows = byOp[Op::Dot].size() == 1 || (std::ranges::all_of(byOp[Op::Dot], isShared) &&
                                                    graph.symbols.isFixed(node->shape.end()[-2]));
    if (isShared(node) && !mergesRows) {
      Integers batched = shape;
      batched.end()[-2] = left.shape().back();
      right = broadcast(right, batched);
    } else if (right.shape().size() == 2) {
      shape = {multiplyAll(shape) / shape.back(), shape.back()};
      left = reshape(left, {shape[0], left.shape().back()});
    }
    Operand product = emit(node->multipliesCodes() ? "quant_dot" : "dot", {left, right}, shape,
                           getProductType(node));
    return reshape(convert(product, node->type), shapeOf(node));
  }

  Operand writePointwise(Value node) {
    if (node->is("quantize") || node->is(roughQuantize))
      return writeQuantize(node);
    Value first = node->operands[0];
    std::vector<Operand> operands{broadcast(getAs(first, first->type), shapeOf(node))};
    if (node->is("dequantize"))
      return dequantize(operands[0], getParameter(node->operands[1], shapeOf(node)),
                        node->operands[2]);
    bool takesParameters = node->is("saturate");
    for (Value operand : llvm::drop_begin(node->operands))
      operands.push_back(takesParameters ? getParameter(operand, shapeOf(node))
                                         : broadcast(getAs(operand, operand->type), shapeOf(node)));
    if (node->is("saturate"))
      return saturate(operands[0], operands[1], operands[2]);
    // Storing it is what rounds a value.
    if (node->is("convert") || node->is("round"))
      return convert(operands[0], node->type);
    return convert(emit(node->name, operands, shapeOf(node), operands.back().type), node->type);
  }

  Operand writeSlice(Value node, const Operand &source) {
    Integers ends = node->parameters;
    std::ranges::transform(ends, shapeOf(node), ends.begin(), std::plus());
    return emit(
        "slice", {source}, shapeOf(node), source.type,
        {list("axes", iota(node->rank())), list("ends", ends), list("starts", node->parameters)});
  }

  Operand writeGather(Value node) {
    Value data = node->operands[0], indices = node->operands[1];
    Operand table = get(data, formats.getOperandType(node));
    return emit("gather", {table, getAs(indices, indices->type)}, shapeOf(node), table.type,
                number("axis", node->axis()));
  }

  Operand writeSoftmax(Value node) {
    Operand scores = getAs(node->operands[0], f32);
    Operand result = emit("softmax", {scores}, shapeOf(node), f32, number("axis", node->axis()));
    // An attention kernel always gives zeros for a row that is all minus infinity.
    if (!byOp[Op::Dot].empty())
      return result;
    auto replace = [&](const Operand &test, double value) {
      return emit("where", {convert(test, boolean), fill(value, shapeOf(node)), result},
                  shapeOf(node), f32);
    };
    if (node->parameters[1])
      return replace(emit("isnan", {result}, shapeOf(node), f32), 0);
    Integers reduced = shapeOf(node);
    reduced[node->axis()] = 1;
    Operand largest = emit("reduce_max", {scores}, reduced, f32, list("axes", {node->axis()}));
    return replace(emit("equal",
                        {broadcast(largest, shapeOf(node)), fill(-INFINITY, shapeOf(node))},
                        shapeOf(node), f32),
                   NAN);
  }

  Operand writeLengths(Value node) {
    std::map<std::vector<int>, Tensor> coefficients;
    for (auto [index, element] : llvm::enumerate(node->lengths))
      for (const auto &[symbols, coefficient] : element.terms)
        coefficients.try_emplace(symbols, Tensor::zeros(node->type, node->shape))
            .first->second.setInteger(int64_t(index), coefficient);
    std::optional<Operand> sum;
    for (const auto &[symbols, factors] : coefficients) {
      Operand term = getAs(graph.constant(factors), node->type);
      for (int symbol : symbols) {
        mlir::NamedAttribute standIn{
            "value", builder.getI64IntegerAttr(shapes->use(graph.symbols.getPrime(symbol)))};
        term = emit("mul", {term, emit("length", {}, node->shape, node->type, standIn)},
                    node->shape, node->type);
      }
      sum = sum ? emit("add", {*sum, term}, node->shape, node->type) : term;
    }
    return *sum;
  }

  Operand write(Value node) {
    if (node->op == Op::Lengths)
      return writeLengths(node);
    if (node->op == Op::Positions)
      return emit("iota", {}, shapeOf(node), i32);
    Value source = node->operands[0];
    switch (node->op) {
    case Op::Recast:
      return argument({source, buffers.at(source)}, node);
    case Op::Reshape:
      return reshape(get(source, source->type), shapeOf(node));
    case Op::Transpose:
      return transpose(get(source, source->type), node->parameters);
    case Op::Slice:
      return writeSlice(node, get(source, source->type));
    case Op::Broadcast:
      return broadcast(get(source, source->type), shapeOf(node));
    case Op::Swap:
      return swapHalves(get(source, source->type), node->parameters[0]);
    case Op::Windows:
      // Its Dot takes the windows.
      return get(source, source->type);
    case Op::Gather:
      return writeGather(node);
    case Op::Reduce:
      return emit(node->name, {getAs(source, node->type)}, shapeOf(node), node->type,
                  list("axes", node->parameters));
    case Op::Softmax:
      return writeSoftmax(node);
    case Op::Dot:
      return writeDot(node);
    default:
      return writePointwise(node);
    }
  }

  mlir::func::FuncOp function;
  TensorGraph &graph;
  const Formats &formats;
  const std::map<Value, Type> &buffers;
  const Packing *packing;
  std::optional<KernelShapes> shapes;
  Subgraph subgraph;
  std::map<Op, Values> byOp;
  std::map<Value, Operand> values;
};

} // namespace

std::string Subgraph::print() const {
  std::string text;
  llvm::raw_string_ostream stream(text);
  module.get().print(stream);
  return text;
}

void Subgraph::makeKernel(const std::string &uniqueName, const ModelOptions &options) {
  auto function = cast<mlir::func::FuncOp>(module->getBody()->front());
  mlir::Builder builder(function);
  function.setName(uniqueName);
  function->setAttr(mlir::rock::archAttrName, builder.getStringAttr(options.arch));
  if (Result<Target> target = parseTarget(options.arch); target && options.computeUnits) {
    // A partition of a chip has its share of the chiplets.
    int64_t chiplets = llvm::divideNearest(options.computeUnits * target->chip->chiplets,
                                           target->chip->computeUnits);
    function->setAttr(mlir::rock::numCUAttrName, builder.getI64IntegerAttr(options.computeUnits));
    function->setAttr(
        mlir::rock::numChipletsAttrName,
        builder.getI64IntegerAttr(std::clamp<int64_t>(chiplets, 1, target->chip->chiplets)));
  }
  function->setAttr(mlir::rock::kernelAttrName, builder.getStringAttr("mixr"));
}

Subgraph model::writeSubgraph(mlir::MLIRContext &context, TensorGraph &graph, Value root,
                              const Formats &formats, const Packing *packing) {
  return Writer(context, graph, formats, packing).run(root);
}
