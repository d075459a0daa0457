// From an ONNX file to a package's buffers and launches. Equal kernels are listed once, weights are
// stored once in the form that their kernels read, and values whose lives do not overlap share
// memory.

#include "Rewrite.h"
#include "Subgraph.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/BLAKE3.h"

#include <algorithm>
#include <filesystem>

using namespace rocmlir;
using namespace rocmlir::model;
using Role = PackageBuffer::Role;

namespace {

/// Puts each scratch buffer, the largest first, into the lowest gap that is free while it lives. A
/// launch's result never shares memory with its inputs.
void placeScratch(Package &package) {
  struct Life {
    PackageBuffer *buffer;
    size_t first, last;
  };
  std::map<int64_t, Life> lives;
  for (size_t step = 0; step < package.launches.size(); ++step)
    for (int64_t index : package.launches[step].buffers)
      if (PackageBuffer &buffer = package.buffers[index]; buffer.role == Role::Scratch)
        lives.try_emplace(index, Life{&buffer, step}).first->second.last = step;

  std::multimap<int64_t, Life, std::greater<>> bySize;
  for (const auto &[index, life] : lives)
    bySize.emplace(life.buffer->bytes(), life);
  std::multimap<int64_t, Life> byOffset;
  for (const auto &[bytes, life] : bySize) {
    int64_t offset = 0;
    for (const auto &[start, other] : byOffset) {
      if (start >= offset + bytes)
        break;
      int64_t end = start + other.buffer->bytes() + arenaAlignment - 1;
      if (other.first <= life.last && life.first <= other.last)
        offset = std::max(offset, end / arenaAlignment * arenaAlignment);
    }
    life.buffer->arenaOffset = offset;
    package.arenaBytes = std::max(package.arenaBytes, offset + bytes);
    byOffset.emplace(offset, life);
  }
}

class PackageBuilder {
public:
  PackageBuilder(ImportedModel &model, const std::string &arch, bool fp16)
      : model(model), arch(arch), fp16(fp16) {}

  PlannedModel run() {
    for (const Port &input : model.inputs) {
      PackageBuffer &buffer = addPort(input, input.value, Role::Input);
      buffer.isRequired = true;
      buffer.enforceRange = input.range.has_value();
      // Timings run on random inputs, and other integers are masks.
      buffer.range = input.range || input.type->isFloat() ? input.range : NumberRange{0, 1};
    }
    Values roots;
    for (Uses uses(model.getResults()); Value node : uses.nodes()) {
      if (!node->is("round"))
        continue;
      roots.push_back(node);
      formats.buffers[node] = node->precision;
    }
    for (const Port &output : model.outputs) {
      Value root = output.value->op == Op::Reshape ? output.value->operands[0] : output.value;
      model.graph.label = output.name;
      // Others must not read a value from an output that is narrower than the value.
      bool isNarrowed = output.type != root->type && output.type != root->precision;
      if (root->isConstant || formats.buffers.contains(root) || isNarrowed)
        root = model.graph.copy(root);
      roots.push_back(root);
      addPort(output, root, Role::Output);
    }

    Partition cut = partition(roots);
    std::multimap<Value, Value> checks = chooseFormats(model.graph, roots, cut, fp16, formats);
    auto addChecks = [&](Value stored) {
      for (auto [check, end] = checks.equal_range(stored); check != end; ++check) {
        Value faults = check->second;
        addPort({concatenate(overflowCheckPrefix, faults->label), f32, faults, {}, true}, faults,
                Role::Output);
        addLaunch(faults);
      }
    };
    for (const Port &input : model.inputs)
      addChecks(input.value);
    for (Value value : cut.stored) {
      addLaunch(value);
      addChecks(value);
    }
    plan.package.description = fp16 || !formats.readingHalves.empty() ? " in f16" : " in f32";
    placeScratch(plan.package);
    return std::move(plan);
  }

private:
  PackageBuffer &addBuffer(Storage storage, const std::string &name, Role role) {
    indices[storage] = std::ssize(plan.package.buffers);
    return plan.package.buffers.emplace_back(
        PackageBuffer{name, role, std::string(storage.type->name), storage.value->shape});
  }

  PackageBuffer &addPort(const Port &port, Value stored, Role role) {
    formats.buffers[stored] = port.type;
    PackageBuffer &buffer = addBuffer({stored, port.type}, port.name, role);
    buffer.shape = port.value->shape;
    if (port.isCheck)
      buffer.expected = Expectation{std::string(buffer.bytes(), 0)};
    return buffer;
  }

  int64_t getBuffer(Storage storage, const std::string &label) {
    if (indices.contains(storage))
      return indices[storage];
    bool isConstant = storage.value->isConstant;
    PackageBuffer &buffer = addBuffer(storage, label, isConstant ? Role::Constant : Role::Scratch);
    if (isConstant) {
      std::shared_ptr<const Tensor> tensor = evaluate(storage.value);
      if (storage.type == f16 && !tensor->fitsHalf())
        reject("a weight of '", label, "' is too large for f16; compile it without --fp16");
      buffer.data = storage.type == f16 ? tensor->toHalf() : tensor->bytes;
    }
    return indices[storage];
  }

  void addLaunch(Value stored) {
    Subgraph subgraph = writeSubgraph(context, model.graph, stored, formats);
    auto [kernel, isNew] = kernels.try_emplace(subgraph.print(), plan.subgraphs.size());
    if (isNew) {
      int uses = ++nameCounts[subgraph.name];
      std::string name = subgraph.name + (uses > 1 ? "_" + std::to_string(uses) : "");
      subgraph.makeKernel(name, arch);
      plan.subgraphs.push_back({name, subgraph.print()});
    }
    PackageLaunch launch{kernel->second, {}, subgraph.label};
    for (Storage argument : subgraph.arguments)
      launch.buffers.push_back(getBuffer(argument, subgraph.label));
    plan.package.launches.push_back(std::move(launch));
  }

  ImportedModel &model;
  const std::string &arch;
  bool fp16;
  mlir::MLIRContext context{mlir::MLIRContext::Threading::DISABLED};
  PlannedModel plan;
  Formats formats;
  std::map<Storage, int64_t> indices;
  std::map<std::string, int64_t> kernels;
  std::map<std::string, int> nameCounts;
};

OnnxModel readAndIdentify(const std::string &path, std::string &digest) {
  llvm::BLAKE3 hasher;
  OnnxModel onnx = readOnnx(path, [&](std::string_view bytes) { hasher.update(bytes); });
  digest = llvm::toHex(hasher.final(), true);
  return onnx;
}

OnnxModel readExpected(const std::string &path, const std::string &expected) {
  if (expected.empty())
    return readOnnx(path, [](std::string_view) {});
  std::string digest;
  OnnxModel onnx = readAndIdentify(path, digest);
  if (digest != expected)
    reject("it or its external data has changed since it was first read; load the model again");
  return onnx;
}

} // namespace

Result<std::string> rocmlir::identifyModel(const std::string &path) try {
  std::string digest;
  readAndIdentify(path, digest);
  return digest;
} catch (const std::runtime_error &error) {
  return fail(path, ": ", error.what());
} catch (const std::bad_alloc &) {
  return fail(path, ": there is not enough memory for its constants");
}

Result<PlannedModel> rocmlir::planModel(const std::string &path, const ModelOptions &options) try {
  options.progress("reading " + path);
  OnnxModel onnx = readExpected(path, options.digest);
  ImportedModel model;
  importModel(onnx, options, model);
  optimize(model, options.fp16);
  options.progress("laying out the weights");
  PlannedModel plan = PackageBuilder(model, options.arch, options.fp16).run();
  plan.package.description.insert(0, std::filesystem::path(path).filename().string());
  return plan;
} catch (const std::runtime_error &error) {
  return fail(path, ": ", error.what());
} catch (const std::bad_alloc &) {
  return fail(path, ": there is not enough memory for its constants");
}
