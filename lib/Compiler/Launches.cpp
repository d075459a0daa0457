// What a launcher must know, read off a compiled module.

#include "rocmlir/Compiler/Compiler.h"

#include "lib/Compiler/Common/Grid.h"
#include "lib/Compiler/Common/KernelInfo.h"
#include "mlir/Rock/Encodings.h"
#include "mlir/Rock/Extents.h"
#include "mlir/Rock/Sizes.h"
#include "rocmlir/Support/Try.h"

#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

#include <map>

using namespace mlir;
using namespace rocmlir;
using Role = PackageBuffer::Role;

static KernelArgument describeArgument(Type declared, DictionaryAttr attrs) {
  auto type = dyn_cast<MemRefType>(declared);
  if (!type)
    return {.elementType = "i32", .bytes = sizeof(int32_t), .isScalar = true};
  KernelArgument argument{spell(type.getElementType()), type.getShape().vec(),
                          rock::getSizeInBytes(type), attrs && attrs.contains(writtenAttrName)};
  argument.isWorkspace = attrs && attrs.contains(workspaceAttrName);
  Attribute prefill = attrs ? attrs.get(rock::prefillAttrName) : Attribute();
  if (!isa_and_nonnull<FloatAttr, IntegerAttr>(prefill))
    return argument;
  auto real = dyn_cast<FloatAttr>(prefill);
  double value = real ? real.getValueAsDouble()
                      : double(rock::clampToInt64(cast<IntegerAttr>(prefill).getValue()));
  uint64_t bits =
      isa<FloatType>(type.getElementType())
          ? FloatAttr::get(type.getElementType(), value).getValue().bitcastToAPInt().getZExtValue()
          : uint64_t(int64_t(value));
  for (int64_t byte = 0; byte < rock::getSizeInBytes(type.clone(ArrayRef<int64_t>{1})); ++byte)
    argument.prefill.push_back(bits >> 8 * byte);
  return argument;
}

/// The lengths of a buffer in memory: one for each axis if it is dense, and else its span.
static SmallVector<AffineExpr> spellLengths(const rock::Sizes &sizes, rock::BufferLayout layout,
                                            MLIRContext *context) {
  if (layout.isPacked) {
    layout.lengths.erase(layout.lengths.begin());
    layout.strides.erase(layout.strides.begin());
    layout.lengths[0] = sizes.list[sizes.packing->tokens].standIn();
  }
  auto spell = [&](int64_t length) { return sizes.spell(length, context); };
  if (layout.hasPaddedRows)
    layout.lengths.back() = layout.strides.end()[-2];
  if (layout.isDense())
    return llvm::map_to_vector(layout.lengths, spell);
  AffineExpr span = spell(1);
  for (auto [length, stride] : llvm::zip(layout.lengths, layout.strides))
    span = span + (spell(length) - 1) * spell(stride);
  return {span};
}

/// The sizes are the kernel's last arguments.
static void describeSizes(Kernel &kernel, const rock::Sizes &sizes, FunctionType signature,
                          ArrayAttr attrs) {
  int64_t first = std::ssize(kernel.arguments) - std::ssize(sizes.list);
  auto positions = llvm::to_vector(llvm::seq<int64_t>(first, std::ssize(kernel.arguments)));
  std::vector<uint64_t> likely(kernel.arguments.size());
  for (auto [size, position] : llvm::zip_equal(sizes.list, positions)) {
    KernelArgument &argument = kernel.arguments[position];
    argument.name = size.name;
    argument.limits = {size.least, size.most, size.multiple};
    likely[position] = argument.likely = size.likely;
  }
  for (auto [index, argument] :
       llvm::enumerate(MutableArrayRef(kernel.arguments).take_front(first))) {
    auto own = attrs && index < attrs.size() ? dyn_cast<DictionaryAttr>(attrs[index]) : nullptr;
    SmallVector<AffineExpr> lengths;
    if (auto layout = sizes.getLayout(signature.getInput(index), own))
      lengths = spellLengths(sizes, *layout, signature.getContext());
    else if (sizes.packing && sizes.packing->offsets == index)
      lengths = {getAffineSymbolExpr(sizes.packing->sequences, signature.getContext()) + 1};
    if (!lengths.empty())
      argument.shape.clear();
    for (AffineExpr length : lengths) {
      argument.lengths.push_back(*makeFormula(length, positions));
      Result<int64_t> value = argument.lengths.back().evaluate(likely);
      argument.shape.push_back(value ? *value : -1);
    }
    Result<int64_t> bytes = argument.countBytes(likely);
    argument.bytes = bytes ? *bytes : -1;
  }
}

std::vector<Kernel> rocmlir::collectKernels(ModuleOp module) {
  std::multimap<int64_t, Kernel> kernels;
  auto collect = [&](gpu::ObjectAttr object, gpu::KernelMetadataAttr entry) {
    auto text = [&](StringRef name) {
      return entry.getAttr<StringAttr>(name) ? entry.getAttr<StringAttr>(name).str() : "";
    };
    auto number = [&](StringRef name) {
      return entry.getAttr<IntegerAttr>(name)
                 ? rock::clampToInt64(entry.getAttr<IntegerAttr>(name).getValue())
                 : 0;
    };
    auto signatureAttr = entry.getAttr<TypeAttr>(signatureAttrName);
    auto signature =
        signatureAttr ? dyn_cast<FunctionType>(signatureAttr.getValue()) : FunctionType();
    Result<Target> target = parseTarget(text(rock::archAttrName));
    if (!signature || !target || !llvm::all_of(signature.getInputs(), [](Type type) {
          return isa<MemRefType>(type) || type.isSignlessInteger(32);
        }))
      return;
    Kernel kernel{entry.getName().str(),     target->chip->name.str(), object.getObject().str(),
                  text(rock::planAttrName),  number(gridSizeAttrName), number(blockSizeAttrName),
                  number(dynamicLdsAttrName)};
    kernel.grid = readGridFormula(entry.getAttr(gridSizeAttrName), signature);
    auto attrs = entry.getAttr<ArrayAttr>(argumentsAttrName);
    for (auto [index, type] : llvm::enumerate(signature.getInputs()))
      kernel.arguments.push_back(describeArgument(
          type, attrs && index < attrs.size() ? dyn_cast<DictionaryAttr>(attrs[index]) : nullptr));
    FailureOr<rock::Sizes> sizes =
        rock::Sizes::read(module.getLoc(), entry.getAttr(rock::sizesAttrName), attrs);
    if (failed(sizes) || sizes->list.size() > kernel.arguments.size())
      return;
    if (!sizes->empty())
      describeSizes(kernel, *sizes, signature, attrs);
    kernels.emplace(number(launchOrderAttrName), std::move(kernel));
  };
  module.walk([&](gpu::BinaryOp binary) {
    auto object = cast<gpu::ObjectAttr>(binary.getObjects()[0]);
    if (object.getKernels())
      for (gpu::KernelMetadataAttr entry : object.getKernels())
        collect(object, entry);
  });
  auto ordered = llvm::make_second_range(kernels);
  return {ordered.begin(), ordered.end()};
}

namespace {

size_t countLaunches(func::FuncOp function) {
  size_t count = 0;
  function.walk([&](gpu::LaunchFuncOp) { ++count; });
  return count;
}

Status checkIsLaunchList(func::FuncOp function) {
  auto refuse = [&](const std::string &fault) {
    return fail("@", function.getName().str(), " is no list of launches, since it ", fault,
                "; to run one kernel alone, name it");
  };
  for (Operation &op : function.getOps())
    if (!isa<gpu::LaunchFuncOp, memref::AllocOp, memref::DeallocOp, func::ReturnOp>(op) &&
        !isa<arith::ArithDialect>(op.getDialect()))
      return refuse("has a " + op.getName().getStringRef().str());
  if (function.getNumResults() || !function.getBody().hasOneBlock())
    return refuse("has results or branches");
  return ok();
}

/// What runs if nothing is named. A function without arguments is a host program, and one with a
/// single launch adds nothing to the only kernel.
bool standsForProblem(func::FuncOp caller, size_t kernels) {
  return caller.getNumArguments() &&
         (countLaunches(caller) > 1 || (kernels > 1 && checkIsLaunchList(caller)));
}

class LaunchList {
public:
  explicit LaunchList(std::vector<Kernel> kernels) : kernels(std::move(kernels)) {}

  Package ofKernel(const Kernel &kernel) {
    std::vector<int64_t> indices;
    for (auto [position, argument] : llvm::enumerate(kernel.arguments))
      indices.push_back(argument.isWorkspace ? 0 : addPort(position, argument));
    for (PackageBuffer &buffer : package.buffers)
      for (Formula &length : buffer.lengths)
        for (Formula::Step &step : length.steps)
          if (step.op == Formula::Op::Argument)
            step.value = indices[step.value];
    addLaunch(kernel, indices);
    return std::move(package);
  }

  Result<Package> ofFunction(func::FuncOp function) {
    ROCMLIR_TRY(checkIsLaunchList(function));
    DenseMap<Value, int64_t> indices;
    DenseSet<Value> unwritten;
    for (BlockArgument argument : function.getArguments()) {
      ROCMLIR_TRY(checkType(argument.getType()));
      indices[argument] =
          addPort(argument.getArgNumber(), describeArgument(argument.getType(), {}));
    }
    for (auto alloc : function.getOps<memref::AllocOp>()) {
      ROCMLIR_TRY(checkType(alloc.getType()));
      indices[alloc] = addWorkspace(describeArgument(alloc.getType(), {}));
      unwritten.insert(alloc);
    }
    for (auto launch : function.getOps<gpu::LaunchFuncOp>()) {
      auto kernel = std::ranges::find(kernels, launch.getKernelName().str(), &Kernel::name);
      if (kernel == kernels.end() || kernel->arguments.size() != launch.getNumKernelOperands())
        return fail("@", launch.getKernelName().str(),
                    " is no compiled kernel with those arguments");
      std::vector<int64_t> passed;
      for (auto [operand, argument] :
           llvm::zip_equal(launch.getKernelOperands(), kernel->arguments)) {
        if (!indices.contains(operand) || argument.isScalar == isa<MemRefType>(operand.getType()))
          return fail("a list of launches passes on only its own arguments and whole allocations");
        if (argument.written && llvm::count(launch.getKernelOperands(), operand) > 1)
          return fail("@", kernel->name, " writes a buffer that it is given twice");
        if (unwritten.erase(operand) && !argument.written)
          return fail("@", kernel->name, " reads workspace that no launch has written");
        passed.push_back(indices.at(operand));
      }
      addLaunch(*kernel, passed);
    }
    return std::move(package);
  }

private:
  static Status checkType(Type type) {
    auto memref = dyn_cast<MemRefType>(type);
    if (!type.isSignlessInteger(32) &&
        !(memref && memref.hasStaticShape() && memref.getLayout().isIdentity() &&
          memref.getElementType().isIntOrIndexOrFloat()))
      return fail("a list of launches takes static row-major memrefs and i32, not ", spell(type));
    return ok();
  }

  int64_t addPort(size_t position, const KernelArgument &like) {
    std::string name = std::to_string(position);
    if (like.limits)
      package.scalars.push_back({like.name, like.likely, like.limits});
    else if (like.isScalar)
      package.scalars.push_back({name});
    else
      package.buffers.emplace_back(PackageBuffer{name, Role::Input, like.elementType, like.shape})
          .lengths = like.lengths;
    return (like.isScalar ? std::ssize(package.scalars) : std::ssize(package.buffers)) - 1;
  }

  int64_t addWorkspace(const KernelArgument &like) {
    package.buffers.push_back(
        {"workspace", Role::Scratch, like.elementType, like.shape, package.arenaBytes});
    package.arenaBytes += llvm::alignTo(like.bytes, arenaAlignment);
    return std::ssize(package.buffers) - 1;
  }

  /// Each of `indices` is of a buffer or of a scalar, as the kernel's argument is.
  void addLaunch(const Kernel &kernel, ArrayRef<int64_t> indices) {
    int64_t known =
        std::ranges::find(package.kernels, kernel.name, &Kernel::name) - package.kernels.begin();
    if (known == std::ssize(package.kernels))
      package.kernels.push_back(kernel);
    const Kernel *writer = &kernel;
    if (kernel.leavesParts())
      if (auto merge = std::ranges::find(kernels, kernel.name + mergeSuffix.str(), &Kernel::name);
          merge != kernels.end())
        package.kernels.push_back(*(writer = &*merge));
    PackageLaunch &launch = package.launches.emplace_back(PackageLaunch{known});
    for (auto [argument, index] : llvm::zip(writer->arguments, indices)) {
      if (argument.isWorkspace)
        continue;
      (argument.isScalar ? launch.scalars : launch.buffers).push_back(index);
      if (argument.written && !argument.isScalar && package.buffers[index].role == Role::Input)
        package.buffers[index].role = Role::Output;
    }
  }

  std::vector<Kernel> kernels;
  Package package;
};

} // namespace

Result<Package> rocmlir::collectLaunches(ModuleOp module, StringRef name) {
  std::vector<Kernel> kernels = collectKernels(module);
  if (kernels.empty())
    return fail("the input has no kernel; mark a function with rock.kernel");
  auto own = llvm::make_filter_range(kernels, [](const Kernel &kernel) {
    return kernel.leavesParts() ||
           llvm::none_of(kernel.arguments, std::mem_fn(&KernelArgument::isWorkspace));
  });
  size_t count = llvm::range_size(own);
  SmallVector<func::FuncOp> callers;
  module.walk([&](func::FuncOp function) {
    if (name.empty() ? standsForProblem(function, count) : countLaunches(function) > 0)
      callers.push_back(function);
  });
  auto finish = [](Result<Package> package, StringRef problem) -> Result<Package> {
    ROCMLIR_TRY(package);
    ROCMLIR_TRY(package->validate());
    package->description = problem;
    return package;
  };
  std::vector<std::string> names;
  for (const Kernel &kernel : own) {
    if (name.empty() ? count == 1 && callers.empty() : kernel.name == name)
      return finish(LaunchList(kernels).ofKernel(kernel), kernel.name);
    names.push_back(kernel.name);
  }
  for (func::FuncOp list : callers) {
    if (name.empty() ? callers.size() == 1 : list.getName() == name)
      return finish(LaunchList(kernels).ofFunction(list), list.getName());
    names.push_back(list.getName().str());
  }
  return fail("choose a kernel with --kernel; the input has ", llvm::join(names, ", "));
}
