"""Runs hand-written pipelined loops on the simulator and compares them with plain NumPy.

A loop is a chain of stages. Each adds its own number and passes the value on, through registers
(p) or through LDS (s), where it goes to the thread of the other wave.
"""

import subprocess
import sys
from pathlib import Path

import numpy as np

THREADS = 128
SPACES = {"p": ("private", 1), "s": ("workgroup", THREADS)}


def write_loop(name, links, interval, trips):
    def buffer(i, element="i32", scale=1):
        space, count = SPACES[links[i]]
        return f"memref<{count * scale}x{element}, #gpu.address_space<{space}>>"

    lines = [f"%{name}_end = arith.constant {trips} : index"]
    for i in range(len(links)):
        raw = buffer(i, "i8", 4)
        lines += [
            f"%{name}_raw{i} = rock.alloc() : {raw}",
            f"%{name}_b{i} = memref.view %{name}_raw{i}[%c0][] : {raw} to {buffer(i)}",
        ]
    lines.append(f"scf.for %i = %c0 to %{name}_end step %c1 {{")
    for stage in range(len(links) + 1):
        source, target = "%in[%i, %tid] : !in", f"%out[%{name}, %i, %tid] : !out"
        if stage > 0:
            index = "%other" if links[stage - 1] == "s" else "%c0"
            source = f"%{name}_b{stage - 1}[{index}] : {buffer(stage - 1)}"
        if stage < len(links):
            index = "%tid" if links[stage] == "s" else "%c0"
            target = f"%{name}_b{stage}[{index}] : {buffer(stage)}"
        lines.append(f"""rock.stage {{
          %x = memref.load {source}
          %n = arith.constant {10**stage} : i32
          %y = arith.addi %x, %n : i32
          memref.store %y, {target}
          rock.yield
        }} {{name = "{"ABCDEFGH"[stage]}"}}""")
    return "\n".join([*lines, f"}} {{pipeline = #rock.pipeline<{interval}>}}"])


def write_kernel(links, loops):
    most = max(trips for _, trips in loops)
    body = "\n".join(
        f"%loop{n} = arith.constant {n} : index\n" + write_loop(f"loop{n}", links, *loop)
        for n, loop in enumerate(loops)
    )
    return f"""!in = memref<{most}x{THREADS}xi32>
    !out = memref<{len(loops)}x{most}x{THREADS}xi32>
    func.func @chain(%in: !in, %out: !out) attributes {{rock.kernel, rock.arch = "gfx942",
        block_size = {THREADS} : i32, grid_size = 1 : i32}} {{
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %last = arith.constant {THREADS - 1} : index
      %tid = rock.workitem_id : index
      %other = arith.subi %last, %tid : index
      {body}
      return
    }}"""


def check_values(links, folder):
    loops = [(interval, trips) for interval in (1, 2, 3) for trips in (1, 2, 3, 4, 5, 9)]
    data = np.random.default_rng(1).integers(-1000, 1000, (9, THREADS), dtype=np.int32)
    expected = np.zeros((len(loops), *data.shape), np.int32)
    np.save(folder / "in.npy", data)
    np.save(folder / "out.npy", expected)
    passed = data[:, ::-1] if links.count("s") % 2 else data
    for n, (_, trips) in enumerate(loops):
        expected[n, :trips] = passed[:trips] + int("1" * (len(links) + 1))
    files = ["--arg=0=in.npy", "--arg=1=out.npy", "--out=1=out.npy"]
    kernel = write_kernel(links, loops)
    subprocess.run(
        ["rocmlir-run", "--device=sim", *files], input=kernel, text=True, cwd=folder, check=True
    )
    np.testing.assert_array_equal(np.load(folder / "out.npy"), expected)


if __name__ == "__main__":
    if sys.argv[1] == "print":
        print(write_kernel(sys.argv[2], [(int(sys.argv[3]), int(sys.argv[4]))]))
    else:
        Path(sys.argv[2]).mkdir(exist_ok=True)
        for chain in sys.argv[3:]:
            check_values(chain, Path(sys.argv[2]))
