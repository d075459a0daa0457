"""Compiles kernels that get one element wrong, and expects --verify to name exactly that one."""

import subprocess
import sys
from pathlib import Path

GEMM = """
func.func @f(%a: memref<40x64x{input}>, %b: memref<64x48x{input}>, %out: memref<40x48x{type}>)
    attributes {{rock.kernel, rock.arch = "gfx942"}} {{
  %raw = memref.alloc() : memref<40x48x{type}>
  rock.gemm %raw = %a * %b storeMethod = set
    : memref<40x48x{type}> = memref<40x64x{input}> * memref<64x48x{input}>
  {tail}
  return
}}"""
ATTENTION = """
func.func @f(%q: memref<40x48x16xf16>, %k: memref<40x16x90xf16>, %v: memref<40x90x8xf16>,
             %out: memref<40x48xf16>, %o: memref<40x48x8xf16>)
    attributes {{rock.kernel, rock.arch = "gfx950"}} {{
  %raw = memref.alloc() : memref<40x48xf16>
  rock.attention {{
    qk = %q * %k : memref<40x48x16xf16>, memref<40x16x90xf16>
    lse = %raw : memref<40x48xf16>
    %o = softmax(qk) * %v : memref<40x90x8xf16> -> memref<40x48x8xf16>
  }}
  {tail}
  return
}}"""
COPY = "memref.copy %raw, %out : memref<40x48x{type}> to memref<40x48x{type}>"
SPOIL = """
  linalg.generic {{indexing_maps = [affine_map<(i, j) -> (i, j)>, affine_map<(i, j) -> (i, j)>],
                  iterator_types = ["parallel", "parallel"]}}
      ins(%raw : memref<40x48x{type}>) outs(%out : memref<40x48x{type}>) {{
  ^bb0(%x: {type}, %unused: {type}):
    %i = linalg.index 0 : index
    %j = linalg.index 1 : index
    %sum = arith.addi %i, %j : index
    %last = arith.constant 86 : index
    %here = arith.cmpi eq, %sum, %last : index
    %change = arith.constant {change} : {type}
    %wrong = arith.add{kind} %x, %change : {type}
    %y = arith.select %here, %wrong, %x : {type}
    linalg.yield %y : {type}
  }}"""
CASES = [
    (GEMM, "f32", "f32", "0.0005"),
    (GEMM, "f32", "f32", "0x7FC00000"),
    (GEMM, "f16", "f16", "0.01"),
    (GEMM, "f16", "f16", "0x7E00"),
    (GEMM, "bf16", "bf16", "0.08"),
    (GEMM, "bf16", "bf16", "0x7FC0"),
    (GEMM, "i8", "i32", "1"),
    (ATTENTION, "f16", "f16", "0.02"),
    (ATTENTION, "f16", "f16", "0x7E00"),
]

reference = Path(sys.argv[1])
for kernel, source, result, change in CASES:
    fields = dict(input=source, type=result, change=change)
    right, wrong = (
        kernel.format(tail=tail.format(kind="i" if result == "i32" else "f", **fields), **fields)
        for tail in (COPY, SPOIL)
    )
    reference.write_text(right)
    command = ["rocmlir-run", "--device=sim", f"--reference={reference}"]
    run = subprocess.run(command, input=wrong, capture_output=True, text=True)
    assert run.returncode == 1, (result, change, run.stdout)
    assert "1 of 1920 elements are wrong; element 1919 is" in run.stderr, run.stderr
