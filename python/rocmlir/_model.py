"""An ONNX model or a compiled package, as a server needs it."""

import hashlib
import os
import sys
import threading
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from rocmlir import _native
from rocmlir._cache import CompileError, fetch, run_tool
from rocmlir._devices import choose_device, locate_gpu
from rocmlir._frameworks import Array, frameworks

TOOL = "rocmlir-model"
# How many packages stay loaded for a graph that has to be compiled for each set of shapes.
KEPT_SHAPES = 4

Shapes = tuple[tuple[str, tuple[int, ...]], ...]
Progress = Callable[[str], object]


class Axis(NamedTuple):
    """An axis whose length a call chooses."""

    # A size of the model, such as "batch", or a formula over those.
    name: str
    least: int
    most: int
    multiple: int = 1


class ModelPort(NamedTuple):
    """An input or output of a model."""

    name: str
    dtype: str
    shape: tuple[int | Axis, ...]


def _print_step(step: str) -> None:
    print(f"rocmlir: {step}", file=sys.stderr, flush=True)


def _hash_file(path: Path) -> str:
    digest = hashlib.sha256()
    with path.open("rb") as file:
        while block := file.read(1 << 20):
            digest.update(block)
    return digest.hexdigest()


def _describe(rows: Sequence[tuple[str, str, list[tuple[str, int, int, int]]]]) -> list[ModelPort]:
    return [
        ModelPort(name, dtype, tuple(Axis(*axis) if axis[0] else axis[1] for axis in axes))
        for name, dtype, axes in rows
    ]


class _Source:
    """The files of a model and how to compile them. They must keep their first contents."""

    def __init__(self, path: Path, flags: Sequence[str], database: Path | None) -> None:
        self.path, self.flags, self.database = path, flags, database
        with path.open("rb") as file:
            self.is_compiled = path.suffix == ".rpk" or _native.is_package(file.read(64))
        if self.is_compiled and (flags or database):
            raise ValueError(
                f"{path} is compiled already, so fp16, bf16, skip_padding and database cannot apply"
            )
        self.digest = self._identify()
        self.tuning = _hash_file(database) if database else ""

    def _identify(self) -> str:
        if self.is_compiled:
            return _hash_file(self.path)
        return run_tool(TOOL, ["digest", str(self.path)]).decode().strip()

    def read(self, is_first: bool) -> _native.Package:
        package = _native.read_package(os.fsencode(self.path))
        if not is_first and self._identify() != self.digest:
            raise _native.Error(f"{self.path} has changed since the model was made")
        return package

    def compile(
        self, device: _native.Device, shapes: Shapes, progress: Progress | None
    ) -> _native.Package:
        """The compiler hashes what it reads, so no package is ever kept under another's digest."""
        flags = ["compile", f"--digest={self.digest}", "--serving", f"--arch={device.chip}"]
        flags += [f"--num-cu={device.compute_units}", *self.flags]
        flags += [f"--shape={name}={'x'.join(map(str, shape))}" for name, shape in shapes if shape]
        unkeyed = [str(self.path), *["--quiet"] * (progress is None)]
        if self.database:
            if _hash_file(self.database) != self.tuning:
                raise _native.Error(f"{self.database} has changed since the model was made")
            unkeyed.append(f"--database={self.database}")
        # The tool ignores its standard input, which here only adds to the key.
        return fetch(TOOL, flags, "-o", self.tuning.encode(), unkeyed, progress)


class Model:
    """An ONNX model or a package of `rocmlir-model compile`, for every size that it allows.

    It is compiled and loaded when it is made: on the GPU whose index is `device`, else where host
    arrays run. `database` is one that `rocmlir-model tune` has filled. `progress` gets each step of
    compiling; True prints them, as is the default on a terminal.
    """

    def __init__(
        self,
        path: str | os.PathLike[str],
        *,
        fp16: bool = False,
        bf16: bool = False,
        skip_padding: bool = False,
        arch: str | None = None,
        device: int | None = None,
        database: str | os.PathLike[str] | None = None,
        progress: bool | Progress | None = None,
    ) -> None:
        if fp16 and bf16:
            raise ValueError("a model is compiled with fp16 or with bf16, not both")
        self.path, self.fp16, self.bf16, self.arch = Path(path).absolute(), fp16, bf16, arch
        self._index = device
        flags = ["--fp16"] * bool(fp16) + ["--bf16"] * bool(bf16)
        flags += ["--skip-padding"] * bool(skip_padding)
        self._source = _Source(self.path, flags, Path(database).absolute() if database else None)
        self._needs_shapes = False
        if progress is None:
            progress = bool(sys.stderr and sys.stderr.isatty())
        self._start(progress if callable(progress) else _print_step if progress else None)
        package = self._source.read(True) if self._source.is_compiled else None
        if package:
            # sm_90a is sm_90 with the instructions that later cards dropped.
            chip = package.chip.removesuffix("a") if package.chip[:3] == "sm_" else package.chip
            if arch not in (None, chip):
                raise ValueError(f"arch is {arch}, but {path} was compiled for {chip}")
            self.arch = chip
        try:
            self._load(self._find_device(None), (), package)
        except CompileError as error:
            if "needs fixed sizes" not in str(error):
                raise
            self._needs_shapes = True

    def _start(self, progress: Progress | None) -> None:
        self._lock = threading.RLock()
        self._is_closed = False
        self._progress = progress
        self._devices: dict[tuple[str, int] | None, _native.Device] = {}
        # The one that was used last is last.
        self._runners: dict[tuple[_native.Device, Shapes], _native.Runner] = {}

    def __getstate__(self) -> dict[str, Any]:
        """A copy loads the same files at its first use."""
        kept = "path", "fp16", "bf16", "arch", "_index", "_source", "_needs_shapes"
        return {name: getattr(self, name) for name in kept}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._start(None)

    def _find_device(self, gpu: tuple[str, int] | None) -> _native.Device:
        if gpu not in self._devices:
            place = gpu or (None if self._index is None else locate_gpu(self._index))
            self._devices[gpu] = choose_device(place, self.arch)
        return self._devices[gpu]

    def _load(
        self, device: _native.Device, shapes: Shapes, package: _native.Package | None = None
    ) -> _native.Runner:
        with self._lock:
            self._check_is_open()
            if not (runner := self._runners.pop((device, shapes), None)):
                if self._source.is_compiled:
                    package = package or self._source.read(False)
                else:
                    package = self._source.compile(device, shapes, self._progress)
                self._make_room()
                runner = _native.Runner(device, package)
            self._runners[device, shapes] = runner
            return runner

    def _make_room(self) -> None:
        """A runner that is dropped lives on until the calls that hold it end."""
        if not self._needs_shapes:
            return
        spare = [key for key, runner in self._runners.items() if not runner.is_captured()]
        for key in spare[: 1 - KEPT_SHAPES]:
            self._runners.pop(key).wait()

    def _check_is_open(self) -> None:
        if self._is_closed:
            raise ValueError("the model is closed")

    def _find_any_runner(self) -> _native.Runner:
        self._check_is_open()
        if runners := list(self._runners.values()):
            return runners[-1]
        if self._needs_shapes:
            raise _native.Error(
                f"{self.path} needs fixed sizes, so its inputs and outputs are known after a call"
            )
        return self._load(self._find_device(None), ())

    @property
    def inputs(self) -> list[ModelPort]:
        """Where the type is one of integers, a call may pass any other such type."""
        return _describe(self._find_any_runner().inputs())

    @property
    def outputs(self) -> list[ModelPort]:
        return _describe(self._find_any_runner().outputs())

    @property
    def workspace_bytes(self) -> int:
        """The device memory that the model holds beside its weights."""
        return sum(runner.workspace_bytes() for runner in list(self._runners.values()))

    def __call__(
        self,
        inputs: Mapping[str, Array],
        *,
        outputs: Iterable[str] | None = None,
        out: Mapping[str, Array] | None = None,
        stream: int | None = None,
    ) -> dict[str, Array]:
        """Returns the named `outputs`, or else all, along with those that `out` has arrays for.

        A call on device arrays is only queued if its stream is known. A bad index or an overflow
        is then raised by `wait`, or in place of a later call.
        """
        if not hasattr(inputs, "items"):
            raise TypeError("the inputs must be a dict from names to arrays")
        if not inputs:
            raise TypeError("the model is given no input")
        first = next(iter(inputs.values()))
        framework = frameworks[type(first)]
        export = framework.export
        if stream is None:
            stream, export = framework.current_stream(first), framework.export_on_current
        queue = stream or 0
        feed = _native.Feed()

        def add(arrays: Mapping[str, Array], written: bool) -> None:
            for name, array in arrays.items():
                own = frameworks[type(array)]
                feed.add(name, (export if own is framework else own.export)(array, queue), written)

        add(inputs, False)
        gpu = feed.gpu()
        device = self._find_device(gpu)
        shapes = tuple(sorted(feed.shapes())) if self._needs_shapes else ()
        runner = self._runners.get((device, shapes))
        if shapes or not runner:
            runner = self._load(device, shapes)
        if outputs is not None:
            outputs = [outputs] if isinstance(outputs, str) else list(outputs)
        try:
            results = {}
            for name, dtype, shape in runner.prepare(feed, outputs):
                if out and name in out:
                    results[name] = out[name]
                else:
                    results[name] = framework.empty(first, device if gpu else None, dtype, shape)
            results.update(out or ())
            add(results, True)
            feed.run(queue, stream is None)
        finally:
            # A traceback that is kept must not keep the weights after close().
            feed.release()
        return {
            name: array if out and name in out else framework.adopt(array)
            for name, array in results.items()
        }

    def wait(self) -> None:
        """Waits for all queued calls and replays of graphs, and raises what their checks found."""
        self._check_is_open()
        for runner in list(self._runners.values()):
            runner.wait()

    def close(self) -> None:
        """Waits as `wait` does, and frees all memory. Graphs of its calls must not run again."""
        with self._lock:
            if self._is_closed:
                return
            try:
                self.wait()
            finally:
                self._is_closed = True
                while self._runners:
                    self._runners.popitem()[1].close()

    def __enter__(self) -> "Model":
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        # A late report must not hide the exception that is on its way.
        with suppress(*[_native.Error] * (kind is not None)):
            self.close()
