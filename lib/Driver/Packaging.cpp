#include "rocmlir/Packaging/Packaging.h"

#include "Choices.h"

#include "rocmlir/Compiler/FirstError.h"
#include "rocmlir/Frontend/Bufferize.h"
#include "rocmlir/Frontend/MigraphxToRock.h"
#include "rocmlir/Frontend/RunTimeSizes.h"
#include "rocmlir/Reference/Reference.h"
#include "rocmlir/Runtime/PackageSizes.h"
#include "rocmlir/Support/Try.h"

#include "mlir/Rock/KernelAttrs.h"

using namespace mlir;
using namespace rocmlir;

/// Null if the problem arrived already lowered.
static func::FuncOp findSource(ModuleOp module, StringRef name) {
  func::FuncOp kernel, caller;
  for (func::FuncOp function : rock::findKernels(module))
    kernel = function.getName() == name ? function : kernel;
  module.walk([&](func::CallOp call) {
    if (auto parent = call->getParentOfType<func::FuncOp>(); parent && parent.getName() == name)
      caller = parent;
  });
  return kernel ? kernel : caller;
}

/// Calls `use` with `source` as it is at the package's sizes.
static Status withFixedSizes(func::FuncOp source, const Package &package,
                             function_ref<Status(func::FuncOp)> use) {
  FirstError error(source.getContext());
  FailureOr<rock::Sizes> sizes = rock::Sizes::read(source);
  if (failed(sizes) || sizes->empty())
    return failed(sizes) ? error.failure() : use(source);
  SmallVector<int64_t> values;
  for (const rock::Size &size : sizes->list) {
    Result<int64_t> scalar = package.findScalar(size.name);
    ROCMLIR_TRY(scalar);
    values.push_back(*package.scalars[*scalar].value);
  }
  OwningOpRef<func::FuncOp> copy = source.clone();
  OpBuilder(source).insert(*copy);
  return failed(fixSizes(*copy, values)) ? error.failure() : use(*copy);
}

/// Whether the source shows its buffers as they lie in memory, so that the reference can read them.
static bool showsMemory(func::FuncOp source) {
  return llvm::none_of(llvm::seq(source.getNumArguments()), [&](unsigned argument) {
    return source.getArgAttr(argument, rock::stridesAttrName) ||
           source.getArgAttr(argument, rock::offsetsAttrName);
  });
}

/// The source knows more than the kernels do: signs, shapes, and what the integers stand for.
static Status describeFromSource(func::FuncOp source, Package &package) {
  Result<std::vector<PackageBuffer>> described = describeBuffers(source);
  ROCMLIR_TRY(described);
  for (auto [buffer, known] : llvm::zip(package.buffers, *described)) {
    if (!buffer.lengths.empty())
      std::tie(known.lengths, known.shape) = std::pair(buffer.lengths, buffer.shape);
    if (buffer.seed && (known.seed || known.role == PackageBuffer::Role::Input))
      known.seed = buffer.seed;
    if (buffer.role == PackageBuffer::Role::Output)
      known.role = buffer.role;
    buffer = std::move(known);
  }
  return ok();
}

Status rocmlir::resizeProblem(ModuleOp module, Package &package, ArrayRef<std::string> bindings,
                              ArrayRef<std::pair<int64_t, std::string>> files) {
  ROCMLIR_TRY(resizeFor(package, bindings, files));
  func::FuncOp source = findSource(module, package.description);
  if (!source || !showsMemory(source))
    return ok();
  return withFixedSizes(source, package,
                        [&](func::FuncOp fixed) { return describeFromSource(fixed, package); });
}

/// Adds kernels for the sizes that wide accesses suit, and for those at which a split pays.
static LogicalResult addVariants(ModuleOp module, Package &package, const CompileOptions &options) {
  for (func::FuncOp other : rock::findKernels(module))
    if (other.getName() != package.description)
      rock::unmarkKernel(other);
  FailureOr<Variants> variants = chooseVariants(module, 1, options);
  if (failed(variants))
    return failure();
  SmallVector<int64_t> kernels{0};
  for (const Variants::Variant &variant : llvm::drop_begin(variants->variants)) {
    OwningOpRef<ModuleOp> copy = module.clone();
    FailureOr<std::vector<Kernel>> compiled;
    if (failed(applyVariant(*copy, variant)) || failed(compiled = compile(*copy, options)))
      return failure();
    kernels.push_back(std::ssize(package.kernels));
    auto own = std::ranges::find(*compiled, package.description, &Kernel::name);
    package.kernels.insert(package.kernels.end(), own, own + 1 + own->leavesParts());
  }
  addChoices(package, *variants, kernels, package.launches.front().scalars);
  return success();
}

static Result<Package> makePackage(ModuleOp module, ModuleOp compiled,
                                   const PackagingOptions &options) {
  Result<Package> package = collectLaunches(compiled, options.kernel);
  ROCMLIR_TRY(package);
  ROCMLIR_TRY(resizeProblem(module, *package, {}));
  for (auto [index, buffer] : llvm::enumerate(package->buffers))
    if (buffer.seed || buffer.role == PackageBuffer::Role::Input)
      buffer.seed = options.seed * 1000 + index;
  ROCMLIR_TRY(package->validate());
  return package;
}

void rocmlir::registerPackagingDialects(DialectRegistry &registry) {
  registerCompilerDialects(registry);
  registerMigraphxDialects(registry);
  registerBufferizeDialects(registry);
}

FailureOr<Package> rocmlir::compileToPackage(ModuleOp module, const PackagingOptions &options) {
  if (failed(bufferize(module)))
    return failure();
  OwningOpRef<ModuleOp> lowered = module.clone();
  PassManager frontend(module.getContext());
  buildMigraphxPipeline(frontend, FunctionKind::Kernel);
  if (failed(frontend.run(*lowered)))
    return failure();
  OwningOpRef<ModuleOp> spare = lowered->clone();
  CompileOptions settings = options.compile;
  settings.maySplit = true;
  if (failed(compile(*lowered, settings)))
    return failure();
  Result<Package> package = makePackage(module, *lowered, options);
  if (!package)
    return emitError(UnknownLoc::get(module.getContext()), package.message());
  func::FuncOp source = findSource(*spare, package->description);
  if (source && source->hasAttr(rock::sizesAttrName) &&
      failed(addVariants(*spare, *package, options.compile)))
    return failure();
  return std::move(*package);
}

static Status addResults(func::FuncOp source, Package &package) {
  Result<std::vector<PackageBuffer>> buffers = describeBuffers(source);
  if (!buffers)
    return buffers.failure();
  auto arguments = ArrayRef(package.buffers).take_until([](const PackageBuffer &buffer) {
    return buffer.role == PackageBuffer::Role::Scratch;
  });
  if (!llvm::equal(*buffers, arguments, [](const PackageBuffer &a, const PackageBuffer &b) {
        return &a.type() == &b.type() && countElements(a.shape) == countElements(b.shape);
      }))
    return fail("the reference's arguments differ from the kernel's in number, type or size");
  return addExpectations(source, package);
}

Status rocmlir::addReferenceResults(ModuleOp module, Package &package) {
  func::FuncOp source = findSource(module, package.description);
  if (!source && package.launches.size() == 1)
    source = findSource(module, package.kernels[package.launches.front().kernel].name);
  if (SmallVector<func::FuncOp> all = rock::findKernels(module); !source && all.size() == 1)
    source = all.front();
  if (!source)
    return fail("the CPU reference needs the kernel as a rock or migraphx function");
  if (!showsMemory(source))
    return fail("the CPU reference cannot read buffers that are packed or have ",
                rock::stridesAttrName.str());
  return withFixedSizes(source, package,
                        [&](func::FuncOp fixed) { return addResults(fixed, package); });
}
