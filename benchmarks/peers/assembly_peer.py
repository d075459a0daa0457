"""The model's times for AMD's hand-written kernels on one problem, the fastest first.

peer="python -m benchmarks.peers.assembly_peer"
$peer attention --arch gfx942 --shape 32,4096,128 --batch 4 --kv-heads 8 --causal
$peer mxfp4 --arch gfx950 --shape 4096,4096,8192
"""

import argparse
from pathlib import Path

from benchmarks.peers import aiter_wheel, assembly_launches
from benchmarks.peers.assembly_launches import HEAD_SIZE, Attention, Launch

ROOT = Path(__file__).resolve().parents[2]
ATTENTION_CHIPS, MXFP4_CHIPS = ("gfx942", "gfx950"), ("gfx950",)
# The kernels address each tensor with 32 bits.
LARGEST_BYTES = 2**32 - 1
# These MXFP4 kernels store a whole tile's width, even past the end of a row.
WHOLE_WIDTH_TILES = [(128, 512), (192, 256), (224, 256), (256, 256)]


def require_small(launch: Launch) -> Launch:
    if max(launch.buffers.values()) > LARGEST_BYTES:
        raise ValueError("AMD's kernels take tensors of under 4 GiB")
    return launch


def attention_launches(arch: str, shape: Attention, width: int) -> list[Launch]:
    """With the heads outside the tokens, as in our kernels."""
    if arch not in ATTENTION_CHIPS or width != HEAD_SIZE:
        chips = " and ".join(ATTENTION_CHIPS)
        raise ValueError(f"AMD's attention is for {chips}, with a head size of {HEAD_SIZE}")
    if shape.heads % shape.kv_heads:
        raise ValueError("the KV heads must divide the query heads")
    files = [
        assembly_launches.find_attention(arch, shape.causal, r) for r in ("rtne", "rtna", "rtz")
    ]
    return [
        require_small(assembly_launches.attention(code, shape, heads_outside=True))
        for code in dict.fromkeys(files)
    ]


def stores_within(code: Path, m: int, n: int) -> bool:
    rows, columns = tile = assembly_launches.tile_of(code)
    if "noBpreShuffle" in code.name and m % rows:
        return False
    return n % columns == 0 or tile not in WHOLE_WIDTH_TILES


def mxfp4_launches(arch: str, m: int, n: int, k: int) -> list[Launch]:
    """Every tile, without a split of K, which wins none of AMD's tuned rows."""
    if arch not in MXFP4_CHIPS or n % 32 or k % 256:
        raise ValueError("AMD's MXFP4 GEMM is for gfx950, where 32 divides N and 256 divides K")
    folder = aiter_wheel.unpacked() / aiter_wheel.CODE / arch / "f4gemm"
    codes = [code for code in sorted(folder.glob("*.co")) if stores_within(code, m, n)]
    return [require_small(assembly_launches.mxfp4_gemm(code, m, n, k)) for code in codes]


def truncates(launch: Launch) -> bool:
    """Whether it rounds to bf16 towards zero, which is faster and doubles the error."""
    return launch.code.stem.endswith("_rtz")


def main() -> None:
    def count(text: str) -> int:
        if not 0 < int(text) < 2**31:
            raise ValueError(text)
        return int(text)

    def shape(text: str) -> tuple[int, int, int]:
        first, second, third = map(count, text.split(","))
        return first, second, third

    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    add = parser.add_argument
    add("op", choices=["attention", "mxfp4"])
    add("--arch", required=True)
    add("--shape", required=True, type=shape, help="heads,keys,128 or M,N,K")
    for name in ["--batch", "--kv-heads", "--queries"]:
        add(name, type=count)
    add("--causal", action="store_true")
    add("--cold", action="store_true", help="the last-level cache holds none of the data")
    add("--simulator", type=Path, default=ROOT / "build/bin/rocmlir-sim")
    flags = parser.parse_args()
    if flags.op == "mxfp4" and (flags.batch or flags.kv_heads or flags.queries or flags.causal):
        parser.error("only attention takes --batch, --kv-heads, --queries and --causal")
    try:
        if flags.op == "mxfp4":
            launches = mxfp4_launches(flags.arch, *flags.shape)
        else:
            heads, keys, width = flags.shape
            sizes = flags.batch or 1, heads, flags.kv_heads or heads, flags.queries or keys, keys
            launches = attention_launches(flags.arch, Attention(*sizes, flags.causal), width)
        times = []
        for launch in launches:
            cold = [f"--cold-bytes={launch.bytes * flags.cold}"]
            report = assembly_launches.estimate(launch, flags.simulator, cold)
            times.append((report["microseconds"], launch.code.stem))
    except (OSError, ValueError) as error:
        raise SystemExit(f"error: {error}") from None
    for microseconds, name in sorted(times):
        print(f"{microseconds:10.1f} us  {name}")


if __name__ == "__main__":
    main()
