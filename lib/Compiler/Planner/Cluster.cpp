#include "Cluster.h"

#include "rocmlir/Support/Try.h"

using namespace rocmlir;

static Status share(Staging &staging, int64_t sharers, int64_t distance) {
  if (sharers == 1)
    return ok();
  if (!staging.slots)
    return fail("a cluster can share only an operand that a copier brings");
  // A share starts where the swizzle's pattern does.
  constexpr int64_t pattern = 8;
  if (int64_t lines = staging.shape[1 - staging.ldsAxis]; lines % (sharers * pattern))
    return fail("the ", lines, " lines of a tile do not make ", sharers, " shares of whole eights");
  staging.sharers = sharers;
  staging.sharerDistance = distance;
  return ok();
}

Status rocmlir::planCluster(const KernelProblem &problem, Plan &plan) {
  const PerfConfig &config = plan.config;
  const Chip &chip = *problem.chip;
  if (config.clusterSize() == 1)
    return ok();
  if (config.clusterSize() > chip.largestCluster)
    return fail("its cluster has ", config.clusterSize(), " workgroups, and ", chip.name.str(),
                " allows ", chip.largestCluster);
  if (!problem.sizes.empty())
    return fail("a cluster needs a grid of tiles that is known in advance");
  // Within a cluster, workgroups count along m first.
  ProductPlan &product = plan.products.front();
  ROCMLIR_TRY(share(plan.isSwapped ? product.a : product.b, config.clusterM, 1));
  return share(plan.isSwapped ? product.b : product.a, config.clusterN, config.clusterM);
}

int64_t rocmlir::countUsableUnits(const KernelProblem &problem, const PerfConfig &config) {
  // Units come in pairs, and a cluster stays within a group, whose size differs from card to card.
  int64_t size = config.clusterSize(),
          lost = size > 2 ? problem.computeUnits / problem.chip->unitsInGroup * (size - 1) / 2 : 0;
  return std::max(size, (problem.computeUnits - lost) / size * size);
}
