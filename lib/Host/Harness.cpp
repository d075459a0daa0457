// Builds @main. A comparison is only built if the function under test reaches a kernel, so that the
// CPU is never compared with itself.

#include "rocmlir/Host/Harness.h"

#include "HarnessBuffers.h"
#include "Lowering.h"

#include "mlir/Rock/KernelAttrs.h"
#include "rocmlir/Highlevel/Highlevel.h"

#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"

using namespace mlir;
using namespace rocmlir;
using Reference = HarnessOptions::Reference;

namespace {

/// The argument that `view` shows, or null.
BlockArgument findViewedArgument(Value view) {
  while (auto transform = view.getDefiningOp<rock::TransformOp>())
    view = transform.getInput();
  return dyn_cast<BlockArgument>(view);
}

class HarnessBuilder {
public:
  HarnessBuilder(ModuleOp module, const HarnessOptions &options)
      : module(module), options(options), symbols(module), b(module.getLoc(), module.getContext()) {
  }

  LogicalResult build();

private:
  LogicalResult findRoot();
  LogicalResult checkRoot();
  SetVector<func::FuncOp> findReachable(func::FuncOp start);
  bool runsOnDevice(func::FuncOp function);
  func::FuncOp addFunction(const Twine &name, TypeRange arguments);
  func::FuncOp cloneForCpu();
  func::FuncOp wrapKernel(func::FuncOp kernel, int64_t repeats);
  func::FuncOp prepareForDevice();
  void repeat(int64_t times, func::FuncOp function, ValueRange arguments);
  void fillArgument(Value buffer, unsigned number);
  Value viewLike(Value kernelView, ValueRange buffers);
  void buildMain(func::FuncOp tested, func::FuncOp reference);

  ModuleOp module;
  const HarnessOptions &options;
  SymbolTable symbols;
  BufferBuilder b;
  func::FuncOp root;
  /// Set if the root is a kernel whose splits have to be merged before they can be judged.
  rock::AttentionOp splitAttention;
  SmallVector<unsigned> outputs;
};

/// Leaves the builder in the new function's body.
func::FuncOp HarnessBuilder::addFunction(const Twine &name, TypeRange arguments) {
  auto function = func::FuncOp::create(b.getLoc(), name.str(), b.getFunctionType(arguments, {}));
  symbols.insert(function);
  b.setInsertionPointToEnd(function.addEntryBlock());
  b.setInsertionPoint(func::ReturnOp::create(b));
  return function;
}

LogicalResult HarnessBuilder::findRoot() {
  if (!options.function.empty()) {
    root = symbols.lookup<func::FuncOp>(options.function);
    if (!root || root.isExternal())
      return module.emitError("the input defines no function @") << options.function;
    return success();
  }

  SmallVector<func::FuncOp> roots;
  for (auto function : module.getOps<func::FuncOp>())
    if (!function.isExternal() && function.getName() != options.referenceKernel &&
        SymbolTable::symbolKnownUseEmpty(function, module))
      roots.push_back(function);
  if (llvm::any_of(roots, rock::isKernel))
    roots = llvm::filter_to_vector(rock::findKernels(module), [&](func::FuncOp kernel) {
      return llvm::is_contained(roots, kernel);
    });
  if (roots.size() == 1) {
    root = roots.front();
    return success();
  }
  if (roots.empty() || !llvm::all_of(roots, [&](func::FuncOp function) {
        return rock::isKernel(function) && function.getFunctionType() == roots[0].getFunctionType();
      }))
    return module.emitError("the input has no single function to test; name one with -fut");
  root = addFunction("kernels", roots[0].getArgumentTypes());
  for (func::FuncOp kernel : roots)
    func::CallOp::create(b, kernel, root.getArguments());
  return success();
}

SetVector<func::FuncOp> HarnessBuilder::findReachable(func::FuncOp start) {
  SetVector<func::FuncOp> reached;
  reached.insert(start);
  for (size_t i = 0; i < reached.size(); ++i)
    func::FuncOp(reached[i]).walk([&](func::CallOp call) {
      if (auto callee = symbols.lookup<func::FuncOp>(call.getCallee()); !callee.isExternal())
        reached.insert(callee);
    });
  return reached;
}

bool HarnessBuilder::runsOnDevice(func::FuncOp function) {
  return rock::isKernel(function) || llvm::any_of(module.getOps<ModuleOp>(), [&](ModuleOp nested) {
           std::string name = function.getName().str();
           return nested.lookupSymbol(name) || nested.lookupSymbol(name + "_module");
         });
}

LogicalResult HarnessBuilder::checkRoot() {
  for (Type type : llvm::concat<const Type>(root.getArgumentTypes(), root.getResultTypes())) {
    auto memref = dyn_cast<MemRefType>(type);
    if (!memref || !memref.hasStaticShape() || !memref.getLayout().isIdentity() ||
        !(memref.getElementType().isSignlessInteger() || isa<FloatType>(memref.getElementType())))
      return root.emitError("a harness needs dense memrefs of static shape, but @")
             << root.getName() << " has a " << type
             << "; run a migraphx file through the migraphx and highlevel stages first";
  }
  for (BlockArgument argument : root.getArguments())
    if (host::isWritten(argument))
      outputs.push_back(argument.getArgNumber());
  if (options.reference == Reference::None)
    return success();

  if (outputs.empty())
    return root.emitError("@") << root.getName()
                               << " writes no argument, so there is nothing to verify";
  if (options.cpuOnly ||
      llvm::none_of(findReachable(root), [&](func::FuncOp f) { return runsOnDevice(f); }))
    return root.emitError("@") << root.getName()
                               << " runs no kernel, so there is nothing to verify; "
                               << "mark it 'rock.kernel' or use --clone-harness";

  auto attention = dyn_cast_if_present<rock::AttentionOp>(rock::findRootOp(root));
  if (attention && attention.getSplitKV() > 1) {
    if (!findViewedArgument(attention.getOut()) || !findViewedArgument(attention.getLse()))
      return attention.emitError("the harness can only merge splits that are written straight to "
                                 "arguments; use rocmlir-run --verify");
    splitAttention = attention;
  }
  return success();
}

func::FuncOp HarnessBuilder::cloneForCpu() {
  llvm::MapVector<StringAttr, func::FuncOp> clones;
  for (func::FuncOp function : findReachable(root)) {
    func::FuncOp clone = function.clone();
    StringRef name = function.getName();
    clone.setName(name.consume_front("rock_") ? ("host_naive_" + name).str()
                                              : (name + "_cloned").str());
    rock::unmarkKernel(clone);
    symbols.insert(clone);
    clones[function.getNameAttr()] = clone;
  }
  for (func::FuncOp clone : llvm::make_second_range(clones))
    clone.walk([&](func::CallOp call) {
      if (func::FuncOp callee = clones.lookup(call.getCalleeAttr().getAttr()))
        call.setCallee(callee.getName());
    });
  return clones.front().second;
}

void HarnessBuilder::repeat(int64_t times, func::FuncOp function, ValueRange arguments) {
  host::forEachIndex(b, times == 1 ? ArrayRef<int64_t>() : times,
                     [&](ValueRange) { func::CallOp::create(b, function, arguments); });
}

func::FuncOp HarnessBuilder::wrapKernel(func::FuncOp kernel, int64_t repeats) {
  func::FuncOp wrapper = addFunction(kernel.getName() + "_gpu", kernel.getArgumentTypes());
  host::runOnDevice(b, wrapper.getArguments(),
                    [&](ValueRange buffers) { repeat(repeats, kernel, buffers); });
  return wrapper;
}

/// The root, with every kernel that it calls wrapped in copies to and from the device.
func::FuncOp HarnessBuilder::prepareForDevice() {
  if (rock::isKernel(root))
    return wrapKernel(root, options.repeats);
  SetVector<func::FuncOp> reached = findReachable(root);
  DenseMap<StringAttr, func::FuncOp> wrappers;
  for (func::FuncOp function : reached)
    if (rock::isKernel(function))
      wrappers[function.getNameAttr()] = wrapKernel(function, 1);
  for (func::FuncOp function : reached) {
    // A function that allocates on the device moves its own buffers.
    if (function.walk([](gpu::AllocOp) { return WalkResult::interrupt(); }).wasInterrupted())
      continue;
    function.walk([&](func::CallOp call) {
      if (func::FuncOp wrapper = wrappers.lookup(call.getCalleeAttr().getAttr()))
        call.setCallee(wrapper.getName());
    });
  }
  return root;
}

void HarnessBuilder::fillArgument(Value buffer, unsigned number) {
  auto samples = root.getArgAttrOfType<DenseI32ArrayAttr>(number, sampleValuesAttrName);
  Attribute prefill = root.getArgAttr(number, rock::prefillAttrName);
  if (samples && !samples.empty())
    host::fillWithCycle(b, buffer, SmallVector<double>(samples.asArrayRef()));
  else if (isa_and_present<FloatAttr, IntegerAttr>(prefill))
    b.map({}, buffer,
          [&](ValueRange) { return arith::ConstantOp::create(b, cast<TypedAttr>(prefill)); });
  else if (options.reference == Reference::Clone && llvm::is_contained(outputs, number))
    host::fillWithCycle(b, buffer, getElementType(buffer).getIntOrFloatBitWidth() < 8 ? 1 : 100);
  else
    host::fillBuffer(b, buffer, number, options.fill);
}

/// What `kernelView` would show if the kernel's arguments were `buffers`.
Value HarnessBuilder::viewLike(Value kernelView, ValueRange buffers) {
  auto transform = kernelView.getDefiningOp<rock::TransformOp>();
  if (!transform)
    return buffers[cast<BlockArgument>(kernelView).getArgNumber()];
  return rock::TransformOp::create(b, viewLike(transform.getInput(), buffers),
                                   transform.getTransform());
}

void HarnessBuilder::buildMain(func::FuncOp tested, func::FuncOp reference) {
  addFunction("main", {});
  if (options.device)
    gpu::SetDefaultDeviceOp::create(b, b.constant(b.getI32Type(), *options.device));
  if (options.fill.kind == FillOptions::Kind::Random)
    host::callLibrary(b, "seedRandomValues", nullptr,
                      b.constant(b.getI32Type(), options.fill.seed));

  SmallVector<Value> got, expected;
  for (auto [number, type] : llvm::enumerate(root.getArgumentTypes())) {
    got.push_back(memref::AllocOp::create(b, cast<MemRefType>(type)));
    fillArgument(got.back(), number);
    if (reference)
      expected.push_back(b.convertToNew(got.back(), getElementType(reference.getArgument(number))));
  }
  repeat(rock::isKernel(root) ? 1 : options.repeats, tested, got);
  if (reference)
    func::CallOp::create(b, reference, expected);

  if (splitAttention) {
    auto merge = [&](ValueRange buffers) {
      Value out = viewLike(splitAttention.getOut(), buffers);
      return host::mergeSplits(b, splitAttention, out, viewLike(splitAttention.getLse(), buffers));
    };
    Value merged = merge(got);
    host::compareBuffers(b, merged, merge(expected), getElementType(splitAttention.getOut()),
                         options.verdict);
  } else if (reference) {
    for (unsigned number : outputs)
      host::compareBuffers(b, got[number], expected[number], getElementType(got[number]),
                           options.verdict);
  }

  for (auto [number, buffer] : llvm::enumerate(got)) {
    bool isOutput = llvm::is_contained(outputs, number);
    if (isOutput && reference && options.printReference)
      host::printBuffer(b, expected[number]);
    if (isOutput ? options.printResults : options.printInputs)
      host::printBuffer(b, buffer);
  }
  for (Value buffer : llvm::concat<Value>(got, expected))
    memref::DeallocOp::create(b, buffer);
}

LogicalResult HarnessBuilder::build() {
  if (symbols.lookup("main"))
    return module.emitError("the input already has a @main");
  if (failed(findRoot()) || failed(checkRoot()))
    return failure();

  func::FuncOp reference;
  if (options.reference == Reference::Kernel)
    reference = wrapKernel(symbols.lookup<func::FuncOp>(options.referenceKernel), 1);
  else if (options.reference != Reference::None)
    reference = cloneForCpu();
  buildMain(options.cpuOnly ? cloneForCpu() : prepareForDevice(), reference);

  if (options.cpuOnly) {
    // Callers of kernels have been copied too, so only the copies are needed.
    for (func::FuncOp function : findReachable(root))
      function.erase();
    for (ModuleOp nested : llvm::make_early_inc_range(module.getOps<ModuleOp>()))
      nested.erase();
  }
  return options.lowerReference ? host::lowerRockOps(module) : success();
}

} // namespace

LogicalResult rocmlir::addHarness(ModuleOp module, const HarnessOptions &options) {
  module.getContext()
      ->loadDialect<rock::RockDialect, func::FuncDialect, gpu::GPUDialect, linalg::LinalgDialect,
                    scf::SCFDialect>();
  if (failed(bufferize(module)))
    return failure();
  return HarnessBuilder(module, options).build();
}
