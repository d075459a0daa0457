// The one place that turns views into addresses, masks and vector widths.
//
// Each register's view is simplified on its own. Registers whose offsets differ only in their
// constants, and whose conditions are equal, form runs; so contiguous, transposed, broadcast and
// gathered accesses need no cases of their own.

#include "Counters.h"
#include "Lowering.h"
#include "QuadTranspose.h"

#include <numeric>
#include <set>

using namespace mlir;
using namespace rocmlir;

constexpr int64_t widestAccessBytes = 16;

static int64_t countElementBytes(Value tile) {
  return llvm::divideCeil(getElementTypeOrSelf(tile).getIntOrFloatBitWidth(), 8);
}

Expr Variables::add(Value value, int64_t extent, bool variesByLane) {
  if (APInt constant; matchPattern(value, m_ConstantInt(&constant)))
    return constant.getSExtValue();
  // A steady loop stops short of the steps that need masks.
  if (std::optional<Progression> counter = findProgression(value))
    extent = std::min(extent, counter->last + 1);
  size_t id = llvm::find(list, std::pair(value, variesByLane)) - list.begin();
  if (id == list.size())
    list.emplace_back(value, variesByLane);
  return Expr::variable(id, extent);
}

Value ThreadwiseLowering::emit(const Expr &expr, Type type, const Variables &variables) {
  return emitExpr(builder, expr, type, [&](unsigned id) { return variables.valueOf(id); });
}

Value ThreadwiseLowering::emit(ArrayRef<Expr> conditions, const Variables &variables) {
  return emitConditions(builder, conditions, [&](unsigned id) { return variables.valueOf(id); });
}

std::array<Expr, 2> ThreadwiseLowering::threadOrigin(const Digits &digits, Variables &variables,
                                                     View *owners) {
  SmallVector<Digit> all = digits.joined();
  all.push_back({int64_t(llvm::divideCeil(threads, digits.count()))});
  std::array<Expr, 2> origin;
  int64_t unit = 1;
  for (auto [size, axis, stride] : all) {
    Value &value = threadDigits[{unit, size}];
    if (!value)
      value = atEntry([&] {
        return emitExpr(builder, Expr::variable(0, threads).floorDiv(unit).mod(size),
                        builder.getI32Type(), [&](unsigned) { return threadId; });
      });
    if (axis != Digit::noAxis)
      origin[axis] = origin[axis] + variables.add(value, size, true) * stride;
    else if (owners)
      owners->requireBelow(variables.add(value, size, true), 1);
    unit *= size;
  }
  return origin;
}

template <typename Op>
std::vector<View> ThreadwiseLowering::viewOfEachRegister(Op op, const Layout &layout,
                                                         Variables &variables, View *owners) {
  std::array<Expr, 2> origin = threadOrigin(layout.threads, variables, owners);
  std::vector<View> views;
  for (int64_t reg = 0, count = layout.registers.count(); reg < count; ++reg) {
    Point point = layout.registers.at(reg);
    SmallVector<Expr> inputs{origin[0] + point[0], origin[1] + point[1]};
    for (auto [symbol, bound] : llvm::zip_equal(op.getSymbols(), op.getBounds())) {
      auto tile = fragments.find(symbol);
      bool isTile = tile != fragments.end();
      inputs.push_back(variables.add(
          isTile ? packer.scalar(tile->second[reg % tile->second.size()]) : symbol, bound, isTile));
    }
    views.push_back(rock::decode(op.getView(), 1, inputs));
    if (owners)
      views.back().restrictTo(*owners);
  }
  return views;
}

/// The largest power of two, up to `limit`, that divides every value of `expr`.
static int64_t knownAlignment(const Expr &expr, int64_t limit) {
  return std::gcd(std::gcd(expr.commonScale(), expr.constant()), limit);
}

std::vector<ThreadwiseLowering::Run> ThreadwiseLowering::findRuns(ArrayRef<View> views,
                                                                  int64_t elementBytes,
                                                                  int64_t widestBytes,
                                                                  int64_t enoughAlignment) {
  std::map<View, std::map<int64_t, SmallVector<int, 1>>> groups;
  for (auto [reg, view] : llvm::enumerate(views)) {
    int64_t constant = view.coords[0].constant();
    groups[{{view.coords[0] - constant}, view.conditions}][constant].push_back(reg);
  }
  std::vector<Run> runs;
  for (auto &[base, wanted] : groups) {
    while (!wanted.empty()) {
      int64_t first = wanted.begin()->first, length = 1;
      Run run{{{base.coords[0] + first}, base.conditions}};
      int64_t alignment = knownAlignment(run.view.coords[0] * elementBytes, widestBytes);
      int64_t longest = (alignment >= enoughAlignment ? widestBytes : alignment) / elementBytes;
      while (length < longest && wanted.contains(first + length))
        ++length;
      for (int64_t i = 0; i < int64_t(llvm::bit_floor(uint64_t(length))); ++i)
        run.registers.push_back(wanted.extract(first + i).mapped());
      runs.push_back(std::move(run));
    }
  }
  llvm::sort(runs,
             [](const Run &a, const Run &b) { return a.registers[0][0] < b.registers[0][0]; });
  return runs;
}

std::optional<Coalescing> ThreadwiseLowering::findCoalescing(const Layout &layout,
                                                             ArrayRef<View> views,
                                                             int64_t elementBytes, bool isStore) {
  // Variable 0 is the thread's lowest digit. Without it neighbouring lanes share an address.
  if (!chip.coalescesNeighbours || !views[0].coords[0].uses(0u))
    return std::nullopt;
  Run run = findRuns(views, elementBytes, widestAccessBytes, chip.globalAlignmentBytes).front();
  if (run.registers.size() < 2)
    return std::nullopt;
  Point first = layout.registers.at(run.registers[0][0]),
        second = layout.registers.at(run.registers[1][0]);
  int axis = first[0] == second[0];
  // Longer runs of paired columns gain less than the trade costs.
  int64_t length = std::ssize(run.registers);
  int64_t step = second[axis] - first[axis] == 2 && length * elementBytes <= 4 ? 2 : 1;
  return Coalescing::find(chip, layout, axis, length, step, elementBytes, isStore);
}

template <typename Op>
static bool gathers(Op op) {
  return llvm::any_of(op.getSymbols().getTypes(), llvm::IsaPred<TensorType>);
}

ThreadwiseLowering::Address ThreadwiseLowering::emitAddress(const View &view, int64_t elementBytes,
                                                            int64_t bytes, Value memory,
                                                            const Variables &variables) {
  Expr offset = view.coords[0] * elementBytes;
  Expr lane = offset.termsUsing([&](unsigned id) { return variables.variesByLane(id); });
  int64_t constant = offset.constant();
  Expr uniform = offset - lane - constant;
  // Padding on the left makes a part negative where the whole is not.
  if (lane.min() < 0 || uniform.min() < 0 || constant < 0)
    std::tie(lane, uniform, constant) = std::tuple(offset, 0, 0);
  constexpr int64_t near = INT32_MAX - widestAccessBytes;
  bool isSmall =
      rock::getSizeInBytes(cast<ShapedType>(memory.getType())) <= near && offset.max() <= near;
  bool laneIsNear = lane.max() + constant <= near && lane.min() >= -near;
  return {emit(uniform, builder.getIntegerType(isSmall ? 32 : 64), variables),
          emit(lane, builder.getIntegerType(laneIsNear ? 32 : 64), variables),
          emit(view.conditions, variables), constant, knownAlignment(offset, bytes)};
}

SmallVector<int> ThreadwiseLowering::findOriginals(rock::TileLoadOp op) {
  if (gathers(op))
    return {};
  Variables variables;
  std::map<View, int> firstWith;
  SmallVector<int> originals;
  for (const View &view : viewOfEachRegister(op, rock::getLayout(op), variables))
    originals.push_back(firstWith.try_emplace(view, originals.size()).first->second);
  return originals;
}

/// `op`, then those of the loads still to come that go on from it element by element, as the taps
/// of a filter do. Alone, each would fetch single elements.
static SmallVector<rock::TileLoadOp> findNeighbours(rock::TileLoadOp op,
                                                    function_ref<bool(Value)> isLoaded) {
  constexpr size_t mostAtOnce = 16, usualAtOnce = 8;
  SmallVector<rock::TileLoadOp> chain{op};
  SmallVector<Expr> inputs;
  for (int64_t bound : llvm::concat<const int64_t>(op.getType().getShape(), op.getBounds()))
    inputs.push_back(Expr::variable(inputs.size(), bound));
  std::map<View, rock::TileLoadOp> later;
  for (Operation *user : op.getSource().getUsers()) {
    auto other = dyn_cast<rock::TileLoadOp>(user);
    if (!other && !isa<rock::GlobalLoadOp>(user))
      return chain;
    if (other && other->getBlock() == op->getBlock() && !isLoaded(other) &&
        other.getType() == op.getType() && other.getBounds() == op.getBounds() &&
        llvm::equal(other.getSymbols(), op.getSymbols()))
      later.emplace(rock::decode(other.getView(), 1, inputs), other);
  }
  for (int64_t step : {1, -1})
    for (View next = rock::decode(op.getView(), 1, inputs); chain.size() <= mostAtOnce;) {
      next.coords[0] = next.coords[0] + step;
      auto found = later.find(next);
      if (found == later.end())
        break;
      chain.push_back(found->second);
    }
  if (chain.size() > mostAtOnce)
    chain.resize(usualAtOnce);
  return chain;
}

void ThreadwiseLowering::lower(rock::TileLoadOp op) {
  if (fragments.contains(op))
    return;
  Type element = op.getType().getElementType();
  int64_t elementBytes = countElementBytes(op);
  Variables variables;
  std::vector<View> views = viewOfEachRegister(op, rock::getLayout(op), variables);
  // In a loop the lanes would trade, and so wait for the load, before the stage that needs it.
  std::optional<Coalescing> coalescing;
  if (!gathers(op) && op->getParentOp() == function && element.getIntOrFloatBitWidth() >= 8)
    coalescing = findCoalescing(rock::getLayout(op), views, elementBytes, false);
  if (coalescing)
    views = viewOfEachRegister(op, coalescing->inMemory, variables);
  size_t count = views.size();
  SmallVector<rock::TileLoadOp> together{op};
  // A loop's waits count the loads of each stage.
  if (!coalescing && !gathers(op) && !hasProducts &&
      findRuns(views, elementBytes, widestAccessBytes, 1).front().registers.size() == 1)
    together = findNeighbours(op, [&](Value tile) { return fragments.contains(tile); });
  for (rock::TileLoadOp other : llvm::drop_begin(together))
    llvm::append_range(views, viewOfEachRegister(other, rock::getLayout(op), variables));
  Fragment result(views.size());
  for (const Run &run :
       findRuns(views, elementBytes, widestAccessBytes, chip.globalAlignmentBytes)) {
    int64_t length = run.registers.size();
    Type type = vectorOf(element, length);
    Value value;
    if (llvm::is_contained(run.view.conditions, Expr(-1))) {
      value = arith::ConstantOp::create(builder, builder.getZeroAttr(type));
    } else {
      Address at =
          emitAddress(run.view, elementBytes, length * elementBytes, op.getSource(), variables);
      value = rock::GlobalLoadOp::create(builder, type, op.getSource(), at.uniform, at.lane,
                                         at.valid, at.constant, at.alignment);
    }
    for (auto [index, registers] : llvm::enumerate(run.registers))
      for (int reg : registers)
        result[reg] = {value, int(index)};
  }
  if (coalescing) {
    Operation *firstUser = op->getBlock()->getTerminator();
    for (Operation *user : op->getUsers())
      if (user = op->getBlock()->findAncestorOpInBlock(*user); user->isBeforeInBlock(firstUser))
        firstUser = user;
    builder.setInsertionPoint(firstUser);
    result = coalescing->afterLoad(builder, packer, result, threadId);
  }
  for (auto [number, load] : llvm::enumerate(together))
    fragments[load] = Fragment(ArrayRef(result).slice(number * count, count));
}

void ThreadwiseLowering::store(rock::TileStoreOp op, const Fragment &tile, const Run &run,
                               const Variables &variables, Value alsoNeeded) {
  if (llvm::is_contained(run.view.conditions, Expr(-1)))
    return;
  Fragment elements;
  for (ArrayRef<int> registers : run.registers) {
    // Only a combining store can have several registers for one element.
    Element element = tile[registers.front()];
    auto method = op.getMethod() == rock::StoreMethod::AtomicAdd ? rock::ReduceMethod::Sum
                                                                 : rock::ReduceMethod::Max;
    for (int reg :
         op.getMethod() == rock::StoreMethod::Set ? ArrayRef<int>() : registers.drop_front())
      element = {combine(builder, method, packer.scalar(element), packer.scalar(tile[reg]))};
    elements.push_back(element);
  }
  int64_t elementBytes = countElementBytes(op.getTile());
  Address at =
      emitAddress(run.view, elementBytes, elements.size() * elementBytes, op.getDest(), variables);
  if (alsoNeeded)
    at.valid = at.valid ? arith::AndIOp::create(builder, at.valid, alsoNeeded) : alsoNeeded;
  rock::GlobalStoreOp::create(builder, packer.pack(builder, elements), op.getDest(), at.uniform,
                              at.lane, at.valid, at.constant, at.alignment, op.getMethod());
}

void ThreadwiseLowering::storeRagged(rock::TileStoreOp op, const Fragment &tile, ArrayRef<Run> runs,
                                     ArrayRef<View> views, const Variables &variables) {
  // The parts of runs that an edge may cut, each with the conditions that only the whole run has.
  std::vector<std::pair<Run, std::vector<Expr>>> parts;
  View edges;
  for (Run run : runs) {
    auto own = llvm::map_to_vector(run.registers, [&](auto &regs) { return views[regs[0]]; });
    for (const View &view : own)
      run.view.restrictTo(view);
    store(op, tile, run, variables);
    for (Run &part : findRuns(own, countElementBytes(op.getTile()), widestAccessBytes,
                              chip.globalAlignmentBytes)) {
      View rest;
      llvm::copy_if(run.view.conditions, std::back_inserter(rest.conditions),
                    [&](const Expr &c) { return !llvm::is_contained(part.view.conditions, c); });
      if (rest.conditions.empty())
        continue;
      for (auto &registers : part.registers)
        registers = run.registers[registers[0]];
      edges.restrictTo(rest);
      parts.emplace_back(part, rest.conditions);
    }
  }
  if (parts.empty())
    return;
  auto fails = [&](ArrayRef<Expr> conditions) {
    return arith::XOrIOp::create(builder, emit(conditions, variables),
                                 makeInteger(builder, builder.getI1Type(), 1));
  };
  builder.setInsertionPointToStart(scf::IfOp::create(builder, fails(edges.conditions)).thenBlock());
  for (const auto &[part, rest] : parts)
    store(op, tile, part, variables, fails(rest));
}

/// The views as if they had no edges, unless several would then reach one element.
static std::vector<View> withoutEdges(ArrayRef<View> views) {
  std::vector<View> open;
  std::set<Expr> offsets;
  for (const View &view : views) {
    bool isNever = llvm::is_contained(view.conditions, Expr(-1));
    if (!isNever && !offsets.insert(view.coords[0]).second)
      return views;
    open.push_back(isNever ? view : View{view.coords});
  }
  return open;
}

void ThreadwiseLowering::lower(rock::TileStoreOp op) {
  int64_t elementBytes = countElementBytes(op.getTile());
  bool sets = op.getMethod() == rock::StoreMethod::Set;
  int64_t widestBytes = sets ? widestAccessBytes
                        : op.getMethod() == rock::StoreMethod::AtomicAdd && elementBytes == 2
                            ? 4
                            : elementBytes;
  Variables variables;
  auto viewsOf = [&](const Layout &layout) {
    View owners;
    return viewOfEachRegister(op, layout, variables, &owners);
  };
  // An atomic must be aligned on every chip.
  auto runsOf = [&](ArrayRef<View> views) {
    return findRuns(views, elementBytes, widestBytes,
                    sets ? chip.globalAlignmentBytes : widestBytes);
  };
  Layout layout = rock::getLayout(op.getTile());
  Fragment tile = fragments[op.getTile()];
  std::vector<View> views = viewsOf(layout);
  bool isRagged = sets && runsOf(withoutEdges(views)).size() * 2 <= runsOf(views).size();
  auto widened = [&](const std::vector<View> &all) { return isRagged ? withoutEdges(all) : all; };
  std::optional<Coalescing> coalescing;
  if (!gathers(op))
    coalescing = findCoalescing(layout, widened(views), elementBytes, true);
  if (coalescing) {
    views = viewsOf(coalescing->inMemory);
    tile = coalescing->beforeStore(builder, packer, tile, threadId);
  } else if (std::optional<Layout> transposed = transposeQuads(layout, elementBytes);
             transposed && !gathers(op)) {
    if (std::vector<View> wider = viewsOf(*transposed);
        runsOf(widened(wider)).size() * 4 <= runsOf(widened(views)).size()) {
      views = std::move(wider);
      tile = transposeQuads(builder, packer, layout, tile, threadId);
    }
  }
  if (std::vector<View> open = widened(views); open != views)
    return storeRagged(op, tile, runsOf(open), views, variables);
  for (const Run &run : runsOf(views))
    store(op, tile, run, variables);
}

void ThreadwiseLowering::lower(rock::TileIndexOp op) {
  Type element = op.getType().getElementType();
  Variables variables;
  Fragment result;
  std::map<View, Value> emitted;
  for (const View &view : viewOfEachRegister(op, rock::getLayout(op), variables)) {
    Value &value = emitted[view];
    if (!value)
      value = element.isInteger(1) ? emit(view.conditions, variables)
                                   : emit(view.coords[0], element, variables);
    result.push_back({value ? value : makeInteger(builder, element, 1)});
  }
  fragments[op] = result;
}

void ThreadwiseLowering::lower(rock::TileCopyOp op) {
  // The lanes fill LDS in order, so each asks which element belongs at its place.
  SharedLayout shared = rock::decode(op.getShared());
  SmallVector<int64_t> unswizzle = shared.inverseSwizzle();
  int64_t vector = op.getVector(), lines = shared.shape[1 - shared.contiguousAxis];
  int64_t elementBytes = rock::getSizeInBytes(op.getBuffer().getType()) / shared.elements(),
          bytes = vector * elementBytes;
  int64_t swizzledSpan = vector;
  for (int64_t flips : unswizzle)
    swizzledSpan = std::max<int64_t>(swizzledSpan, llvm::NextPowerOf2(flips));
  if (!waveId)
    waveId = atEntry([&] {
      return rock::WaveUniformOp::create(
          builder, builder.getI32Type(),
          arith::DivUIOp::create(builder, threadId, i32(chip.waveSize)));
    });

  for (int64_t instruction = 0, count = op.getInstructions(); instruction < count; ++instruction) {
    Variables variables;
    int64_t first = instruction * threads * vector;
    Expr thread = variables.add(threadId, threads, true) * vector;
    Value low = emitSwizzle(unswizzle, emit(thread + first % (int64_t(1) << unswizzle.size()),
                                            builder.getI32Type(), variables));
    low = arith::RemUIOp::create(builder, arith::DivUIOp::create(builder, low, i32(vector)),
                                 i32(swizzledSpan / vector));
    Expr plain = unswizzle.empty() ? thread + first
                                   : (thread + first).floorDiv(swizzledSpan) * swizzledSpan +
                                         variables.add(low, swizzledSpan / vector, true) * vector;
    SmallVector<Expr> inputs(2);
    inputs[shared.contiguousAxis] =
        plain.floorDiv(shared.panel * lines) * shared.panel + plain.mod(shared.panel);
    inputs[1 - shared.contiguousAxis] = plain.floorDiv(shared.panel).mod(lines);
    for (auto [symbol, bound] : llvm::zip_equal(op.getSymbols(), op.getBounds()))
      inputs.push_back(variables.add(symbol, bound, false));
    Address at = emitAddress(rock::decode(op.getView(), 1, inputs), elementBytes, bytes,
                             op.getSource(), variables);
    Value waveOffset = arith::AddIOp::create(
        builder, arith::MulIOp::create(builder, waveId, i32(chip.waveSize * bytes)),
        i32(first * elementBytes));
    rock::GlobalLoadToLdsOp::create(builder, op.getBuffer(), waveOffset, op.getSource(), at.uniform,
                                    at.lane, at.valid, at.constant, at.alignment, bytes,
                                    instruction == count - 1);
  }
}
