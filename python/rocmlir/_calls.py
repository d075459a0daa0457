"""One call of a kernel. Only the first with each set of layouts is planned."""

import math
from collections.abc import Callable, Hashable, Sequence
from functools import partial
from typing import Any, Literal, NamedTuple

from rocmlir import _native
from rocmlir._devices import choose_device
from rocmlir._frameworks import Array, frameworks

Shape = tuple[int, ...]


# Of the calls that a Dispatcher remembers. A server meets new shapes without end.
MOST_REMEMBERED = 4096


class Memory(NamedTuple):
    """How an array with run-time sizes really lies, in stand-ins."""

    lengths: Shape
    strides: Shape
    is_packed: bool


class Layout(NamedTuple):
    """Where an array's elements lie in the flat buffer that its kernel sees."""

    dtype: str
    shape: Shape
    # In elements, and 0 on an axis of length 1.
    strides: Shape
    offset: int = 0
    memory: Memory | None = None

    @staticmethod
    def row_major(dtype: str, shape: Shape) -> "Layout":
        strides = (math.prod(shape[axis + 1 :]) * (n > 1) for axis, n in enumerate(shape))
        return Layout(dtype, shape, tuple(strides))

    @property
    def extent(self) -> int:
        steps = zip(self.shape, self.strides, strict=True)
        return 1 + self.offset + sum((length - 1) * stride for length, stride in steps)

    def is_dense(self) -> bool:
        return self.extent == math.prod(self.shape) and not self.may_repeat_elements()

    def may_repeat_elements(self) -> bool:
        reach = 0
        for stride, length in sorted(zip(self.strides, self.shape, strict=True)):
            if length > 1 and stride <= reach:
                return True
            reach += stride * (length - 1)
        return False


class Port(NamedTuple):
    """An input or output of a package."""

    name: str
    dtype: str
    shape: Shape
    written: bool


# Gives a call's host array by its place among the arrays: its integers, or the bytes of its floats.
Reader = Callable[[int], Sequence[int]]
INTEGER_CODES: dict[str, Literal["b", "h", "i", "q", "B", "H", "I", "Q"]] = {
    "i8": "b",
    "i16": "h",
    "i32": "i",
    "i64": "q",
    "ui8": "B",
    "ui16": "H",
    "ui32": "I",
    "ui64": "Q",
}


class Plan(NamedTuple):
    package: _native.Package
    # The port of each array: those of the caller, then `results`.
    order: Sequence[int]
    # The arrays to allocate.
    results: Sequence[Layout]
    # Refuses bad indices and counts. Those on a device are out of its reach.
    check: Callable[[Reader], None] | None = None
    # The value of each of the package's scalars.
    sizes: Sequence[int] = ()


Planner = Callable[[Sequence[Layout], _native.Device, Any], Plan]


def list_ports(package: _native.Package) -> list[Port]:
    return [Port(*fields) for fields in package.ports()]


def _read_integers(arguments: _native.Arguments, index: int) -> Sequence[int]:
    code = INTEGER_CODES.get(arguments.layouts()[index][0], "B")
    return memoryview(arguments.read(index)).cast(code)


class Dispatcher:
    """Remembers the program for each set of options and layouts."""

    def __init__(self, planner: Planner) -> None:
        self.planner = planner
        self.loaded: dict[Hashable, tuple[_native.Program, _native.Device | None, Plan]] = {}
        self.programs: dict[Hashable, _native.Program] = {}
        self.gpus: dict[Hashable, _native.Device] = {}

    def __call__(
        self,
        inputs: Sequence[Array],
        outputs: Sequence[Array],
        options: Hashable,
        arch: str | None,
        stream: int | None,
    ) -> tuple[list[Array], Plan]:
        """Returns `outputs` and the new results, in the framework of the first array."""
        first = inputs[0] if inputs else outputs[0]
        framework = frameworks[type(first)]
        if stream is None:
            stream = framework.current_stream(first)
        queue = stream or 0
        arguments = _native.Arguments()
        for array in inputs:
            arguments.add(frameworks[type(array)].export(array, queue), False)
        for array in outputs:
            arguments.add(frameworks[type(array)].export(array, queue), True)

        key = arguments.key(), options, arch
        program, gpu, plan = self.loaded.get(key) or self.load(key, arguments, options, arch)
        if gpu is None and plan.check:
            plan.check(partial(_read_integers, arguments))
        results = []
        for layout in plan.results:
            array = framework.empty(first, gpu, layout.dtype, layout.shape)
            arguments.add(frameworks[type(array)].export(array, queue), True)
            results.append(array)
        program.run(arguments, queue if gpu else 0, stream is None, plan.sizes)
        return [*outputs, *map(framework.adopt, results)], plan

    def load(
        self, key: Hashable, arguments: _native.Arguments, options: Hashable, arch: str | None
    ) -> tuple[_native.Program, _native.Device | None, Plan]:
        gpu = arguments.gpu()
        device = self.gpus.get((gpu, arch)) or choose_device(gpu, arch)
        if gpu:
            self.gpus[gpu, arch] = device
        plan = self.planner([Layout(*fields) for fields in arguments.layouts()], device, options)
        use = device, gpu, plan.package, tuple(plan.order)
        program = self.programs.get(use) or self.programs.setdefault(
            use, _native.Program(device, plan.package, plan.order)
        )
        if len(self.loaded) >= MOST_REMEMBERED:
            self.loaded.clear()
        return self.loaded.setdefault(key, (program, device if gpu else None, plan))
