#include "Cost.h"

using namespace rocmlir;
using llvm::alignTo;
using llvm::ArrayRef;
using llvm::divideCeil;
using AtomChoice = KernelProblem::AtomChoice;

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

Layout ProductPlan::sums() const {
  Layout whole = part().c();
  if (isQuartered) {
    whole.registers.append({2, 1, tiling.n / 2});
    whole.registers.append({2, 0, tiling.m / 2});
  }
  return whole;
}

namespace {

/// Registers that addresses, masks and temporaries take besides the tiles.
constexpr int64_t spareRegisters = 20;
/// A shorter quarter of a slice would not hide the LDS reads of the next.
constexpr int64_t shortestQuarterCycles = 128;

/// The run of neighbouring elements along axis 1 that a thread holds of `layout`.
int64_t naturalRun(const Layout &layout) {
  int64_t run = 1;
  while (llvm::is_contained(layout.registers.primes(), Digit{2, 1, run}))
    run *= 2;
  return run;
}

class Planner {
public:
  Planner(const KernelProblem &problem, const PerfConfig &config, bool sharesKeys)
      : problem(problem), chip(*problem.chip), schedule(getScheduleTraits(config)) {
    plan.config = config;
    plan.sharesKeys = sharesKeys;
  }

  Result<Plan> run() {
    Status status = checkConfig();
    if (status)
      status = config.recipe == Recipe::Gemm        ? planGemm()
               : config.recipe == Recipe::Attention ? planAttention()
                                                    : planRows();
    if (status)
      status = checkResources();
    return status ? Result<Plan>(std::move(plan)) : status.failure();
  }

private:
  Status checkConfig() {
    const char *kinds[] = {"a GEMM", "attention or GEMM-GEMM", "a kernel without a product"};
    if (config.recipe != problem.recipe)
      return fail("it is for ", kinds[int(config.recipe)], ", and this is ",
                  kinds[int(problem.recipe)]);
    if (config.m % config.mPerWave || config.n % config.nPerWave)
      return fail("the waves' tile does not divide the workgroup's");
    wavesM = config.m / config.mPerWave;
    wavesN = config.n / config.nPerWave;
    plan.threads = wavesM * wavesN * chip.waveSize;
    constexpr int64_t mostThreads = 1024, deepestPrefetch = 8, largestTile = 1 << 16;
    if (plan.threads > mostThreads)
      return fail("it needs ", plan.threads, " threads in a workgroup, and the limit is ",
                  mostThreads);
    if (std::max({config.m, config.n, config.k, config.valueTile}) > largestTile)
      return fail("a tile's extent is at most ", largestTile);
    if (config.prefetch > deepestPrefetch)
      return fail("prefetch is at most ", deepestPrefetch);
    if (config.wavesPerSimd > chip.wavesPerSimd)
      return fail("wavesPerEU is at most ", chip.wavesPerSimd);
    if (schedule.isDirect && !problem.allowsDirectCopies)
      return fail("scheduleVersion ", config.schedule,
                  " needs a direct_to_lds feature, which this target lacks");
    if (config.splitK > 1 && !problem.splitKObstacle.empty())
      return fail("split-K is not possible: ", problem.splitKObstacle);
    if (problem.ignoresSplitK)
      plan.config.splitK = 1;
    return ok();
  }

  Status checkResources() {
    if (plan.ldsBytes > chip.ldsBytes)
      return fail("it needs ", plan.ldsBytes, " bytes of LDS, and ", chip.name.str(), " has ",
                  chip.ldsBytes);
    int64_t waves = plan.threads / chip.waveSize, ownWaves = divideCeil(waves, chip.simdsPerUnit);
    int64_t needed = std::max(ownWaves, config.wavesPerSimd);
    int64_t budget = std::min<int64_t>(chip.registersPerWave, chip.registersPerSimd / needed);
    // A few spills are merely slow; many take LLVM minutes.
    if (plan.registers > budget + budget / 2)
      return fail("it needs about ", plan.registers, " registers a lane, and has ", budget);
    if (plan.workgroups > int64_t(UINT32_MAX) / plan.threads || plan.workgroups < 1)
      return fail("its grid has more than 2^32 threads");
    plan.residentWorkgroups =
        std::max<int64_t>(1, std::min(chip.ldsBytes / std::max<int64_t>(plan.ldsBytes, 1),
                                      chip.occupancy(plan.registers) * chip.simdsPerUnit / waves));
    plan.wavesPerSimd = std::max<int64_t>(needed, chip.registersPerSimd / chip.registersPerWave);
    return ok();
  }

  void setWorkgroups(std::initializer_list<int64_t> factors) {
    plan.workgroups = 1;
    for (int64_t factor : factors)
      plan.workgroups = llvm::SaturatingMultiply<uint64_t>(plan.workgroups, factor) & INT64_MAX;
    if (problem.wholeSums.empty())
      return;
    WholeSumsWork work = measureWork(problem.wholeSums, plan.tile());
    plan.workgroups = work.workgroups;
    plan.visits = work.visits;
  }

  int64_t registersFor(int64_t bits) const { return divideCeil(bits, 32 * chip.waveSize); }
  int64_t stagingRegisters(const Staging &staging) const {
    int64_t bits = staging.shape[0] * staging.shape[1] * staging.storedBits;
    return staging.directVector ? 2 : divideCeil(bits, 32 * plan.threads) * (1 + config.prefetch);
  }

  /// The deepest instruction of the chosen size that divides `k`, or else the shallowest.
  Result<AtomChoice> chooseAtom(ArrayRef<AtomChoice> choices, int64_t k) const {
    const AtomChoice *best = nullptr;
    auto merit = [&](const AtomChoice &choice) { return k % choice.k ? -choice.k : choice.k; };
    bool onlyVector = llvm::all_of(
        choices, [](auto choice) { return choice.atom->unit == MmaAtom::Unit::Vector; });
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

  /// The longest run along k that is worth giving a thread.
  int64_t widestRunK(const AtomChoice &choice, int bits) const {
    // Where a thread's registers span several rows, they are best filled by matrix reads.
    const Layout &a = choice.atom->shape.a;
    return a.registers.countAlong(0) > 1 ? naturalRun(a)
                                         : std::max<int64_t>(128 / bits, naturalRun(a));
  }

  /// Whether `matrix` is best widened in the instruction's own layout, if no other wave needs it.
  bool suitsBypass(const AtomChoice &choice, const MatrixTraits &matrix, int64_t rowsOfWave,
                   int64_t k) const {
    constexpr int64_t neighbours = 4;
    return canBypassLds(problem, config, matrix) && !schedule.overlaps && rowsOfWave == choice.m &&
           choice.atom->shape.a.threads.countAlong(1) == neighbours &&
           k % (neighbours * matrix.vector) == 0;
  }

  bool canReadTransposed(int bits) const {
    return llvm::any_of(chip.matrixReads,
                        [&](const MatrixRead &read) { return read.elementBits == bits; });
  }

  Staging planStaging(const ProductPlan &product, const MatrixTraits &matrix, Point shape) const {
    Staging staging{.shape = shape,
                    .bits = matrix.bits,
                    .isReadByMma = product.atom->source == MmaAtom::Source::Lds,
                    .storedBits = matrix.storedBits};
    // A longer run pays only along k, where it shares its scale.
    bool keepsLongRuns = matrix.contiguousAxis == 1 && !staging.isReadByMma;
    staging.copy = {.axis = matrix.contiguousAxis,
                    .vector = keepsLongRuns ? matrix.vector
                                            : std::min<int64_t>(matrix.vector, 128 / matrix.bits)};
    if (matrix.contiguousAxis == 0 && canReadTransposed(matrix.bits)) {
      staging.ldsAxis = 0;
    } else if (matrix.contiguousAxis == 0) {
      // Each thread transposes a block in its registers, so that LDS is still written by runs.
      int64_t share =
          std::max<int64_t>(1, powerOfTwoPart(shape[0] * shape[1]) / powerOfTwoPart(plan.threads));
      staging.copy.across =
          std::min<int64_t>(share >= 8 * staging.copy.vector ? 128 / matrix.bits : 64 / matrix.bits,
                            powerOfTwoPart(shape[1]));
      staging.copy.neighbours = 8;
      return staging;
    }
    return chooseDirectCopy(staging, matrix);
  }

  /// Scales are read one at a time, so they lie in LDS as they do in memory.
  Staging planScales(const MatrixTraits &matrix, Point shape) const {
    // Threads without a scale would branch, and LLVM moves arithmetic behind a branch.
    while (shape[0] * shape[1] % powerOfTwoPart(plan.threads))
      shape[1] *= 2;
    return chooseDirectCopy({.shape = shape,
                             .bits = matrix.bits,
                             .ldsAxis = matrix.contiguousAxis,
                             .copy = {.axis = matrix.contiguousAxis, .vector = matrix.vector}},
                            matrix);
  }

  Staging chooseDirectCopy(Staging staging, const MatrixTraits &matrix) const {
    if (!schedule.isDirect || !matrix.isPlain)
      return staging;
    for (int bytes : chip.directCopyBytes) {
      int64_t vector = bytes * 8 / matrix.bits;
      if (vector <= matrix.vector && staging.shape[staging.ldsAxis] % vector == 0 &&
          staging.bytes() % (bytes * plan.threads) == 0) {
        staging.directVector = vector;
        break;
      }
    }
    return staging;
  }

  Result<ProductPlan> planProduct(const AtomChoice &choice, Point tile, Point waves, int64_t k,
                                  int64_t runK, int64_t mostSlices) const {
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
      if (config.schedule == 5 ||
          (config.recipe == Recipe::Attention && (waves[1] > 1 || plan.streamsQueries)))
        return fail("asynchronous products need a schedule from 1 to 4, and in attention whole "
                    "rows and heads");
      mostSlices = 1;
    }
    const MmaShape &shape = choice.atom->shape;
    int64_t lanesK = shape.a.threads.countAlong(1);
    runK = std::min(runK, powerOfTwoPart(k) / lanesK);
    int64_t slices = k / std::max(choice.k, runK * lanesK);
    if (problem.scaleBlock && !choice.atom->scaleBlock)
      slices = mostSlices;
    while (slices > mostSlices)
      slices /= primeFactors(slices).back();
    return ProductPlan{
        choice.atom, {&shape, tile[0], tile[1], k / slices, issuersM, waves[1], 1, runK}, slices};
  }

  /// Longer runs make wider stores, but they leave gaps in a transposing read of the operand.
  int64_t storeRun(const ProductPlan &product) const {
    if (product.atom->source == MmaAtom::Source::Lds)
      return 1;
    int64_t wanted = 128 / problem.output.bits;
    return product.b.ldsAxis == 0 ? std::min(wanted, product.atom->shape.c.registers.countAlong(1))
                                  : wanted;
  }

  void planStores(ProductPlan &last) {
    last.tiling.runN = storeRun(last);
    // With no transposing read, a thread reads a few neighbouring columns and transposes them.
    if (plan.sharesKeys && last.b.ldsAxis == 0 && !canReadTransposed(last.b.bits))
      last.tiling.stepRunN = 64 / last.b.bits;
    plan.stagesStores = last.atom->source == MmaAtom::Source::Lds && config.splitK == 1 &&
                        problem.wholeSums.empty() && problem.output.vector > 2 &&
                        last.tiling.m * last.tiling.n * 2 <= plan.ldsBytes;
  }

  Status planStagedProduct(Point tile, Point waves, int64_t k, const MatrixTraits &a,
                           const MatrixTraits &b) {
    Result<AtomChoice> atom = chooseAtom(problem.firstAtoms, k);
    if (!atom)
      return atom.failure();
    bool scalesSums = problem.scaleBlock && !atom->atom->scaleBlock;
    if (scalesSums && k % problem.scaleBlock)
      return fail("its depth must be a multiple of the scales' block, ", problem.scaleBlock);
    int64_t mostSlices = scalesSums ? k / problem.scaleBlock : config.schedule == 5 ? 2 : 4;
    bool bypassesB = waves[0] == 1 && suitsBypass(*atom, b, tile[1] / waves[1], k);
    bool bypassesA = waves[1] == 1 && suitsBypass(*atom, a, tile[0] / waves[0], k) && !bypassesB;
    // In one slice, the loads that share a cache line follow each other.
    Result<ProductPlan> product =
        bypassesA || bypassesB
            ? planProduct(*atom, tile, waves, k, bypassesA ? a.vector : b.vector, 1)
            : planProduct(*atom, tile, waves, k, widestRunK(*atom, a.bits), mostSlices);
    if (!product)
      return product.failure();
    plan.first = *product;
    plan.first.a = planStaging(*product, a, {tile[0], k});
    plan.first.b = planStaging(*product, b, {tile[1], k});
    plan.first.guardsA = a.mayFlush;
    plan.first.guardsB = b.mayFlush;
    plan.first.a.bypassesLds = bypassesA;
    plan.first.b.bypassesLds = bypassesB;
    auto stageScales = [&](const MatrixTraits &scales, int64_t rows) {
      bool needsLds = problem.scaleBlock && (!scalesSums || !scales.repeatsRows);
      return needsLds ? planScales(scales, {rows, k / problem.scaleBlock}) : Staging{};
    };
    plan.first.scalesOfA =
        stageScales(plan.isSwapped ? problem.scalesOfB : problem.scalesOfA, tile[0]);
    plan.first.scalesOfB =
        stageScales(plan.isSwapped ? problem.scalesOfA : problem.scalesOfB, tile[1]);
    plan.ldsBytes = (plan.first.a.ldsBytes() + plan.first.b.ldsBytes() +
                     plan.first.scalesOfA.bytes() + plan.first.scalesOfB.bytes()) *
                    (product->isAsync() ? countAsyncBuffers(config) : schedule.buffers);
    const MmaShape &shape = atom->atom->shape;
    int64_t stepsK = product->tiling.k / atom->k;
    int64_t stepsM = tile[0] / product->tiling.issuersM / atom->m,
            stepsN = tile[1] / waves[1] / atom->n;
    int64_t fragments = (stepsM * shape.a.registers.count() + stepsN * shape.b.registers.count()) *
                        stepsK * a.bits / 32;
    if (atom->atom->source == MmaAtom::Source::Lds)
      fragments = 0;
    if (plan.first.bypassesLds())
      fragments /= stepsK;
    plan.first.isQuartered =
        config.recipe == Recipe::Gemm && chip.keepsInstructionOrder && schedule.overlaps &&
        stepsM % 2 == 0 && stepsN % 2 == 0 &&
        stepsM * stepsN * stepsK * atom->atom->cycles >= 4 * shortestQuarterCycles;
    if (plan.first.isQuartered && plan.first.a.directVector && !config.prefetch) {
      int64_t more = plan.ldsBytes + plan.first.a.bytes();
      plan.first.hasSpareBuffer = chip.ldsBytes / more == chip.ldsBytes / plan.ldsBytes;
      plan.ldsBytes = plan.first.hasSpareBuffer ? more : plan.ldsBytes;
    }
    plan.registers =
        stepsM * stepsN * shape.c.registers.count() +
        (schedule.overlaps && !plan.first.isQuartered ? fragments * 3 / 2 : fragments) +
        stagingRegisters(plan.first.a) + stagingRegisters(plan.first.b) + spareRegisters;
    return ok();
  }

  Status planGemm() {
    plan.isSwapped = problem.output.contiguousAxis == 0;
    int64_t depth = divideCeil(config.k, problem.packing);
    Status status = plan.isSwapped ? planStagedProduct({config.n, config.m}, {wavesN, wavesM},
                                                       depth, problem.b, problem.a)
                                   : planStagedProduct({config.m, config.n}, {wavesM, wavesN},
                                                       depth, problem.a, problem.b);
    if (!status)
      return status;
    planStores(plan.first);
    constexpr int64_t fewRegisters = 32;
    plan.delaysEpilogue = problem.epilogueReadsMatrix && chip.keepsInstructionOrder &&
                          chip.generalRegisters - estimateRegisters(problem, plan) < fewRegisters;
    plan.tilesM = divideCeil(problem.m, config.m);
    plan.tilesN = divideCeil(problem.n, config.n);
    plan.steps = divideCeil(divideCeil(problem.k, depth), config.splitK);
    setWorkgroups({problem.batch, plan.tilesM, plan.tilesN, config.splitK});
    return ok();
  }

  Status planScores() {
    Point tile{config.m, config.n}, waves{wavesM, wavesN};
    constexpr int64_t mostQueryRegisters = 96, streamedBits = 1024;
    Result<AtomChoice> atom = chooseAtom(problem.firstAtoms, alignTo(problem.k, 16));
    if (!atom)
      return atom.failure();
    int64_t head = alignTo(problem.k, std::max<int64_t>(atom->k, 128 / problem.a.bits));
    int64_t queryRegisters = config.mPerWave * atom->issuerWaves / atom->m * head / atom->k *
                             atom->atom->shape.a.registers.count() * problem.a.bits / 32;
    bool keysFit = plan.sharesKeys ||
                   config.n * head * problem.b.bits / 8 * schedule.buffers <= chip.ldsBytes * 5 / 8;
    plan.streamsQueries = config.k
                              ? config.k < problem.k
                              : queryRegisters > mostQueryRegisters || (!keysFit && head > 128);
    if (plan.streamsQueries)
      return planStagedProduct(tile, waves, config.k ? config.k : streamedBits / problem.a.bits,
                               problem.a, problem.b);

    Result<ProductPlan> product =
        planProduct(*atom, tile, waves, head, widestRunK(*atom, problem.a.bits), 32);
    if (!product)
      return product.failure();
    plan.first = *product;
    plan.first.guardsA = problem.a.mayFlush;
    plan.first.guardsB = problem.b.mayFlush;
    plan.first.b = planStaging(*product, problem.b, {config.n, head});
    plan.ldsBytes = plan.first.b.bytes() * schedule.buffers;
    plan.registers = queryRegisters + registersFor(config.mPerWave * config.nPerWave * 32) +
                     stagingRegisters(plan.first.b) + spareRegisters;
    return ok();
  }

  Status planAttention() {
    if (Status status = planScores(); !status)
      return status;
    Result<AtomChoice> atom = chooseAtom(problem.secondAtoms, config.n);
    if (!atom)
      return atom.failure();
    int64_t grain = atom->n * wavesN, columns = config.valueTile;
    if (!columns) {
      constexpr int64_t mostOutputRegisters = 128;
      int64_t widest = mostOutputRegisters * chip.waveSize / config.mPerWave * wavesN;
      if (!plan.sharesKeys)
        widest = std::min(widest, chip.ldsBytes / 2 * 8 /
                                      (config.n * problem.values.bits * schedule.buffers));
      columns = alignTo(
          divideCeil(problem.o, divideCeil(problem.o, std::max(grain, widest / grain * grain))),
          grain);
    }
    // The scores become the second product's operand without moving if both use the same runs.
    int64_t run =
        std::max(widestRunK(*atom, problem.values.bits), naturalRun(plan.first.atom->shape.c));
    if (plan.first.b.ldsAxis == 0)
      run = std::max(naturalRun(atom->atom->shape.a), naturalRun(plan.first.atom->shape.c));
    Result<ProductPlan> product =
        planProduct(*atom, {config.m, columns}, {wavesM, wavesN}, config.n, run, 32);
    if (!product)
      return product.failure();
    plan.second = *product;
    // A softmax scales its weights clear of the subnormals.
    plan.second.guardsA =
        !problem.hasSoftmax && chip.flushesSubnormals && problem.values.type == "f16";
    plan.second.guardsB = problem.values.mayFlush;
    plan.first.tiling.runN = product->tiling.runK;
    if (plan.sharesKeys && (plan.streamsQueries || columns < problem.o ||
                            columns > plan.first.k() || product->isAsync()))
      return fail("the values cannot be read from the keys' tile");
    plan.second.b = plan.sharesKeys
                        ? Staging{.bits = problem.values.bits, .ldsAxis = 1 - plan.first.b.ldsAxis}
                        : planStaging(*product, problem.values, {columns, config.n});

    bool overlaps = schedule.overlaps && !plan.streamsQueries;
    int64_t scores = registersFor(config.mPerWave * config.nPerWave * 32);
    int64_t weights = registersFor(config.mPerWave * config.n * problem.values.bits);
    constexpr int64_t operandsInFlight = 28;
    plan.registers += registersFor(config.mPerWave * columns / wavesN * 32) +
                      (overlaps ? scores + weights / 2 : weights / 2) +
                      scores * problem.scoreReads * 3 / 4 + stagingRegisters(plan.second.b) +
                      operandsInFlight;
    plan.ldsBytes += plan.second.b.bytes() * (plan.streamsQueries ? 1 : schedule.buffers);
    // Waves that split the keys exchange their maxima and weights, as do the vector unit's lanes.
    if (wavesN > 1 || atom->atom->unit == MmaAtom::Unit::Vector)
      plan.ldsBytes +=
          config.m * config.n * problem.values.bits / 8 + alignTo(config.m * wavesN * 4, 256) * 2;
    planStores(plan.second);
    plan.tilesM = divideCeil(problem.m, config.m);
    plan.tilesN = divideCeil(problem.o, columns);
    plan.steps = divideCeil(divideCeil(problem.n, config.n), problem.splits);
    setWorkgroups({problem.batch, plan.tilesM, plan.tilesN, problem.splits});
    return ok();
  }

  Status planRows() {
    constexpr int64_t tilesAlive = 4;
    plan.registers = tilesAlive * divideCeil(config.m * config.n, plan.threads) + spareRegisters;
    plan.tilesM = divideCeil(problem.m, config.m);
    plan.tilesN = divideCeil(problem.n, config.n);
    setWorkgroups({plan.tilesM, plan.tilesN});
    return ok();
  }

  const KernelProblem &problem;
  const Chip &chip;
  ScheduleTraits schedule;
  int64_t wavesM = 1, wavesN = 1;
  Plan plan;
  const PerfConfig &config = plan.config;
};

} // namespace

Result<Plan> rocmlir::makePlan(const KernelProblem &problem, const PerfConfig &config) {
  // An overlapped loop reads keys and values in different iterations.
  if (problem.valuesStartKeys && !getScheduleTraits(config).overlaps)
    if (Result<Plan> sharing = Planner(problem, config, true).run())
      return sharing;
  return Planner(problem, config, false).run();
}

bool rocmlir::canBypassLds(const KernelProblem &problem, const PerfConfig &config,
                           const MatrixTraits &matrix) {
  // With more rows of its own, a workgroup's loads would overflow L1 and hold up their waves. With
  // more of the other operand, widening is a small part of the work.
  constexpr int64_t mostRows = 64, accessBits = 128;
  return problem.recipe == Recipe::Gemm && problem.chip->coalescesNeighbours &&
         !problem.scaleBlock && std::max(config.m, config.n) <= mostRows && matrix.canBeTraded &&
         matrix.storedBits < matrix.bits && matrix.contiguousAxis == 1 &&
         matrix.vector * matrix.storedBits == accessBits;
}

/// The most tiles along m that any sizes can give: each group's first row starts one.
static int64_t countRowTiles(const KernelProblem &problem, const Plan &plan) {
  int64_t started = std::min(problem.groups + 1, problem.groupedRows);
  return started + (problem.groupedRows - started) / plan.config.m;
}

int64_t rocmlir::countWorkgroups(const KernelProblem &problem, const Plan &plan) {
  return problem.groups && problem.wholeSums.empty()
             ? countRowTiles(problem, plan) * plan.tilesN * plan.config.splitK
             : plan.workgroups;
}
