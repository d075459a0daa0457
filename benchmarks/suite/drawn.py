"""Problems drawn from a seed, as a stranger might bring them."""

import math
import random

# An op, its shape, and a workload's flags.
Drawn = tuple[str, tuple[int, int, int], list[str]]

# Larger problems take long to estimate, and behave as these do.
MOST_FLOPS, MOST_BYTES = 1.5e12, 1 << 30


def draw_size(draw: random.Random, least: int, most: int, grains: tuple[int, ...]) -> int:
    """Each octave is as likely as another."""
    size, grain = math.exp(draw.uniform(math.log(least), math.log(most))), draw.choice(grains)
    grain = grain if grain <= size else 1
    return round(size / grain) * grain


def draw_gemm(draw: random.Random) -> Drawn:
    while True:
        m = draw_size(draw, 1, 16384, (1, 1, 8, 128))
        n, k = (draw_size(draw, 64, most, (1, 8, 64, 256)) for most in (32768, 32768))
        if 2 * m * n * k <= MOST_FLOPS and 2 * (m * k + n * k + m * n) <= MOST_BYTES:
            return (
                "gemm",
                (m, n, k),
                [draw.choice(["f16", "bf16"]), *draw.choice([[], ["trans-b"]])],
            )


def draw_attention(draw: random.Random) -> Drawn:
    while True:
        kind = draw.choice(["self", "causal", "cross", "decode"])
        width = draw.choice([32, 64, 64, 128, 128, 256, 512, draw_size(draw, 32, 512, (8,))])
        keys = draw_size(draw, 64, 65536 if kind == "decode" else 8192, (1, 64))
        queries = {"decode": 1, "cross": draw_size(draw, 4, 8192, (1, 64))}.get(kind, keys)
        batch, kv_heads = draw_size(draw, 1, 32, (1,)), draw_size(draw, 1, 32, (1, 4))
        heads = kv_heads * draw.choice([1, 1, 4, 8] if kv_heads <= 16 else [1])
        flops = 4 * batch * heads * queries * keys * width
        if (
            flops <= MOST_FLOPS
            and 4 * batch * width * (heads * queries + kv_heads * keys) <= MOST_BYTES
        ):
            flags = [f"batch={batch}", f"queries={queries}", f"kv-heads={kv_heads}"]
            flags += [draw.choice(["f16", "bf16"]), *["causal"] * (kind == "causal")]
            return "attention", (heads, keys, width), flags


def draw_problems(seed: int, count: int) -> list[Drawn]:
    """Three GEMMs for two attentions. A larger count only adds to the list."""
    draw = random.Random(f"workloads {seed}")
    return [
        (draw_attention if number % 5 in (1, 3) else draw_gemm)(draw) for number in range(count)
    ]
