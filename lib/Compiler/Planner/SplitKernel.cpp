// The pass that cuts a kernel at its product. The first kernel writes parts of the sums to a
// workspace, and the second combines them in a fixed order and runs the whole epilogue.

#include "Merge.h"
#include "Parts.h"

#include "lib/Compiler/Common/KernelInfo.h"
#include "lib/Compiler/Common/Remarks.h"
#include "lib/Compiler/Common/Steps.h"
#include "lib/Compiler/Normalize/Memory.h"
#include "mlir/Rock/Extents.h"
#include "mlir/Rock/ThreadOps.h"
#include "rocmlir/Compiler/FirstError.h"
#include "rocmlir/Compiler/TunedWhole.h"

using namespace mlir;
using namespace rocmlir;

namespace {

/// Each part of a batch of matrices as a matrix of its own, with zeros past the end of K. No view
/// can cut a K that comes at run time, so with a `depth` of 0 each sees the whole of it.
Value cutOperand(ImplicitLocOpBuilder &builder, Value operand, int64_t parts, int64_t depth) {
  if (auto scaled = operand.getDefiningOp<rock::ScaledOp>()) {
    SmallVector<Value> pieces = llvm::map_to_vector(scaled->getOperands(), [&](Value whole) {
      return cutOperand(builder, whole, parts, depth);
    });
    Operation *own = builder.clone(*scaled);
    own->setOperands(pieces);
    own->getResult(0).setType(scaled.getType().clone(shapeOf(pieces.front())));
    return own->getResult(0);
  }
  ArrayRef<int64_t> whole = shapeOf(operand);
  SmallVector<int64_t> shape{whole[0] * parts, whole[1], depth ? depth : whole[2]};
  std::vector<Expr> point = View::identity(shape).coords;
  View view{{point[0].floorDiv(parts), point[1], point[0].mod(parts) * depth + point[2]}};
  view.requireBelow(view.coords[2], whole[2]);
  return Reindexing(shape, view, whole).apply(builder, operand);
}

/// Sets the numbers after some flags of the problem's spelling, so that the first launch has the
/// tuning key of the kernel that it is like.
void respell(func::FuncOp kernel, function_ref<std::string(StringRef flag, StringRef value)> edit) {
  auto text = kernel->getAttrOfType<StringAttr>(problemAttrName);
  if (!text)
    return;
  SmallVector<std::string> words;
  for (StringRef word : llvm::split(text, ' '))
    words.push_back(words.empty() ? word.str() : edit(words.back(), word));
  kernel->setAttr(problemAttrName, StringAttr::get(kernel.getContext(), llvm::join(words, " ")));
}

class Splitter {
public:
  Splitter(func::FuncOp kernel, const KernelProblem &problem, int64_t parts)
      : whole(kernel), problem(problem), builder(kernel.getLoc(), kernel) {
    Value result = findProduct(kernel)->getResult(0);
    ArrayRef<int64_t> shape = shapeOf(result);
    layout = {shape[0], parts, shape[1], shape[2], problem.recipe == Recipe::Attention};
    element = getElementTypeOrSelf(result);
  }

  /// On failure the module is as it was.
  LogicalResult run() {
    std::optional<int64_t> elements =
        rock::checkedProduct({layout.batch, layout.parts, layout.rows, layout.pitch()});
    if (elements.value_or(INT64_MAX) >
            (problem.sizes.empty() ? int64_t(1) << 40 : rock::mostStandInElements) ||
        !problem.sizes.isFixed(layout.hasTerms ? layout.pitch()
                                               : getPartDepth(problem, layout.parts)))
      return emitError(whole.getLoc(), "the kernel is too large to be split");
    OwningOpRef<func::FuncOp> first = copyWithWorkspace(*elements),
                              merge = copyWithWorkspace(*elements);
    makeFirst(*first);
    makeMerge(*merge);
    FailureOr<KernelProblem> rows = describeMerge(*merge);
    if (failed(rows) || failed(describeProblem(*first)))
      return failure();
    if (!rows->reducesRows && !rows->forcedSchedule)
      (*merge)->setAttr(rock::perfConfigAttrName, builder.getStringAttr(spell(planMerge(*rows))));
    whole.erase();
    first.release();
    merge.release();
    return success();
  }

private:
  unsigned countBuffers() { return whole.getNumArguments() - problem.sizes.list.size(); }

  func::FuncOp copyWithWorkspace(int64_t elements) {
    auto copy = cast<func::FuncOp>(builder.clone(*whole));
    copy->removeAttr(rock::partsAttrName);
    NamedAttrList attributes;
    attributes.set(workspaceAttrName, builder.getUnitAttr());
    if (!problem.sizes.empty()) {
      SmallVector<int64_t> lengths;
      auto add = [&](const SizedAxis &axis) {
        llvm::append_range(lengths, axis.outer);
        lengths.push_back(axis.inner);
      };
      add(problem.axes.batch);
      lengths.push_back(layout.parts);
      add(problem.axes.rows);
      add(layout.hasTerms ? SizedAxis{{}, layout.pitch()} : problem.axes.columns);
      attributes.set(rock::lengthsAttrName, builder.getDenseI64ArrayAttr(lengths));
    }
    (void)copy.insertArgument(countBuffers(), MemRefType::get(elements, element),
                              attributes.getDictionary(builder.getContext()), whole.getLoc());
    return copy;
  }

  void makeFirst(func::FuncOp kernel) {
    // Atomic additions would make the parts differ from run to run.
    kernel->setAttr(rock::enableSplitKAttrName, builder.getBoolAttr(false));
    if (kernel->removeAttr(tunedWholeAttrName))
      kernel->removeAttr(rock::perfConfigAttrName);
    for (auto output : llvm::make_early_inc_range(kernel.getOps<rock::OutputOp>()))
      output.erase();
    Operation *product = findProduct(kernel);
    ImplicitLocOpBuilder at(product->getLoc(), product);
    auto gemm = dyn_cast<rock::GridwiseGemmOp>(product);
    SmallVector<Value> results =
        gemm ? multiplyParts(at, gemm) : attendParts(at, cast<rock::GridwiseAttentionOp>(product));
    for (auto [number, result] : llvm::enumerate(results)) {
      std::vector<Expr> point = View::identity(shapeOf(result)).coords;
      Expr column = number ? layout.firstTerm() + int64_t(number) - 1 : point[2];
      View place{{layout.locate(point[0], point[1], column)}};
      rock::OutputOp::create(at, result, kernel.getArgument(countBuffers()),
                             rock::encode(at.getContext(), place, point.size()),
                             rock::StoreMethod::Set);
    }
    cleanUp(kernel);
    for (BlockArgument argument : kernel.getArguments())
      if (argument.use_empty())
        kernel.removeArgAttr(argument.getArgNumber(), rock::prefillAttrName);
  }

  RankedTensorType getPartsType() const {
    return RankedTensorType::get({layout.batch * layout.parts, layout.rows, layout.columns},
                                 element);
  }

  SmallVector<Value> multiplyParts(ImplicitLocOpBuilder &at, rock::GridwiseGemmOp gemm) {
    int64_t depth = getPartDepth(problem, layout.parts);
    bool isFixed = problem.sizes.isFixed(problem.axes.depth.inner);
    Value a = cutOperand(at, gemm.getA(), layout.parts, isFixed ? depth : 0),
          b = cutOperand(at, gemm.getB(), layout.parts, isFixed ? depth : 0);
    auto own =
        rock::GridwiseGemmOp::create(at, getPartsType(), a, b, gemm.getAType(), gemm.getBType());
    own->setDiscardableAttrs(gemm->getDiscardableAttrDictionary());
    if (!isFixed)
      own->setAttr(depthSharesAttrName, at.getI64IntegerAttr(layout.parts));
    respell(gemm->getParentOfType<func::FuncOp>(), [&](StringRef flag, StringRef value) {
      return flag == "-g"   ? std::to_string(problem.sizes.likely(layout.batch) * layout.parts)
             : flag == "-k" ? std::to_string(depth * problem.packing)
             : flag == "-out_datatype" ? spell(element)
                                       : value.str();
    });
    return {own};
  }

  SmallVector<Value> attendParts(ImplicitLocOpBuilder &at, rock::GridwiseAttentionOp attention) {
    attention.getSinksMutable().clear();
    attention.setSplits(layout.parts);
    Type ofRows = getPartsType().clone(getPartsType().getShape().drop_back());
    OperationState state(at.getLoc(), attention->getName(), attention->getOperands(),
                         {getPartsType(), ofRows, ofRows, ofRows},
                         attention->getAttrDictionary().getValue());
    state.addRegion()->takeBody(attention.getScores());
    auto own = cast<rock::GridwiseAttentionOp>(at.create(state));
    respell(own->getParentOfType<func::FuncOp>(), [&](StringRef flag, StringRef value) {
      return flag == "-split_kv"     ? std::to_string(layout.parts)
             : flag == "-return_lse" ? "true"
                                     : value.str();
    });
    return {own.getOut(), own.getTerms()[0], own.getTerms()[1]};
  }

  void makeMerge(func::FuncOp kernel) {
    kernel.setName((whole.getName() + mergeSuffix).str());
    for (StringRef name : {problemAttrName, spilledPlanAttrName, rock::perfConfigAttrName,
                           StringLiteral("rock.perf_config"), rock::scheduleVersionAttrName})
      kernel->removeAttr(name);
    constexpr int64_t fewParts = 8;
    bool spreadsParts = layout.parts > fewParts && canBeRows() &&
                        countResults() < problem.computeUnits * problem.chip->waveSize;
    mergeInsteadOfMultiplying(kernel, kernel.getArgument(countBuffers()), layout, spreadsParts);
    cleanUp(kernel);
  }

  FailureOr<KernelProblem> describeMerge(func::FuncOp kernel) {
    std::string reason;
    {
      FirstError error(kernel.getContext());
      if (FailureOr<KernelProblem> rows = describeProblem(kernel); succeeded(rows))
        return rows;
      reason = error.failure().message;
    }
    return emitError(whole.getLoc()) << "the kernel cannot have " << rock::partsAttrName
                                     << ", since no merge can run its epilogue: " << reason;
  }

  /// Spreading the parts over threads makes each result a row of the merge.
  bool canBeRows() const {
    constexpr int64_t mostRows = int64_t(1) << 30;
    return problem.sizes.most(layout.batch * layout.rows * layout.columns) <= mostRows;
  }

  int64_t countResults() const {
    return problem.batch * problem.m * (layout.hasTerms ? problem.o : problem.n);
  }

  /// Each element takes a load for each part, so a thread gets at most one wide access of them.
  PerfConfig planMerge(const KernelProblem &merge) const {
    int64_t lanes = problem.chip->waveSize, each = countResults() / problem.computeUnits / lanes;
    int64_t ofWave = lanes * (each >= 2 ? 4 : 1), waves = each >= 32 ? 4 : 1;
    bool isWide = merge.a.contiguousAxis == 1;
    int64_t along = std::min<int64_t>(llvm::PowerOf2Ceil(isWide ? merge.n : merge.m), ofWave);
    int64_t m = isWide ? ofWave / along : along, n = ofWave / m;
    return {.recipe = Recipe::Rows,
            .m = m * waves,
            .n = n,
            .mPerWave = m,
            .nPerWave = n,
            .atomRows = 0};
  }

  func::FuncOp whole;
  const KernelProblem &problem;
  ImplicitLocOpBuilder builder;
  PartsLayout layout;
  Type element;
};

} // namespace

LogicalResult rocmlir::splitKernel(func::FuncOp kernel, bool mayChoose) {
  Attribute given = kernel->getAttr(rock::partsAttrName);
  auto count = dyn_cast_if_present<IntegerAttr>(given);
  int64_t parts = count ? rock::clampToInt64(count.getValue()) : 0;
  if (given && (parts < 1 || parts > mostParts))
    return emitError(kernel.getLoc())
           << rock::partsAttrName << " must be from 1 to " << mostParts << ", not " << given;
  if (!isGraph(kernel) || (given ? parts == 1 : !mayChoose || !findProduct(kernel)))
    return success();
  FailureOr<KernelProblem> problem = describeProblem(kernel);
  if (failed(problem))
    return failure();
  PartsPlanner planner(kernel, *problem);
  if (given && !planner.getObstacle().empty())
    return emitError(kernel.getLoc())
           << "the kernel cannot have " << rock::partsAttrName << ": " << planner.getObstacle();
  if (given)
    return Splitter(kernel, *problem, parts).run();

  std::optional<Split> split = problem->sizes.empty() ? planner.choose(*problem) : std::nullopt;
  if (!split)
    return success();
  Block::iterator next = std::next(kernel->getIterator());
  LogicalResult hasSplit = [&] {
    // An epilogue that no kernel of rows can run stays with its product.
    ScopedDiagnosticHandler silence(kernel.getContext(), [](Diagnostic &) { return success(); });
    return Splitter(kernel, *problem, split->parts).run();
  }();
  if (succeeded(hasSplit))
    remarkChoice(cast<func::FuncOp>(*std::prev(next, 2)), "split",
                 "its sum is split into {} parts, which a second launch merges", split->parts);
  return success();
}
