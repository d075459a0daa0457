"""Finds this package's commands and library, and pip's copies of HIP."""

import os
import signal
import sys
from functools import cache
from importlib.util import find_spec
from pathlib import Path

from rocmlir._native import Error

# The packages that bring HIP, and where. A framework's own copy comes first.
HIP_IN_PACKAGES = {"torch": "lib", "_rocm_sdk_core": "lib"}


@cache
def _find(*names: str) -> Path:
    """A wheel has its files inside the package; a build tree and an installed prefix, beside it."""
    package = Path(__file__).absolute().parent
    for prefix in package, package.parent.parent:
        for name in names:
            if (prefix / name).is_file():
                return prefix / name
    raise Error(f"{names[0]} is missing from {package}; install rocmlir again")


def find_tool(name: str) -> Path:
    return _find(f"bin/{name}")


def find_library() -> Path:
    """It holds the compiler and the simulator."""
    return _find("lib/librockCompiler.so.1", "lib64/librockCompiler.so.1")


def list_hip_folders() -> list[str]:
    """Imports none of the packages."""
    folders = []
    for name, folder in HIP_IN_PACKAGES.items():
        places = getattr(sys.modules.get(name), "__path__", None)
        if name not in sys.modules and (spec := find_spec(name)):
            places = spec.submodule_search_locations
        folders += [os.path.join(place, folder) for place in places or ()]
    return folders


def main() -> None:
    """Every command of the wheel: becomes the tool of the same name."""
    tool = find_tool(Path(sys.argv[0]).name)
    os.environ.setdefault("ROCMLIR_HIP_FOLDERS", os.pathsep.join(list_hip_folders()))
    # Python ignores SIGPIPE, and the tool would inherit that.
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    os.execv(tool, [str(tool), *sys.argv[1:]])
