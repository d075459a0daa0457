// A tile that one instruction can copy: whole lines that lie evenly apart, cut only at their ends.

#pragma once

#include "rocmlir/Core/View.h"

namespace rocmlir {

struct Box {
  /// The offset of its first element, and from each line to the next.
  Expr origin;
  int64_t pitch = 0;
  /// As many lines exist as the least of these says, and as many elements of each.
  std::vector<Expr> lineCounts, runLengths;
  /// Nothing exists unless these hold.
  std::vector<Expr> conditions;
};

/// `view` gives a flat offset. Its variable `run` goes along a line, and `line` across. Nothing
/// unless all lines start and end on multiples of `grain`.
std::optional<Box> findBox(const View &view, unsigned line, unsigned run, int64_t grain);
/// The same for a tile of one line.
std::optional<Box> findLine(View view, unsigned run, int64_t grain);

} // namespace rocmlir
