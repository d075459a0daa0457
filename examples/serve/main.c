// serve MODEL.rpk [ID,ID,...]...
//
// Lists a model's inputs and outputs, then sends each list of token ids as a request. The model
// must take one flat array of ids and give f32 first.

#include <inttypes.h>
#include <mlir-c/RocmlirRuntime.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { mostIds = 512, mostAxes = 8 };

static void printPorts(const char *side, const RocmlirPort *ports, size_t count) {
  for (const RocmlirPort *port = ports; port < ports + count; ++port) {
    printf("%s %s: %s", side, port->name, port->elementType);
    for (const RocmlirAxis *axis = port->axes; axis < port->axes + port->rank; ++axis)
      if (*axis->name)
        printf(" [%s, %" PRId64 " to %" PRId64 "]", axis->name, axis->least, axis->most);
      else
        printf(" [%" PRId64 "]", axis->least);
    puts("");
  }
}

static bool serve(RocmlirModel *model, const RocmlirPort *in, const RocmlirPort *out, char *text) {
  int32_t ids[mostIds];
  int64_t length = 0, shape[mostAxes], count = 1;
  for (char *id = strtok(text, ","); id && length < mostIds; id = strtok(NULL, ","))
    ids[length++] = atoi(id);
  RocmlirTensor input = {in->name, "i32", 1, &length, ids, true};
  if (!rocmlirModelGetOutputShape(model, &input, 1, out->name, shape))
    return false;

  for (size_t axis = 0; axis < out->rank; ++axis)
    count *= shape[axis];
  float *values = malloc(count * sizeof(float));
  RocmlirTensor output = {out->name, "f32", out->rank, shape, values, true};
  bool hasRun = rocmlirModelRun(model, &input, 1, &output, 1, NULL);
  for (int64_t i = 0; hasRun && i < count; ++i)
    printf("%g%c", values[i], i + 1 < count ? ' ' : '\n');
  free(values);
  return hasRun;
}

int main(int argc, char **argv) {
  RocmlirModel *model = argc > 1 ? rocmlirModelLoad(argv[1], -1) : NULL;
  if (!model) {
    fprintf(stderr, "%s\n", argc > 1 ? rocmlirModelGetError() : "usage: serve MODEL.rpk [IDS]...");
    return 1;
  }
  size_t inputCount = 0, outputCount = 0;
  const RocmlirPort *inputs = rocmlirModelGetInputs(model, &inputCount);
  const RocmlirPort *outputs = rocmlirModelGetOutputs(model, &outputCount);
  printPorts("input", inputs, inputCount);
  printPorts("output", outputs, outputCount);
  for (int i = 2; i < argc && inputCount && outputCount && outputs->rank <= mostAxes; ++i)
    if (!serve(model, inputs, outputs, argv[i]))
      printf("refused: %s\n", rocmlirModelGetError());
  bool isClean = rocmlirModelWait(model);
  rocmlirModelDestroy(model);
  return !isClean;
}
