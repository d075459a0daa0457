"""What a workload's op, shape and flags mean: rocmlir-gen's flags, and the least work to do.

The fields of Gemm and Attention that have defaults are the flags, with `-` for `_`. A bool is a
bare word, and any other is `name=value`. Bad flags raise ValueError.
"""

import math
import random
from collections import Counter
from collections.abc import Iterable
from dataclasses import MISSING, dataclass, fields
from typing import Any, ClassVar

BITS = {"f16": 16, "bf16": 16, "fp8": 8, "i8": 8, "mxfp4": 4, "int4": 4}
CHOICES = {"weights": ("fp8", "int4", "mxfp4"), "scales": ("tensor", "row", "block")}
MX_BLOCK, SCALE_BLOCK = 32, 128
# A token count or a length is one number on rocmlir-gen's command line, which has room for these.
LONGEST_LIST, MOST_ROUTED_ROWS = 8192, 1 << 22


def require(condition: object, message: str) -> None:
    if not condition:
        raise ValueError(message)


def listed(values: Iterable[int]) -> str:
    return ",".join(map(str, values))


def present(options: dict[str, object]) -> list[str]:
    """The words of the keys whose values are true."""
    return [word for text, wanted in options.items() if wanted for word in text.split()]


@dataclass(frozen=True)
class Gemm:
    TYPES: ClassVar = ("f16", "bf16", "fp8", "i8", "mxfp4")

    m: int
    n: int
    k: int
    dtype: str
    trans_b: bool = False
    weights: str = ""
    group: int = 32
    scales: str = ""
    trans_scales: bool = False
    ahead: bool = False
    batch: int = 1
    shared_b: bool = False
    experts: int = 0
    tokens: int = 0
    bias: bool = False
    gelu: bool = False
    relu: bool = False
    swiglu: bool = False
    clamped_swiglu: bool = False
    row_scale: bool = False
    sum_rows: bool = False

    def __post_init__(self) -> None:
        is_wide, all_fp8 = BITS[self.dtype] == 16, self.dtype == self.b_type == "fp8"
        require(
            is_wide or self.b_type in (self.dtype, "mxfp4"),
            f"weights={self.weights} needs f16 or bf16",
        )
        require(self.dtype != "i8" or not self.weights, "i8 takes no other weights")
        require(self.is_microscaled or not self.trans_scales, "trans-scales needs E8M0 scales of A")
        require(self.is_microscaled or not self.ahead, "ahead needs E8M0 scales on both sides")
        require(all_fp8 or not self.scales, "scales needs fp8 on both sides")
        require(
            not self.experts or (self.batch == 1 and not self.shared_b),
            "experts excludes batch and shared-b",
        )
        require(
            not self.experts or (self.experts <= LONGEST_LIST and self.m <= MOST_ROUTED_ROWS),
            f"the limits are {LONGEST_LIST} experts and {MOST_ROUTED_ROWS} routed rows",
        )

    @property
    def b_type(self) -> str:
        return self.weights or self.dtype

    @property
    def operand_bits(self) -> int:
        """The wider side sets the rate of the matrix pipes."""
        return max(BITS[self.dtype], BITS[self.b_type])

    @property
    def is_microscaled(self) -> bool:
        """Whether A has E8M0 scales as well as B."""
        return self.b_type == "mxfp4" and BITS[self.dtype] < 16

    @property
    def flops(self) -> int:
        return 2 * self.batch * self.m * self.n * self.k

    def token_counts(self) -> list[int]:
        """The r-th most popular expert is picked in proportion to 1 / sqrt(r), by a fixed seed."""
        draw = random.Random(0)
        experts = sorted(range(self.experts), key=lambda _: draw.random())
        popularity = [rank**-0.5 for rank in range(1, self.experts + 1)]
        counts = Counter(draw.choices(experts, popularity, k=self.m))
        return [counts[expert] for expert in range(self.experts)]

    def scale_bytes(self, rows: int, of_b: bool) -> float:
        """Of one matrix, with its zero points."""
        if self.scales == "block":
            blocks = math.ceil(rows / SCALE_BLOCK) if of_b else rows
            return 4 * blocks * math.ceil(self.k / SCALE_BLOCK)
        if self.scales:
            return 4 * rows if self.scales == "row" else 4
        if self.is_microscaled or (of_b and self.b_type == "mxfp4"):
            return rows * math.ceil(self.k / MX_BLOCK)
        return 2.5 * rows * math.ceil(self.k / self.group) if of_b and self.b_type == "int4" else 0

    @property
    def result_bytes(self) -> int:
        columns = self.n // 2 if self.swiglu or self.clamped_swiglu else self.n
        row_bytes = 4 if self.dtype == "i8" else 2
        return self.batch * columns * (4 if self.sum_rows else row_bytes * self.m)

    @property
    def least_bytes(self) -> int:
        """Every input that is needed, and the result, once. An idle expert is not read."""
        rows, matrices = min(self.tokens or self.m, self.m), 1 if self.shared_b else self.batch
        if self.experts:
            matrices = sum(count > 0 for count in self.token_counts())
        sum_bytes = 4 if self.sum_rows else 2
        a = rows * self.k * BITS[self.dtype] / 8 + self.scale_bytes(rows, False)
        a += self.m * (sum_bytes * self.row_scale + 4 * bool(self.tokens))
        b = self.n * self.k * BITS[self.b_type] / 8 + self.scale_bytes(self.n, True)
        biases = self.bias * sum_bytes * self.n * (matrices if self.experts else 1)
        return math.ceil(self.batch * a + matrices * b + biases + self.result_bytes)

    def generator_flags(self) -> list[str]:
        a_type, is_wide = self.dtype.replace("mxfp4", "f4E2M1FN"), BITS[self.dtype] == 16
        result_type = "f32" if self.sum_rows else self.dtype if is_wide else "bf16"
        result_type = "i32" if self.dtype == "i8" else result_type
        has_b_scales = self.is_microscaled or self.scales == "block"
        sizes = f"-m {self.m} -n {self.n} -k {self.k} -transB={str(self.trans_b).lower()}"
        counts = self.token_counts() if self.experts else []
        return present(
            {
                f"-operation gemm -t {a_type} {sizes}": True,
                f"-out_dtype {result_type}": result_type != self.dtype or self.b_type == "fp8",
                "-tb fp8": self.b_type == "fp8" and is_wide,
                "-tb f4E2M1FN -scaledGemm": self.is_microscaled,
                "-mxfp4": self.b_type == "mxfp4" and is_wide,
                f"-int4-group-size {self.group}": self.b_type == "int4",
                f"-scales {self.scales}": self.scales,
                "-transScaleA": self.trans_scales,
                "-transScaleB": has_b_scales
                and self.trans_b != self.trans_scales
                and not self.ahead,
                f"-g {self.batch}": self.batch > 1,
                "-experts 1": self.shared_b,
                f"-group-sizes {listed(counts)}": counts,
                f"-gather-from {self.tokens}": self.tokens,
                "-epilogue=expertbias" if self.experts else "-epilogue=bias": self.bias,
                "-epilogue=gelu": self.gelu,
                "-epilogue=relu": self.relu,
                "-epilogue=swiglu:halves": self.swiglu,
                "-epilogue=clamped-swiglu:pairs": self.clamped_swiglu,
                "-epilogue=rowscale": self.row_scale,
                "-reduce=sum:1": self.sum_rows,
            }
        )


@dataclass(frozen=True)
class Attention:
    TYPES: ClassVar = ("f16", "bf16")

    heads: int
    keys: int
    width: int
    dtype: str
    batch: int = 1
    queries: int = 0
    kv_heads: int = 0
    v_width: int = 0
    shared_kv: bool = False
    causal: bool = False
    window: int = 0
    mask: bool = False
    sinks: bool = False
    shortest: int = 0
    page: int = 0
    pick_from: int = 0
    shared_pool: bool = False
    split: int = 0

    def __post_init__(self) -> None:
        same = {"queries": self.keys, "kv_heads": self.heads, "v_width": self.width}
        for name, value in same.items():
            object.__setattr__(self, name, getattr(self, name) or value)
        require(self.shortest <= self.keys, "shortest is more than the keys")
        require(
            not self.has_lengths or self.batch <= LONGEST_LIST,
            f"at most {LONGEST_LIST} sequences can have their own lengths",
        )
        require(
            not self.causal or self.queries <= (self.shortest or self.keys),
            "causal needs at least as many keys as queries",
        )
        require(
            not self.window or self.causal or self.queries == 1, "window needs causal or queries=1"
        )
        require(not self.shared_pool or self.pick_from, "shared-pool needs pick-from")

    @property
    def operand_bits(self) -> int:
        return BITS[self.dtype]

    @property
    def has_lengths(self) -> bool:
        """Whether the kernel learns where each sequence ends only at run time."""
        if self.causal:
            return bool(self.shortest) or self.queries < self.keys
        return bool(self.shortest or self.page or self.window)

    def lengths(self) -> list[int]:
        """Evenly spread from `shortest` to `keys`, in a fixed random order."""
        draw, spread = random.Random(0), self.keys - (self.shortest or self.keys)
        steps = sorted(range(self.batch), key=lambda _: draw.random())
        return [self.keys - spread * step // max(self.batch - 1, 1) for step in steps]

    def seen_pairs(self, length: int) -> float:
        """Of a query and a key, in one head. A causal mask's diagonal counts half."""
        window = min(self.window or length, length)
        if not self.causal:
            return self.queries * window
        growing = max(0, window - (length - self.queries))
        return self.queries * window - growing**2 / 2

    @property
    def flops(self) -> int:
        pairs = sum(map(self.seen_pairs, self.lengths()))
        return round(2 * self.heads * pairs * (self.width + self.v_width))

    @property
    def result_bytes(self) -> int:
        return 2 * self.batch * self.heads * self.queries * self.v_width

    @property
    def least_bytes(self) -> int:
        """The queries, the keys and values that some query sees, and the result, once."""
        reach = self.window + self.queries - 1 if self.window else self.keys
        seen = [min(length, reach) for length in self.lengths()]
        rows, indices = sum(seen), 0
        if self.pick_from:
            indices, rows = (
                rows,
                min(rows, self.pick_from * (1 if self.shared_pool else self.batch)),
            )
        elif self.page:
            indices = sum(math.ceil(count / self.page) for count in seen)
        cache = rows * self.kv_heads * (self.width + (0 if self.shared_kv else self.v_width))
        queries = self.heads * self.queries * (self.batch * self.width + self.mask * sum(seen))
        return 2 * (cache + queries) + 4 * indices + self.result_bytes

    def generator_flags(self) -> list[str]:
        # Keys are stored [S, D] and scores are scaled, as in the peer's kernel.
        sizes = f"-seq_len_q {self.queries} -seq_len_k {self.keys} -head_dim_qk {self.width}"
        sizes += f" -head_dim_v {self.v_width} -transK=true -attn-scale={self.width**-0.5}"
        heads = f"-g {self.batch} -num_heads_q {self.heads} -num_heads_kv {self.kv_heads}"
        has_heads = self.kv_heads != self.heads or self.sinks
        if not (has_heads or self.has_lengths or self.page or self.pick_from):
            heads = f"-g {self.batch * self.heads}"
        lengths = self.lengths() if self.has_lengths else []
        offsets, last_keys = (listed(n - less for n in lengths) for less in (self.queries, 1))
        # rocmlir-gen counts the keys before the last, and takes 0 for no window.
        is_banded = self.causal or self.window == 1
        return present(
            {
                f"-operation attention -t {self.dtype} {heads} {sizes}": True,
                "-causal": self.causal,
                f"-prefix_offset {offsets}": lengths and is_banded,
                f"-current_seq_len {last_keys}": lengths and not is_banded,
                f"-causal-window {self.window}": self.window and is_banded,
                f"-sliding_window_size {self.window - 1}": self.window and not is_banded,
                "-with-attn-bias": self.mask,
                "-sinks": self.sinks,
                "-shared-kv": self.shared_kv,
                f"-page-size {self.page}": self.page,
                f"-gather-from {self.pick_from}": self.pick_from,
                "-shared-pool": self.shared_pool,
                f"-parts {self.split}": self.split,
            }
        )


Problem = Gemm | Attention
OPS: dict[str, type[Problem]] = {"gemm": Gemm, "attention": Attention}


def parse_value(name: str, text: str) -> int | str:
    if name in CHOICES:
        require(text in CHOICES[name], f"{name} is '{text}', not {' or '.join(CHOICES[name])}")
        return text
    is_count = text.isascii() and text.isdigit() and len(text) < 11 and 0 < int(text) < 1 << 31
    require(is_count, f"{name} is '{text}', but must be a positive number below 2^31")
    return int(text)


def parse(op: str, shape: tuple[int, ...], flags: frozenset[str]) -> Problem:
    kind = OPS[op]
    takes_value = {
        field.name.replace("_", "-"): field.type is not bool
        for field in fields(kind)
        if field.default is not MISSING
    }
    settings: dict[str, Any] = {}
    for flag in sorted(flags.difference(kind.TYPES)):
        name, equals, text = flag.partition("=")
        if takes_value.get(name) != bool(equals):
            known = [*kind.TYPES, *(word + "=" * valued for word, valued in takes_value.items())]
            raise ValueError(f"unknown flag '{flag}'; {op} takes {', '.join(sorted(known))}")
        field = name.replace("-", "_")
        require(field not in settings, f"{name} is given twice")
        settings[field] = parse_value(name, text) if equals else True
    types = flags.intersection(kind.TYPES)
    # Version 1 files may name both 16-bit types, which means bf16.
    require(len(types) < 2 or types == {"f16", "bf16"}, "a row has one type; B's is weights=TYPE")
    a, b, c = shape
    return kind(a, b, c, min(types, default="f16"), **settings)
