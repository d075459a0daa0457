"""Rock functions with known results. The kernel, the reference and host code must all give them."""

import re
import sys
import unittest
from pathlib import Path

import ml_dtypes
import numpy as np
from kernels import CHIPS, Tools
from numpy.testing import assert_allclose

STORAGE = {"f32": np.float32, "i32": np.int32, "f8E8M0FNU": ml_dtypes.float8_e8m0fnu}
STORAGE |= {"f8E4M3FN": ml_dtypes.float8_e4m3fn}
E8M0 = "f8E8M0FNU"


def memref(element, *shape):
    return f"memref<{'x'.join(map(str, shape))}x{element}>"


def generic(inputs, output, body):
    """`inputs` and `output` are a name, an element type and a shape. Their scalars end in _."""
    rank = len(output[2])
    axes = ", ".join(f"d{i}" for i in range(rank))
    maps = ", ".join([f"affine_map<({axes}) -> ({axes})>"] * (len(inputs) + 1))
    loops = ", ".join(['"parallel"'] * rank)
    scalars = ", ".join(f"{name}_: {element}" for name, element, _ in [*inputs, output])
    names = ", ".join(name for name, _, _ in inputs)
    types = ", ".join(memref(element, *shape) for _, element, shape in inputs)
    return f"""linalg.generic {{indexing_maps = [{maps}], iterator_types = [{loops}]}}
        ins({names} : {types}) outs({output[0]} : {memref(output[1], *output[2])}) {{
      ^bb0({scalars}):
        {body}
        linalg.yield %r : {output[1]}
      }}"""


def padded(name, element, rows, columns, extra):
    return f"""{name}p = rock.transform {name} by <affine_map<(i, j) -> (i, j)> by [
        <PassThrough ["i"] at [0] -> ["i"] at [0]>,
        <Pad{{0, {extra}}} ["j"] at [1] -> ["j"] at [1]>]
        bounds = [{rows}, {columns + extra}] -> [{rows}, {columns}]>
      : {memref(element, rows, columns)} to {memref(element, rows, columns + extra)}
    """


class Values(unittest.TestCase):
    tools: Tools

    def check(self, body, inputs, wanted, tolerance=0):
        """`inputs` maps names to an element type and values. The body writes f32 to %out."""
        arrays = [np.asarray(values).astype(STORAGE[kind]) for kind, values in inputs.values()]
        types = [memref(kind, *np.shape(values)) for kind, values in inputs.values()]
        types.append(memref("f32", *np.shape(wanted)))
        names = [*inputs, "%out"]
        signature = ", ".join(f"{name}: {kind}" for name, kind in zip(names, types, strict=True))
        for chip in CHIPS:
            attributes = f'attributes {{rock.kernel, rock.arch = "{chip}"}}'
            kernel = f"func.func @f({signature}) {attributes} {{\n{body}\nreturn\n}}"
            given = {i: array.astype(float) for i, array in enumerate(arrays)}
            run = self.tools.run(kernel, given, [len(arrays)], ["--device=sim", "--verify"])
            assert_allclose(run.outputs[0], wanted, 0, tolerance, err_msg=chip)

        module = f"func.func @f({signature}) {{\n{body}\nreturn\n}}\n"
        main = ""
        for name, kind, array in zip(names, types, arrays, strict=False):
            module += f'memref.global @{name[1:]} : {kind} = dense<"0x{array.tobytes().hex()}">\n'
            main += f"{name} = memref.get_global @{name[1:]} : {kind}\n"
        module += f"""func.func private @printMemrefF32(memref<*xf32>)
            func.func @main() {{
              {main}
              %out = memref.alloc() : {types[-1]}
              call @f({", ".join(names)}) : ({", ".join(types)}) -> ()
              %any = memref.cast %out : {types[-1]} to memref<*xf32>
              call @printMemrefF32(%any) : (memref<*xf32>) -> ()
              return
            }}"""
        lowered = self.tools.call("rocmlir-driver", ["-host-pipeline=runner"], module)
        printed = self.tools.call("rocm-run", [], lowered).split("data =")[1]
        got = np.array(re.findall(r"[^\s,\[\]]+", printed), float).reshape(np.shape(wanted))
        assert_allclose(got, wanted, 1e-5, tolerance, err_msg="host")

    def elementwise(self, body, wanted, **inputs):
        operands = [(f"%{name}", kind, [len(wanted)]) for name, (kind, _) in inputs.items()]
        body = generic(operands, ("%out", "f32", [len(wanted)]), body)
        self.check(body, {f"%{name}": value for name, value in inputs.items()}, wanted)

    def test_position_of_the_first_product(self):
        a, b, c, x, y = np.random.default_rng(0).uniform(-1, 1, (5, 8, 8))
        square = memref("f32", 8, 8)
        for softmax, position in (True, 1), (False, 2), (False, 0):
            op, product = ("attention", "qk") if softmax else ("gemm_elementwise_gemm", "ab")
            region = generic(
                [(f"%in{i}", "f32", [8, 8]) for i in range(3)],
                ("%result", "f32", [8, 8]),
                "%d = arith.subf %in0_, %in1_ : f32\n%r = arith.mulf %d, %in2_ : f32",
            )
            body = f"""rock.{op} {{
                {product} = %a * %b : {square}, {square}
                {product} = elementwise otherIns(%x, %y : {square}, {square}) {{
                ^bb0(%in0: {square}, %in1: {square}, %in2: {square}, %result: {square}):
                  {region}
                  rock.yield
                }}
                %out = {"softmax(qk)" if softmax else "ab"} * %c : {square} -> {square}
              }} {{firstGemmIndices = array<i64: {position}>}}"""
            operands = [x, y]
            operands.insert(position, a @ b)
            middle = (operands[0] - operands[1]) * operands[2]
            if softmax:
                middle = np.exp(middle) / np.exp(middle).sum(1, keepdims=True)
            inputs = {"%a": a, "%b": b, "%c": c, "%x": x, "%y": y}
            self.check(body, {name: ("f32", v) for name, v in inputs.items()}, middle @ c, 1e-5)

    def test_rounding_to_a_scale(self):
        body = f"%s = arith.truncf %x_ : f32 to {E8M0}\n%r = arith.extf %s : {E8M0} to f32"
        least, largest = 2.0**-127, 2.0**127
        given = [0.75, 1.5, 3, 1.49, -1, np.nan, -np.inf, np.inf, 3e38, 0, least, 1.5 * least]
        wanted = [1, 2, 4, 1, np.nan, np.nan, np.nan, largest, largest, least, least, 2 * least]
        self.elementwise(body, wanted, x=("f32", given))

    def test_sum_of_scales(self):
        body = f"%s = arith.addf %x_, %y_ : {E8M0}\n%r = arith.extf %s : {E8M0} to f32"
        x, y = [1, 2, 1, 1, 2.0**127], [2, 4, 4, 1, 2.0**127]
        self.elementwise(body, [4, 8, 4, 2, 2.0**127], x=(E8M0, x), y=(E8M0, y))

    def test_padded_scales_read_as_zero(self):
        widen = f"%r = arith.extf %xp_ : {E8M0} to f32"
        body = generic([("%xp", E8M0, [1, 4])], ("%out", "f32", [1, 4]), widen)
        self.check(padded("%x", E8M0, 1, 2, 2) + body, {"%x": (E8M0, [[1, 8]])}, [[1, 8, 0, 0]])

    def test_padded_scales_hide_their_values(self):
        values, scales = memref("f8E4M3FN", 4, 64), memref(E8M0, 4, 64)
        body = f"""rock.gemm %out = %a scaled by %sp * tr %a scaled by tr %t storeMethod = set
            : memref<4x4xf32> = {values} scaled by {scales} * {values} scaled by {scales}"""
        inputs = {
            "%a": ("f8E4M3FN", np.ones((4, 64))),
            "%s": (E8M0, np.ones((4, 32))),
            "%t": (E8M0, np.ones((4, 64)) * np.repeat([1, 2.0**127], 32)),
        }
        self.check(padded("%s", E8M0, 4, 32, 32) + body, inputs, np.full((4, 4), 32))

    def test_largest_scales_in_every_kind_of_product(self):
        """The reference judges, because the generator's data is random."""
        kinds = [
            "-m 70 -perf_config v5:128,128,64,64,64,32,1,1,0,0,0",
            "-m 70 -transC -out_dtype f32 -perf_config v5:32,64,64,16,32,16,2,1,0,0,0",
            "-m 9 -group-sizes 4,0,3 -epilogue=swiglu:halves",
        ]
        for chip, flags in zip(CHIPS, kinds, strict=True):
            module = self.tools.generate(
                f"-operation gemm -arch {chip} -t fp8 -tb f4E2M1FN -scaledGemm -n 40 -k 160 {flags}"
            )
            buffers = re.findall(r"%arg(\d+): memref<(\d+)x(\w+)>", module)
            (a, a_size), (b, b_size) = [(int(i), int(n)) for i, n, kind in buffers if kind == E8M0]
            scales = {a: np.full(a_size, 2.0**-127), b: np.full(b_size, 2.0**127)}
            self.tools.run(module, scales, [], ["--device=sim", "--verify"])

    def test_exact_roots_logarithms_and_powers(self):
        roots = np.arange(-256, 257)
        self.elementwise("%r = math.cbrt %x_ : f32", roots, x=("f32", roots**3))
        self.elementwise("%r = math.log10 %x_ : f32", range(11), x=("f32", 10.0 ** np.arange(11)))
        x, n = np.array([10.0, -3, 2, 7, -1, -1]), np.array([10, 15, -20, 8, 2**24 + 1, 0])
        self.elementwise("%r = math.fpowi %x_, %n_ : f32, i32", x**n, x=("f32", x), n=("i32", n))


if __name__ == "__main__":
    Values.tools = Tools(Path(sys.argv.pop(1)))
    unittest.main()
