"""1 + erf and 1 + tanh keep their accuracy, in whichever order a GELU's factors are written."""

import math
import sys
import unittest
from collections.abc import Callable
from pathlib import Path

import numpy as np
from kernels import CHIPS, Array, Tools
from numpy.testing import assert_array_equal, assert_array_less

ERF = np.vectorize(math.erf)
SIZES = np.concatenate([np.linspace(0, 9, 4001), np.geomspace(1e-30, 1e38, 400)])
POINTS = np.concatenate([SIZES, -SIZES, [np.inf, -np.inf, np.nan]]).astype(np.float32)
CONSTANTS = {"one": 1.0, "half": 0.5, "three": 3.0, "root": 2**0.5, "inverse": 0.5**0.5}


def kernel(chip: str, steps: str) -> str:
    """`steps` is such as "z=mulf x inverse; r=erf z", and computes r from x."""
    lines = [f"%{name} = arith.constant {value:.9e} : f32" for name, value in CONSTANTS.items()]
    for step in steps.split("; "):
        name, op, *operands = step.replace("=", " ").split()
        dialect = "arith" if len(operands) == 2 else "math"
        lines.append(f"%{name} = {dialect}.{op} %{', %'.join(operands)} : f32")
    buffer, same = f"memref<{POINTS.size}xf32>", "affine_map<(i) -> (i)>"
    return f"""func.func @f(%in: {buffer}, %out: {buffer})
        attributes {{rock.kernel, rock.arch = "{chip}"}} {{
      linalg.generic {{indexing_maps = [{same}, {same}], iterator_types = ["parallel"]}}
          ins(%in : {buffer}) outs(%out : {buffer}) {{
        ^bb0(%x: f32, %old: f32):
          {" ".join(lines)}
          linalg.yield %r : f32
      }}
      return
    }}"""


def gelu(x: Array) -> Array:
    return np.asarray(x / 2 * (1 + ERF(x / 2**0.5)))


class Steps(unittest.TestCase):
    tools: Tools

    def check(
        self, steps: str, exact: Callable[[Array], Array], factor: Callable[[Array], Array]
    ) -> None:
        """The function is good to 1e-6, and the result multiplies it by `factor`."""
        x = POINTS.astype(np.float64)
        with np.errstate(invalid="ignore"):
            wanted = exact(x)
        finite = np.isfinite(wanted) & np.isfinite(x)
        for chip in CHIPS:
            with self.subTest(chip=chip, steps=steps):
                (got,) = self.tools.run(kernel(chip, steps), {0: POINTS}, [1]).outputs
                assert_array_equal(got[~finite], wanted[~finite])
                bound = 1e-6 * np.abs(factor(x[finite])) + 1e-44
                assert_array_less(np.abs(got[finite] - wanted[finite]), bound)

    def test_each_order_of_a_gelu(self) -> None:
        for argument in ("mulf x inverse", "divf x root"):
            for product in (
                "h=mulf x half; r=mulf h s",
                "p=mulf x s; r=mulf p half",
                "p=mulf half s; r=mulf p x",
            ):
                steps = f"z={argument}; e=erf z; s=addf one e; {product}"
                self.check(steps, gelu, lambda x: x / 2)

    def test_a_sum_that_is_halved_on_the_way(self) -> None:
        steps = "y=addf x one; z=mulf y inverse; e=erf z; s=addf e one; h=mulf y half; r=mulf h s"
        self.check(steps, lambda x: gelu(x + 1), lambda x: np.abs(x + 1) / 2 + 0.1)

    def test_other_factors(self) -> None:
        self.check("e=erf x; r=addf e one", lambda x: 1 + ERF(x), np.ones_like)
        self.check(
            "e=erf x; s=addf e one; r=mulf s three",
            lambda x: 3 * (1 + ERF(x)),
            lambda x: np.full_like(x, 3),
        )
        self.check(
            "n=subf one x; e=erf n; s=addf e one; h=mulf x half; r=mulf h s",
            lambda x: x / 2 * (1 + ERF(1 - x)),
            lambda x: x / 2,
        )

    def test_tanh(self) -> None:
        steps = "z=mulf x three; e=tanh z; s=addf e one; h=mulf x half; r=mulf h s"
        self.check(steps, lambda x: x / 2 * (1 + np.tanh(3 * x)), lambda x: x / 2)


if __name__ == "__main__":
    Steps.tools = Tools(Path(sys.argv.pop(1)))
    unittest.main()
