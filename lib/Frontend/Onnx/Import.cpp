// Binds the model's inputs and walks its nodes, inlining functions and constant branches.

#include "Import.h"

#include <algorithm>
#include <set>

using namespace rocmlir;
using namespace rocmlir::model;

namespace {

constexpr int64_t firstOpset = 11, lastOpset = 28;
constexpr int maxCallDepth = 64;
/// After inlining. A few functions that each call the next twice would otherwise never end.
constexpr int maxNodes = 1'000'000;

/// A value of the ONNX graph. Null if it is an optional one that is left out.
struct Declared {
  Value value = nullptr;
  Type type = nullptr;
  /// Set by a cast to f16 or bf16, whose rounding is put off in case nothing shows it.
  bool isUnrounded = false;
};

using Scope = std::map<std::string, Declared>;

Type getDeclaredType(const Tensor &tensor) {
  return tensor.declared ? tensor.declared : tensor.type;
}

bool isNarrowFloat(Type type) { return type->isFloat() && type->bits == 16; }

/// The narrow type that all the float operands have, or else f32.
Type findPrecision(const std::vector<Declared> &operands) {
  std::set<Type> types;
  for (const Declared &operand : operands)
    if (operand.value && operand.type->isFloat() && operand.type->bits > 8)
      types.insert(operand.type);
  return types.size() == 1 && isNarrowFloat(*types.begin()) ? *types.begin() : f32;
}

/// The type that ONNX gives an operator's first result, if the graph holds it in a wider one.
Type findResultType(const std::string &op, const Call &call,
                    const std::vector<Declared> &operands) {
  static const std::map<std::string, size_t> deciders = {{"Attention", 0},
                                                         {"CastLike", 1},
                                                         {"Dropout", 0},
                                                         {"OneHot", 2},
                                                         {"Pow", 0},
                                                         {"RMSNormalization", 1},
                                                         {"SimplifiedLayerNormalization", 1}};
  if (auto found = deciders.find(op); found != deciders.end() && call.has(found->second))
    return operands[found->second].type;
  if (op == "Cast")
    return getOnnxType(call.getInteger("to"));
  if (op == "DequantizeLinear" && call.getInteger("output_dtype", 0))
    return getOnnxType(call.getInteger("output_dtype"));
  if (call.has(0) && operands[0].type->bits == 4 && findPrecision(operands) == f32)
    return operands[0].type;
  if (auto value = call.attributes.find("value");
      value != call.attributes.end() && value->second.tensor)
    return getDeclaredType(*value->second.tensor);
  return findPrecision(operands);
}

/// Whether that result is a norm's mean or inverse deviation, which are f32.
bool isStatistic(const std::string &op, size_t result) {
  return op.ends_with("LayerNormalization") && !op.ends_with("EmbedLayerNormalization") &&
         (result == 1 || result == 2);
}

const Converters &getConverters() {
  static const Converters converters = [] {
    Converters all = getMathConverters();
    for (auto getMore : {getMovementConverters, getAttentionConverters, getFusedConverters,
                         getConvolutionConverters, getQuantizedConverters})
      all.merge(getMore());
    return all;
  }();
  return converters;
}

template <typename Names>
std::string join(const Names &names, std::string_view quote = "") {
  std::string text;
  for (const std::string &name : names)
    text += concatenate(text.empty() ? "" : ", ", quote, name, quote);
  return text.empty() ? "none" : text;
}

std::string formatAxes(const std::vector<OnnxAxis> &axes) {
  std::vector<std::string> parts;
  for (const auto &[length, symbol] : axes)
    parts.push_back(length ? std::to_string(*length) : symbol.empty() ? "?" : symbol);
  return axes.empty() ? "[]" : "[" + join(parts) + "]";
}

bool isRead(const OnnxGraph &graph, const std::string &name) {
  auto reads = [&](const OnnxNode &node) {
    return llvm::is_contained(node.inputs, name) ||
           llvm::any_of(node.attributes, [&](const auto &entry) {
             return entry.second.graph && isRead(*entry.second.graph, name);
           });
  };
  return std::ranges::count(graph.outputs, name, &OnnxValue::name) > 0 ||
         std::ranges::any_of(graph.nodes, reads);
}

/// Chooses each input's shape from the options, holding equal symbols to equal lengths.
class ShapeResolver {
public:
  ShapeResolver(const OnnxGraph &graph, const ModelOptions &options, bool opensAxes)
      : options(options), opensAxes(opensAxes) {
    std::vector<std::string> names, absent;
    std::set<std::string> symbols;
    for (const OnnxValue &input : graph.inputs) {
      bool isGiven = options.shapes.contains(input.name);
      // An initializer of the same name is the input's default.
      if (!isGiven && graph.initializers.contains(input.name))
        continue;
      inputs.push_back(&input);
      names.push_back(input.name);
      if (!isGiven)
        absent.push_back(input.name);
      for (const OnnxAxis &axis : input.axes.value_or(std::vector<OnnxAxis>()))
        if (!axis.symbol.empty())
          symbols.insert(axis.symbol);
    }
    for (const auto &[name, shape] : options.shapes)
      if (std::ranges::count(names, name) == 0)
        reject("it has no input '", name, "'; its inputs are ", join(names, "'"));
    if (options.needsEveryInput && !absent.empty())
      reject("no --input is given for ", join(absent, "'"));
    for (const auto &[symbol, length] : options.dimensions) {
      if (!symbols.contains(symbol))
        reject("no input has an axis named '", symbol, "'; there are ", join(symbols, "'"));
      bindings[symbol] = {length, "--dim"};
    }
    for (const OnnxValue *input : inputs)
      if (auto given = options.shapes.find(input->name); given != options.shapes.end())
        bind(*input, given->second);
  }

  /// Gives a symbol to each axis that stays open.
  void addSymbols(const OnnxGraph &graph, Symbols &symbols) const {
    std::vector<std::string> names;
    Integers fixed;
    for (const OnnxValue *input : inputs)
      for (const OnnxAxis &axis : listAxes(*input))
        if (axis.length)
          fixed.push_back(*axis.length);
        else if (std::ranges::count(names, axis.symbol) == 0)
          names.push_back(axis.symbol);
    for (const auto &[name, tensor] : graph.initializers)
      llvm::append_range(fixed, tensor->shape);
    symbols.reserve(fixed);
    // Attention's scores have a batch and two lengths, whose stand-ins must fit one type.
    constexpr int64_t mostOfOne = 1 << 20, mostOfSeveral = 1 << 15;
    for (const std::string &name : names)
      symbols.addGiven(name, names.size() == 1 ? mostOfOne : mostOfSeveral);
  }

  Integers getShape(const OnnxValue &input, Symbols &symbols) const {
    Integers shape;
    for (const auto &[length, symbol] : listAxes(input))
      shape.push_back(
          length ? *length : symbols.toLength(symbols.getDefinition(*symbols.sizes.find(symbol))));
    return shape;
  }

  std::vector<const OnnxValue *> inputs;

private:
  /// Each has a length or a name.
  std::vector<OnnxAxis> listAxes(const OnnxValue &input) const {
    std::vector<OnnxAxis> axes;
    if (auto given = options.shapes.find(input.name);
        given != options.shapes.end() && !(opensAxes && input.axes)) {
      for (int64_t length : given->second)
        axes.push_back({length});
      return axes;
    }
    if (!input.axes)
      reject("input '", input.name, "' declares no shape, so it ", needsFixedSizes,
             "; give it with --shape");
    for (auto [length, symbol] : *input.axes) {
      if (!length && bindings.contains(symbol) && !opensAxes)
        length = bindings.at(symbol).length;
      if (!length && options.needsEveryShape && !bindings.contains(symbol) &&
          !options.shapes.contains(input.name))
        reject("the shape ", formatAxes(*input.axes), " of input '", input.name,
               "' is open; give it with --shape, --dim or --input");
      axes.push_back(
          {length, symbol.empty() ? concatenate(input.name, "[", axes.size(), "]") : symbol});
    }
    return axes;
  }

  void bind(const OnnxValue &input, const Integers &shape) {
    if (!input.axes)
      return;
    auto refuse = [&](const auto &...why) {
      reject("input '", input.name, "' is ", formatShape(shape), ", but the model takes ",
             formatAxes(*input.axes), why...);
    };
    if (shape.size() != input.axes->size())
      refuse();
    for (size_t i = 0; i < shape.size(); ++i) {
      const auto &[length, symbol] = (*input.axes)[i];
      if (length && length != shape[i])
        refuse();
      if (symbol.empty())
        continue;
      Binding mine{shape[i], "'" + input.name + "'"};
      const Binding &bound = bindings.try_emplace(symbol, mine).first->second;
      if (bound.length != shape[i])
        refuse(" and ", bound.source, " makes ", symbol, " ", bound.length);
    }
  }

  struct Binding {
    int64_t length;
    std::string source;
  };
  const ModelOptions &options;
  bool opensAxes;
  std::map<std::string, Binding> bindings;
};

class Importer {
public:
  Importer(const OnnxModel &onnx, ImportedModel &model)
      : onnx(onnx), model(model), graph(model.graph) {}

  void checkSupport() const {
    std::set<std::string> ops, visited, types(onnx.missingTypes.begin(), onnx.missingTypes.end());
    findMissing(onnx.graph, ops, visited);
    std::vector<std::string> needs;
    if (onnx.opset < firstOpset || onnx.opset > lastOpset)
      needs.push_back(concatenate("opset ", onnx.opset, " (export it with one from ", firstOpset,
                                  " to ", lastOpset, ")"));
    if (!ops.empty())
      needs.push_back("the operators " + join(ops));
    if (!types.empty())
      needs.push_back("tensors of type " + join(types));
    std::string message;
    for (const std::string &need : needs)
      message += (message.empty() ? "" : "; ") + need;
    if (!needs.empty())
      reject("it needs what is not supported: ", message);
  }

  void run(const ShapeResolver &resolver) {
    Scope scope;
    for (const OnnxValue *input : resolver.inputs) {
      Integers shape = resolver.getShape(*input, graph.symbols);
      if (scope.contains(input->name))
        reject("it has two inputs named '", input->name, "'");
      Type type = getPortType(*input);
      graph.precision = isNarrowFloat(type) ? type : f32;
      scope[input->name] = {graph.input(input->name, getComputeType(type), shape), type};
      model.inputs.push_back({input->name, type, scope[input->name].value});
      if (graph.count(shape) == 0)
        scope[input->name].value = graph.constant(Tensor::zeros(getComputeType(type), shape));
    }
    std::vector<Declared> results = importGraph(onnx.graph, scope, {}, 0);
    if (results.empty())
      reject("it has no output");
    graph.symbols.checkGuesses();
    std::vector<Port> outputs;
    for (size_t i = 0; i < results.size(); ++i) {
      const OnnxValue &output = onnx.graph.outputs[i];
      Value value = results[i].value;
      Type type = output.typeCode ? getPortType(output) : results[i].type;
      if (getComputeType(type) != value->type || type == f64)
        reject("output '", output.name, "' is declared ",
               output.typeCode ? type->name : "with no type", " but is ", value->type->name);
      for (const Port &input : model.inputs)
        if (value->size() == 0 && input.value->size() == 0)
          reject("input '", input.name, "' is empty: its shape is ",
                 formatShape(input.value->shape));
      if (value->size() == 0)
        reject("output '", output.name, "' is empty");
      outputs.push_back({output.name, type, value});
    }
    model.outputs.insert(model.outputs.begin(), outputs.begin(), outputs.end());
    for (Uses uses(model.getResults()); Value node : uses.nodes())
      if (node->type == f64 && !node->isConstant)
        reject("'", node->label,
               "' computes in double, which kernels cannot; export the model with float in its "
               "place");
  }

private:
  static Type getPortType(const OnnxValue &port) try {
    Type type = getOnnxType(port.typeCode);
    if (type->isFloat() && type->bits > 32)
      reject("the element type double is not supported");
    if (type->bits == 4)
      reject("integers of 4 bits are supported only inside a model");
    return type;
  } catch (const ModelError &error) {
    reject("'", port.name, "': ", error.what());
  }

  void findMissing(const OnnxGraph &body, std::set<std::string> &missing,
                   std::set<std::string> &visited) const {
    for (const OnnxNode &node : body.nodes) {
      if (auto function = onnx.functions.find(node.op); function != onnx.functions.end()) {
        if (visited.insert(node.op).second)
          findMissing(function->second.body, missing, visited);
      } else if (node.op != "If" && !converters.contains(node.op)) {
        missing.insert(node.op);
      }
      for (const auto &[name, attribute] : node.attributes)
        if (attribute.graph)
          findMissing(*attribute.graph, missing, visited);
    }
  }

  static Declared find(const Scope &scope, const std::string &name) {
    auto found = scope.find(name);
    if (found == scope.end())
      reject("nothing before it defines the value '", name, "'");
    return found->second;
  }

  std::vector<Declared> importGraph(const OnnxGraph &body, Scope scope, const OnnxAttributes &outer,
                                    int depth) {
    if (depth > maxCallDepth)
      reject("functions call each other without end");
    for (const auto &[name, tensor] : body.initializers) {
      graph.label = name;
      if (depth > 0 || !scope.contains(name))
        scope[name] = {graph.constant(tensor), getDeclaredType(*tensor)};
    }
    for (const OnnxNode &node : body.nodes) {
      std::string label = node.name.empty() && !node.outputs.empty() ? node.outputs[0] : node.name;
      try {
        graph.label = label;
        importNode(node, scope, outer, depth);
      } catch (const ModelError &error) {
        if (depth > 1)
          throw;
        reject(node.op, " '", label, "': ", error.what());
      }
    }
    std::vector<Declared> results;
    for (const OnnxValue &output : body.outputs) {
      if (!scope.contains(output.name) || !scope[output.name].value)
        reject("no node gives the output '", output.name, "'");
      results.push_back(scope[output.name]);
    }
    return results;
  }

  std::vector<Declared> convert(const std::string &op, Call &call,
                                const std::vector<Declared> &operands) {
    // To other operators an unrounded value is only a more precise one.
    static const std::set<std::string> showsRounding = {
        "ArgMax",         "ArgMin", "Cast", "CastLike",    "Ceil", "Equal", "Floor", "Greater",
        "GreaterOrEqual", "IsInf",  "Less", "LessOrEqual", "Mod",  "Round", "Sign"};
    Type type = findResultType(op, call, operands);
    bool isCast = op.starts_with("Cast");
    if (isCast && type->bits == 4)
      reject("a cast to 4 bits is not supported");
    if (isCast && type->isFloat() && type->bits == 8 && !call.getInteger("saturate", 1))
      reject("a cast to 8-bit floats is supported only if it saturates");
    for (size_t i = 0; i < operands.size(); ++i)
      if (operands[i].isUnrounded && showsRounding.contains(op) &&
          !(isCast && operands[i].type == type))
        call.inputs[i] = graph.round(operands[i].value, operands[i].type);
    graph.precision = findPrecision(operands);

    std::vector<Declared> results;
    for (Value value : converters.at(op)(call)) {
      bool isNarrow = value->type == f32 && isNarrowFloat(type) && !isStatistic(op, results.size());
      bool isUnrounded =
          isNarrow && call.has(0) &&
          ((isCast && operands[0].type != type) ||
           (operands[0].isUnrounded && skipViews(value) == skipViews(operands[0].value)));
      bool isNibble = type->bits == 4 && value->type == getComputeType(type);
      results.push_back({value, isNarrow || isNibble ? type : value->type, isUnrounded});
    }
    return results;
  }

  void importNode(const OnnxNode &node, Scope &scope, const OnnxAttributes &outer, int depth) {
    if (++importedNodes > maxNodes)
      reject("with its functions inlined, the model has more than ", maxNodes, " nodes");
    Call call{model, graph, onnx.opset, {}, {}, node.outputs.size()};
    std::vector<Declared> operands;
    for (const std::string &name : node.inputs) {
      operands.push_back(name.empty() ? Declared() : find(scope, name));
      call.inputs.push_back(operands.back().value);
      call.declared.push_back(operands.back().type);
    }
    for (const auto &[name, attribute] : node.attributes) {
      if (attribute.reference.empty())
        call.attributes[name] = attribute;
      else if (auto given = outer.find(attribute.reference); given != outer.end())
        call.attributes[name] = given->second;
    }

    std::vector<Declared> results;
    if (auto function = onnx.functions.find(node.op); function != onnx.functions.end()) {
      const auto &[body, defaults] = function->second;
      Scope arguments;
      for (size_t i = 0; i < body.inputs.size(); ++i)
        arguments[body.inputs[i].name] = call.has(i) ? operands[i] : Declared();
      call.attributes.insert(defaults.begin(), defaults.end());
      results = importGraph(body, arguments, call.attributes, depth + 1);
    } else if (node.op == "If") {
      const char *name = call.getScalar(0)->getInteger(0) ? "then_branch" : "else_branch";
      if (!call.attributes[name].graph)
        reject("it lacks the attribute '", name, "'");
      results = importGraph(*call.attributes[name].graph, scope, outer, depth + 1);
    } else {
      results = convert(node.op, call, operands);
    }

    for (size_t i = 0; i < node.outputs.size(); ++i) {
      if (node.outputs[i].empty())
        continue;
      if (i < results.size())
        scope[node.outputs[i]] = results[i];
      else if (isRead(onnx.graph, node.outputs[i]) || depth > 0)
        reject("it has no output number ", i);
    }
  }

  const OnnxModel &onnx;
  ImportedModel &model;
  TensorGraph &graph;
  const Converters &converters = getConverters();
  int importedNodes = 0;
};

} // namespace

void model::importModel(const OnnxModel &onnx, const ModelOptions &options, bool opensAxes,
                        ImportedModel &model) {
  Importer(onnx, model).checkSupport();
  ShapeResolver resolver(onnx.graph, options, opensAxes);
  resolver.addSymbols(onnx.graph, model.graph.symbols);
  // Each lesson removes a symbol or lets one be 0, so this ends.
  while (true) {
    try {
      return Importer(onnx, model).run(resolver);
    } catch (const Lesson &lesson) {
      Symbols symbols = model.graph.symbols;
      symbols.learn(lesson);
      model = {};
      model.graph.symbols = symbols;
    }
  }
}

Values ImportedModel::getResults() const {
  Values results;
  for (const Port &output : outputs)
    results.push_back(output.value);
  return results;
}

Value Call::operator[](size_t index) const {
  if (!has(index))
    reject("it lacks input number ", index);
  return inputs[index];
}

std::shared_ptr<const Tensor> Call::getConstant(size_t index) const {
  if ((*this)[index]->isKnown)
    return evaluate(inputs[index]);
  for (Uses uses({inputs[index]}); Value node : uses.nodes())
    if (node->op == Op::Input)
      reject("its input number ", index, " depends on the values of the model's inputs, but must ",
             "follow from their shapes alone");
  reject("its input number ", index, " depends on an open length");
}

std::vector<Polynomial> Call::getPolynomials(size_t index) const {
  if ((*this)[index]->op == Op::Lengths)
    return inputs[index]->lengths;
  Integers numbers = getIntegers(index);
  return {numbers.begin(), numbers.end()};
}

Integers Call::getLengths(size_t index) const {
  Integers lengths;
  for (const Polynomial &value : getPolynomials(index))
    lengths.push_back(graph.symbols.toLength(value));
  return lengths;
}

std::shared_ptr<const Tensor> Call::getScalar(size_t index) const {
  if ((*this)[index]->size() != 1)
    reject("its input number ", index, " must have one element");
  return getConstant(index);
}

int64_t Call::getInteger(std::string_view name, std::optional<int64_t> fallback) const {
  auto found = attributes.find(name);
  if (found == attributes.end() ? !fallback : found->second.integers.size() != 1)
    reject("it needs an integer attribute '", name, "'");
  return found == attributes.end() ? *fallback : found->second.integers[0];
}

double Call::getReal(std::string_view name, double fallback) const {
  auto found = attributes.find(name);
  if (found != attributes.end() && found->second.reals.size() != 1)
    reject("its attribute '", name, "' must be a float");
  return found == attributes.end() ? fallback : found->second.reals[0];
}

std::string Call::getText(std::string_view name, std::string_view fallback) const {
  auto found = attributes.find(name);
  return found == attributes.end() ? std::string(fallback) : found->second.text;
}

int64_t Call::getAxis(std::optional<int64_t> fallback) const {
  return wrapAxis(getInteger("axis", fallback), (*this)[0]->rank());
}

Integers Call::getList(std::string_view name, size_t index) const {
  auto found = attributes.find(name);
  return has(index)                  ? getIntegers(index)
         : found == attributes.end() ? Integers()
                                     : found->second.integers;
}

void Call::refuseOthers(size_t inputCount, std::initializer_list<std::string_view> known) const {
  for (size_t index = inputCount; index < inputs.size(); ++index)
    if (has(index))
      reject("its input number ", index, " is not supported");
  for (const auto &[name, attribute] : attributes)
    if (!llvm::is_contained(known, name) && attribute.integers != Integers{0})
      reject("its attribute '", name, "' is not supported");
}

Values Call::apply(const std::string &op, Values operands, OnnxAttributes given) const {
  Type precision = graph.precision;
  Values results =
      getConverters().at(op)({model, graph, lastOpset, std::move(operands), std::move(given), 1});
  graph.precision = precision;
  return results;
}

int64_t model::wrapAxis(int64_t axis, int64_t rank) {
  if (axis < -rank || axis >= rank)
    reject("there is no axis ", axis, " in a tensor of rank ", rank);
  return axis < 0 ? axis + rank : axis;
}

Integers model::wrapAxes(Integers axes, int64_t rank) {
  for (int64_t &axis : axes)
    axis = wrapAxis(axis, rank);
  if (std::set(axes.begin(), axes.end()).size() != axes.size())
    reject("it names an axis twice");
  return axes;
}

Value model::flatten(TensorGraph &graph, Value value, int64_t axis) {
  return graph.reshape(value, {countOuter(value->shape, axis), countInner(value->shape, axis - 1)});
}
