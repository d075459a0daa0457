"""Tunes a list of problems on a Ray cluster, into rocmlir-tuning-driver's database.

Each problem is one task, which Ray runs again if its worker dies. Only this process writes the
database, as each result comes in, so workers need no shared disk and a stopped run can be resumed.

example:
  rocmlir-tune problems.txt --database=tuned.tsv --address=auto --gpus=1 -- --arch=gfx942
"""

import argparse
import atexit
import fcntl
import os
import shutil
import signal
import site
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from rocmlir import _native
from rocmlir._tools import find_tool

RETRIES = 3


class Outcome(NamedTuple):
    # The lines that name the database's version and columns.
    header: str = ""
    rows: str = ""
    # The driver's last line: the winner, or why there is none.
    message: str = ""
    failed: bool = False


def read_text(path: Path) -> str:
    """Bytes of an 8-bit code page become surrogates, which `write_text` turns back."""
    text = _native.read_text(os.fsencode(path)).decode(errors="surrogateescape")
    return text + "\n" if text and not text.endswith("\n") else text


def write_text(path: Path, text: str) -> None:
    _native.write_file(os.fsencode(path), text.encode(errors="surrogateescape"))


def read_problems(path: Path) -> list[str]:
    return [os.fsdecode(line) for line in _native.read_problems(os.fsencode(path))]


def tune_problem(problem: str, known: str, flags: Sequence[str]) -> Outcome:
    """Runs on a worker. From `known`, a copy of the database, the driver sees what is done."""
    with tempfile.TemporaryDirectory() as folder:
        database = Path(folder) / "database.tsv"
        write_text(database, known)
        driver = str(find_tool("rocmlir-tuning-driver"))
        command = [driver, "--problems=-", f"--database={database}", *flags]
        run = subprocess.run(command, input=os.fsencode(problem), capture_output=True, check=False)
        text = read_text(database)
    lines = run.stderr.decode(errors="replace").splitlines()
    message = lines[-1] if lines else f"the driver ended with status {run.returncode}"
    if run.returncode < 0:
        message = f"the driver was killed: {signal.strsignal(-run.returncode)}"
    if run.returncode:
        return Outcome(message=message, failed=True)
    header = [line for line in text.splitlines(True) if line.startswith("#")][-2:]
    rows = [line for line in text[len(known) :].splitlines(True) if not line.startswith("#")]
    return Outcome("".join(header), "".join(rows), message)


@contextmanager
def locked(database: Path) -> Iterator[None]:
    """The driver's own lock. Writers replace the file, so a lock on its predecessor is retried."""
    while True:
        with database.open("a") as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            if os.path.samestat(os.fstat(file.fileno()), database.stat()):
                yield
                return


def append(database: Path, outcome: Outcome) -> None:
    with locked(database):
        text = read_text(database)
        comments = "".join(line for line in text.splitlines(True) if line.startswith("#"))
        header = "" if comments.endswith(outcome.header) else outcome.header
        write_text(database, text + header + outcome.rows)


def tune(
    problems: Sequence[str], database: Path, flags: Sequence[str] = (), gpus: int = 0
) -> dict[str, str]:
    """Tunes on the cluster that ray.init has joined. Returns why each failed problem failed."""
    import ray

    database = database.resolve()
    with locked(database):
        known = ray.put(read_text(database))
    task = ray.remote(num_cpus=1, num_gpus=gpus, max_retries=RETRIES)(tune_problem)
    if not any("num-compile-threads" in flag for flag in flags):
        flags = [*flags, "--num-compile-threads=1"]
    pending = {task.remote(problem, known, flags): problem for problem in dict.fromkeys(problems)}
    total, failures = len(pending), {}
    while pending:
        (done,), _ = ray.wait(list(pending))
        problem = pending.pop(done)
        try:
            outcome = Outcome(*ray.get(done))
        except ray.exceptions.RayError as error:
            outcome = Outcome(message=str(error).strip().splitlines()[-1], failed=True)
        if outcome.rows:
            append(database, outcome)
        if outcome.failed:
            failures[problem] = outcome.message
        print(f"[{total - len(pending)}/{total}] {problem}: {outcome.message}", file=sys.stderr)
    return failures


def start_local_cluster(workers: int | None) -> None:
    """Stays on the loopback interface and reports to nobody."""
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"
    import ray

    # Even with its statistics off, Ray asks the clouds' metadata servers where it runs, unless its
    # home folder describes the cluster.
    home = Path(tempfile.mkdtemp(prefix="rocmlir-ray-"))
    atexit.register(shutil.rmtree, home, ignore_errors=True)
    (home / "ray_bootstrap_config.yaml").write_text("provider: {type: local}\n")
    own_home = str(Path.home())
    os.environ |= {"PYTHONUSERBASE": site.getuserbase(), "HOME": str(home)}
    try:
        ray.init("local", num_cpus=workers, include_dashboard=False, object_store_memory=100 << 20)
    finally:
        os.environ["HOME"] = own_home


def main() -> int:
    words = sys.argv[1:]
    split = words.index("--") if "--" in words else len(words)
    parser = argparse.ArgumentParser(
        prog="rocmlir-tune",
        description=__doc__,
        epilog="Flags after -- go to rocmlir-tuning-driver.",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("problems", type=Path, help="rocmlir-gen flags or tuning keys, one a line")
    parser.add_argument("--database", type=Path, required=True)
    parser.add_argument("--address", help="of a Ray cluster; by default one is started here")
    parser.add_argument("--workers", type=int, help="of the cluster that is started here")
    parser.add_argument("--gpus", type=int, default=0, help="that each task reserves (0)")
    parser.add_argument("--version", action="version", version=f"%(prog)s {_native.version}")
    try:
        options = parser.parse_args(words[:split])
    except SystemExit as stop:
        return 1 if stop.code else 0
    try:
        problems = read_problems(options.problems)
        if options.gpus < 0 or (options.workers is not None and options.workers < 1):
            raise ValueError("--workers must be positive, and --gpus not negative")
        if options.address and options.workers is not None:
            raise ValueError(
                "--workers is for a cluster that is started here, so not for --address"
            )
        if options.address:
            import ray

            ray.init(options.address)
        else:
            start_local_cluster(options.workers)
        failures = tune(problems, options.database, words[split + 1 :], options.gpus)
    except ModuleNotFoundError as error:
        print(f"error: {error}; install rocmlir[ray]", file=sys.stderr)
        return 1
    except (OSError, ValueError) as error:
        print(f"error: {error}", file=sys.stderr)
        return 1
    if failures:
        print(f"error: {len(failures)} of the problems could not be tuned", file=sys.stderr)
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
