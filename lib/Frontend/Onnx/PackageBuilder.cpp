// From an imported model to a package's buffers and launches. Equal kernels are listed once,
// weights are stored once in the form that their kernels read, and values whose lives do not
// overlap share memory.

#include "PackageBuilder.h"

#include "FoldNorms.h"
#include "Scratch.h"
#include "Subgraph.h"
#include "WatchKernel.h"

#include "rocmlir/Core/Target.h"
#include "rocmlir/Runtime/PackageSizes.h"

#include <algorithm>
#include <numeric>

using namespace rocmlir;
using namespace rocmlir::model;
using Role = PackageBuffer::Role;

namespace {

class PackageBuilder {
public:
  PackageBuilder(ImportedModel &model, const ModelOptions &options, Value mask)
      : model(model), graph(model.graph), options(options), package(plan.package), mask(mask),
        isServing(options.serving || !graph.symbols.empty()) {}

  PlannedModel run() {
    for (const Port &input : model.inputs)
      addInput(input);
    Formats ofInputs = formats;
    Values roots = addOutputs();
    limitRows(roots);
    Partition cut = mask ? partitionForPacking(graph, roots, mask) : partition(roots);
    std::multimap<Value, Value> checks =
        chooseFormats(graph, roots, cut, getAskedType(options), formats);
    if (mask) {
      packing = pack(graph, mask, roots, cut);
      for (Value value : partition({packing->offsets}).stored) {
        ofInputs.buffers[value] = value->type;
        addLaunch(value, ofInputs);
      }
      package.tokenCount->launches = std::ssize(package.launches);
    }
    padScoreInputs(roots, cut);
    foldNorms(graph, roots, cut, formats, packing ? &*packing : nullptr,
              [&](Value input, double readers) { return isWorthFolding(input, readers); });
    auto addChecks = [&](Value stored) {
      for (auto [check, end] = checks.equal_range(stored); check != end; ++check) {
        Value faults = check->second;
        addPort({concatenate(overflowCheckPrefix, faults->label), f32, faults, {}, true}, faults,
                Role::Output);
        addLaunch(faults, formats);
      }
    };
    for (const Port &input : model.inputs)
      addChecks(input.value);
    for (Value value : cut.stored) {
      addLaunch(value, formats);
      addChecks(value);
    }
    package.description = describeTypes(roots);
    addSizes();
    addWatches();
    finishSizes();
    return std::move(plan);
  }

private:
  /// A buffer whose integers a kernel checks.
  struct Watch {
    int64_t buffer;
    Integers shape;
    /// For an input, where its converted elements go.
    std::optional<int64_t> converted;
  };

  std::string describeTypes(const Values &roots) const {
    Type type = getAskedType(options);
    if (type == f32 && !formats.narrowOperands.empty())
      type = llvm::is_contained(llvm::make_second_range(formats.narrowOperands), f16) ? f16 : bf16;
    bool hasCodes = std::ranges::any_of(Uses(roots).nodes(), &Node::multipliesCodes);
    return concatenate(" in ", type->name, hasCodes ? " and 8 bits" : "");
  }

  void addInput(const Port &input) {
    auto index = std::ssize(package.buffers);
    PackageBuffer &buffer = addPort(input, input.value, Role::Input);
    buffer.isRequired = true;
    buffer.enforceRange = input.range.has_value();
    // Timings run on random inputs, and other integers are masks.
    buffer.range = input.range || input.type->isFloat() ? input.range : NumberRange{0, 1};
    if (input.value == mask)
      package.tokenCount = {index};
    if (!isServing || input.type->isFloat() || input.type->name == "ui64")
      return;
    addBuffer({input.value, input.type}, input.name + " converted", Role::Scratch,
              input.value->shape);
    intakes.push_back({index, input.value->shape, index + 1});
  }

  Values addOutputs() {
    Values roots;
    for (Uses uses(model.getResults()); Value node : uses.nodes()) {
      if (!node->is("round") || node->isConstant)
        continue;
      roots.push_back(node);
      formats.buffers[node] = node->precision;
    }
    for (const Port &output : model.outputs) {
      Value root = output.value->op == Op::Reshape ? output.value->operands[0] : output.value;
      graph.label = output.name;
      // Others must not read a value from an output that is narrower than the value.
      bool isNarrowed = output.type != root->type && output.type != root->precision;
      if (root->isLeaf() || formats.buffers.contains(root) || isNarrowed)
        root = graph.copy(root);
      roots.push_back(root);
      addPort(output, root, Role::Output);
    }
    return roots;
  }

  /// A kernel has at most 2^30 rows and columns, which limits a batch whose entries are large.
  void limitRows(const Values &roots) {
    constexpr int64_t mostRows = 1 << 30;
    mlir::rock::Sizes &sizes = graph.symbols.sizes;
    for (Uses uses(roots); Value node : uses.nodes()) {
      int64_t columns = node->rank() ? std::max<int64_t>(node->shape.back(), 1) : 1;
      for (int64_t extent : {std::max<int64_t>(node->size() / columns, 1), columns}) {
        mlir::rock::Sizes::Factors factors = sizes.factor(extent);
        if (factors.sizes.size() != 1)
          continue;
        mlir::rock::Size &size = sizes.list[factors.sizes[0]];
        size.most =
            std::clamp(mostRows / factors.coefficient, std::max<int64_t>(size.least, 1), size.most);
      }
    }
  }

  /// Attention loads a mask or a bias in runs of keys, which needs rows that start aligned.
  void padScoreInputs(const Values &roots, const Partition &cut) {
    std::set<int64_t> keys;
    for (auto [second, first] : cut.attentions)
      keys.insert(first->shape.back());
    Uses uses(roots);
    for (Value value : cut.stored) {
      std::optional<int> symbol =
          value->rank() ? graph.symbols.find(value->shape.back()) : std::nullopt;
      constexpr int64_t run = 8;
      if (symbol && keys.contains(value->shape.back()) && value->size() > value->shape.back() &&
          !uses.isRoot(value) && !(packing && packing->packed.contains(value)) &&
          std::ranges::count(uses.getUsers(value), Op::Recast, &Node::op) == 0)
        formats.rowStrides[value] = graph.symbols.roundUp(*symbol, run);
    }
  }

  bool isWorthFolding(Value input, double readers) {
    // A norm magnifies a small row, of which such a matrix unit would have dropped most.
    if (Result<Target> target = parseTarget(options.arch);
        target && target->chip->flushesSubnormals)
      return false;
    if (options.foldsNorms != ModelOptions::Folding::IfFaster || !options.isFoldingFaster)
      return options.foldsNorms == ModelOptions::Folding::Always;
    Subgraph gemm = writeSubgraph(context, graph, input, formats, packing ? &*packing : nullptr);
    gemm.makeKernel(gemm.name, options);
    auto [answer, isNew] = foldings.try_emplace({gemm.print(), readers});
    if (isNew)
      answer->second = options.isFoldingFaster({gemm.name, answer->first.first}, readers);
    return answer->second;
  }

  PackageBuffer &addBuffer(Storage storage, const std::string &name, Role role,
                           const Integers &shape) {
    if (graph.symbols.isFixed(shape) && multiplyAll(shape) > INT32_MAX)
      reject("'", name, "' has to be stored, and its shape ", formatShape(shape),
             " has 2^31 elements or more");
    indices[storage] = std::ssize(package.buffers);
    PackageBuffer &buffer = package.buffers.emplace_back(
        PackageBuffer{name, role, std::string(storage.type->name), shape});
    if (!graph.symbols.isFixed(shape))
      for (int64_t length : shape)
        buffer.lengths.push_back(graph.symbols.expand(length).toFormula());
    if (auto stride = formats.rowStrides.find(storage.value); stride != formats.rowStrides.end())
      buffer.lengths.back() =
          graph.symbols.getFormula(graph.symbols.sizes.factor(stride->second).sizes[0]);
    return buffer;
  }

  PackageBuffer &addPort(const Port &port, Value stored, Role role) {
    formats.buffers[stored] = port.type;
    bool isWatched = port.isCheck && isServing;
    if (isWatched)
      watchedChecks.push_back({std::ssize(package.buffers), port.value->shape});
    PackageBuffer &buffer = addBuffer({stored, port.type}, port.name,
                                      isWatched ? Role::Scratch : role, port.value->shape);
    if (port.isCheck && !isWatched)
      buffer.expected = Expectation{std::string(buffer.bytes(), 0)};
    return buffer;
  }

  int64_t getBuffer(Storage storage, const std::string &label) {
    Value value = storage.value;
    if (indices.contains(storage))
      return indices[storage];
    PackageBuffer &buffer =
        addBuffer(storage, label, value->isConstant ? Role::Constant : Role::Scratch, value->shape);
    if (value->isConstant) {
      std::shared_ptr<const Tensor> tensor = evaluate(value);
      if (storage.type == f16 && !tensor->fitsHalf())
        reject("a weight of '", label, "' is too large for f16; compile it without --fp16");
      buffer.data = tensor->encodeAs(storage.type);
    }
    return indices[storage];
  }

  std::string makeUniqueName(const std::string &name) {
    int uses = ++nameCounts[name];
    return name + (uses > 1 ? "_" + std::to_string(uses) : "");
  }

  void addLaunch(Value stored, const Formats &known) {
    Subgraph subgraph = writeSubgraph(context, graph, stored, known, packing ? &*packing : nullptr);
    auto [kernel, isNew] = kernels.try_emplace(subgraph.print(), plan.subgraphs.size());
    if (isNew) {
      std::string name = makeUniqueName(subgraph.name);
      subgraph.makeKernel(name, options);
      plan.subgraphs.push_back({name, subgraph.print()});
    }
    PackageLaunch launch{
        kernel->second, {}, subgraph.label, {subgraph.symbols.begin(), subgraph.symbols.end()}};
    for (Storage argument : subgraph.arguments)
      launch.buffers.push_back(getBuffer(argument, subgraph.label));
    package.launches.push_back(std::move(launch));
  }

  /// Scalar i is symbol i.
  void addSizes() {
    const Symbols &symbols = graph.symbols;
    for (auto [symbol, size] : llvm::enumerate(symbols.sizes.list)) {
      package.scalars.push_back({size.name, size.least, SizeLimits{size.least, size.most}});
      if (!symbols.isGiven(int(symbol)))
        package.scalars.back().formula = symbols.getFormula(int(symbol));
    }
    if (!packing)
      return;
    // The longest sequence fills the batch's length, and in real text the others fill far less.
    using Op = Formula::Op;
    Polynomial length = Polynomial::of(packing->length);
    Formula guess = (Polynomial::of(packing->sequences) * length * 2 + length * 3)
                        .toFormula()
                        .join(Op::CeilDivide, Formula::number(5));
    package.tokenCount->scalar = addScalar("likely tokens", guess);
    plan.tokens = packing->tokens;
  }

  int64_t addScalar(const std::string &name, const Formula &formula) {
    package.scalars.push_back({name, 0, SizeLimits{}, formula});
    return std::ssize(package.scalars) - 1;
  }

  void addWatches() {
    if (intakes.empty() && watchedChecks.empty())
      return;
    package.watches = {std::ssize(package.buffers)};
    PackageBuffer &faults = package.buffers.emplace_back(
        PackageBuffer{std::string(faultsName),
                      Role::Output,
                      "i64",
                      {std::ssize(intakes) + std::ssize(watchedChecks), Watches::faultWords}});
    faults.data.assign(faults.bytes(), 0);
    faults.expected = Expectation{faults.data};
    // A launch has room for only so many arguments.
    constexpr size_t mostEntries = 16;
    int64_t earlier = std::ssize(package.launches);
    for (llvm::ArrayRef<Watch> rest = intakes; !rest.empty();
         rest = rest.drop_front(std::min(mostEntries, rest.size())))
      package.launches.insert(package.launches.begin(),
                              makeWatchLaunch("take_integers", rest.take_front(mostEntries)));
    if (package.tokenCount)
      package.tokenCount->launches += std::ssize(package.launches) - earlier;
    for (llvm::ArrayRef<Watch> rest = watchedChecks; !rest.empty();
         rest = rest.drop_front(std::min(mostEntries, rest.size())))
      package.launches.push_back(makeWatchLaunch("watch_checks", rest.take_front(mostEntries)));
  }

  PackageLaunch makeWatchLaunch(const std::string &kind, llvm::ArrayRef<Watch> watches) {
    PackageLaunch launch{std::ssize(plan.subgraphs),
                         {package.watches->faults},
                         watches[0].converted ? "the inputs" : "the checks",
                         {0}};
    std::vector<Watched> entries;
    std::set<Polynomial> counts;
    for (const auto &[index, shape, converted] : watches) {
      const PackageBuffer &buffer = package.buffers[index];
      const ElementType &type = buffer.type();
      Watched &entry = entries.emplace_back(Watched{std::ssize(package.watches->buffers), 0, 0});
      package.watches->buffers.push_back(index);
      launch.buffers.push_back(index);
      Polynomial count = graph.symbols.expand(multiplyAll(shape));
      counts.insert(count);
      launch.scalars.push_back(addScalar("the size of '" + buffer.name + "'", count.toFormula()));
      launch.scalars.push_back(std::ssize(package.scalars));
      int32_t format =
          type.bits / 8 * (type.kind == ElementType::Kind::Signed && &type != boolean ? -1 : 1);
      package.scalars.push_back({"the format of '" + buffer.name + "'", format});
      if (!converted) {
        package.scalars.back().formula = Formula::number(format);
        continue;
      }
      NumberRange range = buffer.enforceRange ? *buffer.range
                          : &type == boolean  ? NumberRange{0, 1}
                                              : NumberRange{type.lowest(), type.largest()};
      entry.least = int64_t(std::max(range.low, type.lowest()));
      entry.most = range.high >= 0x1p63 ? INT64_MAX : int64_t(std::min(range.high, type.largest()));
      entry.converted = &type;
      launch.buffers.push_back(*converted);
      package.intakes.push_back({index, launch.scalars.back()});
    }
    launch.scalars[0] =
        addScalar("the size of the integers",
                  std::accumulate(counts.begin(), counts.end(), Polynomial()).toFormula());
    std::string name = makeUniqueName(kind);
    plan.subgraphs.push_back(
        {name, writeWatchKernel(name, options.arch, entries), /*isPlanned=*/false});
    return launch;
  }

  /// Starts the package at sizes that are typical, or else at the least.
  void finishSizes() {
    constexpr int64_t typical = 32;
    Result<ScalarValues> values = Failure{};
    for (int64_t wanted : {typical, int64_t(0)}) {
      for (PackageScalar &scalar : package.scalars)
        if (!values && scalar.limits && !scalar.formula)
          scalar.value = std::clamp(wanted, scalar.limits->least, scalar.limits->most);
      if (!values)
        values = SizeSolver(package).solve();
    }
    if (!values)
      reject(values.message());
    for (PackageBuffer &buffer : package.buffers)
      if (Result<Integers> shape = getShape(buffer, *values))
        buffer.shape = *shape;
    placeScratch(package, !graph.symbols.empty());
    if (Status resized = resize(package, *values); !resized)
      reject(resized.message());
  }

  ImportedModel &model;
  TensorGraph &graph;
  const ModelOptions &options;
  mlir::MLIRContext context{mlir::MLIRContext::Threading::DISABLED};
  PlannedModel plan;
  Package &package;
  Value mask;
  bool isServing;
  std::optional<Packing> packing;
  Formats formats;
  std::vector<Watch> intakes, watchedChecks;
  std::map<Storage, int64_t> indices;
  std::map<std::string, int64_t> kernels;
  std::map<std::string, int> nameCounts;
  std::map<std::pair<std::string, double>, bool> foldings;
};

} // namespace

PlannedModel model::buildPackage(ImportedModel &model, const ModelOptions &options, Value mask) {
  return PackageBuilder(model, options, mask).run();
}
