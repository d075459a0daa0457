#include "Convolutions.h"

#include <map>
#include <utility>

using namespace rocmlir;
using namespace rocmlir::reference;

namespace {

using Shape = std::vector<int64_t>;

/// The taps that reach one position of the result, and where in the data each one reads.
struct Meeting {
  Offsets taps, sources;
};

Meeting findMeeting(int64_t position, const Shape &data, const Shape &filter, const Shape &result,
                    const Windows &windows) {
  Shape resultStrides = getRowMajorStrides(result), dataStrides = getRowMajorStrides(data),
        filterStrides = getRowMajorStrides(filter);
  std::vector<Offsets> taps, sources;
  for (size_t axis = 2; axis < result.size(); ++axis) {
    int64_t at = position / resultStrides[axis] % result[axis], stride = windows.strides[axis - 2];
    taps.emplace_back();
    sources.emplace_back();
    for (int64_t tap = 0; tap < filter[axis]; ++tap) {
      int64_t shift = tap * windows.dilations[axis - 2] - windows.lows[axis - 2];
      if (windows.isBackward && (at - shift) % stride)
        continue;
      int64_t source = windows.isBackward ? (at - shift) / stride : at * stride + shift;
      taps.back().push_back(tap * filterStrides[axis]);
      sources.back().push_back(source < 0 || source >= data[axis] ? outside
                                                                  : source * dataStrides[axis]);
    }
  }
  return {sumOverAxes(taps), sumOverAxes(sources)};
}

Matrices pick(const Tensor &tensor, int64_t batch, int64_t rows, const Offsets &offsets,
              const MatrixUnit &unit) {
  Matrices matrices{batch, rows, std::ssize(offsets) / batch / rows, select(tensor.data, offsets)};
  prepareOperand(matrices, *tensor.type, unit);
  return matrices;
}

Offsets count(int64_t length, int64_t stride) {
  return makeStridedOffsets({&length, 1}, {&stride, 1});
}

} // namespace

Numbers reference::convolve(const Tensor &data, const Tensor &filter, const Shape &resultShape,
                            const Windows &windows, const MatrixUnit &unit) {
  int64_t groups = windows.groups, summed = data.shape[1] / groups, made = resultShape[1] / groups;
  int64_t dataPlane = getRowMajorStrides(data.shape)[1], plane = getRowMajorStrides(resultShape)[1];
  Shape filterStrides = getRowMajorStrides(filter.shape);

  // Positions that share their taps are the rows of one product. The rows come a few at a time.
  constexpr size_t mostRows = 512;
  Numbers result(countElements(resultShape));
  auto multiplyRows = [&](const Offsets &taps,
                          const std::vector<std::pair<int64_t, Offsets>> &rows) {
    const Offsets filterTerms[] = {count(groups, filter.shape[0] / groups * filterStrides[0]),
                                   count(summed, filterStrides[!windows.isBackward]), taps,
                                   count(made, filterStrides[windows.isBackward])};
    Matrices weights =
        pick(filter, groups, summed * std::ssize(taps), sumOverAxes(filterTerms), unit);
    for (int64_t image = 0; image < resultShape[0]; ++image) {
      Offsets reads, writes;
      for (int64_t group = image * groups; group < (image + 1) * groups; ++group)
        for (const auto &[position, sources] : rows) {
          for (int64_t channel = group * summed; channel < (group + 1) * summed; ++channel)
            for (int64_t source : sources)
              reads.push_back(channel * dataPlane + source);
          for (int64_t channel = group * made; channel < (group + 1) * made; ++channel)
            writes.push_back(channel * plane + position);
        }
      Matrices sums = multiply(pick(data, groups, std::ssize(rows), reads, unit), weights,
                               {.integers = !data.type->isFloat()});
      for (size_t i = 0; i < writes.size(); ++i)
        result[writes[i]] = sums.data[i];
    }
  };

  std::map<Offsets, std::vector<std::pair<int64_t, Offsets>>> waiting;
  for (int64_t position = 0; position < plane; ++position) {
    auto [taps, sources] = findMeeting(position, data.shape, filter.shape, resultShape, windows);
    if (taps.empty())
      continue;
    auto &rows = waiting[taps];
    rows.emplace_back(position, std::move(sources));
    if (rows.size() == mostRows)
      multiplyRows(taps, std::exchange(rows, {}));
  }
  for (const auto &[taps, rows] : waiting)
    if (!rows.empty())
      multiplyRows(taps, rows);
  return result;
}
