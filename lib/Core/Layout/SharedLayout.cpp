#include "rocmlir/Core/SharedLayout.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/Support/MathExtras.h"

#include <random>

using namespace rocmlir;
using llvm::ArrayRef;
using llvm::SmallVector;

int64_t SharedLayout::applySwizzle(ArrayRef<int64_t> swizzle, int64_t offset) {
  int64_t flips = 0;
  for (size_t bit = 0; bit < swizzle.size(); ++bit)
    flips ^= offset >> bit & 1 ? swizzle[bit] : 0;
  return offset ^ flips;
}

int64_t SharedLayout::plainOffset(Point point) const {
  int64_t along = point[contiguousAxis], line = point[1 - contiguousAxis];
  return (along / panel * shape[1 - contiguousAxis] + line) * panel + along % panel;
}

SmallVector<int64_t> SharedLayout::inverseSwizzle() const {
  // A bit flips only lower ones, whose inverse is known by then.
  SmallVector<int64_t> inverse;
  for (int64_t flips : swizzle)
    inverse.push_back(applySwizzle(inverse, flips));
  return inverse;
}

Point SharedLayout::pointAt(int64_t offset) const {
  int64_t plain = applySwizzle(inverseSwizzle(), offset), lines = shape[1 - contiguousAxis];
  Point point;
  point[contiguousAxis] = plain / panel / lines * panel + plain % panel;
  point[1 - contiguousAxis] = plain / panel % lines;
  return point;
}

int64_t SharedLayout::contiguousRun() const {
  int64_t bits = panel;
  for (int64_t flips : swizzle)
    bits |= flips;
  return powerOfTwoPart(bits);
}

static std::optional<LdsAccess> tryMatrixRead(const Layout &layout, const SharedLayout &shared,
                                              const MatrixRead &read) {
  ArrayRef<Digit> registers = layout.registers.primes(), threads = layout.threads.primes();
  size_t laneBits = read.fetchingLane.size();
  if (registers.size() < size_t(read.registerBits) || threads.size() < laneBits)
    return std::nullopt;
  SmallVector<Digit> bits(registers.take_front(read.registerBits));
  llvm::append_range(bits, threads.take_front(laneBits));
  if (llvm::any_of(bits, [](const Digit &digit) { return digit.size != 2; }))
    return std::nullopt;

  LdsAccess access{.matrixRead = &read};
  for (int bit : read.fetchedElement) {
    if (bits[bit] != Digit{2, shared.contiguousAxis, access.vector})
      return std::nullopt;
    access.fetch.registers.append(bits[bit]);
    access.vector *= 2;
  }
  if (access.vector > shared.contiguousRun())
    return std::nullopt;
  for (int bit : read.fetchingLane)
    access.fetch.threads.append(bits[bit]);
  for (const Digit &digit : registers.drop_front(read.registerBits))
    access.fetch.registers.append(digit);
  for (const Digit &digit : threads.drop_front(laneBits))
    access.fetch.threads.append(digit);
  return access;
}

LdsAccess rocmlir::chooseLdsAccess(const Layout &layout, const SharedLayout &shared,
                                   int elementBits, ArrayRef<MatrixRead> matrixReads) {
  constexpr int widestBits = 128;
  LdsAccess plain{.fetch = {{}, layout.threads}};
  SmallVector<Digit> rest(layout.registers.primes());
  while (plain.vector < shared.contiguousRun() && plain.vector * elementBits < widestBits) {
    auto *next = llvm::find(rest, Digit{2, shared.contiguousAxis, plain.vector});
    if (next == rest.end())
      break;
    plain.fetch.registers.append(*next);
    rest.erase(next);
    plain.vector *= 2;
  }
  for (const Digit &digit : rest)
    plain.fetch.registers.append(digit);

  for (const MatrixRead &read : matrixReads)
    if (read.elementBits == elementBits && (1 << read.registerBits) > plain.vector)
      if (std::optional<LdsAccess> access = tryMatrixRead(layout, shared, read))
        return *access;
  return plain;
}

namespace {
/// The plain offsets that the lanes of each phase of one instruction ask for.
struct Phases {
  SmallVector<SmallVector<int64_t, 16>> offsets;
  int slotShift, slots;

  Phases(const SharedLayout &shared, int elementBits, int waveSize, const BankedAccess &banked) {
    SmallVector<int> together{0};
    for (int generator : banked.rule.phase)
      for (size_t i = 0, known = together.size(); i < known; ++i)
        together.push_back(together[i] ^ generator);
    SmallVector<bool> served(waveSize);
    for (int lane = 0; lane < waveSize; ++lane) {
      if (served[lane])
        continue;
      offsets.emplace_back();
      for (int difference : together) {
        served[lane ^ difference] = true;
        offsets.back().push_back(shared.plainOffset(banked.access.fetch.at(0, lane ^ difference)));
      }
    }
    // A slot is the run of banks that one lane occupies.
    int slotBits = std::max<int>(32, banked.access.vector * elementBits);
    slotShift = llvm::Log2_32(slotBits / elementBits);
    slots = banked.rule.banks * 32 / slotBits;
    for (auto &phase : offsets) {
      for (int64_t &offset : phase)
        offset = offset >> slotShift << slotShift;
      llvm::sort(phase);
      phase.erase(llvm::unique(phase), phase.end());
    }
  }

  /// The extra cycles, and the colliding pairs, which give the search a slope to follow.
  std::pair<int64_t, int64_t> conflicts(ArrayRef<int64_t> swizzle) const {
    int64_t cycles = 0, pairs = 0;
    for (const auto &phase : offsets) {
      std::array<int, 64> load{};
      int worst = 0;
      for (int64_t offset : phase) {
        int earlier =
            load[SharedLayout::applySwizzle(swizzle, offset) >> slotShift & (slots - 1)]++;
        worst = std::max(worst, earlier);
        pairs += earlier;
      }
      cycles += worst;
    }
    return {cycles, pairs};
  }
};
} // namespace

int64_t rocmlir::countConflicts(const SharedLayout &shared, int elementBits, int waveSize,
                                const BankedAccess &access) {
  return Phases(shared, elementBits, waveSize, access).conflicts(shared.swizzle).first;
}

SmallVector<int64_t> rocmlir::solveSwizzle(SharedLayout shared, int elementBits, int waveSize,
                                           int64_t keptRun, ArrayRef<BankedAccess> accesses) {
  SmallVector<Phases> patterns;
  int64_t bankRow = 1, varyingBits = 0;
  for (const BankedAccess &banked : accesses) {
    patterns.emplace_back(shared, elementBits, waveSize, banked);
    keptRun = std::max({keptRun, banked.access.vector, int64_t(32 / elementBits)});
    bankRow = std::max<int64_t>(bankRow, banked.rule.banks * 32 / elementBits);
    for (const auto &phase : patterns.back().offsets)
      for (int64_t offset : phase)
        varyingBits |= offset ^ phase.front();
  }
  // Flipping higher bits could leave the buffer.
  bankRow = std::min(bankRow, powerOfTwoPart(shared.elements()));
  auto cost = [&](ArrayRef<int64_t> swizzle) {
    int64_t pairs = 0, setBits = 0;
    for (const Phases &pattern : patterns)
      pairs += pattern.conflicts(swizzle).second;
    for (int64_t flips : swizzle)
      setBits += llvm::popcount(uint64_t(flips));
    return std::pair(pairs, setBits);
  };

  SmallVector<int64_t> best(llvm::bit_width(uint64_t(varyingBits))), trial = best;
  auto choices = [&](size_t bit) {
    return varyingBits >> bit & 1 ? std::min(bankRow, int64_t(1) << bit) / keptRun : 0;
  };
  auto bestCost = cost(best);
  std::minstd_rand random;
  constexpr int restarts = 12;
  for (int restart = 0; restart < restarts && bestCost.first; ++restart) {
    auto trialCost = cost(trial);
    for (bool improved = true; std::exchange(improved, false);) {
      for (size_t bit = 0; bit < trial.size(); ++bit) {
        for (int64_t choice = 0; choice < choices(bit); ++choice) {
          int64_t earlier = std::exchange(trial[bit], choice * keptRun);
          if (auto next = cost(trial); next < trialCost)
            trialCost = next, improved = true;
          else
            trial[bit] = earlier;
        }
      }
    }
    if (trialCost < bestCost)
      best = trial, bestCost = trialCost;
    for (size_t bit = 0; bit < trial.size(); ++bit)
      trial[bit] = choices(bit) ? int64_t(random()) % choices(bit) * keptRun : 0;
  }
  while (!best.empty() && !best.back())
    best.pop_back();
  return best;
}
