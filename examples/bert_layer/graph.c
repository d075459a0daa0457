// Builds migraphx ops through the stock MLIR C API, with every result type given.

#include "bert_layer.h"

#include "mlir-c/BuiltinAttributes.h"
#include "mlir-c/BuiltinTypes.h"

#include <stdio.h>

static MlirStringRef text(const char *string) { return mlirStringRefCreateFromCString(string); }

static MlirNamedAttribute named(Graph *g, const char *name, MlirAttribute value) {
  return mlirNamedAttributeGet(mlirIdentifierGet(g->context, text(name)), value);
}

static MlirAttribute integer(Graph *g, int64_t value) {
  return mlirIntegerAttrGet(mlirIntegerTypeGet(g->context, 64), value);
}

static MlirNamedAttribute namedList(Graph *g, const char *name, List list) {
  MlirAttribute entries[MaxRank];
  for (int i = 0; i < list.size; ++i)
    entries[i] = integer(g, list.at[i]);
  return named(g, name, mlirArrayAttrGet(g->context, list.size, entries));
}

static MlirType scalarType(Graph *g, Element element) {
  return element == F16 ? mlirF16TypeGet(g->context) : mlirF32TypeGet(g->context);
}

static MlirType typeOf(Graph *g, Tensor x) {
  return rocmlirMIXRShapedTypeGet(x.lengths.size, x.lengths.at, x.strides.at,
                                  scalarType(g, x.element));
}

static Tensor rowMajor(Element element, List lengths) {
  Tensor x = {.element = element, .lengths = lengths, .strides = lengths};
  for (int64_t axis = lengths.size - 1, stride = 1; axis >= 0; stride *= lengths.at[axis--])
    x.strides.at[axis] = stride;
  return x;
}

static Tensor append(Graph *g, const char *name, Tensor result, int operandCount,
                     const MlirValue *operands, int attributeCount,
                     const MlirNamedAttribute *attributes) {
  char fullName[64];
  snprintf(fullName, sizeof fullName, "migraphx.%s", name);
  MlirOperationState state =
      mlirOperationStateGet(text(fullName), mlirLocationUnknownGet(g->context));
  MlirType type = typeOf(g, result);
  mlirOperationStateAddResults(&state, 1, &type);
  mlirOperationStateAddOperands(&state, operandCount, operands);
  mlirOperationStateAddAttributes(&state, attributeCount, attributes);
  MlirOperation op = mlirOperationCreate(&state);
  mlirBlockAppendOwnedOperation(g->body, op);
  result.value = mlirOperationGetResult(op, 0);
  return result;
}

static Tensor attributed(Graph *g, const char *name, Tensor result, Tensor x,
                         MlirNamedAttribute attribute) {
  return append(g, name, result, 1, &x.value, 1, &attribute);
}

static Tensor broadcast(Graph *g, Tensor x, List lengths) {
  return attributed(g, "multibroadcast", rowMajor(x.element, lengths), x,
                    namedList(g, "out_lens", lengths));
}

int64_t countElements(List lengths) { return lengths.at[0] * rowMajor(F32, lengths).strides.at[0]; }

Tensor stridedArgument(Graph *g, List lengths, List strides) {
  Tensor x = {.element = F16, .lengths = lengths, .strides = strides};
  x.value = mlirBlockAddArgument(g->body, typeOf(g, x), mlirLocationUnknownGet(g->context));
  return g->buffers[g->arguments++] = x;
}

Tensor argument(Graph *g, List lengths) {
  return stridedArgument(g, lengths, rowMajor(F16, lengths).strides);
}

Tensor unary(Graph *g, const char *name, Tensor x) {
  return append(g, name, x, 1, &x.value, 0, NULL);
}

Tensor binary(Graph *g, const char *name, Tensor x, Tensor y) {
  MlirValue operands[] = {x.value, broadcast(g, y, x.lengths).value};
  return append(g, name, x, 2, operands, 0, NULL);
}

Tensor withConstant(Graph *g, const char *name, Tensor x, double y) {
  Tensor literal = rowMajor(x.element, LIST(1));
  MlirAttribute number = mlirFloatAttrDoubleGet(g->context, scalarType(g, x.element), y);
  MlirType payload = rocmlirMIXRShapedTypeAsTensor(typeOf(g, literal));
  MlirNamedAttribute value = named(g, "value", mlirDenseElementsAttrSplatGet(payload, number));
  return binary(g, name, x, append(g, "literal", literal, 0, NULL, 1, &value));
}

Tensor dot(Graph *g, Tensor a, Tensor b) {
  List lengths = a.lengths;
  lengths.at[lengths.size - 1] = b.lengths.at[b.lengths.size - 1];
  return append(g, "dot", rowMajor(a.element, lengths), 2, (MlirValue[]){a.value, b.value}, 0,
                NULL);
}

Tensor convert(Graph *g, Tensor x, Element element) {
  return attributed(g, "convert", rowMajor(element, x.lengths), x,
                    named(g, "target_type", integer(g, element)));
}

Tensor reduceRows(Graph *g, const char *name, Tensor x) {
  List lengths = x.lengths;
  lengths.at[lengths.size - 1] = 1;
  return attributed(g, name, rowMajor(x.element, lengths), x,
                    namedList(g, "axes", LIST(lengths.size - 1)));
}

Tensor reshape(Graph *g, Tensor x, List lengths) {
  return attributed(g, "reshape", rowMajor(x.element, lengths), x, namedList(g, "dims", lengths));
}

Tensor transpose(Graph *g, Tensor x, List order) {
  Tensor result = x;
  for (int axis = 0; axis < order.size; ++axis) {
    result.lengths.at[axis] = x.lengths.at[order.at[axis]];
    result.strides.at[axis] = x.strides.at[order.at[axis]];
  }
  return attributed(g, "transpose", result, x, namedList(g, "permutation", order));
}

Tensor slice(Graph *g, Tensor x, int axis, int64_t start, int64_t end) {
  Tensor result = x;
  result.lengths.at[axis] = end - start;
  MlirNamedAttribute attributes[] = {namedList(g, "axes", LIST(axis)),
                                     namedList(g, "starts", LIST(start)),
                                     namedList(g, "ends", LIST(end))};
  return append(g, "slice", result, 1, &x.value, 3, attributes);
}

void addResult(Graph *g, Tensor x) { g->buffers[g->arguments + g->results++] = x; }

void finishFunction(Graph *g, MlirModule module, const char *name, const Problem *problem) {
  MlirLocation location = mlirLocationUnknownGet(g->context);
  MlirType types[MaxBuffers];
  for (int i = 0; i < g->arguments + g->results; ++i)
    types[i] = typeOf(g, g->buffers[i]);

  MlirOperationState ending = mlirOperationStateGet(text("func.return"), location);
  for (int i = 0; i < g->results; ++i)
    mlirOperationStateAddOperands(&ending, 1, &g->buffers[g->arguments + i].value);
  mlirBlockAppendOwnedOperation(g->body, mlirOperationCreate(&ending));

  MlirType signature =
      mlirFunctionTypeGet(g->context, g->arguments, types, g->results, types + g->arguments);
  MlirNamedAttribute attributes[] = {
      named(g, "sym_name", mlirStringAttrGet(g->context, text(name))),
      named(g, "function_type", mlirTypeAttrGet(signature)),
      named(g, "rock.kernel", mlirStringAttrGet(g->context, text("mixr"))),
      named(g, "rock.arch", mlirStringAttrGet(g->context, text(problem->arch))),
      named(g, "rock.num_cu", integer(g, problem->computeUnits)),
      named(g, "rock.num_chiplets", integer(g, problem->chiplets))};
  MlirRegion region = mlirRegionCreate();
  mlirRegionAppendOwnedBlock(region, g->body);
  MlirOperationState function = mlirOperationStateGet(text("func.func"), location);
  mlirOperationStateAddAttributes(&function, sizeof attributes / sizeof *attributes, attributes);
  mlirOperationStateAddOwnedRegions(&function, 1, &region);
  mlirBlockAppendOwnedOperation(mlirModuleGetBody(module), mlirOperationCreate(&function));
}
