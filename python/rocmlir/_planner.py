"""Finds the kernel for a call of an op: with run-time sizes where it can, and else a fixed one."""

from collections.abc import Callable, Hashable, Sequence
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

from rocmlir import _native
from rocmlir._cache import CompileError, compile_text
from rocmlir._calls import Layout, Plan, Reader
from rocmlir._sizes import Opening, Pattern, StandIns, find_pattern
from rocmlir._text import KernelText


class Source(NamedTuple):
    """What an op adds to the text that it has written."""

    # The arrays to allocate.
    results: Sequence[Layout]
    # As Plan's, given the call's own layouts first.
    check: Callable[[Sequence[Layout], Reader], None] | None = None


class Compiled(NamedTuple):
    package: _native.Package
    source: Source
    stand_ins: StandIns

    def plan(self, layouts: Sequence[Layout], values: Sequence[int]) -> Plan:
        results = [
            Layout.row_major(result.dtype, self.stand_ins.evaluate(result.shape, values))
            for result in self.source.results
        ]
        check = self.source.check and partial(self.source.check, layouts)
        return Plan(self.package, range(len(layouts) + len(results)), results, check, values)


class OpPlanner:
    """`write` checks layouts, real ones or stand-ins, and writes their kernel.

    `list_openings` gives the ways to leave sizes open, the best first; a later one is taken if its
    kernel is at hand. Options have a `perf_config`.
    """

    def __init__(
        self,
        name: str,
        write: Callable[[KernelText, Sequence[Layout], Any], Source],
        list_openings: Callable[[Sequence[Layout], Any], Sequence[Opening]],
    ) -> None:
        self.name, self.write, self.list_openings = name, write, list_openings
        # None for a pattern that run-time sizes cannot express.
        self.kernels: dict[Hashable, Compiled | None] = {}

    def compile(
        self,
        layouts: Sequence[Layout],
        stand_ins: StandIns,
        device: _native.Device,
        options: Any,
    ) -> Compiled:
        text = KernelText(stand_ins)
        source = self.write(text, layouts, options)
        package = compile_text(text.finish(self.name, device), None, options.perf_config)
        return Compiled(package, source, stand_ins)

    def open(self, pattern: Pattern, device: _native.Device, options: Any) -> Compiled:
        if kernel := self.kernels.get((pattern, device, options)):
            return kernel
        stand_ins = StandIns(pattern)
        kernel = self.compile(list(map(stand_ins.fill, pattern.arrays)), stand_ins, device, options)
        return self.kernels.setdefault((pattern, device, options), kernel) or kernel

    def __call__(self, layouts: Sequence[Layout], device: _native.Device, options: Any) -> Plan:
        found = []
        for opening in self.list_openings(layouts, options):
            found.append(find_pattern(layouts, opening))
            if kernel := self.kernels.get((found[-1][0], device, options)):
                return kernel.plan(layouts, found[-1][1])
        if found and (found[0][0], device, options) not in self.kernels:
            # Mistakes are reported with the caller's own numbers.
            self.write(KernelText(StandIns()), layouts, options)
            with suppress(CompileError, ValueError):
                return self.open(found[0][0], device, options).plan(layouts, found[0][1])
            self.kernels[found[0][0], device, options] = None
        key = tuple(layouts), device, options
        if not (kernel := self.kernels.get(key)):
            kernel = self.kernels[key] = self.compile(layouts, StandIns(), device, options)
        return kernel.plan(layouts, ())


def can_open(outs: Sequence[Layout], options: Any) -> bool:
    """It takes real numbers to refuse a result that overlaps itself, or a prefill of its gaps."""
    return not options.fixed_sizes and not any(
        out.may_repeat_elements() or (options.perf_config and not out.is_dense()) for out in outs
    )
