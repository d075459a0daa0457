"""Files that are replaced in one step, and a cache of results by content."""

import hashlib
import json
import os
import shutil
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

Record = dict[str, Any]
CACHE_VERSION = 1


def write_whole(path: Path, text: str) -> None:
    path = path.resolve()
    temporary = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        temporary.write_text(text, encoding="utf-8")
        if path.exists():
            shutil.copymode(path, temporary)
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)


@cache
def digest_file(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()


def digest_model(simulator: Path) -> str:
    """The program only starts a shared library, of which the simulator is one archive."""
    program = simulator.resolve()
    holders = [program.parents[1] / "lib" / n for n in ("libRocmlirSim.a", "librockCompiler.so.1")]
    return digest_file(next((path for path in holders if path.exists()), program))


def remember(folder: Path, key: object, compute: Callable[[], Record]) -> Record:
    """`key` is JSON that holds all that the result depends on. A damaged entry is made again."""
    name = hashlib.sha256(json.dumps([CACHE_VERSION, key]).encode()).hexdigest()
    path = folder / f"{name}.json"
    try:
        record: Record = json.loads(path.read_text())
    except (OSError, ValueError):
        record = compute()
        folder.mkdir(parents=True, exist_ok=True)
        write_whole(path, json.dumps(record))
    return record
