#include "IndexRanges.h"

#include "mlir/MIGraphX/MIGraphX.h"
#include "mlir/Rock/GraphOps.h"
#include "mlir/Rock/KernelAttrs.h"
#include "rocmlir/Frontend/BufferBuilder.h"
#include "rocmlir/Support/Json.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace rocmlir;

namespace {

/// Whether `op` shows every element of its first operand, unchanged.
bool showsAll(Operation *op) {
  if (auto view = dyn_cast<rock::TransformOp>(op))
    return llvm::none_of(view.getTransform().getSteps(), [](rock::TransformAttr step) {
      using enum rock::TransformKind;
      return llvm::is_contained({Slice, Embed, ConstDim}, step.getKind());
    });
  return isa<memref::ExpandShapeOp, memref::CollapseShapeOp, migraphx::ReshapeOp,
             migraphx::TransposeOp, migraphx::BroadcastOp, migraphx::MultiBroadcastOp>(op);
}

SmallVector<OpOperand *> findUses(Value value) {
  SmallVector<OpOperand *> uses;
  for (SmallVector<Value> views{value}; !views.empty();) {
    for (OpOperand &use : views.pop_back_val().getUses()) {
      if (showsAll(use.getOwner()))
        views.push_back(use.getOwner()->getResult(0));
      else
        uses.push_back(&use);
    }
  }
  return uses;
}

BlockArgument findShownArgument(Value view) {
  while (view.getDefiningOp() && showsAll(view.getDefiningOp()))
    view = view.getDefiningOp()->getOperand(0);
  return dyn_cast<BlockArgument>(view);
}

Json between(int64_t lowest, int64_t highest) {
  return Json{{"lowest", lowest}, {"highest", highest}};
}

/// The attention whose keys or values `gather` shows, or null.
rock::AttentionOp findReader(rock::GatherOp gather) {
  auto attention = dyn_cast_if_present<rock::AttentionOp>(
      rock::findRootOp(gather->getParentOfType<func::FuncOp>()));
  if (!attention)
    return nullptr;
  SetVector<Value> values;
  values.insert(gather);
  for (size_t next = 0; next < values.size(); ++next) {
    for (Operation *user : Value(values[next]).getUsers()) {
      if (auto map = dyn_cast<linalg::LinalgOp>(user))
        values.insert_range(map.getDpsInits());
      if (user != attention)
        values.insert_range(user->getResults());
    }
  }
  return values.contains(attention.getKeys()) || values.contains(attention.getValues()) ? attention
                                                                                        : nullptr;
}

/// Entries for rows that no group owns, or for keys that no query sees, may hold anything. False if
/// it is not known which they are.
bool limitToUsedEntries(Json &range, BlockArgument table, rock::GatherOp gather) {
  auto gemm =
      dyn_cast_if_present<rock::GemmOp>(rock::findRootOp(gather->getParentOfType<func::FuncOp>()));
  if (gemm && gemm.getGroupSizes() && llvm::product_of(getShape(table)) == gemm.getSizes().m) {
    BlockArgument counts = findShownArgument(gemm.getGroupSizes());
    if (counts)
      range["counts_argument"] = counts.getArgNumber();
    return bool(counts);
  }
  rock::AttentionOp attention = findReader(gather);
  if (!attention)
    return true;
  rock::TwoGemmSizes sizes = attention.getSizes();
  if (attention.getSlidingWindowSize() || attention.getPrefixOffset() ||
      (attention.getCausal() && sizes.m < sizes.n))
    return false;
  if (!attention.getCurrentSeqLen())
    return true;
  int64_t batch = sizes.g / attention.getNumHeadsQ();
  int64_t keysPerEntry = llvm::product_of(getShape(gather)) / llvm::product_of(getShape(table)) /
                         attention.getNumHeadsKV() / getShape(gather).back();
  BlockArgument argument = findShownArgument(attention.getCurrentSeqLen());
  if (!argument || llvm::product_of(getShape(argument)) != batch ||
      llvm::product_of(getShape(table)) % batch || keysPerEntry < 1)
    return false;
  range["last_key_argument"] = argument.getArgNumber();
  range["keys_per_entry"] = keysPerEntry;
  return true;
}

/// A list of keys goes through an unsigned minimum, which sends -1 to a row of padding.
std::optional<Json> describeKeyList(BlockArgument list, linalg::GenericOp map) {
  if (map.getInputs().size() != 1 || map.getOutputs().size() != 1)
    return std::nullopt;
  auto minimum = map.getBody()->getTerminator()->getOperand(0).getDefiningOp<arith::MinUIOp>();
  APInt count;
  if (!minimum || !isa<BlockArgument>(minimum.getLhs()) ||
      !matchPattern(minimum.getRhs(), m_ConstantInt(&count)))
    return std::nullopt;
  for (OpOperand *use : findUses(map.getOutputs().front())) {
    auto gather = dyn_cast<rock::GatherOp>(use->getOwner());
    Json range = between(-1, count.getSExtValue() - 1);
    if (gather && findReader(gather) && limitToUsedEntries(range, list, gather))
      return range;
  }
  return std::nullopt;
}

std::optional<Json> describeUse(BlockArgument argument, OpOperand &use) {
  Operation *op = use.getOwner();
  if (auto gather = dyn_cast<migraphx::GatherOp>(op); gather && use.getOperandNumber() == 1) {
    ArrayRef<int64_t> shape = migraphx::getShapedType(gather.getData()).getShape();
    int64_t count = shape[migraphx::wrapAxis(gather.getAxis(), shape.size())];
    return between(-count, count - 1);
  }
  if (auto gather = dyn_cast<rock::GatherOp>(op); gather && use.getOperandNumber() == 1) {
    Json range = between(0, getShape(gather.getSource())[gather.getAxisIndex()] - 1);
    return limitToUsedEntries(range, argument, gather) ? std::optional(range) : std::nullopt;
  }
  if (auto map = dyn_cast<linalg::GenericOp>(op))
    return describeKeyList(argument, map);
  if (auto attention = dyn_cast<rock::AttentionOp>(op);
      attention && use.get() == attention.getCurrentSeqLen())
    return between(-1, attention.getSizes().n - 1);
  auto counts = [](int64_t rows) {
    Json range = between(0, rows);
    range["highest_sum"] = rows;
    return range;
  };
  if (auto gemm = dyn_cast<rock::GemmOp>(op); gemm && use.get() == gemm.getGroupSizes())
    return counts(gemm.getSizes().m);
  if (auto groups = dyn_cast<rock::RowGroupsOp>(op))
    return counts(getShape(groups)[0]);
  return std::nullopt;
}

/// If any use gives other numbers a meaning, as a mask on the index does, no range is known.
std::optional<Json> describe(BlockArgument argument) {
  std::optional<Json> widest;
  for (OpOperand *use : findUses(argument)) {
    std::optional<Json> range = describeUse(argument, *use);
    if (!range)
      return std::nullopt;
    if (!widest || (*range)["highest"] > (*widest)["highest"])
      widest = std::move(range);
  }
  return widest;
}

} // namespace

FailureOr<std::string> rocmlir::listIndexRanges(ModuleOp module) {
  SmallVector<func::FuncOp> kernels = rock::findKernels(module);
  if (kernels.size() > 1)
    return module.emitError("the input has several kernels; name one with -fut");
  Json ranges = Json::array();
  for (func::FuncOp kernel : kernels) {
    for (BlockArgument argument : kernel.getArguments()) {
      if (std::optional<Json> range = describe(argument)) {
        (*range)["argument"] = argument.getArgNumber();
        ranges.push_back(std::move(*range));
      }
    }
  }
  return formatJson(ranges, /*isIndented=*/false);
}
