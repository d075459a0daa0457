#include "Nearest.h"

#include "Cost.h"

#include <cmath>
#include <set>

using namespace rocmlir;

namespace {

struct Field {
  const char *name;
  int64_t PerfConfig::*member;
  /// What doubling or halving it adds to the distance.
  double weight;
};

/// The tile decides the traffic and the grid, so it is the last to change.
constexpr Field fields[] = {{"tile rows", &PerfConfig::m, 4},
                            {"tile columns", &PerfConfig::n, 4},
                            {"rows of a wave", &PerfConfig::mPerWave, 2},
                            {"columns of a wave", &PerfConfig::nPerWave, 2},
                            {"depth", &PerfConfig::k, 1},
                            {"instruction rows", &PerfConfig::atomRows, 1},
                            {"prefetch", &PerfConfig::prefetch, 1},
                            {"splitKFactor", &PerfConfig::splitK, 1},
                            {"wavesPerEU", &PerfConfig::wavesPerSimd, 0.5}};

/// Another schedule, and a 0 in place of a number, each count as one doubling.
double measureDistance(const PerfConfig &a, const PerfConfig &b) {
  double distance = a.schedule != b.schedule;
  for (const Field &field : fields) {
    auto [least, most] = std::minmax(a.*field.member, b.*field.member);
    distance += field.weight * (least ? std::log2(double(most) / double(least)) : most != 0);
  }
  return distance;
}

/// Whether any kernel for the chip could have these fields: they agree with each other, and the
/// chip has room for one copy of the tiles.
bool isSensible(const KernelProblem &problem, const PerfConfig &config) {
  const Chip &chip = *problem.chip;
  if (config.recipe != problem.recipe || config.m % config.mPerWave || config.n % config.nPerWave)
    return false;
  constexpr int64_t mostThreads = 1024, instructionRows[] = {0, 4, 16, 32, 64};
  int64_t threads = config.m / config.mPerWave * (config.n / config.nPerWave) * chip.waveSize;
  auto narrowest = [](const MatrixTraits &matrix) {
    return std::min(matrix.bits, matrix.storedBits);
  };
  int64_t operandBits = (config.m * narrowest(problem.a) + config.n * narrowest(problem.b)) *
                        config.k / problem.packing;
  return threads <= mostThreads && operandBits <= 8 * chip.ldsBytes &&
         config.mPerWave * config.nPerWave <= chip.registersPerSimd * chip.waveSize &&
         config.wavesPerSimd <= chip.wavesPerSimd &&
         llvm::is_contained(instructionRows, config.atomRows) &&
         config.atomRows <= std::max(config.mPerWave, config.nPerWave) &&
         (!config.schedule->isDirect || problem.allowsDirectCopies) &&
         (config.splitK == 1 || config.recipe != Recipe::Gemm || problem.splitKObstacle.empty());
}

/// Those with the tiles of `asked`, and then the whole tuning space for when the tiles must change.
std::vector<PerfConfig> listCandidates(const KernelProblem &problem, const PerfConfig &asked) {
  std::set<int64_t> atomRows, depths{asked.k};
  for (const KernelProblem::AtomChoice &choice : problem.firstAtoms) {
    atomRows.insert(choice.atom->unit == MmaAtom::Unit::Matrix ? choice.m : 0);
    for (int64_t depth : {asked.k, asked.k / 2, asked.k / 4})
      depths.insert(llvm::alignTo(depth, choice.k * problem.packing));
  }
  if (asked.k)
    depths.erase(0);
  std::vector<PerfConfig> candidates;
  PerfConfig config = asked;
  for (int64_t rows : atomRows) {
    config.atomRows = rows;
    for (int64_t depth : depths) {
      config.k = depth;
      for (const LoopSchedule &schedule : allSchedules()) {
        config.schedule = &schedule;
        for (int64_t waves : std::set<int64_t>{asked.wavesPerSimd, 0}) {
          config.wavesPerSimd = waves;
          candidates.push_back(config);
        }
      }
    }
  }
  llvm::append_range(candidates, rankConfigs(problem, SIZE_MAX));
  for (PerfConfig &candidate : candidates) {
    candidate.splitK = asked.recipe == Recipe::Gemm ? asked.splitK : 1;
    candidate.gridGroup = asked.gridGroup;
  }
  return candidates;
}

bool isLikelyToSpill(const KernelProblem &problem, const Plan &plan) {
  const Chip &chip = *problem.chip;
  if (plan.hasCopier())
    return estimateRegisters(problem, plan) > double(plan.registerBudget);
  return estimateRegisters(problem, plan) >
         std::min<double>(chip.registersPerWave, chip.registersPerSimd / double(plan.wavesPerSimd));
}

} // namespace

std::optional<PerfConfig> rocmlir::findNearest(const KernelProblem &problem,
                                               const PerfConfig &asked) {
  if (!isSensible(problem, asked))
    return std::nullopt;
  // A winner did not spill, so a plan that does is further from it than any that does not.
  std::optional<std::tuple<bool, double, double, PerfConfig>> best;
  for (const PerfConfig &candidate : listCandidates(problem, asked)) {
    if (Result<Plan> plan = makePlan(problem, candidate)) {
      std::tuple merit{isLikelyToSpill(problem, *plan), measureDistance(asked, candidate),
                       estimateCycles(problem, *plan), candidate};
      best = std::min(best.value_or(merit), merit);
    }
  }
  return best ? std::optional(std::get<PerfConfig>(*best)) : std::nullopt;
}

std::string rocmlir::describeChanges(const PerfConfig &asked, const PerfConfig &nearest) {
  std::vector<std::string> changes;
  auto compare = [&](const char *name, int64_t given, int64_t taken) {
    if (given != taken)
      changes.push_back(llvm::formatv("{} {} for {}", name, taken, given));
  };
  for (const Field &field : fields)
    compare(field.name, asked.*field.member, nearest.*field.member);
  compare("schedule", asked.schedule->version, nearest.schedule->version);
  return llvm::join(changes, ", ");
}
