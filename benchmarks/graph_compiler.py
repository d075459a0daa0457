"""Measure what a graph compiler pays for calling the C API, in time and in memory.

Each request is whole: a new context with every dialect loaded, the module (parsed from text), the
high-level pipeline, the request itself, and the context's destruction.

Example: python benchmarks/graph_compiler.py build/lib/librockCompiler.so --compiles 1000
"""

import argparse
import ctypes
import resource
import statistics
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from ctypes import c_bool, c_char_p, c_int, c_int8, c_size_t, c_uint, c_void_p
from functools import partial
from pathlib import Path
from typing import Any

QUERY_LIMIT_MS = 50
REFUSAL_LIMIT_MS = 10
GROWTH_LIMIT_KIB_PER_COMPILE = 4
# Valid strings whose tiles need more LDS than any chip has.
TOO_LARGE_GEMM = b"v4:256,256,32,128,128,32,8,1,1,2,0,0,1,1"
TOO_LARGE_ATTENTION = b"attn:v3:1024,1024,256,32,256,256,32,8,1,1,2,0,1"


class StringRef(ctypes.Structure):
    _fields_ = [("data", c_char_p), ("length", c_size_t)]


class BackendOptions(ctypes.Structure):
    _fields_ = [("arch", c_char_p), ("perf_config", c_char_p), ("opt_level", c_int)]


IGNORE_DIAGNOSTIC = ctypes.CFUNCTYPE(c_int8, c_void_p, c_void_p)(lambda diagnostic, data: 1)


class Compiler:
    """Handles are structs of one pointer, which travel as the pointer does."""

    def __init__(self, library: Path, arch: str) -> None:
        self.library, self.arch = ctypes.CDLL(str(library.resolve())), arch
        self.registry = self.call("DialectRegistryCreate")
        self.pool = self.call("LlvmThreadPoolCreate")
        self.call("RegisterRocMLIRDialects", self.registry)
        self.call("RegisterRocMLIRPasses")

    def call(self, name: str, *arguments: object, returns: Any = c_void_p) -> Any:
        function = getattr(self.library, f"mlir{name}")
        function.restype = returns
        result = function(*arguments)
        return c_void_p(result) if returns is c_void_p else result

    def run(self, module: c_void_p, pipeline: str, *options: object) -> bool:
        passes = self.call("PassManagerCreate", self.call("ModuleGetContext", module))
        self.call(f"MIGraphXAdd{pipeline}Pipeline", passes, *options)
        root = self.call("ModuleGetOperation", module)
        succeeded = self.call("PassManagerRunOnOp", passes, root, returns=c_int8)
        self.call("PassManagerDestroy", passes)
        return bool(succeeded)

    @contextmanager
    def request(self, text: bytes) -> Iterator[c_void_p]:
        context = self.call("ContextCreateWithRegistry", self.registry, c_bool(False))
        self.call("ContextAttachDiagnosticHandler", context, IGNORE_DIAGNOSTIC, None, None)
        self.call("ContextSetThreadPool", context, self.pool)
        self.call("ContextLoadAllAvailableDialects", context)
        module = self.call("ModuleCreateParse", context, StringRef(text, len(text)))
        assert module and self.run(module, "HighLevel"), "the subgraph was refused"
        yield module
        self.call("ModuleDestroy", module)
        self.call("ContextDestroy", context)

    def query(self, text: bytes) -> int:
        with self.request(text) as module:
            space = self.call("RockTuningSpaceCreate", module, 0)
            count: int = self.call("RockTuningGetNumParams", space, returns=c_uint)
            self.call("RockTuningSpaceDestroy", space)
            self.call("RockTuningGetKey", module, ctypes.create_string_buffer(2048), c_size_t(2048))
        assert count > 0, "the subgraph has no candidate"
        return count

    def compile(self, text: bytes, candidate: bytes | None = None) -> None:
        """A candidate, if one is given, is expected not to apply."""
        with self.request(text) as module:
            if candidate:
                given = StringRef(candidate, len(candidate))
                assert self.call("RockTuningSetFromStr", module, given, returns=c_bool)
            options = BackendOptions(self.arch.encode(), candidate, 3)
            assert self.run(module, "Backend", ctypes.byref(options)) == (candidate is None)


def shaped(*lengths: int, element: str = "f16") -> str:
    strides = [1]
    for length in reversed(lengths[1:]):
        strides.insert(0, strides[0] * length)
    return (
        f"!migraphx.shaped<{'x'.join(map(str, lengths))}x{element}, {'x'.join(map(str, strides))}>"
    )


def function(arch: str, arguments: list[str], result: str, *lines: str) -> bytes:
    parameters = ", ".join(f"%arg{i}: {kind}" for i, kind in enumerate(arguments))
    header = f'({parameters}) -> {result} attributes {{rock.kernel, rock.arch = "{arch}"}}'
    return "\n".join([f"func.func @f{header} {{", *lines, f"return %r : {result} }}"]).encode()


def linear(arch: str, m: int, k: int, n: int) -> bytes:
    x, weight, bias, y = shaped(m, k), shaped(k, n), shaped(n), shaped(m, n)
    return function(
        arch,
        [x, weight, bias],
        y,
        f"%0 = migraphx.dot %arg0, %arg1 : {x}, {weight} -> {y}",
        f"%1 = migraphx.add %0, %arg2 : {y}, {bias} -> {y}",
        f"%2 = migraphx.erf %1 : {y} -> {y}",
        f"%r = migraphx.mul %1, %2 : {y}, {y} -> {y}",
    )


def attention(arch: str, heads: int, length: int, size: int, causal: bool) -> bytes:
    x, keys = shaped(heads, length, size), shaped(heads, size, length)
    scores, mask = shaped(heads, length, length), shaped(length, length, element="si8")
    row, column = shaped(length, element="si32"), shaped(length, 1, element="si32")
    square = shaped(length, length, element="si32")
    masking = [
        f"%j = migraphx.literal(dense<{list(range(length))}> : tensor<{length}xsi32>) : {row}",
        f"%i = migraphx.reshape %j {{dims = [{length}, 1]}} : {row} -> {column}",
        f"%after = migraphx.greater %j, %i : {row}, {column} -> {square}",
        f"%hidden = migraphx.convert %after {{target_type = 0}} : {square} to {mask}",
        f"%fill = migraphx.literal(dense<0xFC00> : tensor<1xf16>) : {shaped(1)}",
        f"%1 = migraphx.where %hidden, %fill, %0 : {mask}, {shaped(1)}, {scores} -> {scores}",
    ]
    bias = [f"%1 = migraphx.add %0, %arg3 : {scores}, {shaped(length)} -> {scores}"]
    return function(
        arch,
        [x, keys, x, shaped(length)],
        x,
        f"%0 = migraphx.dot %arg0, %arg1 : {x}, {keys} -> {scores}",
        *(masking if causal else bias),
        f"%2 = migraphx.softmax %1 {{axis = 2}} : {scores} -> {scores}",
        f"%r = migraphx.dot %2, %arg2 : {scores}, {x} -> {x}",
    )


def median_ms(action: Callable[[], object], repeats: int) -> float:
    """CPU time of the whole process, which other load on the machine disturbs least."""
    times = []
    for _ in range(repeats):
        start = time.process_time()
        action()
        times.append(time.process_time() - start)
    return statistics.median(times) * 1000


def resident_kib() -> int:
    return int(Path("/proc/self/statm").read_text().split()[1]) * resource.getpagesize() // 1024


def measure_times(compiler: Compiler) -> bool:
    arch = compiler.arch
    subgraphs = {
        "BERT FFN 384x768x3072": (linear(arch, 384, 768, 3072), TOO_LARGE_GEMM),
        "BERT attention 12x384x64": (attention(arch, 12, 384, 64, False), TOO_LARGE_ATTENTION),
        "causal attention 32x4096x128": (attention(arch, 32, 4096, 128, True), TOO_LARGE_ATTENTION),
    }
    print(f"{'subgraph':30}{'candidates':>11}{'query ms':>10}{'refusal ms':>12}{'compile ms':>12}")
    met = True
    for name, (text, too_large) in subgraphs.items():
        query = median_ms(partial(compiler.query, text), 21)
        refusal = median_ms(partial(compiler.compile, text, too_large), 21)
        whole = median_ms(partial(compiler.compile, text), 3)
        print(f"{name:30}{compiler.query(text):11}{query:10.1f}{refusal:12.1f}{whole:12.0f}")
        met &= query < QUERY_LIMIT_MS and refusal < REFUSAL_LIMIT_MS
    return met


def measure_memory(compiler: Compiler, compiles: int) -> bool:
    """Shapes keep changing, so that a cache without a bound would show."""
    samples = []
    for number in range(compiles):
        length = 16 + number
        if number % 10 == 0:
            compiler.compile(attention(compiler.arch, 1, length, 16, number % 20 == 0))
        else:
            compiler.compile(linear(compiler.arch, 16, 32, length))
        samples.append(resident_kib())
    # The heap swings by megabytes from one compile to the next, so its low points are compared.
    middle, quarter = compiles // 2, compiles // 4
    growth = (min(samples[-quarter:]) - min(samples[quarter:middle])) / middle
    shown = ", ".join(f"{samples[i] / 1024:.1f}" for i in (compiles // 10, middle, -1))
    print(f"resident MiB after a tenth, half and all of {compiles} compiles: {shown}")
    print(f"growth from the second quarter to the last: {growth:.2f} KiB a compile")
    return growth < GROWTH_LIMIT_KIB_PER_COMPILE


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("library", type=Path, help="librockCompiler.so")
    parser.add_argument("--arch", default="gfx942")
    parser.add_argument("--compiles", type=int, default=0, help="how many to watch memory over")
    options = parser.parse_args()
    if not options.library.is_file():
        sys.exit(f"error: {options.library} is not a file")
    compiler = Compiler(options.library, options.arch)
    met = measure_times(compiler)
    if options.compiles > 0:
        met &= measure_memory(compiler, max(options.compiles, 20))
    print("all limits met" if met else "a limit was missed")
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
