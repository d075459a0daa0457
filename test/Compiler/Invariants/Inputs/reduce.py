"""Runs rock.blockwise_broadcast_reduce on the simulator and compares it with NumPy.

Rows rise steeply, so a value that leaks from the next row shows in a maximum as well as in a sum.
"""

import subprocess
import sys
from pathlib import Path

import numpy as np


def write_kernel(method, threads, rows, columns):
    bands = threads // columns
    held = rows // bands
    tile = f"memref<{rows}x{columns}xf32>"
    return f"""
#split = #rock.transform_map<affine_map<(t, r) -> (t floordiv {columns}, r, t mod {columns})>
  by [<Merge{{{bands}, {columns}}} [tid] at [0] -> [band, col] at [0, 2]>,
  <PassThrough [reg] at [1] -> [reg] at [1]>]
  bounds = [{threads}, {held}] -> [{bands}, {held}, {columns}]>
#join = #rock.transform_map<affine_map<(b, r, c) -> (b * {held} + r, c)> by [
  <Unmerge{{{bands}, {held}}} [band, reg] at [0, 1] -> [row] at [0]>,
  <PassThrough [col] at [2] -> [col] at [1]>]
  bounds = [{bands}, {held}, {columns}] -> [{rows}, {columns}]>
#lanes = #rock.transform_map<affine_map<(t) -> (t floordiv {columns}, t mod {columns})> by [
  <Merge{{{bands}, {columns}}} [tid] at [0] -> [row, col] at [0, 1]>]
  bounds = [{threads}] -> [{bands}, {columns}]>
#regs = #rock.transform_map<affine_map<(r) -> (r, 0)> by [
  <Merge{{{held}, 1}} [reg] at [0] -> [row, col] at [0, 1]>]
  bounds = [{held}] -> [{held}, 1]>
!regs = memref<{held}xf32, #gpu.address_space<private>>
!lds = memref<{rows * columns}xf32, #gpu.address_space<workgroup>>
func.func @reduce(%in: {tile}, %out: {tile}) attributes {{rock.kernel, rock.arch = "gfx942",
    block_size = {threads} : i32, grid_size = 1 : i32}} {{
  %tid = rock.workitem_id : index
  %values = rock.alloc() : !regs
  %results = rock.alloc() : !regs
  %scratch = rock.alloc() : !lds
  rock.threadwise_read_into {{forceUnroll, useIndexDiffs}}
    [#split, #join](%in) [%tid] -> %values : {tile} -> !regs
  rock.blockwise_broadcast_reduce {method} [#split, #join] [#lanes] [#regs] %values into %results
    using %scratch {{axis = 1 : index, blockSize = {threads} : i32}} : !regs using !lds into !regs
  rock.threadwise_write_all %results -> [#split, #join](%out) [%tid] by set : !regs -> {tile}
  return
}}"""


def check_values(method, threads, rows, columns, folder):
    data = np.random.default_rng(1).integers(1, 500, (rows, columns))
    data = (data + 1000 * np.arange(-rows, 0)[:, None]).astype(np.float32)
    np.save(folder / "in.npy", data)
    command = ["rocmlir-run", "--device=sim", "--arg=0=in.npy", "--out=1=out.npy"]
    kernel = write_kernel(method, threads, rows, columns)
    subprocess.run(command, input=kernel, text=True, cwd=folder, check=True)
    expected = np.broadcast_to(getattr(data, method)(axis=1, keepdims=True), data.shape)
    np.testing.assert_array_equal(np.load(folder / "out.npy"), expected)


if __name__ == "__main__":
    if sys.argv[1] == "print":
        print(write_kernel("sum", *map(int, sys.argv[2].split(","))))
    else:
        Path(sys.argv[2]).mkdir(exist_ok=True)
        for case in sys.argv[3:]:
            for reduction in ("sum", "max"):
                check_values(reduction, *map(int, case.split(",")), Path(sys.argv[2]))
