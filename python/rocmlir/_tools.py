"""Finds the command-line tools that belong to this package."""

import os
import signal
import sys
from functools import cache
from pathlib import Path

from rocmlir._native import Error


@cache
def find_tool(name: str) -> Path:
    """A wheel has them inside the package; a build tree and an installed prefix, beside it."""
    package = Path(__file__).absolute().parent
    for prefix in package, package.parent.parent:
        if (prefix / "bin" / name).is_file():
            return prefix / "bin" / name
    raise Error(f"{name} is missing from {package / 'bin'}; install rocmlir again")


def main() -> None:
    """Every command of the wheel: becomes the tool of the same name."""
    tool = find_tool(Path(sys.argv[0]).name)
    # Python ignores SIGPIPE, and the tool would inherit that.
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    os.execv(tool, [str(tool), *sys.argv[1:]])
