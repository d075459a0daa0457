// Passes a Result's failure up to the caller.

#pragma once

#include "rocmlir/Support/Result.h"

#define ROCMLIR_TRY(expression)                                                                    \
  do {                                                                                             \
    if (auto &&tried = (expression); !tried)                                                       \
      return tried.failure();                                                                      \
  } while (false)
