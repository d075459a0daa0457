#include "lib/Compiler/Common/BufferUses.h"

#include "lib/Compiler/Common/Grid.h"
#include "lib/Compiler/Common/KernelInfo.h"
#include "lib/Compiler/Common/Steps.h"
#include "mlir/Rock/Extents.h"
#include "mlir/Rock/RoleOps.h"
#include "mlir/Rock/Sizes.h"
#include "mlir/Rock/ThreadOps.h"

#include "mlir/Dialect/Affine/Utils.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace mlir;
using namespace rocmlir;

/// Two to a byte, the first in its low half. LLVM would give each element a byte.
static DenseElementsAttr packNibbles(DenseElementsAttr nibbles) {
  Builder builder(nibbles.getContext());
  SmallVector<uint8_t> bytes(llvm::divideCeil(nibbles.size(), 2));
  for (auto [i, nibble] : llvm::enumerate(nibbles.bitcast(builder.getI4Type()).getValues<APInt>()))
    bytes[i / 2] |= nibble.getZExtValue() << i % 2 * 4;
  return DenseElementsAttr::get(RankedTensorType::get(std::ssize(bytes), builder.getI8Type()),
                                ArrayRef(bytes));
}

/// Gives the device its own copy of each constant that the kernel reads, in global memory.
static void copyConstants(gpu::GPUFuncOp kernel, ModuleOp host) {
  auto device = kernel->getParentOfType<gpu::GPUModuleOp>();
  OpBuilder builder(kernel);
  auto space = gpu::AddressSpaceAttr::get(kernel.getContext(), gpu::AddressSpace::Global);
  kernel.walk([&](memref::GetGlobalOp get) {
    MemRefType type = MemRefType::Builder(get.getType()).setMemorySpace(space);
    auto original = host.lookupSymbol<memref::GlobalOp>(get.getName());
    auto nibbles = dyn_cast_if_present<DenseElementsAttr>(original.getInitialValueAttr());
    bool packs =
        nibbles && type.getElementType().isIntOrFloat() && type.getElementTypeBitWidth() == 4 &&
        llvm::any_of(get->getUsers(), llvm::IsaPred<rock::GlobalLoadOp, rock::GlobalLoadToLdsOp>);
    if (packs)
      type = MemRefType::get(rock::getSizeInBytes(type), builder.getI8Type(), AffineMap(), space);
    if (!device.lookupSymbol(get.getName())) {
      auto global = cast<memref::GlobalOp>(builder.clone(*original));
      if (packs)
        global.setInitialValueAttr(packNibbles(nibbles));
      global.setType(type);
      global.setPrivate();
      global.setAlignment(16);
    }
    get.getResult().setType(type);
  });
}

static Value countWorkgroups(ImplicitLocOpBuilder &builder, Attribute grid, ValueRange arguments) {
  if (auto number = dyn_cast<IntegerAttr>(grid))
    return arith::ConstantIndexOp::create(builder, number.getValue().getZExtValue());
  SmallVector<Value> scalars;
  for (Value argument : arguments)
    if (argument.getType().isInteger())
      scalars.push_back(arith::IndexCastOp::create(builder, builder.getIndexType(), argument));
  return affine::expandAffineExpr(builder, builder.getLoc(),
                                  cast<AffineMapAttr>(grid).getValue().getResult(0), {}, scalars);
}

static void launchInsteadOfCalls(func::FuncOp old, gpu::GPUFuncOp kernel, int64_t threads) {
  auto host = old->getParentOfType<ModuleOp>();
  host.walk([&](func::CallOp call) {
    if (call.getCallee() != old.getName() || call->getParentOfType<ModuleOp>() != host)
      return;
    ImplicitLocOpBuilder builder(call.getLoc(), call);
    Value one = arith::ConstantIndexOp::create(builder, 1);
    gpu::KernelDim3 grid{
        countWorkgroups(builder, old->getAttr(gridSizeAttrName), call.getOperands()), one, one};
    gpu::KernelDim3 block{arith::ConstantIndexOp::create(builder, threads), one, one};
    gpu::LaunchFuncOp::create(builder, kernel, grid, block, Value(), call.getOperands());
    call.erase();
  });
}

/// Until here the kernel's attributes have counted only the waves that compute.
static void countCopier(func::FuncOp kernel) {
  auto threads = kernel->getAttrOfType<IntegerAttr>(blockSizeAttrName);
  auto waves = kernel->getAttrOfType<IntegerAttr>(wavesPerSimdAttrName);
  auto copiers = kernel.getOps<rock::CopierOp>();
  if (copiers.empty() || !threads || threads.getValue().isZero() || threads.getValue().ugt(1024))
    return;
  Builder builder(kernel);
  int64_t own = rock::clampToInt64(threads.getValue()),
          all = own + int64_t((*copiers.begin()).getThreads());
  kernel->setAttr(blockSizeAttrName, builder.getI32IntegerAttr(all));
  if (waves)
    kernel->setAttr(wavesPerSimdAttrName,
                    builder.getI32IntegerAttr(waves.getValue().getLimitedValue(64) * all / own));
}

static LogicalResult outline(func::FuncOp old) {
  countCopier(old);
  FailureOr<Target> target = getTarget(old);
  FailureOr<int64_t> threads = failed(target) ? FailureOr<int64_t>() : getBlockSize(old);
  if (failed(threads))
    return failure();
  auto grid = old->getAttrOfType<IntegerAttr>(gridSizeAttrName);
  int64_t workgroups = grid ? rock::clampToInt64(grid.getValue()) : 0;
  if ((workgroups < 1 || workgroups > INT32_MAX) &&
      !readGridFormula(old->getAttr(gridSizeAttrName), old.getFunctionType()))
    return emitError(old.getLoc(),
                     "the kernel needs a grid_size of at least 1, and below 2^31, or an affine map "
                     "with one result, positive divisors and a symbol for each i32 argument");
  auto host = old->getParentOfType<ModuleOp>();
  std::string name = (old.getName() + "_module").str();
  if (host.lookupSymbol(name))
    return emitError(old.getLoc())
           << "the name @" << name << ", which the kernel's module needs, is taken";

  ImplicitLocOpBuilder builder(old.getLoc(), old);
  for (const BufferUse &use : findBufferUses(old))
    for (Value root : findRoots(use.memref))
      if (auto argument = dyn_cast<BlockArgument>(root);
          use.writes && argument && argument.getOwner() == &old.front())
        old.setArgAttr(argument.getArgNumber(), writtenAttrName, builder.getUnitAttr());

  auto device = gpu::GPUModuleOp::create(builder, name);
  builder.setInsertionPointToStart(device.getBody());
  auto kernel = gpu::GPUFuncOp::create(builder, old.getName(), old.getFunctionType());
  kernel->setAttr(gpu::GPUDialect::getKernelFuncAttrName(), builder.getUnitAttr());
  kernel.setKnownBlockSizeAttr(builder.getDenseI32ArrayAttr({int32_t(*threads), 1, 1}));
  if (grid)
    kernel.setKnownGridSizeAttr(builder.getDenseI32ArrayAttr({int32_t(workgroups), 1, 1}));
  kernel.getBody().takeBody(old.getBody());
  kernel.walk([](func::ReturnOp op) { IRRewriter(op).replaceOpWithNewOp<gpu::ReturnOp>(op); });
  copyConstants(kernel, host);

  // The module keeps what the launcher must know, since lowering rewrites the function.
  device->setAttr(rock::archAttrName, builder.getStringAttr(target->canonical()));
  device->setAttr(signatureAttrName, TypeAttr::get(old.getFunctionType()));
  device->setAttr(launchOrderAttrName, builder.getI64IntegerAttr(rock::getLaunchOrder(old)));
  if (old.getArgAttrs())
    device->setAttr(argumentsAttrName, old.getArgAttrsAttr());
  for (StringRef kept :
       {blockSizeAttrName, gridSizeAttrName, rock::planAttrName, wavesPerSimdAttrName,
        ldsBytesAttrName, rock::sizesAttrName, rock::clusterSizeAttrName})
    if (Attribute value = old->getAttr(kept))
      device->setAttr(kept, value);
  for (StringRef shown : {blockSizeAttrName, gridSizeAttrName})
    kernel->setAttr(shown, old->getAttr(shown));

  launchInsteadOfCalls(old, kernel, *threads);
  for (ModuleOp module = host; module; module = module->getParentOfType<ModuleOp>())
    module->setAttr(gpu::GPUDialect::getContainerModuleAttrName(), builder.getUnitAttr());
  old.erase();
  return success();
}

LogicalResult rocmlir::outlineKernels(ModuleOp module) {
  for (func::FuncOp kernel : rock::findKernels(module))
    if (failed(outline(kernel)))
      return failure();
  return success();
}
