"""Kernels from MLIR text."""

import math
import re
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

from rocmlir import _native
from rocmlir._cache import compile_text
from rocmlir._calls import Dispatcher, Layout, Plan, Port, list_ports
from rocmlir._devices import SIMULATED_BY_DEFAULT, find_gpu
from rocmlir._frameworks import Array
from rocmlir._indices import check_kernel_indices
from rocmlir._ops import read_count

NAMES_TARGET = re.compile(r'\barch"?\s*=\s*"[^"#]')
PACKED_TYPES = ("i4", "ui4", "f4E2M1FN")


def _expect(port: Port) -> Layout:
    """4-bit elements are passed as bytes."""
    if port.dtype in PACKED_TYPES:
        return Layout.row_major("ui8", ((math.prod(port.shape) + 1) // 2,))
    return Layout.row_major(port.dtype, port.shape)


def _bind(
    package: _native.Package,
    order: Sequence[int],
    layouts: Sequence[Layout],
    may_be_strided: bool = False,
    named: Mapping[str, int] | None = None,
) -> Plan:
    """Checks the caller's arrays against their ports; the rest of `order` is allocated."""
    every = list_ports(package)
    ports, shapes = [every[index] for index in order], []
    for port, layout in zip(ports, layouts, strict=False):
        is_packed = port.dtype in PACKED_TYPES
        shapes.append((2 * math.prod(layout.shape),) if is_packed else layout.shape)
    sizes, solved = package.solve(order, shapes, dict(named or {}))
    ports = [every[index]._replace(shape=tuple(solved[index])) for index in order]
    for port, layout in zip(ports, layouts, strict=False):
        wanted = _expect(port)
        if layout.dtype != wanted.dtype:
            raise TypeError(f"'{port.name}' must hold {wanted.dtype}, not {layout.dtype}")
        flat = min(len(layout.shape), len(wanted.shape)) <= 1
        # A flat port may stand for any strides, so an array's own shape would be misread.
        if may_be_strided and len(wanted.shape) == 1 and len(layout.shape) > 1:
            raise ValueError(
                f"'{port.name}' is not row-major: pass its memory as an array of shape "
                f"{wanted.shape}, not {layout.shape}"
            )
        # The port of a GEMM with run-time sizes shows its batch, even if that is 1.
        shape = (1,) * (len(wanted.shape) - len(layout.shape)) * bool(sizes) + layout.shape
        if math.prod(shape) != wanted.extent or not (flat or shape == wanted.shape):
            raise ValueError(f"'{port.name}' needs the shape {wanted.shape}, not {layout.shape}")
        if layout != Layout.row_major(layout.dtype, layout.shape):
            raise ValueError(f"on a device, '{port.name}' must be row-major and 16-byte aligned")
    return Plan(package, order, [_expect(port) for port in ports[len(layouts) :]], sizes=sizes)


class Kernel:
    """A compiled kernel. `compile` makes one."""

    def __init__(
        self, text: str, arch: str | None, perf_config: str | None, name: str | None
    ) -> None:
        if arch is None and (gpu := find_gpu(None)):
            arch = gpu.chip
        elif arch is None and not NAMES_TARGET.search(text):
            arch = SIMULATED_BY_DEFAULT
        package = compile_text(text, arch, perf_config, name)
        self.arch = package.chip
        self.arguments = list_ports(package)
        self._inputs = [i for i, port in enumerate(self.arguments) if not port.written]
        self._outputs = [i for i, port in enumerate(self.arguments) if port.written]
        order = self._inputs + self._outputs
        strided = "!migraphx.shaped" in text
        check = check_kernel_indices(text, name, self.arguments, order)

        def plan(layouts: Sequence[Layout], _: _native.Device, named: Any) -> Plan:
            bound = _bind(package, order, layouts, strided, dict(named))
            sizes = dict(zip(package.scalar_names(), bound.sizes, strict=True))
            return bound._replace(check=partial(check, sizes))

        self._dispatch = Dispatcher(plan)

    def __call__(
        self, *arrays: Array, sizes: Mapping[str, int] | None = None, stream: int | None = None
    ) -> Array:
        """Takes the inputs alone, or every argument. Returns the result, or a tuple of several.

        Run-time sizes follow from the arrays' shapes. `sizes` names those that no shape shows.
        """
        inputs, outputs = list(arrays), []
        if len(arrays) == len(self.arguments):
            inputs, outputs = ([arrays[i] for i in side] for side in (self._inputs, self._outputs))
        elif len(arrays) != len(self._inputs) or not arrays:
            raise TypeError(
                f"the kernel takes its {len(self._inputs)} inputs or all its "
                f"{len(self.arguments)} arguments, not {len(arrays)} arrays"
            )
        named = tuple((name, read_count(name, n)) for name, n in sizes.items()) if sizes else ()
        results = self._dispatch(inputs, outputs, named, self.arch, stream)[0]
        return results[0] if len(results) == 1 else tuple(results)


def compile(
    text: str, *, arch: str | None = None, perf_config: str | None = None, kernel: str | None = None
) -> Kernel:
    """Compiles a module in the rock or migraphx dialect. `kernel` picks one of several.

    The target is `arch`, else the first GPU's chip, else the one that the text names, else gfx942.
    """
    return Kernel(text, arch, perf_config, kernel)
