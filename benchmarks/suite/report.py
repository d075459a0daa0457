"""Results as tables, which read well both in a terminal and as Markdown, and as an SVG plot."""

from collections.abc import Callable
from statistics import geometric_mean
from xml.sax.saxutils import escape

from benchmarks.suite import assembly, bound
from benchmarks.suite.roofline import DEVICES
from benchmarks.suite.store import Record

COLOURS = ["#0072b2", "#e69f00", "#009e73"]
# Each is shown for us and, after a slash, for Triton.
COLUMNS: dict[str, Callable[[Record], str]] = {
    "us": lambda side: f"{side['microseconds']:.1f}",
    "Loop MFMA %": lambda side: f"{busy:.0%}"[:-1] if (busy := side["hot_loop_mfma_busy"]) else "-",
    "Other per MFLOP": lambda side: f"{side['hot_loop_per_mflop']['other']:.0f}",
    "Spills": lambda side: str(side["spills"]),
    "Compile s": lambda side: f"{side['compile_seconds']:.2f}",
}


def by_chip(results: list[Record]) -> dict[str, list[Record]]:
    return {row["arch"]: [r for r in results if r["arch"] == row["arch"]] for row in results}


def summarise(results: list[Record]) -> dict[str, Record]:
    """For each chip, over the workloads that Triton ran."""

    def exceeding(rows: list[Record], figure: Callable[[Record], float]) -> int:
        return sum(figure(row["ours"]) > figure(row["triton"]) for row in rows)

    return {
        arch: {
            "workloads": len(rows),
            "geometric_mean": geometric_mean(row["speedup"] for row in rows),
            "lowest": min(row["speedup"] for row in rows),
            "spilling": sum(row["ours"]["spills"] > 0 for row in rows),
            "longer_loops": exceeding(rows, lambda side: side["hot_loop_per_mflop"]["other"]),
            "slower_compiles": exceeding(rows, lambda side: side["compile_seconds"]),
        }
        for arch, rows in by_chip([row for row in results if row["triton"]]).items()
    }


def align(rows: list[list[str]]) -> str:
    rows = [[cell.replace("|", "\\|") for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = [rows[0], ["-" * width for width in widths], *rows[1:]]
    return "\n".join("| " + " | ".join(map(str.ljust, line, widths)) + " |" for line in lines)


def chip_table(arch: str, results: list[Record]) -> str:
    rows = [[arch, "Speedup", "TFLOP/s", *COLUMNS]]
    for row in results:
        sides = [side for side in (row["ours"], row["triton"]) if side]
        speedup = f"{row['speedup']:.2f}" if row["triton"] else "-"
        pairs = [" / ".join(map(show, sides)) for show in COLUMNS.values()]
        rows.append([row["workload"], speedup, f"{row['ours']['teraflops']:.0f}", *pairs])
    return align(rows)


def roofline_table(results: list[Record]) -> str:
    """Of one set on one chip."""
    name, arch = results[0]["set"], results[0]["arch"]
    head = ["us", "Roofline %", "Bound", "TFLOP/s", "TB/s", "Loop MFMA %", "Spills"]
    compared = any(row["triton"] for row in results)
    rows = [[f"{name}, {DEVICES[arch].name}", *head, *["Speedup"] * compared]]
    for row in results:
        ours, roofline = row["ours"], row["roofline"]
        sides = [side for side in (ours, row["triton"]) if side]
        pair = {title: " / ".join(map(show, sides)) for title, show in COLUMNS.items()}
        rows.append(
            [
                row["workload"].removeprefix(f"{name}/"),
                pair["us"] + "*" * bool(ours["other_launch_microseconds"]),
                f"{100 * roofline['share']:.0f}",
                roofline["bound"],
                f"{ours['teraflops']:.0f}",
                f"{roofline['bytes'] / ours['microseconds'] / 1e6:.2f}",
                pair["Loop MFMA %"],
                pair["Spills"],
                *[f"{row['speedup']:.2f}" if row["triton"] else "-"] * compared,
            ]
        )
    return align(rows)


def roofline_tables(results: list[Record]) -> list[str]:
    groups: dict[tuple[str, str], list[Record]] = {}
    for row in results:
        groups.setdefault((row["set"], row["arch"]), []).append(row)
    return [roofline_table(rows) for rows in groups.values()]


def roofline_notice(results: list[Record]) -> str:
    lines = [
        "These are the cycle model's estimates of single kernels, not a served model's throughput.",
        "The roofline is the chip's peak for the operand type, or its measured memory bandwidth.",
    ]
    if any(row["ours"]["other_launch_microseconds"] for row in results):
        lines.append("A time with * includes a second launch, which zeroes or merges.")
    if peer := next((row["triton"] for row in results if row["triton"]), None):
        lines.append(f"Pairs are ours / Triton {peer['version']} at its best.")
    return "\n".join(lines)


def tables(results: list[Record]) -> str:
    """Workloads that name their chip are rated by its roofline, and the others against Triton."""
    against_amd = [r for r in results if r["assembly"]]
    results = [r for r in results if not r["assembly"]]
    drawn = [r for r in results if "bound_microseconds" in r]
    rated, others = (
        [r for r in results if r["set"]],
        [r for r in results if not r["set"] and r not in drawn],
    )
    parts = speedup_tables(others) if others else []
    if rated:
        parts += [roofline_notice(rated), *roofline_tables(rated)]
    if drawn:
        parts += ["These times are the cycle model's estimates, with all of a problem's launches."]
        parts += [align(bound.problem_rows(drawn)), align(bound.summary_rows(drawn))]
    if against_amd:
        parts += assembly_tables(against_amd)
    return "\n\n".join(parts) + "\n"


def assembly_tables(results: list[Record]) -> list[str]:
    notice = "Times and MFMA shares are the cycle model's estimates.\n"
    notice += (
        f"Pairs are ours / the best assembly of amd-aiter {results[0]['assembly']['version']}."
    )
    return [notice, align(assembly.problem_rows(results)), align(assembly.summary_rows(results))]


def speedup_tables(results: list[Record]) -> list[str]:
    parts = ["Times and MFMA shares are the cycle model's estimates."]
    if summary := summarise(results):
        version = next(row["triton"]["version"] for row in results if row["triton"])
        parts[0] += f" Pairs are ours / Triton {version} at its best."
        rows = [["Chip", *(key.replace("_", " ").capitalize() for key in [*summary.values()][0])]]
        for arch, figures in summary.items():
            cells = [f"{x:.3f}" if isinstance(x, float) else str(x) for x in figures.values()]
            rows.append([arch, *cells])
        parts.append(align(rows))
    parts[1:1] = [chip_table(arch, rows) for arch, rows in by_chip(results).items()]
    return parts


def plot(results: list[Record]) -> str:
    """A bar for each workload and chip: the speedup over Triton, or with no Triton the TFLOP/s."""
    compared = [row for row in results if row["triton"]]
    rows = compared or results
    values = [row["speedup"] if compared else row["ours"]["teraflops"] for row in rows]
    names, chips = [*dict.fromkeys(row["workload"] for row in rows)], [*by_chip(rows)]
    left, top, bar = 20 + 7 * max(map(len, names)), 56, 11
    pitch, scale = bar * (len(chips) + 1), 480 / max(*values, 1)
    width, height = left + 540, top + pitch * len(names) + 16
    title = "Speedup over Triton's best" if compared else "TFLOP/s"
    shapes = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" '
        'font-family="sans-serif" font-size="12">',
        f'<rect width="{width}" height="{height}" fill="white"/>',
        f'<text x="{left}" y="20" font-size="15">{title}, estimated by the cycle model</text>',
    ]
    for index, chip in enumerate(chips):
        x = left + 90 * index
        shapes.append(f'<rect x="{x}" y="32" width="10" height="10" fill="{COLOURS[index]}"/>')
        shapes.append(f'<text x="{x + 14}" y="41">{chip}</text>')
    for index, name in enumerate(names):
        y = top + pitch * index + bar * len(chips) // 2 + 4
        # XML has no way to write a control character.
        text = escape("".join(char if char.isprintable() else "\ufffd" for char in name))
        shapes.append(f'<text x="{left - 8}" y="{y}" text-anchor="end">{text}</text>')
    for row, value in zip(rows, values, strict=True):
        index, end = chips.index(row["arch"]), round(value * scale)
        y = top + pitch * names.index(row["workload"]) + bar * index
        label = f"{value:.2f}" if compared else f"{value:.0f}"
        size = f'width="{end}" height="{bar - 1}"'
        shapes.append(f'<rect x="{left}" y="{y}" {size} fill="{COLOURS[index]}"/>')
        shapes.append(f'<text x="{left + end + 4}" y="{y + 9}" font-size="10">{label}</text>')
    if compared:
        x = left + round(scale)
        shapes.append(f'<path d="M{x} {top - 6}V{height - 20}" stroke="black"/>')
        shapes.append(f'<text x="{x}" y="{height - 6}" text-anchor="middle">Triton</text>')
    return "\n".join([*shapes, "</svg>\n"])
