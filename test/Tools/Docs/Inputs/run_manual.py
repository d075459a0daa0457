"""run_manual.py ROOT BUILD [PAGE...]: runs the commands of the README and docs/, and follows links.

The sh, console and python blocks of a page run in order in one new folder, which looks like the
checkout. A console block must print what it shows. Comments just above a block steer this:

    <!-- not run: REASON -->      for an install, a GPU, a download or a long benchmark
    <!-- setup: COMMAND -->       makes a file that the reader is taken to have
    <!-- prints: TEXT -->         the output must hold this
"""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT, BUILD = map(Path, sys.argv[1:3])
BLOCK = re.compile(r"^((?: *<!--.*-->\n+)*)( *)```(\w*)\n((?s:.*?))^\2```$", re.MULTILINE)
SHELL = ["bash", "-euo", "pipefail", "-c"]


def make_folder(folder):
    """Pages may add to the lists in e2e/, but not write into the checkout."""
    for name in "benchmarks", "examples", "scripts", "test":
        (folder / name).symlink_to(ROOT / name)
    shutil.copytree(ROOT / "e2e", folder / "e2e")
    (folder / "build").mkdir()
    for name in "bin", "lib", "python":
        (folder / "build" / name).symlink_to(BUILD / name)
    paths = [Path(sys.executable).parent, os.environ["PATH"]]
    modules = [BUILD / "python", ROOT / "benchmarks", ROOT]
    return os.environ | {
        "PATH": os.pathsep.join(map(str, paths)),
        "PYTHONPATH": os.pathsep.join(map(str, modules)),
        "PYTHONDONTWRITEBYTECODE": "1",
        "ROCMLIR_CACHE_DIR": str(folder / "cache"),
    }


def plan_block(notes, language, text):
    """The commands of a block, and the texts that they must print."""
    commands = [[*SHELL, command] for command in re.findall(r"<!-- setup: (.*) -->", notes)]
    printed = re.findall(r"<!-- prints: (.*) -->", notes)
    if language == "console":
        prompt = re.compile(r"^ *\$ ((?:.*\\\n)*.*)\n", re.MULTILINE)
        printed += [line.strip() for line in prompt.sub("", text).splitlines()]
        text = "\n".join(prompt.findall(text))
    commands.append([sys.executable, "-c", text] if language == "python" else [*SHELL, text])
    return commands, printed


def run_blocks(page):
    """Yields the line and the fault of each block that is run; the fault is empty if it works."""
    source = page.read_text()
    languages = {"sh", "bash", "shell", "console"}
    if (BUILD / "python/rocmlir").exists():
        languages.add("python")
    with tempfile.TemporaryDirectory() as folder:
        options = dict(cwd=folder, env=make_folder(Path(folder)), stdin=subprocess.DEVNULL)
        options |= dict(stdout=subprocess.PIPE, stderr=subprocess.STDOUT, errors="replace")
        for block in BLOCK.finditer(source):
            notes, _, language, text = block.groups()
            if language not in languages or re.search(r"<!-- not run: \w", notes):
                continue
            commands, printed = plan_block(notes, language, text)
            runs = [subprocess.run(command, **options) for command in commands]
            faults = [
                f"status {run.returncode}\n{run.stdout[-1500:]}" for run in runs if run.returncode
            ]
            faults += [
                f"'{text}' is not printed" for text in printed if text not in runs[-1].stdout
            ]
            yield source.count("\n", 0, block.start(3)) + 1, "\n".join(faults)


def find_broken_links(page):
    for target, anchor in re.findall(
        r"\]\(([^):#\s]*)(?:#([^)\s]*))?\)", BLOCK.sub("", page.read_text())
    ):
        path = page.parent / target if target else page
        if not path.exists():
            yield target
        elif anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text().lower(), re.MULTILINE)
            if anchor not in [re.sub(r"[^\w -]", "", text).replace(" ", "-") for text in headings]:
                yield f"{target}#{anchor}"


def main():
    blocks, faults = 0, []
    manual = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/**/*.md"))]
    for page in [*map(Path, sys.argv[3:])] or manual:
        faults += [f"{page.name}: the link to {link} is broken" for link in find_broken_links(page)]
        for line, fault in run_blocks(page):
            blocks += 1
            faults += [f"{page.name}:{line}: {fault}"] * bool(fault)
    print(*faults, f"{blocks} blocks were run", sep="\n")
    return 1 if faults or not blocks else 0


sys.exit(main())
