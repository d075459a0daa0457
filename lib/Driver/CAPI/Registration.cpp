// Dialects, passes and the shaped type.

#include "mlir-c/Dialect/MIGraphX.h"
#include "mlir-c/Dialect/Rock.h"
#include "mlir-c/RegisterRocMLIR.h"

#include "rocmlir/Compiler/Compiler.h"
#include "rocmlir/Frontend/MigraphxToRock.h"

#include "mlir/MIGraphX/MIGraphX.h"
#include "mlir/Rock/RockDialect.h"

#include "mlir/CAPI/IR.h"
#include "mlir/CAPI/Registration.h"

#include <mutex>

using namespace mlir;
using migraphx::MIXRShapedType;

MLIR_DEFINE_CAPI_DIALECT_REGISTRATION(MIGraphX, migraphx, migraphx::MIGraphXDialect)
MLIR_DEFINE_CAPI_DIALECT_REGISTRATION(Rock, rock, rock::RockDialect)

void mlirRegisterRocMLIRDialects(MlirDialectRegistry registry) {
  rocmlir::registerMigraphxDialects(*unwrap(registry));
  rocmlir::registerCompilerDialects(*unwrap(registry));
}

void mlirRegisterRocMLIRPasses() {
  static std::once_flag once;
  std::call_once(once, [] {
    rocmlir::registerMigraphxPasses();
    rocmlir::registerCompilerPasses();
  });
}

MlirType rocmlirMIXRShapedTypeGet(intptr_t rank, const int64_t *shape, const int64_t *strides,
                                  MlirType elementType) {
  Type element = unwrap(elementType);
  if (!element || rank < 0)
    return {};
  element.getContext()->loadDialect<migraphx::MIGraphXDialect>();
  return wrap(MIXRShapedType::get(element.getContext(), ArrayRef(shape, rank),
                                  ArrayRef(strides, rank), element));
}

MlirType rocmlirMIXRShapedTypeAsTensor(MlirType type) {
  auto shaped = dyn_cast_if_present<MIXRShapedType>(unwrap(type));
  if (!shaped)
    return {};
  return wrap(RankedTensorType::getChecked(UnknownLoc::get(shaped.getContext()), shaped.getShape(),
                                           shaped.getElementType(), Attribute()));
}

bool rocmlirIsAMIXRShapedType(MlirType type) {
  return isa_and_present<MIXRShapedType>(unwrap(type));
}

MlirTypeID rocmlirMIXRShapedTypeGetTypeId() { return wrap(MIXRShapedType::getTypeID()); }
