"""The files of AMD's AITER library, from one pinned wheel. It is unpacked and never installed."""

import hashlib
import os
import subprocess
import sys
import tempfile
import zipfile
from functools import cache
from pathlib import Path

VERSION = "0.1.7.post2.dev18"
SHA256 = "fe139d74438217c35e87e3b961166bac8db2d381eadccb371da2e63615f05a31"
CODE, TIMES = "aiter_meta/hsa/", "aiter/configs/"


def download(folder: Path) -> Path:
    command = [sys.executable, "-m", "pip", "download", "--quiet", "--disable-pip-version-check"]
    command += ["--retries=1", "--no-deps", "--only-binary=:all:"]
    command += [f"--dest={folder}", f"amd-aiter=={VERSION}"]
    run = subprocess.run(command, capture_output=True, text=True, check=False)
    if run.returncode:
        raise OSError(f"cannot download amd-aiter {VERSION}: {run.stderr.strip()}")
    [wheel] = folder.glob("*.whl")
    if hashlib.sha256(wheel.read_bytes()).hexdigest() != SHA256:
        raise OSError(f"{wheel.name} does not have the pinned SHA-256, {SHA256}")
    return wheel


@cache
def unpacked() -> Path:
    """The folder that holds CODE and TIMES. The first call on a machine downloads 40 MB."""
    caches = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    folder = caches / "rocmlir" / f"amd-aiter-{VERSION}"
    if folder.is_dir():
        return folder
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
        files = Path(scratch) / "files"
        with zipfile.ZipFile(download(Path(scratch))) as wheel:
            wheel.extractall(files, [n for n in wheel.namelist() if n.startswith((CODE, TIMES))])
        try:
            files.rename(folder)
        except OSError:
            # Another process may have been first.
            if not folder.is_dir():
                raise
    return folder
