// Random chains of views, compared with the same views applied to a table of positions.

#include "lib/Frontend/MIGraphX/IndexMap.h"

#include "mlir/MIGraphX/MIGraphX.h"

#include <gtest/gtest.h>

#include <numeric>
#include <random>

using namespace rocmlir::frontend;

namespace {

constexpr int64_t sourceSize = 360;

/// Any transpose of any shape of `size` elements; unless `bijective`, also sliced or broadcast.
IndexMap makeView(std::mt19937 &random, int64_t size, bool bijective) {
  Shape shape;
  for (int64_t length = 1; size > 1; size /= length) {
    do
      length = 1 + random() % size;
    while (size % length != 0);
    shape.push_back(length);
  }
  Digits digits;
  int64_t offset = 0;
  for (auto [length, stride] : llvm::zip(shape, mlir::computeStrides(shape))) {
    int64_t kept = bijective || random() % 3 != 0 ? length : 1 + random() % length;
    offset += random() % (length - kept + 1) * stride;
    digits.push_back({kept, stride});
  }
  if (!bijective && random() % 2 == 0)
    digits.push_back({int64_t(2 + random() % 2), 0});
  std::shuffle(digits.begin(), digits.end(), random);
  return IndexMap(digits, offset);
}

std::vector<int64_t> tabulate(const IndexMap &map) {
  std::vector<int64_t> table(map.size());
  for (auto [position, entry] : llvm::enumerate(table))
    entry = map(position);
  return table;
}

TEST(IndexMap, ChainsReadWhatTheirStepsRead) {
  std::mt19937 random(1);
  int multiStage = 0, inverted = 0;
  for (int trial = 0; trial < 2000; ++trial) {
    bool bijective = trial % 2 == 0;
    IndexMap map = IndexMap::identity(sourceSize);
    std::vector<int64_t> table = tabulate(map);
    for (int steps = 1 + random() % 4; steps > 0; --steps) {
      IndexMap view = makeView(random, map.size(), bijective);
      std::vector<int64_t> viewed = tabulate(view);
      for (int64_t &entry : viewed)
        entry = table[entry];
      table = viewed;
      map = view.then(map);
    }
    ASSERT_EQ(tabulate(map), table) << "trial " << trial;
    multiStage += map.getStages().size() > 1;

    IndexMap widened = map.withInnerAxis(3);
    for (auto [position, entry] : llvm::enumerate(table))
      ASSERT_EQ(widened(3 * position + 2), 3 * entry + 2);

    std::optional<IndexMap> inverse = map.invert(sourceSize);
    ASSERT_TRUE(inverse || !bijective);
    if (!inverse)
      continue;
    ++inverted;
    ASSERT_EQ(std::ssize(table), sourceSize);
    for (auto [position, entry] : llvm::enumerate(table))
      ASSERT_EQ((*inverse)(entry), int64_t(position));
  }
  EXPECT_GT(multiStage, 100);
  EXPECT_LT(inverted, 1500);
}

TEST(IndexMap, OppositeTransposesCancel) {
  IndexMap there = IndexMap::transpose({2, 3, 5}, {1, 2, 0});
  IndexMap back = IndexMap::transpose({3, 5, 2}, {2, 0, 1});
  EXPECT_EQ(back.then(there), IndexMap::identity(30));
}

TEST(IndexMap, DigitsAreCutWhereAxesEnd) {
  Stage stage = IndexMap({{6, 1}, {4, 6}}).getStages().front();
  auto axes = stage.splitByAxes({3, 8});
  ASSERT_TRUE(axes);
  EXPECT_EQ((*axes)[0], (Digits{{3, 2}}));
  EXPECT_EQ((*axes)[1], (Digits{{2, 1}, {4, 6}}));
  EXPECT_FALSE(stage.splitByAxes({8, 3}));
}

} // namespace
