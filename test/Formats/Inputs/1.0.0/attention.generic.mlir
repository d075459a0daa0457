#map = affine_map<(d0, d1) -> (d0)>
#map1 = affine_map<(d0) -> (0, d0)>
#map2 = affine_map<(d0, d1, d2) -> ((d0 * 4 + d1) * 16 + d2)>
#map3 = affine_map<(d0, d1, d2) -> (d1 * 32 + d2)>
#map4 = affine_map<(d0, d1, d2) -> (d1 * 16 + d2)>
#map5 = affine_map<(d0, d1) -> (d0 * 4 + d1)>
#transform_map = #rock.transform_map<#map by [<PassThrough ["dim0"] at [0] -> ["dim0"] at [0]>, <AddDim{2} ["dim1"] at [1] -> [] at []>] bounds = [1, 2] -> [1]>
#transform_map1 = #rock.transform_map<#map1 by [<PassThrough ["dim0"] at [0] -> ["dim1"] at [1]>, <ConstDim{0, 1} [] at [] -> ["dim0"] at [0]>] bounds = [2] -> [1, 2]>
#transform_map2 = #rock.transform_map<#map2 by [<Unmerge{2, 4, 16} ["dim0", "dim1", "dim2"] at [0, 1, 2] -> ["dim0"] at [0]>] bounds = [2, 4, 16] -> [128]>
#transform_map3 = #rock.transform_map<#map3 by [<Unmerge{16, 32} ["dim1", "dim2"] at [1, 2] -> ["dim0"] at [0]>, <AddDim{1} ["dim0"] at [0] -> [] at []>] bounds = [1, 16, 32] -> [512]>
#transform_map4 = #rock.transform_map<#map4 by [<Unmerge{32, 16} ["dim1", "dim2"] at [1, 2] -> ["dim0"] at [0]>, <AddDim{1} ["dim0"] at [0] -> [] at []>] bounds = [1, 32, 16] -> [512]>
#transform_map5 = #rock.transform_map<#map5 by [<Unmerge{4, 4} ["dim0", "dim1"] at [0, 1] -> ["dim0"] at [0]>] bounds = [4, 4] -> [16]>
#transform_map6 = #rock.transform_map<#map2 by [<Unmerge{4, 4, 16} ["dim0", "dim1", "dim2"] at [0, 1, 2] -> ["dim0"] at [0]>] bounds = [4, 4, 16] -> [256]>
"builtin.module"() ({
  "func.func"() <{arg_attrs = [{}, {}, {}, {rock.sample_values = array<i32: 20>}, {}, {}], function_type = (memref<128xf16>, memref<512xf16>, memref<512xf16>, memref<1xi32>, memref<16xf16>, memref<256xf16>) -> (), sym_name = "rock_attention"}> ({
  ^bb0(%arg0: memref<128xf16>, %arg1: memref<512xf16>, %arg2: memref<512xf16>, %arg3: memref<1xi32>, %arg4: memref<16xf16>, %arg5: memref<256xf16>):
    %0 = "rock.transform"(%arg3) <{transform = #transform_map}> : (memref<1xi32>) -> memref<1x2xi32>
    %1 = "rock.transform"(%0) <{transform = #transform_map1}> : (memref<1x2xi32>) -> memref<2xi32>
    %2 = "rock.transform"(%arg0) <{transform = #transform_map2}> : (memref<128xf16>) -> memref<2x4x16xf16>
    %3 = "rock.transform"(%arg1) <{transform = #transform_map3}> : (memref<512xf16>) -> memref<1x16x32xf16>
    %4 = "rock.transform"(%arg2) <{transform = #transform_map4}> : (memref<512xf16>) -> memref<1x32x16xf16>
    %5 = "rock.transform"(%arg4) <{transform = #transform_map5}> : (memref<16xf16>) -> memref<4x4xf16>
    %6 = "rock.transform"(%arg5) <{transform = #transform_map6}> : (memref<256xf16>) -> memref<4x4x16xf16>
    "rock.attention"(%2, %3, %4, %1, %6, %5) <{causal, features = #rock<GemmFeatures mfma|dot|atomic_add|atomic_add_bf16|atomic_add_f16|direct_to_lds_32b|direct_to_lds_128b>, firstGemmIndices = array<i64: 0>, numHeadsKV = 1 : i32, numHeadsQ = 2 : i32, operandSegmentSizes = array<i32: 1, 1, 1, 0, 1, 0, 1, 1>, softmaxType = f32, splitKV = 2 : i32, storeMethod = #rock<StoreMethod set>}> ({
    }) : (memref<2x4x16xf16>, memref<1x16x32xf16>, memref<1x32x16xf16>, memref<2xi32>, memref<4x4x16xf16>, memref<4x4xf16>) -> ()
    "func.return"() : () -> ()
  }) {mhal.arch = "gfx950", rock.enable_splitk_for_tuning, rock.kernel} : () -> ()
}) {mhal.arch = "gfx950"} : () -> ()

