"""Writes hand-written pipelined loops, and runs them on the simulator against plain NumPy.

A stage mixes an input with the buffers that it reads, and stores the result in the buffers that it
writes and in an output of its own; a shared one would keep the stages from overlapping. A buffer is
in registers (p) or in LDS (s), where a thread reads what its opposite in the workgroup wrote.
"""

import random
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np

THREADS, TRIPS, STAGES = 128, 12, 7
SPACES = {"p": ("private", 1), "s": ("workgroup", THREADS)}


@dataclass
class Loop:
    buffers: str
    # For each stage, the numbers of the buffers that it reads and that it writes.
    stages: list
    interval: int
    trips: range
    # The buffers that are written before the loop, and read after it.
    before: tuple = ()
    after: tuple = ()


def chain(links, interval, trips):
    numbers = range(len(links))
    stages = [([s - 1] if s else [], [s] if s in numbers else []) for s in range(len(links) + 1)]
    return Loop(links, stages, interval, range(trips))


def draw_loop(rng):
    def some(numbers, chance):
        return [n for n in numbers if rng.random() < chance]

    buffers = "".join(rng.choices("ps", k=rng.randint(1, 3)))
    before = some(range(len(buffers)), 0.3)
    stages, written = [], set(before)
    for _ in range(rng.randint(2, 5)):
        stages.append((some(sorted(written), 0.5), some(range(len(buffers)), 0.35)))
        written.update(stages[-1][1])
    first = rng.randint(0, 3)
    trips = range(first, first + rng.randint(1, 9))
    return Loop(buffers, stages, rng.randint(1, 3), trips, before, some(sorted(written), 0.5))


def write_loop(number, loop):
    def memref(n, element="i32", scale=1):
        space, count = SPACES[loop.buffers[n]]
        return f"memref<{count * scale}x{element}, #gpu.address_space<{space}>>"

    def place(n, thread):
        return f"%b{number}_{n}[{thread if loop.buffers[n] == 's' else '%c0'}] : {memref(n)}"

    def body(name, row, trip, reads, writes):
        lines = [f"%{name}0 = memref.load %in[{trip}, %tid] : !in"]
        for step, n in enumerate(reads):
            lines += [
                f"%{name}_read{step} = memref.load {place(n, '%other')}",
                f"%{name}_term{step} = arith.muli %{name}_read{step}, %three : i32",
                f"%{name}{step + 1} = arith.addi %{name}{step}, %{name}_term{step} : i32",
            ]
        targets = [place(n, "%tid") for n in writes]
        targets.append(f"%out{row}[%c{number}, {trip}, %tid] : !out")
        return lines + [f"memref.store %{name}{len(reads)}, {target}" for target in targets]

    lines = []
    for n in range(len(loop.buffers)):
        raw = memref(n, "i8", 4)
        lines += [
            f"%raw{number}_{n} = rock.alloc() : {raw}",
            f"%b{number}_{n} = memref.view %raw{number}_{n}[%c0][] : {raw} to {memref(n)}",
        ]
    lines += body(f"before{number}_", STAGES - 1, "%c0", [], loop.before)
    lines.append(f"scf.for %i = %c{loop.trips.start} to %c{loop.trips.stop} step %c1 {{")
    for row, accesses in enumerate(loop.stages):
        lines += ["rock.stage {", *body("x", row, "%i", *accesses), "rock.yield"]
        lines.append(f'}} {{name = "{"ABCDEF"[row]}"}}')
    lines.append(f"}} {{pipeline = #rock.pipeline<{loop.interval}>}}")
    return lines + body(f"after{number}_", STAGES - 1, "%c1", loop.after, [])


def write_kernel(loops):
    lines = [f"%c{n} = arith.constant {n} : index" for n in range(max(len(loops), TRIPS + 1))]
    for number, loop in enumerate(loops):
        lines += write_loop(number, loop)
    body = "\n".join(lines)
    outputs = ", ".join(f"%out{row}: !out" for row in range(STAGES))
    return f"""!in = memref<{TRIPS}x{THREADS}xi32>
    !out = memref<{len(loops)}x{TRIPS}x{THREADS}xi32>
    func.func @loops(%in: !in, {outputs}) attributes {{rock.kernel, rock.arch = "gfx942",
        block_size = {THREADS} : i32, grid_size = 1 : i32}} {{
      %three = arith.constant 3 : i32
      %last = arith.constant {THREADS - 1} : index
      %tid = rock.workitem_id : index
      %other = arith.subi %last, %tid : index
      {body}
      return
    }}"""


def run_in_sequence(loop, data):
    out, held = np.zeros((STAGES, *data.shape), np.int32), {}

    def body(row, trip, reads, writes):
        out[row, trip] = data[trip] + sum(3 * held[n] for n in reads)
        for n in writes:
            held[n] = out[row, trip, :: -1 if loop.buffers[n] == "s" else 1]

    body(-1, 0, [], loop.before)
    for trip in loop.trips:
        for row, accesses in enumerate(loop.stages):
            body(row, trip, *accesses)
    body(-1, 1, loop.after, [])
    return out


def check_values(loops, folder):
    data = np.random.default_rng(1).integers(-1000, 1000, (TRIPS, THREADS), dtype=np.int32)
    folder.mkdir(exist_ok=True)
    np.save(folder / "in.npy", data)
    np.save(folder / "zeros.npy", np.zeros((len(loops), *data.shape), np.int32))
    files = ["--arg=0=in.npy"]
    for row in range(STAGES):
        files += [f"--arg={row + 1}=zeros.npy", f"--out={row + 1}=out{row}.npy"]
    command = ["rocmlir-run", "--device=sim", *files]
    subprocess.run(command, input=write_kernel(loops), text=True, cwd=folder, check=True)
    results = np.stack([np.load(folder / f"out{row}.npy") for row in range(STAGES)], axis=1)
    for loop, got in zip(loops, results, strict=True):
        np.testing.assert_array_equal(got, run_in_sequence(loop, data), err_msg=str(loop))


if __name__ == "__main__":
    mode, first, *rest = sys.argv[1:]
    if mode == "print":
        print(write_kernel([chain(first, *map(int, rest))]))
    elif mode == "chains":
        for links in rest:
            cases = [(interval, trips) for interval in (1, 2, 3) for trips in (1, 2, 3, 4, 5, 9)]
            check_values([chain(links, *case) for case in cases], Path(first))
    else:
        for seed in rest:
            generator = random.Random(int(seed))
            check_values([draw_loop(generator) for _ in range(10)], Path(first))
