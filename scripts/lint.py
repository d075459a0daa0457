"""Check the includes of all C++ and run clang-format and clang-tidy on it, ruff on all Python and
mypy on Python source.

A clang-tidy pass is remembered by the content of the file, of every project header that it
includes, of its flags and of .clang-tidy, so only what changed is checked again.
"""

import argparse
import hashlib
import json
import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path

from layers import find_violations

ROOT = Path(__file__).resolve().parent.parent
BUILD = ROOT / "build"
PYTHON_TOOLS = Path(sys.executable).parent
INCLUDE = re.compile(r'^\s*#\s*include\s+"([^"]+)"', re.MULTILINE)


def project_files(*patterns: str) -> list[Path]:
    listing = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", *patterns]
    names = subprocess.check_output(listing, cwd=ROOT, text=True).split("\0")
    return [ROOT / name for name in names if (ROOT / name).is_file()]


def passes(*command: str | Path) -> bool:
    run = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=False)
    if run.returncode:
        print(run.stdout + run.stderr, flush=True)
    return run.returncode == 0


@cache
def direct_includes(file: Path) -> list[Path]:
    folders = [file.parent, ROOT / "include", ROOT, BUILD]
    names = INCLUDE.findall(file.read_text())
    return [(f / name).resolve() for name in names for f in folders if (f / name).is_file()]


def content_key(file: Path, command: str) -> str:
    reached = [ROOT / ".clang-tidy", file]
    for path in reached:
        reached += [header for header in direct_includes(path) if header not in reached]
    text = "\0".join([command, *(path.read_text() for path in reached)])
    return hashlib.sha256(text.replace(str(ROOT), "").encode()).hexdigest()


def tidy(sources: list[Path], remembered: Path, jobs: int) -> bool:
    database = json.loads((BUILD / "compile_commands.json").read_text())
    commands = {Path(entry["file"]): entry["command"] for entry in database}
    remembered.mkdir(parents=True, exist_ok=True)

    def check(file: Path) -> bool:
        stamp = remembered / content_key(file, commands.get(file, ""))
        if not stamp.exists() and passes("clang-tidy-22", "--quiet", "-p", BUILD, file):
            stamp.touch()
        return stamp.exists()

    with ThreadPoolExecutor(jobs) as pool:
        return all(list(pool.map(check, sources)))


def is_test(file: Path) -> bool:
    return file.is_relative_to(ROOT / "test") or file.name.startswith("lit.")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cache", type=Path, default=Path.home() / ".cache/rocmlir/lint")
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    parser.add_argument("paths", nargs="*", type=Path, help="check only what lies under these")
    options = parser.parse_args()

    def chosen(*patterns: str) -> list[Path]:
        under = [path.resolve() for path in options.paths] or [ROOT]
        return [f for f in project_files(*patterns) if any(map(f.is_relative_to, under))]

    cpp, python = chosen("*.cpp", "*.h", "*.c"), chosen("*.py", "*.pyi")
    typed = [file for file in python if not is_test(file)]
    ruff, mypy = PYTHON_TOOLS / "ruff", PYTHON_TOOLS / "mypy"
    violations = list(find_violations(ROOT, cpp))
    print(*violations, sep="\n", end="\n" * bool(violations))
    results = {
        "includes": not violations,
        "clang-format": not cpp or passes("clang-format-22", "--dry-run", "-Werror", *cpp),
        "ruff format": not python or passes(ruff, "format", "--check", *python),
        "ruff check": not python or passes(ruff, "check", *python),
        "mypy": not typed or passes(mypy, "--cache-dir", options.cache / "mypy", *typed),
        "clang-tidy": tidy([f for f in cpp if f.suffix == ".cpp"], options.cache, options.jobs),
    }
    for name, passed in results.items():
        print(f"{name}: {'ok' if passed else 'FAILED'}")
    return 0 if all(results.values()) else 1


if __name__ == "__main__":
    sys.exit(main())
