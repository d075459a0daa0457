// What the passes record on a kernel for each other.

#pragma once

#include "mlir/Rock/KernelAttrs.h"
#include "rocmlir/Core/Target.h"

namespace rocmlir {

inline constexpr llvm::StringLiteral blockSizeAttrName = "block_size";
inline constexpr llvm::StringLiteral gridSizeAttrName = "grid_size";
/// A default that has been seen to spill. rock-plan chooses one that needs fewer registers.
inline constexpr llvm::StringLiteral spilledPlanAttrName = "rock.spilled_plan";
/// The problem as the tuning key spells it.
inline constexpr llvm::StringLiteral problemAttrName = "rock.problem";
/// The waves that should fit on a SIMD, which limits the registers of each.
inline constexpr llvm::StringLiteral wavesPerSimdAttrName = "rock.waves_per_simd";
inline constexpr llvm::StringLiteral ldsBytesAttrName = "rock.lds_bytes";
/// On an scf.if that is seldom taken.
inline constexpr llvm::StringLiteral rareAttrName = "rock.rare";
/// On rock.workitem_id: find the number anew, so that no register has to keep it until here.
inline constexpr llvm::StringLiteral anewAttrName = "rock.anew";

// On a kernel's gpu.module and in its binary's metadata: what the function was before lowering.
inline constexpr llvm::StringLiteral signatureAttrName = "rock.signature";
inline constexpr llvm::StringLiteral argumentsAttrName = "rock.arguments";
inline constexpr llvm::StringLiteral launchOrderAttrName = "rock.launch_order";
/// In the metadata of a binary that takes its LDS at launch.
inline constexpr llvm::StringLiteral dynamicLdsAttrName = "rock.dynamic_lds_bytes";
/// In the metadata of a binary that spills: how many vector registers.
inline constexpr llvm::StringLiteral spillsAttrName = "rock.spills";
/// On the argument through which a kernel hands its parts to their merge.
inline constexpr llvm::StringLiteral workspaceAttrName = "rock.workspace";
/// What the merge's name adds to that of its kernel.
inline constexpr llvm::StringLiteral mergeSuffix = "_merge";
/// On an argument that the kernel stores to.
inline constexpr llvm::StringLiteral writtenAttrName = "rock.written";

/// On an argument that is worth bringing into L2 while the kernel before this one still runs.
inline constexpr llvm::StringLiteral prefetchedAttrName = "rock.prefetched";

/// The target that `op` or an op around it names. Says why if there is none.
mlir::FailureOr<Target> getTarget(mlir::Operation *op);

/// The threads of a workgroup. Says so if the function has no block_size.
mlir::FailureOr<int64_t> getBlockSize(mlir::Operation *function);

/// MLIR's spelling of `type`.
std::string spell(mlir::Type type);

} // namespace rocmlir
