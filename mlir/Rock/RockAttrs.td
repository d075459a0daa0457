// Enums and attributes of the rock dialect.

#ifndef ROCK_ATTRS_TD
#define ROCK_ATTRS_TD

include "mlir/Rock/RockBase.td"
include "mlir/IR/EnumAttr.td"

let cppNamespace = "::mlir::rock" in {
def Rock_StoreMethod : I32Enum<"StoreMethod", "store method", [
  I32EnumCase<"Set", 0, "set">,
  I32EnumCase<"AtomicAdd", 1, "atomic_add">,
  I32EnumCase<"AtomicMax", 2, "atomic_max">]>;

def Rock_ReduceMethod : I32Enum<"ReduceMethod", "reduction", [
  I32EnumCase<"Sum", 0, "sum">,
  I32EnumCase<"Max", 1, "max">]>;

def Rock_GemmFeatures : I32BitEnum<"GemmFeatures", "hardware features", [
  I32BitEnumCaseNone<"none">,
  I32BitEnumCaseBit<"mfma", 0>,
  I32BitEnumCaseBit<"wmma", 1>,
  I32BitEnumCaseBit<"dot", 2>,
  I32BitEnumCaseBit<"atomic_add", 3>,
  I32BitEnumCaseBit<"atomic_add_bf16", 4>,
  I32BitEnumCaseBit<"atomic_add_f16", 5>,
  I32BitEnumCaseBit<"atomic_fmax_f32", 6>,
  I32BitEnumCaseBit<"direct_to_lds_32b", 7>,
  I32BitEnumCaseBit<"direct_to_lds_128b", 8>]>;

def Rock_TransformKind : I32Enum<"TransformKind", "kind of transform", [
  I32EnumCase<"PassThrough", 0>,
  I32EnumCase<"Pad", 1>,
  I32EnumCase<"Slice", 2>,
  I32EnumCase<"Embed", 3>,
  I32EnumCase<"Unmerge", 4>,
  I32EnumCase<"Merge", 5>,
  I32EnumCase<"AddDim", 6>,
  I32EnumCase<"Broadcast", 7>,
  I32EnumCase<"ConstDim", 8>]>;
}

def Rock_StoreMethodAttr : EnumAttr<Rock_Dialect, Rock_StoreMethod, "StoreMethod">;
def Rock_ReduceMethodAttr : EnumAttr<Rock_Dialect, Rock_ReduceMethod, "ReduceMethod">;
def Rock_GemmFeaturesAttr : EnumAttr<Rock_Dialect, Rock_GemmFeatures, "GemmFeatures">;

def Rock_TransformAttr : Rock_Attr<"Transform", "transform"> {
  let summary = "One step of a view: how some source (lower) coordinates follow from view (upper) ones";
  let description = [{
    `params` holds pairs for Pad (left, right), Slice (begin, end) and ConstDim (value, extent),
    and one number a dimension for the other kinds. Names are only labels.
  }];
  let parameters = (ins
    "TransformKind":$kind,
    ArrayRefParameter<"int64_t">:$params,
    ArrayRefParameter<"StringAttr">:$upperNames,
    ArrayRefParameter<"int64_t">:$upperDims,
    ArrayRefParameter<"StringAttr">:$lowerNames,
    ArrayRefParameter<"int64_t">:$lowerDims);
  let hasCustomAssemblyFormat = 1;
  let genVerifyDecl = 1;
}

def Rock_TransformMapAttr : Rock_Attr<"TransformMap", "transform_map"> {
  let summary = "A map from view (upper) coordinates to source (lower) coordinates";
  let description = [{
    The steps cover every upper and every lower position exactly once and agree with the bounds.
    They alone define the map: `map` is kept for printing, and files exist in which it is wrong.
    If a file leaves it out, as in `<by [...] bounds = ...>`, the parser derives it.
  }];
  let parameters = (ins
    "AffineMapAttr":$map,
    ArrayRefParameter<"TransformAttr">:$steps,
    ArrayRefParameter<"int64_t">:$upperBounds,
    ArrayRefParameter<"int64_t">:$lowerBounds);
  let hasCustomAssemblyFormat = 1;
  let genVerifyDecl = 1;
}

// The doubled prefix of #rock.rock.schedule_version is how rocMLIR spells it.
def Rock_ScheduleVersionAttr : Rock_Attr<"ScheduleVersion", "rock.schedule_version"> {
  let summary = "The schedule of the K loop for a kernel that has no perf_config";
  let parameters = (ins "int64_t":$version);
  let assemblyFormat = "`<` $version `>`";
  let genVerifyDecl = 1;
}

def Rock_OlderScheduleVersionAttr : Rock_Attr<"OlderScheduleVersion", "schedule_version"> {
  let summary = "An older spelling, which parses to #rock.rock.schedule_version";
  let hasCustomAssemblyFormat = 1;
}

class Rock_IntervalAttr<string name, string attrMnemonic> : Rock_Attr<name, attrMnemonic> {
  let summary = "Marks a loop of stages for pipelining with this initiation interval";
  let parameters = (ins "int64_t":$interval);
  let assemblyFormat = "`<` $interval `>`";
}
def Rock_PipelineAttr : Rock_IntervalAttr<"Pipeline", "pipeline">;
def Rock_PrefixedPipelineAttr : Rock_IntervalAttr<"PrefixedPipeline", "rock.pipeline">;

def Rock_LayoutAttr : Rock_Attr<"Layout", "layout"> {
  let summary = "Where a tile lives in registers: digits as (size, axis, stride); see Layout.h";
  let parameters = (ins "DenseI64ArrayAttr":$registers, "DenseI64ArrayAttr":$threads);
  let assemblyFormat = "`<` struct(params) `>`";
  let genVerifyDecl = 1;
}

def Rock_SharedLayoutAttr : Rock_Attr<"SharedLayout", "shared"> {
  let summary = "Where a tile lives in LDS; see SharedLayout.h";
  let parameters = (ins "int64_t":$rows, "int64_t":$columns, "int64_t":$contiguousAxis,
                        "int64_t":$panel, "DenseI64ArrayAttr":$swizzle);
  let assemblyFormat = "`<` struct(params) `>`";
  let genVerifyDecl = 1;
}

#endif // ROCK_ATTRS_TD
