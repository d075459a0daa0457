module attributes {gpu.container_module, mhal.arch = "gfx942"} {
  gpu.module @rock_gemm_module attributes {block_size = 64 : i32, grid_size = 1 : i32, rock.arch = "amdgcn-amd-amdhsa:gfx942", rock.arguments = [{}, {}, {}, {rock.written}], rock.launch_order = 0 : i64, rock.lds_bytes = 2048 : i32, rock.plan = "v5:16,16,32,16,16,16,1,4,2,0,0", rock.signature = (memref<512xf16>, memref<512xf16>, memref<16xf16>, memref<256xf16>) -> (), rock.waves_per_simd = 2 : i32} {
    gpu.func @rock_gemm(%arg0: memref<512xf16>, %arg1: memref<512xf16>, %arg2: memref<16xf16>, %arg3: memref<256xf16>) kernel attributes {block_size = 64 : i32, grid_size = 1 : i32, known_block_size = array<i32: 64, 1, 1>, known_grid_size = array<i32: 1, 1, 1>} {
      %0 = rock.alloc() {offset = 0 : i64} : memref<1024xi8, #gpu.address_space<workgroup>>
      %1 = rock.alloc() {offset = 1024 : i64} : memref<1024xi8, #gpu.address_space<workgroup>>
      %c0_i32 = arith.constant 0 : i32
      %2 = rock.workitem_id : index
      %3 = arith.index_cast %2 : index to i32
      %c8_i32 = arith.constant 8 : i32
      %4 = arith.remui %3, %c8_i32 : i32
      %c4_i32 = arith.constant 4 : i32
      %5 = arith.muli %4, %c4_i32 : i32
      %6 = arith.divui %3, %c8_i32 : i32
      %c128_i32 = arith.constant 128 : i32
      %7 = arith.muli %6, %c128_i32 : i32
      %8 = arith.addi %5, %7 : i32
      %9 = rock.global_load %arg1, %c0_i32, %8 {alignment = 4 : i64, constant = 0 : i64} : (memref<512xf16>, i32, i32) -> vector<2xf16>
      %10 = rock.global_load %arg1, %c0_i32, %8 {alignment = 4 : i64, constant = 32 : i64} : (memref<512xf16>, i32, i32) -> vector<2xf16>
      %11 = rock.global_load %arg1, %c0_i32, %8 {alignment = 4 : i64, constant = 64 : i64} : (memref<512xf16>, i32, i32) -> vector<2xf16>
      %12 = rock.global_load %arg1, %c0_i32, %8 {alignment = 4 : i64, constant = 96 : i64} : (memref<512xf16>, i32, i32) -> vector<2xf16>
      %c64_i32 = arith.constant 64 : i32
      %13 = arith.divui %3, %c64_i32 : i32
      %14 = rock.wave_uniform %13 : (i32) -> i32
      %c256_i32 = arith.constant 256 : i32
      %15 = arith.muli %14, %c256_i32 : i32
      %16 = arith.addi %15, %c0_i32 : i32
      %c2_i32 = arith.constant 2 : i32
      %17 = arith.muli %3, %c2_i32 : i32
      %18 = arith.shrui %17, %c2_i32 : i32
      %c16_i32 = arith.constant 16 : i32
      %19 = arith.andi %18, %c16_i32 : i32
      %20 = arith.xori %17, %19 : i32
      %21 = arith.divui %20, %c2_i32 : i32
      %22 = arith.remui %21, %c16_i32 : i32
      %23 = arith.muli %22, %c4_i32 : i32
      %24 = arith.divui %3, %c16_i32 : i32
      %25 = arith.muli %24, %c64_i32 : i32
      %26 = arith.addi %23, %25 : i32
      rock.global_load_to_lds %0, %16, %arg0, %c0_i32, %26 {alignment = 4 : i64, bytes = 4 : i64, constant = 0 : i64} : (memref<1024xi8, #gpu.address_space<workgroup>>, i32, memref<512xf16>, i32, i32) -> ()
      %27 = arith.addi %15, %c256_i32 : i32
      rock.global_load_to_lds %0, %27, %arg0, %c0_i32, %26 {alignment = 4 : i64, bytes = 4 : i64, constant = 256 : i64} : (memref<1024xi8, #gpu.address_space<workgroup>>, i32, memref<512xf16>, i32, i32) -> ()
      %c512_i32 = arith.constant 512 : i32
      %28 = arith.addi %15, %c512_i32 : i32
      rock.global_load_to_lds %0, %28, %arg0, %c0_i32, %26 {alignment = 4 : i64, bytes = 4 : i64, constant = 512 : i64} : (memref<1024xi8, #gpu.address_space<workgroup>>, i32, memref<512xf16>, i32, i32) -> ()
      %c768_i32 = arith.constant 768 : i32
      %29 = arith.addi %15, %c768_i32 : i32
      rock.global_load_to_lds %0, %29, %arg0, %c0_i32, %26 {alignment = 4 : i64, bytes = 4 : i64, constant = 768 : i64, last} : (memref<1024xi8, #gpu.address_space<workgroup>>, i32, memref<512xf16>, i32, i32) -> ()
      %30:2 = vector.to_elements %9 : vector<2xf16>
      %31:2 = vector.to_elements %10 : vector<2xf16>
      %32:2 = vector.to_elements %11 : vector<2xf16>
      %33:2 = vector.to_elements %12 : vector<2xf16>
      %34 = vector.from_elements %30#0, %31#0, %32#0, %33#0 : vector<4xf16>
      %35 = arith.muli %4, %c64_i32 : i32
      %36 = arith.muli %6, %c4_i32 : i32
      %37 = arith.addi %35, %36 : i32
      %38 = arith.shrui %37, %c2_i32 : i32
      %c48_i32 = arith.constant 48 : i32
      %39 = arith.andi %38, %c48_i32 : i32
      %40 = arith.xori %37, %39 : i32
      %c5_i32 = arith.constant 5 : i32
      %41 = arith.shrui %37, %c5_i32 : i32
      %42 = arith.andi %41, %c8_i32 : i32
      %43 = arith.xori %40, %42 : i32
      %44 = arith.muli %43, %c2_i32 : i32
      %45 = arith.subi %44, %c0_i32 : i32
      rock.lds_store %34, %1, %45 {constant = 0 : i64} : (vector<4xf16>, memref<1024xi8, #gpu.address_space<workgroup>>, i32) -> ()
      %46 = vector.from_elements %30#1, %31#1, %32#1, %33#1 : vector<4xf16>
      %c32_i32 = arith.constant 32 : i32
      %47 = arith.addi %37, %c32_i32 : i32
      %48 = arith.shrui %47, %c2_i32 : i32
      %49 = arith.andi %48, %c48_i32 : i32
      %50 = arith.xori %47, %49 : i32
      %51 = arith.shrui %47, %c5_i32 : i32
      %52 = arith.andi %51, %c8_i32 : i32
      %53 = arith.xori %50, %52 : i32
      %54 = arith.muli %53, %c2_i32 : i32
      %55 = arith.subi %54, %c64_i32 : i32
      rock.lds_store %46, %1, %55 {constant = 64 : i64} : (vector<4xf16>, memref<1024xi8, #gpu.address_space<workgroup>>, i32) -> ()
      rock.lds_barrier
      %56 = arith.remui %3, %c16_i32 : i32
      %57 = arith.muli %56, %c32_i32 : i32
      %58 = arith.muli %24, %c8_i32 : i32
      %59 = arith.addi %57, %58 : i32
      %60 = arith.shrui %59, %c2_i32 : i32
      %61 = arith.andi %60, %c48_i32 : i32
      %62 = arith.xori %59, %61 : i32
      %63 = arith.shrui %59, %c5_i32 : i32
      %64 = arith.andi %63, %c8_i32 : i32
      %65 = arith.xori %62, %64 : i32
      %66 = arith.muli %65, %c2_i32 : i32
      %67 = arith.subi %66, %c0_i32 : i32
      %68 = rock.lds_load %1, %67 {constant = 0 : i64} : (memref<1024xi8, #gpu.address_space<workgroup>>, i32) -> vector<8xf16>
      rock.async_wait {copies = 0 : i32, instructions = 0 : i32}
      rock.lds_barrier
      %69 = arith.andi %60, %c16_i32 : i32
      %70 = arith.xori %59, %69 : i32
      %71 = arith.muli %70, %c2_i32 : i32
      %72 = arith.subi %71, %c0_i32 : i32
      %73 = rock.lds_load %0, %72 {constant = 0 : i64} : (memref<1024xi8, #gpu.address_space<workgroup>>, i32) -> vector<8xf16>
      %74 = rock.global_load %arg2, %c0_i32, %58 {alignment = 8 : i64, constant = 0 : i64} : (memref<16xf16>, i32, i32) -> vector<4xf16>
      %75 = vector.shuffle %73, %73 [0, 1, 2, 3] : vector<8xf16>, vector<8xf16>
      %76 = vector.shuffle %68, %68 [0, 1, 2, 3] : vector<8xf16>, vector<8xf16>
      %cst = arith.constant dense<0.000000e+00> : vector<4xf32>
      rock.order_fence
      %77 = rock.mma %75, %76, %cst {atom = "16x16x16_f16_f16"} : (vector<4xf16>, vector<4xf16>, vector<4xf32>) -> vector<4xf32>
      %78 = vector.shuffle %73, %73 [4, 5, 6, 7] : vector<8xf16>, vector<8xf16>
      %79 = vector.shuffle %68, %68 [4, 5, 6, 7] : vector<8xf16>, vector<8xf16>
      %80 = rock.mma %78, %79, %77 {atom = "16x16x16_f16_f16"} : (vector<4xf16>, vector<4xf16>, vector<4xf32>) -> vector<4xf32>
      %81:4 = vector.to_elements %74 : vector<4xf16>
      rock.order_fence
      %82 = arith.extf %81#0 : f16 to f32
      %83 = arith.extf %81#1 : f16 to f32
      %84 = arith.extf %81#2 : f16 to f32
      %85 = arith.extf %81#3 : f16 to f32
      %86:4 = vector.to_elements %80 : vector<4xf32>
      %87 = arith.addf %86#0, %82 : f32
      %88 = arith.addf %86#1, %83 : f32
      %89 = arith.addf %86#2, %84 : f32
      %90 = arith.addf %86#3, %85 : f32
      %91 = vector.from_elements %87, %88 : vector<2xf32>
      %92 = arith.truncf %91 : vector<2xf32> to vector<2xf16>
      %93 = vector.from_elements %89, %90 : vector<2xf32>
      %94 = arith.truncf %93 : vector<2xf32> to vector<2xf16>
      %95 = vector.shuffle %92, %94 [0, 1, 2, 3] : vector<2xf16>, vector<2xf16>
      rock.global_store %95, %arg3, %c0_i32, %59 {alignment = 8 : i64, constant = 0 : i64, method = #rock<StoreMethod set>} : (vector<4xf16>, memref<256xf16>, i32, i32) -> ()
      gpu.return
    }
  }
}
