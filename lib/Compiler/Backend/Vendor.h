// What differs between vendors. Everything else in the back end is shared.

#pragma once

#include "mlir/Rock/ThreadOps.h"
#include "mlir/Rock/TileOps.h"
#include "rocmlir/Core/Target.h"

#include "mlir/Conversion/LLVMCommon/TypeConverter.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "llvm/IR/LegacyPassManager.h"

namespace llvm {
class Function;
class Module;
} // namespace llvm

namespace rocmlir {

/// On a lowered module: the cycles of its longest matrix instruction.
constexpr llvm::StringLiteral matrixCyclesAttrName = "rock.matrix_cycles";
constexpr unsigned globalAddressSpace = 1, ldsAddressSpace = 3;

/// Replaces the thread ops of one kernel. The defaults use plain LLVM instructions; a vendor
/// overrides what it can do better, and supplies what LLVM has no instruction for.
class Emitter {
public:
  Emitter(mlir::gpu::GPUModuleOp module, const Chip &chip, const mlir::LLVMTypeConverter &types)
      : builder(module.getLoc(), module.getContext()), module(module), chip(chip), types(types) {}
  virtual ~Emitter() = default;
  virtual mlir::LogicalResult run();

  // Approximations, good to about one unit in the last place of an f32.
  virtual mlir::Value exp2(mlir::Value x) = 0;
  virtual mlir::Value log2(mlir::Value x) = 0;
  virtual mlir::Value reciprocal(mlir::Value x) = 0;
  virtual mlir::Value inverseRoot(mlir::Value x) {
    return reciprocal(mlir::LLVM::SqrtOp::create(builder, x));
  }

  mlir::ImplicitLocOpBuilder builder;

protected:
  virtual mlir::Value load(mlir::rock::GlobalLoadOp op);
  virtual void store(mlir::rock::GlobalStoreOp op);
  virtual void loadToLds(mlir::rock::GlobalLoadToLdsOp op) = 0;
  virtual mlir::Value matrixRead(llvm::StringRef name, mlir::Type type, mlir::Value pointer) = 0;
  virtual mlir::Value mma(mlir::rock::MmaOp op, const MmaAtom &atom) = 0;
  /// Two values that are this lane's and its partner's, in either order.
  virtual std::pair<mlir::Value, mlir::Value> exchange(mlir::Value bits, int64_t distance) = 0;
  virtual mlir::Value anyLane(mlir::Value condition) = 0;
  virtual mlir::Value firstLane(mlir::Value value) = 0;
  virtual void endThread() = 0;
  virtual void ldsBarrier() = 0;
  virtual void waitForCopies(mlir::rock::AsyncWaitOp op) = 0;
  virtual void orderFence() {}
  /// Has `value` computed before this point, although nothing needs it yet.
  virtual void pin(mlir::Value value) {}
  virtual void setPriority(int64_t level) {}
  /// Returns `condition`, with a hint that it is seldom true.
  virtual mlir::Value expectFalse(mlir::Value condition) { return condition; }
  virtual void waitForLoads(mlir::rock::LoadWaitOp op) {}
  /// Replaces the conversions of narrow types that the chip does better than plain arithmetic.
  virtual void selectConversions() {}
  /// Moves the part of `constant` that no LDS immediate can hold into the returned register.
  virtual mlir::Value absorbFarOffset(mlir::Value offset, int64_t &constant) { return offset; }
  virtual void annotateLdsAccess(mlir::Operation *access) {}
  virtual void annotateAtomic(mlir::LLVM::AtomicRMWOp atomic) = 0;
  /// The symbol that stands for all of the kernel's LDS.
  virtual mlir::LLVM::GlobalOp declareLds(int64_t bytes) = 0;

  mlir::Value i32(int64_t value);
  mlir::Value bitcast(mlir::Value value, mlir::Type type);
  /// An integer, or a vector of i32, as wide as `type`.
  mlir::Type dwordsFor(mlir::Type type);
  mlir::Value offsetPointer(mlir::Value pointer, mlir::Value bytes);
  mlir::Value basePointer(mlir::Value memref);
  mlir::Value globalPointer(mlir::Value memref, mlir::Value uniform, mlir::Value lane,
                            int64_t constant);
  mlir::Value ldsPointer(mlir::Value buffer, mlir::Value offset, int64_t constant);
  /// A buffer that starts at `pointer`.
  mlir::Value viewLds(mlir::MemRefType type, mlir::Value pointer);
  mlir::Value callIntrinsic(llvm::StringRef name, mlir::Type result, mlir::ValueRange operands);

  /// Emits the code for `op`. Null if it has no result, or if its uses are already replaced.
  virtual mlir::FailureOr<mlir::Value> replace(mlir::Operation *op);

  mlir::gpu::GPUModuleOp module;
  const Chip &chip;
  mlir::LLVM::GlobalOp lds;

private:
  mlir::FailureOr<mlir::Value> allocate(mlir::rock::AllocOp op);

  const mlir::LLVMTypeConverter &types;
};

/// Replaces the math ops that epilogues spend their time in by short inline code.
void expandHotMath(mlir::Operation *root, Emitter &emitter);

/// What a compiled kernel occupies, where the binary says so.
struct KernelResources {
  int64_t registers = 0, spills = 0;
};

class VendorBackend {
public:
  virtual ~VendorBackend() = default;
  virtual llvm::StringRef dataLayout() const = 0;
  virtual void configureTypes(mlir::LLVMTypeConverter &types) const = 0;
  virtual std::unique_ptr<Emitter> makeEmitter(mlir::gpu::GPUModuleOp module, const Chip &chip,
                                               const mlir::LLVMTypeConverter &types) const = 0;
  /// For the gpu dialect, the remaining math, and whatever the emitter left.
  virtual void addPatterns(const Chip &chip, mlir::LLVMTypeConverter &types,
                           mlir::RewritePatternSet &patterns,
                           mlir::ConversionTarget &target) const = 0;
  virtual mlir::Attribute makeTargetAttr(mlir::MLIRContext *context, const Target &target,
                                         unsigned optLevel) const = 0;

  /// The processor and the features for LLVM's code generator.
  virtual std::pair<std::string, std::string> selectProcessor(const Target &target) const = 0;
  /// Sets the kernel's ABI and links what it calls. Returns the LLVM passes to run on it last.
  virtual Result<std::string> prepare(llvm::Function &kernel, int64_t threads,
                                      int64_t wavesPerSimd) const = 0;
  /// Adjusts the optimised kernel, whose longest matrix instruction takes `matrixCycles`.
  virtual void finish(llvm::Function &kernel, int matrixCycles) const {}
  /// Still empty; the code generator adds its passes to them.
  virtual std::unique_ptr<llvm::legacy::PassManager> makeCodeGenPasses() const {
    return std::make_unique<llvm::legacy::PassManager>();
  }
  /// Whether the driver loads assembly text, and takes the LDS size at launch.
  virtual bool loadsAssembly() const = 0;
  /// From the code generator's output to what the driver loads.
  virtual Result<std::string> link(std::string object, KernelResources &resources) const {
    return object;
  }
};

const VendorBackend &getAmdBackend();
const VendorBackend &getNvidiaBackend();
const VendorBackend &getBackend(const Chip &chip);
void registerAmdDialects(mlir::DialectRegistry &registry);
void registerNvidiaDialects(mlir::DialectRegistry &registry);

} // namespace rocmlir
