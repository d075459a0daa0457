#include "rocmlir/Core/LoopSchedule.h"

#include "llvm/ADT/STLExtras.h"

using namespace rocmlir;

static constexpr LoopSchedule schedules[] = {
    {.version = 1},
    {.version = 2, .overlaps = true, .buffers = 2},
    {.version = 3, .isDirect = true, .isOffered = false, .mostPrefetch = 0},
    {.version = 4, .isDirect = true, .overlaps = true, .buffers = 2, .mostPrefetch = 2},
    {.version = 5, .overlaps = true, .mostSlices = 2, .isOurs = true},
    {.version = 6,
     .isDirect = true,
     .overlaps = true,
     .hasCopier = true,
     .buffers = 2,
     .isOffered = false,
     .isOurs = true},
};

llvm::ArrayRef<LoopSchedule> rocmlir::allSchedules() { return schedules; }

const LoopSchedule *rocmlir::findSchedule(int64_t version) {
  const LoopSchedule *row = std::ranges::find(schedules, version, &LoopSchedule::version);
  return row == std::end(schedules) ? nullptr : row;
}

const LoopSchedule *rocmlir::getSchedule(bool isDirect, bool overlaps) {
  return llvm::find_if(schedules, [&](const LoopSchedule &row) {
    return row.isDirect == isDirect && row.overlaps == overlaps;
  });
}
