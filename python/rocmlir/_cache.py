"""Compiles by running a tool, and keeps the packages on disk.

An entry is named by a hash of all that decides it. It appears in one step and has a checksum, so a
reader needs no lock; the lock only stops processes from compiling the same thing at once. An
entry's time of change is that of its last use.
"""

import fcntl
import hashlib
import os
import re
import subprocess
import tempfile
import warnings
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path

from rocmlir import _native
from rocmlir._tools import find_library, find_tool

DEFAULT_LIMIT = "8G"
ENTRY_NAME = re.compile(r"[0-9a-f]{64}\.rpk")


class CompileError(_native.Error):
    """The compiler refused its input. The message is its diagnostic."""


def cache_folder() -> Path:
    """Where compiled kernels are kept. Deleting it is always safe."""
    if chosen := os.environ.get("ROCMLIR_CACHE_DIR"):
        return Path(chosen)
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "rocmlir/kernels"


def cache_limit() -> int:
    """In bytes."""
    text = os.environ.get("ROCMLIR_CACHE_SIZE") or DEFAULT_LIMIT
    if not (
        size := re.fullmatch(r"(\d+(?:\.\d+)?) ?(?:([KMGT])i?)?B?", text.strip(), re.IGNORECASE)
    ):
        raise ValueError(f"ROCMLIR_CACHE_SIZE must be a size such as 500M or 8G, not '{text}'")
    return int(float(size[1]) * 1024 ** " KMGT".index((size[2] or " ").upper()))


def evict(newest: Path, limit: int) -> None:
    """Deletes the entries that were used least recently, until the rest fit. `newest` stays."""
    entries = []
    for path in newest.parent.glob("*.rpk"):
        # The folder may be one that holds a user's own packages too.
        if ENTRY_NAME.fullmatch(path.name):
            with suppress(OSError):
                status = path.stat()
                entries.append((status.st_mtime_ns, status.st_size, path))
    total = sum(size for _, size, _ in entries)
    for _, size, path in sorted(entries):
        if total > limit and path != newest:
            with suppress(OSError):
                path.unlink()
                total -= size


@cache
def identify_compiler() -> str:
    """The library's first page holds the linker's hash of all of it."""
    with find_library().open("rb") as library:
        return hashlib.sha256(library.read(4096)).hexdigest()


def run_tool(
    tool: str,
    flags: Sequence[str],
    source: bytes = b"",
    progress: Callable[[str], object] | None = None,
) -> bytes:
    """Returns its standard output. `progress` gets each line of its standard error as it comes."""
    command = [str(find_tool(tool)), *flags]
    if progress is None:
        run = subprocess.run(command, input=source, capture_output=True, check=False)
    else:
        run = _run_with_progress(command, source, progress)
    if run.returncode:
        diagnostic = run.stderr.decode(errors="replace").strip()
        raise CompileError(diagnostic or f"{tool} ended with status {run.returncode}")
    return run.stdout


def _run_with_progress(
    command: Sequence[str], source: bytes, progress: Callable[[str], object]
) -> subprocess.CompletedProcess[bytes]:
    """The lines from the first error on are the diagnostic, and no steps."""
    diagnostic, last = b"", b""
    with tempfile.TemporaryFile() as given, tempfile.TemporaryFile() as printed:
        given.write(source)
        given.seek(0)
        with subprocess.Popen(command, stdin=given, stdout=printed, stderr=subprocess.PIPE) as tool:
            try:
                for last in tool.stderr or ():
                    if diagnostic or b"error: " in last:
                        diagnostic += last
                    else:
                        progress(last.decode(errors="replace").rstrip())
            except BaseException:
                tool.kill()
                raise
        printed.seek(0)
        return subprocess.CompletedProcess(
            command, tool.returncode, printed.read(), diagnostic or last
        )


def fetch(
    tool: str,
    flags: Sequence[str],
    output_flag: str,
    source: bytes = b"",
    unkeyed: Sequence[str] = (),
    progress: Callable[[str], object] | None = None,
) -> _native.Package:
    """The package that `tool` makes of `source`. The flags must pin any file that it reads.

    `unkeyed` are further flags that do not decide the package, such as where those files are.
    """
    key = repr((identify_compiler(), tool, flags, source))
    entry = cache_folder() / f"{hashlib.sha256(key.encode()).hexdigest()}.rpk"
    limit = cache_limit()

    def build(path: Path) -> _native.Package:
        run_tool(tool, [*flags, *unkeyed, f"{output_flag}={path}"], source, progress)
        return _native.read_package(os.fsencode(path))

    with suppress(_native.Error):
        package = _native.read_package(os.fsencode(entry))
        with suppress(OSError):
            os.utime(entry)
        return package
    try:
        entry.parent.mkdir(parents=True, exist_ok=True)
        lock = entry.with_suffix(".lock").open("w")
    except OSError as error:
        cause = str(error)
    else:
        with lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            try:
                with suppress(_native.Error):
                    return _native.read_package(os.fsencode(entry))
                package = build(entry)
                evict(entry, limit)
                return package
            except CompileError as error:
                if f"cannot write '{entry}'" not in (cause := str(error)):
                    raise
            except _native.Error:
                cause = "another process evicted the entry at once; raise ROCMLIR_CACHE_SIZE"
            finally:
                with suppress(OSError):
                    entry.with_suffix(".lock").unlink()
    warnings.warn(f"compiled kernels are not kept: {cause}", RuntimeWarning, stacklevel=2)
    with tempfile.TemporaryDirectory() as folder:
        return build(Path(folder) / entry.name)


def compile_text(
    text: str, arch: str | None, perf_config: str | None, kernel: str | None = None
) -> _native.Package:
    chosen = {"--arch": arch, "--perf-config": perf_config, "--kernel": kernel}
    flags = [f"{flag}={value}" for flag, value in chosen.items() if value]
    return fetch("rocmlir-run", ["--verify=false", *flags], "--package", text.encode())
