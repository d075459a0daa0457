// Lets the GEMMs on both sides of a layer norm or an RMS norm do its work, which saves its launch.
//
// The norm is z = (y - mean) * scale * gain + bias, where mean and scale belong to a row. The GEMM
// that computes y stores u = y * gain instead, and the sums of y and of its squares over short runs
// of columns. Each reader adds those up, and then
//   z = (u - mean * gain) * scale + bias
//   z W = (u W - mean * gain W) * scale + bias W
// So the weights stay as they are, and a value is rounded to f16 once where it was twice.

#pragma once

#include "Padding.h"
#include "Precision.h"

namespace rocmlir::model {

/// For the norm of `input`, whose readers have together `readers` times as many columns.
using IsWorthFolding = llvm::function_ref<bool(Value input, double readers)>;

/// Takes the folded norms out of `cut`. `packing` may be null.
void foldNorms(TensorGraph &graph, const Values &roots, Partition &cut, Formats &formats,
               Packing *packing, IsWorthFolding isWorthFolding);

} // namespace rocmlir::model
