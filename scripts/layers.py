"""Who may include whom. docs/architecture.md draws the same order."""

import re
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

INCLUDE = re.compile(r'^\s*#\s*include\s+[<"]([^">]+)[">]', re.MULTILINE)
PASSES = [
    "Common",
    "Normalize",
    "Planner",
    "Loops",
    "Blockwise",
    "Pipelining",
    "Threadwise",
    "Backend",
]
# A part may include itself, Support and these. Driver and all outside the groups may include any.
ALLOWED = {
    "Support": [],
    "Core": [],
    "Dialects": ["Core"],
    "Frontend": ["Dialects", "Core", "Runtime/Package"],
    "Runtime/Package": [],
    "Runtime/Device": ["Runtime/Package"],
    "Runtime/Model": ["Runtime/Package", "Runtime/Device"],
    "Runtime/CAPI": ["Runtime/Package", "Runtime/Device", "Runtime/Model"],
    "Sim": [],
    "Sim/Device": ["Sim", "Runtime/Package", "Runtime/Device"],
    "Sim/Hip": ["Sim", "Sim/Device", "Runtime/Package", "Runtime/Device"],
    "Reference": ["Dialects", "Runtime/Package"],
}
for position, folder in enumerate([*PASSES, ""]):
    earlier = [f"Compiler/{name}" for name in PASSES[:position]]
    ALLOWED[f"Compiler/{folder}".rstrip("/")] = ["Dialects", "Core", "Runtime/Package", *earlier]

# Headers in include/rocmlir whose path does not show their part.
PARTS_OF_HEADERS = {
    "Compiler/BinaryFormat.h": "Compiler/Common",
    "Compiler/FirstError.h": "Compiler/Common",
    "Compiler/TunedWhole.h": "Compiler/Common",
    "Execution/Devices.h": "Sim/Device",
    "Model/Model.h": "Driver",
    "Packaging/Packaging.h": "Driver",
    "Runtime/Device.h": "Runtime/Device",
    "Runtime/Executor.h": "Runtime/Device",
    "Runtime/ModelRunner.h": "Runtime/Model",
    "Runtime/Transfers.h": "Runtime/Device",
    "Runtime/Workspaces.h": "Runtime/Device",
    "Sim/SimulatedChip.h": "Sim/Device",
}


def find_part(path: PurePosixPath) -> str | None:
    """Of a file below the root. None if it belongs to no group."""
    match path.parts:
        case ("mlir", *_):
            return "Dialects"
        case ("lib", group, folder, *_):
            return f"{group}/{folder}" if f"{group}/{folder}" in ALLOWED else group
        case ("include", "mlir-c", "RocmlirRuntime.h"):
            return "Runtime/CAPI"
        case ("include", "rocmlir", group, name):
            usual = "Runtime/Package" if group == "Runtime" else group
            return PARTS_OF_HEADERS.get(f"{group}/{name}", usual)
    return None


def find_violations(root: Path, files: list[Path]) -> Iterator[str]:
    for file in files:
        path = PurePosixPath(file.relative_to(root))
        part = find_part(path)
        if part is None or part == "Driver":
            continue
        if part not in ALLOWED:
            yield f"{path}: {part} has no row in scripts/layers.py"
            continue
        for name in INCLUDE.findall(file.read_text()):
            places = [folder / name for folder in (file.parent, root / "include", root)]
            header = next((place.resolve() for place in places if place.is_file()), None)
            other = header and find_part(PurePosixPath(header.relative_to(root)))
            if header and other not in [part, "Support", *ALLOWED[part]]:
                yield f"{path}: {part} may not include {name}, of {other or 'no group'}"
            if header and path.parts[0] == "include" and header.is_relative_to(root / "lib"):
                yield f"{path}: a header in include/ may not include {name}, which is internal"
