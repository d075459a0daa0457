"""Measure what a refusal costs past each limit, and how cost grows at ten times the usual size.

Prints the tables of docs/generated/costs.md: the CPU time and peak memory of one whole process.
Exits 1 if a refusal has the wrong message, or takes 2 s or 1 GB.
Example: python -m benchmarks.limits build/bin
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from benchmarks.process_cost import measure

Command = list[str]
GENERATE = ["rocmlir-gen", "-arch", "gfx942", "-t", "f16"]


def write(name: str, parts: str | Iterable[str]) -> str:
    """Large files come in parts, since a child's peak memory starts at this process's."""
    with Path(name).open("w") as file:
        file.writelines([parts] if isinstance(parts, str) else parts)
    return name


def generate(flags: str) -> str:
    subprocess.run([*GENERATE, *flags.split(), "-o", "kernel.mlir"], check=True)
    return "kernel.mlir"


def write_chain(ops: int, shape: str = "64") -> str:
    """A kernel of elementwise ops, each of which needs the one before."""
    rank = shape.count("x") + 1
    memref, axes = f"memref<{shape}xf32>", ", ".join(f"d{axis}" for axis in range(rank))
    iterators = ", ".join(['"parallel"'] * rank)
    steps = (f"%v{i + 1} = arith.{('mulf', 'addf')[i % 2]} %v{i}, %v0 : f32\n" for i in range(ops))
    return write(
        "chain.mlir",
        f"""#same = affine_map<({axes}) -> ({axes})>
        func.func @chain(%a: {memref}, %b: {memref})
            attributes {{rock.kernel, rock.arch = "gfx942"}} {{
          linalg.generic {{indexing_maps = [#same, #same], iterator_types = [{iterators}]}}
              ins(%a : {memref}) outs(%b : {memref}) {{
          ^bb0(%v0: f32, %unused: f32):
            {"".join(steps)} linalg.yield %v{ops} : f32
          }}
          return
        }}""",
    )


def simulate(body: str) -> Command:
    """Eight workgroups of 256 work-items run this OpenCL C on a buffer of zeros."""
    source = write("k.cl", f"kernel void k(volatile global uint *p, uint odd) {{ {body} }}")
    target = ["--target=amdgcn-amd-amdhsa", "-mcpu=gfx942", "-nogpulib", "-O2"]
    subprocess.run(
        [shutil.which("clang-22") or "clang", *target, source, "-o", "k.hsaco"], check=True
    )
    launch = ["--workgroups=8", "--workgroup-size=256", "--arg=0=zeros:1024", "--arg=1=i32:1"]
    return ["rocmlir-sim", "k.hsaco", *launch]


def read(text: str | Iterable[str]) -> Command:
    return ["rocmlir-driver", write("input.mlir", text)]


def list_refusals() -> Iterator[tuple[str, Command, str]]:
    """Each case, its command and a part of its message. A command's files last until the next."""
    nested = "module {\n" * 200_000 + "}\n" * 200_000
    yield "200,000 nested modules", read(nested), "input.mlir:257: brackets nest more than 256 deep"
    deep = "module attributes {a.b = " + "tuple<" * 200_000 + ">" * 200_000 + "} {}"
    yield "A type nested 200,000 deep", read(deep), "input.mlir:1: a type, an attribute or an"
    aliases = "".join(f"!t{i + 1} = tuple<!t{i}, !t{i}>\n" for i in range(60))
    doubled = read(f"!t0 = i1\n{aliases}module attributes {{a.b = !t60}} {{}}")
    yield "An alias that doubles 60 times", doubled, "an alias is longer than 2 GiB"
    os.truncate(write("large.mlir", ""), 3 << 30)
    yield "A text file of 3 GiB", ["rocmlir-driver", "large.mlir"], "larger than 2048 MiB"
    endless_pipe = ["bash", "-c", "exec rocmlir-driver < <(cat /dev/zero)"]
    yield "Text from a pipe that never ends", endless_pipe, "512 MiB, the limit for text"
    yield "`/dev/zero` as a code object", ["rocmlir-sim", "/dev/zero"], "larger than 512 MiB"
    cases = ["rocmlir-sweep", write("cases.txt", "-m 1 -n 1 -k 1" + " {-transA|-transB}" * 40)]
    yield "A line of 2^40 cases", cases, "cases.txt:1: the line stands for more than 10000 cases"
    signature = "func.func private @f(memref<{}xf32>)".format
    yield "Rank 100,000", read(signature("1" + "x1" * 99_999)), "more than 4096 dimensions"
    huge = read(signature("4294967296x4294967296"))
    yield "A memref of 2^64 elements", huge, "input.mlir:1: a shape has 2^63 elements or more"
    sizes = [f"-{axis}={2**31 - 1}" for axis in "gmnk"]
    yield "Flags for 2^93 elements", [*GENERATE, *sizes], "2^48 elements in a tensor"
    chain = ["rocmlir-driver", write_chain(70_000), "--emit=hsaco"]
    yield "A chain of 70,000 fused ops", chain, "ops, and the limit is 65536"
    gemm = generate("-m 500000 -n 500000 -k 64")
    tile = ["rocmlir-driver", gemm, "-c", "--perf-config=v5:65536,65536,64,64,64,16,1,1,0,0,0"]
    yield "A 65536x65536 tile", tile, "67108864 threads in a workgroup, and the limit is 1024"
    run = ["rocmlir-run", "--device=sim", generate("-m 700000 -n 700000 -k 64")]
    yield "A run on 980 GB of buffers", run, "MiB, and this machine has"
    endless = "the wave is still running after 50000000 instructions"
    yield "A kernel that loops for ever", simulate("for (;;) ++p[0];"), endless
    yield (
        "A count that misses its end",
        simulate("for (ulong i = 0; i != odd; i += 2 * odd) ++p[0];"),
        endless,
    )
    yield "A wait that nothing ends", simulate("while (!p[0]) {}"), "no running wave changes"


def write_database(rows: int) -> str:
    row = "gfx942\t304\t8\t-t f16 -m {} -n 64 -k 64\tv5:16,16,32,16,16,16,1,2,1,0,0\t1\tquick\n"
    return write("tuned.tsv", (row.format(m + 1) for m in range(rows)))


def apply_database(rows: int, path: str) -> Command:
    return ["rocmlir-driver", path, f"--tuning-database={write_database(rows)}"]


def resume_tuning(count: int) -> Command:
    problems = write("list.txt", (f"-t f16 -m {m + 1} -n 64 -k 64\n" for m in range(count)))
    flags = ["--arch=gfx942", "--device=sim", "--tuning-space=quick", f"--problems={problems}"]
    return ["rocmlir-tuning-driver", *flags, f"--database={write_database(count)}"]


def write_kernels(count: int) -> str:
    gemm = """func.func @k{0}(%a: {1}, %b: {1}, %c: {1})
        attributes {{rock.kernel, rock.arch = "gfx942"}} {{
      rock.gemm %c = %a * %b storeMethod = set : {1} = {1} * {1}
      return
    }}\n"""
    return write("kernels.mlir", (gemm.format(i, "memref<64x64xf16>") for i in range(count)))


def write_constant(megabytes: int) -> Command:
    head = f'memref.global constant @w : memref<{megabytes * 500_000}xi8> = dense<"0x'
    return read([head, *["0102" * 250_000] * megabytes, '">'])


def compile_file(path: str) -> Command:
    return ["rocmlir-driver", path, "--emit=hsaco"]


def run_file(path: str, *flags: str) -> Command:
    return ["rocmlir-run", "--device=sim", path, *flags]


# Each job, with its usual size for the braces.
JOBS: list[tuple[str, int, Callable[[int], Command]]] = [
    (
        "Compile a GEMM, M = N = K = {:,}",
        4096,
        lambda n: compile_file(generate(f"-m {n} -n {n} -k {n}")),
    ),
    (
        "Compile attention on {:,} keys",
        131_072,
        lambda n: compile_file(generate(f"-g 8 -seq_len_q 16 -seq_len_k {n} -head_dim 128")),
    ),
    ("Compile a chain of {:,} fused ops", 200, lambda n: compile_file(write_chain(n))),
    (
        "Compile a kernel of rank {:,}",
        6,
        lambda n: compile_file(write_chain(1, "1x" * (n - 1) + "64")),
    ),
    ("Read and print {:,} MB of MLIR", 10, write_constant),
    (
        "Compile a file of {:,} kernels",
        10,
        lambda n: ["rocmlir-driver", write_kernels(n), "-kernel-pipeline=full"],
    ),
    ("Apply a database to {:,} kernels", 100, lambda n: apply_database(100, write_kernels(n))),
    ("Apply a database of {:,} rows", 10_000, lambda n: apply_database(n, write_kernels(1))),
    ("Resume a list of {:,} tuned problems", 100, resume_tuning),
    (
        "Estimate a GEMM, M = N = K = {:,}",
        4096,
        lambda n: run_file(generate(f"-m {n} -n {n} -k {n}"), "--estimate"),
    ),
    (
        "Simulate and verify a GEMM, {:,} x 768 x 768",
        384,
        lambda n: run_file(generate(f"-m {n} -n 768 -k 768"), "--verify"),
    ),
]


def print_refusals() -> bool:
    print("| Input | CPU seconds | MB |\n|---|---|---|")
    passed = True
    for name, command, message in list_refusals():
        cost = measure(command)
        print(f"| {name} | {cost.seconds:.2f} | {cost.megabytes:.0f} |")
        if (
            cost.status != 1
            or message not in cost.messages
            or cost.seconds >= 2
            or cost.megabytes >= 1000
        ):
            print(f"FAILED with status {cost.status}: {cost.messages[:500]}", file=sys.stderr)
            passed = False
    return passed


def print_growth() -> None:
    print("| Job | CPU seconds | At ten times | MB | At ten times |\n|---|---|---|---|---|")
    for name, size, prepare in JOBS:
        usual, large = (measure(prepare(n)) for n in (size, 10 * size))
        if usual.status or large.status:
            raise SystemExit(f"{name.format(size)} failed: {usual.messages}{large.messages}")
        times = f"{usual.seconds:.2f} | {large.seconds:.2f}"
        print(f"| {name.format(size)} | {times} | {usual.megabytes:.0f} | {large.megabytes:.0f} |")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tools", type=Path, help="the folder that holds rocmlir-driver")
    os.environ["PATH"] = f"{parser.parse_args().tools.resolve()}{os.pathsep}{os.environ['PATH']}"
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        passed = print_refusals()
        print()
        print_growth()
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
