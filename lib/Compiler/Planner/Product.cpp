// The plan of one product: its instruction, its slices, and the way of its operands into LDS.

#include "PlanSteps.h"

using namespace rocmlir;
using llvm::ArrayRef;

/// The widest access of a lane, to global memory or to LDS.
static constexpr int64_t accessBits = 128;

SharedLayout Staging::sharedLayout() const {
  constexpr int64_t panelBits = 1024;
  SharedLayout shared{shape, ldsAxis, std::min(powerOfTwoPart(shape[ldsAxis]), panelBits / bits)};
  if (isReadByMma) {
    // The 16-byte chunks of a line are permuted by the number of its 128-byte row.
    shared.swizzle.resize(llvm::Log2_64(panelBits / bits));
    for (int64_t chunk = 128 / bits; chunk < shared.panel; chunk *= 2)
      shared.swizzle.push_back(chunk);
  }
  return shared;
}

MmaTiling ProductPlan::part() const {
  MmaTiling part = tiling;
  if (isQuartered) {
    part.m /= 2;
    part.n /= 2;
  }
  return part;
}

bool ProductPlan::isTall() const {
  return hasTwoPhases ? a.parts > 1 : tiling.m / tiling.issuersM >= tiling.n / tiling.issuersN;
}

Layout ProductPlan::sums() const {
  Layout whole = part().c();
  if (isQuartered) {
    whole.registers.append({2, 1, tiling.n / 2});
    whole.registers.append({2, 0, tiling.m / 2});
  }
  return whole;
}

std::array<int64_t, 3> ProductPlan::steps() const {
  const MmaShape &shape = atom->shape;
  return {tiling.m / tiling.issuersM / shape.m(), tiling.n / tiling.issuersN / shape.n(),
          tiling.k / shape.k()};
}

int64_t ProductPlan::countShortSums(int64_t sums) {
  // An instruction's columns come in eights, of which a lane holds four sums.
  constexpr int64_t most = 64, grain = 4;
  int64_t parts = llvm::divideCeil(sums, most);
  while (sums % (parts * grain) && parts < sums)
    ++parts;
  return sums / parts;
}

int64_t rocmlir::naturalRun(const Layout &layout) {
  int64_t run = 1;
  while (llvm::is_contained(layout.registers.primes(), Digit{2, 1, run}))
    run *= 2;
  return run;
}

int64_t rocmlir::widestRunK(const AtomChoice &choice, int bits) {
  // Where a thread's registers span several rows, they are best filled by matrix reads.
  const Layout &a = choice.atom->shape.a;
  return a.registers.countAlong(0) > 1 ? naturalRun(a)
                                       : std::max<int64_t>(accessBits / bits, naturalRun(a));
}

bool rocmlir::canBypassLds(const KernelProblem &problem, const PerfConfig &config,
                           const MatrixTraits &matrix) {
  // With more rows of its own, a workgroup's loads would overflow L1 and hold up their waves. With
  // more of the other operand, widening is a small part of the work.
  constexpr int64_t mostRows = 64;
  return problem.recipe == Recipe::Gemm && problem.chip->coalescesNeighbours &&
         !problem.scaleBlock && std::max(config.m, config.n) <= mostRows && matrix.canBeTraded &&
         matrix.storedBits < matrix.bits && matrix.contiguousAxis == 1 &&
         matrix.vector * matrix.storedBits == accessBits;
}

Result<AtomChoice> ProductPlanner::chooseAtom(ArrayRef<AtomChoice> choices, int64_t k) const {
  const AtomChoice *best = nullptr;
  auto merit = [&](const AtomChoice &choice) { return k % choice.k ? -choice.k : choice.k; };
  bool onlyVector =
      llvm::all_of(choices, [](auto choice) { return choice.atom->unit == MmaAtom::Unit::Vector; });
  for (const AtomChoice &choice : choices) {
    bool fits = choice.atom->unit == MmaAtom::Unit::Vector ? !config.atomRows || onlyVector
                                                           : choice.m == config.atomRows;
    if (fits && (!best || merit(choice) > merit(*best)))
      best = &choice;
  }
  if (!best && !config.atomRows)
    return fail(
        "it is for a kernel without matrix instructions, and this one has the mfma feature");
  if (!best)
    return fail(chip.name.str(), " has no matrix instruction of ", config.atomRows, " rows for ",
                choices.front().atom->aType.str());
  return *best;
}

/// Whether `matrix` is best widened in the instruction's own layout, if no other wave needs it.
bool ProductPlanner::suitsBypass(const AtomChoice &choice, const MatrixTraits &matrix,
                                 int64_t rowsOfWave, int64_t k) const {
  // Lanes trade among four neighbours, so k must be spread over just as many.
  constexpr int64_t neighbours = 4;
  return canBypassLds(problem, config, matrix) && !config.schedule->overlaps &&
         rowsOfWave == choice.m && choice.atom->shape.a.threads.countAlong(1) == neighbours &&
         k % (neighbours * matrix.vector) == 0;
}

bool ProductPlanner::canReadTransposed(int bits) const {
  return llvm::any_of(chip.matrixReads,
                      [&](const MatrixRead &read) { return read.elementBits == bits; });
}

Staging ProductPlanner::stage(const ProductPlan &product, const MatrixTraits &matrix,
                              Point shape) const {
  Staging staging{.shape = shape,
                  .bits = matrix.bits,
                  .isReadByMma = product.atom->source == MmaAtom::Source::Lds,
                  .storedBits = matrix.storedBits};
  // A longer run pays only along k, where it shares its scale.
  bool keepsLongRuns = matrix.contiguousAxis == 1 && !staging.isReadByMma;
  staging.copy = {.axis = matrix.contiguousAxis,
                  .vector = keepsLongRuns
                                ? matrix.vector
                                : std::min<int64_t>(matrix.vector, accessBits / matrix.bits)};
  if (matrix.contiguousAxis == 0 && canReadTransposed(matrix.bits)) {
    staging.ldsAxis = 0;
  } else if (matrix.contiguousAxis == 0) {
    // Each thread transposes a block in its registers, so that LDS is still written by runs.
    int64_t share =
        std::max<int64_t>(1, powerOfTwoPart(shape[0] * shape[1]) / powerOfTwoPart(plan.threads));
    // A block is a whole access deep only if the thread's share fills one; else half of that.
    staging.copy.across = std::min<int64_t>(
        share >= 8 * staging.copy.vector ? accessBits / matrix.bits : accessBits / 2 / matrix.bits,
        powerOfTwoPart(shape[1]));
    staging.copy.neighbours = 8;
    return staging;
  }
  if (plan.hasCopier() && matrix.isBox && staging.isReadByMma)
    staging.slots =
        config.recipe == Recipe::Gemm ? countAsyncBuffers(config) : config.countBuffers();
  return chooseDirectCopy(staging, matrix);
}

/// A step's scales lie in LDS as they do in memory.
Staging ProductPlanner::stageScales(const MatrixTraits &matrix, Point shape) const {
  // Threads without a scale would branch, and LLVM moves arithmetic behind a branch.
  while (shape[0] * shape[1] % powerOfTwoPart(plan.threads))
    shape[1] *= 2;
  return chooseDirectCopy({.shape = shape,
                           .bits = matrix.bits,
                           .ldsAxis = matrix.contiguousAxis,
                           .copy = {.axis = matrix.contiguousAxis, .vector = matrix.vector}},
                          matrix);
}

Staging ProductPlanner::stageScalesAtOnce(const MatrixTraits &matrix, Point shape, int64_t steps) {
  // Each thread transposes a block, so that a dword holds the scales of neighbouring rows.
  return {.shape = {shape[0], shape[1] * steps},
          .bits = matrix.bits,
          .ldsAxis = 0,
          .copy = {.axis = 1, .vector = matrix.vector, .across = 32 / matrix.bits, .neighbours = 8},
          .stepsAtOnce = steps};
}

void ProductPlanner::deepenScales(ProductPlan &product) const {
  int64_t columns = problem.scaleBlock ? product.k() / problem.scaleBlock : 0;
  if (!llvm::isPowerOf2_64(columns) || !problem.sizes.isFixed(problem.depth.extent) ||
      problem.depthShares > 1)
    return;
  auto countResident = [&](const ProductPlan &seen) { return chip.ldsBytes / countLdsBytes(seen); };
  constexpr int64_t mostRegisters = 16;
  const ProductPlan shallow = product;
  for (int64_t steps = 2; steps < 2 * plan.steps; steps *= 2) {
    ProductPlan deeper = shallow;
    int64_t bytes = 0;
    for (bool ofB : {false, true}) {
      Staging &staging = ofB ? deeper.scalesOfB : deeper.scalesOfA;
      const MatrixTraits &matrix = ofB == plan.isSwapped ? problem.scalesOfA : problem.scalesOfB;
      if (!staging.bytes() || matrix.contiguousAxis == 0)
        continue;
      staging = stageScalesAtOnce(matrix, {staging.shape[0], columns}, steps);
      bytes += staging.bytes();
    }
    if (steps * columns * problem.scalesOfA.bits > 8 * chip.costs.lineBytes ||
        bytes > mostRegisters * 4 * plan.threads ||
        countResident(deeper) < std::max<int64_t>(countResident(shallow), 1))
      return;
    product = deeper;
  }
}

Staging ProductPlanner::chooseDirectCopy(Staging staging, const MatrixTraits &matrix) const {
  if (!config.schedule->isDirect || !matrix.isPlain)
    return staging;
  for (int bytes : chip.directCopyBytes) {
    int64_t vector = bytes * 8 / matrix.bits;
    // A copy moves an aligned run, and all threads take part in each.
    if (vector <= matrix.vector && staging.shape[staging.ldsAxis] % vector == 0 &&
        staging.bytes() % (bytes * plan.threads) == 0) {
      staging.directVector = vector;
      break;
    }
  }
  return staging;
}

Result<ProductPlan> ProductPlanner::cut(const AtomChoice &choice, Point tile, Point waves,
                                        int64_t k, int64_t runK, int64_t mostSlices) const {
  if (waves[0] % choice.issuerWaves)
    return fail("the matrix instruction needs groups of ", choice.issuerWaves, " waves along m");
  int64_t issuersM = waves[0] / choice.issuerWaves;
  if (tile[0] % (issuersM * choice.m) || tile[1] % (waves[1] * choice.n) || k % choice.k)
    return fail("the ", choice.atom->name(), " instruction does not divide a wave's tile of ",
                tile[0] / issuersM, "x", tile[1] / waves[1], "x", k);
  if (choice.atom->source == MmaAtom::Source::Lds) {
    constexpr int64_t widest = 256, panel = 64, narrowestPanel = 16;
    int64_t columns = tile[1] / waves[1];
    if (columns > widest || columns % narrowestPanel ||
        (waves[1] > 1 && (columns < panel || !llvm::isPowerOf2_64(columns))))
      return fail("a wave's columns must be a multiple of 16 up to 256, and 64, 128 or 256 if "
                  "waves split them");
    if (config.schedule->refillsInPlace() ||
        (config.recipe == Recipe::Attention && (waves[1] > 1 || plan.streamsQueries)))
      return fail("asynchronous products cannot have schedule 5, and in attention need whole "
                  "rows and heads");
    if (choice.atom->longestSum && k > choice.atom->longestSum)
      return fail("the instruction's sums may hold at most ", choice.atom->longestSum, " products");
    mostSlices = 1;
  }
  const MmaShape &shape = choice.atom->shape;
  int64_t lanesK = shape.a.threads.countAlong(1);
  runK = std::min(runK, powerOfTwoPart(k) / lanesK);
  int64_t slices = k / std::max(choice.k, runK * lanesK);
  // Sums are scaled once a slice, so a slice is one block of the scales.
  if (problem.scaleBlock && !choice.atom->scaleBlock)
    slices = mostSlices;
  while (slices > mostSlices)
    slices /= primeFactors(slices).back();
  return ProductPlan{
      choice.atom, {&shape, tile[0], tile[1], k / slices, issuersM, waves[1], 1, runK}, slices};
}

Result<ProductPlan> ProductPlanner::planStreamed(Point tile, Point waves, int64_t k,
                                                 const MatrixTraits &a,
                                                 const MatrixTraits &b) const {
  Result<AtomChoice> atom = chooseAtom(problem.firstAtoms, k);
  if (!atom)
    return atom.failure();
  bool scalesSums = problem.scaleBlock && !atom->atom->scaleBlock;
  if (scalesSums && k % problem.scaleBlock)
    return fail("its depth must be a multiple of the scales' block, ", problem.scaleBlock);
  int64_t mostSlices = scalesSums ? k / problem.scaleBlock : config.schedule->mostSlices;
  bool bypassesB = waves[0] == 1 && suitsBypass(*atom, b, tile[1] / waves[1], k);
  bool bypassesA = waves[1] == 1 && suitsBypass(*atom, a, tile[0] / waves[0], k) && !bypassesB;
  // In one slice, the loads that share a cache line follow each other.
  Result<ProductPlan> product =
      bypassesA || bypassesB ? cut(*atom, tile, waves, k, bypassesA ? a.vector : b.vector, 1)
                             : cut(*atom, tile, waves, k, widestRunK(*atom, a.bits), mostSlices);
  if (!product)
    return product;
  product->a = stage(*product, a, {tile[0], k});
  product->b = stage(*product, b, {tile[1], k});
  product->a.bypassesLds = bypassesA;
  product->b.bypassesLds = bypassesB;
  // One read then brings the scales of several instructions, each of which picks its byte.
  if (atom->atom->scaleBlock) {
    product->tiling.stepRunM = product->tiling.stepRunN = 4;
  }
  product->guardsA = a.mayFlush;
  product->guardsB = b.mayFlush;
  // A wave loads for itself the few scales that all of its rows share.
  auto planScales = [&](const MatrixTraits &scales, int64_t rows) {
    bool needsLds = problem.scaleBlock && (!scalesSums || !scales.repeatsRows);
    return needsLds ? stageScales(scales, {rows, k / problem.scaleBlock}) : Staging{};
  };
  product->scalesOfA = planScales(plan.isSwapped ? problem.scalesOfB : problem.scalesOfA, tile[0]);
  product->scalesOfB = planScales(plan.isSwapped ? problem.scalesOfA : problem.scalesOfB, tile[1]);
  return product;
}

int64_t ProductPlanner::countLdsBytes(const ProductPlan &product) const {
  int64_t buffers = product.isAsync() ? countAsyncBuffers(config) : config.countBuffers(),
          bytes = 0;
  for (const Staging *staging : {&product.a, &product.b, &product.scalesOfA, &product.scalesOfB})
    bytes += staging->ldsBytes() * (staging->stepsAtOnce > 1 ? 1 : buffers);
  return bytes;
}

void rocmlir::planStores(const KernelProblem &problem, Plan &plan) {
  ProductPlan &last = plan.products.back();
  if (last.atom->source == MmaAtom::Source::Lds) {
    // The instruction fixes runs of two. The operands' LDS is free by then to make longer ones.
    plan.stagesStores = plan.config.splitK == 1 && problem.wholeSums.empty() &&
                        problem.output.vector > 2 &&
                        last.tiling.m * last.tiling.n * 2 <= plan.ldsBytes;
    return;
  }
  // Longer runs make wider stores, but they leave gaps in a transposing read of the operand.
  last.tiling.runN = accessBits / problem.output.bits;
  if (last.b.ldsAxis == 0)
    last.tiling.runN = std::min(last.tiling.runN, last.atom->shape.c.registers.countAlong(1));
}
