#pragma once

#include "Import.h"

namespace rocmlir::model {

/// `mask` is what preparePacking gave.
PlannedModel buildPackage(ImportedModel &model, const ModelOptions &options, Value mask);

} // namespace rocmlir::model
