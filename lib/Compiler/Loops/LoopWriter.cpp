// An element is computed in the outermost loop that knows its position. Positions may lie outside a
// value, under padding or past a ragged edge. They then give anything, and touch no memory that is
// not the kernel's.

#include "LoopWriter.h"

#include "mlir/Rock/Extents.h"
#include "mlir/Rock/ThreadOps.h"
#include "mlir/Rock/TileOps.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

#include <map>
#include <numeric>

using namespace mlir;
using namespace rocmlir;

namespace {

/// The body of a loop, or the workgroup's own level. While a loop within it is being written, its
/// builder stands before that loop.
struct Scope {
  ImplicitLocOpBuilder b;
  int depth = 0;
  std::map<std::pair<Operation *, Position>, Value> known;
};

struct Variable {
  Value value;
  Scope *scope;
  /// In an unrolled loop, it is `first` + `step`, and `first` is a multiple of `steps`.
  Expr first;
  int64_t step = 0, steps = 1;
};

int64_t countBytes(Type type) { return type.getIntOrFloatBitWidth() / 8; }

class LoopWriter {
public:
  LoopWriter(const ImplicitLocOpBuilder &builder, const LoopPlan &plan, const Chip &chip)
      : top{builder}, plan(plan), chip(chip) {}
  void run(ArrayRef<rock::OutputOp> outputs, Value workgroup);

private:
  Expr addVariable(Value value, int64_t extent, Scope &scope) {
    variables.push_back({value, &scope});
    return Expr::variable(variables.size() - 1, extent);
  }
  /// A variable for each digit of `number`.
  std::vector<Expr> addDigits(Value number, ArrayRef<int64_t> extents, Scope &scope);
  Value emit(Scope &scope, const Expr &expr, Type type) {
    return emitExpr(scope.b, expr, type, [&](unsigned id) { return variables[id].value; });
  }
  Value holds(Scope &scope, ArrayRef<Expr> conditions) {
    return emitConditions(scope.b, conditions, [&](unsigned id) { return variables[id].value; });
  }
  Scope &findScope(const Position &position);
  /// The threads share out `footprint`. `visit` also gets each element's number in it.
  void shareOut(const Footprint &footprint,
                function_ref<void(Scope &, const Position &, Value number)> visit);

  Value get(Value value, const Position &position);
  Value readTable(Scope &scope, Operation *op, const Lookup &lookup);
  Value compute(Scope &scope, Operation *op, Position position);
  int64_t chooseUnrolling(scf::ForOp loop, int64_t depth) const;
  scf::ForOp reduce(Scope &scope, rock::GridwiseReduceOp op, Position position, int64_t unrolled);
  Value load(Scope &scope, rock::InputOp input, const Expr &offset);
  /// The parts `uniform` and `lane` of a global address.
  std::pair<Value, Value> emitAddress(Scope &scope, Value buffer, const Expr &bytes);
  void store(Scope &scope, rock::OutputOp output, const Position &position);

  Scope top;
  const LoopPlan &plan;
  const Chip &chip;
  Value thread;
  std::vector<Variable> variables;
  std::map<TableKey, Value> tables;
};

std::vector<Expr> LoopWriter::addDigits(Value number, ArrayRef<int64_t> extents, Scope &scope) {
  std::vector<Expr> digits;
  if (!extents.empty())
    digits = delinearize(Expr::variable(0, llvm::product_of(extents)), extents);
  for (auto [digit, extent] : llvm::zip_equal(digits, extents))
    digit =
        addVariable(emitExpr(scope.b, digit, number.getType(), [&](unsigned) { return number; }),
                    extent, scope);
  return digits;
}

Scope &LoopWriter::findScope(const Position &position) {
  Scope *innermost = &top;
  for (const Expr &coord : position)
    coord.forEachVariable([&](const Atom &variable) {
      if (Scope *scope = variables[variable.number].scope; scope->depth > innermost->depth)
        innermost = scope;
    });
  return *innermost;
}

void LoopWriter::shareOut(const Footprint &footprint,
                          function_ref<void(Scope &, const Position &, Value)> visit) {
  Type i32 = thread.getType();
  auto loop = scf::ForOp::create(top.b, thread, makeInteger(top.b, i32, footprint.size()),
                                 makeInteger(top.b, i32, loopThreads));
  top.b.setInsertionPoint(loop);
  Scope body{ImplicitLocOpBuilder::atBlockTerminator(loop.getLoc(), loop.getBody()), 1};
  Value number = loop.getInductionVar();
  visit(body, footprint.at(addDigits(number, footprint.getExtents(), body)), number);
  top.b.setInsertionPointAfter(loop);
}

Value LoopWriter::get(Value value, const Position &position) {
  Operation *op = value.getDefiningOp();
  Scope &scope = findScope(position);
  if (auto found = scope.known.find({op, position}); found != scope.known.end())
    return found->second;
  Lookup lookup = findFootprint(position, shapeOf(value), plan.tile.size());
  Value element = plan.tables.contains({op, lookup.footprint}) ? readTable(scope, op, lookup)
                                                               : compute(scope, op, position);
  return scope.known[{op, position}] = element;
}

Value LoopWriter::readTable(Scope &scope, Operation *op, const Lookup &lookup) {
  const Footprint &footprint = lookup.footprint;
  Type type = getElementTypeOrSelf(op->getResult(0)), i32 = thread.getType();
  auto toBytes = [&](Scope &at, Value number) {
    return arith::MulIOp::create(at.b, number, makeInteger(at.b, i32, countBytes(type)));
  };
  Value &table = tables[{op, footprint}];
  if (!table) {
    auto space = gpu::AddressSpaceAttr::get(op->getContext(), gpu::AddressSpace::Workgroup);
    int64_t bytes = countTableBytes(op->getResult(0), footprint);
    table = rock::AllocOp::create(
        top.b, MemRefType::get(bytes, top.b.getI8Type(), AffineMap(), space), IntegerAttr());
    shareOut(footprint, [&](Scope &body, const Position &position, Value number) {
      Value element = compute(body, op, position);
      rock::LdsStoreOp::create(body.b, element, table, toBytes(body, number), 0);
    });
    rock::LDSBarrierOp::create(top.b);
  }
  Expr index = linearize(lookup.digitValues, footprint.getExtents());
  Value number = emit(scope, index, i32);
  if (index.max() >= footprint.size())
    number =
        arith::MinUIOp::create(scope.b, number, makeInteger(scope.b, i32, footprint.size() - 1));
  return rock::LdsLoadOp::create(scope.b, type, table, toBytes(scope, number), 0, nullptr);
}

/// A thread waits for memory once in each trip, so a short inner loop takes many steps at a time.
int64_t LoopWriter::chooseUnrolling(scf::ForOp loop, int64_t depth) const {
  if (!loop.getOps<scf::ForOp>().empty())
    return 1;
  constexpr int64_t longestBody = 1536, wideLoad = 8;
  int64_t room = std::min(longestBody, 8 * mostLoopOps / plan.ops) /
                 std::ssize(loop.getBody()->getOperations());
  int64_t best = 1;
  for (int64_t steps = 2; steps <= room; ++steps)
    if (depth % steps == 0 && std::gcd(steps, wideLoad) >= std::gcd(best, wideLoad))
      best = steps;
  return best;
}

Value LoopWriter::compute(Scope &scope, Operation *op, Position position) {
  ImplicitLocOpBuilder &b = scope.b;
  Type type = getElementTypeOrSelf(op->getResult(0));
  if (auto input = dyn_cast<rock::InputOp>(op))
    return load(scope, input, position[0]);
  if (auto iota = dyn_cast<rock::IotaOp>(op))
    return emit(scope, position[iota.getAxis()], type);
  if (SplatElementsAttr splat; matchPattern(op, m_Constant(&splat)))
    return arith::ConstantOp::create(b, cast<TypedAttr>(splat.getSplatValue<Attribute>()));
  if (auto view = dyn_cast<rock::ReindexOp>(op)) {
    View source = sourcePosition(view, {position});
    Value element = get(view.getSource(), source.coords),
          isInside = holds(scope, source.conditions);
    return isInside ? arith::SelectOp::create(b, isInside, element,
                                              arith::ConstantOp::create(b, b.getZeroAttr(type)))
                    : element;
  }
  if (auto gather = dyn_cast<rock::GatherOp>(op)) {
    int64_t extent = countGatherable(gather);
    Value index = get(gather.getIndices(), position);
    index = arith::MaxSIOp::create(b, index, makeInteger(b, index.getType(), 0));
    index = arith::MinSIOp::create(b, index, makeInteger(b, index.getType(), extent - 1));
    position[gather.getAxisIndex()] =
        addVariable(convertElements(b, index, b.getI32Type()), extent, scope);
    return get(gather.getSource(), position);
  }
  if (auto reduction = dyn_cast<rock::GridwiseReduceOp>(op)) {
    // Only its first form shows whether a loop is short enough to unroll.
    scf::ForOp loop = reduce(scope, reduction, position, 1);
    int64_t unrolled = chooseUnrolling(loop, shapeOf(reduction.getSource())[reduction.getAxis()]);
    if (unrolled == 1)
      return loop.getResult(0);
    loop.erase();
    return reduce(scope, reduction, position, unrolled).getResult(0);
  }
  auto operands =
      llvm::map_to_vector(op->getOperands(), [&](Value operand) { return get(operand, position); });
  Operation *scalar = b.clone(*op);
  scalar->setOperands(operands);
  scalar->getResult(0).setType(type);
  return scalar->getResult(0);
}

scf::ForOp LoopWriter::reduce(Scope &scope, rock::GridwiseReduceOp op, Position position,
                              int64_t unrolled) {
  int64_t depth = shapeOf(op.getSource())[op.getAxis()];
  auto constant = [&](int64_t value) { return makeInteger(scope.b, thread.getType(), value); };
  Value identity = makeIdentity(scope.b, op.getMethod(), getElementTypeOrSelf(op.getType()));
  auto loop =
      scf::ForOp::create(scope.b, constant(0), constant(depth / unrolled), constant(1), identity);
  scope.b.setInsertionPoint(loop);
  Scope body{ImplicitLocOpBuilder::atBlockEnd(op.getLoc(), loop.getBody()), scope.depth + 1};
  Expr first = addVariable(loop.getInductionVar(), depth / unrolled, body) * unrolled;
  Value result = loop.getRegionIterArg(0);
  for (int64_t step = 0; step < unrolled; ++step) {
    // A variable over the whole depth has the footprints that the plan knows.
    position[op.getAxis()] = addVariable(emit(body, first + step, thread.getType()), depth, body);
    variables.back() = {variables.back().value, &body, first, step, unrolled};
    Value term = get(op.getSource(), position);
    auto product = term.getDefiningOp<arith::MulFOp>();
    result = product && op.getMethod() == rock::ReduceMethod::Sum
                 ? math::FmaOp::create(body.b, product.getLhs(), product.getRhs(), result)
                 : combine(body.b, op.getMethod(), result, term);
  }
  scf::YieldOp::create(body.b, result);
  scope.b.setInsertionPointAfter(loop);
  return loop;
}

std::pair<Value, Value> LoopWriter::emitAddress(Scope &scope, Value buffer, const Expr &bytes) {
  constexpr int64_t near = INT32_MAX - 16;
  bool isNear = rock::getSizeInBytes(cast<ShapedType>(buffer.getType())) <= near &&
                bytes.max() <= near && bytes.min() >= -near;
  Type type = scope.b.getIntegerType(isNear ? 32 : 64);
  return {makeInteger(scope.b, type, 0), emit(scope, bytes, type)};
}

Value LoopWriter::load(Scope &scope, rock::InputOp input, const Expr &offset) {
  Type type = input.getType().getElementType();
  int64_t bytes = countBytes(type);
  View inside;
  inside.requireWithin(offset, input.getType().getNumElements());
  auto read = [&](Type loaded, const Expr &start, int64_t alignment) {
    auto [uniform, lane] = emitAddress(scope, input.getBuffer(), start * bytes);
    return rock::GlobalLoadOp::create(scope.b, loaded, input.getBuffer(), uniform, lane,
                                      holds(scope, inside.conditions), 0, alignment);
  };
  // The steps of an unrolled loop along memory all make one wide load, whose copies then merge.
  for (const auto &[atom, scale] : offset.terms()) {
    if (atom->kind != Atom::Variable || scale != 1 || !inside.conditions.empty())
      continue;
    const Variable &counter = variables[atom->number];
    int64_t width = std::gcd(counter.steps, 16 / bytes), place = counter.step % width;
    Expr rest = offset - Expr(Term{atom, 1}), start = rest + counter.first + (counter.step - place);
    int64_t alignment = std::gcd(std::gcd(start.commonScale(), start.constant()), width) * bytes;
    if (width > 1 && !rest.uses(unsigned(atom->number)) &&
        alignment >= std::min<int64_t>(width * bytes, chip.globalAlignmentBytes))
      return vector::ExtractOp::create(scope.b,
                                       read(VectorType::get(width, type), start, alignment), place);
  }
  return read(type, offset, bytes);
}

void LoopWriter::store(Scope &scope, rock::OutputOp output, const Position &position) {
  Value element = get(output.getValue(), position);
  View place = rock::decode(output.getView(), 1, position);
  for (auto [coord, extent] : llvm::zip_equal(position, shapeOf(output.getValue())))
    place.requireBelow(coord, extent);
  int64_t bytes = countBytes(element.getType());
  auto [uniform, lane] = emitAddress(scope, output.getBuffer(), place.coords[0] * bytes);
  rock::GlobalStoreOp::create(scope.b, element, output.getBuffer(), uniform, lane,
                              holds(scope, place.conditions), 0, bytes, output.getMethod());
}

void LoopWriter::run(ArrayRef<rock::OutputOp> outputs, Value workgroup) {
  addDigits(workgroup, plan.tiles, top);
  thread = convertElements(top.b, rock::WorkitemIdOp::create(top.b, top.b.getIndexType()),
                           top.b.getI32Type());
  shareOut(plan.getTile(), [&](Scope &body, const Position &position, Value) {
    for (rock::OutputOp output : outputs)
      store(body, output, position);
  });
}

} // namespace

void rocmlir::writeLoops(ImplicitLocOpBuilder builder, ArrayRef<rock::OutputOp> outputs,
                         const LoopPlan &plan, const Chip &chip, Value workgroup) {
  LoopWriter(builder, plan, chip).run(outputs, workgroup);
}
