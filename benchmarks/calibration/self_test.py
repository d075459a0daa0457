"""What `rocmlir-inspect --self-test --json` measured on a GPU, against today's model."""

import json
import subprocess
from pathlib import Path


def compare_report(path: Path, tools: Path) -> str:
    """Builds each kernel of the report again, with the perf_config that it had."""
    try:
        report = json.loads(path.read_bytes())
        device, cases = report["device"], report["cases"]
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise SystemExit(f"error: {path} is no report of a self-test: {error!r}") from None
    measured = [case for case in cases if case["flags"] and case["measured_us"]]
    if not measured or not device["chip"].startswith("gfx"):
        raise SystemExit(f"error: {path} holds no time that was measured on an AMD GPU")
    lines = [f"| On {device['name']} | Measured, us | Model | Error |", "|---|---|---|---|"]
    for case in measured:
        flags = case["flags"].split()
        # A stranger wrote the report, and these would read or write files.
        if any(word.lstrip("-").split("=")[0] == "o" or word[0] in "@/." for word in flags):
            raise SystemExit(f"error: {path}: the flags of '{case['name']}' name a file")
        kernel = subprocess.check_output([tools / "rocmlir-gen", *flags], stdin=subprocess.DEVNULL)
        command: list[str | Path] = [tools / "rocmlir-run", "--estimate", "--report=-"]
        run = subprocess.run(command, input=kernel, capture_output=True, check=True)
        modelled, time = json.loads(run.stdout)["microseconds"], case["measured_us"]
        lines.append(
            f"| {case['name']} | {time:.4g} | {modelled:.4g} | {modelled / time - 1:+.1%} |"
        )
    return "\n".join(lines)
