// Syntax and verifiers of the attributes. A transform map that exists is consistent: its steps
// cover every position once and agree with its bounds.

#include "mlir/Rock/RockDialect.h"

#include "mlir/Rock/Extents.h"
#include "mlir/Rock/TransformBuilder.h"
#include "rocmlir/Core/LoopSchedule.h"

#include "mlir/IR/Builders.h"
#include "mlir/IR/DialectImplementation.h"
#include "llvm/ADT/TypeSwitch.h"
#include "llvm/Support/CheckedArithmetic.h"

#include "mlir/IR/BuiltinTypes.h"

using namespace mlir;
using namespace mlir::rock;

#include "mlir/Rock/RockEnums.cpp.inc"

#define GET_ATTRDEF_CLASSES
#include "mlir/Rock/RockAttrs.cpp.inc"

void RockDialect::registerAttributes() {
  addAttributes<
#define GET_ATTRDEF_LIST
#include "mlir/Rock/RockAttrs.cpp.inc"
      >();
}

using ErrorEmitter = function_ref<InFlightDiagnostic()>;
using Delimiter = AsmParser::Delimiter;

LogicalResult ScheduleVersionAttr::verify(ErrorEmitter emitError, int64_t version) {
  if (const auto *schedule = rocmlir::findSchedule(version); !schedule || schedule->isOurs)
    return emitError() << "schedule version " << version << " is not 1, 2, 3 or 4";
  return success();
}

Attribute OlderScheduleVersionAttr::parse(AsmParser &parser, Type type) {
  return ScheduleVersionAttr::parse(parser, type);
}

void OlderScheduleVersionAttr::print(AsmPrinter &) const {}

static ParseResult parseIntegers(AsmParser &parser, Delimiter delimiter,
                                 SmallVectorImpl<int64_t> &values) {
  return parser.parseCommaSeparatedList(delimiter, [&]() -> ParseResult {
    int64_t &value = values.emplace_back(ShapedType::kDynamic);
    return succeeded(parser.parseOptionalQuestion()) ? success() : parser.parseInteger(value);
  });
}

static ParseResult parseSide(AsmParser &parser, SmallVectorImpl<StringAttr> &names,
                             SmallVectorImpl<int64_t> &dims) {
  auto parseName = [&]() -> ParseResult {
    std::string name;
    if (parser.parseKeywordOrString(&name))
      return failure();
    names.push_back(parser.getBuilder().getStringAttr(name));
    return success();
  };
  return failure(parser.parseCommaSeparatedList(Delimiter::Square, parseName) ||
                 parser.parseKeyword("at") || parseIntegers(parser, Delimiter::Square, dims));
}

static void printNumbers(AsmPrinter &printer, ArrayRef<int64_t> values) {
  llvm::interleaveComma(values, printer, [&](int64_t value) {
    printer << (ShapedType::isDynamic(value) ? "?" : std::to_string(value));
  });
}

template <typename T>
static void printList(AsmPrinter &printer, ArrayRef<T> values) {
  printer << '[';
  llvm::interleaveComma(values, printer);
  printer << ']';
}

Attribute TransformAttr::parse(AsmParser &parser, Type) {
  SMLoc start = parser.getCurrentLocation();
  StringRef name;
  if (parser.parseLess() || parser.parseKeyword(&name))
    return {};
  std::optional<TransformKind> kind = symbolizeTransformKind(name == "Unfold" ? "Merge" : name);
  if (!kind) {
    parser.emitError(start, "unknown transform '")
        << name << "'; the kinds are PassThrough, Pad, Slice, Embed, Unmerge, Merge, AddDim, "
        << "Broadcast and ConstDim";
    return {};
  }
  SmallVector<int64_t> params, upperDims, lowerDims;
  SmallVector<StringAttr> upperNames, lowerNames;
  if (parseIntegers(parser, Delimiter::OptionalBraces, params) ||
      parseSide(parser, upperNames, upperDims) || parser.parseArrow() ||
      parseSide(parser, lowerNames, lowerDims) || parser.parseGreater())
    return {};
  return getChecked([&] { return parser.emitError(start); }, parser.getContext(), *kind,
                    ArrayRef(params), ArrayRef(upperNames), ArrayRef(upperDims),
                    ArrayRef(lowerNames), ArrayRef(lowerDims));
}

void TransformAttr::print(AsmPrinter &printer) const {
  printer << '<' << stringifyTransformKind(getKind());
  if (!getParams().empty()) {
    printer << '{';
    printNumbers(printer, getParams());
    printer << '}';
  }
  printer << ' ';
  printList(printer, getUpperNames());
  printer << " at ";
  printList(printer, getUpperDims());
  printer << " -> ";
  printList(printer, getLowerNames());
  printer << " at ";
  printList(printer, getLowerDims());
  printer << '>';
}

LogicalResult TransformAttr::verify(ErrorEmitter emitError, TransformKind kind,
                                    ArrayRef<int64_t> params, ArrayRef<StringAttr> upperNames,
                                    ArrayRef<int64_t> upperDims, ArrayRef<StringAttr> lowerNames,
                                    ArrayRef<int64_t> lowerDims) {
  auto error = [&] { return emitError() << stringifyTransformKind(kind) << " "; };
  if (upperNames.size() != upperDims.size() || lowerNames.size() != lowerDims.size())
    return error() << "needs one name for each position";

  size_t upper = upperDims.size(), lower = lowerDims.size();
  struct Rule {
    bool holds;
    const char *text;
    size_t paramCount;
  };
  const char *pairwise = "as many upper as lower dimensions";
  // In the order of TransformKind.
  const Rule rules[] = {
      {upper == lower, pairwise, 0},
      {upper == lower, pairwise, 2 * upper},
      {upper == lower, pairwise, 2 * upper},
      {lower == 1, "one lower dimension", upper},
      {lower == 1, "one lower dimension", upper},
      {upper == 1, "one upper dimension", lower},
      {upper == 1 && lower == 0, "one upper and no lower dimension", 1},
      {upper == lower, pairwise, upper},
      {upper == 0, "no upper dimension", 2 * lower},
  };
  const Rule &rule = rules[static_cast<size_t>(kind)];
  if (!rule.holds)
    return error() << "needs " << rule.text << ", but has " << upper << " upper and " << lower
                   << " lower";
  if (params.size() != rule.paramCount)
    return error() << "needs " << rule.paramCount << " parameters here, but has " << params.size();
  return success();
}

static LogicalResult verifySteps(ErrorEmitter emitError, ArrayRef<TransformAttr> steps,
                                 ArrayRef<int64_t> upperBounds, ArrayRef<int64_t> lowerBounds);

Attribute TransformMapAttr::parse(AsmParser &parser, Type) {
  SMLoc start = parser.getCurrentLocation();
  AffineMapAttr map;
  SmallVector<TransformAttr> steps;
  SmallVector<int64_t> upper, lower;
  auto parseStep = [&] { return parser.parseCustomAttributeWithFallback(steps.emplace_back()); };
  if (parser.parseLess() ||
      (failed(parser.parseOptionalKeyword("by")) &&
       (parser.parseAttribute(map) || parser.parseKeyword("by"))) ||
      parser.parseCommaSeparatedList(Delimiter::Square, parseStep) ||
      parser.parseKeyword("bounds") || parser.parseEqual() ||
      parseIntegers(parser, Delimiter::Square, upper) || parser.parseArrow() ||
      parseIntegers(parser, Delimiter::Square, lower) || parser.parseGreater())
    return {};
  auto emitError = [&] { return parser.emitError(start); };
  if (!map)
    return failed(verifySteps(emitError, steps, upper, lower))
               ? nullptr
               : makeTransformMap(parser.getContext(), steps, upper, lower);
  return getChecked(emitError, parser.getContext(), map, ArrayRef(steps), ArrayRef(upper),
                    ArrayRef(lower));
}

void TransformMapAttr::print(AsmPrinter &printer) const {
  printer << '<' << getMap() << " by [";
  llvm::interleaveComma(getSteps(), printer, [&](TransformAttr step) { step.print(printer); });
  printer << "] bounds = [";
  printNumbers(printer, getUpperBounds());
  printer << "] -> [";
  printNumbers(printer, getLowerBounds());
  printer << "]>";
}

static LogicalResult verifySide(ErrorEmitter emitError, StringRef side, ArrayRef<int64_t> bounds,
                                ArrayRef<TransformAttr> steps,
                                ArrayRef<int64_t> (TransformAttr::*getDims)() const) {
  if (llvm::any_of(bounds, [](int64_t bound) { return bound < 1 && ShapedType::isStatic(bound); }))
    return emitError() << side << " bounds must be positive, but are [" << bounds << "]";
  if (ShapedType::isStaticShape(bounds) && !checkedProduct(bounds))
    return emitError() << side << " bounds hold more than 2^63 elements";
  SmallVector<int> uses(bounds.size());
  for (TransformAttr step : steps) {
    for (int64_t dim : (step.*getDims)()) {
      if (dim < 0 || dim >= std::ssize(bounds))
        return emitError() << stringifyTransformKind(step.getKind()) << " names " << side
                           << " position " << dim << ", but the rank is " << bounds.size();
      ++uses[dim];
    }
  }
  for (auto [dim, count] : llvm::enumerate(uses))
    if (count != 1)
      return emitError() << side << " position " << dim << " is covered by " << count
                         << " steps, not by one";
  return success();
}

/// The rule that `step` breaks between these extents of its own dimensions, or null.
static const char *findBrokenRule(TransformAttr step, ArrayRef<int64_t> upper,
                                  ArrayRef<int64_t> lower) {
  ArrayRef<int64_t> params = step.getParams();
  auto unless = [](bool holds, const char *rule) { return holds ? nullptr : rule; };
  auto eachPair = [&](auto holds) {
    return llvm::all_of(llvm::seq(lower.size()),
                        [&](size_t i) { return holds(params[2 * i], params[2 * i + 1], i); });
  };
  switch (step.getKind()) {
  case TransformKind::PassThrough:
    return unless(upper == lower, "the extents must be equal");
  case TransformKind::Pad:
    return unless(eachPair([&](int64_t left, int64_t right, size_t i) {
                    return left >= 0 && right >= 0 && upper[i] >= lower[i] &&
                           upper[i] - lower[i] - left == right;
                  }),
                  "each upper extent must be left + lower + right, with no negative padding");
  case TransformKind::Slice:
    return unless(eachPair([&](int64_t begin, int64_t end, size_t i) {
                    return 0 <= begin && begin < end && end <= lower[i] && upper[i] == end - begin;
                  }),
                  "each range must lie in the source and be as long as the upper extent");
  case TransformKind::Embed: {
    std::optional<uint64_t> span = 0;
    for (auto [coefficient, extent] : llvm::zip(params, upper))
      if (span)
        span = llvm::checkedMulAddUnsigned<uint64_t>(llvm::AbsoluteValue(coefficient), extent - 1,
                                                     *span);
    return unless(span && *span <= INT64_MAX, "its coordinates must fit 64 bits");
  }
  case TransformKind::Unmerge:
    return unless(params == upper && checkedProduct(params) == lower[0],
                  "the sizes must be the upper extents and multiply to the lower one");
  case TransformKind::Merge:
    return unless(params == lower && checkedProduct(params) == upper[0],
                  "the sizes must be the lower extents and multiply to the upper one");
  case TransformKind::AddDim:
    return unless(params == upper, "the size must be the upper extent");
  case TransformKind::Broadcast:
    return unless(params == lower, "the lengths must be the lower extents");
  case TransformKind::ConstDim:
    return unless(eachPair([&](int64_t value, int64_t length, size_t i) {
                    return length == lower[i] && 0 <= value && value < length;
                  }),
                  "each length must be the lower extent, with the value below it");
  }
  llvm_unreachable("unknown transform kind");
}

LogicalResult TransformMapAttr::verify(ErrorEmitter emitError, AffineMapAttr map,
                                       ArrayRef<TransformAttr> steps, ArrayRef<int64_t> upperBounds,
                                       ArrayRef<int64_t> lowerBounds) {
  AffineMap affine = map.getValue();
  if (affine.getNumDims() != upperBounds.size() || affine.getNumResults() != lowerBounds.size())
    return emitError() << "the affine map takes " << affine.getNumDims() << " coordinates to "
                       << affine.getNumResults() << ", but the bounds take " << upperBounds.size()
                       << " to " << lowerBounds.size();
  return verifySteps(emitError, steps, upperBounds, lowerBounds);
}

static LogicalResult verifySteps(ErrorEmitter emitError, ArrayRef<TransformAttr> steps,
                                 ArrayRef<int64_t> upperBounds, ArrayRef<int64_t> lowerBounds) {
  if (failed(verifySide(emitError, "upper", upperBounds, steps, &TransformAttr::getUpperDims)) ||
      failed(verifySide(emitError, "lower", lowerBounds, steps, &TransformAttr::getLowerDims)))
    return failure();

  for (TransformAttr step : steps) {
    SmallVector<int64_t> upper, lower;
    for (int64_t dim : step.getUpperDims())
      upper.push_back(upperBounds[dim]);
    for (int64_t dim : step.getLowerDims())
      lower.push_back(lowerBounds[dim]);
    if (ShapedType::isDynamicShape(upper) || ShapedType::isDynamicShape(lower))
      continue;
    if (const char *rule = findBrokenRule(step, upper, lower))
      return emitError() << stringifyTransformKind(step.getKind()) << "{" << step.getParams()
                         << "} does not fit the bounds [" << upper << "] -> [" << lower
                         << "]: " << rule;
  }
  return success();
}
