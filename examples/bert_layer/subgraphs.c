// The four kernels of a BERT layer as MIGraphX cuts them, each with plain loops to check it.

#include "bert_layer.h"

#include <math.h>

/// Arguments: the input, the weight and the bias.
static Tensor linear(Graph *g, const Problem *p, int64_t columns) {
  Tensor x = argument(g, LIST(1, p->sequence, p->hidden));
  Tensor product = dot(g, x, argument(g, LIST(1, p->hidden, columns)));
  return binary(g, "add", product, argument(g, LIST(columns)));
}

static void evaluateLinear(const Problem *p, int64_t columns, float **buffers, float *out) {
  for (int64_t row = 0; row < p->sequence; ++row)
    for (int64_t column = 0; column < columns; ++column) {
      double sum = buffers[2][column];
      for (int64_t k = 0; k < p->hidden; ++k)
        sum += buffers[0][row * p->hidden + k] * buffers[1][k * columns + column];
      out[row * columns + column] = sum;
    }
}

/// The result's strides undo the transpose, so its memory is [sequence, 3 * hidden].
static void buildQkv(Graph *g, const Problem *p) {
  List heads = LIST(1, p->sequence, 3 * p->hidden / HeadSize, HeadSize);
  addResult(g, transpose(g, reshape(g, linear(g, p, 3 * p->hidden), heads), LIST(0, 2, 1, 3)));
}

static void evaluateQkv(const Problem *p, float **buffers) {
  evaluateLinear(p, 3 * p->hidden, buffers, buffers[3]);
}

static void buildAttention(Graph *g, const Problem *p) {
  int64_t heads = p->hidden / HeadSize;
  Tensor qkv = stridedArgument(g, LIST(1, 3 * heads, p->sequence, HeadSize),
                               LIST(p->sequence * 3 * p->hidden, HeadSize, 3 * p->hidden, 1));
  Tensor mask = argument(g, LIST(1, 1, 1, p->sequence));
  Tensor keys = transpose(g, slice(g, qkv, 1, heads, 2 * heads), LIST(0, 1, 3, 2));
  Tensor scores = convert(g, dot(g, slice(g, qkv, 1, 0, heads), keys), F32);
  scores = binary(g, "add", withConstant(g, "mul", scores, 0.125), convert(g, mask, F32));

  Tensor weights = unary(g, "exp", binary(g, "sub", scores, reduceRows(g, "reduce_max", scores)));
  weights = convert(g, binary(g, "div", weights, reduceRows(g, "reduce_sum", weights)), F16);
  Tensor out = dot(g, weights, slice(g, qkv, 1, 2 * heads, 3 * heads));
  addResult(g, reshape(g, transpose(g, out, LIST(0, 2, 1, 3)), LIST(1, p->sequence, p->hidden)));
}

static void evaluateAttention(const Problem *p, float **buffers) {
  for (int64_t head = 0; head < p->hidden; head += HeadSize)
    for (int64_t i = 0; i < p->sequence; ++i) {
      const float *query = buffers[0] + i * 3 * p->hidden + head;
      double total = 0, sums[HeadSize] = {0};
      for (int64_t j = 0; j < p->sequence; ++j) {
        const float *key = buffers[0] + (3 * j + 1) * p->hidden + head, *value = key + p->hidden;
        double score = 0;
        for (int d = 0; d < HeadSize; ++d)
          score += query[d] * key[d];
        double weight = exp(score * 0.125 + buffers[1][j]);
        total += weight;
        for (int d = 0; d < HeadSize; ++d)
          sums[d] += weight * value[d];
      }
      for (int d = 0; d < HeadSize; ++d)
        buffers[2][i * p->hidden + head + d] = sums[d] / total;
    }
}

/// With the residual and the statistics of the layer norm. Their sums cross workgroups, so the
/// kernel asks for zeros in them.
static void buildProjection(Graph *g, const Problem *p) {
  Tensor x = linear(g, p, p->hidden);
  x = binary(g, "add", x, argument(g, x.lengths));
  Tensor wide = convert(g, x, F32);
  addResult(g, reduceRows(g, "reduce_mean", wide));
  addResult(g, reduceRows(g, "reduce_mean", binary(g, "mul", wide, wide)));
  addResult(g, x);
}

static void evaluateProjection(const Problem *p, float **buffers) {
  evaluateLinear(p, p->hidden, buffers, buffers[6]);
  for (int64_t row = 0; row < p->sequence; ++row) {
    double sum = 0, squares = 0;
    for (int64_t i = row * p->hidden; i < (row + 1) * p->hidden; ++i) {
      double x = buffers[6][i] += buffers[3][i];
      sum += x;
      squares += x * x;
    }
    buffers[4][row] = sum / p->hidden;
    buffers[5][row] = squares / p->hidden;
  }
}

static void buildFeedForward(Graph *g, const Problem *p) {
  Tensor x = linear(g, p, 4 * p->hidden);
  Tensor gate = withConstant(g, "add", unary(g, "erf", withConstant(g, "mul", x, sqrt(0.5))), 1);
  addResult(g, withConstant(g, "mul", binary(g, "mul", x, gate), 0.5));
}

static void evaluateFeedForward(const Problem *p, float **buffers) {
  evaluateLinear(p, 4 * p->hidden, buffers, buffers[3]);
  for (float *x = buffers[3]; x != buffers[3] + p->sequence * 4 * p->hidden; ++x)
    *x *= 0.5 * (1 + erf(*x * sqrt(0.5)));
}

const Subgraph subgraphs[] = {{"qkv", buildQkv, evaluateQkv},
                              {"attention", buildAttention, evaluateAttention},
                              {"projection", buildProjection, evaluateProjection},
                              {"feed_forward", buildFeedForward, evaluateFeedForward}};
const int subgraphCount = sizeof subgraphs / sizeof *subgraphs;
