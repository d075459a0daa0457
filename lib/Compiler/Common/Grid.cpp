#include "Grid.h"

using namespace mlir;
using namespace rocmlir;

std::optional<Formula> rocmlir::readGridFormula(Attribute grid, FunctionType signature) {
  SmallVector<int64_t> scalars;
  for (auto [position, type] : llvm::enumerate(signature.getInputs()))
    if (type.isSignlessInteger(32))
      scalars.push_back(position);
  auto attr = dyn_cast_if_present<AffineMapAttr>(grid);
  AffineMap map = attr ? attr.getValue() : AffineMap();
  if (!map || map.getNumDims() || map.getNumSymbols() != scalars.size() || map.getNumResults() != 1)
    return std::nullopt;
  return makeFormula(map.getResult(0), scalars);
}

std::optional<Formula> rocmlir::makeFormula(AffineExpr expr, ArrayRef<int64_t> positions) {
  using enum Formula::Op;
  Formula formula;
  bool isDefined = true;
  expr.walk([&](AffineExpr part) {
    // In the order of AffineExprKind.
    const Formula::Op operators[] = {Add, Multiply, Modulo, FloorDivide, CeilDivide};
    if (auto number = dyn_cast<AffineConstantExpr>(part))
      formula.steps.push_back({Number, number.getValue()});
    else if (auto symbol = dyn_cast<AffineSymbolExpr>(part))
      formula.steps.push_back({Argument, positions[symbol.getPosition()]});
    else
      formula.steps.push_back({operators[int(part.getKind())]});
    if (llvm::is_contained({Modulo, FloorDivide, CeilDivide}, formula.steps.back().op))
      if (auto divisor = dyn_cast<AffineConstantExpr>(cast<AffineBinaryOpExpr>(part).getRHS()))
        isDefined &= divisor.getValue() > 0;
  });
  return isDefined ? std::optional(formula) : std::nullopt;
}
