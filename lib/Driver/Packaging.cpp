#include "rocmlir/Packaging/Packaging.h"

#include "rocmlir/Frontend/Bufferize.h"
#include "rocmlir/Frontend/MigraphxToRock.h"
#include "rocmlir/Reference/Reference.h"

#include "mlir/Rock/KernelAttrs.h"

using namespace mlir;
using namespace rocmlir;

/// Null if the kernel arrived already lowered.
static func::FuncOp findSource(ModuleOp module, StringRef name) {
  for (func::FuncOp function : rock::findKernels(module))
    if (function.getName() == name)
      return function;
  return nullptr;
}

static Result<Kernel> chooseKernel(std::vector<Kernel> kernels, StringRef name) {
  if (kernels.empty())
    return fail("the input has no kernel; mark a function with rock.kernel");
  std::string names;
  for (Kernel &kernel : kernels) {
    if (name.empty() ? kernels.size() == 1 : kernel.name == name)
      return std::move(kernel);
    names += (names.empty() ? "" : ", ") + kernel.name;
  }
  return fail("choose a kernel with --kernel; the input has ", names);
}

/// The source knows more than the kernel does: signs, shapes, and what the integers stand for.
static Result<std::vector<PackageBuffer>> makeBuffers(func::FuncOp source, const Kernel &kernel) {
  if (source)
    return describeBuffers(source);
  std::vector<PackageBuffer> buffers;
  for (const KernelArgument &argument : kernel.arguments)
    buffers.push_back({.name = std::to_string(buffers.size()),
                       .elementType = argument.elementType,
                       .shape = argument.shape});
  return buffers;
}

static Result<Package> makePackage(ModuleOp module, std::vector<Kernel> kernels,
                                   const PackagingOptions &options) {
  Result<Kernel> kernel = chooseKernel(std::move(kernels), options.kernel);
  if (!kernel)
    return kernel.failure();
  Result<std::vector<PackageBuffer>> buffers =
      makeBuffers(findSource(module, kernel->name), *kernel);
  if (!buffers)
    return buffers.failure();

  Package package{.kernels = {*kernel}, .buffers = std::move(*buffers), .launches = {{}}};
  for (auto [index, buffer] : llvm::enumerate(package.buffers)) {
    if (index < kernel->arguments.size() && kernel->arguments[index].written)
      buffer.role = PackageBuffer::Role::Output;
    if (buffer.seed || buffer.role == PackageBuffer::Role::Input)
      buffer.seed = options.seed * 1000 + index;
    package.launches.front().buffers.push_back(index);
  }
  if (Status status = package.validate(); !status)
    return status.failure();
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
  FailureOr<std::vector<Kernel>> kernels = compile(*lowered, options.compile);
  if (failed(kernels))
    return failure();
  Result<Package> package = makePackage(module, std::move(*kernels), options);
  if (!package)
    return emitError(UnknownLoc::get(module.getContext()), package.message());
  return std::move(*package);
}

Status rocmlir::addReferenceResults(ModuleOp module, Package &package) {
  func::FuncOp source = findSource(module, package.kernels.front().name);
  if (SmallVector<func::FuncOp> all = rock::findKernels(module); all.size() == 1)
    source = all.front();
  if (!source)
    return fail("the CPU reference needs the kernel as a rock or migraphx function");
  Result<std::vector<PackageBuffer>> buffers = describeBuffers(source);
  if (!buffers)
    return buffers.failure();
  if (!llvm::equal(*buffers, package.buffers, [](const PackageBuffer &a, const PackageBuffer &b) {
        return &a.type() == &b.type() && countElements(a.shape) == countElements(b.shape);
      }))
    return fail("the reference's arguments differ from the kernel's in number, type or size");
  return addExpectations(source, package);
}
