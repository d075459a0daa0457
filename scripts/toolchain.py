"""Installs a list of conda packages into a folder, unless it is there already. Needs py-rattler."""

import argparse
import asyncio
import shutil
import tempfile
from pathlib import Path

from rattler import Gateway, PrefixRecord, RepoDataRecord, VirtualPackage, install, solve

LIST = Path(__file__).with_name("conda-packages.txt")
CHANNELS = ["conda-forge"]
# The packages whose code ends up in what we ship.
SHIPPED = ("llvmdev", "mlir", "nlohmann_json", "rocm-device-libs", "zlib", "zstd-static")


async def find_alone(spec: str) -> RepoDataRecord:
    (records,) = await Gateway().query(CHANNELS, ["linux-64"], [spec], recursive=False)
    if not records:
        raise SystemExit(f"conda-forge has no {spec}")
    return max(records, key=lambda record: (record.version, record.build_number))


def copy_licences(prefix: Path) -> None:
    for path in prefix.glob("conda-meta/*.json"):
        record = PrefixRecord.from_path(path)
        licences = Path(record.extracted_package_dir or "") / "info/licenses"
        if record.name.normalized in SHIPPED and licences.is_dir():
            shutil.copytree(licences, prefix / "share/licenses" / record.name.normalized)


async def create(prefix: Path, listed: str) -> None:
    lines = [line for line in listed.splitlines() if not line.startswith("#")]
    whole = [line for line in lines if not line.startswith("only ")]
    records = await solve(CHANNELS, whole, virtual_packages=VirtualPackage.detect())
    for spec in (line.removeprefix("only ") for line in lines if line not in whole):
        record = await find_alone(spec)
        if record.name.normalized != "python":
            records.append(record)
            continue
        with tempfile.TemporaryDirectory() as other:
            await install([record], other, show_progress=False)
            shutil.copytree(Path(other) / "include", prefix / "include", dirs_exist_ok=True)
    await install(records, prefix, show_progress=False)
    copy_licences(prefix)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("prefix", type=Path)
    parser.add_argument("specs", nargs="*", help=f"by default, the lines of {LIST.name}")
    flags = parser.parse_args()
    prefix: Path = flags.prefix.absolute()
    listed = "\n".join(flags.specs) or LIST.read_text()
    stamp, unfinished = prefix / LIST.name, prefix / "unfinished"
    if stamp.exists() and stamp.read_text() == listed:
        return
    if stamp.exists() or unfinished.exists():
        shutil.rmtree(prefix)
    elif prefix.exists() and any(prefix.iterdir()):
        raise SystemExit(f"{prefix} holds something other than this toolchain")
    print(f"Installing {', '.join(flags.specs) or LIST.name} into {prefix}", flush=True)
    prefix.mkdir(parents=True, exist_ok=True)
    unfinished.touch()
    asyncio.run(create(prefix, listed))
    stamp.write_text(listed)
    unfinished.unlink()


if __name__ == "__main__":
    main()
