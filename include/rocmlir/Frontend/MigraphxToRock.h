// The front end: from the migraphx dialect to bufferised rock, the form that the highlevel stage
// leaves and that tuning and compiling start from.
//
// A lowered function takes flat buffers of signless elements: its arguments, then one per result.
// Failures are MLIR diagnostics, also on input that was never verified.

#pragma once

#include "mlir/IR/DialectRegistry.h"
#include "mlir/Pass/PassManager.h"

namespace rocmlir {

/// Registers the migraphx dialect and those that it is lowered to.
void registerMigraphxDialects(mlir::DialectRegistry &registry);
/// Makes `migraphx-to-rock` available by its flag.
void registerMigraphxPasses();

enum class FunctionKind {
  /// Functions marked `rock.kernel`. Each is one launch: attention is recognised, and what no
  /// recipe takes is marked to become plain loops.
  Kernel,
  /// All others, which are lowered op by op to serve as a reference. Calls to them follow.
  Host
};

/// What the launcher can fill a result with before a kernel runs.
enum class Prefills { Any, OnlyZeros };

/// Lowers the functions of that kind in a module and its nested modules. Functions that hold no
/// migraphx type are left alone.
void buildMigraphxPipeline(mlir::OpPassManager &pm, FunctionKind kind,
                           Prefills prefills = Prefills::Any);

} // namespace rocmlir
