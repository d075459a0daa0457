// From a package's buffers to the interpreter, and from its results to expectations.

#include "rocmlir/Reference/Reference.h"

#include "Interpreter.h"

#include "mlir/MIGraphX/MIGraphX.h"
#include "mlir/Rock/GraphOps.h"
#include "mlir/Rock/KernelAttrs.h"

using namespace mlir;
using namespace rocmlir;
using namespace rocmlir::reference;

namespace {

/// More would take tens of gigabytes.
constexpr int64_t maxElements = int64_t(1) << 28;

Status checkSize(func::FuncOp function) {
  int64_t largest = 0;
  auto note = [&](Type type) {
    if (auto shaped = dyn_cast<migraphx::MIXRShapedType>(type))
      largest = std::max({largest, shaped.getNumElements(), shaped.getSpan()});
    else if (auto memref = dyn_cast<MemRefType>(type); memref && memref.hasStaticShape())
      largest = std::max(largest, memref.getNumElements());
  };
  llvm::for_each(function.getArgumentTypes(), note);
  function.walk([&](Operation *op) {
    llvm::for_each(op->getResultTypes(), note);
    llvm::TypeSwitch<Operation *>(op).Case<rock::AttentionOp, rock::GemmElementwiseGemmOp>(
        [&](auto products) {
          rock::TwoGemmSizes sizes = products.getSizes();
          largest = std::max(largest, sizes.g * sizes.m * sizes.n);
        });
  });
  if (largest > maxElements)
    return fail("the CPU reference holds arrays of up to ", maxElements,
                " elements, and this kernel needs one of ", largest);
  return ok();
}

MatrixUnit describeMatrixUnit(func::FuncOp function, StringRef chip, ArrayRef<Storage> buffers) {
  MatrixUnit unit{.flushesSubnormals = chip == "gfx90a", .coarseTerms = chip == "sm_90" ? 128 : 0};
  auto note = [&](const Numbers &numbers) {
    constexpr double smallestF16 = 0x1p-14;
    for (Number number : numbers)
      if (std::fabs(number.value) < smallestF16)
        unit.givenSubnormals.insert(std::fabs(number.value));
  };
  if (!unit.flushesSubnormals)
    return unit;
  for (auto [index, buffer] : llvm::enumerate(buffers.take_front(function.getNumArguments())))
    if (buffer.type->name == "f16" && !function.getArgAttr(index, rock::keepSubnormalsAttrName))
      note(buffer.data);
  function->getParentOp()->walk([&](Operation *op) {
    op->getAttrDictionary().walk([&](DenseFPElementsAttr constant) {
      if (Result<Numbers> numbers = readConstant(constant);
          numbers && constant.getElementType().isF16())
        note(*numbers);
    });
  });
  return unit;
}

Environment makeEnvironment(func::FuncOp function, const Package &package) {
  Environment environment;
  for (auto [index, buffer] : llvm::enumerate(package.buffers)) {
    if (buffer.role == PackageBuffer::Role::Scratch)
      break;
    const ElementType &type = buffer.type();
    // In a list of launches, the interpreter applies the prefills as it comes to them.
    std::vector<uint8_t> prefill;
    if (package.launches.size() == 1 && rock::isKernel(function))
      prefill = package.kernels[package.kernels.front().leavesParts()].arguments[index].prefill;
    std::string contents = buffer.makeContents(index);
    for (size_t i = 0; i < contents.size() && !prefill.empty(); ++i)
      contents[i] = char(prefill[i % prefill.size()]);
    int64_t count = countElements(buffer.shape);
    Storage &storage =
        environment.buffers.emplace_back(Storage{Numbers(count), &type, std::vector<bool>(count)});
    for (int64_t i = 0; i < count; ++i)
      storage.data[i].value = type.load(contents, i);
  }
  environment.matrixUnit = describeMatrixUnit(function, package.chip(), environment.buffers);
  return environment;
}

Expectation makeExpectation(const Storage &storage) {
  const ElementType &type = *storage.type;
  Expectation expected{std::string(type.countBytes(storage.data.size()), 0)};
  for (auto [index, number] : llvm::enumerate(storage.data)) {
    // A sum at the edge of the type's range may or may not overflow, and the comparison allows
    // both.
    bool mayBeFinite = number.error > 0 && std::fabs(number.value) - number.error <= type.largest();
    type.store(expected.data, index,
               mayBeFinite ? std::clamp(number.value, type.lowest(), type.largest())
                           : number.value);
    double stored = type.load(expected.data, index), bound = 0;
    if (number.isUnknown())
      bound = INFINITY;
    else if (number.error > 0 && std::isfinite(stored))
      bound = number.error + std::fabs(stored - number.value);
    expected.bounds.push_back(bound > 0 ? std::nextafter(float(bound), INFINITY) : 0);
  }
  if (llvm::all_of(expected.bounds, [](float bound) { return bound == 0; }))
    expected.bounds.clear();
  return expected;
}

/// Runs the function with marks for results, to see where views and copies take them.
Result<SplitKv> locateSplits(func::FuncOp function, rock::AttentionOp op, Environment environment) {
  environment.marksOnly = true;
  ROCMLIR_TRY(interpretRock(function, environment));
  rock::TwoGemmSizes sizes = op.getSizes();
  int64_t rows = sizes.g * sizes.m * op.getSplitKV();
  SplitKv layout{.splits = op.getSplitKV(),
                 .outputOffsets = Offsets(rows * sizes.o, outside),
                 .lseOffsets = Offsets(rows, outside)};
  bool plain = true;
  for (auto [index, storage] : llvm::enumerate(environment.buffers))
    for (auto [offset, mark] : llvm::enumerate(storage.data)) {
      if (!storage.written[offset])
        continue;
      Offsets &offsets = mark.value > 0 ? layout.outputOffsets : layout.lseOffsets;
      double position = std::fabs(mark.value) / markStep - 1;
      plain &= position == std::floor(position) && position >= 0 &&
               position < double(offsets.size()) &&
               std::exchange(offsets[int64_t(position)], offset) == outside;
      (mark.value > 0 ? layout.output : layout.lse) = index;
    }
  if (!plain || llvm::is_contained(layout.outputOffsets, outside) ||
      llvm::is_contained(layout.lseOffsets, outside))
    return fail("split-KV results can be checked only if each is stored once, whole and unchanged");
  return layout;
}

} // namespace

Status rocmlir::addExpectations(func::FuncOp function, Package &package) {
  if (llvm::any_of(function.getArgumentTypes(), llvm::IsaPred<IntegerType>))
    return fail("the CPU reference cannot evaluate a kernel with scalar arguments");
  ROCMLIR_TRY(checkSize(function));
  for (auto call : function.getOps<func::CallOp>())
    if (func::FuncOp kernel = findKernel(call))
      ROCMLIR_TRY(checkSize(kernel));
  Environment environment = makeEnvironment(function, package);
  for (auto attention : function.getOps<rock::AttentionOp>()) {
    if (attention.getSplitKV() == 1)
      continue;
    Result<SplitKv> layout = locateSplits(function, attention, environment);
    if (!layout)
      return layout.failure();
    package.splitKv = std::move(*layout);
  }
  bool isMigraphx =
      llvm::any_of(function.getResultTypes(), llvm::IsaPred<migraphx::MIXRShapedType>);
  ROCMLIR_TRY((isMigraphx ? interpretMigraphx : interpretRock)(function, environment));

  bool writes = false;
  for (auto [buffer, storage] : llvm::zip(package.buffers, environment.buffers)) {
    bool written = llvm::is_contained(storage.written, true);
    writes |= written;
    if (written || buffer.role == PackageBuffer::Role::Output)
      buffer.expected = makeExpectation(storage);
  }
  return writes ? ok() : fail("the function writes no buffer, so there is nothing to verify");
}
