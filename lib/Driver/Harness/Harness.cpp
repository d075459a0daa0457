// Builds @main. A comparison is only built if the function under test reaches a kernel, so that the
// CPU is never compared with itself.

#include "rocmlir/Driver/Harness.h"

#include "HarnessBuffers.h"
#include "Lowering.h"
#include "Verdict.h"

#include "mlir/Rock/KernelAttrs.h"
#include "rocmlir/Frontend/Bufferize.h"

#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

#include "mlir/Rock/Sizes.h"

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
  SmallVector<func::FuncOp> cloneForCpu(StringRef prefix, StringRef suffix);
  void addBoundedCopy();
  func::FuncOp wrapKernel(func::FuncOp kernel, int64_t repeats);
  func::FuncOp prepareForDevice();
  void repeat(int64_t times, func::FuncOp function, ValueRange arguments);
  void fillArgument(Value buffer, unsigned number);
  Value viewLike(Value kernelView, Value buffer);
  host::MergedSplits mergeSplits(function_ref<host::Estimate(unsigned)> estimateArgument);
  void runBounded(ValueRange initial, function_ref<void(ArrayRef<host::Estimate>)> take);
  void judgeOutputs(ValueRange initial, ValueRange got, ValueRange expected);
  void judgeSplits(ValueRange initial, ValueRange got, ValueRange expected);
  void buildMain(func::FuncOp tested, func::FuncOp reference);

  ModuleOp module;
  const HarnessOptions &options;
  SymbolTable symbols;
  BufferBuilder b;
  func::FuncOp root;
  /// Set if the root is a kernel whose splits have to be merged before they can be judged.
  rock::AttentionOp splitAttention;
  SmallVector<unsigned> outputs;
  /// The outputs that are read too, so that each launch starts from what the last has left.
  SmallVector<unsigned> updated;
  /// Works out what a right kernel may give. Without it, thresholds alone judge.
  std::optional<host::BoundedFunction> bounded;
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
  updated = llvm::filter_to_vector(outputs, [&](unsigned number) {
    return host::isRead(root.getArgument(number)) &&
           !root.getArgAttr(number, rock::prefillAttrName);
  });
  const FillOptions &fill = options.fill;
  for (int64_t number : fill.integerArguments)
    if (number < 0 || number >= root.getNumArguments())
      return root.emitError("-rand_type_int_for_inputs: @")
             << root.getName() << " has no argument " << number;
  if (const FillOptions usual;
      fill.reals && fill.integerArguments.empty() &&
      (fill.lowestInteger != usual.lowestInteger || fill.integerLimit != usual.integerLimit) &&
      llvm::all_of(root.getArguments(), [](Value x) { return getElementType(x).isFloat(); }))
    return root.emitError("-rand_min_int and -rand_max_int need an argument of whole numbers");
  if (fill.onlyRandomArgument && *fill.onlyRandomArgument >= root.getNumArguments())
    return root.emitError("-rand_side: @")
           << root.getName() << " has no argument " << *fill.onlyRandomArgument;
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

/// The root and all that it calls, the root first. `prefix` stands for rock_, and else `suffix` is
/// added.
SmallVector<func::FuncOp> HarnessBuilder::cloneForCpu(StringRef prefix, StringRef suffix) {
  llvm::MapVector<StringAttr, func::FuncOp> clones;
  for (func::FuncOp function : findReachable(root)) {
    func::FuncOp clone = function.clone();
    StringRef name = function.getName();
    clone.setName(name.consume_front("rock_") ? (prefix + name).str() : (name + suffix).str());
    rock::unmarkKernel(clone);
    symbols.insert(clone);
    clones[function.getNameAttr()] = clone;
  }
  for (func::FuncOp clone : llvm::make_second_range(clones))
    clone.walk([&](func::CallOp call) {
      if (func::FuncOp callee = clones.lookup(call.getCalleeAttr().getAttr()))
        call.setCallee(callee.getName());
    });
  return llvm::to_vector(llvm::make_second_range(clones));
}

void HarnessBuilder::addBoundedCopy() {
  const VerdictOptions &verdict = options.verdict;
  auto isF32 = [&](unsigned number) { return getElementType(root.getArgument(number)).isF32(); };
  if (verdict.rms && verdict.absolute && verdict.relative && llvm::all_of(outputs, isF32))
    return;
  const FillOptions &fill = options.fill;
  bool isRandom = fill.kind == FillOptions::Kind::Random && !fill.onlyRandomArgument &&
                  (fill.reals ? fill.lowestReal < fill.highestReal
                              : fill.lowestInteger + 2 < fill.integerLimit);
  SmallVector<func::FuncOp> copies = cloneForCpu("host_bounded_", "_bounded");
  if (!(bounded = host::makeBounded(copies, isRandom)))
    for (func::FuncOp copy : copies)
      symbols.erase(copy);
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
  auto samples = root.getArgAttrOfType<DenseI32ArrayAttr>(number, rock::sampleValuesAttrName);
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

/// What `kernelView` would show if its argument were `buffer`.
Value HarnessBuilder::viewLike(Value kernelView, Value buffer) {
  auto transform = kernelView.getDefiningOp<rock::TransformOp>();
  if (!transform)
    return buffer;
  return rock::TransformOp::create(b, viewLike(transform.getInput(), buffer),
                                   transform.getTransform());
}

host::MergedSplits
HarnessBuilder::mergeSplits(function_ref<host::Estimate(unsigned)> estimateArgument) {
  auto estimate = [&](Value view) {
    host::Estimate whole = estimateArgument(findViewedArgument(view).getArgNumber());
    return host::Estimate{viewLike(view, whole.values), viewLike(view, whole.errors)};
  };
  host::Estimate out = estimate(splitAttention.getOut());
  return host::mergeSplits(b, splitAttention, out, estimate(splitAttention.getLse()));
}

/// `take` gets an estimate for each argument that is an output, once for each way of leaning.
void HarnessBuilder::runBounded(ValueRange initial,
                                function_ref<void(ArrayRef<host::Estimate>)> take) {
  host::forEachIndex(b, bounded->hasDecisions ? 3 : 1, [&](ValueRange round) {
    Type f64 = b.getF64Type();
    SmallVector<Value> arguments;
    for (auto [number, buffer] : llvm::enumerate(initial))
      arguments.push_back(
          host::toBoundedBuffer(b, buffer, bounded->model, llvm::is_contained(updated, number)));
    arguments.push_back(arith::SubFOp::create(b, b.convert(round[0], f64), b.constant(f64, 1)));
    repeat(updated.empty() ? 1 : options.repeats, bounded->function, arguments);

    SmallVector<host::Estimate> estimates(initial.size());
    for (unsigned number : outputs)
      estimates[number] =
          host::readBoundedBuffer(b, arguments[number], getElementType(initial[number]),
                                  bounded->model, llvm::is_contained(updated, number));
    take(estimates);
    arguments.pop_back();
    for (unsigned number : outputs)
      arguments.append(
          {estimates[number].values, estimates[number].errors, estimates[number].drifted});
    for (Value buffer : arguments)
      if (buffer)
        memref::DeallocOp::create(b, buffer);
  });
}

void HarnessBuilder::judgeOutputs(ValueRange initial, ValueRange got, ValueRange expected) {
  SmallVector<host::AllowedRange> ranges;
  if (bounded) {
    // Bounds cost several times as much as the reference, and equal results need none.
    Value differs = b.constant(b.getI1Type(), 0);
    for (unsigned number : outputs) {
      ranges.emplace_back(b, getShape(got[number]));
      differs =
          arith::OrIOp::create(b, differs, host::anyDiffers(b, got[number], expected[number]));
    }
    OpBuilder::InsertionGuard guard(b);
    b.setInsertionPointToStart(scf::IfOp::create(b, differs, false).thenBlock());
    runBounded(initial, [&](ArrayRef<host::Estimate> estimates) {
      for (auto [range, number] : llvm::zip(ranges, outputs))
        range.include(estimates[number]);
    });
  }
  for (auto [index, number] : llvm::enumerate(outputs))
    host::compareBuffers(b, got[number], expected[number],
                         bounded ? ranges[index].judge(got[number], expected[number]) : nullptr,
                         getElementType(got[number]), options.verdict);
}

/// A row whose merged log-sum-exp is wrong counts as wrong.
void HarnessBuilder::judgeSplits(ValueRange initial, ValueRange got, ValueRange expected) {
  auto merge = [&](ValueRange buffers) {
    return mergeSplits([&](unsigned number) { return host::undoRounding(b, buffers[number]); });
  };
  host::MergedSplits ours = merge(got), right = merge(expected);
  Value isAllowed;
  if (bounded) {
    host::AllowedRange out(b, getShape(ours.out.values)), lse(b, getShape(ours.lse.values));
    runBounded(initial, [&](ArrayRef<host::Estimate> estimates) {
      host::MergedSplits exact = mergeSplits([&](unsigned number) { return estimates[number]; });
      out.include(exact.out, ours.out.errors);
      lse.include(exact.lse, ours.lse.errors);
    });
    isAllowed = out.judge(ours.out.values, right.out.values);
    Value rows = b.broadcast(lse.judge(ours.lse.values, right.lse.values), getShape(isAllowed));
    b.map({isAllowed, rows}, isAllowed,
          [&](ValueRange x) { return arith::AndIOp::create(b, x[0], x[1]); });
  }
  host::compareBuffers(b, ours.out.values, right.out.values, isAllowed,
                       getElementType(splitAttention.getOut()), options.verdict);
}

void HarnessBuilder::buildMain(func::FuncOp tested, func::FuncOp reference) {
  addFunction("main", {});
  if (options.device)
    gpu::SetDefaultDeviceOp::create(b, b.constant(b.getI32Type(), *options.device));
  if (options.fill.kind == FillOptions::Kind::Random)
    host::callLibrary(b, "seedRandomValues", nullptr,
                      b.constant(b.getI32Type(), options.fill.seed));

  SmallVector<Value> got, expected, initial;
  for (auto [number, type] : llvm::enumerate(root.getArgumentTypes())) {
    got.push_back(memref::AllocOp::create(b, cast<MemRefType>(type)));
    fillArgument(got.back(), number);
    if (reference)
      expected.push_back(b.convertToNew(got.back(), getElementType(reference.getArgument(number))));
    if (bounded)
      initial.push_back(b.convertToNew(got.back(), getElementType(got.back())));
  }
  repeat(rock::isKernel(root) ? 1 : options.repeats, tested, got);
  if (reference)
    repeat(updated.empty() ? 1 : options.repeats, reference, expected);
  if (splitAttention)
    judgeSplits(initial, got, expected);
  else if (reference)
    judgeOutputs(initial, got, expected);

  for (auto [number, buffer] : llvm::enumerate(got)) {
    bool isOutput = llvm::is_contained(outputs, number);
    if (isOutput && reference && options.printReference)
      host::printBuffer(b, expected[number]);
    if (isOutput ? options.printResults : options.printInputs)
      host::printBuffer(b, buffer);
  }
  for (Value buffer : llvm::concat<Value>(got, expected, initial))
    memref::DeallocOp::create(b, buffer);
}

LogicalResult HarnessBuilder::build() {
  if (symbols.lookup("main"))
    return module.emitError("the input already has a @main");
  if (failed(findRoot()) || failed(checkRoot()))
    return failure();

  auto cloneNaive = [&] { return cloneForCpu("host_naive_", "_cloned").front(); };
  func::FuncOp reference;
  if (options.reference == Reference::Kernel)
    reference = wrapKernel(symbols.lookup<func::FuncOp>(options.referenceKernel), 1);
  else if (options.reference != Reference::None)
    reference = cloneNaive();
  if (reference)
    addBoundedCopy();
  buildMain(options.cpuOnly ? cloneNaive() : prepareForDevice(), reference);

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
                    math::MathDialect, scf::SCFDialect, vector::VectorDialect>();
  if (failed(bufferize(module)))
    return failure();
  for (func::FuncOp kernel : rock::findKernels(module))
    if (kernel->hasAttr(rock::sizesAttrName))
      return emitError(kernel.getLoc(), "a host harness needs fixed sizes; check this kernel with "
                                        "rocmlir-run --verify --dim=NAME=N");
  return HarnessBuilder(module, options).build();
}
