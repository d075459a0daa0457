// Tunes each subgraph, checking every candidate that it times, then compiles the winner again from
// the tuning table as a later layer with the same key would.

#include "bert_layer.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

static const char usage[] = "usage: bert_layer ARCH [SEQUENCE [HIDDEN [CANDIDATES]]]\n"
                            "HIDDEN is a multiple of 64. Example: bert_layer gfx942 128 768 4";

void require(bool condition, const char *message) {
  if (condition)
    return;
  fprintf(stderr, "error: %s\n", message);
  exit(1);
}

/// The largest error as a share of the largest expected magnitude; NaN if any element is.
static double measureError(const float *got, const float *expected, int64_t count) {
  double error = 0, size = 0;
  for (int64_t i = 0; i < count; ++i) {
    if (isnan(got[i]))
      return NAN;
    error = fmax(error, fabs(got[i] - expected[i]));
    size = fmax(size, fabs(expected[i]));
  }
  return error / size;
}

/// Returns the kernel's cycles, and frees its code.
static double runAndCheck(const Subgraph *subgraph, const Problem *problem, Kernel *kernel) {
  float *expected[MaxBuffers], *got[MaxBuffers];
  for (int i = 0; i < kernel->bufferCount; ++i) {
    int64_t count = kernel->buffers[i].count;
    expected[i] = calloc(count, sizeof(float));
    got[i] = calloc(count, sizeof(float));
    for (int64_t j = 0; j < count; ++j)
      got[i][j] = expected[i][j] = (rand() % 2049 - 1024) / 1024.0f;
  }
  subgraph->evaluate(problem, expected);
  double cycles = launch(kernel, got);
  for (int i = 0; i < kernel->bufferCount; ++i) {
    require(measureError(got[i], expected[i], kernel->buffers[i].count) < 4e-3,
            "a result is wrong");
    free(expected[i]);
    free(got[i]);
  }
  free(kernel->code);
  return cycles;
}

static void tune(const Subgraph *subgraph, const Problem *problem, unsigned limit) {
  Query found = query(subgraph, problem);
  printf("%s: %u candidates for %s\n", subgraph->name, found.count, found.key);
  Kernel kernel;
  for (unsigned i = 0; i < found.count && i < limit; ++i) {
    const char *candidate = found.candidates[i].text;
    require(compile(subgraph, problem, candidate, &kernel), "a listed candidate did not compile");
    double cycles = runAndCheck(subgraph, problem, &kernel);
    printf("  %s: right, %.0f estimated cycles\n", candidate, cycles);
    recordTime(found.key, candidate, cycles);
  }
  free(found.candidates);

  require(compile(subgraph, problem, NULL, &kernel), "the winner did not compile");
  int prefilled = 0;
  for (int i = 0; i < kernel.bufferCount; ++i)
    prefilled += kernel.buffers[i].needsZeros;
  double cycles = runAndCheck(subgraph, problem, &kernel);
  printf("  winner: right, %.0f estimated cycles, %d buffers prefilled\n", cycles, prefilled);
}

int main(int argc, char **argv) {
  require(argc >= 2 && argc <= 5 && argv[1][0] != '-', usage);
  // On a GPU the two counts come from the device's properties. 0 means the chip's usual ones.
  Problem problem = {.arch = argv[1],
                     .computeUnits = 0,
                     .chiplets = 0,
                     .sequence = argc > 2 ? atoi(argv[2]) : 128,
                     .hidden = argc > 3 ? atoi(argv[3]) : 768};
  int limit = argc > 4 ? atoi(argv[4]) : 4;
  require(problem.sequence > 0 && problem.hidden > 0 && problem.hidden % HeadSize == 0 && limit > 0,
          usage);

  startCompiler();
  for (int i = 0; i < subgraphCount; ++i)
    tune(&subgraphs[i], &problem, limit);
  stopCompiler();
  return 0;
}
