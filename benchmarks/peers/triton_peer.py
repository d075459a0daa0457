"""Compile the Triton peer kernels for an AMD GPU, with no GPU present.

Writes OUT.hsaco and OUT.json (launch, arguments, resources, compile time).

  peer="python -m benchmarks.peers.triton_peer -o OUT"
  $peer gemm --arch gfx942 --shape 4096,4096,4096 --tile 256,256,64
  $peer attention --arch gfx950 --shape 96,384,64 --tile 128,64
  $peer narrow_gemm --arch gfx950 --scales mx --shape 4096,4096,4096 --tile 256,256,256
"""

import argparse
import json
import re
import subprocess
import time
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from types import ModuleType
from typing import Any

import triton
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource

from benchmarks.peers import triton_kernels, triton_narrow_kernels
from benchmarks.suite.roofline import CHIPS

# Triton's names for the inputs and the output. e4m3 is the chip's own kind of 8-bit float.
TRITON_TYPES = {
    "f16": ("fp16", "fp16"),
    "bf16": ("bf16", "bf16"),
    "f32": ("fp32", "fp32"),
    "i8": ("i8", "i32"),
    "e4m3": ("fp8e4nv", "fp32"),
}


@dataclass(frozen=True)
class Config:
    op: str
    arch: str
    shape: tuple[int, ...]
    """M, N, K or heads, S, D."""
    tile: tuple[int, ...]
    """BM, BN, BK or BM, BN."""
    dtype: str = "f16"
    trans_b: bool = False
    causal: bool = False
    warps: int = 4
    stages: int = 2
    mfma: int = 16
    kpack: int = 1
    waves_per_eu: int = 0
    group: int = 4
    """Tile rows that a GEMM's neighbouring workgroups share."""
    chiplets: int = 1
    """More than 1 renumbers workgroups so that neighbours share a chiplet's cache."""
    async_copy: bool | None = None
    """Loads straight to LDS. This and `pingpong` are left to Triton unless they are set."""
    pingpong: bool | None = None


@dataclass(frozen=True)
class NarrowConfig(Config):
    """Of the op narrow_gemm, which stores B as N x K and gives bf16."""

    scales: str = "none"
    """With "mx" the inputs are MXFP4, and otherwise the chip's own e4m3."""
    trans_scales: bool = False


@dataclass(frozen=True)
class Peer:
    code: bytes
    kernel: str
    workgroups: int
    workgroup_size: int
    dynamic_lds: int
    buffers: dict[str, list[int]]
    trailing_null_pointers: int
    vgprs: int
    spills: int
    compile_seconds: float

    def launch_flags(self) -> list[str]:
        """All that rocmlir-sim needs but the code object and the buffers."""
        nulls = range(len(self.buffers), len(self.buffers) + self.trailing_null_pointers)
        return [
            f"--workgroups={self.workgroups}",
            f"--workgroup-size={self.workgroup_size}",
            f"--dynamic-lds={self.dynamic_lds}",
            *(f"--arg={index}=null" for index in nulls),
        ]


def estimate(
    peer: Peer, simulator: str | Path = "rocmlir-sim", flags: Sequence[str] = ()
) -> dict[str, Any]:
    """The cycle model's report on the peer."""
    command = [simulator, "-", "--estimate", "--report=-", *peer.launch_flags(), *flags]
    run = subprocess.run(command, input=peer.code, capture_output=True, check=False)
    if run.returncode:
        raise ValueError(run.stderr.decode().strip())
    report: dict[str, Any] = json.loads(run.stdout)
    return report


Description = tuple[dict[str, Any], dict[str, list[int]], int]


def describe_narrow(config: NarrowConfig) -> Description:
    (m, n, k), (bm, bn, bk) = config.shape, config.tile
    if k % bk or (config.scales == "block" and (k % 128 or 128 % bk)):
        raise ValueError("BK must divide K, and with block scales BK must divide 128 and 128 K")
    a_scale, b_scale = {
        "row": ([m], [n]),
        "block": ([m, k // 128], [-(-n // 128), k // 128]),
        "mx": [[k // 32, rows] if config.trans_scales else [rows, k // 32] for rows in (m, n)],
    }.get(config.scales, ([1], [1]))
    row_bytes = k // 2 if config.scales == "mx" else k
    buffers = dict(a=[m, row_bytes], b=[n, row_bytes], a_scale=a_scale, b_scale=b_scale, c=[m, n])
    constants = dict(M=m, N=n, K=k, SCALES=config.scales, TRANS_SCALES=config.trans_scales)
    return (
        constants | dict(BM=bm, BN=bn, BK=bk, GROUP=config.group),
        buffers,
        -(-m // bm) * -(-n // bn),
    )


def describe(config: Config) -> Description:
    """The kernel's constants, its buffers' shapes and its number of workgroups."""
    if isinstance(config, NarrowConfig):
        return describe_narrow(config)
    if config.op == "gemm":
        (m, n, k), (bm, bn, bk) = config.shape, config.tile
        constants = dict(M=m, N=n, K=k, TRANS_B=config.trans_b, BM=bm, BN=bn, BK=bk)
        buffers = dict(a=[m, k], b=[n, k] if config.trans_b else [k, n], c=[m, n])
        return constants | dict(GROUP=config.group), buffers, -(-m // bm) * -(-n // bn)
    (heads, s, d), (bm, bn) = config.shape, config.tile
    if s % bm or s % bn or (config.causal and bm % bn):
        raise ValueError("the tile must divide the sequence length (and BN divide BM if causal)")
    constants = dict(HEADS=heads, S=s, D=d, CAUSAL=config.causal, BM=bm, BN=bn)
    return constants, {name: [heads, s, d] for name in "qkvo"}, heads * s // bm


def pointer_types(config: Config, buffers: list[str]) -> list[str]:
    if isinstance(config, NarrowConfig):
        inputs, scales = ("u8", "u8") if config.scales == "mx" else ("fp8e4nv", "fp32")
        types = [inputs, inputs, scales, scales, "bf16"]
    else:
        inputs, output = TRITON_TYPES[config.dtype]
        types = [output if name in "co" else inputs for name in buffers]
    e4m3 = "fp8e4b8" if config.arch == "gfx942" else "fp8e4nv"
    return ["*" + name.replace("fp8e4nv", e4m3) for name in types]


def kernels_of(config: Config) -> ModuleType:
    return triton_narrow_kernels if isinstance(config, NarrowConfig) else triton_kernels


def compile_peer(config: Config) -> Peer:
    constants, buffers, workgroups = describe(config)
    constants["CHIPLETS"] = config.chiplets
    signature = dict(zip(buffers, pointer_types(config, list(buffers)), strict=True))
    signature |= {name: "constexpr" for name in constants}
    # What Triton's launcher would find out itself: aligned buffers under 2 GiB.
    hints = {(i,): [["tt.divisibility", 16], ["tt.pointer_range", 32]] for i in range(len(buffers))}
    options = dict(
        num_warps=config.warps,
        num_stages=config.stages,
        kpack=config.kpack,
        matrix_instr_nonkdim=config.mfma,
        waves_per_eu=config.waves_per_eu,
        enable_fp_fusion=True,
    )
    source = ASTSource(getattr(kernels_of(config), config.op), signature, constants, hints)
    started = time.process_time()
    with triton.knobs.amd.scope():
        if config.async_copy is not None:
            triton.knobs.amd.use_async_copy = config.async_copy
        if config.pingpong is not None:
            triton.knobs.amd.use_block_pingpong = config.pingpong
        kernel = triton.compile(source, target=GPUTarget("hip", config.arch, 64), options=options)
    seconds = time.process_time() - started

    def resource(key: str) -> int:
        return int(re.findall(rf"\.{key}:\s+(\d+)", kernel.asm["amdgcn"])[0])

    return Peer(
        code=kernel.asm["hsaco"],
        kernel=kernel.name,
        workgroups=workgroups,
        workgroup_size=64 * config.warps,
        dynamic_lds=kernel.metadata.shared,
        buffers=buffers,
        trailing_null_pointers=kernel.asm["amdgcn"].count("global_buffer") - len(buffers),
        vgprs=resource("vgpr_count"),
        spills=resource("vgpr_spill_count"),
        compile_seconds=round(seconds, 3),
    )


def main() -> None:
    def numbers(text: str) -> tuple[int, ...]:
        return tuple(int(part) for part in text.split(","))

    parser = argparse.ArgumentParser(
        description=__doc__,
        formatter_class=argparse.RawTextHelpFormatter,
        argument_default=argparse.SUPPRESS,
    )
    parser.add_argument("op", choices=["gemm", "attention", "narrow_gemm"])
    parser.add_argument("--arch", required=True, choices=CHIPS)
    parser.add_argument("--shape", required=True, type=numbers, help="M,N,K or heads,S,D")
    parser.add_argument("--tile", required=True, type=numbers, help="BM,BN,BK or BM,BN")
    parser.add_argument("--dtype", choices=TRITON_TYPES)
    parser.add_argument("--scales", choices=["none", "tensor", "row", "block", "mx"])
    for switch in ["--trans-b", "--trans-scales", "--causal", "--async-copy", "--pingpong"]:
        parser.add_argument(switch, action=argparse.BooleanOptionalAction)
    for count in ["warps", "stages", "mfma", "kpack", "waves-per-eu", "group", "chiplets"]:
        parser.add_argument(f"--{count}", type=int)
    parser.add_argument("-o", dest="out", required=True)
    flags = vars(parser.parse_args())
    out = flags.pop("out")
    if flags.keys() & {"scales", "trans_scales"} and flags["op"] != "narrow_gemm":
        parser.error("only narrow_gemm takes --scales and --trans-scales")
    config = (NarrowConfig if flags["op"] == "narrow_gemm" else Config)(**flags)
    try:
        facts = asdict(compile_peer(config))
    except ValueError as error:
        raise SystemExit(f"error: {error}") from None
    Path(f"{out}.hsaco").write_bytes(facts.pop("code"))
    facts |= dict(triton=triton.__version__, config=asdict(config))
    Path(f"{out}.json").write_text(json.dumps(facts, indent=1) + "\n")


if __name__ == "__main__":
    main()
