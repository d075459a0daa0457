"""Compiles by running a tool, and keeps the packages on disk.

An entry is named by a hash of all that decides it. It appears in one step and has a checksum, so a
reader needs no lock; the lock only stops processes from compiling the same thing at once.
"""

import fcntl
import hashlib
import os
import subprocess
import tempfile
import warnings
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from rocmlir import _native
from rocmlir._tools import find_tool


class CompileError(_native.Error):
    """The compiler refused its input. The message is its diagnostic."""


def cache_folder() -> Path:
    """Where compiled kernels are kept. Deleting it is always safe."""
    if chosen := os.environ.get("ROCMLIR_CACHE_DIR"):
        return Path(chosen)
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "rocmlir/kernels"


def stamp(file: Path) -> str:
    status = file.stat()
    return f"{status.st_size} {status.st_mtime_ns}"


def run_tool(tool: str, flags: Sequence[str], source: bytes = b"") -> bytes:
    """Returns its standard output."""
    run = subprocess.run([find_tool(tool), *flags], input=source, capture_output=True, check=False)
    if run.returncode:
        diagnostic = run.stderr.decode(errors="replace").strip()
        raise CompileError(diagnostic or f"{tool} ended with status {run.returncode}")
    return run.stdout


def fetch(
    tool: str, flags: Sequence[str], output_flag: str, source: bytes = b""
) -> _native.Package:
    """The package that `tool` makes of `source`. The flags must pin any file that it reads."""
    key = repr((_native.version, stamp(find_tool(tool)), flags, source))
    entry = cache_folder() / f"{hashlib.sha256(key.encode()).hexdigest()}.rpk"

    def build(path: Path) -> _native.Package:
        run_tool(tool, [*flags, f"{output_flag}={path}"], source)
        return _native.read_package(os.fsencode(path))

    with suppress(_native.Error):
        return _native.read_package(os.fsencode(entry))
    try:
        entry.parent.mkdir(parents=True, exist_ok=True)
        lock = entry.with_suffix(".lock").open("w")
    except OSError as error:
        cause = str(error)
    else:
        with lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            with suppress(_native.Error):
                return _native.read_package(os.fsencode(entry))
            try:
                return build(entry)
            except CompileError as error:
                if f"cannot write '{entry}'" not in (cause := str(error)):
                    raise
    warnings.warn(f"compiled kernels are not kept: {cause}", RuntimeWarning, stacklevel=2)
    with tempfile.TemporaryDirectory() as folder:
        return build(Path(folder) / entry.name)


def compile_text(
    text: str, arch: str | None, perf_config: str | None, kernel: str | None = None
) -> _native.Package:
    chosen = {"--arch": arch, "--perf-config": perf_config, "--kernel": kernel}
    flags = [f"{flag}={value}" for flag, value in chosen.items() if value]
    return fetch("rocmlir-run", ["--verify=false", *flags], "--package", text.encode())
