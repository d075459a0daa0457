#include "Loops.h"

#include "LoopWriter.h"
#include "PlainReductions.h"

#include "lib/Compiler/Common/KernelInfo.h"
#include "lib/Compiler/Common/Remarks.h"
#include "lib/Compiler/Common/Steps.h"
#include "mlir/Rock/TileOps.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;
using namespace rocmlir;

namespace {

/// Outputs of one shape share their workgroups, and so their tables.
struct Job {
  SmallVector<rock::OutputOp> outputs;
  LoopPlan plan;
};

std::vector<Job> planJobs(func::FuncOp kernel, const Chip &chip) {
  std::vector<Job> jobs;
  for (auto output : kernel.getOps<rock::OutputOp>()) {
    auto job = llvm::find_if(jobs, [&](Job &other) {
      return shapeOf(other.outputs.front().getValue()) == shapeOf(output.getValue());
    });
    (job == jobs.end() ? jobs.emplace_back() : *job).outputs.push_back(output);
  }
  for (Job &job : jobs)
    job.plan = planLoops(job.outputs, chip);
  return jobs;
}

void writeJobs(func::FuncOp kernel, ArrayRef<Job> jobs, const Chip &chip) {
  auto b = ImplicitLocOpBuilder::atBlockTerminator(kernel.getLoc(), &kernel.front());
  Type i32 = b.getI32Type();
  Value number = convertElements(b, rock::WorkgroupIdOp::create(b, b.getIndexType()), i32);
  if (jobs.size() == 1)
    return writeLoops(b, jobs.front().outputs, jobs.front().plan, chip, number);
  for (const auto &[outputs, plan] : jobs) {
    Value count = makeInteger(b, i32, llvm::product_of(plan.tiles));
    auto branch =
        scf::IfOp::create(b, arith::CmpIOp::create(b, arith::CmpIPredicate::ult, number, count));
    writeLoops(ImplicitLocOpBuilder::atBlockTerminator(b.getLoc(), branch.thenBlock()), outputs,
               plan, chip, number);
    number = arith::SubIOp::create(b, number, count);
  }
}

} // namespace

LogicalResult rocmlir::lowerToLoops(func::FuncOp kernel, StringRef reason) {
  // Tuning queries come here outside any pass.
  kernel.getContext()->loadDialect<gpu::GPUDialect, scf::SCFDialect, vector::VectorDialect>();
  FailureOr<Target> target = getTarget(kernel);
  if (failed(target) || failed(expandToPlainReductions(kernel)))
    return failure();
  std::vector<Job> jobs = planJobs(kernel, *target->chip);
  remarkFallback(
      kernel, "loops",
      "no recipe takes the kernel, so it runs as plain loops without the matrix unit: {}", reason);
  int64_t workgroups = 0, ops = 0;
  double steps = 0;
  for (const auto &[outputs, plan] : jobs) {
    workgroups += llvm::product_of(plan.tiles);
    ops += plan.ops;
    steps += plan.steps *
             double(llvm::divideCeil(llvm::product_of(plan.tiles), target->chip->computeUnits));
    remarkChoice(
        kernel, "loops",
        "{} workgroups of {} threads, each with a tile of {:$[x]} and {} tables in {} bytes "
        "of LDS; about {:F0} instructions a thread",
        llvm::product_of(plan.tiles), loopThreads, llvm::iterator_range(plan.tile),
        plan.tables.size(), plan.ldsBytes, plan.steps);
  }
  if (ops > mostLoopOps)
    return emitError(kernel.getLoc()) << "as plain loops the kernel would have more than "
                                      << mostLoopOps << " ops, and no recipe takes it: " << reason;
  if (workgroups > mostLoopWorkgroups)
    return emitError(kernel.getLoc(),
                     "the problem is too large: no grid of at most 2^32 threads covers it");
  // To its user, such a kernel would be a hung device.
  constexpr double stepsOfHours = 0x1p44;
  if (steps > stepsOfHours)
    return emitError(kernel.getLoc())
           << "as plain loops the kernel would run for hours, and no recipe takes it: " << reason;

  writeJobs(kernel, jobs, *target->chip);
  for (auto output : llvm::make_early_inc_range(kernel.getOps<rock::OutputOp>()))
    output.erase();
  cleanUp(kernel);
  Builder builder(kernel);
  kernel->setAttr(blockSizeAttrName, builder.getI32IntegerAttr(loopThreads));
  kernel->setAttr(gridSizeAttrName, builder.getI32IntegerAttr(int32_t(workgroups)));
  // Loops have nothing to tune, so all share one key, which no recipe's kernel has.
  kernel->setAttr(problemAttrName, builder.getStringAttr("-loops true"));
  return success();
}
