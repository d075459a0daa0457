"""How each framework's arrays are taken and made. No framework is imported from here."""

import sys
from collections.abc import Sequence
from typing import Any

from rocmlir import _native

# DLPack has no static type that the frameworks share.
Array = Any

FRAMEWORK_TYPES = {
    "f16": "float16",
    "bf16": "bfloat16",
    "f32": "float32",
    "f64": "float64",
    "i1": "bool",
    "f8E4M3FN": "float8_e4m3fn",
    "f8E4M3FNUZ": "float8_e4m3fnuz",
    "f8E5M2": "float8_e5m2",
    "f8E5M2FNUZ": "float8_e5m2fnuz",
    "f8E8M0FNU": "float8_e8m0fnu",
    **{f"i{bits}": f"int{bits}" for bits in (8, 16, 32, 64)},
    **{f"ui{bits}": f"uint{bits}" for bits in (8, 16, 32, 64)},
}
DLPACK_CUDA, DLPACK_ROCM = 2, 10
# DLPack's name for CUDA's default stream; ROCm's is 0.
CUDA_DEFAULT_STREAM = 1
# NumPy's mark on the types of ml_dtypes.
USER_DEFINED = 2


def element_type(dtype: object) -> str:
    """MLIR's name for a type given by that name, or as a framework spells it."""
    name = str(getattr(dtype, "__name__", dtype)).rpartition(".")[2]
    for ours, theirs in FRAMEWORK_TYPES.items():
        if name in (ours, theirs):
            return ours
    raise TypeError(f"{dtype} is not an element type of kernels")


class Framework:
    """Any library that speaks DLPack. Results are our memory, handed to its from_dlpack."""

    def __init__(self, module: Any) -> None:
        self.module = module

    def current_stream(self, array: Array) -> int | None:
        """None if it is not known; the call then uses the default stream and waits."""
        return None

    def export(self, array: Array, stream: int) -> object:
        """What Arguments takes. Work on `stream` will follow the work that fills the array."""
        kind = array.__dlpack_device__()[0] if hasattr(array, "__dlpack_device__") else None
        if kind not in (DLPACK_ROCM, DLPACK_CUDA):
            return array
        if kind == DLPACK_CUDA:
            stream = stream or CUDA_DEFAULT_STREAM
        try:
            return array.__dlpack__(stream=stream, max_version=(1, 0))
        except TypeError:
            # The standard's way to meet an exporter from before DLPack 1.
            return array.__dlpack__(stream=stream)

    def export_on_current(self, array: Array, stream: int) -> object:
        """The same, for a stream that `current_stream` has just given."""
        return self.export(array, stream)

    def empty(
        self, like: Array, device: _native.Device | None, dtype: str, shape: Sequence[int]
    ) -> Array:
        array = _native.make_array(device, dtype, shape)
        return self.module.from_dlpack(array) if hasattr(self.module, "from_dlpack") else array

    def adopt(self, array: Array) -> Array:
        """What the caller gets for an array from `empty`, once its kernel is queued."""
        return array


class Jax(Framework):
    """Its arrays never change, so a result becomes one only after it is written."""

    def empty(
        self, like: Array, device: _native.Device | None, dtype: str, shape: Sequence[int]
    ) -> Array:
        return _native.make_array(device, dtype, shape)

    def adopt(self, array: Array) -> Array:
        return self.module.numpy.from_dlpack(array)


class NumPy(Framework):
    def export(self, array: Array, stream: int) -> object:
        if type(array) is not self.module.ndarray and self.module.ma.isMaskedArray(array):
            raise TypeError("a kernel cannot honour the mask of a masked array; pass its filled()")
        if array.dtype.isbuiltin == USER_DEFINED:
            raise TypeError(
                f"NumPy cannot pass {array.dtype} arrays; give 8-bit floats to Quantized as bytes, "
                "and bf16 from another framework"
            )
        return array

    def empty(
        self, like: Array, device: _native.Device | None, dtype: str, shape: Sequence[int]
    ) -> Array:
        if dtype == "bf16" or dtype.startswith("f8"):
            raise TypeError(f"NumPy cannot pass {dtype} arrays")
        return self.module.empty(shape, FRAMEWORK_TYPES[dtype])


class Torch(Framework):
    def __init__(self, module: Any) -> None:
        super().__init__(module)
        self.plain_types = module.Tensor, module.nn.Parameter

    def current_stream(self, array: Array) -> int | None:
        if not array.is_cuda:
            return None
        return int(self.module._C._cuda_getCurrentRawStream(array.get_device()))

    def _check(self, array: Array) -> None:
        if type(array) not in self.plain_types and self.module.masked.is_masked_tensor(array):
            raise TypeError("a kernel cannot honour the mask of a masked tensor; pass to_tensor()")
        if array.is_neg():
            raise ValueError("a tensor is a lazy negation; call resolve_neg() on it")

    def export(self, array: Array, stream: int) -> object:
        if array.is_cuda and stream != self.current_stream(array):
            self._check(array)
            return super().export(array.detach(), stream)
        return self.export_on_current(array, stream)

    def export_on_current(self, array: Array, stream: int) -> object:
        # A compiled graph passes hundreds of weights, so the usual case makes no further call.
        if type(array) not in self.plain_types or array.is_neg():
            self._check(array)
        return self.module.to_dlpack(array)

    def empty(
        self, like: Array, device: _native.Device | None, dtype: str, shape: Sequence[int]
    ) -> Array:
        return like.new_empty(shape, dtype=getattr(self.module, FRAMEWORK_TYPES[dtype]))


class Paddle(Framework):
    def export(self, array: Array, stream: int) -> object:
        return super().export(array if array.stop_gradient else array.detach(), stream)


class Frameworks(dict[type, Framework]):
    """The framework of each type of array."""

    def __missing__(self, array_type: type) -> Framework:
        special = {"numpy": NumPy, "torch": Torch, "paddle": Paddle, "jax": Jax}
        names = [base.__module__.partition(".")[0] for base in array_type.__mro__]
        name = next((name for name in names if name in special), names[0])
        # A library's types share one, so a call asks it for its stream only once.
        module = sys.modules.get(name)
        known = (each for each in list(self.values()) if each.module is module)
        found = next(known, None) or special.get(name, Framework)(module)
        return self.setdefault(array_type, found)


frameworks = Frameworks()
