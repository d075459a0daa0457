// What the fuzz targets share. A target gives its input to a parser, then uses what was accepted as
// the tools would. It crashes, or calls `require`, only for a fault of ours.

#pragma once

#include "rocmlir/Support/Result.h"

#include <string_view>

namespace rocmlir::fuzz {

/// Each target defines this. Returns whether the parser accepted the input.
bool tryInput(std::string_view input);

void require(bool holds, std::string_view promise);

/// Whether `result` is a value. A refusal must give a reason.
template <typename T>
bool isAccepted(const Result<T> &result) {
  require(result || !result.message().empty(), "a refusal gives a reason");
  return bool(result);
}

/// For parsers that take a path: puts `bytes` in a file that is alone in its folder.
std::string writeScratchFile(std::string_view bytes);

} // namespace rocmlir::fuzz
