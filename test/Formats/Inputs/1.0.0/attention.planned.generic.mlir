#map = affine_map<(d0) -> (0)>
#map1 = affine_map<(d0) -> (d0 floordiv 64, (d0 floordiv 16) mod 4, d0 mod 16)>
#map2 = affine_map<(d0, d1, d2) -> (d0 * 64 + d1 * 16 + d2)>
#map3 = affine_map<(d0) -> (0, d0 floordiv 32, d0 mod 32)>
#map4 = affine_map<(d0, d1, d2) -> (d1 * 32 + d2)>
#map5 = affine_map<(d0, d1, d2) -> (0, d2, d1)>
#map6 = affine_map<(d0) -> (0, d0 floordiv 16, d0 mod 16)>
#map7 = affine_map<(d0, d1, d2) -> (d1 * 16 + d2)>
#map8 = affine_map<(d0, d1) -> (d0 * 4 + d1)>
"builtin.module"() ({
  "func.func"() <{arg_attrs = [{}, {}, {}, {rock.sample_values = array<i32: 20>}, {}, {}], function_type = (memref<128xf16>, memref<512xf16>, memref<512xf16>, memref<1xi32>, memref<16xf16>, memref<256xf16>) -> (), sym_name = "rock_attention"}> ({
  ^bb0(%arg0: memref<128xf16>, %arg1: memref<512xf16>, %arg2: memref<512xf16>, %arg3: memref<1xi32>, %arg4: memref<16xf16>, %arg5: memref<256xf16>):
    %0 = "rock.input"(%arg2) : (memref<512xf16>) -> tensor<512xf16>
    %1 = "rock.input"(%arg1) : (memref<512xf16>) -> tensor<512xf16>
    %2 = "rock.input"(%arg0) : (memref<128xf16>) -> tensor<128xf16>
    %3 = "rock.input"(%arg3) : (memref<1xi32>) -> tensor<1xi32>
    %4 = "rock.reindex"(%3) <{view = #map}> : (tensor<1xi32>) -> tensor<2xi32>
    %5 = "rock.reindex"(%2) <{inverse = #map1, view = #map2}> : (tensor<128xf16>) -> tensor<2x4x16xf16>
    %6 = "rock.reindex"(%1) <{inverse = #map3, view = #map4}> : (tensor<512xf16>) -> tensor<1x16x32xf16>
    %7 = "rock.reindex"(%6) <{inverse = #map5, view = #map5}> : (tensor<1x16x32xf16>) -> tensor<1x32x16xf16>
    %8 = "rock.reindex"(%0) <{inverse = #map6, view = #map7}> : (tensor<512xf16>) -> tensor<1x32x16xf16>
    %9 = "rock.reindex"(%8) <{inverse = #map5, view = #map5}> : (tensor<1x32x16xf16>) -> tensor<1x16x32xf16>
    %10:2 = "rock.gridwise_attention"(%5, %7, %9, %4) <{causal, operandSegmentSizes = array<i32: 1, 1, 1, 1, 0>, scoreOperandType = f16, softmax, splits = 2 : i64, valueOperandType = f16}> ({
    ^bb0(%arg6: tensor<2x4x32xf32>):
      "rock.yield"(%arg6) : (tensor<2x4x32xf32>) -> ()
    }) : (tensor<2x4x16xf16>, tensor<1x32x16xf16>, tensor<1x16x32xf16>, tensor<2xi32>) -> (tensor<4x4x16xf32>, tensor<4x4xf32>)
    %11 = "arith.truncf"(%10#1) : (tensor<4x4xf32>) -> tensor<4x4xf16>
    "rock.output"(%11, %arg4) <{method = #rock<StoreMethod set>, view = #map8}> : (tensor<4x4xf16>, memref<16xf16>) -> ()
    %12 = "arith.truncf"(%10#0) : (tensor<4x4x16xf32>) -> tensor<4x4x16xf16>
    "rock.output"(%12, %arg5) <{method = #rock<StoreMethod set>, view = #map2}> : (tensor<4x4x16xf16>, memref<256xf16>) -> ()
    "func.return"() : () -> ()
  }) {block_size = 64 : i32, features = #rock<GemmFeatures mfma|dot|atomic_add|atomic_add_bf16|atomic_add_f16|direct_to_lds_32b|direct_to_lds_128b>, grid_size = 2 : i32, mhal.arch = "gfx950", rock.enable_splitk_for_tuning, rock.kernel, rock.plan = "attn:v4:16,0,16,0,16,16,16,4,2,0", rock.problem = "-t f16 -transQ false -transK false -transV false -transO false -causal true -return_lse true -split_kv 2 -num_heads_q 2 -num_heads_kv 1 -g 1 -seq_len_q 4 -seq_len_k 32 -head_dim_qk 16 -head_dim_v 16", rock.waves_per_simd = 2 : i32} : () -> ()
}) {mhal.arch = "gfx950"} : () -> ()

