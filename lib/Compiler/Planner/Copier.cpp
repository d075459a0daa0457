#include "Copier.h"

#include "Cluster.h"

#include "rocmlir/Support/Try.h"

using namespace rocmlir;

/// For the signals of all rings, and the gaps that aligning those may leave.
static constexpr int64_t bytesBesideRings = 1024;

bool rocmlir::suitsCopier(const KernelProblem &problem) {
  return !problem.forcedSchedule && problem.b.isBox &&
         (problem.recipe == Recipe::Gemm ? problem.a : problem.values).isBox;
}

Status rocmlir::checkCopier(const KernelProblem &problem, int64_t threads) {
  const Chip &chip = *problem.chip;
  constexpr int64_t mostThreads = 1024;
  if (!chip.boxCopy)
    return fail("a copier needs an instruction that copies boxes, which ", chip.name.str(),
                " lacks");
  if (problem.groups)
    return fail("a grouped GEMM cannot have a copier");
  if (threads + chip.boxCopy->copierWaves * chip.waveSize > mostThreads)
    return fail("it leaves no threads for the copier");
  return ok();
}

std::optional<SharedLayout> rocmlir::findSentPanel(const CopyAtom &atom, Point tile, int bits) {
  int64_t width = std::min(powerOfTwoPart(tile[1]), atom.longestLine * 8 / bits);
  if (bits < 8 || bits > 32 || width * bits < atom.shortestLine * 8)
    return std::nullopt;
  return Staging{.shape = {tile[0], width}, .bits = bits, .isReadByMma = true}.sharedLayout();
}

int64_t rocmlir::countSendBuffers(const SharedLayout &panel, Point tile, int bits,
                                  int64_t ldsBytes) {
  int64_t panels = tile[1] / panel.panel,
          buffers = std::clamp<int64_t>(ldsBytes / (panel.elements() * bits / 8), 0, panels);
  while (buffers && panels % buffers)
    --buffers;
  return buffers;
}

std::optional<Staging> rocmlir::stageInput(const CopyAtom &atom, Point tile, int bits,
                                           int64_t slots) {
  // A single line has no swizzle, and so its parts must be the longest that there are.
  bool isLine = tile[0] == 1;
  if (!llvm::is_contained({8, 16, 32}, bits) ||
      tile[1] * bits % (8 * (isLine ? atom.longestLine : atom.shortestLine)))
    return std::nullopt;
  return Staging{.shape = tile, .bits = bits, .isReadByMma = !isLine, .slots = slots};
}

int64_t rocmlir::countInputSlots(const PerfConfig &config) {
  return config.recipe == Recipe::Gemm ? 1 : config.countBuffers();
}

namespace {

class CopierPlanner {
public:
  CopierPlanner(const KernelProblem &problem, Plan &plan)
      : problem(problem), chip(*problem.chip), atom(*chip.boxCopy), plan(plan),
        groups(plan.threads / chip.waveSize / chip.simdsPerUnit) {}

  void shareRegisters() {
    // What ptxas needs beside the counted ones, and an epilogue for the matrix that it reads.
    constexpr int64_t uncounted = 16, mostResident = 4;
    int64_t wanted =
        plan.registers.least() + uncounted +
        (problem.epilogueReadsMatrix && !plan.copiesMatrices ? plan.registers.sums / 2 : 0);
    int64_t &resident = plan.residentWorkgroups = mostResident;
    if (problem.sizes.empty())
      resident = std::min(resident, llvm::divideCeilSigned(plan.workgroups, problem.computeUnits));
    if (plan.config.wavesPerSimd)
      resident = std::clamp<int64_t>(plan.config.wavesPerSimd / groups, 1, mostResident);
    auto fits = [&] {
      return countLds(resident) >= plan.ldsBytes &&
             countAtLaunch(resident) >= countForOneProduct() &&
             countTraded(resident) >= (plan.config.wavesPerSimd ? plan.registers.least() : wanted);
    };
    while (resident > 1 && !fits())
      --resident;
    plan.wavesPerSimd = resident * groups;
    plan.registerBudget = plan.launchRegisters = countAtLaunch(resident);
    // A kernel that trades holds all the registers that it may, and so keeps the next one out.
    if (wanted + uncounted > plan.launchRegisters || plan.ldsBytes > countLds(2))
      plan.registerBudget = std::max(countTraded(resident), plan.launchRegisters);
  }

  /// ptxas refuses an instruction that does not fit in the registers that a lane starts with.
  int64_t countForOneProduct() const {
    constexpr int64_t besideSums = 32;
    int64_t most = 0;
    for (const ProductPlan &product : plan.products) {
      int64_t sums = product.tiling.m * product.tiling.n / plan.threads / product.steps()[0];
      most = std::max(most, product.atom->longestSum ? ProductPlan::countShortSums(sums) : sums);
    }
    return most + besideSums;
  }

  /// The rings of a workgroup that stays are never free, so its epilogue needs LDS of its own.
  bool tryToPersist() {
    int64_t started = plan.residentWorkgroups * countUsableUnits(problem, plan.config);
    // Under a causal mask tiles differ in length, and the hardware deals them out better.
    if (plan.workgroups <= started || plan.workgroups > INT32_MAX / 2 || !problem.sizes.empty() ||
        problem.isCausal || problem.reducesResult)
      return false;
    int64_t bytes = plan.ldsBytes, most = countLds(plan.residentWorkgroups);
    auto leavesRoom = [&](int64_t taken) {
      return taken <= most && (fitSends(most - taken) || !fitSends(chip.ldsBytes));
    };
    if (!leavesRoom(bytes))
      return false;
    if (std::optional<Staging> &queries = plan.queriesInLds;
        queries && queries->slots && leavesRoom(bytes + queries->bytes())) {
      ++queries->slots;
      bytes += queries->bytes();
    }
    plan.persistentWorkgroups = started;
    plan.stagesStores = false;
    plan.sendBytes = fitSends(most - bytes);
    plan.ldsBytes = bytes + plan.sendBytes;
    return true;
  }

  /// How much of `room` the result's panels can use.
  int64_t fitSends(int64_t room) const {
    const MmaTiling &tiling = plan.products.back().tiling;
    Point tile{tiling.m, tiling.n};
    int bits = problem.output.bits;
    std::optional<SharedLayout> panel = findSentPanel(atom, tile, bits);
    if (!panel || tiling.issuersN > 1 || plan.config.splitK > 1 ||
        problem.output.vector * bits < atom.grain * 8)
      return 0;
    return countSendBuffers(*panel, tile, bits, room) * panel->elements() * bits / 8;
  }

private:
  int64_t countLds(int64_t resident) const {
    return (chip.ldsBytes + chip.reservedLdsBytes) / resident - chip.reservedLdsBytes;
  }

  int64_t countAtLaunch(int64_t resident) const {
    return std::min<int64_t>(
        chip.registersPerWave,
        llvm::alignDown(chip.registersPerSimd / resident / (groups + 1), grain));
  }

  int64_t countTraded(int64_t resident) const {
    int64_t all = countAtLaunch(resident) * (groups + 1) - atom.copierRegisters;
    return llvm::alignDown(std::min<int64_t>(all / groups, chip.registersPerWave), grain);
  }

  /// Of a lane's registers.
  static constexpr int64_t grain = 8;

  const KernelProblem &problem;
  const Chip &chip;
  const CopyAtom &atom;
  Plan &plan;
  /// The waves that compute on each SIMD.
  int64_t groups;
};

} // namespace

/// With a reserve, and what the reductions of rows load.
static int64_t countInputRegisters(const KernelProblem &problem, const Plan &plan) {
  constexpr int64_t reserve = 32, forReduction = 12;
  // A lane has two of each 16 rows of its wave.
  int64_t count = reserve + problem.rowReductions * forReduction,
          rows = std::max<int64_t>(plan.config.mPerWave / 8, 1);
  for (auto [bits, isMatrix] : problem.fusedInputs)
    count += plan.registers.sums / (isMatrix ? 1 : rows) * std::max(bits, 16) / 32;
  return count;
}

static void makeRoomForInputs(const KernelProblem &problem, Plan &plan, bool withMatrices) {
  const PerfConfig &config = plan.config;
  for (auto [bits, isMatrix] : problem.fusedInputs) {
    std::optional<Staging> ring = stageInput(
        *problem.chip->boxCopy, {isMatrix ? config.m : 1, config.n}, bits, countInputSlots(config));
    if (!ring || (isMatrix && !withMatrices))
      continue;
    plan.inputBytes += ring->slots * ring->bytes();
    plan.copiesMatrices |= isMatrix;
    // It no longer waits in registers; see countRegisters.
    if (config.recipe == Recipe::Attention)
      plan.registers.scores -= config.m * config.n / plan.threads * 3 / 4;
  }
}

static Status shareOutLds(const KernelProblem &problem, Plan &plan) {
  // The rings are in use from the start, so reductions of inputs cannot borrow their place.
  constexpr int64_t forReducedRow = 16;
  int64_t rings = plan.ldsBytes;
  plan.ldsBytes +=
      bytesBesideRings + plan.inputBytes + problem.rowReductions * plan.config.m * forReducedRow;
  if (plan.ldsBytes > problem.chip->ldsBytes)
    return fail("it leaves no LDS for the signals of its rings");
  CopierPlanner planner(problem, plan);
  planner.shareRegisters();
  if (planner.countForOneProduct() > plan.launchRegisters)
    return fail("its instruction needs more than the ", plan.launchRegisters,
                " registers that a lane starts with");
  if (!planner.tryToPersist())
    plan.sendBytes = planner.fitSends(problem.reducesResult ? 0 : rings);
  return ok();
}

Status rocmlir::planCopier(const KernelProblem &problem, Plan &plan) {
  if (!plan.products.front().isAsync())
    return fail("a copier needs asynchronous products");
  if (problem.fusedInputs.empty() || plan.config.splitK > 1)
    return shareOutLds(problem, plan);
  const Plan start = plan;
  ROCMLIR_TRY(shareOutLds(problem, plan));
  // Loads that start before the only product of a workgroup cost nothing, if registers hold them.
  plan.holdsInputs =
      problem.recipe == Recipe::Gemm && !plan.persistentWorkgroups &&
      plan.registers.least() + countInputRegisters(problem, plan) <= plan.registerBudget;
  if (plan.holdsInputs)
    return ok();
  // The inputs get only such LDS as nothing more important wants.
  auto listMerits = [](const Plan &each) {
    return std::array{each.residentWorkgroups, int64_t(each.persistentWorkgroups > 0),
                      int64_t(each.sendBytes > 0),
                      each.queriesInLds ? each.queriesInLds->slots : 0};
  };
  for (bool withMatrices : {true, false}) {
    Plan fuller = start;
    makeRoomForInputs(problem, fuller, withMatrices);
    if (shareOutLds(problem, fuller) &&
        (fuller.residentWorkgroups > plan.residentWorkgroups ||
         std::ranges::equal(listMerits(fuller), listMerits(plan), std::greater_equal()))) {
      plan = std::move(fuller);
      break;
    }
  }
  return ok();
}
