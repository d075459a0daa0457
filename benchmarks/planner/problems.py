"""The problems that are sampled, all drawn from a fixed seed that rocmlir-bench cannot be given."""

import random
from collections.abc import Callable
from dataclasses import dataclass

from benchmarks.suite import problems
from benchmarks.suite.drawn import Drawn, draw_attention, draw_gemm, draw_size

SEED = "planner"
ROLES = ("fitted", "held-out")
# A sample of a larger problem takes long, and teaches no more.
MOST_FLOPS = 4e11


@dataclass(frozen=True)
class Problem:
    flags: str
    """Of rocmlir-gen."""
    role: str
    """One of ROLES."""

    @property
    def is_measured(self) -> bool:
        """On a GPU, and not by the cycle model."""
        return self.flags.startswith("-arch sm_")


def draw_layer(draw: random.Random) -> tuple[int, int, int]:
    """Networks have round widths, and any number of tokens."""
    tokens = draw_size(draw, *draw.choice([(1, 256), (128, 16384)]), (1, 16, 128))
    return tokens, draw_size(draw, 384, 8192, (128, 256)), draw_size(draw, 384, 8192, (128, 256))


def draw_fused_gemm(draw: random.Random, chip: str) -> Drawn:
    epilogue = draw.choice([[], ["bias"], ["bias", "gelu"]])
    layout = draw.choice([[], ["trans-b"]])
    _, n, k = draw_layer(draw)
    return "gemm", (draw_size(draw, 128, 16384, (128,)), n, k), [*epilogue, *layout]


def draw_narrow_gemm(draw: random.Random, chip: str) -> Drawn:
    kinds = ["bf16 weights=int4", "bf16 weights=mxfp4"]
    kinds += ["fp8 scales=tensor", "fp8 scales=block"] * (chip != "gfx90a")
    kinds += ["fp8", "i8"] * 2 * (chip == "sm_90")
    kinds += ["mxfp4", "mxfp4 ahead", "fp8 weights=mxfp4"] * (chip == "gfx950")
    experts = draw.choice([[], [], [f"experts={draw_size(draw, 8, 64, (8,))}"]])
    return "gemm", draw_layer(draw), [*draw.choice(kinds).split(), "trans-b", *experts]


def draw_byte_gemm(draw: random.Random, chip: str) -> str | None:
    m, n, k = (draw_size(draw, 1024, 8192, (16, 128)) for _ in range(3))
    return spell(("gemm", (m, n, k), [draw.choice(["fp8", "fp8", "i8"]), "trans-b"]))


def draw_encoder_gemm(draw: random.Random, chip: str) -> str:
    """A layer's projections, half of them for as few tokens as one request has."""
    tokens = draw_size(draw, *draw.choice([(64, 1024), (1024, 16384)]), (32, 128))
    width = draw_size(draw, 384, 1536, (128,))
    times, epilogue = draw.choice(
        [(3, "bias"), (1, "bias,residual"), (4, "bias,gelu"), (-4, "bias,residual")]
    )
    n, k = (width * times, width) if times > 0 else (width, width * -times)
    return f"-operation gemm -m {tokens} -n {n} -k {k} -t f16 -transB -epilogue={epilogue}"


def draw_residual_gemm(draw: random.Random, chip: str) -> str:
    """With several tiles for each workgroup, whose residual competes with the operands for LDS."""
    m, n = draw_size(draw, 6144, 24576, (128,)), draw_size(draw, 512, 1536, (256,))
    k = n * draw.choice([1, 1, 4])
    return f"-operation gemm -m {m} -n {n} -k {k} -t f16 -transB -epilogue=bias,residual"


def draw_unaligned_gemm(draw: random.Random, chip: str) -> str | None:
    """Its rows start within cache lines, which costs most where few tiles share them."""
    m = draw_size(draw, 64, 4096, (1,))
    n, k = (draw_size(draw, 256, 8192, (8, 8, 32)) for _ in range(2))
    return spell(("gemm", (m, n, k), draw.choice([[], ["trans-b"]])))


def draw_encoder_attention(draw: random.Random, chip: str) -> Drawn:
    shape = (
        draw_size(draw, 8, 512, (4,)),
        draw_size(draw, 96, 2048, (16, 128)),
        draw.choice([64, 64, 128]),
    )
    return "attention", shape, draw.choice([[], [], ["mask"], ["causal", "bf16"]])


def draw_cached_attention(draw: random.Random, chip: str) -> Drawn:
    flags = [
        "bf16",
        "queries=1",
        f"batch={draw_size(draw, 1, 32, (1,))}",
        f"page={draw.choice([16, 64])}",
    ]
    keys = draw_size(draw, 512, 16384, (64,))
    if draw.random() < 0.5:
        return "attention", (64, keys, draw.choice([64, 128])), [*flags, "kv-heads=8"]
    latent = ["kv-heads=1", "v-width=512", "shared-kv"]
    return "attention", (draw.choice([16, 64, 128]), keys, 576), [*flags, *latent]


def spell(drawn: Drawn) -> str | None:
    op, shape, flags = drawn
    problem = problems.parse(op, shape, frozenset(flags))
    return " ".join(problem.generator_flags()) if problem.flops <= MOST_FLOPS else None


def spell_other_gemm(draw: random.Random, chip: str) -> str:
    """What workloads have no flags for."""
    m, n, k = (draw_size(draw, 256, 4096, (64, 128)) for _ in range(3))
    kind = draw.choice(["f32", "i8 -transB", "f16 -transA", "f16 -epilogue=bias,residual"])
    return f"-operation gemm -m {m} -n {n} -k {k} -t {kind}"


# How many of each kind a chip gets, and what draws one. It may draw nothing.
KINDS: list[tuple[int, Callable[[random.Random, str], str | None]]] = [
    (24, lambda draw, _: spell(draw_gemm(draw))),
    (20, lambda draw, _: spell(draw_attention(draw))),
    (16, lambda draw, chip: spell(draw_fused_gemm(draw, chip))),
    (12, lambda draw, chip: spell(draw_narrow_gemm(draw, chip))),
    (24, lambda draw, chip: spell(draw_encoder_attention(draw, chip))),
    (4, lambda draw, chip: spell(draw_cached_attention(draw, chip))),
    (4, spell_other_gemm),
]


def list_problems(chip: str) -> list[Problem]:
    """One in four of each kind is held out."""
    listed = []
    # On sm_90, 8-bit numbers have a loop of their own, and epilogues and alignment decide more.
    further = [
        (16, draw_byte_gemm),
        (40, draw_encoder_gemm),
        (20, draw_unaligned_gemm),
        (12, draw_residual_gemm),
    ]
    kinds = KINDS + further * (chip == "sm_90")
    for kind, (count, draw_flags) in enumerate(kinds):
        draw, drawn = random.Random(f"{SEED} {chip} {kind}"), list[str]()
        # AMD's chips share their weights, and so their samples.
        while len(drawn) < count * (2 if chip == "sm_90" and kind < 2 else 1):
            drawn += filter(None, [draw_flags(draw, chip)])
        listed += [Problem(f"-arch {chip} {f}", ROLES[i % 4 == 3]) for i, f in enumerate(drawn)]
    return listed
