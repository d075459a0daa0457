// The part of rocmlir._native that serves models.

#pragma once

#include <nanobind/nanobind.h>

namespace rocmlir::python {

void defineModel(nanobind::module_ &module);

} // namespace rocmlir::python
