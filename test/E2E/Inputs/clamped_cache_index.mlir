// Looks like a KV cache with a last valid index, but the index is clamped to 0..7 first.
!one = !migraphx.shaped<1x1x1xf32, 1x1x1>
!row = !migraphx.shaped<1x1x16xf32, 16x16x1>
!column = !migraphx.shaped<1x16x1xf32, 16x1x1>
!index = !migraphx.shaped<1x1x1xsi32, 1x1x1>
!indices = !migraphx.shaped<1x1x16xsi32, 16x16x1>
!mask = !migraphx.shaped<1x1x16xsi8, 16x16x1>
func.func @clamped_cache_index(%q: !one, %k: !row, %v: !column, %last: !index) -> !one attributes {rock.kernel} {
  %low = migraphx.literal(dense<0> : tensor<1x1x1xsi32>) : !index
  %high = migraphx.literal(dense<7> : tensor<1x1x1xsi32>) : !index
  %keys = migraphx.literal(dense<[[[0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15]]]> : tensor<1x1x16xsi32>) : !indices
  %hidden = migraphx.literal(dense<0xFF800000> : tensor<1x1x16xf32>) : !row
  %clamped = migraphx.clip %last, %low, %high : !index, !index, !index -> !index
  %limit = migraphx.multibroadcast %clamped {out_lens = [1, 1, 16]} : !index -> !indices
  %past = migraphx.greater %keys, %limit : !indices, !indices -> !indices
  %mask = migraphx.convert %past {target_type = 0 : i64} : !indices to !mask
  %scores = migraphx.dot %q, %k : !one, !row -> !row
  %masked = migraphx.where %mask, %hidden, %scores : !mask, !row, !row -> !row
  %weights = migraphx.softmax %masked {axis = 2 : i64} : !row -> !row
  %out = migraphx.dot %weights, %v : !row, !column -> !one
  return %out : !one
}
