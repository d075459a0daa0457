#include "rocmlir/Core/MmaTiling.h"

#include "llvm/ADT/STLExtras.h"

#include <map>

using namespace rocmlir;
using llvm::SmallVector;

namespace {

/// The place of every digit of one axis in the tile.
struct Axis {
  /// From a bit's stride within the instruction to its stride in the tile.
  std::map<int64_t, int64_t> strideOf;
  SmallVector<Digit> steps, issuers;

  /// `held` is the instruction's operand whose registers should form runs along its axis 1.
  Axis(int64_t extent, int64_t instructionExtent, int64_t issuerCount, const Layout *held = nullptr,
       int64_t run = 1, int64_t stepRun = 1) {
    SmallVector<int64_t> stepPrimes = primeFactors(extent / instructionExtent / issuerCount);
    int64_t stride = 1;
    auto place = [&](int64_t size) { return std::exchange(stride, stride * size); };
    auto placeStep = [&] {
      steps.push_back({stepPrimes.front(), 0, place(stepPrimes.front())});
      stepPrimes.erase(stepPrimes.begin());
    };
    auto hasEvenStep = [&] { return llvm::is_contained(stepPrimes, 2); };

    while (stride < stepRun && hasEvenStep())
      placeStep();
    run *= stride;
    if (held) {
      for (const Digit &bit : held->registers.primes())
        if (bit.axis == 1 && stride < run)
          strideOf[bit.stride] = place(2);
      while (stride < run && hasEvenStep())
        placeStep();
    }
    for (int64_t bit = 1; bit < instructionExtent; bit *= 2)
      if (!strideOf.contains(bit))
        strideOf[bit] = place(2);
    // Odd digits go on top, so that the bits which swizzles read never carry.
    while (hasEvenStep())
      placeStep();
    for (int64_t prime : primeFactors(issuerCount))
      issuers.push_back({prime, 0, place(prime)});
    while (!stepPrimes.empty())
      placeStep();
  }
};

void appendOn(Digits &digits, int axis, llvm::ArrayRef<Digit> more) {
  for (const Digit &digit : more)
    digits.append(axis == Digit::noAxis ? Digit{digit.size}
                                        : Digit{digit.size, axis, digit.stride});
}

struct Axes {
  Axis m, n, k;

  explicit Axes(const MmaTiling &t)
      : m(t.m, t.instruction->m(), t.issuersM, nullptr, 1, t.stepRunM),
        n(t.n, t.instruction->n(), t.issuersN, &t.instruction->c, t.runN, t.stepRunN),
        k(t.k, t.instruction->k(), 1, &t.instruction->a, t.runK) {}

  Layout repeat(const Layout &operand, const Axis &rows, const Axis &columns) const {
    auto renumber = [&](const Digits &digits) {
      Digits result;
      for (Digit digit : digits.primes()) {
        if (digit.axis != Digit::noAxis)
          digit.stride = (digit.axis == 0 ? rows : columns).strideOf.at(digit.stride);
        result.append(digit);
      }
      return result;
    };
    Layout layout{renumber(operand.registers), renumber(operand.threads)};
    appendOn(layout.registers, 1, columns.steps);
    appendOn(layout.registers, 0, rows.steps);
    for (const Axis *axis : {&n, &m})
      appendOn(layout.threads,
               axis == &rows      ? 0
               : axis == &columns ? 1
                                  : Digit::noAxis,
               axis->issuers);
    return layout;
  }
};

} // namespace

Layout MmaTiling::a() const {
  Axes axes(*this);
  return axes.repeat(instruction->a, axes.m, axes.k);
}

Layout MmaTiling::b() const {
  Axes axes(*this);
  return axes.repeat(instruction->b, axes.n, axes.k);
}

Layout MmaTiling::c() const {
  Axes axes(*this);
  return axes.repeat(instruction->c, axes.m, axes.n);
}
