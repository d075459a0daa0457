// A small graph compiler's view of the library: it builds the subgraphs of one BERT layer, lists
// the candidates of each, compiles and runs them, and keeps the fastest.

#ifndef BERT_LAYER_H
#define BERT_LAYER_H

#include "mlir-c/Dialect/MIGraphX.h"
#include "mlir-c/Dialect/Rock.h"

enum { MaxRank = 4, MaxBuffers = 8, HeadSize = 64 };

typedef struct {
  const char *arch;
  int64_t computeUnits, chiplets;
  int64_t sequence, hidden;
} Problem;

// graph.c: writing a function of migraphx ops.

/// Lengths, or any other short list. Write one as `LIST(2, 3)`.
typedef struct {
  int size;
  int64_t at[MaxRank];
} List;
#define LIST(...) ((List){sizeof((int64_t[]){__VA_ARGS__}) / sizeof(int64_t), {__VA_ARGS__}})

typedef enum { F16 = 1, F32 = 2 } Element;

typedef struct {
  MlirValue value;
  Element element;
  List lengths, strides;
} Tensor;

typedef struct {
  MlirContext context;
  MlirBlock body;
  /// The kernel's buffers: the function's arguments, then its results.
  Tensor buffers[MaxBuffers];
  int arguments, results;
} Graph;

Tensor argument(Graph *g, List lengths);
Tensor stridedArgument(Graph *g, List lengths, List strides);
Tensor unary(Graph *g, const char *name, Tensor x);
/// `y` is broadcast to the lengths of `x`.
Tensor binary(Graph *g, const char *name, Tensor x, Tensor y);
Tensor withConstant(Graph *g, const char *name, Tensor x, double y);
Tensor dot(Graph *g, Tensor a, Tensor b);
Tensor convert(Graph *g, Tensor x, Element element);
Tensor reduceRows(Graph *g, const char *name, Tensor x);
Tensor reshape(Graph *g, Tensor x, List lengths);
Tensor transpose(Graph *g, Tensor x, List order);
Tensor slice(Graph *g, Tensor x, int axis, int64_t start, int64_t end);
void addResult(Graph *g, Tensor x);
/// Ends the body and hands it to a new kernel function of `module`.
void finishFunction(Graph *g, MlirModule module, const char *name, const Problem *problem);
int64_t countElements(List lengths);

// subgraphs.c: what the layer is cut into.

typedef struct {
  const char *name;
  void (*build)(Graph *g, const Problem *problem);
  /// Reads the arguments and writes the results, in memory order.
  void (*evaluate)(const Problem *problem, float **buffers);
} Subgraph;

extern const Subgraph subgraphs[];
extern const int subgraphCount;

// compile.c: the calls that a graph compiler makes.

typedef struct {
  char text[ROCMLIR_TUNING_PARAM_STRING_BUFSZ + 1];
} Candidate;

typedef struct {
  char key[ROCMLIR_TUNING_KEY_BUFSZ];
  Candidate *candidates;
  unsigned count;
} Query;

typedef struct {
  Element element;
  int64_t count;
  bool isResult, needsZeros;
} Buffer;

typedef struct {
  const char *name;
  char *code;
  size_t codeSize;
  uint32_t workgroupSize, workgroups;
  Buffer buffers[MaxBuffers];
  int bufferCount;
} Kernel;

void startCompiler(void);
void stopCompiler(void);
/// The caller frees `candidates`.
Query query(const Subgraph *subgraph, const Problem *problem);
/// With a null `candidate`, uses the best one recorded for the subgraph's key. Returns false if
/// the candidate does not apply. The caller frees `code`.
bool compile(const Subgraph *subgraph, const Problem *problem, const char *candidate,
             Kernel *kernel);
void recordTime(const char *key, const char *candidate, float time);

// launch.c

/// Runs the kernel on the simulator, replaces the results in `buffers` and returns its cycles.
double launch(const Kernel *kernel, float **buffers);

/// Ends the program with a message unless `condition` holds.
void require(bool condition, const char *message);

#endif // BERT_LAYER_H
