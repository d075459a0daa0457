#include "rocmlir/Core/Layout.h"

#include "llvm/Support/MathExtras.h"

#include <map>

using namespace rocmlir;
using llvm::SmallVector;

SmallVector<int64_t> rocmlir::primeFactors(int64_t number) {
  SmallVector<int64_t> primes;
  for (int64_t prime = 2; prime * prime <= number; ++prime)
    for (; number % prime == 0; number /= prime)
      primes.push_back(prime);
  if (number > 1)
    primes.push_back(number);
  return primes;
}

Digits::Digits(std::initializer_list<Digit> digits) {
  for (Digit digit : digits)
    append(digit);
}

void Digits::append(Digit digit) {
  for (int64_t prime : primeFactors(digit.size)) {
    list.push_back({prime, digit.axis, digit.stride});
    digit.stride *= prime;
  }
}

int64_t Digits::count() const {
  int64_t product = 1;
  for (const Digit &digit : list)
    product *= digit.size;
  return product;
}

int64_t Digits::countAlong(int axis) const {
  int64_t product = 1;
  for (const Digit &digit : list)
    product *= digit.axis == axis ? digit.size : 1;
  return product;
}

Point Digits::at(int64_t number) const {
  Point point{};
  for (const Digit &digit : list) {
    int64_t rest = digit.size == 2 ? number >> 1 : number / digit.size;
    if (digit.axis != Digit::noAxis)
      point[digit.axis] += (number - rest * digit.size) * digit.stride;
    number = rest;
  }
  return point;
}

SmallVector<Digit> Digits::joined() const {
  SmallVector<Digit> runs;
  for (const Digit &digit : list) {
    if (!runs.empty() && runs.back().axis == digit.axis &&
        runs.back().stride * runs.back().size == digit.stride)
      runs.back().size *= digit.size;
    else
      runs.push_back(digit);
  }
  return runs;
}

Point Layout::shape() const { return at(registers.count() - 1, threads.count() - 1) + Point{1, 1}; }

Layout Layout::withoutAxis(int axis) const { return partialAlong(axis, threads.count()); }

Layout Layout::partialAlong(int axis, int64_t lanes) const {
  Layout partial;
  for (const Digit &digit : registers.primes())
    if (digit.axis != axis)
      partial.registers.append(digit);
  for (Digit digit : threads.primes()) {
    if (digit.axis == axis)
      digit = partial.threads.count() < lanes
                  ? Digit{digit.size}
                  : Digit{digit.size, axis, partial.threads.countAlong(axis)};
    partial.threads.append(digit);
  }
  return partial;
}

std::optional<SmallVector<int>> rocmlir::findRenaming(const Layout &from, const Layout &to,
                                                      int64_t firstColumn) {
  Point shape = from.shape();
  auto stretched = [&](Point point) {
    return Point{shape[0] == 1 ? 0 : point[0], shape[1] == 1 ? 0 : point[1]};
  };
  // Both maps are sums over digits, so the threads agree if they agree at each digit's unit.
  for (const Digits *threads : {&from.threads, &to.threads}) {
    int64_t unit = 1;
    for (const Digit &digit : threads->primes()) {
      for (int64_t value = 1; value < digit.size; ++value)
        if (from.threads.at(unit * value) != stretched(to.threads.at(unit * value)))
          return std::nullopt;
      unit *= digit.size;
    }
  }
  std::map<Point, int> held;
  for (int reg = 0, count = from.registers.count(); reg < count; ++reg)
    held.emplace(from.registers.at(reg), reg);
  SmallVector<int> sources;
  for (int reg = 0, count = to.registers.count(); reg < count; ++reg) {
    auto found = held.find(stretched(to.registers.at(reg) + Point{0, firstColumn}));
    if (found == held.end())
      return std::nullopt;
    sources.push_back(found->second);
  }
  return sources;
}

std::optional<SmallVector<int>> rocmlir::findLaneOrder(const Layout &from, const Layout &to,
                                                       int64_t lanes) {
  llvm::ArrayRef<Digit> before = from.threads.primes(), after = to.threads.primes();
  size_t bits = llvm::Log2_64(lanes);
  if (from.registers != to.registers || std::min(before.size(), after.size()) < bits ||
      before.drop_front(bits) != after.drop_front(bits))
    return std::nullopt;
  SmallVector<int> places;
  for (const Digit &digit : before.take_front(bits)) {
    size_t place = llvm::find(after, digit) - after.begin();
    if (digit.size != 2 || place >= bits || llvm::is_contained(places, int(place)))
      return std::nullopt;
    places.push_back(int(place));
  }
  return places;
}

Layout rocmlir::withNeighboursAlong(const Layout &layout, int axis, int64_t lanes) {
  SmallVector<Digit> digits(layout.threads.primes());
  llvm::sort(llvm::MutableArrayRef(digits).take_front(llvm::Log2_64(lanes)),
             [&](const Digit &a, const Digit &b) {
               return std::pair(a.axis != axis, a.stride) < std::pair(b.axis != axis, b.stride);
             });
  Layout reordered{layout.registers, {}};
  for (const Digit &digit : digits)
    reordered.threads.append(digit);
  return reordered;
}

namespace {
/// Hands out the digits of one axis: twos from the bottom and odd primes from the top, so that the
/// low bits of a coordinate never carry and XOR swizzles act on each bit alone.
class AxisPool {
public:
  AxisPool(int axis, int64_t extent) : axis(axis), top(extent) {}
  int64_t remaining() const { return top / bottom; }
  bool take(int64_t prime, Digits &into) {
    if (remaining() % prime)
      return false;
    if (prime == 2)
      into.append({2, axis, std::exchange(bottom, bottom * 2)});
    else
      into.append({prime, axis, top /= prime});
    return true;
  }

private:
  int axis;
  int64_t bottom = 1, top;
};
} // namespace

CopyShape CopyShape::fitTo(Point shape, int64_t threads) const {
  CopyShape block{axis, std::min(vector, powerOfTwoPart(shape[axis])),
                  std::min(across, powerOfTwoPart(shape[1 - axis])), neighbours};
  int64_t share = powerOfTwoPart(shape[0] * shape[1]) / powerOfTwoPart(threads);
  while (block.vector * block.across > std::max<int64_t>(share, 1))
    (block.vector >= block.across ? block.vector : block.across) /= 2;
  return block;
}

Layout rocmlir::makeCopyLayout(Point shape, int64_t threads, CopyShape copy) {
  int other = 1 - copy.axis;
  copy = copy.fitTo(shape, threads);
  Layout layout;
  AxisPool along(copy.axis, shape[copy.axis]), beside(other, shape[other]);
  for (int64_t prime : primeFactors(copy.vector))
    along.take(prime, layout.registers);
  for (int64_t prime : primeFactors(copy.across))
    beside.take(prime, layout.registers);
  for (int64_t prime : primeFactors(threads)) {
    bool rowIsFull = copy.neighbours && layout.threads.countAlong(copy.axis) >= copy.neighbours;
    AxisPool &first = rowIsFull ? beside : along, &second = rowIsFull ? along : beside;
    if (!first.take(prime, layout.threads) && !second.take(prime, layout.threads))
      layout.threads.append({prime});
  }
  for (AxisPool *pool : {&along, &beside})
    for (int64_t prime : primeFactors(pool->remaining()))
      pool->take(prime, layout.registers);
  return layout;
}
