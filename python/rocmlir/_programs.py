"""Kernels from MLIR text, and ONNX models."""

import math
import os
import re
import threading
from collections.abc import Mapping, Sequence
from pathlib import Path

from rocmlir import _native
from rocmlir._cache import compile_text, fetch, run_tool
from rocmlir._calls import Dispatcher, Layout, Plan, Port, list_ports
from rocmlir._devices import SIMULATED_BY_DEFAULT, find_gpu
from rocmlir._frameworks import Array
from rocmlir._indices import check_kernel_indices

NAMES_TARGET = re.compile(r'\barch"?\s*=\s*"[^"#]')
PACKED_TYPES = ("i4", "ui4", "f4E2M1FN")
# Not a member, so that a new Model can be pickled.
_identifying = threading.Lock()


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
) -> Plan:
    """Checks the caller's arrays against their ports; the rest of `order` is allocated."""
    ports = [list_ports(package)[index] for index in order]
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
        if math.prod(layout.shape) != wanted.extent or not (flat or layout.shape == wanted.shape):
            raise ValueError(f"'{port.name}' needs the shape {wanted.shape}, not {layout.shape}")
        if layout != Layout.row_major(layout.dtype, layout.shape):
            raise ValueError(f"on a device, '{port.name}' must be row-major and 16-byte aligned")
    return Plan(package, order, [_expect(port) for port in ports[len(layouts) :]])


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
        self._dispatch = Dispatcher(
            lambda layouts, *_: _bind(package, order, layouts, strided)._replace(check=check)
        )

    def __call__(self, *arrays: Array, stream: int | None = None) -> Array:
        """Takes the inputs alone, or every argument. Returns the result, or a tuple of several."""
        inputs, outputs = list(arrays), []
        if len(arrays) == len(self.arguments):
            inputs, outputs = ([arrays[i] for i in side] for side in (self._inputs, self._outputs))
        elif len(arrays) != len(self._inputs) or not arrays:
            raise TypeError(
                f"the kernel takes its {len(self._inputs)} inputs or all its "
                f"{len(self.arguments)} arguments, not {len(arrays)} arrays"
            )
        results = self._dispatch(inputs, outputs, None, self.arch, stream)[0]
        return results[0] if len(results) == 1 else tuple(results)


def compile(
    text: str, *, arch: str | None = None, perf_config: str | None = None, kernel: str | None = None
) -> Kernel:
    """Compiles a module in the rock or migraphx dialect. `kernel` picks one of several.

    The target is `arch`, else the first GPU's chip, else the one that the text names, else gfx942.
    """
    return Kernel(text, arch, perf_config, kernel)


class Model:
    """An ONNX model, compiled at the first call with each set of input shapes.

    It stays the model that its files held at its first call. If they change, a call that would have
    to compile is an error.
    """

    def __init__(
        self, path: str | os.PathLike[str], *, fp16: bool = False, arch: str | None = None
    ) -> None:
        self.path = Path(path).absolute()
        self.path.stat()
        self.fp16, self.arch = fp16, arch
        self._dispatch = Dispatcher(self._plan)
        self._digest = ""

    def _fetch(self, flags: Sequence[str]) -> _native.Package:
        """The compiler hashes what it reads, so no package is ever kept under another's digest."""
        tool, path = "rocmlir-model", str(self.path)
        with _identifying:
            self._digest = self._digest or run_tool(tool, ["digest", path]).decode().strip()
        return fetch(tool, ["compile", path, f"--digest={self._digest}", *flags], "-o")

    def _plan(
        self, layouts: Sequence[Layout], device: _native.Device, names: Sequence[str]
    ) -> Plan:
        flags = ["--quiet", f"--arch={device.chip}"]
        flags += ["--fp16"] * self.fp16
        for name, layout in zip(names, layouts, strict=True):
            if layout.shape:
                flags.append(f"--shape={name}={'x'.join(map(str, layout.shape))}")
        package = self._fetch(flags)
        ports = list_ports(package)
        inputs = {port.name: index for index, port in enumerate(ports) if not port.written}
        if set(inputs) != set(names):
            raise TypeError(f"the model's inputs are {list(inputs)}, not {list(names)}")
        outputs = [index for index, port in enumerate(ports) if port.written]
        return _bind(package, [inputs[name] for name in names] + outputs, layouts)

    def __call__(
        self, inputs: Mapping[str, Array], *, stream: int | None = None
    ) -> dict[str, Array]:
        """Takes the inputs by name, and returns the outputs by name once they are ready."""
        if not inputs:
            raise TypeError("the model is given no input")
        results, plan = self._dispatch(list(inputs.values()), (), tuple(inputs), self.arch, stream)
        names = [port.name for port in list_ports(plan.package) if port.written]
        return dict(zip(names, results, strict=True))
