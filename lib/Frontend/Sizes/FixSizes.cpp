#include "rocmlir/Frontend/RunTimeSizes.h"

#include "mlir/MIGraphX/MIGraphX.h"
#include "mlir/Rock/GraphOps.h"
#include "mlir/Rock/TransformBuilder.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/AttrTypeSubElements.h"
#include "mlir/IR/Verifier.h"

using namespace mlir;
using namespace rocmlir;

LogicalResult rocmlir::fixSizes(func::FuncOp function, ArrayRef<int64_t> values) {
  FailureOr<rock::Sizes> sizes = rock::Sizes::read(function);
  if (failed(sizes))
    return failure();
  MLIRContext *context = function.getContext();
  auto fix = [&](ArrayRef<int64_t> lengths) {
    return llvm::map_to_vector(lengths,
                               [&](int64_t length) { return sizes->evaluate(length, values); });
  };
  auto done = [](auto replacement) { return std::pair(replacement, WalkResult::skip()); };

  AttrTypeReplacer replacer;
  replacer.addReplacement([&](ShapedType type) -> std::pair<Type, WalkResult> {
    return done(type.hasRank() ? Type(type.clone(fix(type.getShape()))) : type);
  });
  replacer.addReplacement([&](migraphx::MIXRShapedType type) -> std::pair<Type, WalkResult> {
    return done(migraphx::MIXRShapedType::get(context, fix(type.getShape()), fix(type.getStrides()),
                                              type.getElementType()));
  });
  replacer.addReplacement([&](IntegerAttr number) -> Attribute {
    return number.getType().isSignlessInteger(64)
               ? IntegerAttr::get(number.getType(), fix(number.getInt())[0])
               : number;
  });
  replacer.addReplacement([&](DenseI64ArrayAttr list) -> Attribute {
    return DenseI64ArrayAttr::get(context, fix(list));
  });
  replacer.addReplacement([&](rock::TransformMapAttr map) -> std::pair<Attribute, WalkResult> {
    auto steps = llvm::map_to_vector(map.getSteps(), [&](rock::TransformAttr step) {
      return rock::makeTransformStep(context, step.getKind(), fix(step.getParams()),
                                     step.getUpperDims(), step.getLowerDims());
    });
    auto fixed = rock::TransformMapAttr::getChecked(
        [&] { return function.emitError(); }, context, map.getMap(), ArrayRef(steps),
        ArrayRef(fix(map.getUpperBounds())), ArrayRef(fix(map.getLowerBounds())));
    return done(fixed ? fixed : map);
  });

  function->removeAttr(rock::sizesAttrName);
  function.setFunctionTypeAttr(TypeAttr::get(replacer.replace(function.getFunctionType())));
  function.walk([&](Operation *op) {
    bool holdsLengths = op != function && !isa<arith::ConstantOp>(op);
    replacer.replaceElementsIn(op, holdsLengths, /*replaceLocs=*/false, /*replaceTypes=*/true);
  });
  return verify(function);
}

bool rocmlir::fitLimits(rock::Sizes &sizes, ArrayRef<SizeProduct> products, int64_t mostElements) {
  for (const SizeProduct &product : products) {
    // The search for a prime that is free may take it a little further.
    auto count = [&] {
      double elements = product.coefficient;
      for (int index : product.sizes)
        elements *=
            1.01 * double(sizes.list[index].most / sizes.list[index].unit + rock::standInSlack);
      return elements;
    };
    while (count() > double(mostElements)) {
      rock::Size *largest = nullptr;
      for (int index : product.sizes)
        if (rock::Size &size = sizes.list[index];
            size.most / 2 >= size.likely && (!largest || size.most > largest->most))
          largest = &size;
      if (!largest)
        return false;
      largest->most /= 2;
    }
  }
  for (rock::Size &size : sizes.list)
    size.most = std::max(size.most / size.multiple * size.multiple, size.likely);
  return true;
}
