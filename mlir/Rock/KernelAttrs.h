// Reads what a file says about a kernel, in every spelling that rocMLIR has used.
//
// A lookup tries `op`, then its function, then the modules around it. Placeholders (an empty
// string, 0, "##TOKEN_ARCH##") count as absent.

#pragma once

#include "mlir/Rock/RockDialect.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/BuiltinOps.h"

namespace mlir::rock {

// The spellings that we write.
inline constexpr StringLiteral kernelAttrName = "rock.kernel";
inline constexpr StringLiteral archAttrName = "rock.arch";
inline constexpr StringLiteral moduleArchAttrName = "mhal.arch";
inline constexpr StringLiteral numCUAttrName = "rock.num_cu";
inline constexpr StringLiteral numChipletsAttrName = "rock.num_chiplets";
inline constexpr StringLiteral scheduleVersionAttrName = "rock.schedule_version";
inline constexpr StringLiteral enableSplitKAttrName = "rock.enable_splitk_for_tuning";
/// Into how many parts the product's sum is cut. Above 1, a second launch merges them.
inline constexpr StringLiteral partsAttrName = "rock.parts";
inline constexpr StringLiteral perfConfigAttrName = "perf_config";
inline constexpr StringLiteral prefillAttrName = "rock.prefill";
/// On an argument: its subnormals must count, even on a matrix unit that reads them as 0.
inline constexpr StringLiteral keepSubnormalsAttrName = "rock.keep_subnormals";
/// On an argument: no kernel that is launched shortly before this one writes it, as with weights.
inline constexpr StringLiteral constantAttrName = "rock.constant";
/// The perf_config that rock-plan settled on: every tunable choice, with its version.
inline constexpr StringLiteral planAttrName = "rock.plan";
/// An argument attribute, an array<i32>: the values that a test should put in a buffer of
/// positions or indices, where random numbers would make no sense.
inline constexpr StringLiteral sampleValuesAttrName = "rock.sample_values";

bool isKernel(Operation *function);
/// Takes away the mark that isKernel looks for.
void unmarkKernel(Operation *function);
/// The integer of `rock.kernel = N`, or 0 for the other forms.
int64_t getLaunchOrder(Operation *function);
/// The kernels of `module` and the modules within it, in launch order.
SmallVector<func::FuncOp> findKernels(ModuleOp module);

std::optional<StringRef> lookupArch(Operation *op);
std::optional<int64_t> lookupNumCU(Operation *op);
std::optional<int64_t> lookupNumChiplets(Operation *op);
std::optional<int64_t> lookupScheduleVersion(Operation *op);
std::optional<GemmFeatures> lookupFeatures(Operation *op);
std::optional<StringRef> lookupPerfConfig(Operation *op);
bool lookupEnableSplitK(Operation *op);

/// Whether `op` is a GEMM, a convolution, attention or two chained GEMMs.
bool isRootOp(Operation *op);
/// All root ops of `function`. A kernel may hold at most one.
SmallVector<Operation *> findRootOps(Operation *function);
/// The first of them, or null.
Operation *findRootOp(Operation *function);

} // namespace mlir::rock
