#include "Demand.h"

#include "AttentionPlan.h"

#include <cmath>
#include <numeric>

using namespace rocmlir;

namespace {

class Counter {
public:
  Counter(const KernelProblem &problem, const Plan &plan, const CostWeights &weights)
      : problem(problem), chip(*problem.chip), costs(chip.costs), weights(weights), plan(plan),
        config(plan.config) {}

  Demand count() {
    const ProductPlan &first = plan.products.front();
    addProduct(first, plan.isSwapped ? problem.b : problem.a,
               plan.isSwapped ? problem.a : problem.b);
    if (problem.recipe == Recipe::Attention)
      addAttention();
    else if (problem.scaleBlock)
      addScales(first);
    // With one buffer, its reads and its writes each need a barrier.
    step.barriers += config.countBuffers() > 1 && !first.hasTwoPhases ? 1 : 2;
    return step;
  }

private:
  void addLdsReads(double bytes, int ldsAxis) {
    step.lds += bytes * costs.ldsRead;
    // A read across the rows moves half as much.
    step.memoryCount += bytes / plan.threads / (ldsAxis ? 16 : 8);
  }

  /// The bytes of whole cache lines over those that are wanted of them.
  /// A row that may start anywhere within a line reaches into one more.
  double countLineWaste(double rowBytes, double alignment = INFINITY) const {
    return std::max(std::ceil(rowBytes / costs.lineBytes) * costs.lineBytes,
                    rowBytes + costs.lineBytes - alignment) /
           rowBytes;
  }

  void addTraffic(const Staging &staging, const MatrixTraits &matrix, int64_t vector) {
    double bytes =
        double(staging.bytes()) / staging.stepsAtOnce * staging.storedBits / staging.bits;
    step.operandBytes += bytes;
    // Attention's keys and values are whole rows, which follow each other. An access of less than a
    // dword costs a whole one.
    double waste = problem.recipe == Recipe::Gemm
                       ? countLineWaste(staging.shape[staging.copy.axis] * staging.storedBits / 8.0,
                                        matrix.lineAlignment)
                       : 1;
    step.sharedBytes += staging.sharers > 1 ? bytes : 0;
    bytes /= std::pow(staging.sharers, weights.sharingPower);
    step.traffic += bytes * std::max(std::pow(waste, staging.slots ? weights.boxLinePower
                                                                   : weights.partialLinePower),
                                     32.0 / (vector * staging.storedBits));
    // The lines of a packed operand's scales have left L1 by the next iteration.
    if (matrix.storedBits < matrix.bits)
      step.traffic += matrix.sideLines * staging.shape[0] * costs.lineBytes;
  }

  /// From global memory to the registers of `readers` issuers, or to a matrix instruction.
  void addOperand(const Staging &staging, const MatrixTraits &matrix, double readers) {
    int64_t total = staging.shape[0] * staging.shape[1];
    if (!total)
      return;
    if (staging.slots) {
      addTraffic(staging, matrix, matrix.vector);
      step.lds += double(staging.bytes()) * (1 + readers) * costs.ldsRead;
      double bytes = double(staging.sharedLayout().panel * staging.bits) / 8;
      step.boxLines += double(staging.bytes()) / double(staging.sharers) / costs.lineBytes *
                       countLineWaste(bytes, double(matrix.lineAlignment));
      return;
    }
    CopyShape block = staging.directVector ? CopyShape{.vector = staging.directVector}
                                           : staging.copy.fitTo(staging.shape, plan.threads);
    // Threads that the tile cannot be shared out among repeat the work of others.
    double elements = double(total) / std::gcd(plan.threads, total / (block.vector * block.across));
    elements /= staging.stepsAtOnce;
    double bytes = double(staging.bytes()) / staging.stepsAtOnce, loads = elements / block.vector;
    addTraffic(staging, matrix, block.vector);
    // Neighbouring lanes fill one panel, and so reach into that many more cache lines.
    if (int64_t panel = staging.isReadByMma ? staging.sharedLayout().panel : INT64_MAX;
        panel < staging.shape[staging.ldsAxis])
      loads *=
          std::pow(costs.lineBytes * 8 / double(panel * staging.bits), weights.narrowPanelPower);
    step.stagesInRegisters |= !staging.directVector && staging.stepsAtOnce == 1;
    if (matrix.storedBits < matrix.bits) {
      constexpr double inHardware = 1, inSoftware = 4;
      step.vector +=
          elements * chip.aluCycles *
          (llvm::is_contained(chip.widenedTypes, matrix.storedType) ? inHardware : inSoftware);
    }
    // A direct copy sets its address and goes. Packed weights pass the LDS's crossbar dword by
    // dword.
    constexpr double forDirectCopy = 2, dwordsInAccess = 4;
    if (staging.bypassesLds) {
      step.lds += bytes * staging.storedBits / staging.bits * (costs.ldsRead + costs.ldsWrite);
      step.memoryCount += (forDirectCopy + dwordsInAccess) * loads;
      return;
    }
    if (staging.directVector) {
      step.lds += bytes * costs.ldsRead;
      step.memoryCount += forDirectCopy * loads;
    } else {
      double written = std::min<double>(128.0 / staging.bits,
                                        staging.copy.across > 1 ? block.across : block.vector);
      step.lds += elements * plan.threads * staging.bits / 8 * costs.ldsWrite;
      step.memoryCount += weights.loadInstructions * loads + elements / written;
    }
    // One instruction transposes two elements.
    if (staging.copy.across > 1 && staging.bits < 32)
      step.vector += elements / 2 * chip.aluCycles;
    if (staging.isReadByMma)
      step.lds += bytes * readers * costs.ldsRead;
    else
      addLdsReads(bytes * readers, staging.ldsAxis);
  }

  void addProduct(const ProductPlan &product, const MatrixTraits &a, const MatrixTraits &b) {
    const MmaTiling &tiling = product.tiling;
    auto [stepsM, stepsN, stepsK] = product.steps();
    double count = double(stepsM * stepsN * stepsK * product.slices);
    step.matrix += count * product.atom->cycles;
    if (product.atom->longestSum)
      step.vector += double(plan.registers.sums * chip.aluCycles);
    // An instruction that reads LDS itself takes a wave's whole width, and keeps nothing of B.
    bool readsLds = product.atom->source == MmaAtom::Source::Lds;
    step.matrixCount += readsLds ? count / stepsN : count;
    addOperand(product.a, a, tiling.issuersN);
    double shares = &product == &plan.products.back() ? countKeyShares(plan) : 1;
    addOperand(product.b, b, tiling.issuersM * (readsLds ? stepsM : 1) / shares);
  }

  void addScales(const ProductPlan &product) {
    addOperand(product.scalesOfA, problem.scalesOfA, product.tiling.issuersN);
    addOperand(product.scalesOfB, problem.scalesOfB, product.tiling.issuersM);
    if (product.atom->scaleBlock)
      return;
    // The two scales are multiplied for each sum, unless a whole block of columns has the same.
    bool columnsShareScale = !product.scalesOfB.bytes() && llvm::isPowerOf2_64(product.tiling.n);
    step.vector +=
        plan.registers.sums * product.slices * (columnsShareScale ? 1.125 : 2) * chip.aluCycles;
  }

  void addAttention() {
    const ProductPlan &first = plan.products.front(), &second = plan.products.back();
    // Streamed queries make the scores a loop of their own.
    if (plan.streamsQueries)
      for (double *part : {&step.matrix, &step.vector, &step.matrixCount, &step.memoryCount,
                           &step.lds, &step.operandBytes, &step.traffic})
        *part *= llvm::divideCeil(problem.k, first.k());
    addProduct(second, {}, problem.values);
    if (plan.queriesInLds)
      step.lds += double(plan.queriesInLds->bytes()) * costs.ldsRead;
    if (plan.sharesKeys)
      addLdsReads(
          double(config.n * second.tiling.n * second.tiling.issuersM * problem.values.bits) / 8, 0);
    // Each wave loads the bias of its own scores.
    step.biasBytes = config.m * config.n * problem.scoreBits / 8.0;
    if (problem.scoreBits)
      step.traffic += step.biasBytes * countLineWaste(config.nPerWave * problem.scoreBits / 8.0);

    // The softmax takes over the last of the fused ops, which is usually a scale.
    constexpr double softmaxInstructions = 3;
    double scores = double(config.m * config.n) / plan.threads;
    double instructions =
        scores * (std::max<int64_t>(problem.scoreOps - 1, 0) + problem.scoreReads +
                  (problem.hasSoftmax ? softmaxInstructions : 1));
    if (prefersSumsByProduct(problem, plan)) {
      double count = double(second.steps()[0] * second.steps()[2] * second.slices);
      instructions -= scores;
      step.matrix += count * second.atom->cycles;
      step.matrixCount += count;
    }
    if (problem.hasSoftmax) {
      // A row's maximum is shuffled between its lanes, and compared with the last.
      constexpr double forRow = 12;
      instructions += forRow * first.steps()[0] * first.atom->shape.c.registers.countAlong(0);
      step.vector += scores * chip.transcendentalCycles;
    }
    // Waves that split the output exchange maxima and weights, and rescale in every iteration.
    if (second.tiling.issuersN > 1) {
      step.barriers += weights.splitKeysBarriers;
      instructions += problem.hasSoftmax * plan.registers.sums;
    }
    step.vector += instructions * chip.aluCycles;
  }

  const KernelProblem &problem;
  const Chip &chip;
  const ChipCosts &costs;
  const CostWeights &weights;
  const Plan &plan;
  const PerfConfig &config;
  Demand step;
};

} // namespace

Demand rocmlir::countDemand(const KernelProblem &problem, const Plan &plan,
                            const CostWeights &weights) {
  return Counter(problem, plan, weights).count();
}
