#include "Model/Model.h"

namespace rocmlir::sim {

Result<Estimate> estimateLaunch(const Dispatch &dispatch, const Options &options) {
  return fail("the cycle model is not built yet");
}

} // namespace rocmlir::sim
