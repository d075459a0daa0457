// The released path of Support/Try.h.

#pragma once

#include "rocmlir/Support/Try.h"
