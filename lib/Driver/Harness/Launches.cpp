// Host code around a launch: moving buffers, finding the binary, and prefills.

#include "Lowering.h"

#include "mlir/Rock/KernelAttrs.h"
#include "mlir/Rock/TransformBuilder.h"
#include "rocmlir/Compiler/Compiler.h"

#include "mlir/Dialect/GPU/IR/GPUDialect.h"

using namespace mlir;
using namespace rocmlir;

namespace {

/// The host keeps a 4-bit element in a byte of its own; the device keeps two, the low one first.
class NibblePacker {
public:
  NibblePacker(BufferBuilder &builder, Value buffer) : b(builder) {
    int64_t count = llvm::product_of(getShape(buffer)), bytes = llvm::divideCeil(count, 2);
    Value even = rock::padView(b, b.getLoc(), b.reshape(buffer, count), int64_t(0), count % 2);
    for (int64_t half : {0, 1})
      halves.push_back(rock::sliceView(b, b.getLoc(), even, half, bytes, 2));
  }

  Value pack() {
    return b.mapToNew(halves, b.getI8Type(), [&](ValueRange x) -> Value {
      auto bits = [&](Value element) -> Value {
        return arith::ExtUIOp::create(b, b.getI8Type(),
                                      b.createOrFold<arith::BitcastOp>(b.getI4Type(), element));
      };
      Value high = arith::ShLIOp::create(b, bits(x[1]), b.constant(b.getI8Type(), 4));
      return arith::OrIOp::create(b, high, bits(x[0]));
    });
  }

  void unpack(Value packed) {
    for (auto [number, half] : llvm::enumerate(halves))
      b.map(packed, half, [&](ValueRange x) {
        Value low = arith::ShRUIOp::create(b, x[0], b.constant(b.getI8Type(), 4 * number));
        return b.createOrFold<arith::BitcastOp>(getElementType(half),
                                                b.convert(low, b.getI4Type()));
      });
  }

private:
  BufferBuilder &b;
  SmallVector<Value> halves;
};

int64_t countDeviceBytes(MemRefType type) {
  int64_t bits = type.getElementTypeBitWidth();
  return llvm::divideCeil(type.getNumElements() * (bits == 1 ? 8 : bits), 8);
}

LogicalResult replaceBodyByLaunch(func::FuncOp function, gpu::BinaryOp binary,
                                  const Kernel &kernel) {
  auto fits = [](Type type, const KernelArgument &argument) {
    auto memref = dyn_cast<MemRefType>(type);
    return memref && memref.hasStaticShape() && countDeviceBytes(memref) == argument.bytes;
  };
  if (function.getNumResults() > 0 || kernel.grid ||
      !llvm::equal(function.getArgumentTypes(), kernel.arguments, fits))
    return function.emitOpError("does not take the same buffers as its kernel; run the same "
                                "migraphx and highlevel stages on host and kernel");
  function.eraseBody();
  BufferBuilder b(function.getLoc(), function.getContext());
  b.setInsertionPointToEnd(function.addEntryBlock());
  host::runOnDevice(b, function.getArguments(), [&](ValueRange buffers) {
    Value one = b.index(1), ldsBytes;
    if (kernel.dynamicLdsBytes)
      ldsBytes = b.constant(b.getI32Type(), kernel.dynamicLdsBytes);
    auto symbol = SymbolRefAttr::get(binary.getNameAttr(),
                                     FlatSymbolRefAttr::get(b.getContext(), kernel.name));
    gpu::LaunchFuncOp::create(b, symbol, gpu::KernelDim3{b.index(kernel.workgroups), one, one},
                              gpu::KernelDim3{b.index(kernel.workgroupSize), one, one}, ldsBytes,
                              buffers);
  });
  func::ReturnOp::create(b);
  return success();
}

LogicalResult requireCompiled(ModuleOp module) {
  for (func::FuncOp kernel : rock::findKernels(module))
    return kernel.emitError("the kernel @")
           << kernel.getName() << " is not compiled yet; add -kernel-pipeline=full";
  WalkResult walked = module.walk([](gpu::GPUModuleOp lowered) -> WalkResult {
    return lowered.emitError("@") << lowered.getName()
                                  << " is not a binary yet; add the kernel stage 'binary'";
  });
  return failure(walked.wasInterrupted());
}

Value prefillValue(BufferBuilder &b, Type type, ArrayRef<uint8_t> bytes) {
  APInt bits(8 * bytes.size(), 0);
  for (auto [number, byte] : llvm::enumerate(bytes))
    bits.insertBits(byte, 8 * number, 8);
  return b.createOrFold<arith::BitcastOp>(
      type,
      arith::ConstantOp::create(b, b.getIntegerAttr(b.getIntegerType(bits.getBitWidth()), bits)));
}

} // namespace

void host::runOnDevice(BufferBuilder &b, ValueRange buffers,
                       function_ref<void(ValueRange)> launch) {
  b.getContext()->loadDialect<gpu::GPUDialect, rock::RockDialect, linalg::LinalgDialect>();
  auto isPacked = [](Value buffer) { return getElementType(buffer).getIntOrFloatBitWidth() == 4; };
  auto copy = [&](Value to, Value from) {
    gpu::MemcpyOp::create(b, Type(), ValueRange(), to, from);
  };

  SmallVector<Value> staged, onDevice, arguments;
  for (Value buffer : buffers) {
    staged.push_back(isPacked(buffer) ? NibblePacker(b, buffer).pack() : buffer);
    onDevice.push_back(gpu::AllocOp::create(b, staged.back().getType(), Type(), ValueRange(),
                                            ValueRange(), ValueRange())
                           .getMemref());
    copy(onDevice.back(), staged.back());
    arguments.push_back(onDevice.back());
    if (isPacked(buffer))
      arguments.back() =
          memref::ViewOp::create(b, buffer.getType(), onDevice.back(), b.index(0), ValueRange());
  }
  launch(arguments);
  for (auto [buffer, onHost, allocation] : llvm::zip(buffers, staged, onDevice)) {
    copy(onHost, allocation);
    gpu::DeallocOp::create(b, Type(), ValueRange(), allocation);
    if (isPacked(buffer)) {
      NibblePacker(b, buffer).unpack(onHost);
      memref::DeallocOp::create(b, onHost);
    }
  }
}

LogicalResult host::attachBinaries(ModuleOp module, StringRef chip) {
  SymbolTable symbols(module);
  // Host functions, and whether each has got its binary.
  llvm::MapVector<Operation *, bool> hosts;
  for (ModuleOp nested : llvm::make_early_inc_range(module.getOps<ModuleOp>())) {
    if (!nested->hasAttr("mhal.module") && !nested->hasAttr("xmodel.module"))
      continue;
    if (failed(requireCompiled(nested)))
      return failure();
    for (const Kernel &kernel : collectKernels(nested)) {
      auto function = symbols.lookup<func::FuncOp>(kernel.name);
      auto binary = nested.lookupSymbol<gpu::BinaryOp>(kernel.name + "_module");
      if (!function || !binary)
        return nested.emitError("the kernel @")
               << kernel.name << " has no host function of its name";
      if (hosts[function] || (!chip.empty() && chip != kernel.chip))
        continue;
      hosts[function] = true;
      binary->remove();
      symbols.insert(binary);
      module->setAttr(gpu::GPUDialect::getContainerModuleAttrName(),
                      UnitAttr::get(module.getContext()));
      if (failed(replaceBodyByLaunch(function, binary, kernel)))
        return failure();
    }
    nested.erase();
  }
  for (auto [function, attached] : hosts)
    if (!attached)
      return function->emitError("no kernel of this function was compiled for ") << chip;
  return success();
}

LogicalResult host::prepareLaunches(ModuleOp module) {
  if (failed(requireCompiled(module)))
    return failure();
  std::vector<Kernel> kernels = collectKernels(module);
  module.walk([&](gpu::LaunchFuncOp launch) {
    BufferBuilder b(launch.getLoc(), launch);
    for (const Kernel &kernel : kernels)
      if (kernel.name == launch.getKernelName().getValue())
        for (auto [buffer, argument] : llvm::zip(launch.getKernelOperands(), kernel.arguments))
          if (!argument.prefill.empty())
            gpu::MemsetOp::create(b, Type(), ValueRange(), buffer,
                                  prefillValue(b, getElementType(buffer), argument.prefill));
  });

  module.walk([](gpu::BinaryOp binary) {
    SmallVector<Attribute> objects;
    for (auto object : binary.getObjects().getAsRange<gpu::ObjectAttr>())
      objects.push_back(gpu::ObjectAttr::get(object.getTarget(), object.getFormat(),
                                             object.getObject(), nullptr, nullptr));
    binary.setObjectsAttr(ArrayAttr::get(binary.getContext(), objects));
  });

  auto isOurs = [](NamedAttribute attribute) {
    return attribute.getValue().getDialect().getNamespace() == "rock" ||
           attribute.getName().strref().starts_with("rock.");
  };
  module.walk([&](Operation *op) {
    for (NamedAttribute attribute : llvm::to_vector(op->getDiscardableAttrs()))
      if (isOurs(attribute))
        op->removeDiscardableAttr(attribute.getName());
  });
  return success();
}
