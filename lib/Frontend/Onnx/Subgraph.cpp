#include "Subgraph.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <iomanip>

using namespace rocmlir;
using namespace rocmlir::model;

namespace {

/// An SSA value of the text.
struct Operand {
  std::string name;
  Integers shape;
  Type type;
};

/// The dialect has no rank 0.
Integers withAxis(const Integers &shape) { return shape.empty() ? Integers{1} : shape; }

std::string spell(Type type) {
  if (type == boolean)
    return "si8";
  return (type->kind == ElementType::Kind::Signed ? "s" : "") + std::string(type->name);
}

std::string formatType(const Integers &shape, Type type) {
  return "<" + formatShape(shape) + "x" + spell(type) + ", " +
         formatShape(getRowMajorStrides(shape)) + ">";
}

std::string formatList(std::string_view name, const Integers &values) {
  std::string text = std::string(name) + " = [";
  for (size_t i = 0; i < values.size(); ++i)
    text += (i ? ", " : "") + std::to_string(values[i]);
  return text + "]";
}

class Writer {
public:
  Writer(TensorGraph &graph, const Formats &formats)
      : graph(graph), formats(formats), buffers(formats.buffers) {}

  Subgraph run(Value root) {
    std::map<int64_t, Value> region;
    Value last = formats.marked.contains(root) ? formats.marked.at(root) : root;
    for (Values pending{last}; !pending.empty();) {
      Value node = pending.back();
      pending.pop_back();
      bool isOutside = node->isConstant || (node != root && buffers.contains(node));
      if (!isOutside && region.emplace(node->id, node).second)
        pending.insert(pending.end(), node->operands.begin(), node->operands.end());
    }
    for (const auto &[id, node] : region)
      byOp[node->op].push_back(node);
    for (const auto &[id, node] : region)
      values[node] = write(node);

    Operand result = convert(values[last], buffers.at(root));
    std::string type = "!migraphx.shaped" + formatType(result.shape, result.type);
    subgraph.signature = "(" + subgraph.signature + ") -> " + type;
    subgraph.body += "    return " + result.name + " : " + type + "\n";
    subgraph.arguments.push_back({root, result.type});
    name(root);
    return std::move(subgraph);
  }

private:
  void name(Value root) {
    const Values &dots = byOp[Op::Dot];
    Value anchor = root;
    std::string kind = "pointwise";
    Integers size = root->shape;
    if (!dots.empty()) {
      anchor = dots.front();
      kind = dots.size() > 1 ? "attention" : "gemm";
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
    subgraph.name = kind + "_" + formatShape(size);
    subgraph.label = anchor->label;
  }

  Operand define(const std::string &text, const Integers &shape, Type type) {
    Operand result{"%" + std::to_string(count++), withAxis(shape), type};
    subgraph.body +=
        "    " + result.name + " = migraphx." + text + formatType(result.shape, type) + "\n";
    return result;
  }

  Operand emit(std::string_view op, const std::vector<Operand> &operands, const Integers &shape,
               Type type, const std::string &attributes = "") {
    std::string names, types;
    for (const Operand &operand : operands) {
      names += (names.empty() ? " " : ", ") + operand.name;
      types += (types.empty() ? " : " : ", ") + formatType(operand.shape, operand.type);
    }
    std::string text = std::string(op) + names +
                       (attributes.empty() ? "" : " {" + attributes + "}") + types +
                       (op == "convert" ? " to " : " -> ");
    auto [entry, isNew] = emitted.try_emplace(text + spell(type));
    if (isNew)
      entry->second = define(text, shape, type);
    return entry->second;
  }

  Operand convert(const Operand &value, Type type) {
    if (value.type == type)
      return value;
    // As in ONNX, a float overflows to infinity, where it shows, and an integer wraps.
    bool truncates = value.type->isFloat() && !type->isFloat();
    return emit("convert", {value}, value.shape, type,
                type == boolean ? "target_type = 0 : i64"
                : truncates     ? ""
                                : "saturate = false");
  }

  Operand reshape(const Operand &value, const Integers &shape) {
    if (value.shape == withAxis(shape))
      return value;
    return emit("reshape", {value}, shape, value.type, formatList("dims", withAxis(shape)));
  }

  Operand broadcast(const Operand &value, const Integers &shape) {
    if (value.shape == withAxis(shape))
      return value;
    return emit("multibroadcast", {value}, shape, value.type, formatList("out_lens", shape));
  }

  Operand transpose(const Operand &value, const Integers &permutation, const Integers &shape) {
    return emit("transpose", {value}, shape, value.type, formatList("permutation", permutation));
  }

  Operand literal(const Tensor &tensor) {
    std::ostringstream text;
    text << "literal(dense<";
    if (tensor.type->isFloat())
      text << "0x" << std::hex << std::bit_cast<uint32_t>(float(tensor.getReal(0)));
    else
      text << tensor.getInteger(0);
    text << "> : tensor<1x" << spell(tensor.type) << ">) : ";
    return define(text.str(), {1}, tensor.type);
  }

  Operand argument(Storage storage) {
    std::vector<Storage> &arguments = subgraph.arguments;
    auto index = std::ranges::find(arguments, storage) - arguments.begin();
    Operand operand{"%arg" + std::to_string(index), withAxis(storage.value->shape), storage.type};
    if (index == std::ssize(arguments)) {
      arguments.push_back(storage);
      subgraph.signature += (index ? ", " : "") + operand.name + ": !migraphx.shaped" +
                            formatType(operand.shape, operand.type);
      if (storage.type == f16 && formats.mayBeTiny.contains(storage.value))
        subgraph.signature += " {rock.keep_subnormals}";
    }
    return operand;
  }

  /// In the type that it has so far. A constant is stored as `constantType`.
  Operand get(Value value, Type constantType) {
    if (auto found = values.find(value); found != values.end())
      return found->second;
    if (!value->isConstant)
      return argument({value, buffers.at(value)});
    if (value->op == Op::Broadcast)
      return broadcast(get(value->operands[0], constantType), value->shape);
    if (value->size() == 1)
      return reshape(literal(*evaluate(value)), value->shape);
    return argument({value, constantType});
  }

  Operand getAs(Value value, Type type) { return convert(get(value, type), type); }

  /// Weights are stored N x K, so that both operands are contiguous along K.
  Operand getRightMatrix(Value value, Type matrixType) {
    if (!value->isConstant)
      return getAs(value, matrixType);
    if (value->op == Op::Broadcast)
      return broadcast(getRightMatrix(value->operands[0], matrixType), value->shape);
    Integers permutation = iota(value->rank());
    std::swap(permutation.end()[-2], permutation.back());
    return transpose(getAs(graph.swapLastAxes(value), matrixType), permutation, value->shape);
  }

  Operand writeDot(Value node) {
    Type matrixType = formats.getOperandType(node);
    Operand left = getAs(node->operands[0], matrixType);
    Operand right = getRightMatrix(node->operands[1], matrixType);
    Integers shape = node->shape;
    if (right.shape.size() == 2) {
      shape = {node->size() / shape.back(), shape.back()};
      left = reshape(left, {shape[0], left.shape.back()});
    }
    return reshape(convert(emit("dot", {left, right}, shape, matrixType), f32), node->shape);
  }

  Operand writePointwise(Value node) {
    std::vector<Operand> operands;
    for (Value operand : node->operands)
      operands.push_back(broadcast(getAs(operand, operand->type), node->shape));
    // Storing it is what rounds a value.
    if (node->is("convert") || node->is("round"))
      return convert(operands[0], node->type);
    return convert(emit(node->name, operands, node->shape, operands.back().type), node->type);
  }

  Operand writeSlice(Value node, const Operand &source) {
    Integers ends = node->parameters;
    std::ranges::transform(ends, node->shape, ends.begin(), std::plus());
    return emit("slice", {source}, node->shape, source.type,
                formatList("axes", iota(node->rank())) + ", " + formatList("ends", ends) + ", " +
                    formatList("starts", node->parameters));
  }

  static std::string formatAxis(Value node) {
    return concatenate("axis = ", node->axis(), " : i64");
  }

  Operand writeGather(Value node) {
    Value data = node->operands[0], indices = node->operands[1];
    Operand table = get(data, formats.getOperandType(node));
    return emit("gather", {table, getAs(indices, indices->type)}, node->shape, table.type,
                formatAxis(node));
  }

  Operand writeSoftmax(Value node) {
    Operand scores = getAs(node->operands[0], f32);
    Operand result = emit("softmax", {scores}, node->shape, f32, formatAxis(node));
    // An attention kernel always gives zeros for a row that is all minus infinity.
    if (!byOp[Op::Dot].empty())
      return result;
    auto fill = [&](double value) {
      return broadcast(literal(*graph.scalar(value)->tensor), node->shape);
    };
    auto replace = [&](const Operand &test, double value) {
      return emit("where", {convert(test, boolean), fill(value), result}, node->shape, f32);
    };
    if (node->parameters[1])
      return replace(emit("isnan", {result}, node->shape, f32), 0);
    Integers reduced = node->shape;
    reduced[node->axis()] = 1;
    Operand largest =
        emit("reduce_max", {scores}, reduced, f32, formatList("axes", {node->axis()}));
    return replace(
        emit("equal", {broadcast(largest, node->shape), fill(-INFINITY)}, node->shape, f32), NAN);
  }

  Operand write(Value node) {
    Value source = node->operands[0];
    switch (node->op) {
    case Op::Reshape:
      return reshape(get(source, source->type), node->shape);
    case Op::Transpose:
      return transpose(get(source, source->type), node->parameters, node->shape);
    case Op::Slice:
      return writeSlice(node, get(source, source->type));
    case Op::Broadcast:
      return broadcast(get(source, source->type), node->shape);
    case Op::Gather:
      return writeGather(node);
    case Op::Reduce:
      return emit(node->name, {getAs(source, node->type)}, node->shape, node->type,
                  formatList("axes", node->parameters));
    case Op::Softmax:
      return writeSoftmax(node);
    case Op::Dot:
      return writeDot(node);
    default:
      return writePointwise(node);
    }
  }

  TensorGraph &graph;
  const Formats &formats;
  const std::map<Value, Type> &buffers;
  Subgraph subgraph;
  std::map<Op, Values> byOp;
  std::map<Value, Operand> values;
  std::map<std::string, Operand> emitted;
  int count = 0;
};

} // namespace

std::string Subgraph::formatModule(const std::string &uniqueName, const std::string &arch) const {
  std::ostringstream text;
  text << "module {\n  func.func @" << uniqueName << signature
       << " attributes {rock.arch = " << std::quoted(arch) << ", rock.kernel = \"mixr\"} {\n"
       << body << "  }\n}\n";
  return text.str();
}

Subgraph model::writeSubgraph(TensorGraph &graph, Value root, const Formats &formats) {
  return Writer(graph, formats).run(root);
}
