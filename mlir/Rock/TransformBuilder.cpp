#include "mlir/Rock/TransformBuilder.h"

#include "mlir/Rock/GraphOps.h"

#include "mlir/Dialect/Utils/IndexingUtils.h"

using namespace mlir;
using namespace mlir::rock;

TransformAttr rock::makeTransformStep(MLIRContext *context, TransformKind kind,
                                      ArrayRef<int64_t> params, ArrayRef<int64_t> upperDims,
                                      ArrayRef<int64_t> lowerDims) {
  auto names = [&](ArrayRef<int64_t> dims) {
    return llvm::map_to_vector(
        dims, [&](int64_t dim) { return StringAttr::get(context, "dim" + Twine(dim)); });
  };
  return TransformAttr::get(context, kind, params, names(upperDims), upperDims, names(lowerDims),
                            lowerDims);
}

/// The `i`th lower coordinate of `step`.
static AffineExpr lowerCoordinate(TransformAttr step, size_t i) {
  MLIRContext *context = step.getContext();
  ArrayRef<int64_t> params = step.getParams();
  auto upper = [&](size_t n) { return getAffineDimExpr(step.getUpperDims()[n], context); };
  AffineExpr sum = getAffineConstantExpr(0, context);
  switch (step.getKind()) {
  case TransformKind::PassThrough:
    return upper(i);
  case TransformKind::Pad:
    return upper(i) - params[2 * i];
  case TransformKind::Slice:
    return upper(i) + params[2 * i];
  case TransformKind::Embed:
    for (auto [n, coefficient] : llvm::enumerate(params))
      sum = sum + upper(n) * coefficient;
    return sum;
  case TransformKind::Unmerge:
    for (auto [n, size] : llvm::enumerate(params))
      sum = sum * size + upper(n);
    return sum;
  case TransformKind::Merge: {
    AffineExpr digits = upper(0).floorDiv(llvm::product_of(params.drop_front(i + 1)));
    return i == 0 ? digits : digits % params[i];
  }
  case TransformKind::Broadcast:
    return upper(i) % params[i];
  case TransformKind::ConstDim:
    return sum + params[2 * i];
  case TransformKind::AddDim:
    break;
  }
  llvm_unreachable("the step has no lower dimension");
}

TransformMapAttr rock::makeTransformMap(MLIRContext *context, ArrayRef<TransformAttr> steps,
                                        ArrayRef<int64_t> upperBounds,
                                        ArrayRef<int64_t> lowerBounds) {
  SmallVector<AffineExpr> results(lowerBounds.size());
  for (TransformAttr step : steps)
    for (auto [i, dim] : llvm::enumerate(step.getLowerDims()))
      results[dim] = llvm::is_contained(step.getParams(), ShapedType::kDynamic)
                         ? getAffineConstantExpr(0, context)
                         : lowerCoordinate(step, i);
  auto map = AffineMapAttr::get(AffineMap::get(upperBounds.size(), 0, results, context));
  return TransformMapAttr::get(context, map, steps, upperBounds, lowerBounds);
}

namespace {

using Shape = SmallVector<int64_t>;

ArrayRef<int64_t> shapeOf(Value value) { return cast<ShapedType>(value.getType()).getShape(); }

Shape select(ArrayRef<int64_t> values, ArrayRef<int64_t> positions) {
  return llvm::map_to_vector(positions, [&](int64_t position) { return values[position]; });
}

/// Collects the steps of one view.
struct Steps {
  OpBuilder &builder;
  SmallVector<TransformAttr> steps;

  void add(TransformKind kind, ArrayRef<int64_t> params, ArrayRef<int64_t> upper,
           ArrayRef<int64_t> lower) {
    steps.push_back(makeTransformStep(builder.getContext(), kind, params, upper, lower));
  }
  void pass(int64_t upper, int64_t lower) { add(TransformKind::PassThrough, {}, upper, lower); }

  Value view(Location loc, Value source, ArrayRef<int64_t> shape) {
    auto keepsPlace = [](TransformAttr step) {
      return step.getKind() == TransformKind::PassThrough &&
             step.getUpperDims() == step.getLowerDims();
    };
    if (llvm::all_of(steps, keepsPlace))
      return source;
    return TransformOp::create(
        builder, loc, source,
        makeTransformMap(builder.getContext(), steps, shape, shapeOf(source)));
  }
};

/// Runs of dimensions that hold the same elements on both sides of a reshape.
struct Group {
  Shape upper, lower;
};

/// The smallest groups, leaving out extents of 1.
SmallVector<Group> findGroups(ArrayRef<int64_t> upper, ArrayRef<int64_t> lower) {
  SmallVector<Group> groups;
  int64_t u = 0, l = 0, upperSize = 1, lowerSize = 1;
  while (u < std::ssize(upper) || l < std::ssize(lower)) {
    bool takeUpper = u < std::ssize(upper) && upperSize <= lowerSize;
    int64_t dim = takeUpper ? u++ : l++;
    int64_t extent = (takeUpper ? upper : lower)[dim];
    if (extent == 1)
      continue;
    if (upperSize == lowerSize)
      groups.emplace_back();
    (takeUpper ? groups.back().upper : groups.back().lower).push_back(dim);
    (takeUpper ? upperSize : lowerSize) *= extent;
  }
  return groups;
}

} // namespace

Value rock::reshapeView(OpBuilder &builder, Location loc, Value source, ArrayRef<int64_t> shape) {
  ArrayRef<int64_t> lower = shapeOf(source);
  assert(llvm::product_of(shape) == llvm::product_of(lower) && "a reshape keeps the size");
  if (shape == lower)
    return source;

  SmallVector<Group> groups = findGroups(shape, lower);
  if (llvm::any_of(groups, [](Group &g) { return g.upper.size() > 1 && g.lower.size() > 1; })) {
    // No single step maps many dimensions to many, so merge each group first.
    Shape merged = llvm::map_to_vector(
        groups, [&](Group &group) { return llvm::product_of(select(lower, group.lower)); });
    return reshapeView(builder, loc, reshapeView(builder, loc, source, merged), shape);
  }

  Steps steps{builder};
  for (const Group &group : groups) {
    if (group.upper.size() > 1)
      steps.add(TransformKind::Unmerge, select(shape, group.upper), group.upper, group.lower);
    else if (group.lower.size() > 1)
      steps.add(TransformKind::Merge, select(lower, group.lower), group.upper, group.lower);
    else
      steps.pass(group.upper[0], group.lower[0]);
  }
  for (int64_t dim : llvm::seq<int64_t>(shape.size()))
    if (shape[dim] == 1)
      steps.add(TransformKind::AddDim, 1, dim, {});
  for (int64_t dim : llvm::seq<int64_t>(lower.size()))
    if (lower[dim] == 1)
      steps.add(TransformKind::ConstDim, {0, 1}, {}, dim);
  return steps.view(loc, source, shape);
}

Value rock::transposeView(OpBuilder &builder, Location loc, Value source,
                          ArrayRef<int64_t> permutation) {
  Steps steps{builder};
  for (auto [upper, lower] : llvm::enumerate(permutation))
    steps.pass(upper, lower);
  return steps.view(loc, source, select(shapeOf(source), permutation));
}

Value rock::broadcastView(OpBuilder &builder, Location loc, Value source, ArrayRef<int64_t> shape) {
  ArrayRef<int64_t> lower = shapeOf(source);
  int64_t added = shape.size() - lower.size();
  Steps steps{builder};
  for (int64_t dim : llvm::seq<int64_t>(shape.size())) {
    if (dim < added)
      steps.add(TransformKind::AddDim, shape[dim], dim, {});
    else if (shape[dim] == lower[dim - added])
      steps.pass(dim, dim - added);
    else
      steps.add(TransformKind::Broadcast, lower[dim - added], dim, dim - added);
  }
  return steps.view(loc, source, shape);
}

Value rock::sliceView(OpBuilder &builder, Location loc, Value source, ArrayRef<int64_t> offsets,
                      ArrayRef<int64_t> sizes, ArrayRef<int64_t> strides) {
  Steps ranges{builder}, skips{builder};
  Shape spans;
  for (int64_t dim : llvm::seq<int64_t>(sizes.size())) {
    int64_t stride = strides.empty() ? 1 : strides[dim];
    int64_t span = spans.emplace_back((sizes[dim] - 1) * stride + 1);
    if (span == shapeOf(source)[dim])
      ranges.pass(dim, dim);
    else
      ranges.add(TransformKind::Slice, {offsets[dim], offsets[dim] + span}, dim, dim);
    if (span == sizes[dim])
      skips.pass(dim, dim);
    else
      skips.add(TransformKind::Embed, stride, dim, dim);
  }
  return skips.view(loc, ranges.view(loc, source, spans), sizes);
}

Value rock::padView(OpBuilder &builder, Location loc, Value source, ArrayRef<int64_t> before,
                    ArrayRef<int64_t> after) {
  Steps steps{builder};
  Shape shape(shapeOf(source));
  for (int64_t dim : llvm::seq<int64_t>(shape.size())) {
    shape[dim] += before[dim] + after[dim];
    if (before[dim] == 0 && after[dim] == 0)
      steps.pass(dim, dim);
    else
      steps.add(TransformKind::Pad, {before[dim], after[dim]}, dim, dim);
  }
  return steps.view(loc, source, shape);
}

Value rock::stridedView(OpBuilder &builder, Location loc, Value flat, ArrayRef<int64_t> shape,
                        ArrayRef<int64_t> strides) {
  Steps steps{builder};
  Shape moving;
  for (int64_t dim : llvm::seq<int64_t>(shape.size())) {
    if (shape[dim] == 1 || strides[dim] == 0)
      steps.add(TransformKind::AddDim, shape[dim], dim, {});
    else
      moving.push_back(dim);
  }
  llvm::sort(moving, [&](int64_t a, int64_t b) {
    return std::tie(strides[b], a) < std::tie(strides[a], b);
  });

  Shape extents = select(shape, moving);
  int64_t length = shapeOf(flat).front(), onlyDim = 0;
  bool dense = llvm::product_of(extents) == length &&
               select(strides, moving) == computeSuffixProduct(extents);
  if (moving.empty())
    steps.add(TransformKind::ConstDim, {0, length}, {}, onlyDim);
  else if (dense && moving.size() == 1)
    steps.pass(moving[0], onlyDim);
  else if (dense)
    steps.add(TransformKind::Unmerge, extents, moving, onlyDim);
  else
    steps.add(TransformKind::Embed, select(strides, moving), moving, onlyDim);
  return steps.view(loc, flat, shape);
}

Value rock::repeatView(OpBuilder &builder, Location loc, Value source, int64_t axis,
                       int64_t count) {
  if (count == 1)
    return source;
  Shape shape(shapeOf(source)), split(shape);
  split.insert(split.begin() + axis + 1, count);
  shape[axis] *= count;

  Steps steps{builder};
  for (int64_t dim : llvm::seq<int64_t>(shape.size()))
    steps.pass(dim + (dim > axis), dim);
  steps.add(TransformKind::AddDim, count, axis + 1, {});
  return reshapeView(builder, loc, steps.view(loc, source, split), shape);
}
