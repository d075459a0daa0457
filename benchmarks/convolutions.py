#!/usr/bin/env python3
"""The convolutions of well-known models, in f16 and NHWC, with default settings.

convolutions.py estimate [--arch=CHIP,...] [--only=PATTERN]
    The cycle model's time for each, beside that of our GEMM of the same size. A depthwise one
    stands beside the simple bound of its traffic instead.
convolutions.py prepare FOLDER
    Compiles them for sm_90. Needs no GPU.
convolutions.py run FOLDER
    Checks and times those on a Hopper GPU, beside cuDNN. Needs torch, and no LLVM.
"""

import argparse
import json
import re
import sys
import tempfile
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from statistics import geometric_mean

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))

from benchmarks import hopper_launches
from benchmarks.suite import bound
from benchmarks.suite.measure import children_seconds, run_tool
from benchmarks.suite.report import align
from benchmarks.suite.roofline import CHIPS
from benchmarks.suite.workloads import ROOT

# Each is the side of the input, its channels, those of the output, the window and the stride.
RESNET_50 = """224,3,64,7,2 56,64,64,1,1 56,64,64,3,1 56,64,256,1,1 56,256,64,1,1 56,256,128,1,1
56,128,128,3,2 28,128,512,1,1 56,256,512,1,2 28,512,128,1,1 28,128,128,3,1 28,512,256,1,1
28,256,256,3,2 14,256,1024,1,1 28,512,1024,1,2 14,1024,256,1,1 14,256,256,3,1 14,1024,512,1,1
14,512,512,3,2 7,512,2048,1,1 14,1024,2048,1,2 7,2048,512,1,1 7,512,512,3,1"""
# The U-Net of version 1.5, for an image of 512 x 512.
STABLE_DIFFUSION = """64,4,320,3,1 64,320,320,3,1 64,320,320,1,1 64,320,320,3,2 32,320,640,3,1
32,640,640,3,1 32,640,640,1,1 32,640,640,3,2 16,640,1280,3,1 16,1280,1280,3,1 16,1280,1280,1,1
16,1280,1280,3,2 8,1280,1280,3,1 8,2560,1280,3,1 16,2560,1280,3,1 16,1920,1280,3,1
32,1280,1280,3,1 32,1920,640,3,1 32,1280,640,3,1 32,960,640,3,1 64,640,640,3,1 64,960,320,3,1
64,640,320,3,1 64,320,4,3,1"""
# From MobileNetV2 and ConvNeXt-T.
DEPTHWISE = """112,32,32,3,1 112,96,96,3,2 56,144,144,3,1 14,384,384,3,1 7,960,960,3,1
56,96,96,7,1 14,384,384,7,1"""


@dataclass(frozen=True)
class Layer:
    model: str
    batch: int
    side: int
    channels: int
    filters: int
    window: int
    stride: int

    @property
    def name(self) -> str:
        sizes = f"{self.side}-{self.channels}-{self.filters}-{self.window}x{self.window}"
        return f"{self.model}-{sizes}" + f"-s{self.stride}" * (self.stride > 1)

    @property
    def groups(self) -> int:
        return self.channels if self.model == "depthwise" else 1

    @property
    def output_side(self) -> int:
        return (self.side - 1) // self.stride + 1

    @property
    def flags(self) -> str:
        text = f"-operation conv -batchsize {self.batch} -g {self.groups}"
        text += f" -in_channels {self.channels} -out_channels {self.filters}"
        for axis in "hw":
            text += f" -in_{axis} {self.side} -fil_{axis} {self.window}"
            text += f" -conv_stride_{axis} {self.stride} -padding_{axis} {self.window // 2}"
        return text + " -fil_layout gkyxc -in_layout nhwgc -out_layout nhwgk"

    @property
    def gemm_flags(self) -> str:
        m, k = self.batch * self.output_side**2, self.channels * self.window**2
        return f"-operation gemm -m {m} -n {self.filters} -k {k} -transB"

    def bound_microseconds(self, arch: str) -> float:
        moved = 2 * self.batch * self.channels * (self.side**2 + self.output_side**2)
        return bound.FIXED_MICROSECONDS + moved / bound.RATES[arch][1] / 1e6


LAYERS = [
    Layer(model, batch, *map(int, sizes.split(",")))
    for model, batch, text in [
        ("resnet50-b1", 1, RESNET_50),
        ("resnet50-b32", 32, RESNET_50),
        ("diffusion-b2", 2, STABLE_DIFFUSION),
        ("depthwise", 32, DEPTHWISE),
    ]
    for sizes in text.split()
]


def generate(tools: Path, arch: str, flags: str) -> bytes:
    return run_tool([tools / "rocmlir-gen", "-arch", arch, "-t", "f16", *flags.split()])


def estimate(tools: Path, arch: str, layer: Layer) -> tuple[float, float, float]:
    """Our time, the time to compare it with, and the CPU seconds of compiling one launch."""

    def microseconds(flags: str) -> float:
        with tempfile.NamedTemporaryFile() as report:
            command: list[str | Path] = [tools / "rocmlir-run", "--device=sim", "--estimate"]
            run_tool([*command, f"--report={report.name}"], generate(tools, arch, flags))
            return float(json.loads(Path(report.name).read_text())["microseconds"])

    source, started = generate(tools, arch, layer.flags), children_seconds()
    run_tool([tools / "rocmlir-driver", "--emit=hsaco"], source)
    seconds = children_seconds() - started
    peer = layer.bound_microseconds(arch) if layer.groups > 1 else microseconds(layer.gemm_flags)
    return microseconds(layer.flags), peer, seconds


def prepare(tools: Path, folder: Path, layer: Layer) -> None:
    source = generate(tools, "sm_90", layer.flags)
    hopper_launches.compile_kernel(tools, source, folder / f"{layer.name}.ptx")


def measure(folder: Path, layer: Layer) -> tuple[float, float]:
    """Our time and cuDNN's, with the fastest algorithm that PyTorch finds for it."""
    import torch

    from benchmarks.peers.nvidia_peers import Contest, Replay

    def draw(*shape: int) -> torch.Tensor:
        return torch.randn(*shape, device="cuda", dtype=torch.float16).permute(0, 3, 1, 2)

    torch.backends.cudnn.benchmark = True
    weights = draw(layer.filters, layer.window, layer.window, layer.channels // layer.groups)
    data = draw(layer.batch, layer.side, layer.side, layer.channels)
    output = draw(layer.batch, layer.output_side, layer.output_side, layer.filters)
    convolve = partial(
        torch.nn.functional.conv2d,
        stride=layer.stride,
        padding=layer.window // 2,
        groups=layer.groups,
    )
    contest = Contest([weights, data, output], convolve(data.float(), weights.float()), {}, [])
    ours = hopper_launches.load(folder / f"{layer.name}.ptx", contest.tensors)
    calls: list[Callable[[], object]] = [ours, partial(convolve, data, weights)]
    for call in calls:
        if not contest.measure_error(call) < contest.error_limit:
            sys.exit(f"error: {layer.name} is wrong " + ("for us" if call is ours else "in cuDNN"))
    mine, theirs = (Replay(call).microseconds() for call in calls)
    return mine, theirs


def print_tables(title: str, layers: list[Layer], results: list[tuple[float, ...]]) -> None:
    """A result is our time, the peer's, and perhaps the seconds of a compile."""
    rows = [[title, "Ours us", "Peer us", "Compile s"][: len(results[0]) + 1] + ["Speed"]]
    speeds: dict[str, list[float]] = {}
    for layer, result in zip(layers, results, strict=True):
        speed = result[1] / result[0]
        speeds.setdefault(layer.model, []).append(speed)
        rows.append([layer.name, *(f"{figure:.2f}" for figure in (*result, speed))])
    summary = [[title, "Geometric mean", "Lowest"]]
    summary += [[name, f"{geometric_mean(s):.2f}", f"{min(s):.2f}"] for name, s in speeds.items()]
    print(align(rows), align(summary), sep="\n\n", end="\n\n", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(
        None, None, __doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("command", choices=["estimate", "prepare", "run"])
    parser.add_argument("folder", nargs="?", type=Path)
    parser.add_argument("--arch", default=",".join(CHIPS), help="chips, separated by commas (all)")
    parser.add_argument("--only", default="", metavar="PATTERN", help="layers whose names match")
    parser.add_argument("--tools", type=Path, default=ROOT / "build/bin", metavar="DIR")
    flags = parser.parse_args()
    layers = [layer for layer in LAYERS if re.search(flags.only, layer.name)]
    if not layers or (flags.command == "estimate") != (flags.folder is None):
        parser.error("no layer matches" if not layers else "only prepare and run take a folder")
    if flags.command == "run":
        import torch

        results = [measure(flags.folder, layer) for layer in layers]
        return print_tables(f"Measured on {torch.cuda.get_device_name()}", layers, [*results])
    with ProcessPoolExecutor() as pool:
        if flags.command == "prepare":
            flags.folder.mkdir(parents=True, exist_ok=True)
            list(pool.map(partial(prepare, flags.tools, flags.folder), layers))
            return None
        for arch in flags.arch.split(","):
            estimates = pool.map(partial(estimate, flags.tools, arch), layers)
            print_tables(f"Estimated for {arch}", layers, [*estimates])
    return None


if __name__ == "__main__":
    main()
