// Forward, the windows are the rows of a matrix.
//
// Backward with a stride s and a dilation d, let c = gcd(s, d) and T = s / c. Each position is
// s q + d t + u - low for just one q, t < T and u < c. It sums taps t + T j of the data at
// q - j d / c if u is 0, and nothing otherwise. So all phases (t, u) read the same windows.

#include "Windows.h"

#include "llvm/Support/MathExtras.h"

using namespace mlir;
using namespace rocmlir;
using enum Convolution::Axis;
using enum Convolution::Operand;

namespace {

using Shape = Convolution::Shape;
using Coordinates = std::vector<Expr>;

/// Some axes of an operand, counted through as one.
struct Joined {
  Shape axes, lengths;

  Joined(ArrayRef<int64_t> order, ArrayRef<int64_t> shape, ArrayRef<int64_t> without) {
    for (int64_t axis : order)
      if (!llvm::is_contained(without, axis)) {
        axes.push_back(axis);
        lengths.push_back(shape[axis]);
      }
  }
  int64_t size() const { return llvm::product_of(lengths); }
  /// By axis; the axes that it lacks get 0.
  Coordinates split(const Expr &index) const {
    Coordinates coordinates(FirstSpace + Convolution::mostAxes);
    for (auto [axis, digit] : llvm::zip_equal(axes, delinearize(index, lengths)))
      coordinates[axis] = digit;
    return coordinates;
  }
  Expr join(const Coordinates &coordinates) const {
    return linearize(llvm::map_to_vector(axes, [&](int64_t axis) { return coordinates[axis]; }),
                     lengths);
  }
};

/// One axis of a backward convolution, or of a single phase of it.
struct Phases {
  int64_t common, period, firstTap, count, taps, firstPosition, positions;

  Phases(const WindowAxis &axis, std::optional<int64_t> only)
      : common(std::gcd(axis.stride, axis.dilation)), period(axis.countPhases()),
        firstTap(only.value_or(0)), count(only ? 1 : axis.stride),
        taps(llvm::divideCeilSigned(axis.window - firstTap, period)) {
    int64_t least = axis.dilation * firstTap;
    int64_t most = only ? least : axis.dilation * (period - 1) + common - 1;
    firstPosition = llvm::divideCeilSigned(axis.low - most, axis.stride);
    positions = std::max<int64_t>(
        llvm::divideFloorSigned(axis.low + axis.input - 1 - least, axis.stride) - firstPosition + 1,
        1);
  }
  bool lacksTaps(const WindowAxis &axis) const {
    return count > 1 && (common > 1 || axis.window % period);
  }
};

/// The x below `modulus` whose product with `factor` leaves 1.
int64_t invertModulo(int64_t factor, int64_t modulus) {
  int64_t inverse = 0, next = 1;
  for (int64_t a = modulus, b = factor % modulus; b; a = std::exchange(b, a % b))
    inverse = std::exchange(next, inverse - a / b * next);
  return llvm::mod(inverse, modulus);
}

/// `view` has the operand's axes in their logical order.
Reindexing intoStored(const Convolution &convolution, Convolution::Operand operand,
                      ArrayRef<int64_t> shape, const View &view) {
  View stored{{}, view.conditions};
  for (int64_t axis : convolution.orders[operand])
    stored.coords.push_back(view.coords[axis]);
  return {shape, stored, convolution.getStoredShape(operand)};
}

/// Any element of the stored result, by logical axis.
Coordinates coverResult(const Convolution &convolution) {
  Coordinates at(FirstSpace + convolution.axes.size());
  View all = View::identity(convolution.getStoredShape(convolution.getResult()));
  for (auto [axis, coordinate] :
       llvm::zip_equal(convolution.orders[convolution.getResult()], all.coords))
    at[axis] = coordinate;
  return at;
}

/// The summed channels and `taps`, as the filter has them. But where the data's channels lie side
/// by side they run fastest, so that a step along K stays within one tap.
Joined joinDepth(const Convolution &convolution, ArrayRef<int64_t> taps) {
  Shape order = convolution.orders[Filter], data = convolution.getShape(convolution.getData());
  int64_t summed = convolution.isBackward ? Batch : Channel;
  int64_t made = convolution.isBackward ? Channel : Batch;
  llvm::erase(order, made);
  *llvm::find(order, summed) = Channel;
  ArrayRef<int64_t> dataOrder = convolution.orders[convolution.getData()];
  if (llvm::all_of(ArrayRef(llvm::find(dataOrder, Channel) + 1, dataOrder.end()),
                   [&](int64_t axis) { return data[axis] == 1; })) {
    llvm::erase(order, Channel);
    order.push_back(Channel);
  }
  llvm::copy(taps, data.begin() + FirstSpace);
  return {order, data, Group};
}

WindowMatrices viewForward(const Convolution &convolution) {
  Shape filterShape = convolution.getShape(Filter);
  Joined positions(convolution.orders[Output], convolution.getShape(Output), {Group, Channel});
  Joined depth = joinDepth(convolution, ArrayRef(filterShape).drop_front(FirstSpace));
  int64_t g = convolution.groups, m = positions.size(), n = convolution.outChannels,
          k = depth.size();
  Expr group = Expr::variable(0, g);
  Coordinates row = positions.split(Expr::variable(1, m)), step = depth.split(Expr::variable(2, k));
  View data{{group, row[Batch], step[Channel]}}, filter{step}, result{row};
  for (auto [i, axis] : llvm::enumerate(convolution.axes)) {
    data.coords.push_back(row[FirstSpace + i] * axis.stride + step[FirstSpace + i] * axis.dilation -
                          axis.low);
    data.requireWithin(data.coords.back(), axis.input);
  }
  filter.coords[Group] = result.coords[Group] = group;
  filter.coords[Batch] = Expr::variable(1, n);
  result.coords[Channel] = Expr::variable(2, n);
  return {intoStored(convolution, Input, {g, m, k}, data),
          intoStored(convolution, Filter, {g, n, k}, filter),
          intoStored(convolution, Output, {g, m, n}, result)};
}

WindowMatrices viewBackward(const Convolution &convolution) {
  SmallVector<Phases> all;
  Shape rowShape = convolution.getShape(Input), taps, counts;
  bool lacksTaps = false;
  for (auto [i, axis, tap] : llvm::enumerate(convolution.axes, convolution.getFirstTaps())) {
    const Phases &phases =
        all.emplace_back(axis, convolution.phase ? std::optional(tap) : std::nullopt);
    rowShape[FirstSpace + i] = phases.positions;
    taps.push_back(phases.taps);
    counts.push_back(phases.count);
    lacksTaps |= phases.lacksTaps(axis);
  }
  // Phases are columns that share their windows. But a tap that a phase lacks must be 0 in the data
  // too, or an infinity there would give NaN. Then each phase is a matrix of its own.
  int64_t count = llvm::product_of(counts), channels = convolution.inChannels;
  int64_t inBatch = lacksTaps ? count : 1;
  Joined positions(convolution.orders[Input], rowShape, {Group, Channel});
  Joined depth = joinDepth(convolution, taps);
  int64_t g = convolution.groups * inBatch, m = positions.size(), n = channels * count / inBatch,
          k = depth.size();
  Expr batch = Expr::variable(0, g), group = batch.floorDiv(inBatch);
  auto phasesOf = [&](const Expr &column) {
    return delinearize(lacksTaps ? batch.mod(inBatch) : column.floorDiv(channels), counts);
  };
  Expr filterColumn = Expr::variable(1, n), resultColumn = Expr::variable(2, n);
  Coordinates row = positions.split(Expr::variable(1, m)), step = depth.split(Expr::variable(2, k));
  Coordinates filterPhases = phasesOf(filterColumn), resultPhases = phasesOf(resultColumn);
  View data{{group, row[Batch], step[Channel]}},
      filter{{group, step[Channel], filterColumn.mod(channels)}},
      result{{group, row[Batch], resultColumn.mod(channels)}}, inverse;
  Coordinates at = coverResult(convolution), rowAt = at, phasesAt;

  for (auto [i, axis, phases] : llvm::enumerate(convolution.axes, all)) {
    auto [common, period] = std::pair(phases.common, phases.period);
    Expr q = row[FirstSpace + i] + phases.firstPosition, j = step[FirstSpace + i];
    data.coords.push_back(q - j * (axis.dilation / common));
    data.requireWithin(data.coords.back(), axis.getOutput());
    filter.coords.push_back(filterPhases[i].floorDiv(common) + phases.firstTap + j * period);
    for (View *operand : {&data, &filter}) {
      operand->requireBelow(filter.coords.back(), axis.window);
      operand->requireBelow(filterPhases[i].mod(common), 1);
    }
    result.coords.push_back(q * axis.stride +
                            (resultPhases[i].floorDiv(common) + phases.firstTap) * axis.dilation +
                            resultPhases[i].mod(common) - axis.low);
    result.requireWithin(result.coords.back(), axis.input);

    Expr x = at[FirstSpace + i] + (axis.low - axis.dilation * phases.firstTap), t, u;
    if (phases.count == 1) {
      inverse.requireBelow(x.mod(axis.stride), 1);
    } else {
      u = x.mod(common);
      t = (x.floorDiv(common).mod(period) * invertModulo(axis.dilation / common, period))
              .mod(period);
    }
    phasesAt.push_back(t * common + u);
    rowAt[FirstSpace + i] = x.floorDiv(axis.stride) - phases.firstPosition -
                            (t * (axis.dilation / common)).floorDiv(period);
  }
  Expr phaseAt = linearize(phasesAt, counts);
  inverse.coords = {lacksTaps ? at[Group] * inBatch + phaseAt : at[Group], positions.join(rowAt),
                    lacksTaps ? at[Channel] : phaseAt * channels + at[Channel]};
  WindowMatrices matrices{intoStored(convolution, Output, {g, m, k}, data),
                          intoStored(convolution, Filter, {g, n, k}, filter),
                          intoStored(convolution, Input, {g, m, n}, result)};
  // `invert` sees neither that dilated phases never meet, nor that they reach every position.
  matrices.result.inverse = inverse;
  return matrices;
}

} // namespace

WindowMatrices rocmlir::viewAsGemm(const Convolution &convolution) {
  return convolution.isBackward ? viewBackward(convolution) : viewForward(convolution);
}

bool rocmlir::isSumOfTaps(const Convolution &convolution) {
  // Taps are written out, which takes time to compile. A GEMM is slowest with channels last.
  ArrayRef<int64_t> order = convolution.orders[convolution.getData()];
  int64_t mostTaps = llvm::is_contained(order.take_back(2), Group) ? 128 : 64;
  return convolution.groups > 1 && !convolution.phase &&
         convolution.getShape(convolution.getData())[Channel] == 1 &&
         llvm::product_of(ArrayRef<int64_t>(convolution.getShape(Filter)).drop_front(FirstSpace)) <=
             mostTaps;
}

std::vector<std::array<Reindexing, 2>> rocmlir::viewEachTap(const Convolution &convolution) {
  Shape shape = convolution.getStoredShape(convolution.getResult()),
        dataShape = convolution.getShape(convolution.getData()),
        window(ArrayRef<int64_t>(convolution.getShape(Filter)).drop_front(FirstSpace));
  Coordinates at = coverResult(convolution);
  std::vector<std::array<Reindexing, 2>> views;
  for (int64_t number = 0; number < llvm::product_of(window); ++number) {
    View data{{at[Group], at[Batch], 0}}, filter{{at[Group], 0, 0}};
    filter.coords[convolution.isBackward ? Channel : Batch] = at[Channel];
    for (auto [i, axis, tap] : llvm::enumerate(convolution.axes, delinearize(number, window))) {
      Expr position = at[FirstSpace + i], shift = tap * axis.dilation - axis.low;
      if (convolution.isBackward)
        filter.requireBelow((position - shift).mod(axis.stride), 1);
      filter.coords.push_back(tap);
      data.coords.push_back(convolution.isBackward ? (position - shift).floorDiv(axis.stride)
                                                   : position * axis.stride + shift);
      data.requireWithin(data.coords.back(), dataShape[FirstSpace + i]);
    }
    data.restrictTo(filter);
    views.push_back({intoStored(convolution, convolution.getData(), shape, data),
                     intoStored(convolution, Filter, shape, filter)});
  }
  return views;
}
