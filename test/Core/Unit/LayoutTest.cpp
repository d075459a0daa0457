// Register and LDS layouts against brute force over all threads and registers.

#include "rocmlir/Core/Target.h"
#include "test/Draw.h"

#include <gtest/gtest.h>

#include <map>
#include <set>

using namespace rocmlir;

namespace {

/// How often each element is held.
std::map<Point, int64_t> countHolders(const Layout &layout) {
  std::map<Point, int64_t> holders;
  for (int64_t thread = 0; thread < layout.threads.count(); ++thread)
    for (int64_t reg = 0; reg < layout.registers.count(); ++reg)
      ++holders[layout.at(reg, thread)];
  return holders;
}

void expectCovers(const Layout &layout, Point shape, int64_t threads) {
  ASSERT_EQ(layout.shape(), shape);
  ASSERT_EQ(layout.threads.count(), threads);
  std::map<Point, int64_t> holders = countHolders(layout);
  ASSERT_EQ(std::ssize(holders), shape[0] * shape[1]);
  for (auto [point, count] : holders)
    ASSERT_EQ(count, holders.begin()->second);
}

Point drawShape(Draw &draw) { return {draw.among({1, 8, 16, 48, 80}), draw.among({1, 4, 32, 96})}; }

Layout drawCopyLayout(Draw &draw, Point shape, int64_t threads) {
  return makeCopyLayout(shape, threads,
                        {int(draw(0, 1)), 1 << draw(0, 3), 1 << draw(0, 2), draw.among({0, 4})});
}

TEST(Layout, ACopyLayoutCoversItsTileEvenly) {
  Draw draw;
  for (int round = 0; round < 150; ++round) {
    SCOPED_TRACE(round);
    Point shape = drawShape(draw);
    int64_t threads = draw.among({32, 64, 192, 256});
    expectCovers(drawCopyLayout(draw, shape, threads), shape, threads);
  }
}

TEST(Layout, ReducingKeepsEachThreadOnItsLines) {
  Draw draw;
  for (int round = 0; round < 100; ++round) {
    SCOPED_TRACE(round);
    Layout layout = drawCopyLayout(draw, drawShape(draw), 128);
    int axis = draw(0, 1);
    auto linesOf = [&](const Layout &of, int64_t thread) {
      std::set<int64_t> lines;
      for (int64_t reg = 0; reg < of.registers.count(); ++reg)
        lines.insert(of.at(reg, thread)[1 - axis]);
      return lines;
    };
    for (const Layout &reduced :
         {layout.withoutAxis(axis), layout.partialAlong(axis, 1 << draw(0, 6))}) {
      expectCovers(reduced, reduced.shape(), 128);
      for (int64_t thread = 0; thread < 128; ++thread)
        ASSERT_EQ(linesOf(reduced, thread), linesOf(layout, thread));
    }
  }
}

TEST(Layout, ARenamingMovesNoElementBetweenThreads) {
  Draw draw;
  int found = 0;
  for (int round = 0; round < 400; ++round) {
    Point shape = drawShape(draw);
    Layout to = drawCopyLayout(draw, shape, 64), from = drawCopyLayout(draw, shape, 64);
    bool sameThreads = draw(0, 1);
    if (sameThreads) {
      from = {{}, to.threads};
      for (const Digit &digit : llvm::reverse(to.registers.primes()))
        from.registers.append(digit);
    }
    std::optional<llvm::SmallVector<int>> renaming = findRenaming(from, to);
    ASSERT_TRUE(renaming || !sameThreads);
    found += renaming && from != to;
    for (int64_t thread = 0; renaming && thread < 64; ++thread)
      for (int64_t reg = 0; reg < to.registers.count(); ++reg)
        ASSERT_EQ(from.at((*renaming)[reg], thread), to.at(reg, thread)) << "round " << round;
  }
  EXPECT_GT(found, 0);
}

TEST(Layout, ALaneOrderSaysWhereEachElementGoes) {
  Layout rows{{{8, 1, 1}}, {{16, 0, 1}, {4, 1, 8}, {3, 0, 16}}};
  Layout neighbours = withNeighboursAlong(rows, 1, 64);
  EXPECT_EQ(neighbours.at(0, 1), (Point{0, 8}));
  EXPECT_EQ(neighbours.at(0, 4), (Point{1, 0}));
  EXPECT_EQ(findLaneOrder(neighbours, rows, 64), llvm::SmallVector<int>({4, 5, 0, 1, 2, 3}));
  // In waves of 32 some elements would have to change waves.
  EXPECT_FALSE(findLaneOrder(neighbours, rows, 32));
  Layout inRegisters{{{4, 1, 8}, {2, 1, 1}}, {{16, 0, 1}, {4, 1, 2}, {3, 0, 16}}};
  EXPECT_FALSE(findLaneOrder(inRegisters, rows, 64));
}

/// Runs the instruction as hardware would, on labels instead of numbers: whatever the tiling calls
/// an operand's row, column and k must be the same for all who hold them.
void expectMultiplies(const MmaTiling &tiling) {
  const MmaShape &unit = *tiling.instruction;
  Layout a = tiling.a(), b = tiling.b(), c = tiling.c();
  int64_t issuers = tiling.issuersM * tiling.issuersN, lanes = unit.threads();
  expectCovers(a, {tiling.m, tiling.k}, issuers * lanes);
  expectCovers(b, {tiling.n, tiling.k}, issuers * lanes);
  expectCovers(c, {tiling.m, tiling.n}, issuers * lanes);

  int64_t stepsK = tiling.k / unit.k(), stepsN = tiling.n / unit.n() / tiling.issuersN;
  int64_t stepsM = tiling.m / unit.m() / tiling.issuersM;
  for (int64_t number = 0; number < issuers * stepsM * stepsN * stepsK; ++number) {
    int64_t k = number % stepsK, n = number / stepsK % stepsN,
            m = number / stepsK / stepsN % stepsM;
    int64_t issuer = number / stepsK / stepsN / stepsM;
    std::map<int64_t, int64_t> rows, columns, depths;
    auto match = [&](const Layout &inUnit, const Layout &inTile, int64_t step, auto &first,
                     auto &second) {
      int64_t count = inUnit.registers.count();
      for (int64_t lane = 0; lane < lanes; ++lane) {
        for (int64_t reg = 0; reg < count; ++reg) {
          Point place = inUnit.at(reg, lane),
                label = inTile.at(step * count + reg, issuer * lanes + lane);
          ASSERT_EQ(first.emplace(place[0], label[0]).first->second, label[0]);
          ASSERT_EQ(second.emplace(place[1], label[1]).first->second, label[1]);
        }
      }
    };
    match(unit.a, a, m * stepsK + k, rows, depths);
    match(unit.b, b, n * stepsK + k, columns, depths);
    match(unit.c, c, m * stepsN + n, rows, columns);
  }
}

TEST(MmaTiling, OperandsAgreeOnEveryChip) {
  Draw draw;
  for (const Chip *chip : allChips()) {
    for (const MmaAtom &atom : chip->atoms) {
      SCOPED_TRACE(chip->name.str() + " " + atom.name());
      const MmaShape &unit = atom.shape;
      int64_t issuersM = draw(1, 2), issuersN = draw(1, 3);
      expectMultiplies({&unit, unit.m() * issuersM * draw(1, 3), unit.n() * issuersN * draw(1, 2),
                        unit.k() * draw(1, 3), issuersM, issuersN, 1 << draw(0, 3),
                        1 << draw(0, 4)});
    }
  }
}

void expectBijective(const SharedLayout &shared) {
  for (int64_t offset = 0; offset < shared.elements(); ++offset) {
    Point point = shared.pointAt(offset);
    ASSERT_TRUE(point[0] < shared.shape[0] && point[1] < shared.shape[1]);
    ASSERT_EQ(shared.offset(point), offset);
    if (offset % shared.contiguousRun() != 0) {
      --point[shared.contiguousAxis];
      ASSERT_EQ(shared.offset(point), offset - 1);
    }
  }
}

/// In each phase, the most distinct dwords that one bank has to serve, less one.
int64_t countConflictsPlainly(const SharedLayout &shared, int bits, int waveSize,
                              const BankedAccess &banked) {
  std::set<int> differences{0};
  for (int generator : banked.rule.phase)
    for (int known : std::set(differences))
      differences.insert(known ^ generator);
  std::map<int, std::map<int64_t, std::set<int64_t>>> dwords;
  for (int lane = 0; lane < waveSize; ++lane) {
    int phase = lane;
    for (int difference : differences)
      phase = std::min(phase, lane ^ difference);
    for (int64_t reg = 0; reg < banked.access.vector; ++reg) {
      int64_t dword = shared.offset(banked.access.fetch.at(reg, lane)) * bits / 32;
      dwords[phase][dword % banked.rule.banks].insert(dword);
    }
  }
  int64_t cycles = 0;
  for (const auto &[phase, banks] : dwords) {
    size_t worst = 0;
    for (const auto &[bank, served] : banks)
      worst = std::max(worst, served.size());
    cycles += worst - 1;
  }
  return cycles;
}

TEST(SharedLayout, ASolvedSwizzleRemovesTheConflictsOfAnOperandTile) {
  Draw draw;
  int64_t unswizzled = 0;
  for (const Chip *chip : allChips()) {
    for (const MmaAtom &atom : chip->atoms) {
      if (atom.aType != "f16" || atom.unit != MmaAtom::Unit::Matrix ||
          atom.source != MmaAtom::Source::Registers)
        continue;
      constexpr int bits = 16;
      Point shape{atom.shape.m() * 2 * draw(1, 3), draw.among({32, 64, 128})};
      SCOPED_TRACE(testing::Message()
                   << chip->name.str() << " " << atom.name() << " " << shape[0] << "x" << shape[1]);
      SharedLayout shared{shape, 1, shape[1]};
      MmaTiling tiling{&atom.shape, shape[0], atom.shape.n(), shape[1], 2, 1, 1, 8};
      auto bank = [&](const Layout &layout, bool writes) {
        LdsAccess access = chooseLdsAccess(layout, shared, bits, {});
        EXPECT_EQ(countHolders(access.fetch), countHolders(layout));
        return BankedAccess{access, chip->bankRule(writes, access.vector * bits / 8)};
      };
      BankedAccess accesses[] = {bank(makeCopyLayout(shape, 2 * chip->waveSize, {1, 8}), true),
                                 bank(tiling.a(), false)};

      for (const BankedAccess &access : accesses) {
        int64_t conflicts = countConflictsPlainly(shared, bits, chip->waveSize, access);
        EXPECT_EQ(countConflicts(shared, bits, chip->waveSize, access), conflicts);
        unswizzled += conflicts;
      }
      shared.swizzle = solveSwizzle(shared, bits, chip->waveSize, 1, accesses);
      expectBijective(shared);
      for (const BankedAccess &access : accesses) {
        EXPECT_GE(shared.contiguousRun(), access.access.vector);
        EXPECT_EQ(countConflictsPlainly(shared, bits, chip->waveSize, access), 0);
      }
    }
  }
  EXPECT_GT(unswizzled, 0);
}

TEST(SharedLayout, AnySwizzleIsABijection) {
  Draw draw;
  for (int round = 0; round < 200; ++round) {
    SharedLayout shared{
        {draw.among({8, 24, 32}), draw.among({8, 40, 64})}, int(draw(0, 1)), 1 << draw(0, 3)};
    for (int bit = 0; bit < 9; ++bit)
      shared.swizzle.push_back(draw(0, (1 << std::min(bit, 6)) - 1) & -draw.among({1, 4}));
    expectBijective(shared);
  }
}

} // namespace
