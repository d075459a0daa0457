#include "rocmlir/Packaging/Packaging.h"

#include "rocmlir/Frontend/Bufferize.h"
#include "rocmlir/Frontend/MigraphxToRock.h"
#include "rocmlir/Reference/Reference.h"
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

/// The source knows more than the kernels do: signs, shapes, and what the integers stand for.
static Status describeFromSource(func::FuncOp source, Package &package) {
  Result<std::vector<PackageBuffer>> described = describeBuffers(source);
  ROCMLIR_TRY(described);
  for (auto [buffer, known] : llvm::zip(package.buffers, *described)) {
    if (buffer.role == PackageBuffer::Role::Output)
      known.role = buffer.role;
    buffer = std::move(known);
  }
  return ok();
}

static Result<Package> makePackage(ModuleOp module, ModuleOp compiled,
                                   const PackagingOptions &options) {
  Result<Package> package = collectLaunches(compiled, options.kernel);
  ROCMLIR_TRY(package);
  if (func::FuncOp source = findSource(module, package->description))
    ROCMLIR_TRY(describeFromSource(source, *package));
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
  if (failed(compile(*lowered, options.compile)))
    return failure();
  Result<Package> package = makePackage(module, *lowered, options);
  if (!package)
    return emitError(UnknownLoc::get(module.getContext()), package.message());
  return std::move(*package);
}

Status rocmlir::addReferenceResults(ModuleOp module, Package &package) {
  func::FuncOp source = findSource(module, package.description);
  if (!source && package.launches.size() == 1)
    source = findSource(module, package.kernels[package.launches.front().kernel].name);
  if (SmallVector<func::FuncOp> all = rock::findKernels(module); !source && all.size() == 1)
    source = all.front();
  if (!source)
    return fail("the CPU reference needs the kernel as a rock or migraphx function");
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
