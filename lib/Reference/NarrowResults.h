#pragma once

#include "Bounds.h"

namespace rocmlir::reference {

/// Floats of 8 bits or fewer are rounded after every op, unlike f16 and bf16.
ScalarFunction roundIfNarrow(ScalarFunction function, const ElementType &resultType);

} // namespace rocmlir::reference
