#include "TwoPhases.h"

using namespace rocmlir;

ProductTimes rocmlir::getTwoPhaseTimes(int slices) {
  int count = 4 * slices, second = count / 2;
  auto at = [&](int position, int rank = 0) {
    return StageTime{2 + position / count, position % count, rank};
  };
  ProductTimes times;
  for (int slice = 0; slice < slices; ++slice) {
    int first = 2 * slice;
    // A lone slice has no registers for X1 until the last moment.
    for (int position : {first, slice ? first + 1 : 0, first + 1, second + first + (slices == 1)})
      times.reads.push_back(at(position, -1));
    for (int position : {first, first + 1, second + first, second + first + 1})
      times.mmas.push_back(at(position + 2));
  }
  times.a = {.load = {0, 0, 2}, .write = {1, 0, 1}, .copy = {1, 0, 3}};
  times.b = {.copy = {0, second, 3}};
  return times;
}

TwoPhaseScaleTimes rocmlir::getTwoPhaseScaleTimes(int slices) {
  return {2 * slices - 1, {1, 4 * slices - 1, -2}};
}
