// perf_config strings of every version, for both sizes of wave.

#include "rocmlir/Core/PerfConfig.h"
#include "Fuzz.h"

bool rocmlir::fuzz::tryInput(std::string_view input) {
  bool accepted = false;
  for (int waveSize : {32, 64}) {
    Result<PerfConfig> config = parsePerfConfig(input, waveSize);
    if (!isAccepted(config))
      continue;
    accepted = true;
    require(config->m > 0 && config->n > 0 && config->mPerWave > 0 && config->nPerWave > 0,
            "no tile is empty");
    Result<PerfConfig> again = parsePerfConfig(spell(*config), waveSize);
    require(again && *again == *config, "a config reads as it was spelled");
  }
  return accepted;
}
