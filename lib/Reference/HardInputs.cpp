#include "rocmlir/Reference/HardInputs.h"

#include <algorithm>
#include <cmath>
#include <random>

using namespace rocmlir;

namespace {

/// One buffer's uniform values, to be made harder.
struct Draw {
  const ElementType &type;
  std::vector<double> values;
  std::mt19937_64 random;

  int64_t below(int64_t count) { return int64_t(random() % count); }
  double pick(std::initializer_list<double> choices) {
    return choices.begin()[below(int64_t(choices.size()))];
  }
  void changeAll(auto change) { std::ranges::transform(values, values.begin(), change); }
  /// Up to `most` elements, and perhaps none.
  void changeFew(int64_t most, auto change) {
    for (int64_t count = below(most + 1); count--;) {
      double &value = values[below(std::ssize(values))];
      value = change(value);
    }
  }
};

void makePositive(Draw &draw) {
  draw.changeAll([](double value) { return std::fabs(value); });
}

void addOutliers(Draw &draw) {
  draw.changeFew(6, [&](double value) { return value * draw.pick({16, 100, 1000}); });
}

/// Among positive queries, a key with one large element takes nearly all of the softmax.
void addSinks(Draw &draw) {
  makePositive(draw);
  draw.changeFew(3, [&](double) { return 16 + double(draw.below(24)); });
}

void makeTies(Draw &draw) {
  double step = draw.type.isFloat() ? draw.pick({0.25, 0.5, 1}) : 64;
  draw.changeAll([&](double value) { return std::round(value / step) * step; });
}

/// Normal numbers, whose products are subnormal in f16.
void makeSmall(Draw &draw) {
  if (!draw.type.isFloat() || draw.type.bits < 16 || !draw.below(3))
    return;
  double scale = std::ldexp(1, -5 - int(draw.below(9)));
  draw.changeAll([&](double value) { return (value + std::copysign(1, value)) / 2 * scale; });
}

void addExtremes(Draw &draw) {
  const ElementType &type = draw.type;
  if (!type.isFloat())
    return draw.changeAll([&](double) { return draw.pick({type.lowest(), type.largest()}); });
  draw.changeFew(3, [&](double) {
    return draw.pick({type.lowest(), type.largest(), type.largest(), type.smallestNormal(),
                      type.decode(1), -0.0});
  });
}

void addNonFinite(Draw &draw) {
  if (draw.type.isFloat())
    draw.changeFew(1, [&](double) { return draw.pick({NAN, INFINITY, -INFINITY}); });
}

const std::pair<std::string_view, void (*)(Draw &)> kinds[] = {
    {"uniform", nullptr},      {"positive", makePositive}, {"outliers", addOutliers},
    {"sinks", addSinks},       {"ties", makeTies},         {"small", makeSmall},
    {"extremes", addExtremes}, {"nonfinite", addNonFinite}};

} // namespace

std::vector<std::string> rocmlir::listDataKinds() {
  std::vector<std::string> names;
  for (auto [name, harden] : kinds)
    names.emplace_back(name);
  return names;
}

Status rocmlir::drawInputs(Package &package, std::string_view kind) {
  auto *row = std::ranges::find(kinds, kind, [](const auto &row) { return row.first; });
  if (row == std::end(kinds)) {
    std::string names;
    for (const std::string &name : listDataKinds())
      names += (names.empty() ? "" : ", ") + name;
    return fail("there is no kind of data '", kind, "'; there are ", names);
  }
  for (PackageBuffer &buffer : package.buffers) {
    int64_t elements = countElements(buffer.shape);
    if (!row->second || !buffer.seed || !buffer.data.empty() || buffer.range || !elements)
      continue;
    const ElementType &type = buffer.type();
    Draw draw{type, type.decodeAll(buffer.makeContents(0), elements),
              std::mt19937_64(*buffer.seed)};
    row->second(draw);
    draw.changeAll([&](double value) {
      return std::isfinite(value) ? std::clamp(value, type.lowest(), type.largest()) : value;
    });
    buffer.data = type.encodeAll(draw.values);
  }
  return ok();
}
