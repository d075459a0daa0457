// out[i] = i for each i below n, in as many workgroups as that takes.
func.func @count(%n: i32, %out: memref<200xi32>) attributes {rock.kernel, rock.arch = "gfx942",
    block_size = 64 : i32, grid_size = affine_map<()[n] -> (n ceildiv 64)>} {
  %group = rock.workgroup_id : index
  %thread = rock.workitem_id : index
  %size = arith.constant 64 : index
  %first = arith.muli %group, %size : index
  %i = arith.addi %first, %thread : index
  %value = arith.index_cast %i : index to i32
  %inside = arith.cmpi slt, %value, %n : i32
  scf.if %inside {
    memref.store %value, %out[%i] : memref<200xi32>
  }
  return
}
