// Replaces the graph of a planned kernel by the program of one workgroup.

#include "Work.h"
#include "lib/Compiler/Common/KernelInfo.h"
#include "lib/Compiler/Common/Paths.h"
#include "lib/Compiler/Common/Steps.h"
#include "lib/Compiler/Planner/AttentionPlan.h"
#include "mlir/Rock/RoleOps.h"

using namespace mlir;
using namespace rocmlir;

/// Tells the launcher what a buffer must hold before the kernel accumulates into it. A user's own
/// atomic_add accumulates into what is there.
static void requestPrefill(func::FuncOp kernel, const Paths &paths, const Plan &plan) {
  for (auto output : kernel.getOps<rock::OutputOp>()) {
    std::optional<rock::ReduceMethod> share = paths.lookup(output.getValue()).share;
    if (output.getMethod() != rock::StoreMethod::Set || (!share && plan.config.splitK == 1))
      continue;
    Type type = getElementTypeOrSelf(output.getBuffer());
    Attribute start = share == rock::ReduceMethod::Max ? FloatAttr::get(type, -INFINITY)
                                                       : Builder(kernel).getZeroAttr(type);
    kernel.setArgAttr(cast<BlockArgument>(output.getBuffer()).getArgNumber(), rock::prefillAttrName,
                      start);
  }
}

/// Marks a GEMM's second operand and the vectors of any kernel but attention. Those are usually
/// weights, which have left L2 since they were last used.
static void requestPrefetch(func::FuncOp kernel, const KernelProblem &problem) {
  auto gemm = dyn_cast_or_null<rock::GridwiseGemmOp>(findProduct(kernel));
  if (problem.recipe == Recipe::Attention || problem.groups)
    return;
  DenseSet<Value> ofB;
  if (gemm && !isGathered(gemm.getB()))
    for (Read &read : findReads(gemm.getB(), View::identity(shapeOf(gemm.getB()))))
      if (ShapedType::getNumElements(shapeOf(read.input)) <=
          ShapedType::getNumElements(shapeOf(gemm.getB())))
        ofB.insert(read.input.getBuffer());
  // More would push out what the kernel before is still using.
  double room = problem.chip->costs.l2Size / 4;
  for (BlockArgument buffer : kernel.getArguments()) {
    auto type = dyn_cast<MemRefType>(buffer.getType());
    if (!type || buffer.use_empty() ||
        !llvm::all_of(buffer.getUsers(), llvm::IsaPred<rock::InputOp>) ||
        !problem.sizes.isFixed(type.getNumElements()) || problem.sizes.getLayout(buffer))
      continue;
    auto bytes = double(rock::getSizeInBytes(type));
    if ((ofB.contains(buffer) || (problem.m > 1 && type.getNumElements() == problem.n)) &&
        bytes <= room) {
      kernel.setArgAttr(buffer.getArgNumber(), prefetchedAttrName,
                        UnitAttr::get(kernel.getContext()));
      room -= bytes;
    }
  }
}

static void describeCopier(func::FuncOp kernel, const KernelProblem &problem, const Plan &plan) {
  Builder builder(kernel);
  if (plan.registerBudget > plan.launchRegisters)
    kernel->setAttr(rock::tradedRegistersAttrName, builder.getI64IntegerAttr(plan.registerBudget));
  if (plan.threads > plan.products.front().atom->shape.threads() && problem.hasSoftmax)
    kernel->setAttr(rock::takesTurnsAttrName, builder.getUnitAttr());
}

/// A buffer may be read and written only if each element is read by the thread that writes it. Its
/// stores then go last, since other outputs may need what it held.
static LogicalResult orderInPlaceUpdates(func::FuncOp kernel) {
  for (BlockArgument buffer : kernel.getArguments()) {
    for (Operation *writer : buffer.getUsers()) {
      auto store = dyn_cast<rock::TileStoreOp>(writer);
      auto isOwnElement = [&](Operation *reader) {
        auto load = dyn_cast<rock::TileLoadOp>(reader);
        return isa<rock::TileStoreOp>(reader) ||
               (load && store.getMethod() == rock::StoreMethod::Set &&
                load->getBlock() == store->getBlock() &&
                load.getView().getResult(0) == store.getView().getResult(0) &&
                llvm::equal(load.getSymbols(), store.getSymbols()) &&
                rock::getLayout(load) == rock::getLayout(store.getTile()));
      };
      if (store && !llvm::all_of(buffer.getUsers(), isOwnElement))
        return emitError(kernel.getLoc()) << "argument " << buffer.getArgNumber()
                                          << " is written while other workgroups may still read it";
      if (store && llvm::any_of(buffer.getUsers(), llvm::IsaPred<rock::TileLoadOp>))
        store->moveBefore(store->getBlock()->getTerminator());
    }
  }
  return success();
}

LogicalResult rocmlir::lowerGridwiseToBlockwise(func::FuncOp kernel) {
  if (!isGraph(kernel))
    return success();
  auto text = kernel->getAttrOfType<StringAttr>(rock::planAttrName);
  if (!text)
    return emitError(kernel.getLoc(), "the kernel has no plan: run rock-plan first");
  FailureOr<KernelProblem> problem = describeProblem(kernel);
  FailureOr<Plan> plan = failed(problem) ? FailureOr<Plan>() : planFor(kernel, *problem, text);
  if (failed(plan))
    return failure();
  Paths paths = *tracePaths(kernel);
  if (problem->wholeSums.empty() && !problem->columnRun)
    requestPrefill(kernel, paths, *plan);
  if (isShortOfRegisters(*problem, *plan))
    kernel->setAttr(shortOfRegistersAttrName, UnitAttr::get(kernel.getContext()));
  if (problem->chip->startsEarly)
    requestPrefetch(kernel, *problem);
  if (plan->hasCopier())
    describeCopier(kernel, *problem, *plan);
  kernel->removeAttr(rock::clusterSizeAttrName);
  if (int64_t size = plan->config.clusterSize(); size > 1)
    kernel->setAttr(rock::clusterSizeAttrName, Builder(kernel).getI64IntegerAttr(size));
  Symbols symbols;
  symbols.chip = problem->chip;
  Operation *product = findProduct(kernel);
  TileBuilder builder(product ? product->getLoc() : kernel.getLoc(),
                      OpBuilder::atBlockTerminator(&kernel.front()), symbols);
  // In the order of Recipe.
  const TileRecipe recipes[] = {buildGemm, buildAttention, buildRows};
  forEachWork(builder, {kernel, *problem, *plan, paths}, recipes[int(problem->recipe)]);
  for (auto output : llvm::make_early_inc_range(kernel.getOps<rock::OutputOp>()))
    output.erase();
  cleanUp(kernel);
  return orderInPlaceUpdates(kernel);
}
