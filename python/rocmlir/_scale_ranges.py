"""Whether a float type holds narrow numbers once their scales, in a host array, are applied."""

import math
import struct
from collections.abc import Iterator, Sequence
from functools import cache

from rocmlir._calls import Layout

# The least normal number and the largest.
RANGES = {
    "f16": (2.0**-14, 65504.0),
    "bf16": (2.0**-126, 255 * 2.0**120),
    "f32": (2.0**-126, (2**24 - 1) * 2.0**104),
}
# The magnitudes that must keep their precision. Only the small ones of 8 bits may lose some.
MAGNITUDES = {
    "i4": (1, 8),
    "i4 with zero points": (1, 255),
    "i8": (1, 128),
    "i8 with zero points": (1, 383),
    "f4E2M1FN": (0.5, 6),
    "f8E4M3FN": (1, 448),
    "f8E4M3FNUZ": (1, 240),
    "f8E5M2": (1, 57344),
    "f8E5M2FNUZ": (1, 57344),
}
SIZES = {"ui8": 1, "f8E8M0FNU": 1, "f16": 2, "bf16": 2, "f32": 4}
MAYBE_SMALL, FITS, MAYBE_LARGE = b"s", b"f", b"l"


def _decode(code: bytes, dtype: str) -> float:
    if len(code) == 1:
        # 0 is the usual scale of a block of zeros.
        return {0: 0.0, 255: math.nan}.get(code[0], 2.0 ** (code[0] - 127))
    layout, padded = ("<e", code) if dtype == "f16" else ("<f", code.rjust(4, b"\0"))
    return abs(float(struct.unpack(layout, padded)[0]))


@cache
def _classify_high_bytes(dtype: str, least: float, greatest: float) -> bytes:
    def classify(high: int) -> bytes:
        lowest, highest = (
            _decode(bytes([low] * (SIZES[dtype] - 1) + [high]), dtype) for low in (0, 255)
        )
        return MAYBE_SMALL if lowest < least else FITS if highest <= greatest else MAYBE_LARGE

    return b"".join(map(classify, range(256)))


def _doubtful_rows(raw: bytes, layout: Layout, least: float, greatest: float) -> Iterator[bytes]:
    """The high bytes settle ordinary scales without a loop in Python."""
    size, width = SIZES[layout.dtype], math.prod(layout.shape[-1:])
    classes = raw[size - 1 :: size].translate(_classify_high_bytes(layout.dtype, least, greatest))
    if MAYBE_LARGE in classes or MAYBE_SMALL * width in classes:
        for start in range(0, len(classes), width):
            row = classes[start : start + width]
            if MAYBE_LARGE in row or FITS not in row:
                yield raw[start * size : (start + width) * size]


def scales_fit(name: str, scales: Sequence[int], layout: Layout, numbers: str, dtype: str) -> bool:
    """Judges each row by its largest finite scale. What f32 cannot hold either is an error."""
    small, large = MAGNITUDES[numbers]
    least, greatest = RANGES[dtype][0] / small, RANGES[dtype][1] / large
    size, fits = SIZES[layout.dtype], True
    for row in _doubtful_rows(bytes(scales), layout, least, greatest):
        values = (_decode(row[i : i + size], layout.dtype) for i in range(0, len(row), size))
        scale = max(filter(math.isfinite, values), default=0)
        if scale * large > RANGES["f32"][1]:
            raise ValueError(
                f"a scale of {name} is {scale:g}, which takes its numbers beyond f32; "
                "move a factor into row_weights"
            )
        fits &= scale == 0 or least <= scale <= greatest
    return fits
