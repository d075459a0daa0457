// The functions whose form in version 4 or 7 of the interface is not that of version 5.

#include "Pipelines.h"

bool rocmlirAddBackendPipelineV4(MlirPassManager pm, const char *arch) {
  MlirMIGraphXBackendOptions options{.arch = arch, .optLevel = 3};
  return mlirMIGraphXAddBackendPipeline(pm, &options);
}

void rocmlirGetKernelAttrsV4(MlirModule module, uint32_t *attrs) {
  uint32_t withCluster[3];
  mlirGetKernelAttrs(module, withCluster);
  std::copy_n(withCluster, 2, attrs);
}

bool rocmlirAddBackendPipelineV7(MlirPassManager pm, const RocmlirBackendOptionsV7 *options) {
  if (!options)
    return mlirMIGraphXAddBackendPipeline(pm, nullptr);
  MlirMIGraphXBackendOptions common{options->arch, options->perfConfig, options->optLevel};
  return rocmlir::addOneLaunchPipeline(pm, &common, options->maxLiveValuesPerBlock);
}
